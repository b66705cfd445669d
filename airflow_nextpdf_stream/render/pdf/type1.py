"""Embedded fonts of one byte a glyph, each glyph with the text that it stands for."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from airflow_nextpdf_stream.render.pdf import cff
from airflow_nextpdf_stream.render.pdf.objects import PdfObject, Resource, deflated_stream, raw_stream

CODES = bytes(code for code in range(32, 256) if code not in b"()\\")
"""The codes of a font's glyphs, in order. None needs escaping in a string. 32 is for the space, which ``Tw`` widens."""

_CMAP = (
    b"/CIDInit/ProcSet findresource begin 12 dict begin begincmap\n"
    b"/CIDSystemInfo<</Registry(Adobe)/Ordering(UCS)/Supplement 0>>def\n/CMapName/Adobe-Identity-UCS def\n"
    b"/CMapType 2 def\n1 begincodespacerange\n<00> <FF>\nendcodespacerange\n"
    b"%bendcmap CMapName currentdict/CMap defineresource pop end end"
)
_DESCRIPTOR = (
    b"/Flags 4/FontBBox[%d %d %d %d]/ItalicAngle 0/Ascent 930/Descent -250/CapHeight 714/StemV 80" % cff.BOUNDS
)
_WORTH_DEFLATING = 4096


class EncodedGlyph(NamedTuple):
    charstring: bytes
    advance: int
    text: bytes
    """UTF-16, in hexadecimal."""


def embed(name: bytes, glyphs: Sequence[EncodedGlyph], *, shared: bool) -> Resource:
    """A font of at most ``len(CODES)`` glyphs. One that is ``shared`` between documents is worth compressing hard."""
    charstrings, advances, texts = zip(*glyphs, strict=True)
    widths, differences, characters = _templates(len(glyphs))
    checksum = zlib.crc32(b"".join(charstrings))
    name = b"%b+%b" % (bytes([65 + (checksum >> shift) % 26 for shift in range(0, 30, 5)]), name)

    def stream(entries: bytes, data: bytes) -> PdfObject:
        if shared or len(data) > _WORTH_DEFLATING:
            return deflated_stream(entries, data, level=9 if shared else 1)
        return raw_stream(entries, data)

    return (
        PdfObject(
            b"<</Type/Font/Subtype/Type1/BaseFont/%b/FirstChar 32/LastChar %d/Widths[%b]/Encoding<</Differences[%b]>>"
            b"/FontDescriptor %%d 0 R/ToUnicode %%d 0 R>>"
            % (name, CODES[len(glyphs) - 1], widths % advances, differences),
            (1, 2),
        ),
        PdfObject(b"<</Type/FontDescriptor/FontName/%b%b/FontFile3 %%d 0 R>>" % (name, _DESCRIPTOR), (3,)),
        stream(b"", characters % texts),
        stream(b"/Subtype/Type1C", cff.program(name, CODES[: len(glyphs)], charstrings)),
    )


@lru_cache(maxsize=len(CODES))
def _templates(count: int) -> tuple[bytes, bytes, bytes]:
    """For a font of ``count`` glyphs: its widths and its ToUnicode map, both to be filled in, and its encoding."""
    codes = CODES[:count]
    widths = b" ".join(b"%d" if code in codes else b"0" for code in range(32, codes[-1] + 1))
    differences = b"".join((b"" if c - 1 in codes else b" %d" % c) + b"/" + cff.glyph_name(c) for c in codes)
    sections = (codes[start : start + 100] for start in range(0, count, 100))
    characters = b"".join(
        b"%d beginbfchar\n%bendbfchar\n" % (len(section), b"".join(b"<%02X> <%%b>\n" % code for code in section))
        for section in sections
    )
    return widths, differences, _CMAP % characters
