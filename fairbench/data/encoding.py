"""Encoding frames in one of the `forms`, as learned from a batch of training rows."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.data.forms import FormName, form_named
from fairbench.data.levels import (
    MISSING_LEVEL,
    RARE_LEVEL,
    as_categorical,
    commonest_first,
    level_codes,
    most_one_hot_levels,
)

Scaling = Mapping[str, tuple[float, float]]
"""By column: what is subtracted from it, and what it is then divided by."""


class Encoder:
    """An encoding of frames in one form, learned from training rows.

    form: one of these.

    - `frame`: as it is.
    - `numbers`: numbers are standardised. A missing one is the training median, and is flagged in a column
      `column=(missing)` at the end, if some training row lacks it. Categories are one-hot as `column=level`, with
      missing as a level. If those columns would hold over 50 million values, the rarest levels are pooled as
      `column=(rare)`, though never a column's 99 commonest.
    - `non-negative`: as `numbers`, but numbers are not standardised. A column whose lowest training value is under 0
      is shifted so that this value becomes 0. Any value that is still negative becomes 0.
    - `sparse`: as `numbers`, in a SciPy CSR matrix, with no level pooled.
    - `categories`: for trees. Numbers are as they are, with NaN. Categories are pandas categoricals, whose levels are
      those in training, commonest first, with `(missing)` among them, and then `(rare)` for any other.
    - `codes`: a category is its position in the column's declared order, with missing after the last. Numbers are
      not scaled, and a missing one is filled and flagged. Use it only where the order of levels means something.
    - `lossless`: as `codes`, but a missing number stays NaN.

    most_levels: the most that a column may have as `categories`. The rarest are pooled as `(rare)`.

    Once it is fitted, `sources` maps each output column to the input column that it came from, and `outputs` the
    other way. `pooled` lists the columns that have had levels pooled.

    >>> X = pd.DataFrame({"age": [20, 40], "sex": ["F", "M"]})
    >>> fairbench.Encoder("numbers").fit(X).transform(X)
       age  sex=F  sex=M
    0 -1.0    1.0    0.0
    1  1.0    0.0    1.0
    """

    def __init__(self, form: FormName = "numbers", most_levels: int | None = None) -> None:
        self.form, self.rules, self.most_levels = form, form_named(form), most_levels

    def fit(self, X: pd.DataFrame, scaling: Scaling | None = None) -> Self:
        """Learn the encoding. Columns in `scaling` were standardised before, and are standardised in that same way."""
        self._levels: dict[str, pd.Index] = {}
        self._kept: dict[str, Array] = {}
        self._flagged: list[str] = []
        self.pooled: list[str] = []
        names = X.columns.tolist()
        if self.rules.is_encoded:
            is_numeric = [kind.kind in "biuf" for kind in X.dtypes]
            self._numeric = list(compress(names, is_numeric))
            self._fit_numbers(_floats(X, self._numeric), scaling or {})
            self._fit_levels({name: as_categorical(X[name]) for name in compress(names, np.logical_not(is_numeric))})
        self.sources: dict[str, str] = {}
        self.outputs: dict[str, list[str]] = {name: [] for name in names}
        named = [(name, output) for name in names for output in self._output_names(name)]
        for name, output in [*named, *((name, f"{name}={MISSING_LEVEL}") for name in self._flagged)]:
            while output in self.sources or (output != name and output in self.outputs):
                output += "'"
            self.sources[output] = name
            self.outputs[name].append(output)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Encode the frame in this form."""
        if not self.rules.is_encoded:
            return X.copy(deep=False)
        if self.rules.container == "sparse":
            return self._sparse(X)
        numbers = self._numbers(X)
        if not self._levels and not self._flagged:
            return pd.DataFrame(numbers, columns=list(self.sources), index=X.index, copy=not numbers.flags.writeable)
        return self._with_categories(X, numbers) if self.rules.categories == "native" else self._dense(X, numbers)

    def _dense(self, X: pd.DataFrame, numbers: Array) -> pd.DataFrame:
        place = {output: at for at, output in enumerate(self.sources)}
        result = np.zeros((len(X), len(self.sources)), order="F")
        result[:, [place[name] for name in self._numeric]] = numbers
        result[:, len(self.sources) - len(self._flagged) :] = np.isnan(_floats(X, self._flagged))
        for name, levels in self._levels.items():
            if self.rules.categories == "codes":
                result[:, place[name]] = level_codes(X[name], levels)
            elif self.outputs[name]:
                offsets = self._offsets(name, X)
                rows = np.flatnonzero(offsets >= 0)
                result[rows, place[self.outputs[name][0]] + offsets[rows]] = 1
        return pd.DataFrame(result, columns=list(self.sources), index=X.index, copy=False)

    def _with_categories(self, X: pd.DataFrame, numbers: Array) -> pd.DataFrame:
        columns = dict(zip(self._numeric, numbers.T, strict=True))
        for name in self._levels:
            columns[name] = pd.Categorical.from_codes(self._offsets(name, X), self._level_names(name))
        return pd.DataFrame({name: columns[name] for name in self.sources}, index=X.index)

    def _offsets(self, name: str, X: pd.DataFrame) -> Array:
        """Return the position of each row's level among the levels that the encoding keeps for this column.

        A level that is not kept gets the position of `(rare)`, or -1 if the column has no such level.
        """
        kept, rare = self._kept[name], len(self._levels[name]) + 1
        offsets = np.full(rare + 1, len(kept) - 1 if rare in kept else -1)
        offsets[kept] = np.arange(len(kept))
        return np.asarray(offsets[level_codes(X[name], self._levels[name])])

    def _numbers(self, X: pd.DataFrame) -> Array:
        numbers = _floats(X, self._numeric)
        if self.rules.missing_numbers == "kept":
            return numbers
        numbers = self._filled(numbers)
        if self.rules.numbers == "standardised":
            return np.asarray((numbers / 2 - self._centre / 2) / (self._scale / 2))  # halved, so that none overflows
        return np.maximum(numbers - self._centre, 0) if self.rules.numbers == "non-negative" else numbers

    def _sparse(self, X: pd.DataFrame) -> Any:
        """Encode the rows as a CSR matrix.

        A row has at most one entry for each input column and each missing-value flag.
        """
        from scipy.sparse import csr_array  # slow to import

        width = len(self.outputs) + len(self._flagged)
        index_type = np.int32 if len(X) * width < 2**31 else np.int64
        values, places = np.empty((len(X), width)), np.empty((len(X), width), index_type)
        numbers, first = dict(zip(self._numeric, self._numbers(X).T, strict=True)), 0
        for at, name in enumerate(self.outputs):
            if name in numbers:
                values[:, at], places[:, at] = numbers[name], first
            else:
                offset = self._offsets(name, X)
                values[:, at], places[:, at] = offset >= 0, first + np.maximum(offset, 0)
            first += 1 if name in numbers else len(self._kept[name])
        values[:, len(self.outputs) :] = np.isnan(_floats(X, self._flagged))
        places[:, len(self.outputs) :] = np.arange(first, len(self.sources))
        starts = np.arange(len(X) + 1, dtype=index_type) * width
        matrix = csr_array((values.ravel(), places.ravel(), starts), (len(X), len(self.sources)))
        matrix.eliminate_zeros()
        return matrix

    @property
    def scaling(self) -> Scaling:
        """How each numeric column is standardised. Empty for the forms that do not."""
        if self.rules.numbers != "standardised":
            return {}
        return dict(zip(self._numeric, zip(self._centre.tolist(), self._scale.tolist(), strict=True), strict=True))

    def keys(self, name: str, encoded: pd.DataFrame) -> Array | None:
        """Reduce the encoded values of one input column to one number for each row.

        A missing number gives NaN. Return None if some row's values encode no category, or its flag is not 0 or 1.
        """
        values: Array = encoded[self.outputs[name]].to_numpy(float)
        if name in self._flagged:
            return np.where(values[:, 1], np.nan, values[:, 0]) if np.isin(values[:, 1], (0, 1)).all() else None
        if name not in self._levels:
            return values[:, 0]
        if self.rules.categories == "native":
            return None
        if self.rules.categories == "codes":
            is_code = np.isnan(values) | np.isin(values, np.arange(len(self._levels[name]) + 2))
            return np.nan_to_num(values[:, 0], nan=len(self._levels[name])) if is_code.all() else None
        if not np.isin(values, (0, 1)).all() or (values.sum(axis=1) > 1).any():
            return None
        return np.where(values.any(axis=1), self._kept[name][values.argmax(axis=1)], -1)

    def decoded(self, name: str, keys: Array) -> Any:
        """Rebuild an input column from its `keys`.

        A level that has no one-hot column of its own becomes missing.
        """
        if name not in self._levels:
            at = self._numeric.index(name)
            return keys * self._scale[at] + self._centre[at]
        levels = self._levels[name]
        return pd.Categorical.from_codes(np.where(keys < len(levels), keys, -1).astype(int), levels)

    def _fit_numbers(self, numbers: Array, scaling: Scaling) -> None:
        self._training, self._medians = numbers, None
        if self.rules.missing_numbers != "kept":
            self._flagged = list(compress(self._numeric, np.atleast_1d(np.isnan(numbers).any(axis=0))))
        self._centre, self._scale = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        if self.rules.numbers == "non-negative":
            self._centre = self._filled(numbers).min(axis=0, initial=0)
        if self.rules.numbers == "standardised":
            # Divide each column by a power of two first. That is exact in floating point, and it keeps the squares of
            # huge and tiny numbers from overflowing or underflowing.
            filled = self._filled(numbers)
            exponents = np.frexp(np.abs(filled).max(axis=0, initial=0))[1]
            filled = np.ldexp(filled, -exponents)
            self._centre = np.ldexp(filled.mean(axis=0), exponents)
            self._scale = np.where(np.ptp(filled, axis=0) > 0, np.ldexp(filled.std(axis=0), exponents), 1.0)
            for at, name in enumerate(self._numeric):
                if name in scaling:
                    self._centre[at], self._scale[at] = scaling[name]

    def _filled(self, numbers: Array) -> Array:
        missing = np.isnan(numbers)
        if not missing.any():
            return numbers
        if self._medians is None:  # they cost a sort, and most data never needs them
            self._medians = pd.DataFrame(self._training).median().fillna(0).to_numpy()
        return np.where(missing, np.asarray(self._medians), numbers)

    def _fit_levels(self, columns: dict[str, pd.Categorical]) -> None:
        self._levels = {name: column.categories for name, column in columns.items()}
        if self.rules.categories == "codes" or not columns:
            return
        seen = {name: commonest_first(level_codes(column, column.categories)) for name, column in columns.items()}
        is_native, limit = self.rules.categories == "native", self.most_levels
        if self.rules.categories == "one-hot":
            n_levels = [len(codes) for codes in seen.values()]
            is_dense = self.rules.container == "frame"
            limit = most_one_hot_levels(n_levels, len(self._training)) if is_dense else None
        for name, codes in seen.items():
            rare = len(self._levels[name]) + 1
            if limit is not None and len(codes) + is_native > limit:
                self.pooled.append(name)
                codes = np.append(codes[: limit - 1], rare)
            elif is_native:
                codes = np.append(codes, rare)  # for the levels that only test rows have
            self._kept[name] = codes if is_native else np.sort(codes)

    def _level_names(self, name: str) -> list[str]:
        levels = [str(level) for level in self._levels[name]]
        for added in (MISSING_LEVEL, RARE_LEVEL):
            while added in levels:
                added += "'"
            levels.append(added)
        return [levels[code] for code in self._kept[name]]

    def _output_names(self, name: str) -> list[str]:
        if self.rules.categories != "one-hot" or name not in self._kept:
            return [name]
        return [f"{name}={level}" for level in self._level_names(name)]


def _floats(X: pd.DataFrame, names: list[str]) -> Array:
    """Return these columns as floats. Selecting a list of names is slow in pandas, so it is done only where needed."""
    if not names:
        return np.empty((len(X), 0))
    return np.asarray((X if names == X.columns.tolist() else X[names]).to_numpy(float))
