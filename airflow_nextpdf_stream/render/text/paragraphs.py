"""Lines of text in any script and direction, and in several styles. Plain text does not come this way."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import groupby, pairwise
from operator import attrgetter, iadd

from msgspec.structs import replace

from airflow_nextpdf_stream.render.data.direction import FIELD_END, FIELD_START, isolated
from airflow_nextpdf_stream.render.fonts.fallbacks import MissingGlyphError
from airflow_nextpdf_stream.render.text.bidi import embedding_levels, visual_order
from airflow_nextpdf_stream.render.text.faces import EM, Glyph
from airflow_nextpdf_stream.render.text.styles import Line, Style, TextContext, TextRun, closing_space, line_of
from airflow_nextpdf_stream.render.text.words import (
    LONGEST_CACHED,
    ShapedWith,
    ShapingContext,
    Word,
    WordPart,
    shaping_context,
    with_zeros,
    words_of,
)

_SHAPED_WITH, _WIDTH, _PARTS = map(attrgetter, ("shaped_with", "width", "parts"))
_SURROGATE = re.compile("[\ud800-\udfff]").search
_BLANK = ((), (" ",))
_HINTS = (("ko", re.compile("[\uac00-\ud7a3]")), ("ja", re.compile("[\u3041-\u30ff]")))
_CONTROLS = f"{FIELD_START}{FIELD_END}\u202c\u202d\u2066\u2067\u2068\u2069\u200e\u200f"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_FIELDS = re.compile(f"{FIELD_START}[^{FIELD_END}]*")
_MAY_TURN = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
).search
_HAN = re.compile("[\u3400-\u9fff]")
_ONLY_RIGHT_TO_LEFT = re.compile(
    "[\u05d0-\u05ea\u0620-\u064a][\u05d0-\u05ea\u0620-\u065f\u066e-\u06d3\u060c .,]*"
).fullmatch
"""The commonest letters of Hebrew and Arabic, with nothing among them that could run the other way."""

_Levels = list[tuple[int, int]]
"""Each pair is where a stretch ends, and its level. Characters that only steer the direction are not counted."""


_Span = tuple[ShapedWith, list[Glyph], int]
"""Glyphs from left to right that look alike, and their width."""
_Row = tuple[list[_Span], bool]
"""The spans of a line, and whether it was broken at a space."""
_Arranged = tuple[list[_Row], bool]
"""The lines, and whether the paragraph runs from right to left. It is the same in every document."""


def set_text(text: str, width: int, style: Style, context: TextContext) -> tuple[list[Line], bool]:
    """Return the lines of one paragraph, and whether it runs from right to left."""
    arrange = _arranged_text if len(text) <= LONGEST_CACHED else _arranged_text.__wrapped__
    rows, right_to_left = arrange(text, width, style, context.language, context.right_to_left)
    return _lines(rows, width, style, context), right_to_left


def set_runs(runs: Sequence[TextRun], width: int, style: Style, context: TextContext) -> tuple[list[Line], bool]:
    """Do as ``set_text`` does, for text of several styles. ``style`` is that around the runs."""
    rows, right_to_left = _arranged_runs(runs, width, style, context.language, context.right_to_left)
    return _lines(rows, width, style, context), right_to_left


@lru_cache(maxsize=1024)
def _arranged_text(text: str, width: int, style: Style, language: str, in_right_to_left: bool) -> _Arranged:
    level = 1 if _ONLY_RIGHT_TO_LEFT(text) else None if _MAY_TURN(text) or _SURROGATE(text) else 0
    if level is None or style.hyphenate:
        return _arranged_runs([TextRun(text, style)], width, style, language, in_right_to_left)
    shaping = shaping_context(style, "", level, language if level else _language(text, language))
    return _rows(shaping.words_of(text), [(len(text), level)], width), bool(level)


def _arranged_runs(
    runs: Sequence[TextRun], width: int, style: Style, language: str, in_right_to_left: bool
) -> _Arranged:
    if style.hyphenate:
        from airflow_nextpdf_stream.render.text.hyphenation import hyphenated

        runs = [replace(run, text=hyphenated(run.text, language)) for run in runs]
    texts = [run.text for run in runs]
    base, levels = _levels(text := "".join(texts), in_right_to_left)
    if levels and _CONTROL.search(text):
        text = "".join(texts := [_CONTROL.sub("", each) for each in texts])
    if surrogate := _SURROGATE(text):
        raise MissingGlyphError(surrogate[0])
    levels = levels or [(len(text), 0)]
    stretches = _stretches(runs, texts, levels, _language(text, language))
    return _rows(words_of(text, stretches), levels, width), bool(base)


def _rows(words: Iterator[Word], levels: _Levels, width: int) -> list[_Row]:
    rows = []
    for row in _broken(list(words), width * EM):
        parts = row if row and row[-1].glyphs[-1:] not in _BLANK else _trimmed(row)
        if len(levels) > 1:
            parts = [parts[index] for index in visual_order([part.shaped_with.shaping.level for part in parts])]
        elif levels[0][1] & 1:
            parts = parts[::-1]
        spans: list[_Span] = []
        for shaped_with, members in groupby(parts, _SHAPED_WITH):
            glyphs: list[Glyph] = []
            taken, is_turned = 0, shaped_with.shaping.level & 1
            for part in members:
                glyphs += part.glyphs[::-1] if is_turned else part.glyphs
                taken += part.width
            spans.append((shaped_with, glyphs, taken))
        rows.append((spans, sum(map(_WIDTH, parts)) < sum(map(_WIDTH, row))))
    return rows


def _lines(rows: list[_Row], width: int, style: Style, context: TextContext) -> list[Line]:
    lines, show = [], context.subsets.show
    for spans, is_at_a_space in rows:
        goes_on = spans is not rows[-1][0]
        justified_to = width if style.align == "justify" and goes_on else 0
        parts = [
            (show(face, it.style.size, glyphs), own, justified_to and glyphs.count(" "), it.style, it.link)
            for (face, it), glyphs, own in spans
        ]
        taken, shown, stretches = line_of(parts, style.colour, justified_to)
        if goes_on and is_at_a_space and context.is_tagged:
            shown += closing_space(style, context)
        lines.append((taken, shown, stretches))
    return lines


def _levels(noted: str, in_right_to_left: bool) -> tuple[int, _Levels]:
    """Return the level of the paragraph, and those within it, unless all is left to right."""
    if not _MAY_TURN(noted):
        return 0, []
    resolve = _resolved if len(noted) <= LONGEST_CACHED else _resolved.__wrapped__
    return resolve(with_zeros(noted), in_right_to_left)


@lru_cache(maxsize=1024)
def _resolved(noted: str, in_right_to_left: bool) -> tuple[int, _Levels]:
    text = isolated(noted)
    # A paragraph that has all its words in its fields, as a name or an address has, follows them.
    only_fields = FIELD_START in noted and not any(map(str.isalpha, _FIELDS.sub("", noted)))
    base, levels = embedding_levels(text, int(only_fields)) or (0, [0] * len(text))
    # One with fields in both directions, as an imprint may be, follows its document.
    if in_right_to_left and not base and FIELD_START in noted:
        base, levels = embedding_levels(f"\u200f{text}") or (0, [])
        text = f"\u200f{text}"
    kept = [level for level, character in zip(levels, text, strict=True) if character not in _CONTROLS]
    return base, [(at, level) for at, (level, after) in enumerate(pairwise([*kept, -1]), 1) if level != after] or [
        (0, 0)
    ]


def _language(text: str, language: str) -> str:
    """Ideographs have Chinese, Japanese and Korean forms. In a document of another language, the text must tell."""
    if language[:2] in ("zh", "ja", "ko") or not _HAN.search(text):
        return language
    return next((tag for tag, letters in _HINTS if letters.search(text)), "zh-Hans")


def _stretches(
    runs: Sequence[TextRun], texts: list[str], levels: _Levels, language: str
) -> list[tuple[int, ShapingContext]]:
    """Return where each stretch of one style and level ends."""
    stretches, position, run_end, index = [], 0, 0, 0
    for run, text in zip(runs, texts, strict=True):
        run_end += len(text)
        while position < run_end:
            level_end, level = levels[index]
            position = min(level_end, run_end)
            index += position == level_end
            stretches.append((position, shaping_context(run.style, run.link, level, language)))
    return stretches


def _broken(words: list[Word], limit: int) -> list[list[WordPart]]:
    if sum(map(_WIDTH, words)) <= limit:
        return [reduce(iadd, map(_PARTS, words), [])]
    rows: list[list[WordPart]] = []
    row: list[WordPart] = []
    ending: list[WordPart] = []
    used = 0
    for word in words:
        parts, width, hyphen = word.parts, word.width, word.hyphen
        full_at = limit - hyphen[0].width if hyphen else limit
        if used + width > full_at and used + (inked := sum([it.width for it in _trimmed(parts)])) > full_at and inked:
            if row:
                rows.append(row + ending)
            row, used = [], 0
            if inked > full_at:
                *full, parts = _chopped(parts, full_at)
                rows += full
                width = sum(part.width for part in parts)
        row += parts
        used, ending = used + width, hyphen
    return [*rows, row]


def _chopped(word: list[WordPart], limit: int) -> list[list[WordPart]]:
    """Cut a word that is wider than the line between its clusters."""
    rows: list[list[WordPart]] = [[]]
    used = 0
    for part in word:
        start = 0
        for index, (glyph, advance) in enumerate(zip(part.glyphs, part.advances, strict=True)):
            width = advance * part.shaped_with.shaping.style.size
            if used and width and used + width > limit and glyph != " " and not isinstance(glyph, int):
                rows[-1].append(part.cut(start, index))
                rows.append([])
                start, used = index, 0
            used += width
        rows[-1].append(part.cut(start, len(part.glyphs)))
    return rows


def _trimmed(parts: list[WordPart]) -> list[WordPart]:
    """Return a new list of the parts, without the spaces at the end."""
    for index in range(len(parts) - 1, -1, -1):
        glyphs = parts[index].glyphs
        end = len(glyphs)
        while end and glyphs[end - 1] == " ":
            end -= 1
        if end:
            return [*parts[:index], parts[index] if end == len(glyphs) else parts[index].cut(0, end)]
    return []
