"""Gaps between the groups' mean predictions, and between their errors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairbench import Outcome, Undefined, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA, ONE_GROUP, z
from fairbench_plugins.metrics.errors import NUMBER, squared_errors
from fairbench_plugins.metrics.sides import Sides, t

Figures = Callable[[Outcome, Sides], tuple[Array, Array]]
"""Gives each side's figure, and the variance that it would have on one row."""


def _mean_predictions(outcome: Outcome, sides: Sides) -> tuple[Array, Array]:
    return sides.means(outcome.y_pred), sides.variances(outcome.y_pred)


def _root_mean_errors(outcome: Outcome, sides: Sides) -> tuple[Array, Array]:
    errors = squared_errors(outcome)
    means = sides.means(errors)
    return np.sqrt(means), sides.variances(errors) / np.where(means > 0, 4 * means, np.inf)  # by the delta method


def _widest(figures: Figures, outcome: Outcome) -> float | Undefined:
    """Return the widest difference. It keeps its sign if a group is privileged."""
    if not len((sides := Sides.of(outcome)).pairs):
        return ONE_GROUP
    gaps = sides.across_pairs(figures(outcome, sides)[0], np.subtract)
    widest = float(gaps[np.abs(gaps).argmax()])
    return abs(widest) if outcome.counts.privileged is None else widest


def _limits(figures: Figures, outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return the 95% confidence limits of the widest gap.

    Any pair may come out widest by chance, so the limit nearer to 0 has Bonferroni's correction for the pairs.
    """
    sides = Sides.of(outcome)
    (values, variances), sizes = figures(outcome, sides), sides.sizes(outcome, rows)
    gaps, fewer = sides.across_pairs(values, np.subtract), sides.across_pairs(sizes, np.minimum)
    errors = np.sqrt(sides.across_pairs(variances / np.maximum(sizes - 1, 1), np.add))
    near, far = np.abs(gaps) - t(ALPHA / len(gaps), fewer) * errors, (np.abs(gaps) + t(ALPHA, fewer) * errors).max()
    if outcome.counts.privileged is None:
        return max(float(near.max()), 0.0), float(far)
    widest = np.abs(gaps).argmax()
    return (float(near[widest]), float(far)) if gaps[widest] >= 0 else (float(-far), float(-near[widest]))


def _by_chance(figures: Figures, outcome: Outcome, rows: Array, probability: float) -> float:
    sides = Sides.of(outcome)
    everyone = Sides([np.arange(len(outcome.y_true))], [outcome.weights / outcome.weights.sum()], sides.pairs, [])
    errors = np.sqrt(figures(outcome, everyone)[1] * sides.across_pairs(1 / sides.sizes(outcome, rows), np.add))
    return float(z(probability / len(errors)) * errors.max())


def _gap_of(
    figures: Figures, shrinks: bool
) -> Callable[[Callable[[Outcome], float | Undefined]], Callable[..., object]]:
    limits, chance = partial(_limits, figures), partial(_by_chance, figures)
    return metric(ideal=0.0, gap="signed", targets=NUMBER, limits=limits, chance=chance, shrinks=shrinks)


@_gap_of(_mean_predictions, shrinks=True)
def mean_gap(outcome: Outcome) -> float | Undefined:
    """The gap in the groups' mean predictions, in the target's units."""
    return _widest(_mean_predictions, outcome)


@_gap_of(_root_mean_errors, shrinks=False)
def error_gap(outcome: Outcome) -> float | Undefined:
    """The gap in the groups' RMSE, in the target's units."""
    return _widest(_root_mean_errors, outcome)
