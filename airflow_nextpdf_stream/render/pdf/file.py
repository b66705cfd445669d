"""One PDF file. It holds no time, path or counter of the process, so equal calls give equal bytes."""

from itertools import accumulate
from typing import NamedTuple

from airflow_nextpdf_stream.render.pdf.objects import Picture, Resource, deflate, identifier, raw_stream, text_string

_HEADER = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n"
_FIXED_OBJECTS = 4  # The catalogue, the page tree, the resources and the description.


class Link(NamedTuple):
    """A clickable rectangle, in hundredths of a point. ``top`` is measured downwards."""

    left: int
    top: int
    width: int
    height: int
    url: str


class PdfFile:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._pages: list[tuple[bytes, list[Link]]] = []
        self._pictures: dict[str, tuple[bytes, Resource]] = {}
        self.fonts: dict[bytes, Resource] = {}

    def draw_picture(self, source: str, picture: Picture, left: int, bottom: int, width: int, height: int) -> bytes:
        """The operators that draw ``picture``, which is stored once for each ``source``."""
        name, _ = self._pictures.setdefault(source, (b"/P%d" % len(self._pictures), picture.resource))
        return b"q %d 0 0 %d %d %d cm %b%b Do Q\n" % (width, height, left, bottom, picture.upright, name)

    def add_page(self, operators: bytes, links: list[Link]) -> None:
        """``operators`` count in hundredths of a point from the top left corner: whole numbers are quick to write."""
        self._pages.append((deflate(b".01 0 0 .01 0 %.2f cm\n%b" % (self.height / 100, operators), 1), links))

    def to_bytes(self, *, title: str, author: str, language: str) -> bytes:
        objects: list[bytes] = [b""] * _FIXED_OBJECTS
        fonts = b"".join([b"%b %d 0 R" % (name, _add(objects, font)) for name, font in self.fonts.items()])
        pictures = b"".join([b"%b %d 0 R" % (name, _add(objects, made)) for name, made in self._pictures.values()])
        kids = []
        for content, links in self._pages:
            number = len(objects) + 1
            annotations = b" ".join([b"%d 0 R" % (number + 2 + index) for index in range(len(links))])
            extra = b"/Annots[%b]" % annotations if links else b""
            kids.append(b"%d 0 R" % number)
            objects.append(
                b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %.2f %.2f]/Resources 3 0 R/Contents %d 0 R%b>>"
                % (self.width / 100, self.height / 100, number + 1, extra)
            )
            objects.append(raw_stream(b"/Filter/FlateDecode", content).written())
            objects.extend(map(self._annotation, links))
        show_title = b"/ViewerPreferences<</DisplayDocTitle true>>" if title else b""
        about = ((b"/Title", title), (b"/Author", author))
        objects[:_FIXED_OBJECTS] = (
            b"<</Type/Catalog/Pages 2 0 R/Lang%b%b>>" % (text_string(language), show_title),
            b"<</Type/Pages/Count %d/Kids[%b]>>" % (len(kids), b" ".join(kids)),
            b"<</Font<<%b>>/XObject<<%b>>>>" % (fonts, pictures),
            b"<</Producer(airflow-nextpdf-stream)%b>>" % b"".join([k + text_string(v) for k, v in about if v]),
        )
        return _file(objects)

    def _annotation(self, link: Link) -> bytes:
        top = self.height - link.top
        box = (link.left / 100, (top - link.height) / 100, (link.left + link.width) / 100, top / 100)
        action = b"/A<</S/URI/URI<%b>>>" % link.url.encode("ascii").hex().encode()
        return b"<</Type/Annot/Subtype/Link/Rect[%.2f %.2f %.2f %.2f]/Border[0 0 0]/F 4%b>>" % (*box, action)


def _add(objects: list[bytes], resource: Resource) -> int:
    first = len(objects) + 1
    objects += [part.written(first) for part in resource]
    return first


def _file(objects: list[bytes]) -> bytes:
    parts = [_HEADER, *[b"%d 0 obj\n%b\nendobj\n" % numbered for numbered in enumerate(objects, 1)]]
    *offsets, end = accumulate(map(len, parts))
    size = len(objects) + 1
    parts = [b"".join(parts)]
    parts.append(b"xref\n0 %d\n0000000000 65535 f \n" % size)
    parts.append(b"%010d 00000 n \n" * len(offsets) % tuple(offsets))
    parts.append(b"trailer\n<</Size %d/Root 1 0 R/Info 4 0 R%b>>\n" % (size, identifier(parts[0])))
    parts.append(b"startxref\n%d\n%%%%EOF\n" % end)
    return b"".join(parts)
