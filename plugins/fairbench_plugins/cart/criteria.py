"""Scoring splits. Equation numbers are Gottard et al.'s (2024)."""

import math
from typing import NamedTuple

from fairbench.counts import Array
from fairbench.kit.compiling import inlined, inner

GINI, FAIR_GINI, IGC, IGC_PLUS_IGS, IGC_MINUS_IGS, IGC_OVER_IGS = range(6)
TIE = 1e-12  # what a score must exceed the best so far by, so that rounding breaks no tie
ROUNDING_MARGIN = 1e-9  # further from zero than rounding could take an interval

Sizes = tuple[float, float]
"""The two groups' sample sizes in a node."""


class Rule(NamedTuple):
    """How splits are scored. The last four fields belong to FAIR_GINI."""

    criterion: int
    min_samples_leaf: int
    penalty: float = 1.0
    z: float = 0.0
    newcombe: bool = False
    majority: bool = False


class Tally(NamedTuple):
    """Summed weights by group S and label Y, and the number of rows."""

    s0y0: float
    s0y1: float
    s1y0: float
    s1y1: float
    rows: float


NOTHING = Tally(0.0, 0.0, 0.0, 0.0, 0.0)


@inlined
def gini_gain(left: Tally, node: Tally) -> float:
    """Return the Gini gain, IG = G - (n_left G_left + n_right G_right) / n, where G = 2 p (1 - p)."""
    positive, positive_left = node.s0y1 + node.s1y1, left.s0y1 + left.s1y1
    n, n_left = node.s0y0 + node.s1y0 + positive, left.s0y0 + left.s1y0 + positive_left
    if not 0 < n_left < n:
        return 0.0
    return 2 * (positive_left * n - positive * n_left) ** 2 / (n * n * n_left * (n - n_left))


@inlined
def distance_from_parity(p0: float, n0: float, p1: float, n1: float, z: float, newcombe: bool) -> float:
    """Return phi, the distance from zero to the confidence interval for p1 - p0. It is at most 0 if that holds zero."""
    if not newcombe:  # Wald, equation 2
        return abs(p1 - p0) - z * math.sqrt(p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)
    if p1 < p0:
        p0, n0, p1, n1 = p1, n1, p0, n0
    return p1 - p0 - math.hypot(p1 - _wilson_limit(p1, n1, -z), _wilson_limit(p0, n0, z) - p0)


@inner
def _wilson_limit(p: float, n: float, z: float) -> float:
    return (p * n + z * z / 2 + z * math.sqrt(n * p * (1 - p) + z * z / 4)) / (n + z * z)


@inlined
def fairness_factor(left: Tally, node: Tally, sizes: Sizes, rule: Rule) -> float:
    """Return the factor by which Fair-CART multiplies the Gini gain: IG_FAIR / IG in equation 3."""
    if sizes[0] == 0 or sizes[1] == 0:
        return 1.0
    if rule.majority:
        lead_left = left.s0y1 + left.s1y1 - left.s0y0 - left.s1y0
        lead_right = node.s0y1 + node.s1y1 - node.s0y0 - node.s1y0 - lead_left
        rounding = TIE * (node.s0y0 + node.s0y1 + node.s1y0 + node.s1y1)
        if (lead_left > rounding) == (lead_right > rounding):  # every row gets the same prediction
            return 1.0
    # One child predicts 1 and the other 0. The interval's distance from zero is the same either way round.
    p0 = min(max((left.s0y0 + left.s0y1) / (node.s0y0 + node.s0y1), 0.0), 1.0)
    p1 = min(max((left.s1y0 + left.s1y1) / (node.s1y0 + node.s1y1), 0.0), 1.0)
    phi = distance_from_parity(p0, sizes[0], p1, sizes[1], rule.z, rule.newcombe)
    return 1.0 if phi <= 0 else rule.penalty * (1 - phi)


@inner
def _total_entropy(a: float, b: float) -> float:
    """Return the entropy of two weights in bits, times their sum."""
    return a * math.log2(1 + b / a) + b * math.log2(1 + a / b) if a > 0 and b > 0 else 0.0


@inner
def _entropy_gain(a_left: float, b_left: float, a: float, b: float) -> float:
    return (_total_entropy(a, b) - _total_entropy(a_left, b_left) - _total_entropy(a - a_left, b - b_left)) / (a + b)


@inner
def _gain_on_the_class(negatives: Tally, positives: Tally, node: Tally) -> float:
    """Return IGC, for a left child that has the negatives of one tally and the positives of another."""
    left = negatives.s0y0 + negatives.s1y0, positives.s0y1 + positives.s1y1
    return _entropy_gain(*left, node.s0y0 + node.s1y0, node.s0y1 + node.s1y1)


