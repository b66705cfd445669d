import csv
import json
import shutil
import zipfile
from io import BytesIO

import pytest
from PIL import ImageChops

from airflow_nextpdf_stream import open_state
from airflow_nextpdf_stream.core.outbox import Attempt
from tests.benchmarks.workloads import TEMPLATES
from tests.support.documents import e_invoice
from tests.support.pdf import check_structure, pages, picture


@pytest.fixture
def invoices(project):
    shutil.copy(TEMPLATES / "logo.jpg", project.folder / "templates")
    jobs = [
        {
            "template": "invoice",
            "output": f"in/{n}.pdf",
            "data": e_invoice(rows, number=f"N{n}", logo="logo.jpg"),
            "metadata": {"zip": place},
        }
        for n, (rows, place) in enumerate([(1, "10115"), (30, "9000"), (2, "01067")])
    ]
    project.write_jobs(*jobs[:2], jobs[2] | {"standards": ["factur-x", "ua-1"]})
    return project


@pytest.mark.parametrize("more", [[], ["--watermark", "COPY"]])
def test_a_print_file_looks_like_its_documents(invoices, more):
    invoices.run(*more)
    invoices.call("bundle", "--run-id", "nightly", "--to", "print/all.pdf", "--sort", "zip", "--duplex")
    merged, own = invoices.files("print")["all.pdf"], invoices.files()
    check_structure(merged, invoices.folder)
    assert [text and text.partition("Invoice number ")[2][:2] for text in pages(merged)] == [
        "N2",
        "",
        "N1",
        "",
        "N0",
        "",
    ]
    for page, original in (0, picture(own["in/2.pdf"], 0, 4)), (3, picture(own["in/1.pdf"], 1, 4)):
        # An edge may round to another pixel.
        difference = ImageChops.difference(picture(merged, page, 4).reduce(16), original.reduce(16))
        assert difference.convert("L").getextrema()[1] < 24
    assert merged.count(b"/DCTDecode") == 1
    index = csv.reader(invoices.files("print")["all.index.csv"].decode("utf-8-sig").splitlines())
    assert [row[:3] for row in index][1:] == [["all.pdf", "1", "1"], ["all.pdf", "3", "2"], ["all.pdf", "5", "1"]]


def test_parts_and_a_zip_in_a_bucket(invoices, moto_client, moto_bucket):
    env = {"AWS_ENDPOINT_URL": moto_client.meta.endpoint_url}
    invoices.run(to=f"s3://{moto_bucket}/docs", env=env)
    invoices.call("bundle", "--run-id", "nightly", "--to", "print/a.pdf", "--max-pages", 3, env=env)
    assert {name: len(pages(it)) for name, it in invoices.files("print").items() if name.endswith("pdf")} == {
        "a-001.pdf": 3,
        "a-002.pdf": 1,
    }
    invoices.call("bundle", "--run-id", "nightly", "--to", f"s3://{moto_bucket}/a.zip", "--where", "zip=9000", env=env)
    packed = zipfile.ZipFile(BytesIO(moto_client.get_object(Bucket=moto_bucket, Key="a.zip")["Body"].read()))
    assert [len(pages(packed.read(name))) for name in ("1.pdf",)] == [2] * len(packed.namelist())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("gone", "1.pdf is missing"),
        ("changed", "1.pdf has been changed"),
        ("password", "x.pdf is encrypted"),
        ("dead", "open dead letters"),
    ],
)
def test_a_bundle_is_whole_or_is_not_there(invoices, fault, message):
    extra = {
        "password": {"template": "certificate", "data": {"name": "A"}, "password": "x"},
        "dead": {"template": "absent"},
    }
    with (invoices.folder / "jobs.jsonl").open("a") as jobs:
        jobs.write(json.dumps({"output": "x.pdf"} | extra[fault]) if fault in extra else "")
    invoices.run(status=3 * (fault == "dead"))
    if fault not in extra:
        (invoices.folder / "out/in/1.pdf").unlink() if fault == "gone" else (
            invoices.folder / "out/in/1.pdf"
        ).write_text("x")
    assert message in invoices.call("bundle", "--run-id", "nightly", "--to", "print/a.pdf", status=1).stderr
    assert invoices.files("print") == {}


def test_the_command_prints_what_mail_did_not_reach_and_says_what_is_undecided(invoices):
    invoices.run("--state", "s.db")
    with open_state(invoices.folder / "s.db") as state:
        mail = state.consumer("mail", run_id="nightly")
        mail.record([Attempt(it.event.event_id, "parked") for it in mail.deliveries()][:2])
    arguments = "--consumer", "print", "--unreached", "mail", "--sort", "zip", "--sort", "zip", "--state", "s.db"
    done = invoices.call("bundle", "--run-id", "nightly", "--to", "print/a.pdf", *arguments, status=3)
    assert done.stdout.splitlines()[-1] == "bundle: documents=2 undecided=1"
    assert "in/2.pdf is left out" in done.stderr


def test_a_run_is_not_bundled_until_all_shards_have_read_the_same_source(project):
    def run(shard, source):
        project.run("--shard", f"{shard}/2", source=source)

    project.write_jobs({"output": "a.pdf"}, {"output": "b.pdf"})
    run(0, "jobs.jsonl")
    project.write_jobs({"output": "a.pdf"}, {"output": "c.pdf"})
    run(1, "jobs.jsonl")
    assert "same source" in project.call("bundle", "--run-id", "nightly", "--to", "a.zip", status=1).stderr
    run(0, shutil.copy(project.folder / "jobs.jsonl", project.folder / "elsewhere.jsonl"))
    project.call("bundle", "--run-id", "nightly", "--to", "a.zip")
    assert zipfile.ZipFile(project.folder / "a.zip").namelist() == ["a.pdf", "c.pdf"]


def test_a_zip_that_would_take_a_print_files_index_is_wrong_usage(invoices):
    invoices.run()
    invoices.call("bundle", "--run-id", "nightly", "--to", "print/a.pdf")
    before = invoices.files("print")
    assert "a.index.csv" in invoices.call("bundle", "--run-id", "nightly", "--to", "print/a.zip", status=2).stderr
    assert invoices.files("print") == before
