"""Least squares in which a feature is a block of columns: one for each level, or a number and a missing-value flag."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, ndtr

import fairbench
from fairbench.counts import Array

from .fisher_z import NO_VARIANCE, FisherZ, normalise
from .inputs import Feature, Features

MOST_LEVELS = 1000
MOST_SETS_AT_ONCE = 4096


class Block(NamedTuple):
    """Orthonormal columns, of which each row has a value in only one. They are never written out, to save memory."""

    places: Array
    """The column in which each row has its value."""
    values: Array
    width: int

    @classmethod
    def of(cls, feature: Feature) -> Self:
        values = np.zeros(len(feature.values))
        if feature.is_category:
            places = feature.values.astype(np.int64)
            counts = np.bincount(places)
            return cls(places, 1 / np.sqrt(counts)[places], len(counts))
        missing = np.isnan(feature.values)
        if not missing.all():
            present = feature.values[~missing]
            present.flags.writeable, unit = False, np.empty(len(present))
            normalise(present, unit)
            values[~missing] = unit
        values[missing] = 1 / np.sqrt(max(missing.sum(), 1))
        return cls(missing.astype(np.int64), values, 1 + feature.has_missing)

    def products(self, other: "Block") -> Array:
        """Return the dot product of each of its columns with each of the other's."""
        found = np.zeros((self.width, other.width))
        _add_products(self.places, self.values, other.places, other.values, found)
        return found

    def centred(self) -> Array:
        """Return the columns written out, one in each row, less their means."""
        columns = np.zeros((self.width, len(self.values)))
        columns[self.places, np.arange(len(self.values))] = self.values
        columns -= columns.mean(axis=1, keepdims=True)
        return columns


class Fit(NamedTuple):
    """The regression of a target on one feature."""

    predictions: Array
    r_squared: float
    freedom: int

    @classmethod
    def of(cls, feature: Feature, target: Array) -> Self:
        """Regress a centred target of length 1 on a feature that is not plain."""
        places, values, _ = Block.of(feature)
        sums = np.bincount(places, target)
        predictions = sums[places] / np.bincount(places)[places]  # the mean of each level, or of missing and present
        freedom = int(np.count_nonzero(np.bincount(places))) - 1
        if feature.has_missing and (number := np.where(places, 0, values)).any():
            predictions, freedom = predictions + number.dot(target) * number, freedom + 1
        return cls(predictions, float(predictions.dot(predictions)), freedom)

    @property
    def p_value(self) -> float:
        return float(p_values(np.array(self.r_squared), np.array(self.freedom), np.array(0), len(self.predictions)))

    @property
    def adjusted_correlation(self) -> float:
        """The multiple correlation, less what columns past the first would add to it by chance."""
        n = len(self.predictions)
        return float(np.sqrt(max(1 - (1 - self.r_squared) * (n - 2) / max(n - self.freedom - 1, 1), 0)))


class LeastSquares:
    """Tests whether a member's columns add to the regression of one target on other members' columns.

    Until a member with several columns arrives, `FisherZ` does the work. It gives the same answers, and is quicker.
    """

    def __init__(self, target: Array) -> None:
        self._plain = FisherZ(target)
        self._blocks: list[Block] = []  # the target, the intercept, and then the members
        self._products = np.empty((0, 0))

    def marginal_p_values(self, features: Features) -> Array:
        found = self._plain.marginal_p_values(features.values)
        for at in np.flatnonzero(features.is_category | features.has_missing).tolist():
            found[at] = Fit.of(features[at], self._plain.target).p_value
        return found

    def append(self, feature: Feature) -> None:
        if feature.is_plain and not self._blocks:
            self._plain.append(feature.values)
            return
        if not self._blocks:
            target, first = self._plain.target.copy(), np.zeros(len(feature.values), np.int64)
            for values in target, np.full(len(target), len(target) ** -0.5), *self._plain.members:
                self._append(Block(first, values, 1))
        self._append(Block.of(feature))

    def _append(self, block: Block) -> None:
        self._blocks.append(block)
        self._products = np.pad(self._products, (0, block.width))
        products = np.hstack([block.products(other) for other in self._blocks])
        self._products[-block.width :], self._products[:, -block.width :] = products, products.T

    def remove(self, member: int) -> None:
        if not self._blocks:
            self._plain.remove(member)
            return
        own = slice(*self._starts()[member + 2 : member + 4])
        self._products = np.ascontiguousarray(np.delete(np.delete(self._products, own, 0), own, 1))
        del self._blocks[member + 2]

    def separating_set(self, member: int, max_k: int, level: float) -> list[int]:
        if not self._blocks:
            return self._plain.separating_set(member, max_k, level)
        for sets in _sets(member, len(self._blocks) - 3, max_k):
            separates = self.p_values(member, sets) > level
            if separates.any():
                return list(sets[separates.argmax()].tolist())
        return []

    def p_values(self, member: int, sets: Array) -> Array:
        """Return the member's p-value given each row of `sets`, which lists other members."""
        r_squared, freedom, n_given = _partial_fits(self._products, self._starts(), member + 2, sets + 2).T
        return p_values(r_squared, freedom, n_given, len(self._plain.target))

    def _starts(self) -> Array:
        return np.cumsum([0, *(block.width for block in self._blocks)])


