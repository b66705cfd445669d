"""The task that turns a source into documents."""

import gc
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, Context, XComArg
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from airflow_nextpdf_stream.core.causes import Cause, commonest
from airflow_nextpdf_stream.core.config import Shard, StreamProcessorConfig
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.summary import ProcessingSummary, one_line
from airflow_nextpdf_stream.hooks.clouds import CloudHook
from airflow_nextpdf_stream.hooks.connections import setting
from airflow_nextpdf_stream.hooks.signing import signing_settings
from airflow_nextpdf_stream.hooks.sql import SqlQuery
from airflow_nextpdf_stream.hooks.state import has_one_machine, origin_of
from airflow_nextpdf_stream.operators import inputs, parameters
from airflow_nextpdf_stream.operators.base import LedgerOperator, as_text
from airflow_nextpdf_stream.operators.lineage import lineage
from airflow_nextpdf_stream.operators.parameters import StreamOptions
from airflow_nextpdf_stream.provider import TAG
from airflow_nextpdf_stream.run_settings import SETTINGS, RunSettings
from airflow_nextpdf_stream.sources import RowMapping
from airflow_nextpdf_stream.stream_file.reading import overridden

if TYPE_CHECKING:
    from airflow.sdk.definitions.mappedoperator import OperatorPartial

    from airflow_nextpdf_stream.state.sql.store import Ledger

OUTBOX = Asset("nextpdf_stream_outbox")
"""Updated after each stream run, which wakes the relay DAGs."""
PROGRESS_SECONDS = 30
_NOWHERE = "/documents"
"""A check needs no destination."""

Location = str | os.PathLike[str]
_Source = Location | SqlQuery | XComArg | Iterable[object] | Callable[[Context], Any]


