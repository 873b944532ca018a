"""Levelling down: how far a method closes its gap by giving some group fewer positive predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.narrowing import only_binary
from fairbench.analysis.runs import Design, distinct, runs_by_method, stacked
from fairbench.core.status import Status
from fairbench.counts import Counts
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.scoring.rates import ALPHA, newcombe

RATES = {"true-positive": 1, "granted": None}
COLUMNS = ["dataset", "protocol", "attribute", "method", "reference", "rate", "group", "before", "after"]
COLUMNS += ["fall", "ci_low", "ci_high", "n"]


def levelling_down(results: Results, baseline: str | None) -> pd.DataFrame:
    """Find, for each method and rate, the largest fall in any group's rate, over paired runs.

    The fall is measured from the method's own learner, run with no selector or mitigation.

    A method whose learner did not run alone is set against the `baseline`, if there is one.
    """
    results = only_binary(results)
    counts, rows = counts_by_cell(results, effective=True), []
    attributes = results.groups.groupby(["dataset", "protocol"], sort=False).attribute.unique()
    for names, pairs in _pairs(results.cells[results.cells.status == Status.OK], baseline):
        for attribute in attributes[names["dataset"], names["protocol"]]:
            both = stacked([counts[run.cell, attribute] for pair in pairs for run in pair])
            for rate, label in RATES.items():
                if fall := _largest_fall(both, label, [ours for ours, _ in pairs]):
                    rows.append(names | {"attribute": attribute, "rate": rate, "n": len(pairs)} | fall)
    return pd.DataFrame(rows, columns=COLUMNS)


def _pairs(cells: pd.DataFrame, baseline: str | None) -> Iterator[tuple[dict[str, str], list[tuple[Any, Any]]]]:
    for (dataset, protocol), runs in runs_by_method(cells).items():
        for method, ours in runs.items():
            learner = next(iter(ours.values())).learner
            reference = learner if learner != method and learner in runs else baseline
            if reference in runs and reference != method:
                pairs = [(ours[run], runs[reference][run]) for run in sorted(ours) if run in runs[reference]]
                names = {"dataset": dataset, "protocol": protocol, "method": method, "reference": reference}
                if pairs:
                    yield names, [pairs[at] for at in distinct(pairs)]


def _largest_fall(both: Counts, label: int | None, runs: list[Any]) -> dict[str, Any] | None:
    """Return the largest fall in any group's rate, with its limits; or None if no group has such rows in every run.

    In `both`, the method's runs and the reference's alternate.
    """
    granted, total = both.trials(label)
    judged = np.flatnonzero((total > 0).all(axis=0))
    if not len(judged):
        return None
    rates, rows = granted[:, judged] / total[:, judged], total[:, judged].mean(axis=0)
    after, before = rates[::2], rates[1::2]
    falls = (before - after).mean(axis=0)

    def margin(alpha: float) -> Any:
        # The counts do not say which rows' predictions changed, so the two methods' rates are treated as independent
        # samples. That makes the margin for one test set wider than a paired one would be.
        pairs = np.column_stack([before.mean(axis=0), after.mean(axis=0)]) * rows[:, None]
        lows = [newcombe(pair, np.full(2, size), alpha)[0][0, 1] for pair, size in zip(pairs, rows, strict=True)]
        return Design.of(runs).margin(before - after, falls - lows, alpha) if len(runs) > 1 else falls - lows

    worst = int(falls.argmax())
    found = {"fall": falls[worst], "ci_low": (falls - margin(ALPHA / len(judged))).max()}
    found["ci_high"] = (falls + margin(ALPHA)).max()
    row: dict[str, Any] = {name: float(np.clip(value, 0, 1)) for name, value in found.items()}
    if row["fall"] > 0:
        row |= {"group": both.groups[judged[worst]], "before": before[:, worst].mean(), "after": after[:, worst].mean()}
    return row
