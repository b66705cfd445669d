import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pypdf
import pytest

from tests.support.pdf import words
from tests.support.streams import COMMAND
from tests.support.webhook import SECRET, webhook_receiver

A, B = {"output": "a.pdf", "data": {"say": "hello"}}, {"output": "sub/b.pdf", "jobId": "\x1b[2J"}
LETTER = {
    "date": "2026-07-03",
    "sender": {"name": "Acme", "address": ["1 Main St"]},
    "recipient": {"name": "Globex", "address": ["2 High St"]},
    "subject": "Hello",
    "body": "Text",
}


def test_a_run_publishes_and_a_second_one_does_nothing(project):
    project.write_jobs(A, B)
    arguments = ("run", "jobs.jsonl", "--to", "out", "--templates", "templates")
    first, second = project.call(*arguments), project.call(*arguments[:3], "./out/", *arguments[4:])

    counts, sentence = first.stdout.splitlines()
    assert counts.endswith(": read=2 committed=2 dedup-skipped=0 dead-lettered=0 checkpoints=1 final-offset=2")
    assert sentence == f"Published 2 documents to {project.folder / 'out'}."
    assert "fast-forwarded=2" in second.stdout
    assert "nothing was rendered" in second.stderr
    assert sorted(project.files()) == ["a.pdf", "sub/b.pdf"]
    [status] = project.lines("status")
    assert (status["committed"], status["pendingEvents"], status["finished"]) == (2, 2, True)
    assert "finished, committed=2" in project.call("status").stdout
    assert [event["jobId"] for event in project.lines("events")] == ["a.pdf", "\x1b[2J"]


def test_dead_letters_name_line_and_cause_and_close_when_mended(project):
    project.write_jobs(A, "", "{broken", B | {"template": "absent"}, {"output": "taken.pdf"})
    (project.folder / "out").mkdir()
    (project.folder / "out/taken.pdf").write_text("theirs")

    summary = project.run(status=3)

    assert (summary["sourceRead"], summary["commitReceipts"], summary["deadLettered"]) == (4, 1, 3)
    listing = project.call("dead-letters").stdout.splitlines()[3:]
    assert "MANIFEST-INVALID jobs.jsonl line 3: " in listing[0]
    assert "RENDER-FAILED jobs.jsonl line 4 (\\x1b[2J): no template 'absent'" in listing[1]
    assert "SPEC-COMMIT-409 jobs.jsonl line 5 (taken.pdf): another document" in listing[2]
    assert project.files()["taken.pdf"] == b"theirs"

    project.write_jobs(A, B)
    project.run()
    assert project.lines("dead-letters") == []


def test_rows_of_a_csv_with_patterns(project):
    (project.folder / "rows.csv").write_text("No;Born;Lang\n007;1990-01-02;de-DE\n")
    (project.folder / "data.json").write_text(json.dumps(LETTER))
    patterns = ["--output", "{No}.pdf", "--password", "{born}", "--locale", "{Lang}", "--metadata", "no={No}"]

    project.run("--template", "letter", "--data", "data.json", *patterns, source="rows.csv")

    document = pypdf.PdfReader(project.folder / "out/007.pdf", password="1990-01-02")
    assert document.is_encrypted
    assert "Juli 2026" in document.pages[0].extract_text()
    assert project.lines("events")[0]["metadata"] == {"no": "007"}
    assert not [path for path in (project.folder / ".nextpdf-stream").iterdir() if b"1990-01" in path.read_bytes()]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("run absent.jsonl --to out", 1, "absent.jsonl"),
        ("run jobs.jsonl --to jobs.jsonl", 2, "is a file"),
        ("run jobs.jsonl", 2, "--to"),
        ("run jobs.jsonl --to ftp://host/a", 2, "s3://"),
        ("run jobs.jsonl --to out --templates absent", 2, "does not exist"),
        ("run jobs.jsonl --to out --font absent.ttf", 2, "cannot be read"),
        ("run jobs.jsonl --to out --font jobs.jsonl", 2, "not a TTF"),
        ("run jobs.jsonl --to out --shard 3/3", 2, "count from 0"),
        ("run jobs.jsonl --to out --workers 0", 2, "workers is 0; it must be 1 or more"),
        ("run jobs.jsonl --to out --password secret", 2, "both template and output"),
        ("run jobs.jsonl --to out --state unmounted", 2, "does not exist"),
        ("status --state absent.db", 2, "no state at"),
        ("prune --before 01/02/2026", 2, "2026-07-01"),
        ("preview jobs.jsonl --row 2 -o a.pdf", 2, "no record 2"),
        ("preview jobs.jsonl -o a.pdf", 3, "no template 'tiny'"),
    ],
)
def test_a_mistake_has_its_exit_status_and_names_its_cause(project, arguments, status, cause):
    project.write_jobs(A)
    assert cause in project.call(*arguments.split(), status=status).stderr
    assert project.files() == {}


