"""The filters that templates get: the product's own, and those of Jinja that would misread exported data."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import reduce, wraps
from typing import Any

from jinja2 import Environment, pass_eval_context
from jinja2.filters import FILTERS, sync_do_join
from jinja2.nodes import EvalContext

from airflow_nextpdf_stream.render.billing import payment, sums
from airflow_nextpdf_stream.render.data import amounts, dates
from airflow_nextpdf_stream.render.data.amounts import EXACT, Number, to_number
from airflow_nextpdf_stream.render.data.fields import Absent, field
from airflow_nextpdf_stream.render.data.operations import ARITHMETIC, COMPARISONS, comparable, to_text

# Jinja's own would print null as "None". The number is how many arguments Jinja passes ahead of the value.
_TEXT_FILTERS = {
    "capitalize": 0, "center": 0, "e": 0, "escape": 0, "forceescape": 0, "indent": 0, "lower": 0, "replace": 1,
    "safe": 0, "string": 0, "striptags": 0, "title": 0, "trim": 0, "truncate": 1, "upper": 0, "wordwrap": 1,
}  # fmt: skip
_COMPARISON_TESTS = {
    "eq": ("==", "eq", "equalto"), "ne": ("!=", "ne"), "lt": ("<", "lt", "lessthan"), "lteq": ("<=", "le"),
    "gt": (">", "gt", "greaterthan"), "gteq": (">=", "ge"), "in": ("in",),
}  # fmt: skip


def install(environment: Environment) -> None:
    environment.filters.update({name: _on_text(FILTERS[name], ahead) for name, ahead in _TEXT_FILTERS.items()})
    environment.filters.update(
        money=amounts.money,
        number=amounts.number,
        percent=amounts.percent,
        date=dates.write_date,
        add_days=dates.add_days,
        invoice_totals=sums.invoice_totals,
        running_balance=sums.running_balance,
        sepa_payment=payment.sepa_payment,
        abs=lambda value: EXACT.abs(to_number(value)),
        d=_default,
        default=_default,
        float=_converter(to_number),
        int=_converter(lambda value: int(to_number(value))),
        join=_join,
        max=lambda items, case_sensitive=False, attribute=None: _first(_sort(items, True, case_sensitive, attribute)),
        min=lambda items, case_sensitive=False, attribute=None: _first(_sort(items, False, case_sensitive, attribute)),
        round=_round,
        sort=_sort,
        sum=_sum,
    )
    environment.tests.update({name: COMPARISONS[kind] for kind, names in _COMPARISON_TESTS.items() for name in names})
    # The same job must give the same bytes.
    del environment.filters["random"], environment.globals["lipsum"]


def _on_text(original: Callable[..., Any], ahead: int) -> Callable[..., Any]:
    @wraps(original)
    def apply(*args: Any, **kwargs: Any) -> Any:
        return original(*args[:ahead], to_text(args[ahead]), *args[ahead + 1 :], **kwargs)

    return apply


def _is_empty(value: Any) -> bool:
    return value is None or isinstance(value, Absent)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if _is_empty(value) or (boolean and not value) else value


def _converter(convert: Callable[[Any], Number]) -> Callable[..., Any]:
    """Jinja's ``int`` and ``float`` turn whatever they cannot read into 0."""
    return lambda value, default=None: default if default is not None and _is_empty(value) else convert(value)


def _pick(items: Iterable[Any] | None, attribute: str | int | None) -> list[Any]:
    if attribute is None:
        return list(items) if items is not None else []
    names = [int(name) if name.isdigit() else name for name in str(attribute).split(".")]
    return [reduce(field, names, item) for item in _pick(items, None)]


@pass_eval_context
def _join(context: EvalContext, items: Any, d: str = "", attribute: str | int | None = None) -> str:
    picked = [items] if isinstance(items, str) else _pick(items, attribute)
    return sync_do_join(context, [to_text(item) for item in picked if item is not None], d)


def _round(value: Any, precision: int = 0, method: str = "common") -> Decimal | None:
    rounding = {"common": "ROUND_HALF_UP", "ceil": "ROUND_CEILING", "floor": "ROUND_FLOOR"}[method]
    return (
        None if value is None else Decimal(to_number(value)).quantize(Decimal((0, (1,), -precision)), rounding, EXACT)
    )


def _sum(items: Any, attribute: str | int | None = None, start: Any = 0) -> Any:
    return reduce(ARITHMETIC["+"], [item for item in _pick(items, attribute) if item is not None], start)


def _sort(items: Any, reverse: bool = False, case_sensitive: bool = False, attribute: str | int | None = None) -> Any:
    """Nulls come last in either direction."""
    ordered = _pick(items, None)
    for name in reversed(attribute.split(",") if isinstance(attribute, str) else [attribute]):
        pairs = list(zip(_pick(ordered, name), ordered, strict=True))
        filled = [pair for pair in pairs if pair[0] is not None]
        keys = comparable([key for key, _ in filled])
        keys = [key.lower() if isinstance(key, str) and not case_sensitive else key for key in keys]
        ordered = [filled[index][1] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)]
        ordered += [item for key, item in pairs if key is None]
    return ordered


def _first(items: list[Any]) -> Any:
    return items[0] if items else Absent("there is no least or greatest item of an empty list")
