"""Giving each column of a table its type: numbers, truth values, dates or categories."""

import datetime
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairbench.core.errors import InputError
from fairbench.reading.header import tidy
from fairbench.reading.numbers import Notation, PlainNumbers, read_plain
from fairbench.reading.raw_table import RawTable, Values
from fairbench.reading.side_by_side import read_side_by_side
from fairbench.reading.text_column import TextColumn

MOST_FAULTS_NAMED = 50


def typed(
    table: RawTable, categorical: Collection[str], notation: Notation, codes: Collection[str] = ()
) -> pd.DataFrame:
    """Convert the table to a frame, indexed by each row's place in the file.

    The table's columns are consumed, so that their text is freed as it is read. Columns among the `codes` are text if
    a number has a leading zero. One error names all the columns that cannot be read.
    """
    result: dict[str, Any] = {}
    faults: list[str] = []
    undecided: list[TextColumn] = []
    shown: dict[str, str] = {}  # the decimal marks that leave no doubt, and where
    text_names, columns = {*categorical, *table.categories}, _distinct_columns(table)
    untyped = (name for name, values in columns.items() if name not in text_names and _is_plain_text(values))
    together = read_side_by_side({name: columns[name] for name in untyped}, len(table.places), notation)
    for name, values in _used_up(columns):
        is_text = name in text_names
        if isinstance(values, pd.Series):
            values = _checked(name, values)
            if isinstance(values.dtype, pd.CategoricalDtype) or not (is_text or values.dtype.kind == "O"):
                result[name] = _without_markers(values, notation)
                continue
        elif not is_text and _is_plain_text(values):
            plain = together[name] if name in together else read_plain(values, notation)
            if isinstance(plain, PlainNumbers):
                if plain.fraction and (mark := "," if "," in plain.fraction[1] else ".") not in shown:
                    row, text = plain.fraction
                    shown[mark] = f"the column {name!r} holds {text!r} ({table.places.name} {table.places[row]:,})"
                plain = plain.numbers
            if plain is not None:
                result[name] = plain
                continue
        column = TextColumn(name, values, table.places, notation)
        if is_text or (name in codes and column.has_leading_zeros()):
            result[name] = column.as_categories(table.categories.get(name, ()))
            continue
        with _noting(faults):
            if column.is_numeric():
                result[name] = None  # which keeps its place in the order
                undecided.append(column)
                if len(column.readings) == 1:
                    where = f"the column {name!r} holds {column.example(column.matches('[.,]'))}"
                    shown.setdefault(next(iter(column.readings)), where)
            else:
                truths = column.as_booleans()
                result[name] = column.as_categories() if truths is None else truths
    for column in undecided:
        with _noting(faults):
            result[column.name] = column.as_numbers(shown, table.separator)
    if len(faults) > 1:
        listed = "".join(f"\n- {fault}" for fault in faults[:MOST_FAULTS_NAMED])
        raise InputError(f"{len(faults):,} columns cannot be read as they stand:{listed}")
    if faults:
        raise InputError(faults[0])
    return pd.DataFrame(result, index=table.places, copy=False)


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        faults.append(str(error))


def _is_plain_text(values: Values) -> bool:
    return isinstance(values, pa.ChunkedArray) and not values.null_count


def _distinct_columns(table: RawTable) -> dict[str, Values]:
    """Remove the columns from the table and return them. Two with the same name become one if their values agree."""
    found: dict[str, tuple[int, Values]] = {}
    for at, (name, values) in table.columns.items():
        first_at, first = found.setdefault(name, (at, values))
        if first_at != at:
            if not first.equals(values):
                raise InputError(
                    f"columns {first_at + 1} and {at + 1} are both named {name!r}, and their values differ; "
                    "rename one, or list the name under drop"
                )
            warnings.warn(f"the column {name!r} is there twice, with the same values, and is read once", stacklevel=2)
    table.columns.clear()
    return {name: values for name, (_, values) in found.items()}


def _used_up(columns: dict[str, Values]) -> Iterator[tuple[str, Values]]:
    for name in list(columns):
        is_long = len(columns[name]) > 100_000
        yield name, columns.pop(name)
        if is_long:
            pa.default_memory_pool().release_unused()


def _checked(name: str, values: pd.Series) -> pd.Series:
    """Return a Series with its dates typed as dates. Refuse lists and the like, which would pass for categories."""
    if values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        return values
    present = values.dropna()
    kinds = set(map(type, present))
    for kind in kinds:
        if issubclass(kind, list | tuple | set | dict | np.ndarray):
            raise InputError(
                f"the column {name!r} holds values of the type {kind.__name__}; "
                "turn it into numbers or text, or list it under drop"
            )
    if any(issubclass(kind, datetime.date) for kind in kinds):
        is_date = values.map(lambda value: isinstance(value, datetime.date))
        if (is_date | values.isna() | (values == "")).all():
            return pd.to_datetime(values.where(is_date), utc=True)
    return values


def _without_markers(values: pd.Series, notation: Notation) -> Any:
    if notation.markers:
        marked = [value for value in values.unique() if tidy(value).casefold() in notation.markers]
        values = values.mask(values.isin(marked))
    return values.array if isinstance(values.dtype, pd.api.extensions.ExtensionDtype) else values.to_numpy()
