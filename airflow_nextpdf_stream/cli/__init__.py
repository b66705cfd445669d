"""The ``nextpdf-stream`` command. This module prepares the process, and ``commands.py`` does the rest."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from airflow_nextpdf_stream.cli.signals import ending_on_signals, unwinding_on_signals

_RENDERING = {"run", "check", "preview"}


def main() -> None:
    gc.set_threshold(20_000)  # A run makes many short-lived objects and few cycles.
    # Python has None for a stream that was closed when it started.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    try:
        with unwinding_on_signals(), ExitStack() as stack:
            with importing():
                if _RENDERING.intersection(sys.argv[1:2]):
                    from airflow_nextpdf_stream.render.engines.spawning import early_worker

                    stack.enter_context(early_worker())
                from airflow_nextpdf_stream.cli.commands import run_command
            run_command()
    finally:
        gc.freeze()  # Or the interpreter takes a fifth of a second to end, on collecting its modules.


@contextmanager
def importing() -> Iterator[None]:
    """For large imports, which come before any work. The garbage collector skips their objects, since those last."""
    gc.disable()
    try:
        with ending_on_signals():
            yield
    finally:
        gc.freeze()
        gc.enable()
