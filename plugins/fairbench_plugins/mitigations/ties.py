"""Estimates how a learner with tied scores will score new rows.

Out-of-fold scores are a poor guide here. Each fold's tree gives a leaf a slightly different score, so a cut-off that
seems to divide the leaf's rows accepts all or none of them in the final tree. The final learner's in-sample scores have
the ties in the right places, but are too optimistic if it overfits. So the weight under each cut-off is taken to be

    final learner on its training rows + (fold learners on held-out rows - fold learners on their training rows)

The bracket is near 0 for a shallow tree. For a forest the first and last terms nearly cancel.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.optimize import isotonic_regression

from fairbench.counts import Array
from fairbench_plugins.mitigations.cutoffs import cutoffs_between

LARGE_TIE = 0.01  # of a group's weight, which is how far its rate moves if the tie falls on the wrong side


def has_large_tie(scores: Array, groups: Array, mass: Array) -> bool:
    """Tell whether several rows with one score make up `LARGE_TIE` of some group."""
    for group in np.unique(groups):
        own = (groups == group) & (mass > 0)
        _, level, sizes = np.unique(scores[own], return_inverse=True, return_counts=True)
        is_large = np.bincount(level, mass[own]) >= LARGE_TIE * mass[own].sum()
        if (is_large & (sizes > 1)).any():
            return True
    return False


def is_mostly_ties(answers: Array, mass: Array) -> bool:
    """Tell whether most of the weight lies in large ties, as in a small tree's leaves.

    answers: for each row, one prediction or a vector of class probabilities.
    """
    _, level, sizes = np.unique(answers, axis=0, return_inverse=True, return_counts=True)
    shares = np.bincount(level.ravel(), mass / mass.max()) / (mass / mass.max()).sum()
    return bool(shares[(shares >= LARGE_TIE) & (sizes > 1)].sum() > 0.5)


def without_optimism(
    scores: Array, by_fold: Sequence[Array], splits: Sequence[tuple[Array, Array]], y: Array, groups: Array, mass: Array
) -> tuple[Array, Array, Array, Array]:
    """Estimate how the scores of new rows will be distributed, by the correction in this module's docstring.

    The estimate is returned as the scores, labels, groups and weights of some made-up rows.

    scores: the final learner's, on its training rows.
    by_fold: each fold's learner's scores, on all the rows.
    splits: each fold's training and held-out positions.
    """
    # A learner that overfits gives no middling scores to its own rows, and cut-offs are needed there too.
    folds = list(zip(by_fold, splits, strict=True))
    levels = np.unique(np.concatenate([scores, *(theirs[test] for theirs, (_, test) in folds)]))
    cutoffs = cutoffs_between(levels)

    def weight_by_level(cell: Array, scored: Sequence[tuple[Array, Array]]) -> Array:
        """Add up a cell's weight at each level. Each pair holds scores, and the positions at which they count."""
        totals = np.zeros(len(levels))
        for some_scores, positions in scored:
            rows = positions[cell[positions]]
            totals += np.bincount(np.searchsorted(cutoffs, some_scores[rows]), mass[rows], len(levels))
        return totals

    parts = []
    for group, label in product(np.unique(groups), (0, 1)):
        cell = (groups == group) & (y == label)
        by_level = weight_by_level(cell, [(scores, np.arange(len(y)))])
        held_out = weight_by_level(cell, [(theirs, test) for theirs, (_, test) in folds])
        trained_on = weight_by_level(cell, [(theirs, train) for theirs, (train, _) in folds])
        if held_out.any() and trained_on.any():
            by_level += by_level.sum() * (held_out / held_out.sum() - trained_on / trained_on.sum())
        # Noise can leave a level with negative weight, so take the nearest running total that never falls.
        total = mass[cell].sum()
        under = isotonic_regression(by_level.cumsum(), increasing=True).x[:-1].clip(0, total)
        by_level = np.diff(under, prepend=0, append=total)
        held = np.flatnonzero(by_level)  # among many groups, each has few of the levels
        parts.append((levels[held], np.full(len(held), label), np.full(len(held), group), by_level[held]))
    scores, y, groups, mass = (np.concatenate(column) for column in zip(*parts, strict=True))
    return scores, y, groups, mass
