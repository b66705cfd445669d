"""The default engine: a pool of worker processes."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from msgspec import Raw
from msgspec.structs import replace

from airflow_nextpdf_stream.core.errors import ErrorCode, StreamProcessorError
from airflow_nextpdf_stream.core.manifest import RenderManifest, encode_json
from airflow_nextpdf_stream.core.ports import RenderEngine, RenderRequest, RenderResult
from airflow_nextpdf_stream.render import finish
from airflow_nextpdf_stream.render.engines.capacity import default_workers
from airflow_nextpdf_stream.render.engines.growth import Growth
from airflow_nextpdf_stream.render.engines.packed import PackedRequest
from airflow_nextpdf_stream.render.engines.process import CrowdedWorkerError, WorkerProcess, WorkerStartError
from airflow_nextpdf_stream.render.engines.workers import CAN_FORK, Workers
from airflow_nextpdf_stream.render.library.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.settings import (
    DEFAULT_MEMORY_MIB,
    DEFAULT_TIMEOUT_SECONDS,
    RenderSettings,
    WorkerLimits,
)

_HELD_BYTES = 96 * 2**20
"""The PDFs of all batches together may take this much."""
_LARGEST_SHARE = 64
"""A worker notes a job's position in its share in one byte."""
_QUICK_JOB_SECONDS = 0.02
"""Quick jobs cost less in larger shares. After slower ones a worker takes half as many, so that those spread better."""
_START_ATTEMPTS = 3
_LOOK_SECONDS = 0.3
"""While the pool can still grow, each waiting batch looks this often whether slow jobs hold it up."""


@dataclass
class _Batch:
    size: int
    room: float
    """How many more bytes of PDF it may hold."""
    counts: bool = True
    """Whether its jobs are among those whose timeouts can stop a run."""
    results: list[RenderResult] = field(default_factory=list)
    done: Future[list[RenderResult]] = field(default_factory=Future)


_Task = tuple[PackedRequest, _Batch]


