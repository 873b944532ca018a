"""Searching one node for its best split.

The node's values in one column are listed with their counts. Every search puts that list in an order and cuts it once.
A bin that holds a range of values is *opened*, that is, listed value by value, only if an upper bound shows that a cut
inside it could be the best. Otherwise it stays *closed*, and is listed as one item.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import inner
from fairbench_plugins.cart.criteria import (
    GINI,
    IGC,
    IGC_OVER_IGS,
    NOTHING,
    TIE,
    Rule,
    Sizes,
    Tally,
    highest_score,
    plus,
    score,
)
from fairbench_plugins.cart.index import Index
from fairbench_plugins.cart.sorting import sort_by_spreading, sort_together

MAX_LEVELS_FOR_SUBSETS = 16
# The best score between two bins is known before the search. The search starts this much below it, so that it still
# finds every split that ties with that score.
BELOW_THE_BEST_EDGE = 1e-9


class Node(NamedTuple):
    rows: Array
    histogram: Array  # [bin] a tally's five numbers
    tally: Tally
    sizes: Sizes


class Scratch(NamedTuple):
    """Room for the search, which allocates nothing."""

    occupied: Array  # [column] its bins that hold any of the node's rows
    n_occupied: Array  # [column]
    counts: Array  # [listed value] a tally's five numbers
    values: Array  # [listed value]
    order: Array
    keys: Array  # what `order` is sorted by
    gathered: Array  # the rows of the bins that are opened
    next_place: Array  # [bin] among the gathered; -1 if it stays closed
    chosen: Array  # the best split's listed values, in its order
    bounds: Array  # [bin] no cut in it, or beside it, scores more
    column_bounds: Array
    spare_keys: Array
    spare_rows: Array


def scratch_for(index: Index) -> Scratch:
    n = 257 + (len(index.cells) if index.has_ranges.any() else 0)
    return Scratch(
        occupied=np.empty((len(index.has_ranges), 256), np.uint32),
        n_occupied=np.empty(len(index.has_ranges), np.uint32),
        counts=np.empty((n, 5)),
        next_place=np.empty(256, np.int64),
        bounds=np.empty(len(index.lowest)),
        column_bounds=np.empty(len(index.has_ranges)),
        **{name: np.empty(n) for name in ("values", "keys", "chosen", "spare_keys")},
        **{name: np.empty(n, np.int64) for name in ("order", "gathered", "spare_rows")},
    )


@inner
def best_split(index: Index, node: Node, rule: Rule, scratch: Scratch) -> tuple[int, int, int, float]:
    """Find the best split. Return its column, how many of `scratch.chosen` go left, their number, and the left weight.

    The column is -1 if no split scores. Ties go to the first column, then to the lowest threshold.
    """
    _find_occupied(index, node, scratch)
    reached = _bound_ranges(index, node, rule, scratch)
    # Start just below the best score between bins, but from 0 for IGC / IGS: rounding can move a ratio by any amount.
    best = 0.0 if rule.criterion == IGC_OVER_IGS else max(reached - BELOW_THE_BEST_EDGE, 0.0)
    found = (-1, 0, 0, 0.0)
    for column in range(len(index.has_ranges)):
        if scratch.column_bounds[column] < best:
            continue
        n_listed = _list_values(index, node, column, best, scratch)
        order = scratch.order[:n_listed]
        for missing_first in range(1 + math.isnan(scratch.values[n_listed - 1])):
            for place in range(n_listed):
                order[place] = place - missing_first
            order[0] %= n_listed  # -1 wraps round to the missing values
            if index.missing_level[column]:
                best, cut = _best_levels(scratch, order, node, rule, best)
            else:
                best, cut = _best_cut(scratch.counts, order, node, rule, best)
            if cut:
                left = NOTHING
                for place in range(n_listed):
                    scratch.chosen[place] = scratch.values[order[place]]
                    left = plus(left, scratch.counts[order[place]], 1.0 if place < cut else 0.0)
                found = (column, cut, n_listed, left.s0y0 + left.s0y1 + left.s1y0 + left.s1y1)
    return found


@inner
def _find_occupied(index: Index, node: Node, scratch: Scratch) -> None:
    """List the bins that hold any of the node's rows, so that later loops skip the empty ones without branching."""
    for column in range(len(index.has_ranges)):
        n_occupied = np.uint64(0)
        for at in range(index.first_bin[column], index.first_bin[column + 1]):
            scratch.occupied[column, n_occupied] = at
            n_occupied += np.uint64(node.histogram[at, 4] > 0)
        scratch.n_occupied[column] = n_occupied


@inner
def _bound_ranges(index: Index, node: Node, rule: Rule, scratch: Scratch) -> float:
    """Fill in the bounds of the numeric columns that have ranges. Returns the best score between their bins."""
    best = 0.0
    for column in range(len(index.has_ranges)):
        scratch.column_bounds[column] = math.inf
        if not index.has_ranges[column] or index.missing_level[column]:
            continue
        below, highest, last = NOTHING, 0.0, index.first_bin[column + 1] - 1
        missing = node.histogram[last]
        for at in scratch.occupied[column, : scratch.n_occupied[column]]:
            if at == last:
                break
            up_to = plus(below, node.histogram[at], 1.0)
            bound = highest_score(below, up_to, node.tally, node.sizes, rule, best)
            if bound > best:
                best = max(best, score(up_to, node.tally, node.sizes, rule, best))
            if missing[4]:  # which may go left too
                least, most = plus(below, missing, 1.0), plus(up_to, missing, 1.0)
                bound = max(bound, highest_score(least, most, node.tally, node.sizes, rule, best))
            scratch.bounds[at], highest, below = bound, max(highest, bound), up_to
        scratch.column_bounds[column] = highest
    return best


