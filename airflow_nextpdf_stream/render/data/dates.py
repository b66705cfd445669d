"""Dates: reading them as people type them, and writing them as a locale does."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

from airflow_nextpdf_stream.render.data.amounts import to_number
from airflow_nextpdf_stream.render.data.conventions import conventions
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, shown
from airflow_nextpdf_stream.render.data.locales import cldr

_TIME = re.compile(r"[T ,]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M)? ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)?$", re.I)
_NUMERIC = re.compile(r"(\d{1,4}) ?([-/.年년 ]) ?(\d{1,2}) ?[-/.月월 ] ?(\d{1,4})[.日일]?").fullmatch
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?").fullmatch
_WORDS = re.compile(r"[^\s\d.,/-]+")
_STYLES = ("short", "medium", "long", "full")


def to_date(value: Any) -> date:
    """``value`` as a date, or an error: never a guess. A date-time gives the day it names, in its own time zone."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    if isinstance(value, Absent):
        value.fail()
    if isinstance(value, (str, int)) and len(text := str(value).strip()) <= 60:
        with suppress(ValueError):
            return datetime.fromisoformat(text).date()
        with suppress(ValueError):
            return _typed(_TIME.sub("", text), value)
        if _SERIAL(text):  # Workbooks count from 1900 or from 1904, and the number does not say which.
            advice = "format the column as dates and save it again, or write it like 2026-07-03"
            raise BadValueError(f"{shown(value)} is not a date but may be a spreadsheet's day number", value, advice)
    raise BadValueError(f"{shown(value or '')} is not a date", value, "write it like 2026-07-03, or set `locale`")


def _typed(text: str, value: object) -> date:
    if match := _NUMERIC(text):
        first, separator, second, last = match.groups()
        if len(first) == 4:
            return date(int(first), int(second), int(last))
        if len(last) != 4:
            raise BadValueError(f"the year of {shown(value)} is ambiguous", value, "write it with four digits")
        day, month = int(first), int(second)
        if month > 12 or (day <= 12 and day != month and not _day_comes_first(value, separator)):
            day, month = month, day
        return date(int(last), month, day)
    words = _WORDS.findall(text.lower())
    for locale in (conventions().locale, "en"):
        names = _month_names(locale)
        # The last one, since Spanish and French weekdays come first and one of them is "mar".
        if months := [names[word] for word in words if word in names]:
            day_digits, year = sorted(re.findall(r"\d+", text), key=len)
            if len(year) != 4:
                raise BadValueError(f"the year of {shown(value)} is ambiguous", value, "write it with four digits")
            return date(int(year), months[-1], int(day_digits))
    raise ValueError(text)


def _day_comes_first(value: object, separator: str) -> bool:
    if locale := conventions().locale:
        pattern = cldr(locale).date_formats["short"].pattern
        if pattern.index("d") < pattern.index("M"):
            return True
        # Those who write the month first do not use dots, and those who write the year first give no clue.
        if pattern.index("M") < pattern.index("y") and separator != ".":
            return False
    advice = "set `locale` to that of the data, such as en-US or en-GB, or write it like 2026-07-03"
    raise BadValueError(f"day and month of {shown(value)} could be either way round", value, advice)


@lru_cache(maxsize=64)
def _month_names(locale: str) -> dict[str, int]:
    months = cldr(locale).months
    names = {
        name.lower().rstrip("."): month
        for context in ("format", "stand-alone")
        for width in ("abbreviated", "wide")
        for month, name in months[context][width].items()
    }
    return {"sept": 9, **names}


def write_date(value: Any, style: str = "medium") -> str:
    """A date in one of the locale's styles (short, medium, long, full) or by a CLDR pattern (``MMMM y``)."""
    return "" if value is None else _written(to_date(value), style, conventions().locale)


@lru_cache(maxsize=4096)
def _written(day: date, style: str, locale: str) -> str:
    from babel.dates import format_date

    if "%" in style:
        raise BadValueError(f"{shown(style)} is not a date style", None, f"use {', '.join(_STYLES)} or like 'dd.MM.y'")
    return format_date(day, style, cldr(locale))


def add_days(value: Any, days: Any) -> date:
    return to_date(value) + timedelta(days=int(to_number(days)))
