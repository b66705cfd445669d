"""Databases on Airflow connections."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Connection

from airflow_nextpdf_stream.core.errors import MissingExtraError, SettingsError
from airflow_nextpdf_stream.hooks.connections import connection

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine


@dataclass
class SqlQuery:
    """A source whose records are the rows of a query. Give it an ``ORDER BY``, so that a retry can fast-forward.

    :param sql: The query, with parameters written as ``:name``. (templated)
    :param conn_id: A connection whose hook has a SQLAlchemy engine. (templated)
    :param parameters: Sent apart from the query, so that no value can change it. (templated)
    """

    template_fields: ClassVar[Sequence[str]] = ("sql", "conn_id", "parameters")

    sql: str
    conn_id: str
    parameters: Mapping[str, Any] | None = None

    def rows(self) -> Iterator[dict[str, Any]]:
        return self._rows(_engine(connection(self.conn_id)))

    def _rows(self, engine: "Engine") -> Iterator[dict[str, Any]]:
        from airflow_nextpdf_stream.sources.sql import query_rows

        try:
            yield from query_rows(engine, self.sql, self.parameters)
        finally:
            engine.dispose()

    def __repr__(self) -> str:
        """What Airflow shows as the rendered field. A parameter may be secret."""
        return f"SqlQuery({self.sql!r}, conn_id={self.conn_id!r})"


def postgres_url(found: Connection) -> "URL":
    """The provider's own URL, which handles IAM tokens but leaves out extras such as ``sslmode``."""
    try:
        from airflow.providers.postgres.hooks.postgres import PostgresHook
    except ImportError:
        raise MissingExtraError("a PostgreSQL connection", "postgres") from None
    extras = {k: str(v) for k, v in found.extra_dejson.items() if k not in PostgresHook.ignored_extra_options}
    return PostgresHook(postgres_conn_id=found.conn_id).sqlalchemy_url.update_query_dict(extras)


def _engine(found: Connection) -> "Engine":
    from sqlalchemy import create_engine

    if found.conn_type == "postgres":
        return create_engine(postgres_url(found))
    hook = found.get_hook()  # type: ignore[no-untyped-call]
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise SettingsError(f"the connection {found.conn_id!r} is of type {found.conn_type}; a query needs a database")
    engine: Engine = hook.get_sqlalchemy_engine()
    return engine
