"""A suite's published values beside ours."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.runs import Design
from fairbench.counts import Array
from fairbench.results.folder import Results

DEFAULT_TOLERANCE = 0.01
REPRODUCES, DIFFERS, INCONCLUSIVE = "reproduces", "differs", "inconclusive"
_KEYS = ["dataset", "protocol", "method", "metric"]
_ROUNDING = 1e-12


def published(results: Results) -> pd.DataFrame:
    """Return each published value beside our signed mean, its interval, and a verdict on whether they agree."""
    stated = pd.DataFrame(results.record["published"], columns=[*_KEYS, "value", "sd", "tolerance", "source"])
    stated = stated.astype({**dict.fromkeys(_KEYS, str), "value": float, "sd": float, "tolerance": float})
    ours = results.leaderboard.drop_duplicates(_KEYS)  # by the first attribute
    table = stated.merge(ours[[*_KEYS, "attribute", "mean", "std", "ci_low", "ci_high", "n_missing"]], how="left")
    runs = results.scores.dropna(subset="value").groupby([*_KEYS, "attribute"]).value
    verdicts = []
    for row in table.itertuples():
        if math.isnan(row.mean) or results.metrics[row.metric].timed:
            verdicts.append("not run" if math.isnan(row.mean) else "other machine")
            continue
        alike = (table[["dataset", "protocol", "metric"]] == [row.dataset, row.protocol, row.metric]).all(axis=1)
        others = table.value[alike & (table.method != row.method)].to_numpy()
        values = runs.get_group((row.dataset, row.protocol, row.method, row.metric, row.attribute)).to_numpy()
        verdicts.append(INCONCLUSIVE if row.n_missing else _verdict(row, others, values))
    return table.assign(verdict=verdicts).drop(columns=["attribute", "n_missing"])


def _verdict(row: Any, others: Array, runs: Array) -> str:
    """Judge whether our `runs` reproduce a published value. `others` are the paper's values for its other methods.

    A "rival" is one of those others that differs from this value by more than the tolerance. A match is inconclusive if
    a rival lies within our interval, or is nearer to our mean than the value is.
    """
    tolerance = (DEFAULT_TOLERANCE if math.isnan(row.tolerance) else row.tolerance) + _ROUNDING
    rivals = others[np.abs(others - row.value) > tolerance]
    miss = abs(row.mean - row.value)
    rival_is_possible = bool(np.any((row.ci_low <= rivals) & (rivals <= row.ci_high)))
    rival_misses_by = np.abs(rivals - row.mean).min(initial=math.inf)
    if miss <= np.fmax(tolerance, row.sd + _ROUNDING):
        return INCONCLUSIVE if rival_is_possible or rival_misses_by < miss else REPRODUCES
    if row.ci_low <= row.value <= row.ci_high:
        return DIFFERS if _is_beyond_every_run(row.value, runs, tolerance) else INCONCLUSIVE
    # A figure with no stated spread may be a single run, which a mean's interval need not hold.
    is_like_a_run = math.isnan(row.sd) and math.isnan(row.tolerance) and runs.min() <= row.value <= runs.max()
    return INCONCLUSIVE if is_like_a_run and rival_misses_by > tolerance else DIFFERS


def _is_beyond_every_run(value: float, runs: Array, tolerance: float) -> bool:
    """Tell whether a value is far larger than every run, where runs of both signs make the mean's interval wide."""
    if len(runs) < 2 or runs.min() >= 0 or runs.max() <= 0:
        return False
    sizes = np.abs(runs)
    return bool(abs(value) > sizes.max() + tolerance + Design("one more run", 1).margin(sizes))
