"""Which rows train and which test. For one dataset and seed, every method gets the same ones."""

from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np

from fairbench.core.errors import InputError, Unsupported
from fairbench.counts import Array

Split = tuple[Array, Array]


def holdout_rows(strata: Array, test_size: float, seed: int | None, units: Array | None = None) -> Split:
    """Split rows at random, as `holdout` does. It returns training and test positions, each in row order.

    strata: an integer for each row. Every stratum is split in proportion.
    test_size: the share to test on.
    seed: the same seed gives the same rows, in every release.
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


def kfold_rows(strata: Array, folds: int, fold: int, seed: int, units: Array | None = None) -> Split:
    """Return the training and test rows of one of `folds` splits. Every row is in exactly one fold's test set."""
    place, n_units = _places(strata, seed, units)
    if folds > n_units:
        raise InputError(f"cannot make {folds} folds from {n_units} rows or units")
    return _sides(place % folds == fold)


def hashed_kfold_rows(strata: Array, folds: int, fold: int, seed: int, units: Array | None = None) -> Split:
    """Split rows as `kfold_rows` does, but by hashes, so that no release of NumPy can change the result."""
    place, _ = _places(strata, f"folds {seed}", units, hashed_order)
    return _sides(place % folds == fold)


@lru_cache(maxsize=8)
def hashed_order(n: int, salt: str) -> Array:
    """Return the numbers below `n`, sorted by the SHA-256 of texts such as "salt:17"."""
    order = np.array(sorted(range(n), key=lambda number: sha256(f"{salt}:{number}".encode()).digest()), np.int64)
    order.flags.writeable = False
    return order


def last_rows(n_rows: int, test_size: float, units: Array | None = None) -> Split:
    """Use the last rows as the test set. A unit (such as a person) with any test row is left out of training."""
    if n_rows < 2:
        raise InputError("a split needs at least two rows")
    first_tested = n_rows - min(max(round(test_size * n_rows), 1), n_rows - 1)
    train, test = np.arange(first_tested), np.arange(first_tested, n_rows)
    if units is not None:
        train = train[~np.isin(units[train], units[test])]
        if not len(train):
            raise Unsupported("every unit has rows among the last, which leaves none to train on")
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
