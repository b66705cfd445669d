"""Embedded fonts of one byte a glyph, each glyph with the text that it stands for."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from airflow_nextpdf_stream.render.pdf import cff
from airflow_nextpdf_stream.render.pdf.objects import PdfObject, Resource, deflated_stream, raw_stream

CODES = bytes(code for code in range(32, 256) if code not in b"()\\")
"""The codes that glyphs can have. None needs escaping in a string. 32 is for the space, which ``Tw`` widens."""

_CMAP = (
    b"/CIDInit/ProcSet findresource begin 12 dict begin begincmap\n"
    b"/CIDSystemInfo<</Registry(Adobe)/Ordering(UCS)/Supplement 0>>def\n/CMapName/Adobe-Identity-UCS def\n"
    b"/CMapType 2 def\n1 begincodespacerange\n<00><FF>\nendcodespacerange\n"
    b"%bendcmap CMapName currentdict/CMap defineresource pop end end"
)
_DESCRIPTOR = (
    b"/Flags 4/FontBBox[%d %d %d %d]/ItalicAngle 0/Ascent 930/Descent -250/CapHeight 714/StemV 80" % cff.BOUNDS
)
_WORTH_DEFLATING = 8192  # Outlines shrink by only a third, and deflating them costs more than all the rest.
_HEXADECIMAL = [b"%02X" % code for code in range(256)]


class EncodedGlyph(NamedTuple):
    charstring: bytes
    advance: bytes
    """In decimal."""
    text: bytes
    """UTF-16, in hexadecimal."""


def embed(name: bytes, codes: bytes, glyphs: Sequence[EncodedGlyph]) -> Resource:
    """A font in which ``codes``, which ascend, draw ``glyphs``."""
    charstrings, advances, texts = zip(*glyphs, strict=True)
    checksum = zlib.crc32(b"".join(charstrings))
    name = b"%b+%b" % (bytes([65 + (checksum >> shift) % 26 for shift in range(0, 30, 5)]), name)
    widths = [b"0"] * 256
    for code, advance in zip(codes, advances, strict=True):
        widths[code] = advance
    first, last = codes[0], codes[-1]
    differences, characters = _templates(len(codes))
    return (
        PdfObject(
            b"<</Type/Font/Subtype/Type1/BaseFont/%b/FirstChar %d/LastChar %d/Widths[%b]/Encoding<</Differences[%b]>>"
            b"/FontDescriptor %%d 0 R/ToUnicode %%d 0 R>>"
            % (name, first, last, b" ".join(widths[first : last + 1]), differences % tuple(codes)),
            (1, 2),
        ),
        PdfObject(b"<</Type/FontDescriptor/FontName/%b%b/FontFile3 %%d 0 R>>" % (name, _DESCRIPTOR), (3,)),
        _stream(b"", characters % tuple(chain(*zip(map(_HEXADECIMAL.__getitem__, codes), texts, strict=True)))),
        _stream(b"/Subtype/Type1C", cff.program(name, codes, charstrings)),
    )


def _stream(entries: bytes, data: bytes) -> PdfObject:
    return deflated_stream(entries, data, level=2) if len(data) > _WORTH_DEFLATING else raw_stream(entries, data)


@lru_cache(maxsize=len(CODES))
def _templates(count: int) -> tuple[bytes, bytes]:
    """The encoding and the ToUnicode map of a font of ``count`` glyphs, to be filled in."""
    differences = b" ".join(b"%d/" + name for name in cff.GLYPH_NAMES[:count])
    sections = (min(100, count - start) for start in range(0, count, 100))
    return differences, _CMAP % b"".join(b"%d beginbfchar\n%bendbfchar\n" % (n, b"<%b><%b>\n" * n) for n in sections)