class ProcessPoolRenderEngine(RenderEngine):
    """Renders in subprocesses, which are killed when they hang and replaced when they die. Close it when done.

    The jobs of all batches wait in one queue. Each worker has a thread here that takes a share of the queue, smaller
    as it runs low, so that a few slow documents still spread over all workers.

    :param workers: The most that render at once. It defaults to what the CPU and memory limits allow.
    :param timeout: Seconds for one attempt at one job.
    :param memory_mib: The limit for each worker.
    """

    def __init__(
        self,
        settings: RenderSettings | None = None,
        workers: int | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        memory_mib: int = DEFAULT_MEMORY_MIB,
    ) -> None:
        limits = WorkerLimits(workers, timeout, memory_mib)
        self.workers = workers or default_workers()
        self.concurrency = self.workers + 1
        self.max_batch_bytes = _HELD_BYTES // (self.concurrency + 1)
        self._settings = settings or RenderSettings()
        self._catalog = TemplateCatalog(self._settings)
        self._queue: deque[_Task] = deque()
        self._changed = threading.Condition()
        self._workers = Workers(self._settings, limits)
        self._growth = Growth(self.workers, self._settings, self._catalog, self._workers.cpu_seconds)
        self._closed = False
        self._timed_out: set[int] | None = set()
        self._threads: list[threading.Thread] = []
        self._grow_to(1 if CAN_FORK else self.workers)
        try:
            self.signs = finish.can_sign(self._settings)
        except BaseException:
            self.close()
            raise

    def render_batch(self, requests: Sequence[RenderRequest]) -> list[RenderResult]:
        batch = _Batch(len(requests), self.max_batch_bytes if len(requests) > 1 else math.inf)
        tasks = [(PackedRequest.of(request), batch) for request in requests]
        with self._changed:
            if self._closed:
                raise StreamProcessorError("the engine has been closed")
            self._growth.note_jobs([request for request, _ in tasks])
            self._queue += tasks
            self._changed.notify(len(tasks))
        while tasks and len(self._threads) < self.workers and not wait([batch.done], _LOOK_SECONDS).done:
            with self._changed:
                if self._growth.is_stalled():
                    self._grow_to(self.workers)
        return batch.done.result() if tasks else []

    def warm_up(self, request: RenderRequest) -> None:
        """Begin a render whose result is thrown away, unless it could be noticed elsewhere. This does not wait."""
        with self._changed:
            if self._growth.is_self_contained(request.manifest.template):
                self._queue.append((PackedRequest.of(request), _Batch(1, math.inf, counts=False)))
                self._changed.notify()

    def content_digest_in(self, encrypted: bytes, manifest: RenderManifest) -> str | None:
        from airflow_nextpdf_stream.render.finish.encryption import content_digest_in

        return content_digest_in(encrypted, manifest)

    def template_fingerprint(self, manifest: RenderManifest) -> str:
        return self._catalog.fingerprint(manifest.template, manifest.data, manifest.attachments)

    def packed(self, manifest: RenderManifest) -> RenderManifest:
        """Parsed data takes many times the room of its JSON, and is quickest to encode and to free while it is new."""
        return replace(manifest, data=Raw(encode_json(manifest.data)))

    def close(self) -> None:
        """Kill the workers at once. Rendering has no side effects, so nothing needs to finish."""
        with self._changed:
            self._closed = True
            self._fail(self._queue, StreamProcessorError("the engine has been closed"))
            self._queue.clear()
            self._workers.kill()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _grow_to(self, size: int) -> None:
        with self._changed:
            while len(self._threads) < size and not self._closed:
                number = len(self._threads)
                thread = threading.Thread(None, self._drive, f"nextpdf-worker-{number}", [number], daemon=True)
                thread.start()
                self._threads.append(thread)

    def _drive(self, number: int) -> None:
        # The worker starts while the run is still being set up. If it cannot, its first job finds that out.
        with suppress(StreamProcessorError, OSError):
            if number == 0:
                self._workers.start_first()
            elif not CAN_FORK:
                self._workers.get(number, "")
        parts = 2 * self.workers
        while share := self._take_share(parts):
            quick_until = time.monotonic() + len(share) * _QUICK_JOB_SECONDS
            try:
                self._render(number, share)
            except Exception as error:
                with self._changed:
                    self._fail(share.values(), error)
            parts = self.workers if time.monotonic() < quick_until else 2 * self.workers

    def _take_share(self, parts: int) -> dict[int, _Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            size = min(_LARGEST_SHARE, math.ceil(len(self._queue) / parts))
            return {position: self._queue.popleft() for position in range(size)}

    def _render(self, number: int, share: dict[int, _Task]) -> None:
        """Render a share of the queue.

        A worker that dies is charged to the job it was on. Its other unfinished jobs go to its replacement. A job that
        runs out of memory is charged only if it does so again, alone in a new process.
        """
        failed_starts, suspect = 0, -1
        while places := [suspect] if suspect in share else list(share):
            try:
                process = self._workers.start_afresh(number) if suspect in share else self._process(number)
                for results in process.render([share[place][0] for place in places]):
                    with self._changed:
                        for position, result in results.items():
                            self._deliver(share.pop(places[position])[1], result)
            except CrowdedWorkerError as error:
                suspect = places[error.position]
            except WorkerStartError:
                failed_starts += 1
                if failed_starts == _START_ATTEMPTS:
                    raise

    def _process(self, number: int) -> WorkerProcess:
        """Return a thread's worker, and let the pool grow as far as the work pays for."""
        growth = self._growth
        with self._changed:
            growth.note_share(len(self._queue))
            size = growth.size
        if number == 0 and growth.needs_forker:
            self._workers.retire_first(growth.module)
        self._grow_to(size)
        return self._workers.get(number, growth.module)

    def _deliver(self, batch: _Batch, result: RenderResult) -> None:
        if self._timed_out is not None and batch.counts:
            self._note_opening(result)
        if len(result.pdf) > batch.room:
            result = RenderResult(result.offset, put_off_bytes=len(result.pdf))
            # The rest of its jobs would only be rendered to be dropped.
            waiting = [request for request, owner in self._queue if owner is batch]
            self._queue = deque(task for task in self._queue if task[1] is not batch)
            batch.results += [replace(result, offset=request.offset) for request in waiting]
        batch.room -= len(result.pdf)
        batch.results.append(result)
        if len(batch.results) == batch.size and not batch.done.done():
            batch.done.set_result(batch.results)

    def _note_opening(self, result: RenderResult) -> None:
        if result.error_code == ErrorCode.RENDER_TIMEOUT:
            self._timed_out = {*(self._timed_out or ()), result.offset}
        elif result.pdf or result.error_code:
            self._timed_out = None
        self.opening_timeouts = len(self._timed_out or ())

    @staticmethod
    def _fail(tasks: Iterable[_Task], error: Exception) -> None:
        for _, batch in tasks:
            if not batch.done.done():
                batch.done.set_exception(error)
