"""A spreadsheet's cell gives what the same JSON value gives, through every filter and test."""

import random
import re
from decimal import Decimal

import pytest

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render import expressions
from tests.support.expressions import ENVIRONMENT, value_of
from tests.support.rendering import job

_rng = random.Random(1)
VALUES = [None, True, False, *range(-2, 9), *(Decimal(_rng.randrange(-2000, 12000)).scaleb(-2) for _ in range(6))]
CASES = [
    (a, _rng.choice(VALUES), _rng.choices(_rng.choice([VALUES[1:3], VALUES[3:]]), k=_rng.randrange(5)))
    for a in VALUES * 2
]
FILTER_USES = (
    "a | F", "a | F(b)", "'one two three' | F(a)", "'one two three' | F(a, b)", "list | F", "list | F(a)",
    "rows | F('n')", "rows | F(attribute='n')", "rows | F('n', '>', a)", "{'x': a, 'y': b} | F",
)  # fmt: skip
TEST_USES = ("a is T", "a is T(b)", "a is T(list)", "list | select('T')", "rows | rejectattr('n', 'T', a) | length")
OPERATIONS = (
    "a and b", "a or b", "not a", "1 if a else 2", "a == b", "a < b", "a in list", "a in range(5)", "list[a]",
    "list[:a]", "a[:1]", "range(a) | list", "{1: 'x', true: 'x', 2: 'y'}[a]", "{'2': 'y'}[a]", "'%s %5.1f' % (a, b)",
    "'%d' | format(a)", "'{} {:,.1f}'.format(a, b)", "a.upper()", "a ~ b", "'-' * a", "a | default('x', true)",
    "{'x': a, 'y': b} | dictsort(by='value')", "rows | groupby('n') | map(attribute='list') | map('length')",
)  # fmt: skip
# These write a value with its type, for a program to read.
TYPED = ("tojson", "pprint")
PYTHONS_WORDS = re.compile(r"Error|Decimal|NoneType|' object|operand|argument of")


def as_cell(value):
    return value if value is None else str(value).lower()


def outcome(template, a, b, others):
    data = {"a": a, "b": b, "list": others, "rows": [{"n": other} for other in others]}
    try:
        return expressions.render(template, job("t", data=data))
    except RenderError as error:
        assert not PYTHONS_WORDS.search(str(error))  # noqa: PT017
        return "refused"


def check(uses):
    for use in uses:
        template = ENVIRONMENT.from_string(f"{{{{ {use} }}}}")
        for a, b, others in CASES:
            from_cells = outcome(template, as_cell(a), as_cell(b), list(map(as_cell, others)))
            assert from_cells == outcome(template, a, b, others), f"{use} with {a}, {b}, {others}"


@pytest.mark.parametrize("name", sorted(ENVIRONMENT.filters.keys() - TYPED))
def test_each_filter(name):
    check(use.replace("F", name) for use in FILTER_USES if name != "date" or "'n'" not in use)


@pytest.mark.parametrize("name", sorted(filter(str.isidentifier, ENVIRONMENT.tests.keys() - {"test"})))  # Of names.
def test_each_test(name):
    check(use.replace("T", name) for use in TEST_USES)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation(operation):
    check([operation])


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("items | selectattr('billable') | sum('price')", "10"),
        ("items | rejectattr('billable') | sum('price')", "5"),
        ("['0', 'No', '7', '0%', '$0.00'] | select | join", "7"),
        ("'some' if items | selectattr('price', '>', 99) else 'none'", "none"),
        ("paid and 'PAID' or 'DUE'", "DUE"),
        ("paid or 'DUE'", "DUE"),
        ("'odd' if n is odd", "odd"),
        ("n is divisibleby(7) and n is number and n is not string", "true"),
        ("'007' is string and '007' is not number", "true"),
        ("'WAHR' == true and 'N' == false and paid is false", "true"),
        ("'19.90' == '19,9'", "true"),
        ("'EUR 10' == 'USD 10'", "false"),
        ("'%.2f' | format('2.665')", "2.67"),
        ("'{:,.2f}'.format('1234.565')", "1,234.57"),
        ("'%05d' % n", "00007"),
        ("['10', '9', '9.0'] | unique | sort | join(' ')", "9 10"),
        ("['3 July 2026', '1 August 2026'] | max", "1 August 2026"),
        ("['31.07.2026 9:00', '31.07.2026 10:00'] | max", "31.07.2026 10:00"),
        ("'No' is given and '0' is given and '' is not given and gone is not given", "true"),
    ],
)
def test_the_value(expression, shown):
    items = [{"billable": "TRUE", "price": "10"}, {"billable": "FALSE", "price": "5"}]
    assert value_of(expression, paid="FALSE", n="7", items=items) == shown


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("gone | selectattr('a') | sum('n')", "'gone' is missing"),
        ("gone | map(attribute='n') | sum", "'gone' is missing"),
        ("'2.5' is odd", "is not a whole number"),
        ("5 % 0", "division by zero"),
        ("[1] | round(1, 'up')", "the filter 'round' cannot take these values"),
        ("'2026-07-03'.strftime('%Y')", "has no method 'strftime'"),
        ("'%d %d' % 1", "does not fit its values"),
        ("empty | required", "the field 'empty' is empty"),
    ],
)
def test_the_message(expression, message):
    with pytest.raises(RenderError, match=message):
        value_of(expression, empty=None, exact=Decimal(1))
