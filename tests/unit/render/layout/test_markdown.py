import io
import json

import pypdf
import pytest
from click.testing import CliRunner

from airflow_nextpdf_stream.cli.commands import app
from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.library.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.settings import RenderSettings
from tests.support.pdf import box_of, layout, lines, words
from tests.support.rendering import render, write

DATA = {"xs": ["p", "q"], "none": [], "yes": True, "n": 2}
TABLE = "| A | B |\n|---|---|\n"


def markdown(folder, text, **data):
    return render(write(folder, {"t.md": text}), "t", data=DATA | data)


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("a\nb\\\nc<br>d", "a b/c/d"),
        ("{% for x in xs %}\n{{ x }}\n{% endfor %}\nend", "p/q/end"),
        ("{% if n == 1 %}\na\n{% elif n == 2 %}\nb\n{% else %}\nc\n{% endif %}", "b"),
        ("3. a\n{% for x in xs %}\n1. {{ x }}\n{% endfor %}\n1. z", "3. a/4. p/5. q/6. z"),
        ("{% for x in xs %}\n1. {{ x }}\n{% else %}\nNone.\n{% endfor %}", "1. p/2. q"),
        ("{% for x in none %}\n1. {{ x }}\n{% else %}\nNone.\n{% endfor %}", "None."),
        ("{% for x in xs %}1. {{ x }}\n{% endfor %}", "1. p/2. q"),
        ("- a\n  {% for x in xs %}\n  1. {{ x }}\n  {% endfor %}\n- b", "• a/1. p/2. q/• b"),
        (
            "{% for x in xs %}\n1. {{ x }}\n{% for y in xs %}\n   - {{ y }}\n{% endfor %}\n{% endfor %}",
            "1. p/• p/• q/2. q/• p/• q",
        ),
        ("{% for x in xs %}\n{% if x == 'q' %}\n1. {{ x }}\n{% endif %}\n{% endfor %}", "1. q"),
        ("1. | A | B |\n   |---|---|\n   | c | d |", "1. A B/c d"),
        ("`<!--{{ n }}-->` <!-- ` --> a <!-- ` -->\n\n```\n<!--b\n```", "<!--2--> a/<!--b"),
        ("1. a\n1. {{ '' }}\n1. b", "1. a/2. b"),
        (TABLE + "{% for x in xs %}\n| {{ x | upper }} | {{ loop.index }} |\n{% endfor %}\nend", "A B/P 1/Q 2/end"),
        (TABLE + "{% for x in none %}\n| {{ x }} | |\n{% else %}\n| no | rows |\n{% endfor %}", "A B/no rows"),
        (TABLE + "{% for x in xs %}| {{ x }} | 1 |{% endfor %}\n| z | 2 |", "A B/p 1/q 1/z 2"),
        (TABLE + "{% for x in xs %}\n{% set y = x ~ x %}\n| {{ y }} | 1 |\n{% endfor %}", "A B/pp 1/qq 1"),
        ("{% if not yes %}\n" + TABLE + "| 1 | 2 |\n{% endif %}\nend", "end"),
        ("{% for x in xs %}\n" + TABLE + "| {{ x }} | 2 |\n{% endfor %}", "A B/p 2/A B/q 2"),
        ("a {% for x in xs %}**{{ x }}**{% if not loop.last %}, {% endif %}{% endfor %}.", "a p, q."),
        ("{% if yes %}\n{% set n = 5 %}\n{% endif %}\n{{ n }}", "5"),
        ("> a\n> {% if not yes %}\n> b\n> {% endif %}\n> c", "a/c"),
        ("a {# one\ntwo #}b\n<!-- {{ gone }} -->\nc", "a b c"),
        ("{% raw %}{{ x }}{% endraw %} \\{\\{ y }} &lt;b> {{ '}}' }} jinja0x", "{{ x }} {{ y }} <b> }} jinja0x"),
        ("```\na  *b*\n{{ n }}\n```", "a *b*/2"),
        ("```layout\n- {text: '{{ x }}', for: x in xs}\n```", "p/q"),
        ("{% for x in xs %}\n{{ x }}[^n]\n{% endfor %}\n\n[^n]: of {{ x }}", "p1/q2/1 of p/2 of q"),
        ("---\n---\na", "a"),
        ("{{ “it\u2019s” }} {{ \u2018a\u2019 ~ „b“ ~ «c» }} {{ '“d”' }}", "it\u2019s abc “d”"),
        ("\ufeff{% if xs[0] == “p” %}\r\n\t**a**\r\n{% endif %}\xa0\r\n#\xa0b", "a/b"),
        ("---\nfooter:\n\t- text: “{{ gone | default(“b”) }}, c”\n---\na", "a/b, c"),
        ("---\nfooter: [text: 'b: “c”, d']\n---\na", "a/b: “c”, d"),
        ("1. a\n\t1. b\n\t\t1. c\n2. d", "1. a/1. b/1. c/2. d"),
        ("1. Terms\n1.1 a", "1. Terms/1.1 a"),
        ("Total\\\n100 EUR", "Total/100 EUR"),
        ("a:\n3. b\n4. c", "a:/3. b/4. c"),
        ("1. as in clause\n   1.2 above", "1. as in clause 1.2 above"),
        (
            "a:\n(a) b\n(b) c\n\n1.1 d\n1.2 e\n\nsee clause\n1.2 of it",
            "a:/(a) b/(b) c/1.1 d/1.2 e/see clause 1.2 of it",
        ),
        ("[[Page Break]]\n\na\n\n[b] [c](www.example.com)\n\n[b]: https://example.com", "a/b c"),
        ("\\| a |\n\n\\[b]: c\n\n`| d |`", "| a |/[b]: c/| d |"),
        ("{% for x in xs %}\n# {{ x }}\n- b\n{% endfor %}\n- c", "p/• b/q/• b/• c"),
        ("{% if not yes %}\nIntro\n- a\n{% else %}\n- b\n{% endif %}", "• b"),
    ],
)
def test_what_is_printed(tmp_path, source, printed):
    assert lines(markdown(tmp_path, source)) == printed


