"""The base of scikit-learn's usual models: few parameters, one thread, and safe on one-class data."""

from functools import cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

import fairbench
from fairbench import calls
from fairbench.counts import Array

ClassWeight = Literal["balanced"] | None

_thread_pools = cache(ThreadpoolController)  # finding the loaded libraries takes milliseconds


class StandardModel(BaseEstimator):
    """Fits the model that `_build` gives, and keeps it as `estimator_`."""

    _SMALLEST: ClassVar[dict[str, int]] = {}
    """The settings for a warm-up."""
    fairbench_shareable = True
    citation = """@article{pedregosa2011scikit,
  author = {Pedregosa, Fabian and Varoquaux, Ga{\\"e}l and Gramfort, Alexandre and others},
  title = {Scikit-learn: Machine Learning in {P}ython},
  journal = {Journal of Machine Learning Research},
  volume = {12},
  pages = {2825--2830},
  year = {2011}
}"""

    def _build(self, X: Any) -> Any:
        raise NotImplementedError

    def _model_input(self, X: Any, training: bool) -> Any:
        """Return the rows in the form that suits the model."""
        raise NotImplementedError

    def _as_numbers(self, X: Any, training: bool) -> Any:
        """Return the rows with no categorical column left."""
        return X

    def _weights(self, y: Array, weights: Any) -> Any:
        """Return the weights that the model is given."""
        return weights

    def _trivial_model(self, y: Array) -> Any:
        """Check the labels. Return a model that gives one answer if they allow no other, and else None."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        fairbench.check_parameters(self)
        X, y = validate_data(self, self._as_numbers(X, training=True), y, accept_sparse="csr", ensure_all_finite=False)
        trivial, X = self._trivial_model(y), self._model_input(X, training=True)
        self.estimator_ = self._build(X) if trivial is None else trivial
        if sample_weight is not None and np.array_equal(np.asarray(sample_weight), np.ones(len(y))):
            sample_weight = None  # or a forest would draw its rows in another way
        with _thread_pools().limit(limits=1):
            size = self._fit_and_measure(X, y, self._weights(y, sample_weight))
        self.model_size_ = size if trivial is None else 1
        return self

    def _fit_and_measure(self, X: Any, y: Array, weights: Any) -> float | None:
        """Fit `estimator_`, and return its number of nodes or coefficients."""
        return calls.model_size(self.estimator_.fit(X, y, sample_weight=weights))

    def predict(self, X: Any) -> Array:
        return self._call_model("predict", X)

    def _call_model(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(
            self, self._as_numbers(X, training=False), reset=False, accept_sparse="csr", ensure_all_finite=False
        )
        with _thread_pools().limit(limits=1):
            return np.asarray(getattr(self.estimator_, method)(self._model_input(X, training=False)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    def warm_up(cls) -> None:
        X = np.arange(8.0).reshape(4, 2)
        cls(**cls._SMALLEST).fit(X, [0, 1, 0, 1]).predict(X)


class Standard(ClassifierMixin, StandardModel):
    """A classifier, for two labels or many classes."""

    fairbench_targets: tuple[str, ...] = ("binary", "classes")

    def _trivial_model(self, y: Array) -> Any:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return DummyClassifier(strategy="prior") if len(self.classes_) == 1 else None

    def predict_proba(self, X: Any) -> Array:
        return self._call_model("predict_proba", X)


class StandardRegressor(RegressorMixin, StandardModel):
    """A model of a number."""

    fairbench_targets = ("number",)

    def _trivial_model(self, y: Array) -> Any:
        if getattr(self, "class_weight", None) is not None:
            raise fairbench.InputError("class_weight has no meaning when the target is a number")
        return DummyRegressor() if y.min() == y.max() else None


def dense(X: Any) -> Array:
    return np.asarray(X.toarray(order="F") if issparse(X) else X)
