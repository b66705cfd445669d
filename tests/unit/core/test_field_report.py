"""What `check` says of fields that nothing used, and of names that no record has."""

import json

import pytest

from airflow_nextpdf_stream.core.check import check_documents
from airflow_nextpdf_stream.core.field_use import is_near_miss
from airflow_nextpdf_stream.core.manifest import RenderManifest, RowNotes, SourceRecord
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render.engines.in_process import InProcessRenderEngine
from airflow_nextpdf_stream.render.engines.pool import ProcessPoolRenderEngine
from airflow_nextpdf_stream.render.settings import RenderSettings
from tests.support.documents import form
from tests.support.rendering import write

PARTY = {"name": "Sample Ltd", "address": "1 High Street", "postcode": "AB1 2CD", "city": "Leeds", "country": "GB"}
LINE = {"description": "Work", "quantity": 1, "price": 10}
INVOICE = {"number": "1", "date": "2026-07-03", "currency": "EUR", "seller": PARTY, "customer": PARTY, "lines": [LINE]}
PYTHON = """
from reportlab.pdfgen.canvas import Canvas
def render(data):
    canvas = Canvas(None, invariant=True)
    canvas.drawString(72, 720, str({}))
    return canvas.getpdfdata()
"""


def engine_for(folder):
    return InProcessRenderEngine(RenderSettings(templates=str(folder)))


def check(folder, template, *records, notes=None, **options):
    jobs = [RenderManifest(output=f"{n}.pdf", template=template, data=data) for n, data in enumerate(records, 1)]
    source = [SourceRecord(job, f"line {n}", notes=notes) for n, job in enumerate(jobs, 1)]
    return check_documents(source, engine_for(folder), **options)


def printing(folder, text):
    return write(folder, {"a.yaml": json.dumps({"body": [{"text": text}]})})


def lists(report):
    assert [cause.message for cause in report.causes] == []
    return next(((each.unused, each.absent) for each in report.fields), ([], []))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.yaml", "body:\n  - {text: You owe us money, if: arears > 0}"),
        ("a.yaml", "body:\n  - {text: 'You owe {{ arrears }}', if: arears > 0}"),
        ("a.yaml", "body:\n  - {text: '{{ arrears | default }} {{ arears | default(0) }}'}"),
        ("a.html", "<p>Letter\n{% if data['arears'] %}You owe us money{% endif %}"),
        ("a.py", PYTHON.format("data.get('arears')")),
    ],
)
def test_a_near_miss_fails_each_job_that_has_the_field(tmp_path, name, source):
    report = check(write(tmp_path, {name: source}), "a", {"arrears": 120}, {}, {"arrears": 5})
    [cause] = report.causes
    place = name if name == "a.py" else f"{name}, line 2"
    assert cause.message.startswith(f"{place}: the template tests 'arears', but the data has 'arrears';")
    assert (report.failed, cause.error_code, cause.first) == (2, "NEAR-MISS", ["line 1 (1.pdf)", "line 3 (3.pdf)"])


def test_a_slip_in_one_record_is_a_near_miss_though_the_others_have_the_name(tmp_path):
    report = check(printing(tmp_path, "{{ c.notes | default }}."), "a", {"c": {"notes": "x"}}, {"c": {"ntoes": "x"}})
    assert [(cause.first, "'c.ntoes'" in cause.message) for cause in report.causes] == [(["line 2 (2.pdf)"], True)]


def test_names_that_are_alike_and_both_given_and_used_are_no_near_miss(tmp_path):
    printing(tmp_path, "{{ colour | default }}{{ color | default }}")
    assert lists(check(tmp_path, "a", {"colour": "red"}, {"color": "blue"})) == ([], [])


