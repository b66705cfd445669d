"""Each consumer's marks on the events. The changes follow the rules of ``writes``. None is the default consumer."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, insert, literal, select, true, update

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.events import JobTerminalEvent
from airflow_nextpdf_stream.core.ledger import ConsumerStatus, LedgerEntry
from airflow_nextpdf_stream.state.sql import bulk, reads
from airflow_nextpdf_stream.state.sql import schema as t
from airflow_nextpdf_stream.state.sql.schema import Delivery

_SEQS = select(t.events.c.seq)


def _marks(consumer: str | None) -> tuple[Table, ColumnElement[bool]]:
    return (t.events, true()) if consumer is None else (t.deliveries, t.deliveries.c.consumer == consumer)


def _seqs(db: Connection, event_ids: Sequence[str]) -> list[tuple[int]]:
    return list(map(tuple, bulk.find(db, _SEQS, (t.events.c.event_id,), [(each,) for each in event_ids])))


def _set(db: Connection, consumer: str | None, event_ids: Sequence[str], where: Any, **values: Any) -> int:
    marks, own = _marks(consumer)
    return bulk.change(
        db, update(marks).where(own, where(marks.c)).values(**values), (marks.c.seq,), _seqs(db, event_ids)
    )


def entries(
    db: Connection, consumer: str | None, delivery: Delivery, run_id_prefix: str, seq: int, limit: int
) -> list[tuple[int, LedgerEntry]]:
    """The oldest after ``seq`` that are pending, each with any claim on it, or parked, each with its reason."""
    marks, own = _marks(consumer)
    query = select(marks.c.seq, t.events.c.event, marks.c.note).where(
        own, marks.c.delivery == delivery, marks.c.seq > seq
    )
    query = query if consumer is None else query.where(t.events.c.seq == marks.c.seq)
    rows = db.execute(query.where(reads.events_of(run_id_prefix)).order_by(marks.c.seq).limit(limit))
    return [
        (seq, LedgerEntry(JobTerminalEvent.from_json(text), delivery.name.lower(), note)) for seq, text, note in rows
    ]


def consumer_names(db: Connection) -> list[str]:
    return list(db.scalars(select(t.consumers.c.name).order_by(t.consumers.c.name)))


def consumers(db: Connection, run_id: str | None) -> list[ConsumerStatus]:
    """What each still needs, the default one first."""
    statuses = []
    for name in (None, *consumer_names(db)):
        marks, own = _marks(name)
        query = (
            select(func.count())
            .select_from(marks)
            .where(own, t.events.c.seq == marks.c.seq, reads.of_run(t.events, run_id))
        )
        counts = (db.scalar(query.where(marks.c.delivery == kind)) or 0 for kind in (Delivery.PENDING, Delivery.PARKED))
        statuses.append(ConsumerStatus(name, *counts))
    return statuses


def add_consumer(db: Connection, name: str, since: str | None) -> None:
    """Unless it is there. It gets the events from ``since`` on, which only a ledger that has sent nothing can omit."""
    if name in consumer_names(db):
        return
    if since is None:
        total = db.scalar(select(func.count()).select_from(t.events))
        if any(status.pending + status.parked != total for status in consumers(db, None)):
            raise SettingsError(
                f"the consumer {name!r} is new, and events have been delivered before; say from when it is to get"
                " them, with since (--since): a date, or all"
            )
    db.execute(insert(t.consumers).values(name=name))
    wanted = select(t.events.c.seq, literal(name), literal(int(Delivery.PENDING))).where(
        t.events.c.occurred_at >= (since or "")
    )
    db.execute(insert(t.deliveries).from_select(["seq", "consumer", "delivery"], wanted))


def remove_consumer(db: Connection, name: str) -> None:
    db.execute(delete(t.deliveries).where(t.deliveries.c.consumer == name))
    db.execute(delete(t.consumers).where(t.consumers.c.name == name))


def mark_delivered(db: Connection, event_ids: Sequence[str], consumer: str | None = None) -> None:
    if consumer is None:
        _set(db, None, event_ids, lambda _: true(), delivery=Delivery.DELIVERED, note=None)
    else:
        bulk.change(db, delete(t.deliveries).where(_marks(consumer)[1]), (t.deliveries.c.seq,), _seqs(db, event_ids))


def claim(
    db: Connection, event_ids: Sequence[str], relay: str, over: Sequence[str], consumer: str | None = None
) -> bool:
    """All of these events or none: each must be pending, and be free, this relay's own or one of those ``over``."""
    marks, own = _marks(consumer)
    pending = select(marks.c.note).where(own, marks.c.delivery == Delivery.PENDING)
    holders = [row[0] for row in bulk.find(db, pending, (marks.c.seq,), _seqs(db, event_ids))]
    if len(holders) < len(event_ids) or not set(holders) <= {None, relay, *over}:
        return False
    _set(db, consumer, event_ids, lambda _: true(), note=relay)
    return True


def release(db: Connection, event_ids: Sequence[str], relay: str, consumer: str | None = None) -> None:
    _set(db, consumer, event_ids, lambda it: (it.delivery == Delivery.PENDING) & (it.note == relay), note=None)


def park(db: Connection, event_id: str, reason: str, consumer: str | None = None) -> None:
    parked = {"delivery": Delivery.PARKED, "note": reason.replace("\0", "")}
    _set(db, consumer, [event_id], lambda it: it.delivery == Delivery.PENDING, **parked)


def requeue(db: Connection, event_ids: Sequence[str] | None, run_id_prefix: str, consumer: str | None = None) -> int:
    marks, own = _marks(consumer)
    events = reads.events_of(run_id_prefix)
    events = events if consumer is None else exists().where(t.events.c.seq == marks.c.seq, events)
    parked = (
        update(marks)
        .where(own, marks.c.delivery == Delivery.PARKED, events)
        .values(delivery=Delivery.PENDING, note=None)
    )
    return (
        db.execute(parked).rowcount
        if event_ids is None
        else bulk.change(db, parked, (marks.c.seq,), _seqs(db, event_ids))
    )


def prune(db: Connection, before: str, limit: int) -> int:
    is_needed = exists().where(t.deliveries.c.seq == t.events.c.seq)
    old = _SEQS.where(t.events.c.delivery == Delivery.DELIVERED, t.events.c.occurred_at < before, ~is_needed)
    return db.execute(delete(t.events).where(t.events.c.seq.in_(old.order_by(t.events.c.seq).limit(limit)))).rowcount
