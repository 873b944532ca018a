"""Many tests at once: Holm's adjustment, the verdicts, and a warning when the runs are too few."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fairbench.counts import Array
from fairbench.scoring.rates import ALPHA

UNREACHABLE_EFFECT = 3


def adjusted(tests: pd.DataFrame) -> pd.DataFrame:
    """Add the p-values with Holm's adjustment over these rows, and the verdicts."""
    tests = tests.assign(p_adjusted=holm(tests.p_value.to_numpy(float)))
    return tests.assign(verdict=verdicts(tests.p_adjusted, tests.distance_difference))


def verdicts(p_values: pd.Series, distance_differences: pd.Series) -> Array:
    return np.where(p_values < ALPHA, np.where(distance_differences < 0, "better", "worse"), "inconclusive")


def holm(p_values: Array) -> Array:
    """Apply Holm's step-down adjustment. A NaN stays NaN, and does not count as a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return result


def too_few_runs(tests: pd.DataFrame) -> Iterator[str]:
    """Yield a warning if these tests have too few runs to detect anything, or anything but a huge difference."""
    tested = tests[tests.p_value.notna() & (tests.n > 1)]
    if ((tests.n == 1) & tests.p_value.isna()).any():
        yield "too few runs: a single run can reject nothing; add seeds"
    if len(tested):
        needed = stdtrit(tested.n - 1, 1 - ALPHA / 2 / len(tested)) * np.sqrt(tested.factor)
        if needed.max() > UNREACHABLE_EFFECT:
            comparisons = f"{len(tested)} comparisons" if len(tested) > 1 else "one comparison"
            yield (
                f"too few runs: with {tested.n.min()} runs and {comparisons}, a difference may need "
                f"{needed.max():.1f} times its own standard deviation to be significant; add seeds"
            )
