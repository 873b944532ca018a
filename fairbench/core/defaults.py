"""The names that the harness falls back on. Its metrics are looked up among the plugins like any others."""

FILLED_BY_THE_HARNESS = ("random_state", "seed", "dataset_columns", "sensitive_columns", "group_names")
"""Parameters that a run supplies, so that lists of a part's settings leave them out."""

PERFORMANCE, GAP = "accuracy", "statistical_parity"
PERFORMANCE_OF = {"binary": PERFORMANCE, "classes": PERFORMANCE, "number": "r2"}
GAP_OF = {"binary": GAP, "classes": GAP, "number": "distribution_gap"}
"""By kind of target: the two figures that are traded against each other."""
PERFORMANCES = (PERFORMANCE, "balanced_accuracy", "f1", "roc_auc", "r2", "rmse", "mae")
"""Those that a constant predictor does not win for free."""
RATES = ("privileged_rate", "unprivileged_rate")

SUITE_METRICS = {
    "binary": (PERFORMANCE, "balanced_accuracy", GAP, "equalized_odds", "runtime"),
    "classes": (PERFORMANCE, "balanced_accuracy", GAP, "equalized_odds", "runtime"),
    "number": ("r2", "rmse", "distribution_gap", "mean_gap", "worst_group_error", "runtime"),
}
SCORE_METRICS = {
    "binary": (
        *(PERFORMANCE, "balanced_accuracy", "f1", "roc_auc"),
        *(GAP, "equalized_odds", "equal_opportunity", "disparate_impact", *RATES),
        *("predictive_parity", "false_positive_gap", "average_odds", "worst_group_accuracy", "parity_spread"),
        *("calibration_error", "auc_gap"),
    ),
    "classes": (
        PERFORMANCE,
        "balanced_accuracy",
        "f1",
        GAP,
        "equalized_odds",
        "equal_opportunity",
        "worst_group_accuracy",
    ),
    "number": (
        "r2",
        "rmse",
        "mae",
        "distribution_gap",
        "wasserstein_gap",
        "mean_gap",
        "error_gap",
        "worst_group_error",
    ),
}
