"""The columns that users pass in: aligning them, spelling their values, and numbering their rows for messages."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.counts import Array

BLANK = ("", "nan", "NaN", "<NA>")
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def own_copy(table: Any) -> Any:
    """Copy a frame or Series so that writing to the copy leaves it unchanged. This is cheap under copy-on-write."""
    return table.copy(deep=not _COPIES_ON_WRITE)


def spelling(value: object) -> str:
    """Return a value as text, with 1.0 written as 1 and stray spaces removed."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def normalize_label(value: object) -> str:
    """Normalise a label or group, so that case, width, spaces, a closing dot and number format do not matter."""
    text = unicodedata.normalize("NFKC", spelling(value)).casefold().removesuffix(".")
    try:
        return spelling(float(text)) if "." in text else {"true": "1", "false": "0"}.get(text, text)
    except ValueError:
        return text


def aligned(columns: Mapping[str, Any], index: pd.Index | None = None) -> dict[str, pd.Series]:
    """Return columns of equal length as Series indexed 0..n-1. Series are matched by index, never by position."""
    if index is None:
        index = next((values.index for values in columns.values() if isinstance(values, pd.Series)), None)
    result = {}
    for name, values in columns.items():
        if np.ndim(values) != 1:
            raise InputError(f"{name} should be one column of values, but has shape {np.shape(values)}")
        if index is None:
            index = pd.RangeIndex(len(values))
        if len(values) != len(index):
            raise InputError(f"{name} has {len(values):,} rows, where {len(index):,} were expected")
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not (index.is_unique and index.isin(values.index).all()):
                raise InputError(f"the index of {name} does not match the others; align them, or pass arrays")
            values = values.loc[index]
        result[name] = pd.Series(values).reset_index(drop=True)
    return result


def data_row(values: pd.Series, wrong: Array) -> int:
    """Return the number of the first wrong row, from 1. Dropped rows still count if the index holds row numbers."""
    first = int(wrong.argmax())
    return int(values.index[first]) if values.index.name == "data row" else first + 1


def levels_of(values: pd.Series, name: str) -> tuple[Array, list[Any]]:
    """Return each row's position among the distinct values, and a list of those values. No value may be missing."""
    codes, distinct = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
    blank = np.array([spelling(value) in BLANK for value in distinct] + [True])[codes]
    if blank.any():
        raise InputError(
            f"{name} is missing in {blank.sum():,} of {len(values):,} rows, first in data row "
            f"{data_row(values, blank):,}; fill or remove those rows"
        )
    return codes, distinct.tolist()


def position_among(names: Iterable[object], value: object) -> int | None:
    """Find a value among the names of groups, however it is spelt. Failing that, 6 and "06" find each other."""
    wanted, known = normalize_label(value), [normalize_label(name) for name in names]
    if wanted not in known and wanted.isdigit():
        wanted, known = wanted.lstrip("0"), [name.lstrip("0") if name.isdigit() else name for name in known]
    return known.index(wanted) if wanted in known else None


def as_numbers(values: pd.Series, name: str, lowest: float = -np.inf) -> Array:
    """Convert a column to finite numbers, and refuse any below `lowest`."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~(np.isfinite(numbers) & (numbers >= lowest))
    if bad.any():
        wanted = "numbers" if lowest == -np.inf else f"numbers of at least {lowest:g}"
        row = int(bad.argmax())
        found = "is empty" if pd.isna(values.iloc[row]) else f"has {str(values.iloc[row])!r}"
        raise InputError(f"{name} should hold {wanted}, but data row {data_row(values, bad):,} {found}")
    return np.asarray(numbers)


def as_units(values: pd.Series, name: str) -> Array:
    """Number the units, such as people, and return the number of each row's unit."""
    units: Array = pd.factorize(values)[0]
    if (units < 0).any():
        raise InputError(f"{name} is missing in data row {data_row(values, units < 0):,}")
    return units


def rows_with_weight(weights: pd.Series, name: str = "weights") -> Array:
    """Mark the rows whose weight is above 0. Callers drop the rest, so their labels and categories are never seen."""
    has_weight = as_numbers(weights, name, lowest=0) > 0
    if not has_weight.any():
        raise InputError("every row has the weight 0")
    return np.asarray(has_weight)


def data_rows(n_rows: int) -> pd.Index:
    """Number the rows of a table that has no line numbers."""
    return pd.RangeIndex(1, n_rows + 1, name="data row")


def numbered_rows(column: pd.Series) -> pd.Series:
    """Index a column by its row numbers, which messages then give even if rows are dropped."""
    return column.set_axis(data_rows(len(column)))


def columns_by_name(sensitive: pd.DataFrame | Mapping[Any, Any]) -> dict[str, Any]:
    """Return the sensitive columns by their names as text. Refuse two of one name, since one would be lost."""
    names = pd.Index([str(name) for name in sensitive])
    if names.has_duplicates:
        raise InputError(f"more than one sensitive column is named {listing(names[names.duplicated()])}; rename one")
    return {str(name): column for name, column in sensitive.items()}
