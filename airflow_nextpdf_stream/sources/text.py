"""A file's text, in pieces of bounded size."""

import io
import re
from collections.abc import Generator
from functools import partial
from typing import IO

from airflow_nextpdf_stream.core.errors import SourceError

PIECE_CHARACTERS = 2**18
BOM = "\ufeff"

_UNDECODED = re.compile(r"[\udc80-\udcff]")
_WIDE = re.compile(r"(?:\udcff\udcfe|\udcfe\udcff)?\0{0,3}(?:[^\0]\0{1,3}[^\0]\0|[\n{\[]\0{1,3}\Z)")
"""How UTF-16 and UTF-32 look when they are read as UTF-8."""


def read_pieces(file: IO[bytes], name: str, encoding: str) -> Generator[str]:
    """The lines, each ending in ``\\n`` however it was saved. A long line comes as several pieces.

    Bytes that are not of the encoding become lone surrogates, which ``is_undecoded`` finds.
    """
    with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
        text._CHUNK_SIZE = 2**16  # type: ignore[attr-defined]  # A seventh faster than its own 8 KiB.
        try:
            piece = text.readline(PIECE_CHARACTERS)
            if _WIDE.match(piece):
                raise wrong_encoding(name, encoding)
            if piece := piece.removeprefix(BOM):
                yield piece
                yield from iter(partial(text.readline, PIECE_CHARACTERS), "")
        except UnicodeError:
            raise wrong_encoding(name, encoding) from None


def is_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def wrong_encoding(where: str, encoding: str) -> SourceError:
    return SourceError(f"{where}: {encoding_advice(encoding)}")


def encoding_advice(encoding: str) -> str:
    return (
        f"the text is not {encoding}; set 'encoding' to the file's own, such as cp1252 or utf-16, or save it as UTF-8"
    )
