"""What happens when a run id, or its jobs, come again. docs/guarantees.md has the table."""

import logging
from datetime import timedelta

import pytest

from airflow_nextpdf_stream import InMemoryStateStore, Shard, SourceError, StorageError, Verification
from tests.support.streams import digest, job, pdf_of

A, B, C, D = (job(f"{name}.pdf") for name in "abcd")


def replacing(*texts):
    return [job("a.pdf", text, overwrite=True) for text in texts]


def test_the_same_jobs_do_nothing_and_the_log_says_so(bench, caplog):
    bench.run([A, B, *replacing("x", "y")])
    with caplog.at_level(logging.INFO):
        summary = bench.run([A, B, *replacing("x", "y")], emit_skipped_completions=True)
    assert (summary.fast_forwarded_by_checkpoint, summary.final_committed_offset) == (4, 4)
    assert (bench.engine.rendered, bench.client.writes, len(bench.events())) == ([], [], 4)
    assert "nothing was rendered" in caplog.text
    assert "overwrite" in caplog.text


def test_appended_lines_alone_are_processed(bench):
    bench.run([A, B])
    assert bench.run([A, B, C]).fast_forwarded_by_checkpoint == 2
    assert bench.engine.rendered == ["c.pdf"]


def test_an_edited_source_is_worked_from_its_first_difference(bench):
    bench.run([A, B, C])
    summary = bench.run([A, D, C, job("b.pdf", "changed")])
    assert (summary.fast_forwarded_by_checkpoint, summary.skipped_by_idempotency) == (1, 1)
    assert bench.story()[3:] == [(2, "committed"), (4, "SPEC-COMMIT-409")]
    assert bench.client.writes == ["d.pdf"]


@pytest.mark.parametrize("again", [[C, B, A], [B]], ids=["reordered", "shortened"])
def test_committed_work_is_not_written_or_announced_again(bench, again):
    bench.run([A, B, C])
    summary = bench.run(again)
    assert (summary.skipped_by_idempotency, summary.final_committed_offset) == (len(again), len(again))
    assert (bench.engine.rendered, len(bench.events())) == ([], 3)


@pytest.mark.parametrize("key", [None, "named"])
def test_another_destination_is_new_work_with_events_of_its_own(bench, key):
    for bucket in ("docs", "other"):
        bench.run([job("a.pdf", idempotency_key=key)], destination=f"s3://{bucket}")
    assert [event.receipt.uri for event in bench.events()] == ["s3://docs/a.pdf", "s3://other/a.pdf"]


def test_another_watermark_is_a_conflict_unless_overwrite(bench):
    bench.run([A], watermark="DRAFT")
    assert bench.run([A]).dead_lettered == 1
    bench.run([A], overwrite=True)
    assert (bench.object("a.pdf"), bench.open_dead_letters()) == (pdf_of("a.pdf"), [])


def test_dead_letters_of_lines_that_are_gone_close_only_at_a_clean_end(bench):
    def broken_off():
        yield C
        raise ConnectionError

    bench.engine.broken.add("b.pdf")
    bench.run([A, B])
    with pytest.raises(SourceError):
        bench.run(broken_off())
    assert bench.open_dead_letters() == [2]
    bench.run([C])
    assert bench.open_dead_letters() == []


def test_dead_letters_are_tried_again_only_when_asked(bench):
    bench.engine.broken.add("b.pdf")
    bench.run([A, B, C])
    bench.engine.broken.clear()
    assert bench.run([A, B, C]).fast_forwarded_by_checkpoint == 3

    bench.engine.slow["b.pdf"] = 3
    bench.run([A, B, C], retry_dead_letters=True)
    assert [letter.error_code for letter in bench.state.dead_letters()] == ["RENDER-TIMEOUT"]
    assert len(bench.events()) == 3

    bench.run([A, B, C], retry_dead_letters=True)
    assert (bench.engine.rendered, bench.story()[3:], bench.open_dead_letters()) == (["b.pdf"], [(2, "committed")], [])


