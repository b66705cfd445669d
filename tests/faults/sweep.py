"""Each storage and state call of one stream fails in turn, in each way, and then each call of the recovery does.

python -m tests.faults.sweep [--stores KIND...] [--second SHARE]
"""

import argparse
from contextlib import nullcontext
from random import Random

from tests.faults.checks import Findings, require
from tests.faults.model import Job, Model
from tests.faults.stores import KINDS, empty_stores
from tests.faults.world import Fault, World
from tests.support.servers import postgres_server

STREAM = [
    Job("plain.pdf", "A"),
    Job("encrypted.pdf", "A", varies=True),
    Job("latest.pdf", "A", overwrite=True),
    Job(None, "a bad line", error="MANIFEST-INVALID"),
    Job("plain.pdf", "A"),
    Job("slow.pdf", "A", error="RENDER-TIMEOUT"),
    Job("latest.pdf", "B", overwrite=True, varies=True),
    Job("encrypted.pdf", "B"),
    Job("latest.pdf", "A", overwrite=True),
    Job("slow.pdf", "B"),
]

_STORAGE_CALLS = ("sha_of", "put_if_absent", "put")
_LASTING = (Fault.BEFORE, Fault.AFTER, Fault.CRASH)


def sweep(empty_store, second=1.0):
    """Returns how many cases had one fault, and how many two. ``second`` is the share of the latter to try."""
    chosen, singles, doubles = Random(0), 0, 0
    for first in faults_of(_case(empty_store)[0]):
        starts = _case(empty_store, first)
        singles += 1
        for during_recovery in faults_of(starts[1]) if starts[0].task.error else ():
            if chosen.random() < second:
                _case(empty_store, first, during_recovery)
                doubles += 1
    return singles, doubles


def faults_of(process):
    for number, name in enumerate(process.calls):
        for fault in Fault if name in _STORAGE_CALLS else _LASTING:
            yield number, fault


def _case(empty_store, *faults):
    """One start for each fault, and a last one without."""
    world = World(empty_store(), Random(0), window_size=3, checkpoint_interval_jobs=4, emit_skipped_completions=True)
    model = Model(announce_skips=True)
    model.run("nightly", STREAM)
    try:
        for number, fault in faults:
            process = world.start("nightly", STREAM, {number: fault})
            world.quiesce()
            require(number < len(process.calls), "the fault was never reached")
        world.run("nightly", STREAM)
        findings = Findings(world)
        findings.nothing_is_clobbered(STREAM)
        findings.equal(model, STREAM)
        findings.each_write_is_announced_once()
        findings.no_event_is_lost()
        require(not world.state.intents(), "an intent was left open")
    except Exception as error:
        story = [f"call {number} {fault.value}" for number, fault in faults] or ["no fault"]
        raise AssertionError(f"{'; then '.join(story)}: {error}") from error
    return world.processes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stores", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--second", type=float, default=1.0, help="the share of the faults in recovery to try")
    options = parser.parse_args()
    for kind in options.stores:
        server = postgres_server() if kind == "postgres" else nullcontext()
        with server as cluster, empty_stores(kind, cluster) as empty_store:
            singles, doubles = sweep(empty_store, options.second)
        print(f"{kind}: {singles:,} cases with one fault, {doubles:,} with another during recovery", flush=True)


if __name__ == "__main__":
    main()
