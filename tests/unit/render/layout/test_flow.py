import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.pdf import MM, box_of, check_structure, inked, layout, pages, picture, words

TABLE = """
    page: {size: [300, 260], margin: 30}
    body:
      - space: 5
      - table:
          columns: [{}, {width: 60, align: end}]
          head: [{cells: [HEAD, Sum], rule: 1}]
          rows: [{for: row in rows, cells: ["{{ row }}", "r{{ loop.index }}"]}]
          totals: [{cells: [NET, "1"]}, {cells: [TOTAL, "2"]}]
    footer: [text: "{{ page }}/{{ pages }}"]
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    template = layout(tmp_path_factory.mktemp("table"), TABLE)
    return lambda rows: template({"rows": rows}, "")


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 4, 5, 9, 12, 13, 40]), min_size=1, max_size=14))
def test_tables_of_any_row_heights(table, heights):
    rows = [[f"w{row}x{line}" for line in range(height)] for row, height in enumerate(heights)]
    pdf = table(rows)
    texts = pages(pdf)
    assert re.findall(r"w\d+x\d+", " ".join(texts)) == [word for row in rows for word in row]
    for number, text in enumerate(texts):
        assert text.startswith("HEAD Sum\nw")
        assert text.endswith(f"{number + 1}/{len(texts)}")
        assert box_of(pdf, text.split("\n")[-2].split()[0], number).bottom < 230
    assert all(word in texts[-1] for word in (rows[-1][-1], "NET", "TOTAL"))


def test_a_cell_of_fifty_paragraphs_flows_over_pages(table, tmp_path):
    paragraphs = [f"Paragraph {number} " + "lorem ipsum " * 12 for number in range(50)]
    pdf = table(["first", "\n".join(paragraphs), "last"])
    check_structure(pdf, tmp_path)
    assert "Paragraph 0" in pages(pdf)[0]
    body = re.sub(r"HEAD Sum|\d+/\d+|r\d|NET 1|TOTAL 2", "", words(pdf))
    assert body.split() == " ".join(["first", *paragraphs, "last"]).split()


@pytest.mark.parametrize("rows", [[], None])
def test_a_table_with_no_rows(table, rows):
    assert words(table(rows)) == "HEAD Sum NET 1 TOTAL 2 1/1"


def test_two_thousand_pages(table):
    texts = pages(table(["row"] * 16000))
    assert len(texts) > 2000
    assert texts[-1].endswith(f"row r16000\nNET 1\nTOTAL 2\n{len(texts)}/{len(texts)}")


@pytest.mark.parametrize("amount", ["-1,234,567,890.12 €", "CHF 1’234’567’890.00", "−1\u00a0234\u00a0567\u00a0890 kr"])
def test_an_amount_too_wide_for_its_column_shrinks_and_stays_on_one_line(tmp_path, amount):
    source = (
        "page: {margin: 0}\nbody: [table: {padding: 0, columns: [{width: 60, align: end}], rows: [cells: ['{{ a }}']]}]"
    )
    pdf = layout(tmp_path, source)({"a": amount}, "")
    assert "\n" not in pages(pdf)[0]
    assert words(pdf).split() == amount.split()
    assert (inked(pdf).left, inked(pdf).right) == pytest.approx((0, 60), abs=1.5)


def test_spans_hidden_columns_groups_and_blocks_in_cells(tmp_path):
    source = """
        page: {size: [300, 300], margin: 0}
        body:
          - table:
              padding: 0
              stripe: "#0f0"
              columns: [{width: 100}, {width: 50, if: wide}, {}]
              rows:
                - for: group in groups
                  rows:
                    - cells: [{text: "{{ group }}", span: 2}, {text: end, background: "#f00"}]
                    - cells: [{box: [text: one, text: two]}, "{% if true %}{{ only_if_wide }}{% endif %}", z]
    """
    template = layout(tmp_path, source)
    narrow, wide = template({"groups": "A\nB"}, ""), template({"groups": ["A"], "wide": 1, "only_if_wide": "w"}, "")
    assert words(narrow) == "A end one two z B end one two z"
    assert [round(box_of(pdf, "end").left, -1) for pdf in (narrow, wide)] == [100, 150]
    assert [picture(wide).getpixel(point) for point in ((90, 5), (290, 5), (90, 20))] == [
        (255,) * 3,
        (255, 0, 0),
        (0, 255, 0),
    ]


def test_a_grid_surrounds_each_cell(tmp_path):
    source = (
        "page: {size: [200, 99], margin: 0}\nbody: [table: {grid: 2 blue, columns: [{}, {}], rows: [cells: [a, b]]}]"
    )
    image = picture(layout(tmp_path, source)({}, ""))
    assert [image.getpixel(point)[0] for point in ((50, 0), (100, 10), (50, 20), (50, 10))] == [0, 0, 0, 255]


@pytest.mark.parametrize(("direction", "order"), [("ltr", ["a", "b", "c"]), ("rtl", ["c", "b", "a"])])
def test_columns(tmp_path, direction, order):
    source = f"""
        direction: {direction}
        body:
          - valign: bottom
            columns: [{{text: a, width: 25%}}, {{text: x, if: false}}, {{text: "b\\n.\\n."}}, {{text: c}}]
    """
    pdf = layout(tmp_path, source)({}, "")
    assert sorted("abc", key=lambda text: box_of(pdf, text).left) == order
    assert box_of(pdf, "a").bottom - box_of(pdf, "b").bottom == pytest.approx(27, abs=0.5)


def test_nested_boxes_and_columns_split_across_pages(tmp_path):
    source = """
        page: {size: [300, 200], margin: 20}
        body:
          - {padding: 5, border: 1, box: [columns: [text: "{{ a }}", {box: [text: "{{ b }}"], padding: 3}]]}
          - text: END
    """
    data = {name: [f"{name}{line}" for line in range(count)] for name, count in (("a", 30), ("b", 70))}
    pdf = layout(tmp_path, source)(data, "")
    assert {name: re.findall(rf"{name}\d+", words(pdf)) for name in data} == data
    assert words(pdf).endswith("b69 END")
    assert all(inked(pdf, page).bottom <= 180.5 for page in range(len(pages(pdf))))


def test_keeping_blocks_together(tmp_path):
    source = """
        page: {size: [200, 140], margin: 20}
        body:
          - text: first
          - space: 65
          - {text: heading, keep_with_next: true, below: 2}
          - text: after
          - {keep_together: true, box: [text: "{{ lines }}"]}
    """
    assert [page.split() for page in pages(layout(tmp_path, source)({"lines": ["kept"] * 6}, ""))] == [
        ["first"],
        ["heading", "after"],
        ["kept"] * 6,
    ]


def test_a_chain_of_kept_blocks_longer_than_a_page_still_fills_pages(tmp_path):
    source = (
        "page: {size: [200, 140], margin: 20}\nbody: [{for: n in range(21), text: 'line{{ n }}', keep_with_next: true}]"
    )
    assert [len(page.split()) for page in pages(layout(tmp_path, source)({}, ""))] == [7, 7, 7]


def test_page_breaks_leave_no_empty_page(tmp_path):
    source = """
        body:
          - for: name in names
            box: [page_break: true, set: {loud: name | upper}, {text: "{{ loud }}", below: 2000}, page_break: true]
    """
    template = layout(tmp_path, source)
    assert pages(template({"names": ["a", "b"]}, "")) == ["A", "B"]
    assert pages(template({"names": []}, "")) == [""]


def test_a_tall_header_or_last_footer_pushes_the_body_back(tmp_path):
    source = """
        page: {size: [200, 200], margin: 20}
        header: [{text: "H\\nH\\nH\\nh", if: page == 1}]
        body: [{for: n in range(count), text: "b{{ n }}."}]
        footer: [{text: "F\\nf\\nf\\nf\\nf", if: page == pages}]
    """
    template = layout(tmp_path, source)
    for count in range(1, 32):
        pdf = template({"count": count}, "")
        texts = pages(pdf)
        assert re.findall(r"b(\d+)", " ".join(texts)) == list(map(str, range(count)))
        assert box_of(pdf, "h").bottom < box_of(pdf, "b0.").top
        assert box_of(pdf, f"b{count - 1}.", len(texts) - 1).bottom < box_of(pdf, "F", len(texts) - 1).top


WINDOW = "body:\n- {at: [20mm, 50mm], width: 80mm, height: 20mm, box: [text: '{{ a }}']}"


@pytest.mark.parametrize("lines", [1, 7])
def test_a_fixed_box_shrinks_its_content_into_place(tmp_path, lines):
    ink = inked(layout(tmp_path, WINDOW)({"a": ["Wide " * 8] * lines}, ""))
    assert 20 * MM - 1 < ink.left < 20 * MM + 2
    assert 50 * MM < ink.top < 50 * MM + 5
    assert ink.right <= 100 * MM
    assert ink.bottom <= 70 * MM


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (WINDOW, "line 2: the content does not fit this box, even at 50%"),
        ("body:\n- {at: [0, 280mm], box: [text: '{{ a }}']}", "line 2: this box runs off the page"),
        ("body:\n- text: a\n- {box: [], height: 290mm}", "line 3: this block is 822 pt high"),
        ("body:\n- columns: [{text: a, width: 90%}, {text: b, width: 20%}]", "line 2: the columns are .* wider"),
        ("body: []\nfooter: [{text: '{{ a }}', size: 40}]", "leave no room"),
    ],
)
def test_nothing_is_ever_cut_off(tmp_path, source, message):
    with pytest.raises(RenderError, match=message):
        layout(tmp_path, source)({"a": ["line"] * 30}, "")
