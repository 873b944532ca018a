"""A table on disk or in memory."""

from pathlib import Path
from typing import Any

import pandas as pd

from fairbench import Dataset, InputError, from_frame, read_table
from fairbench_plugins.user_data.options import columns, keywords, with_options

_READING = {
    name: parameter
    for name, parameter in keywords(read_table).items()
    if name not in ("only_expected", "codes") and name not in keywords(from_frame)
}


@with_options(keywords(from_frame) | _READING)
def file(path: str | Path | pd.DataFrame, **options: Any) -> Dataset:
    """Your own table: a CSV, TSV, Excel, ARFF, parquet, feather or Stata file, or a DataFrame.

    Name the `target`, its `favorable` value, the `sensitive` columns and the `privileged` group.
    The other options are those of `fairbench.from_frame` and `fairbench.read_table`.
    """
    reading = {name: options.pop(name) for name in _READING if name in options}
    if isinstance(path, pd.DataFrame):
        if reading:
            raise InputError(f"{', '.join(reading)} can be set for a file, but not for a DataFrame")
        return from_frame(path, **options)
    if not isinstance(path, str | Path):
        raise InputError(f"path should be a file's path or a DataFrame, not {path!r}")

    used = columns(options, "target", "sensitive", "time", "unit", "split", "weight", "domain")
    unread = [name for name in columns(options, "drop") if name not in used]
    as_text = columns(options, "categorical", "unit") + (columns(options, "time") if options.get("time_format") else [])
    codes = [name for name in columns(options, "sensitive", "domain") if name not in (options.get("cutoffs") or ())]
    table = read_table(path, columns(options), categorical=as_text, codes=codes, drop=unread, **reading)
    for role in ("drop", "categorical"):
        options[role] = [name for name in columns(options, role) if name not in unread]
    dataset, missing = from_frame(table, **options), reading.get("missing", ())
    dataset.missing_markers = tuple(map(str, [missing] if isinstance(missing, str | int | float) else missing or ()))
    return dataset
