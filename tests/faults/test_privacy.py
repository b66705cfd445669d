"""What the real command leaves for others to read."""

import json

import pytest

from tests.support.streams import Project
from tests.support.tasks import job

IBAN = "DE89370400440532013000"


def test_nothing_that_is_shown_depends_on_a_password_or_the_data(tmp_path_factory):
    def shown(pin):
        project = Project(tmp_path_factory.mktemp("run"))
        lines = [{"output": "a.pdf", "password": pin, "data": {"pin": pin}}, {"output": "../b", "password": pin}]
        project.write_jobs(*lines, f'{{"password": "{pin}"')
        project.run("--to", out, status=3)
        (out / "a.pdf").unlink(missing_ok=True)
        return [event["eventId"] for event in project.lines("events")]

    out = tmp_path_factory.mktemp("out")
    assert len(first := shown("1234")) == 3
    assert first == shown("4321")


def test_messages_give_the_shape_of_a_value_and_preview_gives_the_value(project):
    line = job(1)
    line["data"]["lines"][0]["price"] = IBAN
    project.write_jobs(json.dumps(line))
    said = project.call(*project.run_arguments(), status=3).stderr
    listed = project.call("dead-letters").stdout
    stored = b"".join(path.read_bytes() for path in (project.folder / ".nextpdf-stream").iterdir())

    assert "lines[0].price" in listed
    assert "xx####" in listed
    assert IBAN[4:] not in said + listed + stored.decode(errors="replace")
    assert IBAN in project.call("preview", "jobs.jsonl", "-o", "a.pdf", status=3).stderr


@pytest.mark.parametrize("state", ["state/state.db", "state"])
def test_others_have_no_rights_to_the_state_or_its_cache(project, state):
    for name in ("state", "cache"):
        (project.folder / name).mkdir()
    project.write_jobs({"output": "a.pdf"})
    project.run("--state", state, umask=0, env={"TMPDIR": str(project.folder / "cache")})
    made = [*(project.folder / "state").rglob("*"), *(project.folder / "cache").rglob("*")]
    assert made
    assert [path for path in made if path.stat().st_mode & 0o007] == []
