"""QR and bar codes, as rectangles."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from airflow_nextpdf_stream.render.data.fields import BadValueError, shown

SYMBOLOGIES = {
    "code128": "Code128", "code39": "Code39", "ean13": "EAN13", "ean8": "EAN8", "upca": "UPCA", "itf": "ITF",
    "datamatrix": "DataMatrix", "aztec": "Aztec", "pdf417": "PDF417",
}  # fmt: skip
_MATRICES = ("qr", "datamatrix", "aztec", "pdf417")
# The encoder would pad or change the case of anything else, and the code would then say something else.
_ACCEPTED = {
    "code39": (r"[0-9A-Z .$/+%-]+", "capital letters, digits and - . $ / + %"),
    "ean13": (r"[0-9]{12,13}", "12 digits, or 13 with the check digit"),
    "ean8": (r"[0-9]{7,8}", "7 digits, or 8 with the check digit"),
    "upca": (r"[0-9]{11,12}", "11 digits, or 12 with the check digit"),
    "itf": (r"(?:[0-9]{2})+", "an even number of digits"),
}
_STRETCH = 10
"""A matrix is drawn this many modules at a time, since those come again and again."""
_DARK = re.compile(b"\0+")


class Symbol(NamedTuple):
    columns: int
    rows: int
    """1 for a linear code, which may be of any height."""
    operators: bytes
    """One unit a module, with y growing downwards."""


@lru_cache(maxsize=64)
def symbol(kind: str, text: str, correction: str = "M") -> Symbol:
    import zxingcpp

    pattern, wanted = _ACCEPTED.get(kind, (".*", ""))
    problem = f"{shown(text)} cannot be written as {kind}"
    if not re.fullmatch(pattern, text, re.DOTALL):
        raise BadValueError(problem, text, f"it takes {wanted}")
    try:
        if kind == "qr":
            # Bare UTF-8, with no marker of the character set, is what payment codes specify and phones expect.
            content = text if text.isascii() else text.encode()
            code = zxingcpp.create_barcode(content, zxingcpp.BarcodeFormat.QRCode, ec_level=correction, eci=0)
        else:
            code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, SYMBOLOGIES[kind]))
    except (ValueError, RuntimeError) as error:
        raise BadValueError(problem, text, str(error)) from error
    image = code.to_image(add_quiet_zones=False)
    height, columns = image.shape
    rows = height if kind in _MATRICES else 1
    pixels = bytes(memoryview(image))  # type: ignore[arg-type]
    rectangles, top = [], 0
    starts = range(0, columns, step := _STRETCH if rows > 1 else columns)
    for row, same in groupby([pixels[start : start + columns] for start in range(0, rows * columns, columns)]):
        count = len(list(same))
        bars = b"".join([_bars(start, row[start : start + step]) for start in starts])
        rectangles.append(bars.replace(b"Y", b"%d" % top).replace(b"H", b"%d" % count))
        top += count
    return Symbol(columns, rows, b"".join(rectangles) + b"f")


@lru_cache(maxsize=8192)
def _bars(start: int, pixels: bytes) -> bytes:
    """With letters in place of their top and height. All are filled as one path, so no seam shows where two meet."""
    return b"".join([b"%d Y %d H re\n" % (start + dark.start(), len(dark[0])) for dark in _DARK.finditer(pixels)])
