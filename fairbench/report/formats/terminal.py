"""A table for the terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from fairbench.report.tables.table import GUTTER, WIDTH, Table, column_widths, compact_text, wrapped


def as_terminal(table: Table) -> str:
    lines = [line for heading in (table.title, *table.subtitle.splitlines()) for line in wrapped(heading, WIDTH)]
    for panel in table.panels() if table.rows else ():
        widths = column_widths(panel)
        numeric = [panel.is_numeric(column) for column in range(len(widths))]
        lines += ["", *_lines(panel.headings, widths, numeric, from_bottom=True)]
        lines.append((" " * GUTTER).join("─" * width for width in widths))
        for row in panel.rows:
            lines += _lines([compact_text(entry) for entry in row], widths, numeric)
    notes = [line for note in table.footnotes for line in wrapped(note, WIDTH, indent="  ")]
    if notes:
        lines += ["", *notes]
    return "\n".join(lines) + "\n"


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
