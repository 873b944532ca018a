"""SAOLA's two measures of the dependence between a pair of columns. Both run from 0 to 1."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

import fairbench
from fairbench.counts import Array

from .blocks import Fit
from .fisher_z import FisherZ, critical_correlation
from .g_squared import as_levels
from .inputs import Feature, Features


class Measure(Protocol):
    """A measure of dependence, which is 0 for a pair that counts as independent. It holds the members, by arrival."""

    def candidates(self, features: Features) -> list[int]:
        """Return the places of the columns that may depend on the label. The others need not be appended."""

    def append(self, feature: Feature) -> tuple[float, Iterator[float]]:
        """Make a column the newest member. Returns its dependence with the label, and with each older member."""

    def remove(self, member: int) -> None: ...


class Correlation:
    """The absolute correlation, unless Fisher's z test accepts independence at the level `alpha`.

    A feature of several columns stands as its own least-squares prediction of the label, and takes the F test.
    """

    def __init__(self, target: Array, alpha: float) -> None:
        self._test, self._alpha = FisherZ(target), alpha
        self._critical = critical_correlation(alpha, len(target))

    def candidates(self, features: Features) -> list[int]:
        p_values = self._test.marginal_p_values(features.values)
        for at in np.flatnonzero(features.is_category | features.has_missing).tolist():
            p_values[at] = Fit.of(features[at], self._test.target).p_value
        return [int(at) for at in np.flatnonzero(p_values <= self._alpha)]

    def append(self, feature: Feature) -> tuple[float, Iterator[float]]:
        fit = None if feature.is_plain else Fit.of(feature, self._test.target)
        self._test.append(fit.predictions if fit else feature.values)
        with_label, with_members = self._test.correlations_of_newest()
        sizes = np.abs(with_members)
        relevance = fit.adjusted_correlation if fit else abs(with_label)
        return relevance, iter(np.where(sizes >= self._critical, sizes, 0.0).tolist())

    def remove(self, member: int) -> None:
        self._test.remove(member)


class Information:
    """The symmetric uncertainty, if it exceeds `threshold`. Columns of over `max_levels` values are binned."""

    def __init__(self, target: Array, threshold: float, max_levels: int) -> None:
        self._target = target.astype(np.int64), 2
        self._threshold, self._max_levels = threshold, max_levels
        self._members: list[tuple[Array, int]] = []

    def candidates(self, features: Features) -> list[int]:
        return list(range(len(features.names)))  # to rule one out would cost as much as to append it

    def append(self, feature: Feature) -> tuple[float, Iterator[float]]:
        newest, older = as_levels(feature.values, self._max_levels), self._members.copy()
        self._members.append(newest)
        # Lazily, since most features are discarded by one of the first members.
        return self._between(newest, self._target), (self._between(newest, member) for member in older)

    def remove(self, member: int) -> None:
        del self._members[member]

    def _between(self, first: tuple[Array, int], second: tuple[Array, int]) -> float:
        found: float = symmetric_uncertainty(*first, *second)
        return found if found > self._threshold else 0.0


@fairbench.compiled()
def symmetric_uncertainty(first: Array, n_first: int, second: Array, n_second: int) -> float:
    """Return 2 I(A; B) / (H(A) + H(B)) for two columns of levels. It is exactly 0 if their counts are independent."""
    n = len(first)
    joint = np.zeros((n_first, n_second), np.int64)
    for i in range(n):
        joint[first[i], second[i]] += 1
    in_first, in_second = np.zeros(n_first, np.int64), np.zeros(n_second, np.int64)
    for a in range(n_first):
        for b in range(n_second):
            in_first[a] += joint[a, b]
            in_second[b] += joint[a, b]
    information = entropies = 0.0
    for a in range(n_first):
        for b in range(n_second):
            count, margins = joint[a, b], in_first[a] * in_second[b]
            if count > 0:
                information += count * math.log(count * n / margins)
                entropies += count * math.log(n * n / margins)
    return 2 * information / entropies if entropies else 0.0
