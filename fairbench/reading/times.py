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


def time_order(column: pd.Series, time_format: str | None) -> Array:
    """Return row positions from the earliest to the latest. Rows with the same time keep their order."""
    if column.dtype.kind in "mM" or (column.dtype.kind in "iuf" and time_format is None):
        return np.asarray(column.argsort(kind="stable"))
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str))
    if time_format is None and text.str.fullmatch("[0-9]{1,18}").all():  # numbers, which a typed file holds as text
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
