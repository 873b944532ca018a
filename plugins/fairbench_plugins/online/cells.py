"""The compiled loop of `online-threshold`: decide each row at the current prices, and count it in its cells.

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
WINDOW = 4000  # the recent rows to which prices are fitted
ANY_LABEL = -1
ROWS, GRANTS = 0, 1

# `remembered` counts the rows that have entered the window, and `unscored` the awaited ones that have no true chance.
STATE = np.dtype(
    [(name, "f8") for name in ("softness", "mean_weight", "favourable", "cut")]
    + [(name, "i8") for name in ("blind", "weighted", "decided", "labelled", "counted")]
    + [(name, "i8") for name in ("remembered", "unscored", "next_refit")]
)
RECENT = np.dtype([("chance", "f8"), ("weight", "f8")])


class Cells(NamedTuple):
    """What the loop reads and writes."""

    state: Array
    strata: Array
    """Each stratum's label, or `ANY_LABEL`."""
    prices: Array
    """`[stratum, group]`."""
    known: Array
    """`[stratum, group, ROWS or GRANTS]`, over the rows whose labels have arrived, in units of their mean weight."""
    awaited: Array
    """The same over the other rows, by their memberships."""
    memberships: Array
    """`[stratum, group, place in the window]`."""
    window: Array
    """Rows enter when they are decided. Under unequal weights they enter when the weight is known, with the label."""


def new_cells(strata: list[int], blind: bool) -> Cells:
    state, shape = np.zeros(1, STATE), (len(strata), 2)
    state["blind"], state["cut"], state["softness"] = blind, 0.5, SOFTNESS
    by_cell = np.zeros(shape), np.zeros((*shape, 2)), np.zeros((*shape, 2)), np.zeros((*shape, WINDOW))
    return Cells(state, np.array(strata, np.int64), *by_cell, np.zeros(WINDOW, RECENT))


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
    known: Array,
    awaited: Array,
    memberships: Array,
    window: Array,
) -> tuple[int, int]:
    """Fill in `granted` from row `first` on, and count each row from `learned` on `delay` decisions later.

    beliefs: `[row, stratum, group]`, the chance of being in the group. Only a blind rule reads it.
    draws: a uniform number for each of the last rows.

    It stops early when the prices are due to be refitted. Returns the next row to decide, and the next to count.
    """
    state = states[0]
    for at in range(first, len(rows) + 1):
        while learned < at - delay:
            row = rows[learned]
            _count(row, state, strata, known)
            remember = state.weighted > 0 and state.unscored == 0 and row.weight > 0
            _add_memberships(
                row, beliefs, learned, -1.0, row.weight * remember, state, strata, awaited, memberships, window
            )
            state.unscored -= state.unscored > 0
            learned += 1
        if at == len(rows) or (state.counted > 0 and state.decided >= state.next_refit):
            return at, learned

        row, weight = rows[at], 0.0
        state.decided += 1
        if state.counted == 0:
            state.unscored += 1  # it is refused, and its score would only mislead the prices
        else:
            margin = (row.chance - state.cut) / (4 * state.cut * (1 - state.cut))
            for stratum in range(len(strata)):
                for group in range(prices.shape[1]):
                    margin -= prices[stratum, group] * _membership(row, beliefs, at, state, strata, stratum, group)
            row.granted = draws[at - len(rows)] * (1 + math.exp(-margin / state.softness)) < 1
            weight = 0.0 if state.weighted and state.unscored == 0 else state.mean_weight
        _add_memberships(row, beliefs, at, 1.0, weight, state, strata, awaited, memberships, window)
    return len(rows), learned


@inlined
def _count(row: Any, state: Any, strata: Array, known: Array) -> None:
    """Add a labelled row to the cells that it is in."""
    state.labelled += 1
    if row.weight != state.mean_weight and state.counted > 0:
        state.weighted = True
    if row.weight == 0:
        return
    state.counted += 1
    before = state.mean_weight
    state.mean_weight += (row.weight - before) / state.counted
    count, rescale = row.weight / state.mean_weight, before / state.mean_weight
    state.favourable = state.favourable * rescale + count * row.label
    for stratum in range(len(strata)):
        is_compared = strata[stratum] == ANY_LABEL or strata[stratum] == row.label
        for group in range(known.shape[1]):
            added = count if is_compared and group == row.group else 0.0
            known[stratum, group, ROWS] = known[stratum, group, ROWS] * rescale + added
            known[stratum, group, GRANTS] = known[stratum, group, GRANTS] * rescale + added * row.granted


@inlined
def _add_memberships(
    row: Any,
    beliefs: Array,
    at: int,
    sign: float,
    weight: float,
    state: Any,
    strata: Array,
    awaited: Array,
    memberships: Array,
    window: Array,
) -> None:
    """Add a row's memberships to `awaited`, or take them out. With a weight above 0, the row also enters the window."""
    place = state.remembered % len(window)
    for stratum in range(len(strata)):
        for group in range(awaited.shape[1]):
            membership = _membership(row, beliefs, at, state, strata, stratum, group)
            awaited[stratum, group, ROWS] += sign * membership
            awaited[stratum, group, GRANTS] += sign * membership * row.granted
            if weight > 0:
                memberships[stratum, group, place] = membership
    if weight > 0:
        window[place].chance, window[place].weight = row.chance, weight
        state.remembered += 1


@inlined
def _membership(row: Any, beliefs: Array, at: int, state: Any, strata: Array, stratum: int, group: int) -> float:
    in_stratum = 1.0 if strata[stratum] == ANY_LABEL else row.chance if strata[stratum] else 1 - row.chance
    in_group = beliefs[at, stratum, group] if state.blind else 1.0 if group == row.group else 0.0
    return in_stratum * in_group
