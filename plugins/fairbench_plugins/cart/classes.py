"""`cart` for many classes. The compiled trees count two labels only, so scikit-learn grows this one."""

from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Ge
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import validation
from fairbench.counts import Array
from fairbench_plugins.cart.classifiers import DEEPEST, SHALLOWEST, Cart, Depth

FOLDS = 3


class ClassCart(ClassifierMixin, BaseEstimator):
    """A classification tree with Gini splits, for many classes. The parameters are those of `cart`.

    Departures from `cart`: a split sets one level of a category against the others, and `max_depth="auto"` takes the
    most accurate depth from 3 to 12, by cross-validation.
    """

    fairbench_targets = ("classes",)
    fairbench_input = "sparse"
    citation = Cart.citation

    def __init__(
        self,
        max_depth: Depth = "auto",
        *,
        min_samples_split: Annotated[int, Ge(2)] = 20,
        min_samples_leaf: Annotated[int, Ge(1)] = 7,
        random_state: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, row_units: Any = None, row_order: Any = None) -> Self:
        fairbench.check_parameters(self)
        X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
        y, weights = validation.class_numbers(y, X), validation.weights(sample_weight, X)
        depth = self.max_depth
        if depth == "auto":
            depth = self._best_depth(X, y, weights, fairbench.RowLinks(row_units, row_order))
        self.estimator_ = self._tree(depth).fit(X, y, weights)
        self.classes_, self.details_ = self.estimator_.classes_, {"max_depth": depth}
        return self

    def _tree(self, depth: int | None) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(**self.get_params() | {"max_depth": depth})

    def _best_depth(self, X: Any, y: Array, weights: Array, links: fairbench.RowLinks) -> int:
        splits = links.folds(y, FOLDS, self.random_state)

        def weight_of_right_answers(depth: int) -> float:
            return sum(
                weights[test] @ (self._tree(depth).fit(X[train], y[train], weights[train]).predict(X[test]) == y[test])
                for train, test in splits
            )

        return max(range(SHALLOWEST, DEEPEST + 1), key=weight_of_right_answers)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self, "estimator_")
        return np.asarray(self.estimator_.predict_proba(X if hasattr(X, "tocsr") else np.asarray(X)))
