"""A run's changes to the ledger. Those of relays are in ``outbox``, and erasing is in ``erasure``.

Each function runs in one transaction, with no other writer beside it. Each may be repeated after a lost reply. None
reads a clock or draws a random number, so the filesystem store can record a call and replay it elsewhere. That
makes the public functions' names and parameters part of its stored format.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, bindparam, case, delete, exists, insert, select, update

from airflow_nextpdf_stream.core.errors import FencedError
from airflow_nextpdf_stream.core.events import JobTerminalEvent, JobTerminalStatus
from airflow_nextpdf_stream.core.ledger import OVERTAKEN, Outcome, Output, Progress, Recorded, Writer
from airflow_nextpdf_stream.core.manifest import encode_json
from airflow_nextpdf_stream.state.sql import bulk, reads
from airflow_nextpdf_stream.state.sql import schema as t
from airflow_nextpdf_stream.state.sql.schema import Delivery

_FENCE = (
    update(t.shards)
    .where(
        t.shards.c.run == select(t.runs.c.run).where(t.runs.c.run_id == bindparam("writer_run")).scalar_subquery(),
        t.shards.c.token == bindparam("writer_token"),
    )
    .returning(t.shards.c.run)
)
_SAVE = _FENCE.values(
    checkpoint=case((t.shards.c.checkpoint > bindparam("reached"), t.shards.c.checkpoint), else_=bindparam("reached"))
)
_RUN = select(t.runs).where(t.runs.c.run_id == bindparam("run_id"))
_NEW_RUN = insert(t.runs).returning(t.runs.c.run)
_CHECKPOINT = select(t.shards.c.checkpoint).where(
    t.shards.c.run == bindparam("of"), t.shards.c.shard == bindparam("shard")
)
_COUNT = update(t.runs).where(t.runs.c.run == bindparam("of")).values(committed=t.runs.c.committed + bindparam("more"))
_RUNS = select(t.runs.c.run_id, t.runs.c.run)
_COVERED = select(t.covered.c.run, t.covered.c.source_offset)
_NAMED = select(t.named_work)
_EVENT_IDS = select(t.events.c.event_id)
_DROP_INTENTS = delete(t.intents)
_INTENT = tuple(t.intents.primary_key)
_DROP_LETTERS = delete(t.dead_letters)
_LETTER = tuple(t.dead_letters.primary_key)
_LETTERS = select(*_LETTER, t.dead_letters.c.work_key).where(
    t.dead_letters.c.run == bindparam("of"), t.dead_letters.c.source_offset.between(bindparam("low"), bindparam("high"))
)
_FAILED_OVERWRITES = select(*_LETTER, t.dead_letters.c.overwrite)
_OVERTAKE = update(t.dead_letters).values(seen_revision=OVERTAKEN)
_UNCOVER = delete(t.covered).where(
    t.covered.c.run == bindparam("of"),
    t.covered.c.lane % bindparam("total") == bindparam("number"),
    t.covered.c.source_offset >= bindparam("low"),
)
_DROP_UNCOVERED_LETTERS = _DROP_LETTERS.where(
    t.dead_letters.c.run == bindparam("of"),
    t.dead_letters.c.lane % bindparam("total") == bindparam("number"),
    ~exists().where(*(a == b for a, b in zip(t.covered.primary_key, _LETTER, strict=True))),
)
_REMARK = update(t.outputs).where(t.outputs.c.uri == bindparam("at"), t.outputs.c.revision == bindparam("seen"))
_CONSUMERS = select(t.consumers.c.name)
_SEQS = select(t.events.c.seq)


def begin(db: Connection, writer: Writer, origin: str | None, at: str, expected: int | None = None) -> None:
    shard, total = writer.shard
    found = db.execute(_RUN, {"run_id": writer.run_id}).one_or_none()
    if found is None:
        run = db.execute(_NEW_RUN, {"run_id": writer.run_id, "shard_count": total, "committed": 0}).scalar_one()
    else:
        run = found.run
        if found.shard_count != total:
            db.execute(delete(t.shards).where(t.shards.c.run == run))
            db.execute(update(t.runs).where(t.runs.c.run == run).values(shard_count=total))
    checkpoint = db.scalar(_CHECKPOINT, {"of": run, "shard": shard})
    bulk.put(
        db, t.shards, [(run, shard, writer.token, at, at, False, checkpoint or 0, 0, 0, 0, 0, expected)], "replace"
    )
    bulk.put(db, t.origins, [(origin, run)] if origin else [], "keep")


def intend(db: Connection, writer: Writer, intents: Sequence[Outcome], at: str) -> None:
    _fence(db, writer, updated_at=at)
    _open_intents(db, intents, at)


def barrier(
    db: Connection, writer: Writer, outcomes: Sequence[Outcome], progress: Progress, announce_skips: bool, at: str
) -> Recorded:
    counts = asdict(progress)
    run = _fence(db, writer, reached=counts.pop("checkpoint"), updated_at=at, **counts)
    bulk.put(db, t.covered, [(run, o.offset, o.lane, o.fingerprint) for o in outcomes], "replace")
    abandoned = [(o.abandoned.uri, o.key, o.run_id, o.abandoned.sha256) for o in outcomes if o.abandoned]
    bulk.change(db, _DROP_INTENTS, _INTENT, abandoned)

    recorded = Recorded()
    runs = {writer.run_id: run}
    published = [outcome for outcome in outcomes if outcome.receipt]
    commits = _commit_events(db, _claim(db, runs, published, recorded), at)
    _open_intents(db, recorded.contested, at)
    list_documents(
        db,
        [
            (run, uri, o.offset, o.job_id, o.metadata)
            for o in outcomes
            if (uri := o.receipt.uri if o.receipt else o.found_at)
        ],
    )
    for skip in (outcome for outcome in outcomes if outcome.edition and not outcome.receipt):
        db.execute(_REMARK, {"at": skip.overwrite, "seen": skip.seen_revision, "work_key": _mark(skip)})
    _find_rivals(db, published, recorded)
    _close_repeated(db, recorded, at)
    others = _file_dead_letters(db, run, outcomes, at)
    if announce_skips:
        skips = [o for o in outcomes if o.status is JobTerminalStatus.SKIPPED and not o.silent]
        skips += [replace(o, status=JobTerminalStatus.SKIPPED, receipt=None) for o in recorded.duplicates]
        others += [outcome.event(at) for outcome in skips]
    # A commit's id is new, since its revision is. Other ends may have been announced by an earlier start.
    known = {row[0] for row in bulk.find(db, _EVENT_IDS, (t.events.c.event_id,), [(e.event_id,) for e in others])}
    events = commits + [event for event in others if event.event_id not in known]
    return _announce(db, runs, sorted(events, key=lambda event: event.source_offset), recorded)


def settle(db: Connection, writer: Writer, landed: Sequence[Outcome], at: str) -> Recorded:
    _fence(db, writer, updated_at=at)
    # Once another writer has settled an intent, the same bytes in storage are some later job's.
    still_open = {(*_intent(o), o.offset) for o in reads.intents(db, {o.document.uri for o in landed})}
    landed = [o for o in landed if (*_intent(o), o.offset) in still_open]
    runs = {row[0]: row[1] for row in bulk.find(db, _RUNS, (t.runs.c.run_id,), {(o.run_id,) for o in landed})}
    recorded = Recorded()
    claimed = _claim(db, runs, landed, recorded)
    closed = [(runs[o.run_id], o.offset, o.lane, o.key) for o in landed if o not in recorded.contested]
    bulk.change(db, _DROP_LETTERS, (*_LETTER, t.dead_letters.c.work_key), closed)
    _cover(db, runs, [commit for commit in claimed if commit.overwrite])
    _find_rivals(db, landed, recorded)
    list_documents(db, [(runs[o.run_id], o.document.uri, o.offset, o.job_id, o.metadata) for o in claimed])
    events = _commit_events(db, claimed, at)
    return _announce(db, runs, sorted(events, key=lambda event: event.source_offset), recorded)


def expire(db: Connection, writer: Writer, unlanded: Sequence[Outcome], before: str) -> None:
    _fence(db, writer, finished=False)
    bulk.change(db, _DROP_INTENTS.where(t.intents.c.made_at < before), _INTENT, list(map(_intent, unlanded)))


def rewind(db: Connection, writer: Writer, offset: int, at: str) -> None:
    run = _fence(db, writer, checkpoint=offset - 1, updated_at=at)
    db.execute(_UNCOVER, {"of": run, "low": offset, **writer.shard._asdict()})


def finish(db: Connection, writer: Writer, progress: Progress, at: str) -> None:
    ours = {"of": _fence(db, writer, finished=True, updated_at=at, **asdict(progress)), **writer.shard._asdict()}
    db.execute(_UNCOVER, {**ours, "low": progress.checkpoint + 1})
    db.execute(_DROP_UNCOVERED_LETTERS, ours)


def set_missing(db: Connection, outputs: Sequence[Output], missing: bool) -> None:
    marked = update(t.outputs).values(missing=missing)
    bulk.change(db, marked, (t.outputs.c.uri, t.outputs.c.revision), [(o.uri, o.revision) for o in outputs])


def list_documents(db: Connection, documents: Sequence[tuple[int, str, int, Any, Any]]) -> None:
    """Each is a run, a URI, an offset, a job id and metadata. Of several jobs at one URI, the last one stands."""
    rows = {(run, uri): (run, uri, offset, _json(job_id), _json(more)) for run, uri, offset, job_id, more in documents}
    bulk.put(db, t.documents, list(rows.values()), "replace")


def _json(value: Any) -> str:
    return "null" if value is None else encode_json(value).decode()


def _fence(db: Connection, writer: Writer, **values: Any) -> int:
    """Update the writer's shard and return its run's number, unless a later start has taken the shard."""
    statement = _SAVE if "reached" in values else _FENCE
    run: int | None = db.scalar(statement, {"writer_run": writer.run_id, "writer_token": writer.token, **values})
    if run is None:
        raise FencedError(
            f"run {writer.run_id} (shard {writer.shard}) has been started again elsewhere; this writer stops, and the"
            " newer one goes on"
        )
    return run


def _claim(db: Connection, runs: dict[str, int], commits: Sequence[Outcome], recorded: Recorded) -> list[Outcome]:
    """Make each commit its output's current document, if the output is still as the committer saw it."""
    current = reads.outputs(db, {commit.document.uri for commit in commits})
    claimed, settled, overwritten = [], [], []
    for commit in commits:
        uri, _, _, sha256 = intent = _intent(commit)
        output = current.get(uri)
        if output and output.holds(sha256):
            if not output.came_from(commit.run_id, commit.offset, commit.key):
                recorded.duplicates.append(commit)
                if commit.overwrite:
                    continue  # Its writer may yet put these bytes over a later document, so the intent stays.
        elif commit.seen_revision != (output.revision if output else 0):
            recorded.contested.append(commit)
            continue
        else:
            if output and output.key != commit.key:
                overwritten.append((uri, output.key))
            current[uri] = Output(
                uri, commit.key, sha256, commit.seen_revision + 1, commit.run_id, commit.offset, False
            )
            claimed.append(commit)
        settled.append(intent[:3])

    documents = [(current[commit.document.uri], commit) for commit in claimed]
    rows = [(o.uri, _mark(c), o.sha256, o.revision, runs[o.run_id], o.offset, False, c.lane) for o, c in documents]
    bulk.put(db, t.outputs, rows, "replace")
    bulk.put(db, t.replaced, overwritten, "keep")
    # With them go the intents of earlier attempts at the same work, which had other bytes.
    bulk.change(db, _DROP_INTENTS, _INTENT[:3], settled)
    for run_id, count in Counter(commit.run_id for commit in claimed).items():
        db.execute(_COUNT, {"of": runs[run_id], "more": count})
    return claimed


