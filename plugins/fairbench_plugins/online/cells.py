"""The compiled loop of `online-threshold`: decide each row at the current prices, and remember it.

A *stratum* is a set of rows that a constraint compares: all rows, or those with one label. A *cell* is one group's
rows in one stratum. A row with the chance p of a favourable label is in a stratum with the chance 1, p or 1 - p. Its
*membership* of a cell is that, times its chance of being in the group. It is granted with the probability

    sigmoid((gain - prices . memberships) / SOFTNESS)        gain = (p - cut) / (4 cut (1 - cut))

The gain is in proportion to what a grant adds to the objective. The cut is 1/2 for accuracy, and the share of
favourable labels for balanced accuracy. As SOFTNESS falls to 0, this becomes the best rule for the cells' rates.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined

SOFTNESS = 0.01
WINDOW = 4000  # the rows that are remembered
ANY_LABEL = -1

# There are three windows: the rows last decided, the rows last labelled, and those again with their true memberships.
DECIDED, LABELLED, TRUE = 0, 1, 2

# `unscored` counts the awaited rows that were refused because no label had come.
STATE = np.dtype(
    [(name, "f8") for name in ("mean_weight", "favourable", "cut")]
    + [(name, "i8") for name in ("blind", "weighted", "decided", "labelled", "counted", "unscored", "next_refit")]
)
RECENT = np.dtype([("chance", "f8"), ("weight", "f8"), ("granted", "f8")])


class Cells(NamedTuple):
    """What the loop reads and writes."""

    state: Array
    strata: Array
    """Each stratum's label, or `ANY_LABEL`."""
    prices: Array
    """`[stratum, group]`."""
    entered: Array
    """How many rows have entered each window."""
    recent: Array
    """`[window, place]`. A new row takes the place of the oldest."""
    memberships: Array
    """`[window, stratum, group, place]`."""


def new_cells(strata: list[int], blind: bool) -> Cells:
    state, shape = np.zeros(1, STATE), (len(strata), 2)
    state["blind"], state["cut"] = blind, 0.5
    windows = np.zeros(3, np.int64), np.zeros((3, WINDOW), RECENT), np.zeros((3, *shape, WINDOW))
    return Cells(state, np.array(strata, np.int64), np.zeros(shape), *windows)


def widened(array: Array, n_groups: int, axis: int) -> Array:
    """Return an array with zeros for further groups along an axis, if it has fewer."""
    if array.shape[axis] >= n_groups:
        return array
    return np.pad(array, [(0, n_groups - length if at == axis else 0) for at, length in enumerate(array.shape)])


@cached_kernel()
def decide_then_learn(
    rows: Array,
    beliefs: Array,
    draws: Array,
    first: int,
    learned: int,
    delay: int,
    states: Array,
    strata: Array,
    prices: Array,
    entered: Array,
    recent: Array,
    memberships: Array,
) -> tuple[int, int]:
    """Fill in `granted` from row `first` on, and read each label from row `learned` on, `delay` decisions later.

    beliefs: `[row, stratum, group]`, the chance of being in the group. Only a blind rule reads it.
    draws: a uniform number for each of the last rows.

    It stops early when the prices are due to be refitted. Returns the next row to decide, and the next to read.
    """
    state = states[0]
    for at in range(first, len(rows) + 1):
        while learned < at - delay:
            row = rows[learned]
            weight = _count(row, state)
            if state.unscored > 0:
                state.unscored -= 1
            elif weight > 0:
                for window in (LABELLED, TRUE):
                    _remember(window, row, weight, beliefs, learned, state, strata, entered, recent, memberships)
            learned += 1
        if at == len(rows) or (state.counted > 0 and state.decided >= state.next_refit):
            return at, learned

        row = rows[at]
        state.decided += 1
        if state.counted == 0:
            state.unscored += 1  # it is refused, and its score would only mislead the prices
        else:
            row.granted = _is_granted(row, beliefs, at, draws[at - len(rows)], state, strata, prices)
            _remember(DECIDED, row, 1.0, beliefs, at, state, strata, entered, recent, memberships)
    return len(rows), learned


@cached_kernel()
def decide(rows: Array, beliefs: Array, draws: Array, states: Array, strata: Array, prices: Array) -> None:
    """Fill in `granted`, and remember nothing."""
    for at in range(len(rows)):
        rows[at].granted = _is_granted(rows[at], beliefs, at, draws[at], states[0], strata, prices)


@inlined
def _is_granted(row: Any, beliefs: Array, at: int, draw: float, state: Any, strata: Array, prices: Array) -> bool:
    margin = (row.chance - state.cut) / (4 * state.cut * (1 - state.cut))
    for stratum in range(len(strata)):
        for group in range(prices.shape[1]):
            margin -= prices[stratum, group] * _membership(row, beliefs, at, state, strata, stratum, group)
    return draw * (1 + math.exp(-margin / SOFTNESS)) < 1


@inlined
def _count(row: Any, state: Any) -> float:
    """Add a labelled row to the totals. Returns its weight over the mean weight."""
    state.labelled += 1
    if row.weight != state.mean_weight and state.counted > 0:
        state.weighted = True
    if row.weight == 0:
        return 0.0
    state.counted += 1
    before = state.mean_weight
    state.mean_weight += (row.weight - before) / state.counted
    weight: float = row.weight / state.mean_weight
    state.favourable = state.favourable * (before / state.mean_weight) + weight * row.label
    return weight


@inlined
def _remember(
    window: int,
    row: Any,
    weight: float,
    beliefs: Array,
    at: int,
    state: Any,
    strata: Array,
    entered: Array,
    recent: Array,
    memberships: Array,
) -> None:
    place = entered[window] % WINDOW
    entered[window] += 1
    kept = recent[window, place]
    kept.chance, kept.weight, kept.granted = row.chance, weight, row.granted
    for stratum in range(len(strata)):
        is_compared = strata[stratum] == ANY_LABEL or strata[stratum] == row.label
        for group in range(memberships.shape[2]):
            if window == TRUE:
                memberships[window, stratum, group, place] = is_compared and group == row.group
            else:
                memberships[window, stratum, group, place] = _membership(
                    row, beliefs, at, state, strata, stratum, group
                )


@inlined
def _membership(row: Any, beliefs: Array, at: int, state: Any, strata: Array, stratum: int, group: int) -> float:
    in_stratum = 1.0 if strata[stratum] == ANY_LABEL else row.chance if strata[stratum] else 1 - row.chance
    in_group = beliefs[at, stratum, group] if state.blind else 1.0 if group == row.group else 0.0
    return in_stratum * in_group
