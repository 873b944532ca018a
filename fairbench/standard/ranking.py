"""The uncertainty of the standard leaderboard: intervals for scores, and ranges of ranks.

The tasks are treated as the sample, so an interval says what to expect on other tasks like these.
"""

import math

import numpy as np

from fairbench.analysis.runs import Design
from fairbench.counts import Array
from fairbench.scoring.rates import ALPHA

RESAMPLES = 2000


def margin(values: Array) -> float:
    """Return the half-width of the 95% t interval for a mean over tasks."""
    return float(Design("plain t", 1 / len(values)).margin(values)) if len(values) > 1 else math.nan


def rank_ranges(areas: Array) -> tuple[Array, Array, Array]:
    """Return each entry's rank, and the middle 95% of its ranks when the tasks are drawn again with replacement.

    areas: by entry and task. Equal scores share the better rank.
    """
    n_tasks = areas.shape[1]
    # NumPy promises that this older generator never changes, so every release prints the same ranges.
    drawn = np.random.RandomState(0).randint(n_tasks, size=(RESAMPLES, n_tasks))
    rank, resampled = _ranks(areas.mean(axis=1)), np.array([_ranks(areas[:, tasks].mean(axis=1)) for tasks in drawn])
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2], axis=0, method="inverted_cdf")
    return rank, np.minimum(low, rank), np.maximum(high, rank)


def _ranks(scores: Array) -> Array:
    scores = scores.round(9)
    return np.asarray(1 + (scores[None] > scores[:, None]).sum(axis=1))
