"""A worker process: ``python -m airflow_nextpdf_stream.render.engines.worker SOCKET PROGRESS PARENT``."""

import gc
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from itertools import takewhile
from mmap import mmap
from typing import cast

from airflow_nextpdf_stream.render.engines.channel import Channel
from airflow_nextpdf_stream.render.engines.forking import fork_workers, is_safe_to_fork, open_files
from airflow_nextpdf_stream.render.engines.lifetime import die_with
from airflow_nextpdf_stream.render.engines.packed import PackedRequest
from airflow_nextpdf_stream.render.engines.turns import rendered
from airflow_nextpdf_stream.render.renderer import Renderer
from airflow_nextpdf_stream.render.settings import RenderSettings

_ORDER = cast(type[list[PackedRequest] | str], list[PackedRequest] | str)
"""Jobs to render, or the name of a module to import before becoming the forker."""
_USUALLY_NEEDED = (
    "airflow_nextpdf_stream.render.layout.template",
    "babel.dates",
    "pymupdf_fonts.NotoSans_Regular",
    "pymupdf_fonts.NotoSans_Bold",
    "airflow_nextpdf_stream.render.pdf.images",
)
"""A worker imports these while it waits for its first work."""
_COLLECT_AT, _COLLECT_AMONG_JOBS_AT = 20_000, 100_000
"""Rendering makes many objects and few cycles. The collector has least to look at when no job is under way."""


def serve(descriptor: int, progress_file: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Or it would end with a traceback.
    die_with(parent)
    gc.set_threshold(_COLLECT_AT)
    channel, progress = _connected(descriptor, progress_file)
    files = open_files()
    for module in takewhile(lambda _: channel.is_quiet(), _USUALLY_NEEDED):
        import_module(module)
    with suppress(EOFError, ConnectionError):
        settings, memory_bytes = channel.receive(tuple[RenderSettings, int])
        # A lower hard limit stands. macOS accepts this limit and does not enforce it.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
        renderer = Renderer(settings)
        channel.send(True)
        while True:
            order = channel.receive(_ORDER)
            if isinstance(order, list):
                gc.set_threshold(_COLLECT_AMONG_JOBS_AT)
                for results in rendered(order, renderer, progress, memory_bytes):
                    channel.send(results)
                gc.set_threshold(_COLLECT_AT)
                continue
            with suppress(Exception):  # The job that needs the module will say what is wrong with it.
                import_module(order)
            if is_safe_to_fork(files):
                progress.close()
                descriptors = fork_workers(channel, parent)
                channel.close()
                channel, progress = _connected(*descriptors)
            else:
                channel.send(False)


def _connected(descriptor: int, progress_file: int) -> tuple[Channel, mmap]:
    # A program that a template starts must not keep the channel open after this process has died.
    os.set_inheritable(descriptor, False)
    with open(progress_file, "rb+") as file:
        return Channel(socket.socket(fileno=descriptor)), mmap(file.fileno(), 1)


if __name__ == "__main__":
    try:
        serve(*map(int, sys.argv[1:]))
    except MemoryError:  # On a job's way in or out. The pool fails that job, as it does whenever a worker dies.
        sys.exit("a render worker ran out of memory")
