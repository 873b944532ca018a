"""The most accurate cut-offs on the groups' scores that keep a gap within a tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from scipy.optimize import isotonic_regression, linprog

import fairbench
from fairbench.counts import Array
from fairbench_plugins.mitigations.wrapper import group_in_words, rows_in_words

Constraint = Literal["statistical_parity", "equalized_odds", "equal_opportunity"]

# Each constraint compares the groups' rates of positive predictions ("grants"). Each inner list stands for one rate,
# and holds the true labels of the rows on which that rate is taken.
RATES = {"statistical_parity": [[0, 1]], "equalized_odds": [[0], [1]], "equal_opportunity": [[1]]}
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Rule:
    """Draw one of the `cutoffs` by its `chances`, and grant if the score is above it."""

    cutoffs: Array
    chances: Array

    def chance_of_granting(self, scores: Array) -> Array:
        return np.asarray((scores[:, None] > self.cutoffs) @ self.chances)


@dataclass(frozen=True)
class Optimum:
    """The best rules at one tolerance, and how they do on the rows that they were chosen on."""

    tolerance: float
    rules: list[Rule | None]
    """By group number. None for a number that has no rows."""
    accuracy: float
    gap: float
    slope: float
    """The accuracy that is gained for each further unit of tolerance."""


class Programme:
    """The linear programme that chooses each group's cut-offs.

    Each corner of the convex hull of a group's ROC curve is a cut-off. The unknowns are the probabilities with which a
    group's rule draws each of them. Accuracy and rates are linear in those probabilities. It keeps the hulls and no
    rows, so it is quick to solve again.
    """

    def __init__(
        self,
        scores: Array,
        y: Array,
        groups: Array,
        mass: Array,
        constraint: Constraint,
        group_names: Sequence[str] | None = None,
    ) -> None:
        self._groups = groups_to_compare(y, groups, mass, constraint, group_names)
        cutoffs, gains, rates = [], [], []
        total = mass.sum()
        for group in self._groups:
            own = np.flatnonzero((groups == group) & (mass > 0))
            corners, granted = _hull(scores[own], y[own], mass[own])
            everyone = granted[:, 0]
            cutoffs.append(corners)
            gains.append((granted[1] - granted[0]) / total)
            rates.append([granted[labels].sum(0) / everyone[labels].sum() for labels in RATES[constraint]])
        self._cutoffs, self._gains, self._rates = np.concatenate(cutoffs), np.concatenate(gains), np.hstack(rates)
        self._owners = np.repeat(self._groups, [len(corners) for corners in cutoffs])
        self._accuracy_of_refusing = float(mass[y == 0].sum() / total)

    def solve(self, tolerance: float) -> Optimum:
        """Return the most accurate rules under which each rate's highest group is within `tolerance` of its lowest."""
        check_tolerance(tolerance)
        owned = self._owners == self._groups[:, None]
        rates = self._rates[:, None, :] * owned  # by rate, group and corner
        limits, allowances = _limits(rates)
        floors = (0, limits.shape[1] - len(self._gains))
        solution = linprog(
            np.pad(-self._gains, floors),
            A_ub=limits,
            b_ub=tolerance * allowances,
            A_eq=np.pad(owned.astype(float), [(0, 0), floors]),
            b_eq=np.ones(len(owned)),
            bounds=(0, None),
            method="highs",
        )
        if not solution.success:  # refusing everyone is always feasible, so only arithmetic can fail
            raise ArithmeticError(f"the search for cut-offs failed: {solution.message}")
        chances = solution.x[: len(self._gains)]
        rules: list[Rule | None] = [None] * (self._groups[-1] + 1)
        for group, used in zip(self._groups, owned & (chances > _ROUNDING), strict=True):
            rules[group] = Rule(self._cutoffs[used], chances[used] / chances[used].sum())
        accuracy = self._accuracy_of_refusing - solution.fun
        gap = float(np.ptp(rates @ chances, axis=1).max())
        return Optimum(tolerance, rules, accuracy, gap, slope=-solution.ineqlin.marginals @ allowances)

    def frontier(self) -> list[Optimum]:
        """Return the optimum at each tolerance where the accuracy bends, from 0 until nothing more is gained.

        That accuracy is concave, and straight between bends. So where the tangents at two tolerances cross, it either
        touches them, which is the only bend between the two, or lies lower, and each side is searched in turn.
        """
        bends = [self.solve(0.0)]
        stretches = [(bends[0], self.solve(1.0))]
        while stretches:
            left, right = stretches.pop()
            width, turn = right.tolerance - left.tolerance, left.slope - right.slope
            if turn < _ROUNDING or width < _ROUNDING:
                continue
            step = np.clip((right.accuracy - left.accuracy - right.slope * width) / turn, 0, width)
            middle = self.solve(left.tolerance + float(step))
            is_inside = _ROUNDING < step < width - _ROUNDING
            if is_inside and middle.accuracy < left.accuracy + left.slope * step - _ROUNDING:
                stretches += [(middle, right), (left, middle)]
            elif middle.tolerance > bends[-1].tolerance + _ROUNDING:
                bends.append(middle)
        if right.accuracy > bends[-1].accuracy + _ROUNDING:  # it is still rising at a tolerance of 1
            bends.append(right)
        return bends


