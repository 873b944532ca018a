"""A paper's main table: methods as rows, and datasets by metrics as columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fairbench.analysis.baselines import default_baseline
from fairbench.analysis.comparison import paired_tests
from fairbench.analysis.eligibility import by_first_attribute
from fairbench.analysis.leaderboard import KEYS, on_shared_runs
from fairbench.analysis.narrowing import Names, chosen, method_labels, narrowed, only_cells
from fairbench.core.errors import InputError, listing
from fairbench.report.tables.across_tasks import headline_metrics
from fairbench.report.tables.captions import (
    Renaming,
    headings_of,
    meaning_of,
    placed_notes,
    runs_in_words,
    test_in_words,
)
from fairbench.report.tables.contests import Contest
from fairbench.report.tables.footnotes import caveats
from fairbench.report.tables.marks import key_to, method_marks, united
from fairbench.report.tables.metric_column import metric_column
from fairbench.report.tables.significance import significance_marks
from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.report.words.metrics import metric_displays
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST


@dataclass(frozen=True)
class Choice:
    """The options of the main table. `fairbench.table` explains each."""

    methods: Names = None
    datasets: Names = None
    metrics: Names = None
    protocols: Names = None
    attributes: Names = None
    baseline: str | None = None
    decimals: int | None = None


@dataclass(frozen=True)
class MainTable:
    datasets: list[str]
    metrics: list[str]
    """The headings under each dataset."""
    rows: list[list[Entry]]
    caption: str
    notes: list[str]
    label: str
    spread_name: str = "sd"

    def flat(self) -> Table:
        headings = [f"{dataset}: {metric}" for dataset in self.datasets for metric in self.metrics]
        together = [at + 1 for at in range(len(headings)) if at % len(self.metrics)]
        table = Table("Main table", ["method", *headings], self.rows, self.notes, self.caption, together)
        return replace(table, spread_name=self.spread_name)


def main_table(whole: Results, choice: Choice, rename: Mapping[str, str]) -> MainTable:
    cells = whole.cells
    chosen("name to rename", rename, [*cells.method, *cells.dataset, *cells.protocol, *whole.metrics])
    results = under_protocols(narrowed(whole, choice.methods, choice.datasets, choice.baseline), choice.protocols)
    contests, metrics = contests_of(results, choice), _metrics(results, choice.metrics)
    _require_a_metric_for_each(results, contests, metrics)
    baseline = choice.baseline or _common_baseline(results, contests)
    listed = [name for name in method_labels(whole, choice.methods) if name in set(results.cells.method)]
    methods = listed if baseline is None or baseline in listed else [baseline, *listed]
    names = Renaming(rename)
    names.require_distinct(methods)

    shared, shown, tests = on_shared_runs(results), metric_displays(whole), _tests(results, contests, metrics, baseline)
    board = {tuple(row[:5]): row for row in shared.leaderboard.astype(object).itertuples(index=False)}
    marks, flaws = significance_marks(tests) if len(tests) else {}, method_marks(shared)
    columns = [
        [
            Entry(names.of(method), mark=united(flaws.get((*one[:2], method), "") for one in contests))
            for method in methods
        ]
    ]
    for dataset, protocol, attribute in contests:
        for metric in metrics:
            rows = [board.get((dataset, protocol, method, attribute, metric)) for method in methods]
            own_marks = [_mark_of(marks, (dataset, protocol, attribute), method, metric) for method in methods]
            own_flaws = [flaws.get((dataset, protocol, method), "") for method in methods]
            columns.append(metric_column(shown[metric], rows, own_marks, own_flaws, choice.decimals))

    headings = headings_of(contests, names)
    used = [row for key, row in board.items() if (*key[:2], key[3]) in headings and key[4] in metrics]
    caption = [
        runs_in_words(shared, headings, used),
        *(meaning_of(shown[metric], names, headings, used) for metric in metrics),
    ]
    caption += ["Bold is the best mean.", test_in_words(tests, baseline and names.of(baseline))]
    notes = list(_notes(results, headings, columns, used, names))
    notes += [note for metric in metrics for note in shown[metric].notes]
    protocol_names = dict.fromkeys(protocol.partition("(")[0] for _, protocol, _ in contests)
    return MainTable(
        list(headings.values()),
        [f"{names.of_metric(shown[metric])} {shown[metric].arrow}".strip() for metric in metrics],
        [list(row) for row in zip(*columns, strict=True)],
        " ".join(filter(None, caption)),
        notes,
        "tab:" + text.slug(" ".join([whole.record["name"], *protocol_names])),
    )


def under_protocols(results: Results, protocols: Names) -> Results:
    if not protocols:
        return results
    cells = results.cells
    return only_cells(results, cells.cell[cells.protocol.isin(chosen("protocol", protocols, cells.protocol))])


def contests_of(results: Results, choice: Choice) -> list[Contest]:
    board = results.leaderboard
    if board.empty:
        raise InputError("no cell has finished, so there is no table; `fairbench show` gives the causes")
    if choice.attributes:
        board = board[board.attribute.isin(chosen("attribute", choice.attributes, board.attribute))]
    else:
        board = by_first_attribute(board)
    found = list(board[CONTEST].drop_duplicates().itertuples(index=False, name=None))
    order = chosen("dataset with results", choice.datasets, list(board.dataset))
    return sorted(found, key=lambda contest: order.index(contest[0]))


def _metrics(results: Results, given: Names) -> list[str]:
    return chosen("metric", given, list(results.leaderboard.metric)) if given else headline_metrics(results)


def _common_baseline(results: Results, contests: list[Contest]) -> str | None:
    """Return the default baseline of the first dataset and protocol, if it also ran on all the others."""
    baseline, cells = default_baseline(results, *contests[0][:2]), results.cells
    ran = set(cells[cells.method == baseline][KEYS[:2]].itertuples(index=False, name=None))
    return baseline if all(contest[:2] in ran for contest in contests) else None


def _tests(results: Results, contests: list[Contest], metrics: list[str], baseline: str | None) -> pd.DataFrame:
    """Run the tests against the baseline, and keep only those of the table's own entries."""
    ranked = [name for name in metrics if results.metrics[name].ideal is not None and not results.metrics[name].timed]
    if baseline is None or not ranked:
        return pd.DataFrame()
    board = results.leaderboard
    is_shown = pd.MultiIndex.from_frame(board[CONTEST]).isin(contests)
    return paired_tests(replace(results, leaderboard=board[is_shown]), baseline, ranked, corrected=True)


