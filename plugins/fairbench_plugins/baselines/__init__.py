"""What every fair method must be compared with: trivial learners, usual ones, and dropping the column."""

import fairbench


@fairbench.hookimpl
def fairbench_learners() -> dict[str, str]:
    return {
        "majority": f"{__name__}.trivial:Majority",
        "no-change": f"{__name__}.trivial:NoChange",
        "logistic": f"{__name__}.logistic:Logistic",
        "linear": f"{__name__}.linear:Linear",
        "fair-linear": f"{__name__}.linear:FairLinear",
        "random-forest": f"{__name__}.ensembles:RandomForest",
        "gradient-boosting": f"{__name__}.ensembles:GradientBoosting",
        "blend": f"{__name__}.blend:Blend",
    }


@fairbench.hookimpl
def fairbench_selectors() -> dict[str, str]:
    return {"drop-sensitive": f"{__name__}.drop_sensitive:DropSensitive"}
