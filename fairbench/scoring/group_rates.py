"""Each group's rates, from its counts."""

import pandas as pd

RATES = {
    "granted": (["tp", "fp"], ["tn", "fn"]),
    "true_positive_rate": (["tp"], ["fn"]),
    "false_positive_rate": (["fp"], ["tn"]),
    "accuracy": (["tp", "tn"], ["fp", "fn"]),
}
"""For each rate, the counts in its numerator, and the other counts in its denominator."""


def with_rates(groups: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each rate to rows of the groups table. A rate with no rows behind it is NaN."""
    sums = {name: [groups[counts].sum(axis=1) for counts in sides] for name, sides in RATES.items()}
    return groups.assign(**{name: hits / (hits + misses) for name, (hits, misses) in sums.items()})
