"""The stream operator, run in this process."""

import base64
import os
import signal
import threading
from datetime import timedelta, timezone

import psutil
import pypdf
import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from airflow_nextpdf_stream import (
    CheckDocumentsOperator,
    DocumentStreamOperator,
    ProcessPoolRenderEngine,
    RowMapping,
    SourceError,
    StreamOptions,
    StreamProcessorError,
    document_stream,
    open_state,
)
from airflow_nextpdf_stream.core.errors import StoppedError
from airflow_nextpdf_stream.operators import base, stream
from tests.support import exports, signing
from tests.support.tasks import DATE, dag_in, events_in, job, needs, rendered, run_task, write_jsonl

ONE_WORKER = StreamOptions(workers=1)
CERTIFICATES = {"template": "certificate", "output": "{name}.pdf"}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def usual(state, out):
    return {"task_id": "invoices", "destination": out, "state": state, "options": ONE_WORKER}


@pytest.fixture
def operator(tmp_path, usual):
    def make(source, dag=None, **arguments):
        return DocumentStreamOperator(source=source, dag=dag or dag_in(tmp_path), **usual | arguments)

    return make


@pytest.fixture
def run_id_of(state):
    """Runs a task whose source is empty, which starts no worker."""

    def run(task, **arguments):
        state.unlink(missing_ok=True)
        with pytest.raises(AirflowSkipException, match="no records"):
            run_task(task, **arguments)
        with open_state(state) as ledger:
            [run_id] = ledger.run_ids()
        return run_id

    return run


def text_of(file, password=None):
    return pypdf.PdfReader(file, password=password).pages[0].extract_text()


def test_publishes_a_templated_source_and_returns_no_xcom(operator, tmp_path, out, state, logged):
    folder = tmp_path / "dags [prod]"
    write_jsonl(folder / "exports/2026-07-03/a.jsonl", [job(1), job(2)])

    assert run_task(operator("exports/{{ ds }}/*.jsonl", dag_in(folder), destination=out / "{{ ds }}")) is None

    assert sorted(os.listdir(out / "2026-07-03")) == ["1.pdf", "2.pdf"]
    assert "run nightly/invoices/2026-07-03T00:00:00+00:00: read=2 committed=2" in logged[-2]
    assert logged[-1] == f"Published 2 documents to {out}/2026-07-03."
    with open_state(state) as ledger:
        assert ledger.run_ids("nightly/scheduled__1") == ["nightly/invoices/2026-07-03T00:00:00+00:00"]


def test_the_run_id_is_the_partition_else_the_date_else_the_dag_run(operator, run_id_of):
    same_moment = DATE.astimezone(timezone(timedelta(hours=2)))

    assert run_id_of(operator([]), run_id="backfill__2", logical_date=same_moment) == run_id_of(operator([]))
    assert run_id_of(operator([]), partition_key="emea") == "nightly/invoices/emea"
    assert run_id_of(operator([]), run_id="manual__3", logical_date=None) == "nightly/invoices/manual__3"
    assert run_id_of(operator([], stream_run_id="own-{{ ds }}")) == "own-2026-07-03"


def test_mapped_sources_have_their_own_run_ids_and_shards_share_one(tmp_path, usual, operator, run_id_of):
    with dag_in(tmp_path):
        mapped = DocumentStreamOperator.partial(**usual).expand(source=[[], []])
    with dag_in(tmp_path) as dag:
        document_stream(source=[], shards=2, **usual)

    assert [run_id_of(mapped, map_index=n).split("/")[1] for n in (0, 1)] == ["invoices[0]", "invoices[1]"]
    assert run_id_of(dag.get_task("invoices.shard"), map_index=1) == run_id_of(operator([]))


