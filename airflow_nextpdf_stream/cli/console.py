"""What the commands share: their exit statuses, printing, and opening the state."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

from airflow_nextpdf_stream.cli import importing, signals
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.manifest import encode_json
from airflow_nextpdf_stream.core.summary import one_line
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.objects.shelves import Shelves
from airflow_nextpdf_stream.sources.json_rows import json_object
from airflow_nextpdf_stream.sources.rows import pairs

if TYPE_CHECKING:
    from airflow_nextpdf_stream.state.sql.store import Ledger


class Exit(IntEnum):
    STOPPED = signals.STOPPED
    USAGE = 2
    DIFFERENCES = 3


def say(text: object) -> None:
    print(one_line(str(text)))


def say_json(value: object) -> None:
    sys.stdout.buffer.write(encode_json(value) + b"\n")


def complain(text: object) -> None:
    print(one_line(str(text)), file=sys.stderr)


def conditions(texts: tuple[str, ...]) -> dict[str, str]:
    return pairs("--where customer=1001", list(texts))


def shelves(upload_args: str) -> Shelves:
    return Shelves(sdk_client, json_object(upload_args, "--upload-args"))


def open_ledger(location: str, *, create: bool = True, for_copy: bool = False) -> "Ledger":
    """Importing SQLAlchemy takes as long as starting a worker, so it waits until here."""
    with importing():
        from airflow_nextpdf_stream.state.opening import open_state

    return open_state(location, create=create, clients=sdk_client, for_copy=for_copy)


@contextmanager
def existing_state(location: str, run_id: str | None = None) -> Iterator["Ledger"]:
    """A mistyped location or run id is an error, not an empty report."""
    with open_ledger(location, create=False) as state:
        if run_id is not None and run_id not in state.run_ids():
            raise SettingsError(f"{state} has no run {run_id!r}; 'nextpdf-stream status' lists its runs")
        yield state
