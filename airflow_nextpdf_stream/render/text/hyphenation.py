"""Soft hyphens wherever a language's patterns allow a word to break."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pyphen

# Not a part of an address or an id, nor a word that has soft hyphens of its own.
_WORD = re.compile(r"(?<![\w@/.\xad])[^\W\d_]{6,60}(?![\w@\xad]|[.:]\S)")


def hyphenated(text: str, language: str) -> str:
    return _WORD.sub(lambda word: _word(word[0], language), text) if _patterns(language) else text


@lru_cache(maxsize=8192)
def _word(word: str, language: str) -> str:
    # A break that changes the spelling has data.
    cuts = [] if word.isupper() else [int(cut) for cut in _patterns(language).positions(word) if not cut.data]
    return "\xad".join(word[start:end] for start, end in pairwise([0, *cuts, len(word)]))


@lru_cache(maxsize=64)
def _patterns(language: str) -> Any:
    name = pyphen.language_fallback(language)
    return name and pyphen.Pyphen(lang=name, left=2, right=3)
