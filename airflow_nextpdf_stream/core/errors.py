"""What can go wrong. An error with a code dead-letters one job; the others stop the caller."""

from enum import StrEnum
from string import Template
from typing import ClassVar, Self


class ErrorCode(StrEnum):
    """Why a job failed."""

    MANIFEST_INVALID = "MANIFEST-INVALID"
    OUTPUT_UNSAFE = "OUTPUT-UNSAFE"
    OUTPUT_REJECTED = "OUTPUT-REJECTED"
    RENDER_FAILED = "RENDER-FAILED"
    RENDER_TIMEOUT = "RENDER-TIMEOUT"
    BRANDING_FAILED = "BRANDING-FAILED"
    COMMIT_CONFLICT = "SPEC-COMMIT-409"


class NextPdfStreamError(Exception):
    """The base of every error that this package raises on purpose."""


class SettingsError(NextPdfStreamError, ValueError):
    """A setting is wrong. Running again does not help until it is changed."""


class MissingExtraError(SettingsError):
    """A feature needs an optional dependency that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the '{extra}' extra; install airflow-nextpdf-stream[{extra}]")


class LicenseError(SettingsError):
    """The licence is forged, expired or unreadable."""


class StreamProcessorError(NextPdfStreamError):
    """The run stopped. Nothing is lost, and the same run id may be started again."""


class FencedError(StreamProcessorError):
    """A later start of the same run id has taken over from this writer."""


class StoppedError(StreamProcessorError):
    """The run was told to stop."""


class HopelessRunError(StreamProcessorError):
    """The first jobs have all failed, as they would in a retry."""


class SigningError(StreamProcessorError):
    """Nothing can be signed just now. No job is at fault."""


class SourceError(StreamProcessorError):
    """The source is missing, unreadable or broke off."""


class StateError(StreamProcessorError):
    """The state could not be read or written."""


class StorageError(StreamProcessorError):
    """The destination refused a call for a reason that lasts: no such bucket, access denied, disk full."""


class TransientStorageError(StorageError):
    """A storage call may or may not have acted, and is worth another try: a lost reply, throttling, a 5xx."""


class DestinationGoneError(StorageError):
    """The folder that the run has published to was removed or replaced."""


class UnsupportedTargetError(SettingsError):
    """The target's scheme is not the committer's."""


class CommitIntegrityError(StreamProcessorError):
    """The digest given is not that of the bytes."""


class Wording(str):
    """A message or a part of one, which knows its ``cause`` as a ``JobError`` does.

    The cause is kept by ``+``, and when a wording or an error is a particular of another. An f-string drops it.
    """

    cause: str

    def __new__(cls, pattern: object, /, **particulars: object) -> Self:
        text, cause = str(pattern), _cause_of(pattern)
        if particulars:
            shared = {name: it.cause for name, it in particulars.items() if isinstance(it, Wording | JobError)}
            text, cause = Template(text).safe_substitute(particulars), Template(cause).safe_substitute(shared)
        return cls.with_cause(text, cause)

    @classmethod
    def with_cause(cls, text: str, cause: str) -> Self:
        wording = super().__new__(cls, text)
        wording.cause = cause
        return wording

    def __add__(self, other: str) -> "Wording":
        return Wording.with_cause(f"{self}{other}", self.cause + _cause_of(other))

    def __radd__(self, other: str) -> "Wording":
        return Wording(other) + self


def _cause_of(part: object) -> str:
    return part.cause if isinstance(part, Wording | JobError) else str(part)


class JobError(NextPdfStreamError):
    """One job cannot be done. It is dead-lettered under ``spec_code`` and the run goes on.

    Failures are counted by their ``cause``, so it holds only words that all jobs with this fault share. What differs
    from job to job is given by name, and stands in the cause with a dollar sign:
    ``RenderError("the total $stated is not the sum of the lines", stated=total)``. To pass an error on with more words,
    add them to its ``Wording``: ``RenderError(f"{file}: " + Wording(error))``.
    """

    spec_code: ClassVar[ErrorCode]

    def __init__(self, cause: object = "", /, **particulars: object) -> None:
        wording = Wording(cause, **particulars)
        super().__init__(str(wording))
        self.cause = wording.cause


class RenderManifestError(JobError, ValueError):
    """The record is not a valid job."""

    spec_code = ErrorCode.MANIFEST_INVALID


class UnsafeOutputError(RenderManifestError):
    """The output would lie outside the destination."""

    spec_code = ErrorCode.OUTPUT_UNSAFE


class OutputRejectedError(JobError):
    """The key can never be stored: it is too long, names a folder or lies below a file."""

    spec_code = ErrorCode.OUTPUT_REJECTED


class RenderError(JobError):
    """The template could not turn this job into a PDF."""

    spec_code = ErrorCode.RENDER_FAILED


class OutOfMemoryError(RenderError):
    """The process had no memory left for this job. That may be the fault of other jobs."""


class BrandingError(JobError):
    """A required watermark could not be applied."""

    spec_code = ErrorCode.BRANDING_FAILED


class OutputCommitConflictError(JobError):
    """Other bytes are at the key, and the job may not replace them."""

    spec_code = ErrorCode.COMMIT_CONFLICT
