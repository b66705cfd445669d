"""Reads any source as one stream of records."""

import gzip
import io
import logging
import os
import re
import zlib
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import IO, cast

from msgspec.structs import replace

from airflow_nextpdf_stream.core.config import StreamProcessorConfig
from airflow_nextpdf_stream.core.errors import SettingsError, SourceError
from airflow_nextpdf_stream.core.manifest import InvalidRecord, RenderManifest, SourceRecord
from airflow_nextpdf_stream.core.sharing import PassedOver, Share
from airflow_nextpdf_stream.core.summary import one_line
from airflow_nextpdf_stream.sources.buckets import Buckets
from airflow_nextpdf_stream.sources.clashes import without_clashes
from airflow_nextpdf_stream.sources.delimited import read_csv
from airflow_nextpdf_stream.sources.grouping import grouped
from airflow_nextpdf_stream.sources.jsonl import read_json
from airflow_nextpdf_stream.sources.local_file import LocalFile
from airflow_nextpdf_stream.sources.locations import FoundFiles, SourceFile, locate
from airflow_nextpdf_stream.sources.options import SourceOptions
from airflow_nextpdf_stream.sources.parquet import parquet_rows
from airflow_nextpdf_stream.sources.records import Read, RecordParser
from airflow_nextpdf_stream.sources.text import read_pieces

log = logging.getLogger(__name__)

BLOCK_BYTES = 8 * 2**20
"""One request to a bucket fetches this much of a text file."""

_SUFFIX = re.compile(r"\.(\w+?)(?:\.gz|\.gzip)?\Z")
_FORMATS = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("csv", "tsv"), "csv"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "xml": "xml",
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), "workbook"),
}
_GZIP_MAGIC = b"\x1f\x8b"
_DEFAULTS = SourceOptions()


def read_source(
    source: str | os.PathLike[str] | Iterable[object],
    options: SourceOptions = _DEFAULTS,
    buckets: Buckets | None = None,
) -> Generator[SourceRecord, None, None]:
    """Yields the records of a file, a glob or an iterable, except blank ones. Nothing is read until it is asked for.

    A record that is no job comes as an ``InvalidRecord``. A source that is missing or breaks off raises
    ``SourceError``. ``buckets`` gives the client for a scheme, such as an ``S3ObjectStorageClient`` for ``s3``.
    """
    records = _records(source, options, buckets)
    if not (options.rows and (options.rows.password or options.rows.owner_password)):
        yield from records
        return
    with closing(records):
        for record in records:
            is_invalid = isinstance(record.content, InvalidRecord)
            yield replace(record, content=replace(record.content, may_hold_password=True)) if is_invalid else record


def read_share(
    source: str | os.PathLike[str] | Iterable[object],
    config: StreamProcessorConfig,
    options: SourceOptions = _DEFAULTS,
    buckets: Buckets | None = None,
) -> Generator[SourceRecord | PassedOver, None, None]:
    """Reads as ``read_source`` does, but passes quickly over the lines of JSON that belong to other shards."""
    if options.rows or not (share := Share.of(config)):
        yield from read_source(source, options, buckets)
        return
    parser = RecordParser(options, share)
    with closing(_reads(source, parser, options, buckets)) as reads:
        for read in reads:
            yield read if isinstance(read, PassedOver) else parser.record(read)


def find_source(
    source: str | os.PathLike[str] | Iterable[object], options: SourceOptions, buckets: Buckets | None
) -> str | os.PathLike[str] | Iterable[object]:
    """Raises now if the source's files are missing, and returns the source to read. No record is read yet."""
    if options.query:
        from airflow_nextpdf_stream.sources.sql import rows_at

        rows_at(str(source), options.query)  # It checks its files at once, and connects only for the first row.
        return source
    return FoundFiles(source, buckets) if isinstance(source, str | os.PathLike) else source


def read_rows(source: str, options: SourceOptions, buckets: Buckets | None) -> Generator[Read, None, None]:
    """Yields a source's rows under its own column names, before any becomes a job. ``options`` must have ``rows``."""
    yield from cast(Iterator[Read], _reads(source, RecordParser(options), options, buckets))


