"""Pictures and letterheads look as a viewer prints them."""

import struct
import zlib

import pytest
from reportlab.pdfgen.canvas import Canvas

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.pdf.objects import raw_stream
from tests.support.pdf import check_structure, layout, picture, words
from tests.support.rendering import render, write

SQUARE = b"%d 10 20 20 re f "


def pdf_of(catalog, page, content, *objects):
    """A page of 200 by 40 points. The other objects count from 5."""
    parts = [
        b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog,
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 40]/Contents 4 0 R%b>>" % page,
        raw_stream(b"", content).written(),
        *objects,
    ]
    file, offsets = b"%PDF-1.7\n", b""
    for number, part in enumerate(parts, 1):
        offsets += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, part)
    table = b"xref\n0 %d\n0000000000 65535 f \n%btrailer<</Size %d/Root 1 0 R>>" % (
        len(parts) + 1,
        offsets,
        len(parts) + 1,
    )
    return b"%b%b\nstartxref\n%d\n%%%%EOF" % (file, table, len(file))


def form(content, keys=b""):
    return raw_stream(b"/Subtype/Form/BBox[0 0 200 40]" + keys, content).written()


def as_letterhead(folder, pdf, size="[200, 40]"):
    (folder / "head.pdf").write_bytes(pdf)
    made = layout(folder, f"page: {{size: {size}, margin: 1, letterhead: head.pdf}}\nbody: []")({}, "")
    check_structure(made, folder)
    return made


def squares(pdf):
    image = picture(pdf)
    return [image.getpixel((left + 10, 20)) for left in range(0, 200, 25)]


RED, BLACK, WHITE = (255, 0, 0), (0, 0, 0), (255, 255, 255)


def test_hidden_layers_are_left_out(tmp_path):
    marked = b"/OC/%b BDC %b EMC "
    content = marked % (b"On", SQUARE % 0) + marked % (b"Off", SQUARE % 25 + b"1 0 0 rg ") + SQUARE % 50
    content += b"/Hidden Do /Nested Do " + marked % (b"Screen", SQUARE % 125) + marked % (b"Unless", SQUARE % 150)
    resources = b"/Properties<</On 5 0 R/Off 6 0 R/Screen 7 0 R/Unless<</Type/OCMD/VE[/Not 6 0 R]>>>>"
    head = pdf_of(
        b"/OCProperties<</OCGs[5 0 R 6 0 R 7 0 R]/D<</OFF[6 0 R]>>>>",
        b"/Resources<<%b/XObject<</Hidden 8 0 R/Nested 9 0 R>>>>" % resources,
        content,
        b"<</Type/OCG/Name(on)>>",
        b"<</Type/OCG/Name(off)>>",
        b"<</Type/OCG/Name(guides)/Usage<</Print<</PrintState/OFF>>>>>>",
        form(SQUARE % 75, b"/OC 6 0 R"),
        form(marked % (b"Off", SQUARE % 100) + SQUARE % 175, b"/Resources<<%b>>" % resources),
    )
    assert squares(as_letterhead(tmp_path, head)) == [BLACK, WHITE, RED, WHITE, WHITE, WHITE, RED, RED]


def test_stamps_are_drawn_if_they_print(tmp_path):
    stamp = b"<</Type/Annot/Subtype/Stamp/F %d/Rect[%d 10 %d 30]/AP<</N 5 0 R>>>>"
    notes = b"".join(stamp % (flags, left, left + 20) for flags, left in ((4, 0), (0, 25), (6, 50), (4, 75)))
    head = pdf_of(
        b"", b"/Annots[%b]" % notes, b"0.1 0 0 0.1 0 0 cm", form(b"0 0 200 40 re f", b"/Matrix[0 1 -1 0 9 9]")
    )
    assert squares(as_letterhead(tmp_path, head))[:5] == [BLACK, WHITE, WHITE, BLACK, WHITE]


def test_filled_fields_are_drawn(tmp_path):
    canvas = Canvas(None, (200, 40))
    canvas.acroForm.textfield(value="Registered in Bonn", x=5, y=5, width=150, height=20)
    canvas.showPage()
    assert words(as_letterhead(tmp_path, canvas.getpdfdata())) == "Registered in Bonn"


def test_a_field_without_an_appearance_is_drawn_too(tmp_path):
    font = b"/DR<</Font<</Helv<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    field = b"<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(Bonn)/DA(/Helv 10 Tf 0 g)/F 4/Rect[5 5 150 25]>>"
    head = pdf_of(b"/AcroForm<</Fields[5 0 R]/NeedAppearances true%b>>" % font, b"/Annots[5 0 R]", b"", field)
    assert words(as_letterhead(tmp_path, head)) == "Bonn"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("body: [image: terms.pdf]", "has 3 pages, .* use the block `pdf`"),
        ("page: {letterhead: terms.pdf}\nbody: []", "has 3 pages"),
    ],
)
def test_no_page_of_a_pdf_is_dropped(tmp_path, source, message):
    terms = layout(tmp_path, "body: [{for: n in range(3), box: [text: a, page_break: true]}]")({}, "")
    with pytest.raises(RenderError, match=message):
        layout(write(tmp_path, {"terms.pdf": terms}), source)({}, "")


def png(kind, depth, keyed):
    """Eight by eight: the left half is dark, and the right half is light or, if it can be, transparent."""
    top = (1 << depth) - 1
    dark, light = top // 3 if depth > 1 else 0, top - top // 3 if depth > 1 else 1
    left, right = {
        0: ([dark], [light]), 2: ([dark] * 3, [light] * 3), 3: ([0], [1]),
        4: ([dark, top], [light, 0]), 6: ([dark] * 3 + [top], [light] * 3 + [0]),
    }[kind]  # fmt: skip
    bits = "".join(f"{sample:0{depth}b}" for sample in left * 4 + right * 4)
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", 8, 8, depth, kind, 0, 0, 0))]
    chunks += [(b"PLTE", bytes([85] * 3 + [170] * 3))] * (kind == 3)
    chunks += [(b"tRNS", b"\xff\0" if kind == 3 else struct.pack(f">{len(right)}H", *right))] * keyed
    chunks += [(b"IDAT", zlib.compress((b"\0" + int(bits, 2).to_bytes(len(bits) // 8)) * 8)), (b"IEND", b"")]
    packed = (
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data)) for name, data in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


PNG_TYPES = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
ON_YELLOW = {
    "t.yaml": "page: {size: [80, 100], margin: 0}\nbody: [{background: yellow, box: [{image: a.png, width: 80}]}]",
    "t.html": "<style>@page {size: 80pt 100pt; margin: 0; background: yellow} body {margin: 0}</style>"
    "<img src=a.png style='width: 80pt'>",
}


@pytest.mark.parametrize("name", ON_YELLOW)
@pytest.mark.parametrize(
    ("kind", "depth", "keyed"),
    [(kind, depth, keyed) for kind, depths in PNG_TYPES.items() for depth in depths for keyed in {False, kind < 4}],
)
def test_every_type_of_png(tmp_path, name, kind, depth, keyed):
    image = picture(render(write(tmp_path, {name: ON_YELLOW[name], "a.png": png(kind, depth, keyed)}), "t"))
    dark, light = (0, 255) if (kind, depth) == (0, 1) else (85, 170)
    assert image.getpixel((10, 40)) == (dark,) * 3
    assert image.getpixel((70, 40)) == ((255, 255, 0) if keyed or kind > 3 else (light,) * 3)
