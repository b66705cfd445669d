"""Every other feature through the command, on one document and on many."""

import csv
import json
import random
import shutil
import time
from functools import partial

import pyarrow
import pyarrow.parquet
import sqlalchemy

import airflow_nextpdf_stream as nextpdf
from airflow_nextpdf_stream.sources.sql import query_rows
from tests.benchmarks import workloads
from tests.benchmarks.timing import Jobs
from tests.support import documents, exports, servers

MANY = 3000
KOREAN = (
    "청구서 고객 주문 배송 상품 가격 수량 합계 서울특별시 강남구 테헤란로 정밀 측정 장비 유지 보수 계약 월간 사용료"
)
ARABIC = "فاتورة العميل الطلب الشحن المنتج السعر الكمية المجموع الرياض شارع الملك جهاز قياس صيانة عقد اشتراك شهري"
LETTER = {"date": "2026-07-03", "sender": workloads.SELLER, "recipient": workloads.SELLER}
ROWS = {"template": "letter", "output": "{number}.pdf"}


def features(bench):
    yield ["Feature", "One document, s", "Many, documents a second"]
    templates = shutil.copytree(workloads.TEMPLATES, bench.fresh())
    letter = bench.jobs([{"template": "letter", "output": "a", "data": LETTER | {"body": "."}}])
    bench.command("preview", letter.path, "-o", templates / "letterhead.pdf")
    (constants := bench.fresh(".json")).write_text(json.dumps(LETTER))
    as_rows = ["--template", ROWS["template"], "--output", ROWS["output"], "--data", constants]
    (templates / "logo.svg").write_text(documents.LOGO)
    (templates / "form.pdf").write_bytes(documents.form(13))
    run = partial(bench.run, templates=templates)

    def invoices(change=lambda job: job, name="short"):
        return lambda count: bench.jobs(map(change, workloads.jobs(name, count)))

    def overwrite(jobs):
        same = {"to": bench.fresh(), "state": bench.fresh(".db")}
        run(jobs, "--watermark", "DRAFT", **same)
        return run(jobs, "--overwrite", **same)

    def check(jobs):
        timing = bench.command("check", jobs.path, "--templates", templates)
        timing.jobs = jobs.count
        return timing

    def from_export(jobs):
        (seller := bench.fresh(".json")).write_text(json.dumps(exports.CONSTANTS))
        source, *more = jobs.path
        return run(Jobs(source, jobs.count), *more, *exports.OPTIONS, "--data", seller)

    with servers.gcs_server() as endpoint:
        servers.google_client(endpoint).create_bucket("docs")
        emulator = {"STORAGE_EMULATOR_HOST": endpoint}
        cases = {
            "Short invoice, for comparison": (invoices(), run),
            "Letters from CSV": (partial(_csv, bench), lambda jobs: run(jobs, *as_rows)),
            "Letters from Parquet": (partial(_parquet, bench), lambda jobs: run(jobs, *as_rows)),
            **{
                f"Grouped rows from {name}": (partial(_export, bench, suffix), from_export)
                for name, suffix in {"a workbook": ".xlsx", "CSV": ".csv", "SQLite": ".db"}.items()
            },
            "`check`": (invoices(), check),
            "To the GCS emulator": (
                invoices(),
                lambda jobs: run(jobs, to=f"gs://docs/{bench.fresh().name}", env=emulator),
            ),
            "PNG logo": (invoices(_with(logo="logo.png")), run),
            "Letterhead": (invoices(_with(letterhead="letterhead.pdf")), run),
            "Payment QR code": (invoices(_with(currency="EUR", bank={"iban": "DE89370400440532013000"})), run),
            "Bill with an SVG logo, a chart, a slip and appended terms": (invoices(_as_bill), run),
            "Form of 20 fields": (invoices(_as_form), run),
            "PDF/A-3a and PDF/UA": (invoices(lambda job: job | {"standards": ["a-3a", "ua-1"]}), run),
            "Korean": (invoices(_in_words(KOREAN, "ko-KR")), run),
            "Arabic": (invoices(_in_words(ARABIC, "ar-SA")), run),
            "Watermark": (invoices(), lambda jobs: run(jobs, "--watermark", "DRAFT")),
            "Password": (invoices(lambda job: job | {"password": job["jobId"]}), run),
            "Overwriting every document": (invoices(), overwrite),
            "Nothing but dead letters": (
                invoices(lambda job: job | {"data": {}}),
                lambda jobs: run(jobs, "--keep-going", all_are="deadLettered"),
            ),
        }
        for name, (write, measure) in cases.items():
            one, many = bench.medians(partial(measure, write(1)), partial(measure, write(bench.scaled(MANY))))
            yield [name, f"{one.seconds:.2f}", f"{many.rate:,.0f}"]

    yield ["Letters from PostgreSQL, by the library", *_from_sql(bench)]
    done = run(invoices()(bench.scaled(MANY)), "--run-id", "r", state=(state := bench.fresh(".db")))
    for name, arguments in {
        "`bundle`, as a PDF": ("bundle", "--to", bench.fresh(".pdf")),
        "`documents`": ("documents",),
    }.items():
        yield [name, "", f"{done.jobs / bench.command(*arguments, '--run-id', 'r', '--state', state).seconds:,.0f}"]
    [job] = workloads.jobs("long", 1)
    job["data"]["lines"] *= bench.scaled(150)
    [book] = bench.medians(partial(run, bench.jobs([job])))
    yield [f"An invoice of {len(job['data']['lines']):,} rows", f"{book.seconds:.2f}", ""]


