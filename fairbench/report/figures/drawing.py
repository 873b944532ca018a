"""Drawing a chart with matplotlib, at the size at which it is printed. Lengths are in points."""

import math
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D

from fairbench.report.figures.chart import Chart, Series
from fairbench.report.figures.labels import Labels, broken
from fairbench.report.figures.looks import EVENLY_LARGE, GREY
from fairbench.report.figures.text_size import LINE, TEXT, line_count, text_width
from fairbench.report.figures.ticks import place_ticks, set_scale, widest_label

WIDTHS = {1: 3.3 * 72, 2: 6.9 * 72}
"""By the number of an article's columns."""
MARKER, DPI = 5.0, 200
MOST_KEYED_IN_ONE_COLUMN = 12
# The width at which a name is broken, in characters: in the key, and down the side.
_IN_THE_KEY, _DOWN_THE_SIDE = 46, {1: 28, 2: 56}
_SWATCH, _MARGIN = 26, 3
_RING: dict[str, Any] = {"marker": "o", "ms": 2 * MARKER, "mfc": "none", "mec": GREY, "mew": 0.5}
_OUR_KEY = "fairbench-legend"
_EMBEDDED: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}


class PrintFigure(Figure):
    """A figure that is saved with TrueType fonts embedded. Publishers refuse matplotlib's usual Type 3."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_EMBEDDED):
            super().savefig(*args, **kwargs)


def drawn(chart: Chart, labels: Labels, columns: int | None = None, new: Callable[..., Figure] = PrintFigure) -> Axes:
    """Draw the chart on a `new` figure, one or two `columns` wide. By default it takes two only for a long legend."""
    keyed = [labels.of(series.name, _IN_THE_KEY) for series in chart.series if series.name]
    if chart.panels:
        return _drawn_in_panels(chart, labels, keyed, columns, new)
    columns = columns or (2 if len(keyed) > MOST_KEYED_IN_ONE_COLUMN else 1)
    names = [labels.of(name, _DOWN_THE_SIDE[columns]) for name in chart.y.names or ()]
    # The layout is reckoned here, since matplotlib's own would take longer than all the drawing.
    width = WIDTHS[columns]
    key_columns, key_height = _key_layout(keyed, width)
    height = 0.62 * width if columns == 1 else 0.42 * width
    if names:
        # Series that run down the list stand one under another beside each name.
        per_name = 6.0 * sum(bool(series.line and series.x_spans) for series in chart.series)
        height = len(names) * max(max(map(line_count, names)) * LINE + 1.5, min(per_name, 400 / len(names)))
    x_label = _broken_to_fit(labels.of(chart.x.label), width - 2 * _MARGIN)
    y_label = _broken_to_fit(labels.of(chart.y.label), height + _MARGIN)
    x_label_height, y_label_width = line_count(x_label) * LINE, line_count(y_label) * LINE
    bottom = 18 + x_label_height + key_height + _MARGIN
    whole = bottom + height + 5
    figure = new(figsize=(width / 72, whole / 72), dpi=DPI, layout="none")
    axes = figure.add_axes((0, bottom / whole, 1, height / whole))
    with matplotlib.rc_context({"font.size": TEXT}):
        draw(chart, labels, axes, _DOWN_THE_SIDE[columns])
        _key(figure, _entries(chart, labels), loc="lower center", ncols=key_columns, borderaxespad=0.2)
    _style_for_print(axes)
    left = 1.04 * widest_label(axes.yaxis) + 8
    if not names:
        left = y_label_width + max(left, 32)
    right = max(9, widest_label(axes.xaxis) / 2 + 1)  # a label at the very end of the axis juts out by half
    axes.set_position((left / width, bottom / whole, 1 - (left + right) / width, height / whole))
    place_ticks(axes.xaxis, chart.x)
    axes.xaxis.label.set_text(x_label)
    axes.yaxis.label.set_text(y_label)
    # Under the middle of the axes, unless it would run off the figure there.
    middle = min(left + (width - left - right) / 2, width - text_width(x_label) / 2 - _MARGIN)
    axes.xaxis.set_label_coords(middle / width, (bottom - 15) / whole, figure.transFigure)
    axes.yaxis.set_label_coords((y_label_width + 2) / width, (bottom + height / 2) / whole, figure.transFigure)
    return axes


def _drawn_in_panels(
    chart: Chart, labels: Labels, keyed: list[str], columns: int | None, new: Callable[..., Figure]
) -> Axes:
    """Draw the chart's panels in rows, above one legend, and return the first panel's axes."""
    n_panels = len(chart.panels)
    columns = columns or (2 if n_panels > 1 or len(keyed) > MOST_KEYED_IN_ONE_COLUMN else 1)
    across = min(n_panels, 1 if columns == 1 else 2 if n_panels == 4 else 3)
    width, down = WIDTHS[columns], math.ceil(n_panels / across)
    key_columns, key_height = _key_layout(keyed, width)
    height = down * (min(0.75 * width / across, 200) + 3 * LINE) + 2 * LINE + key_height + _MARGIN
    figure = new(figsize=(width / 72, height / 72), dpi=DPI, layout="constrained")
    with matplotlib.rc_context({"font.size": TEXT}):
        for at, panel in enumerate(chart.panels):
            axes = figure.add_subplot(down, across, at + 1)
            draw(panel, labels, axes, _IN_THE_KEY)
            _style_for_print(axes)
            axes.set_title(_broken_to_fit(labels.of(panel.title), width / across - 40), size=TEXT, parse_math=False)
            x_label = _broken_to_fit(labels.of(chart.x.label), width / across - 20)
            axes.xaxis.label.set_text(x_label if at + across >= n_panels else "")
            axes.yaxis.label.set_visible(at % across == 0)
        _key(figure, _entries(chart, labels), loc="outside lower center", ncols=key_columns)
    return figure.axes[0]


def _key_layout(keyed: list[str], width: float) -> tuple[int, float]:
    """Return the number of the legend's columns, and its height."""
    columns = _most_columns([text_width(name) + _SWATCH for name in keyed], width)
    lines = np.array_split([line_count(name) + 0.12 for name in keyed], columns)
    return columns, max(column.sum() for column in lines) * LINE