@pytest.mark.parametrize(
    ("text", "unused", "absent"),
    [
        ("{{ due_date }}", ["kind", "rates", "rows"], []),
        ("{{ rows | sum('n') }}{{ rates[kind] }}{{ vip.level if vip }}", ["Due Date", "rows.sku"], ["vip"]),
        ("{% for kind in rows if not kind.gone %}{{ kind.sku }}{% endfor %}",
         ["Due Date", "kind", "rates", "rows.n"], ["rows.gone"]),
        ("{% for k, v in rates.items() %}{{ v }}{% endfor %}{{ rows | tojson }}", ["Due Date", "kind"], []),
        ("{% for k in rates %}{{ k }}{% endfor %}{{ rows | selectattr('on') | length }}",
         ["Due Date", "kind", "rows.n", "rows.sku"], ["rows.on"]),
        ("{{ 'a' in rates }}{% set kind = kind | upper %}{% set own = 1 %}{{ kind }}{{ own }}",
         ["Due Date", "rates.b", "rows"], []),
        ("{{ data[kind] | default }}{{ rates.get(due_date) }}.", ["rates.a", "rates.b", "rows"], []),
    ],
)  # fmt: skip
def test_unused_fields_and_absent_names_are_listed(tmp_path, text, unused, absent):
    data = {"Due Date": "soon", "kind": "a", "rates": {"a": 1, "b": 2}, "rows": [{"n": 1, "sku": "x"}]}
    assert lists(check(printing(tmp_path, text), "a", data)) == (unused, absent)


def test_one_record_that_has_a_name_or_one_job_that_uses_a_field_is_enough(tmp_path):
    printing(tmp_path, "{{ level if vip }}{{ total + 1 }}")
    assert lists(check(tmp_path, "a", {"level": 1, "total": 1}, {"level": 1, "vip": True, "total": 1})) == ([], [])
    assert check(tmp_path, "a", {"total": 1}, {"vip": True, "total": "?", "level": 1}).fields == []


def test_columns_count_as_used_under_any_of_their_names(tmp_path):
    printing(tmp_path, "{{ customer.name }}{{ data['bank.iban'] }}{{ lines | sum('price') }}")
    dotted = {"customer.name": "x", "customer": {"name": "x"}, "bank.iban": "y", "bank": {"iban": "y"}}
    data = dotted | {"Id": 1, "price": 2, "colour": "red", "lines": [{"price": 2}]}
    report = check(tmp_path, "a", data, notes=RowNotes(frozenset({"price"})), used_elsewhere=["id"])
    assert lists(report) == (["colour"], [])


@pytest.mark.parametrize("template", ["invoice", "own"])
def test_an_invoice_uses_the_fields_that_it_knows_and_lists_none_that_it_can_do_without(tmp_path, template):
    write(tmp_path, {"own.yaml": "include: invoice.yaml"})
    assert check(tmp_path, template, INVOICE).fields == []
    data = INVOICE | {"Total": 10, "costCentre": "7", "customer": PARTY | {"hobby": "x"}, "lines": [LINE | {"hue": 1}]}
    assert lists(check(tmp_path, template, data)) == (["costCentre", "customer.hobby", "lines.hue"], [])
    [cause] = check(tmp_path, template, INVOICE | {"dueDat": "2026-08-01"}).causes
    assert f"{template}: the template takes 'dueDate', but the data has 'dueDat';" in cause.message


@pytest.mark.parametrize("lines", ["(job_data | invoice).lines", "(lines | invoice_totals(currency)).lines"])
def test_a_field_that_is_printed_from_a_filters_result_is_used(tmp_path, lines):
    printing(tmp_path, f"{{{{ {lines} | map(attribute='hue') | join }}}}{{{{ {lines}[0].shade | default }}}}")
    unused, absent = lists(check(tmp_path, "a", INVOICE | {"lines": [LINE | {"hue": "red", "bin": 3}]}))
    assert ([name for name in unused if name.startswith("lines")], absent) == (["lines.bin"], ["lines.shade"])


