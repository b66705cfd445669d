"""Setting text in a column of a given width.

Text takes the cheapest of three ways that can draw it: one line of common characters, plain characters that only need
wrapping, or the full treatment of ``paragraphs``.
"""

import re
from bisect import bisect_right
from codecs import charmap_encode
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.data.direction import Joined
from airflow_nextpdf_stream.render.pdf.file import Link
from airflow_nextpdf_stream.render.text.alphabets import NotPlainError
from airflow_nextpdf_stream.render.text.faces import EM, STEP, Glyph
from airflow_nextpdf_stream.render.text.styles import Anchor, Line, Style, TextContext, TextRun, anchor_of, word_spacing
from airflow_nextpdf_stream.render.text.typefaces import SHOW

PlacedLine = Line
"""With its left edge in place of its width."""

_BREAKS = re.compile("\r\n|[\n\v\f\r\x85\u2028\u2029]")
_SPACING = re.compile("[\t\n\v\f\r\x85\u2028\u2029]")
# One number with a sign or a currency. Broken over two lines it would read as two.
_AMOUNT = re.compile(r"[^\d \n]{0,8} ?\d[\d.,'’\u00a0\u202f]{0,50} ?[^\d \n]{0,8}").fullmatch
_REMEMBERED = 48  # Of a frame's first texts: enough for a label in each language, or for the usual quantities.
_SMALLEST_AMOUNT = 400
_USUAL_STEPS = 95  # Of a character. Only speed depends on it.