def _with(**data):
    return lambda job: job | {"data": job["data"] | data}


def _as_bill(job):
    more = {"currency": "EUR", "bank": documents.BANK, "usage": documents.USAGE, "logo": "logo.svg"}
    return job | {"template": "bill", "data": job["data"] | more | {"append": "letterhead.pdf"}}


def _as_form(job):
    texts = {f"f{number}": line["description"][:60] for number, line in enumerate(job["data"]["lines"])}
    rest = {
        "f12": job["jobId"],
        "notes": texts["f0"],
        "code": "AB123",
        "agreed": True,
        "plan": "Yearly",
        "country": "FR",
    }
    return job | {"template": "form", "data": texts | rest | {"Full Name": job["data"]["customer"]["name"]}}


def _in_words(words, locale):
    def translate(job):
        rng = random.Random(job["jobId"])
        job["data"]["customer"]["name"] = " ".join(rng.sample(words.split(), 2))
        for line in job["data"]["lines"]:
            line["description"] = " ".join(rng.sample(words.split(), 7))
        return job | {"locale": locale}

    return translate


def _rows(count):
    jobs = workloads.jobs("short", count)
    return [
        {"number": job["jobId"], "body": ". ".join(line["description"] for line in job["data"]["lines"])}
        for job in jobs
    ]


def _csv(bench, count):
    with open(path := bench.fresh(".csv"), "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("number", "body"), *(row.values() for row in _rows(count))])
    return Jobs(path, count)


def _export(bench, suffix, count):
    rows = [
        [data["number"], data["date"], data["customer"]["name"], data["customer"]["address"][0], *line.values()]
        for data in (job["data"] for job in workloads.jobs("short", count))
        for line in data["lines"]
    ]
    random.Random(1).shuffle(rows)
    return Jobs(exports.save(bench.fresh(suffix), [exports.HEADER, *rows]), count)


def _parquet(bench, count):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(_rows(count)), path := bench.fresh(".parquet"))
    return Jobs(path, count)


def _from_sql(bench):
    count, seconds = bench.scaled(MANY), []
    with servers.postgres_server() as url:
        database = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with database.begin() as db:
            db.exec_driver_sql("CREATE TABLE letters (number text, body text)")
            db.execute(sqlalchemy.text("INSERT INTO letters VALUES (:number, :body)"), _rows(count))
        for limit in (1, count):
            started = time.perf_counter()
            with nextpdf.ProcessPoolRenderEngine() as engine, nextpdf.open_state(bench.fresh(".db")) as state:
                rows = query_rows(database, "SELECT * FROM letters LIMIT :limit", {"limit": limit})
                records = nextpdf.read_source(rows, nextpdf.SourceOptions(rows=nextpdf.RowMapping(**ROWS, data=LETTER)))
                committer = nextpdf.ObjectStorageCommitter(nextpdf.LocalObjectStorageClient(), "file")
                config = nextpdf.StreamProcessorConfig("sql", destination=str(bench.fresh()))
                summary = nextpdf.DocumentJobStreamProcessor(engine, committer, state).process(records, config)
            seconds.append(time.perf_counter() - started)
            assert summary.commit_receipts == limit
    return f"{seconds[0]:.2f}", f"{count / seconds[1]:,.0f}"
