import json
from contextlib import closing

import pytest
from botocore.config import Config
from botocore.stub import Stubber

from airflow_nextpdf_stream.relay.aws import SnsSink, SqsSink
from airflow_nextpdf_stream.relay.delivery import SinkDownError, event_hash
from airflow_nextpdf_stream.relay.loop import Relay, RelaySummary
from airflow_nextpdf_stream.relay.sinks import sink_for
from tests.support.outbox import FakeOutbox, InstantClock, event, events, ids
from tests.support.servers import aws_client, free_port, unique_name


@pytest.fixture(scope="module")
def clients(moto_endpoint):
    with closing(aws_client("sqs", moto_endpoint)) as sqs, closing(aws_client("sns", moto_endpoint)) as sns:
        yield {"sqs": sqs, "sns": sns}


def new_target(clients, service, suffix=""):
    """What to send to, and the queue in which it arrives."""
    sqs, sns, name = clients["sqs"], clients["sns"], unique_name() + suffix
    queue = sqs.create_queue(QueueName=name, Attributes={"FifoQueue": "true"} if suffix else {})["QueueUrl"]
    if service == "sqs":
        return queue, queue
    topic = sns.create_topic(Name=name, Attributes={"FifoTopic": "true"} if suffix else {})["TopicArn"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes={"RawMessageDelivery": "true"})
    return topic, queue


def received(clients, queue):
    sqs, messages = clients["sqs"], []
    ask = {"MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"], "MessageSystemAttributeNames": ["All"]}
    while batch := sqs.receive_message(QueueUrl=queue, **ask).get("Messages"):
        handles = [{"Id": each["MessageId"], "ReceiptHandle": each["ReceiptHandle"]} for each in batch]
        sqs.delete_message_batch(QueueUrl=queue, Entries=handles)
        messages += batch
    return messages


def ids_in(messages):
    return [json.loads(message["Body"])["eventId"] for message in messages]


def drain(outbox, sink):
    return Relay(outbox, sink, clock=InstantClock()).drain()


@pytest.mark.parametrize("service", ["sqs", "sns"])
def test_events_arrive_with_their_attributes(clients, service):
    target, queue = new_target(clients, service)
    backlog = [*events(11), event(12, job_id="한\uffff\0")]
    assert drain(FakeOutbox(backlog), sink_for(target, secret=None, clients=clients.get)) == RelaySummary(12, 0)
    messages = {json.loads(message["Body"])["sourceOffset"]: message for message in received(clients, queue)}
    assert [json.loads(messages[number]["Body"]) for number in sorted(messages)] == [it.to_dict() for it in backlog]
    assert "\uffff" not in messages[12]["Body"]
    assert messages[1]["MessageAttributes"]["status"]["StringValue"] == "committed"


@pytest.mark.parametrize("service", ["sqs", "sns"])
def test_fifo_keeps_the_order_and_drops_what_is_sent_twice(clients, service):
    target, queue = new_target(clients, service, ".fifo")
    backlog = [event(number, run_id="a run with spaces, ü") for number in range(23)]
    sink = sink_for(target, secret=None, clients=clients.get)
    drain(FakeOutbox(backlog), sink)
    drain(FakeOutbox(backlog[:3]), sink)
    assert ids_in(received(clients, queue)) == ids(backlog)


def test_fifo_groups_can_be_chosen(clients):
    queue, _ = new_target(clients, "sqs", ".fifo")
    drain(FakeOutbox(events(2)), SqsSink(clients["sqs"], queue, group=lambda sent: sent.job_id))
    groups = {message["Attributes"]["MessageGroupId"] for message in received(clients, queue)}
    assert groups == {event_hash("inv-1"), event_hash("inv-2")}


@pytest.mark.parametrize("service", ["sqs", "sns"])
def test_large_events_are_sent_apart_and_one_too_large_is_parked(clients, service):
    target, queue = new_target(clients, service)
    sizes = [150_000, 150_000, 1_100_000, 10]
    outbox = FakeOutbox(event(number, job_id="x" * size) for number, size in enumerate(sizes))
    assert drain(outbox, sink_for(target, secret=None, clients=clients.get)) == RelaySummary(3, 1)
    assert list(outbox.parked) == [event(2).event_id]
    assert len(received(clients, queue)) == 3


def reply(confirmed, **failed):
    """An answer of SendMessageBatch, which no emulator can be made to give."""
    return {
        "Successful": [
            {"Id": event_hash(event(number).event_id), "MessageId": "m", "MD5OfMessageBody": "m"}
            for number in confirmed
        ],
        "Failed": [
            {"Id": event_hash(event(number).event_id), "Code": code, "SenderFault": code != "InternalError"}
            for code, number in failed.items()
        ],
    }


def test_a_partial_failure_settles_each_event_on_its_own(clients):
    outbox = FakeOutbox(events(4))
    with Stubber(clients["sqs"]) as stub:
        stub.add_response("send_message_batch", reply([1], InternalError=2, InvalidMessageContents=3))
        stub.add_response("send_message_batch", reply([2], KmsAccessDenied=4))
        with pytest.raises(SinkDownError, match="KmsAccessDenied"):
            drain(outbox, SqsSink(clients["sqs"], "queue"))
    assert outbox.delivered == ids(events(2))
    assert list(outbox.parked) == [event(3).event_id]
    assert list(outbox.waiting) == [event(4).event_id]


@pytest.mark.parametrize("service", ["sqs", "sns"])
def test_a_missing_target_parks_nothing(clients, service):
    outbox = FakeOutbox(events(30))
    with pytest.raises(SinkDownError, match="check its name"):
        drain(outbox, sink_for(new_target(clients, service)[0] + "x", secret=None, clients=clients.get))
    assert len(outbox.waiting) == 30


def test_an_unreachable_service_is_down():
    client = aws_client("sns", f"http://127.0.0.1:{free_port()}", config=Config(retries={"total_max_attempts": 1}))
    with closing(client), pytest.raises(SinkDownError, match="EndpointConnectionError"):
        drain(FakeOutbox(events(1)), SnsSink(client, "arn:aws:sns:us-east-1:123456789012:topic"))
