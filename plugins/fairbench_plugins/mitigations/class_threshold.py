"""`group-threshold` for many classes: a price for each group and class, in place of a cut-off."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge
from sklearn.utils.metaestimators import available_if

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench_plugins.mitigations.blind import LEAST_PROBABILITY, PricedOptimum, at_even_steps
from fairbench_plugins.mitigations.cutoffs import Constraint, check_tolerance
from fairbench_plugins.mitigations.draws import draws_by_value
from fairbench_plugins.mitigations.group_threshold import GroupThreshold
from fairbench_plugins.mitigations.held_out import Splits, fold_models, held_out_answers
from fairbench_plugins.mitigations.prices import Market
from fairbench_plugins.mitigations.ties import is_mostly_ties
from fairbench_plugins.mitigations.wrapper import (
    ForClasses,
    Rows,
    Share,
    group_in_words,
    learner_has,
    probabilities_of,
    rows_in_words,
)


class ClassThreshold(ForClasses, GroupThreshold):
    """Gives each class a price in each group, so that a gap stays near a tolerance at the least cost in accuracy.

    LinearPost (Xian and Zhao, 2024), as solved in `prices`, on out-of-fold probabilities. Answers are drawn, since
    taking the best class would fail wherever rows tie. A `blind` rule estimates each row's group, or its group and
    label together, with a copy of the learner. The parameters are those of `group-threshold`.

    For equalized odds, and for a blind rule, the limit holds for the modelled rates. So the tolerance is a target.
    """

    def __init__(
        self,
        estimator: Any,
        constraint: Constraint = "statistical_parity",
        tolerance: Share = 0.0,
        folds: Annotated[int, Ge(1)] = 3,
        random_state: int | None = None,
        group_names: Sequence[str] | None = None,
        blind: bool = False,
        sensitive_columns: Sequence[str | int] | None = None,
        group_estimator: Any = None,
        class_names: Sequence[str] | None = None,
    ) -> None:
        given = constraint, tolerance, folds, random_state, group_names, blind, sensitive_columns, group_estimator
        super().__init__(estimator, *given)
        self.class_names = class_names

    def _learn_by_group(self, rows: Rows, splits: Splits) -> tuple[Any, Any]:
        programme = ClassProgramme(self.estimator, None, rows, splits, self.constraint, self._in_words)
        return programme.learner, programme

    def _learn_blindly(self, rows: Rows, splits: Splits) -> tuple[Any, Any]:
        rows, for_groups = self._blinded(rows)
        programme = ClassProgramme(self.estimator, for_groups, rows, splits, self.constraint, self._in_words)
        return programme.learner, programme

    def _in_words(self, group: int, label: int | None) -> str:
        lacks = "no training row" if label is None else rows_in_words(label, self.class_names)
        return f"{group_in_words(group, self.group_names)} has {lacks}"

    @available_if(learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Array:
        X, groups = self._readable(self._features(X)), None if self.blind else sensitive_features
        return probabilities_of(self.estimator_, X, self._n_classes, groups)

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        """Draw the classes. Each call repeats the same draws, so if rows recur, give each its own `random_state`."""
        X, programme = self._readable(self._features(X)), self._programme
        assert isinstance(programme, ClassProgramme)
        groups = None if self.blind else validation.groups(calls.require_groups(self, sensitive_features), X, many=True)
        chances = self.rules_.chances(*programme.estimates(X, groups))
        generator = np.random.default_rng([self._draw_seed, random_state or 0])
        draws = draws_by_value(X, np.zeros(len(X), int) if groups is None else groups.to_numpy(), generator)
        return np.asarray((chances.cumsum(axis=1)[:, :-1] <= draws[:, None]).sum(axis=1), LABEL)


class ClassProgramme:
    """The models of the class and, for a blind rule, of the cells; and the search for prices on their estimates.

    Here a cell is a set of rows whose rates are compared: a group, or a group's rows of one label.

    lacking: given a group and a label (or None), it returns the message that the group has no such training row.
    """

    def __init__(
        self, estimator: Any, group_estimator: Any, rows: Rows, splits: Splits, constraint: Constraint, lacking: Any
    ) -> None:
        table, self._lacking = rows.table, lacking
        self._groups, self._n_classes = np.flatnonzero(table.any(axis=1)), rows.n_classes
        self._labels = None if constraint == "statistical_parity" else np.flatnonzero(table.any(axis=0))
        if len(self._groups) < 2:
            raise fairbench.Unsupported("the training rows hold one group only")
        if constraint == "equal_opportunity" and self._n_classes == 2:
            self._labels = np.array([1])
        for label in () if self._labels is None else self._labels:
            for group in self._groups[table[self._groups, label] == 0]:
                raise fairbench.Unsupported(f"{lacking(group, label)}, so its rate is undefined")

        self.learner, probabilities = _fitted_and_estimated(estimator, rows, splits)
        self._of_cells, in_cell = None, None
        if group_estimator is not None:
            self._cells, cells = np.unique(rows.groups if self._labels is None else rows.cells, return_inverse=True)
            to_model = replace(rows, y=cells.astype(LABEL), n_classes=len(self._cells))
            self._of_cells, in_cell = _fitted_and_estimated(group_estimator, to_model, splits)
        is_used = ~np.isnan(probabilities).any(axis=1) & (rows.mass > 0)
        used = rows.take(np.flatnonzero(is_used))
        probabilities, in_cell = probabilities[is_used], None if in_cell is None else in_cell[is_used]
        self._y, self._mass = used.y, used.mass / used.mass.max()
        self._estimates = probabilities, self._memberships(probabilities, used.groups, in_cell)
        only_right_answers = (
            np.eye(self._n_classes, dtype=bool)[self._labels] if constraint == "equal_opportunity" else None
        )
        self._market = Market(*self._estimates, self._mass, len(self._groups), only_right_answers)
        self._is_compared = True if only_right_answers is None else only_right_answers

    def estimates(self, X: Any, groups: pd.Series | None) -> tuple[Array, Array]:
        """Return new rows' probabilities of each class, and of being in each cell."""
        probabilities = probabilities_of(self.learner, X, self._n_classes, groups)
        if groups is None:
            in_cell = probabilities_of(self._of_cells, X, len(self._cells), None)
            return probabilities, self._memberships(probabilities, None, in_cell)
        for group in np.setdiff1d(groups, self._groups):
            raise fairbench.Unsupported(f"{self._lacking(group, None)}, so it has no prices")
        return probabilities, self._memberships(probabilities, groups.to_numpy(), None)

    def _memberships(self, probabilities: Array, groups: Array | None, in_cell: Array | None) -> Array:
        """Return each row's probability of being in each cell, in runs of one cell for each group."""
        if in_cell is None:
            of_group = (np.asarray(groups)[:, None] == self._groups)[:, None, :]
        elif self._labels is None:
            of_group = in_cell[:, None, np.searchsorted(self._cells, self._groups)]
        else:
            # Use the joint model of group and label only to divide each label's probability among the groups. The
            # probability of the label itself comes from the learner, so the two cannot contradict each other.
            cells = self._n_classes * self._groups + self._labels[:, None]
            joint = in_cell[:, np.searchsorted(self._cells, cells)].clip(LEAST_PROBABILITY)
            of_group = joint / joint.sum(axis=2, keepdims=True)
        of_label = 1.0 if self._labels is None else probabilities[:, self._labels, None]
        return np.asarray(of_group * of_label).reshape(len(probabilities), -1).clip(LEAST_PROBABILITY)

    def solve(self, tolerance: float) -> PricedOptimum:
        check_tolerance(tolerance)
        prices = self._market.prices(tolerance, np.zeros(1))
        chances = prices.chances(*self._estimates)
        accuracy = np.average(chances[np.arange(len(chances)), self._y], weights=self._mass)
        gaps = np.ptp(self._market.rates(chances), axis=1) * self._is_compared
        return PricedOptimum(tolerance, prices, float(accuracy), float(gaps.max()))

    def frontier(self) -> Iterable[PricedOptimum]:
        return at_even_steps(self.solve)


def _fitted_and_estimated(estimator: Any, rows: Rows, splits: Splits) -> tuple[Any, Array]:
    """Fit a learner on all the rows. Return it, and each row's probabilities from a model that had not learned it.

    The earliest of dated rows are in no fold, and get NaN. If most rows have tied probabilities, as in a small tree,
    the in-sample ones are returned instead, since a fold's model would have its ties at other values.
    """

    def ask(model: Any, some: Rows) -> Array:
        return probabilities_of(model, some.X, rows.n_classes, some.sensitive_features)

    fitted = rows.fit_copy(estimator)
    own = ask(fitted, rows)
    if not splits or is_mostly_ties(own, rows.mass):
        return fitted, own
    offered = getattr(fitted, "out_of_fold_proba_", None)
    if offered is not None and offered.shape[1] == rows.n_classes:
        return fitted, np.asarray(offered)
    return fitted, held_out_answers(fold_models(estimator, rows, splits), rows, splits, ask, (rows.n_classes,))
