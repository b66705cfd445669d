"""A face with its fallbacks, and the fonts that a document embeds for them.

Common characters are in a base font that is built once a process. All others go into small fonts made per document.
"""

import codecs
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby

from airflow_nextpdf_stream.render.pdf.objects import Resource
from airflow_nextpdf_stream.render.pdf.type1 import CODES, embed
from airflow_nextpdf_stream.render.text.faces import Face, Glyph, encoded

_COMMON = "".join(map(chr, CODES[: CODES.index(127)])) + "()\\\u00a0\u202f€£¥–—‘’“”•·×°§äöüßéèàçáíóúñ"
# Latin, Greek, Cyrillic, punctuation and symbols, in which one character is one glyph wherever it stands.
_PLAIN_BLOCKS = ((0x20, 0x2FF), (0x370, 0x52F), (0x1E00, 0x1FFF), (0x2010, 0x205E), (0x20A0, 0x20BF), (0x2100, 0x2134))
_NOT_ENCODED = "\ufffe"


class NotPlainError(Exception):
    """The text needs shaping or another font."""


class _Steps(dict[int, int]):
    """For ``str.translate``: the advance of each plain character. It is bounded by the size of the plain blocks."""

    def __init__(self, face: Face) -> None:
        self._face = face

    def __missing__(self, code: int) -> int:
        character = chr(code)
        if not any(first <= code <= last for first, last in _PLAIN_BLOCKS):
            raise NotPlainError
        kind = unicodedata.category(character)
        if kind[0] in "MC" or kind in ("Zl", "Zp") or not self._face.draws(character):
            raise NotPlainError
        if (steps := self._face.steps(character)) > 255:
            raise NotPlainError
        self[code] = steps
        return steps


class BaseFont:
    def __init__(self, face: Face) -> None:
        self._face = face
        self._steps = _Steps(face)
        self._characters = [character for character in _COMMON if character == " " or self.measure(character)]
        table, widths = ["\0", *_NOT_ENCODED * 255], bytearray(256)
        for code, character in zip(CODES, self._characters, strict=False):
            table[code], widths[code] = character, face.steps(character)
        self.encoding = codecs.charmap_build("".join(table))
        self.widths = bytes(widths)
        """For ``bytes.translate``: the advance of each code, in steps."""

    def encode(self, text: str) -> bytes | None:
        """The codes of ``text``, if this font has all of it."""
        codes = codecs.charmap_encode(text, "ignore", self.encoding)[0]
        return codes if len(codes) == len(text) and 0 not in codes else None

    def measure(self, text: str) -> bytes | None:
        """The advance of each character in steps, if the face can draw all of them unshaped."""
        try:
            return text.translate(self._steps).encode("latin-1")
        except NotPlainError:
            return None

    @cached_property
    def resource(self) -> Resource:
        return embed(self._face.name, [encoded(self._face, character) for character in self._characters], shared=True)


@lru_cache(maxsize=64)
def base_font(face: Face) -> BaseFont:
    return BaseFont(face)


class Typeface:
    """One family in one style. ``name`` is what a page's operators call its base font."""

    def __init__(self, name: bytes, faces: Sequence[Face]) -> None:
        self.name, self.faces = name, tuple(faces)

    @cached_property
    def base(self) -> BaseFont:
        return base_font(self.faces[0])


class _Subset(dict[Glyph, int]):
    """Numbers glyphs as they are met: the low byte is the code, and the rest says in which of the face's fonts."""

    def __init__(self, name: bytes) -> None:
        super().__init__({" ": CODES[0]})
        self.name = name

    def __missing__(self, glyph: Glyph) -> int:
        # Each further font begins with a space that nothing uses, since `Tw` widens code 32 whatever it draws.
        font, position = divmod(len(self) - 1, len(CODES) - 1)
        self[glyph] = number = font << 8 | CODES[position + 1]
        return number


class Subsets:
    """The glyphs outside the base fonts that one document uses."""

    def __init__(self) -> None:
        self._subsets: dict[Face, _Subset] = {}

    def show(self, face: Face, size: int, glyphs: Sequence[Glyph]) -> bytes:
        """The operators that show ``glyphs`` from left to right."""
        subset = self._subsets.get(face)
        if subset is None:
            subset = self._subsets[face] = _Subset(b"/S%d." % len(self._subsets))
        numbers = list(map(subset.__getitem__, glyphs))
        if len(subset) <= len(CODES):
            return b"%b0 %d Tf(%b)Tj" % (subset.name, size, bytes(numbers))
        return b"".join(
            b"%b%d %d Tf(%b)Tj" % (subset.name, font, size, bytes([number & 255 for number in run]))
            for font, run in groupby(numbers, (8).__rrshift__)
        )

    def resources(self) -> dict[bytes, Resource]:
        fonts = {}
        for face, subset in self._subsets.items():
            space, *glyphs = [encoded(face, glyph) for glyph in subset]
            for font, start in enumerate(range(0, len(glyphs) or 1, len(CODES) - 1)):
                members = [space, *glyphs[start : start + len(CODES) - 1]]
                fonts[b"%b%d" % (subset.name, font)] = embed(face.name, members, shared=False)
        return fonts
