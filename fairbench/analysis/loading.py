"""Opening stored results. Those of an earlier format are summarised afresh, by today's statistics."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.analysis.runs import counts_by_cell
from fairbench.core.errors import InputError
from fairbench.core.registry import DISTRIBUTION, Registry, about
from fairbench.metrics.declaring import Declaration
from fairbench.metrics.outcome import Outcome
from fairbench.results.folder import Results, read_folder
from fairbench.results.format import FORMAT
from fairbench.scoring.cell import uncertainty
from fairbench.scoring.intervals import TestSet, interval_of_counts


def load(folder: str | Path) -> Results:
    """Open the results of this release or an earlier one. No third party's code is needed, or run.

    folder: where a run or a merge wrote them.

    >>> fairbench.load("results/example")
    <Results in results/example: 4 ok>
    """
    results = read_folder(folder)
    results = results if "about" in results.record else _with_descriptions(results)
    return results if results.record["format"] == FORMAT else with_leaderboard(_with_uncertainty(results))


def loaded(results: Results | str | Path) -> Results:
    """Results, whether they are given as such or by their folder."""
    return load(results) if isinstance(results, str | PathLike) else results


def _with_descriptions(results: Results) -> Results:
    """The results, with descriptions of their built-in parts and metrics, which format 1 did not record."""
    named = json.dumps([results.record["metric_definitions"], *map(json.loads, results.cells.definition.unique())])
    built_in = [entry for entry in Registry().entries if entry.package == DISTRIBUTION]
    described = {entry.full_name: about(entry.load()) for entry in built_in if f'"{entry.full_name}"' in named}
    return replace(results, record=results.record | {"about": described})


def _with_uncertainty(results: Results) -> Results:
    """The results, with what the built-in metrics' intervals and tests need, which format 1 did not store."""
    metrics = _built_in_metrics(results)
    declared = results.record["metrics"] | {label: asdict(Declaration.of(metric)) for label, metric in metrics.items()}
    counts = counts_by_cell(results.groups, effective=True)
    scores = results.scores.copy()
    wanted = scores[scores.metric.isin(metrics) & scores.value.notna()]
    found: dict[int, dict[str, Any]] = {}
    for (cell, attribute), rows in wanted.groupby(["cell", "attribute"], sort=False):
        outcome = _outcome(results, cell)
        test_set = outcome and TestSet(replace(outcome, attribute=attribute))
        for at, row in zip(rows.index, rows.itertuples(), strict=True):
            metric = metrics[row.metric]
            if test_set:
                found[at] = uncertainty(metric, test_set, shares_rows=True)
            elif hasattr(metric, "of_counts") and pd.isna(row.interval):
                found[at] = interval_of_counts(metric, counts[cell, attribute])._asdict()
    scores.update(pd.DataFrame.from_dict(found, orient="index"))
    return replace(results, scores=scores, record=results.record | {"metrics": declared})


def _built_in_metrics(results: Results) -> dict[str, Any]:
    registry, metrics = Registry(), {}
    for label, definition in results.record["metric_definitions"].items():
        if str(definition["use"]).startswith(f"{DISTRIBUTION}/") and not definition.get("params"):
            with suppress(InputError):
                metrics[label] = registry.find(definition["use"], "metric").load()
    return metrics


def _outcome(results: Results, cell: str) -> Outcome | None:
    try:
        return results.outcome(cell)
    except InputError:  # the tables came alone
        return None
