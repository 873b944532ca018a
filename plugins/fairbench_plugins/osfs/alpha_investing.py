"""The selector `alpha-investing`."""

import math
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt, Le
from scipy.special import chdtrc

from fairbench.counts import Array

from .base import StreamingSelector
from .blocks import MOST_LEVELS, Block
from .fisher_z import NO_VARIANCE, normalise
from .inputs import MOST_NAMES_IN_SUMMARY, Coding, Features

MOST_VALUES = 50_000_000  # in the indicator columns of one category, which are written out. It is 400 MB.
LEVELS_ALWAYS_KEPT = 100


class AlphaInvesting(StreamingSelector):
    """Alpha-investing: a streaming selector that spends a wealth of significance on each feature, and earns by finds.

    Zhou, Foster, Stine and Ungar (2006), as the library LOFS runs it. The model is least squares on the label, with
    an intercept, which counts as feature 1. If feature i would lower the squared error over n rows from E to E',

        alpha = wealth / 2i        p = exp(-n (E - E') / 2E)

    The wealth falls by alpha. If p < alpha the feature joins for good, and `payout` is added. It ignores the groups.

    Departures: E' comes from an orthonormal basis of the members, so a feature that they determine is never kept;
    and none joins once the fit is exact.

    coding: as for OSFS. With "indicators", a feature's d independent columns join together or not at all. Its p is
        then the chi-squared tail of n (E - E') / E with d + 1 degrees of freedom, which for d = 1 is the formula above.
        Each member of d columns takes d - 1 from n.

    After fitting, `p_values_` holds each member's p, oldest first, and `wealth_` what is left.
    """

    citation = """@article{zhou2006streamwise,
  title = {Streamwise Feature Selection},
  author = {Zhou, Jing and Foster, Dean P. and Stine, Robert A. and Ungar, Lyle H.},
  journal = {Journal of Machine Learning Research},
  volume = {7},
  year = {2006}
}"""

    def __init__(
        self,
        wealth: Annotated[float, Gt(0), Le(1)] = 0.5,
        payout: Annotated[float, Ge(0), Le(1)] = 0.5,
        coding: Coding = "indicators",
    ) -> None:
        self.wealth = wealth
        self.payout = payout
        self.coding = coding

    @staticmethod
    def warm_up() -> None:
        y = np.arange(64) % 2
        AlphaInvesting().fit(y, y)

    @property
    def details_(self) -> dict[str, Any]:
        selected = list(self.p_values_)
        return {"selected": selected[:MOST_NAMES_IN_SUMMARY], "n_selected": len(selected), "wealth": self.wealth_}

    def _most_levels(self, n_rows: int) -> int:
        return min(max(MOST_VALUES // max(n_rows, 1), LEVELS_ALWAYS_KEPT), MOST_LEVELS)

    def _start(self, sensitive_features: Any) -> None:
        y = self._targets["y"]
        # Centring stands for the intercept. The label's squared error starts at 1.
        self._residual = np.empty(len(y))
        normalise(y, self._residual)
        self._error = float(self._residual.dot(self._residual))
        self._basis, self._rank = np.empty((0, len(y))), 0
        self.p_values_: dict[str, float] = {}
        self.wealth_ = float(self.wealth)

    def _add(self, features: Features) -> None:
        unit = np.empty(features.values.shape[1])
        for at, name in enumerate(features.names):
            alpha = self.wealth_ / (2 * (self._positions[name] + 2))
            self.wealth_ -= alpha
            feature, directions = features[at], None
            if feature.is_plain:
                normalise(feature.values, unit)
                p_value = self._p_value_of_column(unit)
            else:
                directions = self._new_directions(Block.of(feature).centred())
                p_value = self._p_value_of_directions(directions)
            if p_value < alpha:
                self.wealth_ += self.payout
                self.p_values_[name] = p_value
                self._extend(self._new_directions(unit[None]) if directions is None else directions)

    @property
    def _n_rows(self) -> int:
        """The n of the test. Without the deduction, noise would seem significant after a member of many levels."""
        return len(self._residual) - (self._rank - len(self.p_values_))

    def _p_value_of_column(self, unit: Array) -> float:
        shared = self._basis[: self._rank].dot(unit)
        own_variance = 1 - shared.dot(shared)
        if own_variance < NO_VARIANCE or self._error < NO_VARIANCE:
            return 1.0
        gain = self._residual.dot(unit) ** 2 / own_variance  # E - E'
        return math.exp(-self._n_rows * gain / (2 * self._error))

    def _p_value_of_directions(self, directions: Array) -> float:
        if not len(directions) or self._error < NO_VARIANCE:
            return 1.0
        gain = np.square(directions.dot(self._residual)).sum()
        return float(chdtrc(len(directions) + 1, self._n_rows * gain / self._error))

    def _new_directions(self, columns: Array) -> Array:
        """Return an orthonormal basis of what the members do not determine in these centred columns."""
        older = self._basis[: self._rank]
        for _ in range(2):  # one pass leaves a nearly collinear column far from orthogonal
            columns = columns - columns.dot(older.T).dot(older)
        variances, axes = np.linalg.eigh(columns.dot(columns.T))
        is_new = variances > NO_VARIANCE
        return np.asarray((axes[:, is_new] / np.sqrt(variances[is_new])).T.dot(columns))

    def _extend(self, directions: Array) -> None:
        """Add the newest member's directions to the basis, and take them out of the residual."""
        start, self._rank = self._rank, self._rank + len(directions)
        if self._rank > len(self._basis):  # with room for the next few numbers
            self._basis = np.pad(self._basis[:start], [(0, len(directions) + len(self.p_values_) - 1), (0, 0)])
        self._basis[start : self._rank] = directions
        self._residual -= directions.dot(self._residual).dot(directions)
        self._error = float(self._residual.dot(self._residual))

    def _selection(self) -> list[str]:
        return list(self.p_values_)
