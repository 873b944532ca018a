"""Metrics of the group that fares worst: its accuracy, and its calibration.

Sampling noise in small groups biases each of these metrics, so each computes its own confidence limits.
"""

import numpy as np

from fairbench import Counts, Outcome, Undefined, count_metric, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA, z
from fairbench_plugins.metrics.performance import LABELS

BINS = 10


def _accuracies(counts: Counts) -> Array:
    """Return each group's accuracy. It is infinite for a group with no rows."""
    rows, right = counts.table.sum(axis=(-2, -1)), np.trace(counts.table, axis1=-2, axis2=-1)
    return np.where(rows > 0, right / np.where(rows > 0, rows, 1), np.inf)


def _worst_accuracy_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return the lowest of the groups' Clopper-Pearson limits for accuracy.

    Any group may come out lowest by chance, so the upper limit is corrected for the number of groups.
    """
    from scipy.special import betaincinv  # slow to import

    accuracies = _accuracies(outcome.counts)[rows > 0]
    right, wrong = accuracies * rows[rows > 0], (1 - accuracies) * rows[rows > 0]
    low = np.nan_to_num(betaincinv(right, wrong + 1, ALPHA / 2))
    high = 1 - np.nan_to_num(betaincinv(wrong, right + 1, ALPHA / 2 / len(right)))
    return float(low.min()), float(high.min())


@count_metric(ideal=1.0, bounds=(0, 1), limits=_worst_accuracy_limits, targets=LABELS)
def worst_group_accuracy(counts: Counts) -> Array:
    """The accuracy of the group that has the lowest."""
    lowest = _accuracies(counts).min(axis=-1)
    return counts.only_where(np.isfinite(lowest), lowest, "no row has any weight")


def _by_bin(outcome: Outcome, values: Array) -> Array:
    """Sum the weighted `values` for each group and bin of scores, and divide by the group's total weight."""
    assert outcome.y_score is not None
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], outcome.y_score)
    totals = outcome.counts.table.sum(axis=(1, 2))
    sums = np.bincount(outcome.groups.codes.astype(np.intp) * BINS + bins, outcome.weights * values, len(totals) * BINS)
    return sums.reshape(-1, BINS) / np.where(totals > 0, totals, 1)[:, None]


def _calibration_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return confidence limits for `calibration_error`.

    Noise raises a bin's error by at most the size of the noise, which is √(2/π) standard deviations on average.
    """
    assert outcome.y_score is not None
    residuals, present = outcome.y_true - outcome.y_score, rows > 0
    errors = np.abs(_by_bin(outcome, residuals)).sum(axis=1)[present]
    variances = np.maximum(_by_bin(outcome, residuals**2), _by_bin(outcome, outcome.y_score * (1 - outcome.y_score)))
    deviations = np.sqrt(variances[present] / rows[present, None])
    bias, spread = np.sqrt(2 / np.pi) * deviations.sum(axis=1), np.linalg.norm(deviations, axis=1)
    return float((errors - bias - z(ALPHA / len(errors)) * spread).max()), float((errors + z(ALPHA) * spread).max())


@metric(ideal=0.0, bounds=(0, 1), limits=_calibration_limits)
def calibration_error(outcome: Outcome) -> float | Undefined:
    """The worst group's calibration error: over ten equal bins of scores, Σ |Σ (label − score)| / rows."""
    if outcome.y_score is None:
        return Undefined("the method gives no scores")
    if not ((outcome.y_score >= 0) & (outcome.y_score <= 1)).all():
        return Undefined("the scores are not probabilities")
    return float(np.abs(_by_bin(outcome, outcome.y_true - outcome.y_score)).sum(axis=1).max())
