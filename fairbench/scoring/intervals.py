"""Intervals from a single test set."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Declaration, on_each_table, widest_gap
from fairbench.metrics.outcome import Outcome
from fairbench.scoring import jackknife
from fairbench.scoring.effective_rows import effective_rows
from fairbench.scoring.rates import ALPHA, gap_interval, widest_gap_interval

OWN_LIMITS = "allowing for bias"
RESAMPLES = 1000
MOST_GROUPS_RESAMPLED = 1000
_VALUES_AT_ONCE, _MOST_GROUPS_PROBED = 2_000_000, 50
OfCounts = Callable[[Counts], Array]


class Interval(NamedTuple):
    ci_low: float = math.nan
    ci_high: float = math.nan
    interval: str | None = None


class TestSet:
    """One outcome, by one attribute, with what all its metrics' intervals need."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self._without_blocks: dict[int, Array] = {}

    @property
    def rows_by_group(self) -> Array:
        """Each group's effective rows."""
        return np.asarray(self.groups.table.sum(axis=(1, 2)))

    def values_without_each_block(self, metric: Any) -> Array:
        if hasattr(metric, "of_counts"):
            return on_each_table(metric.of_counts, self.without_each_block)
        if id(metric) not in self._without_blocks:
            self._without_blocks[id(metric)] = np.array([*jackknife.values_without_each_block(metric, self.outcome)])
        return self._without_blocks[id(metric)]

    @cached_property
    def groups(self) -> Counts:
        """The counts, in effective rows."""
        return self._effective(self.outcome.counts, lambda codes: codes)

    @cached_property
    def sides(self) -> Counts:
        """The counts of the groups that a gap compares, in effective rows."""
        counts = self.outcome.counts
        if counts.privileged is None:
            return self.groups
        return self._effective(counts.sides(), lambda codes: codes != counts.privileged)

    @cached_property
    def everyone(self) -> Counts:
        """All the rows as one group, in effective rows."""
        return self._effective(_pooled(self.outcome.counts), np.zeros_like)

    @cached_property
    def without_each_block(self) -> Counts:
        return jackknife.counts_without_each_block(self.outcome)

    def _effective(self, counts: Counts, recoded: Callable[[Array], Array]) -> Counts:
        if self.outcome.given_weights is None and self.outcome.units is None:
            return counts
        rows = effective_rows(self.outcome, recoded(self.outcome.groups.codes), len(counts.groups))
        totals = counts.table.sum(axis=(1, 2), keepdims=True)
        return counts.holding(counts.table / np.where(totals > 0, totals, 1) * rows[:, None, None])


def interval_of(metric: Any, test_set: TestSet) -> Interval:
    """Compute a 95% interval for a metric of the counts, a smooth one, or one that gives its own. Others have none."""
    whole = test_set.outcome.counts
    declared = Declaration.of(metric).on(whole)
    if not hasattr(metric, "of_counts") or metric.limits:
        return _interval_from_rows(metric, declared, test_set)
    value = float(metric.of_counts(whole))
    name: str | None
    if declared.gap and whole.singled_out:
        comparisons = [test_set.sides, *test_set.groups.comparisons()[1:]]
        chosen = int(widest_gap(metric.of_counts, whole, declared)[1])
        (low, high), name = widest_gap_interval(comparisons, chosen, value, declared), "Newcombe"
    elif declared.gap:
        low, high, name = interval_of_counts(metric, test_set.sides)
    elif _ignores_groups(metric.of_counts, whole):
        low, high, name = interval_of_counts(metric, test_set.everyone, _pooled(whole))
    elif len(whole.groups) <= MOST_GROUPS_RESAMPLED:
        low, high, name = interval_of_counts(metric, test_set.groups, whole)
    else:
        return Interval(interval=f"none, for over {MOST_GROUPS_RESAMPLED:,} groups")
    if test_set.outcome.in_time_order:
        margin = jackknife.margin_in_time(on_each_table(metric.of_counts, test_set.without_each_block))
        low, high = np.fmin(low, value - margin), np.fmax(high, value + margin)
        name = "Newcombe and blocks" if declared.gap else "resampled blocks"
    limits = np.minimum(low, value), np.maximum(high, value)
    return Interval(*declared.within_range(*limits, whole.privileged is not None), name)


