"""Each sweep's frontier of accuracy against a gap: its area and its height, corrected for selection bias.

`frontier_shape` defines a frontier, its corners, and a setting's "lead" in accuracy over a constant answer.

The best of many settings looks better than it is. This module calls that bias "luck", and estimates it as follows. The
corners are chosen again on one half of the people and of the runs. On the other half, those corners are compared with
the corners that were chosen on all the data. The amount by which they do worse is subtracted from the frontier. Where
every half chooses the same corners, nothing is subtracted, and the figures are those of the uncorrected frontier.

A half of the people is ten of the jackknife's twenty blocks. The loss is averaged over many ways of halving, and each
pair of halves is also swapped.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from fairbench.analysis.frontier_shape import Heights, Shape
from fairbench.analysis.measurements import Measurements
from fairbench.analysis.runs import Design
from fairbench.counts import Array
from fairbench.data.splits import hashed_order
from fairbench.scoring.jackknife import BLOCKS

HALVINGS = 32
LIMITS_FOR_LUCK = 50
NO_LEAD = 2e-12
ACCURACY, GAP = 0, 1


@dataclass(frozen=True)
class Estimate:
    """A figure of one sweep, such as its area, with what an interval or a paired test needs."""

    by_run: Array
    """One row for each run. Column 0 is the run's value, and the figure is the mean of that column. Column `1 + b` is
    the run's value with jackknife block `b` left out."""
    design: Design | None
    """None if the runs allow no interval."""
    luck: float = 0.0
    """What has been taken off for choosing the best settings."""
    others_luck: float = 0.0
    """For a difference, what was taken off the figure that is subtracted."""

    @property
    def value(self) -> float:
        return float(self.by_run[:, 0].mean())

    @property
    def limits(self) -> tuple[float, float]:
        """The 95% interval.

        Settings chosen on half of the people are worse than those chosen on all, so `luck` may be an overestimate. The
        upper limit is widened to allow for that. For a difference, `others_luck` widens the lower limit likewise.
        """
        margin = self._margin
        return self.value - math.hypot(margin, self.others_luck), self.value + math.hypot(margin, self.luck)

    @property
    def p_value(self) -> float:
        """The two-sided p-value for its being zero, which agrees with the interval."""
        if self.design is None:
            return math.nan
        margin, luck = self._margin, self.luck if self.value < 0 else self.others_luck
        shift = self.value * (1 - margin / math.hypot(margin, luck)) if luck else 0.0
        return self.design.p_value(*replace(self, by_run=(self.by_run - shift).round(12))._for_a_test)

    @property
    def _margin(self) -> float:
        return self.design.limits(*self._for_a_test)[1] - self.value if self.design else math.nan

    @property
    def _for_a_test(self) -> tuple[Array, Array | None]:
        without_blocks = self.by_run[:, 1:]
        return self.by_run[:, 0], None if np.isnan(without_blocks).all() else without_blocks

    def __sub__(self, other: "Estimate") -> "Estimate":
        # Two sweeps may share a setting, and then differ only in their corrections for selection bias. Doubling the
        # corrections widens the interval enough that such a difference is not significant.
        return Estimate(self.by_run - other.by_run, self.design, 2 * self.luck, 2 * other.luck)


