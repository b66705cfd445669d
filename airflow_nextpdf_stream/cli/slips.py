"""Finds the slips in a command line that Click would take without a word."""

import re
from collections.abc import Iterator, Sequence

import click

_LIKE_AN_OPTION = re.compile(r"--|-[A-Za-z]|--[A-Za-z][\w-]*(?:=.*)?", re.DOTALL).fullmatch
_NOT_TOGETHER = ("--json", "--csv")


def checked(ctx: click.Context, arguments: Sequence[str]) -> list[str]:
    """Returns the arguments as Click is to read them. No message quotes a value, since it may be a password."""
    known = (it for it in ctx.command.get_params(ctx) if isinstance(it, click.Option))
    options = {flag: option for option in known for flag in option.opts}
    result: list[str] = []
    words = iter(arguments)
    for word in words:
        flag, value = _split(word)
        if word == "--":
            result += [word, *words]
        elif (option := options.get(flag)) is None or option.is_flag:
            result.append(word)
        else:
            result += [flag, _next_value(ctx, flag, words, options) if value is None else value]
    if all(flag in options and flag in arguments for flag in _NOT_TOGETHER):
        ctx.fail(f"Give either {' or '.join(_NOT_TOGETHER)}, not both.")
    return result


def _split(word: str) -> tuple[str, str | None]:
    """Returns the flag, and the value that is joined to it, as in ``--out=a``, ``-o=a`` and ``-oa``."""
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        return flag, value if equals else None
    return word[:2], word[2:].removeprefix("=") if word[2:] else None


def _next_value(ctx: click.Context, flag: str, words: Iterator[str], options: dict[str, click.Option]) -> str:
    """A variable that is empty and has no quotes leaves no word, so the next option would become the value."""
    if (word := next(words, None)) is None:
        ctx.fail(f"The value of {flag} is missing.")
    if _LIKE_AN_OPTION(word) or ((short := options.get(word[:2])) and not short.is_flag):
        ctx.fail(
            f"The value of {flag} is missing, since an option follows it. If that is the value, write {flag}=VALUE."
        )
    return word
