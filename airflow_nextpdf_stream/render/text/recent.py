"""A frame's latest texts. Labels, senders and products come again and again."""

from collections.abc import Callable

from airflow_nextpdf_stream.render.data.direction import to_draw
from airflow_nextpdf_stream.render.text.styles import TextContext
from airflow_nextpdf_stream.render.text.typefaces import Shown

Measured = tuple[bytes, int]
"""Operators, and their height or width."""

_MOST, _LONGEST = 256, 200


class Recent:
    """``quickly`` is tried before ``make``, and must show only common characters."""

    def __init__(
        self, make: Callable[[str, TextContext], Measured], quickly: Callable[[str], Measured | None] = lambda _: None
    ) -> None:
        self._make, self._quickly = make, quickly
        self._common: dict[str, Measured] = {}
        """Those of common characters, which are the same in every document."""
        self._others: dict[tuple[str, str, bool], tuple[Measured, list[Shown]]] = {}

    def get(self, text: str, context: TextContext) -> Measured:
        if made := self._common.get(text):
            return made
        if not (made := self._quickly(text)):
            made, is_common = self._slowly(text, context)
            if not is_common:
                return made
        if len(self._common) == _MOST:
            self._common.clear()
        if len(text) <= _LONGEST:
            self._common[text] = made
        return made

    def _slowly(self, text: str, context: TextContext) -> tuple[Measured, bool]:
        subsets = context.subsets
        key = to_draw(text), context.language, context.right_to_left
        if known := self._others.get(key):
            (operators, size), notes = known
            return (subsets.again(operators, notes), size), False
        shown: list[Shown] = []
        outer, subsets.shown = subsets.shown, shown
        made = self._make(text, context)
        subsets.shown = outer
        if outer is not None:
            outer += shown
        if shown and None not in shown and len(text) <= _LONGEST:
            if len(self._others) == _MOST:
                self._others.clear()
            self._others[key] = made, shown
        return made, not shown
