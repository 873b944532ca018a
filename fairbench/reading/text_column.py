"""One column of text or mixed values, worked on through its distinct values."""

import unicodedata
import warnings
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairbench.core.errors import InputError
from fairbench.counts import Array
from fairbench.reading.header import tidy
from fairbench.reading.numbers import ALWAYS_MISSING, Notation, parse
from fairbench.reading.raw_table import Values

MAY_BE_NUMBER = "^[^A-Za-z]*[0-9]"
TRUTH_VALUES = {"true", "false"}
_ALWAYS_MISSING = pa.array(ALWAYS_MISSING)
_FEW_VALUES = 100  # up to here, Python is quicker than compiling a pattern for Arrow


class TextColumn:
    """A column whose type is still to be found. `readings` has its numbers under each decimal mark that fits."""

    def __init__(self, name: str, values: Values, places: pd.Index, notation: Notation) -> None:
        self.name, self.places, self.notation = name, places, notation
        self.has_types = isinstance(values, pd.Series)
        self.codes, self.text, self.stored = _distinct_objects(values) if self.has_types else _distinct_text(values)
        self.counts = np.bincount(self.codes, minlength=len(self.text))
        self.folded = pc.utf8_lower(pc.utf8_normalize(self.text, "NFKC"))
        self.absent = np.asarray(pc.is_in(self.text, _ALWAYS_MISSING)) | (self.counts == 0)
        if notation.markers:
            self.absent |= np.asarray(pc.is_in(self.folded, pa.array(notation.markers)))
        self.readings: dict[str, Array] = {}

    def example(self, among: Array) -> str:
        """Return the column's first value that is among these distinct ones, with its place in the file."""
        row = int(among[self.codes].argmax())
        return f"{self.text[self.codes[row]].as_py()!r} ({self.places.name} {self.places[row]:,})"

    def matches(self, pattern: str) -> Array:
        return np.where(self.absent, False, pc.match_substring_regex(self.text, pattern))

    def has_leading_zeros(self) -> bool:
        return bool(self.matches("^0[0-9]+$").any())

    def is_numeric(self) -> bool:
        """Tell whether every value is a number, under some decimal mark.

        Refuse a column in which most are, but not all.
        """
        if not (self.absent.all() or self.matches("[0-9]").any()):
            return False
        filled = ~(self.absent | np.asarray(pc.is_in(self.folded, self.notation.missing_among_numbers)))
        if filled.any() and not self.matches(MAY_BE_NUMBER).any():
            return False
        readings = {mark: np.where(filled, self._read(mark), np.nan) for mark in self.notation.decimals}
        read = {mark: np.isfinite(numbers) for mark, numbers in readings.items()}
        self.readings = {mark: readings[mark] for mark in readings if (read[mark] == filled).all()}
        if self.readings:
            # A frame or a sheet could have held 01234 as a number, so as text it is a code.
            return not (self.has_types and np.isnan(self.stored).all() and self.has_leading_zeros())
        good = max(read.values(), key=lambda ok: self.counts[ok].sum())
        bad = filled & ~good
        misread = any(np.isfinite(parse(self.text.filter(bad), mark, None)).any() for mark in ".,")
        if self.counts[good].sum() >= self.counts[bad].sum() or good.sum() > bad.sum():
            raise InputError(
                f"the column {self.name!r} holds numbers, but also {self.example(bad)}; "
                + ("write all its numbers one way" if misread else "mend that, list it under missing")
                + ", or list the column under categorical"
            )
        if misread and (self.notation.decimal or self.notation.thousands):
            raise InputError(
                f"the column {self.name!r} holds {self.example(bad)}, which does not fit decimal and "
                "thousands as they are set; change them, or list the column under categorical"
            )
        return False

    def _read(self, decimal: str) -> Array:
        return np.where(np.isnan(self.stored), parse(self.text, decimal, self.notation.thousands), self.stored)

    def as_numbers(self, shown: dict[str, str], separator: str | None) -> Array:
        """Return the column as numbers.

        `shown` has each decimal mark that some column shows beyond doubt, and where.
        """
        numbers, *others = self.readings.values()
        self._check_spelt_one_way(numbers)
        if others and (differ := (numbers != others[0]) & ~np.isnan(numbers)).any():
            has_commas = (differ & self.matches(",")).any()
            marks = set(shown)
            if separator == "," and not has_commas:
                marks.add(".")  # between commas, 1.234 is how every program writes a fraction
            doubt = f"the column {self.name!r} holds {self.example(differ)}, which may be a fraction or thousands"
            if len(marks) != 1:
                raise InputError("; ".join([doubt, *shown.values(), "set decimal to '.' or ','"]))
            (mark,) = marks
            if mark == "," or has_commas:
                advice = "set decimal to '.' or ',' to be sure"
                warnings.warn(
                    f"{doubt}; {shown[mark]}, so {mark!r} is the decimal mark; {advice}",
                    stacklevel=2,
                )
            numbers = self.readings[mark]
        return np.asarray(self.notation.finished(numbers[self.codes]))

    def _check_spelt_one_way(self, numbers: Array) -> None:
        if (padded := self.matches("^0[0-9]+$")).any():
            twin = padded & np.asarray(pc.is_in(pc.utf8_ltrim(self.text, "0"), self.text.filter(~self.absent)))
            if twin.any():
                raise InputError(
                    f"the column {self.name!r} holds {self.example(twin)} and the same digits with no "
                    "leading zero; list it under categorical if they are codes, or write its numbers one way"
                )
        percent = self.matches("%")
        bare = ~percent & (np.abs(numbers) > 0) & ~np.isin(numbers, self.notation.marked_numbers)
        if percent.any() and bare.any():
            raise InputError(
                f"the column {self.name!r} mixes two scales: {self.example(percent)} would be divided by 100, and "
                f"{self.example(bare)} would not; write its numbers one way, or list it under categorical or drop"
            )

    def as_booleans(self) -> Any:
        """Return the column as booleans, or None if it holds anything else."""
        present = self.folded.filter(~self.absent)
        if len(present) > _FEW_VALUES or not set(present.to_pylist()) <= TRUTH_VALUES:
            return None
        return pd.arrays.BooleanArray(np.asarray(pc.equal(self.folded, "true")), self.absent)[self.codes]

    def as_categories(self, declared: Sequence[str] = ()) -> pd.Categorical:
        """Return the column as categories, sorted or as declared.

        Spellings that differ in case or width merge under the commonest.
        """
        spellings = pa.table({"key": self.folded, "uses": -self.counts, "text": self.text})
        order = np.asarray(pc.sort_indices(spellings, [(name, "ascending") for name in spellings.column_names]))
        order = order[~self.absent[order]]
        level = np.asarray(self.folded.take(order).dictionary_encode().indices)
        is_commonest = np.diff(level, prepend=-1) > 0
        names = self.text.take(order[is_commonest])
        if not is_commonest.all():
            other = is_commonest.argmin()
            warnings.warn(
                f"in the column {self.name!r}, values that differ only in case or width are taken as one, "
                f"such as {self.text[order[other]].as_py()!r} and {names[level[other]].as_py()!r}",
                stacklevel=2,
            )
        codes = np.full(len(self.text), -1, np.int32)
        codes[order] = level
        categories = pd.Categorical.from_codes(codes[self.codes], pd.Index(names.to_pandas()), validate=False)
        if declared:
            return categories.set_categories(self._as_declared(declared, names.to_pylist()))
        if len(names) and names[0].as_py()[-1].isdigit() and (self.matches("^-?[0-9]{1,15}$") == ~self.absent).all():
            return categories.set_categories(sorted(categories.categories, key=int))
        return categories

    def _as_declared(self, declared: Sequence[str], names: list[str]) -> list[str]:
        spelt = {_folded(name): name for name in names}
        listed = [name for name in map(tidy, declared) if name not in ALWAYS_MISSING]
        listed = [name for name in listed if name.lower() not in self.notation.markers]
        return list(dict.fromkeys(spelt.setdefault(_folded(name), name) for name in listed))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _distinct_text(values: pa.ChunkedArray) -> tuple[Array, pa.Array, Array]:
    """Find the distinct values of a text column, after tidying.

    Return each row's position among them, the values themselves, and a NaN for each, since none is a number yet.
    """
    encoded = values.dictionary_encode().unify_dictionaries().combine_chunks()
    text = encoded.dictionary.cast(pa.string())
    if encoded.null_count:
        codes, text = np.asarray(encoded.indices.fill_null(len(text))), pa.concat_arrays([text, pa.array([""])])
    else:
        codes = np.asarray(encoded.indices)
    untidy = pc.match_substring_regex(text, "[^ -~]|^ | $|  ") if len(text) > _FEW_VALUES else np.ones(len(text), bool)
    written = text.filter(untidy).to_pylist()
    tidied = list(map(tidy, written))
    if tidied != written:
        joined = pc.replace_with_mask(text, pa.array(untidy), pa.array(tidied, pa.string())).dictionary_encode()
        codes, text = np.asarray(joined.indices)[codes], joined.dictionary
    return codes, text, np.full(len(text), np.nan)


def _distinct_objects(values: pd.Series) -> tuple[Array, pa.Array, Array]:
    """Do as `_distinct_text` does, for a Series.

    The last array has the values that the Series already holds as numbers.
    """
    if pd.api.types.infer_dtype(values) == "string":
        return _distinct_text(pa.chunked_array(pa.table([pa.array(values, from_pandas=True)], ["text"])["text"]))
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    spelt = ["" if pd.isna(value) else tidy(value) for value in distinct]
    joined = pa.array(spelt, pa.string()).dictionary_encode()
    positions, stored = np.asarray(joined.indices), np.full(len(joined.dictionary), np.nan)
    for at, value in zip(positions, distinct, strict=True):
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            stored[at] = value
    return positions[codes], joined.dictionary, stored
