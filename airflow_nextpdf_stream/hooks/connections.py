"""Looking up what a deployment has configured."""

from airflow.sdk import BaseHook, Connection, conf
from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_nextpdf_stream.core.errors import StreamProcessorError
from airflow_nextpdf_stream.provider import SECTION


def setting(name: str) -> str | None:
    """An option of the provider's section in Airflow's configuration."""
    return conf.get(SECTION, name, fallback=None) or None


def connection(conn_id: str) -> Connection:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        # Worth a retry: Airflow gives the same answer while a secrets backend is down.
        raise StreamProcessorError(f"Airflow found no connection {conn_id!r}; correct the id, or add it") from None
