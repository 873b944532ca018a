"""Fitting the prices of `online-threshold` to the recent rows. `cells` defines the terms.

Rows count less with age, and are compared only within a *period* of consecutive rows. So a group that arrives mostly
when many are granted does not look favoured (Simpson's paradox). A cell's *due* is the grants that it would get at its
stratum's rate in each period, and its *surplus* is its grants less its due. Both are shares of all the recent rows. A
cell with the share P of those rows has a rate that is surplus / P above its stratum's.

Suppose that the next T rows are like the n recent ones. The rule should have the most gain among those that bring all
of a stratum's rates, over these n + T rows, within a half-width of some centre. Its prices are that problem's Lagrange
multipliers. With size = P (n + T) / T, they minimise the convex dual

    SOFTNESS mean(softplus((gain - prices . memberships) / SOFTNESS)) + sum(half_width size |price| - lead price)

subject to sum(size * price) = 0 in each stratum, because the centre is free. Here

    lead = surplus n / T + error (n + T) / T - the due at the last prices

Memberships are estimates until the label comes. The error is the surplus that they miss on labelled rows. Most of that
is the luck of the labels, which is costly to chase, so it is averaged for longer in a small cell.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel
from fairbench_plugins.online.cells import ANY_LABEL, DECIDED, LABELLED, SOFTNESS, TRUE, WINDOW, Cells

MEMORY = 2000  # the age, in rows, at which a row counts 1/e
PERIOD = 100  # in rows; it divides the window
HORIZON = 500  # T
ERROR_ROWS = 500  # the rows of its own over which a cell's error is averaged
AIM = 0.8  # of the tolerance, which leaves room for noise
LARGEST_PRICE = 4.0  # so a cell that cannot be held moves the others no further than its size warrants
LARGEST_BLIND_PRICE = 20.0  # estimated memberships differ less between rows, so a price does less
EVIDENCE = 3.0  # in standard errors, that a blind rule can tell some group from the others
NEGLIGIBLE = 1e-100  # of the weight: a lighter cell would underflow

NEWTON_STEPS, HALVINGS, SWEEPS = 8, 10, 300
DAMPING = 0.02  # the curvature that a cell has even where no row is near its cut-off
SETTLED = 0.1  # of the softness: a step that moves no price further than this is the last


class Dual(NamedTuple):
    """The function to minimise, over the cells that have rows."""

    gains: Array
    weights: Array
    """Of the recent rows. Their sum is 1."""
    memberships: Array
    """`[cell, row]`."""
    strata: Array
    shares: Array
    """In proportion to the cells' sizes."""
    lead: Array
    slack: Array
    """half_width * size."""
    softness: float
    largest_price: float


class Window:
    """One window's rows, weighed by their ages and divided into periods."""

    def __init__(self, cells: Cells, which: int) -> None:
        entered = cells.entered[which]
        to_come = -entered % PERIOD  # these places in the newest period are empty, or hold the oldest rows
        self.rows = cells.recent[which, : entered + to_come]
        self.memberships = cells.memberships[which, :, :, : entered + to_come]
        ages = (entered - 1 - np.arange(len(self.rows))) % WINDOW
        fading = np.exp(-ages / MEMORY) * (ages < WINDOW - to_come)
        self.n_rows = fading.sum()
        self.weights = fading * self.rows["weight"] / (fading @ self.rows["weight"])
        self.shares = self._by_period(1.0)
        """`[stratum, group, period]`."""

    def due(self, granted: Array) -> Array:
        rates = self._by_period(granted).sum(axis=1) / np.maximum(self.shares.sum(axis=1), NEGLIGIBLE)
        return np.asarray((self.shares * rates[:, None]).sum(axis=2))

    def surplus(self) -> Array:
        return np.asarray(self.memberships @ (self.weights * self.rows["granted"]) - self.due(self.rows["granted"]))

    def _by_period(self, values: Array | float) -> Array:
        memberships = self.memberships.reshape(*self.memberships.shape[:2], -1, PERIOD)
        return np.asarray(np.einsum("sgpr,pr->sgp", memberships, (self.weights * values).reshape(-1, PERIOD)))


def updated_errors(cells: Cells, errors: Array, n_new: int) -> Array:
    """Return the cells' errors, now that `n_new` more rows are labelled."""
    if not n_new or (cells.strata[0] == ANY_LABEL and not cells.state[0]["blind"]):  # nothing new, or nothing estimated
        return errors
    true, estimated = Window(cells, TRUE), Window(cells, LABELLED)
    pace = np.minimum(true.memberships.mean(axis=2) * n_new / ERROR_ROWS, 1)
    return np.asarray(errors + pace * (true.surplus() - estimated.surplus() - errors))


