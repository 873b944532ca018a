"""Choosing a tree's depth from the training rows."""

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel
from fairbench_plugins.cart.criteria import GINI, Rule
from fairbench_plugins.cart.growing import Grower
from fairbench_plugins.cart.inputs import Sample
from fairbench_plugins.cart.tree import Tree

FOLDS = 10
UNPRUNED_DEPTH = 30


def pruned_depth(grower: Grower, min_samples_leaf: int, seed: int | None) -> int:
    """Return CART's depth after cost-complexity pruning, by cross-validation and the one-standard-error rule."""
    sample, rule = grower.sample, Rule(GINI, min_samples_leaf)
    # If a node's rarer label has at most this many rows, it cannot be the majority of any leaf. Splitting such a node
    # saves no error, and the split would always be pruned.
    negligible = min_samples_leaf // 2 if sample.weights is None else 0
    tree = grower.grow(rule, UNPRUNED_DEPTH, negligible=negligible)
    if len(tree) == 1:
        return 0
    limits = pruning_limits(tree)
    steps = np.unique(limits)
    alphas = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)  # one for each tree in the pruning sequence
    errors = np.zeros(len(alphas))
    folds = _folds(sample, seed)
    for training, held_out in folds:
        of_the_rest = grower.grow(rule, UNPRUNED_DEPTH, training, negligible)
        errors += pruned_errors(of_the_rest, of_the_rest.count(sample, held_out), alphas)
    tested = np.sort(np.concatenate([held_out for _, held_out in folds]))  # the earliest of dated rows never are
    weights = np.ones(len(tested)) if sample.weights is None else sample.weights[tested]
    rates = np.clip(errors / weights.sum(), 0, 1)
    n = weights.sum() ** 2 / (weights**2).sum()
    standard_error = np.sqrt(rates.min() * (1 - rates.min()) / n)
    alpha = alphas[rates <= rates.min() + standard_error][-1]
    return int(tree.nodes["depth"][limits > alpha].max(initial=-1)) + 1


def _folds(sample: Sample, seed: int | None) -> list[tuple[Array, Array]]:
    """Return the training and held-out rows of each fold."""
    if sample.links:
        return sample.links.folds(sample.y, min(FOLDS, max(len(sample) - 1, 2)), seed)
    fold_of_row = np.random.default_rng(seed).permutation(len(sample)) % FOLDS
    return [(np.flatnonzero(fold_of_row != at), np.flatnonzero(fold_of_row == at)) for at in np.unique(fold_of_row)]


def pruning_limits(tree: Tree) -> Array:
    """Return for each node the cost per leaf (alpha, in error rate) at which its split is pruned.

    It is 0 for leaves.
    """
    saved, end = _errors_saved(tree, tree.counts)[1], len(tree)
    limits = np.zeros(end + 1)
    _fill_limits(tree.nodes["left"].copy(), saved, limits, np.zeros(end + 1), np.full(end + 1, end))
    # Rounding keeps limits that are equal on paper from becoming separate steps.
    return np.asarray(np.round(limits[:end] / tree.counts[0].sum(), 14))


@cached_kernel()
def _fill_limits(left_child: Array, saved: Array, limits: Array, sizes: Array, weaker: Array) -> None:
    """Compute the pruning limits from the leaves upwards.

    Splits that are pruned at the same cost form a set. Each subtree keeps its sets in a linked list, strongest first.
    A set is known by its highest node. Its strength is the errors that it saves for each split.
    The last three arrays have one more place than there are nodes, which ends every list.
    """
    end = len(saved)
    limits[end] = -1.0
    for node in range(len(saved) - 1, -1, -1):
        left = left_child[node]
        if not left:
            continue
        first, second = left if left_child[left] else end, left + 1 if left_child[left + 1] else end
        total, splits, last = max(saved[node], 0.0), 1.0, node
        while first != end or second != end:
            if limits[second] > limits[first]:
                first, second = second, first
            if last == node and limits[first] >= total / splits:  # a stronger set holds this node up with it
                total, splits = total + limits[first] * sizes[first], splits + sizes[first]
                first = weaker[first]
            else:
                weaker[last], last, first = first, first, weaker[first]
        limits[node], sizes[node], weaker[last] = total / splits, splits, end
    for node, left in enumerate(left_child):
        if left:
            limits[left], limits[left + 1] = min(limits[left], limits[node]), min(limits[left + 1], limits[node])


def pruned_errors(tree: Tree, counts: Array, alphas: Array) -> Array:
    """Return the misclassified weight among the rows in `counts`, with the tree pruned at each of the `alphas`."""
    at_root, saved = _errors_saved(tree, counts)
    # A split is kept under as many of the ascending alphas as lie below its limit.
    saved_by_reach = np.bincount(alphas.searchsorted(pruning_limits(tree)), saved, len(alphas) + 1)
    return np.asarray(at_root - saved_by_reach[::-1].cumsum()[-2::-1])


def _errors_saved(tree: Tree, counts: Array) -> tuple[float, Array]:
    """Return the errors of the root as a leaf, and how many fewer each node's two children make than it does."""
    errors = counts.sum(axis=1)[np.arange(len(tree)), 1 - tree.labels]
    saved = np.zeros(len(tree))
    left = tree.nodes["left"][tree.branches]
    saved[tree.branches] = errors[tree.branches] - errors[left] - errors[left + 1]
    return float(errors[0]), saved
