"""Choosing and making a leaf's split. Equation numbers are those of Zhang and Ntoutsi (2019).

A candidate split is a `table[branch, group, label]` of weights, with EVERYONE as a third group.
"""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined
from fairbench_plugins.hoeffding import KERNEL_MODULES
from fairbench_plugins.hoeffding.nodes import (
    DEPRIVED,
    EVERYONE,
    FAHT,
    FAVOURED,
    KAMIRAN,
    NO,
    PLAIN,
    YES,
    Arrays,
    Settings,
    is_nominal,
    level_weight,
)

N_THRESHOLDS = 10
MIN_BRANCH_SHARE = 0.01
NEGLIGIBLE = 1e-12

# Tables over even steps from 0 to 1: the entropy of a share, and the normal distribution from -REACH to REACH.
STEPS, REACH = 512, 5.0
ENTROPY = np.array([-sum(p * math.log2(p) for p in (i / STEPS, 1 - i / STEPS) if p > 0) for i in range(STEPS + 2)])
NORMAL = np.array([math.erfc(REACH * (1 - 2 * i / STEPS) / math.sqrt(2)) / 2 for i in range(STEPS + 2)])
SLACK = 0.002  # bits. NORMAL is off by under 2e-5, which moves a gain by under half of this.


@inlined
def _entropy(a: float, b: float) -> float:
    """Return the entropy of two weights in bits, times their sum."""
    return -a * math.log2(a / (a + b)) - b * math.log2(b / (a + b)) if a > 0 and b > 0 else 0.0


@inlined
def _information_gain(table: Array, on_group: bool) -> Any:
    """Return IG, the entropy gain on the label; or with `on_group` IGS, the entropy gain on the group."""
    all_a = all_b = remaining = 0.0
    for v in range(len(table)):
        a = table[v, DEPRIVED, 0] + table[v, DEPRIVED, 1] if on_group else table[v, EVERYONE, 0]
        b = table[v, FAVOURED, 0] + table[v, FAVOURED, 1] if on_group else table[v, EVERYONE, 1]
        all_a, all_b, remaining = all_a + a, all_b + b, remaining + _entropy(a, b)
    return (_entropy(all_a, all_b) - remaining) / (all_a + all_b)


@inlined
def _discrimination(dr: float, dg: float, fr: float, fg: float) -> float:
    """Return the discrimination of equation 1, or 0 if a group is absent.

    The arguments are the weights of the deprived (d) and favoured (f) rows that were rejected (r) and granted (g).
    """
    return fg / (fg + fr) - dg / (dg + dr) if fg + fr > 0 and dg + dr > 0 else 0.0


@inlined
def _fairness_gain(table: Array) -> Any:
    """Return the fairness gain of equation 2: FG = |Disc(D)| - sum over v of |D_v| / |D| * |Disc(D_v)|."""
    all_dr = all_dg = all_fr = all_fg = remaining = 0.0
    for v in range(len(table)):
        dr, dg = table[v, DEPRIVED, 0], table[v, DEPRIVED, 1]
        fr, fg = table[v, FAVOURED, 0], table[v, FAVOURED, 1]
        all_dr, all_dg, all_fr, all_fg = all_dr + dr, all_dg + dg, all_fr + fr, all_fg + fg
        remaining += (dr + dg + fr + fg) * abs(_discrimination(dr, dg, fr, fg))
    total = all_dr + all_dg + all_fr + all_fg
    return abs(_discrimination(all_dr, all_dg, all_fr, all_fg)) - remaining / total


@cached_kernel(calls_into=KERNEL_MODULES)
def merit(table: Array, criterion: int, leaf_weight: float) -> Any:
    """Return a split's merit. Not splitting has merit 0, and so has a split without two sizeable branches."""
    sizeable = 0
    for v in range(len(table)):
        sizeable += table[v, EVERYONE, 0] + table[v, EVERYONE, 1] > MIN_BRANCH_SHARE * leaf_weight
    if sizeable < 2:
        return 0.0
    ig = _information_gain(table, False)
    if criterion == PLAIN:
        return ig
    if criterion == KAMIRAN:
        return ig - _information_gain(table, True)
    fg = _fairness_gain(table)
    return ig if criterion == FAHT and abs(fg) < NEGLIGIBLE else ig * fg  # equation 3


@inlined
def _weight_up_to(summary: Any, at: tuple[int, int], threshold: float) -> Any:
    if threshold < summary.low[at]:
        return 0.0
    if threshold >= summary.high[at]:
        return summary.weight[at]
    z = (summary.mean[at] - threshold) * math.sqrt(summary.precision[at] / 2)
    return summary.weight[at] * math.erfc(z) / 2


@inlined
def _threshold(summary: Any, i: int) -> Any:
    low, high = min(summary.low[NO], summary.low[YES]), max(summary.high[NO], summary.high[YES])
    return low + (high - low) * (i + 1) / (N_THRESHOLDS + 1)


