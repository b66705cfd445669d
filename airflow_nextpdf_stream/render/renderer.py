"""One job in, one finished PDF out: its template, then the finishing steps."""

import errno
import os
import traceback
from functools import cache, lru_cache
from importlib import import_module
from itertools import starmap
from pathlib import Path

from jinja2 import TemplateSyntaxError
from msgspec.structs import replace

from airflow_nextpdf_stream.core.errors import (
    BrandingError,
    MissingExtraError,
    OutOfMemoryError,
    RenderError,
    SettingsError,
    SigningError,
    Wording,
)
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render import finish
from airflow_nextpdf_stream.render.contract import Document, FinishingStep, Template
from airflow_nextpdf_stream.render.data.fields import without_values
from airflow_nextpdf_stream.render.library.catalog import KINDS, TemplateCatalog
from airflow_nextpdf_stream.render.settings import RenderSettings
from airflow_nextpdf_stream.render.stages import Stages, completed, in_stages

_PACKAGE = os.path.join(Path(__file__).parents[1], "")
_MAX_MESSAGE = 2000
_UNREPEATABLE = ("encryption", "signature")
"""These steps give other bytes each time."""
_EXTRAS = {"weasyprint": "html", "typst": "typst", "docxtpl": "word"}
"""The libraries that a kind of template may lack, and the extra that brings each."""


class Renderer:
    """Renders jobs one at a time, and loads each template once. Two threads may not use it at once."""

    def __init__(self, settings: RenderSettings) -> None:
        self._settings = settings
        self._catalog = TemplateCatalog(settings)
        self._loaded: dict[Path | None, Template | BaseException] = {}
        # Names come from job data, so there is no end to them.
        self._template = lru_cache(maxsize=4096)(self._find)
        self._step = cache(self._load_step)

    def render(self, job: RenderRequest) -> bytes:
        """Return only the bytes of the job's ``document``."""
        return self.document(job).pdf

    def document(self, job: RenderRequest) -> Document:
        """Return the job's finished document, or raise ``RenderError`` or ``BrandingError``."""
        return completed(self.stages(job))

    def stages(self, job: RenderRequest) -> Stages[Document]:
        """Make the ``document`` in stages. Other jobs may take turns with it, each in its own ``contextvars``."""
        try:
            template = self._template(job.manifest.template)
            if isinstance(template, Wording):
                raise RenderError(template)
            if job.load_only:
                return Document(b"")
            document = yield from in_stages(template(job))
            steps = [step for step, is_needed in finish.STEPS.items() if is_needed(job, self._settings)]
            size = document.size
            for done, step in enumerate(steps):
                if step in _UNREPEATABLE and document.content_digest is None:
                    yield size
                    document.content_digest = self._content_digest(document, job, steps[done:])
                yield size
                self._step(step)(document, job)
            yield size
            document.close()
            return document
        except (GeneratorExit, KeyboardInterrupt, SigningError):
            raise
        except BaseException as error:
            if _stops_the_process(error):
                raise
            kind = BrandingError if isinstance(error, BrandingError) else RenderError
            kind = OutOfMemoryError if _is_out_of_memory(error) else kind
            message = self._describe(error, job.manifest.template, job)
        # Raised out here, so that the error holds no reference to its cause, which may quote the password.
        raise kind(Wording.with_cause(message[:_MAX_MESSAGE], message.cause[:_MAX_MESSAGE]))

    def _content_digest(self, document: Document, job: RenderRequest, steps: list[str]) -> str:
        """Finish a copy of the document with only those of the steps that give the same bytes each time."""
        document.close()
        copy = replace(document)
        for step in steps:
            if step not in _UNREPEATABLE:
                self._step(step)(copy, job)
        return copy.sha256

    def _load_step(self, name: str) -> FinishingStep:
        step: FinishingStep = import_module(f"{finish.__name__}.{name}").load(self._settings)
        return step

    def _find(self, name: str | None) -> Template | Wording:
        """Return the template, or what is wrong with it."""
        try:
            path = None if name is None else self._catalog.find(name)
        except RenderError as error:
            return Wording(error)
        if path not in self._loaded:
            try:
                self._loaded[path] = self._load(path)
            except (Exception, SystemExit) as error:
                if _is_out_of_memory(error):
                    raise
                self._loaded[path] = error
        loaded = self._loaded[path]
        return self._describe(loaded, name) if isinstance(loaded, BaseException) else loaded

    def _load(self, path: Path | None) -> Template:
        kind = KINDS[".html" if path is None else path.suffix]
        try:
            module = import_module(f"{__package__}.{kind}")
        except ModuleNotFoundError as error:
            if extra := _EXTRAS.get((error.name or "").partition(".")[0]):
                raise MissingExtraError(path.name if path else "inline 'html'", extra) from None
            raise
        template: Template = module.load_inline(self._settings) if path is None else module.load(path, self._settings)
        if path and (facts := path.with_suffix(".facts")).is_file():
            from airflow_nextpdf_stream.render.layout.facts import with_facts_from

            return with_facts_from(facts, template)
        return template

    def _describe(self, error: BaseException, name: str | None, job: RenderRequest | None = None) -> Wording:
        """Say what went wrong and, if users' code was running, in which of its files and lines.

        Words that are not ours may hold any of the job's data, so their cause is only that place and the error's type.
        """
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        kind = type(error).__name__
        if isinstance(error, RenderError | BrandingError | SettingsError):
            raised_at = self._users_place(*places[-1])
            return Wording.with_cause(str(error), f"{raised_at}: {kind}") if raised_at else Wording(error)
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno or 0))
        where = next(filter(None, starmap(self._users_place, reversed(places))), name or "inline html")
        if isinstance(error, MemoryError):
            return Wording(f"{where}: out of memory; make the document smaller or raise the memory limit of a worker")
        if isinstance(error, TemplateSyntaxError):
            return Wording(f"{where}: {error.message}")
        problem = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n  File ")[0]
        problem = without_values(problem, job) if job else problem
        return Wording.with_cause(f"{where}: {kind}: {problem}".removesuffix(": "), f"{where}: {kind}")

    def _users_place(self, file: str, line: int) -> str | None:
        """Name a line of code for a message, if it is in one of the user's files."""
        folder = self._settings.templates and os.path.join(self._settings.templates, "")
        # A virtual environment may lie in the templates folder.
        if folder and file.startswith(folder) and "/site-packages/" not in file and not file.startswith(_PACKAGE):
            return f"{file.removeprefix(folder)} line {line}"
        return None


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Look at what led to the error too: code that is out of memory may report a broken picture or font."""
    while error is not None and not (isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM):
        error = error.__context__
    return error is not None


def _stops_the_process(error: BaseException) -> bool:
    """Airflow ends a task by raising, in whatever code is running, an error that is no ``Exception``."""
    return not isinstance(error, Exception) and type(error).__module__.partition(".")[0] == "airflow"
