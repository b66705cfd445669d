"""One document from the rows that share a value, wherever they are in the source."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from airflow_nextpdf_stream.core.causes import Problem
from airflow_nextpdf_stream.core.errors import RenderManifestError
from airflow_nextpdf_stream.core.manifest import (
    InvalidRecord,
    RenderManifest,
    RowNotes,
    Shown,
    SourceRecord,
    encode_json,
)
from airflow_nextpdf_stream.core.names import folded
from airflow_nextpdf_stream.core.seen import as_seen
from airflow_nextpdf_stream.sources.naming import Naming
from airflow_nextpdf_stream.sources.patterns import look_up
from airflow_nextpdf_stream.sources.records import Read, RecordParser, Row, places_of, shown_by_identity
from airflow_nextpdf_stream.sources.sorting import GroupedRow, groups


def grouped(reads: Iterable[Read], parser: RecordParser) -> Iterator[SourceRecord]:
    """In the order of their first rows. The whole source is read first, so no document is made from a part."""
    assert parser.mapper
    naming = parser.mapper.naming
    for rows in groups(reads, list(map(naming.column_of, parser.mapper.group_by)), parser.limit):
        record = _document(rows, parser, naming)
        if any(row.stored for row in rows):
            for row in rows:
                row.values, row.shown = row.values | (row.stored or {}), None
            if isinstance(stored := _document(rows, parser, naming).content, RenderManifest):
                record = replace(record, as_stored=stored)
        yield record


def _document(rows: list[GroupedRow], parser: RecordParser, naming: Naming) -> SourceRecord:
    repeated: dict[str, str] = {}
    shown: dict[int, Shown] = {}
    from_spreadsheet = False
    for row in rows:
        from_spreadsheet |= row.from_spreadsheet
        if row.shown:
            shown |= shown_by_identity(row.values, row.shown)
        if row.repeated:
            repeated |= row.repeated
    fields = _Fields()
    lines: list[Any] = []
    shared: frozenset[str] = frozenset()
    problem = _problem(rows)
    for columns, alike in groupby(rows, lambda row: tuple(row.values)):
        plan, run = naming.plan(columns), list(alike)
        shared |= plan.shared
        try:
            fields.add(run, plan.document)
            lines += naming.lines_of([row.values for row in run], plan, with_shared=True)
        except RenderManifestError as error:
            problem = problem or Problem.of(error)
    unknown = fields.disputed | repeated
    data = {name: value for name, value in fields.values.items() if name not in unknown} | {naming.into: lines}
    whole = Row(data, b"", problem)
    if isinstance(job := parser.job(whole, from_spreadsheet, unknown), InvalidRecord):
        whole.text = encode_json([row.values for row in rows])  # Only a dead letter needs it, for its digest.
        job = parser.job(whole, from_spreadsheet, unknown)
    repeated |= {f"{naming.into}.{name}": it for name, it in repeated.items() if "." not in name}
    notes = RowNotes(shared.difference(repeated), fields.disputed, repeated, places_of(shown, job), naming.in_percent)
    return SourceRecord(job, rows[0].where, from_spreadsheet, notes)


class _Fields:
    """The document's own fields. One row is enough to give each, and the others must not differ."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.disputed: dict[str, str] = {}
        self._given_at: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def add(self, rows: list[GroupedRow], columns: dict[str, str]) -> None:
        """Takes rows that have the same columns, with the column of each field."""
        values, disputed, given_at = self.values, self.disputed, self._given_at
        # The files of a glob may spell a column differently.
        fields = [(self._spellings.setdefault(folded(name), name), column) for name, column in columns.items()]
        settled = None  # A row that has these cells tells nothing new, and most rows do.
        for row in rows:
            cells = row.values
            if settled is not None and settled <= cells.items():
                continue
            agreed, is_exact = {}, True
            for name, column in fields:
                value = cells[column] if column in cells else look_up(cells, column)
                if name in disputed:
                    continue
                if not value and value in (None, ""):  # A decimal is slow to compare with either.
                    values.setdefault(name, None)
                elif name not in given_at:
                    values[name], given_at[name] = value, row.where
                elif value != values[name]:
                    if (seen := as_seen(str(value))) != as_seen(str(values[name])):
                        disputed[name] = f"{given_at[name]} and {row.where}"
                        continue
                    is_exact = False
                    if seen in row.key:  # Its file's name should not have the invisible character.
                        values[name] = min(values[name], value, key=lambda it: len(str(it)))
                agreed[column] = value
            settled = agreed.items() if is_exact else None


def _problem(rows: list[GroupedRow]) -> Problem | None:
    first = rows[0]
    for row in rows:
        if row.problem:
            return row.problem if row is first else replace(row.problem, reason=f"{row.where}: {row.problem.reason}")
        if row.key != first.key:
            return Problem.invalid(
                "$rows have keys that differ only in letter case or in characters that look alike; spell them the "
                "same or, if they are two documents, add a column that tells them apart to group_by",
                rows=f"{first.where} and {row.where}",
            )
    return None
