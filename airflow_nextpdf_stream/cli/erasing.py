"""The command that erases a person."""

import sys

from click import argument, option

from airflow_nextpdf_stream.cli.console import Exit, complain, conditions, existing_state, say, shelves
from airflow_nextpdf_stream.cli.help import Argument
from airflow_nextpdf_stream.cli.options import state_option, upload_args_option, with_stream_file


@argument("uris", cls=Argument, nargs=-1, metavar="[URI]...", help="The documents' URIs or paths.")
@with_stream_file()
@option("--where", multiple=True, metavar="NAME=VALUE", help="Erase the person with this metadata. May be repeated.")
@option("--yes", is_flag=True, help="Really erase. Without it, the documents are only listed.")
@option(
    "--keep", multiple=True, metavar="URI", help="Keep this document, which is someone else's now. May be repeated."
)
@option("--gone", is_flag=True, help="Confirm that missing files were deleted, and are not just unmounted.")
@option("--keep-documents", is_flag=True, help="Forget the person's contact data, and keep the documents.")
@upload_args_option
@state_option
def erase(
    uris: tuple[str, ...],
    where: tuple[str, ...],
    yes: bool,
    keep: tuple[str, ...],
    gone: bool,
    keep_documents: bool,
    upload_args: str,
    state: str,
) -> None:
    """Delete a person's documents and all that the state knows of them. No run publishes them again."""
    from airflow_nextpdf_stream.aftercare.erasing import erase_documents

    person = conditions(where)
    with existing_state(state) as ledger:
        done = erase_documents(
            ledger,
            shelves(upload_args),
            uris,
            person,
            yes=yes,
            keep=keep,
            gone=gone,
            keep_documents=keep_documents,
            found=say,
        )
    say(done.summary(yes) + " Add --yes to do so." * (not yes))
    for warning in done.warnings:
        complain(warning)
    if done.refused:
        sys.exit(Exit.DIFFERENCES)
