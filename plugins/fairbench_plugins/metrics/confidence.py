"""What the metrics that compute their own confidence limits share."""

from statistics import NormalDist

from fairbench import Undefined

ALPHA = 0.05
ONE_GROUP = Undefined("the rows hold one group only")


def z(probability: float) -> float:
    """Return the value that a standard normal one exceeds, either way, with this probability."""
    return NormalDist().inv_cdf(1 - probability / 2)
