"""Saving a report's dozens of charts on every core."""

import gc
import sys
from collections.abc import Iterable, Iterator
from typing import cast

import joblib

from fairbench.report.figures.chart import Chart, Saved


def saved_in_turn(charts: Iterable[Chart], labels: list[str], most_workers: int) -> Iterator[Saved]:
    """Start on each chart as it is made, and return before they are done. `labels` are the methods'."""
    workers = 1 if _is_styled() else min(most_workers, joblib.cpu_count())
    collecting_seldom = {"initializer": gc.set_threshold, "initargs": (100_000,)}
    in_parallel = joblib.Parallel(workers, return_as="generator", pre_dispatch="all", batch_size=1, **collecting_seldom)
    return cast(Iterator[Saved], in_parallel(joblib.delayed(_saved)(chart, labels) for chart in charts))


def _is_styled() -> bool:
    """Whether a style or a font has been set in this process. A new one would not have it."""
    if (matplotlib := sys.modules.get("matplotlib")) is None:
        return False
    own, usual = dict.items(matplotlib.rcParams), dict(dict.items(matplotlib.rcParamsOrig))
    return any(usual.get(name) != value for name, value in own if not name.startswith(("backend", "interactive")))


def _saved(chart: Chart, labels: list[str]) -> Saved:
    from fairbench.report.figures.saving import saved  # slow to import, and only a process that draws needs it

    return saved(chart, labels)
