"""The summary across datasets, with which the report opens. A "task" is a dataset under one protocol."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from fairbench.analysis.eligibility import by_first_attribute
from fairbench.core import defaults
from fairbench.core.status import FAILURES, Status
from fairbench.report.tables.leaderboards import MARKS, method_marks
from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.report.words.metrics import MetricDisplay
from fairbench.results.folder import Results

TASK = ["dataset", "protocol"]
_KINDS = {"batch": "in a batch", "row-stream": "on streams of rows", "feature-stream": "on streams of features"}


@dataclass(frozen=True)
class Summary:
    findings: list[str]
    table: Table


class _Family(NamedTuple):
    """Tasks of one kind of protocol that share most of their methods, with those methods."""

    kind: str
    tasks: list[tuple[str, str]]
    methods: list[str]

    def shares_most_of(self, methods: list[str]) -> bool:
        return 2 * len({*self.methods} & {*methods}) > len({*self.methods, *methods})


def headline_metrics(results: Results) -> list[str]:
    """Choose accuracy and the default gap. If either was not scored, take the first metric of its kind instead."""
    scored = list(results.leaderboard.metric.unique())
    gaps = [name for name in scored if results.metrics[name].gap]
    others = [name for name in scored if name not in gaps]
    kinds = ((defaults.PERFORMANCE_OF, others), (defaults.GAP_OF, gaps))
    return [next((one for one in usual.values() if one in names), names[0]) for usual, names in kinds if names]


def summaries(results: Results, shown: Mapping[str, MetricDisplay], limit: float) -> Iterator[Summary]:
    """Yield a summary of each family of tasks. `results` must hold only the runs that the methods share."""
    board = by_first_attribute(results.leaderboard)
    marks = method_marks(results.cells)
    for kind, tasks, methods in _families(results.cells):
        rows = board[pd.MultiIndex.from_frame(board[TASK]).isin(tasks)]
        scored = set(rows.metric)
        displays = [shown[name].among(rows.itertuples()) for name in headline_metrics(results) if name in scored]
        displays = [display for display in displays if display.declared.ideal is not None]
        if displays:
            flaws = {}
            for method in methods:
                found = "".join(marks.get((*task, method), "") for task in tasks)
                flaws[method] = "".join(mark for mark in MARKS if mark in found)
            yield _summary(_KINDS[kind], tasks, flaws, {r: _across(rows, r) for r in displays}, limit)


def _families(cells: pd.DataFrame) -> list[_Family]:
    families: list[_Family] = []
    tried = cells[cells.status.isin([Status.OK, *FAILURES])]
    for task, own in tried.groupby(TASK, sort=False):
        if not (own.status == Status.OK).any():
            continue
        kind, methods = own.kind.iloc[0], list(own.method.unique())
        alike = (family for family in families if family.kind == kind and family.shares_most_of(methods))
        if family := next(alike, None):
            family.tasks.append(task)
            family.methods.extend(method for method in methods if method not in family.methods)
        else:
            families.append(_Family(kind, [task], methods))
    return families


def _across(rows: pd.DataFrame, display: MetricDisplay) -> pd.DataFrame:
    """Compute each method's mean, worst distance and number of wins over the tasks.

    A method is left out if it lacks a value on a task where another method has one.
    """
    rows = rows[rows.metric == display.metric].dropna(subset="mean")
    rows = rows.assign(value=[display.of_row(row)[0] for row in rows.itertuples()], is_first=rows["rank"] == 1)
    rows = rows[rows.groupby("method").value.transform("size") == len(rows.drop_duplicates(TASK))]
    by_method = rows.groupby("method", sort=False)
    found = {"value": by_method.value.mean(), "distance": by_method.distance.mean(), "worst": by_method.distance.max()}
    is_sound = by_method.complete.all() & by_method.constant.max().eq(0) & by_method["rank"].count().gt(0)
    return pd.DataFrame(found | {"wins": by_method.is_first.sum(), "is_sound": is_sound})


def _summary(
    kind: str,
    tasks: list[tuple[str, str]],
    flaws: dict[str, str],
    across: dict[MetricDisplay, pd.DataFrame],
    limit: float,
) -> Summary:
    first = next(iter(across.values()))
    order = sorted(flaws, key=lambda method: (bool(flaws[method]), first.distance.get(method, math.inf)))
    headings, columns, findings = ["method"], [[Entry(method, mark=flaws[method]) for method in order]], []
    for display, figures in across.items():
        sound = figures.distance[figures.is_sound].round(12)
        best = list(sound.index[sound == sound.min()])
        decimals = text.decimals_for(figures.value.abs().max())
        values = [figures.value.get(method, math.nan) for method in order]
        headings.append(display.heading)
        columns.append([Entry(text.number(v, decimals), v, bold=m in best) for m, v in zip(order, values, strict=True)])
        if len(tasks) > 1:
            wins = [figures.wins.get(method, math.nan) for method in order]
            headings.append(f"first by {text.words(display.metric)}")
            columns.append([Entry(text.MISSING if math.isnan(n) else f"{n} of {len(tasks)}", float(n)) for n in wins])
        if best:
            value = text.number(figures.value[best[0]], decimals)
            findings.append(
                f"{text.few(best)} {'has' if len(best) == 1 else 'have'} the best {display.heading}: {value}."
            )
    findings += _within(across, limit, len(tasks))
    notes = [f"{mark} {meaning}." for mark, meaning in MARKS.items() if any(mark in marks for marks in flaws.values())]
    if any(entry.text == text.MISSING for column in columns[1:] for entry in column):
        notes.append(f"{text.MISSING} lacks a result on some task, so its mean could not be compared.")
    names = [dataset for dataset, _ in tasks]
    subtitle = f"The mean over {text.counted(len(tasks), 'task')}: {text.few(names, 12)}, under "
    subtitle += f"{text.few(protocol for _, protocol in tasks)}. Bold is the best mean; it may not be significantly so."
    body = [list(row) for row in zip(*columns, strict=True)]
    terms = [display.definition for display in across]
    title = f"{text.counted(len(flaws), 'method')} {kind}"
    return Summary(
        findings or ["No method is in good standing here."], Table(title, headings, body, notes, subtitle, terms=terms)
    )


def _within(across: dict[MetricDisplay, pd.DataFrame], limit: float, n_tasks: int) -> list[str]:
    if len(across) < 2:
        return []
    (performance, scores), (gap, gaps) = across.items()
    left = scores[scores.is_sound & scores.index.isin(gaps.index[gaps.is_sound & (gaps.worst <= limit)])]
    bound = f"{text.words(gap.metric)} within {limit:g} of its ideal" + (" on every task" if n_tasks > 1 else "")
    if left.empty:
        return [f"No method that tells rows apart and finished its runs keeps {bound}."]
    best = left.distance.idxmin()
    value = text.number(left.value[best], text.decimals_for(abs(left.value[best])))
    if len(left) == 1:
        return [f"Only {best} keeps {bound}; its {performance.heading} is {value}."]
    return [f"{len(left)} methods keep {bound}. Of these {best} leads: its {performance.heading} is {value}."]
