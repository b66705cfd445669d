"""Which store a ``state`` setting names."""

import os

from sqlalchemy import URL

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.state.log.filesystem import FilesystemStateStore
from airflow_nextpdf_stream.state.log.record_folder import LABEL
from airflow_nextpdf_stream.state.sql.database import DatabaseStateStore, Password, database_url
from airflow_nextpdf_stream.state.sql.store import Ledger


def open_state(location: str | os.PathLike[str] | URL, *, create: bool = True, password: Password = None) -> Ledger:
    """A path that ends in ``.db``, or a SQLAlchemy URL, is a database; any other path is a folder.

    :param create: False refuses a location that no run has used, so that a mistyped one is not read as empty.
    :param password: Gives PostgreSQL's password for each connection, for a token that expires.
    """
    if not str(location).strip():
        raise SettingsError("the state's location is empty; give a .db file, a folder or a database URL")
    if not isinstance(location, URL) and "://" not in str(location) and not str(location).lower().endswith(".db"):
        if not create:
            _require(os.path.join(location, LABEL), location)
        return FilesystemStateStore(location, impatient=not create)
    url = database_url(location)
    if not create and url.get_backend_name() == "sqlite":
        _require(url.database or "", url.database)
    return DatabaseStateStore(url, create=create, password=password)


def _require(path: str, location: object) -> None:
    if not os.path.exists(path):
        raise SettingsError(f"there is no state at {location}; give the location that the run used")
