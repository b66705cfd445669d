"""Blocks of text: paragraphs and headings, with their links and footnotes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, unquote

from msgspec.structs import replace

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.data.direction import has_right_to_left, to_draw
from airflow_nextpdf_stream.render.data.fields import BadValueError
from airflow_nextpdf_stream.render.layout.blocks import Block, Draft, Instance, short_text, stack, tagged, text_pieces
from airflow_nextpdf_stream.render.layout.lists import frame_of, hang, indent_for, indented, label_piece
from airflow_nextpdf_stream.render.layout.navigation import name_of
from airflow_nextpdf_stream.render.layout.pieces import Footnote, Gap, PageItem, Piece, Target
from airflow_nextpdf_stream.render.pdf.file import Link
from airflow_nextpdf_stream.render.pdf.tags import Tags
from airflow_nextpdf_stream.render.text.faces import Face
from airflow_nextpdf_stream.render.text.frames import Frame
from airflow_nextpdf_stream.render.text.styles import Style, TextRun

_MOST_LINES_KEPT = 200
_RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"


@dataclass(kw_only=True, eq=False)
class Text(Block):
    style: Style
    runs: Sequence[Style] = ()
    """If there are runs, the block's values are each run's text and link. Otherwise they are one text."""
    heading: int = 0
    _frame: Callable[..., Frame] = field(init=False)
    _latest: tuple[Any, list[Piece], list[tuple[Face, list[bytes]]]] = field(init=False)

    def __post_init__(self) -> None:
        self._frame, self._latest = lru_cache(maxsize=64)(partial(Frame, self.style)), (None, [], [])

    def lay(self, values: Instance, left: int, width: int, draft: Draft) -> list[Piece]:
        if not (self.runs or values[1]):
            return []
        frame = self._frame(left, width, draft.right_to_left, draft.ink)
        if self.runs:
            runs = zip(values[1::2], self.runs, values[2::2], strict=True)
            pieces = self._set(
                [TextRun(text, style, link and _url(link)) for text, style, link in runs if text], frame, draft
            )
        else:
            pieces = short_text(frame, values[1], self.line, draft) or self._set(values[1], frame, draft)
        if pieces and (tags := draft.file.tags):
            tagged(pieces, self._element(tags))
        if self.heading and draft.marks and pieces:
            _mark(pieces[0], draft.marks.heading(self.heading, "".join(values[1::2])))
        return pieces

    def _element(self, tags: Tags) -> int | None:
        return tags.heading(self.heading, self.line) if self.heading else tags.element(b"P")

    def _set(self, text: str | list[TextRun], frame: Frame, draft: Draft) -> list[Piece]:
        """Set a text, unless it is the one that this block had last time, as most of a long document's are."""
        context = draft.context
        spelled = to_draw(text) if isinstance(text, str) else [(to_draw(it.text), it.style, it.link) for it in text]
        key, subsets = (spelled, frame, context.language, context.is_tagged), context.subsets
        latest, pieces, drawn = self._latest
        if key == latest:
            for face, strings in drawn:
                subsets.drawn[face] += strings
        else:
            before, counts = subsets.times_uncommon, {face: len(own) for face, own in subsets.drawn.items()}
            if isinstance(text, str):
                lines, size = frame.lines(text, context), 0
            else:
                lines = frame.run_lines(text, context, only_at_spaces=isinstance(self, Prose))
                size = max([0, *[run.style.size for run in text]])
            pieces = text_pieces(frame, lines, self.line, draft, size)
            if subsets.times_uncommon != before or len(lines) > _MOST_LINES_KEPT:
                return pieces
            self._latest = key, pieces, [(face, own[counts.get(face, 0) :]) for face, own in subsets.drawn.items()]
        return [Piece(piece.height, piece.operators, self.line, piece.page_items) for piece in pieces]


