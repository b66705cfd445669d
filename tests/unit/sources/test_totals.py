import pytest

from airflow_nextpdf_stream import RowMapping, SourceOptions, read_source

START = "no,client,item,quantity,price\nA1,Ana,Mug,1,3\nA2,Bo,Pen,1,5\nA2,Bo,Ink,1,7.50\n"


def outcomes(tmp_path, row):
    """The number of each document's lines, or None for a dead letter."""
    (tmp_path / "a.csv").write_text(f"{START}{row}\n")
    records = read_source(
        tmp_path / "a.csv", SourceOptions(rows=RowMapping(template="t", output="{no}", group_by="no"))
    )
    return [len(it.content.data["lines"]) if hasattr(it.content, "data") else None for it in records]


@pytest.mark.parametrize(
    "row",
    [
        "A2,,Subtotal,1,12.50",
        "A2,Bo,Zwischensumme,1,12.50 €",
        "A2,Bo,Total,1,12.50",
        "A2,,Total of this order,,12.50",
        "A2 Total,,,2,12.50",
        "Summe A2,,,,99",
        ",Bo 集計,,,12.50",
        "Grand Total,,,,99",
        "A2,Bo,Summe Rechnung A2,2,12.50",
        "Totalt,,,,99",
        "A2 Count,,,,2",
        "A2 Average,,,1,6.25",
        "A2 Max,,,,7.50",
        "Moyenne A2,,,,6.25",
        "Grand Count,,,,3",
        ",Bo Anzahl,,,2",
        ",,,,12.50",
    ],
)
def test_a_subtotal_is_neither_a_line_nor_a_document(tmp_path, row):
    assert outcomes(tmp_path, row) == [1, 2, None]


@pytest.mark.parametrize(
    "label",
    [
        *("Eindtotaal", "Suma", "Ergebnis", "Gesamt", "Razem", "Celkem", "I alt", "Yhteensä", "Összesen", "Toplam"),
        *("Σύνολο", "Итого", "Всего", "合計", "总计", "汇总"),
    ],
)
def test_a_subtotal_is_known_in_each_language(tmp_path, label):
    assert outcomes(tmp_path, f"A2,Bo,{label},1,12.50") == [1, 2, None]


@pytest.mark.parametrize("row", ["A2,,Subtotal,1,99", "A2,,Total,1,99", "A2,Bo,Total incl. VAT,,14.88"])
def test_a_row_that_might_be_a_line_refuses_its_document(tmp_path, row):
    assert outcomes(tmp_path, row) == [1, None]


@pytest.mark.parametrize("row", ["A2,Bo,Total Care,2,12.50", "A2,,Total Care,1,7.50", "A2,Bo,Summer hat,1,12.50"])
def test_a_product_may_be_called_total(tmp_path, row):
    assert outcomes(tmp_path, row) == [1, 3]


@pytest.mark.parametrize("row", ["A2,,,,12.50", "A2,Bo,,2,12.50", "A2,Bo,,1,12.50", "A2,Bo,,1,7.50"])
def test_a_sum_with_no_label_refuses_its_document(tmp_path, row):
    assert outcomes(tmp_path, row) == [1, None]


@pytest.mark.parametrize("row", ["A2,,Ink,1,7.50", "A2,,Cap,2,12.50", "A2,Bo,,1,4", "A2,,Ink Max,1,7.50"])
def test_a_line_may_have_empty_cells(tmp_path, row):
    assert outcomes(tmp_path, row) == [1, 3]


def test_a_line_may_add_up_by_chance_where_others_have_the_same_empty_cells(tmp_path):
    rows = "A2,Bo,,1,4\nA3,Cy,Pen,1,5\nA3,Cy,,1,6\nA4,Di,Pen,1,5\nA4,Di,,1,5"
    assert outcomes(tmp_path, rows) == [1, 3, 2, 2]


def test_several_kinds_of_subtotal_may_follow_each_other(tmp_path):
    assert outcomes(tmp_path, "A2 Count,,,,2\nA2 Total,,,,12.50\nA2 Average,,,,6.25") == [1, 2, None, None, None]


def test_a_customer_may_be_called_total(tmp_path):
    assert outcomes(tmp_path, "A3,Total,Oil,1,12.50\nA3,Total,Oil,1,12.50") == [1, 2, 2]
