"""What code deep inside a template needs to know of the job that is being rendered, and cannot be passed."""

from contextvars import ContextVar

from_spreadsheet: ContextVar[bool] = ContextVar("from_spreadsheet", default=False)
password: ContextVar[str | None] = ContextVar("password", default=None)
"""It often is a field of the data too, such as a date of birth, and no message may quote it."""


def masked(text: str) -> str:
    secret = password.get()
    return text.replace(secret, "***").replace(repr(secret)[1:-1], "***") if secret else text
