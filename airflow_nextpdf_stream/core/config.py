"""The settings of one run."""

import hashlib
import os
from typing import NamedTuple, Self

import msgspec

from airflow_nextpdf_stream.core.errors import RenderManifestError, SettingsError
from airflow_nextpdf_stream.core.manifest import (
    DEFAULT_LOCALE,
    MAX_DEPTH,
    MAX_LABEL_BYTES,
    MAX_RECORD_BYTES,
    RenderManifest,
    is_label,
    normal_locale,
)
from airflow_nextpdf_stream.core.targets import Destination

LANES = 2**14
"""Outputs hash to lanes, and lanes are dealt to shards. State is kept by lane, so it outlives a shard count."""


def lane_of(uri: str) -> int:
    return int.from_bytes(hashlib.blake2b(uri.encode(), digest_size=4).digest()) % LANES


class Shard(NamedTuple):
    """Shard ``number`` of ``total``, counted from 0."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        number, _, total = text.partition("/")
        try:
            return cls(int(number), int(total))
        except ValueError:
            raise SettingsError(f"{text!r} is not a shard; write it like 0/4") from None

    def owns(self, lane: int) -> bool:
        return lane % self.total == self.number

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class StreamProcessorConfig(msgspec.Struct, frozen=True):
    """How to run. Starting the same ``run_id`` again goes on where the last start ended."""

    run_id: str
    window_size: int = 32
    checkpoint_interval_jobs: int = 100
    crash_safe: bool = True
    emit_skipped_completions: bool = False
    retry_dead_letters: bool = False
    destination: str | os.PathLike[str] | None = None
    """A bucket URI or a folder's absolute path. Without it, each ``output`` is a full bucket URI."""
    locale: str | None = None
    """For jobs that name none. Without any, documents are written as ``en-US`` and ambiguous input is refused."""
    overwrite: bool = False
    watermark: str | None = None
    shard: Shard = Shard()
    max_record_bytes: int = MAX_RECORD_BYTES
    max_depth: int = MAX_DEPTH
    origin: str | None = None
    """What started the run, such as a DAG run. The state store can list runs by it."""

    def __post_init__(self) -> None:
        for name in ("window_size", "checkpoint_interval_jobs", "max_record_bytes", "max_depth"):
            if getattr(self, name) < 1:
                raise SettingsError(f"{name} is {getattr(self, name)}; it must be 1 or more")
        if not is_label(self.run_id):
            raise SettingsError(f"a run id is 1 to {MAX_LABEL_BYTES} bytes of printable text, not {self.run_id!r}")
        if not 0 <= self.shard.number < self.shard.total <= LANES:
            raise SettingsError(f"there is no shard {self.shard}; shards count from 0, and there are at most {LANES}")
        if self.watermark is not None and not self.watermark.strip():
            raise SettingsError("the watermark is empty; leave it out to publish clean documents")
        if self.destination is not None:
            Destination.parse(self.destination)
        try:
            normal_locale(self.locale or DEFAULT_LOCALE)
        except RenderManifestError as error:
            raise SettingsError(str(error)) from None

    def locale_of(self, manifest: RenderManifest) -> str | None:
        locale = manifest.locale or self.locale
        return normal_locale(locale) if locale else None


def both_watermarks(required: str | None, own: str | None) -> str | None:
    """The watermark that a licence requires, and the run's own."""
    return f"{required} · {own}" if required and own else required or own
