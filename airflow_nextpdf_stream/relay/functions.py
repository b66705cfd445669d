"""The user's own function as a sink."""

import inspect
from collections.abc import Callable, Sequence

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.events import JobTerminalEvent
from airflow_nextpdf_stream.relay.delivery import EventRejectedError, SinkDownError, Verdict


class FunctionSink:
    """Returning confirms the event, ``EventRejectedError`` parks it, and any other exception means "down"."""

    batch_size = 1

    def __init__(self, function: Callable[[JobTerminalEvent], object], *, concurrency: int = 1) -> None:
        if not callable(function) or concurrency < 1:
            raise SettingsError("a sink is a Sink or a function of one event, with a concurrency of 1 or more")
        self._function = function
        self.concurrency = concurrency

    def send(self, events: Sequence[JobTerminalEvent]) -> list[Verdict]:
        [event] = events
        try:
            result = self._function(event)
        except (EventRejectedError, SinkDownError) as verdict:
            return [verdict]
        except Exception as error:
            raise SinkDownError(f"the sink function raised {type(error).__name__}: {error}") from error
        # Its body has not run, so taking the return for a confirmation would lose the event.
        if inspect.iscoroutine(result) or inspect.isgenerator(result):
            result.close()
            raise SettingsError("the sink function is async or a generator; give one that sends before it returns")
        return [None]
