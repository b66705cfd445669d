import pytest

from tests.faults.checks import Findings
from tests.faults.model import Model
from tests.faults.simulate import Schedule, simulate
from tests.faults.stores import KINDS, empty_stores
from tests.support.machine import NO_SKIPS


def test_the_quick_seeds_keep_the_promise_and_meet_every_kind_of_trouble():
    with empty_stores("quick") as empty_store:
        tally = simulate(range(1000), empty_store)
    assert all(tally[trouble] for trouble in ("faults", "crashes", "fenced", "late overwrites"))


def test_a_retry_between_two_overwrites_closes_the_conflict_whose_document_it_finds():
    with empty_stores("quick") as empty_store:
        schedule = Schedule(33416, empty_store())
        schedule.play()
        uninterrupted = Model()
        uninterrupted.run("a", list(dict.fromkeys(schedule.jobs)))
        assert uninterrupted.dead_letters() == {("a", 2): "SPEC-COMMIT-409"}
        assert Findings(schedule.world).dead_letters == {}


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_makes_the_same_calls_on_every_store(kind, request):
    cluster = request.getfixturevalue("postgres_cluster") if kind == "postgres" else None
    with empty_stores("quick") as reference, empty_stores(kind, cluster) as empty_store:
        for seed in range(30 if NO_SKIPS else 10):
            assert calls(seed, empty_store()) == calls(seed, reference()), f"seed {seed}"


def calls(seed, state):
    schedule = Schedule(seed, state)
    schedule.play()
    return [(process, name, fault) for process, name, _, fault in schedule.world.trace]
