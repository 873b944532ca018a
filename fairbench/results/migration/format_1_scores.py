"""What format 1 did not store about its scores, worked out from its outcomes where the folder has those."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from fairbench.core.errors import InputError
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.core.status import Status
from fairbench.metrics.declaration import Declaration
from fairbench.metrics.outcome import Outcome
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.results.group_counts import counts_by_cell
from fairbench.results.identity import answers_digest
from fairbench.scoring.cell import uncertainty
from fairbench.scoring.intervals import TestSet, interval_of_counts


def with_uncertainty(results: Results) -> Results:
    """Add what the built-in metrics' intervals and tests need, and each cell's hash of its predicted labels."""
    metrics = _built_in_metrics(results)
    declared = results.record["metrics"] | {label: asdict(Declaration.of(metric)) for label, metric in metrics.items()}
    counts = counts_by_cell(results, effective=True)
    scores = results.scores.astype({"jackknife": object})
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
    stored = ((cell, _outcome(results, cell)) for cell in results.cells.cell[results.cells.status == Status.OK])
    answers = {cell: answers_digest(outcome.y_pred) for cell, outcome in stored if outcome}
    cells = as_frame("cells", results.cells.assign(answers=[answers.get(cell) for cell in results.cells.cell]))
    return replace(results, cells=cells, scores=scores, record=results.record | {"metrics": declared})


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
    except InputError:  # the folder was shared without its outcome files
        return None
