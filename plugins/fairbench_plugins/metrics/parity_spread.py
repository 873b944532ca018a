"""The spread of all the groups' positive rates, with its own confidence limits."""

import numpy as np

from fairbench import Outcome, Undefined, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA, ONE_GROUP


def _shares_and_rates(outcome: Outcome) -> tuple[Array, Array, Array]:
    """Return a mask of the groups that have any weight, their shares of the weight, and their positive rates."""
    granted, total = outcome.counts.trials()
    return total > 0, total[total > 0] / total.sum(), granted[total > 0] / total[total > 0]


def _variance_of_rates(outcome: Outcome) -> float:
    """Estimate the variance of the groups' rates of positive predictions, without bias.

    V = Σ w (r − r̄)² − Σ w (1 − w) r (1 − r) / (n − 1), where w is a group's share, r its rate and n its number of
    rows. If rows have weights, n is Kish's effective sample size.
    """
    present, shares, rates = _shares_and_rates(outcome)
    weights = outcome.weights / outcome.weights.max()
    sums, squares = (np.bincount(outcome.groups.codes, weights**power, len(present))[present] for power in (1, 2))
    rows, mean = sums**2 / squares, shares @ rates
    # One row says nothing of its own variance, so it is given everyone's.
    noise = np.where(rows > 1.001, rates * (1 - rates) / np.maximum(rows - 1, 0.001), mean * (1 - mean))
    return float(shares @ (rates - mean) ** 2 - (shares * (1 - shares)) @ noise)


def _spread_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return confidence limits for `parity_spread`, by Scheffé's bound.

    The uncorrected spread is a norm of the rates, so its error is at most the same norm of the noise.
    """
    from scipy.special import chdtri  # slow to import

    present, shares, rates = _shares_and_rates(outcome)
    smoothed = (rates * rows[present] + 2) / (rows[present] + 4)
    noise = np.sqrt((shares * smoothed * (1 - smoothed) / rows[present]).max() * chdtri(len(rates) - 1, ALPHA))
    plain, value = np.sqrt(shares @ (rates - shares @ rates) ** 2), np.sqrt(max(_variance_of_rates(outcome), 0))
    return float(min(plain - noise, value)), float(plain + noise)


@metric(
    ideal=0.0,
    bounds=(0, 0.5),
    limits=_spread_limits,
    square=_variance_of_rates,
    caveat="it weighs groups by their size, so read it beside the gap, which shows a small group that is harmed",
)
def parity_spread(outcome: Outcome) -> float | Undefined:
    """The standard deviation of the groups' rates of being granted, less what sampling noise adds to it.

    The idea is Lum, Zhang and Bower's (2022). Weighing the groups by their size is our departure.
    """
    if _shares_and_rates(outcome)[0].sum() < 2:
        return ONE_GROUP
    return float(np.sqrt(max(_variance_of_rates(outcome), 0)))
