"""The DAGs of test_celery.py."""

from airflow.sdk import DAG

from airflow_nextpdf_stream import OutboxSensor, StreamOptions, document_stream

with DAG("disturbed"):
    document_stream(
        "invoices",
        shards=4,
        source="{{ dag_run.conf.source }}",
        destination="s3://{{ dag_run.conf.bucket }}/out",
        templates="templates",
        aws_conn_id="documents_aws",
        options=StreamOptions(workers=1, timeout=600, window_size=8, checkpoint_interval_jobs=10),
    )

with DAG("waiting"):
    OutboxSensor(task_id="sensor", run_id_prefix="statements_from_sql/", poke_interval=0.5)
