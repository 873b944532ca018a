"""Converting a selector's input to the arrays that the independence tests take."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import fairbench
from fairbench import InputError, validation
from fairbench.counts import Array
from fairbench.kit.columns import EXACT_INTEGERS

COLUMNS_AT_ONCE = 256
MOST_NAMES_IN_WARNING = 5
MOST_NAMES_IN_SUMMARY = 50
USUAL_LEVELS = 50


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


def warn_about(names: Sequence[Any], loss: str) -> None:
    """Give one warning for all these columns, since a stream may have thousands."""
    if names:
        listed = ", ".join(map(repr, names[:MOST_NAMES_IN_WARNING]))
        if len(names) > MOST_NAMES_IN_WARNING:
            listed += f" and {len(names) - MOST_NAMES_IN_WARNING:,} more"
        warnings.warn(f"in {listed}, {loss}", stacklevel=2)


def warn_of_outliers(names: Sequence[str], swamped: Array, reader: str, test: str | None = None) -> None:
    """Name the swamped columns, and any `test` that goes by rank instead."""
    advice = f', or use test="{test}"' if test else ""
    loss = f"far outliers hide the other values from {reader}; make them missing{advice}"
    warn_about([names[at] for at in np.flatnonzero(swamped).tolist()], loss)


def as_codes(frame: pd.DataFrame, max_levels: float = np.inf) -> Array:
    """Return a frame as finite numbers, with one feature in each row. A frame of finite floats is not copied."""
    kinds = {dtype.kind for dtype in set(frame.dtypes.tolist())}
    if kinds <= set("biuf"):
        columns = frame.to_numpy(float).T
        flat = columns.ravel("K")
        with np.errstate(over="ignore", invalid="ignore"):
            squares = flat.dot(flat)
        if squares < (EXACT_INTEGERS**2 if kinds & set("iu") else np.inf):
            return np.asarray(columns)
    frame = frame.infer_objects()
    incomplete, many_levels = [], []
    for name, column in list(frame.items()):
        if column.dtype.kind not in "biuf":
            is_few = isinstance(column.dtype, pd.CategoricalDtype) and len(column.dtype.categories) <= max_levels
            if not is_few and column.nunique() > max_levels:
                many_levels.append(name)
            continue
        if column.hasnans:
            incomplete.append(name)
        if column.dtype.kind in "iu" and (abs(column.to_numpy(float, na_value=0)) >= EXACT_INTEGERS).any():
            # Floats would merge neighbours, and no test depends on a shift.
            frame[name] = (column.astype(object) - int(column.median())).to_numpy(float, na_value=np.nan)
    warn_about(incomplete, "missing numbers are tested as the median, so the selection cannot see which were missing")
    warn_about(many_levels, f"over max_levels={max_levels} categories are tested by their order, not one by one")
    columns = fairbench.Encoder("codes").fit(frame).transform(frame).to_numpy(float).T
    usable = np.isfinite(columns).all(axis=1)
    if not usable.all():
        raise InputError(f"the column {frame.columns[usable.argmin()]!r} holds an infinite value")
    return np.asarray(columns)


def in_blocks(names: list[str], columns: Array) -> Iterator[tuple[list[str], Array]]:
    for start in range(0, len(names), COLUMNS_AT_ONCE):
        block = slice(start, start + COLUMNS_AT_ONCE)
        yield names[block], _for_kernels(columns[block])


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
