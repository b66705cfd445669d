"""Running an operator in this process, as Airflow's task runner would, with no server."""

import json
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG
from airflow.sdk.definitions.mappedoperator import MappedOperator
from sqlalchemy import make_url

from airflow_nextpdf_stream import open_state

DATE = datetime(2026, 7, 3, tzinfo=UTC)


def dag_in(folder, dag_id="nightly", **arguments):
    """A DAG as if its file lay in this folder."""
    dag = DAG(dag_id, **arguments)
    dag.fileloc = str(Path(folder, "dag.py"))
    return dag


def rendered(task, *, run_id="scheduled__1", logical_date=DATE, partition_key=None, map_index=-1, **values):
    """The task, unmapped and with its fields rendered, and its context."""
    dag_run = SimpleNamespace(run_id=run_id, logical_date=logical_date, partition_key=partition_key, conf={})
    instance = SimpleNamespace(map_index=map_index, run_id=run_id, task=task, _upstream_map_indexes={})
    context = {"dag": task.dag, "dag_run": dag_run, "ti": instance, "run_id": run_id, "params": {}, **values}
    if logical_date:
        context |= {"logical_date": logical_date, "ds": logical_date.date().isoformat()}
    context["task"] = task if isinstance(task, MappedOperator) else task.prepare_for_execution()
    context["task"].render_template_fields(context, task.dag.get_template_env())
    return context["task"], context


def run_task(task, **arguments):
    task, context = rendered(task, **arguments)
    return task.execute(context)


def invoice(number):
    return {
        "number": str(number),
        "date": "2026-07-03",
        "currency": "EUR",
        "seller": {"name": "Acme", "address": ["1 Main Street"]},
        "customer": {"name": f"Customer {number}", "address": ["2 Side Street"]},
        "lines": [{"description": "Paper", "quantity": 2, "price": "19.90"}],
    }


def job(number, **keys):
    return {"template": "invoice", "data": invoice(number), "output": f"{number}.pdf"} | keys


def gated_job(number, gate):
    """For ``tests/airflow/dags/templates``: a job that waits while the folder ``gate`` exists."""
    return job(number, template="gated", data={"gate": str(gate)})


def postgres_fields(url):
    """A database's URL as the fields of an Airflow connection."""
    url = make_url(url)
    return {"host": url.host, "port": url.port, "login": url.username, "password": url.password, "schema": url.database}


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def events_in(state):
    with open_state(state) as ledger:
        return [entry.event for entry in ledger.events()]


def needs(provider):
    """Marks a test that is left out where an optional provider is not installed."""
    return pytest.mark.skipif(not find_spec(f"airflow.providers.{provider}"), reason=f"no {provider} provider")
