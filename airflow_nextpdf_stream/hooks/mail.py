"""A mail server, from a connection as the SMTP provider writes it."""

from urllib.parse import quote

from airflow_nextpdf_stream.hooks.connections import connection


def mail_server(conn_id: str) -> tuple[str, str | None]:
    """Its URL, with any login, and the sender that it names."""
    found = connection(conn_id)
    login = f"{quote(found.login, safe='')}:{quote(found.password or '', safe='')}@" if found.login else ""
    port = found.port or 587
    return f"{'smtps' if port == 465 else 'smtp'}://{login}{found.host or ''}:{port}", found.extra_dejson.get(
        "from_email"
    )
