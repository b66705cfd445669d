"""The ``search`` command."""

import sys
from itertools import chain

from click import argument

from airflow_nextpdf_stream.cli.console import complain, existing_state, say, say_json
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import csv_option, json_option, run_id_option, state_option, with_stream_file


@argument("text", cls=Argument, help="All or part of a number, job id, output or address.")
@with_stream_file()
@run_id_option
@state_option
@json_option
@csv_option
def search(text: str, run_id: str | None, state: str, as_json: bool, as_csv: bool) -> None:
    """Find documents in all runs, and say whether, when and where each was sent."""
    from airflow_nextpdf_stream.aftercare import search as finding

    with existing_state(state) as ledger:
        hits = finding.search_documents(ledger, text, run_ids=None if run_id is None else [run_id])
        if first := next(hits, None):
            hits = chain([first], hits)
        else:
            complain("No document and no open dead letter has this text.")
        if as_csv:
            sys.stdout.writelines(finding.as_csv(hits))
        for hit in hits:
            if as_json:
                say_json(hit)
            else:
                for line in hit.lines():
                    say(line)
