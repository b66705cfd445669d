"""The methods of every state store. A store adds only how it reads and how it makes a change durable."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from typing import Concatenate, Literal, ParamSpec, Self, TypeVar

from sqlalchemy import Connection

from airflow_nextpdf_stream.core.config import Shard
from airflow_nextpdf_stream.core.events import JobTerminalEvent, timestamp
from airflow_nextpdf_stream.core.ledger import (
    Covered,
    LedgerEntry,
    Outcome,
    Output,
    Progress,
    Recorded,
    RunStatus,
    Writer,
)
from airflow_nextpdf_stream.state.sql import reads, writes
from airflow_nextpdf_stream.state.sql.schema import Delivery

P = ParamSpec("P")
T = TypeVar("T")
Step = Callable[Concatenate[Connection, P], T]

_PAGE = 1000
_PRUNE_BATCH = 10_000
"""Pruning holds up running streams for one batch at a time."""


class Ledger(ABC):
    """A ``StateStore`` for the processor, an ``Outbox`` for the relay, and the reports that people read."""

    durable: bool

    @abstractmethod
    def _read(self, query: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T: ...

    @abstractmethod
    def _write(self, change: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The processor's side; see core.ports.StateStore.

    def begin(self, writer: Writer, origin: str | None, at: str) -> None:
        self._write(writes.begin, writer, origin, at)

    def intend(self, writer: Writer, intents: Sequence[Outcome], at: str) -> None:
        self._write(writes.intend, writer, intents, at)

    def barrier(
        self, writer: Writer, outcomes: Sequence[Outcome], progress: Progress, announce_skips: bool, at: str
    ) -> Recorded:
        return self._write(writes.barrier, writer, outcomes, progress, announce_skips, at)

    def settle(self, writer: Writer, landed: Sequence[Outcome], at: str) -> Recorded:
        return self._write(writes.settle, writer, landed, at)

    def expire(self, writer: Writer, unlanded: Sequence[Outcome], before: str) -> None:
        self._write(writes.expire, writer, unlanded, before)

    def rewind(self, writer: Writer, offset: int, at: str) -> None:
        self._write(writes.rewind, writer, offset, at)

    def finish(self, writer: Writer, progress: Progress, at: str) -> None:
        self._write(writes.finish, writer, progress, at)

    def covered(self, writer: Writer, after: int, limit: int) -> Sequence[Covered]:
        return self._read(reads.covered, writer, after, limit)

    def intents(self, uris: Collection[str] | None = None) -> Sequence[Outcome]:
        return self._read(reads.intents, uris)

    def outputs(self, uris: Collection[str]) -> dict[str, Output]:
        return self._read(reads.outputs, uris) if uris else {}

    def replaced(self, work: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
        return self._read(reads.replaced, work)

    def reopened_lanes(self) -> set[int]:
        return self._read(reads.reopened_lanes)

    def all_outputs(self, run_id: str | None = None) -> Iterator[Output]:
        uri = ""
        while page := self._read(reads.outputs_after, run_id, uri, _PAGE):
            yield from page
            uri = page[-1].uri

    def set_missing(self, outputs: Sequence[Output], missing: bool) -> None:
        self._write(writes.set_missing, outputs, missing)

    # The relay's side; see core.outbox.Outbox.

    def pending(self, limit: int, run_id_prefix: str = "") -> list[JobTerminalEvent]:
        return [event for event, _ in self.claims(limit, run_id_prefix)]

    def claims(self, limit: int, run_id_prefix: str = "") -> list[tuple[JobTerminalEvent, str | None]]:
        return self._read(reads.pending, limit, run_id_prefix)

    def claim(self, event_ids: Sequence[str], relay: str, over: Sequence[str] = ()) -> bool:
        return self._write(writes.claim, event_ids, relay, over)

    def release(self, event_ids: Sequence[str], relay: str) -> None:
        self._write(writes.release, event_ids, relay)

    def mark_delivered(self, event_ids: Sequence[str]) -> None:
        if event_ids:
            self._write(writes.mark_delivered, event_ids)

    def park(self, event_id: str, reason: str) -> None:
        self._write(writes.park, event_id, reason)

    def requeue(self, event_ids: Sequence[str] | None = None, run_id_prefix: str = "") -> int:
        return self._write(writes.requeue, event_ids, run_id_prefix)

    def prune(self, before: datetime) -> int:
        total = 0
        while pruned := self._write(writes.prune, timestamp(before), _PRUNE_BATCH):
            total += pruned
        return total

    # Reports.

    def run_ids(self, origin: str | None = None) -> list[str]:
        """All runs, or those that one origin has started, oldest first."""
        return self._read(reads.run_ids, origin)

    def status(self, run_id: str) -> RunStatus | None:
        return self._read(reads.status, run_id)

    def events(
        self, run_id: str | None = None, delivery: Literal["pending", "parked", "delivered"] | None = None
    ) -> Iterator[LedgerEntry]:
        """The events that have not been pruned, oldest first."""
        kind, seq = Delivery[delivery.upper()] if delivery else None, 0
        while page := self._read(reads.events_after, run_id, kind, seq, _PAGE):
            yield from (entry for _, entry in page)
            seq = page[-1][0]

    def dead_letters(
        self, run_id: str | None = None, shard: Shard | None = None, error_code: str | None = None
    ) -> Iterator[JobTerminalEvent]:
        """The open dead letters, each as its latest failure, by run and offset."""
        for name in self.run_ids() if run_id is None else [run_id]:
            offset = 0
            while page := self._read(reads.dead_letters_after, name, shard, error_code, offset, _PAGE):
                yield from page
                offset = page[-1].source_offset

    def dead_letter_counts(self, run_id: str | None = None, shard: Shard | None = None) -> dict[str, int]:
        """How many dead letters are open, by error code."""
        return self._read(reads.dead_letter_counts, run_id, shard)
