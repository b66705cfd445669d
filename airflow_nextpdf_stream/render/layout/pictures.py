"""Images and PDF pages, by file name or ``data:`` URI, each encoded once."""

import base64
from collections import OrderedDict
from threading import Lock

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.library.assets import resolve_asset
from airflow_nextpdf_stream.render.pdf.objects import Picture
from airflow_nextpdf_stream.render.settings import RenderSettings

_CACHED_BYTES = 64 << 20
_CACHED_PICTURES = 256


class Pictures:
    def __init__(self, settings: RenderSettings) -> None:
        self._settings = settings
        self._recent: OrderedDict[str, tuple[tuple[Picture, ...], int]] = OrderedDict()
        self._size = 0
        self._lock = Lock()

    def pages(self, source: str) -> tuple[Picture, ...]:
        """An image, or the pages of a PDF."""
        with self._lock:
            if source not in self._recent:
                pages = self._read(source)
                size = len(source) + sum(len(part.stream) for page in pages for part in page.resource)
                while self._recent and (self._size + size > _CACHED_BYTES or len(self._recent) >= _CACHED_PICTURES):
                    self._size -= self._recent.popitem(last=False)[1][1]
                self._recent[source] = pages, size
                self._size += size
            self._recent.move_to_end(source)
            return self._recent[source][0]

    def _read(self, source: str) -> tuple[Picture, ...]:
        # Pillow and pypdf are slow to import, and many documents need neither.
        if source[:5].lower() == "data:":
            name = f"'{source[:30]}...'"
            try:
                data = base64.b64decode(source.partition(";base64,")[2])
            except ValueError as error:
                raise RenderError(f"{name} is not valid base64") from error
        else:
            name, data = repr(source), resolve_asset(source, self._settings).read_bytes()
            # A PDF can carry more than a picture, so job data may name one but not bring one.
            if data.startswith(b"%PDF-"):
                from airflow_nextpdf_stream.render.pdf.forms import forms

                return forms(data, name)
        from airflow_nextpdf_stream.render.pdf.images import bitmap

        return (bitmap(data, name),)
