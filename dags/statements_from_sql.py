"""Each month, a statement for every account in PostgreSQL, locked with the customer's date of birth.

It needs the connections ``billing_db`` and ``documents_aws``.
"""

from datetime import UTC, datetime

from airflow.sdk import DAG

from airflow_nextpdf_stream import DocumentStreamOperator, RowMapping, SqlQuery

# One row for each document. Its columns are the fields of the built-in statement. Earlier entries make the opening
# balance, and an account with no entries in the month still gets its statement.
LAST_MONTH = """
WITH month AS (SELECT CAST(CAST(:day AS date) - interval '1 month' AS date) AS first, CAST(:day AS date) - 1 AS last)
SELECT a.account, a.birth_date, a.currency, m.first AS "periodStart", m.last AS date,
       json_build_object('name', a.name, 'address', a.address) AS customer,
       coalesce(sum(e.amount) FILTER (WHERE e.day < m.first), 0) AS "openingBalance",
       coalesce(json_agg(json_build_object('date', e.day, 'description', e.description, 'amount', e.amount)
                         ORDER BY e.day, e.id) FILTER (WHERE e.day >= m.first), '[]') AS entries
FROM month m CROSS JOIN accounts a LEFT JOIN entries e ON e.account = a.account AND e.day <= m.last
GROUP BY a.account, m.first, m.last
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
