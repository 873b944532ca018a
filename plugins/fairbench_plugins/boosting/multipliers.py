"""The Lagrange multipliers that price each group's granting rate."""

from typing import Literal

import numpy as np

import fairbench
from fairbench.counts import Array

Constraint = Literal["statistical_parity", "equalized_odds", "equal_opportunity"]

STEP = 0.5
# For the labels 0 and 1: which of the compared rates such a row counts in, or -1 for none.
_RATE_OF_LABEL = {"statistical_parity": [0, 0], "equalized_odds": [0, 1], "equal_opportunity": [-1, 0]}


class Multipliers:
    """One multiplier u for each compared rate of each group, moved by proximal gradient ascent.

    With r the present rates, a step is u <- S(u + STEP r), where S is `_shrunk`. The price that it returns is
    S(u + STEP r) once more. Looking one step ahead damps the swings of plain ascent.
    """

    def __init__(self, y: Array, groups: Array, weights: Array, constraint: Constraint, tolerance: float) -> None:
        numbers, positions = np.unique(groups, return_inverse=True)
        if len(numbers) == 1:
            raise fairbench.Unsupported(f"{constraint} is undefined: only group {numbers[0]} has training rows")
        rate_of_label = _RATE_OF_LABEL[constraint]
        rates = np.take(rate_of_label, y)
        self._u = np.zeros((max(rate_of_label) + 1, len(numbers)))
        # The rows that count in no rate share one last cell, whose price is 0.
        self._cells = np.where(rates < 0, self._u.size, rates * len(numbers) + positions)
        self._weights, self._tolerance = weights, tolerance
        self._sizes = self._by_cell(weights)
        if not self._sizes.all():
            rate, position = np.argwhere(self._sizes == 0)[0]
            reason = f"group {numbers[position]} has no training row with label {rate_of_label.index(rate)}"
            raise fairbench.Unsupported(f"{constraint} is undefined: {reason}")

    def rates(self, granted: Array) -> Array:
        """Return the share that is granted, by rate and group."""
        return np.asarray(self._by_cell(self._weights * granted) / self._sizes)

    def step(self, granted: Array) -> Array:
        """Update the multipliers from these predictions, and return each row's price for a positive prediction."""
        push = STEP * self.rates(granted)
        self._u = self._shrunk(self._u + push)
        prices = np.append(self._shrunk(self._u + push), 0)
        return np.asarray(prices.astype(np.float32)[self._cells])

    def _shrunk(self, values: Array) -> Array:
        """Return each rate's values, centred and then moved towards 0 by `STEP` times half the tolerance.

        The centre makes their mean 0, by the groups' sizes. That mean is straight between the points at which a value
        enters or leaves the flat part, so the centre is found by interpolation.
        """
        width = STEP * self._tolerance / 2
        shrunk = np.empty_like(values)
        for rate, (own, sizes) in enumerate(zip(values, self._sizes, strict=True)):
            centres = np.sort(np.concatenate([own - width, own + width]))
            totals = _soft_threshold(centres[:, None] - own, width) @ sizes
            shrunk[rate] = _soft_threshold(own - np.interp(0, totals, centres), width)
        return shrunk

    def _by_cell(self, values: Array) -> Array:
        return np.bincount(self._cells, values, self._u.size + 1)[:-1].reshape(self._u.shape)


def _soft_threshold(values: Array, width: float) -> Array:
    return np.asarray(values - values.clip(-width, width))
