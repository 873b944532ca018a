"""Reading many short columns as one long one. In a wide table, the calls for each column cost more than its values.

Only columns of plain numbers or plain words are read here. Any that could need a message is left to `TextColumn`.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairbench.counts import Array
from fairbench.reading.numbers import Notation, PlainNumbers, read_plain, shows_decimal_point, whole_if_possible
from fairbench.reading.text_column import MAY_BE_NUMBER, TRUTH_VALUES, TextColumn

VALUES_AT_ONCE = 100_000
FEWEST_COLUMNS = 4
_FIRST_VALUES = 16


def read_side_by_side(columns: Mapping[str, pa.ChunkedArray], n_rows: int, notation: Notation) -> dict[str, Any]:
    """Read together those of these columns that allow it.

    Each becomes `PlainNumbers` or an array, as it would alone.
    """
    n_at_once = VALUES_AT_ONCE // max(n_rows, 1)
    if min(n_at_once, len(columns)) < FEWEST_COLUMNS:
        return {}
    first = {name: _first_value(text, notation) for name, text in columns.items()}

    def batches(is_alike: Callable[[str], bool]) -> Iterator[tuple[list[str], pa.ChunkedArray]]:
        alike = [name for name, (_, value) in first.items() if is_alike(value)]
        for start in range(0, len(alike), n_at_once):
            names = alike[start : start + n_at_once]
            yield names, pa.chunked_array([pa.concat_arrays([part for name in names for part in columns[name].chunks])])

    found: dict[str, Any] = {}
    for names, joined in batches(lambda value: value.removeprefix("-").isdigit()):
        # A fraction among these would settle the decimal mark for the other columns, silently.
        if (plain := read_plain(joined, notation)) and not plain.fraction:
            found |= {name: PlainNumbers(numbers, None) for name, numbers in _each(names, plain)}
    for names, joined in batches(shows_decimal_point):
        if plain := read_plain(joined, notation):
            found |= {name: PlainNumbers(numbers, first[name]) for name, numbers in _each(names, plain)}
    for names, joined in batches(lambda value: value[:1].isalpha()):
        found |= zip(names, _words(joined, n_rows, notation), strict=True)
    return {name: values for name, values in found.items() if values is not None}


def _first_value(text: pa.ChunkedArray, notation: Notation) -> tuple[int, str]:
    """Return the first value that is not missing, and its row, as a guess at what the column holds."""
    values = ((row, text[row].as_py().strip()) for row in range(min(len(text), _FIRST_VALUES)))
    return next((item for item in values if item[1].lower() not in notation.missing_words), (0, ""))


def _each(names: list[str], joined: PlainNumbers) -> Iterator[tuple[str, Array]]:
    for name, numbers in zip(names, joined.numbers.reshape(len(names), -1), strict=True):
        yield name, numbers if numbers.dtype.kind == "i" else whole_if_possible(numbers)


def _words(joined: pa.ChunkedArray, n_rows: int, notation: Notation) -> Iterator[Any]:
    """Read each column as categories or booleans, or give None for it."""
    whole = TextColumn("", joined, pd.RangeIndex(len(joined)), notation)
    order = np.asarray(pc.sort_indices(whole.folded))
    order = order[~whole.absent[order]]
    names, folded = pd.Index(whole.text.take(order).to_pandas()), whole.folded.take(order).to_pylist()
    may_be_number = whole.matches(MAY_BE_NUMBER)[order].tolist()
    is_true = np.array([word == "true" for word in folded] + [False])
    positions = np.full(len(whole.text), len(order))  # a missing value comes last
    positions[order] = np.arange(len(order))
    types: dict[tuple[int, ...], pd.CategoricalDtype] = {}  # slow to make, and often the same for many columns
    for column in positions[whole.codes].reshape(-1, n_rows):
        levels = np.bincount(column)[: len(order)].nonzero()[0]
        key = tuple(levels.tolist())
        words = {folded[at] for at in key}
        if words and words <= TRUTH_VALUES:
            yield pd.arrays.BooleanArray(is_true[column], column == len(order))
        elif not words or len(words) < len(key) or any(may_be_number[at] for at in key):
            yield None
        else:
            if key not in types:
                types[key] = pd.CategoricalDtype(names.take(levels))
            codes = np.full(len(order) + 1, -1, np.int32)
            codes[levels] = np.arange(len(levels))
            yield pd.Categorical.from_codes(codes[column], dtype=types[key], validate=False)
