"""The files that lie at a bundle's name, in a folder or a bucket."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO

import msgspec

from airflow_nextpdf_stream.aftercare.bundles.building import INDEX_HEADER
from airflow_nextpdf_stream.aftercare.bundles.marks import Mark, read_mark
from airflow_nextpdf_stream.aftercare.bundles.request import BundleError
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.targets import OutputObjectKey
from airflow_nextpdf_stream.objects.port import StoredObject
from airflow_nextpdf_stream.objects.shelves import BucketShelf, Shelves
from airflow_nextpdf_stream.sources.buckets import ObjectFile

_UNMARKED_START = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n3 0 obj\n"
"""The print files of earlier releases have no mark, and start like this."""
_UNMARKED = Mark("", "", 0, has_consumer=False)
_Opener = Callable[[], IO[bytes]]


class Found(msgspec.Struct):
    """What one look at a place saw."""

    own: dict[str, Mark] = {}
    """These files were written by bundles of this name."""
    others: dict[str, Mark | None] = {}
    """These files only have a name that a bundle of this name could need."""
    sibling: dict[str, Mark] = {}
    """These are the ZIP beside a print file, or the reverse. Both kinds have the same name for their index."""
    has_index: bool = False

    def of(self, bundle_id: str) -> list[str]:
        return [name for name, mark in self.own.items() if mark.bundle_id == bundle_id]


class Place:
    def __init__(self, shelves: Shelves, uri: str) -> None:
        self._shelves, self.uri = shelves, uri
        self._folder, _, self._name = uri.rpartition("/")
        self._stem, self._suffix = os.path.splitext(self._name)
        self.index = f"{self._stem}.index.csv"
        self._could_need = re.compile(
            rf"{re.escape(self._stem)}(?:(?:-\d{{3,}})?\.(?i:pdf|zip)|\.index\.csv)"
        ).fullmatch

    def uris(self, names: Iterable[str]) -> list[str]:
        return [f"{self._folder}/{name}" for name in names]

    def look(self) -> Found:
        found, files = Found(), self._listing()
        unmarked = set()
        for name in sorted(files, key=lambda name: (len(name), name)):
            with suppress(FileNotFoundError), files[name]() as file:
                start, suffix = file.read(len(INDEX_HEADER)), os.path.splitext(name)[1]
                file.seek(0)
                if name == self.index and start == INDEX_HEADER:
                    found.has_index = True
                elif (mark := read_mark(file)) and mark.belongs_to(self._stem + suffix, name):
                    (found.own if suffix == self._suffix else found.sibling)[name] = mark
                else:
                    found.others[name] = mark
                    unmarked |= {name} if start.startswith(_UNMARKED_START) else set()
        if unmarked and found.has_index:
            for name in unmarked & {row[0].removeprefix("'") for row in _rows(files[self.index]) if row[2]}:
                (found.own if name.endswith(self._suffix) else found.sibling)[name] = _UNMARKED
                del found.others[name]
        packed = f"{self._stem}.zip"  # The ZIPs of earlier releases have no mark either, and their index has no pages.
        is_beside = packed in found.others and self._suffix.lower() == ".pdf"
        if is_beside and found.has_index and any(not row[2] for row in _rows(files[self.index])):
            found.sibling[packed] = _UNMARKED
        return found

    def check_index_is_free(self, found: Found) -> None:
        """A bundle of the other kind would stay, and lose its index. ``check_free`` sees to those of consumers."""
        for name, mark in found.sibling.items():
            if not mark.has_consumer:
                raise SettingsError(
                    f"{self._folder}/{name} is another bundle, and {self._name} would replace its index, {self.index}; "
                    f"give this bundle another name, such as {self._stem}-copy{self._suffix}, or move that one away"
                )

    def check_free(self, found: Found, names: Collection[str], *, has_consumer: bool) -> None:
        """A consumer's file may be the only print of its documents, so nothing replaces it."""
        self.check_index_is_free(found)
        in_the_way = {name: mark for name, mark in found.others.items() if name in names or name == self.index}
        for name, mark in (found.own | found.sibling | in_the_way).items():
            if mark and mark.has_consumer:
                raise BundleError(
                    f"{self._folder}/{name} is a consumer's earlier bundle, and its documents will not be bundled "
                    "again; move it away once it is printed, or give this bundle another name"
                )
            if has_consumer and name in in_the_way:
                raise BundleError(f"{self._folder}/{name} is not this bundle's; move it away, or give another name")

    def clear(self, found: Found, keep: Collection[str] = ()) -> None:
        """Removes the bundle that was found. Its index goes first, so that it never looks whole when it is not."""
        self.remove([self.index] * found.has_index + [name for name in found.own if name not in keep])

    def remove(self, names: Iterable[str]) -> None:
        for uri in self.uris(names):
            shelf, key = self._shelves.at(uri)
            shelf.delete(key)

    def write(self, name: str, file: IO[bytes]) -> None:
        shelf, key = self._shelves.at(f"{self._folder}/{name}")
        shelf.write(key, file)

    def _listing(self) -> dict[str, _Opener]:
        target = OutputObjectKey.from_uri(self.uri)
        prefix = target.key.removesuffix(self._name)
        files: dict[str, _Opener] = {}
        if target.scheme == "file":
            with suppress(FileNotFoundError), os.scandir(os.path.join(target.container, prefix)) as entries:
                files = {
                    it.name: partial(_open_file, it.path)
                    for it in entries
                    if self._could_need(it.name) and it.is_file()
                }
            return files
        shelf = self._shelves.bucket(target.scheme, target.container)
        # Without the character after the stem, the listing could take in a folder of a million documents.
        for stored in (it for start in ".-" for it in shelf.under(prefix + self._stem + start)):
            if self._could_need(name := stored.key.removeprefix(prefix)):
                files[name] = partial(_open_object, shelf, stored)
        return files


def _open_file(path: str) -> IO[bytes]:
    return open(path, "rb")


def _open_object(shelf: BucketShelf, stored: StoredObject) -> IO[bytes]:
    return io.BufferedReader(ObjectFile(shelf, stored), 2**18)


def _rows(index: _Opener) -> Iterator[list[str]]:
    with index() as lines:
        # A line's first cells are enough, and its metadata may be longer than the csv module allows.
        rows = (next(csv.reader([line[:2048].decode(errors="replace").rstrip()]), []) for line in lines)
        yield from (row for row in rows if len(row) > 2)