@inlined
def _tabulate(tree: Arrays, leaf: int, summary: Any, threshold: float) -> int:
    """Fill `tree.table` with a branch for each level, or for each side of the threshold. Returns how many."""
    table = tree.table
    if is_nominal(tree, summary.column):
        levels = tree.levels[leaf, tree.starts[summary.column] : tree.starts[summary.column + 1]]
        for v in range(len(levels)):
            for label in range(2):
                table[v, DEPRIVED, label] = levels[v].weight[DEPRIVED, label]
                table[v, FAVOURED, label] = levels[v].weight[FAVOURED, label]
                table[v, EVERYONE, label] = level_weight(levels[v], label)
        return len(levels)
    for group in range(3):
        for label in range(2):
            left = _weight_up_to(summary, (group, label), threshold)
            table[0, group, label], table[1, group, label] = left, summary.weight[group, label] - left
    return 2


@inlined
def _best_of_column(tree: Arrays, leaf: int, summary: Any, criterion: int) -> tuple[float, float]:
    """Return the merit and threshold of the best split on one column."""
    best = best_threshold = 0.0
    if summary.weight[NO] > 0 and summary.weight[YES] > 0:
        leaf_weight = tree.nodes[leaf].learned[0] + tree.nodes[leaf].learned[1]
        for i in range(1 if is_nominal(tree, summary.column) else N_THRESHOLDS):
            threshold = _threshold(summary, i)
            n_branches = _tabulate(tree, leaf, summary, threshold)
            found = merit(tree.table[:n_branches], criterion, leaf_weight)
            if found > best:
                best, best_threshold = found, threshold
    return best, best_threshold


@inlined
def _interpolate(table: Array, share: float) -> Any:
    """Interpolate linearly between a table's two nearest entries."""
    position = STEPS * min(share, 1.0) if share > 0 else 0.0
    at = np.uint32(position)
    return table[at] + (position - at) * (table[at + np.uint32(1)] - table[at])


@inlined
def _least_entropy(a: float, b: float) -> Any:
    """Return a cheap lower bound on `_entropy`. Interpolation gives one, because the entropy is concave."""
    return (a + b) * _interpolate(ENTROPY, a / (a + b))


@inlined
def _rough_weight_up_to(summary: Any, at: tuple[int, int], threshold: float) -> Any:
    z = (threshold - summary.mean[at]) * math.sqrt(summary.precision[at])
    share = _interpolate(NORMAL, 0.5 + z * (0.5 / REACH))
    return summary.weight[at] * (
        0.0 if threshold < summary.low[at] else 1.0 if threshold >= summary.high[at] else share
    )


@inlined
def _ceiling(tree: Arrays, leaf: int, summary: Any) -> Any:
    """Return a cheap upper bound on a column's best information gain, which no criterion's merit exceeds."""
    no, yes = summary.weight[NO], summary.weight[YES]
    if no == 0 or yes == 0:
        return 0.0
    if is_nominal(tree, summary.column):
        remaining = 0.0
        for level in tree.levels[leaf, tree.starts[summary.column] : tree.starts[summary.column + 1]]:
            remaining += _least_entropy(level_weight(level, 0), level_weight(level, 1))
    else:
        remaining = math.inf
        for i in range(N_THRESHOLDS):
            threshold = _threshold(summary, i)
            a, b = _rough_weight_up_to(summary, NO, threshold), _rough_weight_up_to(summary, YES, threshold)
            remaining = min(remaining, _least_entropy(a, b) + _least_entropy(no - a, yes - b))
    return (_entropy(no, yes) - remaining) / (no + yes) + SLACK


@inlined
def _may_lead(tree: Arrays, leaf: int, criterion: int, epsilon: float) -> bool:
    """Tell whether a column may lead all others by more than epsilon. Most attempts end here.

    Columns are scored from the highest ceiling down, until the rest cannot change the answer.
    """
    summaries = tree.summaries[leaf, : tree.nodes[leaf].n_summaries]
    for summary in summaries:
        summary.ceiling = _ceiling(tree, leaf, summary)
    best = second = 0.0
    for _ in range(len(summaries)):
        highest = summaries[0]
        for summary in summaries:
            if summary.ceiling > highest.ceiling:
                highest = summary
        if best - second > epsilon:
            if highest.ceiling < best - epsilon:
                return True
        elif highest.ceiling <= best + epsilon:
            return False
        found, _ = _best_of_column(tree, leaf, highest, criterion)
        best, second, highest.ceiling = max(best, found), max(second, min(best, found)), -math.inf
    return best - second > epsilon


