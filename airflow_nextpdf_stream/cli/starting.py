"""The ``init`` command."""

import os
import re
import shlex
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from click import argument, option

from airflow_nextpdf_stream.cli.console import say
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import PATH, stream_values, with_settings
from airflow_nextpdf_stream.core.errors import SettingsError, SourceError
from airflow_nextpdf_stream.core.manifest import InvalidRecord
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.run_settings import RunSettings
from airflow_nextpdf_stream.sources.buckets import source_bucket
from airflow_nextpdf_stream.sources.reader import read_rows
from airflow_nextpdf_stream.sources.records import Row
from airflow_nextpdf_stream.stream_file.reading import refuse_secret

_SAMPLE_ROWS = 1000
_TAKEN = ("format", "encoding", "delimiter", "sheet", "hidden_rows", "query", "locale", "standards")


@argument("source", cls=Argument, help="A workbook, a CSV, JSON or Parquet file, or a database with --query.")
@option("-o", "--out", "file", type=PATH, default="stream.yaml", metavar="FILE", help="The file to write.")
@option("--dag", type=PATH, metavar="FILE", help="Also write a DAG, such as invoices.py.")
@with_settings(lambda declared: declared.name in _TAKEN)
def init(source: str, file: Path, dag: Path | None, **values: Any) -> None:
    """Write a stream file for an export of invoice lines. Nothing is published, and no file is replaced."""
    from airflow_nextpdf_stream.stream_file import proposing, writing
    from airflow_nextpdf_stream.stream_file.nodes import FILL_IN

    for path in filter(os.path.lexists, filter(None, (file, dag))):
        raise SettingsError(f"{path} exists already, and init replaces nothing; delete it, or choose another name")
    if dag and (dag.suffix != ".py" or dag == file):
        raise SettingsError(f"the DAG {dag} must be a .py file of its own; rename it")
    refuse_secret("source", source)
    rows, totals = _sample(source, values := stream_values(None, values))
    columns = list(dict.fromkeys(name for row in rows for name in (*row.values, *(row.repeated or ()))))
    is_jobs = "output" in columns and not {"template", "html"}.isdisjoint(columns)
    proposal = None if is_jobs else proposing.propose(columns, [row.values for row in rows])
    paths = {"source": _seen_from(file, source), "query": values["query"] and _seen_from(file, values["query"])}
    text = writing.stream_text({"source": None} | values | paths, proposal)
    _create(file, text)
    say(f"Wrote {file}." + (f" It maps {len(proposal.fields)} fields to your columns; check them." if proposal else ""))
    if proposal and proposal.unused:
        say(f"These columns are set aside, and will not be on the invoices: {', '.join(proposal.unused)}.")
    if totals:
        say(f"Leave rows of totals out of the export, since each fails the check and the run. One is {totals[0]}.")
    if dag:
        name = re.sub(r"[^\w.-]", "_", dag.stem, flags=re.ASCII)
        mails = proposal is not None and proposal.has("customer.email")
        _create(dag, writing.dag_text(name, _seen_from(dag, str(file)), mails))
        say(f"Wrote the DAG {dag}. It finds {file} by a relative path, so move the two together.")
    say(f"Next, answer each line that says {FILL_IN}. Then:" if proposal else "Next:")
    config = shlex.quote(str(file))
    say(f"  nextpdf-stream preview --config {config} -o first.pdf  # Look at one document.")
    say(f"  nextpdf-stream check --config {config}  # Try them all, and add them up.")
    say(f"  nextpdf-stream run --config {config}  # Publish them.")


def _sample(source: str, values: dict[str, Any]) -> tuple[list[Row], list[str]]:
    """Return the first rows of data, and where the rows of totals among them are."""
    settings = RunSettings.of(values | {"run_id": "init", "template": "invoice", "output": "any"})
    with closing(read_rows(source, settings.reading, partial(source_bucket, sdk_client, None, lambda: False))) as reads:
        sample = [(read.content, read.where) for read in islice(reads, _SAMPLE_ROWS)]
    if rows := [row for row, _ in sample if isinstance(row, Row) and not row.totals]:
        return rows, [where for row, where in sample if isinstance(row, Row) and row.totals]
    for content, where in sample:
        if isinstance(content, InvalidRecord):
            raise SourceError(f"{where}: {content.reason}")
    raise SourceError(f"{source} has no rows of data; give an export with a header and at least one row")


def _seen_from(file: Path, place: str) -> str:
    """Return a path that was typed for the working folder, as it must be written in this file."""
    if place.startswith(scheme := "sqlite:///"):
        return scheme + _seen_from(file, place.removeprefix(scheme))
    if "://" in place or os.path.isabs(os.path.expanduser(place)):
        return place
    return os.path.relpath(place, file.parent.resolve())


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from None
