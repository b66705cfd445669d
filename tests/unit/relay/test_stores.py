from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from airflow_nextpdf_stream.core.config import StreamProcessorConfig
from airflow_nextpdf_stream.core.ports import RenderEngine
from airflow_nextpdf_stream.core.processor import DocumentJobStreamProcessor
from airflow_nextpdf_stream.relay.loop import Relay, RelaySummary
from airflow_nextpdf_stream.relay.webhook import WebhookSink
from airflow_nextpdf_stream.sources import read_source
from airflow_nextpdf_stream.state.sql.database import DatabaseStateStore
from airflow_nextpdf_stream.storage.committer import ObjectStorageCommitter
from airflow_nextpdf_stream.storage.memory import NullObjectStorageClient
from tests.support.webhook import SECRET, webhook_receiver


class NoEngine(RenderEngine):
    def render_batch(self, requests):
        assert not requests
        return []


def dead_letter(state, count):
    committer = ObjectStorageCommitter(NullObjectStorageClient(), "s3")
    config = StreamProcessorConfig(run_id="nightly", crash_safe=False)
    DocumentJobStreamProcessor(NoEngine(), committer, state).process(read_source(["no job"] * count), config)


@pytest.fixture
def state(tmp_path):
    with closing(DatabaseStateStore(tmp_path / "state.db")) as state:
        dead_letter(state, 50)
        yield state


def test_two_relays_at_once_deliver_every_event(state):
    with webhook_receiver() as receiver, ThreadPoolExecutor(2) as pool:
        list(pool.map(Relay.drain, [Relay(state, WebhookSink(receiver.url, SECRET)) for _ in range(2)]))
    assert {event["sourceOffset"] for event in receiver.events} == set(range(1, 51))
    assert state.pending(1) == []


def test_a_parked_event_is_sent_after_it_is_requeued(state):
    with webhook_receiver(lambda event: 422 if event["sourceOffset"] == 7 else 204) as receiver:
        relay = Relay(state, WebhookSink(receiver.url, SECRET))
        assert relay.drain() == RelaySummary(49, 1)
        receiver.script = lambda event: 204
        assert relay.drain() == RelaySummary(0, 0)
        state.requeue()
        assert relay.drain() == RelaySummary(1, 0)
