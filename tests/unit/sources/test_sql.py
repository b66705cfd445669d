from contextlib import closing
from decimal import Decimal

import pytest
import sqlalchemy as sa

from airflow_nextpdf_stream.core.errors import SourceError
from airflow_nextpdf_stream.sources.sql import FETCH_ROWS, query_rows


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request, postgres_cluster):
    pytest.importorskip(request.param)
    engine = sa.create_engine(postgres_cluster.replace("+psycopg", f"+{request.param}"))
    yield engine
    engine.dispose()


@pytest.mark.parametrize(("condition", "parameters"), [("'5%' LIKE '%'", None), ("'5%' LIKE :p", {"p": "%"})])
def test_json_numbers_stay_exact_for_this_query_alone(engine, condition, parameters):
    sql = f"SELECT to_json(0.10) AS a, jsonb_build_array(1234567890.1234567890) AS b WHERE {condition};"
    [row] = query_rows(engine, sql, parameters)
    assert repr(row) == repr({"a": Decimal("0.10"), "b": [Decimal("1234567890.1234567890")]})
    with engine.connect() as connection:
        assert type(connection.scalar(sa.text("SELECT to_json(0.10)"))) is float


def test_a_colon_is_text_in_a_query_without_parameters(engine):
    assert list(query_rows(engine, """SELECT '{"a":1}'::jsonb AS a""")) == [{"a": {"a": 1}}]


def test_the_connection_is_not_needed_once_the_first_row_is_out(engine):
    with closing(
        query_rows(engine, f"SELECT pg_backend_pid() AS pid FROM generate_series(1, {4 * FETCH_ROWS})")
    ) as rows:
        first = next(rows)
        with sa.create_engine(engine.url, poolclass=sa.NullPool).connect() as connection:
            connection.execute(sa.text("SELECT pg_terminate_backend(:pid, 5000)"), first)
        assert list(rows) == [first] * (4 * FETCH_ROWS - 1)


def test_a_dropped_connection_is_not_taken_for_the_end(engine):
    sql = "SELECT CASE WHEN n = 4000 THEN pg_terminate_backend(pg_backend_pid()) END FROM generate_series(1, 5000) n"
    with pytest.raises(SourceError, match="query failed"):
        list(query_rows(engine, sql))


@pytest.mark.parametrize(
    ("sql", "message"),
    [("SELECT :pin FROM nowhere", "no such table: nowhere$"), ("SELECT :pin AS a, 2 AS a", "2 columns named 'a'")],
)
def test_a_faulty_query_is_explained_without_its_parameters(sql, message):
    engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    with pytest.raises(SourceError, match=message) as raised:
        list(query_rows(engine, sql, {"pin": "hidden"}))
    assert "hidden" not in str(raised.value)
