"""Dates: reading them as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from airflow_nextpdf_stream.core.errors import Wording
from airflow_nextpdf_stream.render.data.amounts import whole
from airflow_nextpdf_stream.render.data.conventions import conventions
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, shown
from airflow_nextpdf_stream.render.data.locales import cldr

_TIME = re.compile(
    r"[T ,]+(?P<hour>\d{1,2}):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?P<half>[AP]M)? ?"
    r"(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"(\d{1,4}) ?([-/.年년 ]) ?(\d{1,2}) ?[-/.月월 ] ?(\d{1,4})[.日일]?").fullmatch
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?").fullmatch
_WORDS = re.compile(r"[^\s\d.,/-]+")
_YEAR = re.compile(r"\d{4}|\d[-/.]\d\d?[-/.]\d").search
_LONGEST = 60


def to_date(value: Any) -> date:
    moment = to_moment(value)
    return moment.date() if isinstance(moment, datetime) else moment


def to_moment(value: Any) -> date | datetime:
    """Read ``value`` as a date with any time of day, or raise an error. Nothing is guessed.

    One that has an offset is moved to the job's time zone, if there is one. One that has none is local already.
    """
    moment = value if isinstance(value, date) else _read(value)
    if isinstance(moment, datetime) and (name := conventions().timezone):
        try:
            return moment.astimezone(ZoneInfo(name)) if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(name))
        except OverflowError:  # 9999-12-31, which databases write for "never".
            return moment
    return moment


def looks_like_date(value: object) -> bool:
    """Say whether ``value`` is a date or is spelled like one, even ambiguously."""
    if not isinstance(value, str) or len(value) > _LONGEST or not _YEAR(value):
        return isinstance(value, date)
    day = _TIME.sub("", value.strip())
    return bool(_NUMERIC(day)) or (len(_WORDS.findall(day)) <= 4 and _by_month_name(day) is not None)


def _read(value: Any) -> date | datetime:
    if isinstance(value, Absent):
        value.fail()
    if isinstance(value, (str, int, Decimal)) and len(text := str(value).strip()) <= _LONGEST:
        try:
            return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            clock = _TIME.search(text)
        with suppress(ValueError):
            day = _typed(text[: clock.start()] if clock else text, value)
            return datetime.combine(day, _time_of_day(clock, value)) if clock else day
        if _SERIAL(text):  # Workbooks count from 1900 or from 1904, and the number does not say which.
            advice = "format the column as dates and save it again, or write it like 2026-07-03"
            raise BadValueError("$value is not a date but may be a spreadsheet's day number", value, advice)
    problem = Wording("$value is not a date", value=shown(value or ""))
    raise BadValueError(problem, value, "write it like 2026-07-03" + ", or set `locale`" * (not conventions().locale))


def _day(year: int, month: int, day: int, value: object) -> date:
    try:
        return date(year, month, day)
    except ValueError:
        raise BadValueError("$value is not a date", value, "the calendar has no such day, so correct it") from None


def _time_of_day(clock: re.Match[str], value: object) -> time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"].upper() == "PM")
    offset = clock["offset"] or ("Z" if clock["utc"] else "")
    try:
        return time.fromisoformat(f"{hour:02}:{clock['rest']}{offset}")
    except ValueError:
        raise BadValueError("$value is not a date", value, "there is no such time of day, so correct it") from None


def _typed(text: str, value: object) -> date:
    if match := _NUMERIC(text):
        first, separator, second, last = match.groups()
        if len(first) == 4:
            return _day(int(first), int(second), int(last), value)
        if len(last) != 4:
            raise BadValueError("the year of $value is ambiguous", value, "write it with four digits")
        day, month = int(first), int(second)
        if month > 12 or (day <= 12 and day != month and not _day_comes_first(value, separator)):
            day, month = month, day
        return _day(int(last), month, day, value)
    if named := _by_month_name(text):
        month, day_digits, year = named
        if len(year) != 4:
            raise BadValueError("the year of $value is ambiguous", value, "write it with four digits")
        return _day(int(year), month, int(day_digits), value)
    raise ValueError(text)


def _by_month_name(text: str) -> tuple[int, str, str] | None:
    """Return the month, and the digits of the day and of the year."""
    words, numbers = _WORDS.findall(text.lower()), sorted(re.findall(r"\d+", text), key=len)
    for locale in (conventions().locale, "en") if len(numbers) == 2 and len(numbers[0]) <= 2 else ():
        names = _month_names(locale)
        # The last one, since Spanish and French weekdays come first and one of them is "mar".
        if months := [names[word] for word in words if word in names]:
            return months[-1], numbers[0], numbers[1]
    return None


def _day_comes_first(value: object, separator: str) -> bool:
    if locale := conventions().locale:
        pattern = cldr(locale).date_formats["short"].pattern
        if pattern.index("d") < pattern.index("M"):
            return True
        # Those who write the month first do not use dots, and those who write the year first give no clue.
        if pattern.index("M") < pattern.index("y") and separator != ".":
            return False
    advice = "set `locale` to that of the data, such as en-US or en-GB, or write it like 2026-07-03"
    raise BadValueError("day and month of $value could be either way round", value, advice)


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


def add_days(value: Any, days: Any) -> date:
    try:
        day = to_date(value)
    except BadValueError as error:
        error.of_operand(0, "value")
        raise
    try:
        return day + timedelta(days=whole(days))
    except OverflowError:
        beyond = BadValueError("$value days lead out of the calendar", days, "correct the number")
        raise beyond.of_operand(1, "days") from None
    except BadValueError as error:
        error.of_operand(1, "days")
        raise
