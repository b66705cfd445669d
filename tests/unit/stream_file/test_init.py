"""From an export to a stream file, and on to mailed e-invoices."""

import re
from datetime import date
from decimal import Decimal

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from airflow_nextpdf_stream import RowMapping, SettingsError, SourceOptions, check_stream, read_source
from airflow_nextpdf_stream.cli.commands import app
from airflow_nextpdf_stream.stream_file.keys import schema
from airflow_nextpdf_stream.stream_file.proposing import propose
from tests.support import exports
from tests.support.mail import mail_server

DAY = date(2026, 9, 30)
ANSWERS = {"name": "Example GmbH", "address": "Hafen 14", "postcode": "01067", "city": "Dresden", "country": "DE"}
ANSWERS |= {"taxId": "DE123456788", "locale": "de-DE", "currency": "EUR", "taxRate": "19%", "pricesIncludeTax": "false"}
FIELDS = "number date customer.name customer.address customer.postcode customer.city customer.email customer.taxId"
FIELDS += " dueDate lines.description lines.quantity lines.price"


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False).output


def answer(file, **more):
    answers = ANSWERS | more
    file.write_text(re.sub(r"(\w+): FILL IN", lambda found: f"{found[1]}: {answers[found[1]]}", file.read_text()))


@pytest.mark.parametrize(
    "header",
    [
        "Invoice #;Invoice Date;Bill To;Billing Address;ZIP;Town;E-mail;VAT No.;Due Date;Item;Qty;Unit Price (EUR)",
        "invoice_id;issued_on;customer_name;street;postal_code;city;email;tax_id;due;description;hours;hourly_rate",
        "Rechnungsnummer;Datum;Kunde;Straße;PLZ;Ort;E-Mail-Adresse;USt-IdNr.;Fällig am;Bezeichnung;Menge;Einzelpreis",
        "Beleg-Nr.;Belegdatum;Firma;Anschrift;Postleitzahl;Stadt;Mail;UID;Faelligkeit;Leistung;Anzahl;Stückpreis netto",
        "N° de facture;Date;Client;Adresse;CP;Ville;Courriel;N° TVA;Date d'échéance;Désignation;Qté;Prix unitaire HT",
        "Numéro facture;Date facture;Société;Rue;Code postal;Commune;Email;TVA intracom;Échéance;Libellé;Quantité;P.U.",
    ],
    ids=lambda header: header[:9],
)
def test_headers(header):
    columns = header.split(";")
    proposal = propose(columns, [])
    assert {name: it.column for name, it in proposal.fields.items()} == dict(zip(FIELDS.split(), columns, strict=True))


@pytest.mark.parametrize(
    ("row", "mapped", "asked"),
    [
        ({"Qty": 2, "Price": 10}, {}, ["Price"]),
        ({"Qty": 1, "Price": 10, "Total": 10}, {}, ["Price", "Total"]),
        ({"Qty": "2", "Preis": "1.000,50", "Summe": "2.001,00"}, {"price": "Preis", "amount": "Summe"}, []),
        ({"Qty": 2, "Unit Price": 10, "Total": 24}, {"price": "Unit Price"}, ["Total"]),
        ({"PU TTC": 12, "PU HT": 10}, {"price": "PU HT"}, ["PU TTC"]),
        ({"VAT": 19, "Discount": 10}, {}, ["VAT", "Discount"]),
        ({"VAT": "19%", "Discount": "10%"}, {"taxRate": "VAT", "discount": "Discount"}, []),
        ({"Taux TVA": "5,5", "Remise %": 10}, {"taxRate": "{Taux TVA}%", "discount": "{Remise %}%"}, []),
        ({"Tax Rate": "0.055", "Rabatt %": Decimal("0.1")}, {"taxRate": "Tax Rate"}, ["Rabatt %"]),
        (
            {"Pfand": "0,25", "Belegart": "Gutschrift", "Mandat": "M1", "Rep": "North"},
            {},
            ["Pfand", "Mandat", "Belegart"],
        ),
        ({"Rounding": "0.5", "Per": 100, "Pos.": 1}, {}, ["Rounding", "Per"]),
    ],
)
def test_what_bears_on_money_is_shown_by_the_export_or_asked(row, mapped, asked):
    proposal = propose(list(row), [row])
    found = {name.removeprefix("lines."): it.column for name, it in proposal.fields.items() if it.column != "Qty"}
    assert (found, [it.column for it in proposal.questions]) == (mapped, asked)


