"""Every row of one ledger into an empty one. It goes a page at a time, so the target is shut until it is whole."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Table, func, select, tuple_

from airflow_nextpdf_stream.core.errors import SettingsError, StateError
from airflow_nextpdf_stream.state.sql import schema
from airflow_nextpdf_stream.state.sql.consumer import Consumer

UNFINISHED = 0
"""Stands in place of the format's version."""
_PAGE = 5000
_TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.versions]


def copy_rows(source: Consumer, target: Consumer) -> None:
    before = source._read(_census)
    target._write(_shut)
    for table in _TABLES:
        last = None
        while page := source._read(_page, table, last):
            target._write(_insert, table, page)
            last = [page[-1][column.key] for column in table.primary_key]
    if source._read(_census) != before:
        raise StateError(f"{source} changed meanwhile; stop its tasks and relays, empty the target, and copy again")
    target._write(_open)


def refuse_used(db: Connection) -> None:
    if any(db.execute(select(table).limit(1)).first() for table in _TABLES):
        raise SettingsError("the target holds a state already; give a new one")


def _census(db: Connection) -> list[object]:
    by_delivery = (
        select(table.c.delivery, func.count()).group_by(table.c.delivery)
        for table in (schema.events, schema.deliveries)
    )
    counts = (select(func.count()).select_from(table) for table in _TABLES)
    return [set(db.execute(query)) for query in (select(schema.shards), *by_delivery, *counts)]


def _page(db: Connection, table: Table, last: Sequence[object] | None) -> list[dict[str, Any]]:
    query = select(table).order_by(*table.primary_key).limit(_PAGE)
    if last:
        query = query.where(tuple_(*table.primary_key) > tuple(last))
    names = table.columns.keys()
    return [dict(zip(names, row, strict=True)) for row in db.execute(query)]


def _insert(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    db.execute(table.insert(), rows)


def _shut(db: Connection) -> None:
    refuse_used(db)
    db.execute(schema.versions.update().values(version=UNFINISHED))


def _open(db: Connection) -> None:
    if db.dialect.name == "postgresql":
        for column in (schema.runs.c.run, schema.events.c.seq):
            sequence = func.pg_get_serial_sequence(column.table.name, column.name)
            db.execute(select(func.setval(sequence, func.max(column))))
    db.execute(schema.versions.update().values(version=schema.VERSION))
