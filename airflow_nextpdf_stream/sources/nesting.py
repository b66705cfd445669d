"""Columns such as ``customer.name`` and ``lines.1.price``, as the objects and lists that they spell."""

import re
from typing import Any

from airflow_nextpdf_stream.core.names import folded

# Not "No. of items", "Inv." or "03.07.2026". At most eight levels.
is_path = re.compile(r"(?!\d+\.)[^.]*[^.\s](?:\.[^.\s][^.]*){1,7}").fullmatch
_POSITION = re.compile(r"[0-9]{1,9}").fullmatch


class _Branch(dict[str, Any]):
    """An object that the columns spell, as opposed to one that a cell holds."""

    def __init__(self) -> None:
        self.spellings: dict[str, str] = {}


def nested(row: dict[str, Any]) -> dict[str, Any]:
    """The row, with each dotted column also at its path. What is there already stays, unless a cell has a value."""
    if "." not in "".join(row):
        return row
    tree = _Branch()
    for name, value in row.items():
        if is_path(name):
            _plant(tree, name.split("."), value)
    return _merged(row, tree) if tree else row


def _plant(branch: _Branch, path: list[str], value: Any) -> None:
    for name in path[:-1]:
        branch = branch.setdefault(branch.spellings.setdefault(folded(name), name), _Branch())
        if not isinstance(branch, _Branch):
            return
    branch[path[-1]] = value


def _merged(known: dict[str, Any], branch: _Branch) -> dict[str, Any]:
    merged = dict(known)
    spellings = {folded(name): name for name in known}
    for name, value in branch.items():
        own = name if name in known else spellings.get(folded(name), name)
        old = known.get(own)
        if not isinstance(value, _Branch):
            merged[own] = old if value is None else value
        elif all(map(_POSITION, value)):
            items = _merged({}, value)
            # A sheet has columns for its longest list, so a shorter one leaves some empty.
            filled = [items[position] for position in sorted(items, key=int) if not _is_empty(items[position])]
            if old is None or (filled and isinstance(old, list)):
                merged[own] = filled
        elif old is None or isinstance(old, dict):
            merged[own] = _merged(old or {}, value)
    return merged


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_empty, value.values()))
    return value is None or value == [] or (isinstance(value, str) and not value.strip())
