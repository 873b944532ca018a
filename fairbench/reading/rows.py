"""Separation of data rows from blank rows, totals and repeated headers.

Whole columns are searched at once, and only the suspect rows are read one by one.
"""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairbench.core.errors import InputError, listing
from fairbench.counts import Array
from fairbench.reading.header import Row, Wanted, is_blank, key, tidy
from fairbench.reading.raw_table import first_bytes

_TOTAL = r"(?i)^\s*(grand |sub-? ?)?(totals?|sum)\s*:?\s*$"
_COLUMNS_SEARCHED = 20

Grid = Mapping[int, pa.ChunkedArray]
"""Columns of text, by their position in the header."""


def data_among(grid: Grid, places: pd.Index, header: list[str], wanted: Wanted, ragged: Sequence[Row] = ()) -> Array:
    """Find the rows of the grid that are data.

    The `ragged` rows have another width, and are refused if they are data.
    """
    named = list(wanted.named_positions(header))
    is_data, may_be_total = _by_first_value(grid, len(places))
    suspects = np.flatnonzero(may_be_total | _may_be_header(grid, header, named, len(places)))
    rows = sorted([*_rows_at(grid, suspects, places), *ragged])
    last = max([*places[np.flatnonzero(is_data)[-1:]], *(number for number, _ in ragged)], default=0)
    rows = [row for row in rows if not _repeats_header(row, header, named)]
    rows = list(_without_totals(rows, named, last, str(places.name)))
    for row in rows:
        if row[0] not in places:
            raise ragged_error(row, header)
    is_data[suspects] = places[suspects].isin([number for number, _ in rows])
    if not wanted.only:
        first_named = next(at for at, name in enumerate(header) if tidy(name))
        for at in grid:
            if at < len(header) and not tidy(header[at]):
                _check_unnamed(grid[at].filter(is_data), places[is_data], at, leading=at < first_named)
    return is_data


def ragged_error(row: Row, header: Sequence[str]) -> InputError:
    number, values = row
    advice = "quote values that hold the separator" if len(values) > len(header) else "fill it or remove it"
    return InputError(
        f"line {number:,} has {len(values):,} values ({listing(values, most=6)}), "
        f"and the header has {len(header):,}; {advice}"
    )


def may_not_be_data(values: list[str], header: list[str]) -> bool:
    """Tell whether a row repeats the header, or looks like totals."""
    return _is_header(values, header) or bool(re.match(_TOTAL, _label(values)))


def _is_header(values: list[str], header: list[str]) -> bool:
    return list(filter(None, map(key, values))) == list(filter(None, map(key, header)))


def _label(values: list[str]) -> str:
    return next(filter(None, map(tidy, values)), "")


def is_empty(text: pa.ChunkedArray) -> Array:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(text), ""))


def _by_first_value(grid: Grid, n_rows: int) -> tuple[Array, Array]:
    """Find the rows that have any value, and the rows whose first value is a word such as Total."""
    is_filled, is_total = np.zeros(n_rows, bool), np.zeros(n_rows, bool)
    for column in grid.values():
        doubtful = ~is_filled & _may_start_with(column, "gst")
        values = column.filter(doubtful)
        is_total[doubtful] = np.asarray(pc.match_substring_regex(values, _TOTAL))
        is_filled = ~doubtful
        is_filled[doubtful] = ~is_empty(values)
        if is_filled.all():
            break
    return is_filled, is_total


def _may_start_with(text: pa.ChunkedArray, letters: str) -> Array:
    """Find the values that are blank, or may start with one of these letters once case and spaces are ignored."""
    is_possible = np.ones(256, bool)
    is_possible[ord("!") : ord("~") + 1] = False
    is_possible[list((letters.lower() + letters.upper()).encode())] = True
    return is_possible[first_bytes(text)]


def _may_be_header(grid: Grid, header: list[str], named: list[int], n_rows: int) -> Array:
    """Find the rows that repeat the headings of two columns.

    One column is not enough: a column named `approved` may well contain that word.
    """
    probe = named[0] if named else next(at for at, name in enumerate(header) if tidy(name))
    if probe not in grid:
        return np.zeros(n_rows, bool)
    headings = {form for name in header for form in (key(name), name.strip().lower()) if form}
    words = {heading for heading in headings if not heading.isdigit()} | {key(header[probe])}

    def are_among(text: pa.ChunkedArray, names: set[str]) -> Array:
        return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(names, pa.string())))

    found = _may_start_with(grid[probe], "".join(word[0] for word in words))
    found[found] = are_among(grid[probe].filter(found), words)
    if found.any() and sum(map(bool, map(tidy, header))) > 1:
        first_columns = [grid[at] for at, name in enumerate(header) if at in grid and tidy(name)][:_COLUMNS_SEARCHED]
        found[found] = sum(are_among(column.filter(found), headings).astype(int) for column in first_columns) > 1
    return found


def _rows_at(grid: Grid, positions: Array, places: pd.Index) -> list[Row]:
    if not len(positions):
        return []
    values = np.full((len(positions), max(grid) + 1), "", object)
    for at, column in grid.items():
        values[:, at] = column.take(positions).to_pylist()
    return list(zip(places[positions].tolist(), values.tolist(), strict=True))


def _repeats_header(row: Row, header: list[str], named: list[int]) -> bool:
    number, values = row
    if _is_header(values, header):
        return True
    named_keys = {key(header[at]) for at in named}
    if len(named_keys) > 1 and named_keys <= set(map(key, values)):
        raise InputError(f"a second table, with other columns, starts at line {number:,}; remove it")
    return False


def _without_totals(rows: list[Row], named: list[int], last: int, place: str) -> Iterator[Row]:
    """Leave out rows that begin with a word such as Total, unless earlier rows have it as a value."""
    ordinary = set()
    for number, values in rows:
        label = _label(values)
        if re.match(_TOTAL, label) and key(label) not in ordinary:
            if number == last or any(is_blank(values[at : at + 1]) for at in named):
                warnings.warn(f"{place} {number:,} ({label!r}) is left out as totals", stacklevel=2)
                continue
            ordinary.add(key(label))
        yield number, values


def _check_unnamed(column: pa.ChunkedArray, places: pd.Index, at: int, leading: bool) -> None:
    filled = np.flatnonzero(~is_empty(column))
    if leading and 0 < len(filled) == len(column) == len(column.unique()):
        warnings.warn(f"column {at + 1} has no name, and is left out as row names", stacklevel=2)
    elif len(filled):
        raise InputError(
            f"column {at + 1} has no name, but {places.name} {places[filled[0]]:,} has "
            f"{column[filled[0]].as_py()!r} in it; name the column, or remove it"
        )
