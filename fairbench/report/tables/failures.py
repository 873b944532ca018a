"""The cells that have no result, and why."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fairbench.core.status import Status
from fairbench.report.tables.table import Table
from fairbench.report.words import text
from fairbench.results.folder import Results

MOST_SKIPS_NAMED = 3
_METHOD = ["method", "dataset", "protocol"]


def failure_tables(results: Results, is_for_sharing: bool = False, details: bool = True) -> Iterator[Table]:
    """List every cell that did not finish and every metric that raised, by cause.

    With `is_for_sharing`, the paths of logs leave out the results folder. Without `details`, a long list of skipped
    cells is cut short. A list of failed ones never is.
    """
    folder = Path() if is_for_sharing else results.folder
    if (results.cells.status == Status.OK).all() and not results.failed:
        return
    unfinished = results.cells[results.cells.status != Status.OK]
    broken = results.scores[results.scores.failed]
    broken = broken.assign(
        status=Status.ERROR.value, message=broken.metric + ": " + broken.note, log=None
    ).drop_duplicates(["cell", "message"])
    planned = results.cells.groupby(_METHOD).fold.agg(["size", "nunique"])
    notes = []
    for (status, message), cells in pd.concat([unfinished, broken]).groupby(["status", "message"], sort=False):
        places = _places(cells, planned)
        most = MOST_SKIPS_NAMED if status == Status.SKIPPED and not details else len(places)
        logs = cells.log.dropna()
        see = f" See {folder / logs.iloc[0]}" if len(logs) else ""
        cause = textwrap.shorten(message, 600).rstrip(".") + "."
        notes.append(f"{status}, {text.counted(len(cells), 'cell')} ({text.few(places, most, '; ')}): {cause}{see}")
    yield Table("Cells without a result", [], [], notes)


def _places(cells: pd.DataFrame, planned: pd.DataFrame) -> list[str]:
    """Name the cells, as in "faht and cart on adult, under holdout, in every run"."""
    datasets: dict[tuple[str, str, str], list[str]] = {}
    for (method, dataset, protocol), own in cells.groupby(_METHOD, sort=False):
        n_runs, n_folds = planned.loc[method, dataset, protocol]
        runs = "in every run" if len(own) == n_runs else f"for {_runs_in_words(own, n_folds)}"
        datasets.setdefault((method, protocol, runs), []).append(dataset)
    methods: dict[str, list[str]] = {}
    for (method, protocol, runs), names in datasets.items():
        methods.setdefault(f"on {text.joined(names)}, under {protocol}, {runs}", []).append(method)
    return [f"{text.joined(names)} {where}" for where, names in methods.items()]


def _runs_in_words(cells: pd.DataFrame, n_folds: int) -> str:
    return text.joined(
        f"seed {seed}" + ("" if len(own) == n_folds else f" (fold {text.joined(map(str, sorted(own.fold)))})")
        for seed, own in cells.groupby("seed")
    )
