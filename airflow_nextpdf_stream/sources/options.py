"""How a source is read."""

import msgspec

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.manifest import MAX_RECORD_BYTES
from airflow_nextpdf_stream.sources.rows import RowMapping

FORMATS = ("jsonl", "csv", "parquet")
_TAB_SPELLINGS = {"tab": "\t", "\\t": "\t"}


class SourceOptions(msgspec.Struct, frozen=True, kw_only=True):
    rows: RowMapping | None = None
    """Set when each record is one job's data, and not a whole job."""
    format: str | None = None
    """``jsonl``, ``csv`` or ``parquet``. None goes by the file's name."""
    encoding: str = "utf-8"
    delimiter: str | None = None
    """One character, or ``tab``. None goes by the header."""
    max_record_bytes: int = MAX_RECORD_BYTES

    def __post_init__(self) -> None:
        if self.format is not None and self.format.lower() not in FORMATS:
            raise SettingsError(f"the format {self.format!r} is unknown; use one of {', '.join(FORMATS)}")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise SettingsError(f"the encoding {self.encoding!r} is unknown; name one like cp1252 or utf-16") from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n '):
            raise SettingsError(f"the delimiter {self.delimiter!r} cannot be used; give one character, or 'tab'")
        if self.max_record_bytes < 1:
            raise SettingsError("max_record_bytes must be 1 or more")

    @property
    def separator(self) -> str | None:
        """The delimiter as a character."""
        return None if self.delimiter is None else _TAB_SPELLINGS.get(self.delimiter.lower(), self.delimiter)
