"""Lines of text in any script and direction, and in several styles. Plain text does not come this way."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from icu4py.breakers import LineBreaker

from airflow_nextpdf_stream.render.data.direction import FIELD_END, FIELD_START, isolated
from airflow_nextpdf_stream.render.fonts.fallbacks import MissingGlyphError
from airflow_nextpdf_stream.render.text.bidi import embedding_levels, visual_order
from airflow_nextpdf_stream.render.text.faces import EM, Glyph
from airflow_nextpdf_stream.render.text.shaping import Shaped, shape
from airflow_nextpdf_stream.render.text.styles import Line, Style, TextContext, TextRun, word_spacing

_BROKEN_AT_ONCE = 2048
_SURROGATE = re.compile("[\ud800-\udfff]")
_HINTS = (("ko", re.compile("[\uac00-\ud7a3]")), ("ja", re.compile("[\u3041-\u30ff]")))
_CONTROLS = dict.fromkeys(map(ord, f"{FIELD_START}{FIELD_END}\u202c\u202d\u2066\u2067\u2068\u2069\u200e\u200f"))
_FIELDS = re.compile(f"{FIELD_START}[^{FIELD_END}]*")
_MAY_TURN = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
).search
_HAN = re.compile("[\u3400-\u9fff]")


class _Part(NamedTuple):
    """As much of a word as has one style, direction and face."""

    shaped: Shaped
    run: TextRun
    level: int

    @property
    def width(self) -> int:
        """In thousandths of the layout's unit, which keeps sums exact."""
        return self.shaped.width * self.run.style.size

    def cut(self, start: int, end: int) -> "_Part":
        face, glyphs, advances, _ = self.shaped
        return _Part(Shaped(face, glyphs[start:end], advances[start:end], sum(advances[start:end])), *self[1:])


_Word = tuple[list[_Part], list[_Part]]
"""What lies between one chance to break the line and the next, and the hyphen that shows if the line ends there."""


def set_paragraph(runs: Sequence[TextRun], width: int, style: Style, context: TextContext) -> tuple[list[Line], bool]:
    """The lines of one paragraph, and whether it runs from right to left. ``style`` is that around the runs."""
    if style.hyphenate:
        from airflow_nextpdf_stream.render.text.hyphenation import hyphenated

        runs = [run._replace(text=hyphenated(run.text, context.language)) for run in runs]
    base, levels = _levels("".join([run.text for run in runs]), context)
    if levels:
        runs = [run._replace(text=run.text.translate(_CONTROLS)) for run in runs]
    text = "".join([run.text for run in runs])
    if surrogate := _SURROGATE.search(text):
        raise MissingGlyphError(surrogate[0])
    rows = list(_broken(_words(text, runs, levels, _language(text, context.language)), width * EM))
    justify = style.align == "justify"
    lines = []
    for row in rows:
        parts = _trimmed(row)
        if levels:
            parts = [parts[index] for index in visual_order([part.level for part in parts])]
        natural, operators, links = _line(parts, context, style.colour)
        stretched = justify and row is not rows[-1] and not links
        spaces = sum(part.shaped.glyphs.count(" ") for part in parts) if stretched else 0
        lines.append(
            (width, word_spacing(width - natural, spaces, operators), ()) if spaces else (natural, operators, links)
        )
    return lines, bool(base)


def _levels(noted: str, context: TextContext) -> tuple[int, list[int] | None]:
    """The level of the paragraph, and of each character but those that only steer the direction."""
    if not _MAY_TURN(noted):
        return 0, None
    text = isolated(noted)
    # A paragraph that has all its words in its fields, as a name or an address has, follows them.
    only_fields = FIELD_START in noted and not any(map(str.isalpha, _FIELDS.sub("", noted)))
    base, levels = embedding_levels(text, int(only_fields)) or (0, [0] * len(text))
    # One with fields in both directions, as an imprint may be, follows its document.
    if context.right_to_left and not base and FIELD_START in noted:
        base, levels = embedding_levels(f"\u200f{text}") or (0, [])
        text = f"\u200f{text}"
    return base, [level for level, character in zip(levels, text, strict=True) if ord(character) not in _CONTROLS]


def _language(text: str, language: str) -> str:
    """Ideographs have Chinese, Japanese and Korean forms. In a document of another language, the text must tell."""
    if language[:2] in ("zh", "ja", "ko") or not _HAN.search(text):
        return language
    return next((tag for tag, letters in _HINTS if letters.search(text)), "zh-Hans")


