"""The compiled Hoeffding tree: how a row finds its leaf, and how a leaf predicts and learns.

A row `x` holds a number or a level's code for each column, and NaN where the value is missing.
"""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined
from fairbench.kit.stream_columns import UNLISTED
from fairbench_plugins.hoeffding import KERNEL_MODULES
from fairbench_plugins.hoeffding.nodes import (
    EVERYONE,
    NO,
    PLAIN,
    ROOT,
    YES,
    Arrays,
    NodeIndex,
    Settings,
    is_nominal,
    level_weight,
)
from fairbench_plugins.hoeffding.splits import attempt_split

MIN_VARIANCE = 1e-6

Block = tuple[Array, Array, Array, Array]  # values[column, row], labels, groups and weights
Example = tuple[Array, Any, Any, float]  # x, with its label, group and weight


@inlined
def _observe(summary: Any, at: tuple[Any, Any], value: float, weight: float) -> None:
    """Add a weighted value to a Gaussian by Welford's method.

    Keeping 1 / variance spares naive Bayes most divisions.
    """
    if summary.weight[at] == 0:
        summary.mean[at] = summary.low[at] = summary.high[at] = value
    n, step = summary.weight[at] + weight, value - summary.mean[at]
    mean = summary.mean[at] + step * weight / n
    squares = summary.squares[at] + weight * step * (value - mean)
    summary.weight[at], summary.mean[at], summary.squares[at] = n, mean, squares
    summary.precision[at] = (n - 1) / squares if squares > MIN_VARIANCE * (n - 1) > 0 else 1 / MIN_VARIANCE
    summary.low[at], summary.high[at] = min(summary.low[at], value), max(summary.high[at], value)


@inlined
def _level(tree: Arrays, node: NodeIndex, column: int, code: float) -> Any:
    return tree.levels[node, tree.starts[column] + np.uint32(code)]


@inlined
def child_of(tree: Arrays, at: NodeIndex, x: Array) -> Any:
    node = tree.nodes[at]
    value = x[node.column]
    if math.isnan(value):
        return node.missing_child
    if is_nominal(tree, node.column):
        child = 0 if value == UNLISTED else _level(tree, at, node.column, value).child
        return np.uint32(child or node.default_child)
    return node.second_child if value > node.threshold else node.first_child


@inlined
def find_leaf(tree: Arrays, root: NodeIndex, x: Array) -> Any:
    at = root
    while tree.nodes[at].first_child:
        at = child_of(tree, at, x)
    return at


@inlined
def majority(node: Any) -> Any:
    return node.weight[1] / (node.weight[0] + node.weight[1]) if node.weight[1] > 0 else 0.0


@inlined
def level_ratio(summary: Any, level: Any) -> Any:
    """Return a level's likelihood ratio for the label 1, with Laplace smoothing.

    It is 1 for a level new to the leaf.
    """
    no, yes, k = level_weight(level, 0), level_weight(level, 1), summary.n_levels
    return (yes + 1) * (summary.weight[NO] + k) / ((no + 1) * (summary.weight[YES] + k)) if no + yes > 0 else 1.0


@inlined
def gaussian_exponent(summary: Any, value: float) -> Any:
    no = (value - summary.mean[NO]) ** 2 * summary.precision[NO]
    yes = (value - summary.mean[YES]) ** 2 * summary.precision[YES]
    return (no - yes) / 2


@inlined
def within_range(odds: float, exponent: float) -> tuple[float, float]:
    """Return the odds and exponent. Odds that are about to overflow or underflow are moved into the exponent."""
    return (odds, exponent) if 1e-100 < odds < 1e100 else (1.0, exponent + math.log(odds))


@inlined
def naive_bayes(tree: Arrays, leaf: NodeIndex, x: Array) -> Any:
    """Return the probability of the label 1. Likelihood ratios are multiplied, so most rows need no logarithm."""
    node = tree.nodes[leaf]
    if node.learned[0] == 0 or node.learned[1] == 0:
        return majority(node)
    odds, exponent = node.weight[1] / node.weight[0], 0.0  # the odds are odds * exp(exponent)
    for slot in range(node.n_summaries):
        summary = tree.summaries[leaf, slot]
        value = x[summary.column]
        if math.isnan(value) or summary.weight[NO] == 0 or summary.weight[YES] == 0:
            continue
        if is_nominal(tree, summary.column):
            if value == UNLISTED:
                continue
            odds *= level_ratio(summary, _level(tree, leaf, summary.column, value))
        else:
            odds *= math.sqrt(summary.precision[YES] / summary.precision[NO])
            exponent += gaussian_exponent(summary, value)
        odds, exponent = within_range(odds, exponent)
    return odds / (odds + math.exp(-exponent))


