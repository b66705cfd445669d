"""Tables: a head that repeats, rows that split across pages, and totals that stay with the last row."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from airflow_nextpdf_stream.render.data.amounts import EXACT, to_number
from airflow_nextpdf_stream.render.layout.blocks import (
    Block,
    Draft,
    Instance,
    Sides,
    Stroke,
    Width,
    inside,
    outline,
    rectangle,
    repeated,
    share,
    short_text,
    stack,
    tagged,
    text_box,
    text_pieces,
)
from airflow_nextpdf_stream.render.layout.pieces import (
    UNLIMITED,
    Decoration,
    Landmark,
    PageItem,
    Piece,
    Tagged,
    group,
    whole,
)
from airflow_nextpdf_stream.render.pdf.structure import Cells
from airflow_nextpdf_stream.render.text.frames import Frame
from airflow_nextpdf_stream.render.text.styles import Style

_Texts = Iterator[tuple[int, Sequence[bytes]]]
"""Each row has the height of its texts, and the operators of each."""

_row_number = itemgetter(0)


class Cell(NamedTuple):
    column: int
    span: int
    background: bytes | None
    style: Style | None
    """This is None if the cell holds a block, and not a text."""


class Row(NamedTuple):
    line: int
    section: str
    cells: Sequence[Cell]
    padding: Sides
    background: bytes | None
    rule: Stroke | None
    keep_with_next: bool


@dataclass(kw_only=True, eq=False)
class Table(Block):
    """Its values are which columns are shown, and the rows: each its number in ``rows`` and its cells' values."""

    widths: Sequence[Width]
    rows: Sequence[Row]
    grid: Stroke | None
    stripe: bytes | None
    _placed: Callable[..., list["_PlacedRow"]] = field(init=False)

    def __post_init__(self) -> None:
        self._placed = lru_cache(maxsize=32)(self._place)

    def _place(self, shown: tuple[bool, ...], left: int, width: int, rtl: bool, ink: bytes) -> list["_PlacedRow"]:
        columns = [index for index, is_shown in enumerate(shown) if is_shown]
        spans = dict(zip(columns, share([self.widths[i] for i in columns], left, width, 0, rtl), strict=True))
        return [_PlacedRow(row, spans, self.grid, rtl, ink) for row in self.rows]

    def lay(self, values: Instance, left: int, width: int, draft: Draft) -> list[Piece]:
        placed = self._placed(values[1], left, width, draft.right_to_left, draft.ink)
        sections: dict[str, list[Piece]] = {"head": [], "rows": [], "totals": []}
        head, rows, totals = sections.values()
        subtotals: defaultdict[int, list[Instance]] = defaultdict(list)
        alike: defaultdict[int, list[Instance]] = defaultdict(list)
        runs = [(key, list(run)) for key, run in groupby(values[2], _row_number)]
        for key, run in runs:
            alike[key] += run
        texts = {key: placed[key].texts(own, draft) for key, own in alike.items() if placed[key].section in sections}
        with inside(draft, b"Table"):
            for key, run in runs:
                if (pieces := sections.get(placed[key].section)) is None:
                    subtotals[len(rows)] += run
                else:
                    placed[key].add(run, texts[key], pieces, self.stripe if pieces is rows else None, draft)
        for piece in (*head, *rows[-1:], *totals) if totals else head:
            piece.keep = True
        pieces = head + rows + totals
        if pieces:
            pieces[-1].keep = False
        if head:
            heading = _as_one(head, self.line)
            for piece in rows + totals:
                piece.heading = heading

        def carry(index: int, above: Piece | None, remainder: Piece | None) -> Piece | None:
            # A row's amount stands beside its first line, so a row that has been begun counts.
            if not (done := subtotals.get(index + (remainder is not None))):
                return None
            with repeated(draft):
                subtotal = _as_one([placed[it[0]].lay(it, None, draft) for it in done], self.line)
            (remainder or rows[index]).heading = _as_one([above, subtotal] if above else [subtotal], self.line)
            return subtotal

        for index, piece in enumerate(rows) if subtotals else ():
            draft.carries[piece] = partial(carry, index, piece.heading)
        return pieces


def running_total(value: Any, sums: list[Decimal]) -> Decimal:
    sums.append(EXACT.add(sums[-1] if sums else 0, to_number(value)))
    return sums[-1]


def _as_one(pieces: list[Piece], line: int) -> Piece:
    """Join pieces into one that can be drawn again on further pages."""
    filled = whole(pieces)
    page_items = [
        replace(item, element=None) if isinstance(item, Tagged) else item
        for item in filled.page_items
        if not isinstance(item, Landmark)
    ]
    return Piece(filled.height, b"q %bQ\n" % filled.operators, line, page_items)


