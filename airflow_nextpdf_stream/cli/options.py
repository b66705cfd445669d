"""A run's settings as the options of a command."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_args

from typer import Option

from airflow_nextpdf_stream.core.declared import Declared, Setting
from airflow_nextpdf_stream.run_settings import SETTINGS

Command = Callable[..., None]


def with_settings(wanted: Callable[[Setting], bool] = lambda setting: True) -> Callable[[Command], Command]:
    """Gives a command an option for each wanted setting. Its ``**values`` get them as typed, or None."""

    def decorate(command: Command) -> Command:
        taken = [declared for declared in SETTINGS.values() if wanted(declared.setting)]

        @wraps(command)
        def with_options(**values: Any) -> None:
            command(**values)

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *map(_parameter, taken)]
        vars(with_options)["__signature__"] = inspect.Signature(parameters)
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_options

    return decorate


def parsed(values: dict[str, Any]) -> dict[str, Any]:
    parsers = {name: declared.setting.parse for name, declared in SETTINGS.items()}
    return {
        name: parse(value) if value is not None and (parse := parsers.get(name)) else value
        for name, value in values.items()
    }


def _parameter(declared: Declared) -> inspect.Parameter:
    name, kind, default, setting = declared
    flag = setting.flag or f"--{name.replace('_', '-')}"
    if kind is bool:
        flag += f"/--no-{flag[2:]}" if default else ""
    elif setting.repeated:
        kind, default = list[str] | None, None
    elif setting.parse:
        kind, default = str | None, None
    else:
        kind = (get_args(kind) or [kind])[0] | None
    option = Option(flag, metavar=setting.metavar, help=setting.help + " May be repeated." * setting.repeated)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
