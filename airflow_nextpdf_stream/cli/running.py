"""The commands that take a whole source: ``run`` and ``check``."""

import os
import shlex
import sys
import threading
from contextlib import ExitStack
from typing import Any

from click import argument, option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import Exit, complain, open_ledger, say, say_json
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import (
    config_option,
    expect_documents_option,
    expect_total_option,
    state_option,
    stream_values,
    with_settings,
)
from airflow_nextpdf_stream.cli.progress import progress_bar
from airflow_nextpdf_stream.cli.signals import stopping_on_signals
from airflow_nextpdf_stream.core.books.expecting import Expected
from airflow_nextpdf_stream.core.causes import commonest
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.run_settings import SETTINGS
from airflow_nextpdf_stream.sources.estimate import expected_records
from airflow_nextpdf_stream.stream_file.running import DEFAULT_STATE, settings_from, settings_to_publish

source_argument = argument(
    "source",
    cls=Argument,
    required=False,
    help="A workbook, CSV, JSONL or Parquet file or glob (local, s3://, gs:// or az://), or a database.",
)
USED_TO_RENDER = ("source", *SETTINGS.keys() - {"sign"})


@source_argument
@config_option
@option("--to", "destination", metavar="DESTINATION", help="The folder or bucket that gets the documents.")
@option("--run-id", metavar="ID", help="The name of this run. Default: one made from source and destination.")
@state_option
@option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@with_settings()
def run(config: str | None, run_id: str | None, state: str | None, as_json: bool, **typed: Any) -> None:
    """Make a source's documents, and publish each once. After any failure, run it again to go on.

    Starting the same --run-id again goes on where it ended, and never undoes the work of a later run. Without a run
    id, jobs with overwrite also replace what other runs have published since. Give all shards of a run the same run
    id and state.
    """
    values = stream_values(config, typed | {"state": state}, *USED_TO_RENDER, "destination", "state", "sign")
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
        sys.exit(Exit.DIFFERENCES)


@source_argument
@config_option
@option("--to", "destination", metavar="DESTINATION", help="Check the files' names against this destination's rules.")
@option("--run-id", hidden=True, expose_value=False)
@option("--state", hidden=True, expose_value=False)
@expect_total_option
@expect_documents_option
@option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@with_settings()
def check(
    config: str | None, expect_total: tuple[str, ...], expect_documents: int | None, as_json: bool, **typed: Any
) -> None:
    """Render a whole source, report what fails, and add up the rest. Nothing is published or recorded."""
    expected = Expected(expect_total, expect_documents)
    values = stream_values(config, typed, *USED_TO_RENDER)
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
        sys.exit(Exit.DIFFERENCES)
