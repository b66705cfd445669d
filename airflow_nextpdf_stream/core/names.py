"""Field names, which the header of a spreadsheet spells in its own way."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_SPACING = re.compile(r"[\s_]+")
_MOST_CACHED_CHARACTERS = 4096


def folded(name: str) -> str:
    """A name without its letter case and spacing: ``Invoice No``, ``invoice_no`` and ``invoiceNo`` are one name."""
    return _folded(name) if len(name) < 100 else _folded.__wrapped__(name)


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def spellings(name: str, among: Iterable[str]) -> tuple[str, ...]:
    """Those of these names that spell this one. Records have the same fields over and over, so answers are kept."""
    names = tuple(among)
    small = len(name) + len(names) + len("".join(names)) <= _MOST_CACHED_CHARACTERS
    return (_spellings if small else _spellings.__wrapped__)(name, names)


@lru_cache(maxsize=1024)
def _spellings(name: str, names: tuple[str, ...]) -> tuple[str, ...]:
    wanted = folded(name)
    return tuple(other for other in names if folded(other) == wanted)
