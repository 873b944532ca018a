"""A table's numbers as CSV or JSON, for other programs to read."""

from typing import Any

import pandas as pd

from fairbench.report.tables.table import Table


def as_csv(records: pd.DataFrame) -> str:
    safe = records.apply(lambda column: column.map(_not_a_formula) if column.dtype.kind == "O" else column)
    return str(safe.rename(columns=_not_a_formula).to_csv(index=False, lineterminator="\n")).rstrip("\n")


def records_of(table: Table) -> pd.DataFrame:
    """Return a table's values unrounded. Its spreads and marks get columns of their own, as the text that is shown."""
    columns: list[pd.Series] = []
    for at, heading in enumerate(table.headings):
        entries = [row[at] for row in table.rows]
        columns.append(
            pd.Series([entry.text if entry.value is None else entry.value for entry in entries], name=heading)
        )
        if any(entry.spread for entry in entries):
            columns.append(pd.Series([entry.spread for entry in entries], name=f"{heading} {table.spread_name}"))
        if any(entry.mark for entry in entries):
            columns.append(pd.Series([entry.mark for entry in entries], name=f"{heading} mark"))
    return pd.concat(columns, axis=1)


def _not_a_formula(value: Any) -> Any:
    """Put an apostrophe before a value that a spreadsheet would otherwise run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ")[:1] in tuple("=+-@\t\r") else value
