"""Encoding frames in one of the `forms`, as learned from a batch of training rows."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbench.core.errors import listing
from fairbench.counts import Array
from fairbench.data.forms import FormName, form_named

Scaling = Mapping[str, tuple[float, float]]
"""By column: what is subtracted from it, and what it is then divided by."""

MISSING_LEVEL = "(missing)"


class Encoder:
    """An encoding of frames in one form, learned from training rows.

    form: one of these.

    - `frame`: as it is.
    - `codes`: a category is its position in the column's declared order, with missing after the last.
      A missing number is the training median.
    - `numbers`: numbers are imputed likewise and standardised. Categories are one-hot as `column=level`,
      with missing as a level. Only the 100 commonest training levels get a column, so that an identifier
      cannot exhaust memory; any other level is all zeros.
    - `non-negative`: as `numbers`, but a number is only shifted, if the lowest in training is under 0.
    - `lossless`: as `codes`, but a missing number stays NaN.
    - `sparse`: as `numbers`, but with nothing lost, in a SciPy CSR matrix. Every training level gets a column, and so
      does being missing, as `column=(missing)` at the end, for a number that is missing in some training row.

    Once it is fitted, `sources` maps each output column to the input column that it came from, and `outputs` the
    other way. `losses` says in words what the form has lost of the training rows.

    >>> X = pd.DataFrame({"age": [20, 40], "sex": ["F", "M"]})
    >>> fairbench.Encoder("numbers").fit(X).transform(X)
       age  sex=F  sex=M
    0 -1.0    1.0    0.0
    1  1.0    0.0    1.0
    """

    def __init__(self, form: FormName = "numbers") -> None:
        self.form, self.rules = form, form_named(form)

    def fit(self, X: pd.DataFrame, scaling: Scaling | None = None) -> Self:
        """Learn the encoding. Columns in `scaling` were standardised before, and are standardised in that same way."""
        self._levels: dict[str, pd.Index] = {}
        self._kept: dict[str, Array] = {}
        self._with_missing: list[str] = []
        self._with_rare_levels: list[str] = []
        names = X.columns.tolist()
        if self.rules.is_encoded:
            is_numeric = [kind.kind in "biuf" for kind in X.dtypes]
            self._numeric = list(compress(names, is_numeric))
            self._fit_numbers(_floats(X, self._numeric), scaling or {})
            for name in compress(names, np.logical_not(is_numeric)):
                self._fit_levels(name, _categorical(X[name]))
        self.sources: dict[str, str] = {}
        self.outputs: dict[str, list[str]] = {name: [] for name in names}
        named = [(name, output) for name in names for output in self._output_names(name)]
        if (
            self.rules.missing_numbers == "filled and flagged"
        ):  # last, so that the other columns stand where `numbers` has them
            named += [(name, f"{name}={MISSING_LEVEL}") for name in self._with_missing]
        for name, output in named:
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
        if not self._levels:
            return pd.DataFrame(numbers, columns=list(self.sources), index=X.index, copy=not numbers.flags.writeable)
        place = {output: at for at, output in enumerate(self.sources)}
        result = np.zeros((len(X), len(self.sources)), order="F")
        result[:, [place[name] for name in self._numeric]] = numbers
        for name, levels in self._levels.items():
            codes = _codes(X[name], levels)
            if self.rules.categories == "codes":
                result[:, place[name]] = codes
            else:
                for output, code in zip(self.outputs[name], self._kept[name], strict=True):
                    result[:, place[output]] = codes == code
        return pd.DataFrame(result, columns=list(self.sources), index=X.index, copy=False)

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

        width = len(self.outputs) + len(self._with_missing)
        index_type = np.int32 if len(X) * width < 2**31 else np.int64
        values, places = np.empty((len(X), width)), np.empty((len(X), width), index_type)
        numbers, first = dict(zip(self._numeric, self._numbers(X).T, strict=True)), 0
        for at, name in enumerate(self.outputs):
            if name in numbers:
                values[:, at], places[:, at] = numbers[name], first
            else:
                offsets = np.full(len(self._levels[name]) + 2, -1)
                offsets[self._kept[name]] = np.arange(len(self._kept[name]))
                offset = offsets[_codes(X[name], self._levels[name])]
                values[:, at], places[:, at] = offset >= 0, first + np.maximum(offset, 0)
            first += 1 if name in numbers else len(self._kept[name])
        values[:, len(self.outputs) :] = np.isnan(_floats(X, self._with_missing))
        places[:, len(self.outputs) :] = np.arange(first, len(self.sources))
        starts = np.arange(len(X) + 1, dtype=index_type) * width
        matrix = csr_array((values.ravel(), places.ravel(), starts), (len(X), len(self.sources)))
        matrix.eliminate_zeros()
        return matrix

    @property
    def losses(self) -> list[str]:
        lost = []
        if self._with_missing and self.rules.missing_numbers == "filled":
            lost.append(f"fills the missing values of {listing(self._with_missing, most=5)} with the median")
        if self._with_rare_levels:
            lost.append(
                f"keeps only the {self.rules.most_levels} commonest levels of {listing(self._with_rare_levels, 5)}"
            )
        return lost

    @property
    def scaling(self) -> Scaling:
        """How each numeric column is standardised. Empty for the forms that do not."""
        if self.rules.numbers != "standardised":
            return {}
        return dict(zip(self._numeric, zip(self._centre.tolist(), self._scale.tolist(), strict=True), strict=True))

    def keys(self, name: str, encoded: pd.DataFrame) -> Array | None:
        """Reduce the encoded values of one input column to one number for each row.

        Return None if the column is categorical and some row's values do not encode any category.
        """
        values: Array = encoded[self.outputs[name]].to_numpy(float)
        if name not in self._levels:
            return values[:, 0]
        if self.rules.categories == "codes":
            is_code = np.isnan(values) | np.isin(values, np.arange(len(self._levels[name]) + 2))
            return np.nan_to_num(values[:, 0], nan=len(self._levels[name])) if is_code.all() else None
        if not np.isin(values, (0, 1)).all() or (values.sum(axis=1) > 1).any():
            return None
        return np.where(values.any(axis=1), self._kept[name][values.argmax(axis=1)], -1)

    def decoded(self, name: str, keys: Array) -> Any:
        """Rebuild an input column from its `keys`.

        A missing number stays imputed, and a level that has no one-hot column becomes missing.
        """
        if name not in self._levels:
            at = self._numeric.index(name)
            return keys * self._scale[at] + self._centre[at]
        levels = self._levels[name]
        return pd.Categorical.from_codes(np.where(keys < len(levels), keys, -1).astype(int), levels)

    def _fit_numbers(self, numbers: Array, scaling: Scaling) -> None:
        self._training, self._medians = numbers, None
        self._with_missing = list(compress(self._numeric, np.atleast_1d(np.isnan(numbers).any(axis=0))))
        self._centre, self._scale = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        if self.rules.numbers == "non-negative":
            self._centre = self._filled(numbers).min(axis=0, initial=0)
        if self.rules.numbers == "standardised":
            # A power of two changes no digit, and keeps the squares of huge and tiny numbers within range.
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

    def _fit_levels(self, name: str, column: pd.Categorical) -> None:
        self._levels[name] = column.categories
        if self.rules.categories == "one-hot":
            seen = np.bincount(_codes(column, column.categories))
            commonest = np.argsort(-seen, kind="stable")[: self.rules.most_levels]
            if np.count_nonzero(seen) > len(commonest):
                self._with_rare_levels.append(name)
            self._kept[name] = np.sort(commonest[seen[commonest] > 0])

    def _output_names(self, name: str) -> list[str]:
        if name not in self._kept:
            return [name]
        levels = [*self._levels[name], MISSING_LEVEL]
        return [f"{name}={levels[code]}" for code in self._kept[name]]


def _floats(X: pd.DataFrame, names: list[str]) -> Array:
    """Return these columns as floats. Selecting a list of names is slow in pandas, so it is done only where needed."""
    if not names:
        return np.empty((len(X), 0))
    return np.asarray((X if names == X.columns.tolist() else X[names]).to_numpy(float))


def _categorical(column: Any) -> pd.Categorical:
    values = getattr(column, "array", column)
    return values if isinstance(values, pd.Categorical) else pd.Categorical(column)


def _codes(column: Any, levels: pd.Index) -> Array:
    """Return each value's position in `levels`. Missing values get the next code, and unknown levels the one after."""
    column = _categorical(column)
    positions = np.arange(len(levels)) if column.categories is levels else levels.get_indexer(column.categories)
    positions = np.where(positions < 0, len(levels) + 1, positions)
    return np.asarray(np.append(positions, len(levels)).take(column.codes))  # a missing value has the code -1
