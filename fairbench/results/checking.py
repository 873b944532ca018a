"""Checks on a results folder, made once when it is opened. It may come from anyone.

After these checks, a name in its tables can be joined to the folder's path without leading out of it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fairbench.core.errors import InputError
from fairbench.core.notes.base import Note, in_words
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import Status
from fairbench.counts import MAX_CLASSES
from fairbench.results import layout
from fairbench.results.folder import Results

MAX_JSON_BYTES = 100_000_000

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
    "about": dict,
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


def check_names(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Refuse a cell's id or a file's name that fairbench would not have written."""
    rules = [(name, "cell", layout.CELL_ID) for name in layout.CELL_TABLES if name in tables]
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
    check_suites(record["suites"], path)


def check_suites(suites: list[Any], path: Path) -> None:
    for suite in suites:
        name = suite.get("name") if isinstance(suite, dict) else None
        if not (isinstance(name, str) and re.fullmatch(r"[^/\\\x00]+", name) and name.strip(".")):
            raise _not_written_by_us(path, f"it names a suite {str(name)[:80]!r}")
        if not isinstance(suite.get("text", suite.get("content")), str if "text" in suite else dict):
            raise _not_written_by_us(path, f"its suite {name!r} has no content")
        if not isinstance(suite.get("seeds"), int | None):
            raise _not_written_by_us(path, f"the seeds of its suite {name!r} are no count")


def check_agreement(results: Results) -> None:
    """Refuse tables that do not belong together, as when only some of a folder's files were copied."""
    finished, record = results.cells[results.cells.status == Status.OK], results.record
    cell, figure = ["cell", "dataset", "protocol", "method"], ["dataset", "protocol", "method", "attribute", "metric"]
    known = _distinct(finished, cell)
    agreements = {
        "groups.parquet": _distinct(results.groups, cell) == known,
        **{
            f"{name}.parquet": set(getattr(results, name).cell.unique()) <= set(finished.cell.tolist())
            for name in ("scores", "curves", "counts")
        },
        "leaderboard.parquet": _distinct(results.leaderboard, figure) == _distinct(results.scores, figure),
        layout.RECORD: set(results.scores.metric.unique())
        <= results.metrics.keys()
        <= record["metric_definitions"].keys()
        and set(finished.dataset.unique()) <= record["datasets"].keys()
        and set(finished.code.unique()) <= record["code"].keys(),
    }
    agreements["counts.parquet"] &= _has_the_counts_it_needs(results)
    for name, agrees in agreements.items():
        if not agrees:
            raise InputError(
                f"{results.folder / name} is from another run than the tables beside it; copy the whole folder"
            )
    for column in (results.cells.notes, results.cells.procedure, results.leaderboard.notes):
        for text in column.unique():
            in_words(notes_in(text, Note))  # it raises if a note is malformed


def _has_the_counts_it_needs(results: Results) -> bool:
    """Tell whether the counts table covers the cells whose target is not binary, within their groups and classes."""
    for dataset in results.groups.dataset.unique():
        if (target := results.target_of(dataset)).kind != "binary":
            groups, counts = (table[table.dataset == dataset] for table in (results.groups, results.counts))
            classes, keys = counts[["label", "prediction"]], ["cell", "attribute", "group"]
            is_known = target.n_classes <= MAX_CLASSES and classes.isin(range(target.n_classes)).all(axis=None)
            if not is_known or _distinct(counts, keys) != _distinct(groups[groups.rows > 0], keys):
                return False
    return True


def _distinct(table: pd.DataFrame, columns: list[str]) -> set[tuple[Any, ...]]:
    return set(zip(*(table[column].tolist() for column in columns), strict=True))


def _not_written_by_us(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is refused: {cause}, which fairbench would not have written")
