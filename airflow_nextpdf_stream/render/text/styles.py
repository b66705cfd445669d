"""How text looks, and what setting it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from msgspec import Struct

from airflow_nextpdf_stream.render.text.faces import EM
from airflow_nextpdf_stream.render.text.typefaces import Subsets, Typeface


class Style(Struct, frozen=True, cache_hash=True):
    typeface: Typeface
    size: int
    leading: int
    colour: bytes
    """This is the operator that sets the colour."""
    align: str
    hyphenate: bool = False
    underline: bool = False
    rise: int = 0
    """How far above the baseline the text stands."""


class TextRun(Struct, frozen=True):
    text: str
    style: Style
    link: str = ""


Stretch = tuple[int, int, str, Style]
"""The offset, the width, the link and the style of some text that is linked or underlined."""

Shown = tuple[bytes, int, int, Style, str]
"""A part of a line has its operators, its width in thousandths of the unit, its spaces' number, a style and a link."""

Line = tuple[int, bytes, tuple[Stretch, ...]]
"""Its width, the operators that show it, and what is linked or underlined in it."""


@dataclass(slots=True)
class TextContext:
    """What setting text needs to know of its document."""

    language: str
    subsets: Subsets
    right_to_left: bool
    is_tagged: bool = False
    """A screen reader joins the lines of a tagged text, so a space must then stand between words on two lines."""


def closing_space(style: Style, context: TextContext) -> bytes:
    """Return the operators of the space with which a line of a tagged text ends. It adds nothing to its width."""
    return context.subsets.show(style.typeface.faces[0], style.size, [" "])


def word_spacing(spare: int, spaces: int, operators: bytes) -> bytes:
    """Justify a line by sharing ``spare`` among its spaces."""
    return b" %d Tw%b 0 Tw" % (spare // spaces, operators)


def line_of(parts: Sequence[Shown], colour: bytes, justified_to: int) -> Line:
    """Join the parts of a line, around which ``colour`` is in force. A line that is not justified has a zero."""
    operators, stretches = [], []
    spaces = justified_to and sum([part[2] for part in parts])
    spare = spaces and justified_to + sum([part[1] for part in parts]) // -EM
    offset, widening = 0, spaces and spare // spaces * EM
    for shown, width, own_spaces, style, link in parts:
        raised = b" %d Ts%b 0 Ts" % (style.rise, shown) if style.rise else shown
        operators.append(raised if style.colour == colour else b" %b%b %b" % (style.colour, raised, colour))
        taken = width + widening * own_spaces
        if link or style.underline:
            stretches.append((offset // EM, taken // EM, link, style))
        offset += taken
    if spaces:
        return justified_to, word_spacing(spare, spaces, b"".join(operators)), tuple(stretches)
    return -(-offset // EM), b"".join(operators), tuple(stretches)


class Anchor(IntEnum):
    """Where something goes in a room that is larger than it. The value counts the spare room's halves before it."""

    START = 0
    """The start is at the left or at the top."""
    MIDDLE = 1
    END = 2

    def offset(self, spare: int) -> int:
        return spare * self // 2


def anchor_of(align: str, right_to_left: bool) -> Anchor:
    if align in ("left", "center", "right"):
        return Anchor(("left", "center", "right").index(align))
    return Anchor.END if (align == "end") != right_to_left else Anchor.START
