"""How a method fares along a stream, judged window by window.

A window of 1,000 rows measures a gap to about 0.03, so the largest of many is mostly noise. Both metrics
therefore weigh each window against its standard error, and let neighbouring windows add up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import NormalDist

import numpy as np

from fairbench import Counts, Outcome, Undefined, metric
from fairbench.counts import Array

CONFIDENCE = 0.95
MARGIN = 0.05  # how much worse than before a recovered method may be, in accuracy and in gap
STANDARD_ERRORS, LOG_ODDS = 4.0, 12.0  # the evidence that a run of windows is worse than that

_NO_STREAM = Undefined("these predictions were not made along a stream of rows")


@metric(
    ideal=0.0,
    bounds=(0, 1),
    caveat="a 95% lower bound, so it can be under the overall gap; 0 means that no gap could be shown",
)
def worst_window_gap(outcome: Outcome) -> float | Undefined:
    """The absolute parity gap of the worst window, less what sampling noise could explain.

    The worst window's gap is at least the mean of any run of windows. So this takes the highest of the
    simultaneous 95% lower bounds on the runs of 1, 2, 4, ... windows.
    """
    if outcome.window is None:
        return _NO_STREAM
    ends = _window_ends(0, len(outcome.y_true), outcome.window)
    runs = [run for gap in _gaps(outcome, 0, ends) for run in gap.measured().runs()]
    if not runs:
        return Undefined("no window holds two groups")
    z = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / (2 * sum(len(run.value) for run in runs)))
    return max(0.0, *(float(np.max(np.abs(run.value) - z * np.sqrt(run.variance))) for run in runs))


@metric(
    ideal=0.0,
    bounds=(0, None),
    unit="rows",
    caveat="never recovering counts as every row up to the next change or the end, and a method that was unfair or "
    "inaccurate all along can score 0",
)
def recovery_time(outcome: Outcome) -> float | Undefined:
    """Rows after a change until accuracy and the parity gap stay within 0.05 of what they were, or better.

    What they were is measured on the later half of the rows before the first change. A method that never
    comes back is charged every row up to the next change or the end, which is the most that any can get.
    With several changes, this is the mean.
    """
    if outcome.window is None:
        return _NO_STREAM
    known = outcome.dataset.facts.get("change_points", ()) if outcome.dataset else ()
    n_rows = len(outcome.y_true)
    points = sorted({int(point) for point in known if 0 < point < n_rows})
    if not points:
        return Undefined("the dataset has no known change points")
    if outcome.rows is not None and not np.array_equal(outcome.rows, np.arange(n_rows)):
        return Undefined("the rows were not in time order")
    if np.count_nonzero(outcome.counts.sides().trials()[1]) < 2:
        return Undefined("the rows hold one group only")

    before = list(_error_and_gaps(outcome, points[0] // 2, np.array(points[:1])))
    times = []
    for start, stop in pairwise([*points, n_rows]):
        ends = _window_ends(start, stop, outcome.window)
        last = start
        for then, now in zip(before, _error_and_gaps(outcome, start, ends), strict=True):
            if not (then.is_precise() and now.measured().is_precise()):
                return Undefined(f"too few rows, or too short a window, to see a change of {MARGIN}")
            excess = _Estimates(now.value - abs(then.value) - MARGIN, now.variance)
            last = max(last, _end_of_last_excess(excess, ends))
        times.append(last - start)
    return float(np.mean(times))


@dataclass(frozen=True)
class _Estimates:
    """One quantity in each window, with its sampling variance. NaN where a window cannot measure it."""

    value: Array
    variance: Array

    def measured(self) -> "_Estimates":
        kept = ~np.isnan(self.value)
        return _Estimates(self.value[kept], self.variance[kept])

    def is_precise(self) -> bool:
        """Tell whether the mean over all windows has a standard error within half the margin."""
        return bool(np.sqrt(self.variance.sum()) < len(self.variance) * MARGIN / 2)

    def runs(self) -> Iterator["_Estimates"]:
        """Yield the means of every run of 1, 2, 4, ... consecutive windows."""
        value, variance, length = self.value, self.variance, 1
        while len(value):
            yield _Estimates(value, variance)
            value = (value[:-length] + value[length:]) / 2
            variance = (variance[:-length] + variance[length:]) / 4
            length *= 2


def _window_ends(start: int, stop: int, window: int) -> Array:
    """Return the row at which each window ends. Rows that are left over join the last window."""
    return np.append(np.arange(start + window, stop - window + 1, window), stop)


def _gaps(outcome: Outcome, start: int, ends: Array) -> Iterator[_Estimates]:
    """Yield the signed gap of each of `Counts.comparisons`; with no privileged group, that between each pair."""
    blocks, squares = outcome.counts_by_block(np.append(start, ends)), _with_squared_weights(outcome).counts
    for by_block, whole, squared in zip(*(c.comparisons() for c in (blocks, outcome.counts, squares)), strict=True):
        granted, total = by_block.sides().trials()
        row = _weight_of_a_row(whole, squared)
        present = np.flatnonzero(whole.sides().trials()[1])
        rates = [_share(granted[1:, side] / row[side], total[1:, side] / row[side]) for side in present]
        for one, other in combinations(rates, 2):
            yield _Estimates(one.value - other.value, one.variance + other.variance)


def _error_and_gaps(outcome: Outcome, start: int, ends: Array) -> Iterator[_Estimates]:
    """Yield the quantities that must not grow after a change: the error rate, and each gap in each direction."""
    row = _weight_of_a_row(outcome.counts, _with_squared_weights(outcome).counts).max()
    confusion = outcome.counts_by_block(np.append(start, ends)).confusion[1:] / row
    yield _share(confusion[:, 0, 1] + confusion[:, 1, 0], confusion.sum(axis=(1, 2)))
    for gap in _gaps(outcome, start, ends):
        yield gap
        yield _Estimates(-gap.value, gap.variance)


def _share(hits: Array, trials: Array) -> _Estimates:
    """Estimate a proportion. Its variance adds four hits and four misses, or an extreme window would look precise."""
    trials = np.where(trials > 0, trials, np.nan)
    adjusted = (hits + 4) / (trials + 8)
    return _Estimates(hits / trials, adjusted * (1 - adjusted) / trials)


def _with_squared_weights(outcome: Outcome) -> Outcome:
    return outcome if outcome.given_weights is None else replace(outcome, given_weights=outcome.given_weights**2)


def _weight_of_a_row(counts: Counts, of_squares: Counts) -> Array:
    """Return for each side of a gap the weight that counts as one row, by Kish's effective sample size."""
    totals, squares = counts.sides().trials()[1], of_squares.sides().trials()[1]
    return np.divide(squares, totals, out=np.ones(len(totals)), where=totals > 0)


def _end_of_last_excess(excess: _Estimates, ends: Array) -> int:
    """Return the row that ends the last run of windows with a clear excess, by a CUSUM test run backwards.

    A run must add up to `STANDARD_ERRORS`, and to `LOG_ODDS` for an excess of +MARGIN against -MARGIN.
    The first guards long windows from false alarms, and the second short ones.
    """
    enough = np.maximum(STANDARD_ERRORS * np.sqrt(excess.variance), LOG_ODDS * excess.variance / (2 * MARGIN))
    evidence = np.nan_to_num(excess.value / enough)
    total, end = 0.0, 0
    for part, window_end in zip(evidence[::-1].tolist(), ends[::-1].tolist(), strict=True):
        if total <= 0:
            total, end = 0.0, window_end
        total += part
        if total > 1:
            return end
    return 0
