"""Turning the values that users write into labels, with errors for invalid ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.counts import LABEL, MAX_CLASSES, Array
from fairbench.data.values import levels_of, normalize_label

_OTHER_KINDS = 'target_kind = "classes" or "number"'


def as_labels(columns: Mapping[str, pd.Series], favorable: object = None) -> list[Array]:
    """Convert columns that share two classes to 0 and 1 (favourable). A list makes several values favourable."""
    levels = {name: levels_of(values, name) for name, values in columns.items()}
    several = isinstance(favorable, list | tuple | set)
    seen: dict[str, Any] = {}
    for name, (_, distinct) in levels.items():
        fractions = [value for value in distinct if is_fraction(value) and normalize_label(value) not in seen]
        if fractions and (seen or len(distinct) > 2) and not several:
            raise InputError(
                f"{name} holds scores such as {fractions[0]}, not labels; cut them at a threshold first, "
                'or set target_kind = "number"'
            )
        seen |= {normalize_label(value): value for value in distinct if normalize_label(value) not in seen}
    where = " or ".join(columns)
    are_binary = [all(normalize_label(value) in ("0", "1") for value in distinct) for _, distinct in levels.values()]
    has_words = any(not key.lstrip("-").isdigit() for key in seen)
    if has_words and any(are_binary) and not all(are_binary):
        raise InputError(f"{' and '.join(columns)} must use the same two values, but hold {listing(seen.values())}")
    if favorable is None:
        if not seen.keys() <= {"0", "1"}:
            if len(seen) > MAX_CLASSES:
                raise InputError(
                    f'{where} has {len(seen):,} values; set target_kind = "number", or cut it with cutoffs'
                )
            otherwise = f"; or set {_OTHER_KINDS}" if len(seen) > 2 else ""
            raise InputError(f"say which value of {where} is favourable: one of {listing(seen.values())}{otherwise}")
        wanted = {"1"}
    else:
        given = list(favorable) if isinstance(favorable, list | tuple | set) else [favorable]
        wanted = {normalize_label(value) for value in given}
        for value in given:
            if normalize_label(value) not in seen:
                raise InputError(
                    f"the favourable value {value!r} does not occur in {where}: found {listing(seen.values())}"
                )
    if len(seen) > 2 and not several:
        raise InputError(
            f"labels must have two values, but {where} holds {listing(seen.values())}; "
            f"mend the data, give a list of the favourable ones, or set {_OTHER_KINDS}"
        )
    return [
        np.array([normalize_label(value) in wanted for value in distinct], LABEL)[codes]
        for codes, distinct in levels.values()
    ]


def is_fraction(value: object) -> bool:
    try:
        return bool(float(normalize_label(value).replace(",", ".")) % 1 > 0)
    except ValueError:
        return False


def swaps_labels(written: pd.Series, labels: Array) -> bool:
    """Tell whether a value that is written as 0 or 1 has become the other label."""
    first_rows = np.flatnonzero(~written.duplicated().to_numpy())
    return any(normalize_label(written.iloc[row]) == str(1 - labels[row]) for row in first_rows)
