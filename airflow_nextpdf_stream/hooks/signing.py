"""The key to sign with, from a connection."""

from typing import Any

from airflow.sdk.log import mask_secret

from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.hooks.connections import connection


def signing_settings(conn_id: str) -> dict[str, Any]:
    found = connection(conn_id)
    extra = found.extra_dejson
    if content := extra.get("private_key"):
        mask_secret(content)
    if not (content or found.host):
        raise SettingsError(f"the connection {conn_id!r} needs a key: a path as its host, or the extra private_key")
    settings = {"sign": f"data:;base64,{content}" if content else found.host, "signing_password": found.password}
    return settings | ({"timestamp_url": extra["timestamp_url"]} if extra.get("timestamp_url") else {})
