"""Puts a checked invoice's XML inside its PDF."""

from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.invoicing.formats import xml_of
from airflow_nextpdf_stream.render.contract import Document, FinishingStep
from airflow_nextpdf_stream.render.finish.attachments import embed
from airflow_nextpdf_stream.render.settings import RenderSettings


def load(settings: RenderSettings) -> FinishingStep:
    return _embed


def _embed(document: Document, job: RenderRequest) -> None:
    assert document.terms
    embed(document.opened(), "factur-x.xml", xml_of(document.terms), "Factur-X invoice", b"Alternative")
