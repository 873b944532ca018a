"""Mixing, the baseline for any fair method: replacing a random share of predictions with the commoner label."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.constant_answers import performance_of
from fairbench.analysis.runs import Design, Runs, distinct, t_test
from fairbench.counts import Array
from fairbench.metrics.declaration import Declaration
from fairbench.results.folder import Results
from fairbench.scoring import jackknife
from fairbench.scoring.rates import ALPHA


def can_be_mixed(declared: Declaration) -> bool:
    """Tell whether mixing shrinks a metric in proportion, as it does a gap in rates, but not a ratio or a precision."""
    return declared.shrinks or (declared.compares_rates and not declared.is_ratio and "granted" not in declared.among)


def mixed_accuracy(gap: Any, full_gap: Any, full_accuracy: Any, constant_accuracy: float) -> Any:
    """Return the accuracy that is left when mixing shrinks a model's gap from `full_gap` to `gap`.

    Replacing a share of the predictions shrinks every gap in rates, and the lead in accuracy over a constant
    prediction, by that same share.
    """
    return constant_accuracy + _share_kept(gap, full_gap) * (full_accuracy - constant_accuracy)


def _share_kept(gap: Any, full_gap: Any) -> Any:
    return np.where(gap < full_gap, gap / np.maximum(full_gap, 1e-300), 1.0)


class MixingTest:
    """A test of whether a method is more accurate than mixing is at the same gap.

    A test is needed because mixing itself would come out ahead, by luck, half of the time.
    """

    def __init__(self, results: Results, cells: pd.DataFrame, attribute: str, gap: str, constant: float) -> None:
        self.metrics, self.constant_accuracy = (performance_of(results, cells.dataset.iloc[0]), gap), constant
        self._results, self._cells, self._attribute = results, cells, attribute

    @cached_property
    def scores(self) -> dict[tuple[str, str], Any]:
        """The rows of the scores table that have a value, by cell and metric."""
        scores = self._results.scores
        scores = scores[scores.cell.isin(self._cells.cell) & (scores.attribute == self._attribute)]
        scores = scores[scores.metric.isin(self.metrics)].dropna(subset="value")
        return {(score.cell, score.metric): score for score in scores.astype(object).itertuples()}

    @cached_property
    def runs(self) -> dict[str, Runs]:
        """By method, the runs that have both scores."""
        runs: dict[str, Runs] = {}
        for run in self._cells.astype(object).itertuples():
            if all((run.cell, metric) in self.scores for metric in self.metrics):
                runs.setdefault(run.method, {})[run.seed, run.fold] = run
        return runs

    def is_better(self, method: str, model: str) -> bool:
        ours, theirs = self.runs.get(method, {}), self.runs.get(model, {})
        pairs = [(ours[run], theirs[run]) for run in sorted(ours.keys() & theirs.keys())]
        pairs = [pairs[at] for at in distinct(pairs)]
        if not pairs:
            return False
        margins = self._margins(pairs)
        values, without_blocks = margins[:, 0], margins[:, 1:]
        if values.mean() <= 1e-12:
            return False
        if len(pairs) == 1:
            return t_test(values[0], float(jackknife.variance(without_blocks[0])), jackknife.BLOCKS - 1) < ALPHA
        return Design.of([run for run, _ in pairs]).p_value(values, without_blocks) < ALPHA

    def _margins(self, pairs: list[tuple[Any, Any]]) -> Array:
        """Return how far each run's accuracy lies above that of mixing, with the columns of `_values`.

        The accuracy of mixing is approximated as linear around the means.
        """
        (accuracy, gap), (full_accuracy, full_gap) = (
            [self._values(runs, metric) for metric in self.metrics] for runs in zip(*pairs, strict=True)
        )
        mean_gap, mean_full_gap = gap[:, 0].mean(), full_gap[:, 0].mean()
        kept = float(_share_kept(mean_gap, mean_full_gap))
        slope = (full_accuracy[:, 0].mean() - self.constant_accuracy) / mean_full_gap if kept < 1 else 0.0
        line = self.constant_accuracy + kept * (full_accuracy - self.constant_accuracy)
        return np.asarray(accuracy - line - slope * (gap - kept * full_gap))

    def _values(self, runs: tuple[Any, ...], metric: str) -> Array:
        """Return a row for each run: the metric's absolute value, then the same with each jackknife block left out."""
        scores = [self.scores[run.cell, metric] for run in runs]
        without_blocks = jackknife.from_texts(score.jackknife for score in scores)
        if without_blocks is None:
            without_blocks = np.full((len(runs), jackknife.BLOCKS), np.nan)
        return np.asarray(np.abs(np.column_stack([[score.value for score in scores], without_blocks])))
