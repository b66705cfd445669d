import subprocess
import sys

import psutil
import pytest

from airflow_nextpdf_stream import ProcessPoolRenderEngine, RenderManifest, RenderRequest, RenderSettings
from airflow_nextpdf_stream.render.engines.spawning import early_worker
from tests.benchmarks import workloads


@pytest.fixture
def children():
    earlier = psutil.Process().children()
    return lambda: [each for each in psutil.Process().children() if each not in earlier]


def renders_an_invoice(pool):
    [job] = workloads.jobs("short", 1)
    manifest = RenderManifest(output="a.pdf", template="invoice", data=job["data"], locale=job["locale"])
    [result] = pool.render_batch([RenderRequest(1, manifest)])
    return result.pdf.startswith(b"%PDF-")


def new_pool():
    return ProcessPoolRenderEngine(RenderSettings(templates=str(workloads.TEMPLATES)), 1, memory_mib=300)


def test_an_early_worker_becomes_the_pools_first_and_gets_its_memory_limit(children):
    with early_worker():
        [worker] = children()
        with new_pool() as pool:
            assert renders_an_invoice(pool)
            assert children() == [worker]
            assert sys.platform != "linux" or worker.rlimit(psutil.RLIMIT_DATA)[0] == 300 * 2**20
    assert not children()


def test_an_early_worker_that_has_died_is_replaced(children):
    with early_worker():
        [worker] = children()
        worker.kill()
        with new_pool() as pool:
            assert renders_an_invoice(pool)


def test_an_early_worker_that_no_pool_takes_is_ended(children):
    with early_worker():
        assert len(children()) == 1
    assert not children()


def test_the_command_needs_no_large_library_to_start_its_worker():
    code = "import sys, airflow_nextpdf_stream.cli, airflow_nextpdf_stream.render.engines.spawning; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"click", "msgspec", "sqlalchemy"}.intersection(loaded)


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_the_command_runs_with_its_standard_streams_closed(closing, tmp_path):
    (tmp_path / "note.md").write_text("Hello")
    (tmp_path / "jobs.jsonl").write_text('{"template": "note", "output": "a.pdf"}')
    command = [sys.executable, "-m", "airflow_nextpdf_stream.cli", "run", "jobs.jsonl", "--to=out", "--templates=."]
    subprocess.run(["sh", "-c", f'exec "$@" {closing}', "sh", *command], cwd=tmp_path, check=True)
    assert (tmp_path / "out/a.pdf").exists()
