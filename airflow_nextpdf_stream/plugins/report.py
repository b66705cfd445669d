"""What the page shows of a DAG run's streams."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from airflow_nextpdf_stream.core.errors import NextPdfStreamError
from airflow_nextpdf_stream.core.events import JobTerminalEvent
from airflow_nextpdf_stream.core.ledger import LedgerEntry, RunStatus, ShardStatus
from airflow_nextpdf_stream.hooks.state import StateHook
from airflow_nextpdf_stream.state.sql.store import Ledger

SHOWN_STREAMS = 50
SHOWN_ROWS = 20


@dataclass
class Cause:
    code: str
    count: int
    first: list[JobTerminalEvent]


@dataclass
class StreamReport:
    status: RunStatus
    causes: list[Cause]
    parked: list[LedgerEntry]


@dataclass
class Report:
    streams: list[StreamReport] = field(default_factory=list)
    left_out: int = 0
    problems: list[str] = field(default_factory=list)


def report(origin: str, hooks: Iterable[StateHook]) -> Report:
    """The streams that this origin has started in these stores. One that cannot be read does not hide the others."""
    found, seen = Report(), set()
    for hook in hooks:
        try:
            with hook.open(create=False) as ledger:
                run_ids = [] if repr(ledger) in seen else ledger.run_ids(origin)
                seen.add(repr(ledger))
                room = SHOWN_STREAMS - len(found.streams)
                found.streams += [
                    _stream(ledger, status) for status in filter(None, map(ledger.status, run_ids[:room]))
                ]
                found.left_out += len(run_ids[room:])
        except NextPdfStreamError as error:
            found.problems.append(str(error))
    return found


def rate(shard: ShardStatus) -> float:
    """Jobs a second over the shard's latest start."""
    seconds = (datetime.fromisoformat(shard.updated_at) - datetime.fromisoformat(shard.started_at)).total_seconds()
    done = shard.progress
    return (done.fast_forwarded + done.committed + done.skipped + done.dead_lettered) / seconds if seconds > 0 else 0


def _stream(ledger: Ledger, status: RunStatus) -> StreamReport:
    causes = [
        Cause(code, count, list(islice(ledger.dead_letters(status.run_id, error_code=code), SHOWN_ROWS)))
        for code, count in ledger.dead_letter_counts(status.run_id).items()
    ]
    causes.sort(key=lambda cause: -cause.count)
    return StreamReport(status, causes, list(islice(ledger.events(status.run_id, "parked"), SHOWN_ROWS)))
