"""How well the labels are predicted, over all groups."""

from typing import Literal

import numpy as np

from fairbench import Counts, Outcome, Undefined, count_metric, metric
from fairbench.counts import Array

_ONE_CLASS = "the test rows hold one class only"
LABELS: tuple[Literal["binary", "classes"], ...] = ("binary", "classes")


@count_metric(ideal=1.0, bounds=(0, 1), targets=LABELS)
def accuracy(counts: Counts) -> Array:
    """The share of rows predicted correctly."""
    table = counts.confusion
    return counts.divide(np.trace(table, axis1=-2, axis2=-1), table.sum(axis=(-2, -1)), "no row has any weight")


@count_metric(ideal=1.0, bounds=(0, 1), targets=LABELS)
def balanced_accuracy(counts: Counts) -> Array:
    """The mean of the classes' recalls."""
    right, rows = np.diagonal(counts.confusion, axis1=-2, axis2=-1), counts.confusion.sum(axis=-1)
    return counts.only_where((rows > 0).sum(axis=-1) > 1, _mean_where_defined(right, rows), _ONE_CLASS)


def _mean_where_defined(numerators: Array, denominators: Array) -> Array:
    """Average some ratios over the classes. As in scikit-learn, a class that has none is passed over."""
    ratios = numerators / np.where(denominators > 0, denominators, 1)
    return np.asarray(ratios.sum(axis=-1) / np.maximum((denominators > 0).sum(axis=-1), 1))


@count_metric(ideal=1.0, bounds=(0, 1), targets=LABELS)
def f1(counts: Counts) -> Array:
    """The harmonic mean of precision and recall for the favourable label; with many classes, its mean over them."""
    table = counts.confusion
    if counts.classes:
        right = np.diagonal(table, axis1=-2, axis2=-1)
        return _mean_where_defined(2 * right, table.sum(axis=-1) + table.sum(axis=-2))
    twice_right = 2 * table[..., 1, 1]
    wrong = table[..., 0, 1] + table[..., 1, 0]
    return counts.divide(twice_right, twice_right + wrong, "no label or prediction is favourable")


@metric(ideal=1.0, bounds=(0, 1))
def roc_auc(outcome: Outcome) -> float | Undefined:
    """The chance that a favourable row scores above an unfavourable one; ties count half."""
    if outcome.y_score is None:
        return Undefined("the method gives no scores")
    if np.isnan(outcome.y_score).any():
        return Undefined("some scores are missing")
    (low, low_weights), (high, high_weights) = (_in_order(outcome, label) for label in (0, 1))
    pairs = low_weights.sum() * high_weights.sum()
    if pairs == 0:
        return Undefined(_ONE_CLASS)
    below = np.append(0, low_weights.cumsum())
    wins = high_weights @ below[low.searchsorted(high)]
    wins_and_ties = high_weights @ below[low.searchsorted(high, "right")]
    return float((wins + wins_and_ties) / 2 / pairs)


def _in_order(outcome: Outcome, label: int) -> tuple[Array, Array]:
    """Return the scores of the rows with this label in ascending order, and their weights."""
    assert outcome.y_score is not None
    rows = outcome.y_true == label
    scores = outcome.y_score[rows]
    if outcome.given_weights is None:
        scores.sort()
        return scores, outcome.weights[: len(scores)]
    order = scores.argsort()
    return scores[order], outcome.weights[rows][order]
