"""The pool's handle on one worker process."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from airflow_nextpdf_stream.core.errors import ErrorCode, StreamProcessorError, Wording
from airflow_nextpdf_stream.core.ports import RenderResult
from airflow_nextpdf_stream.render.engines.channel import GATHER_SECONDS, Channel
from airflow_nextpdf_stream.render.engines.forker import Forker
from airflow_nextpdf_stream.render.engines.lifetime import kill_group
from airflow_nextpdf_stream.render.engines.packed import PackedRequest, PackedResult
from airflow_nextpdf_stream.render.engines.spawning import Spawned, connect, spawn
from airflow_nextpdf_stream.render.settings import RenderSettings, WorkerLimits

_START_SECONDS = 120


class _Forked:
    def __init__(self, forker: Forker, descriptors: Sequence[int]) -> None:
        self.pid = forker.fork(descriptors)
        self._forker = forker

    def kill(self) -> None:
        """The forker kills all its workers when it is stopped."""

    def end(self) -> int | None:
        return self._forker.end(self.pid)


class WorkerProcess:
    """A copy of the forker, or without one, a new process."""

    def __init__(self, settings: RenderSettings, limits: WorkerLimits, forker: Forker | None) -> None:
        self._timeout = limits.timeout
        self._greeting = None if forker else (settings, limits.memory_mib * 2**20)
        self._process: Spawned | _Forked
        try:
            self._process, connection, self._progress = connect(partial(_Forked, forker)) if forker else spawn()
        except OSError as error:
            raise WorkerStartError(f"a render worker could not start: {error}") from None
        self._channel = Channel(connection)
        self._channel.set_timeout(self._timeout + GATHER_SECONDS)
        self.pid = self._process.pid

    def is_alive(self) -> bool:
        """Ask this only between renders, when a worker has nothing to say."""
        return not self._progress.closed and self._channel.is_quiet()

    def retire(self, module: str) -> Forker | None:
        """Have a new process import a module and become the forker. One that is unsafe to copy stays a worker."""
        assert isinstance(self._process, Spawned)
        self._greet()
        if not self._ask(module):
            return None
        self._progress.close()
        self._channel.set_timeout(_START_SECONDS)
        return Forker(self._process.process, self._channel)

    def render(self, requests: Sequence[PackedRequest]) -> Iterator[dict[int, RenderResult]]:
        """Give the results by their requests' positions.

        If the worker hangs or dies, the last says so, and some have none. One that runs out of memory is ended, since
        it may never get that back. Unless the job had a new process to itself, this raises ``CrowdedWorkerError``.
        """
        is_alone = bool(self._greeting) and len(requests) == 1
        self._greet()
        # If the worker has just died, the receive below finds that out.
        with suppress(OSError):
            self._channel.send(requests)
        left = set(range(len(requests)))
        try:
            while left:
                results = self._channel.receive(dict[int, PackedResult])
                if starved := [position for position, result in results.items() if result.is_out_of_memory]:
                    self.close()
                    if not is_alone:
                        raise CrowdedWorkerError(starved[0])
                yield {position: result.unpacked() for position, result in results.items()}
                left -= results.keys()
        except (EOFError, OSError) as error:
            [noted] = os.pread(self._progress.fileno(), 1, 0)
            position = noted if noted in left else min(left)
            status = self.close()
            if status is None:
                kill_group(self.pid)
                raise WorkerStartError("the process that forks the workers has died") from None
            if isinstance(error, TimeoutError):
                limit = f"{self._timeout:g}"
                reason = Wording(
                    "the render took longer than $limit s; make it quicker or raise the timeout", limit=limit
                )
            else:
                reason = Wording(f"the worker died ({status}) while rendering; check the template and the memory limit")
            request = requests[position]
            reason = Wording.with_cause(reason, f"{request.template or 'inline html'}: {reason.cause}")
            yield {position: request.failure(ErrorCode.RENDER_TIMEOUT, reason)}

    def kill(self) -> None:
        """This is safe from any thread."""
        self._process.kill()

    def close(self) -> str | None:
        """End the process, and say how it ended. That is None if it died with its forker, or was closed before."""
        if self._progress.closed:
            return None
        code = self._process.end()
        self._channel.close()
        self._progress.close()
        if code is None:
            return None
        return f"exit status {code}" if code >= 0 else signal.strsignal(-code) or f"signal {-code}"

    def _greet(self) -> None:
        """Send the settings and the memory limit, and wait, so that the start is not charged to the first job."""
        if self._greeting:
            self._ask(self._greeting)
            self._greeting = None

    def _ask(self, message: object) -> bool:
        self._channel.set_timeout(_START_SECONDS)
        try:
            self._channel.send(message)
            answer = self._channel.receive(bool)
        except (EOFError, OSError):
            raise WorkerStartError(f"a render worker could not start ({self.close()}); its output says why") from None
        self._channel.set_timeout(self._timeout + GATHER_SECONDS)
        return answer


class CrowdedWorkerError(Exception):
    """A job ran out of memory beside other jobs, or after them. It is not yet known which is at fault."""

    def __init__(self, position: int) -> None:
        self.position = position


class WorkerStartError(StreamProcessorError):
    """A worker could not start, or died with its forker. No job is at fault."""
