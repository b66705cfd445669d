"""The oracle: what one uninterrupted run does when it takes its jobs one at a time, in order.

It shares no code with the product, and knows nothing of windows, intents, barriers or shards.
"""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple


class Job(NamedTuple):
    """A line of a source. ``text`` stands for the data, and so for the document's bytes."""

    output: str | None
    text: str
    overwrite: bool = False
    key: str | None = None  # the caller's own idempotency key
    error: str | None = None  # the code in which reading or rendering it ends
    varies: bool = False  # every render gives other content, as with a template that prints the time
    note: str = ""  # data that the template does not print: other work, the same bytes
    signed: bool = False  # every render gives other bytes, and the same content
    password: str = ""  # likewise, and the content can be read only with this

    @property
    def work(self):
        """What an idempotency key names."""
        details = self.error or "", "varies" * self.varies, self.note, "signed" * self.signed, self.password
        return self.key or "|".join((str(self.output), self.text, *details))


class Event(NamedTuple):
    run_id: str
    offset: int
    work: str
    status: str
    output: str | None = None
    revision: int = 1


@dataclass
class _Output:
    text: str
    content: object
    commits: list[Event]
    signed: bool
    kept: bool
    runs: set[str]  # those that have made or found it


@dataclass
class _Run:
    jobs: list = field(default_factory=list)
    failures: dict = field(default_factory=dict)  # offset: (error code, commits at its output, or None once overtaken)
    matched: set = field(default_factory=set)  # the conflicts whose very document a later line has published


class Model:
    """A destination and its ledger."""

    def __init__(self, announce_skips=False):
        self.events = set()
        self._announce_skips = announce_skips
        self._outputs = {}
        self._runs = {}
        self._announced = set()
        self._renders = itertools.count()

    def run(self, run_id, jobs, *, retry=False, mended=False, keep=False):
        """Process a source to its end. ``mended``: the jobs that used to time out now render.

        With ``keep``, what it publishes is kept at once, and what it has found is kept from its end on.
        """
        earlier = self._runs.get(run_id, _Run())
        run = self._runs[run_id] = _Run(list(jobs))
        matching = True
        for offset, job in enumerate(jobs, 1):
            matching = matching and earlier.jobs[offset - 1 : offset] == [job]
            failure = earlier.failures.get(offset) if matching else None
            if matching and not (failure and retry):
                if failure:
                    run.failures[offset] = failure
                continue
            overtaken = failure and job.overwrite and self._overtaken(job, failure[1], run_id, offset)
            end = "skipped" if overtaken else self._take(run_id, offset, job, mended, keep)
            if end == "skipped":
                for line, (code, _) in run.failures.items():
                    if job.overwrite and jobs[line - 1].output == job.output:
                        run.failures[line] = (code, None)
                own = [commit[:3] for commit in self._commits(job)[-1:]] == [(run_id, offset, job.work)]
                if self._announce_skips and not own:
                    self._announce(run_id, offset, job, "skipped")
            elif end == "committed":
                run.matched |= {line for line in run.failures if self._is_matched(run, line, job.output)}
            else:
                run.failures[offset] = (end, len(self._commits(job)))
                self._announce(run_id, offset, job, "dead_lettered")
        for output in self._outputs.values():
            output.kept |= keep and run_id in output.runs

    def matched(self, run_id):
        """The conflicts that a retry closes if it comes before yet another line replaces their document."""
        return self._runs[run_id].matched & self._runs[run_id].failures.keys()

    def close(self, run_id, offset):
        del self._runs[run_id].failures[offset]
        if self._announce_skips:
            self._announce(run_id, offset, self._runs[run_id].jobs[offset - 1], "skipped")

    def kept(self):
        return {key for key, output in self._outputs.items() if output.kept}

    def objects(self):
        """The text of the document at each key."""
        return {key: output.text for key, output in self._outputs.items()}

    def dead_letters(self):
        """The error code of each open dead letter, by run id and offset."""
        return {(name, offset): code for name, run in self._runs.items() for offset, (code, _) in run.failures.items()}

    def _announce(self, run_id, offset, job, status):
        """An event's id says nothing of the work of a job with a password, so edits of such a line share one event."""
        name = run_id, offset, job.key or (job.output if job.password else job.work), status
        if name not in self._announced:
            self._announced.add(name)
            self.events.add(Event(run_id, offset, job.work, status))

    def _commits(self, job):
        return self._outputs[job.output].commits if job.output in self._outputs else []

    def _take(self, run_id, offset, job, mended, keep):
        """Return "committed", "skipped" or a dead letter's code."""
        output, commits = self._outputs.get(job.output), self._commits(job)
        if job.work in [commit.work for commit in (commits[-1:] if job.overwrite else commits)]:
            output.runs.update([run_id] * (job.work == commits[-1].work))
            return "skipped"
        if job.error and not (mended and job.error == "RENDER-TIMEOUT"):
            return job.error
        content = (job.text, next(self._renders) if job.varies else None, job.password)
        if output and output.content == content and (job.signed == output.signed or not job.overwrite):
            output.runs.add(run_id)
            return "skipped"
        if output and (output.kept or not job.overwrite):
            return "SPEC-COMMIT-409"
        commit = Event(run_id, offset, job.work, "committed", job.output, len(commits) + 1)
        self._outputs[job.output] = _Output(job.text, content, [*commits, commit], job.signed, keep, {run_id})
        self.events.add(commit)
        return "committed"

    def _is_matched(self, run, line, output):
        job, (code, _) = run.jobs[line - 1], run.failures[line]
        is_same = not job.varies and self._outputs[output].content == (job.text, None, job.password)
        return is_same and (job.output, job.overwrite, code) == (output, False, "SPEC-COMMIT-409")

    def _overtaken(self, job, seen, run_id, offset):
        """Whether there is a later word than this line's: another run's commit, or a later line's document."""
        return seen is None or any(it.run_id != run_id or it.offset > offset for it in self._commits(job)[seen:])
