"""The summary across datasets, with which the report opens. A "task" is a dataset under one protocol."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from fairbench.analysis.constant_answers import performance_of
from fairbench.analysis.eligibility import by_first_attribute
from fairbench.core import defaults
from fairbench.core.status import FAILURES, ReadsGroup, Status
from fairbench.report.tables.frontiers import estimates
from fairbench.report.tables.marks import EMPTY, key_to, method_marks, united
from fairbench.report.tables.table import Entry, Remark, Table
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay
from fairbench.results.folder import Results

TASK = ["dataset", "protocol"]
_KINDS = {"batch": "in a batch", "row-stream": "on streams of rows", "feature-stream": "on streams of features"}


@dataclass
class Family:
    """Tasks that can be averaged: they have one kind of protocol and of target, and share most of their methods."""

    kind: str
    performance: str
    tasks: list[tuple[str, str]]
    methods: list[str]

    def takes(self, other: "Family") -> bool:
        shares_most = 2 * len({*self.methods} & {*other.methods}) > len({*self.methods, *other.methods})
        return (self.kind, self.performance) == (other.kind, other.performance) and shares_most


@dataclass(frozen=True)
class Summary:
    family: Family
    metrics: list[str]
    reads_group: dict[str, str]
    """By method, the most that it reads the group on any of the tasks."""
    table: Table


def headline_metrics(results: Results, scored: Iterable[str] | None = None) -> list[str]:
    """Choose accuracy and the default gap. If either was not scored, take the first metric of its kind instead."""
    names = list(dict.fromkeys(results.leaderboard.metric if scored is None else scored))
    gaps = [name for name in names if results.metrics[name].gap]
    others = [name for name in names if name not in gaps]
    kinds = ((defaults.PERFORMANCE_OF, others), (defaults.GAP_OF, gaps))
    return [next((one for one in usual.values() if one in some), some[0]) for usual, some in kinds if some]


def summaries(results: Results, shown: Mapping[str, MetricDisplay]) -> Iterator[Summary]:
    """Yield a summary of each family of tasks. `results` must hold only the runs that the methods share."""
    board, marks = by_first_attribute(results.leaderboard), method_marks(results)
    for family in _families(results):
        rows, cells = (one[pd.MultiIndex.from_frame(one[TASK]).isin(family.tasks)] for one in (board, results.cells))
        metrics = [name for name in headline_metrics(results, rows.metric) if results.metrics[name].ideal is not None]
        if metrics:
            flaws = {one: united(marks.get((*task, one), "") for task in family.tasks) for one in family.methods}
            ways = cells.groupby("method").reads_group.agg(set)
            reads = {one: next((str(w) for w in reversed(ReadsGroup) if w in ways[one]), "") for one in family.methods}
            displays = [shown[name].among(rows.itertuples()) for name in metrics]
            yield Summary(family, metrics, reads, _table(family, rows, displays, flaws, reads))


def _families(results: Results) -> list[Family]:
    families: list[Family] = []
    tried = results.cells[results.cells.status.isin([Status.OK, *FAILURES])]
    for task, own in tried.groupby(TASK, sort=False):
        if not (own.status == Status.OK).any():
            continue
        new = Family(own.kind.iloc[0], performance_of(results, task[0]), [task], list(own.method.unique()))
        if family := next((one for one in families if one.takes(new)), None):
            family.tasks.append(task)
            family.methods = list(dict.fromkeys([*family.methods, *new.methods]))
        else:
            families.append(new)
    return families


def _means(rows: pd.DataFrame, display: MetricDisplay) -> pd.DataFrame:
    """Average each method's figure and its limits over the tasks. A method that lacks some task is left out."""
    rows = rows[rows.metric == display.metric].dropna(subset="mean")
    figures = pd.DataFrame(map(display.of_row, rows.itertuples()), rows.index, ["value", "sd", "low", "high"], float)
    by_method = figures.assign(distance=rows.distance).groupby(rows.method, sort=False)
    return by_method.mean().where(by_method.count() == len(rows.drop_duplicates(TASK)))


def _table(
    family: Family, rows: pd.DataFrame, displays: list[MetricDisplay], flaws: dict[str, str], reads: dict[str, str]
) -> Table:
    means = [_means(rows, display).reindex(family.methods) for display in displays]
    order = sorted(flaws, key=lambda method: (bool(flaws[method]), means[0].distance.fillna(math.inf)[method]))
    sound = [method for method in order if flaws[method] in ("", EMPTY)]
    columns = {"method": [Entry(method, mark=flaws[method]) for method in order]}
    for display, figures in zip(displays, means, strict=True):
        figures, distances = figures.loc[order], figures.distance[sound].round(12)
        entries = estimates(figures.value, figures.low, figures.high, text.decimals_for(figures.value.abs().max()))
        is_best = figures.index.isin(distances.index[distances == distances.min()])
        columns[display.heading] = [replace(one, bold=bool(best)) for one, best in zip(entries, is_best, strict=True)]
    columns["reads the group"] = [Entry(reads[method] or text.MISSING) for method in order]
    notes: list[str | Remark] = [
        "± gives a 95% interval for these tasks: the mean of their own. Bold is the best mean, perhaps by chance.",
        *key_to(flaws.values()),
    ]
    if any(figures.value.isna().any() for figures in means):
        notes.append(f"{text.MISSING} lacks a result on some task, so its mean could not be compared.")
    datasets, protocols = zip(*family.tasks, strict=True)
    return Table(
        f"{text.counted(len(flaws), 'method')} {_KINDS[family.kind]}",
        list(columns),
        [list(row) for row in zip(*columns.values(), strict=True)],
        notes,
        f"The mean over {text.counted(len(family.tasks), 'task')}: {text.few(datasets, 12)}, "
        f"under {text.few(protocols)}. Groups are by {text.joined(rows.attribute)}.",
        terms=[display.definition for display in displays],
        spread_name="margin",
    )
