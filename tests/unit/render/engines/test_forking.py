import os
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from airflow_nextpdf_stream import (
    InProcessRenderEngine,
    ProcessPoolRenderEngine,
    RenderManifest,
    RenderRequest,
    RenderSettings,
)
from airflow_nextpdf_stream.render.engines import growth, pool, workers
from airflow_nextpdf_stream.render.engines.packed import PackedRequest
from airflow_nextpdf_stream.render.settings import WorkerLimits
from tests.benchmarks import workloads
from tests.support import signing
from tests.support.streams import wait_for
from tests.unit.render.engines.test_pool import is_gone, render

pytestmark = pytest.mark.skipif(not workers.CAN_FORK, reason="only Linux forks its workers")

INVOICES = RenderSettings(templates=str(workloads.TEMPLATES))


@pytest.fixture
def settings(project):
    return RenderSettings(templates=project.folder / "templates")


@pytest.fixture
def eager(monkeypatch):
    """The pool grows with each share after the first."""
    monkeypatch.setattr(growth, "_SECONDS_A_WORKER", 0)
    monkeypatch.setattr(growth, "_STALL_SECONDS", 600)


@pytest.fixture
def tree():
    """Gives the processes that this test has started, each with its children."""
    earlier = psutil.Process().children()
    return lambda: {each: each.children() for each in psutil.Process().children() if each not in earlier}


def invoices(count, **more):
    jobs = workloads.jobs("held-out", count)
    return [
        RenderRequest(n, RenderManifest(output="a", template="invoice", data=job["data"], locale=job["locale"], **more))
        for n, job in enumerate(jobs)
    ]


def pdfs(engine, requests):
    results = sorted(engine.render_batch(requests), key=lambda result: result.offset)
    assert [result.error_message for result in results] == [""] * len(requests)
    return [result.pdf for result in results]


def test_a_small_run_has_one_process(tree, monkeypatch):
    monkeypatch.setattr(growth, "_STALL_SECONDS", 600)
    with ProcessPoolRenderEngine(INVOICES, 8) as engine:
        pdfs(engine, invoices(3))
        assert list(tree().values()) == [[]]


def test_the_first_worker_becomes_the_forker_and_its_copies_give_the_same_bytes(tree, eager):
    with ProcessPoolRenderEngine(INVOICES, 3) as engine:
        [first] = wait_for(tree)
        assert pdfs(engine, invoices(40)) == pdfs(InProcessRenderEngine(INVOICES), invoices(40))
        [(forker, copies)] = tree().items()
        assert (forker, bool(copies)) == (first, True)
    assert not any(process.is_running() for process in (forker, *copies))


def test_copies_of_a_worker_that_has_signed_and_encrypted_repeat_no_random_value(tree, eager, tmp_path):
    key = str(signing.key_file(tmp_path))
    settings = RenderSettings(templates=INVOICES.templates, sign=key, signing_password=signing.PASSWORD)
    with ProcessPoolRenderEngine(settings, 2) as engine:
        [first] = wait_for(tree)
        pdfs(engine, invoices(8, password="secret"))
        made = []
        for _ in range(3):
            for copy in tree()[first]:
                copy.kill()
                wait_for(lambda copy=copy: is_gone(copy.pid))
            made += pdfs(engine, invoices(1, password="secret"))
    salts = {re.search(rb"/U ?<(\w+)>", pdf)[1] for pdf in made}
    # An ECDSA signature's first number depends on its nonce alone.
    signatures = [bytes.fromhex(re.search(rb"/Contents<(\w+)>", pdf)[1].decode()) for pdf in made]
    nonces = {each.rpartition(bytes.fromhex("2a8648ce3d040302"))[2][6:38] for each in signatures}
    assert (len(salts), len(nonces)) == (3, 3)


def test_each_worker_loads_a_python_template_itself(tree, settings, project):
    code = "import os\nLOADED_IN = os.getpid()\nrender = lambda data: b'%%PDF- %d %%%%EOF' % LOADED_IN"
    (project.folder / "templates/tiny.py").write_text(code)
    with ProcessPoolRenderEngine(settings, 1) as engine:
        [result] = render(engine, {})
        [[worker]] = tree().values()
        assert int(result.pdf.split()[1]) == worker.pid


