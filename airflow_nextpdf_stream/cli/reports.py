"""The commands that show the ledger: its runs, events, documents, totals, deliveries and dead letters."""

import sys

import msgspec
from click import option

from airflow_nextpdf_stream.aftercare.listing import csv_line
from airflow_nextpdf_stream.cli.console import Exit, complain, conditions, existing_state, say, say_json
from airflow_nextpdf_stream.cli.options import (
    consumer_option,
    csv_option,
    expect_documents_option,
    expect_total_option,
    json_option,
    run_id_option,
    state_option,
    where_option,
    with_stream_file,
)
from airflow_nextpdf_stream.core.books.expecting import Expected
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.facts import Facts
from airflow_nextpdf_stream.core.where import as_text

_FACTS = ("number", "currency", "net", "tax", "total", "type", "seller", "taxes", "corrects", "named")


@with_stream_file()
@run_id_option
@state_option
@json_option
def status(run_id: str | None, state: str, as_json: bool) -> None:
    """Show each run's progress, open dead letters, and how far each consumer has got."""
    with existing_state(state, run_id) as ledger:
        for run in filter(None, map(ledger.status, ledger.run_ids() if run_id is None else [run_id])):
            consumers = ledger.consumers(run.run_id)
            if as_json:
                say_json(msgspec.to_builtins(run) | {"finished": run.finished, "consumers": consumers})
                continue
            say(
                f"run {run.run_id}: {'finished' if run.finished else 'unfinished'}, committed={run.committed}"
                f" documents={run.documents} open-dead-letters={run.open_dead_letters}"
                f" pending-events={run.pending_events}"
                f" parked-events={run.parked_events} delivered-events={run.delivered_events}"
            )
            for shard in run.shards:
                say(
                    f"  shard {shard.shard}/{run.shard_count}: checkpoint={shard.progress.checkpoint}"
                    f" {'finished' if shard.finished else 'last wrote'} at {shard.updated_at}"
                )
            for consumer in consumers:
                say(f"  consumer {consumer}")


@with_stream_file()
@run_id_option
@state_option
@option("--parked", is_flag=True, help="Only the events that a sink has rejected.")
@consumer_option
@json_option
def events(run_id: str | None, state: str, parked: bool, consumer: str | None, as_json: bool) -> None:
    """List the events, delivered or not, oldest first."""
    with existing_state(state, run_id) as ledger:
        if consumer and not parked:
            raise SettingsError("--consumer goes with --parked; 'nextpdf-stream consumers' has its counts")
        entries = ledger.consumer(consumer, create=False).parked(run_id) if parked else ledger.events(run_id)
        for event, delivery, reason in entries:
            if as_json:
                say_json(event)
            else:
                detail = event.receipt.uri if event.receipt else event.error_message or event.job_id
                say(f"{event.occurred_at} {delivery} {event.event_id} {detail}" + (f" ({reason})" if reason else ""))


@with_stream_file()
@run_id_option
@state_option
@json_option
def dead_letters(run_id: str | None, state: str, as_json: bool) -> None:
    """List the open dead letters: first by cause, then each with its line."""
    with existing_state(state, run_id) as ledger:
        for cause in () if as_json else ledger.causes(run_id):
            say(cause)
        for letter in ledger.dead_letters(run_id):
            if as_json:
                say_json(letter)
            else:
                say(f"run {letter.run_id}: {letter.error_code} {letter.error_message}")


@with_stream_file()
@run_id_option
@option("--consumer", metavar="NAME", help="Only this consumer.")
@where_option
@state_option
@json_option
@csv_option
def deliveries(
    run_id: str | None, consumer: str | None, where: tuple[str, ...], state: str, as_json: bool, as_csv: bool
) -> None:
    """List whether, when and where each document was sent."""
    from airflow_nextpdf_stream.aftercare import deliveries as listing

    with existing_state(state) as ledger:
        reports = listing.list_deliveries(ledger, consumer=consumer, run_id=run_id, where=conditions(where))
        if as_csv:
            sys.stdout.writelines(listing.as_csv(reports))
        for report in reports:
            (say_json if as_json else say)(report)


@with_stream_file(needs_run=True)
@state_option
@json_option
@csv_option
def documents(run_id: str, state: str, as_json: bool, as_csv: bool) -> None:
    """List a run's documents at their current revisions, also those that it found there."""
    with existing_state(state, run_id) as ledger:
        columns = _FACTS if as_csv and any(each.facts for each in ledger.documents(run_id)) else ()
        if as_csv:
            sys.stdout.write(csv_line(["uri", "sha256", "revision", "jobId", "metadata", *columns]))
        for each in ledger.documents(run_id):
            facts = each.facts or Facts()
            if as_csv:
                cells = (None if (cell := getattr(facts, name)) == () else cell for name in columns)
                sys.stdout.write(csv_line((*msgspec.structs.astuple(each)[:5], *cells)))
            elif as_json:
                say_json(each)
            else:
                shown = (f"  {name}={value}" for name in _FACTS[:5] if (value := getattr(facts, name)) is not None)
                line = f"{each.uri}  {each.sha256}  {each.revision}  {each.job_id}  {as_text(each.metadata)}"
                say(line.rstrip() + "".join(shown))


@with_stream_file(needs_run=True)
@expect_total_option
@expect_documents_option
@state_option
@option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def totals(run_id: str, expect_total: tuple[str, ...], expect_documents: int | None, state: str, as_json: bool) -> None:
    """Add up a run's documents, and find gaps and duplicates in their numbers."""
    from airflow_nextpdf_stream.aftercare.totals import total_documents

    expected = Expected(expect_total, expect_documents)
    with existing_state(state) as ledger:
        report = total_documents(ledger, run_id)
    differences = expected.differences(report)
    if as_json:
        say_json(report.to_dict(differences))
    else:
        for line in report.lines():
            say(line)
    for line in (*differences, *(note.headline for note in report.notes if note.is_lacking and as_json)):
        complain(line)
    if differences or not report.is_complete:
        sys.exit(Exit.DIFFERENCES)
