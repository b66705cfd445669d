"""Jinja for ``check`` and ``preview``. A template is compiled a second time for them, so a run's code has none of this.

The data notes what is read from its objects. This adds what they cannot see: the names at the top, which Jinja copies
into variables, the line that asks, and the few ways to use an object whole.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import jinja2
from jinja2.utils import missing

from airflow_nextpdf_stream.core.names import spellings
from airflow_nextpdf_stream.core.ports import RenderRequest
from airflow_nextpdf_stream.render.data.operations import COMPARISONS, member
from airflow_nextpdf_stream.render.data.watching import Watch, Watched, current_watch, read_whole
from airflow_nextpdf_stream.render.expressions import filters
from airflow_nextpdf_stream.render.stages import Stages, in_stages

_Result = TypeVar("_Result")
_Template = Callable[[RenderRequest], _Result | Stages[_Result]]

_COPYING = ("invoice", "invoice_totals", "party", "statement", "running_balance")
"""These give copies of the objects that they are applied to."""
_TAKING_ALL = ("tojson", "pprint", "join", "list", "first", "last", "sort", "unique", "select", "reject", "map")
"""These use the whole of an object that they are applied to. The first two also use all of a list's objects."""


def watchable(load: Callable[[], _Template[_Result]]) -> _Template[_Result]:
    """Load a template, and load it again if it comes to serve both jobs that are watched and jobs that are not."""
    loaded = {current_watch() is None: load()}

    def render(job: RenderRequest) -> _Result | Stages[_Result]:
        watch = current_watch()
        template = loaded.get(watch is None) or loaded.setdefault(watch is None, load())
        return template(job) if watch is None else _watched(template, job, watch)

    return render


def _watched(template: _Template[_Result], job: RenderRequest, watch: Watch) -> Stages[_Result]:
    with watch.at(""):
        return (yield from in_stages(template(job)))


def install(environment: jinja2.Environment) -> None:
    """Make an environment note what its templates read."""
    own = {"read_name": _read_name, "member": _member, "items_of": _taking_all(filters.items_of)}
    vars(environment).update(own, comparisons=COMPARISONS | {name: _looking_in(name) for name in ("in", "notin")})
    environment.filters.update({name: _copying(environment.filters[name]) for name in _COPYING})
    for name in _TAKING_ALL:
        environment.filters[name] = _taking_all(environment.filters[name], of_lists=name in _TAKING_ALL[:2])
    for name in ("dict", "namespace"):
        environment.globals[name] = _taking_all(environment.globals[name])


def _read_name(name: str, value: Any, place: str, is_set: bool | None) -> Any:
    """Note that a variable is evaluated, and return its value.

    ``is_set`` says whether the template may set it, and is None for a loop's item or a parameter.
    """
    if watch := current_watch():
        data = watch.data
        if value is missing:
            watch.place = "" if is_set else place
            data.note(name)
        elif is_set is not None:
            for spelling in (name,) if dict.__contains__(data, name) else spellings(name, data):
                if dict.__getitem__(data, spelling) is value:
                    data.level.read.add(spelling)
        watch.place = place
    return value


def _member(owner: Any, key: Any, path: str | None = None) -> Any:
    """An object whose key is worked out, as in ``rates[country]``, is a table: no job uses all of its rows."""
    if path is None and isinstance(owner, Watched) and owner.level.path:
        read_whole(owner)
    return member(owner, key, path)


def _looking_in(comparison: str) -> Callable[[Any, Any], bool]:
    def compare(item: Any, container: Any) -> bool:
        if isinstance(container, Watched) and isinstance(item, str):
            container.note(item)
        return COMPARISONS[comparison](item, container)

    return compare


def _taking_all(function: Any, *, of_lists: bool = False) -> Any:
    @wraps(function, updated=() if isinstance(function, type) else ("__dict__",))
    def apply(*arguments: Any, **named: Any) -> Any:
        for argument in arguments:
            if of_lists or isinstance(argument, Watched):
                read_whole(argument)
        return function(*arguments, **named)

    return apply


def _copying(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def apply(*arguments: Any, **named: Any) -> Any:
        if not (watch := current_watch()):
            return function(*arguments, **named)
        with watch.at(""):
            result = function(*arguments, **named)
        return watch.with_copies_watched(result, next((it.level for it in arguments if isinstance(it, Watched)), None))

    return apply
