"""Text in any script as words: what lies between one chance to break the line and the next. Each is set once."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from icu4py.breakers import LineBreaker
from msgspec import Struct

from airflow_nextpdf_stream.render.text.alphabets import Memory
from airflow_nextpdf_stream.render.text.faces import Face, Glyph
from airflow_nextpdf_stream.render.text.shaping import shape
from airflow_nextpdf_stream.render.text.styles import Style

LONGEST_CACHED = 200
with_zeros = partial(re.compile("[1-9]").sub, "0")
"""For breaks and directions one digit is as good as another, so all amounts share a few answers."""

_BROKEN_AT_ONCE = 2048
_MOST_REMEMBERED = 4096
_OPENING = r"""(\[{¿¡"'«‹‘“„‚（［｛〈《「『【〔"""
_PHRASES = re.compile(rf"(?<=[^\s{_OPENING}] )(?=\w)|(?<=[一-鿿])(?=[一-鿿])").split
"""Cuts only where a line can surely break, so that the pieces come again. ICU finds the other places."""


class Look(NamedTuple):
    face: Face
    voice: "Voice"


class Part(Struct, frozen=True):
    """As much of a word as has one voice and face, in the order of the text."""

    look: Look
    glyphs: tuple[Glyph, ...]
    advances: tuple[int, ...]
    width: int
    """In thousandths of the layout's unit, which keeps sums exact."""

    def cut(self, start: int, end: int) -> "Part":
        advances = self.advances[start:end]
        return Part(self.look, self.glyphs[start:end], advances, sum(advances) * self.look.voice.style.size)


class Word(Struct, frozen=True):
    parts: list[Part]
    width: int
    hyphen: list[Part]
    """Shows if the line ends here."""


class Voice:
    """All that decides how text is set, besides the text."""

    def __init__(self, style: Style, link: str, level: int, language: str) -> None:
        self.style, self.link, self.level, self._language = style, link, level, language
        self._look = cache(partial(Look, voice=self))
        self.words = Memory(self._word, _MOST_REMEMBERED)
        self._phrases = Memory(self._phrase, _MOST_REMEMBERED)

    def words_of(self, text: str) -> Iterator[Word]:
        return chain.from_iterable(map(self._phrases.__getitem__, _PHRASES(text)))

    def _parts(self, text: str) -> list[Part]:
        shapes = shape(self.style.typeface, text, bool(self.level & 1), self._language)
        return [
            Part(self._look(face), glyphs, advances, sum(advances) * self.style.size)
            for face, glyphs, advances in shapes
        ]

    def _word(self, text: str) -> Word:
        parts = self._parts(text)
        return Word(parts, sum([part.width for part in parts]), self._parts("-") if text[-1] == "\xad" else [])

    def _phrase(self, text: str) -> list[Word]:
        return [word for word in map(self.words.__getitem__, _segments(text)) if word.parts]


voice_of = lru_cache(maxsize=128)(Voice)


def words_of(text: str, stretches: Sequence[tuple[int, Voice]]) -> Iterator[Word]:
    """``stretches`` say where each voice ends."""
    return stretches[0][1].words_of(text) if len(stretches) == 1 else _across_voices(text, iter(stretches))


def _across_voices(text: str, stretches: Iterator[tuple[int, Voice]]) -> Iterator[Word]:
    position = end = 0
    for segment in _segments(text):
        parts, width, stop = [], 0, position + len(segment)
        while position < stop:
            while position >= end:
                end, voice = next(stretches)
            word = voice.words[piece := text[position : min(stop, end)]]
            parts += word.parts
            width += word.width
            position += len(piece)
        if parts:
            yield Word(parts, width, word.hyphen)


def _segments(text: str) -> Iterator[str]:
    ends = (_ends if len(text) <= LONGEST_CACHED else _ends.__wrapped__)(with_zeros(text))
    return (text[start:end] for start, end in pairwise(ends))


@lru_cache(maxsize=1024)
def _ends(text: str) -> list[int]:
    """By Unicode's rules and ICU's dictionaries, except that Korean words and names stay whole.

    ICU gets a stretch at a time, since its time can grow with the square of a text that has no spaces.
    """
    ends = [0]
    while (start := ends[-1]) < len(text):
        words: list[str] = []
        for word in LineBreaker(text[start : start + _BROKEN_AT_ONCE], "en"):
            if words and "가" <= word[0] <= "힣" and "가" <= words[-1][-1] <= "힣":
                words[-1] += word
            else:
                words.append(word)
        if len(words) > 1 and start + _BROKEN_AT_ONCE < len(text):
            words.pop()  # It may go on in the next stretch.
        ends[-1:] = accumulate(map(len, words), initial=start)
    return ends
