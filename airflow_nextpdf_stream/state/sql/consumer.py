"""One consumer's view of the events; see ``core.outbox.Outbox``."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from airflow_nextpdf_stream.core.events import JobTerminalEvent
from airflow_nextpdf_stream.core.ledger import LedgerEntry
from airflow_nextpdf_stream.state.sql import outbox
from airflow_nextpdf_stream.state.sql.schema import Delivery

P = ParamSpec("P")
T = TypeVar("T")
Step = Callable[Concatenate[Connection, P], T]

_PAGE = 1000


class Consumer(ABC):
    _consumer: str | None = None

    @abstractmethod
    def _read(self, query: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T: ...

    @abstractmethod
    def _write(self, change: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T: ...

    def pending(self, limit: int, run_id_prefix: str = "") -> list[JobTerminalEvent]:
        return [event for event, _ in self.claims(limit, run_id_prefix)]

    def claims(self, limit: int, run_id_prefix: str = "") -> list[tuple[JobTerminalEvent, str | None]]:
        page = self._read(outbox.entries, self._consumer, Delivery.PENDING, run_id_prefix, 0, limit)
        return [(event, claim) for _, (event, _, claim) in page]

    def parked(self, run_id: str | None = None) -> Iterator[LedgerEntry]:
        seq = 0
        while page := self._read(outbox.entries, self._consumer, Delivery.PARKED, run_id or "", seq, _PAGE):
            yield from (entry for _, entry in page if run_id in (None, entry.event.run_id))
            seq = page[-1][0]

    def claim(self, event_ids: Sequence[str], relay: str, over: Sequence[str] = ()) -> bool:
        return self._write(outbox.claim, event_ids, relay, over, self._consumer)

    def release(self, event_ids: Sequence[str], relay: str) -> None:
        self._write(outbox.release, event_ids, relay, self._consumer)

    def mark_delivered(self, event_ids: Sequence[str]) -> None:
        if event_ids:
            self._write(outbox.mark_delivered, event_ids, self._consumer)

    def park(self, event_id: str, reason: str) -> None:
        self._write(outbox.park, event_id, reason, self._consumer)

    def requeue(self, event_ids: Sequence[str] | None = None, run_id_prefix: str = "") -> int:
        return self._write(outbox.requeue, event_ids, run_id_prefix, self._consumer)


class NamedConsumer(Consumer):
    def __init__(self, store: Consumer, name: str) -> None:
        self._store, self._consumer = store, name

    def _read(self, query: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._store._read(query, *args, **kwargs)

    def _write(self, change: Step[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._store._write(change, *args, **kwargs)
