"""Confidence limits for rates and for the gaps between them, and the gap that chance alone would give.

A rate is `granted / total`, where `granted` counts a group's positive predictions.
"""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from fairbench.core.notes.figures import SmallGroups, WorstOfRest
from fairbench.counts import Among, Array, Counts
from fairbench.metrics.declaring import Declaration

ALPHA = 0.05
TINY_GROUP = 9.5
"""Under so many rows, Wilson's limits are too narrow, and exact ones are used."""
CLEAR_DIFFERENCE = 0.05
MOST_PAIRS_AT_ONCE = 250_000
ROWS_TO_JUDGE, MOST_GROUPS_NAMED = 30, 6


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


def gap_interval(counts: Counts, declared: Declaration) -> tuple[float, float]:
    """Return confidence limits for a gap, built from those of the signed comparisons inside it.

    An unsigned gap is the largest of several. Its near limit is that of the comparison most surely away from
    parity (Bonferroni-adjusted), so it reaches parity exactly when none is significant.
    """
    if declared.averaged:
        parts = [gap_interval(counts, replace(declared, among=(label,), averaged=False)) for label in declared.among]
        low, high = np.mean(parts, axis=0).tolist()
        return low, high
    sides = counts.sides()
    present = sides.trials()[1] > 0
    trials = [tuple(values[present] for values in sides.trials(label)) for label in declared.among]
    limits = _ratio_limits if declared.gap == "ratio" else newcombe
    if counts.privileged is not None and declared.gap != "absolute":
        low, high = limits(trials[0][0], trials[0][1], ALPHA)
        pair = (1, 0) if declared.gap == "ratio" else (0, 1)
        return float(low[pair]), float(high[pair])

    def limits_of_pairs(alpha: float) -> Array:
        each = []
        for granted, total in trials:
            kept = contenders(granted, total, alpha)
            each.append(np.array(limits(granted[kept], total[kept], alpha))[:, ~np.eye(len(kept), dtype=bool)])
        return np.hstack(each)

    n_pairs = len(trials) * math.comb(int(present.sum()), 2)
    near, far = limits_of_pairs(ALPHA / n_pairs), limits_of_pairs(ALPHA)
    if declared.gap == "ratio":
        return float(far[0].min()), min(float(near[1].min()), 1.0)
    return max(float(near[0].max()), 0.0), float(far[1].max())


def contenders(granted: Array, total: Array, alpha: float) -> Array:
    """Choose the groups to compare in pairs: all of them or, if there are very many, those with extreme limits."""
    if len(total) ** 2 <= MOST_PAIRS_AT_ONCE:
        return np.arange(len(total))
    each = math.isqrt(MOST_PAIRS_AT_ONCE) // 4
    orders = [np.argsort(limit, kind="stable") for limit in rate_limits(granted, total, alpha)]
    return np.unique([[order[:each], order[-each:]] for order in orders])


def chance_gap(counts: Counts, declared: Declaration) -> float:
    """Return the gap that 95% of test sets would stay within, if predictions were independent of the group."""
    sides, random = counts.sides(), np.random.default_rng(0)
    gaps = []
    for label in declared.among:
        granted, total = sides.trials(label)
        if (total > 0).sum() < 2:
            return math.nan
        rate, total = granted.sum() / total.sum(), total[total > 0]
        spread = np.sqrt(rate * (1 - rate) / total)
        is_normal = total * min(rate, 1 - rate) >= 5
        if len(total) == 2 and len(declared.among) == 1 and is_normal.all():
            return min(float(NormalDist().inv_cdf(1 - ALPHA / 2) * np.hypot(*spread)), 1.0)
        lowest, highest = np.ones(2000), np.zeros(2000)
        for rows, deviation, normal in zip(np.maximum(np.rint(total), 1), spread, is_normal, strict=True):
            drawn = random.normal(rate, deviation, 2000) if normal else random.binomial(int(rows), rate, 2000) / rows
            lowest, highest = np.minimum(lowest, drawn), np.maximum(highest, drawn)
            if not declared.averaged and np.mean(highest - lowest >= 1) > 2 * ALPHA:  # no further group can matter
                return 1.0
        gaps.append(highest - lowest)
    combined = np.mean(gaps, axis=0) if declared.averaged else np.max(gaps, axis=0)
    return min(float(np.quantile(combined, 1 - ALPHA, method="linear")), 1.0)


def worst_of_rest(counts: Counts, among: tuple[Among, ...]) -> WorstOfRest | None:
    """Find the unprivileged group with the lowest rate, among those clearly below another unprivileged group.

    Pooling those groups as "the rest" would hide it.
    """
    if counts.privileged is None or len(counts.groups) < 3:
        return None
    for label in among:
        granted, total = counts.trials(label)
        rest = np.flatnonzero((total > 0) & (np.arange(len(total)) != counts.privileged))
        if len(rest) < 2:
            continue
        rates = granted[rest] / total[rest]
        surely_above, _ = newcombe(granted[rest], total[rest], ALPHA / math.comb(len(rest), 2))
        is_below = ((surely_above > 0) & (np.subtract.outer(rates, rates) >= CLEAR_DIFFERENCE)).any(axis=0)
        if is_below.any():
            worst = np.where(is_below, rates, np.inf).argmin()
            return WorstOfRest(counts.groups[rest[worst]], float(rates[worst]), label)
    return None


def small_groups(counts: Counts, among: tuple[Among, ...]) -> SmallGroups | None:
    """Find the groups whose rates rest on too few rows to judge. The counts are in effective rows."""
    sides = counts.sides()
    present = sides.trials()[1] > 0
    label = min(among, key=lambda label: sides.trials(label)[1][present].min(initial=math.inf))
    total = sides.trials(label)[1]
    small = [at for at in np.argsort(total, kind="stable") if present[at] and total[at] < ROWS_TO_JUDGE - 0.5]
    if not small:
        return None
    named = {sides.groups[at]: round(float(total[at])) for at in small[:MOST_GROUPS_NAMED]}
    return SmallGroups(named, len(small) - len(named), ROWS_TO_JUDGE, label)
