"""Which rows train and which test. For one dataset and seed, every method gets the same ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any

import numpy as np

from fairbench.core.errors import InputError, Unsupported
from fairbench.counts import Array

Split = tuple[Array, Array]
MOST_ORDERED_AT_ONCE = 60_000


@dataclass(frozen=True)
class RowLinks:
    """What ties rows to each other, and so what any split of them must respect. It is false if nothing does.

    A part whose `fit` names `row_units` and `row_order` is given them, and splits its rows through this class.

    units: a number for each row, or None. Rows with one number, such as a person's, stay on one side.
    order: each row's place in time, or None. Training rows are then earlier than test rows.

    >>> train, test = fairbench.RowLinks(order=np.array([3, 0, 1, 2])).holdout(np.zeros(4, int), 0.5, seed=0)
    >>> train.tolist(), test.tolist()
    ([1, 2], [0, 3])
    """

    units: Array | None = None
    order: Array | None = None

    def __bool__(self) -> bool:
        return self.units is not None or self.order is not None

    def take(self, positions: Array) -> "RowLinks":
        """Return the links of the rows at these positions."""
        units, order = (
            None if values is None else np.asarray(values)[positions] for values in (self.units, self.order)
        )
        return RowLinks(units, order)

    def holdout(self, strata: Array, test_size: float, seed: int | None) -> Split:
        """Hold out the last rows if they are dated, and otherwise split them as `holdout_rows` does."""
        if self.order is None:
            return holdout_rows(strata, test_size, seed, self.units)
        return self._in_time(lambda units: last_rows(len(strata), test_size, units))

    def folds(self, strata: Array, folds: int, seed: int | None) -> list[Split]:
        """Make the splits of a cross-validation. Dated rows are tested in blocks, each after the rows before it.

        The first block of dated rows is therefore never tested.
        """
        if self.order is None:
            folds = min(folds, len(strata if self.units is None else np.unique(self.units)))
            return [kfold_rows(strata, folds, fold, seed, self.units) for fold in range(folds)]
        return [self._in_time(partial(fold_in_time, len(strata), folds, fold)) for fold in range(folds)]

    def _in_time(self, split: Callable[[Array | None], Split]) -> Split:
        by_time = np.argsort(np.asarray(self.order), kind="stable")
        train, test = split(self.take(by_time).units)
        return np.sort(by_time[train]), np.sort(by_time[test])


def holdout_rows(strata: Array, test_size: float, seed: int | None, units: Array | None = None) -> Split:
    """Split rows at random, as `holdout` does. It returns training and test positions, each in row order.

    strata: an integer for each row. Every stratum is split in proportion.
    test_size: the share to test on.
    seed: the same seed gives the same rows in every release of fairbench, unless NumPy changes its shuffle.
    units: rows with one value stay together. The unit then counts as one row, in the stratum of its first.

    >>> train, test = fairbench.holdout_rows(np.array([0, 0, 1, 1]), 0.5, seed=0)
    >>> test.tolist()
    [0, 2]
    """
    place, n_units = _places(strata, seed, units)
    n_test = min(max(round(test_size * n_units), 1), n_units - 1)
    # Take n_test evenly spaced places. Centring them rounds each stratum's share to a nearest row.
    tested = ((place + 1) * n_test + n_units // 2) // n_units > (place * n_test + n_units // 2) // n_units
    return _sides(tested)


def kfold_rows(strata: Array, folds: int, fold: int, seed: int | None, units: Array | None = None) -> Split:
    """Return the training and test rows of one of `folds` splits. Every row is in exactly one fold's test set."""
    place, n_units = _places(strata, seed, units)
    if folds > n_units:
        raise InputError(f"cannot make {folds} folds from {n_units} rows or units")
    return _sides(place % folds == fold)


def hashed_kfold_rows(strata: Array, folds: int, fold: int, seed: int, units: Array | None = None) -> Split:
    """Split rows as `kfold_rows` does, but by hashes, so that no release of NumPy can change the result."""
    place, _ = _places(strata, f"folds {seed}", units, hashed_order)
    return _sides(place % folds == fold)


def hashed_order(n: int, salt: str) -> Array:
    """Return the numbers below `n`, sorted by the SHA-256 of texts such as "salt:17"."""
    if n > MOST_ORDERED_AT_ONCE:
        return _hashed_order.__wrapped__(n, salt)
    # Cache the order for the next power of two. Dropping its numbers from `n` upwards leaves the order for `n`.
    order = _hashed_order(1 << int(n).bit_length(), salt)
    return np.asarray(order[order < n])


@lru_cache(maxsize=256)
def _hashed_order(n: int, salt: str) -> Array:
    return np.array(sorted(range(n), key=lambda number: sha256(f"{salt}:{number}".encode()).digest()), np.int64)


def last_rows(n_rows: int, test_size: float, units: Array | None = None) -> Split:
    """Use the last rows as the test set. A unit (such as a person) with any test row is left out of training."""
    if n_rows < 2:
        raise InputError("a split needs at least two rows")
    first_tested = n_rows - min(max(round(test_size * n_rows), 1), n_rows - 1)
    return _before_and_between(first_tested, n_rows, units)


def fold_in_time(n_rows: int, folds: int, fold: int, units: Array | None = None) -> Split:
    """Cut rows that are in time order into `folds` + 1 blocks. Test one of them, and train on those before it."""
    if n_rows <= folds:
        raise InputError(f"cannot make {folds} folds in time from {n_rows} rows")
    return _before_and_between((fold + 1) * n_rows // (folds + 1), (fold + 2) * n_rows // (folds + 1), units)


def _before_and_between(start: int, end: int, units: Array | None) -> Split:
    train, test = np.arange(start), np.arange(start, end)
    if units is not None:
        train = train[~np.isin(units[train], units[test])]
        if not len(train):
            raise Unsupported(
                "every unit has rows among the later ones, so a split by time leaves none to train on; state "
                'by = "random" to test on other units, or leave out `unit` to test on the same units\' future'
            )
    return train, test


def _drawn_order(n: int, seed: int | None) -> Array:
    return np.random.default_rng(seed).permutation(n)


def _places(
    strata: Array, seed: int | str | None, units: Array | None, order: Callable[[int, Any], Array] = _drawn_order
) -> tuple[Array, int]:
    """Shuffle the units and sort them by stratum. Return the position of each row's unit, and the number of units."""
    unit_of_row: Array | slice = slice(None)
    if units is not None:
        _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
        strata = strata[first_rows]
    if len(strata) < 2:
        raise InputError("a split needs at least two rows, in different units")
    shuffled = order(len(strata), seed)
    place = np.empty(len(strata), np.int64)
    place[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata))
    return place[unit_of_row], len(strata)


def _sides(tested: Array) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)
