"""What a template has made of one job's fields, and which names are so alike that one must be a slip."""

import re
import unicodedata
from functools import lru_cache

import msgspec

Path = tuple[str, ...]
"""The names that lead to a field. All the items of a list share one: ``("lines", "price")``."""


class FieldUse(msgspec.Struct, frozen=True, omit_defaults=True):
    """It holds names, and never a value."""

    given: frozenset[Path] = frozenset()
    unused: frozenset[Path] = frozenset()
    tested: frozenset[tuple[Path, str]] = frozenset()
    """The names that the template has asked for in vain, each with the file and line that did."""
    optional: frozenset[Path] = frozenset()
    """Other names that the data lacks, and that few jobs have: those of a built-in template, or of a form.

    Only an unused field can be a slip for one of them, so those of an object with no unused field are left out.
    """
    unknown: str = ""
    """Why it cannot be told which fields were used, if it cannot."""


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_DOUBLED = re.compile(r"([^\W\d])\1+")
_LONGEST = 100
_OTHER_WORDS = (("country", "county"), ("contract", "contact"), ("charge", "change"))
"""Common names of fields that are one letter apart."""


def is_near_miss(one: str, other: str, *, both_in_use: bool = False) -> bool:
    """Say whether two names are the same but for accents, punctuation, doubled letters or one slip of the hand.

    Names that people tell apart on purpose are not: ``address1`` and ``address2``, ``startDate`` and ``startRate``,
    ``gst`` and ``cgst``. If a template has ``both_in_use``, nor are ``discount`` and ``discounts``, or short names.
    """
    (short, short_starts), (long, long_starts) = sorted((_letters(one), _letters(other)), key=lambda it: len(it[0]))
    if len(long) < 4 + both_in_use or not (short and max(len(one), len(other)) <= _LONGEST):
        return short == long != ""
    if _DOUBLED.sub(r"\1", short) == _DOUBLED.sub(r"\1", long):
        return True
    if any(word in (short, long)[at] and twin in (long, short)[at] for word, twin in _OTHER_WORDS for at in (0, 1)):
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if any(map(str.isdigit, short[at : at + 1] + long[at : at + 1])):
        return False
    if len(short) < len(long):
        is_plural = long[at] == "s" and (at + 1 == len(long) or at + 1 in long_starts)
        is_prefix = at in long_starts and (len(long) < 7 or at + 1 == len(long) or at + 1 in long_starts)
        return short[at:] == long[at + 1 :] and not is_prefix and not (is_plural and both_in_use)
    if short[at + 1 :] == long[at + 1 :]:
        return len(long) > 5 and at not in short_starts | long_starts
    return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]


@lru_cache(maxsize=4096)
def _letters(name: str) -> tuple[str, frozenset[int]]:
    """Return a name's bare letters and digits, and the positions at which its words start."""
    letters, starts = "", set()
    bare = "".join(each for each in unicodedata.normalize("NFKD", name[:_LONGEST]) if not "\u0300" <= each <= "\u036f")
    for word in _WORD.findall(bare):
        starts.add(len(letters))
        letters += word.casefold()
    return letters, frozenset(starts)
