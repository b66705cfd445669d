"""The stored format. A change here needs a new ``VERSION``, and a migration from each earlier one."""

from enum import IntEnum

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, SmallInteger, Table, Text, column

VERSION = 2

metadata = MetaData()

# Byte order is all that a key needs, and it is the quickest to compare.
_Key = Text().with_variant(Text(collation="C"), "postgresql")
_Serial = BigInteger().with_variant(Integer(), "sqlite")


class Delivery(IntEnum):
    PENDING = 0
    PARKED = 1
    DELIVERED = 2


versions = Table("nextpdf_schema", metadata, Column("version", Integer, primary_key=True, autoincrement=False))

runs = Table(
    "nextpdf_runs",
    metadata,
    Column("run", _Serial, primary_key=True),
    Column("run_id", _Key, unique=True),
    Column("shard_count", Integer),
    Column("committed", BigInteger),
)

origins = Table(
    "nextpdf_origins",
    metadata,
    Column("origin", _Key, primary_key=True),
    Column("run", BigInteger, primary_key=True),
)

# The token is the fence: only the writer that holds it may write.
shards = Table(
    "nextpdf_shards",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("shard", Integer, primary_key=True),
    Column("token", Text),
    Column("started_at", Text),
    Column("updated_at", Text),
    Column("finished", Boolean),
    Column("checkpoint", BigInteger),
    Column("fast_forwarded", BigInteger),
    Column("committed", BigInteger),
    Column("skipped", BigInteger),
    Column("dead_lettered", BigInteger),
    Column("expected", BigInteger),
)

# The jobs that a run's checkpoints cover.
covered = Table(
    "nextpdf_covered",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("source_offset", BigInteger, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("fingerprint", BigInteger),
    sqlite_with_rowid=False,
)

# Open dead letters only: closing one deletes it, and its event stays in the outbox.
dead_letters = Table(
    "nextpdf_dead_letters",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("source_offset", BigInteger, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("work_key", Text),
    Column("error_code", Text),
    Column("seen_revision", Integer),
    Column("event", Text),
    Column("overwrite", _Key),
    Index("nextpdf_dead_letters_by_code", "run", "error_code", "source_offset"),
    Index("nextpdf_dead_letters_by_output", "run", "overwrite"),
)

intents = Table(
    "nextpdf_intents",
    metadata,
    Column("uri", _Key, primary_key=True),
    Column("work_key", _Key, primary_key=True),
    Column("run_id", _Key, primary_key=True),
    Column("sha256", _Key, primary_key=True),
    Column("made_at", Text),
    Column("source_offset", BigInteger),
    Column("outcome", Text),
)

EDITION_MARK = "\x1f"
"""Stands between a caller's own key, which has no control character, and the edition of its template."""

# Each URI's current document. Its key is the mark that makes the same work skip.
outputs = Table(
    "nextpdf_outputs",
    metadata,
    Column("uri", _Key, primary_key=True),
    Column("work_key", Text),
    Column("sha256", Text),
    Column("revision", Integer),
    Column("run", BigInteger),
    Column("source_offset", BigInteger),
    Column("missing", Boolean),
    Column("lane", Integer),
)
is_missing = column("missing", Boolean)
Index("nextpdf_outputs_missing", outputs.c.lane, sqlite_where=is_missing, postgresql_where=is_missing)

# The marks of documents that have been overwritten.
replaced = Table(
    "nextpdf_replaced",
    metadata,
    Column("uri", _Key, primary_key=True),
    Column("work_key", _Key, primary_key=True),
    sqlite_with_rowid=False,
)

# For keys that callers chose: the URI for which the plain event id of that run, offset and key stands.
named_work = Table(
    "nextpdf_named_work",
    metadata,
    Column("event_id", _Key, primary_key=True),
    Column("uri", Text),
)

events = Table(
    "nextpdf_events",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("event_id", _Key, unique=True),
    Column("run", BigInteger),
    Column("occurred_at", _Key),
    Column("delivery", SmallInteger),
    Column("event", Text),
    # Why it is parked or, while it is pending, which relay has claimed it.
    Column("parked_reason", Text, key="note"),
    Index("nextpdf_events_by_delivery", "delivery", "seq"),
    Index("nextpdf_events_by_run", "run", "delivery", "seq"),
)

# The documents that each run has published, or found there already.
documents = Table(
    "nextpdf_documents",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("uri", _Key, primary_key=True),
    Column("source_offset", BigInteger),
    Column("job_id", Text),  # Both as JSON, in which any character can be stored.
    Column("metadata", Text),
    sqlite_with_rowid=False,
)

# The digests of URIs at which nothing is published again.
erased = Table("nextpdf_erased", metadata, Column("digest", _Key, primary_key=True), sqlite_with_rowid=False)

# The default consumer's marks are in ``events``. A named one has a row here for each event that it still needs.
consumers = Table("nextpdf_consumers", metadata, Column("name", _Key, primary_key=True))
deliveries = Table(
    "nextpdf_deliveries",
    metadata,
    Column("seq", BigInteger, primary_key=True),
    Column("consumer", _Key, primary_key=True),
    Column("delivery", SmallInteger),
    Column("note", Text),
    Index("nextpdf_deliveries_by_consumer", "consumer", "delivery", "seq"),
)
