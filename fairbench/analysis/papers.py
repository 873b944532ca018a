"""The analyses that the SFCF and FAHT papers print."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc

from fairbench.analysis.comparison import paired_tests, pairings
from fairbench.analysis.multiple_tests import verdicts
from fairbench.analysis.narrowing import Names, only_binary
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell

EXACT_BELOW = 25


def wins(results: Results, baseline: str, metric: Names = None, corrected: bool = True) -> pd.DataFrame:
    """Count the datasets on which each method wins, ties and loses, with no adjustment for the number of tests.

    Unless `corrected`, splits go by the plain paired t-test, as in the SFCF paper. Where runs share all their rows,
    the plain test means nothing, so the valid one is used even then.
    """
    valid = paired_tests(results, baseline, metric, corrected=True)
    p_values = valid.p_value
    if not corrected:
        p_values = paired_tests(results, baseline, metric, False).p_value.where(valid.design == "corrected t", p_values)
    verdict, untested = verdicts(p_values, valid.distance_difference), p_values.isna()
    columns = {
        "wins": verdict == "better",
        "ties": (verdict == "inconclusive") & ~untested,
        "losses": verdict == "worse",
        "untested": untested,
        "with_runs_missing": valid.runs_missing & ~untested,
        "constant": valid.constant,
    }
    first = valid.groupby(["dataset", "protocol"], sort=False).attribute.transform("first")
    counted = valid.assign(**columns)[valid.attribute == first]
    return counted.groupby(["protocol", "method", "metric"], sort=False)[list(columns)].sum().reset_index()


def mcnemar(results: Results, baseline: str) -> pd.DataFrame:
    """Test, in each run, whether a method and the baseline differ in positive predictions for the unprivileged."""
    rows: list[dict[str, Any]] = []
    for pairing in pairings(only_binary(results, "mcnemar"), baseline):
        if not pairing.pairs:
            rows.append(pairing.names | {"note": pairing.note})
        for run, base in pairing.pairs:
            ours, theirs = results.outcome(run.cell), results.outcome(base.cell)
            row = pairing.names | {"seed": run.seed, "fold": run.fold}
            if ours.attribute not in ours.privileged:
                rows.append(row | {"note": "no privileged group is declared"})
                continue
            deprived = np.asarray(ours.groups != ours.privileged[ours.attribute])
            neither, lost, gained, both = np.bincount(2 * ours.y_pred[deprived] + theirs.y_pred[deprived], minlength=4)
            table = {"both": both, "method_only": gained, "baseline_only": lost, "neither": neither}
            if ours.units is not None and len(np.unique(ours.units)) < len(ours.units):
                rows.append(row | table | {"note": "no p-value: people appear many times, and the test counts rows"})
                continue
            rows.append(row | table | mcnemar_test(int(gained), int(lost)) | {"note": pairing.note})
    return pd.DataFrame(rows)


def mcnemar_test(gained: int, lost: int) -> dict[str, float]:
    """Run McNemar's test with the continuity correction, as R computes it. It is exact where few rows disagree."""
    disagree = gained + lost
    statistic = max(abs(gained - lost) - 1, 0) ** 2 / disagree if disagree else 0.0
    p_value = chdtrc(1, statistic) if disagree >= EXACT_BELOW else min(1, 2 * bdtr(min(gained, lost), disagree, 0.5))
    return {"chi_squared": statistic, "p_value": float(p_value)}


def correlations(results: Results) -> pd.DataFrame:
    """Compute Pearson's r between being privileged, the prediction and the label, as the mean over runs."""
    names = results.cells.set_index("cell")[["dataset", "protocol", "method"]].to_dict("index")
    rows = []
    for (cell, attribute), counts in counts_by_cell(only_binary(results, "correlations")).items():
        table = counts.sides().table[::-1]  # the rest, then the privileged
        of_groups = {"group_prediction": table.sum(axis=1), "group_label": table.sum(axis=2)}
        found = {name: math.nan if counts.privileged is None else _phi(pairs) for name, pairs in of_groups.items()}
        rows.append(names[cell] | {"attribute": attribute, **found, "prediction_label": _phi(counts.confusion)})
    keys = ["dataset", "protocol", "method", "attribute"]
    return pd.DataFrame(rows).groupby(keys, sort=False).mean().reset_index() if rows else pd.DataFrame(columns=keys)


def _phi(table: Any) -> float:
    margins = math.prod(table.sum(axis=0)) * math.prod(table.sum(axis=1))
    return float(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / math.sqrt(margins) if margins else math.nan
