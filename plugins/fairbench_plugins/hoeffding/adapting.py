"""The compiled loops of the two trees that adapt to drift: the Hoeffding adaptive tree, and a forest's member.

Both grow a replacement beside a subtree, as its root's `alternate`. Like `kernel.test_then_train`, they score row i
and then learn row i - delay, from `start` on. They return the row reached, and stop early when they need more nodes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined, inner
from fairbench_plugins.hoeffding import KERNEL_MODULES, adwin, kernel, leaves
from fairbench_plugins.hoeffding.nodes import MISSING, ROOT, Arrays, Block, NodeIndex, Row, Settings
from fairbench_plugins.hoeffding.splits import attempt_split

MIN_WIDTH = 300  # of both windows, before an alternate is judged
LOG_RISK = math.log(2 / 0.05)
WARNING, DRIFT = range(2)  # a forest member's detectors

STATE = np.dtype(
    [
        ("n_nodes", "i8"),
        ("n_needed", "i8"),  # for the row at which the loop stopped
        ("n_replaced", "i8"),
        ("random", "u8"),
        ("n_columns", "i8"),  # in a forest: the columns that the learned rows have shown
        ("right", "f8"),  # in a forest: the weight of the rows predicted rightly, and of all
        ("judged", "f8"),
    ]
)
# A node that a row passes. At a leaf, the log odds that naive Bayes gave.
VISIT = np.dtype([("node", "u4"), ("in_alternate", "u4"), ("bayes", "f8")])


class Answers(NamedTuple):
    """What a loop finds for each row."""

    scores: Array
    accuracies: Array  # of a forest's member, when it scored the row
    were_right: Array  # of an adaptive tree, just before it learned the row
    sizes: Array  # the nodes after learning it are added to this


@inlined
def _uniform(state: Any) -> Any:
    """Draw a number in [0, 1) by SplitMix64 (Steele, Lea and Flood, 2014), whose one-word state is easy to pickle."""
    state.random += np.uint64(0x9E3779B97F4A7C15)
    z = (state.random ^ (state.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def _draw(state: Any, cumulative: Array) -> int:
    """Draw a whole number, from 0 up, given its cumulative distribution.

    It counts the entries that a uniform draw reaches. Leaving the loop early would be slower, since the processor
    would mispredict that branch.
    """
    uniform, drawn = _uniform(state), 0
    for at in range(len(cumulative)):
        drawn += uniform >= cumulative[at]
    return drawn


@inlined
def _release(tree: Arrays, state: Any, node: int) -> None:
    if node:
        state.n_nodes -= 1
        tree.spare[state.n_nodes] = node


@inlined
def _release_below(tree: Arrays, state: Any, at: NodeIndex) -> None:
    node = tree.nodes[at]
    _release(tree, state, node.alternate)
    if node.second_child:
        _release(tree, state, node.first_child)
        _release(tree, state, node.second_child)
    elif node.first_child:
        column = tree.columns[node.column]
        for level in tree.levels[at, column.start : column.stop]:
            _release(tree, state, level.child)


@inlined
def _copy_bytes(source: Array, target: Array) -> None:
    """Copy records byte by byte, because assigning whole records takes many seconds to compile."""
    source_bytes, target_bytes = source.view(np.uint8).flat, target.view(np.uint8).flat
    for at in range(len(source_bytes)):
        target_bytes[at] = source_bytes[at]


@inlined
def _copy(tree: Arrays, source: NodeIndex, target: NodeIndex) -> None:
    _copy_bytes(tree.nodes[source : source + 1], tree.nodes[target : target + 1])
    _copy_bytes(tree.slots[source], tree.slots[target])
    _copy_bytes(tree.summaries[source], tree.summaries[target])
    _copy_bytes(tree.levels[source], tree.levels[target])


@inner
def _retire_alternate(tree: Arrays, state: Any, at: NodeIndex, takes_over: bool) -> None:
    """Drop a node's alternate, or let it replace the node. Whatever is cut off is emptied, to be used again."""
    alternate = tree.nodes[at].alternate
    n_before, tree.nodes[at].alternate = state.n_nodes, 0
    empty = tree.spare[n_before]
    if takes_over:
        _release_below(tree, state, at)
        _copy(tree, alternate, at)
        _copy(tree, empty, alternate)
        state.n_replaced += 1
    _release(tree, state, alternate)
    while n_before > state.n_nodes:
        n_before -= 1
        _release_below(tree, state, tree.spare[n_before])
        _copy(tree, empty, tree.spare[n_before])


