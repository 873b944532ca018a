"""Fitting a method on training rows, and predicting test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairbench import calls
from fairbench.adapters.description import describe
from fairbench.core.errors import listing
from fairbench.counts import LABEL, Array
from fairbench.data.dataset import ColumnBlocks, Dataset
from fairbench.kit.columns import comes_from
from fairbench.methods.building import Context, build_learner
from fairbench.methods.group_coding import two_sided_caveat
from fairbench.methods.handover import Handover
from fairbench.methods.learner import EncodedLearner
from fairbench.methods.sample import Clock, Sample
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method
from fairbench.metrics.outcome import Outcome


class FittedMethod:
    """A method's selector and learner, fitted, which predicts from the dataset's own columns.

    `selector` and `estimator_` are the parts' own objects: the learner, or the mitigation around it. Any other
    attribute is looked for in that learner, and then in those inside it.
    """

    def __init__(self, selection: Selection, method: Method, context: Context) -> None:
        self._selection, self._handover = selection, Handover()
        self.selector = selection.selector
        self.learner: EncodedLearner = build_learner(method, context, self._handover)

    @property
    def estimator_(self) -> Any:
        return self.learner.bare

    @property
    def is_two_sided(self) -> bool:
        """Whether a part acted on privileged-or-not, where there are more groups."""
        return self._handover.is_two_sided

    def fit(self, X: pd.DataFrame, y: Array, sensitive_features: Any, sample_weight: Any) -> None:
        features, given = self._selection.features(X, sensitive_features)
        with self._handover.holding(given):
            self.learner.fit(features, y, sensitive_features=sensitive_features, sample_weight=sample_weight)

    def scores_and_predictions(self, X: pd.DataFrame, sensitive_features: Any = None) -> tuple[Array | None, Array]:
        needed = list(self._selection.needed)
        features, given = self._selection.features(X if list(X.columns) == needed else X[needed], sensitive_features)
        with self._handover.holding(given):
            return self.learner.scores_and_predictions(features, sensitive_features)

    def predict(self, X: pd.DataFrame, sensitive_features: Any = None) -> Array:
        """The labels for some of the dataset's rows. A method that decides by group needs their `group_codes`."""
        return self.scores_and_predictions(X, sensitive_features)[1]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "learner" not in vars(self):
            raise AttributeError(name)
        if name == "predict_proba" and hasattr(self.learner, name):
            return self._predict_proba
        holders = (layer for layer in calls.layers(self.learner) if name != "predict_proba" and hasattr(layer, name))
        return getattr(next(holders, object()), name)  # with no holder, the bare object raises AttributeError

    def _predict_proba(self, X: pd.DataFrame, sensitive_features: Any = None) -> Array:
        scores = np.asarray(self.scores_and_predictions(X, sensitive_features)[0])
        return np.column_stack([1 - scores, scores])

    def __repr__(self) -> str:
        return f"<FittedMethod: {' then '.join(repr(part) for part in (self.selector, self.estimator_) if part)}>"


@dataclass(frozen=True)
class Fitted:
    """A fitted method and its predictions. Every field but `model` is also a field of `Outcome`."""

    model: FittedMethod | None
    """None if nothing was selected."""
    y_pred: Array
    y_score: Array | None
    selected: tuple[str, ...]
    seconds: float
    model_size: float | None
    details: dict[str, Any]

    def outcome(self, test: Sample, **more: Any) -> Outcome:
        happened = {name: value for name, value in vars(self).items() if name != "model"}
        return test.outcome(**happened | more)


def fit_untuned(method: Method, train: Sample, test: Sample, columns: Sequence[str], seed: int) -> Fitted:
    """The whole method at its given settings, on these columns."""
    return learn_after(select(method, train, columns, seed), method, train, test, seed)


def select(method: Method, train: Sample, columns: Sequence[str], seed: int) -> Selection:
    selection = Selection(method.selector, Context.of(train.dataset, seed), Clock())
    if isinstance(train.dataset.blocks, ColumnBlocks) and selection.is_incremental:
        selection.add(train, columns)
    else:
        selection.fit(train, columns)
    return selection


def learn_after(selection: Selection, method: Method, train: Sample, test: Sample, seed: int) -> Fitted:
    """Fit the learner on what is selected. Its time is added to the selection's so far."""
    if not selection.selected:
        share = float(np.average(train.y, weights=train.relative_weights))
        y_pred, constant = np.full(len(test.rows), share > 0.5, LABEL), np.full(len(test.rows), share)
        details = {"empty_selection": True, **reported(selection, None, train.dataset)}
        return Fitted(None, y_pred, constant, (), selection.clock.seconds, None, details)
    clock, context = Clock(), Context.of(train.dataset, seed)
    X, y, groups, weights = train.X(selection.needed), train.y, train.groups, train.relative_weights
    with clock.running():
        model = FittedMethod(selection, method, context)
        model.fit(X, y, groups, weights)
    X, groups = test.X(selection.needed), test.groups
    with clock.running():
        y_score, y_pred = model.scores_and_predictions(X, groups)
    seconds, size = selection.clock.seconds + clock.seconds, calls.model_size(model.estimator_)
    details = reported(selection, model, train.dataset)
    return Fitted(model, y_pred, y_score, selection.selected, seconds, size, details)


def reported(selection: Selection, model: FittedMethod | None, dataset: Dataset) -> dict[str, Any]:
    """What the fitted parts say of themselves, and how the method reads the group when it predicts."""
    layers = list(calls.layers(None if model is None else model.estimator_))
    parts = [describe(part) for part in (selection.selector, *layers) if part is not None]
    details: dict[str, Any] = {"parts": {p.name: p.part.details_ for p in parts if getattr(p.part, "details_", None)}}
    columns = dataset.grouped_by or [dataset.sensitive.columns[0]]
    kept = [column for column in columns if column in selection.selected]
    ignored = {str(name) for layer in layers for name in getattr(layer, "ignored_columns_", ())}
    # A learner knows a sensitive column by its name, which a feature that was built from it need not have.
    is_built_in = bool(kept) and selection.constructs and not ignored.issuperset(selection.names)
    caveats = [getattr(part.part, "caveat", None) for part in parts]
    if any(part.loses_cutoff for part in parts):
        caveats.append("a wrapper reads only the scores of the part inside it, whose own cut-offs are thus lost")
    if is_built_in and any(part.fairness_aware and hasattr(part.part, "ignored_columns_") for part in parts):
        caveats.append(f"the selector builds features from {listing(kept)}, so the learner may not be blind to it")
    if dataset.sensitive_features is not None and (selection.is_two_sided or (model and model.is_two_sided)):
        caveats.append(two_sided_caveat(dataset))
    details["caveat"] = "; ".join(dict.fromkeys(caveat for caveat in caveats if isinstance(caveat, str))) or None
    details["fairness_aware"] = any(part.fairness_aware for part in parts)
    if any(part.reads_group for part in parts):
        return details | {"reads_group": "decides by it"}
    is_read = any(not any(comes_from(name, column) for name in ignored) for column in kept)
    return details | {"reads_group": "as a feature" if is_read or is_built_in else "no"}
