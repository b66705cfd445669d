"""Events a second to a loopback webhook that takes 20 ms to answer: ``python -m tests.benchmarks.webhook``."""

import asyncio
import re
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from airflow_nextpdf_stream.relay.loop import Relay
from airflow_nextpdf_stream.relay.webhook import WebhookSink
from tests.support.cloud_settings import isolate
from tests.support.outbox import FakeOutbox, events
from tests.support.servers import free_port, listens, running
from tests.support.webhook import SECRET

ANSWER_SECONDS = 0.02


class Measurement(NamedTuple):
    events_per_second: float
    cpu_ms_per_event: float


@contextmanager
def slow_receiver():
    """Yields its URL. It has a process of its own and does the least it can, so that the relay is what is measured."""
    port = free_port()
    command = [sys.executable, "-m", "tests.benchmarks.webhook", str(port)]
    with running(command, lambda: listens(port), cwd=Path(__file__).parents[2]):
        yield f"http://127.0.0.1:{port}/events"


def measure(outbox=None):
    """Drain an outbox, by default one of 10,000 events in memory."""
    outbox = FakeOutbox(events(10_000)) if outbox is None else outbox
    with slow_receiver() as url:
        relay = Relay(outbox, WebhookSink(url, SECRET))
        wall, cpu = time.perf_counter(), time.process_time()
        delivered = relay.drain().delivered
        return Measurement(delivered / (time.perf_counter() - wall), (time.process_time() - cpu) * 1000 / delivered)


async def _answer(reader, writer):
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            await asyncio.sleep(ANSWER_SECONDS)
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")


async def _serve(port):
    server = await asyncio.start_server(_answer, "127.0.0.1", port, backlog=512)
    await server.serve_forever()


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(_serve(int(sys.argv[1])))
    else:
        isolate()
        result = measure()
        print(f"{result.events_per_second:,.0f} events a second, {result.cpu_ms_per_event:.2f} CPU-ms an event")
