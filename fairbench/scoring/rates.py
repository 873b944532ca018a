"""Confidence limits for rates and for the gaps between them.

A rate is `granted / total`, where `granted` counts a group's positive predictions.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Declaration

ALPHA = 0.05
TINY_GROUP = 9.5
"""Under so many rows, Wilson's limits are too narrow, and exact ones are used."""
MOST_PAIRS_AT_ONCE = 250_000


def rate_limits(granted: Array, total: Array, alpha: float) -> tuple[Array, Array]:
    """Return Wilson's score interval for each rate; for a tiny group, Clopper and Pearson's."""
    z = NormalDist().inv_cdf(1 - alpha / 2)
    refused = np.maximum(total - granted, 0)
    centre = (granted + z * z / 2) / (total + z * z)
    half = z * np.sqrt(granted * refused / total + z * z / 4) / (total + z * z)
    low, high = np.maximum(centre - half, 0), np.minimum(centre + half, 1)
    if (tiny := total < TINY_GROUP).any():
        from scipy.special import betaincinv  # slow to import

        low[tiny] = np.nan_to_num(betaincinv(granted[tiny], refused[tiny] + 1, alpha / 2))
        high[tiny] = 1 - np.nan_to_num(betaincinv(refused[tiny], granted[tiny] + 1, alpha / 2))
    return low, high


def newcombe(granted: Array, total: Array, alpha: float = ALPHA) -> tuple[Array, Array]:
    """Return Newcombe's (1998, method 10) limits for every difference `rate[i] - rate[j]`."""
    rate, (low, high) = granted / total, rate_limits(granted, total, alpha)
    difference, below, above = np.subtract.outer(rate, rate), rate - low, high - rate
    return difference - np.hypot.outer(below, above), difference + np.hypot.outer(above, below)


def _ratio_limits(granted: Array, total: Array, alpha: float) -> tuple[Array, Array]:
    """Return limits for every ratio `rate[i] / rate[j]`, built in the way of `newcombe` (Donner and Zou 2012)."""
    rate, (low, high) = granted / total, rate_limits(granted, total, alpha)
    both, top, bottom = np.multiply.outer(rate, rate), low * (2 * rate - low), high * (2 * rate - high)
    with np.errstate(divide="ignore", invalid="ignore"):
        lower = top[:, None] / (both + np.sqrt(np.maximum(both**2 - np.multiply.outer(top, bottom), 0)))
        lower = np.nan_to_num(lower)
        return lower, 1 / lower.T


def gap_interval(counts: Counts, declared: Declaration, alpha: float = ALPHA) -> tuple[float, float]:
    """Return confidence limits for a gap, built from those of the signed comparisons inside it.

    An unsigned gap is the largest of several signed comparisons. Each comparison gets a Bonferroni-adjusted interval.
    The gap's limit on the side of parity is that of the comparison whose interval stays farthest from parity. So the
    gap's interval includes parity exactly when no comparison is significant.
    """
    if declared.averaged:
        parts = [
            gap_interval(counts, replace(declared, among=(label,), averaged=False), alpha) for label in declared.among
        ]
        low, high = np.mean(parts, axis=0).tolist()
        return low, high
    sides = counts.sides()
    present = sides.trials()[1] > 0
    trials = [tuple(values[present] for values in sides.trials(label)) for label in declared.among]
    limits = _ratio_limits if declared.gap == "ratio" else newcombe
    if counts.privileged is not None and declared.gap != "absolute":
        low, high = limits(trials[0][0], trials[0][1], alpha)
        pair = (1, 0) if declared.gap == "ratio" else (0, 1)
        return float(low[pair]), float(high[pair])

    def limits_of_pairs(alpha: float) -> Array:
        each = []
        for granted, total in trials:
            kept = contenders(granted, total, alpha)
            each.append(np.array(limits(granted[kept], total[kept], alpha))[:, ~np.eye(len(kept), dtype=bool)])
        return np.hstack(each)

    n_pairs = len(trials) * math.comb(int(present.sum()), 2)
    near, far = limits_of_pairs(alpha / n_pairs), limits_of_pairs(alpha)
    if declared.gap == "ratio":
        return float(far[0].min()), min(float(near[1].min()), 1.0)
    return max(float(near[0].max()), 0.0), float(far[1].max())


def widest_gap_interval(
    comparisons: Sequence[Counts], chosen: int, value: float, declared: Declaration
) -> tuple[float, float]:
    """Return confidence limits for the widest of several gaps. It is that of `comparisons[chosen]`, and equals `value`.

    Chance plays a part in which gap is widest. So the limit on the side of parity is Bonferroni-adjusted for the number
    of comparisons. The other limit is the farthest from parity that any comparison's unadjusted interval reaches.
    """
    defined = [counts for counts in comparisons if all(counts.trials(label)[1].all() for label in declared.among)]
    low, high = gap_interval(comparisons[chosen], declared, ALPHA / len(defined))
    farthest = float(declared.distance([gap_interval(counts, declared) for counts in defined]).max())
    if not declared.is_ratio:
        return (low, farthest) if value >= 0 else (-farthest, high)
    return (1 - farthest, high) if value <= 1 else (low, 1 / (1 - farthest) if farthest < 1 else math.inf)


def contenders(granted: Array, total: Array, alpha: float) -> Array:
    """Choose the groups to compare in pairs: all of them or, if there are very many, those with extreme limits."""
    if len(total) ** 2 <= MOST_PAIRS_AT_ONCE:
        return np.arange(len(total))
    each = math.isqrt(MOST_PAIRS_AT_ONCE) // 4
    orders = [np.argsort(limit, kind="stable") for limit in rate_limits(granted, total, alpha)]
    return np.unique([[order[:each], order[-each:]] for order in orders])
