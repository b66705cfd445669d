"""``.py`` templates: the user's own code, as ``def render(data) -> bytes``."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.settings import RenderSettings, Template


def load(path: Path, settings: RenderSettings) -> Template:
    module = ModuleType(f"nextpdf_template_{path.stem}")
    module.__file__ = str(path)
    # dataclasses and pickle look a class's module up by name.
    sys.modules[module.__name__] = module
    with _importing_from(path.parent):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    function = getattr(module, "render", None)
    if not callable(function):
        raise RenderError(f"{path.name} has no function 'render'; add 'def render(data) -> bytes'")

    def render(data: dict[str, Any], locale: str) -> bytes:
        with _importing_from(path.parent):
            pdf: bytes = function(data)
        return pdf

    return render


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = before
