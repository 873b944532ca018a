"""Columns that say which row this is, or when, and so are not meant as features."""

import re

import pandas as pd

_PERSON = "case|client|customer|member|patient|person|record|respondent|student|subject|user"
_PERSONS_ID = re.compile(rf"(?i)^(({_PERSON})[\W_]?(id|no|nr|nbr|num|number|key)|id[\W_]?({_PERSON})|id)$")
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:u?u?id(num|no)?)$|[a-z]I[dD]$|^(?i:index|idx|row|rownames|level_0|unnamed: [\d.]+)$"
)
_SERIAL_NAME = re.compile(
    r"(?i)^(#|obs|\.{3}\d+|__index_level_\d+__|row.*|id[\W_].*|\w?id|loanid|seqn|.*[\W_]?(nr|nbr|serial|key)|.*[\W_]no\.?)$"
)
_DATE_NAME = re.compile(r"(?i)date|time|day|_at$")
FEWEST_ROWS, FEWEST_IDS, NEARLY_ALL = 10, 50, 0.98
_MONTH = r"(\d\d?|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DAYS = [
    rf"\d{{4}}[-/.]{_MONTH}[-/.]\d\d?",  # 2024-01-31
    rf"\d\d?[-/. ]{_MONTH}[-/. ]\d{{4}}",  # 31.1.2024
    rf"\d\d?[-/]{_MONTH}[-/]\d\d",  # 31-Jan-24
    rf"{_MONTH} \d\d?, \d{{4}}",  # January 31, 2024
    r"(19|20)\d\d-(0[1-9]|1[0-2])",  # 2024-01
    r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ](19|20)\d\d",  # Jan-2024
]
_DATE = re.compile(rf"({'|'.join(_DAYS)})([ T]\d\d?:\d\d.*)?")


def holds_written_dates(column: pd.Series) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return bool(_DATE_NAME.search(column.name)) and _holds_dates_as_numbers(column.dropna())
    written = (value for value in map(str, column.cat.categories) if value.upper() not in ("NA", "N/A", "NULL", "NAT"))
    return bool(_DATE.fullmatch(next(written, ""))) and all(map(_DATE.fullmatch, written))


def _holds_dates_as_numbers(numbers: pd.Series) -> bool:
    """Tell whether numbers are all like 20240131, or all seconds or milliseconds since 1970 that fall after 2000."""
    if numbers.empty or not _holds_whole_numbers(numbers):
        return False
    is_a_day = numbers.between(19_000_101, 21_001_231) & (numbers // 100 % 100).between(1, 12) & (numbers % 100 <= 31)
    return bool(is_a_day.all() or any(numbers.between(unit * 9.5e8, unit * 2.5e9).all() for unit in (1, 1000)))


def identifier_reason(column: pd.Series) -> str | None:
    """Say why a column is taken to be an identifier, if it is. An honest column may have many values too."""
    filled = column.dropna()
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    if len(filled) < FEWEST_ROWS or not (is_text or _holds_whole_numbers(filled)):
        return None
    rows, levels = len(filled), filled.nunique()
    if not is_text and levels >= NEARLY_ALL * rows and _counts_rows(filled.drop_duplicates()):
        return "numbers the rows"
    if levels > _most_honest_values(column.name, rows, is_text) or (is_text and levels == len(column)):
        return f"is an identifier{' or free text' if is_text else ''}, with {levels:,} values in {rows:,} rows"
    return None


def _most_honest_values(name: str, rows: int, is_text: bool) -> float:
    """Return how many different values a column may have and still be a feature. The plainer its name, the fewer."""
    if _PERSONS_ID.search(name):  # a person may have many rows
        return min(rows / 2, FEWEST_IDS)
    if _ID_NAME.search(name):  # but a hospital's id is a category
        return min(rows / 2, max(rows / 5, FEWEST_IDS))
    if is_text:
        return max(0.9 * rows, FEWEST_IDS)
    return max(NEARLY_ALL * rows, FEWEST_IDS) if _SERIAL_NAME.search(name) else rows


def _holds_whole_numbers(numbers: pd.Series) -> bool:
    if numbers.dtype.kind != "f":
        return numbers.dtype.kind in "iu"
    return bool((numbers.iloc[:100] % 1 == 0).all() and (numbers % 1 == 0).all())


def _counts_rows(distinct: pd.Series) -> bool:
    """Tell whether distinct whole numbers leave hardly any out; or run through the file in order, and leave out few."""
    span = int(distinct.max()) - int(distinct.min()) + 1
    if len(distinct) < FEWEST_IDS:
        return span == len(distinct)
    is_sorted = distinct.is_monotonic_increasing or distinct.is_monotonic_decreasing
    return span <= (10 if is_sorted else 2) * len(distinct)
