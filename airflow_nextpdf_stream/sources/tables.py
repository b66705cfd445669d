"""What CSV files and workbooks have in common: a header somewhere, and rows that are no data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from airflow_nextpdf_stream.core.causes import Problem
from airflow_nextpdf_stream.core.errors import SourceError
from airflow_nextpdf_stream.core.manifest import Shown
from airflow_nextpdf_stream.core.names import folded
from airflow_nextpdf_stream.sources.records import RecordParser, Row
from airflow_nextpdf_stream.sources.rows import RowMapper
from airflow_nextpdf_stream.sources.text import BOM
from airflow_nextpdf_stream.sources.totals import TotalsFinder

SAMPLE_LINES = 100
"""The header must lie within this many lines of the start."""


def mapper_for(name: str, parser: RecordParser) -> RowMapper:
    if parser.mapper is None:
        raise SourceError(f"{name} is a table, whose rows are data and not jobs; set 'template' and 'output'")
    return parser.mapper


def header_among(rows: Sequence[list[str]], columns: Sequence[str]) -> int | None:
    """The settings name some of the columns, and a title is narrower than the rows below it."""
    matches = [index for index, cells in enumerate(rows) if not _missing(columns, cells)]

    def is_title(index: int) -> bool:
        below = Counter(map(span, rows[index + 1 :]))
        return bool(below) and span(rows[index]) < below.most_common(1)[0][0]

    return next((index for index in matches if not is_title(index)), matches[0] if matches else None)


def no_header(name: str, rows: Iterable[list[str]], columns: Sequence[str], advice: str = "") -> SourceError:
    missing = min((_missing(columns, cells) for cells in rows), key=len, default=columns)
    return SourceError(
        f"{name} has no header with {', '.join(map(repr, missing)) or 'any name'} in its first {SAMPLE_LINES} "
        f"lines; match the patterns and columns to the header's names{advice}"
    )


class Table:
    def __init__(self, header: list[str], where: str, mapper: RowMapper) -> None:
        self.names = list(map(_name, header))
        self._named = [(index, name) for index, name in enumerate(self.names) if name]
        positions: dict[str, list[int]] = {}
        for index, name in self._named:
            positions.setdefault(name, []).append(index)
        self._repeated = {name: found for name, found in positions.items() if len(found) > 1}
        for name, found in self._repeated.items():
            if mapper.needs(name):
                raise SourceError(f"{where}: {len(found)} columns are named {name!r}; rename them")
        self._totals = TotalsFinder()
        self._passwords = [index for index, name in enumerate(self.names) if mapper.is_password(name)]

    def is_filler(self, cells: list[str]) -> bool:
        """An empty row, or the header again, as in files that were joined."""
        names = self.names
        return not any(map(str.strip, cells)) or (_name(cells[0]) == names[0] and list(map(_name, cells)) == names)

    def is_banner(self, merged: range) -> bool:
        """Says whether a row's only cell, which is merged over these columns, covers most of the table."""
        covered = sum(map(bool, self.names[merged.start : merged.stop]))
        return covered > 1 and 2 * covered > sum(map(bool, self.names))

    def row(
        self,
        cells: list[str],
        text: str,
        typed: Iterable[tuple[int, Any]] = (),
        shown: Mapping[int, Shown] | None = None,
        is_sum: bool = False,
    ) -> Row:
        """``typed`` are the cells that are more than their text, and ``is_sum`` says that one adds up its column."""
        names = self.names
        own: list[Any] = [cell.strip() or None for cell in cells]
        # Spaces around a value cannot be seen in a sheet, so they are slips, but a password may mean them.
        for index in self._passwords:
            own[index] = cells[index] or None
        for index, value in typed:
            own[index] = value
        values = {name: own[index] for index, name in self._named}
        row = Row(values, text, None, self._totals.judge(cells, text, values.values(), is_sum))
        if row.totals:
            problem = "the row looks like a row of totals; delete it or, if it is data, fill its empty cells"
            row.problem = Problem.invalid(problem)
        for name, (first, *others) in self._repeated.items():
            if differing := [index for index in others if own[index] != own[first]]:
                del values[name]
                row.repeated = row.repeated or {}
                row.repeated[name] = f"columns {first + 1} and {differing[0] + 1}"
        if shown:
            row.shown = {names[at]: it for at, it in shown.items() if at < len(names) and names[at] in values}
        return row


def span(cells: list[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _missing(columns: Sequence[str], cells: list[str]) -> Sequence[str]:
    present = set(map(folded, cells))
    return [column for column in columns if folded(column) not in present]


def _name(cell: str) -> str:
    return cell.removeprefix(BOM).strip()
