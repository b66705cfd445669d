"""What the commands add to Click: headings and arguments in ``--help``, and answers to slips in typing."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import click

from airflow_nextpdf_stream.cli.slips import checked
from airflow_nextpdf_stream.core.config import StreamProcessorConfig
from airflow_nextpdf_stream.render.settings import RenderSettings, WorkerLimits
from airflow_nextpdf_stream.sources import RowMapping, SourceOptions

_ARGUMENTS, _OPTIONS = "Arguments", "Options"
_READING = "How to read the source"
_ROWS = "How rows become documents"
_LOOKS = "What each document is like"
_PROTECTING = "Signatures and passwords"
_PUBLISHING = "Publishing, and jobs that fail"
_LIMITS = "Speed and limits"
HEADINGS = (_ARGUMENTS, _OPTIONS, _READING, _ROWS, _LOOKS, _PROTECTING, _PUBLISHING, _LIMITS)

# A setting is listed with the others of the value that declares it, unless a later line here names it.
_SETTINGS_UNDER = (
    (_PUBLISHING, (*StreamProcessorConfig.__struct_fields__, "upload_args")),
    (_READING, (*SourceOptions.__struct_fields__, "source_args", "limit")),
    (_ROWS, RowMapping.__struct_fields__),
    (_LOOKS, (*RenderSettings.__struct_fields__, "locale", "timezone", "watermark", "standards", "attachments")),
    (_PROTECTING, ("sign", "timestamp_url", "password", "owner_password", "permissions")),
    (_LIMITS, (*WorkerLimits.__struct_fields__, "shard", "window_size", "checkpoint_interval_jobs")),
    (_LIMITS, ("max_record_bytes", "max_depth")),
    (_OPTIONS, ("destination", "run_id")),
)
HEADING_OF = {name: heading for heading, names in _SETTINGS_UNDER for name in names}


class Argument(click.Argument):
    """An argument with a help text, which Click itself has only from 8.5."""

    def __init__(self, names: Sequence[str], **more: Any) -> None:
        text = more.pop("help")
        super().__init__(names, **more)
        self.help = text
        self._note = "  [required]" if self.required else f"  [default: {self.default}]" * ("default" in more)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self.human_readable_name, f"{self.help}{self._note}"


class Command(click.Command):
    heading_of: Mapping[str, str] = {}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else checked(ctx, args))

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """``format_options`` lists them, since Click calls this only from 8.5."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[str, list[tuple[str, str]]] = {heading: [] for heading in HEADINGS}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = _ARGUMENTS if isinstance(parameter, Argument) else _OPTIONS
                records[self.heading_of.get(parameter.name or "", usual)].append(record)
        _write(formatter, records)


class CommandWithSettings(Command):
    heading_of = HEADING_OF


class Group(click.Group):
    def __init__(self, name: str, sections: Mapping[str, Sequence[click.Command]], **more: Any) -> None:
        super().__init__(name, [command for commands in sections.values() for command in commands], **more)
        self._sections = sections

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {
            heading: [(command.name or "", command.get_short_help_str(limit=200)) for command in commands]
            for heading, commands in self._sections.items()
        }
        _write(formatter, records)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Click 8.3 makes no suggestions of its own."""
        if cmd_name not in self.commands and (close := get_close_matches(cmd_name, self.commands)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {', '.join(map(repr, close))}?")
        return super().get_command(ctx, cmd_name)


def _write(formatter: click.HelpFormatter, sections: Mapping[str, list[tuple[str, str]]]) -> None:
    for heading, records in sections.items():
        if records:
            with formatter.section(heading):
                formatter.write_dl(records)
