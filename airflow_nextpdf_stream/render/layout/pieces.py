"""What blocks are laid out into, and how a page is filled with it.

A piece is a horizontal strip. Its operators draw downwards from y = 0, so the same bytes serve anywhere on any page.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.pdf.document import Link

UNLIMITED = 1 << 60


class Overlay(NamedTuple):
    """What is drawn at a fixed place on the page that its piece lands on."""

    operators: bytes
    links: Sequence[Link]


Mark = Link | Overlay


class LayoutError(RenderError):
    """A problem with the block at one line of the template."""

    def __init__(self, problem: str, template_line: int) -> None:
        super().__init__(problem)
        self.template_line = template_line


class Piece:
    __slots__ = ("heading", "height", "keep", "line", "marks", "operators")

    def __init__(self, height: int, operators: bytes, line: int, marks: Sequence[Mark] = (), keep: bool = False):
        self.height, self.operators, self.line, self.marks = height, operators, line, marks
        self.keep = keep
        """Whether it must be on one page with the next piece."""
        self.heading: Piece | None = None
        """Drawn above this piece if it starts a page: a table's head."""


class Gap(Piece):
    """Space, which ends at the foot of the page."""

    __slots__ = ()

    def __init__(self, height: int) -> None:
        super().__init__(height, b"", 0)


class PageBreak(Gap):
    __slots__ = ()


class Flow(NamedTuple):
    """What is left of a column. Filling never changes it, so a page can be tried twice."""

    pieces: Sequence[Piece]
    position: int = 0
    remainder: Piece | None = None
    """What is left of the piece at ``position``."""


class Filled(NamedTuple):
    operators: bytes
    height: int
    marks: list[Mark]
    rest: Flow | None


class Frills(NamedTuple):
    """What surrounds the columns of a group."""

    top: int = 0
    bottom: int = 0
    paint: Callable[[int], bytes] | None = None
    """The background and borders, for a height."""
    halves: int = 0
    """How many halves of its spare height go above a short column."""


class Group(Piece):
    """Columns side by side, which can be cut across."""

    __slots__ = ("flows", "frills", "least", "together")

    def __init__(self, flows: Sequence[Flow], height: int, frills: Frills, line: int, together: bool) -> None:
        super().__init__(height, b"", line)
        self.flows, self.frills, self.together = flows, frills, together
        starts = (_needed(flow.pieces, flow.position, flow.remainder, UNLIMITED) for flow in flows)
        self.least = frills.top + frills.bottom + max(starts, default=0)

    def cut(self, room: int, at_top: bool) -> tuple[Piece, "Group | None"]:
        frills = self.frills
        parts = [fill(flow, room - frills.top - frills.bottom, at_top) for flow in self.flows]
        flows = [part.rest for part in parts if part.rest]
        if not flows:
            return side_by_side(parts, frills, self.line), None
        head = side_by_side(parts, frills._replace(halves=0), self.line)
        height = self.height - head.height + frills.top + frills.bottom
        rest = Group(flows, height, frills._replace(halves=0), self.line, together=False)
        rest.keep, rest.heading = self.keep, self.heading
        return head, rest


def group(columns: Sequence[Sequence[Piece]], frills: Frills, line: int, small: int, together: bool = False) -> Piece:
    """Columns side by side. If no taller than ``small`` they move to the next page whole, and are not cut."""
    height = (
        frills.top + frills.bottom + max([sum([piece.height for piece in column]) for column in columns], default=0)
    )
    if height <= small:
        return side_by_side([fill(Flow(column)) for column in columns], frills, line)
    return Group([Flow(column) for column in columns if column], height, frills, line, together)


