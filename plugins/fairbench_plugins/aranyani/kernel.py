"""The compiled half of `aranyani`: scaling a row, sending it down the trees, and one step of Adam.

A tree's nodes are numbered from its root, 0. The children of m are 2m + 1 (left) and 2m + 2, and the leaves come last.
An *input* is the constant 1, a column's number, or a flag for one of its levels or for its missing values. Inputs are
numbered as learned rows first show them, so neither their order nor their starting weights owe anything to later rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import fairbench
from fairbench.counts import Array
from fairbench.kit.stream_columns import Column

NUMBER, MISSING, UNLISTED, FIRST_LEVEL = range(4)
"""What a cell holds. A level's code is `FIRST_LEVEL` or more."""
NO_INPUT, NOT_JOINED = -1, -2
"""In `Model.places`. A late column's missing values are `NOT_JOINED` until a learned row shows a value there."""
WEIGHT, MOMENT, SQUARE, SLOPE = range(4)
"""The layers of `Model.gates`: the weights, Adam's two moments, and from `SLOPE` on, each group's J."""

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
HUBER_EDGE = 0.01
LARGEST_INPUT = 1e6  # every gate is shut or open long before
TINY = 1e-150  # fading moments are set to 0 here, since arithmetic on denormal numbers is very slow
FAR = 100  # an outlier lies this many times the other values' range beyond them
ENOUGH_ROWS = 100  # between the least and the greatest value, to tell what that range is

BOTH = 2  # after the two groups, in `rows` and `mean_weight`
TOTALS = np.dtype([("inputs", "i8"), ("steps", "i8"), ("rows", "i8", 3), ("mean_weight", "f8", 3)])
# A column's numbers are measured from its first, and in quarters, so that no difference overflows or loses digits.
SCALE = np.dtype(
    [("seen", "i8"), ("between", "i8"), ("swamped", "i8")]
    + [(name, "f8") for name in ("origin", "mean", "deviation", "least", "low", "high", "greatest")]
)


class Model(NamedTuple):
    """Everything that is learned."""

    totals: Array
    scales: Array
    """`[column]`."""
    places: Array
    """`[column, code]`: the input, or a negative number if there is none."""
    gates: Array
    """`[layer, input, node]`, with the inner nodes of one tree after those of another."""
    leaves: Array
    """`[layer, tree, leaf]`: the logit of label 1 less that of label 0, and Adam's moments for the first."""
    left_rates: Array
    """`[group, node]`: A, the mean chance of turning left."""


def new_model(n_trees: int, depth: int, random: np.random.Generator) -> Model:
    """Return a model with room for no column or input yet."""
    totals = np.zeros(1, TOTALS)
    totals["inputs"] = 1
    leaves = np.zeros((3, n_trees, 2**depth))
    leaves[WEIGHT] = random.random(leaves.shape[1:]) - random.random(leaves.shape[1:])
    n_nodes = n_trees * (2**depth - 1)
    scales, places = np.zeros(0, SCALE), np.empty((0, FIRST_LEVEL), np.int64)
    return Model(totals, scales, places, np.zeros((SLOPE + 2, 0, n_nodes)), leaves, np.zeros((2, n_nodes)))


def with_room(model: Model, columns: Sequence[Column], random: np.random.Generator) -> Model:
    """Return the model with room for every input that these columns can give.

    Starting weights are drawn one input at a time, so they do not depend on how often the model is enlarged.
    """
    n_levels = [len(column.levels) for column in columns]
    n_inputs, n_codes = 1 + 2 * len(columns) + sum(n_levels), FIRST_LEVEL + max(n_levels, default=0)
    _, room, n_nodes = model.gates.shape
    gates = np.pad(model.gates, [(0, 0), (0, n_inputs - room), (0, 0)])
    gates[WEIGHT, room:] = random.standard_normal((n_inputs - room, n_nodes))

    n_old, n_old_codes = model.places.shape
    places = np.full((len(columns), n_codes), NO_INPUT, np.int64)
    places[:, MISSING] = [NOT_JOINED if column.is_late else NO_INPUT for column in columns]
    places[:n_old, :n_old_codes] = model.places

    scales = np.zeros(len(columns), SCALE)
    scales["least"] = scales["low"] = math.inf
    scales["high"] = scales["greatest"] = -math.inf
    scales[:n_old] = model.scales
    return model._replace(scales=scales, places=places, gates=gates)


def cell_codes(values: Array, is_numeric: Array) -> Array:
    """Return what each cell of `values[row, column]` holds. The reader's unlisted level, -1, becomes `UNLISTED`."""
    codes = np.where(is_numeric, NUMBER, values + FIRST_LEVEL)
    return np.where(np.isnan(values), MISSING, codes).astype(np.int32, order="C")


