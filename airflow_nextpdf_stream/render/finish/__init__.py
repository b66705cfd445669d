"""What is done to a document after its template has drawn it."""

from collections.abc import Callable

from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render.settings import RenderSettings

STEPS: dict[str, Callable[[RenderRequest, RenderSettings], object]] = {
    "own_claims": lambda job, settings: (
        (job.watermark is not None or job.manifest.attachments or job.manifest.is_encrypted or settings.sign)
        and not job.manifest.standards
    ),
    "watermark": lambda job, _: job.watermark is not None,
    "standards": lambda job, _: job.manifest.standards and job.standards.of_the_pdf,
    "e_invoice": lambda job, _: job.manifest.standards and job.standards.e_invoice,
    "factur_x": lambda job, _: job.manifest.standards and job.standards.factur_x,
    "attachments": lambda job, _: (
        (job.manifest.attachments or "attachments" in job.manifest.data) and not job.standards.is_xml
    ),
    "encryption": lambda job, _: job.manifest.is_encrypted,
    "signature": lambda _, settings: settings.sign,
    "xml_invoice": lambda job, _: job.manifest.standards and job.standards.is_xml,
}
"""Steps run in this order. Each key is a module, which is imported when its test first says that a job needs it."""


def can_sign(settings: RenderSettings) -> bool:
    """Say whether the run has a key to sign with.

    If it has, this makes and verifies a signature, so that whatever is wrong comes out before any work.
    """
    if settings.sign:
        from airflow_nextpdf_stream.render.signing.cms import Signer

        Signer(settings).prove()
    return bool(settings.sign)
