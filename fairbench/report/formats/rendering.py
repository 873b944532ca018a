"""What a command prints, in the format asked for: tables for people, or their records as CSV or JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from fairbench.report.formats.latex import as_latex
from fairbench.report.formats.markdown import as_markdown
from fairbench.report.formats.records import as_csv
from fairbench.report.formats.terminal import as_terminal
from fairbench.report.tables.table import Table
from fairbench.results.format import to_json


def render(tables: Sequence[Table], records: pd.DataFrame, form: str) -> str:
    if form == "json":
        plain = records.astype(object).where(records.notna(), None)
        return to_json(plain.to_dict("records"), indent=1)
    if form == "csv":
        return as_csv(records)
    if form == "latex":
        return "\n\n".join(map(as_latex, tables))
    return "\n\n".join(map({"table": as_terminal, "markdown": as_markdown}[form], with_terms_once(tables)))


def with_terms_once(tables: Sequence[Table]) -> Iterator[Table]:
    said: set[str] = set()
    for table in tables:
        yield replace(table, terms=[term for term in table.terms if term not in said])
        said.update(table.terms)
