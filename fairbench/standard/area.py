"""The trade-off area: a method's accuracy and gap on one task as one number, and its mean over tasks."""

import math
from functools import cache
from typing import Any

import numpy as np

from fairbench.analysis.runs import Design
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.counts import Array, Counts


def area(accuracy: float, gap: float, commoner: float, reference_accuracy: float, reference_gap: float) -> float:
    """Return the percentage of the reference's lead that a method keeps, averaged over every limit on the gap.

    The lead is accuracy above `commoner`, the accuracy of always predicting the commoner label. The limits run from 0
    to the reference's gap. A method meets a limit below its own gap by giving some rows the commoner label, which
    shrinks its gap and its lead by the same share. The score is fairbench's own.
    """
    lead, ratio = max(0.0, (accuracy - commoner) / (reference_accuracy - commoner)), gap / reference_gap
    return 100 * lead * (1 - ratio / 2 if ratio <= 1 else 1 / (2 * ratio))


@cache
def built_in(metric: str) -> Any:
    return Registry().find(f"{DISTRIBUTION}/{metric}", "metric").load()


def sizes(metric: str, counts: Counts) -> Array:
    """Return a metric's absolute value in each run, so that opposite gaps cannot cancel."""
    return np.asarray(np.abs(built_in(metric).of_counts(counts)))


def margin(areas: Array) -> float:
    """Return the half-width of the 95% t interval for the mean over tasks."""
    return float(Design("plain t", 1 / len(areas)).margin(areas)) if len(areas) > 1 else math.nan


def p_value(differences: Array) -> float:
    """Return the p-value of the paired t-test over tasks."""
    if len(differences) < 2:
        return math.nan
    return Design("plain t", 1 / len(differences)).p_value(differences.round(9), None)
