"""Pages of other PDFs as forms, for letterheads and vector logos."""

import io
from typing import Any

from pypdf import PageObject
from pypdf.errors import PyPdfError
from pypdf.generic import ArrayObject, DictionaryObject, IndirectObject, NullObject, StreamObject

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.pdf.objects import PdfObject, Picture, deflated_stream
from airflow_nextpdf_stream.render.pdf.printed import Printer, entry, shown_area, with_appearances

_ROTATIONS = {90: b"0 -1 1 0 0 1 cm ", 180: b"-1 0 0 -1 1 1 cm ", 270: b"0 1 -1 0 1 0 cm "}


def forms(data: bytes, name: str) -> tuple[Picture, ...]:
    """All its pages, as a viewer prints them."""
    try:
        reader = with_appearances(data)
        printer = Printer(reader)
        pictures = tuple(_form(page, *printer.page(page)) for page in reader.pages)
    except RenderError as error:
        raise RenderError(f"the PDF {name} cannot be used: {error}") from None
    except (PyPdfError, ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError, RuntimeError) as error:
        raise RenderError(f"the PDF {name} cannot be read ({error}); save it again, with no password") from error
    if not pictures:
        raise RenderError(f"the PDF {name} has no pages")
    return pictures


def _form(page: PageObject, operators: bytes, resources: DictionaryObject) -> Picture:
    left, bottom, right, top = shown_area(page)
    width, height = right - left, top - bottom
    copier = _Copier()
    references: list[int] = []
    entries = b"/Subtype/Form/BBox[%.3f %.3f %.3f %.3f]/Resources " % (left, bottom, right, top)
    entries += copier.write(resources, references)
    if "/Group" in page:
        entries += b"/Group " + copier.write(page["/Group"], references)
    form = deflated_stream(entries, operators, tuple(references))
    rotation = page.rotation % 360
    upright = b"%.9f 0 0 %.9f %.9f %.9f cm" % (1 / width, 1 / height, -left / width, -bottom / height)
    if rotation in (90, 270):
        width, height = height, width
    unit = float(entry(page, "/UserUnit", 1))
    return Picture((form, *copier.objects()), width * unit, height * unit, _ROTATIONS.get(rotation, b"") + upright)


class _Copier:
    """Serialises objects and all that they refer to, numbered from 1 in the order in which they are met."""

    def __init__(self) -> None:
        self._positions: dict[int, int] = {}
        self._met: list[IndirectObject] = []

    def objects(self) -> list[PdfObject]:
        copies = []
        for reference in self._met:  # The list grows as it is walked.
            value = reference.get_object()
            references: list[int] = []
            if isinstance(value, StreamObject):
                # Only pypdf's own serialisation gives a stream's data still encoded.
                data = _serialised(value).partition(b">>\nstream\n")[2].removesuffix(b"\nendstream")
                body = self._dictionary(value, references) + b"/Length %d>>" % len(data)
                copies.append(PdfObject(body, tuple(references), b"stream\n%b\nendstream" % data))
            else:
                copies.append(PdfObject(self.write(value, references), tuple(references)))
        return copies

    def write(self, value: Any, references: list[int]) -> bytes:
        if isinstance(value, IndirectObject):
            if value.idnum not in self._positions:
                self._met.append(value)
                self._positions[value.idnum] = len(self._met)
            references.append(self._positions[value.idnum])
            return b"%d 0 R"
        if isinstance(value, DictionaryObject):
            return self._dictionary(value, references) + b">>"
        if isinstance(value, ArrayObject):
            return b"[%b]" % b" ".join(self.write(item, references) for item in value)
        return _serialised(NullObject() if value is None else value).replace(b"%", b"%%")

    def _dictionary(self, value: DictionaryObject, references: list[int]) -> bytes:
        """Left open. Editors' private data, which can be megabytes, stays behind."""
        dropped = ("/PieceInfo", "/Metadata", "/OC", "/Length" if isinstance(value, StreamObject) else "")
        kept = (item for key, own in value.items() if key not in dropped for item in (key, own))
        return b"<<" + b" ".join(self.write(item, references) for item in kept)


def _serialised(value: Any) -> bytes:
    buffer = io.BytesIO()
    value.write_to_stream(buffer)
    return buffer.getvalue()
