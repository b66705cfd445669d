import re
import shutil
import subprocess
import unicodedata
from io import BytesIO

import pytest
from pypdf import PdfReader

from airflow_nextpdf_stream import RenderManifest, RenderRequest, RenderSettings
from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.core.manifest import Attachment
from airflow_nextpdf_stream.render.renderer import Renderer
from tests.benchmarks.workloads import TEMPLATES
from tests.support.documents import LOGO, SAMPLES, e_invoice
from tests.support.machine import need_program
from tests.support.rendering import render, write
from tests.support.schematron import invoice_faults
from tests.support.validators import verapdf, xml_in

ALL = ["a-3a", "ua-1"]
OWN = {
    "a.html": '<title>A</title><h1>A</h1><img src="logo.png" alt="Logo"><a href="https://example.com">€142.09</a>',
    "a.typ": '#set document(title: "Invoice")\n= Invoice\n#image("logo.png", alt: "Logo") €142.09',
    "a.yaml": """
        title: Invoice
        footer: [{text: Site, link: "https://example.com"}, {image: logo.png, width: 9mm}]
        body:
          - {text: Invoice, heading: 1}
          - text: [Pay, {text: " €142.09", link: "https://example.com/pay"}]
          - {box: [{text: "Shrunk to fit its box"}], height: 8, width: 90}
          - {barcode: "123"}
          - table:
              columns: [{}, {}, {if: "false"}]
              head: [{cells: [{text: Head, link: "https://example.com"}, B, C]}]
              rows:
                - {for: n in range(60), cells: [{box: [{text: a}, {image: logo.png, alt: ""}], span: 3}]}
                - cells: ["", b, c]
          - {chart: line, values: "[1, 2]"}
          - {image: logo.svg, alt: Logo}
    """,
}


@pytest.fixture
def folder(tmp_path):
    for name in ("logo.png", "logo.jpg"):
        shutil.copy(TEMPLATES / name, tmp_path)
    write(tmp_path, OWN | {"logo.svg": LOGO, "head.yaml": "body: [{text: Example Works}]"})
    return write(tmp_path, {"head.pdf": render(tmp_path, "head.yaml")})


