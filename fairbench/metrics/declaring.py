"""The decorators that declare a metric."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Literal, TypeVar

from fairbench.core.errors import InputError, unknown
from fairbench.core.status import TARGET_KINDS, TargetKind
from fairbench.counts import Among, Array, Counts, UndefinedValue
from fairbench.metrics.declaration import Bounds, Declaration, Metric, Timed, Undefined, widest_gap
from fairbench.metrics.outcome import Outcome

Function = TypeVar("Function", bound=Callable[..., Any])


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
