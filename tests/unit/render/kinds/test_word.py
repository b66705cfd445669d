"""Word templates, on a real LibreOffice. Most tests share one, since it takes a second to start."""

import base64
import ctypes
import io
import itertools
import json
import signal
import socket
import subprocess
import sys
import time
import zipfile
from decimal import Decimal
from pathlib import Path

import psutil
import pytest
from docx.oxml.ns import qn
from PIL import Image
from pypdf import PdfReader

from airflow_nextpdf_stream.core.errors import ErrorCode, RenderError
from airflow_nextpdf_stream.render.engines.pool import ProcessPoolRenderEngine
from airflow_nextpdf_stream.render.kinds.word import office
from airflow_nextpdf_stream.render.kinds.word.package import Package
from airflow_nextpdf_stream.render.library.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.renderer import Renderer
from airflow_nextpdf_stream.render.settings import RenderSettings
from tests.support import signing
from tests.support.e_invoices import invoice_in
from tests.support.rendering import job, page_texts, render, render_elsewhere, renderer, write
from tests.support.validators import signature_of, verapdf, xml_in
from tests.support.word import RELATIONSHIP, add, document, field, link, need_libreoffice, table

EXAMPLES = Path(__file__).parents[4] / "docs/examples"
LETTER = json.loads((EXAMPLES / "renewal.jsonl").read_text(), parse_float=Decimal)["data"]
PAGE_BREAK = '<w:r><w:br w:type="page"/></w:r>'


@pytest.fixture(autouse=True, scope="module")
def _libreoffice():
    need_libreoffice()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("word")
    return write(folder, {"renewal.docx": (EXAMPLES / "renewal.docx").read_bytes(), "red.png": _png().read()})


@pytest.fixture(scope="module")
def shared(folder):
    return renderer(folder)


@pytest.fixture(scope="module")
def fill(folder, shared):
    numbers = itertools.count()

    def fill(made, data=None, **fields):
        (folder / str(number := next(numbers))).mkdir()
        made.save(folder / f"{number}/t.docx")
        return shared.document(job(f"{number}/t.docx", data=data or {}, **fields))

    return fill


def _png():
    Image.new("RGB", (40, 20), "red").save(file := io.BytesIO(), "PNG")
    file.seek(0)
    return file


def lines(made):
    return [line.strip() for page in page_texts(made.pdf) for line in page.splitlines()]


def fonts_of(made):
    fonts = PdfReader(io.BytesIO(made.pdf)).pages[0]["/Resources"]["/Font"]
    return {font.get_object()["/BaseFont"].partition("+")[2] for font in fonts.values()}


def in_font(text, family, writing="ascii"):
    return f'<w:r><w:rPr><w:rFonts w:{writing}="{family}"/></w:rPr><w:t>{text}</w:t></w:r>'


def links_of(made):
    pages = PdfReader(io.BytesIO(made.pdf)).pages
    return [note.get_object()["/A"]["/URI"] for page in pages for note in page.get("/Annots", ())]


def test_the_manuals_letter_is_filled_and_meets_the_standards(shared):
    made = shared.document(job("renewal", data=LETTER, locale="en-GB", standards=["a-3a", "ua-1"]))
    assert {"Sample & Sons Ltd", "EC1A 1AA", "1 March 2027", "Total £623.49"} < set(lines(made))
    assert "Policy H-20417 · Page 1 of 1" in lines(made)
    assert "Pay the total" not in page_texts(made.pdf)[0]
    assert PdfReader(io.BytesIO(made.pdf)).metadata.title == "Renewal of policy H-20417"
    assert links_of(made) == ["https://example.com/renewals"]
    assert not verapdf(made.pdf, "3a", "ua1")


def test_a_job_gives_the_same_bytes_after_others_and_in_another_process(folder, shared, fill):
    request = job("renewal.docx", data=LETTER | {"policy": "中文 ☐ Ω"})
    fill(document([in_font("Ελληνικά שלום", "Arial")]))
    assert shared.render(request) == render_elsewhere(folder, request)


