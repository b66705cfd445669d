from io import BytesIO

import pytest
from pypdf import PdfReader
from reportlab.pdfgen.canvas import Canvas

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.finish.encryption import encrypt
from tests.support.rendering import page_texts, qpdf, render, write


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
