"""The calibration of `online-threshold`, and its rule for two groups, which puts one price on the gap.

With a = 1 for the privileged group, s its share of the rows that the constraint compares, and p the chance
of a favourable label, the most accurate rule for a given gap grants when

    p - 1/2 > price * (a - s)          under statistical parity
    p - 1/2 > price * (a - s) * 2p     under equal opportunity

With d = 1 for a grant and r its mean, the gap is sum((a - s) (d - r)) / sum((a - s)^2): a regression slope.
The sums, s and r are over all the rows so far, so it is the pooled gap that is held. Recent means in their place
would miss the part of it that comes from a group arriving mostly when many are granted.
The price is the constraint's Lagrange multiplier, found by stochastic dual ascent. Time is measured in the
denominator's units ("mass"), so the price moves as fast as the smaller group's evidence allows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench_plugins.online.compiling import compiled, inner, record_type

AIM = 0.9  # of the tolerance, which leaves room for noise
STEP = 0.02  # the price's move for a gap of 1 over a mass of 1
HEAD_START = 100.0  # the step is larger while the mass is about this small
REPAY_MASS = 400.0  # the mass over which a gap beyond the aim is made up

KNOTS = 25  # spread evenly over asinh(logit(score)), which keeps naive Bayes's extremes apart
EDGE = 4.0
TRUST = 20.0  # imagined rows at each knot, on which the scores are calibrated already
REFIT_ROWS = 100
CALIBRATION_ROWS = 20_000  # the memory of the calibration
TIE_BREAK = 0.02  # the score's own share in p, so that a higher score always comes first


# Only the general rule uses `chance`, the calibrated score.
ROW = np.dtype(
    [("score", "f8"), ("weight", "f8"), ("chance", "f8"), ("group", "i8"), ("label", "i4"), ("granted", "i4")]
)
KNOT = record_type("score rows favourable chance", "")
STATE = record_type(
    "tolerance price share rate compared lead mass mean_weight",
    "equal_opportunity weighted decided labelled counted last_group",
)


class Controller(NamedTuple):
    state: Array
    knots: Array
    """`[group, knot]`."""
    known: Array
    """`[group, 2]`: the weight of the compared rows that have labels, and of their grants. It is kept for `general`."""


def new_controller(tolerance: float, equal_opportunity: bool, n_groups: int = 2) -> Controller:
    state, knots = np.zeros(1, STATE), np.zeros((n_groups, KNOTS), KNOT)
    state["tolerance"], state["equal_opportunity"] = tolerance, equal_opportunity
    knots["chance"] = knots["score"] = 1 / (1 + np.exp(-np.sinh(np.linspace(-EDGE, EDGE, KNOTS))))
    state["last_group"] = 1
    return Controller(state, knots, np.zeros((2, 2)))


@compiled
def decide_then_learn(rows: Array, first: int, delay: int, states: Array, knots: Array, known: Array) -> int:
    """Fill in `granted` from row `first` on, and read each label and weight `delay` decisions later.

    It stops at the first row of a third group. Returns that row, or else the number of rows.
    """
    state, learned = states[0], 0
    for at in range(first, len(rows) + 1):
        while learned < at - delay:
            _learn(rows[learned], state, knots, known)
            learned += 1
        if at == len(rows) or rows[at].group > 1:
            return at
        row = rows[at]
        row.granted = _grants(row, state, knots)
        state.decided += 1
        if not (state.equal_opportunity or state.weighted):
            _steer(row, row.granted, 1.0, 0.0, state)
    return len(rows)


@compiled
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


@inner
def _learn(row: Any, state: Any, knots: Array, known: Array) -> None:
    state.labelled += 1
    if row.weight != state.mean_weight and state.counted > 0:
        state.weighted = True  # weights come with the labels, so from now on parity waits for them too
    if row.weight == 0:
        return
    count = row.weight * (state.counted + 1) / (state.mean_weight * state.counted + row.weight)
    if state.weighted:
        # The sums are in units of the mean weight, which this row moves.
        rescale = state.mean_weight * count / row.weight
        state.compared *= rescale
        state.mass *= rescale
        state.lead *= rescale
        for group in range(2):
            known[group, 0] *= rescale
            known[group, 1] *= rescale
    if row.label or not state.equal_opportunity:
        known[row.group, 0] += count
        known[row.group, 1] += count * row.granted
    if row.label if state.equal_opportunity else state.weighted:
        waiting = (state.decided - state.labelled) / state.labelled
        # Steering by what would be decided now keeps late labels from making the price swing.
        _steer(row, _grants(row, state, knots), count, waiting, state)
    state.counted += 1
    state.mean_weight += (row.weight - state.mean_weight) / state.counted
    _add_label(row, row.group, count, state, knots)


@inner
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


@inner
def _chance(score: float, group: int, knots: Array) -> float:
    left, along = _between_knots(score)
    p: float = (1 - along) * knots[group, left].chance + along * knots[group, left + 1].chance
    return p + TIE_BREAK * (score - p)


@inner
def _grants(row: Any, state: Any, knots: Array) -> int:
    p = _chance(row.score, row.group, knots)
    cost = state.price * (row.group - state.share) * (2 * p if state.equal_opportunity else 1.0)
    return 1 if state.counted > 0 and p - 0.5 > cost else 0


@inner
def _steer(row: Any, granted_now: int, count: float, waiting: float, state: Any) -> None:
    """One step of dual ascent, towards a gap within the aim, less what earlier rows have overspent.

    `waiting` is the rows still unseen for each one seen. Repaying faster than they arrive would overshoot.
    """
    # Welford's updates, so that lead / mass is exactly the gap over all the rows so far.
    side = row.group - state.share
    state.compared += count
    state.share += count * side / state.compared
    state.rate += count * (row.granted - state.rate) / state.compared
    mass = count * side * (row.group - state.share)
    state.mass += mass
    state.lead += count * side * (row.granted - state.rate)

    aim = AIM * state.tolerance
    debt = _shrunk(state.lead, aim * state.mass) / (REPAY_MASS + 2 * waiting * state.mass)
    step = STEP * (1 + HEAD_START / (state.mass + HEAD_START / 10))
    push = count * side * (granted_now - state.rate) + mass * debt
    state.price = _shrunk(state.price + step * push, step * mass * aim)


@inner
def _shrunk(value: float, by: float) -> float:
    return value - by if value > by else value + by if value < -by else 0.0


@inner
def _between_knots(score: float) -> tuple[int, float]:
    """Return the knot to the left of a score, and how far the score is towards the next."""
    position = (math.asinh(np.log(score / (1 - score))) + EDGE) / (2 * EDGE) * (KNOTS - 1)
    if position <= 0:
        return 0, 0.0
    if position >= KNOTS - 1:
        return KNOTS - 2, 1.0
    return int(position), position - int(position)


@compiled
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
