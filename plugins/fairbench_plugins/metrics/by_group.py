"""Metrics that look at every group.

Sampling noise in small groups biases each of these metrics, so each computes its own confidence limits.
"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from fairbench import Counts, Outcome, Undefined, count_metric, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.performance import LABELS, roc_auc

ALPHA, BINS = 0.05, 10
ONE_GROUP = Undefined("the rows hold one group only")


def _z(n_tests: float = 1) -> float:
    """Return the two-sided normal quantile, with Bonferroni's correction for `n_tests` tests."""
    return NormalDist().inv_cdf(1 - ALPHA / 2 / n_tests)


def _rows_by_group(codes: Array, weights: Array) -> Iterator[tuple[int, Array]]:
    """Yield the code and the row positions of each group that has any weight."""
    order = np.argsort(codes, kind="stable")
    for code, rows in enumerate(np.split(order, np.bincount(codes).cumsum()[:-1])):
        if weights[rows].any():
            yield code, rows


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
    return float((errors - bias - _z(len(errors)) * spread).max()), float((errors + _z() * spread).max())


@metric(ideal=0.0, bounds=(0, 1), limits=_calibration_limits)
def calibration_error(outcome: Outcome) -> float | Undefined:
    """The worst group's calibration error: over ten equal bins of scores, Σ |Σ (label − score)| / rows."""
    if outcome.y_score is None:
        return Undefined("the method gives no scores")
    if not ((outcome.y_score >= 0) & (outcome.y_score <= 1)).all():
        return Undefined("the scores are not probabilities")
    return float(np.abs(_by_bin(outcome, outcome.y_true - outcome.y_score)).sum(axis=1).max())


def _aucs(outcome: Outcome) -> dict[int, float] | Undefined:
    """Compute the AUC within each group that a gap compares, keyed by its position in `_compared`."""
    counts, codes = outcome.counts, outcome.groups.codes
    sides = codes if counts.privileged is None else (codes != counts.privileged).astype(np.int8)
    names, found = counts.sides().groups, {}
    bare = replace(outcome, sensitive={})
    if isinstance(overall := roc_auc(outcome), Undefined):
        return overall
    for side, rows in _rows_by_group(sides, outcome.weights):
        if isinstance(auc := roc_auc(bare.take(rows)), Undefined):
            return Undefined(f"the group {names[side]!r} holds one class only")
        found[side] = auc
    if len(found) < 2:
        return ONE_GROUP
    for position, group in enumerate(counts.singled_out, 2):
        if not isinstance(auc := roc_auc(bare.take(np.flatnonzero(codes == group))), Undefined):
            found[position] = auc
    return found


def _compared(counts: Counts) -> Array:
    """Return the tables of the two sides (or of every group), and then of the groups that are singled out."""
    return np.concatenate([counts.sides().table, counts.table[list(counts.singled_out)]])


def _auc_gap_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return confidence limits for `auc_gap`, from Hanley and McNeil's (1982) variance of each AUC.

    Each AUC is first moved a little toward ½, so that its variance is never 0.
    """
    found, counts = _aucs(outcome), outcome.counts
    assert isinstance(found, dict)
    totals = counts.table.sum(axis=(1, 2))
    effective = counts.holding(counts.table * (rows / np.where(totals > 0, totals, 1))[:, None, None])
    negatives, positives = _compared(effective)[list(found)].sum(axis=2).T
    aucs, fewer = np.array(list(found.values())), np.minimum(negatives, positives)
    area = (aucs * fewer + 1) / (fewer + 2)
    ties = np.maximum(positives + negatives - 2, 0) / 2 * ((1 - area) / (2 - area) + area / (1 + area))
    variances = area * (1 - area) * (1 + ties) / (positives * negatives)
    variances = np.maximum(variances, area * (1 - area) / fewer / 2)  # with one class rare, that is too hopeful
    gaps, deviations = np.subtract.outer(aucs, aucs), np.sqrt(np.add.outer(variances, variances))
    if counts.privileged is not None:
        gaps, deviations = gaps[0, 1:], deviations[0, 1:]
        widest = np.abs(gaps).argmax()
        near, far = abs(gaps[widest]) - _z(len(gaps)) * deviations[widest], (np.abs(gaps) + _z() * deviations).max()
        return (float(near), float(far)) if gaps[widest] >= 0 else (float(-far), float(-near))
    np.fill_diagonal(deviations, 0)
    n_pairs = len(aucs) * (len(aucs) - 1) / 2
    return float((gaps - _z(n_pairs) * deviations).max()), float((gaps + _z() * deviations).max())


@metric(ideal=0.0, bounds=(-1, 1), limits=_auc_gap_limits)
def auc_gap(outcome: Outcome) -> float | Undefined:
    """The AUC within the privileged group less that within the others; with none declared, highest less lowest."""
    aucs = _aucs(outcome)
    if isinstance(aucs, Undefined):
        return aucs
    if outcome.counts.privileged is None:
        return max(aucs.values()) - min(aucs.values())
    return max((aucs[0] - auc for auc in aucs.values()), key=abs)


def _shares_and_rates(outcome: Outcome) -> tuple[Array, Array, Array]:
    """Return a mask of the groups that have any weight, their shares of the weight, and their positive rates."""
    granted, total = outcome.counts.trials()
    return total > 0, total[total > 0] / total.sum(), granted[total > 0] / total[total > 0]


def _variance_of_rates(outcome: Outcome) -> float:
    """Estimate the variance of the groups' rates of positive predictions, without bias.

    V = Σ w (r − r̄)² − Σ w (1 − w) r (1 − r) / (n − 1), where w is a group's share, r its rate and n its number of
    rows. If rows have weights, n is Kish's effective sample size.
    """
    present, shares, rates = _shares_and_rates(outcome)
    weights = outcome.weights / outcome.weights.max()
    sums, squares = (np.bincount(outcome.groups.codes, weights**power, len(present))[present] for power in (1, 2))
    rows, mean = sums**2 / squares, shares @ rates
    # One row says nothing of its own variance, so it is given everyone's.
    noise = np.where(rows > 1.001, rates * (1 - rates) / np.maximum(rows - 1, 0.001), mean * (1 - mean))
    return float(shares @ (rates - mean) ** 2 - (shares * (1 - shares)) @ noise)


def _spread_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return confidence limits for `parity_spread`, by Scheffé's bound.

    The uncorrected spread is a norm of the rates, so its error is at most the same norm of the noise.
    """
    from scipy.special import chdtri  # slow to import

    present, shares, rates = _shares_and_rates(outcome)
    smoothed = (rates * rows[present] + 2) / (rows[present] + 4)
    noise = np.sqrt((shares * smoothed * (1 - smoothed) / rows[present]).max() * chdtri(len(rates) - 1, ALPHA))
    plain, value = np.sqrt(shares @ (rates - shares @ rates) ** 2), np.sqrt(max(_variance_of_rates(outcome), 0))
    return float(min(plain - noise, value)), float(plain + noise)


@metric(
    ideal=0.0,
    bounds=(0, 0.5),
    limits=_spread_limits,
    square=_variance_of_rates,
    caveat="it weighs groups by their size, so read it beside the gap, which shows a small group that is harmed",
)
def parity_spread(outcome: Outcome) -> float | Undefined:
    """The standard deviation of the groups' rates of being granted, less what sampling noise adds to it.

    The idea is Lum, Zhang and Bower's (2022). Weighing the groups by their size is our departure.
    """
    if _shares_and_rates(outcome)[0].sum() < 2:
        return ONE_GROUP
    return float(np.sqrt(max(_variance_of_rates(outcome), 0)))