@fairbench.compiled(error_model="numpy")
def score_then_learn(
    numbers: Array,
    codes: Array,
    labels: Array,
    groups: Array,
    weights: Array,
    scores: Array,
    delay: int,
    penalty: float,
    rate: float,
    scaled: bool,
    totals: Array,
    scales: Array,
    places: Array,
    gates: Array,
    leaves: Array,
    left_rates: Array,
) -> int:
    """Fill `scores` for the last rows, and learn each row once `delay` more have been scored.

    Returns how many columns an outlier has swamped so far.
    """
    total, first, learned = totals[0], len(codes) - len(scores), 0
    n_trees, n_leaves = leaves.shape[1:]
    x, left = np.empty(gates.shape[1]), np.empty(gates.shape[2])
    reach, outputs = np.empty((n_trees, 2 * n_leaves - 1)), np.empty((n_trees, 2 * n_leaves - 1))
    by_gate, by_leaf = np.empty(gates.shape[2]), np.empty((n_trees, n_leaves))
    for row in range(first, len(codes) + 1):
        while learned < row - delay:
            if weights[learned] > 0:
                _take_in_row(numbers[learned], codes[learned], total, scales, places)
                _fill_inputs(numbers[learned], codes[learned], scaled, scales, places, x)
                score = forward(x, gates, leaves, left, reach, outputs)
                # A weight counts by its ratio to the mean so far, so that its scale cannot outweigh the penalty.
                count = _relative_weight(weights[learned], BOTH, total)
                backward(labels[learned], count, score, left, reach, outputs, by_gate, by_leaf)
                if penalty > 0:
                    group = groups[learned]
                    share = _relative_weight(weights[learned], group, total) / total.rows[group]
                    _update_means(x[: total.inputs], left, share, left_rates[group], gates[SLOPE + group])
                if penalty == 0 or (total.rows[0] > 0 and total.rows[1] > 0):
                    total.steps += 1
                    size = rate * math.sqrt(1 - BETA_2 ** float(total.steps)) / (1 - BETA_1 ** float(total.steps))
                    _step_gates(x[: total.inputs], by_gate, penalty, left_rates, size, gates)
                    _step_leaves(by_leaf, size, leaves)
            learned += 1
        if row < len(codes):
            _fill_inputs(numbers[row], codes[row], scaled, scales, places, x)
            scores[row - first] = forward(x, gates, leaves, left, reach, outputs) if total.rows[BOTH] else 0.5
    n_swamped = 0
    for scale in scales:
        n_swamped += scale.swamped
    return n_swamped


@fairbench.compiled(error_model="numpy")
def forward(x: Array, gates: Array, leaves: Array, left: Array, reach: Array, outputs: Array) -> float:
    """Return the row's score. Fill in each inner node's chance of turning left, and each node's reach and output."""
    n_trees, n_leaves = leaves.shape[1:]
    n_inner = n_leaves - 1
    for node in range(len(left)):
        left[node] = 0.0
    for i in range(len(x)):
        value = x[i]
        if value != 0:
            for node in range(len(left)):
                left[node] += gates[WEIGHT, i, node] * value
    for node in range(len(left)):
        left[node] = 1 / (1 + math.exp(-left[node]))
    score = 0.0
    for tree in range(n_trees):
        reach[tree, 0] = 1.0
        for m in range(n_inner):
            n = left[tree * n_inner + m]
            reach[tree, 2 * m + 1], reach[tree, 2 * m + 2] = reach[tree, m] * n, reach[tree, m] * (1 - n)
        for leaf in range(n_leaves):
            outputs[tree, n_inner + leaf] = 1 / (1 + math.exp(-leaves[WEIGHT, tree, leaf]))
        for m in range(n_inner - 1, -1, -1):
            n = left[tree * n_inner + m]
            outputs[tree, m] = n * outputs[tree, 2 * m + 1] + (1 - n) * outputs[tree, 2 * m + 2]
        score += outputs[tree, 0]
    return float(score / n_trees)


@fairbench.compiled(error_model="numpy")
def backward(
    label: int, count: float, score: float, left: Array, reach: Array, outputs: Array, by_gate: Array, by_leaf: Array
) -> None:
    """Fill in the gradient of `count` times the log loss: by each gate's w · x, and by each leaf's logit of label 1."""
    n_trees, n_leaves = by_leaf.shape
    n_inner = n_leaves - 1
    likelihood = max(score if label else 1 - score, 1e-30)
    error = (-count if label else count) / (n_trees * likelihood)
    for tree in range(n_trees):
        for m in range(n_inner):
            n, difference = left[tree * n_inner + m], outputs[tree, 2 * m + 1] - outputs[tree, 2 * m + 2]
            by_gate[tree * n_inner + m] = error * reach[tree, m] * difference * n * (1 - n)
        for leaf in range(n_leaves):
            s = outputs[tree, n_inner + leaf]
            by_leaf[tree, leaf] = error * reach[tree, n_inner + leaf] * s * (1 - s)


@fairbench.compiled(error_model="numpy")
def _update_means(x: Array, left: Array, share: float, rates: Array, slopes: Array) -> None:
    """Move one group's A and J towards this row's n and n (1 - n) x."""
    for node in range(len(left)):
        rates[node] += share * (left[node] - rates[node])
    for i in range(len(x)):
        value = x[i]
        for node in range(len(left)):
            slopes[i, node] += share * (left[node] * (1 - left[node]) * value - slopes[i, node])


