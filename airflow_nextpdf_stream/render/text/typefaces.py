"""A face with its fallbacks, and the fonts that a document embeds for them.

Common characters have the same codes in every document, so that a string of them is encoded and measured without a
loop in Python. Other glyphs take the remaining codes as a document meets them.
"""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import groupby, repeat

from airflow_nextpdf_stream.render.pdf.objects import Resource
from airflow_nextpdf_stream.render.pdf.type1 import CODES, embed
from airflow_nextpdf_stream.render.text.faces import Face, Glyph, encoded

_COMMON = (
    CODES[: CODES.index(127)].decode() + "()\\\u00a0\u202f€£¥₹₽₺₴₫–—‘’“”„«»•·×°§" + "äöüßéèêàâçáíóúñãõôåøæłčšžÄÖÜÉ"
)
# Latin, Greek, Cyrillic, punctuation and symbols, in which one character is one glyph wherever it stands.
_PLAIN_BLOCKS = ((0x20, 0x2FF), (0x370, 0x52F), (0x1E00, 0x1FFF), (0x2010, 0x205E), (0x20A0, 0x20BF), (0x2100, 0x2134))
_NOT_ENCODED = "\ufffe"
_PER_FONT = len(CODES) - 1
_LONG_DOCUMENT = 1 << 15


class _NotPlainError(Exception):
    """The text needs shaping or another font."""


class _Steps(dict[int, int]):
    """For ``str.translate``: the advance of each plain character. It is bounded by the size of the plain blocks."""

    def __init__(self, face: Face) -> None:
        self._face = face

    def __missing__(self, code: int) -> int:
        character = chr(code)
        if code > _PLAIN_BLOCKS[-1][1] or not any(first <= code <= last for first, last in _PLAIN_BLOCKS):
            raise _NotPlainError
        kind = unicodedata.category(character)
        if kind[0] in "MC" or kind in ("Zl", "Zp") or not self._face.draws(character):
            raise _NotPlainError
        if (steps := self._face.steps(character)) > 255:
            raise _NotPlainError
        self[code] = steps
        return steps


class Alphabet:
    """The common characters that a face has, and the widths of all its plain ones."""

    def __init__(self, face: Face) -> None:
        self._steps = _Steps(face)
        characters = [character for character in _COMMON if character == " " or self.measure(character)]
        self.codes: dict[Glyph, int] = dict(zip(characters, CODES, strict=False))
        table, widths = ["\0", *_NOT_ENCODED * 255], bytearray(256)
        for code, character in zip(CODES, characters, strict=False):
            table[code], widths[code] = character, face.steps(character)
        self.encoding = codecs.charmap_build("".join(table))
        self.widths = bytes(widths)
        """For ``bytes.translate``: the advance of each code, in steps."""

    def encode(self, text: str) -> bytes | None:
        """The codes of ``text``, if all of it is common."""
        codes = codecs.charmap_encode(text, "ignore", self.encoding)[0]
        return codes if len(codes) == len(text) and 0 not in codes else None

    def measure(self, text: str) -> bytes | None:
        """The advance of each character in steps, if the face can draw all of them unshaped."""
        try:
            return text.translate(self._steps).encode("latin-1")
        except _NotPlainError:
            return None


@lru_cache(maxsize=256)
def _alphabet(face: Face) -> Alphabet:
    return Alphabet(face)


class Typeface:
    """One family in one style. ``names`` has what a page's operators call each face of the template."""

    def __init__(self, faces: Sequence[Face], names: dict[Face, bytes]) -> None:
        self.faces, self.names = tuple(faces), names
        for face in faces:
            names.setdefault(face, b"/F%d" % len(names))

    @cached_property
    def alphabet(self) -> Alphabet:
        return _alphabet(self.faces[0])


class _Numbers(dict[Glyph, int]):
    """Numbers glyphs as they are met: the low byte is the code, and the rest says in which of the face's fonts."""

    def __missing__(self, glyph: Glyph) -> int:
        # Further fonts leave code 32 alone, since `Tw` widens it whatever it draws.
        font, position = divmod(len(self) - 1, _PER_FONT)
        self[glyph] = number = font << 8 | CODES[position + 1]
        return number


class Subsets:
    """The glyphs that one document uses."""

    def __init__(self, names: dict[Face, bytes]) -> None:
        self._names = names
        self._numbers: dict[Face, _Numbers] = {}

    def show(self, face: Face, size: int, glyphs: Sequence[Glyph]) -> bytes:
        """The operators that show ``glyphs`` from left to right."""
        known = self._numbers.get(face)
        if known is None:
            known = self._numbers[face] = _Numbers(_alphabet(face).codes)
        numbers = list(map(known.__getitem__, glyphs))
        if len(known) <= len(CODES):
            return b"%b %d Tf(%b)Tj" % (self._names[face], size, bytes(numbers))
        return b"".join(
            b"%b %d Tf(%b)Tj" % (self._name(face, font), size, bytes([number & 255 for number in run]))
            for font, run in groupby(numbers, lambda number: number >> 8)
        )

    def resources(self, primary: Iterable[Face], operators: bytes) -> dict[bytes, Resource]:
        """The fonts that ``operators`` need. Only ``primary`` faces can have been used without ``show``."""
        fonts = {}
        for face in dict.fromkeys((*primary, *self._numbers)):
            shown = _shown(self._names[face], operators)
            if not shown and face not in self._numbers:
                continue
            glyphs = list(self._numbers.get(face) or _alphabet(face).codes)
            if codes := CODES[: len(glyphs)].translate(None, CODES.translate(None, shown)):
                fonts[self._names[face]] = _embedded(face, codes, map(glyphs.__getitem__, map(CODES.index, codes)))
            for font, start in enumerate(range(len(CODES), len(glyphs), _PER_FONT), 1):
                further = glyphs[start : start + _PER_FONT]
                fonts[self._name(face, font)] = _embedded(face, CODES[1 : len(further) + 1], further)
        return fonts

    def width(self, name: bytes, codes: bytes) -> int:
        """Of these codes in the font that the operators call ``name``, in thousandths of its size."""
        first, _, further = name.partition(b".")
        face = next(face for face, own in self._names.items() if own == first)
        numbers = self._numbers.get(face) or _alphabet(face).codes
        glyphs = {number & 255: glyph for glyph, number in numbers.items() if number >> 8 == int(further or 0)}
        return sum(int(encoded(face, glyphs[code]).advance) for code in codes)

    def _name(self, face: Face, font: int) -> bytes:
        return b"%b.%d" % (self._names[face], font) if font else self._names[face]


def _shown(font: bytes, operators: bytes) -> bytes:
    """At least the codes shown in ``font``. Reading them back costs less than having each cell note its own."""
    if len(operators) > _LONG_DOCUMENT:  # A few glyphs too many are then cheaper than finding every string.
        return operators if font + b" " in operators else b""
    return b"".join(re.findall(font + rb" \d+ Tf\(([^)]*)", operators))


def _embedded(face: Face, codes: bytes, glyphs: Iterable[Glyph]) -> Resource:
    return embed(face.name, codes, list(map(encoded, repeat(face), glyphs)))
