"""Taking documents out of the ledger. The changes follow the rules of ``writes``."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select

from airflow_nextpdf_stream.state.sql import bulk, reads
from airflow_nextpdf_stream.state.sql import schema as t


def bar(db: Connection, uris: Sequence[str]) -> None:
    """From now on no run publishes at these URIs."""
    bulk.put(db, t.erased, [(reads.digest_of(uri),) for uri in uris], "keep")


def forget(db: Connection, uris: Sequence[str], event_ids: Sequence[str], letters: Sequence[tuple[str, int]]) -> None:
    """``letters`` are the run id and the offset of open dead letters."""
    runs = {row.run_id: row.run for row in db.execute(select(t.runs))}
    rows = [(uri,) for uri in uris]
    for table in (t.outputs, t.replaced, t.intents, t.named_work):
        bulk.change(db, delete(table), (table.c.uri,), rows)
    for run in runs.values() if rows else ():
        bulk.change(db, delete(t.documents).where(t.documents.c.run == run), (t.documents.c.uri,), rows)
    seqs = list(map(tuple, bulk.find(db, select(t.events.c.seq), (t.events.c.event_id,), [(it,) for it in event_ids])))
    for table in (t.deliveries, t.events):
        bulk.change(db, delete(table), (table.c.seq,), seqs)
    places = [(runs[run_id], offset) for run_id, offset in letters]
    bulk.change(db, delete(t.dead_letters), (t.dead_letters.c.run, t.dead_letters.c.source_offset), places)
