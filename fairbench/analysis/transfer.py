"""Under the `transfer` protocol: a method's score in its training domains ("at home"), and its loss in the target."""

import math
from typing import Any

import numpy as np

from fairbench.analysis.runs import Design
from fairbench.metrics.declaration import Declaration
from fairbench.metrics.outcome import HOME_TEST_SIZE


def beside_home(scores: list[Any], away: dict[str, Any], declared: Declaration) -> dict[str, float]:
    """Compute the leaderboard's transfer columns, from rows of the scores table and the target's columns in `away`.

    The loss is the distance from the ideal in the target domain, minus that in the training domains. The two are
    measured on different rows, so the loss's margin is the root of the sum of their squared margins.
    """
    values = np.array([score.home_value for score in scores])
    if declared.ideal is None:
        return {"home_mean": float(values.mean())}
    distances = declared.distance(values)
    margin = float(np.mean([score.home_margin for score in scores]))
    if len(values) > 1:
        design = Design("corrected t", 1 / len(values) + HOME_TEST_SIZE / (1 - HOME_TEST_SIZE), HOME_TEST_SIZE)
        of_runs = float(design.margin(distances, margin))
        margin = float(np.fmax(of_runs, margin)) if declared.gap else of_runs  # noise inflates every run's gap
    loss = away["distance"] - float(distances.mean())
    return {
        "home_mean": float(values.mean()),
        "home_distance": float(distances.mean()),
        "loss": loss,
        "loss_low": loss - math.hypot(away["distance"] - away["distance_low"], margin),
        "loss_high": loss + math.hypot(away["distance_high"] - away["distance"], margin),
    }
