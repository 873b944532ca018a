"""Turning what `fit` and `predict` are given into plain arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fairbench import InputError, RowLinks, validation
from fairbench.counts import Array
from fairbench.kit.columns import EXACT_INTEGERS, subtract_exactly

ROWS_IN_THE_CACHE = 4096
LIGHTEST = 2.0**-200  # of the heaviest weight, so that the fourth power in the Gini gain does not vanish


@dataclass(frozen=True)
class Column:
    """A column that a tree may split on. It holds numbers unless it has `levels`."""

    name: Hashable
    position: int
    levels: pd.Index | None
    origin: int = 0
    """What is subtracted from integers that are too large for floats."""

    @classmethod
    def of(cls, name: Hashable, position: int, series: pd.Series) -> Self:
        inferred = series.infer_objects() if series.dtype == object else series
        kind = inferred.dtype.kind
        if kind in "mMc":
            raise InputError(f"the column {name!r} holds {series.dtype}; turn it into real numbers, or drop it")
        if kind in "biuf":
            return cls(name, position, None, _origin(inferred))
        return cls(name, position, _commonest_first(series))

    @property
    def missing_level(self) -> int:
        """The code of a missing category; 0 for numbers."""
        return 0 if self.levels is None else len(self.levels) + 1

    def read(self, series: pd.Series) -> Array:
        """Return a column as numbers, without copying if possible.

        Categories become codes: 0 for an unknown level, then the known levels, then one for missing.
        """
        if self.levels is not None:
            given = _categorical(series)
            positions = self.levels.get_indexer(given.categories)
            return np.asarray((np.append(positions, len(self.levels)) + 1).take(given.codes))
        try:
            if self.origin:
                return subtract_exactly(series, self.origin)
            is_plain = series.dtype in (np.float64, np.float32, np.int64)
            return np.asarray(series.to_numpy() if is_plain else series.to_numpy(float, na_value=np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {self.name!r} held numbers in training: {error}") from None


def _origin(series: pd.Series) -> int:
    """Return the offset that lets floats tell a column's integers apart: 0 unless they are huge.

    Refuse the column if no offset is enough.
    """
    if series.dtype.kind not in "iu" or not (abs(series.to_numpy(float, na_value=0)) >= EXACT_INTEGERS).any():
        return 0
    distinct = series.dropna().drop_duplicates().sort_values()
    middle = int(distinct.iloc[len(distinct) // 2])
    origin = middle if abs(middle) >= EXACT_INTEGERS else 0
    if not np.diff(subtract_exactly(distinct, origin)).all():
        raise InputError(
            f"the column {series.name!r} holds integers more than 2**53 apart, so close ones would be read as equal; "
            "make it floats or text, or leave it out with the dataset's `drop`"
        )
    return origin


def _commonest_first(series: pd.Series) -> pd.Index:
    """List the levels by falling count, and then by first appearance, so that their spelling breaks no tie."""
    given = _categorical(series)
    codes = given.codes[given.codes >= 0]
    seen = pd.unique(codes)
    return given.categories.take(seen[np.argsort(-np.bincount(codes)[seen], kind="stable")])


def _categorical(series: pd.Series) -> pd.Categorical:
    return series.array if isinstance(series.dtype, pd.CategoricalDtype) else pd.Categorical(series)


@dataclass(frozen=True)
class Sample:
    """Labelled rows: floats in `values[column, row]`, and 0 or 1 in `y` and `groups`."""

    columns: Sequence[Column]
    values: Array
    y: Array
    groups: Array
    weights: Array | None
    links: RowLinks = field(default_factory=RowLinks)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def cells(self) -> Array:
        return np.asarray(2 * self.groups + self.y, np.uint8)


def stacked(columns: Sequence[Array], start: int, stop: int) -> Array:
    """Return some rows, as floats in `[column, row]`."""
    values = np.empty((len(columns), stop - start))
    for first in range(start, stop, ROWS_IN_THE_CACHE):  # the columns may be those of one array, stored row by row
        last = min(first + ROWS_IN_THE_CACHE, stop)
        for line, column in zip(values, columns, strict=True):
            line[first - start : last - start] = column[first:last]
    return values


def read_labels(y: Any, X: pd.DataFrame) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them. Raise the errors that scikit-learn expects."""
    if y is None:
        raise InputError("a tree requires y to be passed, but the target y is None")
    labels = y if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
    if labels.dtype.kind not in "biu" and not pd.isna(labels).any():
        check_classification_targets(labels)
    classes, positions = validation.two_classes(labels, X)
    return classes, positions.astype(np.uint8)


def read_groups(sensitive_features: Any, X: pd.DataFrame) -> Array:
    if sensitive_features is None:
        return np.zeros(len(X), np.uint8)
    return np.asarray(validation.groups(sensitive_features, X), np.uint8)


def read_weights(sample_weight: Any, X: pd.DataFrame) -> Array | None:
    weights = None if sample_weight is None else validation.weights(sample_weight, X)
    if weights is not None and not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


def in_safe_range(weights: Array) -> Array:
    """Return positive weights, scaled so that their products neither overflow nor vanish."""
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])  # by a power of two, so that no tie is broken
    return np.asarray(np.maximum(scaled, LIGHTEST))
