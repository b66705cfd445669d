import base64
import io
import struct
import zlib

import pypdf
import pytest
import zxingcpp
from PIL import Image, ImageOps

from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.pdf import check_structure, inked, layout, pages, picture

ON_YELLOW = """
    page: {size: [100, 100], margin: 0}
    body: [{background: "#ff0", height: 100, box: [{image: "{{ logo }}", width: 100, height: 100}]}]
"""
RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def quarters():
    image = Image.new("RGB", (64, 32), "white")
    for colour, box in ((RED, (0, 0, 32, 16)), (GREEN, (32, 0, 64, 16)), (BLUE, (0, 16, 32, 32))):
        image.paste(colour, box)
    return image


def drawn(folder, content):
    (folder / "logo").write_bytes(content)
    return layout(folder, ON_YELLOW)({"logo": "logo"}, "")


def assert_shows(pdf, expected):
    page = picture(pdf)
    width, height = ImageOps.contain(expected, (100, 100)).size
    for x, y in ((0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)):
        wanted = expected.getpixel((int(x * expected.width), int(y * expected.height)))
        assert page.getpixel((int(x * width), int(y * height))) == pytest.approx(wanted, abs=12)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation, kind):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "a private note"})
    content = saved(quarters(), kind, exif=exif)
    pdf = drawn(tmp_path, content)
    assert_shows(pdf, ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    assert b"a private note" not in pdf


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("P", "PNG"), ("L", "PNG"), ("RGBA", "PNG"), ("P", "GIF"), ("RGB", "WEBP")]
)
def test_opaque_images(tmp_path, mode, kind):
    image = quarters().convert(mode)
    assert_shows(drawn(tmp_path, saved(image, kind)), image.convert("RGB"))


def test_a_cmyk_jpeg_is_not_inverted(tmp_path):
    page = picture(drawn(tmp_path, saved(quarters().convert("CMYK"), "JPEG")))
    red, green, _ = page.getpixel((25, 12))
    assert red > 200 > 60 > green
    assert min(page.getpixel((75, 37))) > 240


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 255, 128)), {}, (127, 127, 128)),
        (Image.new("LA", (8, 8), (0, 0)), {}, YELLOW),
        (Image.new("P", (8, 8), 0), {"transparency": 0}, YELLOW),
        (Image.new("1", (8, 8), 0), {}, (0, 0, 0)),
        (Image.new("I;16", (8, 8), 0x4000), {}, (64, 64, 64)),
    ],
    ids=["alpha", "grey alpha", "palette", "1 bit", "16 bits"],
)
def test_png_transparency_and_depth(tmp_path, image, options, expected):
    pdf = drawn(tmp_path, saved(image, "PNG", **options))
    check_structure(pdf, tmp_path)
    assert picture(pdf).getpixel((50, 50)) == pytest.approx(expected, abs=2)


def test_a_data_uri_needs_no_file_and_an_image_is_stored_once(tmp_path):
    uri = "data:image/png;base64," + base64.b64encode(saved(quarters(), "PNG")).decode()
    assert_shows(layout(tmp_path, ON_YELLOW)({"logo": uri}, ""), quarters())
    pdf = layout(tmp_path, "body: [{for: n in range(60), image: '{{ logo }}'}]")({"logo": uri}, "")
    assert (len(pages(pdf)), pdf.count(b"/Subtype/Image")) == (2, 1)


