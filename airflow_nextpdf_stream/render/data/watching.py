"""Noting which fields of a job are read, for ``check`` and ``preview``. A run's data is plain, and none of this runs.

The job is given a copy of its data in which each object is a ``Watched``. So whatever reads a field is seen: a
template of any kind, a filter or a finishing step.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any, Self

from airflow_nextpdf_stream.core.field_use import FieldUse, Path
from airflow_nextpdf_stream.core.names import folded, spellings

_LONGEST_NAME = 100
_NESTING = (dict, list)

_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)
current_watch = _current.get


class _Level:
    """What is known of all the objects at one path, such as the lines of an invoice."""

    def __init__(self, path: Path, watch: "Watch") -> None:
        self.path, self.watch = path, watch
        self.given: set[str] = set()
        self.read: set[str] = set()
        self.below: dict[str, _Level] = {}
        self.is_declared = False

    def child(self, name: str) -> "_Level":
        return self.below.get(name) or self.below.setdefault(name, _Level((*self.path, name), self.watch))

    def walk(self) -> None:
        """A filter that has said which fields it knows only passes over the others."""
        if self.watch.place or not self.is_declared:
            self.read_all()

    def read_all(self, *, deep: bool = False) -> None:
        self.read |= self.given
        if not self.path:
            self.watch.unknown = self.watch.unknown or "the template takes all of the data at once"
        for level in self.below.values() if deep or not self.path else ():
            level.read_all(deep=True)


class Watched(dict[Any, Any]):
    """An object of the data. Walking its names alone is no use of them: finding a name's spelling does that."""

    __slots__ = ("level",)
    level: _Level

    def declare(self, names: frozenset[str]) -> None:
        """Say that a filter knows these fields of the object. It uses those that are there, and none need be."""
        self.level.is_declared = True
        self.level.watch.declared.setdefault((self.level, tuple(dict.keys(self))), set()).add(names)

    def note(self, name: Any) -> bool:
        """Note that a name is asked for, and say whether the object has it."""
        if dict.__contains__(self, name):
            self.level.read.add(name)
            return True
        if isinstance(name, str):
            self.level.watch.note_missing(self, name)
        return False

    __contains__ = note

    def __getitem__(self, name: Any) -> Any:
        self.note(name)
        return dict.__getitem__(self, name)

    def get(self, name: Any, default: Any = None) -> Any:
        self.note(name)
        return dict.get(self, name, default)

    def pop(self, name: Any, *default: Any) -> Any:
        self.note(name)
        return dict.pop(self, name, *default)

    def setdefault(self, name: Any, default: Any = None) -> Any:
        self.note(name)
        return dict.setdefault(self, name, default)

    def items(self) -> Any:
        self.level.walk()
        return dict.items(self)

    def values(self) -> Any:
        self.level.walk()
        return dict.values(self)

    def keys(self) -> Any:
        # Our own code compares an object's names with those that it knows.
        if self.level.watch.place:
            self.level.read_all()
        return dict.keys(self)

    def __repr__(self) -> str:
        self.level.read_all()
        return dict.__repr__(self)

    def copy(self) -> Self:
        return self | {}

    def __or__(self, other: Any) -> Self:
        merged = type(self)(dict.items(self))
        merged.update(other)
        merged.level = self.level
        return merged

    def __reduce__(self) -> tuple[Any, ...]:
        self.level.read_all()
        return dict, (list(dict.items(self)),)