@inner
def _gain_on_the_group(rest: Tally, privileged: Tally, node: Tally) -> float:
    """Return IGS, for a left child with the unprivileged rows of one tally and the privileged rows of another."""
    left = rest.s0y0 + rest.s0y1, privileged.s1y0 + privileged.s1y1
    return _entropy_gain(*left, node.s0y0 + node.s0y1, node.s1y0 + node.s1y1)


@inlined
def kamiran_score(left: Tally, node: Tally, criterion: int) -> float:
    """Combine the entropy gains for the class (IGC) and for the sensitive attribute (IGS)."""
    igc = _gain_on_the_class(left, left, node)
    if igc <= TIE or criterion == IGC:
        return igc
    igs = _gain_on_the_group(left, left, node)
    if criterion == IGC_OVER_IGS:
        return igc / max(igs, 1e-6)
    return igc + igs if criterion == IGC_PLUS_IGS else igc - igs


@inlined
def score(left: Tally, node: Tally, sizes: Sizes, rule: Rule, best: float) -> float:
    """Return a split's score. If it cannot beat `best`, the result is only some number that does not beat it."""
    if min(left.rows, node.rows - left.rows) < rule.min_samples_leaf:
        return 0.0
    if rule.criterion >= IGC:
        return kamiran_score(left, node, rule.criterion)
    gain = gini_gain(left, node)
    if rule.criterion == FAIR_GINI and gain > best:
        gain *= fairness_factor(left, node, sizes, rule)
    return gain


@inlined
def highest_score(least: Tally, most: Tally, node: Tally, sizes: Sizes, rule: Rule, best: float) -> float:
    """Return an upper bound on the score of any split whose left child has from `least` to `most` of each cell.

    Gains are convex in the left child's weights, so their highest values lie at the corners.
    """
    if min(most.rows, node.rows - least.rows) < rule.min_samples_leaf:
        return -1.0
    if rule.criterion >= IGC:
        return _highest_kamiran_score(least, most, node, rule.criterion)
    only_negatives = Tally(most.s0y0, least.s0y1, most.s1y0, least.s1y1, 0.0)
    only_positives = Tally(least.s0y0, most.s0y1, least.s1y0, most.s1y1, 0.0)
    gain = max(
        gini_gain(least, node), gini_gain(most, node), gini_gain(only_negatives, node), gini_gain(only_positives, node)
    )
    if gain < best or rule.criterion == GINI or rule.majority or rule.newcombe or sizes[0] == 0 or sizes[1] == 0:
        return gain
    phi = _least_distance_from_parity(least, most, node, sizes, rule.z)
    return gain * rule.penalty * (1 - phi) if phi > ROUNDING_MARGIN else gain


@inner
def _least_distance_from_parity(least: Tally, most: Tally, node: Tally, sizes: Sizes, z: float) -> float:
    """Return a lower bound on phi under Wald's interval, from the narrowest gap and the widest variances."""
    w0, w1 = node.s0y0 + node.s0y1, node.s1y0 + node.s1y1
    low0, high0 = (least.s0y0 + least.s0y1) / w0, (most.s0y0 + most.s0y1) / w0
    low1, high1 = (least.s1y0 + least.s1y1) / w1, (most.s1y0 + most.s1y1) / w1
    p0, p1 = min(max(0.5, low0), high0, 1.0), min(max(0.5, low1), high1, 1.0)
    return max(low1 - high0, low0 - high1) - z * math.sqrt(p1 * (1 - p1) / sizes[1] + p0 * (1 - p0) / sizes[0])


@inner
def _highest_kamiran_score(least: Tally, most: Tally, node: Tally, criterion: int) -> float:
    if criterion == IGC_OVER_IGS:
        return math.inf
    igc = igs = 0.0
    for first in (least, most):
        for second in (least, most):
            igc = max(igc, _gain_on_the_class(first, second, node))
            igs = max(igs, _gain_on_the_group(first, second, node) if criterion == IGC_PLUS_IGS else 0.0)
    return igc + igs


@inlined
def plus(left: Tally, counts: Array, times: float) -> Tally:
    """Return a tally plus `times` the five numbers in `counts`."""
    return Tally(
        left.s0y0 + times * counts[0],
        left.s0y1 + times * counts[1],
        left.s1y0 + times * counts[2],
        left.s1y1 + times * counts[3],
        left.rows + times * counts[4],
    )
