"""Scoring many rows with a tree that does not change meanwhile, as an ensemble's members do.

It gives what `kernel.naive_bayes` would, bit for bit. It goes leaf by leaf and column by column, so that each level's
likelihood ratio is worked out once.
"""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined
from fairbench_plugins.hoeffding import KERNEL_MODULES
from fairbench_plugins.hoeffding.kernel import find_leaf, gaussian_exponent, level_ratio, majority, within_range
from fairbench_plugins.hoeffding.nodes import NO, ROOT, YES, Arrays, is_nominal


def scores_of(tree: Arrays, values: Array) -> Array:
    n_rows = values.shape[1]
    scores, exponents = np.empty(n_rows), np.empty(n_rows)
    places = np.empty((2, n_rows), np.uint32)
    _score(tree, values, scores, exponents, places, np.zeros(len(tree.nodes), np.int64), np.empty(len(tree.table) + 1))
    return scores


@cached_kernel(calls_into=KERNEL_MODULES)
def _score(
    tree: Arrays, values: Array, scores: Array, exponents: Array, places: Array, ends: Array, ratios: Array
) -> None:
    leaves, by_leaf, n_placed = places[0], places[1], 0
    for row in range(len(scores)):
        leaves[row] = find_leaf(tree, ROOT, values[:, row])
        ends[leaves[row]] += 1
    for leaf in range(len(ends)):
        ends[leaf], n_placed = n_placed, n_placed + ends[leaf]
    for row, leaf in enumerate(leaves):
        by_leaf[ends[leaf]] = row
        ends[leaf] += 1

    for leaf, node in enumerate(tree.nodes):
        rows = by_leaf[ends[leaf - 1] if leaf else 0 : ends[leaf]]
        by_bayes = node.bayes_lead >= 0 and node.learned[0] > 0 and node.learned[1] > 0
        start = node.weight[1] / node.weight[0] if by_bayes else majority(node)
        for row in rows:
            scores[row], exponents[row] = start, 0.0
        if not (by_bayes and len(rows)):
            continue
        for summary in tree.summaries[leaf, : node.n_summaries]:
            if summary.weight[NO] == 0 or summary.weight[YES] == 0:
                continue
            if is_nominal(tree, summary.column):
                _multiply_by_levels(tree, leaf, summary, values[summary.column], rows, scores, exponents, ratios)
            else:
                _multiply_by_gaussians(summary, values[summary.column], rows, scores, exponents)
        for row in rows:
            scores[row] /= scores[row] + math.exp(-exponents[row])


@inlined
def _multiply_by_levels(
    tree: Arrays, leaf: int, summary: Any, codes: Array, rows: Array, odds: Array, exponents: Array, ratios: Array
) -> None:
    ratios[0] = 1.0  # for a level that is missing or unlisted
    for code, level in enumerate(tree.levels[leaf, tree.starts[summary.column] : tree.starts[summary.column + 1]]):
        ratios[code + 1] = level_ratio(summary, level)
    for row in rows:
        ratio = ratios[np.uint32(codes[row] + 1 if codes[row] >= 0 else 0.0)]
        odds[row], exponents[row] = within_range(odds[row] * ratio, exponents[row])


@inlined
def _multiply_by_gaussians(summary: Any, numbers: Array, rows: Array, odds: Array, exponents: Array) -> None:
    ratio = math.sqrt(summary.precision[YES] / summary.precision[NO])
    for row in rows:
        if not math.isnan(numbers[row]):
            exponent = exponents[row] + gaussian_exponent(summary, numbers[row])
            odds[row], exponents[row] = within_range(odds[row] * ratio, exponent)
