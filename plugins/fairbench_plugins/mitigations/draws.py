"""Random numbers that follow a row's values, and not its place among the other rows."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from fairbench.counts import Array


def draws_by_value(X: Any, groups: Array, generator: np.random.Generator) -> Array:
    """Return a uniform number in [0, 1) for each row: a hash of its values and its group, keyed by the generator.

    Copies of one row must not all get the same number, or a table with few distinct rows could not be divided in the
    right shares. So they are counted off, and the count is hashed too.
    """
    hashes = hash_array(groups.astype(np.uint64) ^ generator.integers(2**64, dtype=np.uint64))
    for _, column in pd.DataFrame(X).items():
        hashes = hash_array(hashes + hash_array(_comparable(column)))
    earlier_copies = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    return np.asarray((hash_array(hashes + earlier_copies) >> np.uint64(11)) / 2**53)


def _comparable(column: pd.Series) -> Array:
    """Return a column in a form that hashes alike for any dtype, since one missing value turns integers into floats."""
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(numbers), np.nan, numbers + 0.0)  # one NaN, and one zero
    return np.array([str(value) for value in column.astype(object).where(column.notna(), None)], object)
