"""The levels of a categorical column, ranked by their counts and never by how they are spelt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairbench.counts import Array

MISSING_LEVEL, RARE_LEVEL = "(missing)", "(rare)"
MAX_ONE_HOT_VALUES = 50_000_000
"""In the one-hot columns of a dense table. It is 400 MB."""
LEVELS_ALWAYS_KEPT = 100


def as_categorical(column: Any) -> pd.Categorical:
    values = getattr(column, "array", column)
    return values if isinstance(values, pd.Categorical) else pd.Categorical(column)


def level_codes(column: Any, levels: pd.Index) -> Array:
    """Return each value's position in `levels`. Missing values get the next code, and unknown levels the one after."""
    column = as_categorical(column)
    positions = np.arange(len(levels)) if column.categories is levels else levels.get_indexer(column.categories)
    positions = np.where(positions < 0, len(levels) + 1, positions)
    return np.asarray(np.append(positions, len(levels)).take(column.codes))  # a missing value has the code -1


def commonest_first(codes: Array) -> Array:
    """List the codes that occur, by falling count. Of two with one count, the first to appear comes first."""
    by_appearance = pd.unique(codes)
    return np.asarray(by_appearance[np.argsort(-np.bincount(codes)[by_appearance], kind="stable")])


def most_one_hot_levels(n_levels: Sequence[int], n_rows: int) -> int:
    """Return the most levels that any one column may keep, if all the one-hot columns are to fit in memory."""
    limits = np.arange(LEVELS_ALWAYS_KEPT, max(*n_levels, LEVELS_ALWAYS_KEPT) + 1)
    widths = sum(np.minimum(limits, count) for count in n_levels)
    return int(limits[widths * n_rows <= MAX_ONE_HOT_VALUES].max(initial=LEVELS_ALWAYS_KEPT))
