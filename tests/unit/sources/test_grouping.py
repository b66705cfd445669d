import pytest

from airflow_nextpdf_stream import (
    InProcessRenderEngine,
    RenderSettings,
    RowMapping,
    SourceError,
    SourceOptions,
    check_documents,
    read_source,
)
from airflow_nextpdf_stream.core.ports import RenderRequest
from tests.support.exports import CONSTANTS
from tests.support.pdf import words

DATA = CONSTANTS | {"date": "2026-07-03", "customer": {"name": "Globex", "address": "2 High St"}}


def read(rows, **settings):
    settings = {"template": "invoice", "output": "{number}.pdf", "group_by": "number", "data": DATA} | settings
    return list(read_source(rows, SourceOptions(rows=RowMapping(**settings))))


def line(number=1, **more):
    return {"number": number, "description": "Desk", "quantity": 1, "price": 100} | more


def printed(rows, **settings):
    [record] = read(rows, **settings)
    [result] = InProcessRenderEngine().render_batch([RenderRequest(1, record.content, notes=record.notes)])
    return result.error_message or words(result.pdf)


def test_rows_need_not_be_neighbours_and_keep_their_order():
    records = read(
        [line(2, price=1), line(1, price=2), line("2", price=3), line(2.0, price=4)], output="{description}{price}"
    )
    assert "differ in 'price': item 1 and item 3" in records[0].content.reason
    records = read([line(2, price=1), line(1, price=2), line(2, price=3)])
    assert [[it["price"] for it in record.content.data["lines"]] for record in records] == [[1, 3], [2]]
    assert [record.where for record in records] == ["item 1", "item 2"]


def test_several_columns_and_another_list():
    rows = [{"a": 1, "b": 1, "N": 1}, {"a": 1, "b": 2, "N": 2}, {"a": 1, "b": 1, "N": 3}]
    records = read(rows, output="{a}-{b}", group_by=["a", "b"], group_into="entries", columns={"entries.n": "n"})
    assert [[it["n"] for it in record.content.data["entries"]] for record in records] == [[1, 3], [2]]


@pytest.mark.parametrize("bad", ["{broken", line(None), line("1.23457E+11")])
def test_a_row_of_no_known_group_stops_all(bad):
    options = SourceOptions(rows=RowMapping(template="t", output="{number}", group_by="number"))
    with pytest.raises(SourceError, match="item 3 cannot be given to a document"):
        next(read_source([line(1), line(2), bad], options))


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ({"taxRate": "10%"}, {"taxRate": None}, "Total €220.00"),
        ({"taxRate": "10%"}, {"taxRate": "20%"}, "Total €230.00"),
        ({"discount": 10}, {"discount": 10}, "Total €180.00"),
        ({"Discount": 10}, {"Discount": None}, "Total €190.00"),
        ({"prepaid": 50, "total": 200}, {"prepaid": 50, "total": 200}, "Amount due €150.00"),
        ({"Warehouse": "A"}, {"Warehouse": "B"}, "Total €200.00"),
        ({"notes": "A"}, {"notes": "B"}, "differ in 'notes': item 1 and item 2"),
        ({"customer.name": "A"}, {"customer.name": "B"}, "differ in 'customer.name': item 1 and item 2"),
        ({"customer.address.1": "A"}, {"customer.address.1": "B"}, "differ in 'customer.address.1'"),
        ({"currency": "EUR"}, {"currency": "USD"}, "differ in 'currency'"),
        ({"Shipping": 5}, {"Shipping": 5}, "'Shipping' is unknown"),
        ({"Line Total": 5}, {"Line Total": 6}, "the line's `amount`"),
    ],
)
def test_each_column_is_applied_once(first, second, shown):
    assert shown in printed([line(**first), line(**second)])


def test_a_line_without_the_rate_of_two_others_is_not_given_it():
    assert "no `taxRate`" in printed([line(taxRate=0.1), line(taxRate=0.1), line(taxRate=None)])


