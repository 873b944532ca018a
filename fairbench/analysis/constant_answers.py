"""The performance metric of a dataset (accuracy, or R² for a number), and how well a constant prediction does on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairbench.core import defaults
from fairbench.core.status import Status
from fairbench.counts import Array
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.scoring import jackknife

SMALLEST_SHOWN = 0.0005  # of a difference, at three decimals
NEEDED_METRICS = f"a gap, and the metric {defaults.PERFORMANCE} or, for a number, {defaults.PERFORMANCE_OF['number']}"


def performance_of(results: Results, dataset: str) -> str:
    """Name the metric: accuracy, or R² for a number."""
    return defaults.PERFORMANCE_OF[results.target_of(dataset).kind]


def usual_gap_of(results: Results, dataset: str) -> str:
    return defaults.GAP_OF[results.target_of(dataset).kind]


class ConstantAnswer:
    """The best constant answer on some runs: their commonest label, or the mean of a number."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._labels = {cell: counts.confusion.sum(axis=1) for (cell, _), counts in counts_by_cell(results).items()}

    def over_all(self, runs: Sequence[Any]) -> float:
        """Return its accuracy, or its R² of 0, over all the test rows of these rows of the cells table."""
        by_label = np.sum([self._labels[run.cell] for run in runs], axis=0)
        return 0.0 if self._is_a_number(runs) else float(by_label.max() / by_label.sum())

    def by_run(self, runs: Sequence[Any]) -> Array:
        """Return the constant answer's accuracy (or R²) in each run, as an array with one row for each run.

        Column 0 is the value on all the run's test rows. Column `1 + b` is the value with jackknife block `b` left out.
        """
        by_label = np.array([self._labels[run.cell] for run in runs])
        shares = by_label / by_label.sum(axis=1, keepdims=True)
        commonest = shares.mean(axis=0).argmax()
        found = np.repeat(shares[:, [commonest]], 1 + jackknife.BLOCKS, axis=1)
        for row, run in zip(found, runs, strict=True):
            # Only a binary target has these blocks stored, and not in earlier formats.
            if (favourable := jackknife.from_texts([run.label_jackknife])) is not None:
                row[1:] = np.where(np.isnan(favourable), row[0], favourable if commonest else 1 - favourable)
        return np.zeros_like(found) if self._is_a_number(runs) else found

    def _is_a_number(self, runs: Sequence[Any]) -> bool:
        return self._results.target_of(runs[0].dataset).kind == "number"


def below_a_constant(results: Results) -> set[tuple[str, str, str]]:
    """Find the methods that a constant answer beats on their own runs, as (dataset, protocol, method)."""
    constant, keys = ConstantAnswer(results), ["dataset", "protocol", "method"]
    runs: dict[tuple[str, str, str], list[Any]] = {}
    for run in results.cells[results.cells.status == Status.OK][["cell", *keys]].itertuples():
        runs.setdefault((run.dataset, run.protocol, run.method), []).append(run)
    return {
        key
        for row in results.leaderboard[results.leaderboard.metric.isin(defaults.PERFORMANCE_OF.values())].itertuples()
        if (key := (row.dataset, row.protocol, row.method)) in runs
        and row.mean < constant.over_all(runs[key]) - SMALLEST_SHOWN
    }
