"""Picks a sink by the form of its target."""

import re
from collections.abc import Callable
from typing import Any

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.relay.aws import SnsSink, SqsSink
from airflow_nextpdf_stream.relay.delivery import Sink
from airflow_nextpdf_stream.relay.folder import FilesystemOutboxEmitter
from airflow_nextpdf_stream.relay.pubsub import PubSubSink

_QUEUE_URL = re.compile(r"https?://(?P<host>[^/@]+)/\d{12}/[\w-]{1,80}(?:\.fifo)?", re.ASCII)
_SQS_HOST = re.compile(r"(?:^|\.)(?:sqs(?:-fips)?\.|queue\.amazonaws\.com)")
_TOPIC_ARN = re.compile(r"arn:aws[\w-]*:sns:[\w-]+:\d{12}:[\w-]+(?:\.fifo)?", re.ASCII)
_PUBSUB_TOPIC = re.compile(r"projects/[^/]+/topics/[^/]+")
_REGION = re.compile(r"(?:arn:[\w-]+:sns:|https?://(?:[\w-]+\.)*?)([a-z]{2,4}(?:-[a-z]+)+-\d+)[.:]")


def sink_for(target: str, *, secret: str | None, clients: Callable[[str], Any]) -> Sink:
    """``secret`` signs a webhook's requests. ``clients`` gives the SDK client for "sqs", "sns" or "pubsub"."""
    # An emulator's queue URL has any host. What tells it from a webhook's is that there is nothing to sign with.
    if (queue := _QUEUE_URL.fullmatch(target)) and (_SQS_HOST.search(queue["host"]) or not secret):
        return SqsSink(clients("sqs"), target)
    if _TOPIC_ARN.fullmatch(target):
        return SnsSink(clients("sns"), target)
    if _PUBSUB_TOPIC.fullmatch(target):
        return PubSubSink(clients("pubsub"), target)
    if target.lower().startswith(("http://", "https://")):
        from airflow_nextpdf_stream.relay.webhook import WebhookSink

        return WebhookSink(target, secret)
    folder = target.removeprefix("file://")
    if not folder or "://" in folder or folder.startswith("arn:"):
        raise SettingsError(
            "the relay's target must be a webhook's URL, an SQS queue's URL, an SNS topic's ARN, smtp://HOST:PORT, "
            "projects/PROJECT/topics/TOPIC or a folder"
        )
    return FilesystemOutboxEmitter(folder)


def aws_region(target: str) -> str | None:
    """The region in a queue's URL or a topic's ARN. boto3 does not read it there, so its client must be told."""
    found = _REGION.match(target)
    return found[1] if found else None
