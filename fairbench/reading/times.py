"""Putting rows in time order, without guessing what 01/02/2024 means."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fairbench.core.errors import InputError
from fairbench.counts import Array

_SHORT_YEARS = [
    mark.join(parts) + clock
    for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%y", "%m", "%d"), ("%d", "%b", "%y"))
    for mark in "/.-"
    for clock in ("", " %H:%M", " %H:%M:%S")
]

SURELY_SORTED = 20
"""So many fewer changes of label than chance would give."""


def time_order(column: pd.Series, time_format: str | None) -> Array:
    """Return row positions from the earliest to the latest. Rows with the same time keep their order."""
    if column.dtype.kind in "mM" or (column.dtype.kind in "iuf" and time_format is None):
        if column.dtype.kind in "iuf":
            _require_year_first(column)
        return np.asarray(column.argsort(kind="stable"))
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str))
    if time_format is None and text.str.fullmatch("[0-9]{1,18}").all():  # numbers, which a typed file holds as text
        _require_year_first(text.astype(np.int64).rename(column.name))
        return np.asarray(text.astype(np.int64).iloc[codes].argsort(kind="stable"))
    try:
        readings = {form: _read(text, form) for form in ([time_format] if time_format else _formats(text[0]))}
    except ValueError as error:
        raise InputError(f"time_format: {error}") from None
    sound = {form: times for form, times in readings.items() if times.notna().all()}
    if not sound:
        bad = min((times.isna() for times in readings.values()), key=lambda failed: failed.sum())
        row = int(bad.to_numpy()[codes].argmax())
        raise InputError(
            f"the time column {column.name!r} has {text[codes[row]]!r} in data row {column.index[row]:,}, which "
            "cannot be read as a date; write them all one way, and set time_format, such as '%d/%m/%Y'"
        )
    (form, times), *others = sound.items()
    for other_form, other in others:
        if not times.rank().equals(other.rank()):
            raise InputError(
                f"the time column {column.name!r} has dates such as {text[(times != other).idxmax()]!r}, "
                f"which can be read in two ways; set time_format to {form!r} or {other_form!r}"
            )
    return np.asarray(times.iloc[codes].argsort(kind="stable"))


def _read(text: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(text, format=form, errors="coerce", utc=True)


def _formats(example: str) -> list[str]:
    """List every format that this date could be in."""
    if _read(pd.Series([example]), "ISO8601").notna().all():
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when the day cannot be where it was told
        guesses = [guess_datetime_format(example, dayfirst=dayfirst) for dayfirst in (True, False)]
    # May is both a month's name and its abbreviation.
    guesses += [guess.replace("%B", "%b") for guess in guesses if guess]
    return list(dict.fromkeys(filter(None, guesses))) or _SHORT_YEARS


def with_ties_unsorted(times: pd.Series, order: Array, y: Array) -> Array:
    """Shuffle the rows within each time if the file has sorted them by label, which their order would give away."""
    moments, labels = pd.factorize(times.take(order))[0], y[order]
    is_tied = moments[1:] == moments[:-1]
    changes = np.bincount(moments[1:][is_tied & (labels[1:] != labels[:-1])], minlength=moments.max() + 1)
    rows, favorable = np.bincount(moments), np.bincount(moments, labels)
    changes_by_chance = 2 * favorable * (rows - favorable) / rows
    if changes.max() > 1 or changes_by_chance.sum() - changes.sum() < SURELY_SORTED:
        return order
    warnings.warn(f"the rows of each {times.name!r} are sorted by label, so they are shuffled within it", stacklevel=3)
    return order[np.lexsort([np.random.default_rng(0).random(len(order)), moments])]


def _require_year_first(times: pd.Series) -> None:
    """Refuse numbers such as 31012020, which are dates that do not sort as numbers."""
    if (times % 10_000).between(1900, 2100).all() and (times // 10_000).between(1, 3112).all() and np.ptp(times) > 5000:
        raise InputError(
            f"the time {times.name!r} holds dates such as {times.iloc[0]}, with the year last; set time_format"
        )