def test_a_shard_that_gets_no_job_succeeds(tmp_path, usual, out, logged):
    dag = dag_in(tmp_path)
    document_stream(source=[job(1)], shards=2, dag=dag, **usual)

    for shard in (0, 1):
        run_task(dag.get_task("invoices.shard"), map_index=shard)

    assert os.listdir(out) == ["1.pdf"]
    assert sorted(line.split()[2] for line in logged if line.startswith("run ")) == ["read=0", "read=1"]


def test_dead_letters_fail_the_task_for_good_until_the_template_is_mended(operator, tmp_path, out, logged):
    (tmp_path / "templates").mkdir()
    task = operator([job(1, template="own", jobId="line\nbreak"), job(2)], templates="templates")

    with pytest.raises(AirflowFailException, match="open dead letters: 1, and max_dead_letters is 0"):
        run_task(task)
    assert os.listdir(out) == ["2.pdf"]
    assert logged[-2].startswith("1 x RENDER-FAILED: no template")
    assert "\n" not in logged[-2]

    (tmp_path / "templates/own.yaml").write_text("body: [{text: Mended}]")
    run_task(task)
    assert "Mended" in text_of(out / "1.pdf")


def test_dead_letters_up_to_the_limit_are_allowed(operator, state):
    run_task(operator(["not a job"], max_dead_letters=1))

    assert [event.error_code for event in events_in(state)] == ["MANIFEST-INVALID"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"templates": "absent"}, "templates folder .*absent does not exist"),
        ({"destination": "relative"}, "give an absolute path"),
        ({"state": "relative.db"}, "give an absolute path"),
        ({"state_conn_id": "as_well"}, "keep one"),
        ({"template": "invoice"}, "give both template and output"),
        ({"overwrite": "{{ ds }}"}, "true or false"),
        ({"template": "invoice", "output": "{{ ds }}/{number}.pdf"}, "output has an Airflow template"),
        (CERTIFICATES | {"password": "{{ var.value.secret }}"}, "password has an Airflow template"),
        ({"rows": RowMapping(**CERTIFICATES, data={"date": "{{ds}}"})}, "data has an Airflow template"),
    ],
)
def test_a_wrong_setting_fails_without_retries(operator, arguments, message, out):
    with pytest.raises(AirflowFailException, match=message):
        run_task(operator([job(1)], **arguments))
    assert not out.exists()


def test_a_missing_source_is_retried_and_leaves_no_run(operator):
    with pytest.raises(SourceError, match=r"late\.jsonl does not exist"):
        run_task(task := operator("late.jsonl"))
    with task.ledger() as ledger:
        assert not ledger.run_ids()


def test_airflow_leaves_records_patterns_and_constants_alone(operator, tmp_path, out):
    rows = RowMapping(template="certificate", output="{{{#}}}.pdf", data={"course": "{{ C }} {% x", "number": "007"})
    task = operator([{"#": 1, "name": "{{ ds }}"}], dag_in(tmp_path, render_template_as_native_obj=True), rows=rows)

    run_task(task)

    assert all(text in text_of(out / "{1}.pdf") for text in ("{{ ds }}", "{{ C }} {% x", "007"))


def test_functions_are_given_the_context(operator, out):
    def rows(context):
        return RowMapping(template="certificate", output=context["ds"] + "/{name}.pdf", data={"date": context["ds"]})

    def source(context):
        yield {"name": context["run_id"], "pin": "1234", "language": "de"}

    run_task(operator(source, rows=rows, password="{pin}", locale="{language}"))

    assert "Juli 2026" in text_of(out / "2026-07-03/scheduled__1.pdf", "1234")


def test_overwrite_and_watermark_can_come_from_params(operator, out):
    def run(name, **params):
        settings = {"overwrite": "{{ params.overwrite }}", "watermark": "{{ params.mark }}"}
        run_task(operator([{"name": name}], template="certificate", output="one.pdf", **settings), params=params)
        return text_of(out / "one.pdf")

    assert "DRAFT" in run("Ada", overwrite=False, mark="DRAFT")
    with pytest.raises(AirflowFailException, match="dead letters"):
        run("Grace", overwrite=False, mark="")
    text = run("Grace", overwrite=True, mark="")
    assert "Grace" in text
    assert "DRAFT" not in text


