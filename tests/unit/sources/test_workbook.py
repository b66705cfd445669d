import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from airflow_nextpdf_stream import RowMapping, SourceError, SourceOptions, read_source
from tests.support.exports import save


def read(path, **options):
    return list(read_source(path, SourceOptions(rows=RowMapping(template="t", output="{id}.pdf"), **options)))


def book_with(path, change):
    book = openpyxl.Workbook()
    for row in (["id", "value"], [1, 0.075], [2, 5]):
        book.active.append(row)
    change(book)
    book.save(path / "a.xlsx")
    return path / "a.xlsx"


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_cells_keep_their_kind_below_a_title(tmp_path, kind):
    rows = [
        [],
        ["July"],
        [],
        ["ID", "day", "price", "note"],
        [1001, date(2026, 7, 3), 19.9, " a "],
        [],
        ["Total", None, 19.9],
    ]
    [path] = save(tmp_path / f"a.{kind}", [[None, *row] for row in rows])
    job, totals = read(path)
    assert repr(job.content.data) == repr({"ID": 1001, "day": "2026-07-03", "price": Decimal("19.9"), "note": "a"})
    assert (job.content.output, job.where) == ("1001.pdf", f"{path} row 5")
    assert "totals" in totals.content.reason


def test_a_percentage_is_read_as_it_shows(tmp_path):
    def change(book):
        book.active["B2"].number_format = "0.0%"
        book.active.move_range("A1:B3", rows=2, cols=1)

    assert [record.content.data["value"] for record in read(book_with(tmp_path, change))] == ["7.5%", 5]


def test_an_error_value_is_no_empty_cell(tmp_path):
    first, second = read(book_with(tmp_path, lambda book: book.active.cell(2, 2, "#DIV/0!")))
    assert "'value' holds the error #DIV/0!" in first.content.reason
    assert second.content.output == "2.pdf"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda book: book.active.cell(3, 2, "=A3*2"), "cell B3: the formula has no saved result"),
        (lambda book: book.active.cell(1_000_000, 16_000, "x"), "unpacks to over"),
        (lambda book: book.create_sheet("More").cell(1, 1, "x"), "'Sheet', 'More'; choose one"),
    ],
)
def test_what_stops_the_run(tmp_path, change, message):
    with pytest.raises(SourceError, match=message):
        read(book_with(tmp_path, change))


def test_a_sheet_can_be_chosen_and_an_empty_one_needs_no_choice(tmp_path):
    assert len(read(book_with(tmp_path, lambda book: book.create_sheet("Empty", 0)))) == 2
    assert len(read(book_with(tmp_path, lambda book: book.create_sheet("More").cell(1, 1, "=1")), sheet="sheet")) == 2


def test_a_workbook_that_unpacks_too_far_or_is_none(tmp_path, monkeypatch):
    monkeypatch.setattr("airflow_nextpdf_stream.sources.workbook_parts.MAX_BYTES", 2**20)
    with zipfile.ZipFile(path := book_with(tmp_path, id), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings2.xml", bytes(2**20))
    with pytest.raises(SourceError, match="over 1 MiB"):
        read(path)
    path.write_text("id;value")
    with pytest.raises(SourceError, match="cannot be read as a workbook"):
        read(path)