class Frontier:
    """The frontier of some settings, all of which are among the measured methods."""

    def __init__(self, measured: Measurements, settings: Sequence[str]) -> None:
        self.measured, self.settings = measured, list(settings)
        self._points = np.stack([measured.methods[setting] for setting in settings], axis=2)
        self._shape = self._shape_of(self._points[:, 0].mean(axis=0))

    @property
    def corners(self) -> list[str]:
        """The settings that it runs through, from the fairest to the most accurate."""
        return [self.settings[at] for at in self._shape.corners]

    @property
    def can_allow_for_luck(self) -> bool:
        """Whether selection bias can be corrected: there is one setting only, or the jackknife values were stored."""
        return len(self.settings) == 1 or not np.isnan(self._points[:, 1:]).all(axis=1).any()

    def area(self, reference: str) -> Estimate:
        """Estimate the percentage of the reference's lead that it keeps, averaged over all limits on the gap."""
        measured, theirs = self.measured, self.measured.methods[reference]
        accuracy, gap = measured.mean_of(reference)
        luck = self._luck(gap * (np.arange(LIMITS_FOR_LUCK) + 0.5) / LIMITS_FOR_LUCK).mean()
        leads = self._in_each_run(self._shape.mean_up_to(gap))[..., 0] - luck
        lead, their_lead = leads[:, 0].mean(), accuracy - measured.constant_accuracy
        # The reference's gap and lead vary between runs too, so add their first-order effects on the area. A wider gap
        # extends the range that is averaged over. A larger lead increases the number that the area is divided by.
        leads = leads + (self._shape.at([gap]).values[0] - lead) * (theirs[..., GAP] / gap - 1)
        leads = leads - lead * ((theirs[..., ACCURACY] - measured.constant) / their_lead - 1)
        return Estimate(100 * leads / their_lead, measured.design, 100 * luck / their_lead)

    def accuracies(self, limits: Sequence[float]) -> list[Estimate]:
        """Estimate the accuracy that it reaches within each of these limits on the gap."""
        accuracies = self.measured.constant[..., None] + self._in_each_run(self._shape.at(limits))
        design, luck = self.measured.design, self._luck(limits).tolist()
        return [Estimate(accuracies[..., at] - luck[at], design, luck[at]) for at in range(len(limits))]

    def _shape_of(self, points: Array) -> Shape:
        leads = points[:, ACCURACY] - self.measured.constant_accuracy
        # Keep the best setting as a corner even with no lead, or its uncertainty would be lost with it.
        leads[leads.argmax()] = max(leads.max(), NO_LEAD)
        return Shape(np.abs(points[:, GAP]), leads, self.measured.can_mix)

    def _in_each_run(self, heights: Heights) -> Array:
        """Return the leads of the frontier's mixtures of settings in each run, and with each block of rows left out.

        This is a linear approximation around the means. Where a run's gap is wider than the mean, its lead is reduced
        by the excess times the frontier's slope.
        """
        leads = self._points[..., ACCURACY] - self.measured.constant[..., None]
        leads, gaps = leads - leads[:, 0].mean(axis=0), self._points[..., GAP] - self._shape.gaps
        return np.asarray(heights.values + leads @ heights.by_lead.T + gaps @ heights.by_gap.T)

    def _luck(self, limits: ArrayLike) -> Array:
        """Return the selection bias at each limit: the gain in lead from choosing and scoring on the same rows."""
        if not self._other_choices:
            return np.zeros(np.shape(limits))
        grid, leads = self._honest_leads
        if self.measured.can_mix:
            honest = np.interp(np.asarray(limits), grid, leads)
        else:
            honest = leads[np.searchsorted(grid, limits, side="right") - 1]
        return np.asarray(self._shape.at(limits).values - honest)

    @cached_property
    def _honest_leads(self) -> tuple[Array, Array]:
        """Some limits on the gap, and the frontier's lead at each once the luck is taken off."""
        from scipy.optimize import isotonic_regression  # slow to import

        shape, widest = self._shape, self._shape.gaps.max()
        grid = np.union1d(np.linspace(0, widest, 2 * LIMITS_FOR_LUCK), [*shape.gaps, widest + 1])
        ours, luck = shape.at(grid), np.zeros(len(grid))
        for other, held_out in self._other_choices:
            luck += (self._read(ours, held_out, grid) - self._read(other.at(grid), held_out, grid)) / (2 * HALVINGS)
        # Keep the corrected frontier at or above that of the worst single setting, and make it non-decreasing.
        alone = (Shape([gap], [lead], shape.can_mix) for gap, lead in zip(shape.gaps, shape.leads, strict=True))
        of_the_worst = np.min([one.at(grid).values for one in alone], axis=0)
        return grid, isotonic_regression(np.maximum(ours.values - luck, of_the_worst)).x

    def _read(self, chosen: Heights, held_out: Array, limits: Array) -> Array:
        """Return the leads of the mixtures that were chosen for these limits, on the other half."""
        leads = chosen.by_lead @ (held_out[:, ACCURACY] - self.measured.constant_accuracy)
        gaps = chosen.by_lead @ held_out[:, GAP]
        # On the held-out half, a mixture's gap may differ from its limit. Adjust its lead by that difference times the
        # frontier's slope; or, if it loses less, by mixing in the constant answer until the gap is within the limit.
        priced = leads - self._shape.slopes(limits) * (gaps - limits)
        diluted = leads * np.divide(limits, gaps, out=np.ones(len(limits)), where=gaps > limits)
        return np.asarray(np.maximum(priced, diluted) if self.measured.can_mix else priced)

    @cached_property
    def _other_choices(self) -> list[tuple[Shape, Array]]:
        """The frontiers of the halves that choose other corners, each with the points as read on the opposite half."""
        halves = _halves(self._points) if len(self.settings) > 1 else ()
        choices = ((self._shape_of(choosing), held_out) for choosing, held_out in halves)
        return [(shape, held_out) for shape, held_out in choices if shape.corners != self._shape.corners]


def _halves(points: Array) -> Iterator[tuple[Array, Array]]:
    """Yield mean points to choose on, and to read on. They share no person and, if there are several runs, no run."""
    whole, without_blocks = points[:, :1], points[:, 1:]
    without_blocks = np.where(np.isnan(without_blocks), whole, without_blocks)
    # Recover each block's own score (its jackknife pseudo-value). If a block scores d above the mean, leaving it out
    # lowers the score by d / (BLOCKS - 1).
    by_block = whole + (BLOCKS - 1) * (without_blocks.mean(axis=1, keepdims=True) - without_blocks)
    shares = _shares(len(points), "runs")[..., :, None] * _shares(BLOCKS, "blocks")[..., None, :]
    one, other = np.tensordot(shares, by_block, 2)
    return chain(zip(one, other, strict=True), zip(other, one, strict=True))


@cache
def _shares(n: int, what: str) -> Array:
    """Halve `n` runs or blocks in fixed ways that look random. Return each one's share in each half's mean.

    It is indexed `[side, halving, position]`. A single run is on both sides.
    """
    sides = np.array([hashed_order(n, f"{what} {number}") % 2 for number in range(HALVINGS)])
    is_in = np.array([sides == 0, (sides == 1) | (n == 1)])
    return np.asarray(is_in / is_in.sum(axis=-1, keepdims=True))
