"""What the metrics that compute their own confidence limits share."""

from statistics import NormalDist

from fairbench import Undefined

ALPHA = 0.05
ONE_GROUP = Undefined("the rows hold one group only")


def normal_quantile(n_tests: float = 1) -> float:
    """Return the two-sided normal quantile, with Bonferroni's correction for `n_tests` tests."""
    return NormalDist().inv_cdf(1 - ALPHA / 2 / n_tests)
