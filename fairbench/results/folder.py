"""Reading a results folder."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairbench.core.errors import InputError, unknown
from fairbench.core.status import FAILURES, Status
from fairbench.metrics.declaring import Declaration
from fairbench.metrics.outcome import Outcome
from fairbench.results import checking
from fairbench.results.format import (
    FORMAT,
    SCHEMAS,
    VERSION_KEY,
    require_known_version,
)
from fairbench.results.layout import LOCAL_SUITES, OUTCOMES, PENDING, RECORD, SUITE_COPY
from fairbench.results.migration.format_1 import from_format_1
from fairbench.results.outcomes import DamagedOutcome, read_outcome


@dataclass(frozen=True, repr=False)
class Results:
    """A results folder, read into memory. `fairbench.Results` describes its fields."""

    folder: Path
    leaderboard: pd.DataFrame
    scores: pd.DataFrame
    cells: pd.DataFrame
    groups: pd.DataFrame
    curves: pd.DataFrame
    record: dict[str, Any]
    suite: Any = field(default=None, compare=False)

    def __repr__(self) -> str:
        statuses = ", ".join(f"{count:,} {status}" for status, count in self.cells.status.value_counts().items())
        return f"<Results in {self.folder}: {statuses}>"

    @property
    def failed(self) -> bool:
        """Whether any cell, or any metric on one, failed."""
        return bool(self.cells.status.isin(FAILURES).any() or self.scores.failed.any())

    @cached_property
    def metrics(self) -> dict[str, Declaration]:
        return {name: Declaration(**declared) for name, declared in self.record["metrics"].items()}

    def path_of(self, name: str) -> Path:
        """Where a file is that the `outcome` or `log` column names."""
        return _newest(self.folder, name)

    def outcome(self, cell: str) -> Outcome:
        """A finished cell's stored predictions."""
        finished = self.cells[self.cells.status == Status.OK]
        stored = finished.outcome[finished.cell == cell]
        if stored.empty:
            raise InputError(unknown("finished cell", cell, finished.cell))
        try:
            return read_outcome(self.path_of(stored.iloc[0]))
        except DamagedOutcome as error:
            raise InputError(f"{self.folder / stored.iloc[0]} is missing or damaged; run the suite again") from error


def read_folder(folder: str | Path) -> Results:
    """Check a folder, and read its tables with the columns of this format."""
    folder = Path(folder)
    checking.check_files(folder)
    path = _newest(folder, RECORD)
    if not path.is_file():
        unfinished = (folder / OUTCOMES).exists()
        cause = "its run has not finished; the same command resumes it" if unfinished else f"it has no {RECORD}"
        raise InputError(f"{folder} holds no results: {cause if folder.is_dir() else 'there is no such folder'}")
    try:
        stated = path.read_bytes()
        record = json.loads(stated)
        require_known_version(record["format"], path)
        tables = {}
        for name in SCHEMAS:
            path = _newest(folder, f"{name}.parquet")
            tables[name] = _read_table(path, SCHEMAS[name], is_this_format=record["format"] == FORMAT)
        if _newest(folder, RECORD).read_bytes() != stated:  # a run has just ended
            return read_folder(folder)
        checking.check_names(tables, folder)
        if record["format"] == 1:
            suite = folder / SUITE_COPY
            from_format_1(record, tables, suite.read_text(encoding="utf-8") if suite.is_file() else None)
            tables |= {name: as_frame(name, tables[name]) for name in ("cells", "scores")}
        checking.check_record(record, folder / RECORD)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError, pa.ArrowException) as error:
        raise InputError(f"{path} is missing or damaged; running the suite again rewrites it") from error
    return Results(folder, record=record, **tables)


def _read_table(path: Path, schema: pa.Schema, is_this_format: bool) -> pd.DataFrame:
    """Read the columns of `schema`, with its types. An earlier format may lack some."""
    stored = pq.read_schema(path)
    require_known_version(int(stored.metadata[VERSION_KEY]), path)
    with pq.ParquetFile(path, read_dictionary=stored.names) as file:
        table = checking.read_within_limits(file, path)
    wanted = pa.schema([column for column in schema if is_this_format or column.name in stored.names])
    return table.select(wanted.names).cast(wanted).to_pandas(ignore_metadata=True)


def as_frame(name: str, rows: pd.DataFrame | list[dict[str, Any]]) -> pd.DataFrame:
    """Rows as one of the tables, with its types."""
    if isinstance(rows, list):
        return pa.Table.from_pylist(rows, SCHEMAS[name]).to_pandas()
    typed = pa.Table.from_pandas(rows, SCHEMAS[name], preserve_index=False, nthreads=1)
    return typed.replace_schema_metadata().to_pandas()


def stored_record(folder: Path) -> dict[str, Any]:
    """Read the record of the last run in a folder that has been checked. It is empty if it cannot be read."""
    try:
        return dict(json.loads(_newest(folder, RECORD).read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return {}


def local_suites(results: Results) -> list[dict[str, Any]]:
    """List the suites behind some results, with their paths on the machine where they ran if the folder has those."""
    try:
        suites = json.loads(_newest(results.folder, LOCAL_SUITES).read_bytes())
        checking.check_record(results.record | {"suites": suites}, results.folder / LOCAL_SUITES)
    except (OSError, ValueError, RecursionError):
        suites = results.record["suites"]
    return list(suites)


def _newest(folder: Path, name: str) -> Path:
    """Where a file is. After a stop in the midst of `writing.save`, the new one may still be pending."""
    return folder / PENDING / name if (folder / PENDING / name).exists() else folder / name