@fairbench.compiled(error_model="numpy")
def _step_gates(x: Array, by_gate: Array, penalty: float, left_rates: Array, size: float, gates: Array) -> None:
    """Step along the loss's gradient plus penalty × h(F) × (J[1] - J[0]), where F = A[1] - A[0]."""
    n_nodes = len(by_gate)
    push, gradient = np.empty(n_nodes), np.empty((len(x), n_nodes))
    for node in range(n_nodes):
        gap = left_rates[1, node] - left_rates[0, node]
        push[node] = penalty * (gap if abs(gap) < HUBER_EDGE else math.copysign(1.0, gap))
    for i in range(len(x)):
        value = x[i]
        for node in range(n_nodes):
            gradient[i, node] = by_gate[node] * value + push[node] * (gates[SLOPE + 1, i, node] - gates[SLOPE, i, node])
    _adam(gradient.ravel(), size, gates[WEIGHT].ravel(), gates[MOMENT].ravel(), gates[SQUARE].ravel())


@fairbench.compiled()
def _step_leaves(by_leaf: Array, size: float, leaves: Array) -> None:
    """Take one Adam step on the leaves.

    A leaf's two logits have opposite gradients, so their difference moves twice.
    """
    _adam(by_leaf.ravel(), 2 * size, leaves[WEIGHT].ravel(), leaves[MOMENT].ravel(), leaves[SQUARE].ravel())


@fairbench.compiled(error_model="numpy")
def _adam(gradient: Array, size: float, values: Array, moments: Array, squares: Array) -> None:
    for i in range(len(gradient)):
        moment = BETA_1 * moments[i] + (1 - BETA_1) * gradient[i]
        square = BETA_2 * squares[i] + (1 - BETA_2) * gradient[i] * gradient[i]
        moments[i] = moment if abs(moment) > TINY else 0.0
        squares[i] = square if square > TINY else 0.0
        values[i] -= size * moment / (math.sqrt(square) + EPSILON)


@fairbench.compiled(error_model="numpy")
def _relative_weight(weight: float, among: int, total: Any) -> float:
    """Count a row in one group, or in `BOTH`. Returns its weight over the mean there."""
    total.rows[among] += 1
    total.mean_weight[among] += (weight - total.mean_weight[among]) / total.rows[among]
    return float(weight / total.mean_weight[among])


@fairbench.compiled(error_model="numpy")
def _fill_inputs(numbers: Array, codes: Array, scaled: bool, scales: Array, places: Array, x: Array) -> None:
    """Fill `x` with one row's inputs. A column or level that no learned row has shown gets none."""
    for i in range(len(x)):
        x[i] = 0.0
    x[0] = 1.0
    for column in range(len(codes)):
        place, scale = places[column, codes[column]], scales[column]
        if place < 0:
            continue
        if codes[column] != NUMBER:
            x[place] = 1.0
        elif not scaled:
            x[place] = numbers[column]
        elif scale.deviation > 0:
            standard = (numbers[column] / 4 - scale.origin - scale.mean) / scale.deviation
            x[place] = min(max(standard, -LARGEST_INPUT), LARGEST_INPUT)


@fairbench.compiled(error_model="numpy")
def _take_in_row(numbers: Array, codes: Array, total: Any, scales: Array, places: Array) -> None:
    """Give an input to whatever is new in a row that is about to be learned, and take in its numbers."""
    for column in range(len(codes)):
        code = codes[column]
        if code != MISSING and places[column, MISSING] == NOT_JOINED:
            places[column, MISSING] = NO_INPUT
        if code != UNLISTED and places[column, code] == NO_INPUT:
            places[column, code] = total.inputs
            total.inputs += 1
        if code == NUMBER:
            _update_scale(scales[column], numbers[column] / 4)
            _track_outliers(scales[column], numbers[column] / 4)


@fairbench.compiled(error_model="numpy")
def _update_scale(scale: Any, quarter: float) -> None:
    """Update a column's mean and deviation by Welford's method. Squares are avoided, because they can overflow."""
    scale.seen += 1
    if scale.seen == 1:
        scale.origin = quarter
    step = quarter - scale.origin - scale.mean
    scale.mean += step / scale.seen
    scale.deviation = math.sqrt(1 - 1 / scale.seen) * math.hypot(scale.deviation, step / math.sqrt(scale.seen))


@fairbench.compiled()
def _track_outliers(scale: Any, quarter: float) -> None:
    """Keep the two least and two greatest distinct values, and note whether either end is far from the rest."""
    scale.between += scale.least < quarter < scale.greatest
    if quarter < scale.low and quarter != scale.least:
        scale.least, scale.low = min(quarter, scale.least), max(quarter, scale.least)
    if quarter > scale.high and quarter != scale.greatest:
        scale.greatest, scale.high = max(quarter, scale.greatest), min(quarter, scale.greatest)
    if scale.between >= ENOUGH_ROWS:
        below, above = scale.low - scale.least, scale.greatest - scale.high
        usual = scale.high - scale.low if scale.low < scale.high else min(below, above)
        scale.swamped |= max(below, above) / FAR > usual
