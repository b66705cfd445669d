"""What every kind of template is given, and what it gives back."""

from collections.abc import Callable
from typing import Any

import msgspec


class RenderSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The rendering settings of a run. They cross to the workers as JSON."""

    templates: str | None = None
    """The absolute path of the user's templates folder."""
    fonts: tuple[str, ...] = ()
    """Absolute paths of fallback fonts, tried in order after the built-in ones."""


Template = Callable[[dict[str, Any], str], bytes]
"""A loaded template: a job's data and its locale (as ``de-DE``; empty if none is set) in, a PDF or ``RenderError`` out.

The module of each kind has ``load(path, settings) -> Template``, which a process calls once for each file.
"""
