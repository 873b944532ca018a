"""FABBOO's moving cut-off, compiled. P is the privileged group and D the other.

A row is granted if its score is above 1/2, or if it is in D and its score is above the cut-off. Each group's rows n
and grants k are counted since the start: under equal opportunity, only the rows with a favourable label. A queue
holds the scores of D's latest wrongly refused rows. While the gap is beyond the tolerance, D is owed
m = n_D k_P / n_P - k_D grants, rounded towards zero, and the cut-off is the queue's score of rank m from the top. If
m < 0, it moves halfway back to 1/2. A grant is a positive prediction, and a refusal is a negative one.
"""

from typing import Any, NamedTuple

import numpy as np

import fairbench
from fairbench.counts import Array

D, P = range(2)
ROW = np.dtype([("score", "f8"), ("weight", "f8"), ("group", "i1"), ("label", "i1"), ("granted", "i1")], align=True)
STATE = np.dtype(
    [
        ("cutoff", "f8"),
        ("tolerance", "f8"),
        ("rows", "f8", 2),
        ("grants", "f8", 2),
        ("n_queued", "i8"),  # all the scores that were ever queued, including those that have since left
        ("equal_opportunity", "i8"),
    ]
)


class Cutoff(NamedTuple):
    state: Array
    queue: Array  # a ring, in order of arrival
    ranked: Array  # the same scores, lowest first


def new_cutoff(equal_opportunity: bool, tolerance: float, queue_size: int) -> Cutoff:
    state = np.zeros(1, STATE)
    state["cutoff"], state["tolerance"], state["equal_opportunity"] = 0.5, tolerance, equal_opportunity
    return Cutoff(state, np.zeros(queue_size), np.zeros(queue_size))


@fairbench.compiled(error_model="numpy")
def decide_then_learn(rows: Array, start: int, delay: int, cutoff: Cutoff) -> None:
    """Fill in `granted` from row `start` on, and read the label and weight of all but the last `delay` rows."""
    state, due = cutoff.state[0], 0
    for at in range(start, len(rows) + 1):
        while due < at - delay:
            _learn(rows[due], state, cutoff.queue, cutoff.ranked)
            due += 1
        if at < len(rows):
            row = rows[at]
            row.granted = row.score > (0.5 if row.group == P else state.cutoff)
            if not state.equal_opportunity:
                _count(row, 1.0, state)


@fairbench.compiled()
def _count(row: Any, weight: float, state: Any) -> None:
    state.rows[row.group] += weight
    state.grants[row.group] += weight * row.granted


@fairbench.compiled(error_model="numpy")
def _learn(row: Any, state: Any, queue: Array, ranked: Array) -> None:
    # Under parity the row counted as 1 when it was decided, because its weight only comes with its label.
    _count(row, row.weight * row.label if state.equal_opportunity else row.weight - 1, state)
    if row.weight == 0:
        return
    if row.group == D and row.label and not row.granted:
        _enqueue(row.score, state, queue, ranked)
    n, k, extra = state.rows, state.grants, 1 - state.equal_opportunity
    if min(n[D], n[P]) <= 0 or abs(k[P] / (n[P] + extra) - k[D] / (n[D] + extra)) < state.tolerance:
        return
    owed, n_scores = n[D] * k[P] / n[P] - k[D], min(state.n_queued, len(queue))
    if owed <= -1:
        state.cutoff = (state.cutoff + 0.5) / 2
    elif n_scores:
        state.cutoff = ranked[n_scores - 1 - int(owed)] if owed < n_scores else ranked[0]


@fairbench.compiled()
def _enqueue(score: float, state: Any, queue: Array, ranked: Array) -> None:
    """Add a score to the queue, in place of the oldest if it is full, and keep `ranked` sorted."""
    slot, n_scores = state.n_queued % len(queue), min(state.n_queued + 1, len(queue))
    at = slot if state.n_queued < len(queue) else np.searchsorted(ranked, queue[slot])
    while at > 0 and ranked[at - 1] > score:
        ranked[at] = ranked[at - 1]
        at -= 1
    while at < n_scores - 1 and ranked[at + 1] < score:
        ranked[at] = ranked[at + 1]
        at += 1
    ranked[at] = queue[slot] = score
    state.n_queued += 1
