"""Fair boosting: the learner."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench_plugins.boosting.features import BlindFeatures
from fairbench_plugins.boosting.growing import Split, grow, import_lightgbm
from fairbench_plugins.boosting.multipliers import Constraint, Multipliers

Count = Annotated[int, Ge(1)]


class FairBoosting(ClassifierMixin, BaseEstimator):
    """Gradient boosting that is steered towards a small gap, and does not read the group when predicting.

    Each round moves the groups' Lagrange multipliers by their present granting rates, and then fits a tree to

        gradient = p - y + 4 p (1 - p) c,    hessian = p (1 - p)

    where p is a row's probability, and c the price that its group, or its group and label, has from the multipliers.
    FairGBM (Cruz et al., 2023) also sets trees against multipliers, but this is no reproduction of it: the stand-in
    for a decision is p itself, all groups are held near one centre (see `Multipliers`), and rates are out of fold.

    constraint: the rates that should be equal, among any number of groups.
    tolerance: how far the highest group's rate may exceed the lowest's. It is a target, not a bound.
    folds: this many boosters grow in step, each without one fold, and their logits are averaged. The rates come from
        the rows that each has not seen. With 1 they are in-sample, and a booster can meet them by memorising rows.
        A unit stays in one fold. Dated rows are cut into `folds` + 1 periods, and each booster learns from those
        before its own.
    max_iter, max_leaf_nodes, min_samples_leaf: for each booster, as in `gradient-boosting`. Each has half the rows
        by default, and so half the leaves.
    sensitive_columns: columns that it must not read, by name, or by position in an array. Nor does it read the one
        that `sensitive_features` is named after, or any whose value follows from the group.
    """

    fairbench_input = "frame"
    fairbench_sweep: ClassVar = {"tolerance": [1.0, 0.1, 0.05, 0.02, 0.0]}
    fairbench_groups = "many"

    def __init__(
        self,
        constraint: Constraint = "statistical_parity",
        tolerance: Annotated[float, Ge(0), Le(1)] = 0.01,
        folds: Count = 2,
        max_iter: Count = 100,
        max_leaf_nodes: Annotated[int, Ge(2)] = 15,
        min_samples_leaf: Count = 20,
        sensitive_columns: list[str | int] | tuple[str | int, ...] = (),
        random_state: int | None = None,
    ) -> None:
        self.constraint = constraint
        self.tolerance = tolerance
        self.folds = folds
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.sensitive_columns = sensitive_columns
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        row_units: Any = None,
        row_order: Any = None,
    ) -> Self:
        fairbench.check_parameters(self)
        import_lightgbm()
        X = self._checked(X, reset=True)
        named = validation.groups(calls.require_groups(self, sensitive_features), X, many=True)
        y, weights = validation.labels(y, X), validation.weights(sample_weight, X)
        validation.require_some_weight(weights)
        at = np.flatnonzero(weights)
        X, y, groups, weights = X.take(at, axis=0), y[at], named.to_numpy()[at], weights[at] / weights.max()
        weights /= weights.mean()  # the penalty on a leaf counts weight as rows

        splits = self._splits(2 * groups + y, fairbench.RowLinks(row_units, row_order).take(at))
        is_held_out = np.isin(np.arange(len(y)), np.concatenate([held_out for _, held_out in splits]))
        multipliers = Multipliers(y, groups, weights * is_held_out, self.constraint, self.tolerance)
        self._features = BlindFeatures(X, named.iloc[at], self.sensitive_columns)
        trees = {"num_leaves": self.max_leaf_nodes, "min_data_in_leaf": self.min_samples_leaf}
        numbers, categorical = self._features.transform(X), self._features.categorical
        self.ensemble_, logits = grow(numbers, categorical, y, weights, splits, multipliers, self.max_iter, trees)

        self.classes_, self.ignored_columns_ = np.array([0, 1]), self._features.ignored
        self.details_ = {"estimated_gap": float(np.ptp(multipliers.rates(logits > 0), axis=1).max())}
        return self

    def _splits(self, strata: Array, links: fairbench.RowLinks) -> list[Split]:
        """Return each booster's training rows, and the rows on which its rates are measured."""
        if self.folds == 1:
            return [(np.arange(len(strata)), np.arange(len(strata)))]
        return links.folds(strata, self.folds, self.random_state)

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self, "ensemble_")
        return self.ensemble_.logits(self._features.transform(self._checked(X)))

    def predict_proba(self, X: Any) -> Array:
        favourable = expit(self.decision_function(X))
        return np.column_stack([1 - favourable, favourable])

    def predict(self, X: Any) -> Array:
        return (self.decision_function(X) > 0).astype(LABEL)

    @property
    def model_size_(self) -> int:
        return self.ensemble_.n_nodes

    def _checked(self, X: Any, reset: bool = False) -> Any:
        is_frame = isinstance(X, pd.DataFrame)
        return validate_data(self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @staticmethod
    def warm_up() -> None:
        with suppress(fairbench.Unsupported):  # `fit` will say so
            import_lightgbm()
