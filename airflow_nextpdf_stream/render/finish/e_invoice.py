"""Checks an e-invoice against its format's rules."""

from jinja2 import UndefinedError

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.invoicing.formats import checked_terms, with_files
from airflow_nextpdf_stream.render.billing.reader import BillingReader
from airflow_nextpdf_stream.render.billing.shown import check_amounts
from airflow_nextpdf_stream.render.contract import Document, FinishingStep
from airflow_nextpdf_stream.render.data.conventions import conventions_of
from airflow_nextpdf_stream.render.data.fields import BadValueError, wording_of
from airflow_nextpdf_stream.render.finish.attachments import Attached
from airflow_nextpdf_stream.render.settings import RenderSettings


def load(settings: RenderSettings) -> FinishingStep:
    attached = Attached(settings)

    def step(document: Document, job: RenderRequest) -> None:
        standards, billing = job.standards, BillingReader(job)
        with conventions_of(job):
            try:
                if (invoice := document.invoice) is None:
                    invoice = billing.read_invoice(billing.data)
                    check_amounts(document.pdf, invoice["total"], invoice["amountDue"])
                    if document.facts and document.facts.named:
                        billing.name_facts(document.facts.named)
                    document.invoice, document.facts = invoice, billing.facts
                if standards.is_xml and job.manifest.attachments:
                    invoice = with_files(invoice, attached.files(job))
                document.terms = checked_terms(invoice, standards.e_invoice)
            except (RenderError, UndefinedError) as error:
                problem = error.located(billing.data) if isinstance(error, BadValueError) else error
                raise RenderError(f"{standards.e_invoice}: " + (wording_of(problem) or str(problem))) from None

    return step
