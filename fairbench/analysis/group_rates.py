"""Each group's rates, as the mean over a method's runs."""

import numpy as np
import pandas as pd

from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.results.folder import Results
from fairbench.scoring.group_rates import RATES, with_rates
from fairbench.scoring.rates import ALPHA, rate_limits

KEYS = ["dataset", "protocol", "attribute", "method", "group"]


def group_rates(results: Results) -> pd.DataFrame:
    """Compute each method's mean rates and row count for each group, with 95% limits for one test set of that size."""
    runs = with_rates(on_shared_runs(results).groups)
    per_weight = runs.effective_rows / runs[["tp", "fp", "tn", "fn"]].sum(axis=1)
    sizes = {f"{name}_rows": runs[hits + misses].sum(axis=1) * per_weight for name, (hits, misses) in RATES.items()}
    runs = runs.assign(**sizes)[runs.rows > 0]
    means = runs.groupby(KEYS, sort=False)[["rows", *RATES, *sizes]].mean()
    for name in RATES:
        total = means[f"{name}_rows"].where(means[name].notna()).to_numpy(float)
        with np.errstate(invalid="ignore"):
            means[f"{name}_low"], means[f"{name}_high"] = rate_limits(means[name].to_numpy(float) * total, total, ALPHA)
    return means.reset_index()