def test_a_python_template_finds_only_the_very_name(tmp_path):
    write(tmp_path, {"a.py": PYTHON.format("[data.get('due_date'), data['c']['name']]")})
    report = check(tmp_path, "a", {"Due Date": "soon", "c": {"name": "x", "age": 3}})
    assert (report.failed, report.fields[0].unused) == (1, ["Due Date", "c.age"])


@pytest.mark.parametrize(
    ("name", "source", "why"),
    [
        ("a.typ", "#json(bytes(sys.inputs.data)).x", "Typst does not say"),
        ("a.py", PYTHON.format("'{x}'.format(**data)"), "takes all of the data"),
        ("a.py", PYTHON.format("__import__('yaml').safe_dump(data)"), "plain dictionaries"),
    ],
)
def test_the_report_says_when_it_cannot_know(tmp_path, name, source, why):
    report = check(write(tmp_path, {name: source}), "a", {"x": 1, "y": {"z": 2}})
    [line] = report.field_lines()
    assert (report.failed, why in line) == (0, True)


def test_watching_changes_no_document_and_a_run_is_not_watched(tmp_path):
    engine, job = engine_for(tmp_path), RenderManifest(output="a.pdf", template="invoice", data=INVOICE)
    watched, plain = engine.render_batch([RenderRequest(1, job, watch_fields=True), RenderRequest(2, job)])
    assert watched.pdf == plain.pdf != b""
    assert (watched.field_use.unknown, plain.field_use) == ("", None)


def test_jobs_that_take_turns_in_a_worker_each_keep_their_own_notes(tmp_path):
    write(tmp_path, {"a.yaml": "footer: [{text: '{{ late | default }}'}]\nbody: [{text: '{{ early }}'}]"})
    records = [("a", {"early": 1, "late": 2}), ("a", {"early": 1, "x": 2}), ("a", {"y": 1}), ("invoice", INVOICE)]
    records += [("invoice", INVOICE | {"dueDat": "2026-08-01"})]
    requests = [
        RenderRequest(n, RenderManifest(output="a.pdf", template=template, data=data), watch_fields=True)
        for n, (template, data) in enumerate(records * 4)
    ]
    with ProcessPoolRenderEngine(RenderSettings(templates=str(tmp_path)), 1) as pool:
        in_turns = sorted(pool.render_batch(requests), key=lambda result: result.offset)
    assert in_turns == list(engine_for(tmp_path).render_batch(requests))
    assert [result.field_use.unused for result in in_turns[:5]] == [set(), {("x",)}, set(), set(), {("dueDat",)}]
    assert (in_turns[3].field_use.optional, ("dueDate",) in in_turns[4].field_use.optional) == (set(), True)


@pytest.mark.parametrize(
    "pair",
    ["arears arrears", "adres address", "recieved received", "due-date dueDate", "note notes", "qantity Quantity",
     "Straße strasse", "echeance échéance", "custoner customer", "piad paid", "iscount discount", "сумма сума"],
)  # fmt: skip
def test_slips_are_near_misses(pair):
    assert is_near_miss(*pair.split())


@pytest.mark.parametrize(
    "pair",
    ["address1 address2", "phone phone2", "paper payer", "data date", "gst cgst", "endDate endRate", "optionA optionB",
     "county country", "contact contract", "minAmount maxAmount", "to cc", "line1 line11", "price priceB", "名前 名字"],
)  # fmt: skip
def test_other_names_are_not(pair):
    assert not is_near_miss(*pair.split())


def test_a_form_lists_what_it_has_no_field_for_and_not_what_is_left_empty(tmp_path):
    write(tmp_path, {"a.pdf": form()})
    assert lists(check(tmp_path, "a", {"Full Name": "Kim", "age": 3})) == (["age"], [])
    [cause] = check(tmp_path, "a", {"Full Name": "Kim", "agred": "no"}).causes
    assert "takes 'agreed', but the data has 'agred'" in cause.message