@pytest.mark.parametrize("side", [8000, 10000, 60000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    small = saved(Image.new("1", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(RenderError, match="more than 50,000,000 pixels"):
        drawn(tmp_path, small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.parametrize(
    "content", [b"text", b"", saved(quarters(), "JPEG")[:-60], saved(quarters(), "PNG")[:-60]], ids=range(4)
)
def test_a_damaged_image_is_refused(tmp_path, content):
    with pytest.raises(RenderError, match="line 2: 'logo' is damaged"):
        drawn(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../outside.png", "outside the templates folder"),
        ("link.png", "outside the templates folder"),
        ("{folder}/outside.png", "outside the templates folder"),
        ("file://{folder}/outside.png", "is a URL"),
        ("gone.png", "there is no file 'gone.png'"),
        (".", "there is no file"),
        ("a\0", "there is no file"),
        ("data:image/png;base64,A", "not valid base64"),
    ],
)
def test_data_reaches_no_file_outside_the_templates_folder(tmp_path, name, message):
    (tmp_path / "outside.png").write_bytes(saved(quarters(), "PNG"))
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "link.png").symlink_to(tmp_path / "outside.png")
    with pytest.raises(RenderError, match=message):
        layout(tmp_path / "templates", ON_YELLOW)({"logo": name.format(folder=tmp_path)}, "")


def test_a_pdf_letterhead_has_a_first_page_and_one_for_the_rest(tmp_path):
    (tmp_path / "logo.png").write_bytes(saved(quarters().convert("RGBA"), "PNG"))
    head = "body: [text: 100% FIRST, image: logo.png, page_break: true, text: REST]"
    (tmp_path / "head.pdf").write_bytes(layout(tmp_path, head)({}, ""))
    source = (
        "page: {letterhead: head.pdf, margin: 200}\nbody: [{for: n in names, box: [text: '{{ n }}', page_break: true]}]"
    )
    pdf = layout(tmp_path, source)({"names": list("abc")}, "")
    check_structure(pdf, tmp_path)
    assert [page.split() for page in pages(pdf)] == [["100%", "FIRST", "a"], ["REST", "b"], ["REST", "c"]]
    assert picture(pdf).getpixel((65, 75)) == RED


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_rotated_and_cropped_pdf_looks_as_it_does_in_a_viewer(tmp_path, rotation):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(saved(ImageOps.expand(quarters(), 16), "PDF")))
    writer.pages[0].rotate(rotation).cropbox = pypdf.generic.RectangleObject((16, 16, 80, 48))
    writer.write(tmp_path / "made.pdf")
    content = (tmp_path / "made.pdf").read_bytes()
    assert_shows(drawn(tmp_path, content), picture(content))


def test_an_image_as_letterhead_fills_the_page(tmp_path):
    (tmp_path / "head.jpg").write_bytes(saved(Image.new("RGB", (210, 297), RED), "JPEG"))
    assert inked(layout(tmp_path, "page: {letterhead: head.jpg}\nbody: []")({}, "")) == pytest.approx(
        (0, 0, 595, 842), abs=1
    )


def test_a_damaged_letterhead_is_refused(tmp_path):
    with pytest.raises(RenderError, match="the PDF 'logo' cannot be read"):
        drawn(tmp_path, b"%PDF-1.7 and no more")


@pytest.mark.parametrize(
    ("block", "text"),
    [
        ("qr: '{{ a }}'", "Müller 한 https://example.com"),
        ("barcode: '{{ a }}'", "INV-1001/a"),
        *((f"barcode: '{{{{ a }}}}', type: {kind}", text) for kind, text in [
            ("code39", "AB-12"), ("ean13", "4006381333931"), ("ean8", "96385074"), ("itf", "12345678"),
            ("datamatrix", "INV-1001"), ("aztec", "INV-1001"), ("pdf417", "INV-1001"),
        ]),
    ],
)  # fmt: skip
def test_codes_scan(tmp_path, block, text):
    pdf = layout(tmp_path, f"page: {{size: A6}}\nbody: [{{{block}}}]")({"a": text}, "")
    assert [code.bytes for code in zxingcpp.read_barcodes(picture(pdf, scale=4))] == [text.encode()]


@pytest.mark.parametrize(
    ("block", "text", "message"),
    [
        ("barcode: '{{ a }}', type: ean13", "123", "12 digits"),
        ("barcode: '{{ a }}', type: ean13", "4006381333932", "cannot be written as ean13 in a"),
        ("barcode: '{{ a }}', type: code39", "ab", "capital letters"),
        ("qr: '{{ a }}'", "x" * 5000, "cannot be written as qr"),
        ("qr: '{{ a }}', width: 10mm", "x" * 500, "too fine to scan"),
    ],
    ids=range(5),
)
def test_a_code_that_would_not_say_its_text_is_refused(tmp_path, block, text, message):
    with pytest.raises(RenderError, match=message):
        layout(tmp_path, f"body: [{{{block}}}]")({"a": text}, "")
