"""The arguments of ``nextpdf-stream run``, carried out by the operator or the library, timed once it is imported."""

import gc
import json
import os
import tempfile
import time

import click

import airflow_nextpdf_stream as nextpdf
from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.options import stream_values, with_settings
from airflow_nextpdf_stream.core.targets import Destination
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.sources.sql import rows_at
from airflow_nextpdf_stream.stream_file.running import settings_from


def by_library(source, settings, state):
    config, scheme = settings.config, Destination.parse(settings.config.destination).scheme
    yield
    with (
        nextpdf.ProcessPoolRenderEngine(settings.rendering) as engine,
        assembly.committer_for(scheme, sdk_client) as committer,
        nextpdf.open_state(state) as ledger,
    ):
        processor = nextpdf.DocumentJobStreamProcessor(engine, committer, ledger)
        processor.process(nextpdf.read_source(source, settings.reading), config)


def by_operator(source, settings, state):
    config, reading = settings.config, settings.reading
    with tempfile.TemporaryDirectory() as home:
        google = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "project": "p"}}
        os.environ |= {"AIRFLOW_HOME": home, "AIRFLOW_CONN_EMULATOR": json.dumps(google)}
        from tests.support.tasks import dag_in, run_task

        task = nextpdf.DocumentStreamOperator(
            task_id="bench",
            dag=dag_in(home),
            source=(lambda _: rows_at(source, reading.query)) if reading.query else source,
            destination=config.destination,
            state=state,
            stream_run_id=config.run_id,
            templates=settings.rendering.templates,
            rows=reading.rows,
            watermark=config.watermark,
            overwrite=config.overwrite,
            gcp_conn_id="emulator",
            max_dead_letters=10**9,
            options=nextpdf.StreamOptions(keep_going=config.keep_going, sign=settings.rendering.sign),
        )
        yield
        run_task(task)


@click.command()
@click.argument("interface")
@click.argument("source")
@click.option("--to", default="")
@click.option("--state")
@with_settings()
def main(interface, source, to, state, **values):
    settings = settings_from(stream_values(None, values | {"destination": to}), run_id=f"bench-{time.time_ns()}")
    steps = {"library": by_library, "operator": by_operator}[interface](source, settings, state)
    next(steps)
    gc.collect()  # Or a collection that the imports have made due could fall into the timed part.
    started = time.perf_counter()
    next(steps, None)
    seconds = time.perf_counter() - started
    with nextpdf.open_state(state) as ledger:
        status = ledger.status(settings.config.run_id)
    print(
        json.dumps({"seconds": seconds, "commitReceipts": status.committed, "deadLettered": status.open_dead_letters})
    )


if __name__ == "__main__":
    main()
