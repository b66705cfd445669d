"""Seeded schedules of writers, relays and faults, each held against the model. A seed replays exactly.

python -m tests.faults.simulate [--only PART] [--schedules N] [--first SEED] [--processes N]
python -m tests.faults.simulate [--only PART] --replay SEED

With both parts, delivery gets a twentieth as many schedules, since each takes that much longer.
"""

import argparse
import gc
import logging
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random

from airflow_nextpdf_stream.core.outcomes import OfJob
from tests.faults.checks import Findings
from tests.faults.delivery import simulate as delivery
from tests.faults.delivery.world import Mail, marks_in
from tests.faults.model import Job, Model
from tests.faults.stores import empty_stores
from tests.faults.world import Fault, World

_FAULTS = (*Fault, Fault.CRASH, Fault.CRASH)
_CHUNK = {"publishing": 1000, "delivery": 50}


class Schedule:
    """One seed's story. Its jobs share few keys and texts, so that they meet often."""

    def __init__(self, seed, state):
        self.random = random = Random(seed)
        self.story = random.choice((self.restarts, self.restarts, self.edits, self.two_runs, self.turmoil))
        skips = random.random() < 0.3
        self.world = World(state, random, emit_skipped_completions=skips)
        self.model = Model(skips)
        self.keys = [f"{random.randrange(100)}.pdf" for _ in range(random.randint(1, 3))]
        self.overwriting = random.choice((0, 0.5, 1))
        self.relayed = random.random() < 0.2
        self.sealing = random.choice((0, 0, 0.5, 1))
        self.keeping = {run_id: random.random() < 0.2 for run_id in "ab"}
        self.jobs = []

    def play(self):
        self.story()

    def tally(self):
        return {
            "fenced": sum(type(process.task.error).__name__ == "FencedError" for process in self.world.processes),
            "late overwrites": sum(write.late for writes in self.world.writes.values() for write in writes),
        }

    def outline(self):
        return [self.story.__doc__, *dict.fromkeys(self.jobs)]

    def restarts(self):
        """One run id, started again and again, while earlier writers live on and the shard count changes."""
        jobs = self._source()
        self._struggle("a", jobs, self._shard_counts())
        self._findings().equal(self.model, self.jobs)

    def edits(self):
        """A source that is edited between runs, each of which is driven to its end through faults."""
        jobs, sharded = self._source(), not self.overwriting and self.random.random() < 0.5
        self._struggle("a", jobs, self._shard_counts() if sharded else [1], troubles=self.random.randint(0, 1))
        self.world.engine.mended = not sharded and self.random.random() < 0.5
        self.keeping["a"] = self.random.random() < 0.2
        jobs = self._edited(jobs) if self.random.random() < 0.8 else jobs
        self._struggle(self.random.choice("aaab"), jobs, self._shard_counts() if sharded else [1], troubles=1)
        if sharded:
            self._findings().same_documents(self.model)
        else:
            self._findings().equal(self.model, self.jobs)

    def two_runs(self):
        """Two run ids on the same keys, side by side or each in the other's downtime."""
        first = self._source()
        sources = {"a": first, "b": self.random.choice((first, self._edited(first), self._source()))}
        findings = self._compete([(name, sources[name]) for name in "ab"], sources)
        findings.no_job_is_committed_twice()

    def turmoil(self):
        """The source is edited after a crash, or under a writer that lives on."""
        first = self._source()
        second = self._edited(first)
        self._compete([("a", first), (self.random.choice("aab"), second)], {"a": second})

    def _struggle(self, run_id, jobs, shard_counts, troubles=None):
        world, retry = self.world, self.random.random() < 0.5
        for _ in range(self.random.randint(1, 2) if troubles is None else troubles):
            self._start(run_id, jobs, self.random.choice(shard_counts), retry, self._faults)
            world.scheduler.run(self.random.choice((None, self.random.randrange(40))))
        self._finish(run_id, jobs, shard_counts[-1], retry)
        self.model.run(run_id, jobs, retry=retry, mended=world.engine.mended, keep=self.keeping[run_id])
        # A start after a crash is also a retry, which can close a dead letter. So both sides get their retry.
        for offset in self.model.matched(run_id) if retry else ():
            if (run_id, offset) not in Findings(world).dead_letters:
                self.model.close(run_id, offset)
        if retry and self.model.dead_letters():
            before = self.model.dead_letters()
            self.model.run(run_id, jobs, retry=True, mended=world.engine.mended, keep=self.keeping[run_id])
            if self.model.dead_letters() != before:
                self._finish(run_id, jobs, shard_counts[-1], retry)

    def _compete(self, starts, final_sources):
        side_by_side, retry = self.random.random() < 0.6, self.random.random() < 0.5
        shard_counts = self._shard_counts()
        for run_id, jobs in starts:
            self._start(run_id, jobs, self.random.choice(shard_counts), retry, self._faults)
            self.world.scheduler.run(self.random.randrange(15) if side_by_side else None)
        self.world.quiesce()
        for run_id, jobs in final_sources.items():
            self._finish(run_id, jobs, shard_counts[-1], retry)
        findings = self._findings(raced={job.output for job in self.jobs if job.overwrite and side_by_side})
        for run_id, jobs in final_sources.items():
            findings.no_job_is_lost(run_id, jobs)
        return findings

    def _start(self, run_id, jobs, shards, retry, faults=dict):
        self.jobs += jobs
        if self.relayed:
            self.world.relay(self._faults(), flakiness=0.3)
        sizes = {"window_size": self.random.randint(1, 4), "checkpoint_interval_jobs": self.random.choice((1, 2, 3, 9))}
        settings = {"retry_dead_letters": retry, "keep_years": 10 if self.keeping[run_id] else None, **sizes}
        return [self.world.start(run_id, jobs, faults(), (shard, shards), **settings) for shard in range(shards)]

    def _finish(self, run_id, jobs, shards, retry):
        """Start without faults. An earlier start that was slow to begin can fence this one, which then starts again."""
        while True:
            writers = self._start(run_id, jobs, shards, retry)
            self.world.quiesce()
            if not any(writer.superseded for writer in writers):
                return

    def _findings(self, raced=()):
        if self.relayed:
            self.world.state.requeue()
            self.world.relay()
            self.world.quiesce()
        findings = Findings(self.world)
        findings.nothing_is_clobbered(self.jobs)
        findings.nothing_kept_is_replaced(raced)
        findings.each_write_is_announced_once(raced)
        findings.no_event_is_lost(self.relayed)
        return findings

    def _faults(self):
        return {self.random.randrange(1, 20): self.random.choice(_FAULTS) for _ in range(self.random.randint(0, 3))}

    def _shard_counts(self):
        return self.random.choice(([1], [1], [1], [1], [1], [1], [2], [2, 1], [1, 2], [3, 2]))

    def _source(self):
        return [self._job() for _ in range(self.random.randint(2, 5))]

    def _job(self):
        random = self.random
        if random.random() < 0.05:
            return Job(None, random.choice("AB"), error="MANIFEST-INVALID")
        return Job(
            output=random.choice(self.keys),
            text=random.choice("AABBC"),
            overwrite=random.random() < self.overwriting,
            key="K" if random.random() < 0.1 else None,
            error=random.choice(("RENDER-TIMEOUT", "RENDER-FAILED")) if random.random() < 0.15 else None,
            varies=random.random() < 0.25,
            note="N" if random.random() < 0.1 + self.sealing / 3 else "",
            signed=random.random() < self.sealing * 0.8,
            password=random.choice("PPPQ") if random.random() < self.sealing * 0.5 else "",
        )

    def _edited(self, jobs):
        jobs, place = list(jobs), self.random.randrange(len(jobs))
        match self.random.choice(("append", "insert", "replace", "delete", "shorten", "shuffle")):
            case "append":
                jobs.append(self._job())
            case "insert":
                jobs.insert(place, self._job())
            case "replace":
                jobs[place] = self._job()
            case "delete":
                del jobs[place]
            case "shorten":
                del jobs[place:]
            case "shuffle":
                self.random.shuffle(jobs)
        return jobs