def test_columns_are_renamed_without_grouping():
    columns = {"number": "No", "lines.description": "Item", "lines.quantity": "Qty", "lines.price": "Net Price"}
    row = {"no": 7, "Item": "Desk", "Qty": 2, "Net Price": 5}
    assert "Total €10.00" in printed([row], group_by=(), columns=columns, output="{No}.pdf")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "body: [{text: a}, {text: b, if: note}]"),
        ("t.yaml", "body: [{text: '{{ note | default(1) }}'}]"),
        ("t.html", "<p>{{ note }}"),
        ("t.typ", "#json(bytes(sys.inputs.data)).note"),
        ("t.py", "def render(data):\n    return f'{data.get(\"note\")}'"),
    ],
)
def test_no_kind_of_template_can_use_a_disputed_field(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    engine = InProcessRenderEngine(RenderSettings(templates=str(tmp_path)))
    [cause] = check_documents(read([line(note="a"), line(note="b")], template="t"), engine).causes
    assert "differ in 'note': item 1 and item 2" in cause.message


@pytest.mark.parametrize(
    ("rows", "sound"), [("1a 1b 2a", "--+"), ("1a 2a 1b", "++-"), ("1a 1a 2a 1a", "++++"), ("1a 1a 1b 1a", "----")]
)
def test_different_rows_do_not_share_an_output(rows, sound):
    records = read([line(number, description=text) for number, text in rows.split()], group_by=())
    assert "".join("-" if hasattr(record.content, "reason") else "+" for record in records) == sound
    assert [record.where for record in records] == [f"item {number + 1}" for number in range(len(sound))]
    assert not any(record.where in getattr(record.content, "reason", "") for record in records)


def as_csv(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    return tmp_path / "a.csv"


@pytest.mark.parametrize("other", ["É 8\u200b", "\ufeffÉ\u00a08", "E\u0301  8"])
def test_keys_that_differ_invisibly_are_one(other):
    [record] = read([line(other), line("É 8")])
    assert (record.content.output, len(record.content.data["lines"])) == ("É 8.pdf", 2)


def test_keys_that_look_alike_are_refused(tmp_path):
    for source in (
        [line("M-8"), line("\u041c-8")],
        [line("M-8"), line("M\u20118")],
        as_csv(tmp_path, "number\na\nA\n"),
    ):
        [record] = read(source)
        assert "look alike" in record.content.reason
    assert len(read([line("a"), line("A")])) == 2


@pytest.mark.parametrize("group_by", ["number", ()])
def test_a_plain_line_is_kept_beside_numbered_ones(group_by):
    first, second = (
        {"description": "Desk", "quantity": 1, "price": 100},
        {"description": "Pen", "quantity": 2, "price": 5},
    )
    row = {"number": 1} | {f"lines.2.{name}": value for name, value in second.items()}
    dotted = row | {f"lines.{name}": value for name, value in first.items()}
    assert "Total €110.00" in printed([dotted], group_by=group_by)
    assert "Total €110.00" in printed([row | first], group_by=group_by, columns={f"lines.{it}": it for it in first})
    assert "Total €110.00" in printed([row | first])


def test_a_plain_column_is_the_first_item_beside_numbered_ones():
    [record] = read([{"number": 1, "a": "x", "a.2": "y", "b.c.2": "y", "b.c": "x"}], group_by=())
    assert record.content.data["a"] == record.content.data["b"]["c"] == ["x", "y"]


@pytest.mark.parametrize(
    ("column", "shown"),
    [
        ("Hours", "Total €100.00"),
        *((name, f"named '{name}': columns 5 and 6") for name in ("notes", "Shipping", "lines.discount")),
        ("discount", "columns 5 and 6"),
    ],
)
def test_columns_of_one_name_matter_only_if_they_are_used(tmp_path, column, shown):
    assert shown in printed(
        as_csv(tmp_path, f"number,description,quantity,price,{column},{column}\n1,Desk,1,100,5,6\n")
    )


@pytest.mark.parametrize(("quantity", "shown"), [(3, "€33.3333 €100.00"), (3000, "€33.333333 €100,000.00")])
def test_a_price_with_no_end_is_printed_so_that_it_can_be_checked(quantity, shown):
    assert shown in printed([line(quantity=quantity, price="33.3333333333333")])


@pytest.mark.parametrize("held_bytes", [1, 2000])
def test_groups_are_the_same_however_few_rows_fit_in_memory(monkeypatch, held_bytes):
    rows = [line(price * price % 7, price=price) for price in range(60)]
    whole = read(rows)
    monkeypatch.setattr("airflow_nextpdf_stream.sources.sorting.HELD_BYTES", held_bytes)
    assert read(rows) == whole
    assert [record.content.output for record in whole] == ["0.pdf", "1.pdf", "4.pdf", "2.pdf"]


@pytest.mark.parametrize("held_bytes", [1, 2**24])
def test_the_limit_on_a_record_holds_for_a_whole_group(monkeypatch, held_bytes):
    monkeypatch.setattr("airflow_nextpdf_stream.sources.sorting.HELD_BYTES", held_bytes)
    mapping = RowMapping(template="t", output="{number}", group_by="number")
    large, small = read_source([line(1), line(2), *[line(1)] * 8], SourceOptions(rows=mapping, max_record_bytes=500))
    assert "over the limit of 500" in large.content.reason
    assert small.content.output == "2"


def test_a_field_is_disputed_after_any_number_of_rows_that_agree():
    [record] = read([line(note=note) for note in (None, None, "a", "a", None, "a", "b", "c")])
    assert record.notes.disputed == {"note": "item 3 and item 7"}


@pytest.mark.parametrize("field", ["reference", "lines.sku", "lines.2.description"])
def test_a_mapped_column_with_two_spellings_fails_only_its_own_document(field):
    rows = [line(1, item={"Name": "a", "NAME": "b"}), line(2, item={"Name": "c"})]
    failed, sound = (record.content for record in read(rows, columns={field: "item.name"}))
    assert (failed.output, sound.output) == ("1.pdf", "2.pdf")
    assert "could be 'Name' or 'NAME'" in failed.reason
    assert sound.data["number"] == 2
