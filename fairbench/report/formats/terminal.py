"""A table for the terminal."""

import shutil
from collections.abc import Sequence

from rich.cells import cell_len

from fairbench.report.tables.table import GUTTER, WIDTH, Table, column_widths, compact_columns, wrapped

NARROWEST, WIDEST_PROSE = 40, 140


def as_terminal(table: Table) -> str:
    """Lay a table out for the width of the terminal, or for that in the variable COLUMNS."""
    width = max(shutil.get_terminal_size((WIDTH, 0)).columns, NARROWEST)
    prose = min(width, WIDEST_PROSE)
    lines = [line for heading in (table.title, *table.subtitle.splitlines()) for line in wrapped(heading, prose)]
    for number, panel in enumerate(table.panels(width) if table.rows else ()):
        widths = column_widths(panel)
        numeric = [panel.is_numeric(column) for column in range(len(widths))]
        lines += [""] if number else []
        lines += _lines(panel.headings, widths, numeric, from_bottom=True)
        lines.append((" " * GUTTER).join("─" * own for own in widths))
        for row in zip(*compact_columns(panel), strict=True):
            lines += _lines(row, widths, numeric)
    return "\n".join([*lines, *(line for note in table.footnotes for line in wrapped(note, prose, indent="  "))])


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
