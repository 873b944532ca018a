"""Upgrading results in memory from each earlier format to this one. A folder's files are left as they are."""

from pathlib import Path
from typing import Any

from fairbench.results.folder import Results
from fairbench.results.format import FORMAT
from fairbench.results.layout import SUITE_COPY, TABLES


def tables_of_format(version: int) -> list[str]:
    return [name for name in TABLES if name != "counts" or version >= 3]


def with_suites(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Add the suite to a record of format 1, which had it only as a file beside it."""
    if record["format"] != 1:
        return record
    copy = folder / SUITE_COPY
    suites = [{"name": f"{record['name']}.toml", "text": copy.read_text("utf-8-sig")}] if copy.is_file() else []
    return record | {"suites": suites}


def to_this_format(results: Results) -> Results:
    """Fill in what the results' own format did not store. The record's `format` still says which that was."""
    version = results.record["format"]
    if version == FORMAT:
        return results
    from fairbench.results.migration import format_1, format_2, private_values  # they import the scoring

    results.record.update(with_suites(results.record, results.folder))
    if version == 1:
        results = format_1.to_format_2(results)
    return private_values.without_private_values(format_2.to_format_3(results))