def _records(
    source: str | os.PathLike[str] | Iterable[object],
    options: SourceOptions,
    buckets: Buckets | None,
) -> Generator[SourceRecord, None, None]:
    parser = RecordParser(options)
    with closing(_reads(source, parser, options, buckets)) as found:
        reads = cast(Iterator[Read], found)  # With no share, none is passed over.
        if parser.mapper and parser.mapper.naming.patterns:
            reads = map(parser.with_patterns, reads)
        records = grouped(reads, parser) if parser.mapper and parser.mapper.group_by else map(parser.record, reads)
        yield from without_clashes(records) if parser.mapper else records


def _reads(
    source: str | os.PathLike[str] | Iterable[object],
    parser: RecordParser,
    options: SourceOptions,
    buckets: Buckets | None,
) -> Generator[Read | PassedOver, None, None]:
    if options.query:
        from airflow_nextpdf_stream.sources.sql import rows_at

        yield from _read_items(rows_at(str(source), options.query), f"{os.path.basename(options.query)} row", parser)
    elif isinstance(source, str | os.PathLike):
        for file in locate(source, buckets):
            yield from _read_file(file, parser, options)
    elif isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise SettingsError(f"the source is a {type(source).__name__}; give a path, a URI or an iterable of records")
    else:
        yield from _read_items(_guarded(source), "item", parser)


def _read_file(file: SourceFile, parser: RecordParser, options: SourceOptions) -> Iterator[Read | PassedOver]:
    suffix = _SUFFIX.search(file.name.lower())
    kind = options.format.lower() if options.format else _FORMATS.get(suffix[1] if suffix else "")
    if kind is None and file.name.lower().endswith((".numbers", ".xlsb")):
        raise SourceError(f"{file.name} is a kind of workbook that cannot be read; save it as .xlsx")
    try:
        with ExitStack() as stack:
            # Parquet jumps from column to column, and a large buffer would be fetched again after each jump.
            size = io.DEFAULT_BUFFER_SIZE if kind == "parquet" else BLOCK_BYTES
            buffered = stack.enter_context(file.open(size))
            # The content decides, since browsers and servers unpack files and leave their names.
            start = buffered.peek(2)
            if not start:
                log.warning("%s is empty (0 bytes); check that its export has finished", one_line(file.name))
            packed = start.startswith(_GZIP_MAGIC)
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=buffered)) if packed else buffered)
            if kind == "parquet":
                rows = parquet_rows(stream, file.name, seekable=buffered.seekable() and not packed)
                yield from _read_items(stack.enter_context(closing(rows)), f"{file.name} row", parser)
                return
            if kind == "xml":
                from airflow_nextpdf_stream.sources.xml_invoice import read_xml_invoice

                yield read_xml_invoice(stream, file.name, parser)
                return
            if kind == "workbook":
                from airflow_nextpdf_stream.sources.workbooks.reading import read_workbook

                yield from read_workbook(stream, file.name, parser, options)
                return
            if isinstance(buffered.raw, LocalFile) and not packed:
                buffered.raw.wait_until_whole(may_end_in_a_cell=kind == "csv")
            pieces = stack.enter_context(closing(read_pieces(stream, file.name, options.encoding)))
            if kind == "csv":
                yield from read_csv(pieces, file.name, parser, options)
            else:
                yield from read_json(pieces, file.name, parser, options.encoding, assumed=kind is None)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SourceError(f"{file.name} is cut off or damaged ({error}); export it again, then run again") from None
    except OSError as error:
        raise SourceError(f"{file.name} cannot be read ({error.strerror or error}); fix that and run again") from None


def _read_items(items: Iterable[object], label: str, parser: RecordParser) -> Iterator[Read]:
    for number, item in enumerate(items, 1):
        if isinstance(item, RenderManifest):
            yield Read(item, f"{label} {number}")
        elif not isinstance(item, str | bytes):
            yield Read(parser.from_value(item), f"{label} {number}")
        elif text := item.strip():
            yield Read(parser.from_json(text), f"{label} {number}")


def _guarded(items: Iterable[object]) -> Iterator[object]:
    count = 0
    try:
        for item in items:
            count += 1
            yield item
    except (SourceError, SettingsError):
        raise
    except Exception as error:
        raise SourceError(f"the source broke off after {count} items: {type(error).__name__}: {error}") from error
