"""Accuracy against a gap: which methods are Pareto optimal, and what mixing with a constant achieves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairbench.analysis.baselines import cells_of, describe_methods
from fairbench.analysis.constant_answers import ConstantAnswer, performance_of
from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.analysis.mixing import MixingTest, can_be_mixed, mixed_accuracy
from fairbench.analysis.narrowing import Names, chosen
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST


@dataclass(frozen=True)
class Tradeoff:
    """The trade-off between accuracy and one gap metric, on one dataset, protocol and attribute."""

    dataset: str
    protocol: str
    attribute: str
    metric: str
    performance: str
    """The metric that stands as its accuracy. For a number, that is R²."""
    constant_accuracy: float
    """That of the best constant answer."""
    points: pd.DataFrame
    """One row for each method. `gap` is its mean distance from parity. Three columns concern fairness-aware methods:

    unmitigated: the learner that the method is compared with.
    mixed: that learner's accuracy once a random share of its answers is replaced by the constant, so that its gap
        equals the method's.
    no_better_than_mixing: true unless a test shows the method to be more accurate than `mixed`.
    """


def tradeoffs(results: Results, metric: Names = None) -> Iterator[Tradeoff]:
    """Yield the trade-offs against these gap metrics; by default, against those that `can_be_mixed` accepts."""
    gaps = {name: declared for name, declared in results.metrics.items() if declared.gap}
    mixable = [name for name, declared in gaps.items() if can_be_mixed(declared)]
    asked = chosen("gap metric", metric, gaps) if metric else mixable
    results = on_shared_runs(results)
    board, constants = results.leaderboard.dropna(subset="mean"), ConstantAnswer(results)
    for (dataset, protocol, attribute), rows in board.groupby(CONTEST, sort=False):
        performance = performance_of(results, dataset)
        accuracy = rows[rows.metric == performance].set_index("method")
        methods = describe_methods(results, dataset, protocol)
        cells = cells_of(results, dataset, protocol)
        constant = constants.over_all(list(cells.itertuples()))
        for name in asked:
            gap = rows[rows.metric == name].set_index("method")
            points = _points(accuracy, gap).join(methods)
            if len(points):
                test = MixingTest(results, cells, attribute, name, constant)
                points = _with_pareto(points)
                if name in mixable:
                    points = _with_mixing(points, constant, test)
                else:
                    points = points.assign(unmitigated=None, mixed=np.nan, no_better_than_mixing=False)
                yield Tradeoff(dataset, protocol, attribute, name, performance, constant, points)


def _points(accuracy: pd.DataFrame, gap: pd.DataFrame) -> pd.DataFrame:
    left = {"mean": "accuracy", "ci_low": "accuracy_low", "ci_high": "accuracy_high", "constant": "constant"}
    right = {"distance": "gap", "distance_low": "gap_low", "distance_high": "gap_high"}
    points = accuracy[list(left)].rename(columns=left).join(gap[list(right)].rename(columns=right), how="inner")
    accuracy, gap = accuracy.loc[points.index], gap.loc[points.index]
    n_missing = np.maximum(gap.n_missing, accuracy.n_missing)
    return points.assign(n_missing=n_missing, complete=gap.complete & accuracy.complete)


def _with_pareto(points: pd.DataFrame) -> pd.DataFrame:
    accuracy, gap = points.accuracy.round(12).to_numpy(), points.gap.round(12).to_numpy()
    no_worse = (accuracy[:, None] >= accuracy) & (gap[:, None] <= gap)
    beats = no_worse & ~no_worse.T & points.complete.to_numpy()[:, None]
    return points.assign(pareto=~beats.any(axis=0) & points.complete)


def _with_mixing(points: pd.DataFrame, constant_accuracy: float, test: MixingTest) -> pd.DataFrame:
    alone = points[points.alone & (points.constant < 1) & points.complete]
    unaware = alone.accuracy[~alone.aware]
    has_own = points.learner.isin(alone.index) & ~points.alone
    unmitigated = points.learner.where(has_own, unaware.idxmax() if len(unaware) else None).where(points.aware)
    full = points.reindex(unmitigated).set_axis(points.index)
    mixed = mixed_accuracy(points.gap, full.gap, full.accuracy, constant_accuracy)
    flagged = [
        isinstance(model, str) and points.constant[method] < 1 and not test.is_better(method, model)
        for method, model in unmitigated.items()
    ]
    return points.assign(unmitigated=unmitigated, mixed=mixed, no_better_than_mixing=np.array(flagged, bool))
