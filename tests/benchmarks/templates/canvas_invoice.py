"""The invoice drawn straight on a ReportLab canvas: one text object and one path a page, and cached word widths."""

from functools import lru_cache

from invoice_parts import BOLD, FOLDER, HEADINGS, REGULAR, day, figures
from reportlab.lib.pagesizes import A4
from reportlab.pdfbase.pdfmetrics import getFont
from reportlab.pdfgen.canvas import Canvas

LEFT, RIGHT, TOP, BOTTOM = 50, 545, 792, 60
FIRST_TABLE_TOP = 630
COLUMN_ENDS = (360, 450, RIGHT - 4)
DESCRIPTION_WIDTH = 250
SIZE, LEADING, PADDING, HEADING = 9, 12, 8, 20


def render(data, locale):
    rows, totals = figures(data, locale)
    notes = _wrap(data.get("notes", ""), RIGHT - LEFT)
    pages = _paginate(rows, closing=16 * len(totals) + LEADING * len(notes) + 20)
    canvas = Canvas(None, pagesize=A4, invariant=True, initialFontName=REGULAR)
    canvas.setTitle(f"Invoice {data['number']}")
    for number, page in enumerate(pages, 1):
        text = canvas.beginText()
        if number == 1:
            _draw_top(canvas, text, data, locale)
        y = _draw_table(canvas, text, page, FIRST_TABLE_TOP if number == 1 else TOP)
        if number == len(pages):
            _draw_closing(text, totals, notes, y)
        text.setFont(REGULAR, SIZE, LEADING)
        _right(text, RIGHT, 35, f"Page {number} of {len(pages)}")
        canvas.drawText(text)
        canvas.showPage()
    return canvas.getpdfdata()


def _paginate(rows, closing):
    pages, y = [[]], FIRST_TABLE_TOP - HEADING
    for index, (description, *cells) in enumerate(rows, 1):
        lines = _wrap(description, DESCRIPTION_WIDTH)
        height = LEADING * len(lines) + PADDING
        if y - height - (closing if index == len(rows) else 0) < BOTTOM:
            pages.append([])
            y = TOP - HEADING
        pages[-1].append((lines, cells, height))
        y -= height
    return pages


def _draw_top(canvas, text, data, locale):
    if "logo" in data:
        canvas.drawImage(str(FOLDER / data["logo"]), LEFT, TOP - 40, 120, 40, mask="auto")
    text.setFont(BOLD, 20)
    text.setTextOrigin(340, TOP - 20)
    text.textLine("Invoice")
    text.setFont(REGULAR, SIZE, LEADING)
    text.textLines([f"No. {data['number']}", day(data["date"][:10], locale)])
    for x, party in ((LEFT, data["customer"]), (340, data["seller"])):
        text.setTextOrigin(x, 700)
        text.setFont(BOLD, SIZE, LEADING)
        text.textLine(party["name"])
        text.setFont(REGULAR, SIZE, LEADING)
        text.textLines(party["address"])


def _draw_table(canvas, text, rows, y):
    canvas.setFillGray(0.92)
    canvas.rect(LEFT, y - HEADING, RIGHT - LEFT, HEADING, stroke=0, fill=1)
    canvas.setFillGray(0)
    text.setFont(BOLD, SIZE, LEADING)
    _draw_row(text, y, HEADINGS[:1], HEADINGS[1:], BOLD)
    y -= HEADING
    text.setFont(REGULAR, SIZE, LEADING)
    rules = []
    for lines, cells, height in rows:
        _draw_row(text, y, lines, cells, REGULAR)
        y -= height
        rules.append((LEFT, y, RIGHT, y))
    canvas.setStrokeGray(0.8)
    canvas.setLineWidth(0.5)
    canvas.lines(rules)
    return y


def _draw_row(text, y, lines, cells, font):
    text.setTextOrigin(LEFT + 4, y - 13)
    for line in lines:
        text.textLine(line)
    for end, cell in zip(COLUMN_ENDS, cells, strict=True):
        _right(text, end, y - 13, cell, font)


def _draw_closing(text, totals, notes, y):
    for label, amount in totals:
        y -= 16
        font = BOLD if label == "Total" else REGULAR
        text.setFont(font, SIZE, LEADING)
        _right(text, COLUMN_ENDS[1], y, label, font)
        _right(text, COLUMN_ENDS[2], y, amount, font)
    text.setFont(REGULAR, SIZE, LEADING)
    text.setTextOrigin(LEFT, y - 24)
    text.textLines(notes)


def _right(text, end, y, string, font=REGULAR):
    text.setTextOrigin(end - _width(string, font), y)
    # textOut would measure the string again.
    text.textLine(string)


@lru_cache(maxsize=8192)
def _width(string, font=REGULAR):
    return getFont(font).stringWidth(string, SIZE)


def _wrap(string, limit):
    lines, used, space = [], limit, _width(" ")
    for word in string.split():
        width = _width(word)
        if used + space + width > limit:
            lines.append(word)
            used = width
        else:
            lines[-1] += " " + word
            used += space + width
    return lines
