"""Tells a table's rows of totals and subtotals from its data."""

import re
from collections import deque
from collections.abc import Collection
from decimal import Decimal
from enum import IntEnum
from itertools import compress

_WORDS = (
    r"(?:grand |sub[- ]?|sous-)?tota(?:ls?|le|al|lt)(?: général| general| geral| complessivo)?|eindtotaal|sum|summa"
    r"|(?:gesamt|zwischen|end|rechnungs)?summe|(?:gesamt|teil)?ergebnis|gesamt(?:betrag)?|del(?:summa|sum)|suma|razem"
    r"|celkem|i alt|yhteensä|összesen|toplam|σύνολο|итого?|всего|[合小総总][計计]|集計|汇总"
)
_HAS_WORD = re.compile(rf"\b(?:{_WORDS})\b").search
_STEMS = "tota|sum|ergeb|gesam|razem|celkem|i al|yhteensä|össz|toplam|σύνολο|итог|всего|計|计|汇总"
"""Each of the words has one of these. They end in few different letters, so a search for their ends seldom stops."""
_MAY_HAVE_WORD = re.compile("|".join(f"{stem[-1]}(?<={stem})" for stem in _STEMS.split("|"))).search
"""This is asked of every row, and is several times as quick as ``_HAS_WORD``."""
_STATISTICS = (
    "count|average|std ?devp?|anzahl|mittelwert|durchschnitt|moyenne|promedio|conteggio|contagem|média|aantal"
    "|gemiddelde|antal|medel|średnia|průměr|количество|среднее|平均值?|计数|計數|個数"
)
_ALSO_NAMES = "max|min|maximum|minimum|product|varp?|nombre|cuenta|media"
_STATISTIC = re.compile(
    rf"(?:(?P<after>.+) )?(?:{_STATISTICS}|(?P<unclear>{_ALSO_NAMES})):?|(?:{_STATISTICS}|nombre|cuenta) (?P<before>.+)"
).fullmatch
"""A spreadsheet's subtotals need not be sums: "North Count", "Moyenne Nord" and "Grand Average"."""
_OF_ALL = frozenset(("grand", "overall", "gesamt", "générale", "general", "generale", "geral"))
_KIND_OF_TOTAL = re.compile(
    r"\b(?:invoice|order|customer|account|amount|due|net|gross|[ie][nx][ck]l(?:uding)?|vat|tax|rechnung|auftrag|kunde"
    r"|netto|brutto|mwst|ust|facture|commande|ht|ttc|factura|fattura|factuur|iva|btw)\b\.?"
)
"""These words say which total it is, and do not make it the name of something else."""
_ONLY_LABEL = re.compile(rf"(?:{_WORDS})[\W\d]*").fullmatch
_PARTIAL = ("sub", "sous", "zwischen", "teil", "小")
_NUMBER = re.compile(
    r"[^\w.,-]{0,3}(?:[a-z]{3} ?)?([-(]?)\W{0,2}?(\d[\d.,' \u00a0]{0,40}+)\W{0,3}(?:[a-z]{3})?"
).fullmatch
_DECIMALS = re.compile(r"[.,](\d{1,2}|\d{4,})\Z").search
_HALF_A_CENT = Decimal("0.005")
_ROWS_KEPT = 200
_SHAPES_KEPT = 1000
_LONGEST_KEPT = 2**14


class Totals(IntEnum):
    NO = 0
    LIKELY = 1
    """Either its label or its numbers are those of a row of totals, but not both."""
    SURE = 2


