"""Streams on two Celery workers, with Redis, PostgreSQL and an S3 server."""

import gzip
import hashlib
import io
import json
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pypdf
import pytest
import sqlalchemy

from airflow_nextpdf_stream import open_state
from tests.support.airflow import airflow_cluster
from tests.support.cloud_settings import ACCESS_KEY, SECRET_KEY
from tests.support.servers import new_s3_bucket, postgres_database
from tests.support.tasks import gated_job, job, postgres_fields, write_jsonl

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def state_url(postgres_cluster):
    with postgres_database(postgres_cluster) as url:
        yield url


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, dags_with, postgres_cluster, state_url, redis_url, s3_endpoint, s3_client):
    dags = dags_with("tests/airflow/dags/distributed.py", "dags/sharded_to_s3.py", "dags/statements_from_sql.py")
    for bucket in ("exports", "documents"):
        new_s3_bucket(s3_client, bucket)
    with postgres_database(postgres_cluster) as metadata:
        settings = {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CORE__PARALLELISM": 8,
            "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": 1,
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": metadata,
            "AIRFLOW__CELERY__BROKER_URL": redis_url,
            "AIRFLOW__CELERY__RESULT_BACKEND": redis_url,
            "AIRFLOW__CELERY__OPERATION_TIMEOUT": 60,
            "AIRFLOW__CELERY__SYNC_PARALLELISM": 1,
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": 30,
            "AIRFLOW__NEXTPDF_STREAM__STATE_CONN_ID": "documents_db",
        }
        with airflow_cluster(tmp_path_factory.mktemp("airflow"), dags, settings) as cluster:
            for name in ("first", "second"):
                start_worker(cluster, name)
            cluster.connect("documents_db", "postgres", **postgres_fields(state_url))
            extra = json.dumps({"endpoint_url": s3_endpoint})
            cluster.connect("documents_aws", "aws", login=ACCESS_KEY, password=SECRET_KEY, extra=extra)
            yield cluster
            assert cluster.xcoms() == []


def start_worker(airflow, name):
    options = f"--concurrency 2 --celery-hostname {name} --skip-serve-logs --without-mingle --without-gossip"
    airflow.start(name, "celery", "worker", *options.split(), "--pid", str(airflow.home / f"{name}.pid"))


def keys(client, bucket, prefix):
    listed = client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
    return [it["Key"] for it in listed if it["Key"].endswith(".pdf")]


def content(client, bucket, key):
    return client.get_object(Bucket=bucket, Key=key)["Body"].read()


def events(state, run_id):
    """The digest that each event announces."""
    with open_state(state) as ledger:
        return {entry.event.event_id: entry.event.receipt.sha256 for entry in ledger.events(run_id)}


def digests(client, bucket):
    return {key: hashlib.sha256(content(client, bucket, key)).hexdigest() for key in keys(client, bucket, "out/")}


def scheduled_run(airflow, dag_id):
    airflow.unpause(dag_id)
    run_id = airflow.wait(lambda: airflow.runs(dag_id), "the scheduled run")[0]["dag_run_id"]
    airflow.wait_for_run(dag_id, run_id)
    return run_id


def test_losing_a_worker_half_way_changes_nothing(airflow, tmp_path, state_url, s3_endpoint, s3_client, monkeypatch):
    gate, date = tmp_path / "gate", "2026-07-03T00:00:00+00:00"
    stream_run_id = f"disturbed/invoices/{date}"
    source = write_jsonl(tmp_path / "jobs.jsonl", [gated_job(n, gate) if 220 < n < 260 else job(n) for n in range(400)])

    # What to expect: the same run, undisturbed and in one piece, by the command line.
    bucket = new_s3_bucket(s3_client)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    command = [sys.executable, "-m", "airflow_nextpdf_stream.cli", "run", source, "--to", f"s3://{bucket}/out"]
    command += ["--run-id", stream_run_id, "--state", tmp_path / "state.db"]
    subprocess.run([*command, "--templates", Path(__file__).parent / "dags/templates"], check=True)
    expected = digests(s3_client, bucket), events(tmp_path / "state.db", stream_run_id)
    s3_client.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in expected[0]]})
    s3_client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})

    gate.mkdir()
    run_id = airflow.trigger("disturbed", date, {"source": str(source), "bucket": bucket})
    airflow.wait(lambda: len(list(gate.iterdir())) >= 4 and keys(s3_client, bucket, "out/"), "four shards at the gate")
    airflow.kill("first")
    assert len(keys(s3_client, bucket, "out/")) < 400
    gate.rename(tmp_path / "open")
    airflow.wait_for_run("disturbed", run_id)

    assert sum(task["try_number"] > 1 for task in airflow.tasks("disturbed", run_id)) >= 2
    assert (digests(s3_client, bucket), events(state_url, stream_run_id)) == expected
    versions = s3_client.list_object_versions(Bucket=bucket, Prefix="out/")["Versions"]
    assert sum(version["Key"].endswith(".pdf") for version in versions) == len(expected[1]) == 400


def next_date(airflow, dag_id):
    """The date of a paused DAG's first run. It was set when the DAG was parsed, which may have been before midnight."""
    date = airflow.wait(lambda: (airflow.api("GET", f"dags/{dag_id}") or {}).get("next_dagrun_logical_date"), dag_id)
    return datetime.fromisoformat(date).date()


def test_the_sharded_example(airflow, s3_client):
    day = next_date(airflow, "sharded_to_s3")
    for part in range(2):
        lines = "".join(json.dumps(job(f"{part}-{n}")) + "\n" for n in range(10))
        s3_client.put_object(
            Bucket="exports", Key=f"invoices/{day}/{part}.jsonl.gz", Body=gzip.compress(lines.encode())
        )

    scheduled_run(airflow, "sharded_to_s3")

    assert len(keys(s3_client, "documents", f"invoices/{day}/")) == 20


def test_the_sql_example_while_the_triggerer_watches_a_connection(airflow, s3_client, postgres_url):
    month = next_date(airflow, "statements_from_sql")
    engine = sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as database:
        database.exec_driver_sql(f"""
            CREATE TABLE accounts (account text PRIMARY KEY, name text, address text, birth_date date, currency text);
            CREATE TABLE entries (id serial, account text, day date, description text, amount numeric);
            INSERT INTO accounts VALUES ('40-1', 'Sample Bakery', '18 Elm Street', '1980-02-29', 'USD');
            INSERT INTO entries (account, day, description, amount) VALUES
                ('40-1', '{month - timedelta(9)}', 'Flour', 864.20), ('40-1', '{month - timedelta(1)}', 'Salt', 0.15),
                ('40-1', '{month}', 'Sugar', 1)""")
    airflow.connect("billing_db", "postgres", **postgres_fields(postgres_url))
    waiting = airflow.trigger("waiting")
    airflow.wait_for_task("waiting", waiting, "sensor", "deferred")

    scheduled_run(airflow, "statements_from_sql")

    pdf = content(s3_client, "documents", f"statements/{month}/40-1.pdf")
    assert pypdf.PdfReader(io.BytesIO(pdf)).is_encrypted
    text = pypdf.PdfReader(io.BytesIO(pdf), password="1980-02-29").pages[0].extract_text()
    assert "$864.35" in text
    assert "Sugar" not in text
    airflow.wait_for_task("waiting", waiting, "sensor", "success")
