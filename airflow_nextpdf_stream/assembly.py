"""Wires up a run from its settings. The operator and the command line both call this."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from airflow_nextpdf_stream.core.check import CheckReport, check_documents
from airflow_nextpdf_stream.core.clock import SystemClock
from airflow_nextpdf_stream.core.config import both_watermarks
from airflow_nextpdf_stream.core.errors import JobError, SettingsError
from airflow_nextpdf_stream.core.manifest import RenderManifest, SourceRecord
from airflow_nextpdf_stream.core.ports import RenderEngine, RenderRequest, StateStore
from airflow_nextpdf_stream.core.processor import DocumentJobStreamProcessor
from airflow_nextpdf_stream.core.summary import ProcessingSummary
from airflow_nextpdf_stream.core.targets import Destination
from airflow_nextpdf_stream.core.verify import Verification
from airflow_nextpdf_stream.objects.folder import LocalObjectStorageClient
from airflow_nextpdf_stream.objects.schemes import Clients, examples, open_bucket
from airflow_nextpdf_stream.objects.shelves import Shelves
from airflow_nextpdf_stream.render.engines.pool import (
    ProcessPoolRenderEngine,
)
from airflow_nextpdf_stream.run_settings import RunSettings
from airflow_nextpdf_stream.sources import read_share, read_source
from airflow_nextpdf_stream.sources.buckets import source_bucket
from airflow_nextpdf_stream.sources.estimate import expected_records, sample_job
from airflow_nextpdf_stream.sources.reader import find_source
from airflow_nextpdf_stream.sources.rows import RowMapper
from airflow_nextpdf_stream.sources.stamps import source_stamp
from airflow_nextpdf_stream.storage.committer import ObjectStorageCommitter

if TYPE_CHECKING:
    from airflow_nextpdf_stream.state.sql.store import Ledger

_Source = str | os.PathLike[str] | Iterable[object]


def start_engine(settings: RunSettings) -> ProcessPoolRenderEngine:
    """Starts the workers at once, so ask for it early, and use it in ``with``."""
    return ProcessPoolRenderEngine(settings.rendering, **asdict(settings.limits))


def warm_up(engine: ProcessPoolRenderEngine, source: _Source, settings: RunSettings) -> None:
    """Has a worker load what the jobs will need, while this process goes on to open the state."""
    with suppress(JobError):
        if job := sample_job(source, settings.reading):
            engine.warm_up(RenderRequest(0, settings.config.completed(job), settings.config.watermark))


@dataclass(frozen=True)
class ReadyRun:
    run: Callable[[], ProcessingSummary]
    stop: Callable[[], None]
    """Makes ``run`` save what is finished and raise. It is safe in a signal handler."""


@contextmanager
def open_stream(
    source: _Source,
    settings: RunSettings,
    engine: RenderEngine,
    state: StateStore,
    clients: Clients,
    *,
    source_clients: Clients | None = None,
    probe: Callable[[ProcessingSummary], object] | None = None,
) -> Iterator[ReadyRun]:
    """Yields a run that is ready to start."""
    config = replace(settings.config, expected_records=expected_records(source, settings.reading))
    if config.destination is None:
        raise SettingsError(f"a run needs a destination: a folder, {examples('bucket/prefix')}")
    _load_template(settings, engine)
    is_stopping = False

    def stop() -> None:
        nonlocal is_stopping
        is_stopping = True
        processor.stop()

    scheme = Destination.parse(config.destination).scheme
    buckets = partial(source_bucket, source_clients or clients, settings.source_args, lambda: is_stopping)
    if config.shard.total > 1:
        config = replace(config, source_stamp=source_stamp(source, settings.reading, buckets))

    def run() -> ProcessingSummary:
        # This comes first, or a mistyped source would leave a run in the state that is never finished.
        found = find_source(source, settings.reading, buckets)
        with closing(read_share(found, config, settings.reading, buckets)) as records:
            return processor.process(records, config)

    with committer_for(scheme, clients, settings.upload_args, lambda: is_stopping) as committer:
        processor = DocumentJobStreamProcessor(engine, committer, state, probe=probe)
        yield ReadyRun(run, stop)


def check_source(
    source: _Source, settings: RunSettings, engine: RenderEngine, clients: Clients, should_stop: Callable[[], bool]
) -> CheckReport:
    _load_template(settings, engine)
    with open_source(source, settings, clients, should_stop) as records:
        return check_documents(records, engine, settings.config, should_stop, fields_in_patterns(settings))


def fields_in_patterns(settings: RunSettings) -> list[str]:
    """The fields that the run's own settings use, as for an output's name or to group rows."""
    return RowMapper(settings.reading.rows).fields if settings.reading.rows else []


def _load_template(settings: RunSettings, engine: RenderEngine) -> None:
    """Loads the template that all rows share, so that a fault in it stops the run and does not fail each job."""
    rows = settings.reading.rows
    if rows and "{" not in rows.template:
        request = RenderRequest(0, RenderManifest(template=rows.template, output=""), load_only=True)
        for result in engine.render_batch([request]):
            if result.error_code:
                raise SettingsError(result.error_message)


def open_source(
    source: _Source, settings: RunSettings, clients: Clients, is_stopping: Callable[[], bool] = lambda: False
) -> AbstractContextManager[Iterator[SourceRecord]]:
    buckets = partial(source_bucket, clients, settings.source_args, is_stopping)
    return closing(read_source(source, settings.reading, buckets))


@contextmanager
def open_verification(
    state: "Ledger",
    clients: Clients,
    run_id: str | None = None,
    repair: bool = False,
    upload_args: Mapping[str, Any] | None = None,
    unknown_in: str | os.PathLike[str] | None = None,
) -> Iterator[Verification]:
    """Yields the differences between what the state records and the documents in the destination.

    :param run_id: Check only the documents that this run has published or found.
    :param repair: Reopen the jobs of missing objects.
    :param unknown_in: Also report the files in this folder or bucket that are no document of any run.
    """
    if run_id is not None and state.status(run_id) is None:
        raise SettingsError(f"{state} has no run {run_id!r}; each run logs its id, and 'status' lists them")
    place = None if unknown_in is None else Destination.parse(absolute_destination(unknown_in))
    files = Shelves(clients, upload_args).uris_in(place) if place else ()
    with ExitStack() as stack:
        committers = cache(
            lambda scheme: stack.enter_context(
                committer_for(scheme, clients, None if scheme == "file" else upload_args)
            )
        )
        yield Verification(state, committers, run_id, repair, files, place.uri if place else "")


def absolute_destination(destination: str | os.PathLike[str]) -> str:
    """Gives each place one spelling, since the ledger knows a document by its URI."""
    text = os.fspath(destination)
    if not text.strip():
        raise SettingsError(f"the destination is empty; give a folder, {examples('bucket/prefix')}")
    if "://" in text and not text.startswith("file://"):
        return Destination.parse(text).uri
    folder = os.path.realpath(os.path.expanduser(text.removeprefix("file://")))
    if os.path.isfile(folder):
        raise SettingsError(f"the destination {folder} is a file; give a folder")
    return folder


def committer_for(
    scheme: str,
    clients: Clients,
    upload_args: Mapping[str, Any] | None = None,
    is_stopping: Callable[[], bool] = lambda: False,
) -> ObjectStorageCommitter:
    if scheme != "file":
        return ObjectStorageCommitter(open_bucket(scheme, clients, upload_args, is_stopping), scheme)
    if upload_args:
        raise SettingsError("upload_args are for buckets, and the destination is a folder; leave them out")
    return ObjectStorageCommitter(LocalObjectStorageClient(), scheme)


def licensed_watermark(watermark: str | None, public_key: str | None = None, token: str | None = None) -> str | None:
    """Returns a run's watermark. A deployment enforces licences by giving a public key, as PEM text or its file."""
    public_key = public_key or os.environ.get("NEXTPDF_STREAM_LICENSE_PUBLIC_KEY")
    token = token or os.environ.get("NEXTPDF_STREAM_LICENSE")
    if not public_key:
        return watermark
    from airflow_nextpdf_stream.licensing import EntitlementEvaluator

    try:
        pem = public_key if "-----BEGIN" in public_key else Path(public_key).read_bytes()
    except OSError as error:
        raise SettingsError(f"the public key for licences is neither PEM text nor a file: {error.strerror}") from None
    return both_watermarks(EntitlementEvaluator(pem).watermark_for(token, SystemClock().now()), watermark)
