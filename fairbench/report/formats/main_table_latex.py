"""The main table as one tabular, in the largest type at which it fits a two-column article unscaled.

Sizes are in points. Widths are overestimates, made for Computer Modern, which is wider than the Times of most venues.
"""

import math
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fairbench.core.errors import InputError, listing
from fairbench.report.formats.latex_text import as_latex_text, can_be_set
from fairbench.report.tables.main_table import MainTable
from fairbench.report.tables.table import Entry
from fairbench.report.words import text

# LaTeX's article with `twocolumn`: the narrower of A4 and letter paper, and the shorter.
WIDTHS, HEIGHT = {1: 221, 2: 452}, 550
PADDING, CAPTION_LINE = 3, 12
_WIDENING = {9: 1.03, 8: 1.07, 7: 1.14}
"""By font size: how much wider the letters are, relative to their size, than at 10 points."""
_BOLD = 1.15
_EMS = dict.fromkeys(".,:;'!|il", 0.28) | dict.fromkeys(" -fjrst()[]/I", 0.4) | dict.fromkeys("0123456789*†◦•↑↓", 0.5)
_EMS |= dict.fromkeys("+=<>&±wABCDEFGHJKLNOPQRSTUVXYZ", 0.78) | dict.fromkeys("m%#@MW", 1.03)


@dataclass(frozen=True)
class Layout:
    columns: int
    """How many of the article's columns the table spans."""
    size: int
    stacked: bool
    """Whether each spread stands under its mean, and not beside it."""

    def width_of(self, content: str, bold: bool = False) -> float:
        ems = sum(5.0 if _is_unset(character) else _EMS.get(character, 0.56) for character in text.visible(content))
        return ems * self.size * _WIDENING[self.size] * (_BOLD if bold else 1)


def as_main_latex(table: MainTable, columns: int | None = None) -> str:
    """Write the table as LaTeX, over `columns` of the article: by default one, if it fits there with spreads inline."""
    beside = [Layout(width, size, False) for width in ([columns] if columns else WIDTHS) for size in _WIDENING]
    beside = [layout for layout in beside if columns or layout != Layout(1, 7, False)]
    layouts = beside + [Layout(columns or 2, size, True) for size in _WIDENING]
    layout = next((layout for layout in layouts if _fits(table, layout)), None)
    if layout is None:
        raise InputError(_what_to_drop(table, layouts[-1]))
    names = [*(row[0].text for row in table.rows), *table.datasets, *table.metrics]
    if unset := [name for name in names if any(map(_is_unset, name))]:
        warnings.warn(f"pdflatex cannot set {listing(unset)}; give another name with --rename", stacklevel=3)
    kind = "table*" if layout.columns == 2 else "table"
    notes = [rf"\par\smallskip\parbox{{\linewidth}}{{{as_latex_text(' '.join(table.notes))}}}"] if table.notes else []
    lines = [
        "% It needs \\usepackage{booktabs}.",
        rf"\begin{{{kind}}}[tp]",
        rf"\caption{{{as_latex_text(table.caption)}}}",
        rf"\label{{{table.label}}}",
        rf"\smallskip\centering\fontsize{{{layout.size}}}{{{1.2 * layout.size:g}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}",
        *_tabular(table, layout),
        *notes,
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines)


def _tabular(table: MainTable, layout: Layout) -> Iterator[str]:
    span = len(table.metrics)
    yield rf"\begin{{tabular}}{{@{{}}l{'r' * span * len(table.datasets)}@{{}}}}"
    yield r"\toprule"
    datasets = [_stack(_dataset_lines(name, span)) for name in table.datasets]
    yield " & ".join(["", *(rf"\multicolumn{{{span}}}{{c}}{{{name}}}" for name in datasets)]) + r" \\"
    yield "".join(rf"\cmidrule(lr){{{2 + at * span}-{1 + (at + 1) * span}}}" for at in range(len(datasets)))
    metrics = [rf"\multicolumn{{1}}{{c}}{{{_stack(_metric_lines(name))}}}" for name in table.metrics]
    yield " & ".join(["Method", *metrics * len(datasets)]) + r" \\"
    yield r"\midrule"
    # Every entry of a column that has marks leaves room for one, so that the digits line up.
    have_marks = [any(row[at].mark for row in table.rows) for at in range(1, len(table.rows[0]))]
    rooms = [r"\hphantom{$\circ$}" if has_marks else "" for has_marks in have_marks]
    for name, *entries in table.rows:
        cells = [
            _mean(entry) + ("" if layout.stacked else _spread(entry)) + (as_latex_text(entry.mark) or room)
            for entry, room in zip(entries, rooms, strict=True)
        ]
        guard = "{}" if name.text.startswith("(") else ""
        yield " & ".join([guard + as_latex_text(str(name)), *cells]) + r" \\"
        if layout.stacked and any(entry.spread for entry in entries):
            spreads = [_spread(entry) + room for entry, room in zip(entries, rooms, strict=True)]
            yield " & ".join(["", *spreads]) + r" \\[2pt]"
    yield from (r"\bottomrule", r"\end{tabular}")


