"""scikit-learn's random forest and gradient boosting, as baselines."""

import io
import re
import threading
from contextlib import redirect_stdout
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
import sklearn
from annotated_types import Ge, Gt
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from fairbench import validation
from fairbench.counts import Array
from fairbench_plugins.baselines.standard import ClassWeight, Standard, StandardModel, StandardRegressor, dense

Count = Annotated[int, Ge(1)]

_LARGEST, _SMALLEST_STEP = 1e30, 1e-7
_MOST_BINS = 255
_HAS_OLD_TREES = sklearn.__version__.startswith(("1.6.", "1.7."))
_stdout_lock = threading.Lock()  # two threads that redirected it at once could leave it redirected

# These are scikit-learn 1.9's defaults. They are stated so that a new default cannot change a baseline's results.
_FOREST_SETTINGS = {
    "criterion": "gini",
    "max_features": "sqrt",
    "bootstrap": True,
    "max_samples": None,
    "max_leaf_nodes": None,
    "min_samples_split": 2,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
    "ccp_alpha": 0.0,
}
_BOOSTING_SETTINGS = {
    "loss": "log_loss",
    "max_depth": None,
    "l2_regularization": 0.0,
    "max_features": 1.0,
    "max_bins": _MOST_BINS,
}


class _Trees(StandardModel):
    fairbench_input = "categories"  # one-hot columns would multiply the memory and the time

    def _as_numbers(self, X: Any, training: bool) -> Any:
        """Replace each category with its position among the training levels, which the form lists commonest first."""
        if training:
            kinds = enumerate(X.dtypes) if isinstance(X, pd.DataFrame) else ()
            self._levels = {at: kind.categories for at, kind in kinds if isinstance(kind, pd.CategoricalDtype)}
        if not self._levels or not isinstance(X, pd.DataFrame) or X.shape[1] <= max(self._levels):
            return X
        X = X.copy(deep=False)
        for at, levels in self._levels.items():
            codes = X.iloc[:, at].astype("category").cat.set_categories(levels).cat.codes.to_numpy()
            X.isetitem(at, np.where(codes < 0, np.nan, codes))
        return X

    def _model_input(self, X: Any, training: bool) -> Any:
        """Return the rows as a dense array, with ranks for any column that scikit-learn's 32-bit trees would blur."""
        X = dense(X)
        if training:
            levels = (np.unique(column[~np.isnan(column)]).astype(float) for column in X.T)
            self._ranked = {at: distinct for at, distinct in enumerate(levels) if _loses_precision(distinct)}
        X = X.astype(float) if self._ranked else X
        for at, distinct in self._ranked.items():
            midpoints = distinct[:-1] / 2 + distinct[1:] / 2
            X[:, at] = np.where(np.isnan(X[:, at]), np.nan, np.searchsorted(midpoints, X[:, at]))
        return X.clip(-_LARGEST, _LARGEST) if (np.abs(X) > _LARGEST).any() else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Forest(_Trees):
    _SMALLEST: ClassVar = {"n_estimators": 1}

    def __init__(
        self,
        n_estimators: Count = 100,
        max_depth: Count | None = None,
        min_samples_leaf: Count = 1,
        class_weight: ClassWeight = None,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.random_state = random_state

    def _model_input(self, X: Any, training: bool) -> Any:
        """Add missing-value flags for scikit-learn before 1.8, which cannot split NaN from a single other value."""
        X = super()._model_input(X, training)
        if training:
            self._flagged = np.flatnonzero(np.isnan(X).any(axis=0)).tolist() if _HAS_OLD_TREES else []
        return np.hstack([X, np.isnan(X[:, self._flagged])]) if self._flagged else X

    def _weights(self, y: Array, weights: Any) -> Any:
        """Round the weights for scikit-learn before 1.8, which breaks ties by digits that change with their scale."""
        if weights is None or not _HAS_OLD_TREES:
            return weights
        fractions, exponents = np.frexp(validation.weights(weights, y))
        return np.ldexp(fractions.astype(np.float32).astype(float), exponents)


class RandomForest(_Forest, Standard):
    """A random forest. The parameters and their defaults are scikit-learn's.

    Its trees split only numbers, so a category is given as its rank by count. For a number, each split tries a third
    of the columns, as Breiman advises, and not all of them.
    """

    fairbench_variants: ClassVar = {"number": f"{__name__}:RegressionForest"}

    def _build(self, X: Any) -> Any:
        return RandomForestClassifier(**self.get_params(), **_FOREST_SETTINGS, n_jobs=1)


class RegressionForest(_Forest, StandardRegressor):
    """`random-forest`, for a number."""

    def _build(self, X: Any) -> Any:
        settings = (
            _without_class_weight(self) | _FOREST_SETTINGS | {"criterion": "squared_error", "max_features": 1 / 3}
        )
        return RandomForestRegressor(**settings, n_jobs=1)


class _Boosting(_Trees):
    _SMALLEST: ClassVar = {"max_iter": 1}
    fairbench_most_levels = _MOST_BINS

    def __init__(
        self,
        max_iter: Count = 100,
        learning_rate: Annotated[float, Gt(0)] = 0.1,
        max_leaf_nodes: Annotated[int, Ge(2)] = 31,
        min_samples_leaf: Count = 20,
        class_weight: ClassWeight = None,
        random_state: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.random_state = random_state

    @property
    def _fixed_settings(self) -> dict[str, Any]:
        return _BOOSTING_SETTINGS | {
            "categorical_features": list(self._levels) or None,
            "early_stopping": False,
            "verbose": 2,
        }

    def _fit_and_measure(self, X: Any, y: Array, weights: Any, **more: Any) -> float | None:
        """Fit `estimator_`, and count its nodes from its log, the only public view of its trees."""
        with _stdout_lock, redirect_stdout(io.StringIO()) as log:
            self.estimator_.fit(X, y, sample_weight=weights, **more)
        return _nodes_in_log(log.getvalue(), getattr(self.estimator_, "n_iter_", self.max_iter))


class GradientBoosting(_Boosting, Standard):
    """Histogram gradient boosting. The parameters and their defaults are scikit-learn's.

    It never stops early: scikit-learn would hold out a tenth of the rows, but only above 10,000 of them.
    Categories are split natively. It takes 255 levels in a column, so any rarer ones are pooled.
    """

    fairbench_variants: ClassVar = {"number": f"{__name__}:RegressionBoosting"}

    def _build(self, X: Any) -> Any:
        return HistGradientBoostingClassifier(**self.get_params() | self._fixed_settings)


class RegressionBoosting(_Boosting, StandardRegressor):
    """`gradient-boosting`, for a number."""

    def _build(self, X: Any) -> Any:
        settings = _without_class_weight(self) | self._fixed_settings | {"loss": "squared_error"}
        return HistGradientBoostingRegressor(**settings)


def _without_class_weight(model: StandardModel) -> dict[str, Any]:
    return {name: value for name, value in model.get_params().items() if name != "class_weight"}


def _nodes_in_log(log: str, n_rounds: int) -> float | None:
    """Add up the nodes in lines such as "1 tree, 31 leaves". Return None unless every round has such a line."""
    rounds = re.findall(r"(\d+) trees?, (\d+) leaves", log)
    if len(rounds) != n_rounds:
        return None
    return float(sum(2 * int(leaves) - int(trees) for trees, leaves in rounds))  # every split has two children


def _loses_precision(distinct: Array) -> bool:
    """Tell whether a column's sorted values are out of range, or a tenth of them could not be told from the next."""
    if len(distinct) and np.abs(distinct).max() > _LARGEST:
        return True
    return bool(np.sum(np.diff(distinct.astype(np.float32)) <= _SMALLEST_STEP) > len(distinct) / 10)
