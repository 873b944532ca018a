"""What the mitigations share: checking the training rows, and handing questions on to the learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array

Share = Annotated[float, Ge(0), Le(1)]

KAMIRAN_CALDERS = """@article{kamiran2012data,
  author = {Kamiran, Faisal and Calders, Toon},
  title = {Data Preprocessing Techniques for Classification without Discrimination},
  journal = {Knowledge and Information Systems},
  volume = {33},
  number = {1},
  pages = {1--33},
  year = {2012},
  doi = {10.1007/s10115-011-0463-8}
}"""


@dataclass(frozen=True)
class Rows:
    """Training rows. `weights` is None if none were given, so that any learner can be fitted on them."""

    X: Any
    y: Array
    groups: Array
    weights: Array | None
    group_column: Any
    links: fairbench.RowLinks = field(default_factory=fairbench.RowLinks)
    n_classes: int = 2
    """It is 0 if the labels are numbers."""

    @classmethod
    def checked(
        cls, X: Any, y: Any, sensitive_features: Any, sample_weight: Any, *, many: bool = False, n_classes: int = 2
    ) -> Self:
        weights = None if sample_weight is None else validation.weights(sample_weight, X)
        groups = validation.groups(sensitive_features, X, many=many)
        check = {0: validation.numbers, 2: validation.labels}.get(n_classes, validation.class_numbers)
        labels = check(y, X)
        if n_classes and labels.max(initial=0) >= n_classes:
            raise fairbench.InputError(f"y holds the class {labels.max()}, and class_names has only {n_classes}")
        return cls(X, labels, groups.to_numpy(), weights, groups.name, n_classes=n_classes)

    @property
    def mass(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def cells(self) -> Array:
        """A number for each pair of group and label; or for each group, if the labels are numbers."""
        return np.asarray(self.n_classes * self.groups + self.y if self.n_classes else self.groups)

    @property
    def table(self) -> Array:
        """The weight by group and label, for at least two groups."""
        n_groups = self.groups.max(initial=1) + 1
        return np.bincount(self.cells, self.weights, self.n_classes * n_groups).astype(float).reshape(n_groups, -1)

    @property
    def sensitive_features(self) -> pd.Series:
        return pd.Series(self.groups, index=getattr(self.X, "index", None), name=self.group_column)

    def take(self, at: Array) -> Self:
        X = self.X.take(at).reset_index(drop=True) if isinstance(self.X, pd.DataFrame) else self.X[at]
        weights = None if self.weights is None else self.weights[at]
        links = self.links.take(at)
        if links.units is None and len(np.unique(at)) < len(at):  # a row's copies must stay on one side of a split
            links = replace(links, units=at)
        return type(self)(X, self.y[at], self.groups[at], weights, self.group_column, links, self.n_classes)

    def fit_copy(self, estimator: Any) -> Any:
        """Return a copy of the estimator, fitted on these rows."""
        if not hasattr(estimator, "fit"):
            raise fairbench.Unsupported(f"{type(estimator).__name__} cannot be fitted on a batch of rows")
        extras = {"sensitive_features": self.sensitive_features, "sample_weight": self.weights}
        return calls.fit(
            calls.fresh_copy(estimator),
            self.X,
            self.y,
            **extras,
            row_units=self.links.units,
            row_order=self.links.order,
        )


def learner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _gives_only_margins(mitigation: Any) -> bool:
    has_scores = learner_has("decision_function")(mitigation) and not isinstance(mitigation, ForClasses)
    return has_scores and not hasattr(mitigation, "predict_proba")


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Checks the training rows, and keeps the fitted copy of `estimator` that `_learn` returns."""

    fairbench_input = "frame"
    fairbench_reads_group = False
    estimator: Any
    _n_classes = 2

    def _learn(self, rows: Rows) -> Any:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        row_units: Any = None,
        row_order: Any = None,
    ) -> Self:
        fairbench.check_parameters(self)
        calls.require_groups(self, sensitive_features)
        many = getattr(self, "fairbench_groups", None) == "many"
        X = self._features(X, reset=True)
        rows = Rows.checked(X, y, sensitive_features, sample_weight, many=many, n_classes=self._n_classes)
        validation.require_some_weight(rows.mass)
        self.estimator_ = self._learn(replace(rows, links=fairbench.RowLinks(row_units, row_order)))
        if self._n_classes:
            self.classes_ = np.arange(self._n_classes)
        return self

    def _features(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self, "classes_" if self._n_classes else "estimator_")
        is_frame = isinstance(X, pd.DataFrame)
        return validate_data(self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite=False)


class Mitigation(ClassifierMixin, Wrapper):
    """A wrapper for a binary target. By default, its predictions and scores are those of the fitted learner."""

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        X = self._features(X)
        return calls.predict(self.estimator_, X, sensitive_features=sensitive_features, random_state=random_state)

    @available_if(learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Array:
        favourable = self._scores(X, sensitive_features)
        return np.column_stack([1 - favourable, favourable])

    @available_if(_gives_only_margins)
    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> Array:
        return self._scores(X, sensitive_features)

    def _scores(self, X: Any, sensitive_features: Any) -> Array:
        X = self._features(X)
        return scores_of(self.estimator_, X, sensitive_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class ForClasses(Mitigation):
    """Turns a mitigation into one for many classes. Its constructor must keep `class_names`."""

    fairbench_targets = ("classes",)
    class_names: Sequence[str] | None

    @property
    def _n_classes(self) -> int:  # type: ignore[override]
        if not self.class_names:
            raise fairbench.InputError("give class_names, with a name for each class; a suite does so")
        return len(self.class_names)

    def predict(self, X: Any, *, sensitive_features: Any = None, random_state: int | None = None) -> Array:
        given: dict[str, Any] = {"sensitive_features": sensitive_features, "random_state": random_state}
        return calls.predict(self.estimator_, self._features(X), **given, target_kind="classes")

    @available_if(learner_has("predict_proba"))
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Array:
        return probabilities_of(self.estimator_, self._features(X), self._n_classes, sensitive_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags


def probabilities_of(estimator: Any, X: Any, n_classes: int, sensitive_features: Any) -> Array:
    found = calls.probabilities(estimator, X, n_classes, sensitive_features=sensitive_features)
    if found is None or not np.isfinite(found).all():
        raise fairbench.Unsupported("with many classes, the learner must give every row's probabilities")
    return found


def scores_of(estimator: Any, X: Any, sensitive_features: Any) -> Array:
    scores = calls.scores(estimator, X, sensitive_features=sensitive_features)
    if scores is None:
        raise fairbench.Unsupported("rows cannot be ranked without predict_proba or decision_function")
    if np.isnan(scores).any():
        raise fairbench.Unsupported("rows cannot be ranked, since some of the learner's scores are NaN")
    return scores


def group_in_words(group: int, names: Sequence[str] | None) -> str:
    """Name a group as the user's data does, if the names are known."""
    return f"the group {names[group]!r}" if names and group < len(names) else f"group {group}"


def rows_in_words(label: int, class_names: Sequence[str] | None = None) -> str:
    if class_names:
        return f"no training row of the class {class_names[label]!r}"
    return f"no {'favourable' if label else 'unfavourable'} training row"