def _words(text: str, runs: Sequence[TextRun], levels: list[int] | None, language: str) -> Iterator[_Word]:
    stretches = _stretches(runs, levels)
    position = end = level = 0
    for word in _segments(text):
        parts = []
        stop = position + len(word)
        while position < stop:
            while position >= end:
                end, run, level = next(stretches)
            piece = text[position : min(stop, end)]
            for shaped in shape(run.style.typeface, piece, bool(level & 1), language):
                parts.append(_Part(shaped, run, level))
            position += len(piece)
        if parts:
            hyphen = shape(run.style.typeface, "-", bool(level & 1), language) if word[-1] == "\xad" else ()
            yield parts, [_Part(shaped, run, level) for shaped in hyphen]


def _segments(text: str) -> Iterator[str]:
    """By Unicode's rules and ICU's dictionaries, except that Korean words and names stay whole.

    ICU gets a stretch at a time, since its time can grow with the square of a text that has no spaces.
    """
    start = 0
    while start < len(text):
        words: list[str] = []
        for word in LineBreaker(text[start : start + _BROKEN_AT_ONCE], "en"):
            if words and "가" <= word[0] <= "힣" and "가" <= words[-1][-1] <= "힣":
                words[-1] += word
            else:
                words.append(word)
        if len(words) > 1 and start + _BROKEN_AT_ONCE < len(text):
            words.pop()  # It may go on in the next stretch.
        start += sum(map(len, words))
        yield from words


def _stretches(runs: Sequence[TextRun], levels: list[int] | None) -> Iterator[tuple[int, TextRun, int]]:
    """Where each stretch of one style and level ends."""
    end = 0
    for run in runs:
        own = groupby(levels[end : end + len(run.text)]) if levels else [(0, run.text)]
        for level, characters in own:
            end += sum(1 for _ in characters) if levels else len(run.text)
            yield end, run, level


def _broken(words: Iterator[_Word], limit: int) -> Iterator[list[_Part]]:
    row: list[_Part] = []
    ending: list[_Part] = []
    used = 0
    for word, hyphen in words:
        width = word[0].width if len(word) == 1 else sum([part.width for part in word])
        full_at = limit - hyphen[0].width if hyphen else limit
        if used + width > full_at and used + (inked := sum([it.width for it in _trimmed(word)])) > full_at and inked:
            if row:
                yield row + ending
            row, used = [], 0
            if inked > full_at:
                *full, word = _chopped(word, full_at)
                yield from full
                width = sum(part.width for part in word)
        row += word
        used, ending = used + width, hyphen
    yield row


def _chopped(word: list[_Part], limit: int) -> list[list[_Part]]:
    """A word wider than the line, cut between clusters."""
    rows: list[list[_Part]] = [[]]
    used = 0
    for part in word:
        start = 0
        for index, advance in enumerate(part.shaped.advances):
            advance *= part.run.style.size
            glyph = part.shaped.glyphs[index]
            if used and advance and used + advance > limit and glyph != " " and not isinstance(glyph, int):
                rows[-1].append(part.cut(start, index))
                rows.append([])
                start, used = index, 0
            used += advance
        rows[-1].append(part.cut(start, len(part.shaped.glyphs)))
    return rows


def _trimmed(parts: list[_Part]) -> list[_Part]:
    """Without the spaces at the end."""
    for index in range(len(parts) - 1, -1, -1):
        glyphs = parts[index].shaped.glyphs
        end = len(glyphs)
        while end and glyphs[end - 1] == " ":
            end -= 1
        if end:
            return [*parts[:index], parts[index] if end == len(glyphs) else parts[index].cut(0, end)]
    return []


def _line(parts: list[_Part], context: TextContext, colour: bytes) -> Line:
    operators, links = [], []
    offset = 0
    for (face, run), members in groupby(parts, lambda part: (part.shaped.face, part.run)):
        glyphs: list[Glyph] = []
        width = 0
        for shaped, _, level in members:
            glyphs += reversed(shaped.glyphs) if level & 1 else shaped.glyphs
            width += shaped.width * run.style.size
        if run.style.colour != colour:
            operators.append(b" " + run.style.colour)
        operators.append(context.subsets.show(face, run.style.size, glyphs))
        if run.style.colour != colour:
            operators.append(b" " + colour)
        if run.link:
            links.append((offset // EM, width // EM, run.link))
        offset += width
    return -(-offset // EM), b"".join(operators), tuple(links)
