"""The manual's reference pages, made from the code. ``python -m tests.support.reference`` writes them."""

import inspect
import re
from datetime import timedelta
from enum import Enum
from pathlib import Path

import airflow_nextpdf_stream as package
from airflow_nextpdf_stream.cli.commands import app
from airflow_nextpdf_stream.cli.help import HEADING_OF, HEADINGS, CommandWithSettings
from airflow_nextpdf_stream.operators.base import LedgerOperator
from airflow_nextpdf_stream.provider import SECTION, get_provider_info
from airflow_nextpdf_stream.run_settings import SETTINGS
from airflow_nextpdf_stream.stream_file.keys import KEYS

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- Made from the code by `python -m tests.support.reference`. Change the help texts and docstrings. -->"
PUBLIC = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
TASKS = {
    name: it
    for name, it in PUBLIC.items()
    if it.__module__.split(".")[1] in ("operators", "sensors") and name != "StreamOptions"
}
GUIDES = {
    "stream-file.md": "init",
    "jobs.md": "run source output template metadata columns group_by query format sheet hidden_rows idempotency_key",
    "templates.md": "preview check copy-template templates fonts",
    "other-templates.md": "fields",
    "standards.md": "standards attachments sign timestamp_url signing_conn_id",
    "branding.md": "license watermark password owner_password permissions",
    "storage.md": "destination upload_args source_args",
    "deploying.md": "copy-state state state_conn_id aws_conn_id gcp_conn_id wasb_conn_id",
    "after-the-run.md": "documents deliveries search resend",
    "events.md": "relay events consumers requeue prune",
    "mail-servers.md": "bounces",
    "printing.md": "bundle",
    "totals.md": "totals",
    "keeping.md": "verify keep_years",
    "erasing.md": "erase",
    "runbook.md": "dead-letters keep_going",
    "performance.md#windows-and-checkpoints": "window_size checkpoint_interval_jobs",
}
GUIDE_OF = {name: page for page, names in GUIDES.items() for name in names.split()}
TOPICS = {
    "Running a stream": ("stream_file", "core", "sources", "render", "licensing"),
    "Destinations": ("objects", "storage"),
    "The state": ("state",),
    "Events and mail": ("relay",),
    "After a run": ("aftercare", "assembly"),
    "In Airflow": ("hooks", "operators", "triggers"),
}


def prose(text):
    """Help texts and docstrings as Markdown. Options and variables become code."""
    parts = " ".join(text.replace("``", "`").replace(" (templated)", "").split()).split("`")
    parts[::2] = [re.sub(r"(?<![\w-])(--[a-z][a-z-]*|NEXTPDF_\w+)", r"`\1`", it) for it in parts[::2]]
    return "`".join(parts)


def paragraphs(text):
    return [prose(it) for it in text.split("\n\n") if it.strip() and not it.lstrip().startswith(":param")]


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def default(value):
    if any(value is it for it in (None, False, inspect.Parameter.empty)) or value in ("", (), "{}"):
        return ""
    return f"`{value.total_seconds():g} s`" if isinstance(value, timedelta) else f"`{value}`"