def test_data_stays_text(tmp_path):
    name = "*Ann* | [x](https://example.com) <u>{{ n }}"
    pdf = markdown(tmp_path, "# {{ a }}\n\n{{ a }}\n\n- **{{ a }}**\n\n| A |\n|---|\n| {{ a }} |", a=name)
    assert words(pdf).count(name) == 4
    assert "/Annots" not in pypdf.PdfReader(io.BytesIO(pdf)).pages[0]


def test_a_link_takes_its_address_from_the_data(tmp_path):
    pdf = markdown(tmp_path, "[pay](https://example.com/{{ id }}?a=1&b=2)", id="A 1")
    [link] = pypdf.PdfReader(io.BytesIO(pdf)).pages[0]["/Annots"]
    assert link.get_object()["/A"]["/URI"] == "https://example.com/A%201?a=1&b=2"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ n }} and\nthen\n{{ gone }}", "line 3: the field 'gone' is missing"),
        ("{# a\nb #}\n{% if yes %}\n" + TABLE + "| 1 | {{ gone }} |\n{% endif %}", "line 6: the field 'gone'"),
        ("a\n\n{% for x in gone %}\n- b\n{% endfor %}", "line 3: the field 'gone'"),
        ("a\n*b* {{ n | mony }}", "line 2: there is no filter 'mony'"),
        ("---\ntitle: a\ntitel: b\n---", "line 3: unknown key 'titel'"),
        ("---\ntitle: a\n---\n\n{{ n\n\n}}", "line 5: this {{ is not closed"),
        ("---\ntitle: a", "line 1: the settings that start here have no end"),
        ("a\n{% if yes %}\nb", "line 2: this `if` has no {% endif %}"),
        ("{% if yes %}\n{% endfor %}", "line 2: this `endfor` comes where the `if`"),
        ("{% macro a() %}", "line 1: there is no statement 'macro'"),
        ("a {% if yes %}b\n\nc{% endif %} d", "line 1: this `if` starts inside a paragraph"),
        ("1. a\n{% if yes %}\n1. b\n\nc\n{% endif %}", "line 2: this `if` goes around part of a list"),
        (TABLE + "| 1 | 2 | 3 |", "line 3: this row has more cells"),
        ("a\nb <div>", "line 2: <div> is HTML"),
        ("1. a\n  1. b", "line 2: this item is indented too little"),
        ("1. a\n  - b\n1. c", "line 2: this item is indented too little"),
        ("1. a\n{% if yes %}\n1. b\n{% endif %}\n\t1. c", "line 2: this `if` goes around an item, and not"),
        ("a[^x]\n\n{% if yes %}\n[^x]: b\n{% endif %}", "line 3: this `if` goes around the footnote [^x]"),
        ("a\n\n[Signed]: ______", "line 3: this line gives an address that no link uses"),
        ("| a | b |\n|---|\n| 1 | 2 |", "line 1: this row is in no table"),
        (TABLE + "\n{% for x in xs %}\n| {{ x }} | 1 |\n{% endfor %}", "line 5: this row is in no table"),
        ("a\n\n```\nb\n\n# c\n", "line 3: this ``` is not closed"),
        ("a\n\n![b](our logo.png)", "line 3: an address with spaces needs < >"),
        ("[a](#How to pay)", "line 1: an address with spaces needs < >"),
        ("a\nDear { name }}", "line 2: { name }} is not a whole tag"),
        ("{ % if yes %}", "line 1: { % if yes %} is not a whole tag"),
        ("1. a\n\t\t1. b", "line 2: this item is indented too far"),
        ("{{ Customer Name }}", "with _ for each space"),
        ("a <u>b", "line 1: this <u> has no </u>"),
        ("a[^x]", "line 1: there is no footnote [^x]"),
        ("a\n\n[^x]: b", "line 3: nothing refers to this footnote"),
        ("a\n\n[[content]]", "line 3: there is no command [[content]]"),
        ("a\n\n[[part annex]]", "line 3: there is no kind of part 'annex'"),
        ("a\n\n[b](#gone)", "line 3: the link to '#gone' leads nowhere"),
        ("a ![b](c.png)", "line 1: an image must be a paragraph of its own"),
        ("a\n\n```layout\n- text: a\n  sise: 3\n```", "line 5: unknown key 'sise'"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, source, message):
    with pytest.raises(RenderError, match=r"^t\.md, ") as raised:
        markdown(tmp_path, source)
    assert message in str(raised.value)


