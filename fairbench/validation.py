"""Checks of labels, groups and weights, which give them the types that they have everywhere in fairbench.

Labels are an array of `LABEL` (32-bit) integers. Groups are a Series of the same, on the index of X and named after
their column. Weights are an array of floats. For one row they are an int, an int and a float.
A mistake raises `fairbench.InputError`.
"""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError
from fairbench.counts import LABEL, MAX_CLASSES, MAX_GROUPS, Array

__all__ = [
    "class_numbers",
    "column",
    "delay",
    "groups",
    "is_binary",
    "labels",
    "numbers",
    "require_some_weight",
    "row",
    "two_classes",
    "weights",
]


def column(values: Any, X: Any, name: str) -> Array:
    """Check that there is one value for each row, and return the values as an array.

    values: a list, an array or a Series. A Series with the index of X in another order is refused.
    X: the rows.
    name: what to call the values in a message.

    >>> column([3, 4], [[0.1], [0.2]], "age").tolist()
    [3, 4]
    """
    array = np.asarray(values)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)  # a sparse matrix has no length
    if array.shape != (n_rows,):
        raise InputError(f"{name} has shape {array.shape}, and X has {n_rows:,} rows; give one value for each row")
    if isinstance(values, pd.Series) and isinstance(X, pd.DataFrame):
        is_reordered = not values.index.equals(X.index) and values.index.isin(X.index).all()
        if is_reordered:
            raise InputError(f"{name} has the index of X in another order; align them")
    return np.where(pd.isna(array), np.nan, array) if array.dtype == object else array


def is_binary(values: Any) -> bool:
    """Tell whether values are one column of 0 and 1, of any type.

    values: a list, an array or a Series.

    >>> is_binary([True, False]), is_binary([0, 2])
    (True, False)
    """
    array = np.asarray(values)
    return array.ndim == 1 and array.dtype.kind in "biuf" and bool(((array == 0) | (array == 1)).all())


def labels(y: Any, X: Any) -> Array:
    """Check the labels, and return them as an array of 0 and 1 (favourable).

    y: 0 or 1 for each row, as numbers or booleans.
    X: the rows.

    >>> labels([True, False], [[0.1], [0.2]])
    array([1, 0], dtype=int32)
    """
    return _zeros_and_ones(y, X, "y", "favourable")


def class_numbers(y: Any, X: Any) -> Array:
    """Check the labels of a target of many classes, and return them as an array of whole numbers from 0.

    y: a class's number for each row.
    X: the rows.

    >>> class_numbers([2.0, 0.0], [[0.1], [0.2]])
    array([2, 0], dtype=int32)
    """
    found = numbers(y, X)
    if (wrong := (found < 0) | (found >= MAX_CLASSES) | (found != found.round())).any():
        raise InputError(f"y should be whole numbers from 0 to {MAX_CLASSES - 1}, not {found[wrong][0]:g}")
    return found.astype(LABEL)


def numbers(y: Any, X: Any) -> Array:
    """Check the labels of a numeric target, and return them as an array of floats.

    y: a finite number for each row.
    X: the rows.

    >>> numbers([2, 7], [[0.1], [0.2]]).tolist()
    [2.0, 7.0]
    """
    given = column(y, X, "y")
    found = np.array(pd.to_numeric(given, errors="coerce"), float)
    if (wrong := ~np.isfinite(found)).any():
        raise InputError(f"y should be finite numbers, not {given[wrong].tolist()[0]!r}")
    return found


def groups(sensitive_features: Any, X: Any, *, many: bool = False) -> pd.Series:
    """Check the groups, and return them as a Series of 0 and 1 (privileged), which keeps its name.

    sensitive_features: 0 or 1 for each row, as numbers or booleans.
    X: the rows. The Series gets their index, if they have one.
    many: allow any whole numbers from 0, one for each group, as a part with `fairbench_groups = "many"` gets them.

    >>> groups([True, False], [[0.1], [0.2]]).tolist()
    [1, 0]
    """
    if many:
        codes = _group_numbers(column(sensitive_features, X, "sensitive_features"))
    else:
        codes = _zeros_and_ones(sensitive_features, X, "sensitive_features", "privileged")
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.Series(codes, index=index, name=getattr(sensitive_features, "name", None), copy=False)


