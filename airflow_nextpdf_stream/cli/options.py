"""The options that several commands share, among them a run's settings and the stream file."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click
from click import option

from airflow_nextpdf_stream.core.declared import Declared
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.manifest import encode_json
from airflow_nextpdf_stream.run_settings import SETTINGS
from airflow_nextpdf_stream.sources.json_rows import json_object
from airflow_nextpdf_stream.stream_file.running import DEFAULT_STATE, default_run_id, values_without_airflow

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

PATH = click.Path(path_type=Path)

config_option = option(
    "--config",
    "-c",
    envvar="NEXTPDF_STREAM_CONFIG",
    show_envvar=True,
    metavar="FILE",
    help="The stream file, such as stream.yaml. Options win over it.",
)
state_option = option(
    "--state",
    default=DEFAULT_STATE,
    envvar="NEXTPDF_STREAM_STATE",
    show_envvar=True,
    metavar="WHERE",
    help="Where to remember what has been published and sent: a .db file, a folder, a bucket or a PostgreSQL URL.",
)
run_id_option = option("--run-id", metavar="ID", help="Only this run.")
json_option = option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
csv_option = option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
consumer_option = option("--consumer", metavar="NAME", help="Which consumer, if not the default one.")
upload_args_option = option(
    "--upload-args", default="{}", metavar="JSON", help="The run's upload_args, if its bucket needs a key or a payer."
)
where_option = option(
    "--where", multiple=True, metavar="NAME=VALUE", help="Only the documents with this metadata. May be repeated."
)
expect_total_option = option(
    "--expect-total",
    multiple=True,
    metavar="EUR=1234.56",
    help="Exit with 3 if this currency's total differs. May be repeated.",
)
expect_documents_option = option(
    "--expect-documents", type=int, metavar="N", help="Exit with 3 if there are more or fewer documents."
)
_whose_option = option("--run-id", metavar="ID", help="Whose documents. Default: the run of the stream file.")


def with_settings(wanted: Callable[[Declared], bool] = lambda declared: True) -> Decorator:
    """Gives a command an option for each wanted setting. A setting or a state that was not typed arrives as None."""

    def decorate(command: Callback) -> Callback:
        def with_typed(**values: Any) -> None:
            # Click hands them over in the order of typing, and init writes them in the order that it gets them.
            names = [name for name in (*SETTINGS, "state") if name in values]
            settings = {name: _if_typed(name, values.pop(name)) for name in names}
            command(**values, **settings)

        decorated: Callback = wraps(command)(with_typed)
        for declared in filter(wanted, reversed(SETTINGS.values())):
            decorated = _option_for(declared)(decorated)
        return decorated

    return decorate


def with_stream_file(*, needs_run: bool = False) -> Decorator:
    """Lets a command that works on the state take it from ``--config``, as well as ``upload_args``.

    A command that needs a run gets ``--run-id``, whose default is the run of the file's own source and destination.
    """

    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def with_file(config: str | None, **values: Any) -> None:
            lacks_run = needs_run and values["run_id"] is None
            stream: dict[str, Any] = {}
            if config is not None:
                given = {"state": _if_typed("state", values["state"])}
                stream = stream_values(config, given, "state", *("source", "destination") * lacks_run)
                values["state"] = stream["state"]
            if "upload_args" in values and "upload_args" in stream:
                typed = json_object(values["upload_args"], "--upload-args")
                values["upload_args"] = encode_json(stream["upload_args"] | typed).decode()
            if lacks_run:
                if not {"source", "destination"} <= stream.keys():
                    raise SettingsError("say whose documents, with --run-id or --config; 'status' lists the run ids")
                values["run_id"] = default_run_id(stream)
            command(**values)

        return config_option(_whose_option(with_file) if needs_run else with_file)

    return decorate


def stream_values(config: str | None, typed: dict[str, Any], *used: str) -> dict[str, Any]:
    """Return the settings that were typed, and under them those of the stream file."""
    if (source := typed.get("source") or "").lower().endswith((".yaml", ".yml")) and not typed.get("format"):
        raise SettingsError(f"{source} looks like a stream file, not a source; give it as --config {source}")
    parsers = {name: declared.setting.parse for name, declared in SETTINGS.items()}
    given = {
        name: parse(value) if value is not None and (parse := parsers.get(name)) else value
        for name, value in typed.items()
    }
    values = given if config is None else values_without_airflow(config, given, used)
    if "source" in typed and values["source"] is None:
        raise SettingsError("there is nothing to read; give a SOURCE, or --config with a stream file that has a source")
    return values


def _if_typed(name: str, value: Any) -> Any:
    if click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.COMMANDLINE:
        return None
    return list(value) if isinstance(value, tuple) else value  # A stream file has lists too.


def _option_for(declared: Declared) -> Decorator:
    name, kind, default, setting = declared
    flag = setting.flag or f"--{name.replace('_', '-')}"
    if kind is bool:
        flag += f"/--no-{flag[2:]}"
    elif setting.parse or setting.repeated:
        kind, default = str, None
    return option(
        flag,
        name,
        type=(get_args(kind) or [kind])[0],
        default=default,
        multiple=setting.repeated,
        metavar=setting.metavar,
        help=setting.help + " May be repeated." * setting.repeated,
        show_default=bool(default),
    )
