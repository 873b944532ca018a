"""Each group's rates, from its counts."""

import numpy as np
import pandas as pd

from fairbench.counts import Array, Counts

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


def class_rates(counts: Counts) -> dict[str, Array]:
    """Return each group's accuracy, and its share of predictions of each class. A group with no rows has NaN."""
    rows = counts.table.sum(axis=(1, 2))
    shares = counts.table / np.where(rows > 0, rows, np.nan)[:, None, None]
    predicted = {share_of(name): shares[..., at].sum(axis=1) for at, name in enumerate(counts.classes)}
    return {"accuracy": np.trace(shares, axis1=1, axis2=2), **predicted}


def share_of(name: str) -> str:
    return f"share {name}"
