from io import BytesIO

import pytest
from pypdf import PdfReader
from reportlab.pdfgen.canvas import Canvas

from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.rendering import encrypt, page_texts, qpdf, render, write
from tests.support.tasks import invoice


def document(**options):
    canvas = Canvas(None, pageCompression=0, **options)
    canvas.setTitle("Private title")
    canvas.drawString(72, 72, "Private text")
    return canvas.getpdfdata()


@pytest.mark.parametrize("password", ["open sesame", "пароль-ñ", "x" * 127])
def test_only_the_password_opens_the_document(tmp_path, password):
    pdf = encrypt(document(), password)
    assert b"Private" not in pdf
    assert page_texts(pdf, password) == ["Private text"]
    assert PdfReader(BytesIO(pdf), password=password).metadata.title == "Private title"
    assert not any(PdfReader(BytesIO(pdf)).decrypt(wrong) for wrong in ("", password[:-1]))
    report = qpdf(pdf, tmp_path, f"--password={password}", "--check")
    assert all(fact in report for fact in ("R = 6", "AESv3", "1.7 extension level 8"))


@pytest.mark.parametrize("template", ["a.html", "a.typ"])
def test_a_job_with_a_password_is_encrypted(tmp_path, template):
    pdf = render(write(tmp_path, {template: "Private text"}), template, password="secret")
    assert page_texts(pdf, "secret") == ["Private text"]
    assert "R = 6" in qpdf(pdf, tmp_path, "--password=secret", "--check")


@pytest.mark.parametrize("password", ["x" * 128, "tab\there", "aשb", "\u00ad"])
def test_a_password_that_pdf_cannot_hold_is_refused(password):
    with pytest.raises(RenderError, match="'password'"):
        encrypt(document(), password)


def test_an_encrypted_document_is_refused():
    with pytest.raises(RenderError, match="already encrypted"):
        encrypt(document(encrypt="other"), "secret")


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"password": "user", "owner_password": "owner"}, {"print high resolution"}),
        ({"owner_password": "owner", "permissions": ["copy"]}, {"extract for any purpose"}),
        ({"password": "user", "permissions": "none"}, set()),
    ],
)
def test_permissions(tmp_path, fields, allowed):
    pdf = render(tmp_path, "invoice", data=invoice(1), **fields)
    report = qpdf(pdf, tmp_path, f"--password={fields.get('password', '')}", "--check")
    asked = {"print high resolution", "extract for any purpose", "modify other"}
    assert {right for right in asked if f"{right}: allowed" in report} == allowed
    assert "is owner password" not in report
    assert (PdfReader(BytesIO(pdf)).decrypt("owner").name == "OWNER_PASSWORD") == ("owner_password" in fields)
    assert "Customer 1" in page_texts(pdf, fields.get("password"))[0]
