"""Fisher's z test of partial correlation."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

import fairbench
from fairbench.counts import Array

# A variable with less than this share of its variance left is determined by those conditioned on.
NO_VARIANCE = 1e-10
FIRST_CAPACITY = 16
N_SAMPLED = 32  # the steps between rows that show a column's usual spread
FAR = 100  # outliers swamp a column if they make its standard deviation this many times such a step
NORMAL = NormalDist()


class FisherZ:
    """Tests members against one target. The search reads only their correlations, never their rows."""

    def __init__(self, target: Array) -> None:
        # One table whose rows are reused: fresh memory for each member costs more than its arithmetic.
        self._units = np.empty((FIRST_CAPACITY, len(target)))
        self._correlations = np.eye(FIRST_CAPACITY)
        self._members = np.empty(0, np.int64)  # their rows in both tables; the target's is 0
        normalise(target, self._units[0])

    @property
    def target(self) -> Array:
        """The target, centred and of length 1."""
        return np.asarray(self._units[0])

    @property
    def members(self) -> Array:
        """The members, one in each row, centred and of length 1."""
        return np.asarray(self._units[self._members])

    def __getstate__(self) -> dict[str, Any]:
        used = slice(self._members.max(initial=0) + 1)  # later rows may hold uninitialised memory
        return vars(self) | {"_units": self._units[used], "_correlations": self._correlations[used, used]}

    def marginal_p_values(self, columns: Array) -> Array:
        return np.asarray(marginal_p_values(columns, self._units[0]))

    def append(self, column: Array) -> None:
        members = self._members.tolist()
        row = min(set(range(1, len(members) + 2)).difference(members))
        if row == len(self._units):
            self._units = np.pad(self._units, [(0, row), (0, 0)])
            self._correlations = np.pad(self._correlations, (0, row))
        members.append(row)
        self._members = np.array(members)
        normalise(column, self._units[row])
        used = slice(max(members) + 1)
        self._correlations[row, used] = self._correlations[used, row] = self._units[used].dot(self._units[row])

    def remove(self, member: int) -> None:
        self._members = self._members[self._members != self._members[member]]

    def correlations_of_newest(self) -> tuple[float, Array]:
        """Return the newest member's correlation with the target, and with each older member."""
        found = self._correlations[self._members[-1]]
        return float(found[0]), found[self._members[:-1]]

    def separating_set(self, member: int, max_k: int, level: float) -> list[int]:
        given = np.empty(min(max_k, len(self._members) - 1), np.int64)
        z = -NORMAL.inv_cdf(level / 2)
        size = search(self._correlations, self._members, member, self._units.shape[1], z, given)
        return sorted(map(self._members.tolist().index, given[:size].tolist())) if size else []


def critical_correlation(level: float, n: int) -> float:
    """Return the size of a plain correlation over n rows below which `p_value` exceeds the level."""
    return math.tanh(-NORMAL.inv_cdf(level / 2) / math.sqrt(n - 3)) if n > 3 else math.inf


@fairbench.compiled(fastmath={"reassoc", "contract"})
def _sums(column: Array, unit: Array) -> tuple[float, float, float]:
    """Return the column's sum, its sum of squares about the mean, and its product with `unit`, in one pass."""
    total = squares = products = 0.0
    for i in range(len(column)):
        x = column[i] - column[0]  # so that a large mean does not swamp the variance
        total += x
        squares += x * x
        products += x * unit[i]
    return total, squares - total * total / len(column), products


@fairbench.compiled()
def _safe_sums(column: Array, unit: Array) -> tuple[float, float, float, float]:
    """Return a scale at which squares neither overflow nor vanish, and the `_sums` of the column times that scale."""
    total, spread, products = _sums(column, unit)
    if 1e-200 < spread < 1e200:
        return 1.0, total, spread, products
    largest = 0.0
    for value in column:
        largest = max(largest, abs(value))
    if largest == 0 or 1e-50 < largest < 1e50:  # a constant
        return 1.0, total, spread, products
    scale = 1 / max(largest, 1e-300)
    total, spread, products = _sums(column * scale, unit)
    return scale, total, spread, products


@fairbench.compiled()
def normalise(column: Array, unit: Array) -> None:
    """Fill `unit` with the column, centred and of length 1, so that dot products are correlations."""
    scale, total, spread, _ = _safe_sums(column, column)
    origin, mean, shrink = column[0] * scale, total / len(column), 1 / math.sqrt(spread) if spread > 0 else 0.0
    for i in range(len(column)):
        unit[i] = (column[i] * scale - origin - mean) * shrink


@fairbench.compiled()
def correlation(column: Array, unit: Array) -> float:
    """Return the correlation of a raw column with a normalised one, or 0 for a constant.

    Unlike a matrix product's, its rounding does not depend on the block in which the column came.
    """
    _, _, spread, products = _safe_sums(column, unit)
    return products / math.sqrt(spread) if spread > 0 else 0.0


