"""Jinja's environment under the data rules, and a template's errors with their file, line and field."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.utils import missing

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render.data.conventions import conventions_of
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, field
from airflow_nextpdf_stream.render.data.operations import ARITHMETIC, COMPARISONS, is_true, to_text
from airflow_nextpdf_stream.render.expressions import filters
from airflow_nextpdf_stream.render.expressions.generator import RuleGenerator


def environment(**options: Any) -> jinja2.Environment:
    """A Jinja environment with the data rules and the filters. ``options`` are Jinja's: ``autoescape``, ``loader``."""
    # The optimiser would work out constant expressions while compiling, by Python's rules and with no locale.
    made = _Environment(undefined=Absent, finalize=_printed, optimized=False, **options)
    filters.install(made)
    return made


def render(template: jinja2.Template, job: RenderRequest) -> str:
    """The text of a template of ``environment()`` for one job, or a ``RenderError`` with file, line and field."""
    with rendering(template, job):
        return template.render(variables(job))


def variables(job: RenderRequest) -> dict[str, Any]:
    """The data's fields, with ``data`` (for ``data["Invoice No"]``) and ``locale`` unless it has such fields."""
    return {"data": job.manifest.data, "locale": job.locale, **job.manifest.data}


@contextmanager
def rendering(template: jinja2.Template, job: RenderRequest) -> Iterator[None]:
    """Give filters the job's conventions, and turn whatever the template raises into a ``RenderError``."""
    try:
        with conventions_of(job):
            yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, BadValueError):
            error.located(job.manifest.data)
        plain = isinstance(error, (RenderError, jinja2.TemplateError))
        problem = str(error) if plain else f"{type(error).__name__}: {error}"
        raise RenderError(f"{_place(template, error)}: {problem}") from error


def _place(template: jinja2.Template, error: Exception) -> str:
    name, line = template.name or "template", getattr(error, "template_line", None)
    for frame, number in traceback.walk_tb(error.__traceback__):
        if "__jinja_exception__" in frame.f_globals:  # Jinja has already put the template's line in the traceback.
            filename = frame.f_code.co_filename
            name, line = name if filename.startswith("<") else Path(filename).name, number
        elif running := frame.f_globals.get("__jinja_template__"):
            name, line = running.name or name, running.get_corresponding_lineno(number)
    return f"{name}, line {line}" if line else name


@jinja2.pass_context  # Which also keeps Jinja from working out constant output while compiling.
def _printed(_context: Context, value: Any) -> Any:
    return value if hasattr(type(value), "__html__") else to_text(value)


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars:
            return self.vars[key]
        value = field(self.parent, key)
        return missing if type(value) is Absent and key not in self.parent else value


class _Environment(jinja2.Environment):
    """Holds what the generated code calls."""

    code_generator_class = RuleGenerator
    context_class = _Context
    arithmetic, comparisons, decimal = ARITHMETIC, COMPARISONS, Decimal
    field = getitem = getattr = staticmethod(field)  # type: ignore[assignment]
    is_true = staticmethod(is_true)
    to_text = staticmethod(to_text)

    def method(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Absent):
            owner.fail()
        return super().getattr("" if owner is None else owner, name)

    @staticmethod
    def items_of(value: Any) -> Any:
        """What ``for`` walks: nothing for null, and the lines of a text, as an address may be either."""
        return () if value is None else value.splitlines() if isinstance(value, str) else value

    @staticmethod
    def call_text_operator(symbol: str, text: str, value: Any) -> Any:
        return text % value if symbol == "%" else text * int(ARITHMETIC["+"](0, value))