@pytest.mark.parametrize("kind", ["csv", "ods", "db"])
def test_any_table_with_awkward_headers_and_no_quantity(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    header = ["Invoice #", "Date", "First Name", "Last Name", "Address", "Item", "Unit Price", "a: {b} #c", "null"]
    rows = [header, *([7, DAY, "A", "Sample", "Road 1", "Lesson", price, "x", "y"] for price in (100, 200))]
    init(*exports.save(tmp_path / f"export.{kind}", rows), "-o", "own/stream.yaml")
    answer(file := tmp_path / "own/stream.yaml", quantity=1)
    report = check_stream(file, workers=1)
    assert (report.causes, report.field_lines(), report.totals[0].total) == ([], [], 357)


@pytest.mark.parametrize(
    ("standard", "country"), [("factur-x", "France"), ("ubl", "FR"), ("xrechnung", "DE"), ("peppol", "Deutschland")]
)
def test_it_asks_for_all_that_the_standard_needs(tmp_path, monkeypatch, standard, country):
    monkeypatch.chdir(tmp_path)
    header = "Invoice No;Date;Due;Client;Street;ZIP;City;Country;Email;Item;Qty;Unit Price;Desk;Inbox"
    row = [7, DAY, DAY, "Sample", "Road 1", "69001", "Town", country, "a@b.example", "Lamp", 2, 50, "North"]
    exports.save(tmp_path / "export.csv", [header.split(";"), [*row, "9930:DE136695976"]])
    init("export.csv", "--standard", standard)
    file = tmp_path / "stream.yaml"
    text = file.read_text().replace("customer.electronicAddress: FILL IN", "customer.electronicAddress: Inbox")
    file.write_text(re.sub(r"FILL IN (\d)", r"unused\1", text))
    seller = {"country": "FR", "taxId": "FR40303265045"} if country[0] == "F" else {}
    seller |= {"contact": "Billing", "phone": "+49 40 123456", "email": "b@a.example", "iban": "DE89370400440532013000"}
    more = {"businessProcess": "goods", "buyerReference": "Desk", "electronicAddress": "9930:DE123456788"}
    answer(file, serviceDate="Date", taxRate="20%", **seller, **more)
    report = check_stream(file, workers=1)
    assert (report.causes, [it.total for it in report.totals]) == ([], [120])


def test_a_row_of_totals_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "export.csv").write_text("Nr;Kunde;Betrag\n1;A;10\n2;B;20\nSumme;;30\n")
    assert re.search(r"Leave rows of totals out .* One is \S*export\.csv\D*4\.", init("export.csv"))


def test_nothing_is_replaced_and_no_password_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.jsonl").write_text('{"template": "letter", "output": "a.pdf"}\n')
    (tmp_path / "dag.py").write_text("mine")
    with pytest.raises(SettingsError, match=r"dag\.py exists already"):
        init("jobs.jsonl", "--dag", "dag.py")
    with pytest.raises(SettingsError, match="source has a password"):
        init("sqlite://me:secret@/a.db", "--query", "a.sql")
    assert sorted(it.name for it in tmp_path.iterdir()) == ["dag.py", "jobs.jsonl"]
    init("jobs.jsonl")
    assert list(yaml.safe_load((tmp_path / "stream.yaml").read_text())) == ["source", "destination", "state"]


def test_from_a_german_workbook_to_mailed_e_invoices(project):
    header = (
        "Rechnungs-Nr.;Datum;Firma;Straße;PLZ;Ort;E-Mail;Artikel;Menge;Preis netto;Rabatt %;MwSt. %;Summe;Vertreter"
    )
    one, two = ([f"RE-{n}", DAY, f"Muster {n} AG", "Ring 1", "01067", "Dresden", f"{n}@a.example"] for n in (1, 2))
    rows = [
        [*one, "Tisch", 2, 480, 10, 19, 864, "Nord"],
        [*two, "Beratung", 1.5, 120, 0, 19, 180, "Süd"],
        [*one, "Buch", 3, 19.9, None, 7, 59.7, "Nord"],
    ]
    exports.save(project.folder / "export.xlsx", [["September"], [], header.split(";"), *rows])
    said = project.call("init", "export.xlsx", "--standard", "factur-x").stdout
    assert "will not be on the invoices: Vertreter." in said
    assert "seller.name" in project.call("run", "--config", "stream.yaml", status=2).stderr
    answer(file := project.folder / "stream.yaml", serviceDate="Datum")
    jsonschema.validate(yaml.safe_load(file.read_text()), schema())

    for command in re.findall(r"^  nextpdf-stream (.*?)  #", said, re.MULTILINE):
        project.call(*command.split())
    project.call("totals", "--config", file, "--expect-total", "EUR=1306.24", "--expect-documents", 2)
    with mail_server() as server:
        project.call("relay", "--config", file, "--to", server.url, "--consumer", "mail", "--mail-from", "a@b.example")
    assert server.recipients == ["1@a.example", "2@a.example"]
    assert b"factur-x.xml" in project.files("documents")["RE-1.pdf"]


def test_a_column_from_a_pattern_is_empty_with_its_cells_and_a_misspelt_one_is_refused():
    rows = RowMapping(template="t", output="{n}", columns={"off": "{Off}%"})
    records = read_source([{"n": 1, "off ": 10}, {"n": 2, "Off": None}, {"n": 3, "Of": 10}], SourceOptions(rows=rows))
    ten, none, misspelt = (record.content for record in records)
    assert (ten.data, none.data) == ({"n": 1, "off": "10%"}, {"n": 2, "off": None})
    assert "there is no column 'Off'" in misspelt.reason
