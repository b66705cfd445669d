"""How the command reads its options, and what it says about them."""

import inspect
import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from airflow_nextpdf_stream import SettingsError, __version__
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


COMMANDS = {name: it for name, it in app.commands.items() if name != "license"} | {
    f"license {name}": it for name, it in app.commands["license"].commands.items()
}


def values_of(line):
    name, *arguments = line.split()
    return app.commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_takes_the_next_option_as_its_value(name):
    options = [it for it in COMMANDS[name].params if isinstance(it, click.Option) and not it.is_flag]
    for flag in (flag for option in options for flag in option.opts):
        for following in ("--help", "--mistyped", "--state=a.db", "-h", "--", ""):
            done = invoke(f"{name} {flag} {following}")
            assert (done.exit_code, f"The value of {flag} is missing" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("run --watermark=--text", "watermark", "--text"),
        ("run --watermark=", "watermark", ""),
        ("run --watermark -", "watermark", "-"),
        ("run --watermark ---COPY---", "watermark", "---COPY---"),
        ("run --timeout -1.5", "timeout", -1.5),
        ("run --to a --to=b", "destination", "b"),
        ("run --font a --font b", "fonts", ("a", "b")),
        ("run -c=stream.yaml", "config", "stream.yaml"),
        ("run -cstream.yaml", "config", "stream.yaml"),
        ("run -c =stream.yaml", "config", "=stream.yaml"),
        ("preview -o=b.pdf", "file", Path("b.pdf")),
        ("erase -- --state -c=a", "uris", ("--state", "-c=a")),
    ],
)
def test_a_value_arrives_as_it_was_meant(line, name, value):
    assert values_of(line)[name] == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --watermark -c=stream.yaml", "The value of --watermark is missing"),
        ("documents --json --csv", "either --json or --csv"),
        ("deliveries --csv --json", "either --json or --csv"),
        ("search a --json --csv", "either --json or --csv"),
    ],
)
def test_options_that_would_be_dropped_are_refused(line, message):
    done = invoke(line)
    assert (done.exit_code, message in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["", "run", "license", "license issue"])
def test_h_is_help(name):
    assert invoke(f"{name} -h").output == invoke(f"{name} --help").output


def test_the_version_is_printed():
    assert invoke("--version").output == f"nextpdf-stream {__version__}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run stream.yaml", "give it as --config stream.yaml"),
        ("check stream.yml", "give it as --config stream.yml"),
        ("check a.csv --upload-args {x", "--upload-args must be one JSON object: JSON is malformed"),
    ],
)
def test_a_slip_is_named(line, message):
    with pytest.raises(SettingsError, match=message):
        invoke(line)


def test_the_help_says_which_commands_exit_with_3():
    can = {name for name, it in COMMANDS.items() if "DIFFERENCES" in inspect.getsource(it.callback)} | {"preview"}
    named = re.findall(r"'([a-z-]+)'", app.epilog.partition("The commands that only list")[0])
    assert set(named) == can
