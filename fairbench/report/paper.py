"""A paper's main table, from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, get_args

from fairbench.analysis.loading import loaded
from fairbench.analysis.narrowing import Names
from fairbench.analysis.sweep_comparison import checked_limits
from fairbench.core.errors import InputError, unknown
from fairbench.report.formats import Format
from fairbench.report.formats.latex_text import check_columns
from fairbench.report.formats.main_table_latex import as_main_latex
from fairbench.report.formats.records import records_of
from fairbench.report.formats.rendering import render
from fairbench.report.tables.main_frontier_table import frontier_table
from fairbench.report.tables.main_table import Choice, main_table
from fairbench.results.folder import Results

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
    check_columns(columns)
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
