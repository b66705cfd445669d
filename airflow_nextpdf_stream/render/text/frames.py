"""Setting text in a column of a given width.

Text takes the cheapest of three ways that can draw it: one line of the base font, plain characters that only need
wrapping, or the full treatment of ``paragraphs``.
"""

import re
from codecs import charmap_encode
from collections.abc import Iterator, Sequence
from dataclasses import replace

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.pdf.document import Link
from airflow_nextpdf_stream.render.text.faces import EM, STEP
from airflow_nextpdf_stream.render.text.styles import Line, Run, Script, Style, halves_before, word_spacing

PlacedLine = tuple[int, bytes, tuple[tuple[int, int, str], ...]]
"""A ``Line`` with its left edge in place of its width."""

_BREAKS = re.compile("\r\n|[\n\v\f\r\x85\u2028\u2029]")
_SPACING = re.compile("[\t\n\v\f\r\x85\xad\u2028\u2029]")
# One number with a sign or a currency. Broken over two lines it would read as two.
_AMOUNT = re.compile(r"[^\d \n]{0,8} ?\d[\d.,'’\u00a0\u202f]{0,50} ?[^\d \n]{0,8}").fullmatch
_SMALLEST_AMOUNT = 400
_HYPHENS = "-–—/"


class Frame:
    """Sets text of one style between two edges. ``ink`` is the colour that is in force wherever nothing sets one."""

    def __init__(self, style: Style, left: int, width: int, *, right_to_left: bool, ink: bytes, top: int = 0) -> None:
        if width < style.size:
            raise RenderError(f"a column of {width / 100:g} pt is too narrow for text; check the widths around it")
        self.style, self._left, self._width = style, left, width
        self._halves = halves_before(style.align, right_to_left)
        self._follows_text = style.align in ("start", "justify")
        self._baseline = -top - (style.leading + style.size * 7 // 10) // 2
        self._base = style.typeface.base
        self._limit = width * EM // (style.size * STEP)
        self._show = b"%b %d Tf(%%b)Tj" % (style.typeface.name, style.size)
        self._draw = b"BT %d %d Td%b ET\n" if style.colour == ink else b"q %bBT %%d %%d Td%%b ET Q\n" % style.colour
        self._single = self._draw.replace(b"%d Td%b", b"%d Td%b" % (self._baseline, self._show))

    def single(self, text: str) -> bytes | None:
        """The operators for ``text`` if it is one line of the base font. Most cells are, so nothing is called here."""
        base = self._base
        codes = charmap_encode(text, "ignore", base.encoding)[0]
        if len(codes) != len(text) or 0 in codes or text[-1] == " ":
            return None
        steps = sum(codes.translate(base.widths))
        if steps > self._limit:
            return None
        return self._single % (
            self._left + (self._width - steps * STEP * self.style.size // EM) * self._halves // 2,
            codes,
        )

    def lines(self, text: str, script: Script) -> list[PlacedLine]:
        lines = self._paragraph(text, script) if text.isprintable() else self._paragraphs(text, script)
        if 1 < len(lines) <= 3 and len(text) < 70 and _AMOUNT(text):
            return self._shrunk(text, script) or lines
        return lines

    def run_lines(self, runs: Sequence[Run], script: Script) -> list[PlacedLine]:
        paragraphs: list[list[Run]] = [[]]
        for run in runs:
            for index, text in enumerate(_split(run.text)):
                if index:
                    paragraphs.append([])
                paragraphs[-1].append(run._replace(text=text))
        while paragraphs and not any(run.text.strip() for run in paragraphs[-1]):
            paragraphs.pop()
        return [line for paragraph in paragraphs for line in self._shaped(paragraph, script)]

    def draw(self, lines: Sequence[PlacedLine]) -> bytes:
        draw, baseline, leading = self._draw, self._baseline, self.style.leading
        return b"".join([draw % (left, baseline - row * leading, shown) for row, (left, shown, _) in enumerate(lines)])

    def links(self, lines: Sequence[PlacedLine]) -> tuple[Link, ...]:
        leading = self.style.leading
        return tuple(
            Link(left + offset, row * leading, width, leading, url)
            for row, (left, _, links) in enumerate(lines)
            for offset, width, url in links
        )

    def _paragraphs(self, text: str, script: Script) -> list[PlacedLine]:
        return [line for paragraph in _split(text.rstrip()) for line in self._paragraph(paragraph, script)]

    def _paragraph(self, text: str, script: Script) -> list[PlacedLine]:
        base, size = self._base, self.style.size
        text = text.rstrip(" ")
        codes = base.encode(text)
        steps = base.measure(text) if codes is None else codes.translate(base.widths)
        if steps is None:
            return self._shaped([Run(text, self.style)], script)
        lines: list[PlacedLine] = []
        for start, end, used in _wrapped(text, steps, self._limit):
            own = base.encode(text[start:end]) if codes is None else codes[start:end]
            if own is None:
                shown = script.subsets.show(self.style.typeface.faces[0], size, text[start:end])
            else:
                shown = self._show % own
            spare = self._width - used * STEP * size // EM
            if self.style.align == "justify" and end < len(text) and (spaces := text.count(" ", start, end)):
                shown, spare = word_spacing(spare, spaces, shown), 0
            lines.append((self._left + spare * self._halves // 2, shown, ()))
        return lines

    def _shaped(self, runs: Sequence[Run], script: Script) -> list[PlacedLine]:
        lines, right_to_left = self._set(runs, self._width, script)
        # One line, such as a name, lines up with its neighbours. A paragraph starts where its script does.
        halves = 2 if right_to_left and self._follows_text and len(lines) > 1 else self._halves
        return [(self._left + (self._width - width) * halves // 2, shown, links) for width, shown, links in lines]

    def _set(self, runs: Sequence[Run], width: int, script: Script) -> tuple[list[Line], bool]:
        from airflow_nextpdf_stream.render.text.paragraphs import set_paragraph  # It loads ICU.

        return set_paragraph(runs, width, self.style, script)

    def _shrunk(self, text: str, script: Script) -> list[PlacedLine] | None:
        lines, _ = self._set([Run(text, self.style)], 1 << 30, script)
        size = self.style.size * self._width // lines[0][0]
        return self._shaped([Run(text, replace(self.style, size=size))], script) if size >= _SMALLEST_AMOUNT else None


def _split(text: str) -> list[str]:
    """Paragraphs. A tab is a gap of four spaces, and soft hyphens are dropped."""
    return _BREAKS.split(text.replace("\t", "    ").replace("\xad", "")) if _SPACING.search(text) else [text]


def _wrapped(text: str, steps: bytes, limit: int) -> Iterator[tuple[int, int, int]]:
    """The start, end and width of each line."""
    start, length, rest = 0, len(text), sum(steps)
    while rest > limit:
        # Guess from the average width how much fits, then correct: far fewer steps than adding up word by word.
        end = start + min((length - start) * limit // rest, limit)
        used = sum(steps[start:end])
        while used > limit:
            end -= 1
            used -= steps[end]
        while used + steps[end] <= limit:
            used += steps[end]
            end += 1
        end = following = _break_before(text, start, max(end, start + 1))
        while end > start and text[end - 1] == " ":
            end -= 1
        while following < length and text[following] == " ":
            following += 1
        used = sum(steps[start:end])
        yield start, end, used
        if following == length:
            return
        rest -= used + (following - end) * steps[end]
        start = following
    yield start, length, rest


def _break_before(text: str, start: int, end: int) -> int:
    """The last place up to ``end`` where a line may break: at a space, else inside the word, best after a hyphen."""
    space = text.rfind(" ", start, end + 1)
    if space > start and not text[start:space].isspace():
        return space
    hyphen = max(text.rfind(mark, start + 1, end) for mark in _HYPHENS)
    return hyphen + 1 if hyphen > (start + end) // 2 else end
