"""Columns that are unlikely to be meant as features."""

import re

import numpy as np
import pandas as pd

from fairbench.counts import Array

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|index)$|[a-z]I[dD]$")
_MONTH = r"(\d\d?|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DAYS = [
    rf"\d{{4}}[-/.]{_MONTH}[-/.]\d\d?",  # 2024-01-31
    rf"\d\d?[-/. ]{_MONTH}[-/. ]\d{{4}}",  # 31.1.2024
    rf"\d\d?[-/]{_MONTH}[-/]\d\d",  # 31-Jan-24
    rf"{_MONTH} \d\d?, \d{{4}}",  # January 31, 2024
]
_DATE = re.compile(rf"({'|'.join(_DAYS)})([ T]\d\d?:\d\d.*)?")


def holds_written_dates(column: pd.Series) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    written = (value for value in map(str, column.cat.categories) if value.upper() not in ("NA", "N/A", "NULL", "NAT"))
    return bool(_DATE.fullmatch(next(written, ""))) and all(map(_DATE.fullmatch, written))


def suspicious_feature_reason(column: pd.Series, y: Array) -> str | None:
    """Return the reason why this column is unlikely to be meant as a feature, if there is one."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    rows, levels = len(column), len(distinct)
    if column.isna().all():
        return "is empty"
    # With many levels, a column tells the label by chance.
    if rows >= 10 and levels <= max(2, min(rows // 10, 20)) and len(pd.unique(2 * codes + y)) == levels:
        return "gives the target away: each of its values has one label"
    if isinstance(column.dtype, pd.CategoricalDtype):
        if (rows >= 10 and levels == rows) or levels > max(rows / 2, 50) or levels > 1000:
            return f"looks like an identifier or free text: {levels:,} values in {rows:,} rows"
        return None
    if column.dtype.kind in "iu" and rows >= 10:
        counts_rows = levels == rows == int(column.max()) - int(column.min()) + 1
        if counts_rows or (levels > rows / 2 and _ID_NAME.search(column.name)):
            return f"looks like an identifier: {levels:,} values in {rows:,} rows"
    if column.dtype.kind in "iuf":
        first, second = sorted((column[y == label].dropna().to_numpy(float) for label in (0, 1)), key=_lowest)
        if min(len(first), len(second)) >= 5 and first.max() < second.min():
            return f"gives the target away: it is {first.max():g} or under for one label, and higher for the other"
    return None


def _lowest(numbers: Array) -> float:
    return float(numbers.min(initial=np.inf))
