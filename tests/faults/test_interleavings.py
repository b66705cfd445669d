"""Orders of events that are too rare to leave to the quick seeds, each played step by step."""

import itertools
from random import Random

import pytest

from airflow_nextpdf_stream.core.config import lane_of
from airflow_nextpdf_stream.state.sql.memory import InMemoryStateStore
from tests.faults.checks import Findings
from tests.faults.model import Job
from tests.faults.world import DESTINATION, World, text_of


@pytest.fixture
def world():
    with InMemoryStateStore() as state:
        yield World(state, Random(0))


def key_in(shard, total=2):
    keys = (f"{number}.pdf" for number in itertools.count())
    return next(key for key in keys if lane_of(DESTINATION + key) % total == shard)


def replacing(texts, key="x.pdf"):
    return [Job(key, text, overwrite=True) for text in texts]


def written(world, key="x.pdf"):
    return "".join(text_of(write.data) for write in world.writes[key])


def commits(world):
    return [f"{event.run_id}:{event.offset}" for event in Findings(world).events if event.output]


def test_a_dead_letter_closes_when_its_line_has_moved_to_another_shard(world):
    for job in (Job(key_in(0), "A", error="RENDER-FAILED"), Job(key_in(1), "A")):
        for shard in range(2):
            world.run("a", [job], shard=(shard, 2))
    assert Findings(world).dead_letters == {}


def test_an_offset_that_two_shards_covered_with_different_lines_is_taken_afresh(world):
    keys = sorted((key_in(0), key_in(1)), key=lambda key: lane_of(DESTINATION + key))
    shards = [(lane_of(DESTINATION + key) % 2, 2) for key in keys]
    world.run("a", [Job(keys[1], "A")], shard=shards[1])
    world.run("a", replacing("AB", keys[0]), shard=shards[0])
    world.run("a", replacing("AB", keys[0]))
    assert world.run("a", replacing("AB", keys[0])).fast_forwarded_by_checkpoint == 2
    assert written(world, keys[0]).endswith("B")


def test_an_overwrite_that_landed_before_a_crash_is_not_put_over_another_runs_later_one(world):
    world.start("a", replacing("A")).run_to("barrier").kill()
    world.run("b", replacing("B"))
    world.run("a", replacing("A"))
    assert (written(world), commits(world)) == ("AB", ["a:1", "b:1"])


def test_a_recovered_overwrite_is_not_put_over_one_that_comes_during_the_recovery(world):
    world.start("a", replacing("A")).run_to("barrier").kill()
    recovery = world.start("a", replacing("A")).run_to("covered")
    world.run("b", replacing("B"))
    recovery.resume()
    assert (written(world), commits(world)) == ("AB", ["a:1", "b:1"])
    assert recovery.task.result().commit_receipts == 1


def test_a_recovered_overwrite_is_made_again_after_the_line_before_it_is(world):
    world.start("a", [Job("y.pdf", "A"), *replacing("BA")]).run_to("barrier", 2).kill()
    world.run("a", [Job("z.pdf", "A"), *replacing("BA")])
    assert written(world) == "BABA"


def test_a_commit_that_another_run_has_announced_is_not_claimed_again(world):
    slow = world.start("a", replacing("A")).run_to("barrier")
    other = world.start("b", replacing("BA")).run_to("barrier", 2)
    slow.resume()
    other.resume()
    assert (written(world), commits(world)) == ("ABA", ["a:1", "b:1", "b:2"])


@pytest.mark.parametrize("ending", ["slow run first", "slow run last", "slow run dies"])
def test_the_ledger_ends_on_the_object_when_a_slow_run_puts_back_the_bytes_that_it_shows(world, ending):
    slow = world.start("a", replacing("B")).run_to("put_if_absent")
    world.run("b", replacing("C"))
    other = world.start("c", replacing("BA")).run_to("barrier", 2)
    slow.run_to("barrier")
    if ending == "slow run dies":
        slow.kill()
    for process in (other, slow) if ending == "slow run last" else (slow, other):
        process.resume()
    assert written(world) == "CBAB"
    Findings(world).each_write_is_announced_once()


def test_an_overwrite_that_the_superseded_writer_has_just_made_is_not_made_again(world):
    jobs = [Job("x.pdf", "A", overwrite=True, varies=True)]
    old = world.start("a", jobs).run_to("put_if_absent")
    new = world.start("a", jobs).run_to("intents", 2)
    old.resume()
    new.resume()
    assert (written(world), commits(world)) == ("A", ["a:1"])


def test_a_recovered_overwrite_closes_the_dead_letter_of_the_line_that_it_replaced(world):
    world.run("a", [Job("x.pdf", "A", error="RENDER-FAILED")])
    world.start("a", replacing("B")).run_to("barrier").kill()
    world.run("a", replacing("B"))
    assert Findings(world).dead_letters == {}


@pytest.mark.parametrize("interval", [1, 100])
def test_a_committed_job_is_not_announced_as_skipped_when_its_twin_is_put_before_it(world, interval):
    for first in (Job("y.pdf", "A"), Job("x.pdf", "A")):
        world.run("a", [first, Job("x.pdf", "A")], emit_skipped_completions=True, checkpoint_interval_jobs=interval)
    assert [event.status for event in Findings(world).events if event.offset == 2] == ["committed"]
