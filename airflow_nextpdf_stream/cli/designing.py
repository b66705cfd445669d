"""The commands for working on a template: ``preview``, ``copy-template`` and ``fields``."""

import glob
import sys
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from click import IntRange, argument, option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import Exit, complain, say, say_json
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import PATH, config_option, json_option, stream_values, with_settings
from airflow_nextpdf_stream.cli.running import USED_TO_RENDER, source_argument
from airflow_nextpdf_stream.core.errors import NextPdfStreamError, RenderManifestError, SettingsError, SigningError
from airflow_nextpdf_stream.core.field_report import FieldTally
from airflow_nextpdf_stream.core.manifest import InvalidRecord
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.core.standards import standards_of
from airflow_nextpdf_stream.invoicing.readable_copy import pdf_in
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.render.library.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.settings import RenderSettings
from airflow_nextpdf_stream.stream_file.running import settings_from

_POLL_SECONDS = 0.3
_MOST_WATCHED = 5000


@source_argument
@config_option
@option(
    "-o",
    "--out",
    "file",
    type=PATH,
    required=True,
    metavar="FILE",
    help="A .pdf, a .png of one page, or the .xml of an XML invoice.",
)
@option("--row", type=IntRange(min=1), default=1, metavar="N", help="Which record, counted from 1.")
@option("--page", type=IntRange(min=1), default=1, metavar="N", help="Which page, for a .png.")
@option("--watch", is_flag=True, help="Draw again when the template or the data changes.")
@with_settings(lambda declared: declared.setting.in_preview)
def preview(config: str | None, file: Path, row: int, page: int, watch: bool, **typed: Any) -> None:
    """Render one record to a file. Nothing is published or recorded.

    It reports on the record's fields as check does. If it finds a likely misspelling, it writes the file and exits
    with 3. --watch looks at the source, the stream file, the --data file and the templates folder.
    """
    if file.suffix.lower() not in (".pdf", ".png", ".xml"):
        raise SettingsError(f"{file} is not a .pdf, a .png or an .xml; rename it")
    if not watch:
        _draw(stream_values(config, typed, *USED_TO_RENDER), file, row, page)
        return
    seen, values = None, stream_values(config, typed, *USED_TO_RENDER)
    with suppress(KeyboardInterrupt):
        while True:
            if seen != (seen := _versions(values, file, config, typed["data"])):
                try:
                    with suppress(SystemExit):
                        values = stream_values(config, typed, *USED_TO_RENDER)
                        _draw(values, file, row, page)
                except NextPdfStreamError as error:
                    complain(f"error: {error}")
                sys.stdout.flush()
            time.sleep(_POLL_SECONDS)


def _versions(values: dict[str, Any], drawn: Path, *more: str | None) -> dict[str, int]:
    """When each file that may bear on the picture was last written."""
    files = [*glob.glob(values["source"], recursive=True), values["source"], values["query"], *more]
    if values["templates"]:
        files += islice(glob.iglob(f"{glob.escape(values['templates'])}/**", recursive=True), _MOST_WATCHED)
    versions = {}
    for name in filter(None, files):
        with suppress(OSError):
            if not (path := Path(name)).is_dir() and path.resolve() != drawn.resolve():
                versions[name] = path.stat().st_mtime_ns
    return versions


def _draw(values: dict[str, Any], file: Path, row: int, page: int) -> None:
    source, output = values["source"], values["output"] or (values["template"] and file.name)
    settings = settings_from(values, run_id="preview", output=output, workers=1)
    config = settings.config
    with assembly.open_source(source, settings, sdk_client) as records:
        record = next(islice(records, row - 1, None), None)
    if record is None:
        raise SettingsError(f"{source} has no record {row}; choose an earlier one with --row")
    if isinstance(record.content, InvalidRecord):
        complain(f"{RenderManifestError.spec_code} {record.where}: {record.content.reason}")
        sys.exit(Exit.DIFFERENCES)
    manifest = config.completed(record.content)
    wants_xml = file.suffix.lower() == ".xml"
    if wants_xml and not standards_of(manifest.standards).is_xml:
        raise SettingsError(f"the document is a PDF; rename {file}, or give --standard ubl, xrechnung or peppol")
    with assembly.start_engine(settings) as engine:
        request = RenderRequest(
            row, manifest, config.watermark, record.from_spreadsheet, True, record.notes, watch_fields=True
        )
        [result] = engine.render_batch([request])
    if result.outage:
        raise SigningError(result.outage)
    if result.error_code:
        complain(f"{result.error_code} {record.where}: {result.error_message}")
        sys.exit(Exit.DIFFERENCES)
    content = result.pdf if wants_xml else pdf_in(result.pdf)
    if file.suffix.lower() == ".png":
        from airflow_nextpdf_stream.cli.snapshot import to_png

        content = to_png(content, page, manifest.password)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        raise SettingsError(f"cannot write {file}: {error.strerror}") from None
    say(file)
    tally = FieldTally(assembly.fields_in_patterns(settings))
    tally.add(manifest.template, result, record.where)
    for line in (line for report in tally.reports() for line in report.lines()):
        complain(line)
    for near_miss in tally.near_misses():
        complain(f"{near_miss.error_code} {record.where}: {near_miss.message}")
        sys.exit(Exit.DIFFERENCES)


@argument("name", cls=Argument, help="invoice, bill, statement, letter or certificate.")
@argument("folder", cls=Argument, type=PATH, default="templates", help="Your templates folder.")
def copy_template(name: str, folder: Path) -> None:
    """Copy a built-in template, as a starting point for your own."""
    say(TemplateCatalog(RenderSettings()).copy_builtin(name, folder))


@argument("form", cls=Argument, type=PATH, metavar="FORM.pdf", help="The form.")
@json_option
def fields(form: Path, as_json: bool) -> None:
    """List the fields of a PDF form, which are the names that its data takes."""
    from airflow_nextpdf_stream.render.pdf.fields import read_form

    for field in read_form(form.read_bytes(), str(form)).fields:
        page, options = field.widgets[0].page + 1, list(field.options)
        if as_json:
            say_json(
                {
                    "name": field.name,
                    "type": field.kind,
                    "page": page,
                    "required": field.is_required,
                    "options": options,
                }
            )
        else:
            about = f"{field.kind}, page {page}{', required' * field.is_required}"
            say(f"{field.name}: {about} {' | '.join(options)}".rstrip())
