import unicodedata

import pypdf
import pytest
import uharfbuzz as hb
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageDraw, ImageFont

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.fonts import fallbacks as fonts
from airflow_nextpdf_stream.render.text.bidi import embedding_levels, visual_order
from tests.support.pdf import box_of, check_structure, debian_font, inked, layout, pages, picture, words

NARROW = """
    page: {size: [200, 800], margin: 20}
    body: [text: "{{ customer.name }}"]
"""
SCRIPTS = {
    "Latin": "Zażółć gęślą jaźń (Nguyễn Thị Hương) \\",
    "Greek and Cyrillic": "Ελληνικά Кириллица",
    "Arabic": "السَّلَامُ عليكم لا إله",
    "Hebrew": "שָׁלוֹם עולם",
    "Devanagari": "क्षत्रिय किताब हिन्दी",
    "Thai": "สวัสดี น้ำใจ",
    "CJK": "김민준 日本語 中文",
}


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    template = layout(tmp_path_factory.mktemp("narrow"), NARROW)
    return lambda text, locale="": template({"customer": {"name": text}}, locale)


@pytest.mark.parametrize("text", ["AT&T <sales>", "{{ x }} {% if %}", ") Tj (\\) %", "/F0 9 Tf(x"])
def test_data_prints_as_typed(narrow, text):
    assert pages(narrow(text)) == [text]


@pytest.mark.parametrize("text", SCRIPTS.values(), ids=SCRIPTS)
def test_two_independent_readers_extract_what_went_in(narrow, text, tmp_path):
    pdf = narrow(text)
    check_structure(pdf, tmp_path)
    for extracted in (words(pdf), pypdf.PdfReader(tmp_path / "checked.pdf").pages[0].extract_text()):
        assert unicodedata.normalize("NFC", extracted).split() == unicodedata.normalize("NFC", text).split()


def test_decomposed_accents_are_drawn_like_composed_ones(narrow):
    composed = "Nguyễn Köhler 한"
    assert picture(narrow(unicodedata.normalize("NFD", composed)), scale=3) == picture(narrow(composed), scale=3)


def test_tabs_and_line_breaks(narrow):
    pdf = narrow("a\tb\r\nc\rd\u2028e\n\nf\n\n")
    assert [line.split() for line in pages(pdf)[0].split("\n")] == [["a", "b"], ["c"], ["d"], ["e"], ["f"]]
    assert box_of(pdf, "b").left - box_of(pdf, "a").right > 8
    assert box_of(pdf, "f").bottom - box_of(pdf, "e").bottom == pytest.approx(27, abs=0.5)


def test_invisible_characters_draw_nothing(narrow):
    assert words(narrow("\ufeffco\xadop\u200b\u202a1\u202c")) == "coop1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Thanks 𓀀", r"t.yaml, line 2: no font has '𓀀' \(U\+13000\) in customer.name; add one with --font"),
        ("a\0b", r"control character U\+0000 cannot be drawn in customer.name"),
        ("a\ud800", r"U\+D800"),
        ("a" + "\u0301\u0323" * 10**5, "more than 32 marks in customer.name"),
    ],
    ids=["hieroglyph", "NUL", "surrogate", "marks"],
)
def test_what_cannot_be_drawn_names_the_character_and_the_field(narrow, text, message):
    with pytest.raises(RenderError, match=message):
        narrow(text)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["i", "W", "mm", " ", "  ", "-", "/", "ж", "人", "한", "\n", "1.5", "—", "W" * 30]), max_size=50
    )
)
def test_any_text_stays_inside_its_column_and_loses_nothing(narrow, parts):
    text = "".join(parts) + "."
    pdf = narrow(text)
    assert words(pdf).replace(" ", "").replace("\ufffe", "-") == "".join(text.split())
    assert 19 <= inked(pdf).left <= inked(pdf).right <= 181


@pytest.mark.parametrize("letter", "xжب人ก")
def test_a_word_of_many_lines_wraps(narrow, letter):
    pdf = narrow(letter * 5000)
    assert words(pdf).replace(" ", "") == letter * 5000
    assert inked(pdf).right <= 181


def test_a_long_address_breaks_after_a_slash(narrow):
    assert pages(narrow("https://example.com/invoices/2026/abcdefgh"))[0].startswith("https://example.com/invoices/\n")


@pytest.mark.parametrize(("word", "joiner"), [("ประเทศ", ""), ("김민준", " "), ("「語」", ""), ("words", " ")])
def test_lines_break_between_words(narrow, word, joiner):
    lines = pages(narrow(joiner.join([word] * 30)))[0].split("\n")
    assert len(lines) > 2
    assert {line.replace(word, "").strip() for line in lines} == {""}


def test_a_right_to_left_paragraph_starts_at_the_top_right(narrow):
    pdf = narrow("אבג " + "שלום " * 20 + "ABC 123 סוף")
    assert box_of(pdf, "אבג").right == pytest.approx(180, abs=1.5)
    assert box_of(pdf, "אבג").top < box_of(pdf, "סוף").top


def test_numbers_and_latin_keep_their_order_in_a_right_to_left_line(narrow):
    pdf = narrow("אבג ABC 123 סוף")
    assert sorted(["אבג", "ABC", "123", "סוף"], key=lambda word: box_of(pdf, word).left) == ["סוף", "ABC", "123", "אבג"]


