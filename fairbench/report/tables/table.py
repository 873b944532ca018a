"""A table for people to read, independent of any output format, and helpers to lay out its columns."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from rich.cells import cell_len

from fairbench.report.words import text

WIDTH = 100
WIDEST_NAME, WIDEST_TEXT = 56, 38
GUTTER = 2
_UNBROKEN_COUNT = "(n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"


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

    def marked(self, mark: str) -> "Entry":
        return replace(self, mark=mark)

    def __str__(self) -> str:
        return self.text + (f" ± {self.spread}" if self.spread else "") + (f" {self.mark}" if self.mark else "")


@dataclass(frozen=True)
class Remark:
    """A footnote, whose parts are kept apart so that several tables' copies of it can be joined."""

    said: str
    about: tuple[str, ...] = ()
    """The methods that it is about."""
    opening: str = ""
    """What stands before their names."""
    is_local: bool = False
    """Whether it holds only under its own table, unlike the key to a mark or a method's caveat."""

    @property
    def key(self) -> tuple[str, str]:
        return self.opening, self.said

    def __str__(self) -> str:
        return f"{self.opening}{text.few(self.about)}: {self.said}" if self.about else self.said


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Entry]]
    notes: Sequence[str | Remark] = ()
    subtitle: str = ""
    together: Sequence[int] = ()
    """Columns that must stay in one panel with the column before."""
    terms: list[str] = field(default_factory=list)
    """What its headings mean. The terminal shows these only under `--details`."""
    advice: Sequence[str | Remark] = ()
    """Notes for the author, which stay out of the LaTeX."""
    for_a_paper: bool = True
    """Whether the report offers it as LaTeX."""
    spread_name: str = "sd"
    """What its entries' spreads are called in CSV and JSON: "margin" for half of a 95% interval."""

    @property
    def footnotes(self) -> list[str]:
        return [*map(str, (*self.notes, *self.advice)), *self.terms]

    def is_numeric(self, column: int) -> bool:
        return any(row[column].value is not None for row in self.rows)

    def panels(self, width: int = WIDTH) -> Iterator["Table"]:
        """Cut the table into panels of adjacent columns that fit the width. Each repeats the first column."""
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


def table_of(frame: pd.DataFrame, title: str, notes: Sequence[str | Remark] = (), subtitle: str = "") -> Table:
    """Turn a DataFrame into a `Table`, leaving out the columns that are empty."""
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


def compact_columns(table: Table) -> list[list[str]]:
    """Write each column's entries for the terminal. Numbers leave room for their column's marks, so they line up."""
    columns = []
    for at in range(len(table.headings)):
        entries = [row[at] for row in table.rows]
        room = max((len(entry.mark) + 1 for entry in entries if entry.mark), default=0) if table.is_numeric(at) else 0
        marks = [(entry.mark and f" {entry.mark}").ljust(room) for entry in entries]
        columns.append([f"{entry.text}{entry.short_spread}{mark}" for entry, mark in zip(entries, marks, strict=True)])
    return columns


def column_widths(table: Table) -> list[int]:
    """Compute each column's width in the terminal. Headings wrap between words, and long text wraps anywhere."""
    widths = []
    for at, (heading, entries) in enumerate(zip(table.headings, compact_columns(table), strict=True)):
        pieces = [*text.visible(heading).split(), *map(text.visible, entries)]
        widths.append(min(max(map(cell_len, pieces), default=1), WIDEST_TEXT if at else WIDEST_NAME))
    return widths


def wrapped(content: str, width: int, indent: str = "") -> list[str]:
    shown = text.visible(content)
    if cell_len(shown) <= width:
        return [shown]
    narrow = width * len(shown) // cell_len(shown)  # some scripts take two cells for a character
    lines = textwrap.wrap(shown.replace("(n = ", _UNBROKEN_COUNT), max(narrow, 1), subsequent_indent=indent)
    return [line.replace(_UNBROKEN_COUNT, "(n = ") for line in lines]