def _mean(entry: Entry) -> str:
    shown = as_latex_text(entry.text.replace("-", "−"))
    return rf"\textbf{{{shown}}}" if entry.bold else shown


def _spread(entry: Entry) -> str:
    return as_latex_text(entry.short_spread)


def _stack(lines: list[str]) -> str:
    shown = [as_latex_text(line) for line in lines]
    return shown[0] if len(shown) == 1 else r"\shortstack{" + r"\\".join(rf"\strut {line}" for line in shown) + "}"


def _metric_lines(heading: str) -> list[str]:
    """Break a metric's heading into lines, keeping its arrow beside the last word."""
    lines = textwrap.wrap(heading.replace(" ↑", "↑").replace(" ↓", "↓"), 10, break_long_words=False)
    return lines or [""]


def _dataset_lines(heading: str, span: int) -> list[str]:
    return textwrap.wrap(heading, 11 * span, break_long_words=False) or [""]


def _is_unset(character: str) -> bool:
    return not can_be_set(character)


def _fits(table: MainTable, layout: Layout) -> bool:
    return sum(_widths(table, layout)) <= WIDTHS[layout.columns] and _height(table, layout) <= HEIGHT


def _widths(table: MainTable, layout: Layout) -> list[float]:
    """Estimate the width of the column of names, and then that of each dataset's columns."""
    span = len(table.metrics)
    widths = [max(layout.width_of(name) for name in ("Method", *(str(row[0]) for row in table.rows))) + PADDING]
    for number, dataset in enumerate(table.datasets):
        columns = [[row[1 + number * span + at] for row in table.rows] for at in range(span)]
        below = sum(_column_width(*column, layout) for column in zip(table.metrics, columns, strict=True))
        widths.append(max(below, max(map(layout.width_of, _dataset_lines(dataset, span))) + 2 * PADDING))
    return widths


def _column_width(heading: str, entries: list[Entry], layout: Layout) -> float:
    pieces = [(layout.width_of(e.text.replace("-", "+"), e.bold), layout.width_of(e.short_spread)) for e in entries]
    numbers = max(max(mean, spread) if layout.stacked else mean + spread for mean, spread in pieces)
    if any(entry.mark for entry in entries):
        numbers += layout.width_of("◦")
    return float(max(numbers, *map(layout.width_of, _metric_lines(heading))) + 2 * PADDING)


def _height(table: MainTable, layout: Layout) -> float:
    line, width = 1.2 * layout.size, WIDTHS[layout.columns]
    spread_rows = sum(any(entry.spread for entry in row) for row in table.rows) if layout.stacked else 0
    headings = max(len(_dataset_lines(name, len(table.metrics))) for name in table.datasets)
    headings += max(len(_metric_lines(name)) for name in table.metrics)
    caption = math.ceil(layout.width_of(table.caption) * 10 / layout.size / width) * CAPTION_LINE
    notes = math.ceil(layout.width_of(" ".join(table.notes)) / width) * line
    return caption + notes + (len(table.rows) + 1.3 * headings) * line + spread_rows * (line + 2) + 40


def _what_to_drop(table: MainTable, smallest: Layout) -> str:
    widths = _widths(table, smallest)
    names, *datasets = widths
    room = WIDTHS[smallest.columns]
    where = f"{text.counted(smallest.columns, 'column')} of an article"
    if sum(widths) <= room:
        beside = replace(smallest, stacked=False)
        layout = beside if sum(_widths(table, beside)) <= room else smallest
        rows = range(len(table.rows), 0, -1)
        most = next((n for n in rows if _height(replace(table, rows=table.rows[:n]), layout) <= HEIGHT), 0)
        return f"at 7 points, {len(table.rows)} methods are too many for a page; keep {most} or fewer, with --method"
    fitting = sum(names + sum(datasets[: at + 1]) <= room for at in range(len(datasets)))
    remedies = []
    if fitting:
        remedies.append(f"drop {listing(table.datasets[fitting:])} (choose with --dataset or --protocol)")
    if len(table.metrics) > 1:
        remedies.append("drop a metric (--metric)")
    if names > room / 6:
        remedies.append(f"shorten {max((row[0].text for row in table.rows), key=len)!r} (--rename)")
    if smallest.columns == 1:
        remedies.append("span both columns (--columns 2)")
    advice = ", or ".join(remedies) or "shorten its headings (--rename)"
    return f"at 7 points the table is {sum(widths):.0f} pt wide, and there are {room} in {where}; {advice}"
