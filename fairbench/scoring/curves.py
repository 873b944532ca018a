"""A metric's values along a stream of rows or of features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.metrics.declaration import evaluate, on_each_table
from fairbench.metrics.outcome import Outcome

MAX_CURVE_POINTS = 500


@dataclass(frozen=True)
class Curve:
    attribute: str
    metric: str
    scope: str
    steps: Array
    values: Array


class RowCurves:
    """Metric curves along a stream of rows, from the counts up to each point and in the window before it."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        length, window = len(outcome.y_true), outcome.window or 1
        stride = window * math.ceil(length / window / MAX_CURVE_POINTS)
        self.steps = np.append(np.arange(stride, length, stride), length)
        starts = np.maximum(self.steps - window, 0)
        cuts = np.union1d(starts, self.steps)
        running = outcome.counts_by_block(cuts).table.cumsum(axis=0)
        so_far, before = running[cuts.searchsorted(self.steps)], running[cuts.searchsorted(starts)]
        self.counts = {"cumulative": so_far, "window": so_far - before}

    def curves(self, name: str, metric: Any, final: float) -> Iterator[Curve]:
        if hasattr(metric, "of_counts"):
            for scope, table in self.counts.items():
                values = on_each_table(metric.of_counts, self.outcome.counts.holding(table))
                yield Curve(self.outcome.attribute, name, scope, self.steps, values)
        elif getattr(metric, "curve", None):
            values = np.asarray(metric.curve(self.outcome, self.steps), float)
            if values.shape != self.steps.shape:
                raise ValueError(f"its curve has shape {values.shape}, for {len(self.steps)} steps")
            yield Curve(self.outcome.attribute, name, "cumulative", self.steps, values)


class FeatureCurves:
    """Metric curves along a stream of features, from the outcome at each checkpoint. Other outcomes have no curves."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self.earlier = outcome, [outcome.at(point) for point in outcome.checkpoints]

    def curves(self, name: str, metric: Any, final: float) -> Iterator[Curve]:
        if self.earlier:
            steps = np.array([then.n_columns for then in (*self.earlier, self.outcome)])
            values = np.array([*(evaluate(metric, then)[0] for then in self.earlier), final])
            yield Curve(self.outcome.attribute, name, "cumulative", steps, values)
