"""Figures of accuracy against a gap."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.tradeoffs import Tradeoff
from fairbench.core import defaults
from fairbench.report.figures.chart import Axis, Chart, Series, padded_around, with_every_marker_seen
from fairbench.report.figures.looks import Look
from fairbench.report.tables.contests import title_parts
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay
from fairbench.results.layout import CONTEST

_MIXING = (4.0, 3.0)
SMALL, LARGE = 0.65, 1.25


def rows_by(column: str, table: pd.DataFrame) -> dict[str, list[Any]]:
    """Group the rows by a column, as named tuples in the table's order.

    For small groups it is faster than `groupby`.
    """
    found: dict[str, list[Any]] = {}
    for key, row in zip(table[column], table.astype(object).itertuples(), strict=True):
        found.setdefault(key, []).append(row)
    return found


def tradeoff_chart(tradeoff: Tradeoff, looks: Mapping[str, Look]) -> Chart:
    points, gap = tradeoff.points, text.words(tradeoff.metric)
    sweeps = sorted(rows_by("sweep", points).items(), key=lambda item: -max(point.accuracy for point in item[1]))
    series = [_settings(sweep, settings, looks, tradeoff.performance) for sweep, settings in sweeps]
    models = points.unmitigated.dropna().unique()
    for model in models:
        ends = [0, points.gap[model]], [tradeoff.constant_accuracy, points.accuracy[model]]
        look = Look(looks[model].colour, dash=_MIXING)
        series.append(Series(f"{model} mixed with a constant", look, *ends, [model], line=0.6, is_guide=True))
    series.append(Series("Pareto optimal", Look(), [np.nan], [np.nan], rings=[True], is_guide=True))
    x, y = padded_around(series, x=[0])
    caption = "Up and to the left is better. Whiskers are 95% intervals. No method beats a ringed one on both counts. "
    if len(models):
        caption += "A method near or below a dashed line does no better than giving some rows a constant answer. "
    contest = tradeoff.dataset, tradeoff.protocol, tradeoff.attribute
    return Chart(
        (*title_parts(contest), f"{tradeoff.performance} against {gap}"),
        caption.strip(),
        Axis(f"absolute {gap} (lower is fairer)", x),
        Axis(tradeoff.performance, y),
        with_every_marker_seen(series, x, y),
        facets=facets_of(contest, tradeoff.metric),
    )


def _settings(sweep: str, points: list[Any], looks: Mapping[str, Look], performance: str) -> Series:
    """Build the series of a single method, or of a grid, whose markers grow from its first setting to its last."""
    name = sweep
    if len(points) > 1:
        first, last = (text.settings(json.loads(point.grid)) for point in (points[0], points[-1]))
        name += f", from {first} (smallest marker) to {last}"
    if any(point.constant for point in points):
        name += " (constant)" if all(point.constant == 1 for point in points) else " (at times constant)"
    return Series(
        f"{name} (runs missing)" if any(point.n_missing for point in points) else name,
        looks[points[0].Index],
        [point.gap for point in points],
        [point.accuracy for point in points],
        [point.Index for point in points],
        line=0.8 * (len(points) > 1),
        x_spans=[(point.gap_low, point.gap_high) for point in points],
        y_spans=[(point.accuracy_low, point.accuracy_high) for point in points],
        sizes=np.linspace(SMALL, LARGE, len(points)).tolist() if len(points) > 1 else (),
        rings=[bool(point.pareto) for point in points],
        says=[
            f"{point.Index}: {performance} "
            f"{text.with_interval(point.accuracy, point.accuracy_low, point.accuracy_high)}, "
            f"gap {text.with_interval(point.gap, point.gap_low, point.gap_high)}"
            for point in points
        ],
    )


def transfer_charts(
    board: pd.DataFrame, shown: Mapping[str, MetricDisplay], looks: Mapping[str, Look]
) -> Iterator[Chart]:
    """Yield charts of each method's move from its training domains to the target, from rows of the leaderboard."""
    for contest, rows in board.dropna(subset="loss").groupby(CONTEST, sort=False):
        accuracies = {row.method: row for row in rows.itertuples() if row.metric in defaults.PERFORMANCE_OF.values()}
        for metric in (name for name in rows.metric.unique() if shown[name].declared.gap and accuracies):
            gaps = [row for row in rows.itertuples() if row.metric == metric and row.method in accuracies]
            series = [_transfer_series(shown[metric], gap, accuracies[gap.method], looks[gap.method]) for gap in gaps]
            x, y = padded_around(series, x=[shown[metric].declared.ideal or 0])
            yield Chart(
                (*title_parts(contest), f"from home to the target, by {text.words(metric)}"),
                "Each line leads from a method's result at home (small) to its result in the target (large), whose "
                "95% intervals are the whiskers.",
                Axis(f"{shown[metric].heading} (small: home; large: target)", x),
                Axis(next(iter(accuracies.values())).metric, y),
                with_every_marker_seen(series, x, y),
                facets=facets_of(contest, metric),
            )


def _transfer_series(display: MetricDisplay, gap: Any, accuracy: Any, look: Look) -> Series:
    home_gap, (away_gap, _, low, high) = display.at_home(gap), display.of_row(gap)
    away_accuracy = text.with_interval(accuracy.mean, accuracy.ci_low, accuracy.ci_high)
    return Series(
        f"{gap.method} (constant)" if gap.constant == 1 else gap.method,
        look,
        [home_gap, away_gap],
        [accuracy.home_mean, accuracy.mean],
        [gap.method],
        line=0.8,
        x_spans=[(np.nan, np.nan), (low, high)],
        y_spans=[(np.nan, np.nan), (accuracy.ci_low, accuracy.ci_high)],
        sizes=[SMALL, LARGE],
        says=[
            f"{gap.method} at home: {accuracy.metric} {text.number(accuracy.home_mean)}, gap {text.number(home_gap)}",
            f"{gap.method} in the target: {accuracy.metric} {away_accuracy}, "
            f"gap {text.with_interval(away_gap, low, high)}",
        ],
    )


def facets_of(contest: tuple[str, ...], metric: str) -> dict[str, str]:
    return dict(zip(("dataset", "protocol", "attribute"), contest, strict=True)) | {"metric": metric}
