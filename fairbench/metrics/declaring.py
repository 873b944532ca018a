"""Declaring a metric, and evaluating one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, Literal, TypeVar

import numpy as np

from fairbench.core.errors import InputError, storable, unknown
from fairbench.core.status import TARGET_KINDS, GapBetween, TargetKind
from fairbench.counts import Among, Array, Counts, UndefinedValue
from fairbench.metrics.outcome import Outcome

Function = TypeVar("Function", bound=Callable[..., Any])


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
Limits = Callable[[Outcome, Array], tuple[float, float]]
Chance = Callable[[Outcome, Array, float], float]


def metric(
    *,
    ideal: float | None = None,
    timed: Timed = False,
    curve: Callable[[Outcome, Array], Array] | None = None,
    ratio: bool = False,
    bounds: Bounds = (None, None),
    reads_rows: bool = True,
    caveat: str | None = None,
    limits: Limits | None = None,
    square: Callable[[Outcome], float] | None = None,
    unit: str | None = None,
    targets: Sequence[TargetKind] = ("binary",),
    smooth: bool = False,
    gap: Literal["signed", "absolute"] | None = None,
    chance: Chance | None = None,
    shrinks: bool = False,
) -> Callable[[Function], Function]:
    """Declare a function of an outcome to be a metric.

    ideal: its best value. With None it is not ranked.
    timed: whether it depends on the machine. True is for wall-clock time, which is not ranked if the method had to wait
        for a processor. "processor" is for processor time, which leaves such waiting out, and so is still ranked.
    curve: given an outcome and some steps, returns its value after so many rows of a stream.
    ratio: whether it is a ratio. Its ideal is then 1, and r and 1/r are equally far from that.
    bounds: its lowest and highest possible values, which its intervals stay within.
    reads_rows: False for one that does not look at the test rows, such as a model's size.
    caveat: what a reader must know so as not to misread it. It is printed under every table that shows it.
    limits: a function for a metric that sampling noise biases in one direction, such as the worst of several groups.
        Given an outcome and each group's effective number of rows, it returns a 95% interval. Averaging over runs does
        not remove such a bias, so the interval for many runs is no narrower.
    square: for a metric that is the square root of an unbiased estimate, a function that returns that estimate. The
        estimates are averaged over the runs, and the root is taken afterwards.
    unit: what it is counted in, such as "s". Headings show it.
    targets: the kinds of target that it takes. One that is timed, or reads no rows, takes all.
    smooth: whether it is a smooth function of means over the rows, so that a jackknife gives its interval.
    gap: that it is a gap between groups, and whether it keeps its sign. It should then give `limits` too.
    chance: for a gap. Given an outcome, each group's effective rows and a probability, it returns the gap that chance
        alone would exceed with that probability.
    shrinks: whether a gap shrinks in proportion when a random share of the rows get a constant answer. Only then does
        a frontier against it have an area.

    >>> @fairbench.metric(ideal=0.0)
    ... def refused(outcome):
    ...     return float((outcome.y_pred == 0).sum())
    """

    def declare(function: Function) -> Function:
        vars(function).update(timed=timed, curve=curve, ratio=ratio, bounds=bounds, reads_rows=reads_rows)
        vars(function).update(ideal=_ideal(ideal, ratio), caveat=caveat, limits=limits, square=square, unit=unit)
        vars(function).update(targets=_targets(targets), smooth=smooth)
        if gap:
            vars(function).update(gap=gap, among=(), chance=chance, shrinks=shrinks)
        return function

    return declare


def count_metric(
    *,
    ideal: float | None = None,
    gap: Literal["signed", "absolute", "ratio"] | None = None,
    among: tuple[Among, ...] = (None,),
    ratio: bool = False,
    bounds: Bounds = (None, None),
    averaged: bool = False,
    limits: Limits | None = None,
    targets: Sequence[TargetKind] = ("binary",),
) -> Callable[[Callable[..., Array]], Metric]:
    """Make a metric, with curves and intervals, from a function of `Counts` that keeps leading axes.

    ideal: its best value. With None it is not ranked.
    gap, among: for a metric that compares the groups' rates of positive predictions. `gap` says how it compares them.
        `among` lists the true labels of the rows on which the rates are taken: None means all rows, and "granted"
        means that precisions are compared. Its interval is then built from those rates, and stays valid at zero.
        The function need only compare the two `Counts.sides`. Where groups are singled out, it is called for each of
        `Counts.comparisons`, and the widest value is taken.
    averaged: whether an absolute gap is the mean of its gaps `among` each label, and not the largest.
    ratio, bounds, limits: as for `metric`. A gap needs none of them.
    targets: the kinds of target that it takes. For classes, a gap should be the largest absolute one over
        `Counts.rates_among`.

    >>> @fairbench.count_metric(ideal=1.0)
    ... def recall(counts):
    ...     favourable = counts.confusion[..., 1, :]
    ...     return counts.divide(favourable[..., 1], favourable.sum(axis=-1), "no label is favourable")
    """

    def declare(function: Callable[..., Array]) -> Metric:
        def of_counts(counts: Counts, **parameters: Any) -> Array:
            if not (gap and counts.singled_out):
                return function(counts, **parameters)
            return widest_gap(partial(function, **parameters), counts, Declaration.of(of_outcome))[0]

        @wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def of_outcome(outcome: Outcome, **parameters: Any) -> float | Undefined:
            try:
                return float(of_counts(outcome.counts, **parameters))
            except UndefinedValue as reason:
                return Undefined(str(reason))

        vars(of_outcome).update(of_counts=of_counts, gap=gap, among=among, ratio=ratio, bounds=bounds)
        vars(of_outcome).update(ideal=_ideal(ideal, ratio), averaged=averaged, limits=limits, targets=_targets(targets))
        return of_outcome

    return declare


def _targets(given: Sequence[TargetKind]) -> tuple[TargetKind, ...]:
    kinds: Any = (given,) if isinstance(given, str) else tuple(given)
    for kind in kinds:
        if kind not in TARGET_KINDS:
            raise InputError(unknown("kind of target", kind, TARGET_KINDS))
    return tuple(kinds)


def _ideal(ideal: float | None, ratio: bool) -> float | None:
    if ratio and ideal not in (None, 1):
        raise InputError(f"a ratio's ideal is 1, not {ideal}")
    return 1.0 if ratio else ideal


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
