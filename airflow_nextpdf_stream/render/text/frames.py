"""Setting text in a column of a given width.

Text takes the cheapest of three ways that can draw it: a whole column of figures at once, plain characters that only
need wrapping, or the full treatment of ``paragraphs``. What is drawn in common characters alone is right in every
document, so a frame keeps its latest such texts.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.data.direction import Joined, to_draw
from airflow_nextpdf_stream.render.pdf.file import Link
from airflow_nextpdf_stream.render.text.alphabets import NotPlainError, leaves_the_plain_blocks
from airflow_nextpdf_stream.render.text.faces import EM, STEP, Glyph
from airflow_nextpdf_stream.render.text.plain_runs import set_plain_runs
from airflow_nextpdf_stream.render.text.styles import (
    Anchor,
    Line,
    Stretch,
    Style,
    TextContext,
    TextRun,
    anchor_of,
    closing_space,
    word_spacing,
)
from airflow_nextpdf_stream.render.text.typefaces import SHOW

PlacedLine = tuple[int, bytes, tuple[Stretch, ...], int, int]
"""A line's left edge, its operators, its stretches, its width, and how many lines of its paragraph come before it."""
Drawn = tuple[bytes, int]
"""Operators, and the height that they take."""

_Rows = tuple[list[list[Any]], list[int]]
"""The words of each line, and the steps that each line takes."""
_Common = tuple[bytes, int, bytes, _Rows | None]
"""The operators of a text that is the same in every document, its height, and the codes that it draws.

Any other text has a height of -1, and comes with its rows if it could be wrapped.
"""

_BREAKS = re.compile("\r\n|[\n\v\f\r\x85\u2028\u2029]")
_SPACING = re.compile("[\t\n\v\f\r\x85\u2028\u2029]")
# One number with a sign or a currency. Broken over two lines it would read as two.
_UNIT = r"[^\d \n\v\f\r\x85\u2028\u2029]{0,8}"
_AMOUNT = re.compile(_UNIT + r" ?\d[\d.,'’\u00a0\u202f]{0,50} ?" + _UNIT).fullmatch
_ONE_NUMBER = re.compile(r"([^\d\s]{0,8}\xa0?)([0-9]+(?:[.,][0-9]+)*)((?:\xa0?[^\d\s]{1,8})?)").fullmatch
_SAMPLE = "9876543210"
_SMALLEST_AMOUNT = 400
_MOST_KEPT, _LONGEST_KEPT = 256, 200
_ANY_WIDTH = 1 << 30
_ASCENT, _DESCENT = 72, 10  # In hundredths of the size.


class Area(NamedTuple):
    """Where a code or a line of text lies. ``top`` is measured downwards."""

    left: int
    top: int
    width: int
    height: int


