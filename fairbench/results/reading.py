"""Reading a results folder: checking it, and bringing it up to this format."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairbench.core.errors import InputError
from fairbench.results import checking
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT, SCHEMAS, VERSION_KEY, require_known_version
from fairbench.results.layout import LOCAL_SUITES, OUTCOMES, RECORD, newest
from fairbench.results.limits import read_within_limits
from fairbench.results.migration import upgrade

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, pa.ArrowException)


def read_folder(folder: str | Path) -> Results:
    """Check a folder, and read its tables with the columns of this format."""
    folder = Path(folder)
    checking.check_files(folder)
    path = newest(folder, RECORD)
    if not path.is_file():
        unfinished = (folder / OUTCOMES).exists()
        cause = "its run has not finished; the same command resumes it" if unfinished else f"it has no {RECORD}"
        raise InputError(f"{folder} holds no results: {cause if folder.is_dir() else 'there is no such folder'}")
    try:
        stated = path.read_bytes()
        record = json.loads(stated)
        require_known_version(record["format"], path)
        tables = {}
        for name in upgrade.tables_of_format(record["format"]):
            path = newest(folder, f"{name}.parquet")
            tables[name] = _read_table(path, SCHEMAS[name], is_this_format=record["format"] == FORMAT)
        if newest(folder, RECORD).read_bytes() != stated:  # a run has just ended
            return read_folder(folder)
        path = folder
        checking.check_names(tables, folder)
        results = upgrade.to_this_format(Results(folder, record=record, local_suites=_local_suites(folder), **tables))
        checking.check_record(results.record, folder / RECORD)
        checking.check_agreement(results)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is missing or damaged; running the suite again rewrites it") from error
    return results


def _read_table(path: Path, schema: pa.Schema, is_this_format: bool) -> pd.DataFrame:
    """Read the columns of `schema`, with its types. Those that an earlier format lacks are null."""
    stored = pq.read_schema(path)
    require_known_version(int(stored.metadata[VERSION_KEY]), path)
    with pq.ParquetFile(path, read_dictionary=stored.names) as file:
        table = read_within_limits(file, path)
    columns = [table[name] if is_this_format or name in stored.names else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema.remove_metadata()).to_pandas()


def _local_suites(folder: Path) -> list[dict[str, Any]]:
    """Read the suites with their paths. A folder that was shared without its hidden files has none."""
    try:
        suites = list(json.loads(newest(folder, LOCAL_SUITES).read_bytes()))
        checking.check_suites(suites, folder / LOCAL_SUITES)
    except _DAMAGE:
        return []
    return suites


def stored_record(folder: Path) -> dict[str, Any]:
    """Read the record of the last run in a folder that has been checked. It is empty if it cannot be read."""
    try:
        return upgrade.with_suites(dict(json.loads(newest(folder, RECORD).read_bytes())), folder)
    except _DAMAGE:
        return {}