def _style_for_print(axes: Axes) -> None:
    axes.tick_params(labelsize=TEXT, length=2, width=0.6, pad=2)
    axes.tick_params(axis="x", pad=3)  # clear of the other axis's label in the corner
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_linewidth(0.6)


def draw_on_users_axes(chart: Chart, labels: Labels, axes: Axes, legend: bool) -> None:
    """Draw the chart in the caller's text size. The figure gets one legend for all such charts, under its axes."""
    draw(chart.panels[0] if chart.panels else chart, labels, axes, _IN_THE_KEY)
    if not legend:
        return
    figure: Any = axes.get_figure(root=True)
    entries: dict[str, Line2D] = {}
    for earlier in [key for key in figure.legends if key.get_gid() == _OUR_KEY]:
        entries |= dict(zip((name.get_text() for name in earlier.get_texts()), earlier.legend_handles, strict=True))
        earlier.remove()
    entries |= _entries(chart, labels)
    if not figure.get_constrained_layout():
        figure.set_layout_engine("constrained")  # no other layout makes room for a figure's legend
    size = FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points()
    columns = _most_columns([text_width(name) + _SWATCH for name in entries], 72 * figure.get_figwidth() * TEXT / size)
    _key(figure, entries, loc="outside lower center", ncols=columns)


