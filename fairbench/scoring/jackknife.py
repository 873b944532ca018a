"""A block jackknife: a metric computed again with each block of rows left out, to measure its sampling variance.

A row falls in the same block in every run of every method. So the stored values can be averaged over runs and
subtracted between methods, even after a merge, and still give the variance that comes from the sampling of rows. For
accuracy, that is the usual paired estimate: take each row's difference between two methods, averaged over runs, and
divide the variance of those differences by the number of rows.
"""

import json
import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Metric, evaluate
from fairbench.metrics.outcome import ROWS_AT_ONCE, Outcome

BLOCKS = 20
T_QUANTILE = 2.093
"""Of Student's t with one degree of freedom fewer than there are blocks, for a 95% interval."""


def blocks_of(outcome: Outcome, rows: slice = slice(None)) -> Array:
    """Assign each row to a block. A unit's rows share one; so do neighbours in time order, since they are alike."""
    if not outcome.in_time_order:
        return hashed_blocks(outcome, rows)
    if outcome.units is None:
        return np.arange(*rows.indices(len(outcome.y_true))) * BLOCKS // len(outcome.y_true)
    by_first_appearance = pd.factorize(outcome.units)[0]
    return np.asarray(by_first_appearance[rows] * BLOCKS // (by_first_appearance.max() + 1))


def hashed_blocks(outcome: Outcome, rows: slice) -> Array:
    """Assign rows to blocks by a hash of their unit or, where there are no units, of their position in the dataset."""
    positions = np.arange(*rows.indices(len(outcome.y_true)))
    names = outcome.rows if outcome.units is None else outcome.units
    # SplitMix64's scrambling, so that no pattern in a file's order lines up with the blocks.
    mixed = (positions if names is None else names[rows]).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed >> np.uint64(32)) % np.uint64(BLOCKS)).astype(np.intp)


def counts_without_each_block(outcome: Outcome) -> Counts:
    """Return one table of counts for each block, over all the other rows, scaled up to the total weight."""
    whole = outcome.counts
    by_block = np.zeros(BLOCKS * whole.table.size)
    for start in range(0, len(outcome.y_true), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        place = blocks_of(outcome, rows) * whole.table.size + outcome.places(rows)
        by_block += np.bincount(place, outcome.weights[rows], len(by_block))
    # Summed and not subtracted, so that a group that lies in one block leaves exactly nothing.
    others = (1 - np.eye(BLOCKS)) @ by_block.reshape(BLOCKS, -1)
    totals = others.sum(axis=1, keepdims=True)
    scaled = others * (whole.table.sum() / np.where(totals > 0, totals, 1))
    return whole.holding(scaled.reshape(BLOCKS, *whole.table.shape))


def favourable_share_without_each_block(outcome: Outcome) -> Array:
    """Return the share of favourable labels with each block left out. It tells how well a constant answer does."""
    by_label = counts_without_each_block(outcome).confusion.sum(axis=-1)
    return np.asarray(by_label[:, 1] / outcome.counts.table.sum())


def values_without_each_block(metric: Metric, outcome: Outcome) -> Iterator[float]:
    """Yield the metric's value with each block left out, for a metric that is not a function of the counts.

    Once one value is undefined or fails, all the rest are NaN.
    """
    blocks = blocks_of(outcome)
    for block in range(BLOCKS):
        try:
            value = evaluate(metric, outcome.take(np.flatnonzero(blocks != block)))[0]
        except Exception:  # a metric may fail on a subset, if it lines the test rows up with those of the whole dataset
            value = math.nan
        yield value
        if math.isnan(value):
            yield from [math.nan] * (BLOCKS - block - 1)
            return


def variance(values: Array) -> Array:
    """Return the jackknife variance, given the values with each block left out along the last axis."""
    return np.asarray((BLOCKS - 1) * values.var(axis=-1))


def margin(values: Array) -> float:
    """Return the half-width of a 95% interval, from the values with each block left out."""
    return T_QUANTILE * math.sqrt(variance(values))


def variances_in_time(values: Array) -> list[tuple[float, int]]:
    """Estimate the variance from blocks in time order, and again with neighbours joined in pairs and in fours.

    Each estimate comes with its degrees of freedom. If errors stay correlated for longer than one block, single blocks
    underestimate the variance. So a test or an interval uses the most cautious of the three estimates.
    """
    effects = (BLOCKS - 1) * (values.mean() - values)
    joined = (effects.reshape(-1, size).mean(axis=1) for size in (1, 2, 4))
    return [(float(means.var(ddof=1) / len(means)), len(means) - 1) for means in joined]


def margin_in_time(values: Array) -> float:
    """Return the half-width of a 95% interval, from the values with each block in time order left out."""
    from scipy.special import stdtrit  # slow to import

    return float(np.max([stdtrit(df, 0.975) * math.sqrt(spread) for spread, df in variances_in_time(values)]))


def as_text(values: Iterable[float]) -> str:
    return "[" + ",".join(f"{value:.9g}" if math.isfinite(value) else "null" for value in values) + "]"


def from_texts(texts: Iterable[object]) -> Array | None:
    """Parse stored jackknife values into one row for each text. Return None if any text is missing."""
    rows = [json.loads(text) if isinstance(text, str) else None for text in texts]
    return None if None in rows else np.array(rows, float).reshape(-1, BLOCKS)
