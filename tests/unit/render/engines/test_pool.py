import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import psutil
import pytest

from airflow_nextpdf_stream import (
    InProcessRenderEngine,
    ProcessPoolRenderEngine,
    RenderManifest,
    RenderRequest,
    RenderSettings,
    StreamProcessorError,
)
from airflow_nextpdf_stream.render.engines.capacity import default_workers
from tests.support.streams import wait_for


@pytest.fixture
def settings(project):
    return RenderSettings(templates=project.folder / "templates")


def requests(*data):
    return [RenderRequest(n, RenderManifest(output="a", template="tiny", data=one)) for n, one in enumerate(data)]


def render(engine, *data):
    return sorted(engine.render_batch(requests(*data)), key=lambda result: result.offset)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_both_engines_give_a_template_the_same_values(settings):
    data = {"day": date(2026, 7, 3), "price": 19.9, "z": 1, "a": (1,)}
    with ProcessPoolRenderEngine(settings, 1) as pool:
        assert render(pool, data) == render(InProcessRenderEngine(settings), data)
        assert b"{'day': '2026-07-03', 'price': Decimal('19.9'), 'z': 1, 'a': [1]}" in render(pool, data)[0].pdf


@pytest.mark.parametrize(("fault", "cause"), [({"sleep": 600}, "longer than 2 s"), ({"exit": 7}, "exit status 7")])
def test_a_hang_or_a_death_is_charged_to_its_own_job(settings, fault, cause):
    with ProcessPoolRenderEngine(settings, 1, timeout=2) as pool:
        results = render(pool, {}, fault, {}, {}, {}, {})
    assert [result.error_code for result in results] == [None, "RENDER-TIMEOUT", None, None, None, None]
    assert cause in results[1].error_message


def test_what_a_template_prints_goes_to_stderr(settings, capfd):
    with ProcessPoolRenderEngine(settings, 1) as pool:
        assert not any(result.error_code for result in render(pool, {"say": "hello"}, {}))
    out, err = capfd.readouterr()
    assert (out, "hello" in err) == ("", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_a_template_that_eats_memory_fails_alone(settings):
    with ProcessPoolRenderEngine(settings, 1, memory_mib=200) as pool:
        greedy, modest = render(pool, {"eat_mib": 400}, {"eat_mib": 50})
    assert "out of memory" in greedy.error_message
    assert modest.pdf


KEEPING = """
kept = []

def render(data):
    try:
        for _ in range(data["keep_mib"]):
            kept.append(b"x" * 2**20)
    except MemoryError:
        if "disguised" in data:
            raise ValueError("the picture is broken") from None
        raise
    return b"%PDF- %%EOF"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
@pytest.mark.parametrize(
    ("data", "failed"),
    [
        ([{"keep_mib": 400 if n == 5 else 2} for n in range(12)], [5]),
        ([{"keep_mib": 60}] * 7, []),
        ([{"keep_mib": 60, "disguised": True}] * 7, []),
    ],
)
def test_no_job_is_charged_with_the_memory_that_others_have_kept(settings, project, data, failed):
    (project.folder / "templates/tiny.py").write_text(KEEPING)
    with ProcessPoolRenderEngine(settings, 1, memory_mib=200) as pool:
        results = render(pool, *data)
    assert [result.offset for result in results] == list(range(len(data)))
    assert [result.offset for result in results if not result.pdf] == failed


def test_a_worker_that_died_while_idle_is_replaced_and_no_job_is_charged(settings, tmp_path):
    with ProcessPoolRenderEngine(settings, 1) as pool:
        render(pool, {"note_pid": str(tmp_path / "pid")})
        pid = int((tmp_path / "pid").read_text())
        psutil.Process(pid).kill()
        wait_for(lambda: is_gone(pid))
        assert render(pool, {})[0].pdf


def test_a_small_batch_spreads_over_the_workers_and_close_ends_them_mid_render(settings, tmp_path):
    notes = [tmp_path / name for name in "ab"]
    with ThreadPoolExecutor(1) as thread, ProcessPoolRenderEngine(settings, 2) as pool:
        rendering = thread.submit(render, pool, *({"note_pid": str(note), "sleep": 600} for note in notes))
        wait_for(lambda: all(note.exists() for note in notes))
    assert rendering.done()
    assert [is_gone(int(note.read_text())) for note in notes] == [True, True]


@pytest.mark.parametrize("interpreter", ["false", "/absent"])
def test_a_worker_that_cannot_start_stops_the_run(settings, monkeypatch, interpreter):
    monkeypatch.setattr(sys, "executable", interpreter)
    with ProcessPoolRenderEngine(settings, 1) as pool, pytest.raises(StreamProcessorError, match="could not start"):
        render(pool, {})


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 1), (signal.SIGINT, 1)])
def test_workers_die_with_their_parent(project, how, status):
    note = project.folder / "pid"
    project.write_jobs({"output": "a.pdf", "data": {"note_pid": str(note), "sleep": 600}})
    with project.start() as run:
        wait_for(note.exists)
        run.send_signal(how)
        run.communicate()
    assert run.returncode == status
    wait_for(lambda: is_gone(int(note.read_text())))


@pytest.mark.parametrize(
    ("groups", "limits", "workers"),
    [
        ("0::/pod/task", {"pod/task/cpu.max": "max 100000", "pod/task/memory.max": "max"}, 16),
        ("0::/pod/task", {"pod/cpu.max": "250000 100000"}, 3),
        ("0::/", {"memory.max": str(2**30)}, 2),
        ("0::/", {"memory.max": str(2**28)}, 1),
        (
            "4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_number_of_workers_follows_the_containers_limits(tmp_path, monkeypatch, groups, limits, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("os.sysconf", lambda _: 2**20)
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{n}": t for n, t in limits.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert default_workers(tmp_path) == workers


@pytest.mark.parametrize("fatal", [0, 7, 19])
def test_results_that_die_with_their_worker_are_made_again_and_not_charged(settings, fatal):
    data = [{"exit": 7} if number == fatal else {"n": number} for number in range(60)]
    with ProcessPoolRenderEngine(settings, 1) as pool:
        render(pool, *[{}] * 9)
        results = render(pool, *data)
    assert [result.offset for result in results if result.error_code] == [fatal]
    assert all(repr(one).encode() in result.pdf for one, result in zip(data, results, strict=True) if "n" in one)


FAULTY_FINISH = """
import os, time
from airflow_nextpdf_stream.render import finish, renderer

def step(document, job):
    time.sleep(float(job.manifest.data.get("finishing", 0)))
    if "exit" in job.manifest.data:
        os._exit(7)

def render(data):
    finish.STEPS["faulty"] = lambda *_: True
    renderer.import_module = lambda _: type("module", (), {"load": lambda _: step})
    time.sleep(float(data.get("drawing", 0)))
    return b"%PDF-1.7 %%EOF"
"""


@pytest.mark.parametrize(
    ("data", "charged"),
    [
        ([{}, {"exit": 7}, {}], [1]),
        ([{}, {"drawing": 1.6, "finishing": 1.6}, {}], [1]),
        ([{"finishing": 1.6}, {"drawing": 1.6}, {}], []),
    ],
)
def test_a_job_that_is_finished_after_others_are_drawn_answers_only_for_itself(settings, project, data, charged):
    (project.folder / "templates/tiny.py").write_text(FAULTY_FINISH)
    with ProcessPoolRenderEngine(settings, 1, timeout=3) as pool:
        render(pool, {})
        results = render(pool, *data, *[{}] * 9)
    assert [result.offset for result in results if result.error_code] == charged
