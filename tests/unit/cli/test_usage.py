"""How the command reads its options, and what it says about them."""

import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from airflow_nextpdf_stream.cli.commands import app
from airflow_nextpdf_stream.cli.help import HEADINGS
from airflow_nextpdf_stream.cli.options import with_settings


def invoke(line, command=app):
    return CliRunner().invoke(command, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "meant"), [("stauts", "'status'"), ("license keygn", "'keygen'"), ("status --jsn", "--json")]
)
def test_a_mistyped_name_gets_a_suggestion(line, meant):
    done = invoke(line)
    assert done.exit_code == 2
    assert meant in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "headings"), [("run", HEADINGS), ("init", ("Arguments", "Options")), ("status", ("Options",))]
)
def test_help_has_its_headings(name, headings):
    assert tuple(re.findall(r"^(\w.*):$", invoke(f"{name} --help").output, re.MULTILINE)) == headings


def test_help_explains_the_arguments():
    said = invoke("copy-template --help").output
    assert "NAME    invoice, bill, statement, letter or certificate.  [required]" in said
    assert "FOLDER  Your templates folder.  [default: templates]" in said


def test_only_typed_settings_have_values_even_if_they_are_the_defaults():
    got = {}

    @click.command()
    @with_settings()
    def command(**values):
        got.update((name, value) for name, value in values.items() if value is not None)

    invoke("--no-overwrite --encoding utf-8 --font a --font b --timeout 2", command)
    assert got == {"overwrite": False, "encoding": "utf-8", "fonts": ["a", "b"], "timeout": 2.0}


def test_the_order_of_the_options_does_not_change_what_init_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("No,Price\n1,2\n")
    invoke("init a.csv -o 1.yaml --locale en-GB --encoding latin-1")
    invoke("init a.csv -o 2.yaml --encoding latin-1 --locale en-GB")
    assert Path("1.yaml").read_text() == Path("2.yaml").read_text()
