"""Statistics over repeated runs: how many of them are distinct, and how uncertain their mean is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.status import Kind
from fairbench.counts import Among, Array, Counts
from fairbench.scoring import jackknife
from fairbench.scoring.rates import ALPHA, contenders, newcombe

Runs = dict[tuple[int, int], Any]
"""One method's rows of the cells table, by seed and fold."""

MEANINGS = {
    "corrected t": "t with the Nadeau-Bengio correction for overlapping splits, and no surer than all the rows allow",
    "shuffles and rows": "t, over the shuffles of one stream and over its rows",
    "seeds and rows": "t, over the seeds and over the rows of one fixed test set",
    "order only": "t over shuffles, for what does not depend on the test rows; it holds for this data only",
    "seed only": "t over seeds on one split, for what does not depend on the test rows; it holds for this data only",
    "fresh data": "t over independently drawn datasets",
    "plain t": "the plain t, which finds far too much when runs share rows, as they do unless the data is drawn anew",
    "allowing for bias": "the metric's own limits for one test set, since more runs do not average its bias away",
    "Newcombe": "Newcombe's interval from one test set",
    "resampled counts": "resampled group counts of one test set",
    "resampled blocks": "the wider of resampled counts and a jackknife over blocks of rows in time order",
    "Newcombe and blocks": "the wider of Newcombe's interval and a jackknife over blocks of rows in time order",
}


@dataclass(frozen=True)
class Design:
    """How runs depend on each other. The variance of their mean is `factor` times the variance between them.

    That variance misses some of the sampling noise in which rows are in the data. Runs that `share_rows` show none of
    this noise, so one test set's variance is added. Stratified splits hide a part of it, so there the variance over all
    the rows is a lower bound: it is one test set's variance, times `test_share`.
    """

    name: str
    factor: float
    test_share: float = 0.0
    share_rows: bool = False

    @classmethod
    def of(cls, runs: Sequence[Any], depends_on_rows: bool = True) -> "Design":
        """Work out how some runs, given as rows of the cells table, depend on each other."""
        n, datasets = len(runs), {run.data for run in runs}
        if len(datasets) == n:
            return cls("fresh data", 1 / n, 1 / n)
        if len({(run.data, run.split) for run in runs}) == 1:
            return cls("seeds and rows", 1 / n, 1, True) if depends_on_rows else cls("seed only", 1 / n)
        if runs[0].kind == Kind.ROW_STREAM:
            return cls("shuffles and rows", 1 / n, 1, True) if depends_on_rows else cls("order only", 1 / n)
        # Nadeau and Bengio (2003). Splits of different draws of the data do not overlap.
        tested, trained = sum(run.n_test for run in runs), sum(map(_rows_not_tested, runs))
        return cls("corrected t", 1 / n + tested / trained / len(datasets), tested / (tested + trained) / len(datasets))

    def margin(self, values: Array, of_one_test_set: Any = 0.0, alpha: float = ALPHA) -> Array:
        """Return the half-width of the interval for the mean over the first axis, given that for one test set."""
        from scipy.special import stdtrit  # slow to import, and printing stored results does not need it

        of_runs = stdtrit(len(values) - 1, 1 - alpha / 2) * np.sqrt(self.factor * values.var(axis=0, ddof=1))
        of_rows = math.sqrt(self.test_share) * np.asarray(of_one_test_set)
        return np.asarray(np.hypot(of_runs, of_rows) if self.share_rows else np.fmax(of_runs, of_rows))

    def p_value(self, values: Array, without_blocks: Array | None) -> float:
        """Return the two-sided p-value for a mean of zero, or NaN if it needs jackknife values that are missing."""
        mean, of_runs, n = abs(values.mean()), self.factor * values.var(ddof=1), len(values)
        if not self.share_rows:
            p_value = t_test(mean, of_runs, n - 1)
            if without_blocks is None or self.name != "corrected t":
                return p_value
            of_rows = self.test_share * np.fmax(jackknife.variance(without_blocks), 0).mean()  # with NaN as 0
            return max(p_value, t_test(mean, of_rows, jackknife.BLOCKS - 1))
        if without_blocks is None or np.isnan(without_blocks).any():
            return math.nan
        of_rows = float(jackknife.variance(without_blocks.mean(axis=0)))
        variance = of_runs + of_rows
        # Welch and Satterthwaite's degrees of freedom.
        share = of_runs / variance if variance else 1.0
        return t_test(mean, variance, 1 / (share**2 / (n - 1) + (1 - share) ** 2 / (jackknife.BLOCKS - 1)))


