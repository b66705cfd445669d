"""What differs between SQLite and PostgreSQL: how to connect, and how one writer keeps the others out."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from typing import Protocol

import psutil
from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, inspect, select

from airflow_nextpdf_stream.core.errors import MissingExtraError, SettingsError, StateError
from airflow_nextpdf_stream.state.sql import schema

LOCK_TIMEOUT_SECONDS = 120

_SHARED_MOUNTS = ("nfs", "cifs", "smb", "afp", "fuse", "macfuse", "osxfuse", "9p", "ceph", "lustre", "gluster", "gpfs")
_DRIVERS = ("psycopg", "psycopg2")
_LOCAL_FUSE = ("fuse.fuse-overlayfs",)


class Database(Protocol):
    engine: Engine

    def reading(self) -> AbstractContextManager[Connection]: ...

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction beside which no other write runs."""

    def close(self) -> None: ...


class Sqlite:
    """One connection to a file, or to a database in memory if the path is None."""

    def __init__(self, path: str | None, synchronous: str = "FULL") -> None:
        self._path = path
        self._synchronous = synchronous
        self._thread_lock = threading.RLock()
        if path is not None:
            _refuse_shared_mount(path)
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool, hide_parameters=True)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._thread_lock, self.engine.connect() as db:
            yield db

    @contextmanager
    def alone(self) -> Iterator[Connection]:
        """The connection, while no other thread or process may write."""
        with self.reading() as db, self._file_lock():
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.alone() as db, db.begin():
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _file_lock(self) -> Iterator[None]:
        """Before 3.51.3, SQLite can corrupt a WAL when one process writes while another checkpoints it.

        A checkpoint runs inside a commit, just after SQLite's own lock is released, so this lock spans both.
        """
        if self._path is None:
            yield
            return
        with open(f"{self._path}-lock", "ab") as lock:
            deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
            while not _try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise StateError(f"another process has held {self._path} for {LOCK_TIMEOUT_SECONDS} s; end it")
                time.sleep(0.001)
            yield

    def close(self) -> None:
        with self._thread_lock:
            self.engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path or ":memory:", LOCK_TIMEOUT_SECONDS, check_same_thread=False)
        try:
            with self._file_lock():
                connection.executescript(
                    f"PRAGMA journal_mode=WAL; PRAGMA synchronous={self._synchronous}; PRAGMA fullfsync=ON"
                )
        except BaseException:
            connection.close()
            raise
        return connection


class Postgres:
    # One lock for all writers: a barrier takes milliseconds, and the rules need no thought about interleavings.
    # The idle limit ends the transaction of a client that froze while it held the lock.
    _LOCK = (
        "SELECT set_config('synchronous_commit', 'on', true),"
        " set_config('idle_in_transaction_session_timeout', '30s', true),"
        f" pg_advisory_xact_lock({int.from_bytes(b'nextpdf')})"
    )
    _TIMEOUTS = (("connect_timeout", "10"), ("keepalives_idle", "30"), ("tcp_user_timeout", "60000"))

    def __init__(self, url: URL) -> None:
        driver = postgres_driver(url)
        url = url.set(drivername=f"postgresql+{driver}", query={**dict(self._TIMEOUTS), **url.query})
        # Nothing is prepared: poolers may not carry it, and a plan made for an empty table would outlive it.
        unprepared = {"prepare_threshold": None} if driver == "psycopg" else {}
        try:
            self.engine = create_engine(
                url, connect_args=unprepared, isolation_level="AUTOCOMMIT", hide_parameters=True
            )
        except ImportError:
            raise MissingExtraError("state in PostgreSQL", "postgres") from None

    def reading(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.engine.connect().execution_options(isolation_level="READ COMMITTED") as db, db.begin():
            db.exec_driver_sql(self._LOCK)
            yield db

    def close(self) -> None:
        self.engine.dispose()


def postgres_driver(url: URL) -> str:
    """The one that the URL names, else the one that is there. Installing psycopg 3 would change other DAGs' driver."""
    named = url.drivername.partition("+")[2]
    return next((name for name in (named, *_DRIVERS) if name in _DRIVERS and find_spec(name)), _DRIVERS[0])


def prepare(database: Database, create: bool = True) -> None:
    """Create the tables on first use, and refuse a format that this release does not know."""
    with database.reading() as db:
        version = _version(db)
    if version is None and not create:
        raise SettingsError("there is no state in this database; give the one that the run used")
    if version is None:
        with database.writing() as db:
            if (version := _version(db)) is None:
                schema.metadata.create_all(db)
                db.execute(schema.versions.insert().values(version=schema.VERSION))
                return
    if version != schema.VERSION:
        raise SettingsError(f"the state has format {version}, and this release reads {schema.VERSION}; upgrade it")


def _version(db: Connection) -> int | None:
    return db.scalar(select(schema.versions.c.version)) if inspect(db).has_table(schema.versions.name) else None


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _refuse_shared_mount(path: str) -> None:
    mounts = {os.path.join(mount.mountpoint, ""): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = mounts.get(max(filter(os.path.realpath(path).startswith, mounts), key=len, default=""), "")
    if kind.startswith(_SHARED_MOUNTS) and kind not in _LOCAL_FUSE:
        raise SettingsError(
            f"{path} is on a {kind} mount, where SQLite can be corrupted; keep the state in PostgreSQL, or give"
            " a folder in place of a .db file"
        )
