"""The commands that look after the outbox: ``relay``, ``requeue``, ``resend`` and ``consumers``."""

import os
import shlex
import sys
import threading
from functools import partial
from typing import Any

from click import argument, option

from airflow_nextpdf_stream.aftercare.mailing import is_mail, send_samples, since_of, unsendable
from airflow_nextpdf_stream.cli.console import Exit, complain, conditions, existing_state, say, say_json, shelves
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import (
    consumer_option,
    json_option,
    run_id_option,
    state_option,
    upload_args_option,
    where_option,
    with_stream_file,
)
from airflow_nextpdf_stream.cli.signals import stopping_on_signals
from airflow_nextpdf_stream.core.errors import SettingsError, StoppedError
from airflow_nextpdf_stream.core.outbox import Runs
from airflow_nextpdf_stream.objects.sdks import sdk_client

_prefix_option = option(
    "--run-id-prefix", default="", show_default=False, metavar="TEXT", help="Only the runs whose ids start with this."
)


@with_stream_file()
@option(
    "--to", required=True, metavar="TARGET", help="A webhook, SQS queue, SNS or Pub/Sub topic, mail server or folder."
)
@state_option
@run_id_option
@_prefix_option
@where_option
@option("--error-messages", is_flag=True, help="Include error messages, which can quote job data.")
@consumer_option
@option("--since", metavar="DATE", help="The date from which a new consumer gets events, or 'all'.")
@option("--mail-from", metavar="ADDRESS", help="The address that mails come from.")
@option("--mail-template", metavar="FILE", help="A YAML file with the mail's subject and text.")
@option("--mail-rate", type=float, default=10, metavar="N", help="The most mails a second.")
@option(
    "--mail-connections",
    type=int,
    metavar="N",
    help="The most connections at once. Default: 3, or 32 with a rate above 10.",
)
@option("--mail-only-to", metavar="ADDRESS", help="Mail three samples to this address, and record nothing.")
@upload_args_option
def relay(
    to: str,
    state: str,
    run_id: str | None,
    run_id_prefix: str,
    where: tuple[str, ...],
    error_messages: bool,
    consumer: str | None,
    since: str | None,
    mail_from: str | None,
    mail_template: str | None,
    mail_rate: float,
    mail_connections: int | None,
    mail_only_to: str | None,
    upload_args: str,
) -> None:
    """Send the pending events, or mail their documents. A webhook's secret is NEXTPDF_STREAM_WEBHOOK_SECRET."""
    from airflow_nextpdf_stream.relay.loop import Relay
    from airflow_nextpdf_stream.relay.sinks import aws_region, sink_for

    stopping = threading.Event()
    if is_mail(to):
        from airflow_nextpdf_stream.relay.mail import MailSink

        read = shelves(upload_args).read
        sink: Any = MailSink(to, mail_from, read, template=mail_template, rate=mail_rate, connections=mail_connections)
    elif mail_only_to:
        raise SettingsError("--mail-only-to is for a mail server; give --to smtp://HOST:PORT")
    else:
        clients = partial(sdk_client, aws_region=aws_region(to))
        sink = sink_for(to, secret=os.environ.get("NEXTPDF_STREAM_WEBHOOK_SECRET"), clients=clients)
    with existing_state(state, run_id) as ledger, stopping_on_signals(stopping.set):
        if mail_only_to is not None:
            say(f"samples={send_samples(ledger, sink, mail_only_to, Runs(run_id_prefix, run_id), conditions(where))}")
            return
        shipping = Relay(
            ledger.consumer(consumer, since_of(since), run_id=run_id),
            sink,
            run_id_prefix=run_id_prefix,
            run_id=run_id,
            where=conditions(where),
            include_error_messages=error_messages,
        )
        try:
            shipping.drain(stopping.is_set)
        finally:
            say(shipping.summary)
        for warning in (left_out := unsendable(ledger, run_id)):
            complain(warning)
    if shipping.summary.parked:
        own = f" --consumer {shlex.quote(consumer)}" if consumer else ""
        complain(f"'nextpdf-stream deliveries' says why they were parked, and 'requeue{own}' makes them pending again.")
    if stopping.is_set():
        raise StoppedError("told to stop; the other events are still pending")
    if shipping.summary.parked or (left_out and is_mail(to)):
        sys.exit(Exit.DIFFERENCES)


@argument("uri", cls=Argument, help="The document's URI or path.")
@with_stream_file()
@consumer_option
@option("--address", metavar="ADDRESS", help="Mail it to this address only.")
@state_option
def resend(uri: str, consumer: str | None, address: str | None, state: str) -> None:
    """Make a document's delivery pending again, so that the consumer's next relay sends it."""
    from airflow_nextpdf_stream.aftercare.deliveries import resend_document

    with existing_state(state) as ledger:
        resend_document(ledger, uri, consumer, address)
    say("It is pending again, and the consumer's next relay sends it.")


@argument("event_ids", cls=Argument, nargs=-1, metavar="[EVENT_ID]...", help="Which events. Default: all.")
@with_stream_file()
@state_option
@_prefix_option
@consumer_option
@option("--passed", is_flag=True, help="Take the events that were passed over, not the parked ones.")
def requeue(event_ids: tuple[str, ...], state: str, run_id_prefix: str, consumer: str | None, passed: bool) -> None:
    """Make parked events pending again."""
    with existing_state(state) as ledger:
        count = ledger.consumer(consumer, create=False).requeue(event_ids or None, run_id_prefix, passed=passed)
    say(f"requeued={count}")
    if count < len(set(event_ids)):
        kind = "passed over" if passed else "parked"
        complain(f"Some of these events are not {kind} for this consumer; check their ids and --consumer.")
        sys.exit(Exit.DIFFERENCES)


@with_stream_file()
@option("--remove", metavar="NAME", help="Forget this consumer and its pending events.")
@option("--free", metavar="NAME", help="Let this consumer use another kind of sink.")
@state_option
@json_option
def consumers(remove: str | None, free: str | None, state: str, as_json: bool) -> None:
    """List the consumers of events, with what each still needs."""
    with existing_state(state) as ledger:
        if remove is not None:
            ledger.remove_consumer(remove)
        if free is not None:
            ledger.free_consumer(free)
        for each in ledger.consumers():
            (say_json if as_json else say)(each)