@fairbench.compiled()
def _is_swamped(column: Array, deviation: float) -> bool:
    """Tell whether many of the steps between evenly spaced rows are tiny beside the standard deviation."""
    stride, tiny = max(len(column) // (N_SAMPLED + 1), 1), deviation / FAR
    n_steps = n_tiny = 0
    for i in range(stride, len(column), stride):
        step = abs(column[i] - column[i - stride])
        n_steps += step > 0
        n_tiny += (step > 0) & (step < tiny)
    return n_tiny >= max(n_steps / 3, 4)


@fairbench.compiled()
def swamped(columns: Array) -> Array:
    """Tell for each column whether far outliers hide its other values from a correlation."""
    found = np.zeros(len(columns), np.bool_)
    for j in range(len(columns)):
        column = columns[j]
        scale, _, spread, _ = _safe_sums(column, column)
        if math.isnan(spread):
            column = column[~np.isnan(column)]
            scale, _, spread, _ = _safe_sums(column, column) if len(column) else (1.0, 0.0, 0.0, 0.0)
        found[j] = spread > 0 and _is_swamped(column, math.sqrt(spread / len(column)) / scale)
    return found


@fairbench.compiled(inline="always")
def p_value(r: float, n: int, k: int) -> float:
    """Return 2Φ(−|atanh r|·√(n−k−3)), the p-value of a partial correlation r given k variables over n rows."""
    if n - k - 3 <= 0:
        return 1.0
    return math.erfc(math.atanh(abs(r)) * math.sqrt((n - k - 3) / 2)) if abs(r) < 1 else 0.0


@fairbench.compiled()
def marginal_p_values(columns: Array, target: Array) -> Array:
    p_values = np.empty(len(columns))
    for j in range(len(columns)):
        p_values[j] = p_value(correlation(columns[j], target), len(target), 0)
    return p_values


@fairbench.compiled(error_model="numpy", inline="always")
def squared_partial_correlation(
    correlations: Array, x: int, given: Array, k: int, factor: Array, unchanged: int
) -> float:
    """Return the squared partial correlation of variable x with the target (variable 0), given `given[:k]`.

    Rows 0 to k + 1 of `factor` hold the covariances of (given..., x, target) with each conditioner's
    residual on the earlier ones; its diagonal holds one over those residuals' variances (an LDLᵀ factor).
    What the last call found for the first `unchanged` conditioners is used again.
    """
    for j in range(unchanged, k):
        variance, with_x, with_target = 1.0, correlations[x, given[j]], correlations[0, given[j]]
        for i in range(j):
            shared = correlations[given[i], given[j]]
            for earlier in range(i):
                shared -= factor[j, earlier] * factor[i, earlier] * factor[earlier, earlier]
            factor[j, i], slope = shared, shared * factor[i, i]
            variance -= slope * shared
            with_x -= slope * factor[k, i]
            with_target -= slope * factor[k + 1, i]
        factor[j, j] = 1 / variance if variance > NO_VARIANCE else 0.0  # skip a collinear conditioner
        factor[k, j], factor[k + 1, j] = with_x, with_target
    x_variance, target_variance, covariance = 1.0, 1.0, correlations[x, 0]
    for j in range(k):
        x_variance -= factor[k, j] * factor[k, j] * factor[j, j]
        target_variance -= factor[k + 1, j] * factor[k + 1, j] * factor[j, j]
        covariance -= factor[k, j] * factor[k + 1, j] * factor[j, j]
    if x_variance < NO_VARIANCE or target_variance < NO_VARIANCE:
        return 0.0
    return float(covariance * covariance / (x_variance * target_variance))


@fairbench.compiled(error_model="numpy")
def search(correlations: Array, members: Array, member: int, n: int, z: float, given: Array) -> int:
    """Put the first set that separates a member from the target in `given`, and return its size, or else 0.

    It tries the sets of `graph.Test.separating_set`, up to the length of `given`. The level is 2Φ(−z).
    """
    newest = len(members) - 1
    fixed = 0 if member == newest else 1  # an older member's sets all hold the newest
    n_choices = newest - fixed
    chosen = np.empty(len(given), np.int64)
    factor = np.empty((len(given) + 2, len(given)))
    for k in range(1, len(given) + 1):
        # `p_value`, solved for the r below which it exceeds the level.
        critical = math.tanh(z / math.sqrt(n - k - 3)) if n - k - 3 > 0 else math.inf
        given[0] = members[newest]
        for i in range(fixed, k):
            chosen[i] = i - fixed
        unchanged = 0
        while True:
            for i in range(max(unchanged, fixed), k):
                given[i] = members[chosen[i] if chosen[i] < member else chosen[i] + 1]
            r_squared = squared_partial_correlation(correlations, members[member], given, k, factor, unchanged)
            if r_squared < critical * critical:
                return k
            # The next combination: raise the last choice that can rise, and restart those after it.
            unchanged = k - 1
            while unchanged >= fixed and chosen[unchanged] == n_choices - k + unchanged:
                unchanged -= 1
            if unchanged < fixed:
                break
            chosen[unchanged] += 1
            for i in range(unchanged + 1, k):
                chosen[i] = chosen[i - 1] + 1
    return 0
