"""Reweighing, for a batch and for a stream."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Gt
from scipy.signal import lfilter
from sklearn.utils.metaestimators import available_if

import fairbench
from fairbench import calls, validation
from fairbench.counts import Array
from fairbench_plugins.mitigations.wrapper import (
    KAMIRAN_CALDERS,
    ForClasses,
    Mitigation,
    Rows,
    Share,
    group_in_words,
    learner_has,
    rows_in_words,
)

_if_streaming = available_if(learner_has("learn_one"))


class Reweighing(Mitigation):
    """Weights the training rows so that the label is independent of the group.

    Kamiran and Calders (2012). A row of group s with label y gets n_s n_y / (n n_sy), times its own weight.
    There may be any number of groups, and of classes.

    Around a stream learner, it is itself a stream learner. This form is not the paper's: the counts are those of the
    rows learned so far, the present one included, and they halve every `half_life` rows.

    group_names: for messages. A suite gives them.
    strength: how far each weight moves from the row's own towards the paper's. That share of the gap in the labels is
        closed. The paper has only 1.
    """

    fairbench_sweep: ClassVar = {"strength": [0.0, 0.25, 0.5, 0.75, 1.0]}
    fairbench_groups = "many"
    fairbench_variants: ClassVar = {"classes": f"{__name__}:ClassReweighing"}
    class_names: Sequence[str] | None = None
    citation = KAMIRAN_CALDERS
    _counts: list[float]
    """On a stream, the decayed total weight of each pair of group s and label y, up to the highest group seen. With K
    classes, a pair is at the position K * s + y."""
    _decay: float

    def __init__(
        self,
        estimator: Any,
        half_life: Annotated[float, Gt(0)] = 2000.0,
        group_names: Sequence[str] | None = None,
        strength: Share = 1.0,
    ) -> None:
        self.estimator = estimator
        self.half_life = half_life
        self.group_names = group_names
        self.strength = strength

    def _learn(self, rows: Rows) -> Any:
        table = rows.table
        is_present = table.sum(axis=1) > 0
        if is_present.sum() == 1:  # then the group to compare it with is missing
            is_present[int(is_present[0])] = True
        is_needed = table.any(axis=0) if self.class_names else True  # a class that nobody has makes no gap
        empty = np.argwhere(is_present[:, None] & is_needed & (table == 0))
        if len(empty) and self.strength:
            lacks = " and ".join(
                f"{group_in_words(group, self.group_names)} has {rows_in_words(label, self.class_names)}"
                for group, label in empty[:3]
            )
            more = f", among {len(empty)} such cases" if len(empty) > 3 else ""
            warnings.warn(f"{lacks}{more}, so no weights can give parity", stacklevel=3)
        counts, K = table.ravel().tolist(), self._n_classes
        self.details_ = {}
        for cell, count in enumerate(counts):
            if is_present[cell // K]:
                weight = self._reweighed(1.0, *self._margins(counts, cell)) if count else 0.0
                self.details_[f"weight_group{cell // K}_label{cell % K}"] = weight
        self._stream: calls.Stream | None = None
        weights = np.zeros(len(rows.y))
        for cell in np.flatnonzero(table).tolist():
            at = rows.cells == cell
            weights[at] = self._reweighed(rows.mass[at], *self._margins(counts, cell))
        return replace(rows, weights=weights).fit_copy(self.estimator)

    @_if_streaming
    def learn_one(
        self,
        x: calls.Row,
        y: int,
        *,
        sensitive_features: int | None = None,
        sample_weight: float | None = None,
    ) -> None:
        stream, group = self._started(), calls.require_groups(self, sensitive_features)
        label, _, weight = validation.row(0 if self.class_names else y, group, sample_weight, many=True)
        y = int(validation.class_numbers([y], [x])[0]) if self.class_names else label
        cell, counts = self._n_classes * int(group) + y, self._counts_up_to(int(group))
        counts[cell] += weight
        stream.learn_one(x, y, group, self._reweighed(weight, *self._margins(counts, cell)) if weight else 0.0)
        self._counts = [count * self._decay for count in counts]

    @_if_streaming
    def predict_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> int:
        return int(self._started().predict_one(x, sensitive_features))

    @available_if(learner_has("predict_proba_one"))
    def predict_proba_one(self, x: calls.Row, *, sensitive_features: int | None = None) -> dict[int, float]:
        if self.class_names:
            return self._started().probabilities_one(x, sensitive_features)
        score = self._started().score_one(x, sensitive_features)
        if score is None:
            raise NotImplementedError("the learner gives no probabilities")
        return {0: 1 - score, 1: score}

    @_if_streaming
    def test_then_train(
        self, X: Any, y: Any, *, sensitive_features: Any = None, sample_weight: Any = None, delay: int = 0
    ) -> tuple[Array, Array | None]:
        """Predict and then learn each row. A weight depends only on earlier rows, so a delay does not change it."""
        stream = self._started()
        if delay != stream.delay:
            stream = self._stream = calls.Stream(self.estimator_, delay, target_kind=stream.target_kind)
        groups = calls.require_groups(self, sensitive_features)
        rows = Rows.checked(X, y, groups, sample_weight, many=True, n_classes=self._n_classes)
        weights = self._running_weights(rows) if len(X) else rows.mass
        return stream.test_then_train(X, rows.y, sensitive_features=sensitive_features, sample_weight=weights)

    def _running_weights(self, rows: Rows) -> Array:
        """Return the weight that `learn_one` would give each row, by the same arithmetic."""
        cells, mass, labels = rows.cells, rows.mass, rows.y
        n_sy, n_s, n_y, n = margins = np.zeros((4, len(cells)))
        self._counts = self._counts_up_to(int(rows.groups.max()))
        for cell, before in enumerate(self._counts):
            group, label = divmod(cell, self._n_classes)
            in_cell = cells == cell
            count, after = lfilter([1.0], [1.0, -self._decay], in_cell * mass, zi=[before])
            self._counts[cell] = after.item()
            n_sy += count * in_cell
            n_s += count * (rows.groups == group)
            n_y += count * (labels == label)
            n += count
        weights, at = np.zeros(len(cells)), np.flatnonzero(mass)
        weights[at] = self._reweighed(mass[at], *margins[:, at])
        return weights

    def _reweighed(self, weight: Any, n_sy: Any, n_s: Any, n_y: Any, n: Any) -> Any:
        """Move a weight towards itself times n_s n_y / (n n_sy). It takes numbers or arrays."""
        in_full = weight / n_sy * (n_s / n) * n_y  # shares first, since a product of two counts can overflow or vanish
        return self.strength * in_full + (1 - self.strength) * weight

    def _counts_up_to(self, group: int) -> list[float]:
        """Return a copy of the counts that has a place for this group."""
        return self._counts + [0.0] * (self._n_classes * (group + 1) - len(self._counts))

    def _started(self) -> calls.Stream:
        stream: calls.Stream | None = getattr(self, "_stream", None)
        if stream is None:
            fairbench.check_parameters(self)
            if not hasattr(self, "estimator_"):
                self.estimator_ = calls.fresh_copy(self.estimator)
            stream = self._stream = calls.Stream(
                self.estimator_, target_kind="classes" if self.class_names else "binary"
            )
            self._counts = [0.0] * 2 * self._n_classes
            self._decay = 0.5 ** (1 / self.half_life)
        return stream

    def _margins(self, counts: list[float], cell: int) -> tuple[float, float, float, float]:
        """Return n_sy, n_s, n_y and n for one of the cells."""
        K = self._n_classes
        group, label = divmod(cell, K)
        # From Python 3.12, `sum` compensates for rounding, and so would differ from `_running_weights`.
        parts = counts[K * group : K * (group + 1)], counts[label::K], counts
        return counts[cell], reduce(add, parts[0]), reduce(add, parts[1]), reduce(add, parts[2])


class ClassReweighing(ForClasses, Reweighing):
    """`reweighing`, for many classes."""

    def __init__(
        self,
        estimator: Any,
        half_life: Annotated[float, Gt(0)] = 2000.0,
        group_names: Sequence[str] | None = None,
        strength: Share = 1.0,
        class_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(estimator, half_life, group_names, strength)
        self.class_names = class_names