@pytest.mark.parametrize("prefix", ["AIRFLOW__NEXTPDF_STREAM__", "NEXTPDF_STREAM_"])
def test_a_public_key_enforces_licences(operator, out, monkeypatch, prefix):
    key = Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    monkeypatch.setenv(f"{prefix}LICENSE_PUBLIC_KEY", key.decode())

    run_task(operator([job(1)]))
    assert "EVALUATION" in text_of(out / "1.pdf")

    monkeypatch.setenv(f"{prefix}LICENSE", "forged")
    with pytest.raises(AirflowFailException, match="licence"):
        run_task(operator([job(2)]))


def test_a_fenced_writer_does_not_retry(operator):
    def source(context):
        yield job(1)
        with pytest.raises(AirflowSkipException):
            run_task(operator([]))
        yield job(2)

    with pytest.raises(AirflowFailException, match="nightly/invoices"):
        run_task(operator(source))


def test_told_to_stop_it_saves_what_is_finished_and_raises(operator, state):
    def endless(context):
        for number in range(10**6):
            if number == 300:
                context["task"].on_kill()
            yield job(number)

    children, alarm = psutil.Process().children(), signal.getsignal(signal.SIGALRM)
    with pytest.raises(StoppedError):
        run_task(operator(endless))

    assert 100 < len(events_in(state)) < 300
    assert psutil.Process().children() == children
    assert signal.getsignal(signal.SIGALRM) == alarm


def test_told_to_stop_while_its_source_hangs_it_raises_all_the_same(operator, monkeypatch):
    def hanging(context):
        context["task"].on_kill()
        threading.Event().wait(60)
        pytest.fail("the source was not interrupted")
        yield

    monkeypatch.setattr(base, "GRACE_SECONDS", 0.01)
    with pytest.raises(StreamProcessorError, match="told to stop"):
        run_task(operator(hanging))


def test_a_timeout_saves_what_is_finished(operator, state):
    def slow(context):
        yield from map(job, range(290))
        raise AirflowTaskTimeout

    task, context = rendered(operator(slow, options=StreamOptions(workers=1, checkpoint_interval_jobs=1000)))
    with pytest.raises(AirflowTaskTimeout):
        task.execute(context)
    task.on_kill()  # As Airflow does after a timeout.

    assert 0 < len(events_in(state)) < 290


def test_told_to_stop_before_it_starts_it_does_nothing(operator, state):
    task, context = rendered(operator([job(1)]))
    task.on_kill()

    with pytest.raises(StoppedError):
        task.execute(context)
    assert not state.exists()


def test_progress_is_logged_and_each_job_is_counted_once(operator, monkeypatch, logged):
    metrics = []
    for kind in ("incr", "gauge"):
        monkeypatch.setattr(base.Stats, kind, lambda name, number, tags: metrics.append((name, number, tags)))
    monkeypatch.setattr(stream, "PROGRESS_SECONDS", 0)

    run_task(operator([*map(job, range(150)), job(0), "not a job"], max_dead_letters=1))

    totals = {name: sum(number for other, number, _ in metrics if other == name) for name, _, _ in metrics}
    wanted = {"committed": 150, "skipped": 1, "dead_lettered": 1, "open_dead_letters": 1}
    assert totals == {f"nextpdf_stream.{name}": number for name, number in wanted.items()}
    assert metrics[0][2] == {"dag_id": "nightly", "task_id": "invoices"}
    assert len({line.split()[0] for line in logged if line.endswith("jobs/s")}) > 1


