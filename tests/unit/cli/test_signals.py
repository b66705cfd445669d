"""Ctrl-C and SIGTERM at chosen moments before a run has begun."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, sys
from airflow_nextpdf_stream.cli import main

number, event, name = int(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)
unsent = [number]

def send(happening, details):
    if happening == event and str(details[0]).endswith(name) and unsent:
        os.killpg(0, unsent.pop())  # As a terminal does, to the command's whole group.

sys.addaudithook(send)
main()
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "moment",
    [("import", "subprocess"), ("import", "click"), ("open", "jobs.jsonl"), ("import", "sqlalchemy")],
    ids=["before the early worker", "while the early worker starts", "in the command", "before the state is open"],
)
def test_a_signal_during_the_start_ends_the_command_quietly(project, how, moment):
    project.write_jobs({"output": "a.pdf"})
    command = [sys.executable, "-c", SCRIPT, str(int(how)), *moment, *project.run_arguments()]
    # The workers share the pipe for errors, so this also waits for their end.
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, process_group=0, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "")
    assert project.files() == {}
