"""What a command prints, in the format asked for: tables for people, or their records as CSV or JSON."""

from collections.abc import Sequence

import pandas as pd

from fairbench.report.formats.latex import as_latex
from fairbench.report.formats.markdown import as_markdown
from fairbench.report.formats.records import as_csv
from fairbench.report.formats.terminal import as_terminal
from fairbench.report.tables.remarks import with_each_note_once
from fairbench.report.tables.table import Table
from fairbench.results.storing import to_json


def render(tables: Sequence[Table], records: pd.DataFrame, form: str, details: bool = False) -> str:
    if form == "json":
        plain = records.astype(object).where(records.notna(), None)
        return to_json(plain.to_dict("records"), indent=1)
    if form == "csv":
        return as_csv(records)
    if form == "latex":  # each of these tables must stand alone, so it keeps its notes
        return "\n\n".join(map(as_latex, tables))
    as_text = as_terminal if form == "table" else as_markdown
    return "\n\n".join(map(as_text, with_each_note_once(tables, details)))
