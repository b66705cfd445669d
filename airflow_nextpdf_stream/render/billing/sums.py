"""The sums of invoices and statements, as filters that any template can use."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.data.amounts import EXACT, Number, minor_unit, to_number
from airflow_nextpdf_stream.render.data.fields import Absent, BadValueError, field, shown
from airflow_nextpdf_stream.render.data.operations import to_text

_NO_AMOUNT = (type(None), bool)


def invoice_totals(lines: Any, currency: Any, tax_rate: Any = None) -> dict[str, Any]:
    """Round each line half up to the currency's minor unit, then tax once per rate."""
    unit = minor_unit(to_text(currency))
    default_rate = _rate(tax_rate)
    add, multiply, quantize = EXACT.add, EXACT.multiply, EXACT.quantize
    zero = quantize(0, unit)
    if lines is None:
        # What SQL gives for an aggregate over no rows. An invoice for nothing would take the real one's key.
        raise RenderError("the field 'lines' is null; give the invoice's lines, or [] if it is meant to have none")
    bases: dict[Number | None, Decimal] = {}
    priced = []
    for index, line in enumerate(_records(lines, "lines")):
        quantity, price = line.get("quantity"), line.get("price")
        if type(quantity) in _NO_AMOUNT or type(price) in _NO_AMOUNT:
            quantity, price = (_required(line, name, f"lines[{index}]") for name in ("quantity", "price"))
        amount = quantize(multiply(to_number(quantity), to_number(price)), unit)
        # Three fields are the description, the quantity and the price, and most lines have no more.
        rate = default_rate if len(line) == 3 and "description" in line else _rate(field(line, "taxRate"), default_rate)
        bases[rate] = add(bases.get(rate, zero), amount)
        priced.append({**line, "amount": amount, "taxRate": rate})
    subtotal = total = zero
    taxes = []
    for rate, base in sorted(bases.items(), key=lambda item: item[0] or 0):
        subtotal = add(subtotal, base)
        if rate is not None:
            tax = quantize(multiply(base, rate), unit)
            taxes.append({"rate": rate, "base": base, "amount": tax})
            total = add(total, tax)
    total = add(total, subtotal)
    return {"lines": priced, "subtotal": subtotal, "taxes": taxes, "total": total, "mixedRates": len(bases) > 1}


def running_balance(entries: Any, currency: Any, opening: Any = None) -> dict[str, Any]:
    """Give each entry the balance after it. Amounts are rounded as they are printed, so that the page adds up."""
    unit = minor_unit(to_text(currency))
    balance = start = EXACT.quantize(to_number(opening or 0), unit)
    added = deducted = EXACT.quantize(0, unit)
    rows = []
    for index, entry in enumerate(_records(entries, "entries")):
        amount = EXACT.quantize(to_number(_required(entry, "amount", f"entries[{index}]")), unit)
        balance = EXACT.add(balance, amount)
        if amount < 0:
            deducted = EXACT.add(deducted, amount)
        else:
            added = EXACT.add(added, amount)
        rows.append({**entry, "amount": amount, "balance": balance})
    return {"entries": rows, "opening": start, "added": added, "deducted": deducted, "closing": balance}


def _records(items: Any, name: str) -> Any:
    if isinstance(items, Absent):
        items.fail()
    if items is None:
        return ()
    if not isinstance(items, (list, tuple)) or not all(issubclass(kind, Mapping) for kind in set(map(type, items))):
        raise RenderError(f"{name} must be a list of objects")
    return items


def _required(record: Mapping[str, Any], name: str, path: str) -> Any:
    value = field(record, name, f"{path}.{name}")
    if value is None:
        raise RenderError(f"the field '{path}.{name}' is empty; it needs a number")
    if isinstance(value, bool):
        raise RenderError(f"the field '{path}.{name}' is {str(value).lower()}; it needs a number")
    return value


def _rate(value: Any, default: Number | None = None) -> Number | None:
    if value is None or isinstance(value, Absent) or value == "":
        return default
    rate = to_number(value)
    if not 0 <= rate < 1:
        raise BadValueError(f"the tax rate {shown(value)} is not a fraction", value, "write 19% as 0.19 or '19%'")
    return rate
