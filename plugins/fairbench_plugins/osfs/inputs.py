"""Converting a selector's input to the arrays that the independence tests take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

import fairbench
from fairbench import InputError, validation
from fairbench.counts import Array
from fairbench.kit.columns import EXACT_INTEGERS

from .fisher_z import swamped

COLUMNS_AT_ONCE = 256
MOST_NAMES_IN_SUMMARY = 50
Coding = Literal["indicators", "authors"]


class Feature(NamedTuple):
    """One column: numbers, with NaN where one is missing; or the codes of a category of three or more levels."""

    values: Array
    is_category: bool = False
    has_missing: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether a single column of numbers says all that there is to it."""
        return not (self.is_category or self.has_missing)


@dataclass(frozen=True)
class Features:
    """Several features, one in each row of `values`."""

    names: list[str]
    values: Array
    is_category: Array
    has_missing: Array

    def __getitem__(self, at: int) -> Feature:
        return Feature(self.values[at], bool(self.is_category[at]), bool(self.has_missing[at]))

    def in_batches(self, *, ranks_outliers: bool) -> Iterator["Features"]:
        """Yield a few features at a time. With `ranks_outliers`, a column that outliers swamp becomes its ranks."""
        for start in range(0, len(self.names), COLUMNS_AT_ONCE):
            batch = slice(start, start + COLUMNS_AT_ONCE)
            values = _for_kernels(self.values[batch])
            if ranks_outliers and (to_rank := swamped(values) & ~self.is_category[batch]).any():
                values = values.copy()
                values[to_rank] = pd.DataFrame(values[to_rank]).rank(axis=1).to_numpy()
            yield Features(self.names[batch], _for_kernels(values), self.is_category[batch], self.has_missing[batch])


def as_frame(X: Any, n_before: int) -> pd.DataFrame:
    """Return a frame, from a table or one column. Unnamed columns are x0, x1, ... by their place in the stream."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, pd.Series) and X.name is not None:
        return X.to_frame()
    if hasattr(X, "toarray"):
        raise InputError("X is sparse; give it as dense blocks of columns, through add_features")
    frame = pd.DataFrame(X, copy=False).infer_objects()
    return frame.set_axis([f"x{n_before + at}" for at in range(frame.shape[1])], axis=1)


def names_of(frame: pd.DataFrame) -> list[str]:
    return list(map(str, frame.columns.tolist()))


def as_features(frame: pd.DataFrame, coding: Coding, most_levels: int) -> Features:
    """Return a frame's columns as features. A frame of finite floats is not copied."""
    names, (is_category, has_missing) = names_of(frame), np.zeros((2, frame.shape[1]), bool)
    kinds = {dtype.kind for dtype in set(frame.dtypes.tolist())}
    if kinds <= set("biuf"):
        values = frame.to_numpy(float).T
        flat = values.ravel("K")
        with np.errstate(over="ignore", invalid="ignore"):
            squares = flat.dot(flat)
        if squares < (EXACT_INTEGERS**2 if kinds & set("iu") else np.inf):
            return Features(names, values, is_category, has_missing)
    values = np.empty(frame.shape[::-1])
    for at, (name, column) in enumerate(frame.infer_objects().items()):
        if column.dtype.kind in "biuf":
            values[at] = _numbers(column)
            if np.isinf(values[at]).any():
                raise InputError(f"the column {name!r} holds an infinite value")
            if coding == "indicators":
                has_missing[at] = column.hasnans
            elif column.hasnans:
                values[at] = _as_the_authors_do(pd.Series(values[at]))
        elif coding == "indicators":
            values[at] = _codes_by_count(column, most_levels)
            is_category[at] = values[at].max(initial=0) > 1
        else:
            values[at] = _as_the_authors_do(column)
    return Features(names, values, is_category, has_missing)


def _numbers(column: pd.Series) -> Array:
    numbers = column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "iu" and (abs(numbers) >= EXACT_INTEGERS).any():
        # Floats would merge neighbours, and no test depends on a shift.
        numbers = (column.astype(object) - int(column.median())).to_numpy(float, na_value=np.nan)
    return np.asarray(numbers)


def _as_the_authors_do(column: pd.Series) -> Array:
    """Return a category as its position among the levels, and a missing number as the median."""
    table = column.to_frame("x")
    return np.asarray(fairbench.Encoder("codes").fit(table).transform(table)["x"])


def _codes_by_count(column: pd.Series, most_levels: int) -> Array:
    """Number the levels by falling count, and then by first appearance. Missing is a level. The rarest share one."""
    codes, _ = pd.factorize(column, use_na_sentinel=False)
    places = np.argsort(-np.bincount(codes), kind="stable").argsort()
    return np.asarray(np.minimum(places, most_levels - 1)[codes])


def as_target(values: Any, what: str, X: pd.DataFrame) -> Array:
    """Return two classes as 0.0 and 1.0. Which is which does not matter to a test of independence."""
    _, positions = validation.two_classes(values, X, what)
    if not len(X):
        raise InputError("X has no rows")
    return _for_kernels(positions != positions[0])


def _for_kernels(values: Array) -> Array:
    """Return the values as contiguous, read-only floats. With one array type, each kernel is compiled only once."""
    view = np.ascontiguousarray(values, float).view()
    view.flags.writeable = False
    return view
