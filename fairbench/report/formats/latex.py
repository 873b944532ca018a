"""Any table as LaTeX, cut into panels that fit a page."""

import re

from fairbench.report.formats.latex_text import as_latex_text
from fairbench.report.tables.table import GUTTER, WIDEST_TEXT, WIDTH, Entry, Table, column_widths, wrapped
from fairbench.report.words import text

ROWS_ON_A_PAGE, CHARACTERS_IN_AN_ARTICLE, WIDEST_TIGHT_NAME = 50, 84, 28


def as_latex(table: Table, for_an_article: bool = False) -> str:
    """Write a table as a booktabs float, or as several if its rows are too many for a page.

    They fit a page with narrow margins. With `for_an_article`, they fit the usual margins and span all its columns.
    """
    kind, size = ("table*", "scriptsize") if for_an_article else ("table", "footnotesize")
    room = CHARACTERS_IN_AN_ARTICLE if for_an_article else WIDTH
    panels = list(table.panels(room)) if table.rows else []
    # Columns that must stay together may not fit. They are then set closer, and the names in the first may wrap.
    is_tight = any(sum(width + GUTTER for width in column_widths(panel)) - GUTTER > room for panel in panels)
    length = max(ROWS_ON_A_PAGE // max(len(panels), 1) - 4, 8)
    notes = as_latex_text(" ".join([*table.subtitle.splitlines(), *map(str, table.notes), *table.terms]))
    lines = []
    for start in range(0, max(len(table.rows), 1), length):
        caption = as_latex_text(table.title) + (", continued" if start else "")
        lines += [
            rf"\begin{{{kind}}}[htbp]",
            rf"\centering\{size}\setlength{{\tabcolsep}}{{{2 if is_tight else 4}pt}}",
            rf"\caption{{{caption}}}"
            + (rf"\label{{tab:{text.slug(table.title)}}}" if for_an_article and not start else ""),
        ]
        for panel in panels:
            lines += _tabular(panel, panel.rows[start : start + length], is_tight)
        if notes:
            lines.append(rf"\smallskip\parbox{{0.85\linewidth}}{{{notes}}}")
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines)


def _tabular(table: Table, rows: list[list[Entry]], is_tight: bool) -> list[str]:
    kinds, headings, wraps = "", [], []
    for column, (heading, width) in enumerate(zip(table.headings, column_widths(table), strict=True)):
        side = "r" if table.is_numeric(column) else "l"
        longest = WIDEST_TIGHT_NAME if is_tight and not column else WIDEST_TEXT
        wraps.append(any(len(as_latex_text(row[column].text)) >= longest for row in table.rows))
        kinds += r"p{0.3\linewidth}" if wraps[-1] else side
        stacked = r"\\".join(rf"\strut {as_latex_text(line)}" for line in wrapped(heading, max(width, 9)))
        headings.append(rf"\shortstack[{side}]{{{stacked}}}")
    body = [" & ".join(map(_latex_entry, row, wraps)) + r" \\" for row in rows]
    top = [rf"\smallskip\begin{{tabular}}{{{kinds}}}", r"\toprule", " & ".join(headings) + r" \\", r"\midrule"]
    return [*top, *body, r"\bottomrule", r"\end{tabular}\par"]


def _latex_entry(entry: Entry, wraps: bool) -> str:
    shown = as_latex_text(entry.text if entry.value is None else entry.text.replace("-", "−"))
    if wraps:  # labels have few spaces to break at
        shown = re.sub("(?<=[+(=])", r"\\allowbreak{}", shown)
    shown = rf"\textbf{{{shown}}}" if entry.bold else shown
    shown += rf"\,$\pm$\,{entry.spread}" if entry.spread else ""
    mark = rf"\textsuperscript{{{as_latex_text(entry.mark)}}}" if entry.mark else ""
    if mark and entry.value is not None:
        mark = rf"\rlap{{{mark}}}"
    return ("{}" if shown.startswith("(") else "") + shown + mark
