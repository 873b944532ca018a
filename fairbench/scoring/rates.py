"""Confidence limits for rates and for the gaps between them, and the gap that chance alone would give.

A rate is `granted / total`, where `granted` counts a group's positive predictions.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from fairbench.core.notes.figures import SmallGroups, WorstOfRest
from fairbench.counts import ROWS_TO_JUDGE, Among, Array, ClassRate, Counts
from fairbench.metrics.declaring import Declaration

ALPHA = 0.05
TINY_GROUP = 9.5
"""Under so many rows, Wilson's limits are too narrow, and exact ones are used."""
CLEAR_DIFFERENCE = 0.05
MOST_PAIRS_AT_ONCE = 250_000
DRAWS = 2000
MOST_GROUPS_NAMED = 6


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


def worst_of_rest(counts: Counts, among: tuple[Among, ...]) -> WorstOfRest | None:
    """Find the unprivileged group with the lowest rate, among those clearly below another unprivileged group.

    Pooling those groups as "the rest" would hide it. A group that is singled out is not hidden.
    """
    if counts.privileged is None or len(counts.groups) < 3 or counts.classes:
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
            if rest[worst] in counts.singled_out:
                return None
            return WorstOfRest(counts.groups[rest[worst]], float(rates[worst]), label)
    return None


def small_groups(counts: Counts, among: tuple[Among, ...]) -> SmallGroups | None:
    """Find the groups whose rates rest on too few rows to judge. The counts are in effective rows."""
    sides = counts.sides()
    if counts.singled_out:
        alone = list(counts.singled_out)
        names = (*sides.groups, *(counts.groups[at] for at in alone))
        sides = Counts(np.concatenate([sides.table, counts.table[alone]]), names)
    present = sides.trials()[1] > 0
    label = min(among, key=lambda label: sides.trials(label)[1][present].min(initial=math.inf))
    total = sides.trials(label)[1]
    small = [at for at in np.argsort(total, kind="stable") if present[at] and total[at] < ROWS_TO_JUDGE - 0.5]
    if not small:
        return None
    named = {sides.groups[at]: round(float(total[at])) for at in small[:MOST_GROUPS_NAMED]}
    label = label.label if isinstance(label, ClassRate) else label
    of_class = counts.classes[label] if counts.classes and isinstance(label, int) else None
    return SmallGroups(named, len(small) - len(named), ROWS_TO_JUDGE, None if of_class else label, of_class)
