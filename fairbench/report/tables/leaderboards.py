"""The leaderboard as tables to read: one for each dataset, protocol and attribute."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.leaderboard import KEYS, on_shared_runs
from fairbench.analysis.runs import stacked
from fairbench.core import defaults
from fairbench.core.notes.figures import WorstOfRest
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import FAILURES
from fairbench.counts import Counts
from fairbench.report.tables.compared_rates import rate_columns
from fairbench.report.tables.contests import Contest, title_of
from fairbench.report.tables.footnotes import advice, caveats
from fairbench.report.tables.marks import INCOMPLETE, key_to, method_marks
from fairbench.report.tables.metric_column import metric_column
from fairbench.report.tables.table import Entry, Remark, Table
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay, metric_displays
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.results.layout import CONTEST

_TRANSFER = (
    "At home: the same method, trained on 70% of the training domains' rows and tested on the rest. Loss: how much "
    "worse it is in the target; ‡ marks a loss whose 95% interval leaves out 0. Every run uses the same rows, so the "
    "intervals allow for the sampling of the test rows, but not of the training rows."
)
_EFFECTIVE_ROWS = "Rows count for fewer where they share a unit, such as a person or a school, or have unequal weights."
MOST_GROUPS_NAMED = 8


@dataclass
class _Standing:
    """One method's leaderboard rows, counts and marks in one contest."""

    rows: dict[str, Any]
    counts: Counts | None
    """None if no run finished."""
    marks: str


def leaderboard_tables(
    results: Results, significance: Mapping[tuple[str, ...], str] | None = None
) -> dict[Contest, Table]:
    """Build one table for each contest. `significance` holds marks by contest, method and metric."""
    of_contests, shown, results = caveats(results), metric_displays(results), on_shared_runs(results)
    cells, runs = results.cells, defaultdict(list)
    marks, names = method_marks(results), {run.cell: run for run in cells[["cell", *KEYS[:3]]].itertuples()}
    for (cell, attribute), counts in counts_by_cell(results).items():
        runs[names[cell].dataset, names[cell].protocol, attribute, names[cell].method].append(counts)
    contests: dict[Contest, dict[str, _Standing]] = defaultdict(dict)
    for row in results.leaderboard.astype(object).itertuples(index=False):
        contest = row.dataset, row.protocol, row.attribute
        standings = contests[contest]
        if row.method not in standings:
            own_marks = marks[row.dataset, row.protocol, row.method]
            standings[row.method] = _Standing({}, stacked(runs[*contest, row.method]), own_marks)
        standings[row.method].rows[row.metric] = row
    failed = cells[cells.status.isin(FAILURES)][KEYS[:3]].drop_duplicates().to_numpy(object).tolist()
    for contest, standings in contests.items():
        for method in (method for dataset, protocol, method in failed if (dataset, protocol) == contest[:2]):
            standings.setdefault(method, _Standing({}, None, INCOMPLETE))
    sizes = results.groups.groupby(["dataset", "protocol", "attribute", "group"], sort=False).rows.mean()
    sizes_by_contest: dict[Contest, dict[str, float]] = defaultdict(dict)
    for key, size in sizes.items():
        sizes_by_contest[key[:3]][key[3]] = size
    tables = {
        contest: _leaderboard(
            shown, contest, results.target_of(contest[0]).kind, standings, sizes_by_contest[contest], significance or {}
        )
        for contest, standings in contests.items()
    }
    for contest in _small_only_in_effect(results) & tables.keys():
        tables[contest] = replace(tables[contest], notes=[*tables[contest].notes, Remark(_EFFECTIVE_ROWS)])
    advised = advice(results)
    return {
        contest: replace(table, notes=[*table.notes, *of_contests[contest[:2]]], advice=advised[contest[:2]])
        for contest, table in tables.items()
    }


