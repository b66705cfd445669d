"""Keeping fields in their order beside Arabic and Hebrew.

Left to Unicode's algorithm, a name in those scripts turns round the numbers after it, and the groups of a phone number
swap places. So where a field is printed among other text, its edges are noted. Whatever draws the text then has
``isolated`` turn those notes into Unicode's own controls, and add them around each phone number, id or date.
"""

import re
from collections.abc import Iterable
from typing import Self

FIELD_START, FIELD_END = "\ufdd0", "\ufdd1"
"""Noncharacters, which Unicode keeps for a program's own use."""

_AS_TYPED = "\u2066\u202d{}\u202c\u2069"
"""An override inside an isolate: in that alone, Arabic's own digits would still pull their gaps to the right."""
_ISOLATED = "\u2068\\1\u2069"
_RIGHT_TO_LEFT = (
    "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc\u200f"
    "\U00010800-\U00010fff\U0001e800-\U0001efff"
)
has_right_to_left = re.compile(f"[{_RIGHT_TO_LEFT}]").search
_FIELD = re.compile(f"{FIELD_START}([^{FIELD_START}{FIELD_END}]*){FIELD_END}")
_NEIGHBOURS = re.compile(f"{FIELD_END}( *){FIELD_START}")
_LINE = re.compile("[^\n\r]+")
_WORD = r"(?:\([A-Za-z\d]+\)|[A-Za-z\d])++"
_SEQUENCE = re.compile(
    rf"(?<![A-Za-z\d])(?:(?<![^\W\d])[-+−#])?{_WORD}(?:[-–/.:,_ \u00a0]{_WORD})*+(?:(?<=[A-Z])[$£¥])?"
)
"""Digits and Latin letters in groups: ``+971 4 000 1234``, ``12/2026-07``, ``9.50 US$``."""
_ONE_NUMBER = re.compile(r"\d+(?:[.,:/\u00a0]\d+)*|\D*").fullmatch
UNNOTED = dict.fromkeys(map(ord, (FIELD_START, FIELD_END)))
"""For ``str.translate``."""


class Joined(str):
    """Fields and wording as one text. It is that text for every use but drawing, which takes ``noted``."""

    noted: str

    @classmethod
    def of(cls, noted: str) -> Self | str:
        if FIELD_START not in noted:
            return noted
        joined = cls(noted.translate(UNNOTED))
        joined.noted = noted
        return joined


def to_draw(text: str) -> str:
    """With the notes that it has."""
    return text.noted if type(text) is Joined else text


def noted(field: str) -> str:
    """A field's text, with its edges if it runs from right to left."""
    if type(field) is Joined:
        return field.noted
    if field.isascii() or FIELD_START in field or not has_right_to_left(field):
        return field
    return _LINE.sub(rf"{FIELD_START}\g<0>{FIELD_END}", field)


def joined(parts: Iterable[str], wording: Iterable[int] = ()) -> str:
    """``wording`` are the positions of the parts that are no fields."""
    parts = list(parts)
    text = "".join(parts)
    if text.isascii() or not has_right_to_left(text):
        return text
    return Joined.of("".join(part if index in wording else noted(part) for index, part in enumerate(parts)))


def isolated(text: str) -> str:
    """Noted text with Unicode's controls. Fields with only spaces between them, as a person's names, stay one."""
    text = _SEQUENCE.sub(_in_order, _NEIGHBOURS.sub(r"\1", text))
    return _FIELD.sub(_ISOLATED, text).translate(UNNOTED)


def _in_order(sequence: re.Match[str]) -> str:
    return sequence[0] if _ONE_NUMBER(sequence[0]) else _AS_TYPED.format(sequence[0])
