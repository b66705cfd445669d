"""What the two ReportLab invoices share: fonts, sums and formats, set up once a process."""

from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from io import BytesIO
from pathlib import Path

import pymupdf_fonts
from babel import Locale, dates, numbers
from reportlab import rl_config
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

FOLDER = Path(__file__).parent
REGULAR, BOLD = "InvoiceSans", "InvoiceSans-Bold"
HEADINGS = ("Description", "Quantity", "Price", "Amount")

rl_config.useA85 = 0
registerFont(TTFont(REGULAR, BytesIO(pymupdf_fonts.myfont("notos")), asciiReadable=False))
registerFont(TTFont(BOLD, BytesIO(pymupdf_fonts.myfont("notosbo")), asciiReadable=False))


def figures(data, locale):
    """The table's rows and the totals, as text."""
    money, unit = _money_format(locale, data["currency"])
    rows, net = [], Decimal(0)
    for line in data["lines"]:
        quantity, price = Decimal(line["quantity"]), Decimal(line["price"])
        amount = (quantity * price).quantize(unit, ROUND_HALF_UP)
        net += amount
        rows.append((line["description"], _number(quantity, locale), money(price), money(amount)))
    rate = Decimal(data.get("taxRate", 0))
    tax = (net * rate).quantize(unit, ROUND_HALF_UP)
    return rows, [("Subtotal", money(net)), (f"Tax {rate:.0%}", money(tax)), ("Total", money(net + tax))]


@cache
def day(text, locale):
    return dates.format_date(date.fromisoformat(text), locale=Locale.parse(locale, sep="-"))


@cache
def _number(value, locale):
    return numbers.format_decimal(value, locale=Locale.parse(locale, sep="-"))


@cache
def _money_format(name, currency):
    """Ask Babel once for the symbols: it takes ten times as long for each amount as a format string does."""
    locale = Locale.parse(name, sep="-")
    digits = numbers.get_currency_precision(currency)
    marks = str.maketrans({",": numbers.get_group_symbol(locale), ".": numbers.get_decimal_symbol(locale)})
    one = f"{1:.{digits}f}".translate(marks)
    positive, negative = (numbers.format_currency(sign, currency, locale=locale).split(one) for sign in (1, -1))

    def money(amount):
        return f"{abs(amount):,.{digits}f}".translate(marks).join(negative if amount < 0 else positive)

    return money, Decimal(10) ** -digits
