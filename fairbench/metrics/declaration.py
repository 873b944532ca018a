"""What a metric has declared about itself, and how it is evaluated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fairbench.core.errors import storable
from fairbench.core.status import GapBetween, TargetKind
from fairbench.counts import Among, Array, Counts
from fairbench.metrics.outcome import Outcome


@dataclass(frozen=True)
class Undefined:
    """What a metric returns when it has no value. It is stored as null.

    reason: why there is none. It becomes the score's `note`.

    >>> fairbench.Undefined("the method gives no scores").reason
    'the method gives no scores'
    """

    reason: str


Metric = Callable[[Outcome], float | Undefined]
Timed = bool | Literal["processor"]
Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Declaration:
    """The declared properties of a metric. They are stored with the results, so that reading those needs no plugin."""

    ideal: float | None = None
    timed: Timed = False
    gap: str | None = None
    among: tuple[Among, ...] = (None,)
    ratio: bool = False
    bounds: Bounds = (None, None)
    reads_rows: bool = True
    caveat: str | None = None
    averaged: bool = False
    unit: str | None = None
    targets: tuple[TargetKind, ...] = ("binary",)
    shrinks: bool = False

    @classmethod
    def of(cls, function: object) -> "Declaration":
        return cls(**{name: getattr(function, name, default) for name, default in vars(cls()).items()})

    @property
    def is_ratio(self) -> bool:
        return self.ratio or self.gap == "ratio"

    @property
    def depends_on_rows(self) -> bool:
        return self.reads_rows and not self.timed

    @property
    def compares_rates(self) -> bool:
        """Whether it is a gap between rates of prediction, so that its interval follows from the counts."""
        return bool(self.gap and self.among)

    def takes(self, kind: str) -> bool:
        return kind in self.targets or not self.depends_on_rows

    def on(self, counts: Counts) -> "Declaration":
        """Return it as it holds for these counts. A gap over many classes has no sign, and compares more rates."""
        if not (counts.classes and self.compares_rates):
            return self
        return replace(self, gap="absolute", among=counts.rates_among(tuple(self.among)))

    def gap_between(self, has_privileged: bool, singles_out: bool = False) -> GapBetween | None:
        """Say which two rates it compares for an attribute. Return None if it is no gap."""
        if not self.gap:
            return None
        if singles_out:
            return GapBetween.PRIVILEGED_AND_FARTHEST
        return GapBetween.PRIVILEGED_AND_REST if has_privileged else GapBetween.HIGHEST_AND_LOWEST

    def distance(self, values: Any) -> Array:
        """Return how far values are from the ideal. This is the only definition of "better", and so of "fairer".

        A ratio's distance is 1 minus the smaller of r and 1/r, so it does not matter which group is the numerator.
        """
        values = np.asarray(values, float)
        if self.is_ratio:
            return np.asarray(1 - np.minimum(values, 1 / np.maximum(values, 1)))
        return np.asarray(np.abs(values - (self.ideal or 0.0)))

    def within_range(self, low: float, high: float, has_privileged: bool) -> tuple[float, float]:
        """Clip an interval to the values that the metric can take."""
        lowest, highest = -math.inf, math.inf
        if self.compares_rates:
            lowest = -1.0 if self.gap == "signed" and has_privileged else 0.0
            highest = math.inf if self.is_ratio and has_privileged else 1.0
        if self.is_ratio or self.timed:
            lowest = 0.0
        stated_lowest, stated_highest = self.bounds
        lowest = lowest if stated_lowest is None else stated_lowest
        highest = highest if stated_highest is None else stated_highest
        return float(min(max(low, lowest), highest)), float(min(max(high, lowest), highest))


def widest_gap(of_counts: Callable[[Counts], Array], counts: Counts, declared: Declaration) -> tuple[Array, Array]:
    """Return the widest of a gap's values over `Counts.comparisons`, and the position of that comparison.

    A group for which the gap is undefined is passed over. Of two equally wide gaps, the one that is against the
    unprivileged is taken; and of two equal ones, the first.
    """
    pooled, *pairs = counts.comparisons()
    # With a leading axis, an undefined value is NaN and raises nothing.
    values = np.stack([of_counts(pooled), *(of_counts(pair.holding(pair.table[None]))[0] for pair in pairs)])
    is_against = values < 1 if declared.is_ratio else values > 0
    widths = np.nan_to_num(declared.distance(values).round(9) + 1e-10 * is_against, nan=-1.0)
    chosen = widths.argmax(axis=0)
    return np.take_along_axis(values, chosen[None], axis=0)[0], chosen


def on_each_table(of_counts: Callable[[Counts], Array], counts: Counts) -> Array:
    """Evaluate a count metric on each table along the leading axes of the counts."""
    values, leading = np.asarray(of_counts(counts), float), counts.table.shape[:-3]
    if values.shape != leading:
        raise ValueError(f"it gave shape {values.shape} for tables of shape {leading}: it must keep the leading axes")
    return values


def evaluate(function: Metric, outcome: Outcome) -> tuple[float, str | None]:
    """Return a metric's value, or NaN and the reason why it is undefined."""
    value = function(outcome)
    if isinstance(value, Undefined):
        return math.nan, storable(str(value.reason))
    if not math.isfinite(value):
        return math.nan, f"the metric returned {value}"
    return float(value), None
