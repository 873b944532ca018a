"""Estimating a row's group from its other columns, for a rule that may not read it."""

import numpy as np
import pandas as pd

from fairbench.calls import Row
from fairbench.counts import LABEL, Array
from fairbench_plugins.online import filtering
from fairbench_plugins.online.cells import ANY_LABEL, widened


class GroupModels:
    """One online logistic regression for each cell: its group against the rest of its stratum.

    A cell's model begins with the first of its rows whose label arrives. Until then, no row is thought to be in it.
    """

    def __init__(self, strata: list[int]) -> None:
        self.strata = strata
        self._columns = filtering.new_reader()
        self._version = self._columns.version
        self.models: dict[tuple[int, int], filtering.Model] = {}
        self._waiting_values = np.zeros((0, 0))
        self._waiting_beliefs = np.zeros((0, len(strata), 1))

    def of_block(self, X: pd.DataFrame, rows: Array, delay: int) -> Array:
        """Estimate the groups of `rows`: first those left from earlier blocks, and then those of X."""
        of_frame = self._columns.read_frame(X, learn=True)
        first, values = len(self._waiting_values), np.hstack([self._columns.padded(self._waiting_values.T), of_frame]).T
        new = self._estimate_then_learn(values, rows, first, delay)
        beliefs = np.concatenate([widened(self._waiting_beliefs, new.shape[2], axis=2), new])
        waiting = slice(max(len(rows) - delay, 0), None)
        self._waiting_values, self._waiting_beliefs = values[waiting].copy(), beliefs[waiting].copy()
        return beliefs

    def of_row(self, x: Row, row: Array, first: int, delay: int) -> Array:
        """Estimate the group of one row, unless `first` is 1. With no delay, also learn it."""
        return self._estimate_then_learn(self._columns.read_row(x, learn=delay == 0).T, row, first, delay)

    def of_batch(self, X: pd.DataFrame, rows: Array) -> Array:
        """Estimate the groups of X's rows, and learn nothing."""
        return self._estimate_then_learn(self._columns.read_frame(X, learn=False).T, rows, 0, len(rows))

    def _estimate_then_learn(self, values: Array, rows: Array, first: int, delay: int) -> Array:
        """Return `[row, stratum, group]` probabilities from row `first` on, and learn each row `delay` rows later.

        values: the rows' columns, as `[row, column]`.
        """
        values = np.ascontiguousarray(values)
        if self._version != self._columns.version:
            self.models = {cell: self._with_columns(model) for cell, model in self.models.items()}
            self._version = self._columns.version
        arrived = np.arange(len(rows)) < len(rows) - delay
        n_groups = 1 + max([rows["group"][arrived].max(initial=0), *(group for _, group in self.models)])
        beliefs = np.zeros((len(rows) - first, len(self.strata), n_groups))
        for stratum, label in enumerate(self.strata):
            weights = rows["weight"] * (arrived & ((rows["label"] == label) | (label == ANY_LABEL)))
            total = np.zeros(len(beliefs))
            for group in range(n_groups):
                scores = self._scores((stratum, group), values, rows["group"] == group, weights, first, delay)
                beliefs[:, stratum, group] = scores
                total += scores
            beliefs[:, stratum] /= np.where(total > 0, total, 1)[:, None]
        return beliefs

    def _with_columns(self, model: filtering.Model) -> filtering.Model:
        return filtering.with_columns(model, list(self._columns.by_name.values()))

    def _scores(
        self, cell: tuple[int, int], values: Array, is_member: Array, weights: Array, first: int, delay: int
    ) -> Array:
        scores, n_unknown = np.zeros(len(values) - first), 0
        if cell not in self.models:
            members = np.flatnonzero(is_member & (weights > 0))
            if not len(members):
                return scores
            self.models[cell] = self._with_columns(filtering.new_model(filtering.MAX_LEVELS))
            weights = np.where(np.arange(len(weights)) < members[0], 0.0, weights)
            n_unknown = max(members[0] + delay + 1 - first, 0)
        if weights.any():
            self.models[cell] = filtering.with_room_for(self.models[cell], values)
        filtering.score_then_learn(values, is_member.astype(LABEL), weights, scores, delay, True, *self.models[cell])
        scores[:n_unknown] = 0
        return scores
