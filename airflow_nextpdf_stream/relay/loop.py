"""The delivery loop: read pending events, send them, and record what the sink confirmed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import msgspec

from airflow_nextpdf_stream.core.clock import Clock, RetryPolicy, SystemClock
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.events import JobTerminalEvent, timestamp
from airflow_nextpdf_stream.core.outbox import Outbox
from airflow_nextpdf_stream.relay.delivery import EventRejectedError, Sink, SinkDownError
from airflow_nextpdf_stream.relay.dispatch import POLL_SECONDS, Dispatcher
from airflow_nextpdf_stream.relay.functions import FunctionSink

PAGE_EVENTS = 1000
RECORD_SECONDS = 1
"""How often confirmations are written down. A relay that is killed sends about this much again."""
PATIENCE_SECONDS = 10
"""A sink that has taken nothing for this long is down, even with attempts left."""
MAX_RETRY_AFTER_SECONDS = 30
"""A sink that asks for a longer pause is left to the next relay run."""

_RETRIES = RetryPolicy(max_attempts=4, base_delay_ms=250)


class RelaySummary(msgspec.Struct, frozen=True):
    delivered: int = 0
    parked: int = 0

    def __str__(self) -> str:
        return f"relay: delivered={self.delivered} parked={self.parked}"


class Relay:
    """Ships pending events to a sink or a function, oldest first and at least once.

    ``scrub`` is given each event and returns the one to send. It cannot change the event's id.
    """

    def __init__(
        self,
        outbox: Outbox,
        sink: Sink | Callable[[JobTerminalEvent], object],
        *,
        run_id_prefix: str = "",
        include_error_messages: bool = False,
        scrub: Callable[[JobTerminalEvent], JobTerminalEvent] | None = None,
        clock: Clock | None = None,
        retry_policy: RetryPolicy = _RETRIES,
    ) -> None:
        self._outbox = outbox
        self._sink = sink if isinstance(sink, Sink) else FunctionSink(sink)
        self._run_id_prefix = run_id_prefix
        self._include_error_messages = include_error_messages
        self._scrub = scrub
        self._clock = clock or SystemClock()
        self._retry_policy = retry_policy
        self._delivered = self._parked = 0

    @property
    def summary(self) -> RelaySummary:
        """What the last ``drain`` has recorded, also if it raised."""
        return RelaySummary(self._delivered, self._parked)

    def drain(self, should_stop: Callable[[], bool] = lambda: False) -> RelaySummary:
        """Ship what is pending now, unless told to stop. Raises ``SinkDownError`` after recording what got through."""
        self._delivered = self._parked = 0
        started = timestamp(self._clock.now())
        with closing(Dispatcher(self._sink, should_stop)) as dispatcher:
            while not should_stop():
                page = self._outbox.pending(PAGE_EVENTS, self._run_id_prefix)
                for wave in _waves(page):
                    self._deliver([self._outgoing(event) for event in wave], dispatcher, should_stop)
                # Producers may never stop, so end on reaching what they added meanwhile. The upper bound keeps a
                # producer whose clock is ahead from cutting the drain short.
                if len(page) < PAGE_EVENTS or started < page[0].occurred_at <= timestamp(self._clock.now()):
                    break
        return self.summary

    def _deliver(self, events: list[JobTerminalEvent], dispatcher: Dispatcher, should_stop: Callable[[], bool]) -> None:
        """Send until each event is confirmed or parked. The attempts that count are those of the oldest one."""
        failures, last_progress = 0, self._clock.now()
        while not should_stop():
            before = events
            events, outage = self._attempt(events, dispatcher)
            if outage is None or should_stop():
                return
            failures = failures + 1 if events[0] is before[0] else 1
            if len(events) < len(before):
                last_progress = self._clock.now()
            if (
                outage.lasting
                or outage.retry_after > MAX_RETRY_AFTER_SECONDS
                or failures >= self._retry_policy.max_attempts
                or (self._clock.now() - last_progress).total_seconds() > PATIENCE_SECONDS
            ):
                raise SinkDownError(
                    f"{outage}. {self._delivered} events were delivered and the others stay pending for the next relay",
                    retry_after=outage.retry_after,
                    lasting=outage.lasting,
                ) from outage.__cause__
            self._pause(max(outage.retry_after, self._retry_policy.delay_after(failures)), should_stop)

    def _attempt(
        self, events: list[JobTerminalEvent], dispatcher: Dispatcher
    ) -> tuple[list[JobTerminalEvent], SinkDownError | None]:
        """The events that are still open afterwards, and the gravest reason."""
        still_open = {event.event_id: event for event in events}
        outages: list[SinkDownError] = []
        confirmed: list[str] = []
        recorded_at = self._clock.now()
        try:
            for event, verdict in dispatcher.send(events):
                if isinstance(verdict, SinkDownError):
                    outages.append(verdict)
                    continue
                del still_open[event.event_id]
                if isinstance(verdict, EventRejectedError):
                    self._outbox.park(event.event_id, str(verdict) or "the sink rejected the event")
                    self._parked += 1
                else:
                    confirmed.append(event.event_id)
                if (self._clock.now() - recorded_at).total_seconds() >= RECORD_SECONDS:
                    self._record(confirmed)
                    recorded_at = self._clock.now()
        finally:
            self._record(confirmed)
        return list(still_open.values()), max(outages, key=lambda it: (it.lasting, it.retry_after), default=None)

    def _record(self, confirmed: list[str]) -> None:
        if event_ids := confirmed.copy():
            confirmed.clear()
            self._outbox.mark_delivered(event_ids)
            self._delivered += len(event_ids)

    def _outgoing(self, event: JobTerminalEvent) -> JobTerminalEvent:
        if event.error_message is not None and not self._include_error_messages:
            event = msgspec.structs.replace(event, error_message=None)
        if self._scrub is None:
            return event
        scrubbed = self._scrub(event)
        if not isinstance(scrubbed, JobTerminalEvent) or scrubbed.event_id != event.event_id:
            raise SettingsError("scrub must return an event with the same id; use msgspec.structs.replace(event, ...)")
        return scrubbed

    def _pause(self, seconds: float, should_stop: Callable[[], bool]) -> None:
        while seconds > 0 and not should_stop():
            self._clock.sleep(min(seconds, POLL_SECONDS))
            seconds -= POLL_SECONDS


def _waves(events: Sequence[JobTerminalEvent]) -> Iterator[list[JobTerminalEvent]]:
    """Stretches in which no output comes twice, so that no revision can overtake the one before it."""
    wave: dict[str, JobTerminalEvent] = {}
    for event in events:
        subject = event.receipt.uri if event.receipt else event.event_id
        if subject in wave:
            yield list(wave.values())
            wave = {}
        wave[subject] = event
    if wave:
        yield list(wave.values())
