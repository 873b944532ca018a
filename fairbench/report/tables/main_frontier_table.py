"""A paper's table of sweeps: one row for each, with its area or its accuracy at chosen gaps on each dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.analysis.narrowing import chosen, narrowed
from fairbench.analysis.sweep_comparison import NAMES, Frontiers, frontiers_of, tested
from fairbench.analysis.sweeps import chosen_sweeps, sweeps_of
from fairbench.core.errors import InputError
from fairbench.report.tables import captions
from fairbench.report.tables.captions import Renaming
from fairbench.report.tables.contests import Contest
from fairbench.report.tables.frontiers import (
    AREA,
    AREA_DECIMALS,
    HONEST,
    at_a_gap,
    caveats_of,
    estimates,
    notes_on,
    require_something_to_show,
)
from fairbench.report.tables.main_table import Choice, MainTable, contests_of, under_protocols
from fairbench.report.tables.significance import MARK_OF
from fairbench.report.tables.table import Entry
from fairbench.report.words import text
from fairbench.report.words.metrics import metric_displays
from fairbench.results.folder import Results


def frontier_table(
    whole: Results, choice: Choice, rename: Mapping[str, str], limits: Sequence[float], reference: str | None
) -> MainTable:
    cells = whole.cells
    chosen(
        "name to rename", rename, [*sweeps_of(cells), *cells.method, *cells.dataset, *cells.protocol, *whole.metrics]
    )
    results = under_protocols(narrowed(whole, None, choice.datasets), choice.protocols)
    names, contests = Renaming(rename), contests_of(results, choice)
    found = frontiers_of(
        results, chosen_sweeps(results.cells, choice.methods, choice.baseline), choice.metrics, reference
    )
    shown = [one for one in found if _contest(one) in contests]
    if not shown:
        raise InputError("none of these methods has both an accuracy and this gap, so there is no frontier")
    require_something_to_show(shown, limits)
    contests = [contest for contest in contests if contest in map(_contest, shown)]
    metrics = list(dict.fromkeys(one.measured.metric for one in shown))
    methods = list(dict.fromkeys(name for one in shown for name in one.sweeps))
    names.require_distinct(methods)

    figures: Sequence[float | None] = limits or [None]
    records = tested(shown, choice.baseline, figures)
    columns = [[Entry(names.of(method)) for method in methods]]
    # Datasets with different kinds of target have different gaps. Then each gets a column for its own gap only.
    has_one_gap_each = len(shown) == len(contests)
    own_gap = {_contest(one): one.measured.metric for one in shown}
    for contest in contests:
        for metric in [own_gap[contest]] if has_one_gap_each else metrics:
            own = records[(records[NAMES] == [*contest, metric]).all(axis=1)]
            for limit in figures:
                rows = own if limit is None else own[own.limit == limit]
                usual = AREA_DECIMALS if limit is None else 3
                columns.append(_column(rows, methods, usual if choice.decimals is None else choice.decimals))

    headings = captions.headings_of(contests, names)
    return MainTable(
        list(headings.values()),
        [
            _heading(limit, metric, _performance(shown))
            for metric in ([""] if has_one_gap_each else map(names.of, metrics))
            for limit in figures
        ],
        [list(row) for row in zip(*columns, strict=True)],
        " ".join(_caption(results, shown, records, headings, names)),
        list(_notes(results, shown, records, headings, names)),
        "tab:" + text.slug(f"{whole.record['name']} {'at gaps' if limits else 'areas'}"),
        spread_name="margin",
    )


def _contest(frontiers: Frontiers) -> Contest:
    return frontiers.measured.dataset, frontiers.measured.protocol, frontiers.measured.attribute


def _performance(shown: list[Frontiers]) -> str:
    return " or ".join(dict.fromkeys(one.measured.performance for one in shown))


def _heading(limit: float | None, metric: str, performance: str) -> str:
    return f"{text.words(metric)} {'area' if limit is None else f'{performance} at {limit:g}'} ↑".strip()


def _column(rows: pd.DataFrame, methods: list[str], decimals: int) -> list[Entry]:
    rows = rows.set_index("method").reindex(methods)
    is_best = rows.value.round(9) == rows.value.round(9).max()
    marks = [MARK_OF.get(verdict, "") for verdict in rows.verdict]
    entries = estimates(rows.value, rows.ci_low, rows.ci_high, decimals)
    return [replace(entry, bold=bold, mark=mark) for entry, bold, mark in zip(entries, is_best, marks, strict=True)]


def _caption(
    results: Results, shown: list[Frontiers], records: pd.DataFrame, headings: Mapping[Contest, str], names: Renaming
) -> Iterator[str]:
    shared, displays, metrics = on_shared_runs(results), metric_displays(results), records.metric.unique()
    rows = [
        row
        for row in shared.leaderboard.astype(object).itertuples(index=False)
        if (row.dataset, row.protocol, row.attribute) in headings and row.metric in metrics
    ]
    gaps = text.joined(names.of_metric(displays[metric]) for metric in metrics)
    yield f"Frontiers of {_performance(shown)} against {gaps}."
    if len(metrics) > 1 and len(shown) == len(headings):
        places: dict[str, list[str]] = {}
        for one in shown:
            places.setdefault(names.of_metric(displays[one.measured.metric]), []).append(headings[_contest(one)])
        yield f"The gap is {captions.by_heading(places)}."
    yield captions.runs_in_words(shared, headings, rows)
    yield from (captions.meaning_of(displays[metric], names, headings, rows) for metric in metrics)
    references: dict[str, list[str]] = {}
    for one in shown:
        if one.reference and headings[_contest(one)] not in references.get(names.of(one.reference), ()):
            references.setdefault(names.of(one.reference), []).append(headings[_contest(one)])
    if records.limit.isna().all():
        yield AREA
    yield from (*dict.fromkeys(map(at_a_gap, shown)), HONEST, "Bold is the highest.")
    baselines = records.baseline.dropna().unique()
    if references and (records.limit.isna().all() or len(baselines) > 1):
        yield f"The reference is {captions.by_heading(references)}."
    yield captions.test_in_words(
        records[records.difference.notna()], names.of(baselines[0]) if len(baselines) == 1 else "the reference"
    )


def _notes(
    results: Results, shown: list[Frontiers], records: pd.DataFrame, headings: Mapping[Contest, str], names: Renaming
) -> Iterator[str]:
    if records.ci_low.notna().any():
        yield "± gives a 95% interval."
    found: dict[str, list[str]] = {}
    for one in shown:
        for note in [*notes_on(one, with_area=records.limit.isna().all()), *caveats_of(results, one, names.of)]:
            found.setdefault(str(note), []).append(headings[_contest(one)])
    yield from captions.placed_notes(found, len(headings))
