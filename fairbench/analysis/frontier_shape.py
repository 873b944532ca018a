"""The shape of a frontier: which settings are its corners, its height at a limit on the gap, and its area.

A setting is a point: its gap, and its *lead*, which is its accuracy above that of a constant answer. The constant is
the point (0, 0). Answering each row by one of two settings at random reaches any point on the line between them. So the
frontier is the least concave, non-decreasing function above all the points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fairbench.counts import Array

_ROUNDING = 1e-12


class Heights(NamedTuple):
    """The heights of a frontier at some limits on the gap, and how they depend on each setting.

    values: the lead over a constant answer that is reached at each limit.
    by_lead, by_gap: the derivatives of `values` by each setting's lead and gap, indexed `[limit, setting]`.
    """

    values: Array
    by_lead: Array
    """This is also each setting's share in the mixture."""
    by_gap: Array


class Shape:
    """The frontier of some settings, taken as exact points.

    can_mix: whether a mixture's gap is at most the mixture of the gaps. If not, the frontier is a staircase.
    """

    def __init__(self, gaps: ArrayLike, leads: ArrayLike, can_mix: bool = True) -> None:
        self.gaps, self.leads, self.can_mix = np.asarray(gaps, float), np.asarray(leads, float), can_mix
        self.corners: list[int] = []
        """The positions of the settings that it runs through, from the fairest to the most accurate."""
        path = [(0.0, 0.0)]
        for at in np.lexsort([-self.leads, self.gaps]).tolist():
            point = float(self.gaps[at]), float(self.leads[at])
            if point[1] > path[-1][1] + _ROUNDING:
                while can_mix and self.corners and not _lies_above(path[-1], path[-2], point):
                    del self.corners[-1], path[-1]
                self.corners.append(at)
                path.append(point)
        self._gaps, self._leads = np.array(path).T

    def at(self, limits: ArrayLike) -> Heights:
        """Return the lead that it reaches within each limit on the gap."""
        left, right, widths = self._stretches(limits)
        further, points = (np.asarray(limits) - self._gaps[left]) / widths, np.arange(len(self._gaps))
        mixtures = (left[:, None] == points) * (1 - further[:, None]) + (right[:, None] == points) * further[:, None]
        shares = np.zeros((len(left), len(self.gaps)))
        shares[:, self.corners] = mixtures[:, 1:]  # the rest goes to the constant
        return Heights(shares @ self.leads, shares, -self.slopes(limits)[:, None] * shares)

    def slopes(self, limits: ArrayLike) -> Array:
        """Return the lead that a unit of gap is worth, at each limit."""
        left, right, widths = self._stretches(limits)
        return np.asarray((self._leads[right] - self._leads[left]) / widths)

    def _stretches(self, limits: ArrayLike) -> tuple[Array, Array, Array]:
        """Find the segment of the frontier that holds each limit. Return its left point, right point and width.

        Where the frontier is flat, as it is past its last corner, both points are the same and the width is infinite.
        """
        left = np.searchsorted(self._gaps, np.asarray(limits) + _ROUNDING) - 1
        right = np.minimum(left + self.can_mix, len(self.corners))
        return left, right, np.where(right > left, self._gaps[right] - self._gaps[left], np.inf)

    def mean_up_to(self, limit: float) -> Heights:
        """Return the lead, averaged over every limit from 0 to this one."""
        ends = np.append(self._gaps, limit).clip(max=limit)
        # It is straight between corners, so each stretch's mean is its value in the middle.
        middles, shares = (ends[:-1] + ends[1:]) / 2, np.diff(ends)[None] / limit
        return Heights(*(shares @ part for part in self.at(middles)))


def _lies_above(middle: tuple[float, float], left: tuple[float, float], right: tuple[float, float]) -> bool:
    return (middle[1] - left[1]) * (right[0] - left[0]) > (right[1] - left[1]) * (middle[0] - left[0])


def plain_area(gaps: ArrayLike, leads: ArrayLike) -> float:
    """Return the area under the frontier of some settings, given as shares of the reference's gap and lead.

    It treats the points as exact. So it overestimates the area of a sweep with many noisy settings, some of which look
    good by chance.
    """
    return 100 * float(Shape(gaps, leads).mean_up_to(1.0).values[0])
