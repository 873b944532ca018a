"""How well a number is predicted."""

from typing import Literal

import numpy as np

from fairbench import Outcome, Undefined, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA
from fairbench_plugins.metrics.sides import t

NUMBER: tuple[Literal["number"]] = ("number",)


def squared_errors(outcome: Outcome) -> Array:
    return np.asarray((outcome.y_pred - outcome.y_true) ** 2)


def _means_after(outcome: Outcome, values: Array, steps: Array) -> Array:
    """Return the mean of the values after so many rows of a stream."""
    return np.asarray((outcome.weights * values).cumsum()[steps - 1] / outcome.weights.cumsum()[steps - 1])


def _rmse_after(outcome: Outcome, steps: Array) -> Array:
    return np.asarray(np.sqrt(_means_after(outcome, squared_errors(outcome), steps)))


def _mae_after(outcome: Outcome, steps: Array) -> Array:
    return _means_after(outcome, np.abs(outcome.y_pred - outcome.y_true), steps)


def _r2_after(outcome: Outcome, steps: Array) -> Array:
    shifted = outcome.y_true - outcome.y_true[0]  # so that large labels with a small spread lose no digits
    spread = _means_after(outcome, shifted**2, steps) - _means_after(outcome, shifted, steps) ** 2
    return np.asarray(1 - _rmse_after(outcome, steps) ** 2 / np.where(spread > 0, spread, np.nan))


@metric(ideal=0.0, bounds=(0, None), targets=NUMBER, smooth=True, curve=_rmse_after)
def rmse(outcome: Outcome) -> float:
    """The root of the mean squared error, in the target's units."""
    return float(np.sqrt(np.average(squared_errors(outcome), weights=outcome.weights)))


@metric(ideal=0.0, bounds=(0, None), targets=NUMBER, smooth=True, curve=_mae_after)
def mae(outcome: Outcome) -> float:
    """The mean absolute error, in the target's units."""
    return float(np.average(np.abs(outcome.y_pred - outcome.y_true), weights=outcome.weights))


@metric(ideal=1.0, bounds=(None, 1), targets=NUMBER, smooth=True, curve=_r2_after)
def r2(outcome: Outcome) -> float | Undefined:
    """R², the share of the labels' variance that the predictions explain. A constant answer has at most 0."""
    if outcome.y_true.min() == outcome.y_true.max():
        return Undefined("every test row has the same label")
    return outcome.target.performance(outcome.y_true, outcome.y_pred, outcome.weights)


def _by_group(outcome: Outcome, values: Array) -> Array:
    """Return each group's mean of the values. It is NaN for a group with no rows."""
    totals = outcome.counts.table.ravel()
    sums = np.bincount(outcome.groups.codes, outcome.weights * values, len(totals))
    return np.asarray(sums / np.where(totals > 0, totals, np.nan))


def _worst_error_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return the highest of the groups' limits for their RMSE.

    Squared errors are skewed, so the limits are set on their mean's logarithm. Any group may come out highest by
    chance, so the lower one is corrected for the number of groups.
    """
    errors, present = squared_errors(outcome), rows > 0
    means, squares = (_by_group(outcome, errors**power)[present] for power in (1, 2))
    relative = np.sqrt(np.maximum(squares / np.where(means > 0, means**2, np.inf) - 1, 0) / rows[present])
    low = means * np.exp(-t(ALPHA / present.sum(), rows[present]) * relative)
    high = means * np.exp(t(ALPHA, rows[present]) * relative)
    return float(np.sqrt(low.max())), float(np.sqrt(high.max()))


@metric(ideal=0.0, bounds=(0, None), targets=NUMBER, smooth=True, limits=_worst_error_limits)
def worst_group_error(outcome: Outcome) -> float:
    """The RMSE of the group that has the highest."""
    return float(np.sqrt(np.nanmax(_by_group(outcome, squared_errors(outcome)))))
