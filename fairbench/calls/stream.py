"""Calling a learner on a stream of rows."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench.adapters.description import (
    DELAY,
    GROUPS,
    SEED,
    WEIGHTS,
    describe,
)
from fairbench.calls.batch import call
from fairbench.calls.checking import checked_labels, in_row_order, keywords_for
from fairbench.core.errors import Unsupported
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, Array

Row = dict[str, Any]
"""One row of a stream, by column name."""


def is_stream_learner(estimator: Any) -> bool:
    """Tell whether an estimator can learn and predict one row at a time.

    estimator: any learner.

    >>> is_stream_learner(fairbench.create("faht")), is_stream_learner(fairbench.create("logistic"))
    (True, False)
    """
    return describe(estimator).is_stream


def rows(X: pd.DataFrame) -> Iterator[Row]:
    """Iterate over a frame's rows as stream learners get them: a missing category is None, and a missing number NaN.

    X: a frame.

    >>> list(rows(X))
    [{'income': 1.0}, {'income': 9.0}]
    """
    columns = [
        column.tolist() if column.dtype.kind in "biuf" else column.to_numpy(object, na_value=None).tolist()
        for _, column in X.items()
    ]
    names = list(X.columns)
    for values in zip(*columns, strict=True) if columns else [()] * len(X):
        yield dict(zip(names, values, strict=True))


class Stream:
    """An object that feeds rows to one stream learner, either one at a time or as whole frames ("blocks").

    learner: an object with `learn_one` and `predict_one`.
    delay: the number of rows for which each label is held back.
    random_state: passed to any of the learner's methods that takes it.
    target_kind: what its labels are. Only a binary target has scores.

    In its methods, `x` is one row and `X` a frame, with the labels `y`. `sensitive_features` is passed on if the
    learner takes it. So is `sample_weight`, or else the cell is skipped.

    >>> predictions, scores = Stream(fairbench.create("no-change")).test_then_train(X, [1, 0])
    >>> predictions.tolist(), scores
    ([0, 1], None)
    """

    def __init__(
        self, learner: Any, delay: int = 0, random_state: int | None = None, target_kind: TargetKind = "binary"
    ) -> None:
        self._part = describe(learner)
        if not self._part.is_stream:
            raise Unsupported(f"{self._part.name} is a batch learner: it cannot learn one row at a time")
        self.learner, self.delay, self.random_state = learner, delay, random_state
        self.target_kind = target_kind
        self.gives_scores = target_kind == "binary" and self._part.has("predict_proba_one")
        self.takes_blocks = self._part.takes(DELAY, "test_then_train") if delay else self._part.has("test_then_train")
        self._plans: dict[tuple[str, bool, bool], tuple[dict[str, Any], tuple[str, ...], tuple[str, ...]]] = {}
        self._waiting: deque[tuple[Row, int, int | None, float | None]] = deque()

    def score_one(self, x: Row, sensitive_features: int | None = None) -> float | None:
        """Return the probability of the label 1 (0 before anything is learned), or None if the learner gives none."""
        if not self.gives_scores:
            return None
        try:
            answer = self._call("predict_proba_one", x, (), sensitive_features)
        except NotImplementedError:  # a wrapper may find out only now that its learner gives none
            self.gives_scores = False
            return None
        if answer is not None and not (isinstance(answer, Mapping) and answer.keys() <= {0, 1}):
            raise ValueError(f"predict_proba_one should give {{0: p, 1: 1 - p}}, not {answer!r}")
        return float((answer or {}).get(1, 0.0))

    def probabilities_one(self, x: Row, sensitive_features: int | None = None) -> dict[int, float]:
        """Return the probability of each class that the learner has met."""
        return dict(self._call("predict_proba_one", x, (), sensitive_features) or {})

    def predict_one(self, x: Row, sensitive_features: int | None = None) -> Any:
        """Predict one row's label.

        No answer counts as 0, which is unfavourable, so that all learners are scored on the same rows.
        """
        label = self._call("predict_one", x, (), sensitive_features)
        if self.target_kind != "binary":
            return checked_labels(self.learner, [0 if label is None else label], 1, self.target_kind).item()
        if label is not None and label not in (0, 1):
            raise ValueError(f"{self._part.name} predicted {label!r}, not a label 0 or 1")
        return int(label or 0)

    def learn_one(
        self, x: Row, y: Any, sensitive_features: int | None = None, sample_weight: float | None = None
    ) -> None:
        """Teach the learner one row, at once."""
        label = int(y) if y in (0, 1) and self.target_kind != "number" else y
        self._call("learn_one", x, (label,), sensitive_features, sample_weight)

    def test_then_train(
        self, X: pd.DataFrame, y: Array, *, sensitive_features: Any = None, sample_weight: Any = None
    ) -> tuple[Array, Array | None]:
        """Predict and then learn each row, through the learner's own `test_then_train` if that can be used.

        Returns the predictions, and the scores or None.
        """
        if not self.takes_blocks:
            return self.row_by_row(X, y, sensitive_features=sensitive_features, sample_weight=sample_weight)
        given = {GROUPS: sensitive_features, WEIGHTS: sample_weight, SEED: self.random_state}
        answer = call(self.learner, "test_then_train", X, y, **given, delay=self.delay or None)
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise ValueError("test_then_train should give (predictions, scores), or (predictions, None)")
        predictions, found = (in_row_order(part, X) for part in answer)
        has_scores = found is not None and self.target_kind == "binary"
        labels = checked_labels(self.learner, predictions, len(X), self.target_kind)
        return labels, np.asarray(found, float) if has_scores else None

    def row_by_row(
        self, X: pd.DataFrame, y: Array, *, sensitive_features: Any = None, sample_weight: Any = None
    ) -> tuple[Array, Array | None]:
        """Do what `test_then_train` does, but always through the learner's methods for one row."""
        predictions, found = [], []
        columns = (_listed(values, len(X)) for values in (y, sensitive_features, sample_weight))
        for x, label, group, weight in zip(rows(X), *columns, strict=True):
            found.append(self.score_one(x, group))
            predictions.append(self.predict_one(x, group))
            self._waiting.append((x, label, group, weight))
            if len(self._waiting) > self.delay:
                self.learn_one(*self._waiting.popleft())
        kind = float if self.target_kind == "number" else LABEL
        return np.array(predictions, kind), np.array(found, float) if self.gives_scores else None

    def _call(self, method: str, x: Row, label: tuple[int, ...], group: Any, weight: Any = None) -> Any:
        shape = method, group is None, weight is None
        if shape not in self._plans:  # checking a signature costs more than most learners' work on a row
            given = {GROUPS: group, WEIGHTS: weight, SEED: self.random_state}
            keywords = self._part.signature(method).keywords
            for_group = () if group is None else keywords.get(GROUPS, ())
            for_weight = () if weight is None else keywords.get(WEIGHTS, ())
            self._plans[shape] = keywords_for(self._part, method, given, 1.0), for_group, for_weight
        optional, for_group, for_weight = self._plans[shape]
        for keyword in for_group:
            optional[keyword] = int(group) if group in (0, 1) else group
        for keyword in for_weight:
            optional[keyword] = float(weight)
        if self._part.leaves_out_missing:
            x = {name: value for name, value in x.items() if not _is_missing(value)}
        return getattr(self.learner, method)(dict(x), *label, **optional)


def _listed(values: Any, n_rows: int) -> Any:
    return [None] * n_rows if values is None else np.asarray(values).tolist()


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
