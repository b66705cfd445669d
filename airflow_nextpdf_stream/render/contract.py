"""What every kind of template is given, and what it gives back."""

from collections.abc import Callable

import msgspec

from airflow_nextpdf_stream.core.ports import RenderRequest


class Document(msgspec.Struct, frozen=True):
    """A PDF on its way from its template through the finishing steps."""

    pdf: bytes


Template = Callable[[RenderRequest], Document]
"""A loaded template. It raises ``RenderError`` for a job that it cannot draw.

The module of each kind has ``load(path, settings) -> Template``, which a process calls once for each file.
"""

FinishingStep = Callable[[Document, RenderRequest], Document]
"""The module of each has ``load(settings) -> FinishingStep``, which a process calls once."""
