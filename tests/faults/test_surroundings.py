"""The real command, while what it stands on is taken away or stands still."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.support.streams import wait_for

IMPATIENT = (
    "import runpy; from airflow_nextpdf_stream.state.sql import waiting;"
    "waiting.LIMIT_SECONDS, waiting.SILENT_SECONDS = 2, 0.4;"
    "runpy.run_module('airflow_nextpdf_stream.cli', run_name='__main__')"
)


def under_way(project, *more):
    project.write_jobs(*({"output": f"{number}.pdf", "data": {"sleep": 0.01}} for number in range(200)))
    process = project.start("--workers", 1, "--checkpoint-interval-jobs", 10, *more)
    wait_for(lambda: len(list((project.folder / "out").glob("*.pdf"))) > 20)
    return process


def remove(path):
    """At once, whatever is being written there."""
    shutil.rmtree(path.rename(path.with_name("removed")), ignore_errors=True)


@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("place", ["out", ".nextpdf-stream", "ledger"])
def test_a_run_stops_when_a_place_that_it_started_with_is_gone(project, place, replaced):
    (project.folder / "ledger").mkdir()
    state = ["--state", "ledger"] if place == "ledger" else []
    process = under_way(project, *state)
    remove(project.folder / place)
    if replaced:
        (project.folder / place).mkdir(exist_ok=True)
    _, said = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "removed or replaced" in said

    (project.folder / "ledger").mkdir(exist_ok=True)
    project.run(*state)
    assert len(project.files()) == 200


def test_the_staging_folder_of_a_state_may_go(project):
    (project.folder / "ledger").mkdir()
    process = under_way(project, "--state", "ledger")
    remove(project.folder / "ledger/staging")
    assert "committed=200" in process.communicate(timeout=60)[0]


def test_a_held_lock_is_named_and_stops_no_report(project):
    project.write_jobs({"output": "a.pdf"})
    project.run()
    [database] = (project.folder / ".nextpdf-stream").glob("*.db")
    with closing(sqlite3.connect(database, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert project.lines("status")[0]["committed"] == 1
        command = [sys.executable, "-c", IMPATIENT, *project.run_arguments()]
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=30, check=False)
    assert done.returncode == 1
    assert "Waiting up to 2 s for" in done.stderr
    assert "gave up after 2 s" in done.stderr


def test_a_frozen_postgres_backend_is_given_up(project, postgres_url):
    project.write_jobs(*({"output": f"{number}.pdf", "data": {"sleep": 0.02}} for number in range(1000)))
    command = [sys.executable, "-c", IMPATIENT, *project.run_arguments("--state", postgres_url)]
    process = subprocess.Popen(command, cwd=project.folder, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: any((project.folder / "out").glob("*.pdf")))
    others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with sa.create_engine(postgres_url, poolclass=sa.NullPool).connect() as connection:
        backends = connection.scalars(sa.text(others)).all()
    try:
        for pid in backends:
            os.kill(pid, signal.SIGSTOP)
        _, said = process.communicate(timeout=30)
    finally:
        for pid in backends:
            os.kill(pid, signal.SIGCONT)
    assert process.returncode == 1
    assert "gave up after 2 s" in said


def test_reports_need_no_right_to_write(project, postgres_url):
    project.write_jobs({"output": "a.pdf"})
    project.run("--state", postgres_url)
    read_only = {"PGOPTIONS": "-c default_transaction_read_only=on"}
    assert project.lines("status", "--state", postgres_url, env=read_only)[0]["committed"] == 1
    assert len(project.lines("events", "--state", postgres_url, env=read_only)) == 1
