"""Each peer's renderer. A maker does all that can be done once a process, and returns ``render(data, locale)``."""

import sys
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from importlib import import_module

import msgspec

from tests.benchmarks.workloads import TEMPLATES

FONT_FILES = {"regular.ttf": "notos", "bold.ttf": "notosbo"}


def _reportlab(name):
    sys.path.append(str(TEMPLATES))
    return import_module(name).render


def _write_fonts(folder):
    import pymupdf_fonts

    for file, code in FONT_FILES.items():
        (folder / file).write_bytes(pymupdf_fonts.myfont(code))


def sealed(scratch):
    _write_fonts(scratch)
    return import_module("tests.benchmarks.peers.sealed").maker(scratch)


def canvas(scratch):
    return _reportlab("canvas_invoice")


def platypus(scratch):
    return _reportlab("platypus_invoice")


def typst(scratch):
    from typst import Compiler, Fonts

    _write_fonts(scratch)
    fonts = Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=[scratch])
    compiler = Compiler(TEMPLATES / "typst_invoice.typ", root=TEMPLATES, font_paths=fonts)
    encode = msgspec.json.Encoder(decimal_format="number").encode
    return lambda data, locale: compiler.compile(sys_inputs={"data": encode(data).decode(), "locale": locale})


def weasyprint(scratch):
    from weasyprint import CSS, HTML
    from weasyprint.text.fonts import FontConfiguration

    _write_fonts(scratch)
    fonts, pictures = FontConfiguration(), {}
    faces = """
        @font-face { font-family: "Invoice Sans"; src: url(regular.ttf) }
        @font-face { font-family: "Invoice Sans"; src: url(bold.ttf); font-weight: bold }
        html { font-family: "Invoice Sans" }
    """
    options = {"stylesheets": [CSS(string=faces, base_url=scratch, font_config=fonts)], "cache": pictures}
    template = _jinja().get_template("html_invoice.html")

    def render(data, locale):
        html = HTML(string=template.render(data, locale=locale), base_url=TEMPLATES)
        return html.write_pdf(font_config=fonts, **options)

    return render


def _jinja():
    """The filters that the HTML invoice uses, on Babel."""
    from babel import dates, numbers
    from jinja2 import Environment, FileSystemLoader, pass_context

    def localised(function):
        return pass_context(lambda context, *values: function(*values, locale=context["locale"].replace("-", "_")))

    def invoice_totals(lines, currency, rate):
        unit = Decimal(10) ** -numbers.get_currency_precision(currency)
        for line in lines:
            line["amount"] = (Decimal(line["quantity"]) * Decimal(line["price"])).quantize(unit, ROUND_HALF_UP)
        net = sum(line["amount"] for line in lines)
        tax = (net * rate).quantize(unit, ROUND_HALF_UP)
        return {"lines": lines, "subtotal": net, "taxes": [{"rate": rate, "amount": tax}], "total": net + tax}

    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True)
    environment.filters |= {
        "money": localised(numbers.format_currency),
        "number": localised(numbers.format_decimal),
        "percent": localised(numbers.format_percent),
        "date": localised(lambda text, locale: dates.format_date(date.fromisoformat(text[:10]), locale=locale)),
        "invoice_totals": invoice_totals,
    }
    return environment


MAKERS = {maker.__name__: maker for maker in (canvas, platypus, typst, weasyprint, sealed)}
