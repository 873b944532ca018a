"""The gap that chance alone would give between groups that are treated alike."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Declaration
from fairbench.scoring.rates import ALPHA

DRAWS = 2000


def chance_gap(counts: Counts, declared: Declaration, share_of_spread: float = 1.0) -> float:
    """Return the absolute gap that 95% of test sets would stay within, if predictions were independent of the group.

    For a mean over several test sets, give `share_of_spread`: the standard deviation of that mean, as a share of one
    test set's. Absolute gaps do not cancel. So with more test sets the result does not fall to 0, but to the average
    gap that chance gives on one test set.
    """
    random, gaps = np.random.default_rng(0), []
    for label in declared.among:
        granted, total = (counts if counts.singled_out else counts.sides()).trials(label)
        if (total > 0).sum() < 2 or (counts.singled_out and not total[counts.privileged]):
            return math.nan
        rate = granted.sum() / total.sum()
        is_normal = total[total > 0] * min(rate, 1 - rate) >= 5
        if len(is_normal) == 2 and len(declared.among) == 1 and is_normal.all():
            deviation = math.sqrt(rate * (1 - rate) * (1 / total[total > 0]).sum())
            mean, limit = math.sqrt(2 / math.pi), NormalDist().inv_cdf(1 - ALPHA / 2)
            return min(deviation * (mean + share_of_spread * (limit - mean)), 1.0)
        drawn = (_rates_by_chance(rate, rows, random) for rows in total[total > 0])
        gaps.append(_gaps_to_privileged(drawn, total, counts) if counts.singled_out else _ranges(drawn))
    if counts.singled_out:
        combined = np.max(np.mean(gaps, axis=0) if declared.averaged else np.max(gaps, axis=0), axis=0)
    else:
        combined = np.mean(gaps, axis=0) if declared.averaged else np.max(gaps, axis=0)
    mean, limit = float(combined.mean()), float(np.quantile(combined, 1 - ALPHA, method="linear"))
    return min(mean + share_of_spread * (limit - mean), 1.0)


def _rates_by_chance(rate: float, rows: float, random: np.random.Generator) -> Array:
    if rows * min(rate, 1 - rate) >= 5:
        return random.normal(rate, math.sqrt(rate * (1 - rate) / rows), DRAWS)
    whole_rows = max(round(rows), 1)
    return np.asarray(random.binomial(whole_rows, rate, DRAWS) / whole_rows)


def _ranges(rates_by_group: Iterable[Array]) -> Array:
    lowest, highest = np.ones(DRAWS), np.zeros(DRAWS)
    for rates in rates_by_group:
        lowest, highest = np.minimum(lowest, rates), np.maximum(highest, rates)
        if (highest - lowest >= 1).all():  # no further group can matter
            break
    return np.asarray(highest - lowest)


def _gaps_to_privileged(rates_by_group: Iterable[Array], total: Array, counts: Counts) -> Array:
    """Return the absolute gaps by comparison and draw. They are 0 for a group that has no rows."""
    rates = np.zeros((len(total), DRAWS))
    rates[total > 0] = list(rates_by_group)
    of_the_rest = np.where(np.arange(len(total)) == counts.privileged, 0, total)
    others = [of_the_rest @ rates / of_the_rest.sum()]
    others += [rates[group if total[group] else counts.privileged] for group in counts.singled_out]
    return np.asarray(np.abs(rates[counts.privileged] - others))
