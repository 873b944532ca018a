"""The G² (likelihood-ratio) test on contingency tables."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

import fairbench
from fairbench.counts import Array

from .inputs import Feature, Features

N_BINS = 5


class GSquared:
    """Tests members against one target of 0s and 1s. Columns of over `max_levels` values are binned."""

    def __init__(self, target: Array, max_levels: int) -> None:
        self._target = target.astype(np.int64)
        self._max_levels = max_levels
        self._members: list[tuple[Array, int]] = []

    def marginal_p_values(self, features: Features) -> Array:
        everyone = np.zeros_like(self._target), 1
        return np.array([self._p_value(as_levels(column, self._max_levels), everyone) for column in features.values])

    def append(self, feature: Feature) -> None:
        self._members.append(as_levels(feature.values, self._max_levels))

    def remove(self, member: int) -> None:
        del self._members[member]

    def separating_set(self, member: int, max_k: int, level: float) -> list[int]:
        newest = len(self._members) - 1
        fixed = () if member == newest else (newest,)
        choices = [at for at in range(newest) if at != member]
        for k in range(1, min(max_k, newest) + 1):
            for chosen in combinations(choices, k - len(fixed)):
                if self.p_value(member, chosen + fixed) > level:
                    return [*chosen, *fixed]
        return []

    def p_value(self, member: int, given: Sequence[int]) -> float:
        strata = self._members[given[0]]
        for at in given[1:]:
            strata = crossed(*strata, *self._members[at])
        return self._p_value(self._members[member], strata)

    def _p_value(self, x: tuple[Array, int], strata: tuple[Array, int]) -> float:
        g_squared, freedom = statistic(*x, self._target, *strata)
        return float(chdtrc(freedom, max(g_squared, 0.0))) if freedom else 1.0


def as_levels(column: Array, max_levels: int) -> tuple[Array, int]:
    """Return each row's level, and how many there are.

    A column of over `max_levels` values is cut into fifths. Missing numbers get one more level.
    """
    missing = np.isnan(column)
    if missing.any():
        found, n_levels = as_levels(column[~missing], max_levels)
        levels = np.full(len(column), n_levels)
        levels[~missing] = found
        return levels, n_levels + 1
    values, counts = np.unique(column, return_counts=True)
    if len(values) <= max_levels:
        return np.searchsorted(values, column), len(values)
    # By middle rank, so that a value that most rows share does not take the others into its bin.
    bins = (N_BINS * (2 * counts.cumsum() - counts)) // (2 * len(column))
    lowest = values[np.flatnonzero(np.diff(bins)) + 1]
    return np.searchsorted(lowest, column, side="right"), len(lowest) + 1


@fairbench.compiled()
def crossed(first: Array, n_first: int, second: Array, n_second: int) -> tuple[Array, int]:
    """Number the pairs of levels that occur, so that there are never more strata than rows."""
    numbers = np.zeros((n_first, n_second), np.int64)  # from 1; 0 is a pair not yet seen
    strata = np.empty(len(first), np.int64)
    n_strata = 0
    for i in range(len(first)):
        if numbers[first[i], second[i]] == 0:
            n_strata += 1
            numbers[first[i], second[i]] = n_strata
        strata[i] = numbers[first[i], second[i]] - 1
    return strata, n_strata


@fairbench.compiled()
def statistic(x: Array, n_levels: int, target: Array, strata: Array, n_strata: int) -> tuple[float, int]:
    """Return G² = 2 Σ O·ln(O/E), and its degrees of freedom, which count the levels that each stratum holds."""
    observed = np.zeros((n_strata, n_levels, 2), np.int64)
    for i in range(len(x)):
        observed[strata[i], x[i], target[i]] += 1
    g_squared, freedom = 0.0, 0
    for stratum in range(n_strata):
        zeros = ones = 0
        for level in range(n_levels):
            zeros += observed[stratum, level, 0]
            ones += observed[stratum, level, 1]
        if zeros == 0 or ones == 0:
            continue
        freedom -= 1
        for level in range(n_levels):
            in_level = observed[stratum, level, 0] + observed[stratum, level, 1]
            freedom += in_level > 0
            for label in range(2):
                count = observed[stratum, level, label]
                if count > 0:
                    expected = in_level * (ones if label else zeros) / (zeros + ones)
                    g_squared += 2 * count * math.log(count / expected)
    return g_squared, freedom