def _mark(outcome: Outcome) -> str:
    return f"{outcome.key}{t.EDITION_MARK}{outcome.edition}" if outcome.edition else outcome.key


def _open_intents(db: Connection, intents: Sequence[Outcome], at: str) -> None:
    rows = [(*_intent(intent), at, intent.offset, encode_json(intent).decode()) for intent in intents]
    bulk.put(db, t.intents, rows, "replace")


def _find_rivals(db: Connection, commits: Sequence[Outcome], recorded: Recorded) -> None:
    uris = {o.document.uri for o in commits if o.overwrite} | {o.document.uri for o in recorded.contested}
    intents = reads.intents(db, uris)
    current = reads.outputs(db, {intent.document.uri for intent in intents})
    shown = {(output.uri, output.sha256) for output in current.values() if not output.missing}
    recorded.rivals = [o for o in intents if (o.document.uri, o.document.sha256) not in shown]


def _close_repeated(db: Connection, recorded: Recorded, at: str) -> None:
    """A duplicate overwrite may have undone a rival that is yet to be claimed. Only then does its intent stay open."""
    disputed = {rival.document.uri for rival in recorded.rivals}
    repeated = [outcome for outcome in recorded.duplicates if outcome.overwrite]
    bulk.change(db, _DROP_INTENTS, _INTENT[:3], [_intent(outcome)[:3] for outcome in repeated])
    _open_intents(db, [outcome for outcome in repeated if outcome.document.uri in disputed], at)