@pytest.mark.parametrize("source", ["absent.jsonl", "absent-*.csv", "templates", "sqlite:///absent.db --query q.sql"])
def test_a_missing_source_leaves_no_run(project, source):
    (project.folder / "q.sql").write_text("select 1")
    assert project.call("run", *source.split(), "--to", "out", status=1).stderr.startswith("error: ")
    assert project.lines("status") == []


def test_verify_finds_a_deleted_document_and_repair_lets_the_run_publish_it_again(project):
    project.write_jobs(A, B)
    project.run()
    before = project.files()
    assert "checked=2 differences=0" in project.call("verify").stdout
    assert "no run 'nihgtly'" in project.call("verify", "--run-id", "nihgtly", status=2).stderr
    (project.folder / "out/a.pdf").unlink()

    assert [found["problem"] for found in project.lines("verify", "--repair", status=3)] == ["missing"]
    project.run()

    assert project.files() == before
    assert project.lines("events")[-1]["receipt"]["revision"] == 2


def test_relay_park_requeue_and_prune(project):
    project.write_jobs(A, B)
    project.run()
    secret = {"NEXTPDF_STREAM_WEBHOOK_SECRET": SECRET}
    with webhook_receiver(lambda event: 422 if event["jobId"] == "a.pdf" else 204) as receiver:
        assert "delivered=1 parked=1" in project.call("relay", "--to", receiver.url, env=secret, status=3).stdout
    assert "422" in project.call("events", "--parked").stdout
    assert project.call("prune", "--before", "2100-01-01").stdout == "pruned=1\n"
    assert "not parked" in project.call("requeue", "0" * 32, status=3).stderr
    assert project.call("requeue").stdout == "requeued=1\n"
    project.call("relay", "--to", receiver.url, env=secret, status=1)

    (project.folder / "events").mkdir()
    project.call("consumers", "--free", "default")
    project.call("relay", "--to", "events")
    assert [json.loads(text)["jobId"] for text in project.files("events").values()] == ["a.pdf"]


def test_preview_writes_one_file_and_no_state(project):
    project.write_jobs(A, {"template": "letter", "output": "b.pdf", "data": LETTER})
    project.call("copy-template", "letter", "mine")
    for name in ("a.pdf", "a.png"):
        project.call("preview", "jobs.jsonl", "--row", "2", "--templates", "mine", "--watermark", "DRAFT", "-o", name)
    assert "DRAFT" in pypdf.PdfReader(project.folder / "a.pdf").pages[0].extract_text()
    assert (project.folder / "a.png").read_bytes().startswith(b"\x89PNG")
    assert not (project.folder / ".nextpdf-stream").exists()


