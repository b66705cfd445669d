"""Each job that is past a limit is dead-lettered and the rest go on, with the command's memory and CPU time capped."""

import base64
import gzip
import io
import json
import resource
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from airflow_nextpdf_stream.render.settings import LEAST_MEMORY_MIB
from tests.support.machine import need_program

FINE = json.dumps({"template": "tiny", "output": "fine.pdf"})
PARTY = {"name": "Acme", "address": ["1 Main St"]}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (768 * 2**20, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def invoice(price="1", **more):
    data = {"number": "1", "date": "2026-07-03", "currency": "EUR", "seller": PARTY, "customer": PARTY}
    data |= {"lines": [{"description": "a", "quantity": 1, "price": "PRICE"}], **more}
    return json.dumps({"template": "invoice", "output": "a.pdf", "data": data}).replace('"PRICE"', price)


def huge_image():
    png = io.BytesIO()
    Image.new("1", (30_000, 30_000)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def nested(levels):
    return '{"template": "tiny", "output": "a.pdf", "data": {"a": ' + "[" * levels + "]" * levels + "}}"


def outcome(project, *more, **places):
    project.run("--memory", 400, *more, status=3, preexec_fn=capped, **places)
    assert list(project.files()) == ["fine.pdf"]
    [letter] = project.lines("dead-letters")
    return f"{letter['errorCode']} {letter['errorMessage']}"


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        (lambda: json.dumps({"template": "tiny", "output": "a", "data": {"a": "x" * 2**24}}), "MANIFEST", "max_record"),
        (lambda: nested(63), "MANIFEST", "max_depth"),
        (lambda: nested(1_000_000), "MANIFEST", "deep"),
        (lambda: invoice("1e999999"), "RENDER-FAILED", "out of range in lines[0].price"),
        (lambda: invoice("1e9999999999999999999999"), "MANIFEST", "line 1"),
        (lambda: invoice("9" * 1_000_000), "MANIFEST", "line 1"),
        (lambda: invoice(logo=huge_image()), "RENDER-FAILED", "pixels"),
    ],
    ids=["large", "deep", "very deep", "exponent", "larger exponent", "digits", "image"],
)
def test_a_job_past_a_limit(project, line, code, cause):
    project.write_jobs(line(), FINE)
    found = outcome(project)
    assert found.startswith(code)
    assert cause in found


def test_an_endless_line_in_a_small_gzip(project):
    (project.folder / "jobs.jsonl.gz").write_bytes(
        gzip.compress(b"x" * 2**24) * 128 + gzip.compress(f"\n{FINE}".encode())
    )
    assert "max_record_bytes" in outcome(project, source="jobs.jsonl.gz")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_a_template_that_eats_memory(project):
    project.write_jobs({"output": "a.pdf", "data": {"eat_mib": 10**6}}, FINE)
    assert "out of memory" in outcome(project)


def test_a_memory_limit_too_low_for_a_worker_fails_no_job(project):
    project.write_jobs(invoice())
    [error] = project.call(*project.run_arguments("--memory", LEAST_MEMORY_MIB - 1), status=2).stderr.splitlines()
    assert "the memory limit of 63 MiB is too low" in error
    assert project.run("--memory", LEAST_MEMORY_MIB)["commitReceipts"] == 1
    assert [event["status"] for event in project.lines("events")] == ["committed"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory limit")
def test_a_job_too_large_for_a_worker_to_receive_fails_alone(project):
    project.write_jobs({"output": "a.pdf", "data": {"a": "x" * 40 * 2**20}}, FINE)
    project.run("--memory", LEAST_MEMORY_MIB, "--max-record-bytes", 2**26, status=3)
    [letter] = project.lines("dead-letters")
    assert "memory limit" in letter["errorMessage"]
    assert list(project.files()) == ["fine.pdf"]


def test_jobs_that_each_fit_the_memory_limit_do_not_fail_together(project):
    job = invoice(readings=[{"": {}}] * 12_000)
    project.write_jobs(*(job.replace("a.pdf", f"{number}.pdf") for number in range(64)))
    summary = project.run("--memory", LEAST_MEMORY_MIB, "--workers", 1)
    assert (summary["commitReceipts"], summary["renderRetries"]) == (64, 0)


def test_a_template_that_hangs(project):
    project.write_jobs({"output": "a.pdf", "data": {"sleep": 600}}, FINE)
    assert outcome(project, "--timeout", 1).startswith("RENDER-TIMEOUT")
    assert project.lines("dead-letters")[0]["attempts"] == 3


def test_the_limits_on_a_record_can_be_raised(project):
    project.write_jobs(nested(70), {"output": "b.pdf", "data": {"a": "x" * 2**24}})
    assert project.run("--max-depth", 72, "--max-record-bytes", 2**25)["commitReceipts"] == 2


def test_a_full_disk_stops_the_run_and_nothing_is_lost(project):
    mount = [need_program("mount"), "-t", "tmpfs", "-o"]
    out = project.folder / "out"
    out.mkdir()
    if sys.platform != "linux" or subprocess.run([*mount, "size=400k", "tmpfs", out], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    try:
        project.write_jobs(*({"output": f"{number}.pdf"} for number in range(300)))
        assert "free some space" in project.call(*project.run_arguments(), status=1).stderr
        subprocess.run([*mount, "remount,size=4m", "tmpfs", out], check=True)
        project.run()
        assert len(project.files()) == len(project.lines("events")) == 300
    finally:
        subprocess.run(["umount", out], check=True)


def test_metadata_that_the_state_could_not_store_blocks_nothing(project):
    lines = (nested(levels).replace('"data"', '"metadata"') for levels in range(940, 1000))
    project.write_jobs(*lines, FINE)
    assert project.run("--max-depth", 2000, status=3)["deadLettered"] == 60
    assert len(project.lines("events")) == 61


def test_large_documents_do_not_pile_up_in_the_main_process(project):
    (project.folder / "templates/tiny.py").write_text(
        "def render(data):\n    return b'%PDF-' + bytes(34 * 2**20) + b'%%EOF'\n"
    )
    project.write_jobs(*({"output": f"{number}.pdf"} for number in range(45)))
    # A process inherits the peak memory of the one that starts it, so a small one stands between pytest and the run.
    script = (
        "import atexit, os, resource, runpy, sys\n"
        "if os.fork(): sys.exit(os.wait()[1] != 0)\n"
        "atexit.register(lambda: print(resource.getrusage(0).ru_maxrss))\n"
        "runpy.run_module('airflow_nextpdf_stream.cli', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, *project.run_arguments()]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    shutil.rmtree(project.folder / "out")
    assert "committed=45" in done.stdout
    assert int(done.stdout.split()[-1]) < 500 * (2**20 if sys.platform == "darwin" else 2**10)
