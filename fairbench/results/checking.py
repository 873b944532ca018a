"""Checks on a results folder, made once when it is opened. It may come from anyone.

After these checks, a name in its tables can be joined to the folder's path without leading out of it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairbench.core.errors import InputError
from fairbench.results import layout

MAX_JSON_BYTES = 100_000_000
MAX_TABLE_BYTES = 4_000_000_000
"""The memory that one table or outcome may take once it is read."""

_RECORD_TYPES: dict[str, Any] = {
    "name": str,
    "description": str,
    "written": str,
    "versions": dict,
    "datasets": dict,
    "metrics": dict,
    "metric_definitions": dict,
    "metric_code": dict,
    "code": dict,
    "defaults": dict,
    "suites": list,
    "published": list,
    "citations": list,
}


def check_files(folder: Path) -> None:
    """Refuse a link, a device, a pipe or an oversized record among the files that fairbench uses."""
    ours = (*layout.TOP_FILES, layout.OUTCOMES, layout.LOGS, layout.REPORT)
    waiting = [entry for entry in _entries(folder) if entry.name in ours or entry.name.startswith(layout.HIDDEN)]
    while waiting:
        entry = waiting.pop()
        if entry.is_symlink():
            raise InputError(
                f"{entry.path} is a symbolic link. A results folder may hold none, since it could lead anywhere; "
                "delete it, or put the real file in its place"
            )
        if entry.is_dir():
            waiting += _entries(entry.path)
        elif not entry.is_file():
            raise InputError(f"{entry.path} is not a regular file; delete it")
        elif entry.name.endswith((".json", ".toml", "-files", "-seal")) and entry.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{entry.path} is larger than the limit of {MAX_JSON_BYTES / 1e6:,.0f} MB")


def _entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except (FileNotFoundError, NotADirectoryError):  # absent, or just moved by a run that is ending
        return


def check_size(file: pq.ParquetFile, path: Path) -> None:
    """Refuse a parquet file whose numbers alone would pass the limit, without reading them."""
    row_bytes = sum(
        max(kind.bit_width // 8, 1) if pa.types.is_primitive(kind) else 8 for kind in file.schema_arrow.types
    )
    groups = [file.metadata.row_group(at) for at in range(file.metadata.num_row_groups)]
    n_rows, unpacked_bytes = sum(group.num_rows for group in groups), sum(group.total_byte_size for group in groups)
    _require_room(max(n_rows * row_bytes, unpacked_bytes), path)
    if any(pa.types.is_nested(kind) for kind in file.schema_arrow.types):
        raise ValueError("a column holds lists")


def read_within_limits(file: pq.ParquetFile, path: Path) -> pa.Table:
    """Read a table whose text was opened as dictionaries, so that repeated text is measured before it grows."""
    check_size(file, path)
    table = file.read()
    texts = [chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks]
    lengths = (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in texts)
    _require_room(sum(lengths), path)
    return table


def _require_room(n_bytes: int, path: Path) -> None:
    if n_bytes > MAX_TABLE_BYTES:
        raise InputError(f"{path} would take more than the limit of {MAX_TABLE_BYTES / 1e9:g} GB of memory")


def check_names(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Refuse a cell's id or a file's name that fairbench would not have written."""
    rules = [(name, "cell", layout.CELL_ID) for name in ("cells", "scores", "groups", "curves")]
    rules += [("cells", "outcome", layout.OUTCOME_FILE), ("cells", "log", layout.LOG_FILE)]
    for name, column, pattern in rules:
        values = tables[name][column] if column == "cell" else tables[name][column].dropna()
        for value in values.unique():
            if not (isinstance(value, str) and pattern.fullmatch(value)):
                raise _not_written_by_us(folder / f"{name}.parquet", f"its column {column!r} holds {str(value)[:80]!r}")


def check_record(record: Mapping[str, Any], path: Path) -> None:
    """Refuse a record with a part of the wrong type, or with a suite whose name is a path."""
    for key, kind in _RECORD_TYPES.items():
        if not isinstance(record.get(key), kind):
            raise _not_written_by_us(path, f"its {key!r} is missing or of the wrong type")
    for suite in record["suites"]:
        name = suite.get("name") if isinstance(suite, dict) else None
        if not (isinstance(name, str) and re.fullmatch(r"[^/\\\x00]+", name) and name.strip(".")):
            raise _not_written_by_us(path, f"it names a suite {str(name)[:80]!r}")
        if not isinstance(suite.get("text", suite.get("content")), str if "text" in suite else dict):
            raise _not_written_by_us(path, f"its suite {name!r} has no content")


def _not_written_by_us(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is refused: {cause}, which fairbench would not have written")