def test_licences_are_enforced_where_a_public_key_is_set(project):
    project.write_jobs({"template": "letter", "output": "a.pdf", "data": LETTER})
    project.call("license", "keygen", "--private-key", "key.pem", "--public-key", "public.pem")
    assert (project.folder / "key.pem").stat().st_mode & 0o077 == 0

    def run(expires, to, **expected):
        issue = ("license", "issue", "--private-key", "key.pem", "--to", "Acme", "--expires", expires)
        token = project.call(*issue).stdout if expires else ""
        env = {"NEXTPDF_STREAM_LICENSE_PUBLIC_KEY": "public.pem", "NEXTPDF_STREAM_LICENSE": token}
        project.call(*project.run_arguments(to=to), env=env, **expected)
        return [
            "EVALUATION" in pypdf.PdfReader(path).pages[0].extract_text() for path in project.folder.glob(f"{to}/*")
        ]

    assert (run("2100-01-01", "paid"), run(None, "none"), run("2020-01-01", "expired", status=2)) == (
        [False],
        [True],
        [],
    )


def test_a_terminal_gets_a_progress_bar_with_a_rate(project):
    project.write_jobs(A, B)
    screen, terminal = pty.openpty()
    shown = b""
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *project.run_arguments()], cwd=project.folder, stderr=terminal, env=env):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):
            while chunk := reader.read(4096):
                shown += chunk
    assert b"2 committed" in shown
    assert b"jobs/s" in shown


def test_three_shards_at_once_give_what_one_gives(project, state_location):
    jobs = [{"output": f"{n % 140}.pdf", "data": {"n": n % 170}, "overwrite": n % 3 == 0} for n in range(250)]
    project.write_jobs(*jobs, "{broken", {"output": "../a.pdf"})

    def result(state):
        return project.files(), sorted(event["eventId"] for event in project.lines("events", "--state", state))

    project.run("--state", "alone.db", status=3)
    expected = result("alone.db")
    (project.folder / "out").rename(project.folder / "alone")
    shards = [project.start("--state", state_location, "--shard", f"{n}/3", "--workers", 1, "--json") for n in range(3)]
    summaries = [json.loads(shard.communicate()[0]) for shard in shards]

    assert result(state_location) == expected
    assert sum(summary["sourceRead"] for summary in summaries) == 252
    assert all(summary["commitReceipts"] and summary["finalCommittedOffset"] == 252 for summary in summaries)


def test_an_ambiguous_date_waits_for_a_locale_and_any_spelling_of_a_header_is_read(project):
    (project.folder / "rows.csv").write_text("No;DATE ;Signer Title\n1;01/02/2026;Treasurer\n")
    (project.folder / "data.json").write_text(json.dumps(LETTER))
    rows = ["--template", "letter", "--output", "{No}.pdf", "--data", "data.json"]

    project.run(*rows, source="rows.csv", status=3)
    assert "locale" in project.lines("dead-letters")[0]["errorMessage"]
    project.run(*rows, "--locale", "en-GB", source="rows.csv")

    text = pypdf.PdfReader(project.folder / "out/1.pdf").pages[0].extract_text()
    assert ("1 February 2026" in text, "Treasurer" in text) == (True, True)


def test_a_point_before_three_digits_is_in_doubt_in_a_spreadsheet_alone(project):
    (project.folder / "templates/sum.yaml").write_text('body:\n  - text: "{{ count * 2 }}"\n')
    (project.folder / "rows.csv").write_text("id;count\n1;1.200\n")
    (project.folder / "rows.jsonl").write_text('{"id": "1", "count": "1.200"}')
    preview = ("--templates", "templates", "--template", "sum", "-o", "a.pdf")

    assert "set `locale`" in project.call("preview", "rows.csv", *preview, status=3).stderr
    project.run("--template", "sum", "--output", "{id}.pdf", source="rows.csv", status=3)
    project.run("--template", "sum", "--output", "{id}.pdf", source="rows.jsonl")

    assert pypdf.PdfReader(project.folder / "out/1.pdf").pages[0].extract_text().strip() == "2.400"


