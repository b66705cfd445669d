"""A processor on parts that a test can see into, and the real command."""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow_nextpdf_stream import (
    DocumentJobStreamProcessor,
    ErrorCode,
    NullObjectStorageClient,
    ObjectStorageCommitter,
    RenderEngine,
    RenderManifest,
    RenderResult,
    StreamProcessorConfig,
)

COMMAND = [sys.executable, "-m", "airflow_nextpdf_stream.cli"]

TINY_TEMPLATE = """
import os, time

def render(data):
    if "say" in data:
        print(data["say"])
        os.write(1, b"\\0\\0\\0\\0\\0\\0\\0\\x01x")
    if "note_pid" in data:
        with open(data["note_pid"] + ".new", "w") as file:
            file.write(str(os.getpid()))
        os.rename(data["note_pid"] + ".new", data["note_pid"])
    if "exit" in data:
        os._exit(data["exit"])
    time.sleep(float(data.get("sleep", 0)))
    ballast = [b"x" * 2**20 for _ in range(data.get("eat_mib", 0))]
    return b"%PDF-1.7\\n" + repr(data).encode() + b"\\n%%EOF\\n"
"""


def job(output, text=None, **more):
    return RenderManifest(**{"output": output, "template": "t", "data": {"text": text or output}} | more)


def pdf_of(text):
    return f"%PDF-1.7 {text}".encode()


def digest(data):
    return hashlib.sha256(data).hexdigest()


class FakeClock:
    def __init__(self):
        self.moment = datetime(2026, 7, 3, 2, tzinfo=UTC)
        self.sleeps = []

    def now(self):
        return self.moment

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.moment += timedelta(seconds=seconds)


class ScriptedEngine(RenderEngine):
    """Renders a job's text. ``broken`` texts fail, and ``slow`` ones time out that many times."""

    def __init__(self):
        self.rendered = []
        self.broken = set()
        self.slow = Counter()
        self.edition = ""
        self.salt = ""

    def render_batch(self, requests):
        return [self._render(request) for request in reversed(requests)]

    def template_fingerprint(self, manifest):
        return self.edition

    def _render(self, request):
        text = request.manifest.data["text"]
        self.rendered.append(text)
        if text in self.broken:
            return RenderResult(request.offset, error_code=ErrorCode.RENDER_FAILED, error_message=f"{text} is broken")
        if self.slow[text]:
            self.slow[text] -= 1
            return RenderResult(request.offset, error_code=ErrorCode.RENDER_TIMEOUT, error_message="too slow")
        mark = f" [{request.watermark}]" if request.watermark else ""
        return RenderResult(request.offset, pdf_of(text + self.edition + self.salt + mark), request.watermark)


class CountingClient(NullObjectStorageClient):
    def __init__(self):
        super().__init__()
        self.writes = []

    def put_if_absent(self, container, key, data, sha256):
        created = super().put_if_absent(container, key, data, sha256)
        if created:
            self.writes.append(key)
        return created

    def put(self, container, key, data, sha256):
        self.writes.append(key)
        super().put(container, key, data, sha256)


class Killed(BaseException):
    pass


class Bench:
    """Runs jobs into the in-memory bucket ``docs``."""

    def __init__(self, state):
        self.state = state
        self.engine = ScriptedEngine()
        self.client = CountingClient()
        self.clock = FakeClock()
        self.committer = ObjectStorageCommitter(self.client, "s3", self.clock)

    def processor(self, **parts):
        return DocumentJobStreamProcessor(self.engine, self.committer, self.state, clock=self.clock, **parts)

    def run(self, jobs, run_id="nightly", *, processor=None, **settings):
        self.engine.rendered.clear()
        self.client.writes.clear()
        config = StreamProcessorConfig(run_id, **{"destination": "s3://docs", "crash_safe": False} | settings)
        return (processor or self.processor()).process(jobs, config)

    def crash_before_barrier(self, jobs, run_id="nightly", **settings):
        """Publish, and die before anything but the intents is recorded."""

        def die(*_):
            raise Killed

        self.state.barrier = die
        try:
            self.run(jobs, run_id, **settings)
        except Killed:
            return
        finally:
            del self.state.barrier
        raise AssertionError("the run reached no barrier")

    def object(self, key, bucket="docs"):
        return self.client.objects.get((bucket, key))

    def events(self, run_id=None):
        return [entry.event for entry in self.state.events(run_id)]

    def story(self, run_id=None):
        return [(event.source_offset, event.error_code or str(event.status)) for event in self.events(run_id)]

    def open_dead_letters(self):
        return [letter.source_offset for letter in self.state.dead_letters()]


class Project:
    """A folder in which the real command runs, with the template ``tiny``."""

    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "templates").mkdir()
        (self.folder / "templates/tiny.py").write_text(TINY_TEMPLATE)

    def write_jobs(self, *jobs, name="jobs.jsonl"):
        lines = [line if isinstance(line, str) else json.dumps({"template": "tiny"} | line) for line in jobs]
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def call(self, *arguments, status=0, env=None, **more):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            **more,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def run_arguments(self, *more, source="jobs.jsonl", to="out"):
        return ["run", source, "--to", to, "--templates", "templates", "--run-id", "nightly", *map(str, more)]

    def run(self, *more, source="jobs.jsonl", to="out", **expected):
        return json.loads(self.call(*self.run_arguments("--json", *more, source=source, to=to), **expected).stdout)

    def start(self, *more, **places):
        command = [*COMMAND, *self.run_arguments(*more, **places)]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def lines(self, *arguments, **expected):
        return [json.loads(line) for line in self.call(*arguments, "--json", **expected).stdout.splitlines()]

    def files(self, to="out"):
        root = self.folder / to
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def wait_for(condition, seconds=60):
    """For what another process does, which sends no signal."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return found
