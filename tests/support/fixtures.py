"""Fixtures for tests of runs."""

import os
import tempfile

import pytest

from airflow_nextpdf_stream import InMemoryStateStore
from tests.support.streams import Bench, Project


@pytest.fixture(autouse=True, scope="session")
def _private_temporary_folder(tmp_path_factory):
    """The filesystem store keeps its caches under TMPDIR."""
    tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(prefix="nps") as folder:
        # PostgreSQL runs as another user when the tests run as root.
        os.chmod(folder, 0o1777)
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        yield


@pytest.fixture
def bench():
    with InMemoryStateStore() as state:
        bench = Bench(state)
        with bench.committer:
            yield bench


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(params=["sqlite", "filesystem", "postgres"])
def state_location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    (tmp_path / "state").mkdir()
    return str(tmp_path / ("state/state.db" if request.param == "sqlite" else "state"))
