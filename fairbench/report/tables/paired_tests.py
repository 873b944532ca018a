"""Tables of the tests of each method against a baseline."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fairbench.report.tables.contests import title_of
from fairbench.report.tables.footnotes import advice, caveats
from fairbench.report.tables.marks import CONSTANT, method_marks
from fairbench.report.tables.significance import BETTER, WORSE, mark_for
from fairbench.report.tables.table import Entry, Remark, Table
from fairbench.report.words import text
from fairbench.report.words.intervals import MEANINGS
from fairbench.report.words.metrics import MetricDisplay, metric_displays
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST

Layout = tuple[list[str], list[list[Entry]]]
"""A table's headings and rows."""


def tables_of_tests(results: Results, tests: pd.DataFrame, baseline: str, details: bool) -> Iterator[Table]:
    """Yield a table for each dataset, protocol and attribute.

    Several metrics are shown side by side. With `details`, or with one metric, each test gets a row of its own.
    """
    displays, board, flaws = metric_displays(results), results.leaderboard, method_marks(results)
    of_contests, advised = caveats(results, shared_runs_only=False), advice(results)
    is_wide = tests.metric.nunique() > 1 and not details
    n_tests = tests.p_value.count()
    how_to_read = [
        Remark("A difference is the method's figure less the baseline's. ± gives its 95% interval, unadjusted."),
        Remark(
            (f"{BETTER} is better and {WORSE} is worse, " if is_wide else "Verdicts are ")
            + (f"at 5%, Holm-adjusted over all {n_tests} comparisons. " if n_tests > 1 else "at 5%. ")
            + ("No mark" if is_wide else "Inconclusive")
            + " does not mean equal."
        ),
    ]
    for contest, rows in tests.groupby(CONTEST, sort=False):
        shown = [displays[metric] for metric in rows.metric.unique()]
        notes = [*how_to_read, *_reasons(rows), *(Remark(note) for one in shown for note in one.notes)]
        own = list(board[(board[CONTEST] == list(contest)).all(axis=1)].itertuples())
        terms = [f"The test is paired: {MEANINGS[name]}." for name in rows.design.dropna().unique()]
        yield Table(
            f"{title_of(contest)} · against {baseline}",
            *(_side_by_side(rows, displays, flaws) if is_wide else _one_under_another(rows, displays)),
            [*notes, *of_contests[contest[:2]]],
            terms=[*terms, *(one.among(own).definition for one in shown)],
            advice=advised[contest[:2]],
            spread_name="margin",
        )


def _reasons(rows: pd.DataFrame) -> list[Remark]:
    return [
        Remark(f"{note}.", tuple(method for method in own.method if not note.startswith(f"{method} ")), is_local=True)
        for note, own in rows.groupby("note", sort=False)
    ]


def _difference(row: Any, display: MetricDisplay) -> Entry:
    value, margin = display.difference(row), (row.ci_high - row.ci_low) / 2
    decimals = display.decimals_for(max(abs(value), margin))
    return Entry(text.number(value, decimals), value, "" if math.isnan(margin) else text.number(margin, decimals))


def _side_by_side(
    rows: pd.DataFrame, displays: Mapping[str, MetricDisplay], flaws: Mapping[tuple[str, str, str], str]
) -> Layout:
    entries = {}
    for row in rows.itertuples():
        mark = mark_for(row.verdict, row.metric, CONSTANT in flaws[row.dataset, row.protocol, row.method])
        entries[row.method, row.metric] = replace(_difference(row, displays[row.metric]), mark=mark)
    metrics, missing = rows.metric.unique(), Entry(text.MISSING, math.nan)
    body = [
        [Entry(method), *(entries.get((method, metric), missing) for metric in metrics)]
        for method in rows.method.unique()
    ]
    return ["method", *(displays[metric].heading for metric in metrics)], body


def _one_under_another(rows: pd.DataFrame, displays: Mapping[str, MetricDisplay]) -> Layout:
    body = [
        [
            Entry(row.method),
            Entry(displays[row.metric].heading),
            _difference(row, displays[row.metric]),
            Entry(f"{row.n:,}", row.n),
            Entry(text.p_value(row.p_adjusted), row.p_adjusted),
            Entry(row.verdict if isinstance(row.verdict, str) else text.MISSING),
        ]
        for row in rows.itertuples()
    ]
    return ["method", "metric", "difference", "runs", "p adjusted", "verdict"], body
