"""The methods of every state store. A store adds only how it reads and how it makes a change durable."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Literal, Self

from airflow_nextpdf_stream.core.config import Shard
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.events import JobTerminalEvent, timestamp
from airflow_nextpdf_stream.core.ledger import (
    ConsumerStatus,
    Covered,
    LedgerEntry,
    Outcome,
    Output,
    Progress,
    Recorded,
    RunDocument,
    RunStatus,
    Writer,
)
from airflow_nextpdf_stream.core.manifest import is_label
from airflow_nextpdf_stream.core.outbox import DEFAULT_CONSUMER
from airflow_nextpdf_stream.state.sql import copying, erasure, outbox, reads, writes
from airflow_nextpdf_stream.state.sql.consumer import Consumer, NamedConsumer
from airflow_nextpdf_stream.state.sql.schema import Delivery

_PAGE = 1000
_PRUNE_BATCH = 10_000
"""Pruning holds up running streams for one batch at a time."""


class Ledger(Consumer):
    """A ``StateStore`` for the processor, an ``Outbox`` for the relay, and the reports that people read."""

    durable: bool

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The processor's side; see core.ports.StateStore.

    def begin(self, writer: Writer, origin: str | None, at: str, expected: int | None = None) -> None:
        self._write(writes.begin, writer, origin, at, expected)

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

    def erased(self, uris: Collection[str]) -> set[str]:
        return self._read(reads.erased, uris)

    # The relay's side: the store is the default consumer's ``Outbox``.

    def consumer(
        self, name: str | None, since: datetime | Literal["all"] | None = None, *, create: bool = True
    ) -> Consumer:
        """An outbox with marks of its own. A new one on a ledger that has delivered events needs ``since``."""
        if name in (None, "", DEFAULT_CONSUMER):
            return self
        assert name
        if name not in self._read(outbox.consumer_names):
            if not (create and is_label(name)):
                raise SettingsError(f"{self} has no consumer {name!r}; 'nextpdf-stream consumers' lists them")
            self._write(outbox.add_consumer, name, timestamp(since) if isinstance(since, datetime) else since and "")
        return NamedConsumer(self, name)

    def consumers(self, run_id: str | None = None) -> list[ConsumerStatus]:
        return self._read(outbox.consumers, run_id)

    def remove_consumer(self, name: str) -> None:
        """Its undelivered events are then no longer kept for it."""
        if self.consumer(name, create=False) is self:
            raise SettingsError("the default consumer cannot be removed")
        self._write(outbox.remove_consumer, name)

    def prune(self, before: datetime) -> int:
        total = 0
        while pruned := self._write(outbox.prune, timestamp(before), _PRUNE_BATCH):
            total += pruned
        return total

    # Erasing; see aftercare.erasing.

    def bar(self, uris: Sequence[str]) -> None:
        self._write(erasure.bar, uris)

    def forget(self, uris: Sequence[str], event_ids: Sequence[str], letters: Sequence[tuple[str, int]]) -> None:
        self._write(erasure.forget, uris, event_ids, letters)

    @abstractmethod
    def scrub(self) -> None:
        """Leave nothing in the store's files of what has been deleted."""

    def copy_from(self, source: "Ledger") -> None:
        """Take over all that another store holds. This one must be empty, and nothing may be using either."""
        copying.copy_rows(source, self)

    # Reports.

    def documents(self, run_id: str, containing: str = "") -> Iterator[RunDocument]:
        """Each of a run's documents once, also those that it found there, in the order of their URIs."""
        uri = ""
        while page := self._read(reads.documents_after, run_id, containing, uri, _PAGE):
            yield from page
            uri = page[-1].uri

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
