"""How a run's setting is declared: as a field of the library's value that uses it, annotated with a ``Setting``.

The command's options and the operator's parameters are made from those fields, in ``run_settings``.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_type_hints

import msgspec

from airflow_nextpdf_stream.core.errors import SettingsError


class Setting(NamedTuple):
    help: str
    metavar: str | None = None
    flag: str | None = None
    """The command's option, if it is not the field's name."""
    check: Callable[[str, Any], object] | None = None
    """Is given the name and any value but None, and raises ``SettingsError`` for a wrong one."""
    parse: Callable[[Any], Any] | None = None
    """Makes the value from the option's text, or from the list of them if it is ``repeated``."""
    repeated: bool = False
    is_path: bool = False
    """A relative one starts at the working folder for the command, and at the DAG file for the operator."""
    is_secret: bool = False
    preset: Any = None
    """The default of the command and the operator, if it is not the library's."""
    in_task: Literal["parameter", "templated", "options"] | None = "options"
    """Whether the operator takes it as a parameter, as a templated one, in ``StreamOptions``, or only in ``rows``."""
    in_preview: bool = True


class Declared(NamedTuple):
    name: str
    kind: Any
    default: Any
    setting: Setting


@cache
def settings_of(owner: type[msgspec.Struct]) -> tuple[Declared, ...]:
    hints = get_type_hints(owner, include_extras=True)
    return tuple(
        Declared(field.name, get_args(hints[field.name])[0], _default(field, setting), setting)
        for field in msgspec.structs.fields(owner)
        for setting in getattr(hints[field.name], "__metadata__", ())
    )


def _default(field: msgspec.structs.FieldInfo, setting: Setting) -> Any:
    if setting.preset is not None:
        return setting.preset
    return None if field.default is msgspec.NODEFAULT else field.default


def check_settings(values: msgspec.Struct) -> None:
    """For ``__post_init__``."""
    for name, _, _, setting in settings_of(type(values)):
        if setting.check and (value := getattr(values, name)) is not None:
            setting.check(name, value)


def at_least_one(name: str, value: int) -> None:
    if value < 1:
        raise SettingsError(f"{name} is {value}; it must be 1 or more")
