"""A face with its fallbacks, and the fonts that a document embeds for them.

Glyphs that are not common take the remaining codes as a document meets them.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import groupby, repeat

from airflow_nextpdf_stream.render.pdf.objects import Resource
from airflow_nextpdf_stream.render.pdf.type1 import CODES, embed
from airflow_nextpdf_stream.render.text.alphabets import Alphabet, alphabet_of, spelled_kerning
from airflow_nextpdf_stream.render.text.faces import Cluster, Face, Glyph, encoded

SHOW = b"%b %d Tf[(%b)\t]TJ"
"""From a font, a size and a string. No string has a tab, so that marks its end."""
_PER_FONT = len(CODES) - 1
_LONG_DOCUMENT = 1 << 15


class Typeface:
    """One family in one style. ``names`` has what a page's operators call each face of the template."""

    def __init__(self, faces: Sequence[Face], names: dict[Face, bytes]) -> None:
        self.faces, self.names = tuple(faces), names
        for face in faces:
            names.setdefault(face, b"/F%d" % len(names))

    @cached_property
    def alphabet(self) -> Alphabet:
        return alphabet_of(self.faces[0])


class _Numbers(dict[Glyph, int]):
    """Numbers glyphs as they are met: the low byte is the code, and the rest says in which of the face's fonts."""

    def __missing__(self, glyph: Glyph) -> int:
        # Further fonts leave code 32 alone, since `Tw` widens it whatever it draws.
        font, position = divmod(len(self) - 1, _PER_FONT)
        self[glyph] = number = font << 8 | CODES[position + 1]
        return number


class _Spellings(dict[Glyph, bytes]):
    def __init__(self, known: dict[Glyph, bytes], numbers: _Numbers) -> None:
        super().__init__(known)
        self._numbers = numbers

    def __missing__(self, glyph: Glyph) -> bytes:
        if isinstance(glyph, bytes):
            return glyph
        self[glyph] = spelled_kerning(glyph) if isinstance(glyph, int) else bytes([self._numbers[glyph] & 255])
        return self[glyph]


class Subsets:
    """The glyphs that one document uses."""

    def __init__(self, names: dict[Face, bytes]) -> None:
        self._names = names
        self.uses = 0
        """While it stays the same, what is set would serve any other document too."""
        self._numbers: dict[Face, _Numbers] = {}
        self._spellings: dict[Face, _Spellings] = {}

    def show(self, face: Face, size: int, glyphs: Sequence[Glyph]) -> bytes:
        """The operators that show ``glyphs`` from left to right."""
        self.uses += 1
        if face not in self._numbers:
            self._numbers[face] = _Numbers(alphabet_of(face).codes)
            self._spellings[face] = _Spellings(alphabet_of(face).spellings, self._numbers[face])
        known, spell = self._numbers[face], self._spellings[face].__getitem__
        string = b"".join(map(spell, glyphs))
        if len(known) <= len(CODES):
            return SHOW % (self._names[face], size, string)
        return b"".join(
            SHOW % (self._name(face, font), size, b"".join(map(spell, run)))
            for font, run in groupby(glyphs, lambda glyph: known.get(glyph, 0) >> 8)
        )

    def private_characters(self) -> list[str]:
        """Those in use that mean nothing outside their font."""
        texts = (glyph.text for numbers in self._numbers.values() for glyph in numbers if isinstance(glyph, Cluster))
        return [character for text in texts for character in text if unicodedata.category(character) == "Co"]

    def resources(self, primary: Iterable[Face], operators: bytes) -> dict[bytes, Resource]:
        """The fonts that ``operators`` need. Only ``primary`` faces can have been used without ``show``."""
        fonts = {}
        for face in dict.fromkeys((*primary, *self._numbers)):
            shown = _shown(self._names[face], operators)
            if not shown and face not in self._numbers:
                continue
            alphabet = alphabet_of(face)
            glyphs, shown = list(self._numbers.get(face, ())) or alphabet.glyphs, _among(CODES, shown)
            # With all of a family that it uses much of, most documents have the very fonts of an earlier one.
            shown += b"".join([it for it in alphabet.families if 4 * len(_among(it, shown)) > len(it)])
            if codes := _among(CODES[: len(glyphs)], shown):
                fonts[self._names[face]] = _embedded(face, codes, tuple(glyphs[len(alphabet.glyphs) : len(CODES)]))
            for font, start in enumerate(range(len(CODES), len(glyphs), _PER_FONT), 1):
                further = glyphs[start : start + _PER_FONT]
                fonts[self._name(face, font)] = embed(
                    face.name, CODES[1 : len(further) + 1], [encoded(face, it) for it in further]
                )
        return fonts

    def width(self, name: bytes, codes: bytes) -> int:
        """Of these codes in the font that the operators call ``name``, in thousandths of its size."""
        first, _, further = name.partition(b".")
        face = next(face for face, own in self._names.items() if own == first)
        numbers = self._numbers.get(face) or alphabet_of(face).codes
        glyphs = {number & 255: glyph for glyph, number in numbers.items() if number >> 8 == int(further or 0)}
        return sum(int(encoded(face, glyphs[code]).advance) for code in codes)

    def _name(self, face: Face, font: int) -> bytes:
        return b"%b.%d" % (self._names[face], font) if font else self._names[face]


def _shown(font: bytes, operators: bytes) -> bytes:
    """At least the codes shown in ``font``. Reading them back costs less than having each cell note its own."""
    if len(operators) > _LONG_DOCUMENT:  # A few glyphs too many are then cheaper than finding every string.
        return operators if font + b" " in operators else b""
    return b"".join(re.findall(font + rb" \d+ Tf\[([^\t]*)", operators))


def _among(codes: bytes, others: bytes) -> bytes:
    return codes.translate(None, codes.translate(None, others))


@lru_cache(maxsize=256)
def _embedded(face: Face, codes: bytes, uncommon: tuple[Glyph, ...]) -> Resource:
    glyphs = dict(zip(CODES, (*alphabet_of(face).glyphs, *uncommon), strict=False))
    return embed(face.name, codes, list(map(encoded, repeat(face), map(glyphs.__getitem__, codes))))
