"""Calling a learner on a batch of rows, and looking inside it once it is fitted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench import validation
from fairbench.adapters.description import (
    GROUPS,
    LEARNING_METHODS,
    ORDER,
    SEED,
    UNITS,
    VALIDATION,
    WEIGHTS,
    describe,
)
from fairbench.adapters.fit_call import VALIDATION_SHARE, FitCall
from fairbench.calls.checking import NO_GROUPS, checked_labels, in_row_order, keywords_for
from fairbench.core.errors import Unsupported
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, Array
from fairbench.data.splits import RowLinks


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
        return getattr(estimator, method)(*arguments, **keywords_for(part, method, optional, 1.0))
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
    keywords, X = keywords_for(part, method, optional, ones), part.prepared(X, optional.get(GROUPS))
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
    return checked_labels(estimator, in_row_order(answer, X), np.shape(X)[0], target_kind)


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
        answer = in_row_order(call(estimator, "predict_proba", X, **given), X)
        if isinstance(answer, pd.DataFrame) and list(answer.columns) == [1, 0]:
            classes = [1, 0]
        answer = np.asarray(answer, float)
        if answer.shape != (n_rows, len(classes)):
            raise ValueError(f"predict_proba gave shape {answer.shape}, not {(n_rows, len(classes))}")
        return answer[:, classes.index(1)] if 1 in classes else np.zeros(n_rows)
    if part.has("decision_function"):
        margin = np.ravel(np.asarray(in_row_order(call(estimator, "decision_function", X, **given), X), float))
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
    answer, n_rows = np.asarray(in_row_order(answer, X), float), np.shape(X)[0]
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