PARTS = {"publishing": Schedule, "delivery": delivery.Schedule}


def simulate(seeds, empty_store, part="publishing"):
    """Play these seeds, and count what happened in them. Raises at the first one that breaks the promise."""
    tally = Counter()
    for seed in seeds:
        schedule = PARTS[part](seed, empty_store())
        try:
            schedule.play()
        except Exception as error:
            replay = f"make simulate ARGS='--only {part} --replay {seed}'"
            raise AssertionError(f"seed {seed}: {error}\nreplay it: {replay}") from error
        world = schedule.world
        tally.update(
            {
                "schedules": 1,
                "calls": sum(len(process.calls) for process in world.processes),
                "faults": sum(fault is not None for *_, fault in world.trace),
                "crashes": sum(process.dead for process in world.processes),
                **schedule.tally(),
            }
        )
    return tally


def _in_memory(part, seeds):
    tally, started = Counter(), time.process_time()
    gc.set_threshold(50_000)
    with empty_stores("quick") as empty_store:
        for seed in seeds:
            try:
                tally.update(simulate([seed], empty_store, part))
            except AssertionError as failure:
                tally["failures"] += 1
                print(failure, flush=True)
    return tally + Counter({"CPU seconds": round(time.process_time() - started)})


def _replay(part, seed):
    with empty_stores("quick") as empty_store:
        schedule = PARTS[part](seed, empty_store())
        try:
            schedule.play()
        finally:
            print(*schedule.outline(), sep="\n")
            for process, name, args, fault in schedule.world.trace:
                print(process, name, *filter(None, map(_brief, args)), f"<- {fault.value}" if fault else "")


def _brief(value):
    if isinstance(value, list):
        return [
            f"{it.run_id}:{it.offset} {it.job_id} {type(it).__name__}" if isinstance(it, OfJob) else it for it in value
        ]
    if isinstance(value, bytes):
        return marks_in(value) or value[:40]
    return value if isinstance(value, int | Mail) or str(value).endswith((".pdf", ".csv")) else None


def main():
    logging.disable(logging.WARNING)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    parser.add_argument("--replay", type=int, metavar="SEED", help="play one seed, and print each of its calls")
    options = parser.parse_args()
    if options.replay is not None:
        _replay(options.only or "publishing", options.replay)
        return
    sizes, failures = {"publishing": options.schedules, "delivery": options.schedules // 20}, 0
    with ProcessPoolExecutor(options.processes) as pool:
        for part, size in ({options.only: options.schedules} if options.only else sizes).items():
            seeds, tally, chunk = range(options.first, options.first + size), Counter(), _CHUNK[part]
            for counts in pool.map(partial(_in_memory, part), [seeds[i : i + chunk] for i in range(0, size, chunk)]):
                tally += counts
                print(f"{part}:", ", ".join(f"{count:,} {name}" for name, count in tally.items()), flush=True)
            failures += tally["failures"]
    if failures:
        sys.exit(f"{failures} schedules broke the promise; their seeds are above")


if __name__ == "__main__":
    main()