@needs("openlineage")
def test_lineage_names_the_source_and_the_destination(operator, tmp_path, out):
    def datasets(source, **arguments):
        lineage = rendered(operator(source, **arguments))[0].get_openlineage_facets_on_start()
        return [[(it.namespace, it.name) for it in side] for side in (lineage.inputs, lineage.outputs)]

    assert datasets("s3://exports/{{ ds }}/a.csv", destination="gs://documents/") == [
        [("s3://exports", "2026-07-03/a.csv")],
        [("gs://documents", "/")],
    ]
    assert datasets("a.csv") == [[("file", str(tmp_path / "a.csv"))], [("file", str(out))]]
    assert datasets([job(1)])[0] == []


def test_a_workbook_is_checked_and_then_run_with_the_same_arguments(tmp_path, usual, out, state):
    rows = [[number, "2026-07-03", "Globex", "Road", "Desk", 1, price] for number, price in [(1, 5), (2, "?"), (1, 7)]]
    [source] = exports.save(tmp_path / "export.xlsx", [exports.HEADER, *rows])
    mapping = RowMapping(template="invoice", output="{number}.pdf", data=exports.CONSTANTS)
    usual |= {"source": source, "rows": mapping, "columns": exports.COLUMNS, "group_by": "Invoice No", "sheet": "Sheet"}
    with dag_in(tmp_path):
        check = CheckDocumentsOperator(**usual | {"task_id": "check"})
        first = DocumentStreamOperator(**usual, limit=1)

    with pytest.raises(AirflowFailException, match=r"1 of 2 jobs fail.*lines\[0\].price"):
        run_task(check)
    assert (out.exists(), state.exists(), check.outlets) == (False, False, [])
    run_task(first)
    assert "€12.00" in pypdf.PdfReader(out / "1.pdf").pages[0].extract_text()


def test_a_near_miss_fails_the_check_task(tmp_path, usual):
    line = job(1)
    line["data"]["orderRefrence"] = "PO-7"
    with dag_in(tmp_path):
        check = CheckDocumentsOperator(source=[line], **usual)
    with pytest.raises(AirflowFailException, match=r"NEAR-MISS.*'orderReference', but .* 'orderRefrence'"):
        run_task(check)


def test_a_run_whose_first_jobs_all_fail_is_not_retried(tmp_path, usual):
    with dag_in(tmp_path):
        task = DocumentStreamOperator(source=[job(number, template="absent") for number in range(1100)], **usual)
    with pytest.raises(AirflowFailException, match="first 1,000 jobs have all failed"):
        run_task(task)


def test_a_connection_holds_the_key_to_sign_with(tmp_path, usual, out, connect):
    key = base64.b64encode(signing.key_file(tmp_path).read_bytes()).decode()
    connect("seal", "generic", password=signing.PASSWORD, extra={"private_key": key})
    with dag_in(tmp_path):
        task = DocumentStreamOperator(source=[job(1)], standards=["a-2b"], signing_conn_id="seal", **usual)
    run_task(task)
    signed = pypdf.PdfReader(out / "1.pdf")
    assert signed.get_fields()["Signature1"]["/V"]["/SubFilter"] == "/ETSI.CAdES.detached"
    assert b"<pdfaid:part>2<" in signed.root_object["/Metadata"].get_data()


def test_a_worker_warms_up_while_the_state_is_opened(operator, tmp_path, state, out, monkeypatch):
    warmed = []
    monkeypatch.setattr(
        ProcessPoolRenderEngine, "warm_up", lambda _, request: warmed.append((request.manifest.output, state.exists()))
    )
    run_task(operator(write_jsonl(tmp_path / "jobs.jsonl", [job(1), job(2)])))
    assert warmed == [("1.pdf", False)]
    assert sorted(os.listdir(out)) == ["1.pdf", "2.pdf"]


def test_a_state_that_cannot_be_opened_leaves_no_worker_and_takes_no_records(operator):
    calls, before = [], psutil.Process().children()
    with pytest.raises(AirflowFailException, match="give an absolute path"):
        run_task(operator(calls.append, state="relative.db"))
    assert (calls, psutil.Process().children()) == ([], before)
