"""Figures with a line for each method: along a stream, and over a grid of noise or of training sizes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fairbench.core.notes.procedure import FewerTrainingRows, GroupNoise, LabelNoise, procedure_in_words
from fairbench.core.status import Kind, Status
from fairbench.report.figures.chart import Axis, Chart, Series, padded_around, with_every_marker_seen
from fairbench.report.figures.looks import Look
from fairbench.report.figures.planes import facets_of
from fairbench.report.tables.contests import title_parts
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay
from fairbench.report.words.protocols import steps_of
from fairbench.results.folder import Results

MARKERS_ON_A_CURVE = 4
_CONDITIONS = {
    "label_noise": "share of labels flipped for learning",
    "group_noise": "share of groups redrawn",
    "train_size": "training rows",
}
_STEPS = {"label_noise": LabelNoise, "group_noise": GroupNoise, "train_size": FewerTrainingRows}


def curve_charts(results: Results, shown: Mapping[str, MetricDisplay], looks: Mapping[str, Look]) -> Iterator[Chart]:
    curves = results.curves.dropna(subset="value")
    for (dataset, protocol), of_contest in curves.groupby(["dataset", "protocol"], sort=False):
        cells = results.cells[(results.cells.dataset == dataset) & (results.cells.protocol == protocol)]
        unit = "rows" if (cells.kind == Kind.ROW_STREAM).all() else "features"
        in_order = unit == "rows" and not cells.shuffled.eq(True).any()
        changes = results.record["datasets"][dataset]["facts"].get("change_points", ()) if in_order else ()
        # A change shows best in the windows, so there they come first.
        of_contest = of_contest.sort_values("scope", ascending=not changes, kind="stable")
        for (attribute, metric, scope), points in of_contest.groupby(["attribute", "metric", "scope"], sort=False):
            display = shown[metric]
            if display.declared.timed or points.step.nunique() < 2:
                continue
            series = _curves(points.assign(value=display.of_values(points.value)), looks)
            suffix = "" if unit == "features" else ", by window" if scope == "window" else ", so far"
            guides = [Series("change point", Look(dash=(1, 2)), [], [], line=0.8, is_guide=True)] if changes else []
            chart = Chart(
                (*title_parts((dataset, protocol, attribute)), "along the stream", f"{display.heading}{suffix}"),
                "The mean over runs." + (" Dotted lines are where the stream changes." if changes else ""),
                Axis(f"{unit} seen"),
                Axis(display.heading + suffix, log=_needs_log_scale(series)),
                series + guides,
                changes,
                facets_of((dataset, protocol, attribute), metric) | {"scope": scope},
            )
            yield chart if points.step.nunique() >= 2 * MARKERS_ON_A_CURVE else _with_rims(chart)


def _with_rims(chart: Chart) -> Chart:
    """Enlarge overlapped markers. On curves of few points, identical curves would otherwise hide each other."""
    if chart.x.log or chart.y.log:
        return chart
    return replace(chart, series=with_every_marker_seen(chart.series, *padded_around(chart.series)))


def _curves(points: pd.DataFrame, looks: Mapping[str, Look]) -> list[Series]:
    means = points.groupby(["method", "step"]).value.mean().unstack()
    methods, series = points.method.unique(), []
    for at, method in enumerate(methods):
        values = means.loc[method].dropna()
        # Each method's markers stand elsewhere, so that identical curves can still be told apart.
        every = max(len(values) // MARKERS_ON_A_CURVE, 1)
        sizes = 0.75 * (np.arange(len(values)) % every == at * every // len(methods))
        x, y = values.index.tolist(), values.round(6).tolist()
        series.append(Series(method, looks[method], x, y, [method], line=0.8, sizes=sizes.tolist()))
    return series


def _needs_log_scale(series: list[Series]) -> bool:
    """Tell whether one series is so large that a linear axis would flatten all the others."""
    peaks = [max(one.y) for one in series]
    return bool(min(min(one.y) for one in series) > 0 and max(peaks) > 8 * np.median(peaks) > 16)


def condition_charts(
    results: Results, shown: Mapping[str, MetricDisplay], looks: Mapping[str, Look]
) -> Iterator[Chart]:
    board = results.leaderboard.dropna(subset="mean")
    for dataset, condition, others, places in _grids(results.cells[results.cells.status == Status.OK]):
        rows = board[(board.dataset == dataset) & board.protocol.isin(list(places))]
        rows = rows.assign(place=rows.protocol.map(places)).sort_values("place", kind="stable")
        is_log = condition == "train_size" and max(places.values()) > 10 * min(places.values())
        for (attribute, metric), of_metric in rows.groupby(["attribute", "metric"], sort=False):
            display = shown[metric]
            if display.declared.ideal is not None and not display.declared.timed:
                by_method = of_metric.groupby("method", sort=False)
                series = [_over_a_grid(display, own, looks[method]) for method, own in by_method]
                chart = Chart(
                    (dataset, others, f"by {attribute}", f"{display.heading} against {text.words(condition)}"),
                    "The mean over runs, scored on the true labels and groups. Whiskers are 95% intervals.",
                    Axis(_CONDITIONS[condition], log=is_log),
                    Axis(display.heading),
                    series,
                    facets=facets_of((dataset, others, attribute), metric) | {"condition": condition},
                )
                yield _with_rims(chart)


def _grids(cells: pd.DataFrame) -> Iterator[tuple[str, str, str, dict[str, float]]]:
    """Find the sets of protocols that differ in only one condition, such as the label noise.

    Yield the dataset, the condition, the other settings in words, and each protocol's value of the condition.
    """
    for dataset, of_dataset in cells.groupby("dataset", sort=False):
        for condition in _CONDITIONS:
            grids: dict[tuple[str, str], dict[str, float]] = {}
            for protocol, runs in of_dataset.groupby("protocol", sort=False):
                settings = json.loads(runs.settings.iloc[0])
                if condition not in settings:
                    continue
                place = runs.n_train.mean() if condition == "train_size" else settings[condition]
                if not isinstance(place, dict):
                    others = json.dumps(settings | {condition: None})
                    words = procedure_in_words(
                        step for step in steps_of(runs) if not isinstance(step, _STEPS[condition])
                    )
                    grids.setdefault((others, words), {})[protocol] = float(place)
            yield from (
                (dataset, condition, words, places)
                for (_, words), places in grids.items()
                if len({*places.values()}) > 1
            )


def _over_a_grid(display: MetricDisplay, rows: pd.DataFrame, look: Look) -> Series:
    method = rows.method.iloc[0]
    means, _, lows, highs = zip(*map(display.of_row, rows.itertuples()), strict=True)
    says = [
        f"{method}, {protocol}: {text.with_interval(*figures)}"
        for protocol, *figures in zip(rows.protocol, means, lows, highs, strict=True)
    ]
    name = f"{method} (at times constant)" if rows.constant.any() else method
    if rows.n_missing.any():
        name += " (runs missing)"
    spans = list(zip(lows, highs, strict=True))
    return Series(name, look, rows.place.tolist(), means, [method], line=0.8, y_spans=spans, says=says)
