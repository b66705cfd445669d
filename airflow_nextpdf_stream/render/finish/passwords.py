"""A password as PDF wants it: by SASLprep (RFC 4013), in UTF-8."""

import stringprep
import unicodedata

from airflow_nextpdf_stream.core.errors import RenderError

_MAX_BYTES = 127
_FORBIDDEN = [getattr(stringprep, f"in_table_{name}") for name in ("c21_c22", "c3", "c4", "c5", "c6", "c7", "c8", "c9")]


def prepared(password: str, name: str) -> bytes:
    too_long = RenderError(f"'{name}' is over the {_MAX_BYTES} bytes that PDF allows; shorten it")
    if len(password.encode(errors="replace")) > _MAX_BYTES:
        raise too_long
    mapped = "".join(" " if stringprep.in_table_c12(it) else it for it in password if not stringprep.in_table_b1(it))
    # Readers drop the same characters, and an empty password opens without a prompt.
    if not (text := unicodedata.normalize("NFKC", mapped)):
        raise RenderError(f"'{name}' has only invisible characters; give a real one")
    right_to_left = list(map(stringprep.in_table_d1, text))
    is_mixed = any(right_to_left) and (
        any(map(stringprep.in_table_d2, text)) or not (right_to_left[0] and right_to_left[-1])
    )
    if is_mixed or any(is_in(character) for character in text for is_in in _FORBIDDEN):
        raise RenderError(f"'{name}' has a control character, or mixes directions of writing, which PDF does not allow")
    if len(text.encode()) > _MAX_BYTES:
        raise too_long
    return text.encode()
