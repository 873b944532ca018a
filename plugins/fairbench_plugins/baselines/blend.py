"""A strong plain learner: a blend of boosted trees and logistic regression."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array
from fairbench_plugins.baselines.ensembles import GradientBoosting
from fairbench_plugins.baselines.logistic import Logistic
from fairbench_plugins.baselines.stopped_trees import Labelled, StoppedTrees

PARTS = 3
FEWEST_ROWS_OF_A_LEVEL = 10


class Blend(ClassifierMixin, BaseEstimator):
    """A blend of boosted trees and logistic regression, as a strong base for fair methods. It has nothing to tune.

    The training rows are cut into three parts. Without each, it fits:

    - boosted trees with native categories: 15 leaves, a rate of 0.1, 70% of the columns for each split, an L2 penalty
      of 5, and at most 200 trees, stopped after 10 rounds that gain nothing on the part left out;
    - logistic regression with C = 0.3, on standardised numbers and one-hot categories. Levels of under 10 rows are
      pooled.

    The two models' probabilities are mixed. The trees' weight in the mixture, from 0 to 1, is the same for all three
    pairs, and is the one with the least squared error on the parts left out.
    A new row's probability is the mean of the three mixtures. A unit's rows stay in one part. Dated rows are cut into
    four periods, and each pair of models learns from those before its own.

    It keeps its `out_of_fold_proba_`, so `group-threshold` around it needs no further fits.
    """

    fairbench_input = "frame"
    fairbench_shareable = True
    fairbench_targets = ("binary", "classes")

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, row_units: Any = None, row_order: Any = None) -> Self:
        fairbench.check_parameters(self)
        frame = self._frame(X, reset=True)
        y, weights = validation.column(y, frame, "y"), validation.weights(sample_weight, frame)
        check_classification_targets(y)
        validation.require_some_weight(weights)
        kept = np.flatnonzero(weights)
        self.classes_, labels = np.unique(y[kept], return_inverse=True)
        frame, weights = frame.take(kept), weights[kept] / weights.max()
        weights /= weights.mean()  # the penalties count weight as rows
        self._encoding = _Encoding(frame)
        for_trees, for_logistic = self._encoding.transform(frame)

        self._pairs: list[_Pair] = []
        held_out = np.full((2, len(kept), len(self.classes_)), np.nan)
        for train, test in fairbench.RowLinks(row_units, row_order).take(kept).folds(labels, PARTS, self.random_state):
            training, stopping = (Labelled(for_trees.take(at), labels[at], weights[at]) for at in (train, test))
            trees = StoppedTrees(self.random_state).fit_and_stop(training, stopping)
            logistic = Logistic(C=0.3).fit(for_logistic[train], labels[train], sample_weight=weights[train])
            self._pairs.append(_Pair(trees, logistic, len(self.classes_)))
            held_out[:, test] = self._pairs[-1].probabilities(stopping.X, for_logistic[test])

        self._share = _best_share(held_out[0], held_out[1], labels, weights)
        self.out_of_fold_proba_ = np.full((len(y), len(self.classes_)), np.nan)
        self.out_of_fold_proba_[kept] = self._mixed(held_out)
        self.details_ = {"share_of_trees": self._share}
        self.model_size_ = sum(calls.model_size(model) or 0 for pair in self._pairs for model in pair[:2])
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self, "out_of_fold_proba_")
        encoded = self._encoding.transform(self._frame(X))
        return self._mixed(np.mean([pair.probabilities(*encoded) for pair in self._pairs], axis=0))

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @staticmethod
    def warm_up(n_rows: int | None = None) -> None:
        Logistic.warm_up(n_rows)
        GradientBoosting.warm_up()

    def _mixed(self, by_model: Array) -> Array:
        return np.asarray(self._share * by_model[0] + (1 - self._share) * by_model[1])

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite=False)
        return pd.DataFrame(X).rename(columns=str).infer_objects()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class _Encoding:
    """The rows as each of the two models takes them. It is learned without the labels, so the parts can share it."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._for_trees = fairbench.Encoder("categories", StoppedTrees.fairbench_most_levels).fit(frame)
        self._every_level = fairbench.Encoder("categories").fit(frame)
        levels = self._every_level.transform(frame).select_dtypes("category")
        counts = {name: column.value_counts(sort=False) for name, column in levels.items()}
        self._common = {name: rows.index[rows >= FEWEST_ROWS_OF_A_LEVEL].tolist() for name, rows in counts.items()}
        self._for_logistic = fairbench.Encoder("sparse").fit(self._pooled(frame))

    def transform(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
        return self._for_trees.transform(frame), self._for_logistic.transform(self._pooled(frame))

    def _pooled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Blank out the rare levels, which makes one level of them. Missing values have a level of their own by now."""
        pooled = self._every_level.transform(frame)
        for name, levels in self._common.items():
            pooled[name] = pooled[name].cat.set_categories(levels)
        return pooled


class _Pair(NamedTuple):
    """The two models that are fitted without one part of the rows."""

    trees: StoppedTrees
    logistic: Logistic
    n_classes: int

    def probabilities(self, for_trees: pd.DataFrame, for_logistic: Any) -> Array:
        """Return each model's probabilities, indexed `[model, row, class]`. A class that it never saw gets 0."""
        found = np.zeros((2, len(for_trees), self.n_classes))
        found[0][:, self.trees.classes_] = self.trees.predict_proba(for_trees)
        found[1][:, self.logistic.classes_] = self.logistic.predict_proba(for_logistic)
        return found


def _best_share(trees: Array, logistic: Array, labels: Array, weights: Array) -> float:
    """Return the trees' share in the mixture with the least squared error. Rows that were never held out are NaN."""
    step, error = trees - logistic, np.eye(trees.shape[1])[labels] - logistic
    along, length = (np.nansum(weights[:, None] * step * other) for other in (error, step))
    return float(np.clip(along / length, 0, 1)) if length else 0.5
