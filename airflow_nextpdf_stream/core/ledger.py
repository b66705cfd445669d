"""What the processor and the state store tell each other."""

from typing import Any, NamedTuple

import msgspec

from airflow_nextpdf_stream.core.config import Shard
from airflow_nextpdf_stream.core.events import CommitReceipt, JobTerminalEvent, JobTerminalStatus, event_id

OVERTAKEN = -1
"""In place of the revision that a failed ``overwrite`` saw: a later line has found its own document there."""


class Writer(msgspec.Struct, frozen=True):
    """One start of one shard. It may write until a later start takes its place."""

    run_id: str
    shard: Shard
    token: str


class Outcome(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a job ended. A commit's outcome is also recorded *before* publishing, as its intent."""

    run_id: str
    offset: int
    lane: int
    fingerprint: int
    job_id: str | None
    key: str
    public_key: str | None = None
    """Stands for a key that was made from a password, in everything that others read."""
    edition: str | None = None
    """For a caller's own key, which says nothing of the template: a digest of the template's files."""
    named: bool = False
    """The key is the caller's own, so it does not depend on the output."""
    overwrite: str | None = None
    """The output's URI, if the job may replace what is there."""
    metadata: dict[str, Any] | None = None
    status: JobTerminalStatus
    attempts: int = 0
    seen_revision: int = 0
    """The output's revision in the ledger before storage was called. A commit is claimed only on top of it."""
    receipt: CommitReceipt | None = None
    error_code: str | None = None
    error_message: str | None = None
    abandoned: CommitReceipt | None = None
    """The job's own intent, if storage refused it."""
    silent: bool = False
    """The job has no event of its own to send, because an earlier start of the run has sent it."""
    found_at: str | None = None
    """The URI of a job that is skipped because its document is there."""

    def event(self, occurred_at: str) -> JobTerminalEvent:
        revision = self.receipt.revision if self.receipt else 1
        return JobTerminalEvent(
            event_id=event_id(self.run_id, self.offset, self.public_key or self.key, self.status, revision),
            run_id=self.run_id,
            source_offset=self.offset,
            job_id=self.job_id,
            idempotency_key=self.public_key or self.key,
            status=self.status,
            error_code=self.error_code,
            error_message=self.error_message,
            attempts=self.attempts,
            occurred_at=occurred_at,
            metadata=self.metadata,
            receipt=self.receipt,
        )

    @property
    def document(self) -> CommitReceipt:
        """The receipt of a commit or an intent."""
        assert self.receipt is not None
        return self.receipt


class Output(NamedTuple):
    """The document that the ledger shows at a URI, and the job that put it there."""

    uri: str
    key: str
    sha256: str
    revision: int
    run_id: str
    offset: int
    missing: bool
    """``verify`` found the object gone and reopened its job."""
    edition: str | None = None
    """Unknown for a document of release 0.1."""

    def holds(self, sha256: str) -> bool:
        return self.sha256 == sha256 and not self.missing

    def came_from(self, run_id: str, offset: int, key: str) -> bool:
        return (self.run_id, self.offset, self.key) == (run_id, offset, key)


class Covered(NamedTuple):
    """A job that the checkpoint covers."""

    offset: int
    fingerprint: int
    failed_at_revision: int | None
    """For an open dead letter, the revision that its output had when the job failed."""


class Recorded(msgspec.Struct):
    """What became of the outcomes of one write to the state store."""

    events: list[JobTerminalEvent] = []
    """Those that are new to the outbox."""
    duplicates: list[Outcome] = []
    """Commits of bytes that another job has announced. They count as skipped."""
    contested: list[Outcome] = []
    """Commits whose output another run changed meanwhile. Their intents stay open: only storage knows who won."""
    rivals: list[Outcome] = []
    """Open intents, at contested or overwritten outputs, for bytes that the ledger lacks. Storage may have them."""


class Progress(msgspec.Struct, frozen=True, rename="camel"):
    """A shard's high-water mark, and the counts of its latest start."""

    checkpoint: int = 0
    fast_forwarded: int = 0
    committed: int = 0
    skipped: int = 0
    dead_lettered: int = 0


class ShardStatus(msgspec.Struct, frozen=True, rename="camel"):
    shard: int
    started_at: str
    updated_at: str
    finished: bool
    progress: Progress
    expected: int | None = None
    """About how many records the whole source has, if that can be told."""


class RunStatus(msgspec.Struct, frozen=True, rename="camel"):
    run_id: str
    committed: int
    """Documents announced under this run id, over all of its starts."""
    open_dead_letters: int
    pending_events: int
    parked_events: int
    delivered_events: int
    """These three are the default consumer's. Pruned events are not counted."""
    documents: int
    """Each once, whether the run has published it or found it there."""
    shard_count: int
    shards: list[ShardStatus]
    """Those that have started."""

    @property
    def finished(self) -> bool:
        return sum(shard.finished for shard in self.shards) == self.shard_count


class RunDocument(msgspec.Struct, frozen=True, rename="camel"):
    """A document of a run, at its current revision."""

    uri: str
    sha256: str
    revision: int
    job_id: str | None
    metadata: dict[str, Any] | None
    source_offset: int


class ConsumerStatus(msgspec.Struct, frozen=True):
    name: str | None
    """None for the default one."""
    pending: int
    parked: int


class LedgerEntry(NamedTuple):
    """An event, and how far the relay has got with it: ``pending``, ``parked`` or ``delivered``."""

    event: JobTerminalEvent
    delivery: str
    parked_reason: str | None
