"""What printing, testing, comparing and calculating do with job data, where numbers often arrive as strings."""

import operator
import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from airflow_nextpdf_stream.render.data.amounts import EXACT, Number, looks_like_number, to_number
from airflow_nextpdf_stream.render.data.dates import to_date
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, shown

_QUOTIENT = Context(prec=28, rounding=ROUND_HALF_UP)
# In capitals: FALSE as Excel saves it in German, French, Spanish, Italian, Portuguese and Dutch. "f" is PostgreSQL's.
_FALSE = re.compile(
    r"\s*(?:(?i:false|nein)|FALSCH|FAUX|FALSO|ONWAAR|[Nn]o|-?0+(?:[.,]0+)?|(?P<unclear>NO|[Nnf])|)\s*"
).fullmatch
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}").fullmatch


def to_text(value: Any) -> str:
    """What ``{{ value }}`` prints. Null is nothing, and a list is one item a line."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (Decimal, float)):
        return format(to_number(value), "f")
    if isinstance(value, (list, tuple)):
        return "\n".join([to_text(item) for item in value if item is not None])
    if isinstance(value, Mapping):
        names = ", ".join(str(name)[:30] for name in list(value)[:5])
        raise BadValueError("an object cannot be printed", None, f"print one of its fields ({names})")
    if hasattr(value, "__next__"):
        return to_text(list(value))
    return str(value)


def is_true(value: Any) -> bool:
    """What ``if`` tests. A spreadsheet's ``0``, ``FALSE`` and ``No`` are as false as JSON's ``false``."""
    if type(value) is not str:
        return bool(value)
    false = len(value) < 40 and _FALSE(value)
    if false and false["unclear"]:  # Also Norway, a compass point or an initial.
        advice = "write it as FALSE, or have the template compare it, as in `paid == 'Y'` or `country | length`"
        raise BadValueError(f"{shown(value)} could mean no or be a text", value, advice)
    return not false


def _arithmetic(whole: Callable[[int, int], int], exact: Callable[[Number, Number], Decimal]) -> Callable[..., Any]:
    def calculate(left: Any, right: Any) -> Any:
        if whole is operator.add and isinstance(left, list) and isinstance(right, list):
            return left + right
        left, right = to_number(left), to_number(right)
        return whole(left, right) if type(left) is int and type(right) is int else exact(left, right)

    return calculate


def _divide(left: Any, right: Any) -> Decimal:
    if not (divisor := to_number(right)):
        raise ZeroDivisionError("division by zero")
    return _QUOTIENT.divide(to_number(left), divisor)


def _power(left: Any, right: Any) -> Number:
    return to_number(_QUOTIENT.power(to_number(left), to_number(right)))


def _remainder(left: Number, right: Number) -> Decimal:
    return EXACT.subtract(left, EXACT.multiply(_floor_divide(left, right), right))


def _floor_divide(left: Number, right: Number) -> Decimal:
    return EXACT.divide(left, right).to_integral_value("ROUND_FLOOR", EXACT)


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": _arithmetic(operator.add, EXACT.add),
    "-": _arithmetic(operator.sub, EXACT.subtract),
    "*": _arithmetic(operator.mul, EXACT.multiply),
    "/": _divide,
    "//": _arithmetic(operator.floordiv, _floor_divide),
    "%": _arithmetic(operator.mod, _remainder),
    "**": _power,
}


def comparable(values: list[Any]) -> list[Any]:
    """``values`` as numbers or as dates if that is what they all are, so that "9" comes before "10"."""
    if all(map(looks_like_number, values)) or any(isinstance(value, (int, Decimal, float)) for value in values):
        return list(map(to_number, values))
    if any(isinstance(value, date) for value in values) or all(type(v) is str and _DATE(v) for v in values):
        return list(map(to_date, values))
    return values


def equal(left: Any, right: Any) -> bool:
    """Two strings are equal only as text: "007" is not "7". A string equals the number or boolean that it spells."""
    if isinstance(left, str) != isinstance(right, str):
        text, other = (left, right) if isinstance(left, str) else (right, left)
        if isinstance(other, bool):
            return text.strip().lower() in (to_text(other), str(int(other)))
        if looks_like_number(text) and looks_like_number(other):
            return to_number(text) == to_number(other)
    return bool(left == right)


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        if left is None or right is None or type(left) is Absent or type(right) is Absent:
            return False
        return holds(left, right) if type(left) is type(right) is int else holds(*comparable([left, right]))

    return compare


def _is_in(item: Any, container: Any) -> bool:
    if not container or type(item) is Absent:
        return False
    if isinstance(container, (list, tuple)):
        return any(equal(item, other) for other in container)
    return item is not None and (to_text(item) if isinstance(container, str) else item) in container


COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "lt": _ordering(operator.lt),
    "lteq": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "gteq": _ordering(operator.ge),
    "in": _is_in,
    "notin": lambda item, container: not _is_in(item, container),
}
