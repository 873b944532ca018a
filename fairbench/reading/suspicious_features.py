"""Columns that say which row this is, or when, and so are not meant as features."""

import re

import pandas as pd

_OWNERS = "u|uu|case|client|customer|member|patient|person|record|student|subject|user"
_ID_NAME = re.compile(
    rf"(^|[\W_])(?i:({_OWNERS})?id(num|no)?|idx|index|row|rownames|level_0|unnamed: \d+)$|^(?i:id)[\W_]|[a-z]I[dD]$"
)
_NUMBER_NAME = re.compile(r"(^|[\W_])(?i:no|nr|nbr|num|number|key|serial|seqn)\.?$")
FEWEST_ROWS, FEWEST_IDS = 10, 50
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


def identifier_reason(column: pd.Series) -> str | None:
    """Say why a column is taken to be an identifier, if it is. An honest column may have many values too."""
    filled = column.dropna()
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    if len(filled) < FEWEST_ROWS or not (is_text or _holds_whole_numbers(filled)):
        return None
    rows, levels = len(filled), filled.nunique()
    if not is_text and levels == rows and _counts_rows(filled):
        return "numbers the rows"
    most_honest = max(0.9 * rows, FEWEST_IDS) if is_text else rows
    if _ID_NAME.search(column.name):  # a person may have several rows
        most_honest = min(rows / 2, max(rows / 10, FEWEST_IDS))
    elif _NUMBER_NAME.search(column.name):
        most_honest = min(most_honest, max(rows / 2, FEWEST_IDS))
    if levels > most_honest or (is_text and levels == rows):
        return f"is an identifier or free text, with {levels:,} values in {rows:,} rows"
    return None


def _holds_whole_numbers(numbers: pd.Series) -> bool:
    if numbers.dtype.kind != "f":
        return numbers.dtype.kind in "iu"
    return bool((numbers.iloc[:100] % 1 == 0).all() and (numbers % 1 == 0).all())


def _counts_rows(distinct: pd.Series) -> bool:
    """Tell whether distinct whole numbers leave none out; or rise or fall down the file, and leave out few."""
    span = int(distinct.max()) - int(distinct.min()) + 1
    is_sorted = distinct.is_monotonic_increasing or distinct.is_monotonic_decreasing
    return span == len(distinct) or (is_sorted and len(distinct) >= FEWEST_IDS and span <= 10 * len(distinct))