class _WatchedInCode(Watched):
    """An object as a Python template gets it, where ``**data`` and ``dict(data)`` hand every field on."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        self.level.read_all()
        return dict.__iter__(self)


class Watch:
    """The notes on one job.

    :param shared: Columns of grouped rows, which are fields of both the document and its lines.
    """

    def __init__(self, data: dict[str, Any], shared: Iterable[str] = ()) -> None:
        self.place = ""
        """The user's file and line that is being worked out. What is asked for with none is an optional field."""
        self.unknown = ""
        self.declared: dict[tuple[_Level, tuple[str, ...]], set[frozenset[str]]] = {}
        self._plain, self._shared, self._is_exact = data, shared, False
        self._root = _Level((), self)
        self._missing: dict[Path, str] = {}
        self.data: Watched = _watched(data, self._root, Watched)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        before, self.place = self.place, place
        try:
            yield
        finally:
            self.place = before

    def for_code(self, data: dict[str, Any]) -> Any:
        """Return the data for a Python template, which finds a field only by its very name."""
        self._is_exact = True
        return _watched(data, self._root, _WatchedInCode)

    def note_missing(self, owner: Watched, name: str) -> None:
        path = (*owner.level.path, name)
        if path in self._missing and (self._missing[path] or not self.place):
            return
        if self._is_exact or not spellings(name, filter(_is_text, dict.keys(owner))):
            self._missing[path] = self.place

    def with_copies_watched(self, value: Any, level: _Level | None, name: str = "") -> Any:
        """Return a filter's result, in which a copy of one of the data's objects counts as that object.

        An invoice's lines are such copies, and a template may print fields of theirs that the filter does not know.
        """
        if type(value) is list:
            return [self.with_copies_watched(item, None, name) if type(item) in _NESTING else item for item in value]
        if type(value) is not dict:
            return value
        if level is None:
            origins = [origin for origin, names in self.declared if names and all(map(value.__contains__, names))]
            wanted = folded(name)
            level = max(origins, key=lambda it: folded("".join(it.path[-1:])) == wanted, default=None)
        copy = Watched(value) if level else dict(value)
        for key, item in value.items():
            if type(item) in _NESTING:
                copy[key] = self.with_copies_watched(item, None, str(key))
        if level and isinstance(copy, Watched):
            copy.level = level
        return copy

    def result(self) -> FieldUse:
        optional: set[Path] = set()
        for (level, names), lists in self.declared.items():
            for known in lists:
                present, lacking = _sorted_out(level.path, names, known)
                level.read.update(present)
                optional |= lacking
        given, used = self._given_and_used()
        unused = frozenset(map(_cut, given - used))
        # In `rates[country]` the name is a value of the data, which is neither the template's nor fit for a log.
        missing = {
            _cut(path): place
            for path, place in self._missing.items()
            if path not in optional and not (place and folded(path[-1]) in self._values)
        }
        optional.update(path for path, place in missing.items() if not place)
        owners = {path[:-1] for path in unused}
        return FieldUse(
            frozenset(map(_cut, given)),
            unused,
            frozenset((path, place) for path, place in missing.items() if place),
            frozenset(path for path in optional if path[:-1] in owners) if owners else frozenset(),
            self.unknown,
        )

    def _given_and_used(self) -> tuple[set[Path], set[Path]]:
        given: set[Path] = set()
        used: set[Path] = set()
        levels = [self._root]
        for level in levels:
            levels += level.below.values()
            read, present = set(map(folded, filter(_is_text, level.read))), set(map(folded, level.given))
            for name in level.given:
                path = (*level.path, name)
                head, dot, _ = name.partition(".")
                if dot and folded(head) in present:  # A dotted column is also at its path, and is judged there.
                    path = (*level.path, *(step for step in name.split(".") if not step.isdigit()))
                else:
                    given.add(path)
                if name in level.read or (not self._is_exact and folded(name) in read):
                    used.update(path[:end] for end in range(1, len(path) + 1))
        for column in self._shared:
            own = tuple(column.split(".")) if (column,) not in given else (column,)
            places = given & {own, *((*level.path, *own) for level in self._root.below.values())}
            if not used.isdisjoint(places):
                used.update(path[:end] for path in places for end in range(1, len(path) + 1))
        return given, used

    @cached_property
    def _values(self) -> set[str]:
        values: set[str] = set()
        waiting: list[Any] = [self._plain]
        for value in waiting:
            if isinstance(value, (dict, list)):
                waiting += value.values() if isinstance(value, dict) else value
            elif not isinstance(value, str) or len(value) < 4 * _LONGEST_NAME:
                values.add(folded(str(value)))
        return values


def read_whole(value: Any) -> None:
    """Note that all that is in a value has been used."""
    if isinstance(value, Watched):
        value.level.read_all(deep=True)
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            read_whole(item)


def _watched(value: Any, level: _Level, kind: type[Watched]) -> Any:
    if isinstance(value, list):
        return [_watched(item, level, kind) if isinstance(item, (dict, list)) else item for item in value]
    copy = kind(dict.items(value))
    copy.level = level
    level.given.update(dict.keys(value))
    for name, item in dict.items(value):
        if isinstance(item, (dict, list)):
            copy[name] = _watched(item, level.child(name), kind)
    return copy


@lru_cache(maxsize=256)
def _sorted_out(path: Path, names: tuple[str, ...], known: frozenset[str]) -> tuple[list[str], frozenset[Path]]:
    """Return those of an object's names that are known, and the paths of the known ones that it lacks."""
    present, wanted = set(map(folded, names)), set(map(folded, known))
    lacking = frozenset((*path, name) for name in known if folded(name) not in present)
    return [name for name in names if folded(name) in wanted], lacking


def _is_text(name: object) -> bool:
    return isinstance(name, str)


def _cut(path: Path) -> Path:
    return path if max(map(len, path)) <= _LONGEST_NAME else tuple(name[:_LONGEST_NAME] for name in path)