@inlined
def _start_alternate(tree: Arrays, state: Any, at: NodeIndex) -> None:
    tree.nodes[at].alternate = tree.spare[state.n_nodes]
    state.n_nodes += 1


@inlined
def _max_nodes(settings: Settings, in_alternate: bool) -> int:
    """Return the limit on nodes. Alternates have a higher one, so that a full tree can still adapt."""
    return settings.max_nodes * (2 if in_alternate else 1)


# The Hoeffding adaptive tree.


@inlined
def _visit(tree: Arrays, detectors: Array, trail: Array, x: Row) -> tuple[float, int, int]:
    """Note each path of a row in `trail`: the tree's own, then that of each alternate on the way.

    Returns the score, the length of the trail, and the number of paths.
    """
    n_visits = n_searched = n_paths = 0
    score = votes = 0.0
    root = ROOT
    while True:
        at = root
        while tree.nodes[at].first_child:
            trail[n_visits].node = at
            n_visits += 1
            at = kernel.child_of(tree, at, x)
        leaf = trail[n_visits]
        leaf.node, leaf.in_alternate, leaf.bayes = at, root != 0, leaves.naive_bayes(tree, at, x)
        n_visits += 1
        n_paths += 1
        if root == 0 or at != root:  # an alternate has no vote until it has split
            detector = detectors[at]
            vote = (detector.width / detector.errors if detector.errors else detector.width + 2.0) ** 2
            votes += vote
            score += vote / votes * (leaves.score(tree.nodes[at], leaf.bayes) - score)
        root = ROOT
        while root == 0 and n_searched < n_visits:
            root = tree.nodes[trail[n_searched].node].alternate
            n_searched += 1
        if root == 0:
            return score, n_visits, n_paths


@inlined
def _significant_lead(own: Any, alternate: Any) -> Any:
    """Return how much lower the alternate's error is than the node's own, or 0 if the difference may be chance."""
    if min(own.width, alternate.width) <= MIN_WIDTH:
        return 0.0
    error = adwin.estimate(own)
    lead = error - adwin.estimate(alternate)
    return lead if lead**2 > 2 * error * (1 - error) * LOG_RISK * (1 / own.width + 1 / alternate.width) else 0.0


@inlined
def _adapt(tree: Arrays, detectors: Array, state: Any, at: int, has_worsened: bool) -> None:
    """Adapt an inner node after it has seen a row.

    If its error has risen, start a new alternate subtree in place of any old one. Otherwise, if the errors of the node
    and of its alternate differ significantly, keep only the better of the two.
    """
    alternate = tree.nodes[at].alternate
    if alternate:
        lead = 0.0 if has_worsened else _significant_lead(detectors[at], detectors[alternate])
        if lead > 0:
            _copy_bytes(detectors[alternate : alternate + 1], detectors[at : at + 1])
        if lead or has_worsened:
            n_before = state.n_nodes
            _retire_alternate(tree, state, at, lead > 0)
            for freed in range(state.n_nodes, n_before):
                adwin.reset(detectors[tree.spare[freed]])
    if has_worsened:
        _start_alternate(tree, state, at)


