"""The data for the page's interactive parts: its findings, the methods within a gap, and how two methods compare."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from fairbench.analysis.comparison import Pairing
from fairbench.analysis.constant_answers import below_a_constant
from fairbench.analysis.runs import runs_by_method
from fairbench.report.page.sections import Contents
from fairbench.report.tables.across_tasks import Summary, headline_metrics
from fairbench.report.tables.contests import Contest, title_of
from fairbench.report.tables.metric_column import metric_column
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST

MOST_METHODS_PAIRED = 40
"""On a task with more, each is tested against the baseline alone."""


def page_data(contents: Contents) -> dict[str, Any]:
    """Build the data for the page's script. A method is keyed by its index in `methods`, and a test by two indices."""
    results, shown = contents.results, contents.figures.metric_displays
    places = {method: at for at, method in enumerate(contents.methods)}
    tasks = _tasks(contents, places)
    for row, other in _tests(contents):
        if tested := tasks.get((row["dataset"], row["protocol"], row["attribute"])):
            figures = [row.get("distance_difference"), row.get("p_value"), row["note"]]
            tested["metrics"][row["metric"]]["tests"][f"{places[row['method']]} {places[other]}"] = figures
    first, second = _opening_pair(contents)
    gap = _by_role(results, headline_metrics(results))["gap"]
    return {
        "methods": contents.methods,
        "metrics": {
            name: {"name": text.words(name), "heading": display.heading, "definition": display.definition}
            for name, display in shown.items()
        },
        "gaps": [name for name, display in shown.items() if display.declared.gap],
        "tasks": list(tasks.values()),
        "families": [_family(results, summary, list(tasks), places) for summary in contents.summaries],
        "opening": {"first": first, "second": second, "gap": gap or "", "limit": f"{contents.gap:g}"},
    }


def _tasks(contents: Contents, places: dict[str, int]) -> dict[Contest, dict[str, Any]]:
    shared, tasks = contents.figures.shared, {}
    below = below_a_constant(shared)
    for contest, of_contest in shared.leaderboard.groupby(CONTEST, sort=False):
        metrics = {}
        for metric, rows in of_contest.groupby("metric", sort=False):
            own = list(rows.astype(object).itertuples(index=False))
            unmarked = [""] * len(own)
            entries = metric_column(contents.figures.metric_displays[metric], own, unmarked, unmarked)
            values = {
                places[row.method]: {"text": entry.text, "value": entry.value, "says": entry.hint}
                | {"distance": row.distance, "high": row.distance_high, "complete": row.complete}
                | {"constant": row.constant > 0, "below_constant": (*contest[:2], row.method) in below}
                for row, entry in zip(own, entries, strict=True)
                if row.n
            }
            metrics[metric] = {"values": values, "tests": {}}
        names = dict(zip(CONTEST, contest, strict=True)) | {"title": title_of(contest)}
        tasks[contest] = names | _by_role(shared, headline_metrics(shared, metrics)) | {"metrics": metrics}
    return tasks


def _by_role(results: Results, metrics: list[str]) -> dict[str, str | None]:
    found = {"gap" if results.metrics[name].gap else "performance": name for name in metrics}
    return {role: found.get(role) for role in ("performance", "gap")}


def _family(results: Results, summary: Summary, contests: list[Contest], places: dict[str, int]) -> dict[str, Any]:
    """Describe a summary's tasks, each by its first attribute."""
    tasks = [contest[:2] for contest in contests]
    return _by_role(results, summary.metrics) | {
        "tasks": [tasks.index(task) for task in summary.family.tasks],
        "reads_group": {places[method]: reads for method, reads in summary.reads_group.items()},
    }


def _opening_pair(contents: Contents) -> list[str]:
    """Choose the two methods that the page compares at first: the first task's fairest, and that task's baseline."""
    board, baseline = contents.results.leaderboard, next(iter(contents.baselines.values()), None)
    if baseline is None:
        return [contents.methods[-1], contents.methods[0]]
    rows = board[(board.dataset == board.dataset[0]) & (board.protocol == board.protocol[0])]
    rows = rows[rows.metric.isin(headline_metrics(contents.results, rows.metric)[-1:]) & (rows.method != baseline)]
    return [next(iter(rows.sort_values("rank", kind="stable").method), baseline), baseline]


def _tests(contents: Contents) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each paired test, with the method that it is against."""
    for task, runs in runs_by_method(contents.results.cells).items():
        for ours, theirs in combinations(runs, 2):
            if len(runs) <= MOST_METHODS_PAIRED or contents.baselines.get(task) in (ours, theirs):
                yield from ((row, theirs) for row in contents.tester.rows(Pairing.of(runs[ours], runs[theirs])))