def _rows_not_tested(run: Any) -> int:
    """Count the rows that a run could train on. They set how far test sets overlap, even if `train_size` took fewer."""
    return int(run.n_train if pd.isna(run.n_available) else run.n_available)


def t_test(mean: float, variance: float, degrees_of_freedom: float) -> float:
    """Return the two-sided p-value for a mean of zero, given the variance of the mean."""
    from scipy.special import stdtr

    if abs(mean) < 1e-12:
        return 1.0
    return float(2 * stdtr(degrees_of_freedom, -abs(mean) / math.sqrt(variance))) if variance else 0.0


def distinct(runs: Sequence[Sequence[Any]]) -> list[int]:
    """Return the positions of the runs (or pairs of runs) that are not repeats. Runs are rows of the cells table.

    Seeds that gave the same rows in the same order count once if they all gave the same predictions too. If any
    differs, the method is random, and each of them is a draw.
    """
    same_rows: dict[tuple[str, str], list[int]] = {}
    for at, (run, *_) in enumerate(runs):
        same_rows.setdefault((run.data, run.split), []).append(at)
    kept = []
    for positions in same_rows.values():
        is_random = len({tuple(run.predictions for run in runs[at]) for at in positions}) > 1
        kept += positions if is_random else positions[:1]
    return sorted(kept)


def runs_by_method(cells: pd.DataFrame) -> dict[tuple[str, str], dict[str, Runs]]:
    """Group the rows of the cells table by dataset and protocol, then by method, then by seed and fold."""
    found: dict[tuple[str, str], dict[str, Runs]] = {}
    for run in cells.astype(object).itertuples(index=False):
        found.setdefault((run.dataset, run.protocol), {}).setdefault(run.method, {})[run.seed, run.fold] = run
    return found


def stacked(runs: Sequence[Counts]) -> Counts:
    """Stack several runs' counts along a leading axis, over every group that any of them has."""
    names = dict.fromkeys(name for counts in runs for name in counts.groups)
    places = {name: at for at, name in enumerate(names)}
    table = np.zeros((len(runs), len(names), 2, 2))
    for at, counts in enumerate(runs):
        table[at, [places[name] for name in counts.groups]] = counts.table
    return Counts(table, tuple(names), runs[0].privileged)


def surest_gap(runs: Counts, among: Sequence[Among], design: Design) -> float:
    """Return the lower confidence limit of an unsigned gap: 0 unless a signed difference inside it is significant.

    A mean of absolute values is above zero even for a fair method, so its own interval would never hold 0.
    The counts are in effective rows.
    """
    sides, surest = runs.sides(), 0.0
    for granted, total in map(sides.trials, among):
        always_there = (total > 0).all(axis=0)
        if always_there.sum() < 2:
            continue
        granted, total = granted[:, always_there], total[:, always_there]
        alpha = ALPHA / len(among) / math.comb(total.shape[1], 2)
        kept = contenders(granted.mean(axis=0), total.mean(axis=0), alpha)
        rates, rows = (granted / total)[:, kept], total.mean(axis=0)[kept]
        differences = rates[:, :, None] - rates[:, None, :]
        mean, (low, _) = differences.mean(axis=0), newcombe(rates.mean(axis=0) * rows, rows, alpha)
        surest = max(surest, float(np.max(mean - design.margin(differences, mean - low, alpha))))
    return surest
