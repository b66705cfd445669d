import gc
import hashlib
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
import zxingcpp
from pypdf import PdfReader

from airflow_nextpdf_stream import InProcessRenderEngine, RenderManifest, check_documents
from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.pdf import BUILTIN, MM, box_of, builtin, check_structure, inked, layout, pages, picture, words

MANUAL = (Path(__file__).parents[4] / "docs" / "built-in-templates.md").read_text(encoding="utf-8")
SAMPLES = {
    name: json.loads(text, parse_float=Decimal)
    for name, text in re.findall(r"## (\w+)\n\n```json\n(.*?)```", MANUAL, re.DOTALL)
}
PARTY = {"name": "A", "address": ["B"]}
LINE = {"description": "Item", "quantity": 1, "price": 1}
LEAST = {
    "invoice": {
        "number": 1,
        "date": "2026-07-03",
        "currency": "EUR",
        "seller": PARTY,
        "customer": PARTY,
        "lines": [LINE],
    },
    "statement": {"date": "2026-07-03", "currency": "EUR", "issuer": PARTY, "customer": PARTY, "entries": []},
    "letter": {"date": "2026-07-03", "sender": PARTY, "recipient": PARTY, "body": "Text"},
    "certificate": {"name": "A"},
}


def invoice(*lines, locale="", **fields):
    rows = [{"description": "Item", "quantity": quantity, "price": price, **extra} for quantity, price, extra in lines]
    return builtin("invoice")(LEAST["invoice"] | {"lines": rows} | fields, locale)


@pytest.mark.parametrize("locale", ["", "de-DE", "fr-FR", "es-MX", "ar-EG", "ko-KR"])
@pytest.mark.parametrize("name", LEAST)
def test_the_manuals_sample_is_one_sound_page(name, locale, tmp_path):
    pdf = builtin(name)(SAMPLES[name], locale)
    (text,) = pages(pdf)
    assert ("Nguyễn Thị Hương" if name == "certificate" else "Sample ") in text
    check_structure(pdf, tmp_path)


@pytest.mark.parametrize("name", LEAST)
def test_optional_fields_may_be_absent_or_null(name):
    optional = {*SAMPLES[name], "logo", "letterhead", "language", "labels", "direction", "signature", "heading"}
    assert builtin(name)(dict.fromkeys(optional) | LEAST[name], "") == builtin(name)(LEAST[name], "")


@pytest.mark.parametrize(("name", "field"), [(name, field) for name, data in LEAST.items() for field in data])
def test_a_required_field_is_named(name, field):
    with pytest.raises(RenderError, match=rf"{name}.yaml, line \d+: the field '{field}"):
        builtin(name)({key: value for key, value in LEAST[name].items() if key != field}, "")


@pytest.mark.parametrize("name", ["_invoice-labels", "_address", "bill", "statement", "letter", "certificate"])
def test_every_language_has_every_label(name):
    labels = yaml.safe_load((BUILTIN / f"{name}.yaml").read_bytes())["labels"]
    assert list(labels) == ["en", "de", "fr", "es", "it", "nl", "pl", "pt"]
    assert all(texts.keys() == labels["en"].keys() for texts in labels.values())


@pytest.mark.parametrize(
    ("more", "declared", "title"),
    [
        ({}, "ja-JP", "Invoice"),
        ({"language": "en"}, "en", "Invoice"),
        ({"labels": {"invoice": "Bill"}}, "ja-JP", "Bill"),
    ],
)
def test_a_locale_with_no_labels_is_the_declared_language_unless_the_data_names_one(more, declared, title):
    pdf = builtin("invoice")(LEAST["invoice"] | more, "ja-JP")
    assert PdfReader(io.BytesIO(pdf)).root_object["/Lang"] == declared
    assert title in pages(pdf)[0]
    assert "2026/07/03" in pages(pdf)[0]


@pytest.mark.parametrize("name", ["invoice", "statement", "letter"])
def test_a_letterhead_keeps_its_top_and_bottom_free(name, tmp_path):
    (tmp_path / "blank.pdf").write_bytes(layout(tmp_path, "body: []")({}, ""))
    long = {key: value * 40 for key, value in SAMPLES[name].items() if isinstance(value, list)}
    pdf = builtin(name, tmp_path)(SAMPLES[name] | long | {"letterhead": "blank.pdf"}, "")
    for page in (0, 1):
        assert 45 * MM <= inked(pdf, page).top < inked(pdf, page).bottom <= (297 - 25) * MM


