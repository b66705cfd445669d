"""The settings of rendering. Parsing a DAG imports this module, so it imports no renderer."""

import os
from pathlib import Path
from typing import Annotated

import msgspec

from airflow_nextpdf_stream.core.declared import Setting, at_least_one, check_settings
from airflow_nextpdf_stream.core.errors import RenderError, SettingsError

DEFAULT_TIMEOUT_SECONDS = 60.0
DEFAULT_MEMORY_MIB = 2048
LEAST_MEMORY_MIB = 64
"""A worker's own modules and fonts take about 45 MiB. With less, every job would fail through no fault of its own."""
SIGNING_PASSWORD = "NEXTPDF_STREAM_SIGNING_PASSWORD"


def _check_folder(name: str, folder: str) -> None:
    if not os.path.isdir(folder):
        raise SettingsError(f"the templates folder {folder} does not exist or cannot be read; correct its path")


def _check_fonts(name: str, files: tuple[str, ...]) -> None:
    for file in files:
        from airflow_nextpdf_stream.render.fonts.fallbacks import font

        try:
            font(Path(file)).face  # noqa: B018
        except RenderError as error:
            raise SettingsError(str(error)) from None


def _check_memory(name: str, mib: int) -> None:
    if mib < LEAST_MEMORY_MIB:
        raise SettingsError(
            f"the memory limit of {mib} MiB is too low for a worker to start; raise {name} (--memory) to at least"
            f" {LEAST_MEMORY_MIB}, or leave it out"
        )


def _check_timeout(name: str, seconds: float) -> None:
    if not 0 < seconds < 10**9:
        raise SettingsError(f"{name} is {seconds}; it must be a number of seconds above zero")


class RenderSettings(msgspec.Struct, frozen=True, kw_only=True):
    """What every template of a run is loaded with. Paths are absolute."""

    templates: Annotated[
        str | None,
        Setting("The folder of your templates.", "DIR", check=_check_folder, is_path=True, in_task="templated"),
    ] = None
    fonts: Annotated[
        tuple[str, ...],
        Setting(
            "A font file for letters that the template's fonts lack.",
            "FILE",
            "--font",
            check=_check_fonts,
            repeated=True,
            is_path=True,
        ),
    ] = ()
    """They are tried in order, after the built-in ones."""
    sign: Annotated[
        str | None,
        Setting(
            f"Sign with this PKCS #12 file or pkcs11: URI. Its password is {SIGNING_PASSWORD}.",
            "KEY",
            is_path=True,
            is_secret=True,
        ),
    ] = None
    signing_password: str | None = None
    """This is the key's password or the token's PIN. If it is None, the environment's is used."""
    timestamp_url: Annotated[
        str | None, Setting("An RFC 3161 server, for a time stamp on each signature.", "URL", is_secret=True)
    ] = None

    def __post_init__(self) -> None:
        check_settings(self)
        if self.timestamp_url and not self.sign:
            raise SettingsError("a time stamp is part of a signature; give a key to sign with, or no timestamp_url")

    def __repr__(self) -> str:
        """Leave out the key and its password, so that neither reaches a log."""
        return f"RenderSettings(templates={self.templates!r}, fonts={self.fonts!r})"


class WorkerLimits(msgspec.Struct, frozen=True):
    workers: Annotated[
        int | None,
        Setting(
            "The most processes that render. Default: by the CPU and memory limits.",
            "N",
            check=at_least_one,
            in_preview=False,
        ),
    ] = None
    timeout: Annotated[
        float, Setting("The most seconds for one attempt at one document.", "SECONDS", check=_check_timeout)
    ] = DEFAULT_TIMEOUT_SECONDS
    memory_mib: Annotated[
        int, Setting("The most MiB for each worker. Only Linux enforces it.", "MIB", "--memory", check=_check_memory)
    ] = DEFAULT_MEMORY_MIB

    def __post_init__(self) -> None:
        check_settings(self)