def side_by_side(parts: Sequence[Filled], frills: Frills, line: int) -> Piece:
    inner = max([part.height for part in parts], default=0)
    height = frills.top + inner + frills.bottom
    operators = [frills.paint(height) if frills.paint else b""]
    marks: list[Mark] = []
    for part in parts:
        top = frills.top + (inner - part.height) * frills.halves // 2
        if part.operators:
            operators.append(
                b"q 1 0 0 1 0 %d cm\n%bQ\n" % (-top, part.operators) if top else b"q %bQ\n" % part.operators
            )
        if part.marks:
            marks += lowered(part.marks, top)
    return Piece(height, b"".join(operators), line, marks)


def lowered(marks: Sequence[Mark], distance: int) -> list[Mark]:
    return [mark._replace(top=mark.top + distance) if isinstance(mark, Link) else mark for mark in marks]


def fill(flow: Flow, room: int = UNLIMITED, at_top: bool = False) -> Filled:
    """As much of ``flow`` as fits in ``room``. ``at_top`` says that no later page would have more."""
    pieces, position, remainder = flow
    placed: list[Piece] = []
    used = 0
    if (position or remainder) and (heading := (remainder or pieces[position]).heading) and heading.height < room // 2:
        placed.append(heading)
        used = heading.height
    floor = used
    while position < len(pieces):
        piece = remainder or pieces[position]
        if type(piece) is Piece and not piece.keep and used + piece.height <= room:
            at_top = False
        elif type(piece) is PageBreak:
            if any(type(earlier) is not Gap for earlier in placed):
                position += 1
                break
        elif type(piece) is Gap:
            piece = piece if used + piece.height <= room else Gap(max(room - used, 0))
        else:
            fitted, rest = _fit(Flow(pieces, position, remainder), room - used, at_top, used == floor)
            if fitted is None or rest is not None:
                placed += [fitted] if fitted else []
                remainder = rest or remainder
                break
            # Pieces that are kept together and start a page stay there, even if they turn out not to fit on one.
            piece, at_top = fitted, at_top and piece.keep
        placed.append(piece)
        used += piece.height
        position, remainder = position + 1, None
    return _drawn(placed, Flow(pieces, position, remainder) if position < len(pieces) else None)


def _fit(flow: Flow, room: int, at_top: bool, first: bool) -> tuple[Piece | None, Piece | None]:
    """What goes on this page of the next piece, and what is left of it if it was cut."""
    pieces, position, remainder = flow
    piece = remainder or pieces[position]
    if not at_top and _needed(pieces, position, remainder, room) > room:
        return None, None
    if not isinstance(piece, Group):
        if piece.height <= room:
            return piece, None
        if first:
            problem = f"this block is {piece.height // 100} pt high, and the page has room for {max(room, 0) // 100}"
            raise LayoutError(f"{problem}; make it, the header or the footer smaller", piece.line)
        return None, None
    if piece.least > room and not first:
        return None, None
    if piece.keep and piece.least < piece.height <= room < piece.height + _needed(pieces, position + 1, None, room):
        room = piece.height - 1  # Its last lines go over with what follows.
    return piece.cut(room, at_top and first)


def _needed(pieces: Sequence[Piece], position: int, remainder: Piece | None, enough: int) -> int:
    """The room needed to start on the piece at ``position``: its own, and that of what it is kept with."""
    height = 0
    while position < len(pieces) and height <= enough:
        piece = remainder or pieces[position]
        if isinstance(piece, Group) and not piece.together and piece.least < piece.height:
            return height + piece.least
        height += piece.height
        if not piece.keep and type(piece) is not Gap:
            break
        position, remainder = position + 1, None
    return height


def _drawn(placed: list[Piece], rest: Flow | None) -> Filled:
    operators: list[bytes] = []
    marks: list[Mark] = []
    top = drawn_at = 0
    for piece in placed:
        if piece.operators:
            if top != drawn_at:
                operators.append(b"1 0 0 1 0 %d cm\n" % (drawn_at - top))
                drawn_at = top
            operators.append(piece.operators)
        if piece.marks:
            marks += lowered(piece.marks, top)
        top += piece.height
    return Filled(b"".join(operators), top, marks, rest)
