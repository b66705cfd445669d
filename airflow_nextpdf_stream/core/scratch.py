"""What a pass over a source must remember, on disk so that memory does not grow with the source."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from airflow_nextpdf_stream.core.errors import SourceError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """It spills to a private file under ``TMPDIR`` that has no name, and so does not outlive a kill."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -40000")
            yield database
    except sqlite3.OperationalError as error:
        raise SourceError(f"the source's rows cannot be kept ({error}); point TMPDIR at more room") from None


class Owners:
    """The first record of each output."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE owners (output BLOB PRIMARY KEY, work BLOB, place BLOB) WITHOUT ROWID")

    def rival(self, output: str, work: str, where: str) -> str | None:
        """Where an earlier record has other work for this output."""
        row = [text.encode(errors="surrogatepass") for text in (output, work[:24], where)]
        if self._database.execute("INSERT OR IGNORE INTO owners VALUES (?, ?, ?)", row).rowcount:
            return None
        found = self._database.execute("SELECT place FROM owners WHERE output = ? AND work != ?", row[:2]).fetchone()
        return str(found[0].decode(errors="surrogatepass")) if found else None