def structure(pdf, folder):
    (folder / "tagged.pdf").write_bytes(pdf)
    command = [need_program("pdfinfo"), "-struct-text", folder / "tagged.pdf"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not listed.stderr
    return listed.stdout


@pytest.mark.parametrize("name", SAMPLES)
def test_the_built_in_templates_conform(folder, name):
    pdf = render(folder, name, data=SAMPLES[name] | {"logo": "logo.png"}, standards=ALL)
    assert pdf == render(folder, name, data=SAMPLES[name] | {"logo": "logo.png"}, standards=ALL)
    assert verapdf(pdf, "3a", "ua1") == {}
    marked = render(folder, name, watermark="DRAFT", data=SAMPLES[name] | {"letterhead": "head.pdf"}, standards=ALL)
    assert verapdf(marked, "3a", "ua1") == {}
    assert verapdf(render(folder, name, data=SAMPLES[name] | {"logo": "logo.jpg"}, standards="a-2b"), "2b") == {}


def test_a_plain_document_claims_nothing(folder):
    assert verapdf(render(folder, "invoice", data=e_invoice()), "3b", "ua1").keys() == {"3b", "ua1"}


@pytest.mark.parametrize("template", OWN)
@pytest.mark.parametrize(
    ("standards", "profiles"),
    [("a-2b", "2b"), ("ua-1", "ua1"), ("factur-x", "3b"), ("factur-x a-3a ua-1", "3a ua1")],
)
def test_every_kind_of_template_takes_the_option(folder, template, standards, profiles):
    pdf = render(folder, template, data=e_invoice(), standards=standards.split())
    assert "factur-x" not in standards or invoice_faults(xml_in(pdf)) == []
    assert verapdf(pdf, *profiles.split()) == {}


def test_the_tags_read_as_the_document_does(folder):
    pdf = render(folder, "invoice", data=e_invoice(70), standards="ua-1")
    read = structure(pdf, folder)
    assert len(PdfReader(BytesIO(pdf)).pages) > 1
    assert read.count('"Description"') == 1
    assert "Page 1" not in read
    order = [
        "Example Works",
        "Ring 2",
        "H1",
        "Invoice number",
        "TH",
        "Description",
        "tings 0",
        "tings 69",
        "Total",
        "Scan",
    ]
    assert sorted(order, key=read.index) == order


@pytest.mark.parametrize(
    "block",
    [
        '{text: "{{ words }}"}',
        '{text: "{{ words }}", align: justify}',
        '{text: "{{ words }}", align: end, underline: true}',
        '{text: "{{ words }}", hyphenate: true}',
        '{text: [{text: "{{ words }}", bold: true}]}',
        '{table: {columns: [{}], rows: [{for: n in range(2), cells: ["{{ words }}"]}]}}',
    ],
)
@pytest.mark.parametrize(
    "words",
    [
        "Hafenstraße 14\n20457 Hamburg",
        "Hafenstraße 14\n\nвул. Зелена 195\n78106 Львів",
        "one two three four five six seven",
        "one two three four five six seven " * 9,
        "один два три чотири шість сім",
        "one two three नमस्ते four five six seven",
        "Incomprehensibilities notwithstanding",
    ],
)
def test_words_on_two_lines_are_read_as_two_and_a_broken_word_as_one(tmp_path, block, words):
    write(tmp_path, {"t.yaml": f"{{title: a, body: [{{box: [{block}], width: 30mm}}]}}"})
    pdf = render(tmp_path, "t", data={"words": words}, standards="ua-1")
    texts = "".join(re.findall(r'"(.*)"', structure(pdf, tmp_path))).replace("-", "").replace("\xad", "")
    assert " ".join(words.split()) in " ".join(unicodedata.normalize("NFKC", texts).split())


def test_a_tagged_text_changes_no_later_one_that_is_plain(tmp_path):
    write(tmp_path, {"t.md": "---\ntitle: a\n---\n" + "Some **bold** words. " * 40 + "\n\nOne\\\ntwo"})
    jobs = [RenderManifest(output="a", template="t", standards=each) for each in (["ua-1"], [], ["ua-1"])]
    renderer = Renderer(RenderSettings(templates=tmp_path))
    tagged, plain, again = (renderer.render(RenderRequest(0, job)) for job in jobs)
    assert (plain, again) == (Renderer(RenderSettings(templates=tmp_path)).render(RenderRequest(0, jobs[1])), tagged)
    texts = "".join(re.findall(r'"(.*)"', structure(tagged, tmp_path)))
    assert (texts.count("Some bold words. "), "One two" in texts) == (39, True)


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({"t.yaml": "body: [{text: a}]"}, {}, "UA-1 7.1: the document has no title"),
        ({"t.yaml": "{title: a, body: [{image: logo.png}]}"}, {}, "line 1: PDF/UA-1 7.3: this picture has no `alt`"),
        ({"t.yaml": "{title: a, body: [{text: a, heading: 2}]}"}, {}, "7.4.2"),
        ({"t.html": '<title>a</title><img src="logo.png">'}, {}, "7.3: a picture has no `alt`"),
        ({"t.html": "<title>a</title><h1>a</h1><h3>b</h3>"}, {}, "7.4.2"),
        ({"t.typ": '#set document(title: "a")\n#image("logo.png")'}, {}, "missing alt"),
        ({"t.yaml": "{title: a, body: [{text: a}]}"}, {"password": "x"}, "6.1.3 forbids a 'password'"),
        ({"t.yaml": "body: [{text: a}]"}, {"standards": "a-2b", "attachments": ["logo.png"]}, "6.8"),
        ({"t.yaml": "body: [{text: a}]"}, {"standards": "factur-x", "data": e_invoice()}, "does not show the total"),
        ({"t.yaml": "{title: a, body: [{text: a}]}"}, {"attachments": ["t.yaml"]}, "cannot be attached"),
    ],
)
def test_what_would_not_conform_is_refused(folder, files, fields, message):
    with pytest.raises(RenderError, match=message):
        render(write(folder, files), "t", **{"standards": ALL} | fields)


def test_attachments(folder):
    files = ["head.pdf", Attachment("Stunden ä.csv", text="a;b"), Attachment("raw.bin", data=b"\0")]
    pdf = render(folder, "invoice", data=e_invoice(), standards=[*ALL, "factur-x"], attachments=files)
    found = dict(PdfReader(BytesIO(pdf)).attachments)
    assert (found["head.pdf"], found["Stunden ä.csv"], found["raw.bin"]) == (
        [(folder / "head.pdf").read_bytes()],
        [b"a;b"],
        [b"\0"],
    )
    assert verapdf(pdf, "3a", "ua1") == {}
