"""A webhook on an Airflow connection."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.hooks.connections import connection

if TYPE_CHECKING:
    from airflow_nextpdf_stream.relay.webhook import WebhookSink


def webhook_sink(conn_id: str, url: str | None = None) -> "WebhookSink":
    """The host is the URL, unless one is given. The password is the signing secret, and ``headers`` is an extra."""
    from airflow_nextpdf_stream.relay.webhook import WebhookSink

    found = connection(conn_id)
    if url is None:
        url = found.host or ""
        if "://" not in url and found.schema in ("http", "https"):
            url = f"{found.schema}://{url}"
        if "://" not in url:
            raise SettingsError(f"the host of the connection {conn_id!r} must be the webhook's URL, with https://")
        parts = urlsplit(url)
        if found.port and not parts.port:
            url = parts._replace(netloc=f"{parts.netloc}:{found.port}").geturl()
    if not found.password:
        raise SettingsError(f"the connection {conn_id!r} has no password; set it to the webhook's signing secret")
    return WebhookSink(url, found.password, headers=found.extra_dejson.get("headers"))