def _mark_of(marks: Mapping[tuple[str, ...], str], contest: Contest, method: str, metric: str) -> str:
    """Look up an entry's mark. A metric that ignores the groups is tested under only one of the attributes."""
    elsewhere = (mark for key, mark in marks.items() if (*key[:2], *key[3:]) == (*contest[:2], method, metric))
    return marks[*contest, method, metric] if (*contest, method, metric) in marks else next(elsewhere, "")


def _require_a_metric_for_each(results: Results, contests: list[Contest], metrics: list[str]) -> None:
    """Refuse a table in which a dataset's kind of target takes none of the metrics."""
    for dataset, _, _ in contests:
        target = results.target_of(dataset)
        if not any(results.metrics[metric].takes(target.kind) for metric in metrics):
            raise InputError(
                f"{dataset} has {target.in_words} as its target, so it has no {listing(metrics)}; "
                "make one table for each kind of target, with --dataset"
            )


def _notes(
    results: Results, headings: Mapping[Contest, str], columns: list[list[Entry]], rows: Sequence[Any], names: Renaming
) -> Iterator[str]:
    if any(entry.spread for column in columns for entry in column):
        yield "± is the standard deviation over runs."
    yield from map(str, key_to(entry.mark for entry in columns[0]))
    if any(entry.text == text.MISSING for column in columns[1:] for entry in column):
        yield f"{text.MISSING} no result: it did not run, failed, or the metric is undefined."
    found: dict[str, list[str]] = {}
    of_contests = caveats(results, name=names.of)
    for contest, heading in headings.items():
        own = [row for row in rows if (row.dataset, row.protocol, row.attribute) == contest]
        said = [
            f"{names.of(row.method)} gave the same answers as {names.of(row.same_as)}." for row in _with("same_as", own)
        ]
        said += [
            f"{names.of(row.method)} has a worse group within the rest ({row.worst_of_rest})."
            for row in _with("worst_of_rest", own)
        ]
        farthest = list(dict.fromkeys(row.gap_to for row in _with("gap_to", own) if not row.constant))
        said += [f"The gaps are widest to {' or '.join(farthest)}."] if farthest else []
        said += [f"Among the groups, {row.small_groups}." for row in _with("small_groups", own)[:1]]
        for note in dict.fromkeys([*map(str, of_contests[contest[:2]]), *said]):
            found.setdefault(note, []).append(heading)
    yield from placed_notes(found, len(headings))


def _with(column: str, rows: Sequence[Any]) -> list[Any]:
    return [row for row in rows if isinstance(getattr(row, column), str)]