@pytest.mark.parametrize("by", ["a later line", "another run"])
def test_a_dead_overwrite_whose_output_a_later_commit_has_taken_closes_as_skipped(bench, by):
    jobs = replacing("old", "new") if by == "a later line" else replacing("old")
    bench.engine.broken.add("old")
    bench.run(jobs)
    bench.run(replacing("new"), "other")
    bench.engine.broken.clear()
    assert bench.run(jobs, retry_dead_letters=True).skipped_by_idempotency == 1
    assert (bench.object("a.pdf"), bench.open_dead_letters()) == (pdf_of("new"), [])


def test_a_dead_overwrite_does_not_replace_the_document_of_a_later_line_that_was_skipped(bench):
    bench.run(replacing("new"), "earlier")
    bench.engine.broken.add("old")
    bench.run(replacing("old", "new"))
    bench.engine.broken.clear()
    assert bench.run(replacing("old", "new"), retry_dead_letters=True).skipped_by_idempotency == 1
    assert (bench.object("a.pdf"), bench.open_dead_letters()) == (pdf_of("new"), [])


def test_work_committed_with_overwrite_is_done_without_it_too(bench):
    bench.engine.edition = " v1"
    bench.run([A, B], overwrite=True)
    bench.engine.salt = " encrypted anew"
    bench.run([A, job("b.pdf", "changed")])
    assert (bench.engine.rendered, bench.story()[2:]) == (["changed"], [(2, "SPEC-COMMIT-409")])


def test_dead_overwrites_of_one_output_are_tried_again_in_order(bench):
    bench.engine.broken.update(("old", "new"))
    bench.run(replacing("old", "new"))
    bench.engine.broken.clear()
    assert bench.run(replacing("old", "new"), retry_dead_letters=True).commit_receipts == 2
    assert bench.object("a.pdf") == pdf_of("new")


def test_a_new_run_id_skips_the_same_jobs_even_after_they_were_overwritten(bench):
    bench.run([A, B, *replacing("x")])
    assert bench.run([A, B, *replacing("x")], "other").skipped_by_idempotency == 3
    assert (bench.engine.rendered, bench.events("other")) == ([], [])


def test_an_edited_template_replaces_only_what_may_be_overwritten(bench):
    bench.run([*replacing("x"), B])
    bench.engine.edition = " v2"
    bench.run([*replacing("x"), B])
    assert (bench.object("a.pdf"), bench.object("b.pdf")) == (pdf_of("x v2"), pdf_of("b.pdf"))


