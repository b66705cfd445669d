"""One job in, one finished PDF out: template, then watermark, then password."""

import contextvars
import os
import traceback
from collections.abc import Callable
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from airflow_nextpdf_stream.core.errors import BrandingError, MissingExtraError, RenderError
from airflow_nextpdf_stream.core.manifest import RenderManifest
from airflow_nextpdf_stream.render import current
from airflow_nextpdf_stream.render.catalog import KINDS, TemplateCatalog
from airflow_nextpdf_stream.render.fields import BadValueError
from airflow_nextpdf_stream.render.settings import RenderSettings, Template

if TYPE_CHECKING:
    from airflow_nextpdf_stream.render.watermark import WatermarkApplicator

_PACKAGE = os.path.join(Path(__file__).parents[1], "")
_MAX_MESSAGE = 2000


class Renderer:
    """Renders jobs one at a time, and loads each template once. Not for use by two threads at once."""

    def __init__(self, settings: RenderSettings) -> None:
        self._settings = settings
        self._catalog = TemplateCatalog(settings)
        self._loaded: dict[Path | None, Template] = {}
        # Names come from job data, so there is no end to them.
        self._template = lru_cache(maxsize=4096)(self._find)

    def render(self, manifest: RenderManifest, watermark: str | None = None, from_spreadsheet: bool = False) -> bytes:
        """The job's document, or ``RenderError`` or ``BrandingError``."""
        job = contextvars.copy_context()
        job.run(current.password.set, manifest.password)
        job.run(current.from_spreadsheet.set, from_spreadsheet)
        return job.run(self._render, manifest, watermark)

    def _render(self, manifest: RenderManifest, watermark: str | None) -> bytes:
        try:
            data = manifest.data if manifest.html is None else {"html": manifest.html}
            pdf = _whole_pdf(self._template(manifest.template)(data, manifest.locale or ""), manifest)
            if watermark is not None:
                pdf = self._applicator.apply(pdf, watermark)
            if manifest.password is not None:
                from airflow_nextpdf_stream.render.encryption import encrypt

                pdf = encrypt(pdf, manifest.password)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if _stops_the_process(error):
                raise
            kind = BrandingError if isinstance(error, BrandingError) else RenderError
            message = self._describe(error, manifest.template)
            # Such an error has masked the value that it quotes. Stars in its fixed advice would give a password away.
            if not isinstance(error.__cause__ or error, BadValueError):
                message = current.masked(message)
        else:
            return pdf
        # Raised out here, so that the error holds no reference to its cause, which may quote the password.
        raise kind(message[:_MAX_MESSAGE])

    @cached_property
    def _applicator(self) -> "WatermarkApplicator":
        from airflow_nextpdf_stream.render.watermark import WatermarkApplicator

        return WatermarkApplicator(self._settings)

    def _find(self, name: str | None) -> Template:
        try:
            path = None if name is None else self._catalog.find(name)
        except RenderError as error:
            return _failing(str(error))
        if path not in self._loaded:
            try:
                self._loaded[path] = self._load(path)
            except (Exception, SystemExit) as error:
                self._loaded[path] = _failing(self._describe(error, name))
        return self._loaded[path]

    def _load(self, path: Path | None) -> Template:
        kind = "html" if path is None else KINDS[path.suffix]
        try:
            module = import_module(f"{__package__}.{kind}")
        except ModuleNotFoundError as error:
            if kind in ("html", "typst") and (error.name or "").partition(".")[0] in ("weasyprint", "typst"):
                raise MissingExtraError(path.name if path else "inline 'html'", kind) from None
            raise
        template: Template = module.load_inline(self._settings) if path is None else module.load(path, self._settings)
        return template

    def _describe(self, error: BaseException, name: str | None) -> str:
        """What went wrong and, if users' code was running, in which of its files and lines."""
        if isinstance(error, RenderError | BrandingError | MissingExtraError):
            return str(error)
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0))
        where = name or "inline html"
        if self._settings.templates:
            folder = os.path.join(self._settings.templates, "")
            for file, line in places:
                # A virtual environment may lie in the templates folder.
                if file.startswith(folder) and "/site-packages/" not in file and not file.startswith(_PACKAGE):
                    where = f"{file.removeprefix(folder)} line {line}"
        if isinstance(error, MemoryError):
            return f"{where}: out of memory; make the document smaller or raise the memory limit of a worker"
        problem = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n  File ")[0]
        return f"{where}: {type(error).__name__}: {problem}".removesuffix(": ")


def _stops_the_process(error: BaseException) -> bool:
    """Airflow ends a task by raising, in whatever code is running, an error that is no ``Exception``."""
    return not isinstance(error, Exception) and type(error).__module__.partition(".")[0] == "airflow"


def _failing(message: str) -> Callable[[object, object], NoReturn]:
    def fail(data: object, locale: object) -> NoReturn:
        raise RenderError(message)

    return fail


def _whole_pdf(result: object, manifest: RenderManifest) -> bytes:
    if not isinstance(result, bytes | bytearray | memoryview):
        raise RenderError(f"{manifest.template} returned {type(result).__name__}; return the PDF as bytes")
    pdf = bytes(result)
    if not pdf.startswith(b"%PDF-"):
        raise RenderError(f"{manifest.template} returned {len(pdf)} bytes that are not a PDF: no %PDF- at the start")
    if b"%%EOF" not in pdf[-1024:]:
        raise RenderError(f"{manifest.template} returned a PDF that is cut short; save or close it before returning")
    return pdf
