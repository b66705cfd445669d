"""The commands that render: ``run``, ``preview`` and ``copy-template``."""

import hashlib
import os
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, Option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import (
    DEFAULT_STATE,
    Exit,
    State,
    complain,
    open_ledger,
    say,
    say_json,
    stopping_on_signals,
)
from airflow_nextpdf_stream.cli.progress import progress_bar
from airflow_nextpdf_stream.clouds import sdk_client
from airflow_nextpdf_stream.core.config import Shard, StreamProcessorConfig
from airflow_nextpdf_stream.core.errors import RenderManifestError, SettingsError
from airflow_nextpdf_stream.core.manifest import MAX_DEPTH, MAX_RECORD_BYTES, InvalidRecord
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.pool import DEFAULT_MEMORY_MIB, DEFAULT_TIMEOUT_SECONDS, ProcessPoolRenderEngine
from airflow_nextpdf_stream.render.settings import RenderSettings
from airflow_nextpdf_stream.sources import SourceOptions, read_source
from airflow_nextpdf_stream.sources.rows import rows_and_locale
from airflow_nextpdf_stream.sources.values import parse_row

_SHOWN_DEAD_LETTERS = 10

Source = Annotated[str, Argument(metavar="SOURCE", help="A JSONL, CSV or Parquet file or glob; local, s3:// or gs://.")]
Templates = Annotated[Path | None, Option(metavar="DIR", help="The folder of your templates.")]
Template = Annotated[str | None, Option(metavar="NAME", help="Take each record as the data of this template.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="A JSON object to add to every row.")]
Password = Annotated[str | None, Option(metavar="PATTERN", help="Each row's password, like {birth_date}.")]
Locale = Annotated[
    str | None, Option(metavar="L", help="For jobs that name none, like de-DE; with rows, also a pattern.")
]
Fonts = Annotated[list[Path] | None, Option("--font", metavar="FILE", help="A fallback font. May be repeated.")]
Watermark = Annotated[str | None, Option(metavar="TEXT", help="Put this across every page.")]
Format = Annotated[str | None, Option("--format", metavar="KIND", help="jsonl, csv or parquet. Default: by file name.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The source's text encoding.")]
Delimiter = Annotated[str | None, Option(metavar="CHAR", help="The CSV separator, or 'tab'. Default: by the header.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="The limit for one attempt at one document.")]
Memory = Annotated[int, Option(metavar="MIB", help="The memory limit of each worker.")]


def run(
    source: Source,
    to: Annotated[
        str, Option("--to", metavar="DESTINATION", help="A folder, s3://bucket/prefix or gs://bucket/prefix.")
    ],
    run_id: Annotated[str | None, Option(metavar="ID", help="Default: derived from source and destination.")] = None,
    state: State = DEFAULT_STATE,
    templates: Templates = None,
    template: Template = None,
    output: Annotated[str | None, Option(metavar="PATTERN", help="Each row's key, like {Invoice No}.pdf.")] = None,
    job_id: Annotated[str | None, Option(metavar="PATTERN", help="Each row's label in events.")] = None,
    idempotency_key: Annotated[str | None, Option(metavar="PATTERN", help="Each row's name for its work.")] = None,
    metadata: Annotated[
        list[str] | None, Option(metavar="NAME=PATTERN", help="Echo this in each row's events.")
    ] = None,
    password: Password = None,
    data: Data = None,
    locale: Locale = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace documents that differ.")] = False,
    fonts: Fonts = None,
    watermark: Watermark = None,
    kind: Format = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    upload_args: Annotated[str, Option(metavar="JSON", help="For each upload, such as a KMS key.")] = "{}",
    workers: Annotated[int | None, Option(metavar="N", help="Default: one for each core.")] = None,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    memory: Memory = DEFAULT_MEMORY_MIB,
    max_record_bytes: Annotated[int, Option(metavar="N", help="The limit for one record.")] = MAX_RECORD_BYTES,
    max_depth: Annotated[int, Option(metavar="N", help="The limit for a record's nesting.")] = MAX_DEPTH,
    shard: Annotated[str, Option(metavar="I/N", help="Take only this share of the jobs. Shards count from 0.")] = "0/1",
    retry_dead_letters: Annotated[bool, Option(help="Try this run's open dead letters again.")] = True,
    emit_skipped: Annotated[bool, Option("--emit-skipped", help="Announce skipped jobs too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Render a source's jobs and publish each once. Run it again to go on after any failure."""
    destination = assembly.absolute_destination(to)
    patterns = {"output": output, "job_id": job_id, "idempotency_key": idempotency_key, "password": password}
    rows, locale = rows_and_locale(
        locale, template=template, data=_constants(data), **patterns, metadata=_pairs(metadata or []) or None
    )
    config = StreamProcessorConfig(
        _default_run_id(source, destination) if run_id is None else run_id,
        destination=destination,
        locale=locale,
        overwrite=overwrite,
        watermark=assembly.licensed_watermark(watermark),
        shard=Shard.parse(shard),
        retry_dead_letters=retry_dead_letters,
        emit_skipped_completions=emit_skipped,
        max_record_bytes=max_record_bytes,
        max_depth=max_depth,
    )
    settings = assembly.StreamSettings(
        config=config,
        reading=SourceOptions(rows=rows, format=kind, encoding=encoding, delimiter=delimiter),
        rendering=assembly.render_settings(templates, fonts or ()),
        workers=workers,
        timeout=timeout,
        memory_mib=memory,
        upload_args=_json_object("--upload-args", upload_args.encode()),
    )
    with settings.engine() as engine, open_ledger(state) as ledger:
        with (
            progress_bar() as probe,
            assembly.open_stream(source, settings, engine, ledger, sdk_client, probe=probe) as stream,
            stopping_on_signals(stream.stop),
        ):
            summary = stream.run()
        still_open = sum(ledger.dead_letter_counts(config.run_id, config.shard).values())
        if as_json:
            say_json(summary.to_dict() | {"openDeadLetters": still_open})
        else:
            say(summary)
        for letter in islice(ledger.dead_letters(config.run_id, config.shard), _SHOWN_DEAD_LETTERS):
            complain(f"{letter.error_code} {letter.error_message}")
    if still_open:
        complain(f"Open dead letters: {still_open}. 'nextpdf-stream dead-letters' lists them; mend them and run again.")
        raise typer.Exit(Exit.DIFFERENCES)


def preview(
    source: Source,
    file: Annotated[Path, Option("-o", "--out", metavar="FILE", help="A .pdf, or a .png of one page.")],
    row: Annotated[int, Option(metavar="N", min=1, help="Which record, counted from 1.")] = 1,
    page: Annotated[int, Option(metavar="N", min=1, help="Which page, for a .png.")] = 1,
    templates: Templates = None,
    template: Template = None,
    output: Annotated[str | None, Option(metavar="PATTERN", help="Accepted as for run; nothing is published.")] = None,
    password: Password = None,
    data: Data = None,
    locale: Locale = None,
    fonts: Fonts = None,
    watermark: Watermark = None,
    kind: Format = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    timeout: Timeout = DEFAULT_TIMEOUT_SECONDS,
    memory: Memory = DEFAULT_MEMORY_MIB,
) -> None:
    """Render one record to a file. Nothing is published or recorded."""
    if file.suffix.lower() not in (".pdf", ".png"):
        raise SettingsError(f"{file} is neither a .pdf nor a .png; rename it")
    rows, locale = rows_and_locale(
        locale, template=template, data=_constants(data), output=output or (template and file.name), password=password
    )
    config = StreamProcessorConfig("preview", locale=locale, watermark=assembly.licensed_watermark(watermark))
    reading = SourceOptions(rows=rows, format=kind, encoding=encoding, delimiter=delimiter)
    records = read_source(source, reading, partial(assembly.bucket_reader, clients=sdk_client))
    record = next(islice(records, row - 1, None), None)
    if record is None:
        raise SettingsError(f"{source} has no record {row}; choose an earlier one with --row")
    if isinstance(record.content, InvalidRecord):
        complain(f"{RenderManifestError.spec_code} {record.where}: {record.content.reason}")
        raise typer.Exit(Exit.DIFFERENCES)
    manifest = msgspec.structs.replace(record.content, locale=config.locale_of(record.content))
    with ProcessPoolRenderEngine(assembly.render_settings(templates, fonts or ()), 1, timeout, memory) as engine:
        [result] = engine.render_batch([RenderRequest(row, manifest, config.watermark, record.from_spreadsheet)])
    if result.error_code:
        complain(f"{result.error_code} {record.where}: {result.error_message}")
        raise typer.Exit(Exit.DIFFERENCES)
    content = result.pdf
    if file.suffix.lower() == ".png":
        from airflow_nextpdf_stream.render.preview import to_png

        content = to_png(content, page, manifest.password)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise SettingsError(f"cannot write {file}: {error.strerror}") from None
    say(file)


def copy_template(
    name: Annotated[str, Argument(help="invoice, statement, letter or certificate.")],
    folder: Annotated[Path, Argument(help="Your templates folder.")] = Path("templates"),
) -> None:
    """Copy a built-in template, as a starting point for your own."""
    say(TemplateCatalog(RenderSettings()).copy_builtin(name, folder))


def _constants(file: Path | None) -> dict[str, Any] | None:
    try:
        return None if file is None else _json_object(str(file), file.read_text("utf-8-sig").encode())
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"cannot read {file}: {error}") from None


def _json_object(name: str, text: bytes) -> dict[str, Any]:
    try:
        return parse_row(text)
    except RenderManifestError as error:
        raise SettingsError(f"{name} must be one JSON object: {error}") from None


def _pairs(settings: list[str]) -> dict[str, str]:
    if not all("=" in setting for setting in settings):
        raise SettingsError("write --metadata like customer={Customer No}")
    return dict(setting.split("=", 1) for setting in settings)


def _default_run_id(source: str, destination: str) -> str:
    location = source if "://" in source else os.path.abspath(source)
    name = "".join(filter(str.isalnum, os.path.basename(source).partition(".")[0]))[:40] or "run"
    return f"{name}-{hashlib.sha256(ascii((location, destination)).encode()).hexdigest()[:12]}"
