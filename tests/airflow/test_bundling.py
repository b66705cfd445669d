import pytest
from airflow.sdk.exceptions import AirflowFailException

from airflow_nextpdf_stream import BundleDocumentsOperator, open_state
from airflow_nextpdf_stream.core.outbox import Attempt
from tests.support.printing import PrintShop, letter
from tests.support.tasks import dag_in, run_task


def test_a_task_fails_while_mail_is_undecided_and_its_retry_keeps_the_file(tmp_path):
    with open_state(tmp_path / "own.db") as state, dag_in(tmp_path):
        (shop := PrintShop(state, tmp_path)).run([letter("x", n=2), letter("y", n=1), letter("z", n=3)])
        mail = state.consumer("mail", run_id="nightly")
        x, y, z = (it.event.event_id for it in mail.deliveries())
        mail.record([Attempt(x, "passed"), Attempt(y, "parked")])
        task = BundleDocumentsOperator(
            task_id="print",
            state=tmp_path / "own.db",
            stream_run_id="nightly",
            to=shop.folder / "{{ ds }}.pdf",
            consumer="print",
            unreached="{{ 'mail' }}",
            sort=["n"],
        )
        with pytest.raises(AirflowFailException, match="lacks documents"):
            run_task(task)
        mail.record([Attempt(z, "sent")])
        assert run_task(task) is None  # A value would go into XCom.
        assert {file.name for file in shop.folder.glob("2026-07-03.*")} == {"2026-07-03.pdf", "2026-07-03.index.csv"}
        assert shop.texts("2026-07-03.pdf") == ["y", "x"]


def test_a_zip_that_would_take_a_print_files_index_fails_without_retries(tmp_path):
    with open_state(tmp_path / "own.db") as state, dag_in(tmp_path):
        (shop := PrintShop(state, tmp_path)).run([letter("x")])
        shop.bundle()
        task = BundleDocumentsOperator(
            task_id="pack", state=tmp_path / "own.db", stream_run_id="nightly", to=shop.folder / "a.zip"
        )
        with pytest.raises(AirflowFailException, match="would replace its index"):
            run_task(task)
        assert shop.printed() == {"x": 1}
