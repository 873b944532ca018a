"""The two objectives of a subset of features: F1, and the ratio of odds between the groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from fairbench.counts import Array
from fairbench_plugins.fairexp.features import QUARTILES, is_numeric

N_CONTEXT_COLUMNS = 2
PRIOR_ROWS = 10


class Score(NamedTuple):
    """A subset's two objectives. Both are better when higher."""

    f1: float
    fairness: float


class Scorer:
    """Fits class-balanced logistic regression on some rows, and scores it on the others."""

    def __init__(self, values: Array, y: Array, groups: Array, contexts: Array, fitted: Array, scored: Array) -> None:
        standard = (values - values[fitted].mean(axis=0)) / values[fitted].std(axis=0)
        by_feature = np.vstack([standard.T, np.ones(len(y))])
        self._fit_on, self._score_on = by_feature.take(fitted, axis=1), by_feature.take(scored, axis=1)
        self._y, self._truth = y[fitted], y[scored]
        self._balance = (len(fitted) / 2 / np.bincount(self._y))[self._y]
        self._rarer = int(y.mean() <= 0.5)
        self._groups, self._contexts = groups[scored], contexts[scored]

    def __call__(self, subset: frozenset[int]) -> Score:
        at = [*sorted(subset), -1]
        chances = expit(logistic(self._fit_on[at], self._y, self._balance) @ self._score_on[at])
        called, actual = (chances > 0.5) == self._rarer, self._truth == self._rarer
        f1 = 2 * (called & actual).sum() / max(called.sum() + actual.sum(), 1)
        return Score(float(f1), -abs(odds_ratio(chances, self._groups, self._contexts) - 1))


def logistic(by_feature: Array, y: Array, weights: Array) -> Array:
    """Return coefficients under an L2 penalty with C = 1, by Newton's method. The last feature is the intercept."""
    penalty = np.append(np.ones(len(by_feature) - 1), 1e-8)
    coefficients = np.zeros(len(by_feature))
    for _ in range(25):
        chances = expit(coefficients @ by_feature)
        gradient = by_feature @ (weights * (chances - y)) + penalty * coefficients
        rooted = by_feature * np.sqrt(weights * chances * (1 - chances))
        step = np.linalg.solve(rooted @ rooted.T + np.diag(penalty), gradient)
        coefficients -= step
        if abs(step).max() < 1e-2:  # the error left is about the square of this
            break
    return coefficients


def odds_ratio(chances: Array, groups: Array, contexts: Array) -> float:
    """Return the ratio of the privileged group's predicted odds to the other's, averaged over contexts by their size.

    Only contexts that hold both groups count. If there is none, all rows form one.
    """
    cells, n_cells = 2 * contexts + groups, 2 * (contexts.max() + 1)
    sizes = np.bincount(cells, minlength=n_cells).reshape(-1, 2)
    shared = sizes.all(axis=1)
    if not shared.any() and contexts.any():
        return odds_ratio(chances, groups, np.zeros_like(contexts))
    means = np.bincount(cells, chances, minlength=n_cells).reshape(-1, 2)[shared] / sizes[shared]
    means = means.clip(1e-6, 1 - 1e-6)
    odds = means / (1 - means)
    return float(np.average(odds[:, 1] / odds[:, 0], weights=sizes[shared].sum(axis=1)))


def find_contexts(admissible: pd.DataFrame, y: Array) -> tuple[list[str], Array]:
    """Return the columns whose quartiles explain most of the label's variance, and each row's context."""
    binned = {name: _quartile(column, y) for name, column in admissible.items()}
    explained = {name: _positive_rate(codes, y).var() for name, codes in binned.items()}
    chosen = sorted(binned, key=lambda name: -explained[name])[:N_CONTEXT_COLUMNS]
    contexts = np.zeros(len(y), int)
    for name in chosen:
        contexts = contexts * (len(QUARTILES) + 1) + binned[name]
    return chosen, contexts


def _quartile(column: pd.Series, y: Array) -> Array:
    """Return each row's quartile. Categories are ordered by their positive rate, and missing numbers come last."""
    if is_numeric(column):
        ranks, distinct = pd.factorize(column, sort=True)  # exact for integers of any size
        values = np.where(ranks < 0, len(distinct), ranks).astype(float)
    else:
        values = _positive_rate(pd.factorize(column)[0] + 1, y)
    edges = np.quantile(values, QUARTILES, method="inverted_cdf")
    edges = np.minimum(edges, np.nextafter(values.max(), -np.inf))  # the maximum would separate nothing
    return np.asarray(np.searchsorted(edges, values))


def _positive_rate(codes: Array, y: Array) -> Array:
    """Return the positive rate of each row's code, shrunk to the overall rate so that identifiers explain little."""
    return np.asarray((np.bincount(codes, y) + PRIOR_ROWS * y.mean()) / (np.bincount(codes) + PRIOR_ROWS))[codes]