class TotalsFinder:
    """Is shown each row in turn. A label alone proves little, since a customer or a product may be called Total."""

    def __init__(self) -> None:
        self._above: deque[list[str]] = deque(maxlen=_ROWS_KEPT)
        """The rows since the last row of totals."""
        self._last: list[str] = []
        """The last row of data, since several rows of totals may follow it."""
        self._odds: dict[bytes, int] = {}
        """For each pattern of filled cells, how many more of its rows added up than did not."""

    def judge(self, cells: list[str], text: str, values: Collection[object], is_sum: bool) -> Totals:
        """``values`` are those of the named columns. ``is_sum`` says that a formula in the row adds up its column."""
        verdict = Totals.NO
        if is_sum or _MAY_HAVE_WORD(text.lower()):
            verdict = self._verdict(_plain(cells), None in values, is_sum)
        has_gaps = not all(compress(cells, self._last))  # It leaves empty a cell that the last row fills.
        if not verdict and has_gaps and None in values:
            if _is_statistic(cells, self._last):
                return Totals.LIKELY  # A row with the sum of the same rows may follow.
            verdict = Totals.LIKELY if self._is_subtotal(cells) else Totals.NO
        if verdict:
            self._above.clear()
        elif len(text) < _LONGEST_KEPT:
            self._above.append(cells)
            self._last = cells
        return verdict

    def _verdict(self, cells: list[str], has_empty_cells: bool, is_sum: bool) -> Totals:
        above = _plain(self._last)
        has_gaps = any(upper and not own for upper, own in zip(above, cells, strict=False))
        label = next((cell for cell in cells if len(cell) < 200 and _HAS_WORD(cell)), None)
        if is_sum:
            return Totals.SURE if label or has_gaps or (has_empty_cells and not above) else Totals.NO
        if label is None or not (word := _HAS_WORD(label)):
            return Totals.NO
        rest = (label[: word.start()] + label[word.end() :]).strip(" :-–()")
        if (bare := _KIND_OF_TOTAL.sub("", rest).strip(" :-–()")) != rest and (not bare or bare in above):
            rest = ""
        if label not in above:
            # "North Total" and "Total for North" name a value of the row above, as a spreadsheet's own subtotals do.
            names_group = has_gaps and any(name and name in above for name in (rest, rest.partition(" ")[2]))
            is_telling = names_group or (word[0].startswith(_PARTIAL) and (has_gaps or not rest))
            has_no_news = all(not it or it is label or it in above or _number(it) is not None for it in cells)
            if is_telling or (has_no_news and (has_gaps or not rest)):
                may_sum_one_row = is_telling or (not rest and cells[:1] == above[:1])
                if self._adds_up(cells, least_rows=1 if may_sum_one_row else 2):
                    return Totals.SURE
                if is_telling or (has_gaps and not rest):
                    return Totals.LIKELY
        return Totals.LIKELY if has_empty_cells and _ONLY_LABEL(" ".join(cells).strip()) else Totals.NO

    def _adds_up(self, cells: list[str], least_rows: int) -> bool:
        """Says whether the row's last number is the sum of some of the rows just above it."""
        numbers = [(column, number) for column, number in enumerate(map(_number, cells)) if number]
        for column, wanted in numbers[-1:]:
            total = Decimal(0)
            for count, row in enumerate(reversed(self._above), 1):
                total += _number("".join(row[column : column + 1]).strip().lower()) or 0
                if count >= least_rows and abs(total - wanted) < _HALF_A_CENT:
                    return True
        return False

    def _is_subtotal(self, cells: list[str]) -> bool:
        """A line with an empty note may add up by chance, but then most other rows with those empty cells do not."""
        adds_up = self._has_no_new_text(cells) and self._is_bare_sum(_plain(cells))
        shape = bytes(map(bool, map(str.strip, cells)))
        odds = self._odds.get(shape, 0) + (1 if adds_up else -1)
        if shape in self._odds or len(self._odds) < _SHAPES_KEPT:
            self._odds[shape] = odds
        return adds_up and odds >= 0

    def _has_no_new_text(self, cells: list[str]) -> bool:
        """Most rows of data have a text that the row above lacks, and need no closer look."""
        for own, upper in zip(cells, self._last, strict=False):
            if own != upper and _is_text(own) and own.strip().lower() != upper.strip().lower():
                return False
        return True

    def _is_bare_sum(self, cells: list[str]) -> bool:
        """Says whether the row leaves empty what the rows just above it all fill, and only repeats or adds up the rest.

        A pasted subtotal may also have a quantity of 1.
        """
        own = {column: _number(cell) for column, cell in enumerate(cells) if cell}
        gaps, same = set(range(len(cells))) - own.keys(), set(own)
        sums = {column: Decimal(0) for column, number in own.items() if number}
        for count, row in enumerate(map(_plain, reversed(self._above)), 1):
            row += [""] * (len(cells) - len(row))
            gaps = {column for column in gaps if row[column]}
            same = {column for column in same if row[column] == cells[column]}
            if not (gaps and sums) or any(own[column] is None for column in own.keys() - same):
                return False
            for column in sums:
                sums[column] += _number(row[column]) or 0
            rounding = _HALF_A_CENT * count
            summed = {column for column, total in sums.items() if abs(total - (own[column] or 0)) <= rounding}
            if not summed or any(own[column] != 1 for column in own.keys() - same - summed):
                continue
            if count > 1 and summed - same and (same or not cells[0]):
                return True
            # The sum of one row repeats it. So does a second line of the same goods, but that still names them.
            last_text = max((column for column in own if own[column] is None), default=-1)
            if count == 1 and any(last_text < at < max(summed) and _number(row[at]) is None for at in gaps):
                return cells[0] in ("", row[0])
        return False


def _is_statistic(cells: list[str], above: list[str]) -> bool:
    """Says whether the row has only numbers, and a label such as "North Count" below "North"."""
    texts = filter(_is_text, cells)
    if not (text := next(texts, None)) or any(texts):
        return False
    cells, above, column = _plain(cells), _plain(above), cells.index(text)
    label = cells[column]
    if len(label) > 200 or not (found := _STATISTIC(label)):
        return False
    group, is_first = found["after"] or found["before"], not any(cells[:column])
    if group is None:
        return is_first and not found["unclear"]
    return (group in _OF_ALL or group in above) and (is_first or not found["unclear"])


def _plain(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _is_text(cell: str) -> bool:
    return bool(plain := cell.strip().lower()) and not _NUMBER(plain)


def _number(cell: str) -> Decimal | None:
    """Reads an amount roughly, which is enough to see whether a column adds up."""
    if not (found := _NUMBER(cell)):
        return None
    decimals = _DECIMALS(digits := found[2].strip())
    number = Decimal("".join(filter(str.isdecimal, digits))).scaleb(-len(decimals[1]) if decimals else 0)
    return -number if found[1] else number


def is_totals_label(text: str) -> bool:
    return bool(_HAS_WORD(text.lower()) or _STATISTIC(text.lower()))
