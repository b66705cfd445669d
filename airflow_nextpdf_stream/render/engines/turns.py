"""How a worker takes its jobs through their stages: quick ones in turns, and any other by itself."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextvars import Context, copy_context
from mmap import mmap

from airflow_nextpdf_stream.render.engines.channel import GATHER_BYTES, GATHER_SECONDS
from airflow_nextpdf_stream.render.engines.packed import PackedRequest, PackedResult
from airflow_nextpdf_stream.render.renderer import Renderer
from airflow_nextpdf_stream.render.stages import Stages

_MEMORY_FOR_A_BYTE = 2048
"""The jobs that are under way at once have about one byte of data for so many bytes of the worker's memory limit."""
_LARGE_PDF_BYTES = 2**18

_Begun = deque[tuple[int, Context, Stages[PackedResult]]]


def rendered(
    requests: Sequence[PackedRequest], renderer: Renderer, progress: mmap, memory_bytes: int
) -> Iterator[dict[int, PackedResult]]:
    """Render the requests, and give their results by position, a few at a time.

    Each stage notes its job's position in ``progress``, which tells the pool what a dead worker was on.
    """
    begun, size = _Begun(), 0
    for position, request in enumerate(requests):
        begun.append((position, copy_context(), request.stages(renderer)))
        size += len(request.manifest)
        if size * _MEMORY_FOR_A_BYTE >= memory_bytes or request is requests[-1]:
            while begun:
                yield _some_results(begun, progress)
            size = 0


def _some_results(begun: _Begun, progress: mmap) -> dict[int, PackedResult]:
    """Take turns until results are due. The job that is under way then goes on alone, so its time limit is its own."""
    results: dict[int, PackedResult] = {}
    room, due = GATHER_BYTES, time.monotonic() + GATHER_SECONDS
    while begun:
        position, context, stages = begun[0]
        progress[0] = position
        try:
            if context.run(next, stages) < _LARGE_PDF_BYTES and time.monotonic() < due:
                begun.rotate(-1)
        except StopIteration as end:
            begun.popleft()
            results[position] = end.value
            room -= len(end.value.result.pdf)
            if room <= 0 or time.monotonic() >= due:
                break
    return results
