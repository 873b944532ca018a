"""Calling a learner from any library in one way. The harness does so, and so should any wrapper.

Groups, weights and seeds go where the part's description says that it takes them, with the types of
`fairbench.validation`. What cannot work raises `fairbench.Unsupported`.

The examples use two rows: `X = pd.DataFrame({"income": [1.0, 9.0]})` and `y = [0, 1]`.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench import validation
from fairbench.adapters.description import (
    DELAY,
    GROUPS,
    LEARNING_METHODS,
    ORDER,
    SEED,
    UNITS,
    VALIDATION,
    WEIGHTS,
    Description,
    describe,
)
from fairbench.adapters.fit_call import VALIDATION_SHARE, FitCall
from fairbench.core.errors import Unsupported, listing
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, Array
from fairbench.data.splits import RowLinks

__all__ = [
    "Row",
    "Stream",
    "call",
    "fit",
    "fresh_copy",
    "is_stream_learner",
    "layers",
    "model_size",
    "predict",
    "probabilities",
    "require_groups",
    "rows",
    "scores",
]

Row = dict[str, Any]
"""One row of a stream, by column name."""

NO_GROUPS = "needs the groups: no privileged value is declared, or its wrapper did not pass them on"


def is_stream_learner(estimator: Any) -> bool:
    """Tell whether an estimator can learn and predict one row at a time.

    estimator: any learner.

    >>> is_stream_learner(fairbench.create("faht")), is_stream_learner(fairbench.create("logistic"))
    (True, False)
    """
    return describe(estimator).is_stream


def require_groups(estimator: Any, sensitive_features: Any) -> Any:
    """Return the groups, or skip the cell if there are none.

    estimator: the part that needs them, to be named in the reason.
    sensitive_features: the groups, or None.

    >>> require_groups(fairbench.create("faht"), [0, 1])
    [0, 1]
    """
    if sensitive_features is None:
        raise Unsupported(f"{type(estimator).__name__} {NO_GROUPS} as sensitive_features")
    return sensitive_features


def fresh_copy(estimator: Any) -> Any:
    """Return an unfitted copy of an estimator, made in the way that its library makes one.

    estimator: any learner. One that follows no library's convention is copied as it stands.

    >>> fresh_copy(fairbench.create("logistic", C=2.0))
    Logistic(C=2.0)
    """
    return describe(estimator).fresh_copy()


def call(estimator: Any, method: str, *arguments: Any, **optional: Any) -> Any:
    """Call one of an estimator's methods, with those of the optional arguments that it takes.

    estimator: any part.
    method: the method's name.
    arguments: X, or one row; and then the labels, if the method learns.
    optional: any of `sensitive_features`, `sample_weight`, `random_state`, `delay`, `row_units` and `row_order`.

    >>> call(fairbench.create("majority"), "fit", X, y, sensitive_features=[0, 1], sample_weight=[1, 5]).predict(X)
    array([1, 1], dtype=int32)
    """
    part = describe(estimator)
    if not arguments or isinstance(arguments[0], Mapping):
        return getattr(estimator, method)(*arguments, **_keywords(part, method, optional, 1.0))
    X, *others = arguments
    if others and method in LEARNING_METHODS and validation.is_binary(others[0]):
        others[0] = np.asarray(others[0]).astype(LABEL, copy=False)
    groups, weights = optional.get(GROUPS), optional.get(WEIGHTS)
    if groups is not None and not isinstance(groups, pd.Series) and validation.is_binary(groups):
        optional[GROUPS] = pd.Series(groups, X.index if isinstance(X, pd.DataFrame) else None, LABEL)
    elif isinstance(groups, pd.Series) and groups.dtype != LABEL and validation.is_binary(groups):
        optional[GROUPS] = groups.astype(LABEL)
    if weights is not None:
        optional[WEIGHTS] = np.asarray(weights, float)
    ones = np.ones(np.shape(X)[0]) if WEIGHTS in part.signature(method).required else None
    links, seed = RowLinks(optional.get(UNITS), optional.get(ORDER)), optional.get(SEED)
    if others and VALIDATION in part.signature(method).keywords:
        _, held_out = links.holdout(np.asarray(others[0]), VALIDATION_SHARE, seed)
        optional[VALIDATION] = np.isin(np.arange(len(others[0])), held_out)
    keywords, X = _keywords(part, method, optional, ones), part.prepared(X, optional.get(GROUPS))
    if method == "fit" and len(others) == 1:
        return part.fit(FitCall(X, part.prepared_labels(others[0]), keywords, links, seed))
    return getattr(estimator, method)(X, *others, **keywords)


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any = None,
    sample_weight: Any = None,
    random_state: int | None = None,
    row_units: Any = None,
    row_order: Any = None,
) -> Any:
    """Fit a batch learner or a selector, and return it.

    estimator, X, y: the part, the rows and their labels.
    sensitive_features, random_state: passed on if it takes them.
    sample_weight: passed on. If it takes none, the cell is skipped.
    row_units, row_order: as in `fairbench.RowLinks`. Any split that the part makes of these rows respects them.

    >>> fit(fairbench.create("logistic"), X, y, sensitive_features=[0, 1])
    Logistic()
    """
    given = {GROUPS: sensitive_features, WEIGHTS: sample_weight, SEED: random_state, UNITS: row_units, ORDER: row_order}
    call(estimator, "fit", X, y, **given)
    return estimator


def predict(
    estimator: Any,
    X: Any,
    *,
    sensitive_features: Any = None,
    random_state: int | None = None,
    target_kind: TargetKind = "binary",
) -> Array:
    """Return a batch learner's predictions.

    estimator, X: the fitted learner and the rows.
    sensitive_features, random_state: passed on if it takes them.
    target_kind: what they must be: 0 and 1, the classes' numbers, or finite numbers.

    >>> predict(fit(fairbench.create("logistic"), X, y), X)
    array([0, 1], dtype=int32)
    """
    answer = call(estimator, "predict", X, sensitive_features=sensitive_features, random_state=random_state)
    return _checked_labels(estimator, _in_row_order(answer, X), np.shape(X)[0], target_kind)


def scores(estimator: Any, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array | None:
    """Return a batch learner's probability of the label 1; failing that its decision function; failing that None.

    estimator, X: the fitted learner and the rows.
    sensitive_features, random_state: passed on if it takes them.

    >>> scores(fit(fairbench.create("majority"), X, y), X).tolist()
    [0.5, 0.5]
    """
    part, classes = describe(estimator), list(getattr(estimator, "classes_", (0, 1)))
    given, n_rows = {GROUPS: sensitive_features, SEED: random_state}, np.shape(X)[0]
    if part.has("predict_proba"):
        answer = _in_row_order(call(estimator, "predict_proba", X, **given), X)
        if isinstance(answer, pd.DataFrame) and list(answer.columns) == [1, 0]:
            classes = [1, 0]
        answer = np.asarray(answer, float)
        if answer.shape != (n_rows, len(classes)):
            raise ValueError(f"predict_proba gave shape {answer.shape}, not {(n_rows, len(classes))}")
        return answer[:, classes.index(1)] if 1 in classes else np.zeros(n_rows)
    if part.has("decision_function"):
        margin = np.ravel(np.asarray(_in_row_order(call(estimator, "decision_function", X, **given), X), float))
        if len(margin) != n_rows:
            raise ValueError(f"decision_function gave {len(margin):,} values for {n_rows:,} rows")
        return margin if classes[-1] == 1 else -margin
    return None


def probabilities(
    estimator: Any, X: Any, n_classes: int, *, sensitive_features: Any = None, random_state: int | None = None
) -> Array | None:
    """Return a batch learner's probabilities, by row and class, or None if it gives none.

    estimator, X: the fitted learner and the rows.
    n_classes: how many classes there are. One that it never met has the probability 0.
    sensitive_features, random_state: passed on if it takes them.

    >>> probabilities(fit(fairbench.create("majority"), X, y), X, 3).tolist()
    [[0.5, 0.5, 0.0], [0.5, 0.5, 0.0]]
    """
    if not describe(estimator).has("predict_proba"):
        return None
    answer = call(estimator, "predict_proba", X, sensitive_features=sensitive_features, random_state=random_state)
    answer, n_rows = np.asarray(_in_row_order(answer, X), float), np.shape(X)[0]
    classes = np.asarray(getattr(estimator, "classes_", range(n_classes)), int)
    if answer.shape != (n_rows, len(classes)):
        raise ValueError(f"predict_proba gave shape {answer.shape}, not {(n_rows, len(classes))}")
    found = np.zeros((n_rows, n_classes))
    found[:, classes] = answer
    return found


def layers(estimator: Any) -> Iterator[Any]:
    """List an estimator, then the one that it keeps as `estimator_`, and so on inwards.

    estimator: any fitted learner.

    >>> [type(layer).__name__ for layer in layers(fit(fairbench.create("logistic"), X, y))]
    ['Logistic', 'NewtonLogistic']
    """
    while estimator is not None:
        yield estimator
        is_ensemble = "estimators_" in getattr(estimator, "__dict__", ())  # whose `estimator_` is only a template
        estimator = None if is_ensemble else getattr(estimator, "estimator_", None)


def model_size(estimator: Any) -> float | None:
    """Return the size of an estimator, or of the one inside it, in nodes or coefficients. Return None if it is unknown.

    estimator: any fitted learner.

    >>> model_size(fit(fairbench.create("logistic"), X, y))
    2.0
    """
    for layer in layers(estimator):
        if (size := describe(layer).model_size) is not None:
            return float(size)
    return None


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
            return _checked_labels(self.learner, [0 if label is None else label], 1, self.target_kind).item()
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
        predictions, found = (_in_row_order(part, X) for part in answer)
        has_scores = found is not None and self.target_kind == "binary"
        labels = _checked_labels(self.learner, predictions, len(X), self.target_kind)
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
            self._plans[shape] = _keywords(self._part, method, given, 1.0), for_group, for_weight
        optional, for_group, for_weight = self._plans[shape]
        for keyword in for_group:
            optional[keyword] = int(group) if group in (0, 1) else group
        for keyword in for_weight:
            optional[keyword] = float(weight)
        if self._part.leaves_out_missing:
            x = {name: value for name, value in x.items() if not _is_missing(value)}
        return getattr(self.learner, method)(dict(x), *label, **optional)


def _keywords(part: Description, method: str, optional: Mapping[str, Any], unit_weights: Any) -> dict[str, Any]:
    """Return the optional arguments under the names that the method has for them."""
    signature = part.signature(method)
    given = {name: value for name, value in optional.items() if value is not None}
    if WEIGHTS in given and WEIGHTS not in signature.keywords:
        raise Unsupported(part.why_no_weights)
    if GROUPS not in given and GROUPS in signature.required:
        raise Unsupported(f"{part.name} {NO_GROUPS}")
    defaults = {WEIGHTS: unit_weights, SEED: None, DELAY: 0}
    given = {name: defaults.get(name) for name in signature.required} | given
    passed = {keyword: value for name, value in given.items() for keyword in signature.keywords.get(name, ())}
    return {**signature.fixed, **passed}


def _in_row_order(answer: Any, X: Any) -> Any:
    """Reorder a pandas result by its index if it has the rows of `X` in another order, as after a sort."""
    if not (isinstance(answer, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)):
        return answer
    if isinstance(answer.index, pd.RangeIndex) and answer.index.step == 1:  # relabelled, as by pd.Series(array)
        return answer
    is_reordered = len(answer) == len(X) and X.index.is_unique and X.index.isin(answer.index).all()
    return answer.loc[X.index] if is_reordered else answer


def _checked_labels(estimator: Any, answer: Any, n_rows: int, kind: TargetKind) -> Array:
    labels = np.asarray(answer).ravel()
    if len(labels) != n_rows:
        raise ValueError(f"{describe(estimator).name} gave {len(labels):,} predictions for {n_rows:,} rows")
    if kind == "binary":
        numbers, wanted, is_wrong = labels, "labels 0 or 1", (labels != 0) & (labels != 1)
    else:
        numbers = np.asarray(labels if labels.dtype.kind in "biuf" else pd.to_numeric(labels, errors="coerce"), float)
        wanted, is_wrong = "finite numbers", ~np.isfinite(numbers)
        if kind == "classes":
            wanted = "the classes' numbers"
            is_wrong |= (numbers < 0) | (numbers >= 2**31) | (numbers.round() != numbers)
    if is_wrong.any():
        if kind == "binary" and labels.dtype.kind == "f":
            wanted += '; if it is a regressor, give it fairbench_targets = ("number",)'
        raise ValueError(f"{describe(estimator).name} predicted {listing(labels[is_wrong][:3].tolist())}, not {wanted}")
    return numbers.astype(float if kind == "number" else LABEL)


def _listed(values: Any, n_rows: int) -> Any:
    return [None] * n_rows if values is None else np.asarray(values).tolist()


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