def groups_to_compare(
    y: Array, groups: Array, mass: Array, constraint: Constraint, names: Sequence[str] | None
) -> Array:
    """Return the numbers of the groups that have rows. Skip the cell if any rate that is compared is undefined."""
    present = np.unique(groups[mass > 0])
    if len(present) == 1:
        missing = int(present[0] == 0)
        raise fairbench.Unsupported(f"{constraint} is undefined: {group_in_words(missing, names)} has no training row")
    for group, labels in product(present, RATES[constraint]):
        if not mass[(groups == group) & np.isin(y, labels)].any():
            reason = f"{group_in_words(group, names)} has {rows_in_words(labels[0])}"
            raise fairbench.Unsupported(f"{constraint} is undefined: {reason}")
    return present


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance <= 1:
        raise fairbench.InputError(f"tolerance should be from 0 to 1, not {tolerance!r}")


def _limits(rates: Array) -> tuple[Array, Array]:
    """Return the inequalities' coefficients, and the multiple of the tolerance that bounds each.

    Two groups' rates are compared with each other. More would make too many pairs, so each rate gets one further
    unknown, its floor, and every group must lie between the floor and the tolerance above it.
    """
    n_rates, n_groups, n_corners = rates.shape
    if n_groups == 2:
        gaps = rates[:, 1] - rates[:, 0]
        return np.vstack([gaps, -gaps]), np.ones(2 * n_rates)
    heights = np.hstack([rates.reshape(-1, n_corners), -np.eye(n_rates).repeat(n_groups, axis=0)])
    return np.vstack([heights, -heights]), np.repeat([1.0, 0.0], len(heights))


def _hull(scores: Array, y: Array, mass: Array) -> tuple[Array, Array]:
    """Return the rising cut-offs at the corners of the ROC curve's convex hull, and the weight each grants by label.

    Any other cut-off is matched by a draw among these. They bound the blocks of an isotonic regression.
    """
    distinct, level = np.unique(scores, return_inverse=True)
    by_label = np.array([np.bincount(level, mass * (y == label)) for label in (0, 1)])
    total = by_label.sum(axis=0)
    upper, lower = (
        isotonic_regression(by_label[1] / total, weights=total, increasing=rising).blocks for rising in (True, False)
    )
    corners = np.union1d(upper, lower)
    granted = np.column_stack([by_label[:, ::-1].cumsum(axis=1)[:, ::-1], [0, 0]])
    return np.concatenate([[-np.inf], cutoffs_between(distinct), [np.inf]])[corners], granted[:, corners]


def cutoffs_between(distinct: Array) -> Array:
    """Return a cut-off halfway between each of these rising scores and the next."""
    middles = (distinct[:-1] + distinct[1:]) / 2
    return np.where(middles < distinct[1:], middles, distinct[:-1])  # neighbouring floats have no middle
