"""Statistics over repeated runs: how many of them are distinct, and how uncertain their mean is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.notes.procedure import AcrossDomains, GivenSplit, HoldoutByTime
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import Kind
from fairbench.counts import Among, Array, Counts
from fairbench.scoring import jackknife
from fairbench.scoring.rates import ALPHA, contenders, newcombe

Runs = dict[tuple[int, int], Any]
"""One method's rows of the cells table, by seed and fold."""

MOST_RUNS_PAIRED = 100


@dataclass(frozen=True)
class Design:
    """How runs depend on each other. The variance of their mean is `factor` times the variance between them.

    The data is itself a sample of rows, and the variance between runs misses some of the noise that this causes.

    - Runs that are all tested on the same rows (`share_rows`) show none of it. One test set's variance is then added.
    - Stratified splits hide a part of it. The variance of a score over all the rows is then used as a lower bound.
      That is one test set's variance times `test_share`, the share of all the rows that one test set holds.
    """

    name: str
    factor: float
    test_share: float = 0.0
    share_rows: bool = False
    in_time_order: bool = False
    """Whether neighbouring blocks of rows may be alike."""

    @classmethod
    def of(cls, runs: Sequence[Any], depends_on_rows: bool = True) -> "Design":
        """Work out how some runs, given as rows of the cells table, depend on each other."""
        n, datasets = len(runs), {run.data for run in runs}
        if len(datasets) == n:
            return cls("fresh data", 1 / n, 1 / n)
        if len({(run.data, run.split) for run in runs}) == 1:
            return (
                cls("seeds and rows", 1 / n, 1, True, _is_in_time_order(runs[0]))
                if depends_on_rows
                else cls("seed only", 1 / n)
            )
        if runs[0].kind == Kind.ROW_STREAM:
            return cls("shuffles and rows", 1 / n, 1, True) if depends_on_rows else cls("order only", 1 / n)
        # Nadeau and Bengio (2003). Splits of different draws of the data do not overlap.
        tested, trained = sum(run.n_test for run in runs), sum(map(_rows_not_tested, runs))
        return cls("corrected t", 1 / n + tested / trained / len(datasets), tested / (tested + trained) / len(datasets))

    @classmethod
    def of_one(cls, run: Any) -> "Design | None":
        """Return the design of a single run whose test rows are fixed, so that it can be tested over blocks of rows.

        Return None if the test rows were drawn at random. Another seed would then give other rows, and one run cannot
        show how much that matters.
        """
        has_fixed_rows = _is_in_time_order(run) or any(
            notes_in(run.procedure, step) for step in (GivenSplit, AcrossDomains)
        )
        return cls("blocks of rows", 0.0, 1, True, in_time_order=True) if has_fixed_rows else None

    def margin(self, values: Array, of_one_test_set: Any = 0.0, alpha: float = ALPHA) -> Array:
        """Return the half-width of the interval for the mean of `values`, whose first axis is the run.

        of_one_test_set: the half-width of the interval that a single test set gives.
        """
        from scipy.special import stdtrit  # slow to import, and printing stored results does not need it

        of_runs = stdtrit(len(values) - 1, 1 - alpha / 2) * np.sqrt(self.factor * values.var(axis=0, ddof=1))
        of_rows = math.sqrt(self.test_share) * np.asarray(of_one_test_set)
        return np.asarray(np.hypot(of_runs, of_rows) if self.share_rows else np.fmax(of_runs, of_rows))

    def p_value(self, values: Array, without_blocks: Array | None) -> float:
        """Return the two-sided p-value for a mean of zero, or NaN if it needs jackknife values that are missing."""
        estimates = self._variances(values, without_blocks)
        return max((t_test(abs(values.mean()), *estimate) for estimate in estimates), default=math.nan)

    def limits(self, values: Array, without_blocks: Array | None) -> tuple[float, float]:
        """Return the 95% interval for the mean that agrees with `p_value`."""
        from scipy.special import stdtrit

        estimates = self._variances(values, without_blocks)
        margin = max((stdtrit(df, 1 - ALPHA / 2) * math.sqrt(spread) for spread, df in estimates), default=math.nan)
        return float(values.mean() - margin), float(values.mean() + margin)

    def _variances(self, values: Array, without_blocks: Array | None) -> list[tuple[float, float]]:
        """List estimates of the mean's variance, with their degrees of freedom. The most cautious one counts."""
        of_runs, between_runs = (self.factor * values.var(ddof=1), len(values) - 1) if len(values) > 1 else (0.0, 1)
        if not self.share_rows:
            if without_blocks is None or self.name != "corrected t":
                return [(of_runs, between_runs)]
            of_rows = self.test_share * np.fmax(jackknife.variance(without_blocks), 0).mean()  # with NaN as 0
            return [(of_runs, between_runs), (of_rows, jackknife.BLOCKS - 1)]
        if without_blocks is None or np.isnan(without_blocks).any():
            return []
        by_block_length = jackknife.variances_in_time(without_blocks.mean(axis=0))
        estimates = []
        for of_rows, between_blocks in by_block_length if self.in_time_order else by_block_length[:1]:
            variance = of_runs + of_rows
            share = of_runs / variance if variance else 1.0
            # Welch and Satterthwaite's degrees of freedom.
            estimates.append((variance, 1 / (share**2 / between_runs + (1 - share) ** 2 / between_blocks)))
        return estimates


