"""What a leaf keeps of its rows, and how it predicts from that.

Learning a row only adds to sums. Now and then `refresh` turns the sums into the terms of naive Bayes, so that
predicting a row only adds up terms. They are logarithms, which cannot overflow on a wide table.
"""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import inlined, inner
from fairbench_plugins.hoeffding.nodes import EVERYONE, FIRST_LEVEL, NO, YES, Arrays, NodeIndex, Row, by_label

MIN_VARIANCE = 1e-6
LOGS = np.array([-math.inf, *map(math.log, range(1, 1024))])


@inlined
def count(tree: Arrays, leaf: NodeIndex, x: Row, group: Any, label: Any, weight: float) -> None:
    """Add a row to the leaf's sums. `x` has a number for each of its summaries, and the codes of its columns."""
    numbers, codes = x
    levels, summaries = tree.levels[leaf], tree.summaries[leaf]
    for at in range(len(codes)):
        levels[codes[at]].weight[group, label] += weight
    for at in range(len(numbers)):
        if not math.isnan(numbers[at]):
            _observe(summaries[at, group, label], numbers[at], weight)


@inlined
def _observe(gaussian: Any, value: float, weight: float) -> None:
    if gaussian.weight == 0:
        gaussian.origin = gaussian.low = gaussian.high = value
    distance = value - gaussian.origin
    gaussian.weight += weight
    gaussian.sum += weight * distance
    gaussian.squares += weight * distance * distance
    gaussian.low, gaussian.high = min(gaussian.low, value), max(gaussian.high, value)


@inner
def refresh(tree: Arrays, leaf: NodeIndex) -> None:
    """Bring the leaf's Gaussians and likelihood ratios up to date with its sums."""
    node = tree.nodes[leaf]
    node.since_refresh, node.log_odds = 0.0, math.log(node.yes) - math.log(node.no)
    no, yes = by_label(node)
    if no == 0 or yes == 0:  # no column has terms yet
        return
    for at in range(node.n_slots):
        slot = tree.slots[leaf, at]
        column = tree.columns[slot.column]
        if column.stop:
            _refresh_levels(tree.levels[leaf], column, tree.seen)
        else:
            _refresh_summary(tree.summaries[leaf, slot.summary])


@inlined
def _refresh_levels(levels: Array, column: Any, seen: Array) -> None:
    """Set the likelihood ratio of each level that the leaf has seen, with Laplace smoothing."""
    all_no = all_yes = 0.0
    n_seen = 0
    for at in range(column.start + FIRST_LEVEL, column.stop):
        no, yes = by_label(levels[at])
        seen[n_seen] = at  # overwritten next time unless the level has weight; quicker than a branch
        all_no, all_yes, n_seen = all_no + no, all_yes + yes, n_seen + (no + yes > 0)
    if all_no > 0 and all_yes > 0:
        scale = _log(all_no + n_seen) - _log(all_yes + n_seen)
        for i in range(n_seen):
            no, yes = by_label(levels[seen[i]])
            levels[seen[i]].log_ratio = _log(yes + 1) - _log(no + 1) + scale


@inlined
def _log(weight: float) -> Any:
    """Return a weight's logarithm. Most weights are small counts, and looking those up is quicker."""
    count = np.uint32(min(weight, len(LOGS) - 1.0))
    return LOGS[count] if count == weight else math.log(weight)


@inlined
def _refresh_summary(gaussians: Array) -> None:
    """Fit each group's Gaussians, and pool them into EVERYONE's."""
    for label in range(2):
        pooled = gaussians[EVERYONE, label]
        pooled.weight = pooled.sum = pooled.squares = 0.0
        for group in range(2):
            own = gaussians[group, label]
            if own.weight > 0:
                spread = _fit(own)
                _observe(pooled, own.mean, own.weight)
                pooled.squares += spread
                pooled.low, pooled.high = min(pooled.low, own.low), max(pooled.high, own.high)
    no, yes = gaussians[NO], gaussians[YES]
    if no.weight > 0 and yes.weight > 0:  # until then their terms are zeros, which leave the odds as they are
        _fit(no)
        _fit(yes)
        no.log_precision, yes.log_precision = math.log(no.precision), math.log(yes.precision)


@inlined
def _fit(gaussian: Any) -> Any:
    """Set a Gaussian's mean and precision from its sums. Returns the sum of squares around the mean."""
    n, shift = gaussian.weight, gaussian.sum / gaussian.weight
    spread = gaussian.squares - gaussian.sum * shift
    gaussian.mean = gaussian.origin + shift
    gaussian.precision = (n - 1) / spread if spread > MIN_VARIANCE * (n - 1) > 0 else 1 / MIN_VARIANCE
    return spread


@inlined
def majority(node: Any) -> Any:
    return node.yes / (node.no + node.yes) if node.yes > 0 else 0.0


@inlined
def naive_bayes(tree: Arrays, leaf: NodeIndex, x: Row) -> Any:
    """Return the log odds of the label 1, by the terms of the leaf's last refresh."""
    (numbers, codes), levels, summaries = x, tree.levels[leaf], tree.summaries[leaf]
    one = other = deviance = 0.0
    for at in range(len(codes)):  # two sums take turns, so that neither waits for its last addition
        one, other = other + levels[codes[at]].log_ratio, one
    for at in range(len(numbers)):
        if not math.isnan(numbers[at]):
            no, yes = summaries[at, EVERYONE, 0], summaries[at, EVERYONE, 1]
            deviance += _deviance(no, numbers[at]) - _deviance(yes, numbers[at])
    return tree.nodes[leaf].log_odds + (one + other) + deviance / 2


@inlined
def _deviance(gaussian: Any, value: float) -> Any:
    """Return -2 times a value's log density, but for a constant."""
    distance = value - gaussian.mean
    return distance * distance * gaussian.precision - gaussian.log_precision


@inlined
def score(node: Any, bayes: float) -> Any:
    """Return the probability that naive Bayes' log odds stand for, unless the majority has been right more often."""
    return 1 / (1 + math.exp(-bayes)) if node.bayes_lead >= 0 and node.learned > 0 else majority(node)
