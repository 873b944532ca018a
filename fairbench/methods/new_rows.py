"""Rows from outside the dataset, such as those that pandas reads from a file, made ready for a fitted model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.counts import LABEL
from fairbench.data.dataset import Dataset
from fairbench.data.values import BLANK, normalize_label, position_among, spelling

_MISSING_TO_PANDAS = ("None", "NA", "N/A", "n/a", "NULL", "null")


@dataclass(frozen=True)
class NewRows:
    """What a model must remember of its dataset, to give new rows the same types and groups."""

    levels: dict[str, pd.Index]
    """Of each categorical column."""
    group_name: str
    group_columns: tuple[str, ...]
    group_codes: dict[tuple[str, ...], int]
    """By the normalised values of the `group_columns`."""
    with_blanks: frozenset[str]
    """The categorical columns that were missing in some row."""
    missing_markers: tuple[str, ...]
    stand_ins: dict[str, Any]
    """A value for each sensitive column that the model is given but does not read, so that new rows may lack it."""

    @classmethod
    def of(cls, dataset: Dataset, is_blind: bool) -> Self:
        categorical = dataset.categorical if dataset.blocks is None else ()
        columns = dataset.grouping_columns
        first_rows = dataset.sensitive[list(columns)].drop_duplicates()
        codes = {_key(row): int(dataset.group_codes[at]) for at, *row in first_rows.itertuples(name=None)}
        levels = {name: dataset.X[name].cat.categories for name in categorical}
        with_blanks = frozenset(name for name in categorical if dataset.X[name].hasnans)
        markers = tuple(map(normalize_label, dataset.missing_markers))
        unread = [name for name in columns if is_blind and name in dataset.columns]
        stand_ins = {name: levels[name][0] if name in levels else 0 for name in unread}
        return cls(levels, dataset.group_codes.name, columns, codes, with_blanks, markers, stand_ins)

    def features(self, X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return these columns, with the types that they had in training."""
        X = X.assign(**{name: value for name, value in self.stand_ins.items() if name not in X})
        if absent := [name for name in names if name not in X]:
            raise InputError(f"the rows lack the columns {listing(absent)}")
        return pd.DataFrame({name: self._typed(X[name]) for name in names}, index=pd.RangeIndex(len(X)))

    def _typed(self, column: pd.Series) -> Any:
        levels = self.levels.get(column.name)
        if levels is not None:
            column = self._with_words_that_pandas_lost(column, levels)
        if self.missing_markers:
            marked = [value for value in column.dropna().unique() if normalize_label(value) in self.missing_markers]
            column = column.mask(column.isin(marked))
        return _numbers(column) if levels is None else _categories(column, levels)

    def _with_words_that_pandas_lost(self, column: pd.Series, levels: pd.Index) -> pd.Series:
        """Restore a level such as None or NA, which `pandas.read_csv` reads as missing."""
        lost = [level for level in levels if level in _MISSING_TO_PANDAS]
        if not lost or not column.hasnans or isinstance(column.dtype, pd.CategoricalDtype) or column.isin(lost).any():
            return column
        if len(lost) > 1 or column.name in self.with_blanks:
            raise InputError(
                f"a missing value in {column.name!r} may stand for {listing(lost)}, which pandas reads as missing; "
                "read the rows with fairbench.read_table, or with keep_default_na=False"
            )
        return column.astype(object).fillna(lost[0])

    def groups(self, X: pd.DataFrame, given: Any) -> Any:
        """Return the rows' group numbers, from the groups that are `given` or else from those in the rows.

        Return None if the rows do not name their groups, as when those come from cut-offs on a number.
        """
        in_rows: Any = self._by_name(X[list(self.group_columns)]) if set(self.group_columns) <= set(X.columns) else None
        if given is None:
            return in_rows
        by_name = self._by_name(pd.DataFrame(given))
        if np.ndim(given) != 1 or pd.Series(given).dtype.kind not in "biuf":
            if by_name is None:
                raise InputError(f"the dataset's groups are {listing(' & '.join(key) for key in self.group_codes)}")
            return by_name
        # Numbers may be the groups' names, or their `group_codes`. The rows' own groups can tell which.
        are_codes = np.isin(given, list(self.group_codes.values())).all()
        if by_name is None or np.array_equal(given, by_name) or np.array_equal(given, in_rows):
            return given
        if not are_codes or np.array_equal(by_name, in_rows):
            return by_name
        raise InputError("sensitive_features may be the groups' names or their codes; give the names, as text")

    def _by_name(self, named: pd.DataFrame) -> pd.Series | None:
        codes = [self.group_codes.get(_key(row)) for row in named.itertuples(index=False, name=None)]
        return None if None in codes else pd.Series(codes, name=self.group_name, dtype=LABEL)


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
        is_blank = column.astype(object).map(spelling).isin([*BLANK, "?", *_MISSING_TO_PANDAS])
        try:
            column = pd.to_numeric(column.astype(object).mask(is_blank))
        except ValueError as error:
            raise InputError(
                f"the column {column.name!r} held numbers in training ({error}); try fairbench.read_table"
            ) from None
    is_whole = column.dtype.kind != "f" and not column.hasnans
    return column.to_numpy(np.int64) if is_whole else column.to_numpy(float, na_value=np.nan)
