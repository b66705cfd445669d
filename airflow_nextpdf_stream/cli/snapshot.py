"""A page of a PDF as a picture."""

from io import BytesIO

import pypdfium2

from airflow_nextpdf_stream.core.errors import RenderError, SettingsError

_PIXELS_PER_POINT = 2
_MAX_SIDE = 4000


def to_png(pdf: bytes, page: int = 1, password: str | None = None) -> bytes:
    """One page, counted from 1, at 144 dpi, or smaller if a side would pass 4,000 pixels."""
    try:
        with pypdfium2.PdfDocument(pdf, password) as document:
            if not 1 <= page <= len(document):
                raise SettingsError(f"there is no page {page}; choose one from 1 to {len(document)}")
            sheet = document[page - 1]
            picture = sheet.render(min(_PIXELS_PER_POINT, _MAX_SIDE / max(sheet.get_size()))).to_pil()
    except pypdfium2.PdfiumError as error:
        raise RenderError(f"the PDF cannot be shown: {error}") from None
    png = BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()
