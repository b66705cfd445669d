"""A large export, shared among four tasks, from one bucket to another.

It needs the connection ``documents_aws``, and a state that all workers reach, such as a PostgreSQL connection named in
``[nextpdf_stream] state_conn_id``.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from airflow_nextpdf_stream import document_stream

with DAG("sharded_to_s3", schedule="@daily", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    document_stream(
        "invoices",
        shards=4,
        source="s3://exports/invoices/{{ ds }}/*.jsonl.gz",
        destination="s3://documents/invoices/{{ ds }}",
        aws_conn_id="documents_aws",
    )