def _sets(member: int, newest: int, max_k: int) -> Iterator[Array]:
    """Yield the sets of `graph.Test.separating_set` in batches, which grow since an early set often ends the search."""
    fixed = () if member == newest else (newest,)
    choices = [at for at in range(newest) if at != member]
    for k in range(1, min(max_k, newest) + 1):
        sets, size = (chosen + fixed for chosen in combinations(choices, k - len(fixed))), 64
        while batch := list(islice(sets, size)):
            yield np.array(batch)
            size = min(2 * size, MOST_SETS_AT_ONCE)


def p_values(r_squared: Array, freedom: Array, n_given: Array, n: int) -> Array:
    """Test the share of a target's remaining variance that `freedom` more columns explain, after `n_given` others.

    One column gets Fisher's z test, and several get the F test of the nested regressions.
    """
    r_squared, left = np.clip(r_squared, 0, 1), n - n_given - freedom - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        by_z = 2 * ndtr(-np.arctanh(np.sqrt(r_squared)) * np.sqrt(left - 1))
        by_f = fdtrc(freedom, left, r_squared / (1 - r_squared) * left / freedom)
    return np.where((freedom < 1) | (left <= 1), 1.0, np.where(freedom == 1, by_z, by_f))


@fairbench.compiled()
def _add_products(places: Array, values: Array, other_places: Array, other_values: Array, found: Array) -> None:
    for row in range(len(places)):
        found[places[row], other_places[row]] += values[row] * other_values[row]


@fairbench.compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _regression(products: Array, starts: Array, blocks: Array) -> tuple[float, int]:
    """Regress the target (column 0) on some blocks. Return the variance left, and the number of independent columns.

    It is a Cholesky factorisation that skips collinear columns. The widest block goes first, where it costs next to
    nothing because its columns are orthonormal.
    """
    widest, width = blocks[0], 1
    for block in blocks:
        width += starts[block + 1] - starts[block]
        if starts[block + 1] - starts[block] > starts[widest + 1] - starts[widest]:
            widest = block
    first, n_first = starts[widest], starts[widest + 1] - starts[widest]
    others, n_others = np.zeros(width - n_first, np.int64), 0  # the last stays 0, for the target
    for block in blocks:
        for column in range(starts[block], starts[block + 1] if block != widest else 0):
            others[n_others] = column
            n_others += 1
    factor, rank, variance = np.empty((len(others), width)), 0, 1.0
    for column in range(first, first + n_first):
        rank += products[column, column] > NO_VARIANCE
    for i in range(len(others)):
        for at in range(n_first):
            factor[i, at] = products[others[i], first + at]
        for j in range(i + 1):
            variance = products[others[i], others[j]]
            for at in range(n_first + j):
                variance -= factor[i, at] * factor[j, at]
            if j < i:
                factor[i, n_first + j] = variance * factor[j, n_first + j]
        factor[i, n_first + i] = variance**-0.5 if variance > NO_VARIANCE else 0.0  # the diagonal is kept inverted
        rank += variance > NO_VARIANCE and i < n_others
    return variance, rank


@fairbench.compiled(error_model="numpy")
def _partial_fits(products: Array, starts: Array, block: int, sets: Array) -> Array:
    """Return for each set the first three arguments of `p_values`, for a block that is added to it."""
    found, blocks = np.empty((len(sets), 3)), np.ones(sets.shape[1] + 2, np.int64)  # block 1 is the intercept
    blocks[-1] = block
    for at in range(len(sets)):
        for place in range(sets.shape[1]):
            blocks[place + 1] = sets[at, place]
        before, rank_before = _regression(products, starts, blocks[:-1])
        after, rank = _regression(products, starts, blocks)
        found[at, 0] = 1 - after / before if before > NO_VARIANCE else 0.0
        found[at, 1], found[at, 2] = rank - rank_before, rank_before - 1
    return found
