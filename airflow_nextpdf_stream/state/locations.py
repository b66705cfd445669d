"""Which store a ``state`` setting names."""

import os

from sqlalchemy import URL

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.state.database import DatabaseStateStore, database_url
from airflow_nextpdf_stream.state.filesystem import FilesystemStateStore
from airflow_nextpdf_stream.state.store import Ledger


def open_state(location: str | os.PathLike[str] | URL, *, create: bool = True) -> Ledger:
    """A path that ends in ``.db``, or a SQLAlchemy URL, is a database; any other path is a folder.

    :param create: False refuses a SQLite file that does not exist, so that a mistyped path is not read as empty.
    """
    if not str(location).strip():
        raise SettingsError("the state's location is empty; give a .db file, a folder or a database URL")
    if not isinstance(location, URL) and "://" not in str(location) and not str(location).lower().endswith(".db"):
        return FilesystemStateStore(location)
    url = database_url(location)
    if not create and url.get_backend_name() == "sqlite" and not os.path.exists(url.database or ""):
        raise SettingsError(f"there is no state at {url.database}; give the location that the run used")
    return DatabaseStateStore(url)
