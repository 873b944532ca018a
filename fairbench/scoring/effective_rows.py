"""Effective rows: how many independent rows a test set is worth, when rows have weights or people recur."""

import math

import numpy as np

from fairbench.counts import Array
from fairbench.metrics.outcome import Outcome


def effective_rows(outcome: Outcome, codes: Array, n_groups: int) -> Array:
    """Compute Kish's effective sample size for each group, as `codes` numbers them.

    The size is reduced according to how strongly the rows of one unit, such as a person, are correlated. If they are
    perfectly correlated, each unit counts as one row.
    """
    weights = outcome.weights / (outcome.weights.max() or 1)  # so that no square overflows, or vanishes
    variances = np.bincount(codes, weights**2, n_groups)
    if outcome.units is not None:
        units = np.unique(outcome.units, return_inverse=True)[1]
        of_unit = np.bincount(units, weights)[units]
        if_all_alike = np.bincount(codes, weights * of_unit, n_groups)
        variances += _unit_correlation(outcome, weights, units, of_unit) * (if_all_alike - variances)
    totals = np.bincount(codes, weights, n_groups)
    return np.asarray(np.divide(totals**2, variances, out=np.zeros(n_groups), where=variances > 0))


def _unit_correlation(outcome: Outcome, weights: Array, units: Array, of_unit: Array) -> float:
    """Estimate, from 0 to 1, how correlated the predictions or their correctness are within units. It errs high."""
    groups, target = outcome.groups.codes.astype(np.intp), outcome.target
    labels = target.classes_of(outcome.y_true)
    candidates = [_residuals(target.losses(outcome.y_true, outcome.y_pred), np.zeros_like(groups), weights)]
    for predicted in target.as_numbers(outcome.y_pred):
        candidates.append(_residuals(predicted, groups, weights))
        if target.kind == "binary":
            within_label = _residuals(predicted, 2 * groups + labels, weights)
            candidates += [within_label * (labels == label) for label in (0, 1)]
    if target.classes:  # a class that is never predicted says nothing of the others
        candidates = [residuals for residuals in candidates if residuals.any()] or candidates
    allowance, highest = 1 + 2 * math.sqrt(2 / (units.max() + 1)), 0.0
    for residuals in candidates:
        if_unrelated = np.sum((weights * residuals) ** 2)
        if_all_alike = np.sum(weights * of_unit * residuals**2)
        # The correlation cannot be estimated here, as when every prediction is positive, so assume the highest.
        if if_all_alike <= if_unrelated:
            return 1.0
        found = allowance * np.sum(np.bincount(units, weights * residuals) ** 2)
        highest = max(highest, float((found - if_unrelated) / (if_all_alike - if_unrelated)))
    return min(highest, 1.0)


def _residuals(values: Array, codes: Array, weights: Array) -> Array:
    totals = np.bincount(codes, weights)
    return np.asarray(values - (np.bincount(codes, weights * values) / np.where(totals > 0, totals, 1))[codes])