def weights(sample_weight: Any, X: Any) -> Array:
    """Check that the weights are finite and at least 0, and return them as an array of floats.

    sample_weight: a number for each row; or None, for ones.
    X: the rows.

    >>> weights(None, [[0.1], [0.2]]).tolist()
    [1.0, 1.0]
    """
    if sample_weight is None:
        return np.ones(X.shape[0] if hasattr(X, "shape") else len(X))
    given = column(sample_weight, X, "sample_weight")
    numbers = np.array(pd.to_numeric(given, errors="coerce"), float)
    wrong = ~(np.isfinite(numbers) & (numbers >= 0))
    if wrong.any():
        raise _bad_weight(given[wrong].tolist()[0])
    return numbers


def require_some_weight(sample_weight: Array) -> None:
    """Refuse to learn from no rows, or from rows whose weights are all zero.

    sample_weight: the checked weights, as `weights` returns them.

    >>> require_some_weight(weights(None, [[0.1], [0.2]]))
    """
    if not sample_weight.any():
        raise InputError("there are no rows to learn from, or all their weights are zero")


def two_classes(values: Any, X: Any, name: str = "y") -> tuple[Array, Array]:
    """Return the sorted classes of a column that has at most two, and each row's position among them.

    It is for a method to which it does not matter which class is favourable.

    values: a class for each row, of any type.
    X: the rows.
    name: what to call the values in a message.

    >>> [found.tolist() for found in two_classes(["yes", "no"], [[0.1], [0.2]])]
    [['no', 'yes'], [1, 0]]
    """
    array = column(values, X, name)
    if pd.isna(array).any():
        raise InputError(f"{name} has missing values")
    classes = np.sort(pd.unique(array))
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported: {name} has {len(classes):,} classes")
    return classes, (array != classes[:1]).astype(LABEL)


def row(
    y: Any, sensitive_features: Any = None, sample_weight: Any = None, *, many: bool = False
) -> tuple[int, int | None, float]:
    """Check and return one row's label, group and weight.

    y: 0 or 1.
    sensitive_features, many: 0, 1 or None; with `many`, any whole number from 0.
    sample_weight: a number of at least 0; or None, for 1.

    >>> row(True, 0)
    (1, 0, 1.0)
    """
    if y is pd.NA or y not in (0, 1):
        raise _not_binary("y", "favourable", y)
    if sensitive_features is pd.NA or sensitive_features not in (0, 1, None):
        if not many:
            raise _not_binary("sensitive_features", "privileged", sensitive_features)
        if not _is_group_number(sensitive_features):
            raise _not_a_group(sensitive_features)
    if sample_weight is not None and not (isinstance(sample_weight, Real) and 0 <= float(sample_weight) < math.inf):
        raise _bad_weight(sample_weight)
    group = None if sensitive_features is None else int(sensitive_features)
    return int(y), group, 1.0 if sample_weight is None else float(sample_weight)


def delay(rows: Any) -> int:
    """Check and return the number of rows by which labels are late.

    rows: a whole number of at least 0.

    >>> delay(20)
    20
    """
    is_whole = isinstance(rows, Integral) or (isinstance(rows, float) and rows.is_integer())
    if not is_whole or rows < 0:
        raise InputError(f"delay should be a whole number of rows, at least 0, not {rows!r}")
    return int(rows)


def _zeros_and_ones(values: Any, X: Any, name: str, meaning: str) -> Array:
    array = column(values, X, name)
    wrong = (array != 0) & (array != 1)
    if wrong.any():
        raise _not_binary(name, meaning, array[wrong].tolist()[0])
    return array.astype(LABEL)


def _is_group_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and 0 <= float(value) < MAX_GROUPS and float(value).is_integer()


def _group_numbers(array: Array) -> Array:
    for value in pd.unique(array).tolist():
        if not _is_group_number(value):
            raise _not_a_group(value)
    return array.astype(LABEL)


def _not_a_group(value: Any) -> InputError:
    return InputError(f"sensitive_features should be whole numbers from 0 to {MAX_GROUPS - 1}, not {value!r}")


def _not_binary(name: str, meaning: str, value: Any) -> InputError:
    return InputError(f"{name} should be 0 or 1, not {value!r} (1 = {meaning})")


def _bad_weight(value: Any) -> InputError:
    return InputError(f"sample_weight should be finite and at least 0, not {value!r}")
