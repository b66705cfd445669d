"""Where the pool's workers come from."""

import os
import sys
import threading
from contextlib import suppress

from airflow_nextpdf_stream.core.errors import StreamProcessorError
from airflow_nextpdf_stream.render.engines.forker import Forker
from airflow_nextpdf_stream.render.engines.process import WorkerProcess, WorkerStartError
from airflow_nextpdf_stream.render.settings import RenderSettings, WorkerLimits

CAN_FORK = sys.platform == "linux" and os.path.isdir("/proc/self/task")
"""The system libraries of macOS do not survive a fork, and only /proc tells whether a process can."""
_CPU_TIMES = slice(11, 15)
"""These fields after a process's name are its own times, and those of the children that it has waited for."""


class Workers:
    """One worker for each of the pool's threads, by that thread's number.

    A new process takes as long to load its modules, fonts and template as to render hundreds of documents. So the
    first worker *retires* when others are needed: it becomes the forker, and they start as copies of it. If it is dead,
    busy or unsafe to copy, a new process becomes the forker. Failing that too, each worker is a new process.
    """

    def __init__(self, settings: RenderSettings, limits: WorkerLimits) -> None:
        self._settings, self._limits = settings, limits
        self._processes: dict[int, WorkerProcess] = {}
        self._first: WorkerProcess | None = None
        self._forker: Forker | None = None
        self._can_fork = CAN_FORK
        self._is_killed = False
        self._changing = threading.RLock()
        self._choosing_forker = threading.Lock()

    def start_first(self) -> None:
        self._first = self._start(0)

    def retire_first(self, module: str) -> None:
        """Make the first worker the forker, if it can be. Only its own thread may call this.

        :param module: What the forker is to import, so that the workers need not.
        """
        first, self._first = self._first, None
        if first and first is self._processes.get(0) and first.is_alive():
            with self._choosing_forker:
                if self._can_fork and not self._forker:
                    self._retire(0, module)

    def get(self, number: int, module: str) -> WorkerProcess:
        """Return this thread's worker, which is a new one if it had none or that has died."""
        if process := self._processes.get(number):
            if process.is_alive():
                return process
            with self._changing:
                del self._processes[number]
            process.close()
        with self._choosing_forker:
            if self._forker and not self._forker.is_alive():
                self._forker.close()
                self._forker = None
            if self._can_fork and not self._forker:
                self._start(number)
                self._can_fork = self._retire(number, module)
        return self._processes.get(number) or self._start(number, self._forker)

    def start_afresh(self, number: int) -> WorkerProcess:
        """Follow a worker that has ended with a new process. A copy of the forker would hold what earlier jobs left."""
        return self._start(number)

    def cpu_seconds(self) -> float:
        """Add up the CPU time of the workers and the forker."""
        ticks = 0
        for process in filter(None, (self._forker, *self._processes.copy().values())):
            with suppress(OSError), open(f"/proc/{process.pid}/stat", "rb") as stat:
                ticks += sum(map(int, stat.read().rpartition(b")")[2].split()[_CPU_TIMES]))
        return ticks / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        """Kill all workers, and start no more. This is safe from any thread."""
        with self._changing:
            self._is_killed = True
            if forker := self._forker:
                forker.stop()
            for process in self._processes.values():
                process.kill()

    def close(self) -> None:
        """Wait for the killed processes, once no thread uses them."""
        with self._changing:
            for process in filter(None, (*self._processes.values(), self._forker)):
                process.close()

    def _start(self, number: int, forker: Forker | None = None) -> WorkerProcess:
        with self._changing:
            if self._is_killed:
                raise StreamProcessorError("the engine has been closed")
            self._processes[number] = WorkerProcess(self._settings, self._limits, forker)
            return self._processes[number]

    def _retire(self, number: int, module: str) -> bool:
        try:
            forker = self._processes[number].retire(module)
        except WorkerStartError:
            forker = None
        else:
            if not forker:
                return False
        with self._changing:
            del self._processes[number]
            self._forker = forker
        return forker is not None
