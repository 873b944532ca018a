"""The calibration of `online-threshold`, which turns a learner's scores into probabilities of a favourable label.

Each group has a row of *knots*, which are fixed scores. A labelled row is shared between the two knots beside its
score. An isotonic regression on the knots is refitted now and then, and a score is calibrated by interpolation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined

KNOTS = 25  # spread evenly over asinh(logit(score)), which keeps naive Bayes's extremes apart
EDGE = 4.0
TRUST = 20.0  # imagined rows at each knot, on which the scores are calibrated already
REFIT_ROWS = 100
CALIBRATION_ROWS = 20_000  # the memory of the calibration
TIE_BREAK = 0.02  # the score's own share in the calibrated one, so that a higher score always comes first


# `chance` is the calibrated score.
ROW = np.dtype(
    [("score", "f8"), ("weight", "f8"), ("chance", "f8"), ("group", "i8"), ("label", "i4"), ("granted", "i4")]
)
KNOT = np.dtype([("score", "f8"), ("rows", "f8"), ("favourable", "f8"), ("chance", "f8")])
STATE = np.dtype([("mean_weight", "f8"), ("counted", "i8"), ("last_group", "i8")])


class Calibration(NamedTuple):
    state: Array
    knots: Array
    """`[group, knot]`."""


def new_calibration(n_groups: int = 2) -> Calibration:
    state, knots = np.zeros(1, STATE), np.zeros((n_groups, KNOTS), KNOT)
    knots["chance"] = knots["score"] = 1 / (1 + np.exp(-np.sinh(np.linspace(-EDGE, EDGE, KNOTS))))
    state["last_group"] = 1
    return Calibration(state, knots)


@cached_kernel()
def calibrate_then_learn(rows: Array, first: int, delay: int, by_group: bool, states: Array, knots: Array) -> None:
    """Fill in `chance` from row `first` on, and read each label and weight `delay` rows later. It decides nothing."""
    state, learned = states[0], 0
    for at in range(first, len(rows) + 1):
        while learned < at - delay:
            row = rows[learned]
            learned += 1
            if row.weight > 0:
                state.counted += 1
                state.mean_weight += (row.weight - state.mean_weight) / state.counted
                _add_label(row, row.group if by_group else 0, row.weight / state.mean_weight, state, knots)
        if at < len(rows):
            rows[at].chance = _chance(rows[at].score, rows[at].group if by_group else 0, knots)


@inlined
def _add_label(row: Any, group: int, count: float, state: Any, knots: Array) -> None:
    left, along = _between_knots(row.score)
    for side in range(2):
        knot, part = knots[group, left + side], count * (along if side else 1 - along)
        knot.rows += part
        knot.favourable += part * row.label
    if group > state.last_group:
        state.last_group = group
    if state.counted % REFIT_ROWS == 0:
        for each in range(state.last_group + 1):
            _calibrate(knots[each])


@inlined
def _chance(score: float, group: int, knots: Array) -> float:
    left, along = _between_knots(score)
    p: float = (1 - along) * knots[group, left].chance + along * knots[group, left + 1].chance
    return p + TIE_BREAK * (score - p)


@inlined
def _between_knots(score: float) -> tuple[int, float]:
    """Return the knot to the left of a score, and how far the score is towards the next."""
    position = (math.asinh(np.log(score / (1 - score))) + EDGE) / (2 * EDGE) * (KNOTS - 1)
    if position <= 0:
        return 0, 0.0
    if position >= KNOTS - 1:
        return KNOTS - 2, 1.0
    return int(position), position - int(position)


@cached_kernel()
def _calibrate(knots: Array) -> None:
    """Fit an isotonic regression of the labels on the knots, and then fade the counts a little.

    Each run of knots is the one, from the end of the last, with the lowest mean.
    """
    start = 0
    while start < KNOTS:
        rows = favourable = 0.0
        lowest, end = math.inf, KNOTS
        for at in range(start, KNOTS):
            rows += knots[at].rows + TRUST
            favourable += knots[at].favourable + TRUST * knots[at].score
            if favourable / rows < lowest:
                lowest, end = favourable / rows, at + 1
        for at in range(start, end):
            knots[at].chance = lowest
            knots[at].rows *= 1 - REFIT_ROWS / CALIBRATION_ROWS
            knots[at].favourable *= 1 - REFIT_ROWS / CALIBRATION_ROWS
        start = end
