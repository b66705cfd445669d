from io import BytesIO

import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from airflow_nextpdf_stream.cli.snapshot import to_png
from airflow_nextpdf_stream.core.errors import RenderError, SettingsError
from tests.support.rendering import encrypt


@pytest.fixture
def pdf():
    """A small white page, then a huge black one."""
    canvas = Canvas(None, pagesize=(100, 50))
    canvas.showPage()
    canvas.setPageSize((8000, 200))
    canvas.rect(0, 0, 8000, 200, fill=1)
    return canvas.getpdfdata()


@pytest.mark.parametrize(("page", "size", "grey"), [(1, (200, 100), 255), (2, (4000, 100), 0)])
def test_the_page_asked_for_is_drawn_at_a_bounded_size(pdf, page, size, grey):
    picture = Image.open(BytesIO(to_png(pdf, page)))
    assert (picture.format, picture.size, picture.convert("L").getpixel((9, 9))) == ("PNG", size, grey)


@pytest.mark.parametrize("page", [0, 3])
def test_a_page_that_is_not_there_is_refused(pdf, page):
    with pytest.raises(SettingsError, match="from 1 to 2"):
        to_png(pdf, page)


def test_an_encrypted_document_needs_its_password(pdf):
    assert to_png(encrypt(pdf, "secret"), password="secret") == to_png(pdf)
    with pytest.raises(RenderError, match="password"):
        to_png(encrypt(pdf, "secret"))
