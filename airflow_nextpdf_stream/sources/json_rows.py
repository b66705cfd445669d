"""Python values as JSON, so that a row gives the same job whether it came from a file, a query or a generator."""

import math
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec

from airflow_nextpdf_stream.core.errors import RenderManifestError, SettingsError
from airflow_nextpdf_stream.core.manifest import not_readable

_FINITE = frozenset((type(None), str, int, bool, Decimal, date, datetime))


def to_json(value: object) -> bytes:
    """Dates become ISO text, and a float NaN, which is how data frames say "missing", becomes null."""
    try:
        text = _encode(value)
    except RecursionError:
        raise RenderManifestError("the record is nested too deeply") from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise RenderManifestError(f"not a valid record: {error}") from None
    # msgspec writes an infinity as null too, which would print as nothing.
    if b"null" in text and _has_infinity(value):
        raise RenderManifestError("the record has an infinite number; give a finite one, or None")
    return text


def parse_row(text: str | bytes) -> dict[str, Any]:
    try:
        return _decode_row(text)
    except RecursionError:
        raise RenderManifestError("the record is nested too deeply") from None
    except (ValueError, ArithmeticError) as error:
        raise not_readable("not a valid row", error) from None


def json_object(text: str, name: str) -> dict[str, Any]:
    """A setting that is given as JSON."""
    problem = f"{name} must be one JSON object"
    try:
        return _decode_row(text)
    except RecursionError:
        raise SettingsError(f"{problem}: it is nested too deeply") from None
    except (ValueError, ArithmeticError) as error:
        raise SettingsError(f"{problem}: {error}") from None


def _has_infinity(value: object) -> bool:
    owners: list[Iterable[object]] = [[value]]
    for items in owners:
        for item in items:
            if type(item) in _FINITE:
                continue
            if isinstance(item, float):
                if math.isinf(item):
                    return True
            elif isinstance(item, (list, tuple)):
                owners.append(item)
            elif isinstance(item, (dict, Mapping)):
                owners.append(item.values())
    return False


def _plain(value: Any) -> object:
    """What msgspec does not know: database rows, and the types of pendulum, pandas and NumPy."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None  # pandas' "not a time" differs from itself.
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"it holds a {type(value).__name__}; convert that to text, a number, a date, a list or a dict")


_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain).encode
_decode_row = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