@pytest.mark.parametrize(
    "tag", ["{{ v }}", "{{ v | safe }}", "{{r v }}", "{% autoescape false %}{{ v }}{% endautoescape %}"]
)
def test_data_stays_text(fill, tag):
    text = '</w:t><w:br/><w:t> & "x" {{ 7 }} {_{ &amp;'
    assert lines(fill(document(tag), {"v": text})) == [text]


def test_tags_survive_what_word_does_to_them(fill):
    made = document(["{", "{ na", "me | default(„A & B“) }", "} {_{ x }_}"], "{{ “«” ~ n if n\xa0> 1 }}")
    assert lines(fill(made, {"n": "2"})) == ["A & B {{ x }}", "«2"]


def test_loops_and_conditions_take_rows_columns_and_paragraphs(fill):
    made = document("{%p if no %}", "Hidden", "{%p endif %}")
    table(made, ["{%tr for row in none %}"], ["{{ row }}"], ["{%tr endfor %}"])
    table(made, ["{%tc for name in names %}", "{{ name }}", "{%tc endfor %}"])
    assert lines(fill(made, {"no": "false", "none": [], "names": list("abcd")})) == ["a b c d"]


@pytest.mark.parametrize(
    ("paragraphs", "message"),
    [
        (["{{ v }}", "Dear {{ customer.name }}"], r"t.docx, at \{\{ customer.name \}\}: the field 'customer.name' is"),
        (["{{ v }}", "{% endif %}"], r"t.docx, at \{% endif %\}: Encountered unknown tag"),
        (["{%p if v %} Thanks", "{%p endif %}"], "paragraph is left out, and with it 'Thanks'"),
        (["{%p if v %}", ["{%p endif %}", PAGE_BREAK]], "and with it a page break"),
        (["{%p if v %}", "a"], r"at \{%p if v %\}: this has no \{%p endif %\}"),
        (["{% for a in v %}{% if a %}{% endfor %}"], r"at \{% if a %\}: this has no endif before"),
        (["{{ v }, a", "{{ v }}"], r"at \{\{ v \}, a: this \{\{ is not closed"),
        (["Dear { v }}"], "is not a whole tag"),
        (["{{ Customer Name }}"], "with _ for each space"),
        (["{{ old }}"], r"no font has '𓀀' \(U\+13000\) in old"),
        (["{{ bell }}"], r"control character U\+0007 .* in bell"),
        ([[in_font("{{ v }}", "Aptos")]], "the font 'Aptos' is missing, for 'x'"),
        ([[in_font("中", "SimSun", "eastAsia")]], "the font 'SimSun' is missing"),
        ([field("DATE")], r"\{ DATE \} would print another day"),
        ([field("MERGEFIELD Name", "«Name»")], "is not filled; write a tag"),
        ([field("=SUM(ABOVE)", "3")], "cannot be worked out"),
        ([field('HYPERLINK "{{ v }}"', "x")], "has a tag in its code"),
        ([field("REF gone", "x")], "refers to a place that is not in the document"),
        (['<w:ins w:id="1" w:author="a"><w:r><w:t>x</w:t></w:r></w:ins>'], "tracked changes"),
        (["{%p if v %}", "{% endif %}", "{% if not v %}a", "{%p endif %}"], "tags cut across paragraphs"),
        (["{{ '../x.png' | picture(width='1cm') }}"], "outside the templates folder"),
        (["{{ 'data:image/png;base64,AAAA' | picture(width='1cm') }}"], "is damaged"),
    ],
)
def test_what_cannot_be_printed_right_is_named(fill, paragraphs, message):
    with pytest.raises(RenderError, match=message):
        fill(document(*paragraphs), {"v": "x", "old": "𓀀", "bell": "a\a"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["{%tr for x in xs %}", ""], ["{{ x }}", ""], ["{%tr endfor %}", "Total"]], "and with it 'Total'"),
        ([["{% for x in xs %}{{ x }}", "a{% endfor %}"]], "not in the same cell"),
    ],
)
def test_a_misplaced_tag_does_not_drop_or_add_cells(fill, rows, message):
    table(made := document(), *rows)
    with pytest.raises(RenderError, match=message):
        fill(made, {"xs": ["p", "q"]})


