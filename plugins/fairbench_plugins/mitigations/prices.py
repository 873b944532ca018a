"""Post-processing by prices, for rows whose groups may be known only as probabilities, and any number of classes.

It is the linear programme of LinearPost (Xian and Zhao, 2024), solved through its smoothed dual. A *cell* is a set of
rows whose rates are compared: a group, or a group's rows of one label. With p_k a row's probability of class k, m_c its
probability of being in cell c, pi_c the mean of m_c, and a price u[c, k], the class scores

    s_k = p_k - sum over c of u[c, k] m_c / pi_c

and the answer is drawn from softmax(s / tau). The prices of the cells that are compared add up to 0, and minimise

    mean of tau log sum_k exp(s_k / tau) + tolerance / 2 * sum of |u|

Taking the best class would fail wherever rows tie, so the draw is kept.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from fairbench.counts import Array

TEMPERATURES = (0.03, 0.005)
"""The values of tau. The first only finds a good start for the second."""
MOST_STEPS = 200
_ROUNDED_OFF = 0.001


@dataclass(frozen=True)
class Prices:
    """What each class costs a row, for each unit of its probability of being in each cell."""

    by_cell: Array

    def chances(self, probabilities: Array, memberships: Array) -> Array:
        """Return each row's chance of getting each class. `memberships` is indexed `[row, cell]`."""
        return _softmax((probabilities - memberships @ self.by_cell).T / TEMPERATURES[-1])[0].T


class Market:
    """The dual problem on some rows, whose solution is the prices.

    probabilities: each row's probability of each class, indexed `[row, class]`.
    memberships: each row's probability of being in each cell, indexed `[row, cell]`. Every `n_groups` consecutive cells
        form a *run*, with one cell for each group. Rates are compared only within a run.
    mass: each row's weight.
    is_compared: whether a class's rates are compared in a run, indexed `[run, class]`. By default, all are.
    """

    def __init__(
        self, probabilities: Array, memberships: Array, mass: Array, n_groups: int, is_compared: Array | None = None
    ) -> None:
        self._is_compared = True if is_compared is None else is_compared[:, None, :]
        self._mass, self._probabilities = mass / mass.sum(), np.ascontiguousarray(probabilities.T)
        self._sizes = (self._mass @ memberships).reshape(-1, n_groups, 1)
        self._relative = np.ascontiguousarray((memberships / self._sizes.ravel()).T)

    def rates(self, chances: Array) -> Array:
        """Return the modelled share of each cell that gets each class, indexed `[run, group, class]`."""
        return np.asarray((self._relative @ (self._mass[:, None] * chances)).reshape(*self._sizes.shape[:2], -1))

    def prices(self, tolerance: float, offsets: Array) -> Prices:
        """Find the most accurate prices under which the rates, plus these offsets, are within the tolerance."""
        free = np.zeros(self._sizes.size * len(self._probabilities))
        for temperature in TEMPERATURES:
            arguments, options = (temperature, tolerance, offsets), {"maxiter": MOST_STEPS}
            free = minimize(self._dual, free, arguments, "L-BFGS-B", jac=True, options=options).x
        return Prices((self._balanced(free) / self._sizes).reshape(self._sizes.size, -1))

    def _balanced(self, free: Array) -> Array:
        """Turn the optimiser's unconstrained variables into prices that add up to 0 over the cells of each run.

        Each is scaled by the square root of its cell's size, so that small and large cells converge equally fast.
        """
        prices = free.reshape(*self._sizes.shape[:2], -1) * np.sqrt(self._sizes) * self._is_compared
        return np.asarray(prices - self._shares * prices.sum(axis=1, keepdims=True))

    @property
    def _shares(self) -> Array:
        return np.asarray(self._sizes / self._sizes.sum(axis=1, keepdims=True))

    def _dual(self, free: Array, temperature: float, tolerance: float, offsets: Array) -> tuple[float, Array]:
        prices = self._balanced(free)
        scores = self._probabilities - prices.reshape(len(self._relative), -1).T @ self._relative
        chances, totals = _softmax(scores / temperature)
        sizes = np.hypot(prices, _ROUNDED_OFF * self._sizes)
        value = temperature * self._mass @ totals + (tolerance / 2 * sizes - offsets * prices).sum()
        gradient = tolerance / 2 * prices / sizes - self.rates(chances.T) - offsets
        gradient -= (self._shares * gradient).sum(axis=1, keepdims=True)
        return float(value), (gradient * np.sqrt(self._sizes) * self._is_compared).ravel()


def _softmax(scores: Array) -> tuple[Array, Array]:
    """Return the softmax over the first axis, and the logarithm of the sum that it divides by, in one pass."""
    highest = scores.max(axis=0)
    terms = np.exp(scores - highest)
    totals = terms.sum(axis=0)
    return terms / totals, highest + np.log(totals)
