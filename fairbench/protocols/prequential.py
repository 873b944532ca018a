"""Predict each row, then learn it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge

from fairbench import calls
from fairbench.core.errors import Unsupported
from fairbench.core.notes.procedure import PredictThenLearn, Step
from fairbench.core.status import Kind
from fairbench.counts import Array
from fairbench.data.blocks import RowBlocks
from fairbench.data.dataset import Dataset
from fairbench.methods.building import Context
from fairbench.methods.cost import Clock
from fairbench.methods.facts import method_facts, part_details
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.sample import Sample, rows_of
from fairbench.methods.selection import Selection
from fairbench.methods.specs import Method
from fairbench.metrics.facts import ProtocolFacts
from fairbench.protocols.base import Fit
from fairbench.protocols.noise import Noisy

BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class Prequential(Noisy):
    """Every row is scored. Its label arrives `delay` rows later. `window` is the span of windowed curves.

    The rows are shuffled by the seed, unless the dataset has a time order or `shuffle` says otherwise.
    """

    name = "prequential"
    kind = Kind.ROW_STREAM
    shuffle: bool | None = None
    window: Annotated[int, Ge(1)] = 1000
    delay: Annotated[int, Ge(0)] = 0

    def fit(self, method: Method, dataset: Dataset, seed: int, fold: int) -> Fit:
        order = np.arange(len(dataset), dtype=np.int32)
        order = np.random.default_rng(seed).permutation(order) if self._shuffles(dataset) else order
        return self.along(order, method, dataset, seed)

    def procedure(self, dataset: Dataset) -> tuple[Step, ...]:
        return PredictThenLearn(self.delay), *self.noise_steps()

    def _shuffles(self, dataset: Dataset) -> bool:
        return not dataset.ordered if self.shuffle is None else self.shuffle

    def along(self, order: Array, method: Method, dataset: Dataset, seed: int) -> Fit:
        """Run the method on the stream of these rows, in this order."""
        shuffled, n_rows = self._shuffles(dataset), len(order)
        whole = Sample(self.as_seen(dataset, seed, 0), order)
        context, clock = Context.of(dataset, seed, streaming=True), Clock()
        selection = stream_selection(method, whole, context, clock)
        model = FittedMethod(selection, method, context)
        stream = model.learner.stream(self.delay)
        y_pred: Array = np.empty(n_rows, dataset.target.dtype)
        y_score = np.empty(n_rows)
        sizes, seen, has_scores, all_weights = [], 0, True, whole.running_weights
        block_rows = BLOCK_ROWS if stream.takes_blocks else max(self.window, 100)
        for X in _blocks(whole, list(selection.needed), shuffled, block_rows):
            rows = slice(seen, seen + len(X))
            seen += len(X)
            block = whole.subset(rows)
            y, groups = block.y, block.groups
            weights = None if all_weights is None else all_weights[rows]
            with clock.running():
                features = selection.stream_features(X, groups)
                y_pred[rows], scores = stream.test_then_train(
                    features, y, sensitive_features=model.learner.coded(groups), sample_weight=weights
                )
            has_scores &= scores is not None
            y_score[rows] = np.nan if scores is None else scores
            sizes.append((seen, calls.model_size(model.estimator_)))
        if seen != n_rows:
            raise ValueError(f"the dataset gave {seen:,} rows of features for {n_rows:,} labels")
        dataset.target.check_predictions(y_pred)
        facts = ProtocolFacts(
            self.procedure(dataset), shuffled=shuffled, trains_on_later_rows=shuffled and dataset.ordered
        )
        outcome = Sample(dataset, order).outcome(
            y_pred=y_pred,
            y_score=y_score if has_scores else None,
            selected=selection.selected,
            seconds=clock.cost.seconds,
            cpu_seconds=clock.cost.cpu_seconds,
            model_size=sizes[-1][1],
            window=self.window,
            size_history=_size_history(model.estimator_, sizes),
            details=part_details(selection, model),
            method_facts=method_facts(selection, model, dataset),
            protocol_facts=facts,
        )
        return Fit(model, whole.rows[: max(seen - self.delay, 0)], outcome)


def stream_selection(method: Method, whole: Sample, context: Context, clock: Clock) -> Selection:
    """Return the method's selector, fitted on an empty frame."""
    if method.tunes:
        raise Unsupported("tune picks a setting from rows that a stream has not yet shown; use grid")
    selection = Selection(method.selector, context, clock)
    if selection.reads_rows:
        raise Unsupported("the selector is fitted to all the rows, so on a stream it would look ahead")
    selection.fit(whole.subset(slice(0)), whole.dataset.columns)
    return selection


def _blocks(whole: Sample, columns: list[str], shuffled: bool, block_rows: int) -> Iterator[pd.DataFrame]:
    source = whole.dataset.blocks
    pieces: Iterable[tuple[pd.DataFrame, Array]]
    if isinstance(source, RowBlocks) and not shuffled:
        pieces = ((frame[columns], np.arange(len(frame))) for frame in source.read())
    else:
        pieces = [(whole.dataset.take(columns), whole.rows)]
    for frame, order in pieces:
        for start in range(0, len(order), block_rows):
            yield rows_of(frame, order[start : start + block_rows])


def _size_history(learner: Any, sampled: list[tuple[int, float | None]]) -> tuple[tuple[int, float], ...]:
    """Return the learner's own history of its size if it keeps one, or else its size after each block."""
    kept = (layer.size_history_ for layer in calls.layers(learner) if hasattr(layer, "size_history_"))
    return tuple((int(rows), float(size)) for rows, size in next(kept, sampled) if size is not None)
