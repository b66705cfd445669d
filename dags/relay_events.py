"""Ships every stream's events to a webhook, after each stream run and every five minutes.

It needs the connection ``documents_webhook``: its host is the webhook's URL, and its password the signing secret.
"""

from airflow_nextpdf_stream import relay_dag

dag = relay_dag("relay_events", webhook_conn_id="documents_webhook")
