"""A table in Markdown."""

import re

from fairbench.report.tables.table import Table
from fairbench.report.words.text import visible


def as_markdown(table: Table) -> str:
    from tabulate import tabulate

    rows = [[("**{}**" if e.bold else "{}").format(_escaped(str(e))) for e in row] for row in table.rows]
    align = ["right" if table.is_numeric(column) else "left" for column in range(len(table.headings))]
    headings = [_escaped(heading) for heading in table.headings]
    body = tabulate(rows, headings, "pipe", colalign=align, disable_numparse=True) if rows else ""
    paragraphs = [f"### {_escaped(table.title)}", *map(_escaped, table.subtitle.splitlines()), body]
    return "\n\n".join(filter(None, [*paragraphs, *map(_escaped, table.footnotes)]))


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", visible(text))
