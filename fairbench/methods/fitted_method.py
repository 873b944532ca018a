"""A method's selector and learner together, which predict from the dataset's own columns."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.adapters.description import GROUPS, ORDER, UNITS, WEIGHTS
from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.data.splits import RowLinks
from fairbench.methods.building import Context, build_learner
from fairbench.methods.handover import Handover
from fairbench.methods.learner import EncodedLearner
from fairbench.methods.new_rows import NewRows
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method

Answer = TypeVar("Answer")


class FittedMethod:
    """A method's selector and learner, fitted, which predicts from the dataset's own columns.

    `selector` and `estimator_` are the parts' own objects: the learner, or the mitigation around it. Any other
    attribute is looked for in that learner, and then in those inside it.
    """

    def __init__(self, selection: Selection, method: Method, context: Context) -> None:
        self._selection, self._handover = selection, Handover()
        self.selector, self._target = selection.selector, context.target
        self._new_rows: NewRows | None = None
        self.learner: EncodedLearner = build_learner(method, context, self._handover)

    @property
    def estimator_(self) -> Any:
        return self.learner.bare

    @property
    def is_two_sided(self) -> bool:
        """Whether a part used only privileged versus unprivileged, although the dataset has more groups."""
        return self._handover.is_two_sided

    def fit(self, X: pd.DataFrame, y: Array, sensitive_features: Any, sample_weight: Any, links: RowLinks) -> None:
        features, given = self._selection.features(X, sensitive_features)
        with self._handover.providing(given):
            optional = {GROUPS: sensitive_features, WEIGHTS: sample_weight, UNITS: links.units, ORDER: links.order}
            self.learner.fit(features, y, **optional)

    def scores_and_predictions(self, X: pd.DataFrame, sensitive_features: Any = None) -> tuple[Array | None, Array]:
        return self._ask(self.learner.scores_and_predictions, X, sensitive_features)

    def _ask(self, ask: Callable[..., Answer], X: pd.DataFrame, groups: Any) -> Answer:
        needed = list(self._selection.needed)
        features, given = self._selection.features(X if list(X.columns) == needed else X[needed], groups)
        with self._handover.providing(given):
            return ask(features, groups)

    def take_new_rows_of(self, dataset: Dataset, is_blind: bool) -> None:
        """Let `predict` and `predict_proba` take raw rows too, with this dataset's columns and groups by name."""
        self._new_rows = NewRows.of(dataset, is_blind)

    def predict(self, X: pd.DataFrame, sensitive_features: Any = None) -> Array:
        """Predict labels, with 1 for the favourable one; or the classes' numbers; or numbers.

        A method that decides by group finds the groups in the rows. If it cannot, give their names or `group_codes`.
        """
        return self.scores_and_predictions(*self._as_the_datasets(X, sensitive_features))[1]

    def _as_the_datasets(self, X: pd.DataFrame, groups: Any) -> tuple[pd.DataFrame, Any]:
        """Give new rows and their groups the types that the dataset's have."""
        if self._new_rows is None:
            return X, groups
        X = pd.DataFrame(X).rename(columns=str)
        return self._new_rows.features(X, list(self._selection.needed)), self._new_rows.groups(X, groups)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # cloudpickle also takes a class from beside the suite, which cannot be imported by name once the run is over.
        return _unpickled, (cloudpickle.dumps(vars(self)),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FittedMethod":
        copy = FittedMethod.__new__(FittedMethod)
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "learner" not in vars(self):
            raise AttributeError(name)
        if name == "predict_proba" and hasattr(self.learner, name) and self._target.kind != "number":
            return self._predict_proba
        holders = (layer for layer in calls.layers(self.learner) if name != "predict_proba" and hasattr(layer, name))
        return getattr(next(holders, object()), name)  # with no holder, the bare object raises AttributeError

    def _predict_proba(self, X: pd.DataFrame, sensitive_features: Any = None) -> Array:
        X, groups = self._as_the_datasets(X, sensitive_features)
        if self._target.classes:
            return np.asarray(self._ask(self.learner.predict_proba, X, groups))
        scores = np.asarray(self.scores_and_predictions(X, groups)[0])
        return np.column_stack([1 - scores, scores])

    def __repr__(self) -> str:
        return f"<FittedMethod: {' then '.join(repr(part) for part in (self.selector, self.estimator_) if part)}>"


def _unpickled(state: bytes) -> FittedMethod:
    model = FittedMethod.__new__(FittedMethod)
    vars(model).update(cloudpickle.loads(state))
    return model