def _small_only_in_effect(results: Results) -> set[Contest]:
    """Find the contests in which a group is called too small, by a count that is not simply that of its rows."""
    groups, board = results.groups, results.leaderboard
    reduced, small = groups[groups.effective_rows < groups.rows - 1], board[board.small_groups.notna()]
    return set(pd.MultiIndex.from_frame(reduced[CONTEST])) & set(pd.MultiIndex.from_frame(small[CONTEST]))


def _leaderboard(
    shown: Mapping[str, MetricDisplay],
    contest: Contest,
    kind: str,
    standings: dict[str, _Standing],
    sizes: dict[str, float],
    significance: Mapping[tuple[str, ...], str],
) -> Table:
    metrics = list(dict.fromkeys(metric for standing in standings.values() for metric in standing.rows))
    ranked = [metric for metric in metrics if shown[metric].declared.ideal is not None]
    gaps = [metric for metric in metrics if shown[metric].declared.gap]

    def place(method: str) -> tuple[float, ...]:
        row = standings[method].rows.get(ranked[0]) if ranked else None
        return tuple(np.nan_to_num([math.nan] * 2 if row is None else [row.rank, row.distance], nan=math.inf))

    order = {method: standings[method] for method in sorted(standings, key=place)}
    columns = [("method", [Entry(method, mark=standing.marks) for method, standing in order.items()])]
    together: list[int] = []
    rates: dict[str, list[Entry]] = {}
    beside = next((gap for gap in (defaults.GAP_OF[kind], *gaps) if gap in gaps), None)  # it gets the rates beside it
    has_rates, flaws = kind == "binary", [standing.marks for standing in order.values()]
    for metric in metrics:
        rows = [standing.rows.get(metric) for standing in order.values()]
        if not (gaps and metric in defaults.RATES):
            marks = [significance.get((*contest, method, metric), "") for method in order]
            columns.append((shown[metric].heading, metric_column(shown[metric], rows, marks, flaws)))
        if metric in ranked and shown[metric].declared.depends_on_rows and any(map(_has_home, rows)):
            together += [len(columns), len(columns) + 1]
            columns += _beside_home(shown[metric], rows).items()
        elif metric == beside and has_rates:
            rates = rate_columns([standing.counts for standing in order.values()], rows)
            names_groups = len(rates) > 2  # such columns are wide, and would pull the gap away from the accuracy
            together += range(len(columns) + names_groups, len(columns) + len(rates))
            columns += rates.items()
    columns += _worst_of_rest(list(order.values()), gaps).items()
    every = [row for standing in order.values() for row in standing.rows.values()]
    notes = [*(Remark(note) for metric in metrics for note in shown[metric].notes), *_notes(order, every, beside)]
    if rates:
        notes.insert(0, Remark("A rate is the share of a group that gets a positive prediction."))
    if any(map(_has_home, every)):
        notes.append(Remark(_TRANSFER))
    body = [list(row) for row in zip(*(entries for _, entries in columns), strict=True)]
    notes += [f"{method} has no result here: none of its runs finished." for method in order if not order[method].rows]
    headings = [heading for heading, _ in columns]
    terms = [shown[metric].among(every).definition for metric in metrics if shown[metric].heading in headings]
    return Table(title_of(contest), headings, body, notes, _subtitle(every, sizes, beside), together, terms)


def _notes(order: dict[str, _Standing], rows: list[Any], gap: str | None) -> Iterator[str | Remark]:
    yield from key_to(standing.marks for standing in order.values())
    twins = {row.method: row.same_as for row in rows if isinstance(row.same_as, str)}
    for plain in dict.fromkeys(twins.values()):
        yield f"{text.few(method for method in twins if twins[method] == plain)} gave the same answers as {plain}."
    if gap and (swinging := tuple(method for method, standing in order.items() if _changes_sides(standing, gap))):
        yield Remark("the favoured group changes between runs, so the mean rates look too alike.", swinging, "", True)
    yield from _farthest_groups([row for row in rows if row.metric != gap])
    reasons: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        if isinstance(row.note, str):
            reasons[row.metric, row.note].append(row.method)
    small = {row.metric: row.small_groups for row in reversed(rows) if isinstance(row.small_groups, str)}
    for said in dict.fromkeys(reversed(small.values())):
        yield f"{text.few(text.words(metric) for metric in reversed(small) if small[metric] == said)}: {said}."
    for (metric, reason), methods in reasons.items():
        yield Remark(f"{reason}.", tuple(methods), f"{text.words(metric)} of ", is_local=True)


