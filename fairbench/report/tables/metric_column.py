"""One metric's column in a table: each method's mean and spread, with the best in bold."""

import math
from typing import Any

import pandas as pd

from fairbench.report.tables.marks import BELOW_CONSTANT
from fairbench.report.tables.table import Entry
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay


def metric_column(
    display: MetricDisplay, rows: list[Any], marks: list[str], flaws: list[str], decimals: int | None = None
) -> list[Entry]:
    """Build one metric's entries, from rows of the leaderboard. A row is None for a method that has none.

    `marks` go beside the numbers. `flaws` are the methods' own marks.
    """
    declared = display.declared
    best = _best_methods(rows, flaws if declared.gap else [""] * len(rows))
    largest = max((abs(display.of_row(row)[0]) for row in rows if row is not None and row.n), default=0)
    usual = (3 if largest < 100 else 1) if declared.timed else display.decimals_for(largest)
    is_cost = declared.timed or (usual < 3 and not declared.gap and not declared.reads_rows)
    if decimals is None:
        decimals = usual
    elif is_cost:
        decimals = min(decimals, usual)
    entries = []
    for row, mark in zip(rows, marks, strict=True):
        if row is None or not row.n:
            entries.append(Entry(text.MISSING, math.nan, hint="" if row is None else str(row.note)))
            continue
        mean, deviation, low, high = display.of_row(row)
        spread = "" if is_cost or math.isnan(deviation) else text.number(deviation, decimals)
        limits = text.interval(low, high, decimals)
        hint = f"{limits if isinstance(row.interval, str) else 'No interval'}, from {text.counted(row.n, 'run')}"
        entries.append(Entry(text.number(mean, decimals), mean, spread, mark, row.method in best, hint))
    return entries


def _best_methods(rows: list[Any], flaws: list[str]) -> set[str]:
    """Name the methods that are ranked first, once those that a constant answer beats are put aside."""
    ranked = [(row, own) for row, own in zip(rows, flaws, strict=True) if row is not None and not pd.isna(row.rank)]
    if not any(row.rank == 1 and BELOW_CONSTANT in own for row, own in ranked):
        return {row.method for row, _ in ranked if row.rank == 1}
    left = [row for row, own in ranked if BELOW_CONSTANT not in own and row.complete and not row.constant]
    return {row.method for row in left if row.rank == min(other.rank for other in left)}
