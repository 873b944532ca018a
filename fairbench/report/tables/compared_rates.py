"""A leaderboard's columns for the rates on each side of a gap.

They are shown because a gap also closes when a group simply gets fewer positive predictions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairbench.counts import Array, Counts
from fairbench.report.tables.table import Entry
from fairbench.report.words import text


def rate_columns(counts: Sequence[Counts | None], gaps: Sequence[Any]) -> dict[str, list[Entry]]:
    """Build the columns, from each method's counts and its gap's row of the leaderboard. Either may be None."""
    first = next(filter(None, counts))
    if first.privileged is None:
        return _highest_and_lowest(counts)
    farthest = [row.gap_to if row is not None and isinstance(row.gap_to, str) else None for row in gaps]
    compared = [runs and _compared_with(group, runs).sides() for runs, group in zip(counts, farthest, strict=True)]
    rates = [np.full(2, np.nan) if runs is None else _mean_rates(runs) for runs in compared]
    privileged, others = ([_entry(pair[side]) for pair in rates] for side in range(2))
    names = first.sides().groups
    if not any(farthest):
        return {f"{names[0]} rate": privileged, f"{names[1]} rate": others}
    other_groups = [Entry(runs.groups[1] if runs else "") for runs in compared]
    return {f"{names[0]} rate": privileged, "other rate": others, "other group": other_groups}


def _highest_and_lowest(counts: Sequence[Counts | None]) -> dict[str, list[Entry]]:
    columns: dict[str, list[Entry]] = {}
    for runs in counts:
        rates = np.full(1, np.nan) if runs is None else _mean_rates(runs)
        are_all_equal = np.fmax.reduce(rates) == np.fmin.reduce(rates)
        for end, rate in (("highest", np.fmax.reduce(rates)), ("lowest", np.fmin.reduce(rates))):
            group = "" if runs is None else "all" if are_all_equal else runs.groups[int(np.argmax(rates == rate))]
            columns.setdefault(f"{end} rate", []).append(_entry(rate))
            columns.setdefault(f"{end} group", []).append(Entry(group))
    return columns


def _entry(rate: float) -> Entry:
    return Entry(text.number(rate), float(rate))


def _compared_with(group: str | None, runs: Counts) -> Counts:
    pooled, *pairs = runs.comparisons()
    return next((pair for pair in pairs if pair.groups[1] == group), pooled)


def _mean_rates(runs: Counts) -> Array:
    """Return each group's rate of positive predictions, as a mean over the runs in which it has rows."""
    granted, total = runs.trials()
    seen = (total > 0).sum(axis=0)
    return np.asarray((granted / np.where(total > 0, total, 1)).sum(axis=0) / np.where(seen, seen, np.nan))
