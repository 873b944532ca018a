"""Giving each cell the metrics that suit its target, whose kind is known only once the dataset has been loaded."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from fairbench.core import defaults
from fairbench.core.errors import InputError, listing
from fairbench.data.targets import kinds_in_words
from fairbench.suite.cell import Cell
from fairbench.suite.plan import Plan


def with_fitting_metrics(plan: Plan, kinds: Mapping[str, str]) -> Plan:
    """Return the plan with the right default metrics, and without those that cannot score a cell's target.

    kinds: each loaded dataset's kind of target, by its label.
    """
    is_all_binary = set(kinds.values()) <= {"binary"}
    if is_all_binary and all(declared.takes("binary") for _, declared in plan.metrics.values()):
        return plan
    known, usual = dict(plan.metrics), cache(plan.usual_metrics)

    def fitted(cell: Cell) -> Cell:
        if (kind := kinds.get(cell.dataset.label)) is None:
            return cell
        labels = [spec.label for spec in cell.metrics]
        if cell.has_usual_metrics:
            known.update(usual(kind) | known)
            labels = list(dict.fromkeys([*usual(kind), *labels]))
        metrics = tuple(known[label][0] for label in labels if known[label][1].takes(kind))
        if cell.metrics and not any(known[spec.label][1].depends_on_rows for spec in metrics):
            _refuse_if_all_are_lost(cell, kind, [label for label in labels if not known[label][1].takes(kind)])
        return replace(cell, metrics=metrics)

    cells = list(map(fitted, plan.cells))
    used = dict.fromkeys(spec.label for cell in cells for spec in cell.metrics)
    named = dict.fromkeys(spec.label for cell in plan.cells if not cell.has_usual_metrics for spec in cell.metrics)
    for label in named.keys() - used:
        takes = kinds_in_words(known[label][1].targets)
        warnings.warn(f"the metric {label} is left out: it takes {takes} as its target", stacklevel=1)
    return replace(plan, cells=cells, metrics={label: known[label] for label in used})


def _refuse_if_all_are_lost(cell: Cell, kind: str, lost: list[str]) -> None:
    if lost:
        raise InputError(
            f'{cell.dataset.label} has target_kind = "{kind}", which {listing(lost)} cannot score; '
            f"leave out `metrics`, or name some such as {listing(defaults.SUITE_METRICS[kind][:3])}"
        )
