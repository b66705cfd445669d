"""Atomic, durable file writes, for storage, state and the relay alike.

A file is written and synced under a temporary name, then linked or renamed into place, and then its folder is synced.
"""

import errno
import fcntl
import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from airflow_nextpdf_stream.core.errors import SettingsError

StrPath = str | os.PathLike[str]

NO_HARD_LINKS = frozenset({errno.EPERM, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP})
"""What ``link`` answers on a mount that has no atomic create."""


@contextmanager
def staged(folder: StrPath, contents: Sequence[bytes]) -> Iterator[list[str]]:
    """Durable temporary files with these contents. Those not renamed are removed afterwards."""
    paths = [os.path.join(folder, f".{secrets.token_hex(12)}.tmp") for _ in contents]
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(open(path, "xb")) for path in paths]
            for file, content in zip(files, contents, strict=True):
                file.write(content)
                file.flush()
            _sync([file.fileno() for file in files])
        yield paths
    finally:
        for path in paths:
            with suppress(FileNotFoundError):
                os.unlink(path)


def link_if_absent(source: StrPath, target: StrPath) -> bool:
    """Give a staged file its name, unless that is taken. The caller syncs the folder."""
    try:
        os.link(source, target)
    except FileExistsError:
        # NFS reports this for a link that it made itself, when it had to send the request twice.
        return os.path.samestat(os.stat(source), os.lstat(target))
    return True


def create_file(path: StrPath, content: bytes) -> bool:
    """Create a file whole or not at all. False if the name is taken."""
    folder = os.path.dirname(os.path.abspath(path))
    with staged(folder, [content]) as [source]:
        created = link_if_absent(source, path)
    sync_paths([folder])
    return created


def make_folders(path: StrPath) -> None:
    """Create a folder and those above it, durably."""
    path = os.path.abspath(path)
    parent = os.path.dirname(path)
    if not os.path.isdir(parent):
        make_folders(parent)
    os.makedirs(path, exist_ok=True)
    sync_paths([parent])


def private_folder(name: str) -> Path:
    """A folder in the temporary one, which all of this user's processes share and nobody else can enter."""
    folder = Path(tempfile.gettempdir(), f"{name}-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise SettingsError(f"{folder} is open to other users; remove it, or point TMPDIR at a private folder")
    return folder


def sync_paths(paths: Iterable[StrPath]) -> None:
    """Make files' contents, or folders' entries, durable."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync([descriptor])
        finally:
            os.close(descriptor)


def _sync(descriptors: Sequence[int]) -> None:
    if hasattr(os, "posix_fadvise") and len(descriptors) > 1:
        # On Linux this starts each file's write-back, so that the fsyncs below share one journal commit.
        for descriptor in descriptors:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    for descriptor in descriptors:
        os.fsync(descriptor)
    if hasattr(fcntl, "F_FULLFSYNC") and descriptors:
        # macOS's fsync stops at the drive's cache. This empties it, for all of the files; network mounts lack it.
        with suppress(OSError):
            fcntl.fcntl(descriptors[-1], fcntl.F_FULLFSYNC)