def _is_in_time_order(run: Any) -> bool:
    if run.kind == Kind.ROW_STREAM:
        return not run.shuffled
    return bool(notes_in(run.procedure, HoldoutByTime))


def share_of_spread(runs: Sequence[Any]) -> float:
    """Return the standard deviation of the mean absolute gap over these runs, as a share of one run's.

    Two runs' gaps correlate as far as their test rows overlap, and their absolute values by about the square of that.
    """
    overlap = 0.0
    for one, other in product(runs[:MOST_RUNS_PAIRED], repeat=2):
        if one.data == other.data and (one.split == other.split or one.kind == Kind.ROW_STREAM):
            overlap += 1
        elif one.data == other.data and one.seed != other.seed:  # one seed's folds share no test row
            overlap += (one.n_test / (one.n_test + _rows_not_tested(one))) ** 2
    return math.sqrt(overlap) / len(runs[:MOST_RUNS_PAIRED])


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
    table = np.zeros((len(runs), len(names), *runs[0].table.shape[1:]))
    for at, counts in enumerate(runs):
        table[at, [places[name] for name in counts.groups]] = counts.table
    singled_out = {places[counts.groups[at]] for counts in runs for at in counts.singled_out}
    return Counts(table, tuple(names), runs[0].privileged, tuple(sorted(singled_out)), runs[0].classes)


def surest_gap(runs: Counts, among: Sequence[Among], design: Design) -> float:
    """Return the lower confidence limit of an unsigned gap: 0 unless a signed difference inside it is significant.

    A mean of absolute values is above zero even for a fair method, so its own interval would never hold 0.
    The counts are in effective rows.
    """
    trials = [counts.sides().trials(label) for counts in runs.comparisons() for label in among]
    surest = 0.0
    for granted, total in trials:
        always_there = (total > 0).all(axis=0)
        if always_there.sum() < 2:
            continue
        granted, total = granted[:, always_there], total[:, always_there]
        alpha = ALPHA / len(trials) / math.comb(total.shape[1], 2)
        kept = contenders(granted.mean(axis=0), total.mean(axis=0), alpha)
        rates, rows = (granted / total)[:, kept], total.mean(axis=0)[kept]
        differences = rates[:, :, None] - rates[:, None, :]
        mean, (low, _) = differences.mean(axis=0), newcombe(rates.mean(axis=0) * rows, rows, alpha)
        surest = max(surest, float(np.max(mean - design.margin(differences, mean - low, alpha))))
    return surest
