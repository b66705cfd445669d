"""Damaged files, from seeds: each gives jobs, dead letters or a clear stop."""

import json
import random
from collections import Counter

import pytest

from airflow_nextpdf_stream import InMemoryStateStore, InProcessRenderEngine
from airflow_nextpdf_stream.assembly import open_stream
from airflow_nextpdf_stream.core.errors import SourceError
from airflow_nextpdf_stream.run_settings import RunSettings
from tests.support.tasks import job

PIECES = [
    *(bytes([byte]) for byte in b'"\\{}[],;:\t\r\n\0 -.e9%/'),
    *(b"\xff", b"\xef\xbb\xbf", b"\\ud800", b"1e999", b"NaN", b"null", b"[" * 200, b"9" * 500, b"2026-13-45", b"{0}"),
]
FILES = {
    "jobs.jsonl": "\n".join(json.dumps(job(number, metadata={"n": 1.5})) for number in range(4)),
    "jobs.json": json.dumps([job(number) for number in range(4)], indent=1),
    "rows.csv": "number;date;currency;seller.name;customer.name;seller.address;customer.address;"
    "description;quantity;price\n"
    + "".join(f'{n};13.07.2026;EUR;Acme;"Globex; Inc";Here;There;Desk;1;19,90\n' for n in range(4)),
}


def damaged(text, chance):
    content = bytearray(text.encode())
    for _ in range(chance.randint(1, 4)):
        place = chance.randrange(len(content))
        content[place : place + chance.choice([0, 0, 1, 7])] = chance.choice([*PIECES, b""])
    return bytes(content)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_raises_nothing_else(tmp_path, name):
    rows = {"template": "invoice", "output": "{number}.pdf", "group_by": "number"} if name == "rows.csv" else {}
    engine, outcomes = InProcessRenderEngine(), Counter()
    for seed in range(150):
        (tmp_path / name).write_bytes(damaged(FILES[name], random.Random(seed)))
        settings = RunSettings.of(
            {"run_id": "r", "crash_safe": False, "destination": str(tmp_path / str(seed)), **rows}
        )
        try:
            with InMemoryStateStore() as state, open_stream(tmp_path / name, settings, engine, state, None) as ready:
                summary = ready.run()
        except SourceError:
            outcomes["stopped"] += 1
        else:
            assert (
                summary.source_read == summary.commit_receipts + summary.dead_lettered + summary.skipped_by_idempotency
            )
            outcomes.update(committed=summary.commit_receipts, dead=summary.dead_lettered)
    assert outcomes["committed"] > 50
    assert outcomes["dead"] > 20
