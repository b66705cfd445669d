"""No call to the state store waits in silence, or for as long as a minute."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_nextpdf_stream.core.errors import StateError

log = logging.getLogger(__name__)

LIMIT_SECONDS = 45.0
SILENT_SECONDS = 3.0
_SPENT_SECONDS = 10
"""For this long after one wait has run out, others fail at once: a run that stops tries to save what it has."""


class Watchdog:
    """Looks at the calls under way from a thread of its own, which lives only while there are any.

    :param waiting_for: Says what a slow call waits for.
    :param break_off: Makes the calls under way fail.
    """

    def __init__(self, waiting_for: Callable[[], str], break_off: Callable[[], None] = lambda: None) -> None:
        self._waiting_for, self._break_off = waiting_for, break_off
        self._starts: dict[object, float] = {}
        self._lock = threading.Lock()
        self._is_watching = False
        self._spent_until = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        call, start = object(), time.monotonic()
        if start < self._spent_until:
            raise self.gave_up()
        with self._lock:
            self._starts[call] = start
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="nextpdf-watchdog", daemon=True).start()
        try:
            yield
        except Exception:
            if time.monotonic() - start >= LIMIT_SECONDS:
                self._spent_until = time.monotonic() + _SPENT_SECONDS
                raise self.gave_up() from None
            raise
        finally:
            del self._starts[call]

    def gave_up(self) -> StateError:
        return StateError(f"gave up after {LIMIT_SECONDS:g} s of waiting for {self._waiting_for()}, then run again")

    def _watch(self) -> None:
        announced = None
        while True:
            time.sleep(min(SILENT_SECONDS, LIMIT_SECONDS) / 4)
            with self._lock:
                oldest = min(self._starts.copy().values(), default=None)
                self._is_watching = oldest is not None
            if oldest is None:
                return
            if time.monotonic() - oldest >= SILENT_SECONDS and announced != oldest:
                announced = oldest
                log.warning("Waiting up to %g s for %s.", LIMIT_SECONDS, self._waiting_for())
            if time.monotonic() - oldest >= LIMIT_SECONDS:
                self._break_off()
