"""Tasks that take their settings from a stream file."""

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk.exceptions import AirflowFailException
from click.testing import CliRunner

from airflow_nextpdf_stream import (
    DocumentStreamOperator,
    RowMapping,
    SettingsError,
    StreamOptions,
    TotalDocumentsOperator,
    document_stream,
    relay_dag,
)
from airflow_nextpdf_stream.cli.commands import app
from tests.support.tasks import dag_in, job, rendered, run_task, write_jsonl

FILE = """
source: '{{ ds }}.jsonl'
destination: out/{{ ds }}
state: state.db
workers: 1
"""


@pytest.fixture
def dag(tmp_path):
    write_jsonl(tmp_path / "own/2026-07-03.jsonl", [job(1), job(2)])
    (tmp_path / "own/stream.yaml").write_text(FILE)
    return dag_in(tmp_path, default_args={"config": "own/stream.yaml"})


def test_shards_and_later_tasks_share_a_file_whose_templates_are_rendered(dag, tmp_path):
    document_stream(dag=dag)
    run_task(dag.get_task("documents.shard"), map_index=0)
    assert sorted(it.name for it in tmp_path.glob("own/out/2026-07-03/*")) == ["1.pdf", "2.pdf"]
    assert run_task(TotalDocumentsOperator(task_id="totals", dag=dag, push_totals=True))["documents"] == 2


def test_arguments_win_even_when_they_are_the_defaults(dag, tmp_path):
    more = (
        "overwrite: true\ntimeout: 5\nmemory_mib: 99\nmax_dead_letters: 4\ntemplate: a\noutput: b\ndata: {x: 1, y: 1}"
    )
    (tmp_path / "own/stream.yaml").write_text(FILE + more)
    rows = RowMapping(template="letter", output="{n}.pdf", data={"y": 2})
    own = {"overwrite": False, "options": StreamOptions(timeout=60), "state_conn_id": "db", "rows": rows}
    task, context = rendered(DocumentStreamOperator(task_id="a", dag=dag, **own))
    settings = task._settings(context)
    assert (settings.config.overwrite, settings.limits.timeout, settings.limits.memory_mib) == (False, 60, 99)
    assert (task.state, task.state_conn_id, task.max_dead_letters) == (None, "db", 4)
    assert (settings.reading.rows.template, settings.reading.rows.data) == ("letter", {"x": 1, "y": 2})


def test_a_state_in_each_workers_own_copy_of_the_dags_is_refused(dag, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__EXECUTOR", "CeleryExecutor")
    with pytest.raises(AirflowFailException, match="the state lies beside"):
        run_task(DocumentStreamOperator(task_id="a", dag=dag, destination=tmp_path / "own/shared"))
    assert not (tmp_path / "own/state.db").exists()


def test_both_tasks_of_the_relay_dag_take_the_files_state(dag, tmp_path):
    tasks = relay_dag(config=tmp_path / "own/stream.yaml", to="/events").tasks
    assert [rendered(task)[0].state for task in tasks] == [str(tmp_path / "own/state.db")] * 2


def test_a_task_with_no_file_needs_its_places():
    with pytest.raises(SettingsError, match="has no destination"):
        DocumentStreamOperator(task_id="a", source="a.jsonl")


def test_the_dag_that_init_writes_loads_once_the_file_is_filled_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(
        "Invoice,Date,Client,Street,Email,Item,Qty,Unit Price\n1,2026-07-03,A,B,a@b.example,C,2,5\n"
    )
    CliRunner().invoke(app, ["init", "a.csv", "--locale", "en-GB", "--dag", "dags/bills.py"], catch_exceptions=False)
    monkeypatch.chdir("/")
    # Airflow 3.2 loads its examples too.
    [error] = [error for file, error in DagBag(tmp_path / "dags").import_errors.items() if file.endswith("bills.py")]
    assert "still says FILL IN" in error

    file, code = tmp_path / "stream.yaml", tmp_path / "dags/bills.py"
    text = file.read_text()
    for name, value in {"country": "GB", "currency": "GBP", "taxRate": "20%", "Tax": "false", "": "Any"}.items():
        text = text.replace(f"{name}: FILL IN", f"{name}: {value}")
    file.write_text(text)
    code.write_text(code.read_text().replace("    # To mail", "    ## To mail").replace("    # ", "    "))
    dag = DagBag(tmp_path / "dags").dags["bills"]
    assert dag.get_task("mail").state == str(tmp_path / ".nextpdf-stream/state.db")
    for name in ("check", "publish"):
        run_task(dag.get_task(name))
    assert (tmp_path / "documents/1.pdf").exists()
