"""Figures whose vertical axis is a list of groups, features or methods."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from fairbench.analysis.across_datasets import Ranking
from fairbench.analysis.group_rates import figures_in
from fairbench.analysis.leaderboard import has_unfit_times
from fairbench.core.status import Status
from fairbench.report.figures.chart import Axis, Chart, Series, padded
from fairbench.report.figures.looks import Look
from fairbench.report.figures.planes import facets_of
from fairbench.report.tables.contests import title_parts
from fairbench.report.tables.groups import figure_in_words
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST

MOST_LISTED = 30


def group_charts(rates: pd.DataFrame, looks: Mapping[str, Look]) -> Iterator[Chart]:
    """Yield a chart for each rate by group, from the table that `group_rates` returns."""
    for contest, rows in rates.groupby(CONTEST, sort=False):
        sizes = rows.groupby("group", sort=False).rows.mean().sort_values(ascending=False, kind="stable")
        cut = f" These are the {MOST_LISTED} largest of {len(sizes):,} groups." if len(sizes) > MOST_LISTED else ""
        places = {group: at for at, group in enumerate(sizes.index[:MOST_LISTED])}
        rows = rows.assign(place=rows.group.map(places)).dropna(subset="place").sort_values("place", kind="stable")
        by_method = [(method, own.to_dict("records")) for method, own in rows.groupby("method", sort=False)]
        shifts = np.linspace(-0.5, 0.5, len(by_method) + 4)[2:-2]
        for rate in figures_in(rows):
            series, words = [], figure_in_words(rate)
            for (method, own), shift in zip(by_method, shifts, strict=True):
                figures = [[row[rate + end] for end in ("", "_low", "_high")] for row in own]
                says = [
                    f"{method}, {row['group']}: {text.with_interval(*one)}"
                    for row, one in zip(own, figures, strict=True)
                ]
                x, y = [value for value, *_ in figures], [row["place"] + shift for row in own]
                spans = [(low, high) for _, low, high in figures]
                series.append(Series(method, looks[method], x, y, [method], line=0.4, x_spans=spans, says=says))
            yield Chart(
                (*title_parts(contest), f"each group's {words}"),
                f"An upright line means equal groups. Whiskers are 95% intervals for one test set; n is its rows.{cut}",
                Axis(words),
                Axis(names=[text.sized(group, sizes[group]) for group in places]),
                series,
                facets=facets_of(contest, rate),
            )


def selection_charts(results: Results, looks: Mapping[str, Look]) -> Iterator[Chart]:
    cells = results.cells[(results.cells.selector != "none") & (results.cells.status == Status.OK)]
    for (dataset, protocol), selecting in cells.groupby(["dataset", "protocol"], sort=False):
        if not selecting.selected.dropna().ne("[]").any():
            continue
        shares = _shares_selected(
            selecting, [row["column"] for row in results.record["datasets"][dataset]["correlations"]]
        )
        cut = f" These are the {MOST_LISTED} commonest of {len(shares):,}." if len(shares) > MOST_LISTED else ""
        shares = shares.head(MOST_LISTED)
        series = [
            Series(
                method,
                looks[method],
                [at] * len(own),
                list(range(len(own))),
                [method],
                sizes=[math.sqrt(share) * 1.2 for share in own],
                says=[f"{method} kept {feature} in {share:.0%} of its runs" for feature, share in own.items()],
            )
            for at, (method, own) in enumerate(shares.items())
        ]
        yield Chart(
            (dataset, protocol, "features selected"),
            f"A marker's area is the share of runs in which the method kept the feature.{cut}",
            Axis("area: the share of runs that kept it", names=[""] * len(series)),
            Axis(names=list(shares.index)),
            series,
            facets={"dataset": dataset, "protocol": protocol},
        )


def _shares_selected(cells: pd.DataFrame, all_columns: list[str]) -> pd.DataFrame:
    """Compute the share of runs in which each method (column) kept each feature (row), the commonest first.

    A run that kept every column stores no selection.
    """
    shares, named = {}, (name for selected in cells.selected.dropna() for name in json.loads(selected))
    all_columns = list(dict.fromkeys([*all_columns, *named]))  # the record lists only the first columns of a wide table
    for method, runs in cells.groupby("method", sort=False):
        kept = (all_columns if pd.isna(selected) else json.loads(selected) for selected in runs.selected)
        shares[method] = pd.Series(Counter(name for names in kept for name in names), dtype=float) / len(runs)
    table = pd.DataFrame(shares)
    table = table.reindex(all_columns).fillna(0)
    return table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]


def runtime_charts(results: Results, looks: Mapping[str, Look]) -> Iterator[Chart]:
    board, keys = results.leaderboard.dropna(subset="mean"), ["dataset", "protocol"]
    timed = board[board.metric.isin([name for name, declared in results.metrics.items() if declared.timed])]
    for (dataset, protocol, metric), rows in timed[~has_unfit_times(timed)].groupby([*keys, "metric"], sort=False):
        times = rows.drop_duplicates("method").set_index("method")["mean"].sort_values().clip(lower=1e-6)
        unit = results.metrics[metric].unit
        yield Chart(
            (dataset, protocol, text.words(metric)),
            "The mean over runs, on one machine. A method whose time is not ranked is left out.",
            Axis(
                f"{text.words(metric)} ({unit})" if unit else text.words(metric),
                (times.min() / 2, times.max() * 2),
                log=True,
            ),
            Axis(names=list(times.index)),
            _one_each(times, looks, f"{{:.3g}} {unit}" if unit else "{:.3g}"),
            facets={"dataset": dataset, "protocol": protocol, "metric": metric},
        )


def rank_chart(ranking: Ranking, looks: Mapping[str, Look]) -> Chart:
    """Build Demšar's critical-difference diagram, set upright so that long names have room."""
    ranks = ranking.mean_ranks
    # A bar stands just before the best rank that it joins, where no marker can be.
    step = 0.025 * len(ranks)
    bars = [
        Series(
            "" if at else "not told apart by Wilcoxon's test",
            Look(),
            [ranks.iloc[first] - step] * 2,
            [first, last],
            line=2,
        )
        for at, (first, last) in enumerate(ranking.cliques())
    ]
    return Chart(
        (ranking.protocol, text.words(ranking.metric), f"ranks over {ranking.n_datasets} datasets"),
        "A grey bar spans methods that Wilcoxon's tests, Holm-adjusted, do not tell apart. Nemenyi's critical "
        f"difference is {ranking.critical_difference:.2f}. {' '.join(ranking.notes)}".strip(),
        Axis(f"mean rank by {text.words(ranking.metric)}", padded([1, len(ranks)], 1)),
        Axis(names=[f"{method} {ranking.marks.get(method, '')}".strip() for method in ranks.index]),
        bars + _one_each(ranks, looks, "mean rank {:.2f}, where 1 is best"),
        facets={"protocol": ranking.protocol, "metric": ranking.metric},
    )


def _one_each(values: pd.Series, looks: Mapping[str, Look], pattern: str) -> list[Series]:
    return [
        Series("", looks[method], [value], [at], [method], says=[f"{method}: {pattern.format(value)}"])
        for at, (method, value) in enumerate(values.items())
    ]