def _cover(db: Connection, runs: dict[str, int], overwrites: Sequence[Outcome]) -> None:
    """An ``overwrite`` job's mark lasts only until the next commit there, so its run must know the job as finished."""
    rows = {(runs[o.run_id], o.offset): (o.lane, o.fingerprint) for o in overwrites}
    taken = set(map(tuple, bulk.find(db, _COVERED, (t.covered.c.run, t.covered.c.source_offset), rows)))
    new = [(*place, *job) for place, job in rows.items() if place not in taken]
    bulk.put(db, t.covered, new, "keep")
    bulk.change(db, _DROP_LETTERS, _LETTER, [row[:3] for row in new])


def _commit_events(db: Connection, claimed: Sequence[Outcome], at: str) -> list[JobTerminalEvent]:
    """A caller's key that moves to another output would repeat its event id, so there the id also names the output."""
    events = [commit.event(at) for commit in claimed]
    named = [
        (event.event_id, commit.document.uri) for event, commit in zip(events, claimed, strict=True) if commit.named
    ]
    if not named:
        return events
    bulk.put(db, t.named_work, named, "keep")
    first = {row[0]: row[1] for row in bulk.find(db, _NAMED, (t.named_work.c.event_id,), [row[:1] for row in named])}
    return [
        event
        if first.get(event.event_id, commit.document.uri) == commit.document.uri
        else replace(
            event, event_id=f"{event.event_id}@{hashlib.sha256(commit.document.uri.encode()).hexdigest()[:16]}"
        )
        for event, commit in zip(events, claimed, strict=True)
    ]


