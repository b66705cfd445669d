"""Numbers: reading them as people type them, exact arithmetic, and writing them as a locale does."""

import re
import unicodedata
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

from babel import numbers

from airflow_nextpdf_stream.render.data.conventions import conventions
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, shown
from airflow_nextpdf_stream.render.data.locales import cldr

Number = int | Decimal

EXACT = Context(prec=200, rounding=ROUND_HALF_UP)
"""Wide enough never to round a sum or product of accepted numbers, and out of reach of users' own code."""

_quantize = EXACT.quantize
_LIMIT = 10**30
_PLAIN = re.compile(r"-?(?:0\.\d{1,30}|\d{1,29}(?:\.(?:\d{1,2}|\d{4,30}))?)", re.ASCII).fullmatch
_SCIENTIFIC = re.compile(r"[-+]?\d+(?:[.,]\d+)?[eE][-+]?\d{1,9}").fullmatch
_SIGNED = re.compile(r"\((?P<debit>.+)\)|-(?P<before>.+)|(?P<after>.+)-|\+?(?P<positive>.+)").fullmatch
# Groups of three, or India's groups of two before the last three.
_DIGITS = re.compile(
    r"(?P<whole>\d*|(?!0)\d{1,3}(?P<group>[., '])(?:(?:\d{3}(?P=group))*|(?:\d{2}(?P=group))*)\d{3})"
    r"(?:(?!(?P=group))[.,](?P<fraction>\d+))?"
).fullmatch
_EITHER_WAY = re.compile(r"(?!0)\d{1,3}([.,])\d{3}").fullmatch
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009’٫٬－．，", "--   '.'-.,", "\u200e\u200f\u061c")


def to_number(value: Any) -> Number:
    """``value`` as an exact number, or an error: never a guess."""
    kind = type(value)
    if kind is Decimal:
        if value.is_finite() and -60 <= value.adjusted() < 30:
            return value  # type: ignore[no-any-return]
    elif kind is int:
        if -_LIMIT < value < _LIMIT:
            return value  # type: ignore[no-any-return]
    elif isinstance(value, str):
        return Decimal(value) if _PLAIN(value) else _typed(value)
    elif kind is float:
        return to_number(Decimal(repr(value)))
    elif kind is bool:
        return int(value)
    elif kind is Absent:
        value.fail()
    else:
        raise _not_a_number(value)
    raise _out_of_range(value)


def looks_like_number(value: object) -> bool:
    """Whether ``value`` is a number or is spelled like one, even ambiguously."""
    if isinstance(value, str):
        return _PLAIN(value) is not None or _parts(value) is not None
    return isinstance(value, (int, Decimal, float))


def _parts(text: str) -> tuple[str, str, bool] | None:
    """The sign, the digits with their separators, and whether it is a percentage."""
    if len(text) > 100:
        return None
    bare = "".join(c for c in text.translate(_TYPOGRAPHY) if unicodedata.category(c) != "Sc").strip()
    percent = bare.endswith("%")
    signed = _SIGNED(bare.removesuffix("%").strip())
    if not signed or not signed.lastgroup:
        return None
    digits = signed[signed.lastgroup].strip()
    if not digits or not (_DIGITS(digits) or _SCIENTIFIC(digits)):
        return None
    return "" if signed.lastgroup == "positive" else "-", digits, percent


def _typed(text: str) -> Number:
    parts = _parts(text)
    if parts is None:
        raise _not_a_number(text)
    sign, digits, percent = parts
    if either_way := _EITHER_WAY(digits):
        digits = _settle(text, digits, either_way[1])
    elif match := _DIGITS(digits):
        digits = f"{match['whole'].replace(match['group'] or ' ', '') or 0}.{match['fraction'] or ''}"
    number = Decimal(sign + digits.replace(",", "."))
    if not -58 <= number.adjusted() < 30:
        raise _out_of_range(text)
    return number.scaleb(-2, EXACT) if percent else number


def _settle(text: str, digits: str, separator: str) -> str:
    """Decide whether the one separator of ``1,234`` or ``1.234`` marks thousands or decimals."""
    locale = conventions().locale
    decimal, group = _symbols(locale)
    whole, fraction = digits.replace(separator, ""), digits.replace(separator, ".")
    problem = f"{shown(text)} could mean {whole} or {whole[:-3]} and {whole[-3:]} thousandths"
    if not locale and separator == "." and not conventions().from_spreadsheet:
        return fraction
    if not locale or (separator == "," and "," not in (decimal, group)):
        raise BadValueError(problem, text, "set `locale` to that of the data, such as en-US or de-DE")
    if separator == ".":
        # Databases write a decimal point whatever the reader's language, so a German locale does not settle it.
        if group == ".":
            advice = f"under the `locale` {locale}, write it as {whole} or {digits.replace('.', ',')}, or as a number"
            raise BadValueError(problem, text, advice)
        return fraction
    return fraction if decimal == "," else whole


