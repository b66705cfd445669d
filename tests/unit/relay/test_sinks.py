import json
from contextlib import closing

import pytest

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.relay.aws import SnsSink, SqsSink
from airflow_nextpdf_stream.relay.delivery import SinkDownError, event_hash
from airflow_nextpdf_stream.relay.folder import FilesystemOutboxEmitter
from airflow_nextpdf_stream.relay.loop import Relay
from airflow_nextpdf_stream.relay.pubsub import PubSubSink
from airflow_nextpdf_stream.relay.sinks import aws_region, sink_for
from airflow_nextpdf_stream.relay.webhook import WebhookSink
from tests.support.outbox import FakeOutbox, event, events
from tests.support.servers import aws_client
from tests.support.webhook import SECRET


@pytest.mark.parametrize(
    ("target", "kind", "region"),
    [
        ("https://example.invalid/hooks?key=1", WebhookSink, None),
        ("https://example.invalid/123456789012/events", WebhookSink, None),
        ("https://sqs.eu-west-1.amazonaws.com/123456789012/events.fifo", SqsSink, "eu-west-1"),
        ("https://vpce-1-a.sqs.us-gov-west-1.vpce.amazonaws.com/123456789012/events", SqsSink, "us-gov-west-1"),
        ("https://queue.amazonaws.com/123456789012/my-queue-1.fifo", SqsSink, None),
        ("arn:aws:sns:ap-southeast-2:123456789012:events", SnsSink, "ap-southeast-2"),
        ("projects/p/topics/events", PubSubSink, None),
        (".", FilesystemOutboxEmitter, None),
        ("file:///", FilesystemOutboxEmitter, None),
    ],
)
def test_the_targets_form_picks_the_sink(target, kind, region):
    with closing(aws_client("sqs", "http://127.0.0.1:9")) as client:
        assert type(sink_for(target, secret=SECRET, clients=lambda name: client)) is kind
    assert aws_region(target) == region


@pytest.mark.parametrize("target", ["", "amqp://ana:hidden@host/queue", "arn:aws:sqs:us-east-1:123456789012:events"])
def test_another_target_is_refused_without_being_quoted(target):
    with pytest.raises(SettingsError, match="must be a webhook's URL") as raised:
        sink_for(target, secret=None, clients=pytest.fail)
    assert "hidden" not in str(raised.value)


def test_a_folder_holds_one_file_an_event(tmp_path):
    folder, odd = FilesystemOutboxEmitter(tmp_path), event(0, run_id="../a/b\0")
    folder.emit(odd)
    Relay(FakeOutbox([odd, *events(120)]), folder).drain()
    path = tmp_path / f"{event_hash(odd.event_id)}.json"
    assert json.loads(path.read_text()) == odd.to_dict()
    assert folder.count() == len(list(tmp_path.iterdir())) == 121
    assert folder.has_event(odd.event_id)
    path.rename(tmp_path / "taken.json")
    assert (folder.count(), folder.has_event(odd.event_id)) == (120, False)


def test_the_folder_must_exist_and_stay(tmp_path):
    with pytest.raises(SettingsError, match="does not exist"):
        FilesystemOutboxEmitter(tmp_path / "unmounted")
    outbox, folder = FakeOutbox(events(1)), FilesystemOutboxEmitter(tmp_path)
    tmp_path.rmdir()
    with pytest.raises(SinkDownError, match="cannot be written"):
        Relay(outbox, folder).drain()
    assert outbox.delivered == []
