"""Each group's own figures, as the mean over a method's runs: its rates, its classes' shares, or its means."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.scoring.group_rates import RATES, class_rates, with_rates
from fairbench.scoring.rates import ALPHA, rate_limits

KEYS = ["dataset", "protocol", "attribute", "method", "group"]


def group_rates(results: Results) -> pd.DataFrame:
    """Compute each method's mean figures and row count for each group, with 95% limits for one test set of that size.

    A figure `x` comes with `x_low`, `x_high`, and `x_rows` for the effective rows behind it.
    """
    results = on_shared_runs(results)
    by_kind = {"binary": _of_two_labels, "classes": _of_classes, "number": _of_numbers}
    found = [
        by_kind[results.target_of(dataset).kind](replace(results, groups=groups))
        for dataset, groups in results.groups.groupby("dataset", sort=False)
    ]
    return pd.concat(found or [_of_two_labels(results)]).reset_index()


def figures_in(rates: pd.DataFrame) -> Iterator[str]:
    """Name the figures that some rows of `group_rates` have."""
    return (name for name in rates if f"{name}_rows" in rates and rates[f"{name}_rows"].notna().any())


def _of_two_labels(results: Results) -> pd.DataFrame:
    runs = with_rates(results.groups)
    per_weight = runs.effective_rows / runs[["tp", "fp", "tn", "fn"]].sum(axis=1)
    sizes = {name: runs[hits + misses].sum(axis=1) * per_weight for name, (hits, misses) in RATES.items()}
    return _with_limits_of_rates(runs, sizes)


def _of_classes(results: Results) -> pd.DataFrame:
    counts, places = counts_by_cell(results), results.groups.groupby(["cell", "attribute"], sort=False).groups
    rates = pd.concat(pd.DataFrame(class_rates(counts[key]), rows) for key, rows in places.items())
    return _with_limits_of_rates(results.groups.join(rates), dict.fromkeys(rates, results.groups.effective_rows))


def _with_limits_of_rates(runs: pd.DataFrame, sizes: dict[str, pd.Series]) -> pd.DataFrame:
    runs = runs.assign(**{f"{name}_rows": rows for name, rows in sizes.items()})[runs.rows > 0]
    means = runs.groupby(KEYS, sort=False)[["rows", *sizes, *(f"{name}_rows" for name in sizes)]].mean()
    limits = {}
    for name in sizes:
        total = means[f"{name}_rows"].where(means[name].notna()).to_numpy(float)
        with np.errstate(invalid="ignore"):
            limits[f"{name}_low"], limits[f"{name}_high"] = rate_limits(
                means[name].to_numpy(float) * total, total, ALPHA
            )
    return means.join(pd.DataFrame(limits, means.index))


def _of_numbers(results: Results) -> pd.DataFrame:
    runs = results.groups[results.groups.rows > 0]
    reach = NormalDist().inv_cdf(1 - ALPHA / 2) / np.sqrt(runs.effective_rows)
    figures = {}
    for end, sign in (("", 0), ("_low", -1), ("_high", 1)):
        figures[f"mean_prediction{end}"] = runs.mean_prediction + sign * reach * runs.sd_prediction
        figures[f"rmse{end}"] = np.sqrt((runs.mean_squared_error + sign * reach * runs.sd_squared_error).clip(lower=0))
    figures |= dict.fromkeys(["mean_prediction_rows", "rmse_rows"], runs.effective_rows)
    return runs[[*KEYS, "rows", "mean_label"]].assign(**figures).groupby(KEYS, sort=False).mean()
