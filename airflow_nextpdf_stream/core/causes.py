"""Failures by cause, which is finer than by error code: the message, less what differs from job to job."""

import hashlib
import re
from collections.abc import Iterable, Iterator

import msgspec

from airflow_nextpdf_stream.core.events import JobTerminalEvent

SHOWN_CAUSES = 10
_FIRST = 3
_MOST_CAUSES = 1000
_PLACE = re.compile(r"(.*?\b(?:line|row|item|job) \d+)(?: \(.{0,100}?\))?: ", re.DOTALL).match
_PARTICULARS = re.compile(
    r"""(?<!\w)(?:'(?:[x\W_])*'|"(?:[x\W_])*")|\w+://\S+|'.' \(U\+\w+\)|U\+\w+|\S+ (?:line|row) \d+ |\d[\d,.]*"""
)


class Cause(msgspec.Struct, rename="camel"):
    error_code: str
    message: str
    """That of the first job."""
    key: str
    count: int = 0
    first: list[str] = []
    """Where the first few are in the source."""

    def __str__(self) -> str:
        more = ", ..." * (self.count > len(self.first))
        return f"{self.count:,} x {self.error_code}: {self.message} [{', '.join(self.first)}{more}]"


class Causes:
    """Iterates with the commonest first."""

    def __init__(self, letters: Iterable[JobTerminalEvent] = ()) -> None:
        self._causes: dict[str, Cause] = {}
        for letter in letters:
            self.add_stored(letter.error_code or "", letter.error_message or "", letter.job_id)

    def add_stored(self, code: str, message: str, job_id: str | None) -> None:
        self.add(code, *_parts(message, job_id), job_id)

    def add(self, code: str, reason: str, where: str, job_id: str | None) -> None:
        key = _key(code, reason, job_id)
        if key not in self._causes and len(self._causes) >= _MOST_CAUSES:
            key, reason = str(code), "other causes"
        cause = self._causes.get(key) or self._causes.setdefault(key, Cause(str(code), reason, key))
        cause.count += 1
        if cause.count <= _FIRST:
            cause.first.append(where)

    def __iter__(self) -> Iterator[Cause]:
        return iter(sorted(self._causes.values(), key=lambda cause: -cause.count))


def cause_key(letter: JobTerminalEvent) -> str:
    return _key(letter.error_code or "", _parts(letter.error_message or "", letter.job_id)[0], letter.job_id)


def _parts(message: str, job_id: str | None) -> tuple[str, str]:
    """The reason and the place. A dead letter's message starts with its place and its job."""
    place = _PLACE(message.replace(f" ({(job_id or '')[:100]}): ", ": ", 1))
    return (place.string[place.end() :], place[1]) if place else (message, "")


def _key(code: str, reason: str, job_id: str | None) -> str:
    common = f"{code} {_PARTICULARS.sub('', reason.replace(repr(job_id), ''))}"
    return hashlib.sha256(common.encode(errors="replace")).hexdigest()[:12]
