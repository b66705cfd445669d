"""Rows: records that are only a job's data, with the rest of the job filled in from patterns."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from airflow_nextpdf_stream.core.declared import Setting
from airflow_nextpdf_stream.core.errors import RenderManifestError, SettingsError
from airflow_nextpdf_stream.core.manifest import RenderManifest
from airflow_nextpdf_stream.core.names import spellings
from airflow_nextpdf_stream.sources.json_rows import json_object, parse_row, to_json
from airflow_nextpdf_stream.sources.nesting import nested
from airflow_nextpdf_stream.sources.patterns import Pattern, look_up


def _read_constants(file: str) -> dict[str, Any]:
    try:
        return json_object(Path(file).read_text("utf-8-sig"), file)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot read {file}: {error}") from None


def _pairs(texts: list[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise SettingsError("write --metadata like customer={Customer No}")
    return dict(text.split("=", 1) for text in texts)


class RowMapping(msgspec.Struct, frozen=True, kw_only=True):
    """How a row becomes a job. All but ``data`` are patterns, in which ``{Field Name}`` stands for the row's value."""

    template: Annotated[str, Setting("Take each record as the data of this template.", "NAME", in_task="parameter")]
    output: Annotated[str, Setting("Each row's key, like {Invoice No}.pdf.", "PATTERN", in_task="parameter")]
    job_id: Annotated[str | None, Setting("Each row's label in events.", "PATTERN", in_task=None)] = None
    locale: str | None = None
    timezone: str | None = None
    password: Annotated[
        str | None, Setting("Each row's password, like {birth_date}.", "PATTERN", is_secret=True, in_task="parameter")
    ] = None
    idempotency_key: Annotated[str | None, Setting("Each row's name for its work.", "PATTERN", in_task=None)] = None
    metadata: Annotated[
        dict[str, str],
        Setting("Echo this in each row's events.", "NAME=PATTERN", parse=_pairs, repeated=True, in_task=None),
    ] = {}
    data: Annotated[
        dict[str, Any], Setting("A JSON object to add to every row.", "FILE", parse=_read_constants, in_task=None)
    ] = {}
    """Added to every row that has no value of that name."""

    def __post_init__(self) -> None:
        RowMapper(self)

    def __repr__(self) -> str:
        """Leave out the data and the password, so that neither reaches a log."""
        return f"RowMapping(template={self.template!r}, output={self.output!r})"


class RowMapper:
    """A ``RowMapping``, checked and ready to apply."""

    def __init__(self, mapping: RowMapping) -> None:
        optional = ("job_id", "locale", "timezone", "password", "idempotency_key")
        settings = ["template", "output", *(name for name in optional if getattr(mapping, name) is not None)]
        self._patterns = {name: Pattern(name, getattr(mapping, name)) for name in settings}
        self._metadata = {name: Pattern(f"metadata.{name}", text) for name, text in (mapping.metadata or {}).items()}
        self._unbraced = {
            name: getattr(mapping, name).strip()
            for name in ("password", "idempotency_key")
            if name in self._patterns and not self._patterns[name].fields
        }
        try:
            self._constants = parse_row(to_json(mapping.data or {}))
        except RenderManifestError as error:
            raise SettingsError(f"the constant data cannot be used: {error}") from None

    @property
    def columns(self) -> list[str]:
        """The fields that the patterns need and the constant data does not supply."""
        patterns = [*self._patterns.values(), *self._metadata.values()]
        fields = dict.fromkeys(field for pattern in patterns for field in pattern.fields)
        return [field for field in fields if look_up(self._constants, field) is None]

    def is_password(self, column: str) -> bool:
        """Whether the password is made from this column."""
        pattern = self._patterns.get("password")
        return pattern is not None and bool(spellings(column, pattern.fields))

    def job(self, row: dict[str, Any], from_spreadsheet: bool = False) -> RenderManifest:
        """The row's job, or ``RenderManifestError``."""
        data = nested(self._with_constants(row) if self._constants else row)
        for setting, text in self._unbraced.items():
            if spellings(text, row) or look_up(data, text) is not None:
                raise SettingsError(
                    f"'{setting}' is the name of a column, and would be that same text for every document; "
                    "put the name in braces, as in {Column}"
                )
        return RenderManifest(
            data=data,
            overwrite=None,
            metadata={name: pattern.fill(data, from_spreadsheet) for name, pattern in self._metadata.items()} or None,
            **{name: pattern.fill(data, from_spreadsheet) for name, pattern in self._patterns.items()},
        )

    def label(self, row: dict[str, Any]) -> str | None:
        """What to call a row that gives no job."""
        try:
            return self._patterns.get("job_id", self._patterns["output"]).fill(self._constants | row)[:1024]
        except RenderManifestError:
            return None

    def _with_constants(self, row: dict[str, Any]) -> dict[str, Any]:
        data = dict(row)
        for name, value in self._constants.items():
            own = name if name in row else next(iter(spellings(name, row)), name)
            if data.get(own) is None:
                data[own] = value
            data[name] = data[own]  # The template will ask for the constant's spelling.
        return data