def test_a_time_zone_is_the_jobs_else_the_runs_and_only_then_joins_the_key(project):
    (project.folder / "templates/day.yaml").write_text("body: [text: \"{{ at | date('d') }}\"]")
    line = {"template": "day", "data": {"at": "2026-07-03T22:30:00Z"}}
    project.write_jobs(line | {"output": "a.pdf"}, line | {"output": "b.pdf", "timezone": "america/new york"})
    project.run("--timezone", "Europe/Berlin")
    assert [words(pdf) for _, pdf in sorted(project.files().items())] == ["4", "3"]
    assert project.run(status=3)["deadLettered"] == 1


def test_a_damaged_id_is_no_output_of_a_whole_job(project):
    project.write_jobs({"output": "inv-1.23457E+11.pdf"}, {"output": "release-1e5+10.pdf"})
    project.run(status=3)
    assert list(project.files()) == ["release-1e5+10.pdf"]


def test_the_same_command_is_a_new_request_and_a_run_id_is_a_retry(project):
    for name in "ab":
        project.write_jobs({"output": "x.pdf", "data": {"from": name}}, name=f"{name}.jsonl")

    def standing_after(name, *more):
        project.call("run", f"{name}.jsonl", "--to", "out", "--templates", "templates", "--overwrite", *more)
        return "a" if b"'a'" in project.files()["x.pdf"] else "b"

    assert [standing_after(name) for name in "aba"] == ["a", "b", "a"]
    assert [standing_after(name, "--run-id", name) for name in "bab"] == ["b", "a", "a"]


def test_an_edited_template_renews_a_job_with_its_own_key(project):
    project.write_jobs({"output": "a.pdf", "idempotencyKey": "mine"})
    project.run()
    assert project.run("--overwrite")["commitReceipts"] == 0
    (project.folder / "templates/tiny.py").write_text("def render(data):\n    return b'%PDF-mended %%EOF'\n")
    assert project.run()["commitReceipts"] == 0
    assert project.run("--overwrite")["commitReceipts"] == 1
    assert project.files() == {"a.pdf": b"%PDF-mended %%EOF"}
    assert [event["receipt"]["revision"] for event in project.lines("events")] == [1, 2]


def test_a_source_of_zero_bytes_says_so(project):
    project.write_jobs()
    assert "0 bytes" in project.call(*project.run_arguments()).stderr


def test_two_relays_share_the_events_and_park_the_one_that_always_fails(project):
    project.write_jobs(*({"output": f"{number}.pdf"} for number in range(3000)))
    project.run()
    with webhook_receiver(lambda event: 500 if event["sourceOffset"] == 21 else 204) as receiver:
        command, env = [*COMMAND, "relay", "--to", receiver.url], os.environ | {"NEXTPDF_STREAM_WEBHOOK_SECRET": SECRET}
        relays = [subprocess.Popen(command, cwd=project.folder, env=env, stderr=subprocess.PIPE) for _ in range(2)]
        said = b"".join(relay.communicate()[1] for relay in relays)
    assert b"Parked nightly:21:" in said
    assert len(set(receiver.event_ids)) == 2999
    assert len(receiver.event_ids) < 3100


def test_prune_gives_space_back(project):
    def size():
        return sum(path.stat().st_size for path in (project.folder / ".nextpdf-stream").iterdir())

    project.write_jobs(*({"output": f"{number}.pdf", "metadata": {"a": "x" * 9000}} for number in range(200)))
    project.run()
    (project.folder / "events").mkdir()
    project.call("relay", "--to", "events")
    before = size()
    project.call("prune", "--before", "2999-01-01")
    assert size() <= before - 200 * 9000


def test_a_state_in_sqlite_needs_no_code_of_the_other_stores(tmp_path):
    code = (
        "import sys\n"
        "from airflow_nextpdf_stream.cli.console import open_ledger\n"
        "open_ledger(sys.argv[1]).close()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "state.db"], text=True).split()
    assert "sqlalchemy.dialects.sqlite" in loaded
    assert not {"sqlalchemy.dialects.postgresql", "airflow_nextpdf_stream.state.log.store"}.intersection(loaded)