class Frame:
    """Sets text of one style between two edges.

    ``ink`` is the colour that is in force wherever nothing sets one. ``inset`` is the space above the text of a cell.
    """

    def __init__(
        self, style: Style, left: int, width: int, right_to_left: bool, ink: bytes, inset: int | None = None
    ) -> None:
        if width < style.size:
            problem = "a column of $width pt is too narrow for text; check the widths around it"
            raise RenderError(problem, width=f"{width / 100:g}")
        self.style, self.leading, self._left, self._width = style, style.leading, left, width
        self._anchor = anchor_of(style.align, right_to_left)
        self._justified = style.align == "justify"
        self._follows_text = self._justified or (style.align == "start" and inset is None)
        self._baseline = -(inset or 0) - (style.leading + style.size * 7 // 10) // 2
        self._face, self._alphabet = style.typeface.faces[0], style.typeface.alphabet
        self._space = self._alphabet.widths[32]
        self._limit = width * EM // (style.size * STEP)
        self._step = style.size * STEP / EM
        self._origin, self._shift = left + width * self._anchor / 2, self._step * self._anchor / 2
        self._show = SHOW % (style.typeface.names[self._face], style.size, b"%b")
        self._draw = b"BT %d %d Td%b ET\n" if style.colour == ink else b"q %bBT %%d %%d Td%%b ET Q\n" % style.colour
        self._pattern = lru_cache(maxsize=32)(self._new_pattern)
        (self._start, self._end), self._around = self._draw.split(b"%b"), self._show.split(b"%b")
        self._sample = self._alphabet.figures([_SAMPLE])
        self._recent = [lru_cache(maxsize=_MOST_KEPT)(it) for it in (self._common, partial(self._common, gap=b" "))]
        """Labels, senders and products come again and again. The second is for tagged documents."""

    def drawn(self, text: str, context: TextContext) -> Drawn:
        common = self._recent[context.is_tagged]
        operators, height, codes, rows = common(text) if len(text) <= _LONGEST_KEPT else common.__wrapped__(text)
        if height < 0:
            return self._drawn_anew(text, rows, context)
        context.subsets.drawn[self._face].append(codes)
        return operators, height

    def column(self, texts: Sequence[str], context: TextContext) -> tuple[Sequence[bytes], Sequence[int]]:
        """Return the operators of each text, and their heights unless none is more than a line."""
        if figures := self._figures(texts, self._around, 0, context) or self._amounts(texts, context):
            return figures, ()
        recent = self._recent[context.is_tagged]
        common: Callable[[str], _Common] = recent
        if len(texts) > _MOST_KEPT or max(map(len, texts)) > _LONGEST_KEPT:  # They would only push the others out.
            common = dict(zip(unlike := dict.fromkeys(texts), map(recent.__wrapped__, unlike), strict=True)).__getitem__
        operators, heights, codes, rows = map(list, zip(*map(common, texts), strict=True))
        context.subsets.drawn[self._face] += codes
        for at in [at for at, height in enumerate(heights) if height < 0] if -1 in heights else ():
            operators[at], heights[at] = self._drawn_anew(texts[at], rows[at], context)
        return operators, heights

    def _common(self, text: str, gap: bytes = b"") -> _Common:
        """Draw wrapped words at once, if all are common and need only that, as most do. ``gap`` parts the lines."""
        if "\n" in text:
            rows, wrapped = None, self._all_wrapped(text.rstrip().split("\n"))
        else:
            rows = wrapped = self._wrapped(text)
        if not wrapped:
            return b"", -1 if text else 0, b"", None
        lines, steps = wrapped
        if (count := len(lines)) > 1 and (self._justified or (len(lines[0]) <= 3 and _is_amount(text))):
            return b"", -1, b"", rows
        try:
            codes = tuple(map(b" ".join, lines))
        except TypeError:
            return b"", -1, b"", rows
        pattern = self._pattern(count, gap, *steps) if self._shift else self._pattern(count, gap)
        return pattern % codes, count * self.leading, gap.join(codes), None

    def _new_pattern(self, count: int, gap: bytes, *steps: int) -> bytes:
        """Return the operators of so many lines, with a place for each one's string. Their steps align them."""
        edges = [self._origin - used * self._shift for used in steps] or [self._origin] * count
        shows = [*[self._show % (b"%b" + gap)] * (count - 1), self._show]
        return b"".join(
            [self._draw % (edge, self._baseline - row * self.leading, shows[row]) for row, edge in enumerate(edges)]
        )

    def _drawn_anew(self, text: str, rows: _Rows | None, context: TextContext) -> Drawn:
        if rows:
            lines = self._unbroken(self._plain_lines(rows, context), text, context)
        elif text.isascii() or not leaves_the_plain_blocks(text) or _SPACING.search(text) or text.isspace():
            lines = self.lines(text, context)
        elif amounts := self._amounts([text], context):
            return amounts[0], self.leading
        else:
            lines = self._unbroken(self._shaped(to_draw(text).rstrip(), context), text, context)
        return self.draw(lines), len(lines) * self.leading

    def _figures(
        self, texts: Sequence[str], around: Sequence[bytes], steps_around: float, context: TextContext
    ) -> list[bytes] | None:
        """Draw each figure on a line, between the two parts of ``around``. Those take ``steps_around`` of its width."""
        if not (figures := self._alphabet.figures(texts)):
            return None
        codes, shapes = figures
        origin, ends = self._origin - steps_around * self._shift, {b"": (b"", b"")}
        for shape in filter(None, set(shapes)):
            if (steps := sum(shape.translate(self._alphabet.widths))) > self._limit - steps_around:
                return None
            start = self._start % (origin - steps * self._shift, self._baseline)
            ends[shape] = start + around[0], around[1] + self._end
        context.subsets.drawn[self._face] += codes
        return list(map(bytes.join, codes, map(ends.__getitem__, shapes)))

    def _amounts(self, texts: Sequence[str], context: TextContext) -> list[bytes] | None:
        """Draw numbers that all have the same text around them, such as a currency in Arabic. That is set only once."""
        if not (first := _ONE_NUMBER(texts[0])) or Joined in map(type, texts):
            return None
        numbers = [it[2] for it in map(_ONE_NUMBER, texts) if it and it[1] == first[1] and it[3] == first[3]]
        if len(numbers) < len(texts) or not self._sample:
            return None
        [(width, shown, _), *_], _ = _paragraphs().set_text(
            first[1] + _SAMPLE + first[3], _ANY_WIDTH, self.style, context
        )
        [sample], _ = self._sample
        if len(around := shown.split(sample)) != 2:  # It is kerned, or in another font.
            return None
        return self._figures(
            numbers, around, width / self._step - sum(sample.translate(self._alphabet.widths)), context
        )

    def lines(self, text: str, context: TextContext) -> list[PlacedLine]:
        lines = None if "\n" in text else self._plain(text, context)
        if lines is None:
            lines = []
            for paragraph in _split(to_draw(text).rstrip()):
                own = self._plain(paragraph, context) if paragraph != text else None
                lines[-1:] = self._spaced(lines[-1:], context)
                lines += own or self._shaped(paragraph, context)
            if text.isspace():
                return []
        return self._unbroken(lines, text, context) if len(lines) > 1 else lines

    def run_lines(self, runs: Sequence[TextRun], context: TextContext, *, only_at_spaces: bool) -> list[PlacedLine]:
        """Set runs of several styles. Plain ones are much quicker if they may break ``only_at_spaces``, as one does."""
        if only_at_spaces and (plain := set_plain_runs(runs, self._width, self.style, context)):
            placed = self._placed(plain, self._anchor)
            return [*self._spaced(placed[:-1], context), placed[-1]]
        paragraphs: list[list[TextRun]] = [[]]
        for run in runs:
            for index, text in enumerate(_split(to_draw(run.text))):
                if index:
                    paragraphs.append([])
                if text:
                    paragraphs[-1].append(replace(run, text=text))
        while paragraphs and not any(run.text.strip() for run in paragraphs[-1]):
            paragraphs.pop()
        lines: list[PlacedLine] = []
        for paragraph in paragraphs:
            lines[-1:] = self._spaced(lines[-1:], context)
            lines += self._shaped(paragraph, context)
        return lines

    def draw(self, lines: Sequence[PlacedLine]) -> bytes:
        baseline, operators = self._baseline, []
        for left, shown, stretches, _, _ in lines:
            operators.append(self._draw % (left, baseline, shown))
            for offset, width, _, style in stretches:
                if style.underline:
                    stroke = (left + offset, baseline + style.rise - style.size // 10, width, -style.size // 18)
                    operators.append(b"q %b%d %d %d %d re f Q\n" % (style.colour, *stroke))
            baseline -= self.leading
        return b"".join(operators)

    def links(self, lines: Sequence[PlacedLine], line: int) -> tuple[Link, ...]:
        return tuple(
            Link(left + offset, row * self.leading, width, self.leading, url, None, line)
            for row, (left, _, stretches, _, _) in enumerate(lines)
            for offset, width, url, _ in stretches
            if url
        )

    def areas(self, lines: Sequence[PlacedLine], size: int = 0) -> list[Area]:
        """Return where each line lies that is not blank. ``size`` is that of the letters, if it is not the style's."""
        size = size or self.style.size
        top, height = -self._baseline - size * _ASCENT // 100, size * (_ASCENT + _DESCENT) // 100
        return [Area(it[0], top + row * self.leading, it[3], height) for row, it in enumerate(lines) if it[3]]

    def _wrapped(self, text: str) -> _Rows | None:
        """Return the words and the steps of each line, if all are plain and each fits.

        Return None for any other text, or none.
        """
        if not (text := text.rstrip(" ")) or (not text.isascii() and leaves_the_plain_blocks(text)):
            return None
        spelled, space = self._alphabet.spelled, self._space
        limit, used = self._limit, -space
        row: list[Any] = []
        lines, taken = [row], []
        try:
            for steps, string in map(spelled.__getitem__, text.split(" ")):
                if (reached := used + steps) <= limit:
                    row.append(string)
                    used = reached
                elif steps - space > limit or self.style.hyphenate:
                    return None
                elif string:
                    while not row[-1] and len(row) > 1:
                        row.pop()
                        used -= space
                    taken.append(used)
                    lines.append(row := [string])
                    used = steps - space
        except NotPlainError:
            return None
        taken.append(used)
        return lines, taken

    def _all_wrapped(self, paragraphs: list[str]) -> _Rows | None:
        lines, taken = [], []
        for paragraph in paragraphs:
            if not (rows := self._wrapped(paragraph)):
                return None
            lines += rows[0]
            taken += rows[1]
        return lines, taken

    def _plain(self, text: str, context: TextContext) -> list[PlacedLine] | None:
        return self._plain_lines(rows, context) if (rows := self._wrapped(text)) else None

    def _plain_lines(self, rows: _Rows, context: TextContext) -> list[PlacedLine]:
        lines: list[PlacedLine] = []
        for strings, used in zip(*rows, strict=True):
            try:
                shown = self._show % (string := b" ".join(strings))
                context.subsets.drawn[self._face].append(string)
            except TypeError:
                shown = self._uncommon(strings, context)
            if self._justified and len(lines) + 1 < len(rows[0]) and (spaces := len(strings) - 1):
                spare = int(self._width - used * self._step)
                lines.append((self._left, word_spacing(spare, spaces, shown), (), self._width, len(lines)))
            else:
                lines.append((int(self._origin - used * self._shift), shown, (), int(used * self._step), len(lines)))
        lines[:-1] = self._spaced(lines[:-1], context)
        return lines

    def _spaced(self, lines: list[PlacedLine], context: TextContext) -> list[PlacedLine]:
        """End each of these lines with a space, if the document is tagged."""
        if not (lines and context.is_tagged):
            return lines
        space = closing_space(self.style, context)
        return [(left, shown + space, stretches, width, row) for left, shown, stretches, width, row in lines]

    def _uncommon(self, words: list[bytes | tuple[Glyph, ...]], context: TextContext) -> bytes:
        glyphs: list[Glyph] = []
        for word in words:
            glyphs += (word, " ") if isinstance(word, bytes) else (*word, " ")
        return context.subsets.show(self._face, self.style.size, glyphs[:-1])

    def _shaped(self, text: str | Sequence[TextRun], context: TextContext) -> list[PlacedLine]:
        if not text:
            return [(self._left, b"", (), 0, 0)]
        set_lines = _paragraphs().set_text if isinstance(text, str) else _paragraphs().set_runs
        lines, right_to_left = set_lines(text, self._width, self.style, context)
        # One line, such as a name, lines up with its neighbours. A paragraph starts where its script does.
        anchor = Anchor.END if right_to_left and self._follows_text and len(lines) > 1 else self._anchor
        return self._placed(lines, anchor)

    def _placed(self, lines: Sequence[Line], anchor: Anchor) -> list[PlacedLine]:
        return [
            (self._left + anchor.offset(self._width - width), shown, stretches, width, row)
            for row, (width, shown, stretches) in enumerate(lines)
        ]

    def _unbroken(self, lines: list[PlacedLine], text: str, context: TextContext) -> list[PlacedLine]:
        """Return these lines, unless they are one amount that would fit on one line if it were smaller."""
        if not (1 < len(lines) <= 3 and _is_amount(text)):
            return lines
        whole, _ = _paragraphs().set_text(text.strip(), _ANY_WIDTH, self.style, context)
        size = min(self.style.size, self.style.size * self._width // whole[0][0])
        if len(whole) > 1 or size < _SMALLEST_AMOUNT:
            return lines
        return self._shaped([TextRun(text.strip(), replace(self.style, size=size))], context)


@cache
def _paragraphs() -> ModuleType:
    return import_module(f"{__package__}.paragraphs")  # It loads ICU.


def _is_amount(text: str) -> bool:
    return text.count(" ") <= 2 and bool(_AMOUNT(text))


def _split(text: str) -> list[str]:
    """Split a text into paragraphs. A tab is a gap of four spaces."""
    return _BREAKS.split(text.replace("\t", "    ")) if _SPACING.search(text) else [text]
