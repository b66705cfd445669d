"""Finds the files that a path, a URI or a glob names."""

import glob
import io
import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from airflow_nextpdf_stream.core.errors import SettingsError, SourceError
from airflow_nextpdf_stream.core.targets import URI, split_bucket
from airflow_nextpdf_stream.objects.port import StoredObject
from airflow_nextpdf_stream.objects.schemes import BUCKETS, examples
from airflow_nextpdf_stream.objects.shelves import BucketShelf
from airflow_nextpdf_stream.sources.buckets import Buckets, ObjectFile, as_source_errors
from airflow_nextpdf_stream.sources.local_file import LocalFile

_WILDCARD = re.compile(r"[*?\[]")


class SourceFile(NamedTuple):
    name: str
    open: Callable[[int], io.BufferedReader]
    """Takes how many bytes one request to a bucket is to fetch."""
    version: str | None = None
    """An object in a bucket has its ETag or its generation here."""


class FoundFiles(os.PathLike[str]):
    """A source whose files are known to be there. Reading it does not look for them again."""

    def __init__(self, source: str | os.PathLike[str], buckets: Buckets | None) -> None:
        self._source, self.files = os.fspath(source), locate(source, buckets)

    def __fspath__(self) -> str:
        return self._source


def locate(source: str | os.PathLike[str], buckets: Buckets | None) -> list[SourceFile]:
    """Returns at least one file, in name order. A name that exists is taken as it is, even if it looks like a glob."""
    if isinstance(source, FoundFiles):
        return source.files
    match = URI.fullmatch(source := os.fspath(source))
    scheme, rest = (match[1].lower(), match[2]) if match else ("file", source)
    if scheme == "file":
        files = _local(os.path.expanduser(rest))
    elif scheme not in BUCKETS:
        raise SettingsError(
            f"a source cannot be read from {scheme}://; give a path, an {examples()} URI, or a database with --query"
        )
    elif buckets is None:
        raise SettingsError(f"reading from {scheme}:// needs a client; pass 'buckets'")
    else:
        bucket, key = split_bucket(rest)
        if not bucket or "@" in bucket or not key or key.endswith("/"):
            raise SettingsError(f"the source names no object; write it like {scheme}://bucket/folder/*.jsonl")
        with as_source_errors():
            files = _in_bucket(BucketShelf(buckets(scheme), bucket), f"{scheme}://{bucket}", key)
    if not files:
        problem = "no file matches the source {}" if _WILDCARD.search(rest) else "the source {} does not exist"
        raise SourceError(f"{problem.format(source)}; check the name, and that the export has finished")
    return sorted(files, key=lambda file: file.name)


def _local(path: str) -> list[SourceFile]:
    if os.path.isdir(path):
        raise SourceError(f"the source {path} is a folder; name its files, like {os.path.join(path, '*.jsonl')}")
    paths = {path} if os.path.exists(path) else set(glob.glob(path, recursive=True))
    try:  # All are looked at now, so that the later files of a glob cannot be those of the next export.
        return [SourceFile(it, partial(_open_file, it, os.stat(it))) for it in paths if not os.path.isdir(it)]
    except OSError as error:
        raise SourceError(f"{error.filename} cannot be read ({error.strerror}); fix that and run again") from None


def _in_bucket(shelf: BucketShelf, root: str, key: str) -> list[SourceFile]:
    if wildcard := _WILDCARD.search(key):
        pattern = key.split("/")
        listed = shelf.under(key[: wildcard.start()])
        objects = [found for found in listed if found.key == key or _matches(found.key.split("/"), pattern)]
        objects = [found for found in objects if found.key == key] or objects
    else:
        objects = [found] if (found := shelf.find(key)) else []
    return [SourceFile(f"{root}/{found.key}", partial(_open_object, shelf, found), found.version) for found in objects]


def _open_file(path: str, found: os.stat_result, _block_bytes: int) -> io.BufferedReader:
    return io.BufferedReader(LocalFile(path, found), 2**16)


def _open_object(shelf: BucketShelf, stored: StoredObject, block_bytes: int) -> io.BufferedReader:
    """Buffers twice, because text is read by ``read1``, which would pass by a single buffer that is empty."""
    return io.BufferedReader(io.BufferedReader(ObjectFile(shelf, stored), block_bytes))


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Matches as ``glob`` does on a disk: only ``**`` crosses folders, and no wildcard matches a leading dot."""
    if not names or not pattern:
        return not names and not pattern
    hidden = names[0].startswith(".") or not names[0]
    if pattern[0] == "**":
        return _matches(names, pattern[1:] or ["*"]) or (not hidden and _matches(names[1:], pattern))
    if hidden and _WILDCARD.match(pattern[0]):
        return False
    return fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])
