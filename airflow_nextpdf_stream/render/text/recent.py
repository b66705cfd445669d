"""A frame's latest texts. Labels, senders and products come again and again."""

from collections.abc import Callable

from airflow_nextpdf_stream.render.data.direction import Joined
from airflow_nextpdf_stream.render.text.styles import TextContext
from airflow_nextpdf_stream.render.text.typefaces import Shown

Measured = tuple[bytes, int]
"""Operators, and their height or width."""

_MOST, _LONGEST = 256, 200


class Recent:
    def __init__(self, make: Callable[[str, TextContext], Measured]) -> None:
        self._make = make
        self._common: dict[str, Measured] = {}
        """Those of common characters, which are the same in every document."""
        self._others: dict[tuple[str, str, bool], tuple[Measured, list[Shown]]] = {}

    def get(self, text: str, context: TextContext) -> Measured:
        if made := self._common.get(text):
            return made
        subsets = context.subsets
        key = text.noted if type(text) is Joined else text, context.language, context.right_to_left
        if known := self._others.get(key):
            (operators, size), notes = known
            return subsets.again(operators, notes), size
        shown: list[Shown] = []
        outer, subsets.shown = subsets.shown, shown
        made = self._make(text, context)
        subsets.shown = outer
        if outer is not None:
            outer += shown
        if len(text) <= _LONGEST and None not in shown:
            if len(self._common) + len(self._others) == _MOST:
                self._common.clear()
                self._others.clear()
            if shown:
                self._others[key] = made, shown
            else:
                self._common[text] = made
        return made