def draw(chart: Chart, labels: Labels, axes: Axes, name_width: int) -> None:
    _whiskers(axes, chart.series)
    for series in chart.series:
        if series.band:
            low, high = np.array(series.band).T
            axes.fill_between(series.x, low, high, color=series.look.colour, alpha=chart.band_opacity, lw=0)
        _plot(axes, series)
    for place in chart.rules:
        axes.axvline(place, color=GREY, ls=(0, (1, 2)), lw=0.8)
    for axis, stated in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        axis.set_label_text(labels.of(stated.label), parse_math=False, fontsize=matplotlib.rcParams["font.size"])
        set_scale(axes, axis, stated, [labels.of(name, name_width) for name in stated.names or ()])
    axes.grid(color="#EAEAEA", lw=0.5)
    axes.set_axisbelow(True)


def _plot(axes: Axes, series: Series) -> None:
    if series.line:
        axes.add_line(Line2D(series.x, series.y, **_line_style(series)))
    places = np.array(list(zip(series.x, series.y, strict=True)), float).reshape(-1, 2)
    sizes = np.array(series.sizes or [1.0] * len(places))
    for size in np.unique(sizes[sizes > 0]) if series.look.marker else ():
        axes.add_line(Line2D(*places[sizes == size].T, ls="", zorder=3, **_marker_style(series, size)))
    if any(series.rings):
        axes.add_line(Line2D(*places[list(series.rings)].T, ls="", **_RING))


def _whiskers(axes: Axes, every: list[Series]) -> None:
    whiskers, colours = [], []
    for series in every:
        own = [[(low, y), (high, y)] for (low, high), y in zip(series.x_spans, series.y, strict=False)]
        own += [[(x, low), (x, high)] for (low, high), x in zip(series.y_spans, series.x, strict=False)]
        own = [ends for ends in own if np.isfinite(ends).all()]
        whiskers += own
        colours += [series.look.colour] * len(own)
    if whiskers:
        axes.add_collection(LineCollection(whiskers, colors=colours, lw=0.6, alpha=0.45 if len(every) < 15 else 0.25))


def _line_style(series: Series) -> dict[str, Any]:
    dash = (0, series.look.dash) if series.look.dash else "-"
    return {"color": series.look.colour, "lw": series.line, "ls": dash if series.line else ""}


def _marker_style(series: Series, size: float = 1) -> dict[str, Any]:
    look = series.look
    size *= MARKER * EVENLY_LARGE.get(str(look.marker), 1)
    fill = "white" if look.hollow else look.colour
    return {"marker": look.marker, "ms": size, "mfc": fill, "mec": look.colour, "mew": 0.9 if look.hollow else 0.3}


def _entries(chart: Chart, labels: Labels) -> dict[str, Line2D]:
    """Make the legend's swatch for each name."""
    return {
        labels.of(one.name, _IN_THE_KEY): Line2D(
            [], [], **_line_style(one) | (_RING if not one.methods and one.rings else _marker_style(one))
        )
        for one in chart.series
        if one.name
    }


def _key(figure: Any, entries: dict[str, Line2D], **placement: Any) -> None:
    if not entries:
        return
    spacing = {"labelspacing": 0.3, "columnspacing": 0.9, "handlelength": 1.9, "handletextpad": 0.5, "borderpad": 0}
    key = figure.legend(list(entries.values()), [" "] * len(entries), frameon=False, **spacing, **placement)
    key.set_gid(_OUR_KEY)
    for shown, name in zip(key.get_texts(), entries, strict=True):
        shown.set(text=name, parse_math=False)  # afterwards, since matplotlib hides names that start with an underscore


def _most_columns(widths: list[float], room: float) -> int:
    """Count how many columns of the legend fit side by side. They are filled one after another."""
    counts = range(1, len(widths) + 1)
    return max((n for n in counts if sum(part.max() for part in np.array_split(widths, n)) <= room), default=1)


def _broken_to_fit(label: str, room: float) -> str:
    """Break the label into lines that are no wider than `room`."""
    tries = ("\n".join(broken(label, characters)) for characters in range(len(label), 0, -1))
    return next((lines for lines in tries if text_width(lines) <= room), label)
