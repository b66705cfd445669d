"""The DAGs of test_scheduler.py. Each reads and writes in its own folder under WORK."""

import os
from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG, task

from airflow_nextpdf_stream import DocumentStreamOperator, OutboxSensor, StreamOptions, document_stream, relay_dag

WORK = os.environ["WORK"]
START = datetime(2026, 1, 1, tzinfo=UTC)
"""With a start date, a DAG runs its latest past slot as soon as it is unpaused."""
STREAM = {
    "source": WORK + "/{{ dag.dag_id }}/jobs.jsonl",
    "destination": WORK + "/{{ dag.dag_id }}/out",
    "templates": "templates",
    "options": StreamOptions(workers=1, timeout=600),
}

with DAG("daily", schedule="@daily", start_date=START, catchup=False):
    DocumentStreamOperator(task_id="invoices", **STREAM)

for name in ("manual", "stopped"):
    with DAG(name):
        DocumentStreamOperator(task_id="invoices", **STREAM)

with DAG("waiting"):
    OutboxSensor(task_id="sensor", run_id_prefix="manual/", poke_interval=0.5)

with DAG("failing"):

    @task
    def afterwards():
        pass

    document_stream("invoices", shards=2, **STREAM) >> afterwards()

with DAG("secretive"):
    DocumentStreamOperator.partial(
        task_id="invoices",
        destination=f"{WORK}/secretive/out",
        state="{{ var.value.ledger }}",
        template="certificate",
        output="{name}.pdf",
        password="open-sesame-{pin}",
        retries=0,
    ).expand(source=[[{"name": "Ada", "pin": "pin-of-ada"}]])

relay = relay_dag(
    "relay",
    webhook_conn_id="webhook",
    run_id_prefix="failing/",
    timer="0 0 1 1 *",
    wait=timedelta(seconds=1),
    dag_args={"start_date": START, "default_args": {"retry_delay": timedelta(seconds=1), "retries": 20}},
)
