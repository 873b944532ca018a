"""A chart as PDF and PNG."""

import threading
from io import BytesIO
from typing import cast

from matplotlib.figure import Figure

from fairbench.report.figures.chart import Chart, Saved
from fairbench.report.figures.drawing import DPI, drawn
from fairbench.report.figures.labels import Labels
from fairbench.report.words import text

_DRAWING = threading.Lock()  # matplotlib's settings are global


def saved(chart: Chart, known: list[str]) -> Saved:
    """Draw a chart, and return its files. `known` holds the methods' labels."""
    labels = Labels(known)
    with _DRAWING:
        figure = cast(Figure, drawn(chart, labels).figure)
        metadata = {"CreationDate": None, "Title": text.visible(chart.title)}
        figure.savefig(pdf := BytesIO(), format="pdf", metadata=metadata)
        figure.savefig(png := BytesIO(), format="png", dpi=DPI)
    return Saved(pdf.getvalue(), png.getvalue(), labels.key())
