"""The row, block and scikit-learn interfaces that the trees and the ensemble share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import InputError, calls, validation
from fairbench.calls import Row
from fairbench.counts import LABEL, Array
from fairbench.kit.columns import check_unique
from fairbench.kit.streams import check_same_delay


class StreamClassifier(ClassifierMixin, BaseEstimator):
    """Checks the input, has a reader convert it once, and hands the result to a model.

    A reader has `read_block` and `read_row`. A model has `score`, `learn`, `test_then_train`,
    `size` and `size_history`.
    """

    fairbench_input = "frame"

    def _build(self) -> tuple[Any, Any]:
        """Return a new reader and model."""
        raise NotImplementedError

    def _needs_groups(self) -> bool:
        raise NotImplementedError

    def _withheld(self) -> Sequence[Any]:
        raise NotImplementedError

    def learn_one(
        self, x: Row, y: int, *, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        if not hasattr(self, "classes_") and (absent := [name for name in self._withheld() if name not in x]):
            raise InputError(f"ignore names {absent}, which the first row lacks; a missing value there may be None")
        self._prepare(sensitive_features, delay=0)
        y, sensitive_features, _ = validation.row(y, sensitive_features, sample_weight)
        self._model.learn(self._reader.read_row(x, y, sensitive_features, sample_weight))

    def predict_one(self, x: Row) -> int:
        return int(self._score_one(x) > 0.5)

    def predict_proba_one(self, x: Row) -> dict[int, float]:
        score = self._score_one(x)
        return {0: 1 - score, 1: score}

    @property
    def fairbench_fairness_aware(self) -> bool:
        return self._needs_groups()

    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array]:
        """Predict each row, then learn the one `delay` rows before it. Returns labels and scores."""
        self._prepare(sensitive_features, delay)
        scores = self._model.test_then_train(self._read(X, y, sensitive_features, sample_weight), int(delay))
        return (scores > 0.5).astype(LABEL), scores

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Forget everything, then learn the rows in order."""
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self._prepare(sensitive_features, delay=0)
        self._model.learn(self._read(X, y, sensitive_features, sample_weight))
        return self

    def predict(self, X: Any) -> Array:
        return (self._score_block(X) > 0.5).astype(LABEL)

    def predict_proba(self, X: Any) -> Array:
        scores = self._score_block(X)
        return np.column_stack([1 - scores, scores])

    @property
    def model_size_(self) -> int | None:
        """The number of nodes."""
        size: int | None = self._model.size
        return size

    @property
    def size_history_(self) -> list[tuple[int, int]]:
        """(rows learned, size) at the start and at each change."""
        return list(self._model.size_history)

    @property
    def ignored_columns_(self) -> list[Any]:
        return list(self._withheld())

    @property
    def details_(self) -> dict[str, Any]:
        """The columns that had more than `max_levels` levels, if any did."""
        return dict(self._reader.details())

    def _prepare(self, groups: Any, delay: int) -> None:
        if groups is None and self._needs_groups():
            calls.require_groups(self, groups)
        delay = validation.delay(delay)
        if not hasattr(self, "classes_"):
            fairbench.check_parameters(self)
            self._reader, self._model = self._build()
            self._delay, self.classes_ = 0, np.array([0, 1])
        check_same_delay(self._delay, delay)
        self._delay = delay

    def _score_one(self, x: Row, group: int | None = None) -> float:
        if not hasattr(self, "classes_"):
            return 0.0
        return float(self._model.score(self._reader.read_row(x, None, group, None))[0])

    def _score_block(self, X: Any, groups: Any = None) -> Array:
        check_is_fitted(self)
        X = self._frame(X)
        groups = None if groups is None else _as_int8(validation.groups(groups, X))
        return np.asarray(self._model.score(self._reader.read_block(X, None, groups, None)))

    def _read(self, X: Any, y: Any, groups: Any, weights: Any) -> Any:
        X = self._frame(X)
        if not hasattr(self, "n_features_in_"):
            for name in self._withheld():
                if name not in X.columns:
                    raise InputError(f"ignore names {name!r}, and the columns are {list(X.columns[:50])}")
            self.n_features_in_ = X.shape[1]
            if X.columns.inferred_type == "string":
                self.feature_names_in_ = X.columns.to_numpy(object)
        return self._reader.read_block(
            X,
            _as_int8(validation.labels(y, X)),
            None if groups is None else _as_int8(validation.groups(groups, X)),
            None if weights is None else validation.weights(weights, X),
        )

    def _frame(self, X: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            check_unique(X)
            return X
        if np.ndim(X) != 2 or hasattr(X, "toarray"):
            raise InputError("X should be a DataFrame or a dense array of rows by columns")
        X = pd.DataFrame(X)
        if X.shape[1] != getattr(self, "n_features_in_", X.shape[1]):
            raise InputError(f"X has {X.shape[1]} columns, and earlier rows had {self.n_features_in_}")
        return X.set_axis(getattr(self, "feature_names_in_", X.columns), axis="columns")


def _as_int8(values: Any) -> Array:
    """Convert labels or groups to the 8-bit integers that the kernel takes."""
    return np.asarray(values, np.int8)
