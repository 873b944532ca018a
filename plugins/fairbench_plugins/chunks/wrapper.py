"""What the two repairs share: holding rows back, and deciding whether a chunk needs repair."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import fairbench
from fairbench import calls, validation
from fairbench.counts import LABEL, Array
from fairbench.kit.streams import PendingDecisions, check_same_delay
from fairbench_plugins.chunks.backlog import Backlog, Chunk
from fairbench_plugins.chunks.driver import Driver

_if_scoring = available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), "predict_proba_one"))


class ChunkRepair(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A wrapper that trains a stream learner one chunk at a time, and repairs any chunk that it predicted unfairly."""

    citation = """@inproceedings{iosifidis2019fairness,
  title = {Fairness-Enhancing Interventions in Stream Classification},
  author = {Iosifidis, Vasileios and Tran, Thi Ngoc Han and Ntoutsi, Eirini},
  booktitle = {International Conference on Database and Expert Systems Applications},
  pages = {261--276},
  year = {2019},
  doi = {10.1007/978-3-030-27615-7_20}
}"""
    fairbench_input = "frame"
    fairbench_sweep: ClassVar = {"tolerance": [1.0, 0.1, 0.05, 0.02, 0.001]}
    fairbench_reads_group = False
    keeps_decisions = True  # so another repair around this one asks it about each row once

    _gives_weights = False
    details_: dict[str, int]

    def __init__(
        self,
        estimator: Any,
        chunk_size: Annotated[int, Ge(2)] = 1000,
        tolerance: Annotated[float, Ge(0), Le(1)] = 0.001,
    ) -> None:
        self.estimator = estimator
        self.chunk_size = chunk_size
        self.tolerance = tolerance

    def _repaired(self, chunk: Chunk, mass: Array) -> Chunk:
        """Return the chunk with other labels or weights. `mass` is its weights over their mean."""
        raise NotImplementedError

    @property
    def caveat(self) -> str | None:
        if not hasattr(self, "estimator_"):
            return None
        if self._n_untaught > 0.1 * self._n_predicted:
            return (
                "the first chunk, which an untaught learner predicts, holds over a tenth of the rows; lower chunk_size"
            )
        return None

    def predict_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> int:
        self._start()
        granted = self._driver.stream.predict_one(x, sensitive_features)
        self._decisions.add(x, granted)
        self._count_predicted(1)
        return int(granted)

    @_if_scoring
    def predict_proba_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> dict[int, float]:
        self._start()
        score = self._driver.stream.score_one(x, sensitive_features)
        if score is None:
            raise NotImplementedError("the learner gives no probabilities")
        return {0: 1 - score, 1: score}

    def learn_one(
        self, x: calls.Row, y: int, *, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        group = calls.require_groups(self, sensitive_features)
        label, _, weight = validation.row(y, group, sample_weight)
        self._prepare_to_learn(0, sample_weight)
        granted = self._decisions.pop(x)
        if granted is None:  # never predicted: decide now, so that a learner can be trained ahead of use
            granted = self._driver.stream.predict_one(x, group)
        self._backlog.add_row(x, label, int(group), weight, granted)
        if len(self._backlog) == self.chunk_size:
            self._learn_chunk(self.chunk_size)

    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array | None]:
        """Predict each row. A chunk is learned once `delay` rows after its last have been predicted."""
        X, delay = pd.DataFrame(X), validation.delay(delay)
        groups = validation.groups(calls.require_groups(self, sensitive_features), X)
        labels, weights = validation.labels(y, X), validation.weights(sample_weight, X)
        self._prepare_to_learn(delay, sample_weight)
        self._group_column = groups.name
        predictions, scores = np.empty(len(X), LABEL), np.empty(len(X))
        start = 0
        while start < len(X):
            at = slice(start, start + self.chunk_size + delay - len(self._backlog))
            start = at.stop
            piece, its_groups = X.iloc[at], groups.iloc[at]
            predictions[at], scores[at] = self._driver.answers(piece, its_groups)
            self._count_predicted(len(piece))
            self._backlog.add_block(piece, labels[at], its_groups.to_numpy(), weights[at], predictions[at])
            if len(self._backlog) == self.chunk_size + delay:
                self._learn_chunk(self.chunk_size)
        return predictions, scores if self._driver.stream.gives_scores else None

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh and take the rows in order, as a stream. The last chunk is learned even if it is short."""
        validation.require_some_weight(validation.weights(sample_weight, X))
        self.__dict__.pop("estimator_", None)
        self.test_then_train(X, y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        if len(self._backlog):
            self._learn_chunk(len(self._backlog))
        self._n_predicted = self._n_untaught = 0  # no prediction of a training row is scored
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> Array:
        check_is_fitted(self, "estimator_")
        return self._driver.batch_predictions(*_with_groups(X, sensitive_features))

    @_if_scoring
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Array:
        check_is_fitted(self, "estimator_")
        scores = self._driver.scores(*_with_groups(X, sensitive_features))
        if scores is None:
            raise fairbench.Unsupported("the learner gives no probabilities")
        return np.column_stack([1 - scores, scores])

    def _start(self) -> None:
        if hasattr(self, "estimator_"):
            return
        fairbench.check_parameters(self)
        self._driver = Driver(calls.fresh_copy(self.estimator))
        self._backlog = Backlog()
        self._decisions: PendingDecisions[int] = PendingDecisions()
        self._delay = self._n_predicted = self._n_untaught = 0
        self._is_weighted, self._group_column = self._gives_weights, None
        self.details_ = {"chunks": 0, "repaired": 0}
        self.classes_ = np.array([0, 1])
        self.estimator_ = self._driver.stream.learner

    def _prepare_to_learn(self, delay: int, weights: Any) -> None:
        """Prepare for labelled rows: check that the delay is unchanged, and note whether they have weights."""
        self._start()
        check_same_delay(self._delay, delay)
        self._delay = delay
        self._is_weighted |= weights is not None

    def _count_predicted(self, n_rows: int) -> None:
        self._n_predicted += n_rows
        if not self.details_["chunks"]:
            self._n_untaught += n_rows

    def _learn_chunk(self, n_rows: int) -> None:
        chunk = self._backlog.take(n_rows)
        self.details_["chunks"] += 1
        if chunk.weights.any():
            mass = chunk.weights / chunk.weights.max()  # first, so that no sum overflows
            mass /= mass.mean()
            grants, sizes = (np.bincount(chunk.groups, values, minlength=2) for values in (mass * chunk.granted, mass))
            unprivileged, privileged = grants / (sizes + 1)
            if abs(privileged - unprivileged) > self.tolerance:
                self.details_["repaired"] += 1
                chunk = self._repaired(chunk, mass)
        self._driver.teach(chunk, self._is_weighted, self._group_column)


def _with_groups(X: Any, groups: Any) -> tuple[pd.DataFrame, pd.Series | None]:
    X = pd.DataFrame(X)
    return X, None if groups is None else validation.groups(groups, X)
