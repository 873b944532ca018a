"""Metrics of accuracy, fairness and cost."""

import fairbench

_BY_MODULE = {
    "performance": ["accuracy", "balanced_accuracy", "f1", "roc_auc"],
    "fairness": [
        "statistical_parity",
        "equalized_odds",
        "equal_opportunity",
        "disparate_impact",
        "privileged_rate",
        "unprivileged_rate",
        "predictive_parity",
        "false_positive_gap",
        "average_odds",
    ],
    "by_group": ["worst_group_accuracy", "calibration_error"],
    "auc_gap": ["auc_gap"],
    "parity_spread": ["parity_spread"],
    "errors": ["rmse", "mae", "r2", "worst_group_error"],
    "mean_gaps": ["mean_gap", "error_gap"],
    "distributions": ["distribution_gap", "wasserstein_gap"],
    "cost": ["n_selected", "sparsity", "model_size", "runtime", "cpu_time"],
}


@fairbench.hookimpl
def fairbench_metrics() -> dict[str, str]:
    return {name: f"{__name__}.{module}:{name}" for module, names in _BY_MODULE.items() for name in names}