def test_comments_and_raw_text_may_go_over_paragraphs(fill):
    made = document("a{# {% if", "{{ #}", "{% raw %}{% if b %}", "c{% endraw %}")
    assert lines(fill(made)) == ["a", "{% if b %}", "c"]


def test_a_paragraphs_tag_may_have_a_per_cent_sign(fill):
    made = document("{%p if rate == “5%” %}", "a", "{%p else %}", "b", "{%p endif %}")
    assert lines(fill(made, {"rate": "5%"})) == ["a"]


def test_a_font_is_missing_only_where_text_is_drawn_in_it(fill):
    made = document("{%p if show %}", "Title", "{%p endif %}", "Body")
    made.styles["Title"].element.rPr.rFonts.attrib.clear()
    made.styles["Title"].font.name = "Papyrus"
    made.styles.add_style("Mine", 1).base_style = made.styles["Title"]
    made.paragraphs[1].style = "Mine"
    assert lines(fill(made, {"show": False})) == ["Body"]
    with pytest.raises(RenderError, match="'Papyrus' is missing, for 'Title'"):
        fill(made, {"show": True})


def test_fonts_with_the_same_metrics_stand_in_and_others_give_missing_letters(fill):
    families = ("Arial", "Times New Roman", "Courier New", "Calibri", "Cambria")
    made = fill(document([in_font("a", family) for family in families], [in_font("中", "Arial", "eastAsia")]))
    expected = {"LiberationSans", "LiberationSerif", "LiberationMono", "Carlito", "Caladea-Regular"}
    assert [name[:11] for name in fonts_of(made) - expected] == ["NotoSansCJK"]
    assert expected < fonts_of(made)


def test_a_symbol_that_libreoffice_cannot_draw_is_refused(fill):
    with pytest.raises(RenderError, match="no glyph for a symbol"):
        fill(document('<w:r><w:sym w:font="Symbol" w:char="F600"/></w:r>'))


def test_a_font_in_the_templates_folder_is_used(tmp_path):
    from fontTools.ttLib import TTFont

    with TTFont(Path(office.__file__).parents[2] / "fonts/caladea/Caladea-Regular.ttf") as font:
        for name in font["name"].names:
            name.string = name.toUnicode().replace("Caladea", "House")
        font.save(tmp_path / "house.ttf")
    document([in_font("a", "House")]).save(tmp_path / "t.docx")
    assert fonts_of(renderer(tmp_path).document(job("t"))) == {"House-Regular"}


def test_links_and_fields_reach_no_file_and_no_server(fill, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("SECRET")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        made = document(field(f'INCLUDETEXT "{secret}"', "stored"), field(f'INCLUDEPICTURE "{url}" \\d'))
        add(made.add_paragraph(), field("FILENAME \\p", "t.docx"))
        link(made.add_paragraph(), "other.docx", "file")
        made.part.relate_to(url, RELATIONSHIP + "attachedTemplate", is_external=True)
        blip = next(made.add_picture(_png())._inline.iter(qn("a:blip")))
        blip.set(qn("r:link"), made.part.relate_to(url, RELATIONSHIP + "image", is_external=True))
        result = fill(made)
        assert (lines(result), links_of(result)) == (["stored", "t.docx", "file"], [])
        del blip.attrib[qn("r:embed")]
        with pytest.raises(RenderError, match=r"the picture 'http.*' is only linked"):
            fill(made)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    running = [each for each in psutil.Process().children() if "office_process" in " ".join(each.cmdline())]
    assert running
    assert not [connection for each in running for connection in each.net_connections("all")]


def test_the_kernel_keeps_libreoffice_from_a_file_that_it_was_not_given(fill, tmp_path, monkeypatch):
    has_landlock = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1) > 0
    (tmp_path / "red.png").write_bytes(_png().read())
    made = document()
    blip = next(made.add_picture(_png())._inline.iter(qn("a:blip")))
    del blip.attrib[qn("r:embed")]
    blip.set(qn("r:link"), made.part.relate_to((tmp_path / "red.png").as_uri(), RELATIONSHIP + "image", True))
    made.save(linked := io.BytesIO())
    monkeypatch.setattr(Package, "zipped", lambda *_: linked.getvalue())
    images = PdfReader(io.BytesIO(fill(document("a")).pdf)).pages[0].images
    assert any(each.image.size == (40, 20) for each in images) != has_landlock


