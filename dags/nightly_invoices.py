"""Each night, the day's exported jobs become invoices in a folder. It needs the variable ``invoices_folder``.

To run past dates, which publishes only what is missing:

    airflow backfill create --dag-id nightly_invoices --from-date 2026-07-01 --to-date 2026-07-31 \
        --reprocess-behavior completed
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from airflow_nextpdf_stream import DocumentStreamOperator

with DAG("nightly_invoices", schedule="@daily", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    DocumentStreamOperator(
        task_id="invoices",
        source="{{ var.value.invoices_folder }}/exports/{{ ds }}/*.jsonl",
        destination="{{ var.value.invoices_folder }}/documents/{{ ds }}",
    )
