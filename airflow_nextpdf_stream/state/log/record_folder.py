"""The filesystem store's folder: numbered records, each created only if absent, and snapshots that replace old ones.

nextpdf-state.json        the format's version, and an id for this store
records/<n // 1000>/<n>   one change to the ledger, as JSON
snapshots/<n>.db          the ledger after record n, as a SQLite file that is only ever read
staging/                  files being written
"""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from airflow_nextpdf_stream import files
from airflow_nextpdf_stream.core.errors import SettingsError, StateError

VERSION = 2
LABEL = "nextpdf-state.json"
_PER_FOLDER = 1000
_ABANDONED_AFTER_SECONDS = 3600


class _Label(msgspec.Struct):
    version: int
    id: str


class RecordFolder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise SettingsError(
                f"the state folder {root} does not exist; mount or create it, or name a .db file for SQLite"
            )
        self._records, self._snapshots, self._staging = root / "records", root / "snapshots", root / "staging"
        self._root = root
        self._is_probed = False
        if not (root / LABEL).exists():
            self._probe()
        label = _read_label(root)
        if label.version > VERSION:
            raise SettingsError(f"{root} has format {label.version}, and this release reads {VERSION}; upgrade it")
        self.id, self._version = label.id, label.version
        for folder in (self._records, self._snapshots, self._staging):
            if not folder.is_dir() and os.access(root, os.W_OK):
                files.make_folders(folder, files.OWN_FOLDER)
        files.shut_out_others(root / LABEL, self._records, self._snapshots, self._staging)
        self._held = files.HeldFolder(self._records)

    def check(self) -> None:
        """Records after a gap, or in another store's folder, would be lost to every other reader."""
        if not (self._held.is_there() and os.path.exists(self._root / LABEL)):
            raise StateError(f"{self._root} was removed or replaced while it was in use; mend that, then run again")

    def read(self, number: int) -> bytes | None:
        try:
            with open(self._path(number), "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def create(self, number: int, record: bytes) -> bool:
        """False if another writer has taken this number."""
        if not self._is_probed:
            self._probe()
        if self._version < VERSION:  # An earlier release could not replay what follows.
            with files.staged(self._root, [msgspec.json.encode(_Label(VERSION, self.id))], files.OWN_FILE) as [label]:
                os.replace(label, self._root / LABEL)
            files.sync_paths([self._root])
            self._version = VERSION
        path = self._path(number)
        folder = os.path.dirname(path)
        if number > 1 and not os.path.exists(self._path(number - 1)) and self.latest_snapshot() < number - 1:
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
        """Whether the record after this one is missing although later ones exist."""
        folder = (number + 1) // _PER_FOLDER
        if any(other > folder for other in _numbers(self._records)):
            return True
        return any(other > number + 1 for other in _numbers(self._records / str(folder)))

    def latest_snapshot(self) -> int:
        return max(_numbers(self._snapshots), default=0)

    def snapshot_path(self, number: int) -> Path:
        return self._snapshots / f"{number}.db"

    def add_snapshot(self, number: int, database: Path) -> None:
        """Publish a snapshot, and only then delete what it replaces."""
        staged = self._staging / f".{secrets.token_hex(12)}.tmp"
        try:
            staged.touch(files.OWN_FILE)
            shutil.copyfile(database, staged)
            files.sync_paths([staged])
            os.replace(staged, self.snapshot_path(number))
        finally:
            staged.unlink(missing_ok=True)
        files.sync_paths([self._snapshots])
        self._delete_through(number)

    def _probe(self) -> None:
        """Create the label unless it is there, twice: the second try shows whether this mount creates atomically."""
        labels = (msgspec.json.encode(_Label(VERSION, secrets.token_hex(16))) for _ in range(2))
        try:
            self._is_probed = not all(files.create_file(self._root / LABEL, label, files.OWN_FILE) for label in labels)
        except OSError as error:
            if error.errno not in files.NO_HARD_LINKS:
                raise
        if not self._is_probed:
            raise SettingsError(f"the mount of {self._root} cannot create a file atomically; use PostgreSQL")

    def _delete_through(self, number: int) -> None:
        old = [self.snapshot_path(other) for other in _numbers(self._snapshots) if other < number]
        for folder in _numbers(self._records):
            if folder < number // _PER_FOLDER:
                shutil.rmtree(self._records / str(folder), ignore_errors=True)
            elif folder == number // _PER_FOLDER:
                old += [Path(self._path(other)) for other in _numbers(self._records / str(folder)) if other <= number]
        for path in self._staging.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_SECONDS:
                    old.append(path)
        for path in old:
            path.unlink(missing_ok=True)

    def _path(self, number: int) -> str:
        return f"{self._records}/{number // _PER_FOLDER}/{number}"


def _numbers(folder: Path) -> list[int]:
    try:
        stems = [name.removesuffix(".db") for name in os.listdir(folder)]
    except FileNotFoundError:
        return []
    return [int(stem) for stem in stems if stem.isdecimal()]


def _read_label(root: Path) -> _Label:
    path = root / LABEL
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Label)
    except msgspec.DecodeError:
        raise SettingsError(f"{path} is damaged; restore the state folder from a backup") from None
