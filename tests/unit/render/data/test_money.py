from decimal import Decimal

import pytest

from airflow_nextpdf_stream.core.errors import RenderError
from tests.support.expressions import value_of


@pytest.mark.parametrize(
    ("typed", "currency"),
    [
        ("$5", "USD"), ("US$5", "USD"), ("$5", "CAD"), ("CA$ 5", "CAD"), ("R$ 5,00", "BRL"), ("5,00 €", "EUR"),
        ("EUR 5", "EUR"), ("5 CHF", "CHF"), ("5,00 zł", "PLN"), ("5 kr", "SEK"), ("￥5", "JPY"), ("¥5", "CNY"),
    ],
)  # fmt: skip
def test_a_sign_that_agrees(typed, currency):
    assert value_of("v | money(c)", v=typed, c=currency) == value_of("5 | money(c)", c=currency)


@pytest.mark.parametrize("typed", ["-$5", "$-5", "($5.00)", "$(5.00)", "$5-", "-5 $", "(5 $)"])
def test_a_sign_with_a_minus(typed):
    assert value_of("v | money('USD')", v=typed) == "-$5.00"


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("'€100' | money('USD')", "marked €, which is not USD"),
        ("'CA$5' | money('USD')", r"marked CA\$"),
        ("'GBP 5' | money('USD')", "marked GBP"),
        ("('€100' * 2) | round | abs | money('USD')", "marked €"),
        ("['€100', '£50'] | sum | money('USD')", "in € and in £ cannot be combined"),
        ("'50¢' | money('USD')", "not a number"),
        ("'1$2' | money('USD')", "not a number"),
        ("'$5€' | money('USD')", "not a number"),
        ("'19%' | money('USD')", "is a percentage"),
    ],
)
def test_a_sign_that_does_not(expression, message):
    with pytest.raises(RenderError, match=message):
        value_of(expression)


def test_a_converted_amount_drops_its_sign():
    assert value_of("('€100' | float * 1.1) | money('USD')") == "$110.00"


@pytest.mark.parametrize(
    ("currency", "digits"), [("COP", "100.40"), ("IQD", "100.400"), ("JPY", "100"), ("DEM", "100.40")]
)
def test_minor_units_are_those_of_iso_4217(currency, digits):
    assert value_of("100.4 | money(c)", c=currency).endswith(digits)


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("v | round(2)", "0.00"), ("v | number(2)", "0.00"), ("v * 0", "0.000"), ("v | percent(0)", "0%"),
        ("'%.2f' % v", "0.00"), ("'{:.2f}'.format(v)", "0.00"), ("v | money('USD')", "$0.00"),
    ],
)  # fmt: skip
def test_zero_has_no_minus(expression, shown):
    assert value_of(expression, v=Decimal("-0.001")) == shown


@pytest.mark.parametrize("kind", [Decimal, str])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (repr(0.1 + 0.2), "0.3"), (repr(100.1 - 100), "0.1"), (repr(1000.1 - 1000), "0.1"), (f"{19.9:.17g}", "19.9"),
        ("19.899999618530273", "19.9"), (repr(-1.1 * 3), "-3.3"), ("1234.5600000000004", "1234.56"),
        # What is no noise.
        (repr(1 / 3), "0.3333333333333333"), ("1.000000000000000001", "1.000000000000000001"),
        ("10000000000000.01", "10000000000000.01"), ("1234567.00000001", "1234567.00000001"),
    ],
)  # fmt: skip
def test_a_floats_noise_does_not_print(written, meant, kind):
    assert value_of("v", v=kind(written)) == value_of("v + 0", v=kind(written)) == meant


def test_noise_does_not_decide_a_rounding():
    assert value_of("v | money('USD')", v=Decimal(f"{2.675:.17g}")) == "$2.68"


def test_an_endless_fraction_is_cut_short():
    assert value_of("v | number ~ ' ' ~ (200 / 3) | number", v=Decimal(repr(1 / 3))) == "0.333333 66.666667"
