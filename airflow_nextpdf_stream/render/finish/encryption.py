"""Passwords."""

import stringprep
from io import BytesIO

from msgspec.structs import replace
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, NameObject, NumberObject

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.contract import FinishingStep
from airflow_nextpdf_stream.render.pdf import claims
from airflow_nextpdf_stream.render.settings import RenderSettings

_MAX_PASSWORD_BYTES = 127


def load(settings: RenderSettings) -> FinishingStep:
    return lambda document, job: replace(document, pdf=encrypt(document.pdf, job.manifest.password or ""))


def encrypt(pdf: bytes, password: str) -> bytes:
    """The document under AES-256, with a fresh key. Whoever has the password may do anything with it."""
    if len(password.encode()) > _MAX_PASSWORD_BYTES:
        raise RenderError(f"'password' is over the {_MAX_PASSWORD_BYTES} bytes that PDF allows; shorten it")
    # Readers drop these from a password, and an empty one opens without a prompt.
    if all(map(stringprep.in_table_b1, password)):
        raise RenderError("'password' has only invisible characters; give a real one")
    reader = PdfReader(BytesIO(pdf))
    if reader.is_encrypted:
        raise RenderError("the template's PDF is already encrypted; leave that to the job's 'password'")
    if claims.is_signed(pdf):
        raise RenderError("the template has signed its PDF, which a password would break; encrypt it before signing")
    if claims.pdf_a_part(reader):
        raise RenderError("the template's PDF claims to be PDF/A, which forbids a 'password'; leave out one of the two")
    reader.trailer.pop("/ID", None)  # It is a digest of the clear text, and would stay readable.
    writer = PdfWriter(clone_from=reader)
    writer.pdf_header = max(reader.pdf_header, "%PDF-1.7")
    if writer.pdf_header == "%PDF-1.7":  # Before PDF 2.0, this cipher is an extension that a file must declare.
        level = {NameObject("/BaseVersion"): NameObject("/1.7"), NameObject("/ExtensionLevel"): NumberObject(8)}
        writer.root_object[NameObject("/Extensions")] = DictionaryObject({NameObject("/ADBE"): DictionaryObject(level)})
    writer.strict = True
    try:
        writer.encrypt(password, algorithm="AES-256")
    except ValueError:
        # pypdf's message quotes the character.
        raise RenderError(
            "'password' has a control character, or mixes directions of writing, which PDF does not allow"
        ) from None
    output = BytesIO()
    writer.write(output)
    return output.getvalue()
