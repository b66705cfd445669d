"""The rules that decide a job's outcome, given what the ledger shows at its output."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from airflow_nextpdf_stream.core.errors import ErrorCode, JobError
from airflow_nextpdf_stream.core.events import CommitReceipt, JobTerminalStatus
from airflow_nextpdf_stream.core.jobs import Job, ValidJob
from airflow_nextpdf_stream.core.ledger import OVERTAKEN, Outcome, Output
from airflow_nextpdf_stream.core.ports import StateStore
from airflow_nextpdf_stream.core.rendering import Rendered

MAX_MESSAGE_CHARS = 2000


class Rules:
    def __init__(self, run_id: str, state: StateStore, recovered: set[tuple[int, str]]) -> None:
        self._run_id = run_id
        self._state = state
        self._recovered = recovered

    def before_render(self, jobs: Sequence[ValidJob], outputs: dict[str, Output]) -> dict[int, Outcome]:
        """The outcomes, by offset, of those jobs whose work is done already."""
        taken = [(job, outputs[job.uri]) for job in jobs if job.uri in outputs]
        others = [(job.uri, job.key) for job, output in taken if job.key != output.key and not job.overwrite]
        replaced = self._state.replaced(others) if others else set()
        erased = self._state.erased([job.uri for job in jobs]) if jobs else set()
        # Its outcome is stored, and so must say nothing of it.
        nameless: dict[str, Any] = {"job_id": None, "key": "", "metadata": None, "overwrite": None, "found_at": None}
        done = {job.offset: replace(self.skipped(job), silent=True, **nameless) for job in jobs if job.uri in erased}
        for job, output in taken:
            if job.uri in erased:
                continue
            if job.is_done_at(output) and not output.missing:
                done[job.offset] = _with_edition(self._committed_earlier(job, output), job, output)
            elif (job.uri, job.key) in replaced or self._overtaken(job, output):
                done[job.offset] = self.skipped(job)
        return done

    def after_render(self, rendered: Rendered, output: Output | None) -> Outcome:
        """A dead letter, a skip, or the commit that publishing these bytes would be."""
        job, result, attempts = rendered.job, rendered.result, rendered.attempts
        seen = output.revision if output else 0
        if result.error_code:
            return self.dead_letter(job, result.error_code, result.error_message, attempts, seen)
        if output and output.holds(rendered.sha256):
            return _with_edition(self.skipped(job, attempts), job, output)
        receipt = CommitReceipt(job.uri, rendered.sha256, len(result.pdf), revision=seen + 1)
        return self._outcome(
            job,
            JobTerminalStatus.COMMITTED,
            attempts=attempts,
            seen_revision=seen,
            receipt=receipt,
            edition=job.edition,
        )

    def skipped(self, job: Job, attempts: int = 0) -> Outcome:
        return self._outcome(job, JobTerminalStatus.SKIPPED, attempts=attempts)

    def dead_letter(self, job: Job, code: ErrorCode, reason: object, attempts: int = 0, seen: int = 0) -> Outcome:
        label = f" ({job.job_id[:100]})" if job.job_id else ""
        return self._outcome(
            job,
            JobTerminalStatus.DEAD_LETTERED,
            attempts=attempts,
            seen_revision=seen,
            error_code=str(code),
            error_message=f"{job.where}{label}: {reason}"[:MAX_MESSAGE_CHARS].encode(errors="replace").decode(),
        )

    def refused_by_storage(self, job: Job, intent: Outcome, error: JobError) -> Outcome:
        failure = self.dead_letter(job, error.spec_code, error, intent.attempts, intent.seen_revision)
        return replace(failure, abandoned=intent.document)

    def _committed_earlier(self, job: ValidJob, output: Output) -> Outcome:
        if not output.came_from(self._run_id, job.offset, job.key):
            return self.skipped(job)
        recovered = (job.offset, job.key) in self._recovered
        return self._outcome(job, JobTerminalStatus.COMMITTED if recovered else JobTerminalStatus.SKIPPED, silent=True)

    def _overtaken(self, job: ValidJob, output: Output) -> bool:
        """Whether trying this dead letter again would put an older document over a newer one."""
        if not job.overwrite or job.failed_at_revision is None or output.revision <= job.failed_at_revision:
            return False
        return job.failed_at_revision == OVERTAKEN or output.run_id != self._run_id or output.offset > job.offset

    def _outcome(self, job: Job, status: JobTerminalStatus, **details: Any) -> Outcome:
        return Outcome(
            run_id=self._run_id,
            offset=job.offset,
            lane=job.lane,
            fingerprint=job.fingerprint,
            job_id=job.job_id,
            key=job.key,
            public_key=job.public_key,
            named=isinstance(job, ValidJob) and job.manifest.idempotency_key is not None,
            overwrite=job.uri if isinstance(job, ValidJob) and job.overwrite else None,
            metadata=job.metadata,
            found_at=job.uri if isinstance(job, ValidJob) and _has_no_receipt(status, details) else None,
            status=status,
            **details,
        )


def _has_no_receipt(status: JobTerminalStatus, details: dict[str, Any]) -> bool:
    return status is not JobTerminalStatus.DEAD_LETTERED and "receipt" not in details


def _with_edition(skip: Outcome, job: ValidJob, output: Output) -> Outcome:
    """The document stands for this edition of its template too, and is renewed only by a later edit."""
    if job.overwrite and output.key == job.key and output.edition != job.edition:
        return replace(skip, edition=job.edition, seen_revision=output.revision)
    return skip