def _farthest_groups(rows: list[Any]) -> Iterator[str]:
    """Name the group to which each gap is widest, for gaps that have no column for it."""
    methods: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if isinstance(row.gap_to, str):
            methods[row.metric][row.gap_to].append(row.method)
    for metric, by_group in methods.items():
        named = (group if len(by_group) == 1 else f"{group} for {text.few(some)}" for group, some in by_group.items())
        yield f"{text.words(metric)}: the gap is widest to {'; '.join(named)}."


def _changes_sides(standing: _Standing, gap: str) -> bool:
    """Tell whether the favoured group changes between runs.

    That is so if the absolute gap is more than chance would give, and much of it cancels in the signed mean.
    """
    row = standing.rows.get(gap)
    if row is None or isinstance(row.gap_to, str):  # the rates shown are then those of one group throughout
        return False
    return bool(row.distance > row.chance_gap and row.distance > 1.5 * abs(row.mean))


def _has_home(row: Any) -> bool:
    return row is not None and not pd.isna(row.loss)


def _beside_home(display: MetricDisplay, rows: list[Any]) -> dict[str, list[Entry]]:
    homes, losses = [], []
    for row in rows:
        home, loss = (display.at_home(row), row.loss) if _has_home(row) else (math.nan, math.nan)
        has_interval = _has_home(row) and not math.isnan(row.loss_low)
        hint = text.interval(row.loss_low, row.loss_high) if has_interval else ""
        homes.append(Entry(text.number(home), home))
        is_significant = has_interval and not row.loss_low <= 0 <= row.loss_high
        losses.append(Entry(text.number(loss), loss, mark="‡" if is_significant else "", hint=hint))
    return {"at home": homes, "loss": losses}


def _worst_of_rest(standings: list[_Standing], gaps: list[str]) -> dict[str, list[Entry]]:
    """Build a column for groups whose low rates are hidden by pooling all unprivileged groups, if there are any."""
    entries = []
    for standing in standings:
        found = [
            worst for gap in gaps if gap in standing.rows for worst in notes_in(standing.rows[gap].notes, WorstOfRest)
        ]
        by_group = {worst.group: str(worst) for worst in reversed(found)}
        entries.append(Entry("; ".join(sorted(by_group.values()))))
    return {"worst of the rest": entries} if any(entry.text for entry in entries) else {}


def _subtitle(rows: list[Any], sizes: dict[str, float], gap: str | None) -> str:
    most = max(row.n for row in rows)
    sizes = {text.visible(group): size for group, size in sizes.items()}
    up_to = "up to " if any(0 < row.n < most for row in rows) else ""
    runs = "One run" if most <= 1 else f"Mean ± sd of {up_to}{most} runs"
    groups = ", ".join(text.sized(group, size) for group, size in sizes.items())
    if len(sizes) > MOST_GROUPS_NAMED:
        groups = f"{len(sizes)} groups of {min(sizes.values()):,.0f} to {max(sizes.values()):,.0f}"
    chance = max((row.chance_gap for row in rows if row.metric == gap and row.chance_gap > 0), default=None)
    by_chance = f"\nChance alone gives a {text.gap_name(gap)} of up to {chance:.3f}." if gap and chance else ""
    return f"{runs}. Test rows: {groups}.{by_chance}"