def test_macros_and_embedded_files_never_reach_libreoffice(fill, monkeypatch):
    from docx.opc.packuri import PackURI
    from docx.opc.part import Part

    made, given, convert = document("a"), [], office.Office.convert
    for kind in ("vbaProject", "oleObject", "package"):
        made.part.relate_to(Part(PackURI(f"/word/{kind}.bin"), "application/x", b"x"), RELATIONSHIP + kind)
    monkeypatch.setattr(
        office.Office, "convert", lambda own, docx, **how: given.append(docx) or convert(own, docx, **how)
    )
    assert lines(fill(made)) == ["a"]
    assert not [name for name in zipfile.ZipFile(io.BytesIO(given[0])).namelist() if name.endswith(".bin")]


def test_a_table_of_contents_has_the_jobs_page_numbers(fill):
    entry = '<w:hyperlink w:anchor="_Toc1"><w:r><w:t>End</w:t><w:tab/></w:r>{}</w:hyperlink>'
    entries = (
        entry.format(field("PAGEREF _Toc1 \\h", "9")) + "<w:r><w:br/></w:r>" + entry.format("<w:r><w:t>9</w:t></w:r>")
    )
    mark = '<w:bookmarkStart w:id="1" w:name="_Toc1"/><w:r><w:t>End</w:t></w:r><w:bookmarkEnd w:id="1"/>'
    made = document(field("TOC \\o \\h", entries), "{%p for _ in range(n) %}", PAGE_BREAK, "{%p endfor %}", mark)
    assert page_texts(fill(made, {"n": 2}).pdf)[0].split() == ["End", "3", "End", "3"]


def test_pictures_of_the_data_borders_and_a_footers_link_meet_the_standards(fill):
    made = document("{{ a | picture(width='40mm', alt=alt) }}{{ b | picture(height='1in', alt='b') }}")
    made.add_paragraph("{{ none | picture(width='1cm') }}Title", "Title")
    link(made.sections[0].footer.paragraphs[0], "https://example.com/", "home")
    uri = "data:image/png;base64," + base64.b64encode(_png().read()).decode()
    result = fill(made, {"a": "red.png", "b": uri, "none": None, "alt": '"<A>'}, standards=["a-3a", "ua-1"])
    reader = PdfReader(io.BytesIO(result.pdf))
    paragraph = reader.root_object["/StructTreeRoot"]["/K"][0].get_object()["/K"][0].get_object()
    figures = [each.get_object() for each in paragraph["/K"]]
    assert [(figure["/Alt"], "/K" in figure) for figure in figures] == [('"<A>', True), ("b", True)]
    widths = [figure["/A"]["/BBox"][2] - figure["/A"]["/BBox"][0] for figure in figures]
    assert widths == pytest.approx([113.4, 144], abs=0.5)
    assert not verapdf(result.pdf, "3a", "ua1")


