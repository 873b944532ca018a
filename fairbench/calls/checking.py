"""Checks on what goes into a call of a learner, and on what comes out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairbench.adapters.description import (
    DELAY,
    GROUPS,
    SEED,
    WEIGHTS,
    Description,
    describe,
)
from fairbench.core.errors import Unsupported, listing
from fairbench.core.status import TargetKind
from fairbench.counts import LABEL, Array

NO_GROUPS = "needs the groups: no privileged value is declared, or its wrapper did not pass them on"


def keywords_for(part: Description, method: str, optional: Mapping[str, Any], unit_weights: Any) -> dict[str, Any]:
    """Return the optional arguments under the names that the method has for them."""
    signature = part.signature(method)
    given = {name: value for name, value in optional.items() if value is not None}
    if WEIGHTS in given and WEIGHTS not in signature.keywords:
        raise Unsupported(part.why_no_weights)
    if GROUPS not in given and GROUPS in signature.required:
        raise Unsupported(f"{part.name} {NO_GROUPS}")
    defaults = {WEIGHTS: unit_weights, SEED: None, DELAY: 0}
    given = {name: defaults.get(name) for name in signature.required} | given
    passed = {keyword: value for name, value in given.items() for keyword in signature.keywords.get(name, ())}
    return {**signature.fixed, **passed}


def in_row_order(answer: Any, X: Any) -> Any:
    """Reorder a pandas result by its index if it has the rows of `X` in another order, as after a sort."""
    if not (isinstance(answer, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)):
        return answer
    if isinstance(answer.index, pd.RangeIndex) and answer.index.step == 1:  # relabelled, as by pd.Series(array)
        return answer
    is_reordered = len(answer) == len(X) and X.index.is_unique and X.index.isin(answer.index).all()
    return answer.loc[X.index] if is_reordered else answer


def checked_labels(estimator: Any, answer: Any, n_rows: int, kind: TargetKind) -> Array:
    labels = np.asarray(answer).ravel()
    if len(labels) != n_rows:
        raise ValueError(f"{describe(estimator).name} gave {len(labels):,} predictions for {n_rows:,} rows")
    if kind == "binary":
        numbers, wanted, is_wrong = labels, "labels 0 or 1", (labels != 0) & (labels != 1)
    else:
        numbers = np.asarray(labels if labels.dtype.kind in "biuf" else pd.to_numeric(labels, errors="coerce"), float)
        wanted, is_wrong = "finite numbers", ~np.isfinite(numbers)
        if kind == "classes":
            wanted = "the classes' numbers"
            is_wrong |= (numbers < 0) | (numbers >= 2**31) | (numbers.round() != numbers)
    if is_wrong.any():
        if kind == "binary" and labels.dtype.kind == "f":
            wanted += '; if it is a regressor, give it fairbench_targets = ("number",)'
        raise ValueError(f"{describe(estimator).name} predicted {listing(labels[is_wrong][:3].tolist())}, not {wanted}")
    return numbers.astype(float if kind == "number" else LABEL)
