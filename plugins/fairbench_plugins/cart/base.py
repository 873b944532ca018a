"""What the three trees share: reading the input, predicting and showing themselves."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted

import fairbench
from fairbench import InputError, calls
from fairbench.counts import Array
from fairbench.kit.columns import check_unique, comes_from
from fairbench_plugins.cart import inputs, tuning
from fairbench_plugins.cart.growing import Grower
from fairbench_plugins.cart.inputs import Column, Sample
from fairbench_plugins.cart.text import Wording
from fairbench_plugins.cart.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A binary classification tree. Subclasses say how it grows."""

    fairbench_input = "frame"
    use_sensitive = True
    fairbench_fairness_aware = True

    @staticmethod
    def warm_up() -> None:
        rows = np.arange(2)
        y = rows.astype(np.uint8)
        sample = Sample([Column("x", 0, None)] * 2, inputs.stacked([rows, rows], 0, 2), y, y, None)
        tuning.pruned_depth(Grower(sample, 2), 1, 0)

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
        """Grow the tree. `sensitive_features` is 1 for the privileged group and 0 for the rest.

        The searches for a depth and a penalty keep `row_units` whole, and validate on later rows by `row_order`.
        """
        fairbench.check_parameters(self)
        if self.fairbench_fairness_aware:
            calls.require_groups(self, sensitive_features)
        frame = _as_frame(X)
        if len(frame) == 0:
            raise InputError("X has no rows")
        sensitive = None if self.use_sensitive else getattr(sensitive_features, "name", None)
        ignored = [name for name in frame.columns if sensitive is not None and comes_from(name, sensitive)]
        classes, labels = inputs.read_labels(y, frame)
        groups, weights = inputs.read_groups(sensitive_features, frame), inputs.read_weights(sample_weight, frame)
        links = fairbench.RowLinks(row_units, row_order)
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            frame, labels, groups, weights = frame.take(rows), labels[rows], groups[rows], weights[rows]
            links = links.take(rows)
        kept = [(name, at, series) for at, (name, series) in enumerate(frame.items()) if name not in ignored]
        columns = [Column.of(*column) for column in kept]
        values = [column.read(series) for column, (_, _, series) in zip(columns, kept, strict=True)]
        sample = Sample(columns, inputs.stacked(values, 0, len(frame)), labels, groups, weights, links)
        if self.fairbench_fairness_aware and sample.groups.min() == sample.groups.max():
            raise fairbench.Unsupported(f"the training rows (n_samples={len(sample)}) hold one group only")

        if sample.weights is None:
            self._tree, self.details_ = self._grow(sample)
        else:
            scaled = inputs.in_safe_range(sample.weights)
            tree, self.details_ = self._grow(replace(sample, weights=scaled))
            self._tree = replace(tree, counts=tree.counts / scaled.max() * sample.weights.max())
        self._columns, self._has_groups = columns, sensitive_features is not None
        self._by_name = isinstance(X, pd.DataFrame)
        self.classes_, self.ignored_columns_, self.model_size_ = classes, ignored, len(self._tree)
        self.n_features_in_ = frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in frame.columns):
            self.feature_names_in_ = frame.columns.to_numpy(object)
        return self

    def _grow(self, sample: Sample) -> tuple[Tree, dict[str, Any]]:
        """Return the tree, and its `details_`."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        leaves = self._leaves(X)
        return self.classes_[self._tree.labels[leaves]]

    def predict_proba(self, X: Any) -> Array:
        leaves = self._leaves(X)
        scores = self._tree.scores
        return np.column_stack([1 - scores, scores])[leaves, : len(self.classes_)]

    def to_text(self, max_depth: int | None = None) -> str:
        """Return the tree as indented rules, with each leaf's counts by group."""
        return self._wording().outline(max_depth)

    def draw(self, max_depth: int | None = 4) -> "Figure":
        """Draw the tree as a matplotlib figure, with each leaf's counts by group."""
        from fairbench_plugins.cart.figures import draw_tree

        return draw_tree(self._wording(), max_depth)

    def _wording(self) -> Wording:
        check_is_fitted(self)
        return Wording(self._tree, self._columns, self.classes_, self._has_groups, self._by_name)

    def _leaves(self, X: Any) -> Array:
        check_is_fitted(self)
        frame = _as_frame(X)
        if self._by_name and isinstance(X, pd.DataFrame):
            absent = [column.name for column in self._columns if column.name not in frame]
            if absent:
                raise InputError(f"X lacks columns that the tree was fitted on: {absent}")
            values = [column.read(frame[column.name]) for column in self._columns]
        elif frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, "
                f"but {type(self).__name__} is expecting {self.n_features_in_} features as input"
            )
        else:
            values = [column.read(frame.iloc[:, column.position]) for column in self._columns]
        leaves = np.empty(len(frame), np.intp)
        for start in range(0, len(frame), inputs.ROWS_IN_THE_CACHE):
            stop = min(start + inputs.ROWS_IN_THE_CACHE, len(frame))
            leaves[start:stop] = self._tree.leaf_of(inputs.stacked(values, start, stop), np.arange(stop - start))
        return leaves

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


def _as_frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        return pd.DataFrame(check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False), copy=False)
    check_unique(X)
    return X
