"""What `run` and `show` print: the leaderboards, then published values and failures."""

import json
import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fairbench.report import text
from fairbench.report.group_tables import rate_tables
from fairbench.report.leaderboards import leaderboard_tables
from fairbench.report.table import Entry, Table
from fairbench.results.folder import Results
from fairbench.stats.group_rates import group_rates
from fairbench.stats.published import DIFFERS, INCONCLUSIVE, published
from fairbench.stats.standing import by_first_attribute
from fairbench.status import Status

_INCONCLUSIVE = (
    "inconclusive: our runs cannot tell this figure from the paper's for another method, or noise may explain the "
    "difference, or some runs are missing."
)


def overview(results: Results) -> list[Table]:
    return [
        *leaderboard_tables(results).values(),
        *_many_groups(results),
        *tuning_tables(results),
        *published_tables(results),
        *trouble_tables(results),
        *_merging(results),
    ]


def _many_groups(results: Results) -> Iterator[Table]:
    """Each group's share, where a task's gap is between more than two."""
    first = by_first_attribute(results.groups).groupby("dataset")
    many = first.group.nunique().gt(2) & ~first.privileged.any()
    if many.any():
        rates = group_rates(results)
        is_shown = rates.attribute == rates.dataset.map(first.attribute.first()[many])
        yield from rate_tables(rates[is_shown], ["granted"])


def tuning_tables(results: Results) -> Iterator[Table]:
    note = "Each run chose on a validation split of its own training rows."
    for (dataset, protocol), cells in results.cells.dropna(subset="tuned").groupby(["dataset", "protocol"], sort=False):
        body = []
        for method, runs in cells.groupby("method", sort=False):
            times = runs.tuned.value_counts()
            chosen = (text.settings(json.loads(one)) + (f" ({n} runs)" if n > 1 else "") for one, n in times.items())
            budget = int(runs.trials.max())
            body.append([Entry(method), Entry(f"{budget:,}", budget), Entry(text.few(chosen, 5, "; "))])
        notes = [note]
        if len({row[1].value for row in body}) > 1:
            notes.append("The budgets differ, which favours the larger.")
        yield Table(
            f"{dataset} · {protocol} · tuning", ["method", "settings tried", "chosen"], body, notes, together=[2]
        )


def _merging(results: Results) -> Iterator[Table]:
    if notes := results.record.get("notes"):
        yield Table("Differences between the merged folders", [], [], [f"{note}." for note in notes])


def published_tables(results: Results) -> Iterator[Table]:
    if not results.record["published"]:
        return
    for (dataset, protocol), rows in published(results).groupby(["dataset", "protocol"], sort=False):
        methods, headings = list(rows.method.unique()), ["method"]
        body = [[Entry(method)] for method in methods]
        for metric, of_metric in rows.groupby("metric", sort=False):
            is_signed = results.metrics[metric].gap == "signed"
            headings += [f"{text.words(metric)} published", "ours, signed" if is_signed else "ours", "verdict"]
            decimals = text.decimals_for(of_metric.value.abs().max())
            ours = 3 if results.metrics[metric].timed else max(decimals, 1)
            found = {row.method: row for row in of_metric.itertuples()}
            for method, line in zip(methods, body, strict=True):
                row = found.get(method)
                line += [Entry("")] * 3 if row is None else _published_entries(row, decimals, ours)
        together = [column for column in range(len(headings)) if column % 3 != 1]
        sources = "; ".join(rows.source.unique())
        notes = [_INCONCLUSIVE] if (rows.verdict == INCONCLUSIVE).any() else []
        if "ours, signed" in headings:
            notes.append("A signed gap is the privileged group's rate minus that of the rest.")
        yield Table(f"{dataset} · {protocol} · beside published values", headings, body, notes, sources, together[1:])


def _published_entries(row: Any, decimals: int, ours: int) -> list[Entry]:
    stated = Entry(
        text.number(row.value, decimals),
        row.value,
        "" if math.isnan(row.sd) else text.number(row.sd, decimals),
    )
    return [
        stated,
        Entry(text.number(row.mean, ours), row.mean),
        Entry(row.verdict, bold=row.verdict == DIFFERS),
    ]


def trouble_tables(results: Results, is_for_sharing: bool = False) -> Iterator[Table]:
    """List every cell that did not finish and every metric that raised, by cause. What is shared names no folder."""
    folder = Path() if is_for_sharing else results.folder
    if (results.cells.status == Status.OK).all() and not results.failed:
        return
    unfinished = results.cells[results.cells.status != Status.OK]
    broken = results.scores[results.scores.failed]
    broken = broken.assign(
        status=Status.ERROR.value, message=broken.metric + ": " + broken.note, log=None
    ).drop_duplicates(["cell", "message"])
    trouble = pd.concat([unfinished, broken])
    notes = []
    for (status, message), cells in trouble.groupby(["status", "message"], sort=False):
        where = "; ".join(text.few(cells[key]) for key in ("method", "dataset", "protocol"))
        logs = cells.log.dropna()
        see = f" See {folder / logs.iloc[0]}" if len(logs) else ""
        cause = textwrap.shorten(message, 600).rstrip(".") + "."
        notes.append(f"{status}, {text.counted(len(cells), 'cell')} ({where}): {cause}{see}")
    yield Table("Cells without a result", [], [], notes)
