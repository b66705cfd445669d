"""Brings the rows of each group together, on disk, so that memory does not grow with the source."""

import sqlite3
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import msgspec

from airflow_nextpdf_stream.core.causes import Problem
from airflow_nextpdf_stream.core.errors import RenderManifestError, SourceError
from airflow_nextpdf_stream.core.manifest import InvalidRecord, Shown, encode_json
from airflow_nextpdf_stream.core.scratch import scratch_database
from airflow_nextpdf_stream.core.seen import as_seen, outline
from airflow_nextpdf_stream.sources.patterns import text_of
from airflow_nextpdf_stream.sources.records import Read, Row, too_large
from airflow_nextpdf_stream.sources.totals import Totals, is_totals_label

HELD_BYTES = 2**24
"""Rows wait in memory until they take about this much. Those of each group are then saved together, as one part."""
_ROW_BYTES, _GROUP_BYTES = 50, 250
"""About what Python needs to hold a row or a group, apart from its text."""


class GroupedRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Its size as JSON is what counts towards the limit on a record."""

    where: str
    values: dict[str, Any]
    from_spreadsheet: bool
    key: list[str]
    problem: Problem | None = None
    shown: dict[str, Shown] | None = None
    repeated: dict[str, str] | None = None
    stored: dict[str, Any] | None = None


_decode = msgspec.json.Decoder(list[GroupedRow], float_hook=Decimal).decode
_GROUPS = """SELECT min(id), sum(size), CASE WHEN count(*) > 1 AND sum(size) <= ? THEN json_group_array(id) END
             FROM parts GROUP BY name ORDER BY 1"""
_ONE_PART = "SELECT rows FROM parts WHERE id = ?"
_PARTS = "SELECT rows FROM parts WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"


def groups(reads: Iterable[Read], columns: list[str], limit: int) -> Iterator[list[GroupedRow]]:
    """In the order of their first rows. Of a group that is over the limit, only the first row comes, and says so."""
    with scratch_database() as database:
        database.execute("CREATE TABLE parts (id INTEGER PRIMARY KEY, name BLOB, size INTEGER, rows BLOB)")
        _save(reads, columns, database)
        for first, size, ids in database.execute(_GROUPS, [limit]):
            parts = database.execute(_PARTS if ids else _ONE_PART, [ids or first])
            rows = _decode(b"[%s]" % b",".join([part for [part] in parts]))
            if size > limit:
                del rows[1:]
                rows[0].problem = too_large(size, limit)
            yield rows


def _save(reads: Iterable[Read], columns: list[str], database: sqlite3.Connection) -> None:
    parts: dict[str, list[bytes]] = {}
    held = 0
    for read in reads:
        name, row = _entry(read, columns)
        held += len(row) + _ROW_BYTES
        if name in parts:
            parts[name].append(row)
        else:
            parts[name] = [row]
            held += len(name) + _GROUP_BYTES
        if held > HELD_BYTES:
            _insert(parts, database)
            parts, held = {}, 0
    _insert(parts, database)


def _insert(parts: dict[str, list[bytes]], database: sqlite3.Connection) -> None:
    entries = ((name.encode(), sum(map(len, rows)), b",".join(rows)) for name, rows in parts.items())
    database.executemany("INSERT INTO parts VALUES (NULL, ?, ?, ?)", entries)


def _entry(read: Read, columns: list[str]) -> tuple[str, bytes]:
    """Returns the name of the row's group, and the row as JSON."""
    row, where, from_spreadsheet = read.content, read.where, read.from_spreadsheet
    if not where.isascii():
        where = where.encode(errors="replace").decode()
    if not isinstance(row, Row):
        raise _unknown(where, row.reason if isinstance(row, InvalidRecord) else "it is a whole job, and not a row")
    key, name = [], ""
    try:
        for column in columns:
            key.append(text := as_seen(text_of(row.values, column, "group_by", from_spreadsheet)))
            # A spreadsheet's own filters and sums take no notice of letter case, so its user does not either.
            name += outline(text, ignores_case=from_spreadsheet) + "\n"
        if "" in key:
            raise RenderManifestError(f"the field {columns[key.index('')]!r} has only invisible characters")
    except RenderManifestError as error:
        if not row.totals:
            raise _unknown(where, row.problem.reason if row.problem else error) from None
        key = []
    # A row that only looks like a subtotal may be a line, so it stays with its document and refuses that.
    if row.totals and (row.totals is Totals.SURE or not key or any(map(is_totals_label, key))):
        name = f"\n{where}"  # A dead letter by itself.
    kept = GroupedRow(where, row.values, from_spreadsheet, key, row.problem, row.shown, row.repeated, row.stored)
    try:
        return name, encode_json(kept)
    except RecursionError:
        raise _unknown(where, "it is nested too deeply") from None


def _unknown(where: str, reason: object) -> SourceError:
    return SourceError(f"{where} cannot be given to a document, so any document could lack it: {reason}")
