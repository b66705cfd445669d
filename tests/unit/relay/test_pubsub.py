import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud.pubsub_v1 import PublisherClient
from google.pubsub_v1.types import PublishRequest, PublishResponse

from airflow_nextpdf_stream.relay.delivery import SinkDownError, event_hash
from airflow_nextpdf_stream.relay.loop import Relay, RelaySummary
from airflow_nextpdf_stream.relay.pubsub import PubSubSink
from airflow_nextpdf_stream.relay.sinks import sink_for
from tests.support.outbox import FakeOutbox, InstantClock, event, events, ids

TOPIC = "projects/dummy-project/topics/documents"


class Service:
    """Pub/Sub's Publish call. It meets the next requests with ``faults``: a status, or "hang"."""

    def __init__(self):
        self.requests, self.faults, self.stopped = [], [], threading.Event()

    def publish(self, request, context):
        fault = self.faults.pop() if self.faults else None
        if fault == "hang":
            self.stopped.wait()
        if fault or request.topic != TOPIC:
            context.abort(fault if isinstance(fault, grpc.StatusCode) else grpc.StatusCode.NOT_FOUND, "refused")
        self.requests.append(request)
        return PublishResponse(message_ids=["id"] * len(request.messages))

    @property
    def messages(self):
        return [message for request in self.requests for message in request.messages]


@pytest.fixture
def service(monkeypatch):
    service = Service()
    call = grpc.unary_unary_rpc_method_handler(service.publish, PublishRequest.deserialize, PublishResponse.serialize)
    with ThreadPoolExecutor(8) as pool:
        server = grpc.server(
            pool, [grpc.method_handlers_generic_handler("google.pubsub.v1.Publisher", {"Publish": call})]
        )
        monkeypatch.setenv("PUBSUB_EMULATOR_HOST", f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
        server.start()
        with PublisherClient(credentials=AnonymousCredentials()) as service.publisher:
            yield service
        service.stopped.set()
        server.stop(0).wait()


def drain(outbox, sink):
    return Relay(outbox, sink, clock=InstantClock()).drain()


def test_events_are_published_in_batches(service):
    sink = sink_for(TOPIC, secret=None, clients={"pubsub": service.publisher}.get)
    assert drain(FakeOutbox(events(300)), sink) == RelaySummary(300, 0)
    sent = {json.loads(message.data)["eventId"]: dict(message.attributes) for message in service.messages}
    assert sent == {name: {"status": "committed", "eventHash": event_hash(name)} for name in ids(events(300))}
    assert len(service.requests) < 150


def test_a_passing_fault_is_ridden_out(service):
    service.faults = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED]
    assert drain(FakeOutbox(events(5)), PubSubSink(service.publisher, TOPIC)).delivered == 5
    assert len(service.messages) == 5


def test_a_missing_topic_parks_nothing(service):
    outbox = FakeOutbox(events(5))
    with pytest.raises(SinkDownError, match=r"NotFound.*check its name"):
        drain(outbox, PubSubSink(service.publisher, TOPIC + "-typo"))
    assert len(outbox.waiting) == 5


def test_no_answer_is_down(service):
    service.faults = ["hang"] * 4
    outbox = FakeOutbox(events(1))
    with pytest.raises(SinkDownError):
        drain(outbox, PubSubSink(service.publisher, TOPIC, timeout=0.1))
    assert outbox.delivered == []


def test_an_event_that_is_too_large_is_parked(service):
    outbox = FakeOutbox([event(1, job_id="x" * 10**7), event(2)])
    assert drain(outbox, PubSubSink(service.publisher, TOPIC)) == RelaySummary(1, 1)