@pytest.mark.parametrize(
    "holding", ["threading.Thread(target=time.sleep, args=[600], daemon=True).start()", "file = open(__file__)"]
)
def test_a_process_with_a_thread_or_an_open_file_is_not_copied(tree, settings, tmp_path, monkeypatch, holding):
    (tmp_path / "holder.py").write_text(f"import threading, time\n{holding}")
    monkeypatch.syspath_prepend(tmp_path)
    retire = workers.WorkerProcess.retire
    monkeypatch.setattr(workers.WorkerProcess, "retire", lambda process, _: retire(process, "holder"))
    with ProcessPoolRenderEngine(settings, 1) as engine:
        results = render(engine, {}, {"exit": 7}, {})
        assert [result.error_code for result in results] == [None, "RENDER-TIMEOUT", None]
        assert list(tree().values()) == [[]]


def test_where_there_is_no_forking_all_workers_start_at_once(tree, settings, monkeypatch):
    for module in (pool, workers):
        monkeypatch.setattr(module, "CAN_FORK", False)
    with ProcessPoolRenderEngine(settings, 2) as engine:
        wait_for(lambda: len(tree()) == 2)
        assert all(result.pdf for result in render(engine, {}, {}, {}))
        assert list(tree().values()) == [[], []]


def test_a_slow_job_does_not_hold_up_the_others(tree, tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "_STALL_SECONDS", 0.05)
    with ProcessPoolRenderEngine(INVOICES, 2) as engine, ThreadPoolExecutor(1) as thread:
        [first] = wait_for(tree)
        monkeypatch.setattr(engine._growth, "_cpu_seconds", iter(range(10**6)).__next__)
        first.suspend()
        stuck = thread.submit(pdfs, engine, invoices(1))
        try:
            wait_for(lambda: engine._growth._shares)
            assert pdfs(engine, invoices(1))
            assert not stuck.done()
        finally:
            first.resume()
        assert stuck.result()


def test_no_job_is_charged_with_the_death_of_the_forker(settings, tmp_path):
    note = tmp_path / "pid"
    with ThreadPoolExecutor(1) as thread, ProcessPoolRenderEngine(settings, 1) as engine:
        rendering = thread.submit(render, engine, {"note_pid": str(note), "sleep": 1})
        wait_for(note.exists)
        worker = psutil.Process(int(note.read_text()))
        worker.suspend()
        worker.parent().kill()
        assert rendering.result()[0].pdf
        assert is_gone(worker.pid)


def test_a_first_worker_that_has_died_is_not_asked_to_become_the_forker():
    source = workers.Workers(INVOICES, WorkerLimits())
    source.start_first()
    try:
        source.get(0, "").close()
        source.retire_first("json")
        [results] = source.get(0, "json").render([PackedRequest.of(request) for request in invoices(1)])
        assert results[0].pdf
    finally:
        source.kill()
        source.close()


def test_the_cpu_time_of_forked_workers_counts_as_the_runs(tree, settings, project):
    code = "import time\ndef render(data):\n    while time.process_time() < 0.3: pass\n    return b'%PDF- %%EOF'"
    (project.folder / "templates/tiny.py").write_text(code)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with ProcessPoolRenderEngine(settings, 1) as engine:
        render(engine, {})
        [forker] = tree()
        forkers_own = sum(forker.cpu_times()[:2])
    assert sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before >= forkers_own + 0.29


@pytest.mark.parametrize("victim", ["run", "forker", "worker"])
def test_what_a_template_has_started_dies_with_any_of_its_elders(project, victim):
    code = "import subprocess\ndef render(data):\n    subprocess.run(['sleep', '600'])"
    (project.folder / "templates/tiny.py").write_text(code)
    project.write_jobs({"output": "a.pdf"})
    with project.start() as run:
        try:
            family = psutil.Process(run.pid).children
            [sleeper] = wait_for(lambda: [each for each in family(recursive=True) if each.name() == "sleep"])
            os.kill(sleeper.parents()[["worker", "forker", "run"].index(victim)].pid, signal.SIGKILL)
            wait_for(lambda: is_gone(sleeper.pid))
        finally:
            run.kill()


def test_a_pool_closes_though_its_forker_is_suspended(tree, settings):
    with ThreadPoolExecutor() as threads, ProcessPoolRenderEngine(settings, 1) as engine:
        render(engine, {})
        [(forker, copies)] = tree().items()
        forker.suspend()
        try:
            threads.submit(engine.close).result(20)
        except TimeoutError:
            forker.kill()
            raise
    assert not any(process.is_running() for process in (forker, *copies))
