"""How Ctrl-C and SIGTERM end a command. This imports little, so that it can be in place before anything else."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

STOPPED = 1
"""The exit status."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def ending_on_signals() -> AbstractContextManager[None]:
    """End the process at once. This is for imports, which may print an interrupt, swallow it or raise another error."""
    return _handled_by(lambda *_: os._exit(STOPPED))


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Raise ``KeyboardInterrupt``, so that what is open is closed, and then exit without a traceback."""
    try:
        with _handled_by(signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        raise SystemExit(STOPPED) from None


def stopping_on_signals(stop: Callable[[], object]) -> AbstractContextManager[None]:
    """The first Ctrl-C or SIGTERM asks for a clean stop. A second one kills, which is safe too."""

    def handle(*_: object) -> None:
        stop()
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    return _handled_by(handle)


@contextmanager
def _handled_by(handle: Callable[..., object]) -> Iterator[None]:
    before = [signal.signal(number, handle) for number in _SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)
