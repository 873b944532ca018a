"""`mlp` for many classes."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax

from fairbench import validation
from fairbench.counts import LABEL, Array
from fairbench_plugins.neural.learners import MLP
from fairbench_plugins.neural.network import Network
from fairbench_plugins.neural.training import Rows


class SoftmaxNetwork(Network):
    """One layer of ReLU units, and a logit for each class."""

    def errors(self, logits: Array, y: Array, shares: Array) -> Array:
        return np.asarray(shares[:, None] * (softmax(logits.astype(float), axis=1) - np.eye(logits.shape[1])[y]))

    def backward(self, X: Array, hidden: Array, slopes: Array) -> list[Array]:
        slopes = slopes.astype(X.dtype)
        by_hidden = (slopes @ self.tensors[2].T) * (hidden > 0)
        return [X.T @ by_hidden, by_hidden.sum(axis=0), hidden.T @ slopes, slopes.sum(axis=0)]


class ClassMLP(MLP):
    """`mlp`, for many classes."""

    fairbench_targets = ("classes",)
    _checked_labels = staticmethod(validation.class_numbers)

    def _new_network(self, rows: Rows, random: np.random.Generator) -> Network:
        return SoftmaxNetwork(rows.X.shape[1], self.hidden_units, random, outputs=(int(rows.y.max()) + 1,))

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        super().fit(X, y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        self.classes_ = np.arange(len(self.network_.tensors[-1]))
        return self

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(softmax(self.decision_function(X), axis=1))

    def predict(self, X: Any) -> Array:
        return np.asarray(self.decision_function(X).argmax(axis=1), LABEL)
