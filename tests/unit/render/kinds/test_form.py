from io import BytesIO

import pytest
from pypdf import PdfReader

from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.documents import form
from tests.support.pdf import box_of, check_structure, picture, words
from tests.support.rendering import render, write
from tests.support.validators import verapdf


@pytest.fixture
def fill(tmp_path):
    write(tmp_path, {"application.pdf": form()})
    return lambda standards=None, **data: render(tmp_path, "application", data=data, standards=standards)


def is_marked(pdf, x, y):
    return (
        picture(pdf, scale=2)
        .crop((2 * x + 14, 2 * (842 - y) - 26, 2 * x + 26, 2 * (842 - y) - 14))
        .convert("L")
        .getextrema()[0]
        < 60
    )


def test_values_become_part_of_the_page(fill, tmp_path):
    pdf = fill(full_name="한국 Nguyễn", notes="Many words. " * 12, code="A1", country="fr", other=1)
    assert words(pdf) == f"한국 Nguyễn Bristol {'Many words. ' * 12}A 1 France"
    assert box_of(pdf, "Nguyễn").top == pytest.approx(842 - 714, abs=3)
    assert box_of(pdf, "1").left == pytest.approx(328, abs=2)
    assert not PdfReader(BytesIO(pdf)).get_fields()
    assert words(fill(place={"city": "Köln"}, full_name=None)) == "Köln Germany"
    check_structure(pdf, tmp_path)


@pytest.mark.parametrize(
    ("data", "marks"),
    [
        ({"code": 1}, [True, True, False]),
        ({"agreed": "FALSE", "plan": "yearly"}, [False, False, True]),
        ({"agreed": "yes", "plan": None}, [True, False, False]),
    ],
)
def test_boxes_and_buttons(fill, data, marks):
    pdf = fill(**data)
    assert [is_marked(pdf, *place) for place in ((50, 550), (50, 500), (100, 500))] == marks


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"Full Name": "W" * 99}, "does not fit the field 'Full Name'"),
        ({"code": "123456"}, "at most 5"),
        ({"plan": "Weekly"}, "use one of Monthly, Yearly"),
        ({"name": "Ada"}, "none of the form's fields"),
    ],
)
def test_what_cannot_be_filled_in(fill, data, message):
    with pytest.raises(RenderError, match=message):
        fill(**data)


def test_a_standard_can_follow(fill):
    assert verapdf(fill(["a-3a", "ua-1"], full_name="Ada", agreed=True), "3a", "ua1") == {}


def test_a_command_lists_the_fields(project):
    write(project.folder, {"a.pdf": form()})
    listed = {field["name"]: (field["type"], field["options"]) for field in project.lines("fields", "a.pdf")}
    assert (len(listed), listed["plan"], listed["country"]) == (
        7,
        ("radio", ["Monthly", "Yearly"]),
        ("choice", ["DE", "FR"]),
    )


def test_a_pdf_does_not_take_the_place_of_a_template_of_its_name(tmp_path):
    assert "Ada" in words(render(write(tmp_path, {"certificate.pdf": form()}), "certificate", data={"name": "Ada"}))
