"""A chart as PDF and PNG. It imports no pandas, so that a process that only draws starts quickly."""

import tempfile
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import cast

import matplotlib
import pypdfium2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from fairbench.report import text
from fairbench.report.figures.chart import Chart, Saved
from fairbench.report.figures.drawing import DPI, drawn
from fairbench.report.figures.labels import Labels

_USUAL_CHARACTERS = frozenset(map(chr, range(32, 127))) | set("\n−–·±×†")


def saved(chart: Chart, known: list[str]) -> Saved:
    """The chart's files. `known` holds the methods' labels."""
    labels = Labels(known)
    axes = drawn(chart, labels)
    _use_small_font(axes)
    metadata = {"CreationDate": None, "Title": text.visible(chart.title)}
    cast(Figure, axes.figure).savefig(pdf := BytesIO(), format="pdf", metadata=metadata)
    return Saved(pdf.getvalue(), _as_png(pdf.getvalue()), labels.key())


def _as_png(pdf: bytes) -> bytes:
    """A picture of the PDF. Matplotlib would take ten times as long to lay the figure out again."""
    document = pypdfium2.PdfDocument(pdf)
    picture = document[0].render(scale=DPI / 72).to_pil()
    picture.save(png := BytesIO(), "png", compress_level=2, dpi=(DPI, DPI))
    document.close()
    return png.getvalue()


def _use_small_font(axes: Axes) -> None:
    """Each PDF embeds the part of a font that it uses. Cutting that from the whole font takes as long as drawing."""
    ticks = [*axes.get_xticklabels(), *axes.get_yticklabels()]  # they do not exist until they are asked for
    texts = [shown for shown in {*ticks, *axes.figure.findobj(Text)} if shown.get_text()]
    is_usual = _USUAL_CHARACTERS.issuperset("".join(shown.get_text() for shown in texts))
    if is_usual and len(matplotlib.rcParams["font.family"]) == 1:
        font, _ = _small_font(findfont(FontProperties()))
        for shown in texts:
            shown.set_fontproperties(FontProperties(fname=font, size=shown.get_fontsize()))


@cache
def _small_font(path: str) -> tuple[Path, tempfile.TemporaryDirectory[str]]:
    """A copy of a font with only the usual characters, and the folder that keeps it."""
    from fontTools import subset

    options = subset.Options(glyph_names=True, hinting=False, legacy_kern=True, name_IDs=["*"])
    options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF"]
    options.font_number = 0
    cutter, folder = subset.Subsetter(options), tempfile.TemporaryDirectory()
    cutter.populate(text="".join(_USUAL_CHARACTERS))
    with subset.load_font(path, options) as font:
        cutter.subset(font)
        font.save(small := Path(folder.name, Path(path).name))
    return small, folder