def flags(parameter):
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`"
    value = f" {parameter.metavar}" if parameter.metavar else ""
    return ", ".join([*(f"`{it}{value}`" for it in parameter.opts), *(f"`{it}`" for it in parameter.secondary_opts)])


def settings_page():
    options = {it.name: flags(it) for it in app.commands["run"].params}
    places = {
        "parameter": "parameter",
        "templated": "templated parameter",
        "options": "in `options`",
        None: "in `rows`",
    }
    own = {"source_conn_id": "options", "max_dead_letters": "parameter"}
    rows = {}
    for name, (_, _, value, setting) in KEYS.items():
        place = places[setting.in_task if name in SETTINGS else own.get(name, "templated")]
        rows.setdefault(HEADING_OF.get(name) if name in SETTINGS else None, []).append(
            [
                f"[`{name}`]({GUIDE_OF[name]})" if name in GUIDE_OF else f"`{name}`",
                options.get(name, ""),
                "a `SqlQuery` as `source`" if name == "query" else place,
                default(value),
                prose(setting.help),
            ]
        )
    yield "# Settings"
    yield (
        "These are the keys of a [stream file](stream-file.md). Each row also gives the setting's option for"
        " [`run`](cli.md#run), and how to pass it to [`DocumentStreamOperator`](operator.md#documentstreamoperator):"
        " as a parameter, in `options=StreamOptions(...)`, or in `rows=RowMapping(...)`."
        " To give an option several values, repeat it."
    )
    for heading in (None, *HEADINGS):
        if heading in rows:
            yield f"## {heading or 'Where a stream reads and writes'}"
            yield table(["Key", "Option", "In a task", "Default", "Meaning"], rows[heading])


def option_rows(parameters):
    for it in parameters:
        variable = f" `{it.envvar}` also sets it." if it.envvar else ""
        value = it.to_info_dict()["default"]  # The attribute has Click's own marker where there is no default.
        yield [flags(it), "required" if it.required else default(value), prose(it.help) + variable]


def cli_page():
    header = ["Option", "Default", "Meaning"]
    common = [it for it in app.commands["status"].params if it.name in ("config", "state")]
    yield "# Commands"
    yield "`nextpdf-stream` needs no running Airflow. It reaches buckets with the cloud SDKs' usual settings."
    yield from paragraphs(app.epilog)
    yield "Every command that uses the state takes these options. Only `run` and `copy-state` create a state."
    yield table(header, option_rows(common))
    for group_name, group in app.commands.items():
        for name, command in getattr(group, "commands", {"": group}).items():
            yield f"## {group_name} {name}".strip()
            yield from paragraphs(inspect.cleandoc(command.help))
            if group_name in GUIDE_OF:
                yield f"See [the guide]({GUIDE_OF[group_name]})."
            own = [it for it in command.params if not getattr(it, "hidden", False)]
            if isinstance(command, CommandWithSettings):
                own = [it for it in own if it.name not in KEYS or it.name not in SETTINGS]
                names = {it.name for it in command.params}
                lacks = ", ".join(f"`{it}`" for it in SETTINGS if it not in names and it in KEYS)
                yield "It also takes the [settings](settings.md) as options" + (f", except {lacks}." if lacks else ".")
            if own := [it for it in own if it.name not in ("config", "state")]:
                yield table(header, option_rows(own))


def parameter_rows(maker, left_out):
    """A parameter without a ``:param`` line is a KeyError."""
    owners = [it for it in getattr(maker, "__mro__", [maker]) if it.__module__.startswith(package.__name__)]
    docs = "\n\n".join(inspect.cleandoc(it.__doc__ or "") for it in reversed(owners))
    meanings = dict(re.findall(r"^:param (\w+): (.*(?:\n +.*)*)", docs, re.MULTILINE))
    for owner in owners:
        function = vars(owner).get("__init__") if inspect.isclass(owner) else owner
        if function is None or (owner is not maker and owner in left_out):
            continue
        for name, it in inspect.signature(function).parameters.items():
            is_setting = owner is package.DocumentStreamOperator and name in SETTINGS
            if name != "self" and it.kind is not it.VAR_KEYWORD and not is_setting:
                templated = "yes" * (name in getattr(maker, "template_fields", ()))
                value = "required" if it.default is it.empty else default(it.default)
                yield [f"`{name}`", templated, value, prose(meanings[name])]


def operator_page():
    header = ["Parameter", "Templated", "Default", "Meaning"]
    yield "# Operators"
    yield (
        "All of these import from `airflow_nextpdf_stream`. [Running in Airflow](airflow.md) shows how they work"
        " together, and [Settings](settings.md) lists the run's settings."
    )
    yield "## Every task"
    yield "Every task takes these parameters, as well as Airflow's own."
    yield table(header, parameter_rows(LedgerOperator, ()))
    for name in dict.fromkeys(("DocumentStreamOperator", *TASKS)):
        yield f"## {name}"
        yield from paragraphs(inspect.getdoc(TASKS[name]))
        yield table(header, parameter_rows(TASKS[name], (LedgerOperator, package.DocumentStreamOperator)))
    yield "## Provider configuration"
    yield f"These go in the section `[{SECTION}]`, or in variables such as `AIRFLOW__{SECTION.upper()}__STATE_CONN_ID`."
    options = get_provider_info()["config"][SECTION]["options"]
    yield table(["Option", "Meaning"], ([f"`{name}`", prose(it["description"])] for name, it in options.items()))


def call(name, value):
    """The name with its parameters. Only plain defaults are shown, since others print differently in each process."""
    if inspect.isclass(value) and issubclass(value, Exception | Enum):
        return name
    shown = []
    for it in inspect.signature(value).parameters.values():
        if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            is_plain = it.default is None or type(it.default) in (bool, int, float, str)
            shown.append(it.name + ("" if it.default is it.empty else f"={it.default!r}" if is_plain else "=..."))
    return f"{name}({', '.join(shown)})" if shown and name != "StreamOptions" else name


def names_page():
    topic_of = {part: topic for topic, parts in TOPICS.items() for part in parts}
    rows = {topic: [] for topic in (*TOPICS, "Errors")}
    for name, value in PUBLIC.items():
        if name not in TASKS:
            topic = "Errors" if name.endswith("Error") else topic_of[value.__module__.split(".")[1]]
            rows[topic].append([f"`{call(name, value)}`", " ".join(paragraphs(inspect.cleandoc(value.__doc__)))])
    yield "# Public names"
    yield (
        "All of these import from `airflow_nextpdf_stream`, as do the [operators](operator.md)."
        " [The library](library.md) shows how they work together."
    )
    for topic, listed in rows.items():
        yield f"## {topic}"
        yield table(["Name", "Meaning"], listed)


PAGES = {"settings.md": settings_page, "cli.md": cli_page, "operator.md": operator_page, "names.md": names_page}


def text_of(page):
    return "\n\n".join([NOTICE, *PAGES[page]()]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(text_of(page))