class DocumentStreamOperator(LedgerOperator):
    """Renders each job of a source to a PDF, and publishes it exactly once.

    It also takes the run's settings, such as ``template``, ``output`` and ``overwrite``.

    :param source: A file or glob (local, or in a bucket) or a ``SqlQuery`` (templated); or an iterable of records,
        or a function that is given the task's context and returns any of these.
    :param destination: A folder's absolute path, or an ``s3://``, ``gs://`` or ``az://`` URI. (templated)
    :param rows: A ``RowMapping`` with all patterns and the constant data, or a function of the context that returns
        one. The task's ``template``, ``output`` and ``password`` win over it.
    :param stream_run_id: The run id, which two tasks must not share. The default is ``DAG/TASK/WHEN``. (templated)
    :param signing_conn_id: The connection with the key to sign with, and its password. (templated)
    :param max_dead_letters: The task fails, without retries, if more dead letters than this are open at its end.
        Default: 0.
    :param options: A ``StreamOptions``, with the settings that are seldom changed.
    """

    template_fields: Sequence[str] = (
        *("source", "destination", "stream_run_id", *parameters.TEMPLATED),
        *("signing_conn_id", *LedgerOperator.template_fields),
    )
    shallow_copy_attrs: Sequence[str] = ("source",)
    _needed: Sequence[str] = ("source", "destination")

    @parameters.with_settings
    def __init__(
        self,
        *,
        source: _Source | None = None,
        destination: Location | None = None,
        rows: RowMapping | Callable[[Context], RowMapping] | None = None,
        stream_run_id: str | None = None,
        max_dead_letters: int | None = None,
        signing_conn_id: str | None = None,
        options: StreamOptions | None = None,
        **kwargs: Any,
    ) -> None:
        own: dict[str, object] = {"source": source, "destination": destination, "signing_conn_id": signing_conn_id}
        own |= {"max_dead_letters": max_dead_letters} | {name: kwargs.get(name) for name in parameters.TEMPLATED}
        templated = {name: as_text(kwargs.pop(name, SETTINGS[name].default)) for name in parameters.TEMPLATED}
        # Not as attributes: Airflow has its own use for ``output``.
        untemplated = {name: inputs.revealed(kwargs.pop(name, None)) for name in parameters.UNTEMPLATED}
        super().__init__(**kwargs)
        self.outlets = self._with_own(self.outlets)
        self.source = inputs.as_field(source)
        self.destination = as_text(destination)
        for name, value in templated.items():
            setattr(self, name, value)
        self.untemplated = untemplated
        self.rows = rows
        self.stream_run_id = stream_run_id
        self.max_dead_letters = max_dead_letters or 0
        self.signing_conn_id = signing_conn_id
        self.options = options or StreamOptions()
        self._left_open = [name for name, value in own.items() if value is None]
        if self.config is None:
            self._take({})

    def _take(self, in_file: dict[str, Any]) -> None:
        super()._take(in_file)
        for name in self._left_open:
            if name in in_file:
                setattr(self, name, in_file[name])
            elif name in self._needed:
                raise SettingsError(f"the task {self.task_id!r} has no {name}; give one, or a config file that has it")

    @classmethod
    def partial(cls, **kwargs: Any) -> "OperatorPartial":
        """The scheduler sees a mapped task's arguments as they are here, since it never calls the constructor."""
        if "source" in kwargs:
            kwargs["source"] = inputs.as_field(kwargs["source"])
        partial = super().partial(**kwargs)
        for name, value in partial.kwargs.items():
            if name in SETTINGS and SETTINGS[name].setting.is_secret and value is not None:
                partial.kwargs[name] = inputs.Hidden(value)
        partial.kwargs["outlets"] = cls._with_own(partial.kwargs.get("outlets"))
        _tag(partial.kwargs["dag"])
        return partial

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "dag":  # A task may get its DAG later, as from its neighbour.
            _tag(value)

    @staticmethod
    def _with_own(outlets: Iterable[Any] | None) -> list[Any]:
        return [*(outlet for outlet in outlets or () if outlet != OUTBOX), OUTBOX]

    def execute(self, context: Context) -> None:
        with frozen_heap(), self.working(), ExitStack() as stack:
            from airflow_nextpdf_stream import assembly

            clouds = self.clouds()
            if self._in_file:
                self._refuse_places_among_the_dags(context)
            settings = self._settings(context)
            engine = stack.enter_context(assembly.start_engine(settings))
            # A function's records may be there to take only once, so it is not called until the state is open.
            assembly.warm_up(engine, self._source_location or (), settings)
            ledger = stack.enter_context(self.ledger())
            config = settings.config
            self.log.info("Run %s, shard %s, to %s, on %s", config.run_id, config.shard, config.destination, ledger)
            source = inputs.opened(self.source, context, self._folder)
            with (
                self._progress() as probe,
                assembly.open_stream(
                    source,
                    settings,
                    engine,
                    ledger,
                    clouds.client,
                    source_clients=self._source_clouds.client,
                    probe=probe,
                ) as stream,
                self.stopping_cleanly(stream.stop),
            ):
                summary = stream.run()
            self._conclude(summary, ledger, config)

    def get_openlineage_facets_on_start(self) -> Any:
        return lineage(self._source_location, self.destination)

    @property
    def _source_location(self) -> str | None:
        return inputs.opened(self.source, Context(), self._folder) if isinstance(self.source, str) else None

    def _refuse_places_among_the_dags(self, context: Context) -> None:
        """What is written into one worker's or one version's copy of the DAGs is lost, and then done again."""
        version = getattr(getattr(context["ti"], "bundle_instance", None), "version", None)
        written = [name for name in self._places_of_file if name in ("state", "destination")]
        for name in written if version or not has_one_machine() else ():
            if str(getattr(self, name)).removeprefix("sqlite:///").startswith(f"{self._config_path.parent}{os.sep}"):
                raise SettingsError(
                    f"the {name} lies beside {self.config}, and each worker or version of the DAG has its own copy of"
                    f" that folder; give a place that all tasks share or, if they do share this one, the task's {name}="
                )

    def _instance(self, context: Context) -> tuple[str, Shard]:
        """What tells this task's stream from the others of its DAG run, and which part of it the task takes."""
        index = context["ti"].map_index
        return self.task_id if index is None or index < 0 else f"{self.task_id}[{index}]", Shard()

    @property
    def _source_clouds(self) -> CloudHook:
        own = self.options.source_conn_id or (self._in_file or {}).get("source_conn_id")
        return CloudHook(own or self.aws_conn_id, own or self.gcp_conn_id, wasb_conn_id=own or self.wasb_conn_id)

    @property
    def _folder(self) -> Path:
        return Path(self.dag.fileloc).parent

    def _settings(self, context: Context) -> RunSettings:
        from airflow_nextpdf_stream import assembly

        dag_run = context["dag_run"]
        stream, shard = self._instance(context)
        # A backfill has a run id of its own, so that comes last.
        date = dag_run.logical_date and dag_run.logical_date.astimezone(UTC).isoformat()
        default_run_id = f"{self.dag_id}/{stream}/{dag_run.partition_key or date or dag_run.run_id}"
        values = parameters.given_in(self.options) | self.untemplated
        rows = inputs.row_mapping(self.rows, context, overridden(self._in_file or {}, values))
        values = overridden(inputs.left_by(rows, self._in_file or {}), values)
        values |= {name: parameters.rendered(name, getattr(self, name)) for name in parameters.TEMPLATED}
        licensing = setting("license_public_key"), setting("license")
        values |= {
            "run_id": default_run_id if self.stream_run_id is None else str(self.stream_run_id),
            "destination": assembly.absolute_destination(
                _absolute(str(_NOWHERE if self.destination is None else self.destination))
            ),
            "watermark": assembly.licensed_watermark(values["watermark"], *licensing),
            "shard": shard,
            "origin": origin_of(self.dag_id, dag_run.run_id),
        }
        if self.signing_conn_id:
            values |= signing_settings(self.signing_conn_id)
        return RunSettings.of(values, self._folder, rows)

    @contextmanager
    def _progress(self) -> Iterator[Callable[[ProcessingSummary], None]]:
        """A probe that logs and counts now and then, and counts the rest however the run ends."""
        started = reported_at = time.monotonic()
        latest = counted = ProcessingSummary("")

        def count() -> None:
            nonlocal counted
            for metric, field in _METRICS.items():
                self.count(metric, getattr(latest, field) - getattr(counted, field))
            counted = latest

        def probe(summary: ProcessingSummary) -> None:
            nonlocal latest, reported_at
            latest = summary
            if (now := time.monotonic()) - reported_at >= PROGRESS_SECONDS:
                reported_at = now
                self.log.info(summary.progress(now - started))
                count()

        try:
            yield probe
        finally:
            count()
        self.log.info(latest.progress(time.monotonic() - started))

    def _log_causes(self, causes: list[Cause]) -> int:
        """Returns the number of failures."""
        for line in commonest(causes):
            self.log.warning("%s", one_line(line))
        return sum(cause.count for cause in causes)

    def _conclude(self, summary: ProcessingSummary, ledger: "Ledger", config: StreamProcessorConfig) -> None:
        self.log.info("%s", summary)
        still_open = self._log_causes(ledger.causes(config.run_id, config.shard))
        advice = "the log above says why. Fix the cause, then clear this task."
        self.log.info("%s", summary.in_words(config.destination, still_open, advice))
        # Of the whole run, since the shards all write to one gauge.
        self.gauge("open_dead_letters", sum(ledger.dead_letter_counts(config.run_id).values()))
        if still_open > self.max_dead_letters:
            raise AirflowFailException(
                f"open dead letters: {still_open}, and max_dead_letters is {self.max_dead_letters}. All other jobs are"
                " done; fix these, then clear the task to try them again"
            )
        # The offset is that of the whole source, so a shard that merely got no job is not skipped.
        if summary.final_committed_offset == 0:
            raise AirflowSkipException("the source has no records")


_METRICS = {
    "committed": "commit_receipts",
    "skipped": "skipped_by_idempotency",
    "fast_forwarded": "fast_forwarded_by_checkpoint",
    "dead_lettered": "dead_lettered",
    "render_retries": "render_retries",
}


def _tag(dag: Any) -> None:
    if dag is not None:
        dag.tags.add(TAG)


def _absolute(destination: str) -> str:
    if "://" not in destination and not os.path.isabs(os.path.expanduser(destination)):
        raise SettingsError(
            f"the destination {destination!r} would depend on each worker's own folder; give an absolute path,"
            " s3://bucket/prefix, gs://bucket/prefix or az://container/prefix"
        )
    return destination


@contextmanager
def frozen_heap() -> Iterator[None]:
    """Spares the garbage collector from walking all of Airflow's objects again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
