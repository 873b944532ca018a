"""The naive Bayes that ranks a chunk's rows for massaging. It takes categories and missing values as they are."""

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.kit.columns import EXACT_INTEGERS, usual_range

_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean")


def log_odds(X: pd.DataFrame, labels: Array, weights: Array) -> Array:
    """Return each row's log odds of the label 1, up to a constant, by naive Bayes fitted to these same rows.

    Numbers are Gaussian, and whether one is missing is a category. `weights` should have a mean of about 1.
    """
    by_label = np.array([weights * (1 - labels), weights * labels])
    total = np.zeros(len(X))
    for _, column in X.items():
        values = column.array
        present = ~np.asarray(values.isna())
        known = np.asarray(values[present])
        if isinstance(values, pd.Categorical) or pd.api.types.infer_dtype(known) not in _NUMERIC:
            total += _categorical_log_ratio(values.factorize(use_na_sentinel=False)[0], by_label)
        elif present.any():
            total[present] += _gaussian_log_ratio(_rescaled(known), by_label[:, present])
            total += _categorical_log_ratio(present.astype(int), by_label)
    return total


def _categorical_log_ratio(levels: Array, by_label: Array) -> Array:
    """Return each row's log likelihood ratio from a categorical column, with Laplace smoothing."""
    if levels.min() == levels.max():
        return np.zeros(len(levels))
    counts = np.array([np.bincount(levels, weights) for weights in by_label]) + 1
    negative, positive = np.log(counts / counts.sum(axis=1, keepdims=True))
    return np.asarray((positive - negative)[levels])


def _gaussian_log_ratio(numbers: Array, by_label: Array) -> Array:
    """Return each row's Gaussian log likelihood ratio.

    Each label gets one extra, average row, so that no variance is 0.
    """
    pooled = numbers.var()
    if pooled == 0:
        return np.zeros(len(numbers))
    mass = by_label.sum(axis=1, keepdims=True) + 1
    means = ((by_label * numbers).sum(axis=1, keepdims=True) + numbers.mean()) / mass
    squares = (numbers - means) ** 2
    variances = ((by_label * squares).sum(axis=1, keepdims=True) + pooled) / mass
    negative, positive = -(squares / variances + np.log(variances)) / 2
    return np.asarray(positive - negative)


def _rescaled(values: Array) -> Array:
    """Return the numbers scaled from 0 to 1, after clipping far outliers and infinities."""
    numbers = values.astype(float)
    if np.abs(numbers).max() >= EXACT_INTEGERS and pd.api.types.infer_dtype(values) == "integer":
        numbers = (values.astype(object) - int(np.sort(values)[len(values) // 2])).astype(float)
    numbers /= 2  # so that no difference overflows
    lowest, highest = usual_range(numbers)
    if lowest == highest:
        return np.where(np.isinf(numbers), np.sign(numbers), 0.0)
    return np.asarray((numbers.clip(lowest, highest) - lowest) / (highest - lowest))
