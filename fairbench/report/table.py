"""A table for people to read, and its forms for the terminal and in Markdown."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from rich.cells import cell_len

from fairbench.report import text

WIDTH = 100
WIDEST_NAME, WIDEST_TEXT = 56, 38
GUTTER = 2


@dataclass(frozen=True)
class Entry:
    text: str
    value: float | None = None
    """What to sort by. Entries that have one are aligned as numbers."""
    spread: str = ""
    mark: str = ""
    bold: bool = False
    hint: str = ""

    @property
    def short_spread(self) -> str:
        """The spread as in ±.012, or empty if there is none."""
        if not self.spread:
            return ""
        return "±" + (self.spread[1:] if self.spread.startswith("0.") else self.spread)

    def __str__(self) -> str:
        return self.text + (f" ± {self.spread}" if self.spread else "") + (f" {self.mark}" if self.mark else "")


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Entry]]
    notes: list[str] = field(default_factory=list)
    subtitle: str = ""
    together: Sequence[int] = ()
    """Columns that must stay in one panel with the column before."""
    terms: list[str] = field(default_factory=list)
    """What its headings mean. Where several tables are printed together, each is said once."""
    advice: list[str] = field(default_factory=list)
    """Notes for the author, which stay out of the LaTeX."""
    for_a_paper: bool = True
    """Whether the report offers it as LaTeX."""

    @property
    def footnotes(self) -> list[str]:
        return [*self.notes, *self.advice, *self.terms]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].value is not None for row in self.rows)

    def panels(self, width: int = WIDTH) -> Iterator["Table"]:
        """The table cut into runs of columns that fit the width. Each repeats the first column."""
        widths = column_widths(self)
        runs: list[list[int]] = []
        for column in range(1, len(widths)):
            if column not in self.together:
                runs.append([])
            runs[-1].append(column)
        chosen = [[0]]
        for run in runs:
            if len(chosen[-1]) > 1 and sum(widths[at] + GUTTER for at in chosen[-1] + run) - GUTTER > width:
                chosen.append([0])
            chosen[-1] += run
        for columns in chosen:
            rows = [[row[at] for at in columns] for row in self.rows]
            yield replace(self, headings=[self.headings[at] for at in columns], rows=rows, together=())


def table_of(frame: pd.DataFrame, title: str, notes: Sequence[str] = (), subtitle: str = "") -> Table:
    """A frame as it stands, without the columns that are empty."""
    kept = {name: column.tolist() for name, column in frame.items() if frame.empty or column.count()}
    columns = [[_entry(name, value) for value in values] for name, values in kept.items()]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Table(title, [text.words(name) for name in kept], rows, list(notes), subtitle)


def _entry(column: str, value: Any) -> Entry:
    if isinstance(value, bool):
        return Entry("yes" if value else "")
    if isinstance(value, int):
        return Entry(f"{value:,}", value)
    if pd.isna(value):
        return Entry("" if column in ("note", "message") else text.MISSING)
    if isinstance(value, float):
        return Entry(text.p_value(value) if column.startswith("p_") else text.number(value), value)
    return Entry(str(value))


def as_terminal(table: Table) -> str:
    lines = [line for heading in (table.title, *table.subtitle.splitlines()) for line in wrapped(heading, WIDTH)]
    for panel in table.panels() if table.rows else ():
        widths = column_widths(panel)
        numeric = [panel.is_numeric(column) for column in range(len(widths))]
        lines += ["", *_lines(panel.headings, widths, numeric, from_bottom=True)]
        lines.append((" " * GUTTER).join("─" * width for width in widths))
        for row in panel.rows:
            lines += _lines([_compact(entry) for entry in row], widths, numeric)
    notes = [line for note in table.footnotes for line in wrapped(note, WIDTH, indent="  ")]
    if notes:
        lines += ["", *notes]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    from tabulate import tabulate

    rows = [[("**{}**" if e.bold else "{}").format(text.markdown(str(e))) for e in row] for row in table.rows]
    align = ["right" if table.is_numeric(column) else "left" for column in range(len(table.headings))]
    headings = [text.markdown(heading) for heading in table.headings]
    body = tabulate(rows, headings, "pipe", colalign=align, disable_numparse=True) if rows else ""
    paragraphs = [f"### {text.markdown(table.title)}", *map(text.markdown, table.subtitle.splitlines()), body]
    return "\n\n".join(filter(None, [*paragraphs, *map(text.markdown, table.footnotes)]))


def _compact(entry: Entry) -> str:
    return f"{entry.text}{entry.short_spread} {entry.mark}".rstrip()


def column_widths(table: Table) -> list[int]:
    """Each column's width in the terminal. Headings wrap between words, and long text wraps anywhere."""
    widths = []
    for column, heading in enumerate(table.headings):
        pieces = [
            *text.visible(heading).split(),
            *(text.visible(_compact(row[column])) for row in table.rows),
        ]
        widths.append(min(max(map(cell_len, pieces), default=1), WIDEST_TEXT if column else WIDEST_NAME))
    return widths


def wrapped(content: str, width: int, indent: str = "") -> list[str]:
    shown = text.visible(content)
    if cell_len(shown) <= width:
        return [shown]
    narrow = width * len(shown) // cell_len(shown)  # some scripts take two cells for a character
    return textwrap.wrap(shown, max(narrow, 1), subsequent_indent=indent)


def _lines(contents: Sequence[str], widths: list[int], numeric: list[bool], from_bottom: bool = False) -> list[str]:
    stacks = [wrapped(content, width) for content, width in zip(contents, widths, strict=True)]
    height = max(map(len, stacks))
    columns = []
    for stack, width, right in zip(stacks, widths, numeric, strict=True):
        blank = [""] * (height - len(stack))
        padded = [
            (piece, " " * (width - cell_len(piece))) for piece in (blank + stack if from_bottom else stack + blank)
        ]
        columns.append([space + piece if right else piece + space for piece, space in padded])
    return [(" " * GUTTER).join(line).rstrip() for line in zip(*columns, strict=True)]
