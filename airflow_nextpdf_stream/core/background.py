"""The threads on which a run waits for its engine and its committer. They never touch the run's own state."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

from airflow_nextpdf_stream.core.errors import NextPdfStreamError, StoppedError, StreamProcessorError

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")

_STOP_POLL_SECONDS = 0.1


class Background:
    def __init__(
        self,
        renders: int,
        commits: int,
        stopping: Callable[[], bool],
        on_wait: Callable[[], None],
        executor: Executor | None = None,
    ) -> None:
        # One window more than can be worked on, so that the next one is ready when a worker comes free.
        self.render_depth = renders + 1
        self.publish_depth = commits
        self._stopping, self._on_wait = stopping, on_wait
        self._rendering = ThreadPoolExecutor(renders, "nextpdf-render")
        self._publishing = ThreadPoolExecutor(commits, "nextpdf-publish")
        self._executor = executor

    def render(self, work: Callable[[_Given], _Made], jobs: _Given) -> Future[_Made]:
        return (self._executor or self._rendering).submit(work, jobs)

    def publish(self, work: Callable[[_Given], _Made], documents: _Given) -> Future[_Made]:
        return (self._executor or self._publishing).submit(work, documents)

    def result(self, future: Future[_Made]) -> _Made:
        while not future.done():
            self.check_stop()
            self._on_wait()
            wait([future], _STOP_POLL_SECONDS)
        try:
            return future.result()
        except NextPdfStreamError:
            raise
        except Exception as error:
            raise StreamProcessorError(f"the engine or the committer failed: {error!r}") from error

    def check_stop(self) -> None:
        if self._stopping():
            raise StoppedError("told to stop; what was finished is saved, and the same run id goes on from there")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Commits in flight have their intents, so a run that is in a hurry may leave them behind.
        hurried = error is not None and (isinstance(error, StoppedError) or not isinstance(error, Exception))
        self._rendering.shutdown(wait=False, cancel_futures=True)
        self._publishing.shutdown(wait=not hurried, cancel_futures=True)