@inlined
def leaf_score(node: Any, bayes: float) -> Any:
    """Return the naive Bayes score, unless the leaf's majority label has been right more often."""
    return bayes if node.bayes_lead >= 0 else majority(node)


@inlined
def take_every_column(tree: Arrays, leaf: int) -> None:
    node = tree.nodes[leaf]
    while node.n_summaries < tree.summaries.shape[1]:
        tree.summaries[leaf, node.n_summaries].column = node.n_summaries
        node.n_summaries += 1


@inlined
def _count(tree: Arrays, leaf: int, example: Example, by_group: bool) -> None:
    x, label, group, weight = example
    node, label, group = tree.nodes[leaf], np.uint8(label), np.uint8(group)  # unsigned indices are quicker
    node.weight[label] += weight
    node.learned[label] += weight
    node.cells[group, label] += weight
    node.since_attempt += weight
    for slot in range(node.n_summaries):
        summary = tree.summaries[leaf, slot]
        value = x[summary.column]
        if math.isnan(value):
            continue
        if is_nominal(tree, summary.column):
            summary.weight[group, label] += weight
            if value == UNLISTED:
                continue
            level = _level(tree, leaf, summary.column, value)
            if level.weight[group, label] == 0:
                summary.n_levels += level_weight(level, 0) + level_weight(level, 1) == 0
            level.weight[group, label] += weight
            summary.weight[EVERYONE, label] += weight
        else:
            _observe(summary, (EVERYONE, label), value, weight)
            if by_group:
                _observe(summary, (group, label), value, weight)


@inlined
def learn(tree: Arrays, settings: Settings, leaf: int, example: Example, bayes: float, room: int) -> Any:
    """Teach a leaf a row for which naive Bayes gave `bayes`. Returns whether to attempt a split, with `room` nodes."""
    node, (_, label, _, weight) = tree.nodes[leaf], example
    node.bayes_lead += weight * (int((bayes > 0.5) == label) - int((majority(node) > 0.5) == label))
    _count(tree, leaf, example, settings.criterion != PLAIN)
    return node.since_attempt >= settings.grace_period and room >= 2


@cached_kernel(calls_into=KERNEL_MODULES)
def test_then_train(
    tree: Arrays, settings: Settings, rows: Block, scores: Array, start: int, delay: int, n_nodes: int, n_learned: int
) -> tuple[int, int, int]:
    """Score row i and then learn row i - delay, for each i from `start` on.

    Returns the row reached, `n_nodes` and `n_learned`. It stops early if a split might overrun the arrays.
    """
    values, labels, groups, weights = rows
    for row in range(start, len(scores)):
        due = row - delay
        if due >= 0 and len(tree.nodes) < min(n_nodes + len(tree.table), settings.max_nodes):
            return row, n_nodes, n_learned
        leaf = find_leaf(tree, ROOT, values[:, row])
        bayes = naive_bayes(tree, leaf, values[:, row])
        scores[row] = leaf_score(tree.nodes[leaf], bayes)

        n_learned += due >= 0
        if due < 0 or weights[due] == 0:
            continue
        if delay:
            leaf = find_leaf(tree, ROOT, values[:, due])
            bayes = naive_bayes(tree, leaf, values[:, due])
        take_every_column(tree, leaf)
        example = values[:, due], labels[due], groups[due], weights[due]
        if learn(tree, settings, leaf, example, bayes, settings.max_nodes - n_nodes):
            n_before, n_nodes = n_nodes, attempt_split(tree, settings, leaf, n_nodes, settings.max_nodes)
            for child in range(n_before, n_nodes):
                tree.nodes[child].born = n_learned
    return len(scores), n_nodes, n_learned
