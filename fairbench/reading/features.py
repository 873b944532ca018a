"""Which of a table's remaining columns are its features."""

import warnings
from collections.abc import Collection, Sequence

import pandas as pd

from fairbench.core.errors import InputError
from fairbench.counts import Array
from fairbench.data.targets import Target
from fairbench.reading.leaks import leak_reason
from fairbench.reading.suspicious_features import holds_written_dates, identifier_reason

MOST_NAMED = 20


def honest_features(
    table: pd.DataFrame,
    candidates: Sequence[str],
    target: Target,
    y: Array,
    kept: Collection[str],
    categorical: Collection[str],
) -> list[str]:
    """Leave out identifiers and dates, and refuse columns that give the target away. Those `kept` are not checked.

    To give away any one class is a leak, and so is to give away whether a number is above its median.
    """
    features, leaks, labels = [], [], target.as_two_labels(y)
    for name in candidates:
        if name in kept:
            features.append(name)
        elif name not in categorical and holds_written_dates(table[name]):
            advice = "give it as time, or list it under drop, or under keep to use it as it stands"
            warnings.warn(f"the column {name!r} holds dates, and is left out of the features; {advice}", stacklevel=3)
        elif reason := identifier_reason(table[name]):
            advice = "give it as unit if it names people who recur, or list it under drop or keep"
            warnings.warn(f"the column {name!r} {reason}, and is left out of the features; {advice}", stacklevel=3)
        elif reason := next(filter(None, (leak_reason(table[name], own) for own in labels)), None):
            leaks.append(f"{name!r} {reason}")
        else:
            features.append(name)
    if leaks:
        more = f"; and {len(leaks) - MOST_NAMED:,} more" if len(leaks) > MOST_NAMED else ""
        more += " (the labels being above and below the median)" if target.kind == "number" else ""
        raise InputError(
            f"{'a column gives' if len(leaks) == 1 else 'some columns give'} the target away: "
            f"{'; '.join(leaks[:MOST_NAMED])}{more}. List such a column under drop, or under keep if it is "
            "really known before the decision"
        )
    return features
