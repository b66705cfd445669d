"""The filesystem store's folder: numbered records, each created only if absent, and snapshots that replace old ones.

nextpdf-state.json        the format's version, and an id for this store
records/<n // 1000>/<n>   one change to the ledger, as JSON
snapshots/<n>.db          the ledger after record n, as a SQLite file that is only ever read
staging/                  files being written
"""

import os
import shutil
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import takewhile
from pathlib import Path
from typing import cast

from airflow_nextpdf_stream import files, leftovers
from airflow_nextpdf_stream.core.errors import SettingsError, StateError
from airflow_nextpdf_stream.state.log.records import LABEL, VERSION, digest_of, encode_label, new_label, read_label

_PER_FOLDER = 1000


class RecordFolder:
    weight = 1

    def __init__(self, root: Path, version: int = VERSION) -> None:
        """``version`` goes into the label, if there is none yet."""
        if not root.is_dir():
            raise SettingsError(
                f"the state folder {root} does not exist; mount or create it, or name a .db file for SQLite"
            )
        self._records, self._snapshots, self._staging = root / "records", root / "snapshots", root / "staging"
        self._root, self.name = root, str(root)
        self._is_probed, self.version = False, version
        if not (root / LABEL).exists():
            self._probe()
        label = read_label((root / LABEL).read_bytes(), root)
        self.id, self.version = label.id, label.version
        for folder in (self._records, self._snapshots, self._staging):
            if not folder.is_dir() and os.access(root, os.W_OK):
                files.make_folders(folder, files.OWN_FOLDER)
        files.shut_out_others(root / LABEL, self._records, self._snapshots, self._staging)
        self._held = files.HeldFolder(self._records)

    def check(self) -> None:
        """Records after a gap, or in another store's folder, would be lost to every other reader."""
        if not (self._held.is_there() and os.path.exists(self._root / LABEL)):
            raise StateError(f"{self._root} was removed or replaced while it was in use; fix that, then run again")

    def after(self, number: int, limit: int) -> list[bytes] | None:
        self.check()
        records = list(takewhile(lambda it: it is not None, map(self._read, range(number + 1, number + 1 + limit))))
        # In this order: a record is deleted only after a snapshot has replaced it.
        return None if self.latest_snapshot() > number else cast(list[bytes], records)

    def holds(self, number: int, digest: str) -> bool:
        record, snapshot = self._read(number), self.latest_snapshot()
        return number == snapshot == 0 or (number > snapshot and record is not None and digest_of(record) == digest)

    def _read(self, number: int) -> bytes | None:
        try:
            with open(self._path(number), "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def create(self, number: int, record: bytes) -> bool:
        self._ready_to_write()
        path = self._path(number)
        folder = os.path.dirname(path)
        if number > 1 and not os.path.exists(self._path(number - 1)) and self.latest_snapshot() < number - 1:
            self.check()  # The whole folder may have gone in this very moment.
            raise StateError(f"record {number - 1} of {self._root} is gone; restore the folder from a backup")
        if number % _PER_FOLDER == 0 or not os.path.isdir(folder):
            files.make_folders(folder, files.OWN_FOLDER)
            # The writer of the record before this one may have died before it synced that record's folder.
            self.flush(number - 1)
        try:
            with files.staged(self._staging, [record], files.OWN_FILE) as [source]:
                created = files.link_if_absent(source, path)
            files.sync_paths([folder])
        except FileNotFoundError:
            # A snapshot has replaced this record's folder, or the staging folder was tidied away.
            self.check()
            self._staging.mkdir(files.OWN_FOLDER, exist_ok=True)
            return False
        self.check()
        # The name may have been free only because a snapshot had replaced the record that bore it.
        return created and self.latest_snapshot() < number

    def flush(self, number: int) -> None:
        with suppress(FileNotFoundError):
            files.sync_paths([os.path.dirname(self._path(number)), self._records])

    def has_records_after(self, number: int) -> bool:
        folder = (number + 1) // _PER_FOLDER
        if any(other > folder for other in _numbers(self._records)):
            return True
        return any(other > number + 1 for other in _numbers(self._records / str(folder)))

    def latest_snapshot(self) -> int:
        return max(_numbers(self._snapshots), default=0)

    def snapshot(self, number: int, scratch: Path) -> AbstractContextManager[Path]:
        return nullcontext(self._snapshot_path(number))

    def fetch(self, number: int, file: Path) -> None:
        shutil.copyfile(self._snapshot_path(number), file)

    def add_snapshot(self, number: int, digest: str, database: Path) -> None:
        self._ready_to_write()
        with database.open("rb") as content:
            leftovers.replace_with_copy(self._snapshot_path(number), content, self._staging, files.OWN_FILE)
        # A slow writer's snapshot may hold what was erased before a later one.
        self._delete_through(self.latest_snapshot())

    def remove_leftovers(self) -> None:
        """A live writer whose staged record is removed writes it again."""
        leftovers.remove_abandoned(self._staging)
        for path in self._staging.glob(".*.tmp"):
            path.unlink(missing_ok=True)
        # Compaction passes over a folder that it cannot remove. This says why it cannot.
        number = self.latest_snapshot()
        for folder in _numbers(self._records):
            for other in _numbers(self._records / str(folder)):
                if other <= number:
                    Path(self._path(other)).unlink(missing_ok=True)

    def set_version(self, version: int) -> None:
        with files.staged(self._root, [encode_label(version, self.id)], files.OWN_FILE) as [label]:
            os.replace(label, self._root / LABEL)
        files.sync_paths([self._root])
        self.version = version

    def _ready_to_write(self) -> None:
        if not self._is_probed:
            self._probe()

    def _probe(self) -> None:
        """Create the label unless it is there, twice: the second try shows whether this mount creates atomically."""
        labels = (new_label(self.version) for _ in range(2))
        try:
            self._is_probed = not all(files.create_file(self._root / LABEL, label, files.OWN_FILE) for label in labels)
        except OSError as error:
            if error.errno not in files.NO_HARD_LINKS:
                raise
        if not self._is_probed:
            raise SettingsError(f"the mount of {self._root} cannot create a file atomically; use PostgreSQL")

    def _delete_through(self, number: int) -> None:
        old = [self._snapshot_path(other) for other in _numbers(self._snapshots) if other < number]
        for folder in _numbers(self._records):
            if folder < number // _PER_FOLDER:
                shutil.rmtree(self._records / str(folder), ignore_errors=True)
            elif folder == number // _PER_FOLDER:
                old += [Path(self._path(other)) for other in _numbers(self._records / str(folder)) if other <= number]
        for path in self._staging.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - leftovers.ABANDONED_AFTER_SECONDS:
                    old.append(path)
        for path in old:
            path.unlink(missing_ok=True)

    def _snapshot_path(self, number: int) -> Path:
        return self._snapshots / f"{number}.db"

    def _path(self, number: int) -> str:
        return f"{self._records}/{number // _PER_FOLDER}/{number}"


def _numbers(folder: Path) -> list[int]:
    try:
        stems = [name.removesuffix(".db") for name in os.listdir(folder)]
    except FileNotFoundError:
        return []
    return [int(stem) for stem in stems if stem.isdecimal()]
