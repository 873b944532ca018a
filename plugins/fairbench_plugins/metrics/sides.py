"""Which sets of rows a gap between numbers compares, and the sampling error of a mean over one such set."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from fairbench import Outcome
from fairbench.counts import Array


@dataclass(frozen=True)
class Sides:
    """The sets of rows ("sides") that a gap compares, and the pairs of sides. The metric reports the widest pair's gap.

    If a group is privileged, it is paired with all the other groups pooled, and with each group that is singled out.
    Otherwise every group is paired with every other.
    """

    rows: list[Array]
    """The positions of each side's rows."""
    shares: list[Array]
    """Their weights, which add up to 1 on each side."""
    pairs: Array
    groups: list[list[int]]
    """The groups that make up each side."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        counts, codes = outcome.counts, outcome.groups.codes
        present = np.flatnonzero(counts.table.sum(axis=(1, 2))).tolist()
        if counts.privileged is None:
            groups, pairs = [[group] for group in present], list(combinations(range(len(present)), 2))
        elif counts.privileged in present and len(present) > 1:
            groups = [[counts.privileged], [group for group in present if group != counts.privileged]]
            groups += [[group] for group in counts.singled_out if group in present]
            pairs = [(0, other) for other in range(1, len(groups))]
        else:
            groups, pairs = [], []
        rows = [np.flatnonzero(np.isin(codes, some)) for some in groups]
        shares = [outcome.weights[at] / outcome.weights[at].sum() for at in rows]
        return cls(rows, shares, np.array(pairs, int).reshape(-1, 2), groups)

    def sizes(self, outcome: Outcome, effective_rows: Array) -> Array:
        """Return each side's effective rows, from those of the groups. Pooled groups count by their weights."""
        weights = outcome.counts.table.sum(axis=(1, 2))
        shares = [weights[some] / weights[some].sum() for some in self.groups]
        return np.array(
            [1 / (own**2 / effective_rows[some]).sum() for own, some in zip(shares, self.groups, strict=True)]
        )

    def means(self, values: Array) -> Array:
        return np.array([shares @ values[at] for at, shares in zip(self.rows, self.shares, strict=True)])

    def variances(self, values: Array) -> Array:
        """Return the variance of the values on each side."""
        deviations = (values[at] - mean for at, mean in zip(self.rows, self.means(values), strict=True))
        return np.array([shares @ own**2 for shares, own in zip(self.shares, deviations, strict=True)])

    def across_pairs(self, by_side: Array, combine: np.ufunc) -> Array:
        return np.asarray(combine(by_side[self.pairs[:, 0]], by_side[self.pairs[:, 1]]))


def t(probability: float, rows: Array) -> Array:
    """Return the two-sided critical value of Student's t, for a variance that was estimated from this many rows."""
    from scipy.special import stdtrit  # slow to import

    return np.asarray(stdtrit(np.maximum(rows - 1, 1), 1 - probability / 2))
