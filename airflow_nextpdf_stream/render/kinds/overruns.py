"""Finding text that is printed over other text on its line, in a PDF that another program has laid out."""

from collections import defaultdict
from ctypes import c_float
from itertools import pairwise

import pypdfium2
from pypdfium2 import raw

_LEAST_OVERLAP = 1.0
"""In points. Slanted letters reach a little into their neighbours."""


def count_overruns(pdf: bytes) -> int:
    """Count the runs of text that overlap the next on their baseline. A design may want some, as in a formula."""
    with pypdfium2.PdfDocument(pdf) as document:
        return sum(_count(page.raw) for page in document)


def _count(page: object) -> int:
    lines: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
    matrix, (left, right, unused) = raw.FS_MATRIX(), (c_float(), c_float(), c_float())
    for index in range(raw.FPDFPage_CountObjects(page)):
        item = raw.FPDFPage_GetObject(page, index)
        if raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_TEXT:
            raw.FPDFPageObj_GetMatrix(item, matrix)
            raw.FPDFPageObj_GetBounds(item, left, unused, right, unused)
            lines[round(matrix.f)].append((left.value, right.value))
    return sum(one[1] - other[0] > _LEAST_OVERLAP for runs in lines.values() for one, other in pairwise(sorted(runs)))