@cached_kernel(calls_into=KERNEL_MODULES)
def adaptive_tree(
    tree: Arrays,
    settings: Settings,
    states: Array,
    detectors: Array,
    trail: Array,
    poisson: Array,
    drift_delta: float,
    rows: Block,
    answers: Answers,
    start: int,
    delay: int,
) -> int:
    """Score and learn rows with a Hoeffding adaptive tree, and return the row reached.

    `detectors` has one for each node. `poisson` is the distribution function of a leaf's random weight.
    """
    state, (numbers, codes, labels, groups, weights) = states[0], rows
    for row in range(start, len(labels)):
        x = numbers[row], codes[row]
        score, n_visits, n_paths = _visit(tree, detectors, trail, x)
        answers.scores[row], due = score, row - delay
        if due < 0:
            continue
        if weights[due] > 0:
            if delay:
                x = numbers[due], codes[due]
                score, n_visits, n_paths = _visit(tree, detectors, trail, x)
            state.n_needed = state.n_nodes + n_visits + n_paths * len(tree.table) + 1
            if state.n_needed > len(tree.nodes):
                return row
            answers.were_right[due] = (score > 0.5) == labels[due]
            is_wrong = False
            for step in range(n_visits - 1, -1, -1):  # upwards, so that no node is visited after it is discarded
                visit, at = trail[step], trail[step].node
                is_leaf = not tree.nodes[at].first_child
                if is_leaf:
                    is_wrong = (leaves.score(tree.nodes[at], visit.bayes) > 0.5) != labels[due]
                errors, width = detectors[at].errors, detectors[at].width
                has_changed = adwin.update(detectors[at], is_wrong, drift_delta)
                if is_leaf:
                    example = x, labels[due], groups[due], weights[due] * max(_draw(state, poisson), 1)
                    kernel.take_every_column(tree, at)
                    max_nodes = _max_nodes(settings, visit.in_alternate != 0)
                    if kernel.learn(tree, settings, at, example, visit.bayes, max_nodes - state.n_nodes):
                        state.n_nodes = attempt_split(tree, settings, at, state.n_nodes, max_nodes)
                        if tree.nodes[at].first_child:
                            adwin.reset(detectors[at])
                else:
                    _adapt(tree, detectors, state, at, has_changed and adwin.estimate(detectors[at]) >= errors / width)
        answers.sizes[due] += state.n_nodes
    return len(labels)


# A member of the adaptive random forest.


@inlined
def _has_value(x: Row, column: Any) -> Any:
    numbers, codes = x
    return codes[column.place] != column.start + MISSING if column.stop else not math.isnan(numbers[column.place])


@inlined
def _draw_columns(tree: Arrays, state: Any, leaf: int, n_wanted: int) -> None:
    """Draw a leaf's columns by reservoir sampling, so that a column that appears later can still enter an old leaf."""
    node, empty = tree.nodes[leaf], tree.spare[state.n_nodes]
    while node.n_offered < state.n_columns:
        at = np.int64(node.n_slots)
        if at < n_wanted:
            node.n_slots += 1
        else:
            at = np.int64(_uniform(state) * (node.n_offered + 1))
        if at < n_wanted:
            _copy_bytes(tree.summaries[empty, at], tree.summaries[leaf, at])
            tree.slots[leaf, at].column, tree.slots[leaf, at].summary = node.n_offered, at
        node.n_offered += 1


@inlined
def _drawn_part(tree: Arrays, leaf: int, x: Row, room: Row) -> Row:
    """Return the part of a row that a leaf reads, written in `room`. It has a number, or NaN, for each slot."""
    (numbers, codes), (own_numbers, own_codes) = x, room
    n_slots, n_codes = tree.nodes[leaf].n_slots, 0
    for at in range(n_slots):
        column = tree.columns[tree.slots[leaf, at].column]
        if column.stop:
            own_numbers[at], own_codes[n_codes] = math.nan, codes[column.place]
            n_codes += 1
        else:
            own_numbers[at] = numbers[column.place]
    return own_numbers[:n_slots], own_codes[:n_codes]


