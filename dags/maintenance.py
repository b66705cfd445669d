"""Each week, checks every published document against the ledger, and deletes old delivered events.

For documents in S3 it needs the connection ``documents_aws``.
"""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG

from airflow_nextpdf_stream import PruneEventsOperator, VerifyDocumentsOperator

with DAG("document_maintenance", schedule="@weekly", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    VerifyDocumentsOperator(task_id="verify", aws_conn_id="documents_aws")
    PruneEventsOperator(task_id="prune", before=timedelta(days=90))
