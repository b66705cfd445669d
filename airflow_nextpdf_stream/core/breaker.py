"""Stops a run whose first jobs all fail, before it has made a dead letter and an event of every job."""

from collections.abc import Callable

from airflow_nextpdf_stream.core.causes import Causes
from airflow_nextpdf_stream.core.errors import ErrorCode, HopelessRunError
from airflow_nextpdf_stream.core.ledger import Outcome
from airflow_nextpdf_stream.core.ports import RenderEngine

FAILURES = 1000
TIMEOUTS = 5
_ADVICE = "Mend that and run again, or set keep_going (--keep-going)"


class Breaker:
    def __init__(self, engine: RenderEngine, has_committed: Callable[[], bool], *, keep_going: bool) -> None:
        self._engine, self._has_committed = engine, has_committed
        self._is_armed = not keep_going
        self._failures = self._timeouts = 0
        self._causes = Causes()

    def admit(self, outcome: Outcome) -> None:
        """Raises for a failure that is one too many."""
        self._is_armed = self._is_armed and outcome.error_code is not None
        if not self._is_armed:
            return
        if self._failures >= FAILURES or self._timeouts == self._failures >= TIMEOUTS:
            self._trip(f"the first {self._failures:,} jobs have all failed; most often {next(iter(self._causes))}")
        self._failures += 1
        self._timeouts += outcome.error_code == ErrorCode.RENDER_TIMEOUT
        self._causes.add_stored(outcome.error_code or "", outcome.error_message or "", outcome.job_id)

    def check_engine(self) -> None:
        if self._is_armed and getattr(self._engine, "opening_timeouts", 0) > TIMEOUTS:
            self._trip(f"{ErrorCode.RENDER_TIMEOUT}: the first jobs have all timed out or killed their worker")

    def _trip(self, problem: str) -> None:
        self._is_armed = False
        if not self._has_committed():
            raise HopelessRunError(f"{problem}. {_ADVICE}")
