"""The relay's view of the state store."""

from collections.abc import Sequence
from typing import Protocol

from airflow_nextpdf_stream.core.events import JobTerminalEvent

DEFAULT_CONSUMER = "default"


class Outbox(Protocol):
    """Events are pending until they are delivered or parked. Every method may raise ``StateError``."""

    def pending(self, limit: int, run_id_prefix: str = "") -> list[JobTerminalEvent]:
        """The oldest pending events."""

    def claims(self, limit: int, run_id_prefix: str = "") -> list[tuple[JobTerminalEvent, str | None]]:
        """The same, each with the relay that has claimed it, if any."""

    def claim(self, event_ids: Sequence[str], relay: str, over: Sequence[str] = ()) -> bool:
        """Tell other relays that this one is sending these events, unless one that is not ``over`` has any of them.

        A claim is no lease: the events stay pending, and any relay may take them over.
        """

    def release(self, event_ids: Sequence[str], relay: str) -> None: ...

    def mark_delivered(self, event_ids: Sequence[str]) -> None: ...

    def park(self, event_id: str, reason: str) -> None:
        """Set a pending event aside, so that it blocks no other."""

    def requeue(self, event_ids: Sequence[str] | None = None, run_id_prefix: str = "") -> int:
        """Make parked events pending again (None: all of them), and return how many."""
