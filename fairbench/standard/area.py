"""The trade-off area: a method's accuracy and gap on one task as one number, and its mean over tasks."""

import math
from functools import cache
from typing import Any

import numpy as np

from fairbench.analysis.runs import Design
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.counts import Array, Counts


def area(accuracy: float, gap: float, commoner: float, reference_accuracy: float, reference_gap: float) -> float:
    """The share of the reference's lead that a method keeps, in percent, averaged over every limit on the gap.

    The limits run from 0 to the reference's gap. A method meets a tighter one than its own by giving some rows the
    `commoner` label, which shrinks its gap and its lead alike. The score is fairbench's own.
    """
    lead, ratio = max(0.0, (accuracy - commoner) / (reference_accuracy - commoner)), gap / reference_gap
    return 100 * lead * (1 - ratio / 2 if ratio <= 1 else 1 / (2 * ratio))


@cache
def built_in(metric: str) -> Any:
    return Registry().find(f"{DISTRIBUTION}/{metric}", "metric").load()


def sizes(metric: str, counts: Counts) -> Array:
    """A metric's absolute value in each run, so that opposite gaps cannot cancel."""
    return np.asarray(np.abs(built_in(metric).of_counts(counts)))


def margin(areas: Array) -> float:
    """From the mean over tasks to a limit of its 95% t interval."""
    return float(Design("plain t", 1 / len(areas)).margin(areas)) if len(areas) > 1 else math.nan


def p_value(differences: Array) -> float:
    """Of the paired t-test over tasks."""
    if len(differences) < 2:
        return math.nan
    return Design("plain t", 1 / len(differences)).p_value(differences.round(9), None)