@dataclass(kw_only=True, eq=False)
class Prose(Text):
    """Text whose runs may repeat or be footnotes.

    Its values are its anchor and its runs. A run is the number of its style, its text and its link. That of a
    footnote has the note's blocks in place of a text.
    """

    note_style: Style | None

    def lay(self, values: Instance, left: int, width: int, draft: Draft) -> list[Piece]:
        tags, marks = draft.file.tags, draft.marks
        element = self._element(tags) if tags else None
        runs: list[TextRun] = []
        notes: dict[str, list[Piece]] = {}
        for style, content, link in values[2]:
            if isinstance(content, str):
                runs += [TextRun(content, self.runs[style], link and _url(link))] if content else []
            elif not marks:
                raise RenderError("a footnote cannot stand in a header, a footer, a carried row or another footnote")
            elif note := self._footnote(marks.footnotes + 1, content, element, draft):
                marks.footnotes += 1
                notes[link := f"#{_note_name(marks.footnotes)}"] = note
                comma = "," * bool(runs and (runs[-1].link in notes or _ends_in_raised_digit(runs[-1])))
                runs.append(TextRun(f"{comma}{marks.footnotes}", self.runs[style], link))
        if notes and any(has_right_to_left(run.text) for run in runs):
            runs = [_isolated(run) if run.link in notes else run for run in runs]
        pieces = self._set(runs, self._frame(left, width, draft.right_to_left, draft.ink), draft)
        if tags:
            tagged(pieces, element)
        if marks and pieces and self.heading:
            _mark(pieces[0], marks.heading(self.heading, "".join(run.text for run in runs if run.link not in notes)))
        if values[1].strip() and (anchors := marks or draft.marks_around_note):
            pieces = pieces or [Piece(0, b"", self.line, keep=True)]
            _mark(pieces[0], anchors.anchor(values[1]))
        for piece in pieces if notes else ():
            links = [item for item in piece.page_items if isinstance(item, Link)]
            # Links come from left to right, and notes go by their numbers.
            for item in sorted(links, key=lambda it: (len(it.url), it.url)):
                if item.url in notes:
                    _mark(piece, Footnote(notes.pop(item.url), item.top + item.height))
        return pieces

    def _footnote(self, number: int, blocks: Sequence[Instance], element: int | None, draft: Draft) -> list[Piece]:
        assert self.note_style
        tags, marks, lists = draft.file.tags, draft.marks, draft.lists
        label_room, room = indented(*draft.page.column, indent_for([str(number)], self.note_style), draft)
        draft.marks, draft.marks_around_note, draft.lists = None, marks, ()
        if tags:
            outer, tags.parent = tags.parent, element
            tags.parent = tags.note(number)
        frame = frame_of(self.note_style, "start", *label_room, draft.right_to_left, draft.ink)
        label = label_piece(str(number), frame, draft)
        pieces = stack(blocks, *room, draft)
        draft.marks, draft.marks_around_note, draft.lists = marks, None, lists
        if tags:
            tags.parent = outer
        while pieces and isinstance(pieces[-1], Gap):
            pieces.pop()
        _mark(label, Target(_note_name(number)))
        return hang(label, pieces)


def _ends_in_raised_digit(run: TextRun) -> bool:
    """Say whether a note's number would read as part of this text, as that of note 1 after m² would."""
    return run.text[-1] in _RAISED_DIGITS or (run.style.rise > 0 and run.text[-1].isdigit())


def _isolated(reference: TextRun) -> TextRun:
    """Keep a note's number beside its word. Digits or Latin letters next to it would otherwise take it along."""
    number = reference.text.removeprefix(",")
    return replace(reference, text=reference.text.replace(number, f"\u2067{number}\u2069"))


def _note_name(number: int) -> str:
    return f"Footnote {number}"  # No heading has a name with a capital or a space.


def _mark(piece: Piece, item: PageItem) -> None:
    piece.page_items = [*piece.page_items, item]


def _url(link: str) -> str:
    link = link.strip()
    if link.startswith("#"):
        return f"#{name_of(unquote(link[1:]))}"
    if link and not link.lower().startswith(("https://", "http://", "mailto:", "tel:")):
        raise BadValueError("$value cannot be linked to", link, "start it with https://, mailto: or tel:")
    return quote(link, safe="%/:?#[]@!$&'()*+,;=", errors="replace")