def test_check_names_what_markdown_does_not_read(tmp_path):
    source = "---\nheader: [text: '{{ section }}']\n---\n{% if arears %}\n{{ a }}\n{% endif %}\n\nb^[{{ c }}]"
    record = {"template": "t", "output": "a.pdf", "data": {"arrears": 1, "c": 2, "spare": 3}}
    write(tmp_path, {"t.md": source, "jobs.jsonl": json.dumps(record)})
    said = CliRunner().invoke(app, ["check", str(tmp_path / "jobs.jsonl"), "--templates", str(tmp_path)]).output
    assert "t.md, line 4: the template tests 'arears', but the data has 'arrears'" in said
    assert "no template used these fields: 'arrears', 'spare'" in said
    assert "section" not in said


def test_a_block_in_yaml_has_the_lines_of_its_file(tmp_path):
    template = layout(tmp_path, "body:\n- text: a\n- markdown: |\n    # b\n\n    - {{ c }}")
    assert words(template({"c": "d"}, "")) == "a b • d"
    with pytest.raises(RenderError, match=r"t\.yaml, line 6: the field 'c'"):
        template({}, "")


def test_included_files_give_the_style_and_count_in_the_fingerprint(tmp_path):
    files = {
        "t.md": "---\ninclude: house.yaml\n---\nHello\n\n[[include more terms.md]]",
        "house.yaml": "styles: {paragraph: {align: right}}",
        "more terms.md": "Terms\n{% include 'last.md' %}",
        "last.md": "Last",
    }
    pdf = render(write(tmp_path, files), "t", data={})
    assert words(pdf) == "Hello Terms Last"
    assert box_of(pdf, "Last").left > 500
    seen = {TemplateCatalog(RenderSettings(templates=str(tmp_path))).fingerprint("t")}
    for name, text in files.items():
        write(tmp_path, {name: text + "\n"})
        seen.add(TemplateCatalog(RenderSettings(templates=str(tmp_path))).fingerprint("t"))
    assert len(seen) == 5
    with pytest.raises(RenderError, match=r"last\.md, line 2: the field 'gone'"):
        render(write(tmp_path, {"last.md": "\n{{ gone }}"}), "t", data={})