def test_the_invoice_rounds_each_line_half_up_and_then_tax_once_a_rate():
    text = words(
        invoice(*[("1", "0.025", {})] * 3, (3, "0.05", {"TaxRate": "7%"}), (1, 1, {"taxRate": 0}), taxRate="0.19")
    )
    assert "Subtotal €1.24 Tax 0% (€1.00) €0.00 Tax 7% (€0.15) €0.01 Tax 19% (€0.09) €0.02 Total €1.27" in text


@pytest.mark.parametrize(
    ("currency", "price", "total"),
    [
        ("JPY", "99.25", "¥199"),
        ("KWD", "0.61725", "KWD 1.235"),
        ("USD", "-0.0025", "-$0.01"),
        ("USD", "499999999999999.99", "$999,999,999,999,999.98"),
    ],
)
def test_totals_in_any_minor_unit_sign_and_width(currency, price, total):
    (text,) = pages(invoice(("2", price, {}), currency=currency))
    assert f"\nTotal {total}\n" in text.replace("\u00a0", " ")


def test_a_german_invoice():
    text = words(invoice(("2", "1.219,90", {}), locale="de-DE", taxRate=Decimal("0.19")))
    assert "Rechnungsdatum 03.07.2026" in text
    assert "Nettobetrag 2.439,80 € USt. 19 % 463,56 € Gesamtbetrag 2.903,36 €" in text


@pytest.mark.parametrize(
    ("line", "fields", "message"),
    [
        ((1, None, {}), {}, r"'lines\[0\].price' is empty"),
        ((True, 1, {}), {}, r"'lines\[0\].quantity' is true"),
        ((1, "abc", {}), {}, r"'abc' is not a number in lines\[0\].price"),
        ((1, 1, {}), {"taxRate": 19}, "the tax rate '19' is not a fraction in taxRate"),
        ((1, 1, {}), {"bank": {"iban": "DE89370400440532013001"}}, "not a valid IBAN in bank.iban"),
        ((1, 1, {"description": "𓀀"}), {}, r"no font has '𓀀' \(U\+13000\) in lines\[0\].description"),
        ((1, 1, {}), {"lines": "text"}, "lines must be a list of objects"),
    ],
)
def test_bad_invoice_data(line, fields, message):
    with pytest.raises(RenderError, match=message):
        invoice(line, **fields)


def test_the_payment_code_is_a_sepa_credit_transfer():
    bank = {"iban": "de89 3704 0044 0532 0130 00", "bic": "COBADEFFXXX", "holder": "Müller\nEUR9 GmbH"}
    (code,) = zxingcpp.read_barcodes(picture(invoice((2, "19.9", {}), bank=bank), scale=3))
    assert code.ec_level == "M"
    assert (
        code.bytes.decode()
        == "BCD\n002\n1\nSCT\nCOBADEFFXXX\nMüller EUR9 GmbH\nDE89370400440532013000\nEUR39.80\n\n\n1"
    )


@pytest.mark.parametrize(("currency", "quantity"), [("USD", 1), ("EUR", -1)])
def test_other_currencies_and_credit_notes_have_bank_details_and_no_code(currency, quantity):
    text = words(invoice((quantity, 5, {}), currency=currency, bank=SAMPLES["invoice"]["bank"]))
    assert "COBADEFFXXX" in text
    assert "Scan to pay" not in text


def test_the_statement_keeps_a_running_balance():
    text = words(builtin("statement")(SAMPLES["statement"], ""))
    assert "$1,250.00 $1,176.95 -$1,298.50 $1,128.45" in text
    assert "INV-1077 $312.75 $1,176.95" in text


def test_a_long_address_stays_in_the_letters_window():
    pdf = builtin("letter")(LEAST["letter"] | {"recipient": {"name": "First", "address": ["x"] * 7 + ["Last"]}}, "")
    assert 62 * MM < box_of(pdf, "First").top < box_of(pdf, "Last").bottom < 90 * MM


