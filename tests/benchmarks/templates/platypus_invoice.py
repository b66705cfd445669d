"""The invoice in ReportLab's platypus. Only cells that wrap are paragraphs, and column widths are fixed."""

from io import BytesIO
from xml.sax.saxutils import escape

from invoice_parts import BOLD, FOLDER, HEADINGS, REGULAR, day, figures
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Image, LongTable, Paragraph, SimpleDocTemplate, Spacer, Table, TableStyle

BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=9, leading=12)
CELLS = [("FONT", (0, 0), (-1, -1), REGULAR, 9, 12), ("VALIGN", (0, 0), (-1, -1), "TOP")]
TOP = TableStyle([*CELLS, ("FONT", (1, 0), (1, 0), BOLD, 20, 24), ("FONT", (0, 2), (-1, 2), BOLD, 9, 12)])
FIGURES = [*CELLS, ("ALIGN", (1, 0), (-1, -1), "RIGHT")]
LINES = TableStyle(
    [
        *FIGURES,
        ("FONT", (0, 0), (-1, 0), BOLD, 9, 12),
        ("BACKGROUND", (0, 0), (-1, 0), (0.92, 0.92, 0.92)),
        ("LINEBELOW", (0, 1), (-1, -1), 0.5, (0.8, 0.8, 0.8)),
    ]
)
TOTALS = TableStyle([*FIGURES, ("FONT", (0, -1), (-1, -1), BOLD, 9, 12)])


class CountingCanvas(Canvas):
    """Each page refers to a form that holds the page count, so that one pass is enough."""

    def showPage(self):  # noqa: N802
        self.setFont(REGULAR, 9)
        self.drawRightString(525, 35, f"Page {self.getPageNumber()} of")
        self.doForm("count")
        super().showPage()

    def save(self):
        self.beginForm("count")
        self.setFont(REGULAR, 9)
        self.drawString(528, 35, str(self.getPageNumber() - 1))
        self.endForm()
        super().save()


def render(data, locale):
    rows, totals = figures(data, locale)
    parties = data["customer"], data["seller"]
    top = [
        [Image(str(FOLDER / data["logo"]), 120, 40) if "logo" in data else "", "Invoice"],
        ["", f"No. {data['number']}\n{day(data['date'][:10], locale)}\n"],
        [party["name"] for party in parties],
        ["\n".join(party["address"]) for party in parties],
    ]
    lines = [HEADINGS, *([Paragraph(escape(description), BODY), *cells] for description, *cells in rows)]
    story = [
        Table(top, (290, 205), style=TOP),
        Spacer(0, 20),
        LongTable(lines, (262, 53, 90, 90), style=LINES, repeatRows=1),
        Table([("", *total) for total in totals], (315, 90, 90), style=TOTALS),
        Paragraph(escape(data.get("notes", "")), BODY),
    ]
    pdf = BytesIO()
    margins = {"leftMargin": 44, "rightMargin": 44, "topMargin": 44, "bottomMargin": 54}
    document = SimpleDocTemplate(pdf, pagesize=A4, title=f"Invoice {data['number']}", invariant=True, **margins)
    document.build(story, canvasmaker=CountingCanvas)
    return pdf.getvalue()
