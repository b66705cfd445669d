import gzip
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_nextpdf_stream.core.errors import MissingExtraError, SourceError
from airflow_nextpdf_stream.sources import RowMapping, SourceOptions, read_source

OPTIONS = SourceOptions(rows=RowMapping(template="t", output="{id}.pdf"))


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table({"id": range(300)}), tmp_path / "rows.snappy.parquet", row_group_size=100)
    return tmp_path / "rows.snappy.parquet"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_rows_come_in_order(path, pack):
    path.write_bytes(pack(path.read_bytes()))
    records = list(read_source(path, OPTIONS))
    assert [record.content.output for record in records] == [f"{number}.pdf" for number in range(300)]
    assert records[-1].where == f"{path} row 300"


def test_values_stay_exact(path):
    columns = {
        "id": pa.array(["007"]).dictionary_encode(),
        "total": pa.array([Decimal("19.90")]),
        "lines": pa.array([[{"price": 19.9}, {"price": None}]], pa.list_(pa.struct([("price", pa.float32())]))),
        "tags": pa.array([[("a", 0.1)]], pa.map_(pa.string(), pa.float32())),
        "day": [date(2026, 7, 3)],
        "moment": pa.array([1_000_001_001], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), path)
    [record] = read_source(path, OPTIONS)
    assert record.content.data == {
        "id": "007",
        "total": Decimal("19.90"),
        "lines": [{"price": Decimal("19.9")}, {"price": None}],
        "tags": {"a": Decimal("0.1")},
        "day": "2026-07-03",
        "moment": "1970-01-01T00:00:01.000001",
    }


def test_rows_can_be_whole_jobs(path):
    pq.write_table(pa.table({"template": ["t"], "output": ["a.pdf"], "data": [{"n": 1}], "locale": [None]}), path)
    assert next(read_source(path)).content.data == {"n": 1}


def test_a_truncated_file_is_an_error(path):
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(SourceError, match="cannot be read as Parquet"):
        next(read_source(path, OPTIONS))


def test_the_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match=r"\[parquet\]"):
        next(read_source(path, OPTIONS))
