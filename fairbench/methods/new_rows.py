"""Rows from outside the dataset, such as those that pandas reads from a file, made ready for a fitted model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.counts import LABEL
from fairbench.data.dataset import Dataset
from fairbench.data.values import BLANK, normalize_label, position_among, spelling


@dataclass(frozen=True)
class NewRows:
    """What a model must remember of its dataset, to give new rows the same types and groups."""

    levels: dict[str, pd.Index]
    """Of each categorical column."""
    group_name: str
    group_columns: tuple[str, ...]
    group_codes: dict[tuple[str, ...], int]
    """By the normalised values of the `group_columns`."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        categorical = dataset.categorical if dataset.blocks is None else ()
        columns = dataset.grouped_by or tuple(dataset.sensitive.columns[:1])
        first_rows = dataset.sensitive[list(columns)].drop_duplicates()
        codes = {_key(row): int(dataset.group_codes[at]) for at, *row in first_rows.itertuples(name=None)}
        levels = {name: dataset.X[name].cat.categories for name in categorical}
        return cls(levels, dataset.group_codes.name, columns, codes)

    def features(self, X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return these columns, with the types that they had in training."""
        if absent := [name for name in names if name not in X]:
            raise InputError(f"the rows lack the columns {listing(absent)}")
        columns = {
            name: _categories(X[name], self.levels[name]) if name in self.levels else _numbers(X[name])
            for name in names
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(X)))

    def groups(self, X: pd.DataFrame, given: Any) -> Any:
        """Return the rows' group numbers: those `given`, or else from the groups' names, given or in the rows.

        Return None if the rows do not name their groups, as when those come from cut-offs on a number.
        """
        if given is not None and np.ndim(given) == 1 and pd.Series(given).dtype.kind in "biuf":
            return given
        if given is None and not set(self.group_columns) <= set(X.columns):
            return None
        named = X[list(self.group_columns)] if given is None else pd.DataFrame(given)
        keys = [_key(row) for row in named.itertuples(index=False, name=None)]
        if unknown := [key for key in dict.fromkeys(keys) if key not in self.group_codes]:
            if given is None:
                return None
            raise InputError(f"the dataset has no group {listing(' & '.join(key) for key in unknown)}")
        return pd.Series([self.group_codes[key] for key in keys], name=self.group_name, dtype=LABEL)


def _key(values: Any) -> tuple[str, ...]:
    return tuple(map(normalize_label, values))


def _categories(column: pd.Series, levels: pd.Index) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.equals(levels):
        return column.array
    codes, distinct = pd.factorize(column)
    spelt = [_level(spelling(value), levels) for value in distinct]
    every = pd.Index(list(dict.fromkeys([*levels, *filter(None, spelt)])), dtype=levels.dtype)
    return pd.Categorical.from_codes(np.append(every.get_indexer(spelt), -1)[codes], every)


def _level(text: str, levels: pd.Index) -> str | None:
    """Return the training level that a value stands for, or None if it is missing, or else the value as a new level."""
    if text in levels:
        return text
    if text in (*BLANK, "?"):
        return None
    position = position_among(levels, text)
    return text if position is None else str(levels[position])


def _numbers(column: pd.Series) -> Any:
    if column.dtype.kind not in "biuf":
        is_blank = column.astype(object).map(spelling).isin([*BLANK, "?", "None"])
        try:
            column = pd.to_numeric(column.astype(object).mask(is_blank))
        except ValueError as error:
            raise InputError(
                f"the column {column.name!r} held numbers in training ({error}); try fairbench.read_table"
            ) from None
    is_whole = column.dtype.kind != "f" and not column.hasnans
    return column.to_numpy(np.int64) if is_whole else column.to_numpy(float, na_value=np.nan)