@pytest.mark.parametrize(
    ("logical", "visual"),
    [
        ("ab אב 12 גד", "ab דג 12 בא"),
        ("אב 1,5% x", "x 1,5% בא"),
        ("عب 1-2", "2-1 بع"),
        ("אב 1-2", "1-2 בא"),
        ("אב x(y) ג", "ג x(y) בא"),
        ("a \u2067אב!\u2069 1", "a !בא 1"),
        ("א \u202a+1 23\u202c", "+1 23 א"),
        ("a \u202ebc\u202c d", "a cb d"),
    ],
)
def test_bidirectional_order(logical, visual):
    ordered = (logical[index] for index in visual_order(embedding_levels(logical)[1]))
    assert "".join(character for character in ordered if character not in fonts.INVISIBLE) == visual


@pytest.mark.parametrize("text", ["سلام", "किताब", "क्षत्रिय"])
def test_shaped_text_is_as_wide_as_harfbuzz_makes_it(narrow, text):
    font = hb.Font(fonts.font_list(())[1].face)
    buffer = hb.Buffer()
    buffer.add_str(text)
    buffer.guess_segment_properties()
    hb.shape(font, buffer)
    shaped = sum(position.x_advance for position in buffer.glyph_positions) / 100
    ink = inked(narrow(text))
    assert ink.right - ink.left == pytest.approx(shaped, abs=1.6)


@pytest.mark.parametrize(("index", "character"), [(0, "g"), (0, "&"), (0, "Ж"), (1, "ש"), (2, "한")])
def test_embedded_outlines_match_freetypes_drawing_of_the_font_file(tmp_path, index, character):
    source = "page: {size: [600, 800], margin: 50}\nbody: [{text: '{{ c }}', size: 400}]"
    ours = ImageChops.invert(picture(layout(tmp_path, source)({"c": character}, "")).convert("L"))
    (tmp_path / "font").write_bytes(fonts.font_list(())[index].data)
    theirs = Image.new("L", ours.size)
    ImageDraw.Draw(theirs).text((50, 50), character, 255, ImageFont.truetype(tmp_path / "font", 400))
    ours, theirs = (image.crop(image.getbbox()) for image in (ours, theirs))
    assert ours.size == pytest.approx(theirs.size, abs=3)
    different = sum(ImageChops.difference(ours.resize(theirs.size), theirs).histogram()[200:])
    assert different < 0.03 * sum(theirs.histogram()[200:])


def test_ideographs_take_the_form_of_the_documents_language(narrow):
    assert picture(narrow("直", "ja-JP"), scale=3) != picture(narrow("直", "zh-CN"), scale=3)


def test_more_distinct_glyphs_than_one_font_holds(narrow, tmp_path):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 700)))
    pdf = narrow(text)
    check_structure(pdf, tmp_path)
    assert "".join(words(pdf).split()) == text


@pytest.mark.parametrize("word", ["lorem ipsu ", "лорем ипс ", "שלום עול "])
def test_justified_lines_reach_both_edges(tmp_path, word):
    source = "page: {size: [200, 200], margin: 20}\nbody: [{text: '{{ a }}', align: justify}]"
    page = ImageChops.invert(picture(layout(tmp_path, source)({"a": word * 20}, "")))
    for top in (21, 35, 48):
        left, _, right, _ = page.crop((0, top, 200, top + 11)).getbbox()
        assert (left, right) == pytest.approx((20, 180), abs=1.5)


def test_runs_have_their_own_style_and_link(tmp_path):
    source = """
        body:
          - space: 100
          - text: ["See ", {text: "our terms", link: "https://example.com/{{ a }}", bold: true, color: red}, " now",
                   {text: "{{ gone }}", if: gone}]
    """
    pdf = layout(tmp_path, source)({"a": "é (x)"}, "")
    assert words(pdf) == "See our terms now"
    assert (255, 0, 0) in {
        colour for _, colour in picture(pdf, scale=2).crop([2 * e for e in box_of(pdf, "our")]).getcolors(9999)
    }
    assert all(
        r == g for _, (r, g, _) in picture(pdf, scale=2).crop([2 * e for e in box_of(pdf, "now")]).getcolors(9999)
    )
    check_structure(pdf, tmp_path)
    (link,) = (each.get_object() for each in pypdf.PdfReader(tmp_path / "checked.pdf").pages[0]["/Annots"])
    assert link["/A"]["/URI"] == "https://example.com/%C3%A9%20(x)"
    left, bottom, right, top = link["/Rect"]
    assert (left, 841.89 - top, right, 841.89 - bottom) == pytest.approx(box_of(pdf, "our terms"), abs=4)


def test_data_cannot_link_to_a_script_or_file(tmp_path):
    with pytest.raises(RenderError, match="cannot be linked to in a"):
        layout(tmp_path, "body: [{text: x, link: '{{ a }}'}]")({"a": "javascript:x"}, "")


def test_a_font_of_the_run_adds_a_script(tmp_path):
    data = {"customer": {"name": "தமிழ் மொழி"}}
    with pytest.raises(RenderError, match=r"U\+0BA4"):
        layout(tmp_path, NARROW)(data, "")
    assert words(layout(tmp_path, NARROW, [debian_font("NotoSansTamil-Regular.ttf")])(data, "")) == "தமிழ் மொழி"


def test_a_font_of_the_template_falls_back_and_is_emboldened(tmp_path):
    (tmp_path / "own.ttf").write_bytes(fonts.font("spacemo").data)
    source = "fonts: {own: {regular: own.ttf}}\nbody: [{text: 'iiii Ж', font: own, bold: %s}]"
    regular, bold = (layout(tmp_path, source % weight)({}, "") for weight in ("false", "true"))
    assert words(bold) == "iiii Ж"
    assert b"+SpaceMono-Bold" in bold
    dark = [sum(picture(pdf, scale=4).crop((0, 0, 310, 400)).convert("L").histogram()[:128]) for pdf in (regular, bold)]
    assert dark[1] > 1.2 * dark[0]
