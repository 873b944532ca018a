"""Learners that read no column. They measure the harness's overhead, so they do not import scikit-learn."""

from typing import Any, ClassVar, Self

import numpy as np

import fairbench
from fairbench import validation
from fairbench.counts import LABEL, MAX_CLASSES, Array


class _ReadsNoColumns:
    """The base of `Majority` and `NoChange`: it supports cloning, and holds back delayed labels."""

    fairbench_input = "frame"
    model_size_ = 1
    _waiting: Array | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def set_params(self, **parameters: Any) -> Self:
        if parameters:
            raise fairbench.InputError(f"{type(self).__name__} has no parameters, but got {list(parameters)}")
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _release(self, block: Array, delay: int) -> tuple[Array, Array]:
        """Queue a block's labels, and return those that are now due, and how many of them precede each prediction."""
        queue = block if self._waiting is None else np.concatenate([self._waiting, block])
        n_due = max(len(queue) - delay, 0)
        self._waiting = queue[n_due:].copy()
        return queue[:n_due], np.maximum(np.arange(n_due - len(block), n_due), 0)


class Majority(_ReadsNoColumns):
    """Predicts the commonest label for everyone, or the mean of a number, in a batch or along a stream.

    Labels count by their weights, and a tie gives 0. The score is the share of the label 1.
    """

    fairbench_variants: ClassVar = {"classes": f"{__name__}:CommonestClass", "number": f"{__name__}:Mean"}
    _totals = (0.0, 0.0)

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        negative, positive = _weight_by_label(X, y, sample_weight).sum(axis=0).tolist()
        self._totals, self._waiting = (negative, positive), None
        self.classes_ = np.array([0, 1])
        self.ignored_columns_ = list(getattr(X, "columns", ()))
        return self

    def predict(self, X: Any) -> Array:
        return np.full(len(X), self.predict_one({}), LABEL)

    def predict_proba(self, X: Any) -> Array:
        return np.tile(list(self.predict_proba_one({}).values()), (len(X), 1))

    def learn_one(self, x: dict[str, Any], y: int, *, sample_weight: float | None = None) -> None:
        y, _, weight = validation.row(y, sample_weight=sample_weight)
        negative, positive = self._totals
        self._totals = (negative, positive + weight) if y else (negative + weight, positive)
        self.ignored_columns_ = list(x)

    def predict_one(self, x: dict[str, Any]) -> int:
        return int(self._totals[1] > self._totals[0])

    def predict_proba_one(self, x: dict[str, Any]) -> dict[int, float]:
        negative, positive = self._totals
        share = positive / (negative + positive) if positive else 0.0
        return {0: 1 - share, 1: share}

    def test_then_train(self, X: Any, y: Any, *, sample_weight: Any = None, delay: int = 0) -> tuple[Array, Array]:
        due, n_learned = self._release(_weight_by_label(X, y, sample_weight), delay)
        totals = np.vstack([self._totals, due]).cumsum(axis=0)
        self._totals = tuple(totals[-1].tolist())
        self.ignored_columns_ = list(X.columns)
        negative, positive = totals.take(n_learned, axis=0).T
        share = np.divide(positive, negative + positive, out=np.zeros(len(positive)), where=positive > 0)
        return (positive > negative).astype(LABEL), share

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        binary = ClassifierTags(multi_class=False, poor_score=True)
        return Tags("classifier", TargetTags(required=True), classifier_tags=binary, no_validation=True)


class _Totals(_ReadsNoColumns):
    """The base of the learners that only add up what each row's label and weight bring."""

    _totals: Array

    def _brought(self, X: Any, y: Any, weights: Array) -> Array:
        """Return what each training row adds to the totals, indexed `[row, total]`."""
        raise NotImplementedError

    def _answers(self, totals: Array) -> Array:
        """Return a prediction for each row of totals."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        self._totals = self._brought(X, y, validation.weights(sample_weight, X)).sum(axis=0)
        self._waiting = None
        self.ignored_columns_ = list(getattr(X, "columns", ()))
        return self

    def predict(self, X: Any) -> Array:
        return self._answers(self._totals[None]).repeat(len(X))

    def learn_one(self, x: dict[str, Any], y: Any, *, sample_weight: float | None = None) -> None:
        weights = validation.weights(None if sample_weight is None else [sample_weight], [x])
        self._totals, self.ignored_columns_ = self._totals + self._brought([x], [y], weights)[0], list(x)

    def predict_one(self, x: dict[str, Any]) -> Any:
        return self.predict([x]).item()

    def test_then_train(self, X: Any, y: Any, *, sample_weight: Any = None, delay: int = 0) -> tuple[Array, None]:
        due, n_learned = self._release(self._brought(X, y, validation.weights(sample_weight, X)), delay)
        totals = np.vstack([self._totals, due]).cumsum(axis=0)
        self._totals, self.ignored_columns_ = totals[-1], list(X.columns)
        return self._answers(totals[n_learned]), None


class CommonestClass(_Totals):
    """`majority`, for many classes. A tie gives the first of them."""

    fairbench_targets = ("classes",)
    _totals = np.zeros(MAX_CLASSES)

    def _brought(self, X: Any, y: Any, weights: Array) -> Array:
        return np.asarray(np.eye(MAX_CLASSES)[validation.class_numbers(y, X)] * weights[:, None])

    def _answers(self, totals: Array) -> Array:
        return np.asarray(totals.argmax(axis=1), LABEL)

    @property
    def classes_(self) -> Array:
        return np.flatnonzero(self._totals)

    def predict_proba(self, X: Any) -> Array:
        return np.tile(self._totals[self.classes_] / self._totals.sum(), (len(X), 1))


class Mean(_Totals):
    """`majority`, for a number. Before it has seen any label, it predicts 0."""

    fairbench_targets = ("number",)
    _totals = np.zeros(2)

    def _brought(self, X: Any, y: Any, weights: Array) -> Array:
        return np.column_stack([weights * validation.numbers(y, X), weights])

    def _answers(self, totals: Array) -> Array:
        return np.asarray(totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], 1))


class NoChange(_ReadsNoColumns):
    """Predicts the last label seen: hard to beat on a stream whose labels come in runs."""

    _last = 0

    def learn_one(self, x: dict[str, Any], y: int) -> None:
        self._last = validation.row(y)[0]
        self.ignored_columns_ = list(x)

    def predict_one(self, x: dict[str, Any]) -> int:
        return self._last

    def test_then_train(self, X: Any, y: Any, *, delay: int = 0) -> tuple[Array, None]:
        due, n_learned = self._release(validation.labels(y, X), delay)
        last = np.concatenate([np.array([self._last], LABEL), due])
        self._last = int(last[-1])
        self.ignored_columns_ = list(X.columns)
        return last[n_learned], None


def _weight_by_label(X: Any, y: Any, sample_weight: Any) -> Array:
    """Return one row for each label, with its weight in column 0 or 1."""
    labels, weights = validation.labels(y, X), validation.weights(sample_weight, X)
    return np.column_stack([weights * (1 - labels), weights * labels])