def test_an_invoice_has_its_facts_and_its_xml(fill):
    made = document("{% set bill = job_data | invoice %}Total {{ bill.total | money(bill.currency) }}")
    result = fill(made, invoice_in("DE"), standards=["factur-x"])
    assert lines(result) == ["Total €360.00"]
    assert result.facts.total == 360
    assert b">360.00<" in xml_in(result.pdf)
    assert not verapdf(result.pdf, "3b")


def test_watermark_password_and_signature(folder, tmp_path):
    settings = RenderSettings(
        templates=str(folder), sign=str(signing.key_file(tmp_path)), signing_password=signing.PASSWORD
    )
    pdf = Renderer(settings).render(job("renewal", "COPY", data=LETTER, password="open"))
    assert "COPY" in page_texts(pdf, "open")[0]
    assert signature_of(pdf, signing.root(), "open").bottom_line


def test_check_names_unused_fields_and_near_misses(tmp_path):
    document("{{ name }}{% if arears %}!{% endif %}").save(tmp_path / "t.docx")
    line = {"template": "t", "output": "a.pdf", "data": {"name": "a", "arrears": 1, "spare": 2}}
    command = ["check", write(tmp_path, {"j.jsonl": json.dumps(line)}) / "j.jsonl", "--templates", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "airflow_nextpdf_stream.cli", *command], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert all(word in done.stdout + done.stderr for word in ("spare", "arrears", "t.docx, at {% if arears %}"))


def test_a_word_file_beside_a_template_of_its_name_does_not_hide_it(tmp_path):
    write(tmp_path, {"a.docx": "no zip", "a.html": "", "letter.docx": "no zip"})
    catalog = TemplateCatalog(RenderSettings(templates=str(tmp_path)))
    assert [catalog.find(name).name for name in ("a", "letter")] == ["a.html", "letter.docx"]
    with pytest.raises(RenderError, match=r"letter\.docx: it is not a Word file"):
        render(tmp_path, "letter")


def test_the_timeout_and_the_memory_limit_hold_and_libreoffice_ends_with_its_worker(tmp_path):
    made = document()
    table(made, ["{%tr for n in range(rows) %}"], ["{{ n }}"], ["{%tr endfor %}"])
    made.save(tmp_path / "t.docx")

    def offices():
        found = psutil.Process().children(recursive=True)
        return [
            each for each in found if each.ppid() != psutil.Process().pid and "office_process" in str(each.cmdline())
        ]

    with ProcessPoolRenderEngine(RenderSettings(templates=str(tmp_path)), 1, timeout=600, memory_mib=1000) as engine:
        assert engine.render_batch([job("t", data={"rows": 1})])[0].pdf
        [first] = offices()
        caught = int(Path(f"/proc/{first.pid}/status").read_text().partition("SigCgt:")[2].split()[0], 16)
        assert [crash for crash in (signal.SIGSEGV, signal.SIGABRT) if caught >> (crash - 1) & 1] == []
        limit = first.rlimit(psutil.RLIMIT_DATA)[0]
        assert limit < (1000 - 20) * 2**20
        first.rlimit(psutil.RLIMIT_DATA, (first.memory_info().data + 2**20, limit))
        assert engine.render_batch([job("t", data={"rows": 500})])[0].pdf
        assert not first.is_running()
        [second] = offices()
        scratch = Path(second.cwd())
        engine._workers._processes[0]._channel.set_timeout(3)
        assert engine.render_batch([job("t", data={"rows": 20_000})])[0].error_code == ErrorCode.RENDER_TIMEOUT
        while second.is_running() and second.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
        assert not scratch.exists()


def test_a_job_for_which_libreoffice_has_too_little_memory_is_refused(folder, monkeypatch):
    monkeypatch.setattr(office, "_memory_left", lambda: 60 * 2**20)
    with pytest.raises(RenderError, match=r"LibreOffice died .* memory limit"):
        render(write(folder / "small", {"t.docx": (folder / "renewal.docx").read_bytes()}), "t", data=LETTER)
