"""One record, as a job or as the reason why it is none."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from airflow_nextpdf_stream.core.config import lane_of
from airflow_nextpdf_stream.core.errors import JobError, RenderManifestError
from airflow_nextpdf_stream.core.manifest import InvalidRecord, RenderManifest, RowNotes, SourceRecord
from airflow_nextpdf_stream.core.sharing import Share
from airflow_nextpdf_stream.sources.json_rows import parse_row, to_json
from airflow_nextpdf_stream.sources.options import SourceOptions
from airflow_nextpdf_stream.sources.rows import RowMapper


class Row(msgspec.Struct):
    """A job's data, or a part of it."""

    values: dict[str, Any]
    text: str | bytes
    """As it was read. If it gives no job, it is dead-lettered under the digest of this."""
    problem: str | None = None
    is_totals: bool = False
    hides_percentages: bool = False


Content = RenderManifest | InvalidRecord | Row


class Read(NamedTuple):
    """What a reader found, and where."""

    content: Content
    where: str
    from_spreadsheet: bool = False


_OUTPUT = '"output"'
_FIRST_OUTPUT = re.compile(_OUTPUT + r'(?:\s*+:\s*+"([^"\\]*+)")?').search
_NOT_A_NUMBER = re.compile(rb"[:,\[]\s{0,9}-?(NaN|Infinity)\s{0,9}[,\]}]")


class RecordParser:
    def __init__(self, options: SourceOptions, share: Share | None = None) -> None:
        self.limit = options.max_record_bytes
        self.mapper = RowMapper(options.rows) if options.rows else None
        self.share = share

    def from_json(self, text: str | bytes) -> Content:
        # A character is at most four bytes, so most records need not be encoded to be measured.
        if len(text) * 4 > self.limit and len(record := as_bytes(text)) > self.limit:
            return InvalidRecord.of(record, too_large(len(record), self.limit))
        try:
            return Row(parse_row(text), text) if self.mapper else RenderManifest.from_json(text)
        except RenderManifestError as error:
            record = as_bytes(text)
            found = _NOT_A_NUMBER.search(record) if "malformed" in str(error) else None
            hint = f"; JSON has no {found[1].decode()}, so write null or a number" if found else ""
            return InvalidRecord.of(record, f"{error}{hint}", _job_id(record))

    def from_value(self, value: object) -> Content:
        try:
            return self.from_json(to_json(value))
        except RenderManifestError as error:
            # It has no bytes, and its repr may hold an address that differs in the next run.
            return InvalidRecord.of(str(error).encode(), error)

    def record(self, read: Read) -> SourceRecord:
        row, where, from_spreadsheet = read
        if not isinstance(row, Row):
            return SourceRecord(row, where, from_spreadsheet)
        assert self.mapper
        notes = RowNotes(hides_percentages=True) if row.hides_percentages else None
        try:
            row.values = self.mapper.naming.renamed(row.values)
        except RenderManifestError as error:
            row.problem = str(error)
        return SourceRecord(self.job(row, from_spreadsheet, {}), where, from_spreadsheet, notes)

    def job(self, row: Row, from_spreadsheet: bool, disputed: Mapping[str, str]) -> RenderManifest | InvalidRecord:
        assert self.mapper
        try:
            if row.problem is None:
                return self.mapper.job(row.values, from_spreadsheet, disputed)
        except RenderManifestError as error:
            row.problem = str(error)
        return InvalidRecord.of(
            as_bytes(row.text), row.problem, None if row.is_totals else self.mapper.label(row.values)
        )


def foreign_to(share: Share, limit: int) -> Callable[[str], bool]:
    """Tells whether a record surely is another shard's."""
    # The shard that reports invalid records must see each whole. To any other, the output is enough.
    output_of = _output_of_job if share.has_the_invalid else _output_if_valid
    prefix, relative, owns, longest = share.destination.uri, share.destination.relative, share.shard.owns, limit // 4

    def is_foreign(text: str) -> bool:
        try:
            return len(text) <= longest and not owns(lane_of(prefix + relative(output_of(text))))
        except JobError:
            return False

    return is_foreign


def _output_of_job(text: str) -> str:
    return RenderManifest.from_json(text).output


def _output_if_valid(text: str) -> str:
    """A job has the key ``output``. If no letter is escaped, and that word is there only once, this must be it."""
    found = _FIRST_OUTPUT(text)
    if (
        not found
        or ("\\" in text and ("\\u006" in text or "\\u007" in text))
        or text.find(_OUTPUT, found.start() + 1) > 0
    ):
        return _output_of_job(text)
    return found[1] or _output_of_job(text)


class RecordBuffer:
    """Gathers a record from its pieces. Past the limit it keeps only their digest, so memory stays bounded."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pieces: list[str] = []
        self._size = 0
        self._digest = hashlib.sha256()

    def add(self, piece: str) -> None:
        content = as_bytes(piece)
        self._size += len(content)
        self._digest.update(content)
        if self._size > self._limit:
            self._pieces.clear()
        else:
            self._pieces.append(piece)

    def result(self) -> str | InvalidRecord:
        if self._size > self._limit:
            return InvalidRecord(self._digest.hexdigest(), too_large(self._size, self._limit), None, True)
        return "".join(self._pieces)


def too_large(size: int, limit: int) -> str:
    return f"the record is {size:,} bytes, over the limit of {limit:,}; shorten it or raise max_record_bytes"


def as_bytes(text: str | bytes) -> bytes:
    """UTF-8, with the bytes that could not be decoded put back."""
    if isinstance(text, bytes):
        return text
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def _job_id(record: bytes) -> str | None:
    """The label of a job that is sound JSON and wrong in some other way."""
    try:
        job = parse_row(record)
    except RenderManifestError:
        return None
    label = job.get("jobId", job.get("output"))
    return str(label)[:1024] if isinstance(label, str | int) else None
