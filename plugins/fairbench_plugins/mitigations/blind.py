"""The blind form of `group-threshold`, which does not read the group when it predicts.

It estimates each row's probability of being in each group from the other columns. The row's score is then shifted by
those probabilities times a *price* for each group. The prices are the dual variables of the fairness constraint, which
`prices` finds. To *grant* a row is to give it a positive prediction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fairbench.counts import LABEL, Array
from fairbench_plugins.mitigations.cutoffs import RATES, Constraint, check_tolerance, groups_to_compare
from fairbench_plugins.mitigations.held_out import Splits, fold_models, held_out_scores, offered_scores
from fairbench_plugins.mitigations.prices import Market, Prices
from fairbench_plugins.mitigations.ties import has_large_tie
from fairbench_plugins.mitigations.wrapper import Rows, scores_of

CORRECTIONS = 3
NEAR_ENOUGH = 0.002
POINTS_OF_A_FRONTIER = 11
LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class PricedOptimum:
    """The prices at one tolerance, and how they do on the rows that they were set on."""

    tolerance: float
    rules: Prices | int
    """A number is the one label that everybody gets."""
    accuracy: float
    gap: float


class Calibration(NamedTuple):
    """A rising line from scores to probabilities. It joins the centres of an isotonic regression's steps."""

    scores: Array
    probabilities: Array

    @classmethod
    def of(cls, scores: Array, y: Array, mass: Array) -> "Calibration":
        distinct, level = np.unique(scores, return_inverse=True)
        totals = np.bincount(level, mass)
        steps = isotonic_regression(np.bincount(level, mass * y) / totals, weights=totals)
        starts = steps.blocks[:-1]
        return cls(np.add.reduceat(distinct * totals, starts) / np.add.reduceat(totals, starts), steps.x[starts])

    def __call__(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.probabilities))


