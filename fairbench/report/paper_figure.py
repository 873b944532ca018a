"""One figure for a paper, from Python."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fairbench.analysis.loading import loaded
from fairbench.analysis.narrowing import Names, chosen, narrowed
from fairbench.analysis.sweeps import sweeps_of
from fairbench.core.errors import InputError, listing, unknown
from fairbench.report.figures.chart import Chart, simplified
from fairbench.report.formats.latex_text import check_columns
from fairbench.results.folder import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(
    results: Results | str | Path,
    kind: str = "tradeoff",
    ax: "Axes | None" = None,
    *,
    dataset: str | None = None,
    protocol: str | None = None,
    attribute: str | None = None,
    metric: str | None = None,
    scope: Literal["window", "cumulative"] | None = None,
    condition: str | None = None,
    methods: Names = None,
    rename: Mapping[str, str] | None = None,
    columns: Literal[1, 2] | None = None,
    legend: bool = True,
    intervals: bool = True,
    guides: bool = True,
) -> "Axes":
    """Draw one figure, and return its axes. `ax.figure.savefig("figure.pdf")` saves it.

    results: results, or their folder.
    kind: "tradeoff", "frontiers", "curves", "conditions", "transfer", "groups", "selection", "runtime" or "ranks".
        "frontiers" has a panel for each dataset, and returns the first one's axes.
    ax: matplotlib axes to draw on, in their style. By default a new figure is made, at its size in print.
    dataset, protocol, condition: which figure, where the results have several.
    attribute, metric, scope: likewise; by default the first. A curve's scope is "window" or "cumulative".
    methods: the labels of those to show. Each keeps the colour and marker that it has among all.
    rename: a new name for any method.
    columns: how many of an article's columns a new figure spans. By default one, unless its legend is long.
    legend: whether to draw one. On your own axes, all the plots of one figure share one legend, under them.
    intervals: whether to draw the whiskers and bands.
    guides: whether to draw the rings of the Pareto optima, and the dashed and dotted lines that are no method's.

    >>> fairbench.plot(results, "tradeoff").get_ylabel()
    'accuracy'
    """
    from matplotlib import pyplot

    from fairbench.report.figures.drawing import PrintFigure, draw_on_users_axes, drawn
    from fairbench.report.figures.kinds import NEEDS, Figures
    from fairbench.report.figures.labels import Labels

    check_columns(columns)
    whole = loaded(results)
    chosen("method to rename", rename, [*whole.cells.method, *whole.cells.sweep, *sweeps_of(whole.cells)])
    charts = list(Figures(whole, narrowed(whole, methods, dataset)).of_kind(kind))
    if not charts:
        raise InputError(f"these results have no such figure: {kind} needs {NEEDS[kind]}")
    # A figure with panels has no dataset of its own, and already holds only the one that was asked for.
    needed = {"dataset": None if charts[0].panels else dataset, "condition": condition, "protocol": protocol}
    chart = _the_one(charts, needed, {"attribute": attribute, "metric": metric, "scope": scope})
    labels = Labels(whole.cells.method.unique(), rename)
    chart = simplified(chart, intervals, guides)
    if ax is None:
        chart = chart if legend else replace(chart, series=[replace(series, name="") for series in chart.series])
        ax = drawn(chart, labels, columns, partial(pyplot.figure, FigureClass=PrintFigure))
    elif len(chart.panels) > 1:
        datasets = listing(panel.facets["dataset"] for panel in chart.panels)
        raise InputError(f"one axes holds one panel; say which dataset to draw: {datasets}")
    else:
        draw_on_users_axes(chart, labels, ax, legend)
    if key := labels.key():
        warnings.warn(f"matplotlib's font lacks some characters, so {key}; use `rename`, or another font", stacklevel=2)
    return ax


def _the_one(charts: list[Chart], needed: Mapping[str, str | None], optional: Mapping[str, str | None]) -> Chart:
    """Pick the chart with these facets, such as a dataset.

    A `needed` facet must be given if the charts differ in it.
    """
    wanted = {**needed, **optional}
    for facet, given in sorted(wanted.items(), key=lambda item: item[1] is None):
        choices = list(dict.fromkeys(chart.facets[facet] for chart in charts if facet in chart.facets))
        if given is not None and given not in choices:
            raise InputError(unknown(facet, given, choices))
        if given is None and facet in needed and len(choices) > 1:
            raise InputError(f"say which {facet} to draw: {listing(choices)}")
        if choices:
            charts = [chart for chart in charts if chart.facets[facet] == (given or choices[0])]
    return charts[0]
