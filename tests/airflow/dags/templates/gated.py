"""Holds a run at this job for as long as the folder ``data["gate"]`` exists, and leaves a file there to say so."""

import io
import os
import time
from contextlib import suppress
from pathlib import Path

from reportlab.pdfgen.canvas import Canvas


def render(data):
    gate = Path(data["gate"])
    with suppress(FileNotFoundError):
        (gate / str(os.getpid())).touch()
    while gate.exists():
        time.sleep(0.05)
    pdf = io.BytesIO()
    canvas = Canvas(pdf, invariant=True)
    canvas.drawString(72, 720, "Through the gate")
    canvas.save()
    return pdf.getvalue()
