"""Choosing Fair-CART's penalty from the training rows."""

from typing import Any

import numpy as np

import fairbench
from fairbench_plugins.cart.criteria import GINI, Rule
from fairbench_plugins.cart.growing import Grower

PENALTIES = (0.0, *np.geomspace(0.002, 1, 19).tolist())
VALIDATION_SHARE = 0.3


def choose_penalty(
    grower: Grower, rule: Rule, max_depth: int | None, accuracy_tolerance: float, seed: int | None
) -> dict[str, Any]:
    """Choose the penalty by steps 2 to 9 of Algorithm 2.

    Return it with the `trade_off` and `cart_accuracy` behind it.
    """
    sample = grower.sample
    training, validation = sample.links.holdout(sample.cells, VALIDATION_SHARE, seed)
    if any(np.ptp(sample.groups[rows]) == 0 for rows in (training, validation)):
        raise fairbench.Unsupported("a group has too few rows to choose the penalty on; give it as a number")

    def assess(rule: Rule) -> dict[str, float]:
        tree = grower.grow(rule, max_depth, training)
        figures = (*tree.accuracy_and_parity(tree.count(sample, validation)), *tree.accuracy_and_parity(tree.counts))
        names = "accuracy", "statistical_parity", "training_accuracy", "training_statistical_parity"
        return dict(zip(names, figures, strict=True))

    cart_accuracy = assess(rule._replace(criterion=GINI))["accuracy"]
    curve = [{"penalty": penalty, **assess(rule._replace(penalty=penalty))} for penalty in PENALTIES]
    mildest_first = curve[::-1]
    chosen = fairbench.choose_setting(
        [point["accuracy"] for point in mildest_first],
        [abs(point["statistical_parity"]) for point in mildest_first],
        accuracy_tolerance,
        reference=cart_accuracy,
    )
    return {"penalty": mildest_first[chosen]["penalty"], "trade_off": curve, "cart_accuracy": cart_accuracy}
