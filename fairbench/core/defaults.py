"""The metric names that the harness falls back on. They are looked up among the plugins like any others."""

PERFORMANCE = "accuracy"
PERFORMANCES = (PERFORMANCE, "balanced_accuracy", "f1", "roc_auc")
"""Those that a constant predictor does not win for free."""
GAP = "statistical_parity"
RATES = ("privileged_rate", "unprivileged_rate")
SUITE_METRICS = (PERFORMANCE, "balanced_accuracy", GAP, "equalized_odds", "runtime")
SCORE_METRICS = (
    *PERFORMANCES,
    *(GAP, "equalized_odds", "equal_opportunity", "disparate_impact", *RATES),
    *("predictive_parity", "false_positive_gap", "average_odds", "worst_group_accuracy", "parity_spread"),
    *("calibration_error", "auc_gap"),
)
