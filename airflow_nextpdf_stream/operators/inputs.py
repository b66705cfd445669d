"""From an operator's arguments to what a run is given."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from airflow.sdk import Context, XComArg

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.manifest import MAX_DEPTH, MAX_RECORD_BYTES
from airflow_nextpdf_stream.hooks.sql import SqlQuery
from airflow_nextpdf_stream.operators.base import as_text
from airflow_nextpdf_stream.sources import RowMapping
from airflow_nextpdf_stream.sources.rows import rows_and_locale

_JINJA = re.compile(r"\{\{-?\s*(\w+)")


@dataclass(frozen=True, kw_only=True)
class StreamOptions:
    """The settings of a stream that are seldom changed. None leaves a choice to the product."""

    source_conn_id: str | None = None
    """For a source in a bucket that needs another connection than the destination."""
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    fonts: Sequence[str | os.PathLike[str]] = ()
    workers: int | None = None
    timeout: float | None = None
    memory_mib: int | None = None
    max_record_bytes: int = MAX_RECORD_BYTES
    max_depth: int = MAX_DEPTH
    window_size: int = 32
    checkpoint_interval_jobs: int = 100
    retry_dead_letters: bool = True
    emit_skipped_completions: bool = False


@dataclass(frozen=True)
class PythonSource:
    """Hides records, or a function that gives them, from Airflow, which would render them and show them."""

    records: Iterable[object] | Callable[[Context], Any]

    def __repr__(self) -> str:
        return f"<{getattr(self.records, '__name__', type(self.records).__name__)}>"


def as_field(source: Any) -> Any:
    """A source as the value of a templated field."""
    source = as_text(source)
    if not isinstance(source, str | XComArg) and (callable(source) or isinstance(source, Iterable)):
        return PythonSource(source)
    return source


def opened(source: Any, context: Context, base: Path) -> Any:
    """The rendered field as a URI, an absolute path or records."""
    if isinstance(source, PythonSource):
        source = as_text(source.records(context) if callable(source.records) else source.records)
    if isinstance(source, SqlQuery):
        return source.rows()
    if isinstance(source, str) and "://" not in source:
        path = os.path.expanduser(source)
        return str(base / path) if os.path.exists(base / path) else os.path.join(glob.escape(str(base)), path)
    return source


def row_mapping(
    rows: Any, context: Context, locale: str | None, **patterns: str | None
) -> tuple[RowMapping | None, str | None]:
    """How rows become jobs, if they do, and the run's own locale."""
    if callable(rows):
        rows = rows(context)
    elif rows is not None:
        _refuse_jinja(msgspec.structs.asdict(rows))
    _refuse_jinja(patterns | {"locale": locale})
    return rows_and_locale(locale, rows, **patterns)


def _refuse_jinja(settings: dict[str, Any]) -> None:
    """Left as it is, ``{{ ds }}`` would end up in every key, password or document."""
    for name, value in settings.items():
        if not Context.__annotations__.keys().isdisjoint(_JINJA.findall(repr(value))):
            raise SettingsError(
                f"{name} has an Airflow template, but patterns and constant data are not templated; put the date in"
                " the destination, or give rows=lambda context: RowMapping(...)"
            )


def flag(name: str, value: object) -> bool:
    """A templated switch renders to text, and the text ``False`` is true to Python."""
    text = str(value).strip().lower()
    if text not in ("true", "false"):
        raise SettingsError(f"{name} is {value!r}; it must be true or false")
    return text == "true"
