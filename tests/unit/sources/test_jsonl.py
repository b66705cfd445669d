import gzip
import hashlib
import json
import os
import subprocess
import sys
import threading
import tracemalloc
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_nextpdf_stream.core.errors import SettingsError, SourceError
from airflow_nextpdf_stream.core.manifest import InvalidRecord, RenderManifest
from airflow_nextpdf_stream.sources import SourceOptions, read_source
from airflow_nextpdf_stream.sources.jsonl import read_json
from airflow_nextpdf_stream.sources.reader import find_source
from airflow_nextpdf_stream.sources.records import RecordParser

JOBS = [
    {"template": "t", "output": f"{number}.pdf", "data": {"name": 'Müller "]}\\', "total": 19.9}} for number in range(3)
]
LINES = [json.dumps(job, ensure_ascii=False) for job in JOBS]
CLEAN = "".join(f"{line}\n" for line in LINES)
EXPECTED = [RenderManifest.from_json(line) for line in LINES]


@pytest.fixture
def read(tmp_path):
    def read(content, name="jobs.jsonl", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [record.content for record in read_source(tmp_path / name, SourceOptions(**options))]

    return read


AS_SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": "".join(f"\ufeff{line}\n" for line in LINES),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\n\n"),
    "no last newline": CLEAN.rstrip(),
    "array": json.dumps(JOBS),
    "indented array": "\n" + json.dumps(JOBS, indent=2),
    "indented objects": "\n".join(json.dumps(job, indent=2) for job in JOBS),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": gzip.compress(CLEAN.encode()[:100]) + gzip.compress(CLEAN.encode()[100:]),
}


@pytest.mark.parametrize("name", ["jobs.jsonl", "JOBS.JSON.GZ", "part-0000"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them(read, form, name):
    assert read(AS_SAVED[form], name) == EXPECTED


@pytest.mark.parametrize("content", ["", "\ufeff", "\n\n", "[]", "[\n]\n"])
def test_empty_files(read, content):
    assert read(content) == []


def test_numbers_are_exact_and_only_newlines_end_a_line(read):
    [job] = read('{"html":"a\u2028b\x85c","output":"a.pdf","data":{"a":0.10,"b":1e999999}}')
    assert (job.html, str(job.data["a"]), job.data["b"]) == ("a\u2028b\x85c", "0.10", Decimal("1e999999"))


@pytest.mark.parametrize(
    ("line", "reason", "job_id"),
    [
        (b"not json", "malformed", None),
        (b"[1]", "Expected `object`", None),
        (b'{"html":"a","output":"a.pdf","jobId":"j","pasword":"hidden"}', "unknown field `pasword`", "j"),
        (b'{"html":"a","output":"a.pdf","data":{"a": NaN}}', "JSON has no NaN", None),
        (b'{"html":"a","output":"a.pdf","data":{"a":1e99999999999999999999}}', "not a valid job", None),
        (b'{"html":"M\xfcller","output":"a.pdf"}', "set 'encoding'", None),
        pytest.param(b'{"data":{"a":' + b"[" * 10**6, "nested too deeply", None, id="deep"),
    ],
)
def test_a_bad_line_keeps_its_place(read, line, reason, job_id):
    bad, *rest = read(line + b"\r\n" + CLEAN.encode())
    assert (bad.sha256, bad.job_id, rest) == (hashlib.sha256(line).hexdigest(), job_id, EXPECTED)
    assert reason in bad.reason
    assert "hidden" not in bad.reason


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_another_encoding_is_one_error_that_the_setting_resolves(read, encoding):
    content = (CLEAN * 10).encode(encoding)
    with pytest.raises(SourceError, match="set 'encoding'"):
        read(content)
    assert read(content, encoding=encoding) == EXPECTED * 10


def test_damaged_lines_in_a_utf8_file_do_not_stop_it(read):
    assert read(CLEAN.encode() + b"\xfc\n" * 50 + CLEAN.encode())[-3:] == EXPECTED


def test_a_file_of_another_kind_is_one_error(read):
    with pytest.raises(SourceError, match="set 'format'"):
        read("id,name\n1,Ana\n", "export.txt")


@pytest.mark.parametrize("shape", ["{}\n{}\n", "[{},{}]"])
def test_the_limit_counts_bytes(read, shape):
    size = len(LINES[0].encode())
    content = shape.format(LINES[0], LINES[1])
    assert read(content, max_record_bytes=size) == EXPECTED[:2]
    first, _ = read(content, max_record_bytes=size - 1)
    assert first.sha256 == hashlib.sha256(LINES[0].encode()).hexdigest()
    assert "raise max_record_bytes" in first.reason


@pytest.mark.parametrize(("before", "after"), [("", "\n" + LINES[0]), ('[{"a":"', f'"}},{LINES[0]}]')])
def test_a_huge_record_in_a_small_gzip_takes_little_memory(read, before, after):
    content = gzip.compress(before.encode()) + gzip.compress(b"x" * 2**20) * 40 + gzip.compress(after.encode())
    tracemalloc.start()
    try:
        huge, following = read(content, max_record_bytes=2**20)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ("over the limit" in huge.reason, following) == (True, EXPECTED[0])
    assert peak < 16 * 2**20


def test_a_truncated_gzip_gives_its_whole_lines_and_then_an_error(tmp_path):
    (tmp_path / "jobs.gz").write_bytes(gzip.compress(CLEAN.encode(), compresslevel=0)[:-20])
    records = read_source(tmp_path / "jobs.gz")
    assert [next(records).content, next(records).content] == EXPECTED[:2]
    with pytest.raises(SourceError, match="cut off"):
        next(records)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(JOBS)[:-1], "ends in the middle"),
        (json.dumps(JOBS)[:-20], "ends in the middle"),
        (json.dumps(JOBS) + "]", "too many"),
        ('[\n{"a": "b},\n{}]', "line 2: a string has no closing quote"),
    ],
)
def test_a_broken_array_stops_the_read(read, content, message):
    with pytest.raises(SourceError, match=message):
        read(content)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text('a"\\[]{},\n', max_size=6), max_size=4), st.integers(4, 30), st.sampled_from([None, 1]))
