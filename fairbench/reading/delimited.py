"""Delimited text. Python's csv module finds the header in the first lines, and pyarrow splits the rest."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fairbench.core.errors import InputError
from fairbench.reading import limits, rows
from fairbench.reading.header import HEADER_WITHIN, Row, Wanted, is_blank, tidy
from fairbench.reading.raw_table import RawTable

SEPARATORS = ",\t;|"
_MOST_RAGGED_ROWS = 10_000  # totals and repeated headers may be ragged, but there are not so many of them
_QUOTED = rb'"(?:[^"]++|"")*+'  # a quoted value, up to its closing mark


def read_delimited(content: bytearray, wanted: Wanted, separator: str | None) -> RawTable:
    """Read the table from the content that `limits.read_text` returned. The content is consumed."""
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator should be one character, such as ';' or a tab, not {separator!r}")
    csv.field_size_limit(2**31 - 1)
    head = list(islice(limits.lines_of(content), HEADER_WITHIN))
    limits.check_shape(0, max(line.count(mark) + 1 for line in head[:1] for mark in separator or SEPARATORS))
    readings = {mark: list(_records(head, mark)) for mark in separator or SEPARATORS}
    hint = "" if separator else "if the columns are not split by , ; | or a tab, set separator"
    (separator, (line, header)), *others = wanted.find_header(readings, hint)
    if wanted.header and len(header) > 1 and others:
        raise InputError(
            f"line {line + 1:,} has a value for each name whether it is split at {separator!r} or at "
            f"{others[0][0]!r}; set separator"
        )
    kept = wanted.positions(header)
    lines_above = line + (0 if wanted.header else "".join(header).count("\n"))
    mark = separator.encode()
    _continued_lines(bytearray("".join(head[max(line - 1, 0) : lines_above]).encode()), mark, line)
    del content[: len("".join(head[:lines_above]).encode())]

    first = _first_row(content, header, separator, lines_above + 1)
    grid, places, ragged = _split(content, mark, len(first[1]), lines_above + 1)
    ragged_rows = [(number, next(_records([text], separator))[1]) for number, text in ragged]
    ragged_rows = [row for row in ragged_rows if not is_blank(row[1])]
    as_wide_as_header = (values for _, values in ragged_rows if len(values) == len(header))
    if len(first[1]) != len(header) and not all(rows.may_not_be_data(values, header) for values in as_wide_as_header):
        raise rows.ragged_error(first, header)
    is_data = rows.data_among(grid, places, header, wanted, ragged_rows)
    for at in range(len(header), len(grid)):  # every line ends with a separator
        has_value = np.flatnonzero(is_data & ~rows.is_empty(grid[at]))
        if len(has_value):
            position = has_value[0]
            raise rows.ragged_error((places[position], [column[position].as_py() for column in grid.values()]), header)
    if is_data.all():
        return RawTable({at: (name, grid[at]) for at, name in kept.items()}, places, separator)
    selection = pa.array(is_data)
    columns = {at: (name, grid.pop(at).filter(selection)) for at, name in kept.items()}
    return RawTable(columns, places[is_data], separator)


def _records(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    reader, lines_read = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for values in reader:
        yield first_line + lines_read, values
        lines_read = reader.line_num


def _first_row(body: bytearray, header: list[str], separator: str, first_line: int) -> Row:
    """Find the row whose width all rows must have. It may differ from the header's by empty values at the end."""
    needed = max(at for at, name in enumerate(header) if tidy(name)) + 1
    for number, values in islice(_records(limits.lines_of(body), separator, first_line), HEADER_WITHIN):
        if not (is_blank(values) or rows.may_not_be_data(values, header)):
            if len(values) >= needed and is_blank(values[len(header) :]):
                return number, values
            break
    return first_line, header


