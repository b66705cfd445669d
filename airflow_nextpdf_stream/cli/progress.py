"""The progress bar of ``run``."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_nextpdf_stream.core.summary import ProcessingSummary


@contextmanager
def progress_bar(expected: int | None) -> Iterator[Callable[[ProcessingSummary], None] | None]:
    """A probe that draws on a terminal. With no ``expected`` number of jobs, the bar has no end."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

    started = time.monotonic()
    columns = (
        BarColumn(20),
        TaskProgressColumn(),
        TimeRemainingColumn() if expected else TimeElapsedColumn(),
        "{task.description}",
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=expected)
        yield lambda summary: bar.update(
            task, completed=summary.source_read, description=summary.progress(time.monotonic() - started)
        )