def _interval_from_rows(metric: Any, declared: Declaration, test_set: TestSet) -> Interval:
    outcome, limits = test_set.outcome, getattr(metric, "limits", None)
    low, high = limits(outcome, test_set.rows_by_group) if limits else (math.nan, math.nan)
    if always_has_blocks(metric) and (outcome.in_time_order or not limits):
        value, blocks = metric(outcome), test_set.values_without_each_block(metric)
        margin = jackknife.margin_in_time(blocks) if outcome.in_time_order else jackknife.margin(blocks)
        low, high = np.fmin(low, value - margin), np.fmax(high, value + margin)
    if math.isnan(low) and not limits:
        return Interval()
    return Interval(*declared.within_range(low, high, has_privileged=False), OWN_LIMITS if limits else "jackknife")


def always_has_blocks(metric: Any) -> bool:
    """Tell whether a metric is jackknifed under every protocol, although it is not a function of the counts.

    That is so for a metric that is declared smooth or a gap. It is evaluated again with each block of rows left out.
    """
    return not hasattr(metric, "of_counts") and bool(getattr(metric, "smooth", False) or getattr(metric, "gap", None))


def interval_of_counts(metric: Any, effective: Counts, weighted: Counts | None = None) -> Interval:
    """Compute a 95% interval from counts in effective rows. `weighted` gives the groups' weights, if they differ."""
    declared = Declaration.of(metric).on(effective)
    if declared.gap:
        return Interval(*gap_interval(effective, declared), "Newcombe")
    return Interval(*_resampled_limits(metric.of_counts, effective, weighted or effective), "resampled counts")


def resample_counts(counts: Counts, random: np.random.Generator, resamples: int = RESAMPLES) -> Array:
    """Draw counts as if the rows were reweighted at random (Rubin's Bayesian bootstrap), without needing the rows."""
    return random.standard_gamma(counts.table, (resamples, *counts.table.shape))


def _resampled_limits(of_counts: OfCounts, effective: Counts, weighted: Counts) -> tuple[float, float]:
    """Return bootstrap percentile limits, each computed with one extra row placed where it widens that limit most.

    For a share of rows these are Clopper and Pearson's limits, so they hold at rates of 0 and 1 too.
    """
    rows = effective.table.sum(axis=(1, 2), keepdims=True)
    row_weight = weighted.table.sum(axis=(1, 2), keepdims=True) / np.where(rows > 0, rows, 1)

    def values(tables: Array) -> Array:
        tables = tables * row_weight
        tables *= weighted.table.sum() / tables.sum(axis=(1, 2, 3), keepdims=True)
        return on_each_table(of_counts, weighted.holding(tables))

    present = np.flatnonzero(rows)
    smallest = present[np.argsort(rows.ravel()[present], kind="stable")[:_MOST_GROUPS_PROBED]]
    size = effective.table[0].size
    places = (size * smallest[:, None] + np.arange(size)).ravel()
    one_more = (places[:, None] == np.arange(effective.table.size)).reshape(-1, *effective.table.shape)
    effects = np.nan_to_num(values(effective.table + one_more))
    value = values(effective.table[None])[0]
    if len(present) > 1 and not effects.min() < value < effects.max():
        # The lowest of two rates of 0 moves only if both do, so try one more row in every group at once.
        one_more = np.vstack([one_more, np.eye(size).reshape(size, 1, *effective.table.shape[1:]) * (rows > 0)])
        effects = np.nan_to_num(values(effective.table + one_more))
    random, chunks = np.random.default_rng(0), math.ceil(RESAMPLES * effective.table.size / _VALUES_AT_ONCE)
    lows, highs = [], []
    for _ in range(chunks):
        drawn = resample_counts(effective, random, math.ceil(RESAMPLES / chunks))
        added = random.standard_exponential((len(drawn), 1, 1, 1))
        lows.append(values(drawn + added * one_more[effects.argmin()]))
        highs.append(values(drawn + added * one_more[effects.argmax()]))
    low, high, outside = np.sort(np.hstack(lows)), np.sort(np.hstack(highs)), int(ALPHA / 2 * RESAMPLES)
    return float(low[outside - 1]), float(high[-outside])


def _pooled(counts: Counts) -> Counts:
    return Counts(counts.confusion[..., None, :, :], ("everyone",), classes=counts.classes)


def _ignores_groups(of_counts: OfCounts, like: Counts) -> bool:
    """Tell whether a metric ignores the groups.

    It is tried on a made-up table of two different groups, and again with those two pooled into one.
    """
    table = np.resize([11.0, 3, 5, 17, 7, 13, 19, 2, 23, 1, 29], (1, 2, *like.table.shape[1:]))
    probe = Counts(table, ("one", "other"), classes=like.classes)
    try:
        return bool(np.allclose(of_counts(probe), of_counts(_pooled(probe))))
    except Exception:  # it looks for a group that the probe lacks
        return False