@pytest.mark.parametrize("name", ["김민준", "محمد عبد الله", "Maria " * 30 + "End"])
def test_certificates_from_a_spreadsheet(name):
    pdf = builtin("certificate")(
        {"Name ": name, "COURSE": "Safety " * 30, "Date": "03/07/2026", "Language": "Spanish"}, "en-GB"
    )
    assert len(pages(pdf)) == 1
    assert name in words(pdf)
    assert "3 July 2026" in words(pdf)


def test_a_certificate_is_signed_by_a_title_alone():
    assert "Dean" in words(builtin("certificate")({"name": "Ana", "Signer Title": "Dean"}, "en-GB"))


def varied(seed):
    rng = random.Random(seed % 400)
    alphabet = rng.choice(["abcdefg", "абвгдеж", "ابتثجحخ", "가나다라마바사", "人生自由在尊严", "कखगिीु्"])
    name = "".join(rng.choices(alphabet, k=9))
    lines = [{"description": name, "quantity": seed, "price": str(seed / 100)}]
    return LEAST["invoice"] | {"number": seed, "customer": {"name": name, "address": ["B"]}, "lines": lines}


def test_bytes_depend_on_nothing_but_the_job(tmp_path):
    """Another process with another order, hash seed, time zone, language and install folder."""
    package = BUILTIN.parents[2]
    shutil.copytree(package, tmp_path / package.name)
    jobs = [varied(seed) | {"bank": SAMPLES["invoice"]["bank"]} for seed in range(30)]
    code = """
import hashlib, json, sys
from tests.support.pdf import BUILTIN, builtin
assert BUILTIN.is_relative_to(sys.argv[1])
for job in json.load(sys.stdin):
    print(hashlib.sha256(builtin("invoice")(job, "de-DE")).hexdigest())
"""
    changes = {
        "PYTHONHASHSEED": "7",
        "TZ": "Asia/Tokyo",
        "LC_ALL": "sr_RS.UTF-8",
        "SOURCE_DATE_EPOCH": "5",
        "PYTHONPATH": f"{tmp_path}{os.pathsep}{package.parent}",
    }
    command = [sys.executable, "-c", code, tmp_path]
    output = subprocess.check_output(
        command, input=json.dumps(jobs[::-1]), text=True, env=os.environ | changes, cwd=tmp_path
    )
    assert output.split()[::-1] == [hashlib.sha256(builtin("invoice")(job, "de-DE")).hexdigest() for job in jobs]


@pytest.mark.parametrize("name", ["invoice", "statement"])
def test_texts_that_come_again_take_each_documents_own_glyph_codes(name):
    """What comes first in a document takes the first codes, and the longest name fills several fonts."""
    names = ["A", "شركة المثال", "Ελένη Παππά", "高精度", "".join(map(chr, range(0x4E00, 0x4F00)))]
    notes = {"notes": "فاتورة 12 شهري Σύνολο 合计", "labels": {"description": "وصف", "date": "日期"}}
    jobs = [
        (SAMPLES[name] | notes | {"customer": PARTY | {"name": customer}, "currency": currency}, locale)
        for customer in names
        for currency, locale in [("SAR", "ar-SA"), ("USD", "ar-SA"), ("UAH", "uk-UA"), ("JPY", "ja-JP")]
    ]
    forwards, backwards = builtin.__wrapped__(name), builtin.__wrapped__(name)
    assert [forwards(*job) for job in jobs] == [backwards(*job) for job in jobs[::-1]][::-1]


def test_memory_stays_flat_over_ten_thousand_documents():
    def blocks_after(seeds):
        for seed in seeds:
            builtin("invoice")(varied(seed), "")
        gc.collect()
        return sys.getallocatedblocks()

    # Names repeat and numbers do not. The first part fills the bounded caches of words and glyphs.
    filled = blocks_after(range(1000))
    assert blocks_after(range(1000, 10000)) - filled < 1000
    assert blocks_after(range(1000, 10000)) - filled < 1000


@pytest.mark.parametrize("name", SAMPLES)
def test_a_check_finds_nothing_in_the_manuals_example(name):
    job = RenderManifest(output="a.pdf", template=name, data=SAMPLES[name])
    report = check_documents([job], InProcessRenderEngine())
    assert (report.causes, report.fields) == ([], [])