def _file_dead_letters(db: Connection, run: int, outcomes: Sequence[Outcome], at: str) -> list[JobTerminalEvent]:
    """Open, update and close the dead letters of these jobs. Returns the events of those that are new."""
    span = {"of": run, "low": outcomes[0].offset, "high": outcomes[-1].offset}
    keys = {(run, row.source_offset, row.lane): row.work_key for row in db.execute(_LETTERS, span)}
    rows, closed, events = [], [], []
    for outcome in outcomes:
        place = (run, outcome.offset, outcome.lane)
        if outcome.status is JobTerminalStatus.DEAD_LETTERED:
            event = outcome.event(at)
            text = event.to_json().decode()
            rows.append((*place, outcome.key, outcome.error_code, outcome.seen_revision, text, outcome.overwrite))
            if keys.get(place) != outcome.key:
                events.append(event)
        elif place in keys:
            closed.append(place)
    bulk.put(db, t.dead_letters, rows, "replace")
    bulk.change(db, _DROP_LETTERS, _LETTER, closed)
    _overtake(db, run, [o for o in outcomes if o.overwrite and o.status is JobTerminalStatus.SKIPPED])
    return events


def _overtake(db: Connection, run: int, skips: Sequence[Outcome]) -> None:
    """A skipped overwrite leaves no new revision, yet no retry of an earlier line may replace its document."""
    last = {(run, skip.overwrite): skip.offset for skip in skips}
    failures = bulk.find(db, _FAILED_OVERWRITES, (t.dead_letters.c.run, t.dead_letters.c.overwrite), last)
    earlier = [(run, offset, lane) for _, offset, lane, uri in failures if offset < last[run, uri]]
    bulk.change(db, _OVERTAKE, _LETTER, earlier)


def _announce(db: Connection, runs: dict[str, int], events: list[JobTerminalEvent], recorded: Recorded) -> Recorded:
    rows = [(e.event_id, runs[e.run_id], e.occurred_at, Delivery.PENDING, e.to_json().decode()) for e in events]
    bulk.put(db, t.events, rows, "keep")
    if names := db.scalars(_CONSUMERS).all() if rows else ():
        seqs = bulk.find(db, _SEQS, (t.events.c.event_id,), [row[:1] for row in rows])
        bulk.put(db, t.deliveries, [(seq, name, Delivery.PENDING) for (seq,) in seqs for name in names], "keep")
    recorded.events = events
    return recorded


def _intent(intent: Outcome) -> tuple[str, str, str, str]:
    document = intent.document
    return document.uri, intent.key, intent.run_id, document.sha256
