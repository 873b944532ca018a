"""The compiled Hoeffding tree: how a row finds its leaf, and when a leaf that learns it tries to split."""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined
from fairbench_plugins.hoeffding import KERNEL_MODULES, leaves
from fairbench_plugins.hoeffding.nodes import MISSING, PLAIN, ROOT, Arrays, Block, NodeIndex, Row, Settings
from fairbench_plugins.hoeffding.splits import attempt_split

# A leaf is refreshed after this many rows, or sooner if they are this share of all that it has learned.
REFRESH_ROWS, REFRESH_SHARE = 200.0, 0.25

Example = tuple[Row, Any, Any, float]  # a row, with its label, group and weight


@inlined
def child_of(tree: Arrays, at: NodeIndex, x: Row) -> Any:
    node, (numbers, codes) = tree.nodes[at], x
    column = tree.columns[node.column]
    if column.stop:
        code = codes[column.place]
        if code == column.start + MISSING:
            return node.missing_child
        return np.uint32(tree.levels[at, code].child or node.default_child)
    value = numbers[column.place]
    if math.isnan(value):
        return node.missing_child
    return node.second_child if value > node.threshold else node.first_child


@inlined
def find_leaf(tree: Arrays, root: NodeIndex, x: Row) -> Any:
    at = root
    while tree.nodes[at].first_child:
        at = child_of(tree, at, x)
    return at


@inlined
def take_every_column(tree: Arrays, leaf: NodeIndex) -> None:
    node = tree.nodes[leaf]
    while node.n_slots < len(tree.columns):
        slot = tree.slots[leaf, node.n_slots]
        slot.column, slot.summary = node.n_slots, tree.columns[node.n_slots].place
        node.n_slots += 1


@inlined
def learn(tree: Arrays, settings: Settings, leaf: NodeIndex, example: Example, bayes: float, room: int) -> Any:
    """Teach a leaf one row, and return whether it is time to try a split.

    bayes: the log odds that naive Bayes gave this row before it was learned.
    room: how many more nodes the tree may have. No split is tried with fewer than 2.
    """
    node, (x, label, group, weight) = tree.nodes[leaf], example
    if node.learned > 0:  # before its first row, naive Bayes predicts the majority label, so neither leads
        node.bayes_lead += weight * (((bayes > 0) == label) - ((node.yes > node.no) == label))
    group, label = np.uint8(group * (settings.criterion != PLAIN)), np.uint8(label)  # a plain tree reads no groups
    leaves.count(tree, leaf, x, group, label, weight)
    node.weight[group, label] += weight
    node.no += weight * (1 - label)
    node.yes += weight * label
    node.learned += weight
    node.since_attempt += weight
    node.since_refresh += weight
    is_due = node.since_attempt >= settings.grace_period and room >= 2
    if is_due or node.since_refresh >= min(REFRESH_ROWS, REFRESH_SHARE * node.learned):
        leaves.refresh(tree, leaf)
    return is_due


@cached_kernel(calls_into=KERNEL_MODULES)
def test_then_train(
    tree: Arrays, settings: Settings, rows: Block, scores: Array, start: int, delay: int, n_nodes: int, n_learned: int
) -> tuple[int, int, int]:
    """Score row i and then learn row i - delay, for each i from `start` on.

    Returns the row reached, `n_nodes` and `n_learned`. It stops early if a split might overrun the arrays.
    """
    numbers, codes, labels, groups, weights = rows
    can_fill_up = len(tree.nodes) < settings.max_nodes
    for row in range(start, len(scores)):
        due = row - delay
        if due >= 0 and can_fill_up and n_nodes + len(tree.table) > len(tree.nodes):
            return row, n_nodes, n_learned
        x = numbers[row], codes[row]
        leaf = find_leaf(tree, ROOT, x)
        is_needed = delay == 0 or tree.nodes[leaf].bayes_lead >= 0  # to learn the row, or to score it
        bayes = leaves.naive_bayes(tree, leaf, x) if is_needed else 0.0
        scores[row] = leaves.score(tree.nodes[leaf], bayes)

        n_learned += due >= 0
        if due < 0 or weights[due] == 0:
            continue
        if delay:
            x = numbers[due], codes[due]
            leaf = find_leaf(tree, ROOT, x)
            bayes = leaves.naive_bayes(tree, leaf, x)
        take_every_column(tree, leaf)
        example = x, labels[due], groups[due], weights[due]
        if learn(tree, settings, leaf, example, bayes, settings.max_nodes - n_nodes):
            n_before, n_nodes = n_nodes, attempt_split(tree, settings, leaf, n_nodes, settings.max_nodes)
            for child in range(n_before, n_nodes):
                tree.nodes[child].born = n_learned
    return len(scores), n_nodes, n_learned
