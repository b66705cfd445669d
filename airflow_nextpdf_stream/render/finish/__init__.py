"""What is done to a document after its template has drawn it."""

from collections.abc import Callable

from airflow_nextpdf_stream.core.ports import RenderRequest

STEPS: dict[str, Callable[[RenderRequest], bool]] = {
    "watermark": lambda job: job.watermark is not None,
    "encryption": lambda job: job.manifest.password is not None,
}
"""In their order: the module of each step, and whether a job needs it. A module is imported when one first does."""
