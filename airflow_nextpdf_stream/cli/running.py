"""The commands that take a whole source: ``run`` and ``check``."""

import os
import shlex
import sys
import threading
from contextlib import ExitStack
from typing import Annotated, Any

import typer
from typer import Argument, Option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import (
    DEFAULT_STATE,
    Exit,
    State,
    complain,
    open_ledger,
    say,
    say_json,
)
from airflow_nextpdf_stream.cli.options import Config, stream_values, with_settings
from airflow_nextpdf_stream.cli.progress import progress_bar
from airflow_nextpdf_stream.cli.reports import ExpectDocuments, ExpectTotal
from airflow_nextpdf_stream.cli.signals import stopping_on_signals
from airflow_nextpdf_stream.core.books.expecting import Expected
from airflow_nextpdf_stream.core.causes import commonest
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.run_settings import SETTINGS
from airflow_nextpdf_stream.sources.estimate import expected_records
from airflow_nextpdf_stream.stream_file.running import settings_from, settings_to_publish

Source = Annotated[
    str | None,
    Argument(
        metavar="SOURCE",
        help="A workbook, CSV, JSONL or Parquet file or glob (local, s3://, gs:// or az://), or a database.",
    ),
]
USED_TO_RENDER = ("source", *SETTINGS.keys() - {"sign"})


@with_settings()
def run(
    source: Source = None,
    config: Config = None,
    destination: Annotated[
        str | None, Option("--to", metavar="DESTINATION", help="The folder or bucket that gets the documents.")
    ] = None,
    run_id: Annotated[
        str | None, Option(metavar="ID", help="The name of this run. Default: one made from source and destination.")
    ] = None,
    state: State = DEFAULT_STATE,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    **values: Any,
) -> None:
    """Make a source's documents, and publish each once. After any failure, run it again to go on.

    Starting the same --run-id again goes on where it ended, and never undoes the work of a later run. Without a run
    id, jobs with overwrite also replace what other runs have published since. Give all shards of a run the same run
    id and state.
    """
    typed = values | {"source": source, "destination": destination, "state": state}
    values = stream_values(config, typed, *USED_TO_RENDER, "destination", "state", "sign")
    if values["destination"] is None:
        raise SettingsError("there is nowhere to publish; give --to, or a destination in the stream file")
    settings, location = settings_to_publish(values, run_id), values["source"]
    if (place := values["state"]) is None:
        place = os.environ.get("NEXTPDF_STREAM_STATE") or DEFAULT_STATE
    own, expected = settings.config, expected_records(location, settings.reading)
    with assembly.start_engine(settings) as engine, ExitStack() as stack:
        assembly.warm_up(engine, location, settings)
        ledger = stack.enter_context(open_ledger(place))
        with (
            progress_bar(expected and min(expected, own.limit or expected) // own.shard.total) as probe,
            assembly.open_stream(location, settings, engine, ledger, sdk_client, probe=probe) as stream,
            stopping_on_signals(stream.stop),
        ):
            summary = stream.run()
        causes = ledger.causes(own.run_id, own.shard)
        still_open = sum(cause.count for cause in causes)
        if as_json:
            say_json(summary.to_dict() | {"openDeadLetters": still_open, "causes": causes})
        else:
            say(summary)
        for line in commonest(causes):
            complain(line)
    same = ["--state", state] if state and "://" not in state else ["--config", config] if config else []
    listing = shlex.join(["nextpdf-stream", "dead-letters", *same])
    advice = f'"{listing}" says why. Fix the cause, then run this again.'
    sys.stdout.flush()
    (complain if as_json else say)(summary.in_words(own.destination, still_open, advice))
    if still_open:
        raise typer.Exit(Exit.DIFFERENCES)


@with_settings()
def check(
    source: Source = None,
    config: Config = None,
    destination: Annotated[
        str | None,
        Option("--to", metavar="DESTINATION", help="Check the files' names against this destination's rules."),
    ] = None,
    run_id: Annotated[str | None, Option(hidden=True)] = None,
    state: Annotated[str | None, Option(hidden=True)] = None,
    expect_total: ExpectTotal = None,
    expect_documents: ExpectDocuments = None,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
    **values: Any,
) -> None:
    """Render a whole source, report what fails, and add up the rest. Nothing is published or recorded."""
    expected = Expected(expect_total, expect_documents)
    values = stream_values(config, values | {"source": source, "destination": destination}, *USED_TO_RENDER)
    settings = settings_from(values, run_id="check")
    stop = threading.Event()
    with assembly.start_engine(settings) as engine, stopping_on_signals(stop.set):
        report = assembly.check_source(values["source"], settings, engine, sdk_client, stop.is_set)
    differences = expected.differences(report)
    if as_json:
        say_json(report.to_dict(differences))
    else:
        for line in (*report.causes, *report.field_lines(), *report.lines(), report):
            say(line)
    for line in differences:
        complain(line)
    if report.failed or differences:
        raise typer.Exit(Exit.DIFFERENCES)
