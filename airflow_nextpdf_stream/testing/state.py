"""What publishing exactly once needs of a state store.

Subclass the suite under a name that pytest collects, and give it a fixture that opens one new, empty store, as often as
it is called::

    class TestMyStore(StateStoreConformance):
        @pytest.fixture
        def open_store(self, tmp_path):
            return lambda: MyStore(tmp_path)
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pytest

from airflow_nextpdf_stream.core.config import Shard
from airflow_nextpdf_stream.core.errors import FencedError
from airflow_nextpdf_stream.core.events import CommitReceipt, JobTerminalStatus
from airflow_nextpdf_stream.core.ledger import Covered, Outcome, Progress, Recorded, Writer
from airflow_nextpdf_stream.state.sql.store import Ledger

AT = "2026-07-03T02:00:00.000Z"
LATER = "2026-07-04T02:00:00.000Z"
AWKWARD = 'O\'Neil "100%_" \\ ; -- 한😀'
RACERS = 6

Opener = Callable[[], Ledger]


def start(store: Ledger, run_id: str = "nightly", shard: str = "0/1", token: str = "first") -> Writer:
    writer = Writer(run_id, Shard.parse(shard), f"{token} {shard}")
    store.begin(writer, "dag/run", AT)
    return writer


def ended(offset: int, status: JobTerminalStatus, **details: Any) -> Outcome:
    usual: dict[str, Any] = {
        "run_id": "nightly",
        "lane": offset,
        "fingerprint": -(2**63) + offset,
        "job_id": None,
        "key": f"k{offset}",
    }
    return Outcome(offset=offset, status=status, **usual | details)


def commit(offset: int, uri: str = "", content: str = "", seen: int = 0, **details: Any) -> Outcome:
    digest = hashlib.sha256(content.encode()).hexdigest()
    receipt = CommitReceipt(uri or f"s3://docs/{offset}.pdf", digest, 1, revision=seen + 1)
    return ended(offset, JobTerminalStatus.COMMITTED, receipt=receipt, seen_revision=seen, **details)


def failure(offset: int, message: str = "broken", **details: Any) -> Outcome:
    return ended(offset, JobTerminalStatus.DEAD_LETTERED, error_code="RENDER-FAILED", error_message=message, **details)


def save(store: Ledger, writer: Writer, *outcomes: Outcome, at: str = AT) -> Recorded:
    return store.barrier(writer, outcomes, Progress(outcomes[-1].offset), True, at)


def offsets(store: Ledger, run_id: str | None = None) -> list[int]:
    return [entry.event.source_offset for entry in store.events(run_id)]


class StateStoreConformance:
    @pytest.fixture
    def store(self, open_store: Opener) -> Iterator[Ledger]:
        with open_store() as store:
            yield store

    @pytest.fixture
    def another(self, store: Ledger, open_store: Opener) -> Iterator[Opener]:
        """Opens the same store as another process would. One that is not durable has only the one handle."""
        with ExitStack() as stack:
            yield lambda: stack.enter_context(open_store()) if store.durable else store

    def test_a_barrier_records_checkpoint_marks_dead_letters_and_events(self, store: Ledger, another: Opener) -> None:
        writer = start(store)
        store.intend(writer, [commit(1)], AT)
        recorded = save(store, writer, commit(1), failure(2, seen_revision=4), ended(3, JobTerminalStatus.SKIPPED))

        reader = another()
        ids = ["nightly:1:k1:committed", "nightly:2:k2:dead_lettered", "nightly:3:k3:skipped"]
        assert [event.event_id for event in recorded.events] == ids
        assert reader.pending(10) == recorded.events
        assert reader.covered(writer, 1, 10) == [Covered(2, -(2**63) + 2, 4), Covered(3, -(2**63) + 3, None)]
        assert reader.outputs(["s3://docs/1.pdf", "s3://docs/2.pdf"])["s3://docs/1.pdf"].came_from("nightly", 1, "k1")
        assert list(reader.dead_letters()) == [recorded.events[1]]
        assert not reader.intents()
        status = reader.status("nightly")
        assert status
        assert (status.committed, status.open_dead_letters, status.pending_events, status.finished) == (1, 1, 3, False)
        assert status.shards[0].progress.checkpoint == 3
        assert (reader.run_ids("dag/run"), reader.run_ids("dag/other")) == (["nightly"], [])

    def test_a_barrier_that_fails_half_way_records_nothing(self, store: Ledger, another: Opener) -> None:
        writer = start(store)
        store.intend(writer, [commit(1)], AT)
        with pytest.raises(TypeError):
            save(store, writer, commit(1), failure(2, metadata={"not JSON": object()}))
        reader = another()
        assert (reader.covered(writer, 0, 10), list(reader.all_outputs()), offsets(reader)) == ([], [], [])
        assert reader.intents() == [commit(1)]

    def test_a_barrier_may_be_repeated_after_a_lost_reply(self, store: Ledger) -> None:
        writer = start(store)
        outcomes = (commit(1), failure(2), ended(3, JobTerminalStatus.SKIPPED))
        save(store, writer, *outcomes)
        assert save(store, writer, *outcomes) == Recorded()
        assert offsets(store) == [1, 2, 3]

    @pytest.mark.parametrize("successor", ["0/2", "1/3"])
    def test_a_later_start_fences_every_write(self, store: Ledger, another: Opener, successor: str) -> None:
        old = start(store, shard="0/2")
        start(another(), shard=successor, token="second")
        writes: list[Callable[[], object]] = [
            lambda: store.intend(old, [commit(2)], AT),
            lambda: save(store, old, commit(2)),
            lambda: store.settle(old, [commit(2)], AT),
            lambda: store.expire(old, [commit(2)], AT),
            lambda: store.rewind(old, 1, AT),
            lambda: store.finish(old, Progress(), AT),
        ]
        for write in writes:
            with pytest.raises(FencedError):
                write()
        assert (store.intents(), offsets(store)) == ([], [])

    def test_shards_are_fenced_and_finished_on_their_own(self, store: Ledger) -> None:
        even, odd = start(store, shard="0/2"), start(store, shard="1/2")
        save(store, even, failure(2), failure(4))
        save(store, odd, failure(1), failure(3))
        store.rewind(even, 3, AT)
        assert store.dead_letter_counts("nightly", even.shard) == {"RENDER-FAILED": 2}
        store.finish(even, Progress(4), AT)
        assert [letter.source_offset for letter in store.dead_letters("nightly")] == [1, 2, 3]
        assert [job.offset for job in store.covered(start(store), 0, 10)] == [1, 2, 3]

    def test_intents_accumulate_and_are_settled_under_their_own_run(self, store: Ledger, another: Opener) -> None:
        first, second = commit(1, content="first"), commit(1, content="second")
        store.intend(start(store), [first], AT)
        store.intend(start(store, token="second"), [second], LATER)
        other = another()
        assert (other.intents(["s3://docs/1.pdf"]), other.intents(["s3://docs/2.pdf"])) == ([second, first], [])

        [event] = other.settle(start(other, "other"), [first], LATER).events
        assert (event.run_id, event.receipt) == ("nightly", first.receipt)
        assert not store.intents()

    def test_only_old_intents_expire(self, store: Ledger) -> None:
        writer = start(store)
        store.intend(writer, [commit(1)], AT)
        store.intend(writer, [commit(2)], LATER)
        store.expire(writer, [commit(1), commit(2)], LATER)
        assert store.intents() == [commit(2)]

    def test_of_runs_that_commit_the_same_work_at_once_one_announces_it(self, store: Ledger, another: Opener) -> None:
        together = threading.Barrier(RACERS, timeout=60)

        def race(handle: Ledger, name: str) -> list[Recorded]:
            writer = start(handle, name)
            together.wait()
            return [save(handle, writer, commit(offset, run_id=name)) for offset in range(1, 11)]

        with ThreadPoolExecutor(RACERS) as threads:
            runs = list(threads.map(race, [another() for _ in range(RACERS)], map(str, range(RACERS))))
        assert [sum(len(recorded.duplicates) for recorded in turn) for turn in zip(*runs, strict=True)] == [
            RACERS - 1
        ] * 10
        assert sorted(e.source_offset for e in store.pending(100) if e.receipt) == list(range(1, 11))

    def test_a_commit_is_claimed_only_on_the_revision_that_it_saw(self, store: Ledger) -> None:
        writer, uri = start(store), "s3://docs/a.pdf"
        save(store, writer, commit(1, uri, "A"))
        assert save(store, writer, commit(2, uri, "B")).contested == [commit(2, uri, "B")]
        [event] = save(store, writer, commit(3, uri, "C", seen=1)).events
        assert event.event_id == "nightly:3:k3:committed:2"
        assert store.replaced([(uri, "k1"), (uri, "k2"), (uri, "k3")]) == {(uri, "k1")}

    def test_a_dead_letter_is_updated_in_silence_and_closed_by_success(self, store: Ledger) -> None:
        writer = start(store)
        save(store, writer, failure(1))
        store.mark_delivered([event.event_id for event in store.pending(10)])
        store.prune(datetime(2030, 1, 1, tzinfo=UTC))
        assert not save(store, writer, failure(1, "still broken")).events
        assert [letter.error_message for letter in store.dead_letters()] == ["still broken"]
        save(store, writer, commit(1))
        assert not store.dead_letter_counts()

    def test_reopening_holds_until_the_next_commit(self, store: Ledger) -> None:
        writer = start(store)
        save(store, writer, commit(1), commit(2))
        store.set_missing(list(store.all_outputs("nightly"))[1:], True)
        assert store.reopened_lanes() == {2}
        assert save(store, writer, commit(2, seen=1)).events
        assert not store.reopened_lanes()

    def test_the_outbox_delivers_parks_requeues_and_prunes(self, store: Ledger) -> None:
        writer = start(store)
        ids = [event.event_id for event in save(store, writer, commit(1), commit(2), commit(3)).events]
        ids += [event.event_id for event in save(store, writer, commit(4), at=LATER).events]
        store.mark_delivered([ids[0], ids[3]])
        store.park(ids[1], "too large\0")
        store.park(ids[0], "another relay delivered it")

        assert [event.event_id for event in store.pending(10)] == [ids[2]]
        assert [(e.event.event_id, e.parked_reason) for e in store.events(delivery="parked")] == [(ids[1], "too large")]
        assert store.prune(datetime(2026, 7, 4, tzinfo=UTC)) == 1
        assert (offsets(store), len(list(store.all_outputs())), len(store.covered(writer, 0, 10))) == ([2, 3, 4], 4, 4)
        assert (store.requeue([ids[2]]), store.requeue(run_id_prefix="other"), store.requeue()) == (0, 0, 1)
        assert [event.event_id for event in store.pending(1)] == [ids[1]]

    def test_a_run_id_prefix_is_plain_text(self, store: Ledger) -> None:
        for offset, name in enumerate(("a_b/1", "axb/1", "A_B/1"), 1):
            save(store, start(store, name), commit(offset, run_id=name))
        assert [event.run_id for event in store.pending(10, "a_b")] == ["a_b/1"]

    def test_any_text_and_exact_numbers_come_back(self, store: Ledger, another: Opener) -> None:
        metadata = {AWKWARD: f"\0{AWKWARD}", "amount": Decimal("19.90")}
        outcome = commit(
            1, f"s3://docs/{AWKWARD}", run_id=AWKWARD, key=AWKWARD, job_id="\0", metadata=metadata, named=True
        )
        writer = start(store, AWKWARD)
        store.intend(writer, [outcome], AT)
        assert another().intents([outcome.document.uri]) == [outcome]
        save(store, writer, outcome)
        [event] = another().pending(10, AWKWARD)
        assert (event.job_id, repr(event.metadata)) == ("\0", repr(metadata))

    def test_long_listings_are_whole_and_in_order(self, store: Ledger) -> None:
        everything = list(range(1, 2401))
        recorded = save(store, start(store), *((commit if offset % 2 else failure)(offset) for offset in everything))
        store.mark_delivered([event.event_id for event in recorded.events[::3]])
        assert offsets(store) == offsets(store, "nightly") == everything
        assert [letter.source_offset for letter in store.dead_letters()] == everything[1::2]
        assert sorted(output.offset for output in store.all_outputs()) == everything[::2]
