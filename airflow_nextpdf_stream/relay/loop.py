"""The delivery loop: read pending events, send them, and record what the sink confirmed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import msgspec

from airflow_nextpdf_stream.core.clock import Clock, RetryPolicy, SystemClock
from airflow_nextpdf_stream.core.errors import SettingsError, StateError
from airflow_nextpdf_stream.core.events import JobTerminalEvent, timestamp
from airflow_nextpdf_stream.core.outbox import Outbox
from airflow_nextpdf_stream.core.summary import one_line
from airflow_nextpdf_stream.relay.claims import Claims, subject
from airflow_nextpdf_stream.relay.delivery import EventDeferredError, EventRejectedError, Sink, SinkDownError
from airflow_nextpdf_stream.relay.dispatch import POLL_SECONDS, Dispatcher
from airflow_nextpdf_stream.relay.functions import FunctionSink

log = logging.getLogger(__name__)

RECORD_SECONDS = 1
"""How often confirmations are written down. A relay that is killed sends about this much again."""
PATIENCE_SECONDS = 10
"""A sink that has taken nothing for this long is down, even with attempts left."""
MAX_RETRY_AFTER_SECONDS = 30
"""A sink that asks for a longer pause is left to the next relay run."""

_FRUITLESS_TRIES = 3
"""Of other events, before a sink that keeps failing one is taken to be down."""
_SURE_REJECTIONS = 10
"""With no event confirmed, fewer than this are still believed if the sink leaves no doubt about them."""
_LOGGED = 10
_MOST_REJECTIONS = 5000
"""With no event confirmed, a sink that has rejected this many is not asked about the rest."""

_RETRIES = RetryPolicy(max_attempts=4, base_delay_ms=250)


class RelaySummary(msgspec.Struct, frozen=True):
    delivered: int = 0
    parked: int = 0

    def __str__(self) -> str:
        return f"relay: delivered={self.delivered} parked={self.parked}"


@dataclass
class _Doubts:
    """Events that did not get through. Only one that does shows that the fault is theirs, not the sink's."""

    rejected: list[tuple[JobTerminalEvent, EventRejectedError]] = field(default_factory=list)
    suspects: list[tuple[JobTerminalEvent, SinkDownError]] = field(default_factory=list)
    convicted: list[JobTerminalEvent] = field(default_factory=list)
    """Suspects after which the sink has confirmed another event."""
    deferred: list[tuple[JobTerminalEvent, EventDeferredError]] = field(default_factory=list)
    last_confirmed: JobTerminalEvent | None = None
    has_convicted: bool = False
    fruitless: int = 0

    def confirmed(self, event: JobTerminalEvent) -> None:
        self.last_confirmed, self.fruitless = event, 0
        if self.suspects:
            self.has_convicted = True
            self.convicted += [event for event, _ in self.suspects]
            self.suspects.clear()

    @property
    def failing(self) -> list[JobTerminalEvent]:
        return [*self.convicted, *(event for event, _ in (*self.suspects, *self.deferred))]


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
        self._record_seconds = getattr(self._sink, "record_seconds", RECORD_SECONDS)
        self._run_id_prefix = run_id_prefix
        self._include_error_messages = include_error_messages
        self._scrub = scrub
        self._clock = clock or SystemClock()
        self._retry_policy = retry_policy
        self._delivered = self._parked = 0
        self._doubts = _Doubts()

    @property
    def summary(self) -> RelaySummary:
        """What the last ``drain`` has recorded, also if it raised."""
        return RelaySummary(self._delivered, self._parked)

    def drain(self, should_stop: Callable[[], bool] = lambda: False) -> RelaySummary:
        """Ship what is pending now, unless told to stop. Raises ``SinkDownError`` after recording what got through."""
        self._delivered = self._parked = 0
        self._doubts = doubts = _Doubts()
        started = timestamp(self._clock.now())
        claims = Claims(self._outbox, self._run_id_prefix, self._clock, should_stop)
        page: list[JobTerminalEvent] = []

        def aside() -> list[JobTerminalEvent]:
            return [*doubts.failing, *(event for event, _ in doubts.rejected)]

        try:
            with closing(Dispatcher(self._sink, should_stop)) as dispatcher:
                while len(doubts.rejected) < _MOST_REJECTIONS and (
                    (page := claims.next_page(aside(), set(map(subject, doubts.failing))))
                    or self._still_takes_events(dispatcher)
                ):
                    for wave in _waves(page):
                        behind = set(map(subject, doubts.failing))
                        wave = [self._outgoing(event) for event in wave if subject(event) not in behind]
                        self._deliver(wave, dispatcher, should_stop)
                    self._park_convicted(dispatcher, should_stop)
                    # Producers may never stop, so end on reaching what they added meanwhile. The upper bound keeps a
                    # producer whose clock is ahead from cutting the drain short.
                    if page and started < page[0].occurred_at <= timestamp(self._clock.now()):
                        break
            if not should_stop():
                self._conclude()
        finally:
            getattr(self._sink, "hang_up", lambda: None)()
            with suppress(StateError):
                claims.release([*page, *aside()])
        return self.summary

    def _deliver(self, events: list[JobTerminalEvent], dispatcher: Dispatcher, should_stop: Callable[[], bool]) -> None:
        """Send until each event is confirmed or set aside. The attempts that count are those of the oldest one."""
        doubts, failures, last_progress = self._doubts, 0, self._clock.now()
        while events and not should_stop():
            before = events
            events, outages = self._attempt(events, dispatcher)
            if not outages or should_stop():
                return
            outage = max(outages.values(), key=lambda it: (it.lasting, it.retry_after))
            failures = failures + 1 if events[0] is before[0] else 1
            if len(events) < len(before):
                last_progress = self._clock.now()
            is_silent = (self._clock.now() - last_progress).total_seconds() > PATIENCE_SECONDS
            is_spent = failures >= self._retry_policy.max_attempts or is_silent
            if outage.lasting or outage.retry_after > MAX_RETRY_AFTER_SECONDS or (is_spent and outage.retry_after):
                raise self._down(outage)
            # The order is kept through a short outage, unless some event has been found to fail by itself.
            if outage.retry_after or not (is_spent or doubts.suspects or doubts.has_convicted):
                self._pause(max(outage.retry_after, self._retry_policy.delay_after(failures)), should_stop)
                continue
            doubts.suspects += [(event, outages[event.event_id]) for event in events if event.event_id in outages]
            doubts.fruitless += 1
            if doubts.fruitless > (1 if is_silent else _FRUITLESS_TRIES):
                raise self._down(outage)
            events = [event for event in events if event.event_id not in outages]
            if doubts.fruitless > 1:  # Events that fail alike often lie together.
                events = events[-1:] + events[:-1]

    def _attempt(
        self, events: list[JobTerminalEvent], dispatcher: Dispatcher
    ) -> tuple[list[JobTerminalEvent], dict[str, SinkDownError]]:
        """The events that are still open afterwards, and the reasons of those that failed."""
        still_open = {event.event_id: event for event in events}
        outages: dict[str, SinkDownError] = {}
        confirmed: list[str] = []
        recorded_at = self._clock.now()
        try:
            for event, verdict in dispatcher.send(events):
                if isinstance(verdict, SinkDownError):
                    outages[event.event_id] = verdict
                    continue
                del still_open[event.event_id]
                if isinstance(verdict, EventDeferredError):
                    self._doubts.deferred.append((event, verdict))
                elif isinstance(verdict, EventRejectedError) and verdict.certain:
                    self._park(event, str(verdict))
                elif isinstance(verdict, EventRejectedError):
                    self._doubts.rejected.append((event, verdict))
                else:
                    confirmed.append(event.event_id)
                    self._doubts.confirmed(event)
                if self._doubts.last_confirmed and self._doubts.rejected:
                    self._park_rejected()
                if (self._clock.now() - recorded_at).total_seconds() >= self._record_seconds:
                    self._record(confirmed)
                    recorded_at = self._clock.now()
        finally:
            self._record(confirmed)
        return list(still_open.values()), outages

    def _still_takes_events(self, dispatcher: Dispatcher) -> bool:
        """When only suspects are left, the last event that got through is sent again, to tell whose fault it is."""
        if self._doubts.suspects and (known_good := self._doubts.last_confirmed):
            for event, verdict in dispatcher.send([known_good]):
                if verdict is None:
                    self._doubts.confirmed(event)
            return not self._doubts.suspects
        return False

    def _park_convicted(self, dispatcher: Dispatcher, should_stop: Callable[[], bool]) -> None:
        """They have their remaining tries, since the sink may only have come back."""
        doubts = self._doubts
        reasons: dict[str, SinkDownError] = {}
        for attempt in range(1, self._retry_policy.max_attempts):
            if doubts.convicted and attempt > 1:
                self._pause(self._retry_policy.delay_after(attempt - 1), should_stop)
            for event in list(doubts.convicted):
                still_open, outages = self._attempt([event], dispatcher)
                reasons |= outages
                if should_stop() or any(outage.lasting or outage.retry_after for outage in outages.values()):
                    return
                if not still_open:
                    doubts.convicted.remove(event)
        while doubts.convicted:
            event = doubts.convicted.pop()
            self._park(event, f"{reasons.get(event.event_id, 'it failed')}, each time, while other events got through")

    def _conclude(self) -> None:
        """Nothing is left that could show the sink to work."""
        doubts = self._doubts
        if len(doubts.rejected) < _SURE_REJECTIONS and not any(verdict.doubtful for _, verdict in doubts.rejected):
            self._park_rejected()
        if doubts.suspects:
            raise self._down(doubts.suspects[0][1])
        if doubts.deferred:
            raise self._down(SinkDownError(str(doubts.deferred[0][1])))
        if doubts.convicted:
            raise self._down(SinkDownError("the sink stopped taking events"))
        if doubts.rejected:
            problem = f"{doubts.rejected[0][1]} to every event, so none is parked; check the secret and the consumer"
            raise self._down(SinkDownError(problem, lasting=True))

    def _down(self, outage: SinkDownError) -> SinkDownError:
        first = [*self._doubts.failing, *(event for event, _ in self._doubts.rejected)][:1]
        named = "".join(f" The first that failed is {event.event_id}." for event in first)
        error = SinkDownError(
            f"{outage}.{named} {self._delivered} events were delivered and the others stay pending for the next relay",
            retry_after=outage.retry_after,
            lasting=outage.lasting,
        )
        error.__cause__ = outage.__cause__
        return error

    def _park_rejected(self) -> None:
        while self._doubts.rejected:
            event, verdict = self._doubts.rejected.pop(0)
            self._park(event, str(verdict) or "the sink rejected the event")

    def _park(self, event: JobTerminalEvent, reason: str) -> None:
        self._outbox.park(event.event_id, reason)
        self._parked += 1
        if self._parked <= _LOGGED:
            log.warning("Parked %s: %s", one_line(event.event_id), one_line(reason))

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
        if subject(event) in wave:
            yield list(wave.values())
            wave = {}
        wave[subject(event)] = event
    if wave:
        yield list(wave.values())
