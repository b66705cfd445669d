"""Bitmaps as PDF images."""

import io
import struct
import warnings

from PIL import ExifTags, Image, JpegImagePlugin

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.core.standards import Standards
from airflow_nextpdf_stream.render.pdf.objects import PdfObject, Picture, Resource, deflated_stream, raw_stream

MAX_PIXELS = 50_000_000
_POINTS_A_PIXEL = 0.75
_SPACES = {"L": b"/DeviceGray", "RGB": b"/DeviceRGB", "CMYK": b"/DeviceCMYK"}
# For each EXIF orientation, the matrix that turns the stored pixels upright. From 5 on, width and height swap.
_ORIENTATIONS = {
    2: b"-1 0 0 1 1 0 cm", 3: b"-1 0 0 -1 1 1 cm", 4: b"1 0 0 -1 0 1 cm", 5: b"0 -1 -1 0 1 1 cm",
    6: b"0 -1 1 0 0 1 cm", 7: b"0 1 1 0 0 0 cm", 8: b"0 1 -1 0 1 0 cm",
}  # fmt: skip


def bitmap(data: bytes, name: str) -> Picture:
    too_large = RenderError(f"the image {name} has more than {MAX_PIXELS:,} pixels; scale it down")
    try:
        # Pillow warns of large images, which are refused below, and of odd metadata, which does no harm.
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), "r", _formats(data)) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise too_large
            resource = (
                _jpeg(image, data)
                if isinstance(image, JpegImagePlugin.JpegImageFile)
                else _pixels(plain_pixels(image, data))
            )
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise RenderError(f"{name} is damaged, or is not a PNG, JPEG, GIF, WebP or PDF file") from error
    if orientation in (5, 6, 7, 8):
        width, height = height, width

    def check(standards: Standards) -> None:
        if standards.archival and b"/DeviceCMYK" in resource[0].body:
            raise RenderError(f"{standards.label} 6.2.4.3: the image {name} is CMYK with no profile; save it as RGB")

    return Picture(
        resource, width * _POINTS_A_PIXEL, height * _POINTS_A_PIXEL, _ORIENTATIONS.get(orientation, b""), check
    )


def _formats(data: bytes) -> list[str]:
    # Naming WebP makes Pillow import every one of its plugins.
    return ["WEBP"] if data.startswith(b"RIFF") else ["JPEG", "PNG", "GIF"]


def _entries(image: Image.Image) -> bytes:
    return b"/Subtype/Image/Width %d/Height %d/ColorSpace%b/BitsPerComponent 8" % (*image.size, _SPACES[image.mode])


def _jpeg(image: JpegImagePlugin.JpegImageFile, data: bytes) -> Resource:
    """The file goes in as it is, less its EXIF and XMP, which can tell where a photograph was taken."""
    entries = _entries(image) + b"/Filter/DCTDecode"
    if image.mode == "CMYK" and "adobe" in image.info:
        entries += b"/Decode[1 0 1 0 1 0 1 0]"
    for marker, payload in image.applist:
        if marker == "APP1":
            data = data.replace(struct.pack(">HH", 0xFFE1, len(payload) + 2) + payload, b"", 1)
    # Decoding at an eighth of the size is quick, and finds a file that is cut short.
    image.draft(image.mode, (1, 1))
    image.load()
    return (raw_stream(entries, data),)


def plain_pixels(image: Image.Image, data: bytes) -> Image.Image:
    """In 8 bits a sample, as grey or RGB, with alpha if it has any transparency."""
    key = image.info.get("transparency")
    # A PNG names its transparent colour in its own depth, which Pillow does not scale as it does the pixels.
    depth = data[24] if image.format == "PNG" else 8
    if image.mode.startswith("I"):  # A plain conversion would clip 16-bit grey to white.
        deep = image.convert("I")
        image = deep.point(lambda value: value / 257 + 0.5).convert("L")
        if key is not None:
            image.putalpha(deep.point([255 * (value != key) for value in range(1 << 16)], "L"))
        return image
    if key is not None and image.mode == "RGB" and depth == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in key)
    elif key is not None and image.mode == "L" and depth < 8:
        image.info["transparency"] = key % (1 << depth) * 255 // ((1 << depth) - 1)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return image.convert("RGBA").convert(f"{mode}A") if image.has_transparency_data else image.convert(mode)


def _pixels(image: Image.Image) -> Resource:
    colours = image.convert(image.mode.removesuffix("A"))
    if colours.mode == image.mode or (alpha := image.getchannel("A")).getextrema() == (255, 255):
        return (_flate(colours),)
    return _flate(colours, b"/SMask %d 0 R", (1,)), _flate(alpha)


def _flate(image: Image.Image, extra: bytes = b"", references: tuple[int, ...] = ()) -> PdfObject:
    return deflated_stream(_entries(image) + extra, image.tobytes(), references)
