"""The table of commands. Each imports what it needs when it runs, so that all start quickly."""

import logging
import sys
from typing import Any

import click

from airflow_nextpdf_stream import __version__
from airflow_nextpdf_stream.cli import (
    bounces,
    bundling,
    designing,
    erasing,
    licenses,
    maintenance,
    relaying,
    reports,
    running,
    searching,
    starting,
)
from airflow_nextpdf_stream.cli.console import Exit, complain
from airflow_nextpdf_stream.cli.help import Command, CommandWithSettings, Group
from airflow_nextpdf_stream.cli.options import Callback
from airflow_nextpdf_stream.core.errors import NextPdfStreamError, SettingsError


class _App(Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(Exit.STOPPED)  # Or Click would print "Aborted!".


def _commands(*callbacks: Callback, kind: type[Command] = Command) -> list[click.Command]:
    return [click.command(cls=kind)(callback) for callback in callbacks]


_LICENSE = Group(
    "license",
    {"Commands": _commands(licenses.keygen, licenses.issue)},
    help="Issue licences, if you offer this as a service.",
)
app = _App(
    "nextpdf-stream",
    {
        "Make documents": [
            *_commands(starting.init),
            *_commands(designing.preview, running.check, running.run, kind=CommandWithSettings),
        ],
        "Work on templates": _commands(designing.copy_template, designing.fields),
        "See what has happened": _commands(
            reports.status,
            reports.dead_letters,
            reports.documents,
            reports.totals,
            reports.deliveries,
            reports.events,
            searching.search,
        ),
        "Send and print": _commands(
            relaying.relay, bundling.bundle, relaying.resend, relaying.requeue, relaying.consumers, bounces.bounces
        ),
        "Look after documents and the state": _commands(
            maintenance.verify, erasing.erase, maintenance.prune, maintenance.copy_state
        ),
        "Licences": [_LICENSE],
    },
    help="Turn a stream of jobs into PDFs, and publish each exactly once. To begin, give your export to 'init'.",
    epilog=(
        "Exit status: 0 means that all was done. 1 means that it stopped, and is safe to run again. 2 means wrong usage"
        " or settings. 3 means that it finished, but something needs your care: 'run' has open dead letters, 'relay'"
        " has parked events or documents that it cannot mail, or 'check', 'preview', 'totals', 'verify', 'bundle',"
        " 'requeue', 'bounces' or 'erase' has found faults or left something out. The commands that only list, such as"
        " 'status' and 'dead-letters', exit with 0 whatever they show.\n\n"
        "To give a value that looks like an option, join it to its own option with '='. If an option that takes one"
        " value is given twice, the later one counts.\n\n"
        "Ctrl-C and SIGTERM save what is finished, and exit with 1. If the command is waiting for a pipe that sends"
        " nothing, press Ctrl-C a second time, which is safe too."
    ),
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
click.version_option(__version__, message="%(prog)s %(version)s", help="Show the version and exit.")(app)


def run_command() -> None:
    own_log = logging.getLogger("airflow_nextpdf_stream")
    own_log.addHandler(logging.StreamHandler())
    own_log.setLevel(logging.INFO)
    try:
        app(prog_name="nextpdf-stream")
    except (NextPdfStreamError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(Exit.USAGE if isinstance(error, SettingsError) else Exit.STOPPED)
