"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

from fairbench.core.errors import InputError, listing, unknown
from fairbench.reading import limits, rows
from fairbench.reading.excel_structure import hidden_structure
from fairbench.reading.header import HEADER_WITHIN, Row, Wanted, is_blank, tidy
from fairbench.reading.raw_table import RawTable

LAST_ROW = 1_048_576


def read_excel(path: Path, wanted: Wanted, sheet: str | None) -> RawTable:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        limits.check_size(sum(part.file_size for part in archive.infolist()), "Excel")
    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {page.title: page for page in book.worksheets}
            if sheet is not None and sheet not in sheets:
                raise InputError(unknown("sheet", sheet, sheets))
            heads = {name: _head(sheets[name]) for name in (sheets if sheet is None else [sheet])}
            if wanted.header:  # a row ends at its last value, and the first may lack some
                width = len(wanted.header)
                heads = {name: [(n, _padded(values, width)) for n, values in head] for name, head in heads.items()}
            found = wanted.find_header(heads)
            if len(found) > 1:
                raise InputError(f"the sheets {listing(name for name, _ in found)} all hold these columns; set sheet")
            name, (header_row, header) = found[0]
            body = [row for row in _filled_rows(sheets[name]) if row[0] > header_row]
        hidden = hidden_structure(path, name)
    except (KeyError, SyntaxError) as error:  # a part is missing, or is not XML
        raise InputError(f"this is not a sound Excel workbook: {error}") from None
    read = wanted.positions(header)
    hidden.require_saved_values(header_row, read)
    return _table(hidden.unmerged(body, read), [tidy(name) for name in header], wanted)


def _head(sheet: Any) -> list[Row]:
    return list(takewhile(lambda row: row[0] <= HEADER_WITHIN, _filled_rows(sheet)))


def _padded(values: list[Any], width: int) -> list[Any]:
    return values + [""] * (width - len(values))


def _filled_rows(sheet: Any) -> Iterator[Row]:
    """Give the rows that are not empty, each cut after its last value."""
    sheet.reset_dimensions()  # some programs record a wrong extent, and rows beyond it would be lost
    n_cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        n_cells += len(row)
        if number > LAST_ROW:
            raise InputError(f"this is not a sound Excel workbook: it goes on past row {LAST_ROW:,}")
        if n_cells > limits.MAX_EXCEL_CELLS:
            raise InputError(f"the limit for a sheet is {limits.MAX_EXCEL_CELLS:,} cells, empty ones included")
        values = ["" if value is None else value for value in row]
        while values and values[-1] == "":
            values.pop()
        if values:
            yield number, values


def _table(body: list[Row], header: list[str], wanted: Wanted) -> RawTable:
    kept = wanted.positions(header)
    for number, values in body:
        if not (wanted.only or is_blank(values[len(header) :])):
            raise InputError(f"row {number:,} has a value under no heading; name its column, or remove it")
    longest = max((len(values) for _, values in body), default=0)
    used = [at for at, name in enumerate(header) if name or at < longest]
    limits.check_shape(len(body), len(used))
    cells = {at: [values[at] if at < len(values) else "" for _, values in body] for at in used}
    text = {at: pa.chunked_array([list(map(str, column))], pa.string()) for at, column in cells.items()}
    places = pd.Index([number for number, _ in body], name="row")
    is_data = rows.data_among(text, places, header, wanted)
    columns = {at: (name, pd.Series(cells[at], dtype=object)[is_data]) for at, name in kept.items()}
    return RawTable(columns, places[is_data])
