"""State that a release has stored opens, whole, in every later one.

``stored/format-N`` holds what ``record`` left with format N. Never write an existing one again: for a new format, add a
folder with ``python -m tests.unit.state.test_stored_formats N``.
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from airflow_nextpdf_stream import open_state
from airflow_nextpdf_stream.state.sql import migrations
from airflow_nextpdf_stream.state.sql.store import Ledger
from tests.support.streams import Bench, job

STORED = Path(__file__).parent / "stored"
JOBS = [
    job("a.pdf", metadata={"to": "한"}),
    job("b.pdf", "old"),
    job("b.pdf", "new", overwrite=True),
    job("c.pdf", idempotency_key="named"),
    job("../d.pdf"),
]


def record(state):
    """Makes each kind of change once."""
    bench = Bench(state)
    bench.run([job("../gone.pdf")], origin="dag/run")
    bench.crash_before_barrier(JOBS[:1])
    bench.run(JOBS)
    ids = [event.event_id for event in bench.events()]
    state.mark_delivered(ids[:1])
    state.park(ids[1], "requeued later")
    state.requeue()
    state.park(ids[2], "too large")
    state.set_missing([output for output in state.all_outputs() if output.key == "named"], True)
    bench.crash_before_barrier([job("e.pdf")], "unfinished")
    bench.client.objects.clear()
    bench.run([], "empty")
    # Not the filesystem store's own, which would replace the records by a snapshot.
    Ledger.prune(state, datetime(2030, 1, 1, tzinfo=UTC))


@pytest.fixture(
    params=[f"{folder.name}/{kind}" for folder in sorted(STORED.glob("*")) for kind in ("state.sql", "state")]
)
def stored(request, tmp_path):
    source = STORED / request.param
    if source.is_dir():
        return shutil.copytree(source, tmp_path / "state")
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.executescript(source.read_text())
    return tmp_path / "state.db"


def test_it_opens_whole_and_a_run_goes_on_from_it(stored):
    with open_state(stored, create=False) as state:
        bench = Bench(state)
        assert [(entry.event.source_offset, entry.delivery) for entry in state.events()] == [
            (1, "pending"),
            (2, "parked"),
            *((offset, "pending") for offset in (3, 4, 5)),
        ]
        assert bench.events()[0].metadata == {"to": "한"}
        assert (state.run_ids("dag/run"), bench.open_dead_letters()) == (["nightly"], [5])
        assert [intent.document.uri for intent in state.intents()] == ["s3://docs/e.pdf"]
        assert [(it.job_id, it.metadata) for it in state.documents("nightly")][:2] == [
            ("a.pdf", {"to": "한"}),
            ("b.pdf", None),
        ]
        assert len(state.consumer("mail", "all").pending(9)) == 5

        assert bench.run(JOBS).fast_forwarded_by_checkpoint == 4
        assert bench.events()[-1].event_id == "nightly:4:named:committed:2"
        assert bench.run(JOBS, "other").skipped_by_idempotency == 4


def test_a_migration_that_is_cut_off_leaves_the_old_format(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.executescript((STORED / "format-1/state.sql").read_text())
        before = list(db.iterdump())
        monkeypatch.setattr(migrations, "list_documents", None)
        with pytest.raises(TypeError):
            open_state(tmp_path / "state.db")
        assert list(db.iterdump()) == before


@pytest.mark.parametrize("kind", ["postgres", "snapshot"])
def test_format_1_is_migrated_in_postgres_and_in_a_snapshot(tmp_path, request, kind):
    script = (STORED / "format-1/state.sql").read_text()
    if kind == "snapshot":
        location = tmp_path
        shutil.copy(STORED / "format-1/state/nextpdf-state.json", tmp_path)
        (tmp_path / "snapshots").mkdir()
        with closing(sqlite3.connect(tmp_path / "snapshots/25.db")) as db:
            db.executescript(f"{script} CREATE TABLE nextpdf_position AS SELECT 25 AS number, 'x' AS digest;")
    else:
        with open_state(location := request.getfixturevalue("postgres_url")) as state:
            record(state)
            undo = "DROP TABLE nextpdf_documents, nextpdf_erased, nextpdf_consumers, nextpdf_deliveries;"
            undo += "ALTER TABLE nextpdf_shards DROP expected; UPDATE nextpdf_schema SET version = 1"
            state._write(lambda db: [db.exec_driver_sql(statement) for statement in undo.split(";")])
    test_it_opens_whole_and_a_run_goes_on_from_it(location)


if __name__ == "__main__":
    folder = STORED / f"format-{sys.argv[1]}"
    (folder / "state").mkdir(parents=True)
    with open_state(folder / "state") as state:
        record(state)
    with tempfile.TemporaryDirectory() as scratch:
        with open_state(f"{scratch}/state.db") as state:
            record(state)
        with closing(sqlite3.connect(f"{scratch}/state.db")) as db:
            (folder / "state.sql").write_text("\n".join(db.iterdump()) + "\n")
