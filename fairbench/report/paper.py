"""Output for a paper, from Python: its main table, and any one figure."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from fairbench.analysis.loading import loaded
from fairbench.analysis.narrowing import Names, chosen, narrowed
from fairbench.analysis.sweep_comparison import checked_limits
from fairbench.analysis.sweeps import sweeps_of
from fairbench.core.errors import InputError, listing, unknown
from fairbench.report.figures.chart import Chart, simplified
from fairbench.report.formats import Format
from fairbench.report.formats.main_table_latex import as_main_latex
from fairbench.report.formats.records import records_of
from fairbench.report.formats.rendering import render
from fairbench.report.tables.main_frontier_table import frontier_table
from fairbench.report.tables.main_table import Choice, main_table
from fairbench.results.folder import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = get_args(Format)
MOST_DECIMALS = 8


def table(
    results: Results | str | Path,
    *,
    methods: Names = None,
    datasets: Names = None,
    metrics: Names = None,
    rename: Mapping[str, str] | None = None,
    baseline: str | None = None,
    format: str = "latex",
    protocols: Names = None,
    attributes: Names = None,
    columns: Literal[1, 2] | None = None,
    decimals: int | None = None,
    frontiers: bool = False,
    gaps: float | Iterable[float] | None = None,
    reference: str | None = None,
) -> str:
    """Write a paper's main table, with methods as rows, and datasets by metrics as columns.

    As LaTeX it fits a two-column article at 7 points or more. If it cannot, the error says what to drop.

    results: results, or their folder.
    methods, datasets, metrics: labels, in the order wanted. By default all methods and datasets, accuracy and one gap.
    rename: a new name for any method, dataset, protocol or metric.
    baseline: the method that the others are tested against. By default, the most accurate plain learner.
    format: "latex", "markdown", "csv", "json", or "table" for the terminal.
    protocols, attributes: those to show. By default every protocol, and each dataset's first attribute.
    columns: how many of the article's columns it spans. By default one, if it fits.
    decimals: how many each number has.
    frontiers: give each sweep one row, with the area under its frontier. `metrics` then names the gaps.
    gaps: with `frontiers`, give each sweep's accuracy at these limits on the gap, in place of its area.
    reference: with `frontiers`, the method that areas are measured by. By default, the most accurate plain learner.

    >>> print(fairbench.table(results, metrics="accuracy", rename={"logistic": "LR"}, decimals=2, format="csv"))
    ... # doctest: +ELLIPSIS
    method,method mark,german: accuracy ↑,german: accuracy ↑ sd
    LR,,0.7...
    majority,*,0.7,0.00
    """
    if format not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    if decimals is not None and not 0 <= decimals <= MOST_DECIMALS:
        raise InputError(f"decimals should be from 0 to {MOST_DECIMALS}, not {decimals}")
    _check_columns(columns)
    choice = Choice(methods, datasets, metrics, protocols, attributes, baseline, decimals)
    limits = checked_limits(gaps)
    if frontiers:
        content = frontier_table(loaded(results), choice, rename or {}, limits, reference)
    elif limits or reference:
        raise InputError("--gap and --reference go with --frontiers")
    else:
        content = main_table(loaded(results), choice, rename or {})
    if format == "latex":
        return as_main_latex(content, columns)
    return render([content.flat()], records_of(content.flat()), format)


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

    _check_columns(columns)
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


def _check_columns(columns: int | None) -> None:
    if columns not in (None, 1, 2):
        raise InputError(f"columns should be 1 or 2, not {columns!r}")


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
