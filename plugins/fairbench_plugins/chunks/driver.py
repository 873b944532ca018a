"""Getting predictions from any stream learner without training it, and training it on those rows later."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from fairbench import calls
from fairbench.counts import LABEL, Array
from fairbench_plugins.chunks.backlog import Chunk

_COUNTS_DECISIONS = ("fairbench_reads_group", "fairbench_own_cutoff", "keeps_decisions")


class Driver:
    """A stream learner, driven by whole blocks where that gives what its row methods would.

    That takes `test_then_train`, and a `predict_proba` that agrees with `predict_proba_one`. A learner that may count
    its decisions is asked about each row exactly once.
    """

    def __init__(self, learner: Any) -> None:
        self.stream = calls.Stream(learner)
        self._takes_blocks: bool | None = None  # only a learner that has been taught can show it

    def answers(self, X: pd.DataFrame, groups: pd.Series | None) -> tuple[Array, Array | None]:
        """Return the predictions, and the scores or None."""
        if (scores := self._block_scores(X, groups)) is not None:
            return calls.predict(self.stream.learner, X, sensitive_features=groups), scores
        predictions, scores = np.empty(len(X), LABEL), np.empty(len(X))
        for at, (x, group) in enumerate(_rows(X, groups)):
            scores[at] = self.stream.score_one(x, group)
            predictions[at] = self.stream.predict_one(x, group)
        return predictions, scores if self.stream.gives_scores else None

    def batch_predictions(self, X: pd.DataFrame, groups: pd.Series | None) -> Array:
        """Predict a batch. A learner that counts its decisions is asked by `predict`, which changes nothing."""
        if self._counts_decisions() and hasattr(self.stream.learner, "predict"):
            return calls.predict(self.stream.learner, X, sensitive_features=groups)
        return self.answers(X, groups)[0]

    def scores(self, X: pd.DataFrame, groups: pd.Series | None) -> Array | None:
        """Return only the scores. Unlike predicting, this cannot change the learner's state."""
        if (scores := self._block_scores(X, groups)) is None:
            scores = np.array([self.stream.score_one(x, group) for x, group in _rows(X, groups)], float)
        return scores if self.stream.gives_scores else None

    def teach(self, chunk: Chunk, is_weighted: bool, group_column: Any) -> None:
        start = 0
        for piece in chunk.pieces:
            at = slice(start, start + len(piece))
            start = at.stop
            labels, groups, weights = chunk.labels[at], chunk.groups[at], chunk.weights[at]
            if self._takes_blocks and not isinstance(piece, list):
                self.stream.test_then_train(
                    piece,
                    labels,
                    sensitive_features=pd.Series(groups, piece.index, name=group_column),
                    sample_weight=weights if is_weighted else None,
                )
                continue
            rows = list(piece if isinstance(piece, list) else calls.rows(piece))
            for x, label, group, weight in zip(rows, labels.tolist(), groups.tolist(), weights.tolist(), strict=True):
                self.stream.learn_one(x, label, group, weight if is_weighted else None)
        if self._takes_blocks is None:
            has_batch_methods = self.stream.takes_blocks and hasattr(self.stream.learner, "predict")
            self._takes_blocks = has_batch_methods and not self._counts_decisions()

    def _counts_decisions(self) -> bool:
        layers = calls.layers(self.stream.learner)
        return any(getattr(layer, name, False) for layer in layers for name in _COUNTS_DECISIONS)

    def _block_scores(self, X: pd.DataFrame, groups: pd.Series | None) -> Array | None:
        """Return the scores by the learner's batch method.

        Once they differ from its row method's, it is None for good.
        """
        if not (self._takes_blocks and len(X)):
            return None
        expected = self.stream.score_one(next(calls.rows(X[-1:])), None if groups is None else groups.iloc[-1])
        try:
            scores = calls.scores(self.stream.learner, X, sensitive_features=groups)
        except NotFittedError:
            scores = None
        self._takes_blocks = expected is not None and scores is not None and bool(abs(scores[-1] - expected) <= 1e-12)
        return scores if self._takes_blocks else None


def _rows(X: pd.DataFrame, groups: pd.Series | None) -> Iterator[tuple[calls.Row, int | None]]:
    return zip(calls.rows(X), [None] * len(X) if groups is None else groups.tolist(), strict=True)