def _not_a_number(value: object) -> BadValueError:
    if value is None or value == "":
        return BadValueError("a number is needed, but the value is empty", None, "fill it in, or use `| default(0)`")
    return BadValueError(f"{shown(value)} is not a number", value, "write it like 1234.50")


def _out_of_range(value: object) -> BadValueError:
    what = "a number" if isinstance(value, int) else shown(value)
    return BadValueError(f"{what} is out of range", value, "numbers are finite, with up to 30 digits before the point")


def rounded(value: Any, decimals: int = 0) -> Decimal:
    """Rounded half up, which is away from zero."""
    return EXACT.quantize(to_number(value), _unit(decimals))


@lru_cache(maxsize=64)
def _unit(decimals: int) -> Decimal:
    return Decimal((0, (1,), -decimals))


@lru_cache(maxsize=256)
def minor_unit(currency: str) -> Decimal:
    """0.01 for EUR, 1 for JPY, 0.001 for KWD."""
    return _unit(numbers.get_currency_precision(_currency_code(currency)))


def _currency_code(currency: object) -> str:
    code = str(currency).strip().upper()
    if not numbers.is_currency(code):
        raise BadValueError(f"{shown(currency or '')} is not a currency", currency, "use its ISO 4217 code, like EUR")
    return code


@lru_cache(maxsize=256)
def _symbols(locale: str) -> tuple[str, str]:
    return numbers.get_decimal_symbol(cldr(locale)), numbers.get_group_symbol(cldr(locale))


@lru_cache(maxsize=1024)
def _writer(locale: str, style: str, currency: str | None = None) -> Callable[[Number], str]:
    """Writes a number with the decimals that it has. Babel is asked once: each call to it costs ten of these."""
    data = cldr(locale)
    patterns = {"number": data.decimal_formats, "percent": data.percent_formats}
    pattern = data.currency_formats["standard"] if style == "money" else patterns[style][None]
    symbol = numbers.get_currency_symbol(_currency_code(currency), data) if style == "money" else ""
    minus = numbers.get_minus_sign_symbol(data)
    decimal, group = _symbols(locale)
    if style == "money":
        symbols = data.number_symbols["latn"]
        decimal, group = symbols.get("currencyDecimal", decimal), symbols.get("currencyGroup", group)

    def affixes(negative: bool) -> tuple[str, str]:
        before, after = (part[negative].replace("-", minus) for part in (pattern.prefix, pattern.suffix))
        # CLDR's currency spacing: "CHF 5.00", but "$5.00".
        before += "\u00a0" * (before.endswith("¤") and symbol[-1].isalpha())
        after = "\u00a0" * (after.startswith("¤") and symbol[0].isalpha()) + after
        return before.replace("¤", symbol), after.replace("¤", symbol)

    (before, after), (minus_before, minus_after) = affixes(False), affixes(True)
    groups = re.compile(rf"\B(?=(?:\d{{{2 if pattern.grouping == (3, 2) else 3}}})+$)").sub

    def write(number: Number) -> str:
        digits = str(number)
        if "E" in digits:
            digits = format(number, "f")
        whole, point, fraction = digits.lstrip("-").partition(".")
        if len(whole) > 3:
            head = whole[:-3]
            whole = f"{groups(group, head) if len(head) > 2 else head}{group}{whole[-3:]}"
        if digits[0] == "-" and number:
            return f"{minus_before}{whole}{point and decimal}{fraction}{minus_after}"
        return f"{before}{whole}{point and decimal}{fraction}{after}"

    return write


def money(value: Any, currency: str, exact: bool = False) -> str:
    """An amount in the currency's minor unit. ``exact`` keeps further decimals, as a unit price needs."""
    if value is None:
        return ""
    if type(currency) is not str:
        currency = _currency_code(currency)
    number = to_number(value)
    amount = _quantize(number, minor_unit(currency))
    return _writer(conventions().locale, "money", currency)(
        EXACT.normalize(number) if exact and amount != number else amount
    )


def number(value: Any, decimals: int | None = None) -> str:
    """A number with exactly ``decimals`` decimals, or with as many as it needs."""
    if type(value) is int and decimals is None and 0 <= value < 1000:  # Most quantities, and alike in every locale.
        return str(value)
    return "" if value is None else _writer(conventions().locale, "number")(_with_decimals(value, decimals))


def percent(value: Any, decimals: int | None = None) -> str:
    """0.19 as 19%."""
    if value is None:
        return ""
    return _writer(conventions().locale, "percent")(_with_decimals(EXACT.multiply(to_number(value), 100), decimals))


def _with_decimals(value: Any, decimals: int | None) -> Number:
    if decimals is not None:
        return rounded(value, decimals)
    exact = to_number(value)
    return exact if type(exact) is int else EXACT.normalize(exact)