@inlined
def _tabulate_missing(tree: Arrays, leaf: int, summary: Any) -> None:
    """Fill `tree.table` with a branch for the rows that have a value in the column, and one for the rest."""
    table, node = tree.table, tree.nodes[leaf]
    for label in range(2):
        for group in range(3):
            present = summary.weight[group, label]
            if group == EVERYONE and is_nominal(tree, summary.column):
                present = summary.weight[DEPRIVED, label] + summary.weight[FAVOURED, label]
            learned = node.learned[label] if group == EVERYONE else node.cells[group, label]
            table[0, group, label], table[1, group, label] = present, max(learned - present, 0.0)


@inlined
def _best_missing(tree: Arrays, leaf: int, criterion: int, epsilon: float) -> tuple[float, int]:
    """Return the merit and slot of the best split on whether a value is missing, among those with IG > epsilon."""
    best, best_slot = 0.0, 0
    leaf_weight = tree.nodes[leaf].learned[0] + tree.nodes[leaf].learned[1]
    for slot in range(tree.nodes[leaf].n_summaries):
        summary = tree.summaries[leaf, slot]
        if summary.weight[NO] + summary.weight[YES] < leaf_weight:
            _tabulate_missing(tree, leaf, summary)
            found = merit(tree.table[:2], criterion, leaf_weight)
            if found > best and _information_gain(tree.table[:2], False) > epsilon:
                best, best_slot = found, slot
    return best, best_slot


@inlined
def _new_child(tree: Arrays, branch: int, n_nodes: int) -> Any:
    """Take the next spare node as a child, and give it the weights in one branch of `tree.table`."""
    child = tree.nodes[tree.spare[n_nodes]]
    child.weight[0], child.weight[1] = tree.table[branch, EVERYONE, 0], tree.table[branch, EVERYONE, 1]
    return tree.spare[n_nodes]


@inlined
def _split_on_missing(tree: Arrays, leaf: int, summary: Any, n_nodes: int) -> int:
    """Split a leaf on whether a value is missing, and return the new number of nodes.

    No number exceeds the threshold and no level has a child, so every value that is present takes the first branch.
    """
    node = tree.nodes[leaf]
    node.column, node.threshold = summary.column, math.inf
    _tabulate_missing(tree, leaf, summary)
    node.first_child = node.default_child = _new_child(tree, 0, n_nodes)
    node.second_child = node.missing_child = _new_child(tree, 1, n_nodes + 1)
    return n_nodes + 2


@inlined
def _split(tree: Arrays, leaf: int, summary: Any, threshold: float, n_nodes: int) -> int:
    node, heaviest = tree.nodes[leaf], 0.0
    node.column, node.threshold, node.first_child = summary.column, threshold, tree.spare[n_nodes]
    for v in range(_tabulate(tree, leaf, summary, threshold)):
        weight = tree.table[v, EVERYONE, 0] + tree.table[v, EVERYONE, 1]
        if weight > 0:
            child = _new_child(tree, v, n_nodes)
            if is_nominal(tree, node.column):
                tree.levels[leaf, tree.starts[node.column] + v].child = child
            else:
                node.second_child = child
            if weight > heaviest:
                node.default_child, node.missing_child, heaviest = child, child, weight
            n_nodes += 1
    return n_nodes


@cached_kernel(calls_into=KERNEL_MODULES)
def attempt_split(tree: Arrays, settings: Settings, leaf: int, n_nodes: int, max_nodes: int) -> Any:
    """Split if the Hoeffding bound allows it and the children fit. Returns the new number of nodes."""
    node = tree.nodes[leaf]
    node.since_attempt = 0.0
    if node.learned[0] == 0 or node.learned[1] == 0:
        return n_nodes
    epsilon = math.sqrt(math.log(1 / settings.delta) / (2 * (node.weight[0] + node.weight[1])))
    on_missing, missing_slot = _best_missing(tree, leaf, settings.criterion, epsilon)
    if epsilon >= settings.tau and on_missing <= epsilon and not _may_lead(tree, leaf, settings.criterion, epsilon):
        return n_nodes

    best = second = best_threshold = 0.0
    best_slot = 0
    for slot in range(node.n_summaries):
        found, threshold = _best_of_column(tree, leaf, tree.summaries[leaf, slot], settings.criterion)
        second = max(second, min(best, found))
        if found > best:
            best, best_slot, best_threshold = found, slot, threshold
    if on_missing - best > (NEGLIGIBLE if epsilon < settings.tau else epsilon):
        return _split_on_missing(tree, leaf, tree.summaries[leaf, missing_slot], n_nodes)
    if best < NEGLIGIBLE or not (best - second > epsilon or epsilon < settings.tau):
        return n_nodes
    summary = tree.summaries[leaf, best_slot]
    if n_nodes + (summary.n_levels if is_nominal(tree, summary.column) else 2) > max_nodes:
        return n_nodes
    return _split(tree, leaf, summary, best_threshold, n_nodes)