@inlined
def _predict(tree: Arrays, root: NodeIndex, x: Row, room: Row) -> tuple[Any, Row, float]:
    """Return a row's leaf, the part of the row that the leaf reads, and its naive Bayes log odds."""
    leaf = kernel.find_leaf(tree, root, x)
    part = _drawn_part(tree, leaf, x, room)
    return leaf, part, leaves.naive_bayes(tree, leaf, part)


@inlined
def _detect_drift(tree: Arrays, state: Any, detectors: Array, is_wrong: bool, deltas: tuple[float, float]) -> None:
    """Update both detectors. A warning starts a background tree. At a drift that tree, or an empty one, takes over."""
    for kind in range(2):
        if adwin.update(detectors[kind], is_wrong, deltas[kind]):
            if not tree.nodes[ROOT].alternate:
                _start_alternate(tree, state, ROOT)
            _retire_alternate(tree, state, ROOT, kind == DRIFT)
            adwin.reset(detectors[WARNING])
            if kind == WARNING:
                _start_alternate(tree, state, ROOT)
            else:
                adwin.reset(detectors[DRIFT])
                state.right = state.judged = 0.0


@cached_kernel(calls_into=KERNEL_MODULES)
def forest_member(
    tree: Arrays,
    settings: Settings,
    states: Array,
    detectors: Array,
    n_wanted: Array,
    room: Row,
    poisson: Array,
    deltas: tuple[float, float],
    rows: Block,
    answers: Answers,
    start: int,
    delay: int,
) -> int:
    """Score and learn rows with one tree of a forest, and return the row reached.

    A leaf takes `n_wanted[n]` of n columns, and `room` can hold that much of a row. `poisson` is the distribution
    function of a row's random weight.
    """
    state, (numbers, codes, labels, groups, weights) = states[0], rows
    for row in range(start, len(labels)):
        x = numbers[row], codes[row]
        leaf, part, bayes = _predict(tree, ROOT, x, room)
        answers.scores[row] = leaves.score(tree.nodes[leaf], bayes)
        answers.accuracies[row] = state.right / state.judged if state.judged else 0.0
        due = row - delay
        if due < 0:
            continue
        if weights[due] > 0:
            state.n_needed = state.n_nodes + 2 * len(tree.table) + 2
            if state.n_needed > len(tree.nodes):
                return row
            if delay:
                x = numbers[due], codes[due]
                leaf, part, bayes = _predict(tree, ROOT, x, room)
            is_wrong = (leaves.score(tree.nodes[leaf], bayes) > 0.5) != labels[due]
            state.right += weights[due] * (not is_wrong)
            state.judged += weights[due]
            # `tree.columns` may already list columns that first appear later in this block. Count a column only once a
            # learned row has a value in it, so that learning by blocks gives the same tree as learning row by row.
            for column in range(state.n_columns, len(tree.columns)):
                if _has_value(x, tree.columns[column]):
                    state.n_columns = column + 1
            times = _draw(state, poisson)
            if times:
                for in_background in range(2 if tree.nodes[ROOT].alternate else 1):
                    if in_background:
                        leaf, part, bayes = _predict(tree, tree.nodes[ROOT].alternate, x, room)
                    if tree.nodes[leaf].n_offered < state.n_columns:
                        _draw_columns(tree, state, leaf, n_wanted[state.n_columns])
                        part = _drawn_part(tree, leaf, x, room)
                    example = part, labels[due], groups[due], weights[due] * times
                    max_nodes = _max_nodes(settings, in_background != 0)
                    if kernel.learn(tree, settings, leaf, example, bayes, max_nodes - state.n_nodes):
                        state.n_nodes = attempt_split(tree, settings, leaf, state.n_nodes, max_nodes)
                _detect_drift(tree, state, detectors, is_wrong, deltas)
        answers.sizes[due] += state.n_nodes
    return len(labels)
