"""Each month, a statement for every account in PostgreSQL, locked with the customer's date of birth.

It needs the connections ``billing_db`` and ``documents_aws``.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from airflow_nextpdf_stream import DocumentStreamOperator, RowMapping, SqlQuery

# One row for each document. Its columns are the fields of the built-in statement.
LAST_MONTH = """
SELECT a.account, a.birth_date, a.currency, CAST(:day AS date) - 1 AS date,
       json_build_object('name', a.name, 'address', a.address) AS customer,
       json_agg(json_build_object('date', e.day, 'description', e.description, 'amount', e.amount)
                ORDER BY e.day, e.id) AS entries
FROM accounts a JOIN entries e USING (account)
WHERE e.day >= CAST(:day AS date) - interval '1 month' AND e.day < CAST(:day AS date)
GROUP BY a.account
ORDER BY a.account
"""

with DAG("statements_from_sql", schedule="@monthly", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    DocumentStreamOperator(
        task_id="statements",
        source=SqlQuery(LAST_MONTH, conn_id="billing_db", parameters={"day": "{{ ds }}"}),
        destination="s3://documents/statements/{{ ds }}",
        aws_conn_id="documents_aws",
        rows=RowMapping(
            template="statement",
            output="{account}.pdf",
            password="{birth_date}",
            metadata={"account": "{account}"},
            data={"issuer": {"name": "Example Supply Co.", "address": ["200 Bay Road", "Salem, OR 97301"]}},
        ),
    )
