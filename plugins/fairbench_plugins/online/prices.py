"""Fitting the prices of `online-threshold` to the recent rows. `cells` defines the terms.

Suppose that the next T rows are like the recent ones. A cell with n rows so far, g of them granted, and a share P of
the recent rows then ends at the pooled rate

    (g + T mean(membership * granted)) / (n + T P)

The rule should have the most gain among those that bring all of a stratum's rates within a half-width of some centre.
Its prices are that problem's Lagrange multipliers. With size = (n + T P) / T, they minimise the convex dual

    SOFTNESS mean(softplus((gain - prices . memberships) / SOFTNESS)) + sum(half_width size |price| - price g / T)

subject to sum(size * price) = 0 in each stratum, because the centre is free. The rates are pooled ones, so a group that
arrives mostly when many are granted needs no special care.
"""

from typing import NamedTuple

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel
from fairbench_plugins.online.cells import GRANTS, ROWS, Cells

AIM = 0.8  # of the tolerance, which leaves room for noise
SPARE_ROWS = 0.25  # by which a cell may miss its band, since rows are whole
HORIZON = 0.125  # T, as a share of the rows so far
LONGEST_HORIZON = 2000
LEAST_HORIZON = 300
LARGEST_PRICE = 4.0  # so a cell that cannot be held moves the others no further than its size warrants
LARGEST_BLIND_PRICE = 20.0  # estimated memberships differ less between rows, so a price does less
ROUNDING = 1e-6  # of a row: what may be left of the awaited rows when all have arrived
NEGLIGIBLE = 1e-100  # of the mean weight: a lighter cell would underflow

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
    """g / T, less a multiple of the sizes. Under the constraint that changes nothing, and it keeps the terms small."""
    slack: Array
    """half_width * size."""
    softness: float
    largest_price: float


def refit(cells: Cells, tolerance: float, wait: int) -> None:
    """Set the prices for the next `wait` rows."""
    state = cells.state[0]
    if state["weighted"]:  # the awaited rows' weights are unknown, and repaying before they are in would overshoot
        tallies, wait = cells.known, wait + state["decided"] - state["labelled"]
    else:
        tallies = cells.known + cells.awaited * (cells.awaited[:, :, [ROWS]] > ROUNDING)
    used = tallies[:, :, ROWS] > NEGLIGIBLE
    horizon = min(LEAST_HORIZON + HORIZON * state["decided"], LONGEST_HORIZON) + 2 * wait
    if not (used.any() and state["remembered"]):
        return
    prices = minimise(_dual(cells, used, tallies[used], tolerance, horizon), cells.prices[used])
    cells.prices[:] = 0
    cells.prices[used] = prices


def _dual(cells: Cells, used: Array, tallies: Array, tolerance: float, horizon: float) -> Dual:
    state, strata = cells.state[0], used.nonzero()[0]
    recent = cells.window[: state["remembered"]]
    memberships = cells.memberships[used, : len(recent)]
    gains = (recent["chance"] - state["cut"]) / (4 * state["cut"] * (1 - state["cut"]))
    weights = recent["weight"] / recent["weight"].max()
    weights /= weights.sum()

    by_weight, by_number = memberships @ weights, memberships.mean(axis=1)
    row_weights = np.divide(by_weight, by_number, out=np.ones(len(strata)), where=by_number > 0)
    sizes = tallies[:, ROWS] + horizon * by_weight
    rates = np.bincount(strata, tallies[:, GRANTS])[strata] / np.bincount(strata, sizes)[strata]
    lead = (tallies[:, GRANTS] - rates * sizes) / horizon
    slack = (AIM * tolerance / 2 * sizes + SPARE_ROWS * row_weights) / horizon
    shares = sizes / (state["decided"] + horizon)
    largest_price = LARGEST_BLIND_PRICE if state["blind"] else LARGEST_PRICE
    return Dual(gains, weights, memberships, strata, shares, lead, slack, state["softness"], largest_price)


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