def best_prices(cells: Cells, errors: Array, tolerance: float, *, repay: bool) -> Array:
    """Return the prices for the next rows. Unless they are to `repay` the recent decisions' own gap, n is 0."""
    state, prices = cells.state[0], np.zeros_like(cells.prices)
    if not cells.entered[DECIDED] or (state["blind"] and _has_no_proxy(cells)):
        return prices
    # Weights come with the labels. Repaying before those are in would overshoot, so it is spread over more rows.
    waits = state["weighted"] and cells.entered[LABELLED]
    recent = Window(cells, LABELLED if waits else DECIDED)
    horizon = HORIZON + (2 * (state["decided"] - state["labelled"]) if waits else 0)
    past = recent.n_rows / horizon if repay else 0.0
    gains = (recent.rows["chance"] - state["cut"]) / (4 * state["cut"] * (1 - state["cut"]))
    granted = expit((gains - np.tensordot(cells.prices, recent.memberships)) / SOFTNESS)
    lead = past * recent.surplus() + (past + 1) * errors - recent.due(granted)

    shares = recent.shares.sum(axis=2)
    used = shares > NEGLIGIBLE
    if used.any():
        slack = AIM * tolerance / 2 * shares * (past + 1)
        by_cell = recent.memberships[used], used.nonzero()[0], shares[used], lead[used], slack[used]
        largest = LARGEST_BLIND_PRICE if state["blind"] else LARGEST_PRICE
        prices[used] = minimise(Dual(gains, recent.weights, *by_cell, SOFTNESS, largest), cells.prices[used])
    return prices


def _has_no_proxy(cells: Cells) -> bool:
    """Tell whether the labelled rows fail to show that estimated groups go with true ones.

    Prices could then move no gap, and would only grow until they had ruined the accuracy.
    """
    if not cells.entered[LABELLED]:
        return False
    both = cells.memberships[[LABELLED, TRUE], :, :, : cells.entered[LABELLED]]
    in_stratum = both.sum(axis=2, keepdims=True)
    shares = both.sum(axis=3, keepdims=True) / np.maximum(in_stratum.sum(axis=3, keepdims=True), NEGLIGIBLE)
    agreement = (both - shares * in_stratum).prod(axis=0)
    return not (agreement.sum(axis=2) > EVIDENCE * np.linalg.norm(agreement, axis=2)).any()


def minimise(dual: Dual, prices: Array) -> Array:
    """Minimise the dual by proximal Newton steps from these prices, with backtracking."""
    totals = np.bincount(dual.strata, dual.shares)
    value, granted = _smooth_part(dual, prices)
    centres = np.zeros(len(totals))
    for _ in range(NEWTON_STEPS):
        slope = -dual.memberships @ (dual.weights * granted) - dual.lead
        near = np.flatnonzero(granted * (1 - granted) > 1e-4)  # the other rows add next to no curvature
        bend = dual.weights[near] * granted[near] * (1 - granted[near]) / dual.softness
        members = dual.memberships[:, near]
        curvature = (members * bend) @ members.T + np.diag(DAMPING * dual.shares)
        goal = prices.copy()
        descend(goal, slope, curvature, dual.slack, dual.shares, dual.strata, totals, centres, dual.largest_price)
        step = goal - prices
        if np.abs(step).max() < SETTLED * dual.softness:
            return goal
        to_beat = value + _penalty(dual, prices, totals, centres)
        for _ in range(HALVINGS):
            value, granted = _smooth_part(dual, prices + step)
            if value + _penalty(dual, prices + step, totals, centres) <= to_beat:
                break
            step /= 2
        else:
            break
        prices = prices + step
    return prices


def _smooth_part(dual: Dual, prices: Array) -> tuple[float, Array]:
    """Return the dual's differentiable terms, and each recent row's chance of a grant."""
    margins = (dual.gains - prices @ dual.memberships) / dual.softness
    clipped = margins.clip(-30, 30)
    odds = np.exp(clipped)
    softplus = np.log(1 + odds) + np.maximum(margins - clipped, 0)
    return dual.softness * (dual.weights @ softplus) - dual.lead @ prices, odds / (1 + odds)


def _penalty(dual: Dual, prices: Array, totals: Array, centres: Array) -> float:
    """Return the dual's absolute values, and the augmented Lagrangian of its constraints."""
    imbalance = np.bincount(dual.strata, dual.shares * prices)
    return float(dual.slack @ np.abs(prices) + imbalance @ (centres + imbalance / np.maximum(2 * totals, 1e-12)))


@cached_kernel()
def descend(
    prices: Array,
    slope: Array,
    curvature: Array,
    slack: Array,
    shares: Array,
    strata: Array,
    totals: Array,
    centres: Array,
    largest: float,
) -> None:
    """Minimise the dual's quadratic model by coordinate descent, and find `centres` by the method of multipliers.

    `prices`, `slope` and `centres` change in place.
    """
    for _ in range(SWEEPS):
        furthest = 0.0
        for stratum in range(len(totals)):
            imbalance = 0.0
            for cell in range(len(prices)):
                imbalance += shares[cell] * prices[cell] / totals[stratum] if strata[cell] == stratum else 0.0
            for cell in range(len(prices)):
                if strata[cell] != stratum:
                    continue
                bend = curvature[cell, cell] + shares[cell] * shares[cell] / totals[stratum]
                free = prices[cell] - (slope[cell] + shares[cell] * (centres[stratum] + imbalance)) / bend
                size = min(max(abs(free) - slack[cell] / bend, 0.0), largest)
                step = (size if free > 0 else -size) - prices[cell]
                prices[cell] += step
                imbalance += shares[cell] * step / totals[stratum]
                for other in range(len(prices)):
                    slope[other] += curvature[cell, other] * step
                furthest = max(furthest, abs(step))
            centres[stratum] += imbalance
            furthest = max(furthest, abs(imbalance))
        if furthest < 1e-6:
            return
