"""Which way a score points. Every metric takes a higher score to mean that the favourable label is likelier."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError
from fairbench.counts import Array

ScoreFor = Literal["favorable", "unfavorable"]
STANDARD_ERRORS = 3


def for_favorable(scores: Array, y_true: Array, y_pred: Array, score_for: ScoreFor | None, name: str) -> Array:
    """Return scores for the favourable label. Refuse ones that run the other way, unless `score_for` is stated."""
    if score_for == "unfavorable":
        return np.asarray(1 - scores if ((scores >= 0) & (scores <= 1)).all() else -scores)
    # The predictions show what was meant. Where they are all alike, only the labels can.
    if score_for is None and runs_backwards(scores, y_pred if np.ptp(y_pred) else y_true):
        raise InputError(
            f"{name} runs in the other direction: it is lower where the outcome is favourable, as a risk is. If it is "
            'one, set score_for (--score-for) to "unfavorable"; to take it as it stands, to "favorable"'
        )
    return scores


def runs_backwards(scores: Array, labels: Array) -> bool:
    """Tell whether the rows labelled 1 have lower scores than the rows labelled 0.

    That is so if every one of them scores lower, or if a Mann-Whitney test finds them lower by more than chance.
    """
    ones, zeros = int(labels.sum()), int((labels == 0).sum())
    if not ones or not zeros:
        return False
    area = (pd.Series(scores).rank().to_numpy()[labels == 1].mean() - (ones + 1) / 2) / zeros
    return bool(area < 1e-12 or area < 0.5 - STANDARD_ERRORS * math.sqrt((ones + zeros + 1) / (12 * ones * zeros)))