@inner
def _list_values(index: Index, node: Node, column: int, best: float, scratch: Scratch) -> Any:
    """Fill `scratch.counts` and `scratch.values`, in ascending order. Returns how many there are.

    Closed ranges that follow each other are listed as one, since no cut beside them can beat `best`.
    """
    first, bins = index.first_bin[column], node.histogram
    if index.has_ranges[column]:
        _gather(index, node, column, best, scratch)
    n_listed: Any = np.int64(0)  # with a plain 0, `_list_rows` would be compiled twice
    follows_closed = False
    for at in scratch.occupied[column, : scratch.n_occupied[column]]:
        is_range = index.is_range[at]
        if is_range and scratch.next_place[at - first] >= 0:
            stop = scratch.next_place[at - first]
            n_listed, follows_closed = _list_rows(index, stop - np.int64(bins[at, 4]), stop, scratch, n_listed), False
        elif is_range and follows_closed:
            for field in range(5):
                scratch.counts[n_listed - 1, field] += bins[at, field]
        else:
            for field in range(5):
                scratch.counts[n_listed, field] = bins[at, field]
            scratch.values[n_listed] = index.lowest[at]
            n_listed, follows_closed = n_listed + 1, is_range
    return n_listed


@inner
def _gather(index: Index, node: Node, column: int, best: float, scratch: Scratch) -> None:
    """Open each range in which a cut could beat `best`, and gather its rows. `next_place` is then where they end."""
    first, n_gathered = index.first_bin[column], 0
    for at in scratch.occupied[column, : scratch.n_occupied[column]]:
        n_rows = np.int64(node.histogram[at, 4])
        is_open = index.is_range[at] and (index.missing_level[column] > 0 or scratch.bounds[at] >= best)
        scratch.next_place[at - first] = n_gathered if is_open else -1
        n_gathered += n_rows * is_open
    for row in node.rows[: len(node.rows) if n_gathered else 0]:
        own = index.bins[row, column]
        if scratch.next_place[own] >= 0:
            scratch.gathered[scratch.next_place[own]] = row
            scratch.next_place[own] += 1
    for place in range(n_gathered):  # with no branch between them, these reads from memory overlap
        scratch.keys[place] = index.values[column, scratch.gathered[place]]


@inner
def _list_rows(index: Index, start: int, stop: int, scratch: Scratch, n_listed: int) -> int:
    """List the values of some gathered rows, after the first `n_listed`."""
    rows, values, previous = scratch.gathered[start:stop], scratch.keys[start:stop], math.nan
    sort_by_spreading(values, rows, scratch.spare_keys, scratch.spare_rows, scratch.order)
    for place, row in enumerate(rows):
        if values[place] != previous:
            previous = values[place]
            scratch.values[n_listed] = previous + 0.0  # the sum turns -0.0 into 0.0
            for field in range(5):
                scratch.counts[n_listed, field] = 0.0
            n_listed += 1
        scratch.counts[n_listed - 1, index.cells[row]] += index.weights[row] if len(index.weights) else 1.0
        scratch.counts[n_listed - 1, 4] += 1
    return n_listed


@inner
def _best_cut(counts: Array, order: Array, node: Node, rule: Rule, best: float) -> tuple[float, int]:
    """Return the best score, and how many of the ordered values then go left: 0 if no cut beats `best`."""
    left, cut = NOTHING, 0
    for place in range(len(order) - 1):
        left = plus(left, counts[order[place]], 1.0)
        found = score(left, node.tally, node.sizes, rule, best)
        if found > best + TIE:
            best, cut = found, place + 1
    return best, cut


@inner
def _best_levels(scratch: Scratch, order: Array, node: Node, rule: Rule, best: float) -> tuple[float, int]:
    """Do as `_best_cut` does for a categorical column, and also put the levels of the best split first in `order`."""
    counts, cut = scratch.counts, 0
    if rule.criterion >= IGC:  # one level against the rest
        for level in range(len(order)):
            found = score(plus(NOTHING, counts[level], 1.0), node.tally, node.sizes, rule, best)
            if found > best + TIE:
                best, cut = found, 1
                order[0], order[level] = order[level], order[0]
        return best, cut

    for level in range(len(order)):
        positive = counts[level, 1] + counts[level, 3]
        scratch.keys[level] = positive / (positive + counts[level, 0] + counts[level, 2])
    sort_together(scratch.keys[: len(order)], order)
    best, cut = _best_cut(counts, order, node, rule, best)
    # That order holds the subset of highest Gini gain (Breiman et al. 1984), and no score exceeds its gain.
    unpenalised = Rule(GINI, 1, 1.0, 0.0, False, False)
    if len(order) > MAX_LEVELS_FOR_SUBSETS or _best_cut(counts, order, node, unpenalised, best)[1] == 0:
        return best, cut
    best, subset = _best_subset(counts[: len(order)], node, rule, best)
    if subset:
        cut = 0
        for level in range(len(order)):
            order[level] = level
            if subset >> level & 1:
                order[cut], order[level] = level, order[cut]
                cut += 1
    return best, cut


@inner
def _best_subset(counts: Array, node: Node, rule: Rule, best: float) -> tuple[float, int]:
    """Return the best score, and a bit for each level that then goes left: 0 if no subset beats `best`."""
    left, subset, best_subset = NOTHING, 0, 0
    for step in range(1, 1 << (len(counts) - 1)):  # Gray code: one level changes sides at each step
        level = 0
        while not step >> level & 1:
            level += 1
        subset ^= 1 << level
        left = plus(left, counts[level], 1.0 if subset >> level & 1 else -1.0)
        found = score(left, node.tally, node.sizes, rule, best)
        if found > best + TIE:
            best, best_subset = found, subset
    return best, best_subset
