"""The commands that look after the outbox: ``relay``, ``requeue``, ``resend`` and ``consumers``."""

import os
import shlex
import threading
from functools import partial
from typing import Annotated, Any

import typer
from typer import Argument, Option

from airflow_nextpdf_stream.aftercare.mailing import is_mail, send_samples, since_of, unsendable
from airflow_nextpdf_stream.cli.console import (
    DEFAULT_STATE,
    ConsumerName,
    Exit,
    Json,
    RunId,
    State,
    UploadArgs,
    WhereOption,
    complain,
    conditions,
    existing_state,
    say,
    say_json,
    shelves,
)
from airflow_nextpdf_stream.cli.signals import stopping_on_signals
from airflow_nextpdf_stream.core.errors import SettingsError, StoppedError
from airflow_nextpdf_stream.core.outbox import Runs
from airflow_nextpdf_stream.objects.sdks import sdk_client

Prefix = Annotated[str, Option(metavar="TEXT", help="Only the runs whose ids start with this.")]


def relay(
    to: Annotated[
        str, Option("--to", metavar="TARGET", help="A webhook, SQS queue, SNS or Pub/Sub topic, mail server or folder.")
    ],
    state: State = DEFAULT_STATE,
    run_id: RunId = None,
    run_id_prefix: Prefix = "",
    where: WhereOption = None,
    error_messages: Annotated[
        bool, Option("--error-messages", help="Include error messages, which can quote job data.")
    ] = False,
    consumer: ConsumerName = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="The date from which a new consumer gets events, or 'all'.")
    ] = None,
    mail_from: Annotated[str | None, Option(metavar="ADDRESS", help="The address that mails come from.")] = None,
    mail_template: Annotated[
        str | None, Option(metavar="FILE", help="A YAML file with the mail's subject and text.")
    ] = None,
    mail_rate: Annotated[float, Option(metavar="N", help="The most mails a second.")] = 10,
    mail_connections: Annotated[
        int | None, Option(metavar="N", help="The most connections at once. Default: 3, or 32 with a rate above 10.")
    ] = None,
    mail_only_to: Annotated[
        str | None, Option(metavar="ADDRESS", help="Mail three samples to this address, and record nothing.")
    ] = None,
    upload_args: UploadArgs = "{}",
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
        raise typer.Exit(Exit.DIFFERENCES)


def resend(
    uri: Annotated[str, Argument(metavar="URI", help="The document's URI or path.")],
    consumer: ConsumerName = None,
    address: Annotated[str | None, Option("--address", metavar="ADDRESS", help="Mail it to this address only.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Make a document's delivery pending again, so that the consumer's next relay sends it."""
    from airflow_nextpdf_stream.aftercare.deliveries import resend_document

    with existing_state(state) as ledger:
        resend_document(ledger, uri, consumer, address)
    say("It is pending again, and the consumer's next relay sends it.")


def requeue(
    event_ids: Annotated[
        list[str] | None, Argument(metavar="[EVENT_ID]...", help="Which events. Default: all.")
    ] = None,
    state: State = DEFAULT_STATE,
    run_id_prefix: Prefix = "",
    consumer: ConsumerName = None,
    passed: Annotated[
        bool, Option("--passed", help="Take the events that were passed over, not the parked ones.")
    ] = False,
) -> None:
    """Make parked events pending again."""
    with existing_state(state) as ledger:
        count = ledger.consumer(consumer, create=False).requeue(event_ids or None, run_id_prefix, passed=passed)
    say(f"requeued={count}")
    if count < len(set(event_ids or ())):
        kind = "passed over" if passed else "parked"
        complain(f"Some of these events are not {kind} for this consumer; check their ids and --consumer.")
        raise typer.Exit(Exit.DIFFERENCES)


def consumers(
    remove: Annotated[str | None, Option(metavar="NAME", help="Forget this consumer and its pending events.")] = None,
    free: Annotated[str | None, Option(metavar="NAME", help="Let this consumer use another kind of sink.")] = None,
    state: State = DEFAULT_STATE,
    as_json: Json = False,
) -> None:
    """List the consumers of events, with what each still needs."""
    with existing_state(state) as ledger:
        if remove is not None:
            ledger.remove_consumer(remove)
        if free is not None:
            ledger.free_consumer(free)
        for each in ledger.consumers():
            (say_json if as_json else say)(each)
