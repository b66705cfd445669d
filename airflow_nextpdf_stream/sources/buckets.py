"""What a source needs of a bucket, and an object in one as a file."""

import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

import msgspec

from airflow_nextpdf_stream.core.errors import SourceError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class BucketObject(msgspec.Struct, frozen=True):
    """One version of an object."""

    bucket: str
    key: str
    size: int
    version: str


class BucketReader(Protocol):
    """Each method rides out passing faults, and raises ``SourceError`` for one that lasts."""

    def find(self, bucket: str, key: str) -> BucketObject | None: ...

    def under(self, bucket: str, prefix: str) -> Iterable[BucketObject]:
        """The objects whose keys start with the prefix, in any order."""

    def read(self, source: BucketObject, start: int, length: int) -> bytes:
        """These bytes of this very version, or ``SourceError`` if it is no longer there."""


class ObjectFile(io.RawIOBase):
    """Reads by ranges, so that no connection has to stay open while the documents are rendered."""

    def __init__(self, reader: BucketReader, source: BucketObject) -> None:
        self._reader = reader
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._source.size}[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        length = min(len(view), self._source.size - self._position)
        if length <= 0:
            return 0
        content = self._reader.read(self._source, self._position, length)
        if len(content) != length:
            raise OSError(f"the server sent {len(content):,} bytes for a range of {length:,}")
        view[:length] = content
        self._position += length
        return length


def replaced(uri: str) -> SourceError:
    return SourceError(f"{uri} was replaced or deleted while the run was reading; run again to read the new version")