class BlindProgramme:
    """The models of the label and of the cells, and the search for prices on their out-of-fold scores.

    Here a cell is a set of rows whose rate is compared: a group, or a group's rows of one label. For each cell, a
    binary model estimates whether a row is in it. Statistical parity between two groups needs only one such model.
    """

    def __init__(
        self,
        estimator: Any,
        group_estimator: Any,
        rows: Rows,
        splits: Splits,
        constraint: Constraint,
        group_names: Sequence[str] | None,
    ) -> None:
        present = groups_to_compare(rows.y, rows.groups, rows.mass, constraint, group_names)
        self._labels, self._n_groups = RATES[constraint], len(present)
        cells = np.array([(rows.groups == g) & np.isin(rows.y, labels) for labels in self._labels for g in present])
        modelled = cells[1:] if len(cells) == 2 and constraint == "statistical_parity" else cells
        tasks = [(estimator, rows), *((group_estimator, replace(rows, y=cell.astype(LABEL))) for cell in modelled)]
        (self.learner, *_), self._models, scores = zip(
            *(_fitted_and_scored(*task, splits) for task in tasks), strict=True
        )
        is_used = ~np.isnan(scores).any(axis=0) & (rows.mass > 0)
        self._y, self._mass, self._cells = rows.y[is_used], rows.mass[is_used] / rows.mass.max(), cells[:, is_used]
        scores = tuple(own[is_used] for own in scores)
        self._calibrations = [
            Calibration.of(own, task.y[is_used], self._mass) for own, (_, task) in zip(scores, tasks, strict=True)
        ]
        self._estimates = self._calibrated(scores)
        self._market = Market(*self._estimates, self._mass, self._n_groups)

    def chances(self, prices: Prices | int, X: Any) -> Array:
        """Return each row's chance of being granted. Where the folds' models decide, it is the mean over the folds."""
        if isinstance(prices, int):
            return np.full(len(X), float(prices))
        scores = [[scores_of(model, X, None) for model in models] for models in self._models]
        by_fold = ([own[fold % len(own)] for own in scores] for fold in range(max(map(len, scores))))
        return np.asarray(np.mean([prices.chances(*self._calibrated(some))[:, 1] for some in by_fold], axis=0))

    def _calibrated(self, scores: Sequence[Array]) -> tuple[Array, Array]:
        """Turn the models' scores into each row's probabilities of the two labels, and of being in each cell."""
        favourable, *in_cell = (line(own) for line, own in zip(self._calibrations, scores, strict=True))
        labels = np.array([1 - favourable, favourable])
        cells = np.array([1 - in_cell[0], in_cell[0]] if len(in_cell) == 1 else in_cell).clip(LEAST_PROBABILITY)
        cells = cells.reshape(len(self._labels), self._n_groups, -1)
        # Rescale the cells of each label so that they add up to the learner's probability of that label. The cells'
        # models then only divide that probability among the groups, and cannot contradict the learner.
        totals = np.array([labels[some].sum(axis=0) for some in self._labels]).clip(LEAST_PROBABILITY)
        cells *= (totals / cells.sum(axis=1))[:, None]
        return labels.T, cells.reshape(-1, len(favourable)).T

    def solve(self, tolerance: float) -> PricedOptimum:
        """Set the prices. Then correct them a few times for how the real groups' rates differ from the modelled ones.

        Where the columns say little of the groups, a correction can overshoot, so the best of the tries is kept. A
        try is never kept if a constant answer beats it, alone or mixed with another try.
        """
        check_tolerance(tolerance)
        tries, offsets, weights = [], np.zeros(1), self._cells * self._mass
        sizes = weights.sum(axis=1).reshape(len(self._labels), self._n_groups, 1)
        for _ in range(1 + CORRECTIONS):
            prices = self._market.prices(tolerance, offsets)
            chances = prices.chances(*self._estimates)
            modelled = self._market.rates(chances)
            # A cell with only the earliest of dated rows was never held out, and has to be taken as modelled.
            real = np.divide((weights @ chances).reshape(modelled.shape), sizes, modelled.copy(), where=sizes > 0)
            accuracy = np.average(chances[np.arange(len(chances)), self._y], weights=self._mass)
            tries.append(PricedOptimum(tolerance, prices, float(accuracy), float(np.ptp(real, axis=1).max())))
            offsets = real - modelled
        constant = self._constant(tolerance)
        useful = [one for one in tries if not any(_beats_when_diluted(other, one, constant) for other in tries)]
        useful = [one for one in useful if one.accuracy > constant.accuracy] or [constant]
        return min(useful, key=lambda one: (max(one.gap - tolerance, NEAR_ENOUGH), -one.accuracy))

    def _constant(self, tolerance: float) -> PricedOptimum:
        share = float(np.average(self._y, weights=self._mass))
        return PricedOptimum(tolerance, int(share > 0.5), max(share, 1 - share), 0.0)

    def frontier(self) -> list[PricedOptimum]:
        return at_even_steps(self.solve)


def at_even_steps(solve: Callable[[float], PricedOptimum]) -> list[PricedOptimum]:
    """Solve at even steps, from a tolerance of 0 to the gap that is left with no prices."""
    return [solve(tolerance) for tolerance in np.linspace(0, solve(1.0).gap, POINTS_OF_A_FRONTIER)]


def _beats_when_diluted(wider: PricedOptimum, narrower: PricedOptimum, constant: PricedOptimum) -> bool:
    """Tell whether one try is the more accurate, even when mixed with a constant answer down to the other's gap."""
    lead, other_lead = wider.accuracy - constant.accuracy, narrower.accuracy - constant.accuracy
    return wider.gap > narrower.gap and lead * narrower.gap / wider.gap > other_lead


def _fitted_and_scored(estimator: Any, rows: Rows, splits: Splits) -> tuple[Any, list[Any], Array]:
    """Fit a learner on all the rows. Return it, the models to decide by, and the scores to set the prices on.

    Where many rows share a score, as in a tree's leaf, each fold's model gives them a slightly different one. A price
    that divides them there would pass all or none of them in the final model. So then the folds' models decide.
    """
    fitted = rows.fit_copy(estimator)
    if splits and (offered := offered_scores(fitted)) is not None:
        return fitted, [fitted], offered
    own = scores_of(fitted, rows.X, None)
    if not splits:
        return fitted, [fitted], own
    models = list(fold_models(estimator, rows, splits))
    return (
        fitted,
        models if has_large_tie(own, rows.groups, rows.mass) else [fitted],
        held_out_scores(models, rows, splits),
    )
