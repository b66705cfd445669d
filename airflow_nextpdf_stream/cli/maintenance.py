"""The commands that look after the objects and the state."""

import sys

from click import option

from airflow_nextpdf_stream import assembly
from airflow_nextpdf_stream.cli.console import Exit, complain, existing_state, open_ledger, say, say_json
from airflow_nextpdf_stream.cli.options import (
    json_option,
    run_id_option,
    state_option,
    upload_args_option,
    with_stream_file,
)
from airflow_nextpdf_stream.core.clock import parse_moment
from airflow_nextpdf_stream.objects.sdks import sdk_client
from airflow_nextpdf_stream.sources.json_rows import json_object


@with_stream_file()
@run_id_option
@option("--repair", is_flag=True, help="Let the next run publish missing documents again.")
@option("--unknown-in", metavar="WHERE", help="Also report this destination's files that no run has published.")
@upload_args_option
@state_option
@json_option
def verify(
    run_id: str | None, repair: bool, unknown_in: str | None, upload_args: str, state: str, as_json: bool
) -> None:
    """Check that each published document is still there, unchanged."""
    found = 0
    with (
        existing_state(state, run_id) as ledger,
        assembly.open_verification(
            ledger, sdk_client, run_id, repair, json_object(upload_args, "--upload-args"), unknown_in
        ) as check,
    ):
        for difference in check:
            found += 1
            (say_json if as_json else say)(difference)
    (complain if as_json else say)(f"verify: checked={check.checked} differences={found}")
    if found:
        sys.exit(Exit.DIFFERENCES)


@with_stream_file()
@option("--before", required=True, metavar="DATE", help="Like 2026-07-01, in UTC unless it has an offset.")
@state_option
def prune(before: str, state: str) -> None:
    """Delete old delivered events. Nothing that a run or the relay still needs is touched."""
    moment = parse_moment(before)
    with existing_state(state) as ledger:
        say(f"pruned={ledger.prune(moment)}")


@with_stream_file()
@option("--to", required=True, metavar="WHERE", help="A new state, of any kind.")
@state_option
def copy_state(to: str, state: str) -> None:
    """Copy the state to another place. Stop its tasks and relays first, and use only the copy afterwards."""
    with existing_state(state) as source, open_ledger(to, for_copy=True) as target:
        target.copy_from(source)
        say(f"copy-state: runs={len(target.run_ids())}")
