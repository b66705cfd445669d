"""What the command and the operator share of a relay: its consumer, and its mail."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from airflow_nextpdf_stream.core.clock import parse_moment

if TYPE_CHECKING:
    from airflow_nextpdf_stream.relay.mail import MailSink
    from airflow_nextpdf_stream.state.sql.store import Ledger


def is_mail(target: object) -> bool:
    return isinstance(target, str) and target.lower().startswith(("smtp://", "smtps://"))


def since_of(text: object) -> datetime | Literal["all"] | None:
    return None if not text else "all" if str(text).strip().lower() == "all" else parse_moment(str(text))


def send_samples(ledger: "Ledger", sink: "MailSink", to: str, run_id_prefix: str) -> int:
    """Of the latest runs. Nothing is marked."""
    runs = [run_id for run_id in reversed(ledger.run_ids()) if run_id.startswith(run_id_prefix)]
    return sink.send_samples((entry.event for run_id in runs for entry in ledger.events(run_id)), to)
