"""Mitigations around any learner: three that repair its training rows, and two that move its answers."""

import fairbench


@fairbench.hookimpl
def fairbench_mitigations() -> dict[str, str]:
    return {
        "massaging": f"{__name__}.massaging:Massaging",
        "reweighing": f"{__name__}.reweighing:Reweighing",
        "capuchin": f"{__name__}.capuchin:Capuchin",
        "group-threshold": f"{__name__}.group_threshold:GroupThreshold",
        "quantile-repair": f"{__name__}.quantile_repair:QuantileRepair",
    }
