"""The command that makes a print file or a ZIP."""

import sys

from click import IntRange, option

from airflow_nextpdf_stream.cli.console import Exit, conditions, existing_state, say, shelves
from airflow_nextpdf_stream.cli.options import state_option, upload_args_option, where_option, with_stream_file


@with_stream_file(needs_run=True)
@option("--to", required=True, metavar="FILE", help="A .pdf or a .zip; local, s3://, gs:// or az://.")
@option("--consumer", metavar="NAME", help="Take only what this consumer has not had, and record it.")
@option("--unreached", metavar="NAME", help="Take only what this other consumer passed over, parked or saw bounce.")
@option("--sort", multiple=True, metavar="NAME", help="Order by this value of the metadata. May be repeated.")
@where_option
@option("--duplex", is_flag=True, help="Start each document on a new sheet.")
@option("--max-pages", type=IntRange(min=1), metavar="N", help="Split into files, between documents.")
@option("--allow-dead-letters", is_flag=True, help="Go on although some of the run's jobs have failed.")
@upload_args_option
@state_option
def bundle(
    run_id: str,
    to: str,
    consumer: str | None,
    unreached: str | None,
    sort: tuple[str, ...],
    where: tuple[str, ...],
    duplex: bool,
    max_pages: int | None,
    allow_dead_letters: bool,
    upload_args: str,
    state: str,
) -> None:
    """Merge a run's documents for printing, or pack them."""
    from airflow_nextpdf_stream.aftercare.bundling import bundle_documents

    with existing_state(state, run_id) as ledger:
        made = bundle_documents(
            ledger,
            shelves(upload_args),
            run_id,
            to,
            sort=sort,
            where=conditions(where),
            duplex=duplex,
            max_pages=max_pages,
            allow_dead_letters=allow_dead_letters,
            consumer=consumer,
            unreached=unreached,
        )
    for line in (*made.files, made):
        say(line)
    if made.owed(allow_dead_letters):
        sys.exit(Exit.DIFFERENCES)
