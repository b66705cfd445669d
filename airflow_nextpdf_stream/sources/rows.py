"""Rows: records that are only a job's data, with the rest of the job filled in from patterns."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from airflow_nextpdf_stream.core.declared import Setting
from airflow_nextpdf_stream.core.errors import RenderManifestError, SettingsError
from airflow_nextpdf_stream.core.manifest import RenderManifest
from airflow_nextpdf_stream.core.names import spellings
from airflow_nextpdf_stream.sources.json_rows import json_object, parse_row, to_json
from airflow_nextpdf_stream.sources.nesting import nested

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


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
    password: Annotated[
        str | None, Setting("Each row's password, like {birth_date}.", "PATTERN", in_task="parameter")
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
        optional = ("job_id", "locale", "password", "idempotency_key")
        settings = ["template", "output", *(name for name in optional if getattr(mapping, name) is not None)]
        self._patterns = {name: _Pattern(name, getattr(mapping, name)) for name in settings}
        self._metadata = {name: _Pattern(f"metadata.{name}", text) for name, text in (mapping.metadata or {}).items()}
        try:
            self._constants = parse_row(to_json(mapping.data or {}))
        except RenderManifestError as error:
            raise SettingsError(f"the constant data cannot be used: {error}") from None

    @property
    def columns(self) -> list[str]:
        """The fields that the patterns need and the constant data does not supply."""
        patterns = [*self._patterns.values(), *self._metadata.values()]
        fields = dict.fromkeys(field for pattern in patterns for field in pattern.fields)
        return [field for field in fields if _look_up(self._constants, field) is None]

    def is_password(self, column: str) -> bool:
        """Whether the password is made from this column."""
        pattern = self._patterns.get("password")
        return pattern is not None and bool(spellings(column, pattern.fields))

    def job(self, row: dict[str, Any]) -> RenderManifest:
        """The row's job, or ``RenderManifestError``."""
        data = nested(self._with_constants(row) if self._constants else row)
        return RenderManifest(
            data=data,
            overwrite=None,
            metadata={name: pattern.fill(data) for name, pattern in self._metadata.items()} or None,
            **{name: pattern.fill(data) for name, pattern in self._patterns.items()},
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


class _Pattern:
    """Text with ``{field}`` holes. It only ever looks up keys: there is no attribute access and no formatting."""

    def __init__(self, setting: str, text: str) -> None:
        # These messages do not quote the pattern, which may be a password.
        if not isinstance(text, str) or not text:
            raise SettingsError(f"the pattern for '{setting}' must be text that is not empty")
        self._setting = setting
        self._literals = [""]
        self.fields: list[str] = []
        position = 0
        for token in _TOKEN.finditer(text):
            self._literals[-1] += text[position : token.start()]
            position = token.end()
            if token[0] in ("{{", "}}"):
                self._literals[-1] += token[0][0]
            elif token[1] and token[1].strip():
                self.fields.append(token[1].strip())
                self._literals.append("")
            else:
                raise SettingsError(
                    f"the pattern for '{setting}' has a stray brace at character {token.start() + 1}; "
                    "write {Field Name} for a field, and double a brace that is meant as text"
                )
        self._literals[-1] += text[position:]

    def fill(self, row: Mapping[str, Any]) -> str:
        text = self._literals[0]
        for field, literal in zip(self.fields, self._literals[1:], strict=True):
            text += self._value(row, field) + literal
        return text

    def _value(self, row: Mapping[str, Any], field: str) -> str:
        value = _look_up(row, field)
        if isinstance(value, dict | list):
            raise RenderManifestError(f"the field '{field}' is a list or an object; '{self._setting}' needs one value")
        text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        if not text.strip():
            raise RenderManifestError(f"the field '{field}' is missing or empty, and '{self._setting}' needs it")
        # A stray space is a slip in a file name, but may be meant in a password.
        return text if self._setting == "password" else text.strip()


def _look_up(value: Any, path: str) -> Any:
    """The value of that name or, failing that, at that dotted path. None if there is none."""
    if not isinstance(value, dict):
        return None
    if path in value and (value[path] is not None or "." not in path):
        return value[path]
    names = spellings(path, value)
    if any(value[name] != value[names[0]] for name in names[1:]):
        raise RenderManifestError(f"'{path}' could be '{names[0]}' or '{names[1]}'; spell it exactly in the pattern")
    if names and value[names[0]] is not None:
        return value[names[0]]
    head, dot, rest = path.partition(".")
    return _look_up(_look_up(value, head), rest) if dot else None