def test_an_array_splits_alike_wherever_its_pieces_end(texts, size, indent):
    jobs = [{"html": "h", "output": "a.pdf", "data": {text: [text, {}]}} for text in ["", *texts]]
    lines = json.dumps([*jobs, None, texts, 12345], indent=indent).splitlines(keepends=True)
    pieces = (line[start : start + size] for line in lines for start in range(0, len(line), size))
    records = read_json(pieces, "jobs", RecordParser(SourceOptions()), "utf-8", assumed=False)
    *good, null, nested, number = (record.content for record in records)
    assert [job.data for job in good] == [job["data"] for job in jobs]
    assert {type(null), type(nested), type(number)} == {InvalidRecord}


def test_a_glob_is_one_stream_in_name_order_and_says_where(tmp_path):
    (tmp_path / "b.jsonl").write_text(f"\n{LINES[1]}\n\n{LINES[2]}")
    (tmp_path / "a.jsonl").write_text(LINES[0])
    (tmp_path / "folder.jsonl").mkdir()
    records = list(read_source(f"file://{tmp_path}/*.jsonl"))
    assert [record.content for record in records] == EXPECTED
    assert [os.path.basename(it.where) for it in records] == ["a.jsonl line 1", "b.jsonl line 2", "b.jsonl line 4"]


def test_a_name_that_looks_like_a_glob(read):
    assert read(CLEAN, "jobs [1].jsonl") == EXPECTED


def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_text, args=(CLEAN,))
    writer.start()
    assert [record.content for record in read_source(tmp_path / "pipe")] == EXPECTED
    writer.join()


@pytest.mark.parametrize(("name", "message"), [("a.jsonl", "does not exist"), ("*.csv", "no file"), ("", "a folder")])
def test_a_missing_source_stops_the_run(tmp_path, name, message):
    with pytest.raises(SourceError, match=message):
        next(read_source(tmp_path / name))


@pytest.mark.parametrize(
    "options", [{"format": "xlsx"}, {"encoding": "ansi?"}, {"encoding": "zip"}, {"delimiter": ";;"}]
)
def test_wrong_options_are_refused_at_once(options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        SourceOptions(**options)


def test_importing_loads_nothing_heavy():
    code = "import sys, airflow_nextpdf_stream.sources; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"airflow", "botocore", "google.cloud.storage", "pyarrow", "sqlalchemy"} & set(loaded) == set()


def test_a_source_that_was_found_is_not_looked_for_again(tmp_path):
    (tmp_path / "a.jsonl").write_text("{}\n")
    found = find_source(tmp_path / "*.jsonl", SourceOptions(), None)
    (tmp_path / "b.jsonl").write_text("{}\n")
    assert len(list(read_source(found))) == 1