class Frame:
    """Sets text of one style between two edges.

    ``ink`` is the colour that is in force wherever nothing sets one. ``inset`` is the space above the text of a cell.
    """

    def __init__(
        self, style: Style, left: int, width: int, right_to_left: bool, ink: bytes, inset: int | None = None
    ) -> None:
        if width < style.size:
            raise RenderError(f"a column of {width / 100:g} pt is too narrow for text; check the widths around it")
        self.style, self.leading, self._left, self._width = style, style.leading, left, width
        self._anchor = anchor_of(style.align, right_to_left)
        self._justified = style.align == "justify"
        self._follows_text = self._justified or (style.align == "start" and inset is None)
        self._baseline = -(inset or 0) - (style.leading + style.size * 7 // 10) // 2
        self._alphabet = style.typeface.alphabet
        self._encoding, self._widths = self._alphabet.encoding, self._alphabet.widths
        self._span, self._shown = self._alphabet.spans.__getitem__, self._alphabet.shown.__getitem__
        self._limit = width * EM // (style.size * STEP)
        self._longest = self._limit // _USUAL_STEPS
        self._step = style.size * STEP / EM
        self._origin, self._shift = left + width * self._anchor / 2, self._step * self._anchor / 2
        self._show = SHOW % (style.typeface.names[style.typeface.faces[0]], style.size, b"%b")
        self._draw = b"BT %d %d Td%b ET\n" if style.colour == ink else b"q %bBT %%d %%d Td%%b ET Q\n" % style.colour
        self._single = self._draw.replace(b"%d Td%b", b"%d Td%b" % (self._baseline, self._show))
        self._recent: dict[str, bytes] = {}

    def single(self, text: str) -> bytes | None:
        """The operators for a short line of common characters, else None. Most cells are one, so it calls only C."""
        if drawn := self._recent.get(text):
            return drawn
        if (length := len(text)) <= self._longest:
            codes, _ = charmap_encode(text, "ignore", self._encoding)
            if len(codes) == length and codes[-1] != 32 and 0 not in codes:
                if 32 not in codes and (text[-1].isdigit() or text[0].isdigit()):
                    steps = sum(codes.translate(self._widths))
                else:
                    words = text.split(" ")
                    steps = sum(map(self._span, words)) - self._widths[32]
                    codes = b" ".join(map(self._shown, words))  # type: ignore[arg-type]
                if steps <= self._limit:
                    drawn = self._single % (self._origin - steps * self._shift, codes)
                    if len(self._recent) < _REMEMBERED:
                        self._recent[text] = drawn
        return drawn

    def lines(self, text: str, context: TextContext) -> list[PlacedLine]:
        lines = self._plain(text, context)
        if lines is None:
            lines = []
            for paragraph in _split((text.noted if type(text) is Joined else text).rstrip()):
                own = self._plain(paragraph, context) if paragraph != text else None
                lines += own or self._shaped([TextRun(paragraph, self.style)], context)
            if text.isspace():
                return []
        if 1 < len(lines) <= 3 and text.count(" ") <= 2 and _AMOUNT(text):
            return self._shrunk(text, context) or lines
        return lines

    def run_lines(self, runs: Sequence[TextRun], context: TextContext) -> list[PlacedLine]:
        paragraphs: list[list[TextRun]] = [[]]
        for run in runs:
            for index, text in enumerate(_split(run.text.noted if type(run.text) is Joined else run.text)):
                if index:
                    paragraphs.append([])
                paragraphs[-1].append(run._replace(text=text))
        while paragraphs and not any(run.text.strip() for run in paragraphs[-1]):
            paragraphs.pop()
        return [line for paragraph in paragraphs for line in self._shaped(paragraph, context)]

    def draw(self, lines: Sequence[PlacedLine]) -> bytes:
        baseline, operators = self._baseline, []
        for left, shown, _ in lines:
            operators.append(self._draw % (left, baseline, shown))
            baseline -= self.leading
        return b"".join(operators)

    def links(self, lines: Sequence[PlacedLine]) -> tuple[Link, ...]:
        return tuple(
            Link(left + offset, row * self.leading, width, self.leading, url)
            for row, (left, _, links) in enumerate(lines)
            for offset, width, url in links
        )

    def _plain(self, text: str, context: TextContext) -> list[PlacedLine] | None:
        """The lines of one paragraph of plain words that each fit. None for any other text, and for none."""
        words, space = text.rstrip(" ").split(" "), self._widths[32]
        try:
            ends = list(accumulate(map(self._span, words)))
        except NotPlainError:
            return None
        limit, count = self._limit + space, len(words)
        if not words[-1] or (self.style.hyphenate and ends[-1] > limit):
            return None
        lines: list[PlacedLine] = []
        start = before = 0
        while start < count:
            if (end := bisect_right(ends, before + limit, start)) == start:
                return None
            stop = end
            while not words[stop - 1] and stop > start + 1:
                stop -= 1
            while end < count and not words[end]:
                end += 1
            shown, used = self._line(words[start:stop], context), ends[stop - 1] - before - space
            if self._justified and end < count and (spaces := stop - start - 1):
                lines.append((self._left, word_spacing(int(self._width - used * self._step), spaces, shown), ()))
            else:
                lines.append((int(self._origin - used * self._shift), shown, ()))
            start, before = end, ends[end - 1]
        return lines

    def _line(self, words: list[str], context: TextContext) -> bytes:
        strings: list[Any] = list(map(self._shown, words))
        if None not in strings:
            return self._show % b" ".join(strings)
        glyphs: list[Glyph] = []
        for word in words:
            glyphs += self._alphabet.words[word][0]
            glyphs.append(" ")
        return context.subsets.show(self.style.typeface.faces[0], self.style.size, glyphs[:-1])

    def _shaped(self, runs: Sequence[TextRun], context: TextContext) -> list[PlacedLine]:
        if not any(run.text for run in runs):
            return [(self._left, b"", ())]
        lines, right_to_left = self._set(runs, self._width, context)
        # One line, such as a name, lines up with its neighbours. A paragraph starts where its script does.
        anchor = Anchor.END if right_to_left and self._follows_text and len(lines) > 1 else self._anchor
        return [(self._left + anchor.offset(self._width - width), shown, links) for width, shown, links in lines]

    def _set(self, runs: Sequence[TextRun], width: int, context: TextContext) -> tuple[list[Line], bool]:
        from airflow_nextpdf_stream.render.text.paragraphs import set_paragraph  # It loads ICU.

        return set_paragraph(runs, width, self.style, context)

    def _shrunk(self, text: str, context: TextContext) -> list[PlacedLine] | None:
        lines, _ = self._set([TextRun(text.strip(), self.style)], 1 << 30, context)
        size = min(self.style.size, self.style.size * self._width // lines[0][0])
        if len(lines) > 1 or size < _SMALLEST_AMOUNT:
            return None
        return self._shaped([TextRun(text.strip(), replace(self.style, size=size))], context)


def _split(text: str) -> list[str]:
    """Paragraphs. A tab is a gap of four spaces."""
    return _BREAKS.split(text.replace("\t", "    ")) if _SPACING.search(text) else [text]