def _split(
    body: bytearray, mark: bytes, width: int, first_line: int
) -> tuple[dict[int, pa.ChunkedArray], pd.Index, list[tuple[int, str]]]:
    """Split the rows of this width into columns. Return those, their line numbers, and the text of the other rows."""
    n_lines = body.count(b"\n")
    if not n_lines:
        raise InputError("there are no rows under the header")
    limits.check_shape(n_lines, width)
    mark = _as_pyarrow_needs(body, mark)
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # Only on one thread does pyarrow number the rows that it sets aside.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * limits.MAX_LINE_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=mark.decode(),
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            memory_pool=_arrows_own_pool(),
        )
    except pa.ArrowInvalid as error:
        _continued_lines(body, mark, first_line)
        raise InputError(f"the rows cannot be told apart: {error}") from None
    lines = pd.RangeIndex(first_line, first_line + n_lines, name="line")
    if len(table) + len(ragged) != n_lines:
        lines = lines.drop(_continued_lines(body, mark, first_line, width))
    else:
        _continued_lines(body[body.rfind(b"\n", 0, -1) + 1 :], mark, lines[-1])
    first_ragged = islice(((at, text) for at, text in ragged.items() if text.strip()), _MOST_RAGGED_ROWS)
    numbered = [(int(lines[at]), text) for at, text in first_ragged]
    return dict(enumerate(table.columns)), lines.delete(list(ragged)) if ragged else lines, numbered


def _arrows_own_pool() -> pa.MemoryPool:
    """Use Arrow's own allocator. With the system's, which workers use, each column wastes a file's worth of memory."""
    return pa.mimalloc_memory_pool() if "mimalloc" in pa.supported_memory_backends() else pa.default_memory_pool()


def _as_pyarrow_needs(body: bytearray, mark: bytes) -> bytes:
    """Remove the spaces before quoted values, and give a separator of one byte."""
    if len(mark) > 1:
        body[:], mark = body.replace(mark, b"\x1f"), b"\x1f"
    if mark == b" " or (b'"' in body and b' "' in body):  # one byte is far quicker to find
        body[:] = re.sub(_start_of_value(mark) + b"(?: *(" + _QUOTED + b'"?)| +)', rb"\1", body)
    return mark


def _start_of_value(mark: bytes) -> bytes:
    return b"(?m)(?:^|(?<=" + re.escape(mark) + b"))"


def _continued_lines(text: bytearray, mark: bytes, first_line: int, width: int | None = None) -> list[int]:
    """Find the lines that begin inside a quoted value. Refuse a stray quotation mark, which would swallow rows."""
    value = _start_of_value(mark) + b" *" + _QUOTED + b'(?P<closed>" *(?=' + re.escape(mark) + b'|$))?"?'
    continued: list[int] = []
    line, counted_up_to = first_line, 0
    for match in re.finditer(value, text):
        if n_breaks := match[0].count(b"\n"):
            line += text.count(b"\n", counted_up_to, match.start())
            counted_up_to = match.start()
            if not match["closed"]:
                raise InputError(f"line {line:,} opens a quotation mark that is not closed")
            if width and _may_be_rows(text, match.start(), match.end(), mark, width):
                raise InputError(
                    f"line {line:,} opens a quotation mark that line {line + n_breaks:,} closes, but these lines look "
                    'like rows of their own. Write a mark that is part of a value as """"; or, if they are one value, '
                    "save the table as parquet or Excel"
                )
            continued.extend(range(line + 1, line + n_breaks + 1))
    return continued


def _may_be_rows(text: bytearray, start: int, end: int, mark: bytes, width: int) -> bool:
    """Tell whether the lines of a quoted value would be whole rows if its quotes were literal, such as ditto marks."""
    before, after = text[text.rfind(b"\n", 0, start) + 1 : start], text[end : text.find(b"\n", end)]
    inside = bytes(text[start:end]).strip()[1:-1]
    lines = (bytes(before) + b"x" + inside + b"x" + bytes(after)).split(b"\n")
    quoted_values = re.compile(_start_of_value(mark) + b' *""?.*?""?(?=' + re.escape(mark) + b"|$)")
    widths = [quoted_values.sub(b"", line).count(mark) + 1 for line in lines if line.strip()]
    stands_alone = inside.startswith((mark, b"\n")) or inside.endswith((mark, b"\n"))
    # In a narrow table, the two lines of an address may have a row's separators by chance.
    is_unlikely_by_chance = stands_alone or (len(widths) - 1) * (width - 1) >= 3
    return width > 1 and is_unlikely_by_chance and widths.count(width) >= max(2, 0.9 * len(widths))
