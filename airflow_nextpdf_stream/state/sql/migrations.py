"""From each stored format to the next. All run in one transaction, so a kill leaves the format that was there."""

from collections.abc import Callable

from sqlalchemy import Connection, insert, literal, select

from airflow_nextpdf_stream.state.sql import reads
from airflow_nextpdf_stream.state.sql import schema as t
from airflow_nextpdf_stream.state.sql.writes import list_documents

_PAGE = 5000


def _add_documents_and_consumers(db: Connection) -> None:
    """Format 1 knows a document's job id and metadata only from its events, and not which runs have skipped it."""
    db.exec_driver_sql("ALTER TABLE nextpdf_shards ADD COLUMN expected BIGINT")
    t.metadata.create_all(db, [t.documents, t.erased, t.consumers, t.deliveries])
    known = select(t.outputs.c.run, t.outputs.c.uri, t.outputs.c.source_offset, literal("null"), literal("null"))
    db.execute(insert(t.documents).from_select(list(t.documents.c), known))
    runs = {row.run_id: row.run for row in db.execute(select(t.runs))}
    seq = 0
    while page := reads.events_after(db, None, None, seq, _PAGE):
        events = [entry.event for _, entry in page]
        list_documents(
            db, [(runs[e.run_id], e.receipt.uri, e.source_offset, e.job_id, e.metadata) for e in events if e.receipt]
        )
        seq = page[-1][0]


FROM_VERSION: dict[int, Callable[[Connection], None]] = {1: _add_documents_and_consumers}
