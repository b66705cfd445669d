"""The ``license`` commands, for those who offer this as a service."""

import os
from pathlib import Path

from click import option

from airflow_nextpdf_stream.cli.console import say
from airflow_nextpdf_stream.cli.options import PATH
from airflow_nextpdf_stream.core.clock import parse_moment
from airflow_nextpdf_stream.core.errors import SettingsError

_private_key_option = option("--private-key", type=PATH, required=True, metavar="FILE", help="The key's PEM file.")


@_private_key_option
@option("--public-key", type=PATH, required=True, metavar="FILE", help="The key's PEM file.")
def keygen(private_key: Path, public_key: Path) -> None:
    """Make a pair of keys. Keep the private one; deployments get the public one."""
    from airflow_nextpdf_stream.licensing import generate_keys

    for path in (private_key, public_key):
        if path.exists():
            raise SettingsError(f"{path} exists, and licences may depend on it; choose another name")
    for path, pem, mode in zip((private_key, public_key), generate_keys(), (0o600, 0o644), strict=True):
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
                file.write(pem)
        except OSError as error:
            raise SettingsError(f"cannot create {path}: {error.strerror}") from None


@_private_key_option
@option("--to", required=True, metavar="NAME", help="The licensee.")
@option("--expires", required=True, metavar="DATE", help="Like 2027-07-01, in UTC unless it has an offset.")
@option("--evaluation", is_flag=True, help="Put a watermark on the licensee's documents.")
def issue(private_key: Path, to: str, expires: str, evaluation: bool) -> None:
    """Print a licence."""
    from airflow_nextpdf_stream.licensing import issue_license

    try:
        key = private_key.read_bytes()
    except OSError as error:
        raise SettingsError(f"cannot read {private_key}: {error.strerror}") from None
    say(issue_license(key, to, parse_moment(expires), evaluation=evaluation))