class _PlacedRow:
    """A row of the template, once the widths of the columns are known."""

    def __init__(self, row: Row, spans: dict[int, tuple[int, int]], grid: Stroke | None, rtl: bool, ink: bytes) -> None:
        self._row, self._grid, self._right_to_left, self._ink = row, grid, rtl, ink
        self.section = row.section
        self._extent = _joined(list(spans.values()))
        self._spans = [_joined([spans[i] for i in range(c.column, c.column + c.span) if i in spans]) for c in row.cells]
        self._frame = cache(self._new_frame)
        self._paint = lru_cache(maxsize=32)(self._painted)
        self._shown = [index for index, (_, width) in enumerate(self._spans) if width]
        self._padding = row.padding.top + row.padding.bottom + (row.rule.thickness if row.rule else 0)
        self._least = max((cell.style.leading for cell in row.cells if cell.style), default=0)
        self._roles = [
            _role(row.section, sum(index in spans for index in range(cell.column, cell.column + cell.span)))
            for cell in row.cells
        ]
        self._shown_roles = Cells([self._roles[index] for index in self._shown])
        self._only_text = all(cell.style for cell in row.cells)

    def texts(self, rows: Sequence[Instance], draft: Draft) -> _Texts:
        """Set all the rows that come from this one, column by column.

        If it holds more than text, they are given as too high to be one piece.
        """
        if not (self._only_text and self._frames):
            return repeat((UNLIMITED, ()))
        if len(rows) == 1:
            values, height, cells = rows[0], self._least, []
            for place, frame in self._frames:
                operators, own = frame.drawn(values[place], draft.context)
                cells.append(operators)
                height = own if own > height else height
            return repeat((height, cells))
        texts = list(zip(*rows, strict=True))
        columns = [frame.column(texts[place], draft.context) for place, frame in self._frames]
        wrapped = [heights for _, heights in columns if heights]
        heights = map(max, *wrapped) if len(wrapped) > 1 else wrapped[0] if wrapped else repeat(0)
        return zip(heights, zip(*[operators for operators, _ in columns], strict=True), strict=False)

    @cached_property
    def _frames(self) -> list[tuple[int, Frame]]:
        """Make the frames only once the row is used: a font that it alone has would be loaded for nothing."""
        return [(index + 1, frame) for index in self._shown if (frame := self._frame(index, self._row.padding.top))]

    def add(self, rows: list[Instance], texts: _Texts, pieces: list[Piece], stripe: bytes | None, draft: Draft) -> None:
        """Lay out rows that follow each other, and add them to ``pieces``, of which every second has the stripe.

        A row of text that is too short to be split has no piece for each cell. Nearly every row is one.
        """
        tags, least, line, keep = draft.file.tags, self._least, self._row.line, self._row.keep_with_next
        for values, (height, cells) in zip(rows, texts, strict=False):
            background = stripe if stripe and len(pieces) % 2 else None
            if least < height > draft.small:
                pieces.append(self.lay(values, background, draft))
                continue
            height = (height if height > least else least) + self._padding
            operators = self._paint(height, background)
            page_items: Sequence[PageItem] = ()
            if tags:
                page_items = (Tagged(tags.row(self._shown_roles), cells),)
            else:
                operators += b"".join(cells)
            if draft.is_measured:
                own = [(frame, values[place]) for place, frame in self._frames]
                page_items = [*page_items, *text_box(own, height, draft)]
            pieces.append(Piece(height, operators, line, page_items, keep))

    def lay(self, values: Instance, stripe: bytes | None, draft: Draft) -> Piece:
        """Lay out a row that may hold anything, and be split."""
        row = self._row
        if draft.file.tags:
            columns = []
            with inside(draft, b"TR"):
                for index in self._shown:
                    with inside(draft, *self._roles[index]):
                        columns.append(self._cell(index, values[index + 1], draft))
        else:
            columns = [self._cell(index, values[index + 1], draft) for index in self._shown]
        decoration = Decoration(
            row.padding.top, self._padding - row.padding.top, lambda height: self._paint(height, stripe)
        )
        piece = group(columns, decoration, row.line, draft.small)
        piece.keep = row.keep_with_next
        return piece

    def _cell(self, index: int, value: Any, draft: Draft) -> list[Piece]:
        if not (value and (frame := self._frame(index, 0))):
            return stack(value, *self._inside(index), draft) if value else []
        line, tags = self._row.line, draft.file.tags
        pieces = short_text(frame, value, line, draft) or text_pieces(
            frame, frame.lines(value, draft.context), line, draft
        )
        return tagged(pieces, tags.parent) if tags else pieces

    def _inside(self, index: int) -> tuple[int, int]:
        (left, width), padding = self._spans[index], self._row.padding
        return left + padding.left, width - padding.left - padding.right

    def _new_frame(self, index: int, top: int) -> Frame | None:
        style = self._row.cells[index].style
        if style is None or not self._spans[index][1]:
            return None
        return Frame(style, *self._inside(index), self._right_to_left, self._ink, top)

    def _painted(self, height: int, stripe: bytes | None) -> bytes:
        row, (left, width) = self._row, self._extent
        background = row.background or stripe
        parts = [rectangle(background, left, 0, width, height)] if background else []
        cells = [(cell, span) for cell, span in zip(row.cells, self._spans, strict=True) if span[1]]
        parts += [rectangle(cell.background, edge, 0, own, height) for cell, (edge, own) in cells if cell.background]
        if grid := self._grid:
            # Each cell's border overlaps those of the cells to its right and below, so all lines are equally thick.
            parts += [outline(grid, edge, own + grid.thickness, height + grid.thickness) for _, (edge, own) in cells]
        if row.rule:
            parts.append(rectangle(row.rule.colour, left, height - row.rule.thickness, width, row.rule.thickness))
        return b"".join(parts)


def _joined(spans: list[tuple[int, int]]) -> tuple[int, int]:
    return min((left for left, _ in spans), default=0), sum(width for _, width in spans)


def _role(section: str, span: int) -> tuple[bytes, bytes]:
    attributes = b"/Scope/Column" * (section == "head") + b"/ColSpan %d" % span * (span > 1)
    return b"TH" if section == "head" else b"TD", attributes and b"/A<</O/Table%b>>" % attributes
