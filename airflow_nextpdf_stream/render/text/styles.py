"""How text looks, and what setting it gives."""

from dataclasses import dataclass
from typing import NamedTuple

from airflow_nextpdf_stream.render.text.typefaces import Subsets, Typeface


@dataclass(frozen=True, slots=True)
class Style:
    typeface: Typeface
    size: int
    leading: int
    colour: bytes
    """The operator that sets it."""
    align: str


class Run(NamedTuple):
    text: str
    style: Style
    link: str = ""


Line = tuple[int, bytes, tuple[tuple[int, int, str], ...]]
"""Its width, the operators that show it, and its links as offset, width and URL."""


@dataclass(slots=True)
class Script:
    """What setting text needs to know of its document."""

    language: str
    subsets: Subsets


def word_spacing(spare: int, spaces: int, operators: bytes) -> bytes:
    """Justify a line by sharing ``spare`` among its spaces."""
    return b" %d Tw%b 0 Tw" % (spare // spaces, operators)


def halves_before(align: str, right_to_left: bool) -> int:
    """How many halves of the spare width go to the left."""
    start = 2 * right_to_left
    return {"left": 0, "center": 1, "right": 2, "end": 2 - start}.get(align, start)
