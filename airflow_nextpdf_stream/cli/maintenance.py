"""The commands that look after the outbox and the objects: ``relay``, ``requeue``, ``verify`` and ``prune``."""

import os
import threading
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import (
    DEFAULT_STATE,
    Exit,
    Json,
    RunId,
    State,
    complain,
    existing_state,
    say,
    say_json,
    stopping_on_signals,
)
from airflow_nextpdf_stream.clouds import sdk_client
from airflow_nextpdf_stream.core.clock import parse_moment
from airflow_nextpdf_stream.core.errors import StoppedError
from airflow_nextpdf_stream.sources.json_rows import json_object

Prefix = Annotated[str, Option(metavar="TEXT", help="Only the runs whose ids start with this.")]


def relay(
    to: Annotated[str, Option("--to", metavar="TARGET", help="A webhook, SQS queue, SNS or Pub/Sub topic, or folder.")],
    state: State = DEFAULT_STATE,
    run_id_prefix: Prefix = "",
    error_messages: Annotated[bool, Option("--error-messages", help="Send them; they can quote job data.")] = False,
) -> None:
    """Ship the pending events. A webhook's signing secret comes from NEXTPDF_STREAM_WEBHOOK_SECRET."""
    from airflow_nextpdf_stream.relay.loop import Relay
    from airflow_nextpdf_stream.relay.sinks import aws_region, sink_for

    stopping = threading.Event()
    clients = partial(sdk_client, aws_region=aws_region(to))
    sink = sink_for(to, secret=os.environ.get("NEXTPDF_STREAM_WEBHOOK_SECRET"), clients=clients)
    with existing_state(state) as ledger, stopping_on_signals(stopping.set):
        shipping = Relay(ledger, sink, run_id_prefix=run_id_prefix, include_error_messages=error_messages)
        try:
            shipping.drain(stopping.is_set)
        finally:
            say(shipping.summary)
    if shipping.summary.parked:
        complain("'nextpdf-stream events --parked' shows what the sink rejected, and 'requeue' sends it again.")
    if stopping.is_set():
        raise StoppedError("told to stop; the other events are still pending")


def requeue(
    event_ids: Annotated[list[str] | None, Argument(metavar="[EVENT_ID]...", help="Default: all.")] = None,
    state: State = DEFAULT_STATE,
    run_id_prefix: Prefix = "",
) -> None:
    """Make parked events pending again."""
    with existing_state(state) as ledger:
        say(f"requeued={ledger.requeue(event_ids or None, run_id_prefix)}")


def verify(
    run_id: RunId = None,
    repair: Annotated[bool, Option("--repair", help="Reopen the jobs of missing objects.")] = False,
    upload_args: Annotated[str, Option(metavar="JSON", help="The run's, if reading needs a key or a payer.")] = "{}",
    state: State = DEFAULT_STATE,
    as_json: Json = False,
) -> None:
    """Hold the ledger against the objects."""
    found = 0
    with (
        existing_state(state, run_id) as ledger,
        assembly.open_verification(
            ledger, sdk_client, run_id, repair, json_object(upload_args, "--upload-args")
        ) as check,
    ):
        for difference in check:
            found += 1
            (say_json if as_json else say)(difference)
    (complain if as_json else say)(f"verify: checked={check.checked} differences={found}")
    if found:
        raise typer.Exit(Exit.DIFFERENCES)


def prune(
    before: Annotated[str, Option(metavar="DATE", help="Like 2026-07-01, in UTC unless it has an offset.")],
    state: State = DEFAULT_STATE,
) -> None:
    """Delete old delivered events. Nothing that a run or the relay still needs is touched."""
    moment = parse_moment(before)
    with existing_state(state) as ledger:
        say(f"pruned={ledger.prune(moment)}")
