"""The data for the page's interactive parts: which methods are within a gap, and how two methods compare."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from fairbench.analysis.comparison import Pairing
from fairbench.analysis.runs import runs_by_method
from fairbench.report.page.sections import Contents
from fairbench.report.tables.across_tasks import headline_metrics
from fairbench.report.tables.leaderboards import metric_column, title_of

MOST_METHODS_PAIRED = 40
"""On a task with more, each is tested against the baseline alone."""


def page_data(contents: Contents) -> dict[str, Any]:
    """Build the data for the page's script. A method is keyed by its index in `methods`, and a test by two indices."""
    results, shown = contents.results, contents.figures.metric_displays
    places = {method: at for at, method in enumerate(contents.methods)}
    tasks: dict[tuple[str, ...], dict[str, Any]] = {}
    keys = ["dataset", "protocol", "attribute", "metric"]
    for (*contest, metric), rows in contents.figures.shared.leaderboard.groupby(keys, sort=False):
        own = list(rows.astype(object).itertuples(index=False))
        entries = metric_column(shown[metric], own, [""] * len(own))
        values = {
            places[row.method]: {"text": entry.text, "says": entry.hint, "distance": row.distance}
            | {"high": row.distance_high, "constant": row.constant > 0, "complete": row.complete}
            for row, entry in zip(own, entries, strict=True)
            if row.n
        }
        task = tasks.setdefault(tuple(contest), {"title": title_of(tuple(contest)), "metrics": {}})
        task["metrics"][metric] = {"values": values, "tests": {}}
    for row, other in _tests(contents):
        if tested := tasks.get((row["dataset"], row["protocol"], row["attribute"])):
            tests = tested["metrics"][row["metric"]]["tests"]
            figures = [row.get("distance_difference"), row.get("p_value"), row["note"]]
            tests[f"{places[row['method']]} {places[other]}"] = figures
    metrics = {
        name: {"heading": display.heading, "definition": display.definition, "gap": bool(display.declared.gap)}
        for name, display in shown.items()
    }
    found = {"methods": contents.methods, "metrics": metrics, "headline": headline_metrics(results)}
    return found | {"tasks": list(tasks.values()), "opening": [places[method] for method in _opening_pair(contents)]}


def _opening_pair(contents: Contents) -> list[str]:
    """Choose the two methods that the page compares at first: the first task's fairest, and that task's baseline."""
    board, baseline = contents.results.leaderboard, next(iter(contents.baselines.values()), None)
    if baseline is None:
        return [contents.methods[-1], contents.methods[0]]
    rows = board[(board.dataset == board.dataset[0]) & (board.protocol == board.protocol[0])]
    rows = rows[rows.metric.isin(headline_metrics(contents.results)[-1:]) & (rows.method != baseline)]
    return [next(iter(rows.sort_values("rank", kind="stable").method), baseline), baseline]


def _tests(contents: Contents) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each paired test, with the method that it is against."""
    for task, runs in runs_by_method(contents.results.cells).items():
        for ours, theirs in combinations(runs, 2):
            if len(runs) <= MOST_METHODS_PAIRED or contents.baselines.get(task) in (ours, theirs):
                yield from ((row, theirs) for row in contents.tester.rows(Pairing.of(runs[ours], runs[theirs])))
