import atexit
import json
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

# Importing Airflow writes to its home and reads its settings, so both are replaced first.
for name in [name for name in os.environ if name.startswith(("AIRFLOW", "NEXTPDF_STREAM_"))]:
    del os.environ[name]
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="airflow-home-")
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def dags_with(tmp_path_factory):
    """Makes a DAG folder of the tests' templates, and these files of the tests or of the examples."""

    def make(*files):
        folder = tmp_path_factory.mktemp("dags")
        shutil.copytree(HERE / "dags/templates", folder / "templates")
        for file in files:
            shutil.copy(HERE.parents[1] / file, folder)
        return folder

    return make


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Gives the test a default state of its own."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def connect(monkeypatch):
    def add(conn_id, conn_type, **fields):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps({"conn_type": conn_type, **fields}))

    return add


@pytest.fixture
def logged(monkeypatch):
    """The lines that the operators have logged."""
    from airflow_nextpdf_stream.operators.base import LedgerOperator

    lines = []

    def write(message, *values, **_):
        lines.append(message % values if values else message)

    monkeypatch.setattr(LedgerOperator, "log", SimpleNamespace(debug=write, info=write, warning=write, exception=write))
    return lines