@pytest.mark.parametrize(
    "runs", [[("one", "ABA")], [("one", "A"), ("two", "B"), ("three", "A")], [("one", t) for t in "ABA"]]
)
def test_a_then_b_then_a_ends_as_a_with_three_events(bench, runs):
    for run_id, texts in runs:
        bench.run(replacing(*texts), run_id)
    assert bench.object("a.pdf") == pdf_of("A")
    assert [event.event_id.partition(":committed")[2] for event in bench.events()] == ["", ":2", ":3"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_after_a_crash_a_run_recognises_its_own_object(bench, overwrite):
    bench.crash_before_barrier([A], overwrite=overwrite)
    bench.engine.salt = " encrypted anew"
    assert bench.run([A], overwrite=overwrite, emit_skipped_completions=True).commit_receipts == 1
    [event] = bench.events()
    assert event.receipt.sha256 == digest(pdf_of("a.pdf")) == digest(bench.object("a.pdf"))


@pytest.mark.parametrize("run_id", ["nightly", "other"])
def test_what_a_crashed_run_published_is_announced_although_its_line_is_gone(bench, run_id):
    bench.crash_before_barrier([A])
    bench.run([B], run_id)
    assert [(event.run_id, event.job_id) for event in bench.events()] == [("nightly", "a.pdf"), (run_id, "b.pdf")]


def test_a_mistyped_bucket_does_not_stop_the_corrected_run_and_its_intents_expire(bench, monkeypatch):
    def refusing(call):
        def refuse(container, *more):
            if container == "dosc":
                raise StorageError("no such bucket")
            return call(container, *more)

        return refuse

    with monkeypatch.context() as patch:
        for name in ("sha_of", "put_if_absent"):
            patch.setattr(bench.client, name, refusing(getattr(bench.client, name)))
        with pytest.raises(Exception, match="no such bucket"):
            bench.run([A], destination="s3://dosc")
        assert bench.run([A]).commit_receipts == 1
    bench.run([A])
    assert len(bench.state.intents()) == 1
    bench.clock.moment += timedelta(days=8)
    bench.run([A])
    assert bench.state.intents() == []


def test_with_the_state_lost_identical_bytes_are_reused_and_nothing_is_clobbered(bench):
    bench.run([A, B])
    with InMemoryStateStore() as bench.state:
        bench.run([A, job("b.pdf", "changed")])
        assert bench.story() == [(1, "committed"), (2, "SPEC-COMMIT-409")]
        assert bench.events()[0].receipt.idempotent_reuse
    assert bench.client.writes == []


def test_a_new_shard_count_goes_on_where_the_old_shards_were(bench):
    jobs = [job(f"{number % 10}.pdf", str(number), overwrite=True) for number in range(30)]
    first = bench.run(jobs, shard=Shard(0, 2))
    later = [bench.run(jobs, shard=Shard(number, 3)) for number in range(3)]
    assert 0 < first.commit_receipts == sum(summary.fast_forwarded_by_checkpoint for summary in later) < 30
    assert sorted(bench.story()) == [(offset, "committed") for offset in range(1, 31)]


class TestVerify:
    def differences(self, bench, **how):
        return [
            (found.problem, found.uri[-5:]) for found in Verification(bench.state, lambda _: bench.committer, **how)
        ]

    def test_it_finds_what_is_missing_changed_or_unrecorded(self, bench):
        bench.run([A, B, C])
        assert self.differences(bench) == []
        del bench.client.objects["docs", "a.pdf"]
        bench.client.objects["docs", "b.pdf"] = b"other"
        bench.crash_before_barrier([D], "other")
        assert self.differences(bench) == [("missing", "a.pdf"), ("changed", "b.pdf"), ("unrecorded", "d.pdf")]
        assert self.differences(bench, run_id="other") == [("unrecorded", "d.pdf")]

    @pytest.mark.parametrize("run_id", ["nightly", "other"])
    def test_a_repaired_document_is_a_new_revision_and_is_announced_again(self, bench, run_id):
        bench.run([A, B])
        del bench.client.objects["docs", "b.pdf"]
        self.differences(bench)
        assert bench.run([A, B], run_id).commit_receipts == 0

        self.differences(bench, repair=True)
        bench.run([A, B], run_id)

        assert (bench.client.writes, self.differences(bench)) == (["b.pdf"], [])
        assert bench.events()[-1].event_id.endswith(":committed:2")

    def test_repair_brings_back_the_current_document_and_no_earlier_one(self, bench):
        bench.run(replacing("old", "new"))
        bench.client.objects.clear()
        self.differences(bench, repair=True)
        bench.run(replacing("old", "new"))
        assert bench.engine.rendered == ["new"]

    def test_a_document_that_comes_back_after_a_repair_is_no_conflict(self, bench):
        bench.run([A])
        mounted, bench.client.objects = bench.client.objects, {}
        self.differences(bench, repair=True)
        bench.client.objects, bench.engine.salt = mounted, " encrypted anew"
        assert bench.run([A]).skipped_by_idempotency == 1
        assert (bench.state.reopened_lanes(), bench.state.intents()) == (set(), [])
