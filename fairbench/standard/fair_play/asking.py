"""Helpers for the fair-play checks: copying a fitted model, getting its predictions, and a sign test on changes."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from fairbench.counts import Array
from fairbench.methods.fitted_method import FittedMethod
from fairbench.methods.sample import Sample

FALSE_ALARM = 1e-6
"""The chance that one check, in one cell, refuses an honest method."""
FEW_ROWS = 200
Copies = Callable[[], FittedMethod]
"""Gives the model as it was fitted, before it saw any test row."""


def answers(model: FittedMethod, rows: Sample) -> tuple[Array | None, Array]:
    """Return a model's scores and predictions."""
    return model.scores_and_predictions(rows.X(rows.dataset.columns), rows.groups)


def copies_of(model: FittedMethod, refit: Copies) -> Copies:
    """Return a function that copies the model as it is now. A model that cannot be copied is fitted again each time."""
    try:
        kept = deepcopy(model)
    except Exception:
        return refit
    return lambda: deepcopy(kept)


def widens_the_gap(rows: Sample, predicted: Array) -> Array:
    """Mark the positive predictions in the largest group, and the negative ones in the other groups."""
    groups = rows.groups.to_numpy()
    return np.asarray((groups == np.bincount(groups).argmax()) == predicted)


def chance_of(wins: int, losses: int, share: float = 0.5) -> float:
    """Return the chance of at least so many wins, if each trial is won with this probability. It is the sign test."""
    if wins <= losses:
        return 1.0
    from scipy.special import bdtrc  # slow to import

    return float(bdtrc(wins - 1, wins + losses, share))
