"""The ``bounces`` command."""

import sys

from click import argument

from airflow_nextpdf_stream.cli.console import Exit, complain, existing_state, say, say_json
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import json_option, state_option, with_stream_file


@argument("source", cls=Argument, help="A folder of messages, a Maildir, or imaps://USER@HOST/FOLDER.")
@with_stream_file()
@state_option
@json_option
def bounces(source: str, state: str, as_json: bool) -> None:
    """Mark the mails that bounced. A mailbox's login is NEXTPDF_STREAM_IMAP_PASSWORD or NEXTPDF_STREAM_IMAP_TOKEN."""
    from airflow_nextpdf_stream.aftercare.bounces import read_bounces

    with existing_state(state) as ledger:
        summary = read_bounces(ledger, source, unmatched=lambda name, problem: complain(f"{name}: {problem}"))
    say_json(summary) if as_json else say(summary)
    if summary.unmatched:
        complain("Read those messages, and then move them out of the source.")
        sys.exit(Exit.DIFFERENCES)
