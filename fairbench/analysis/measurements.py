"""Gathering the scores from which frontiers are drawn: each method's accuracy and gap, on the same runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairbench.analysis.constant_answers import ConstantAnswer, performance_of
from fairbench.analysis.eligibility import cells_to_compare
from fairbench.analysis.mixing import can_be_mixed
from fairbench.analysis.runs import Design, distinct
from fairbench.core import defaults
from fairbench.core.status import Status
from fairbench.counts import Array
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST
from fairbench.scoring import jackknife
from fairbench.scoring.jackknife import BLOCKS


@dataclass(frozen=True)
class Measurements:
    """Every method's accuracy and gap, on the same runs of one dataset and protocol, for one attribute and gap metric.

    The arrays start with the axes `[run, 1 + block]`, as in `Estimate`.
    """

    dataset: str
    protocol: str
    attribute: str
    metric: str
    performance: str
    """The metric that stands as the accuracy. For a number, that is R²."""
    can_mix: bool
    is_ratio: bool
    design: Design | None
    constant: Array
    """The accuracy of the best constant answer."""
    methods: dict[str, Array]
    """The accuracy and the gap, along a last axis. A method that lacks any of the runs is left out."""

    @property
    def constant_accuracy(self) -> float:
        return float(self.constant[:, 0].mean())

    def mean_of(self, method: str) -> tuple[float, float]:
        """Return a method's mean accuracy and gap."""
        accuracy, gap = self.methods[method][:, 0].mean(axis=0).tolist()
        return accuracy, gap


def measurements(results: Results, metric: str) -> Iterator[Measurements]:
    """Gather the scores that frontiers are made of, for each dataset, protocol and attribute."""
    cells = results.cells[cells_to_compare(results.cells) & (results.cells.status == Status.OK)]
    runs = {run.cell: run for run in cells.astype(object).itertuples(index=False)}
    scores = results.scores[results.scores.cell.isin(cells.cell)].dropna(subset="value")
    scores = scores[scores.metric.isin([*defaults.PERFORMANCE_OF.values(), metric])]
    declared, constants = results.metrics[metric], ConstantAnswer(results)
    for (dataset, protocol, attribute), rows in scores.groupby(CONTEST, sort=False):
        performance = performance_of(results, dataset)
        values = {(row.cell, row.metric): _with_blocks(row.value, row.jackknife) for row in rows.itertuples()}
        scored = [runs[cell] for cell, name in values if name == metric and (cell, performance) in values]
        if not (by_method := _on_the_same_runs(scored)):
            continue
        methods = {}
        for method, own in by_method.items():
            accuracies, gaps = ([values[run.cell, name] for run in own] for name in (performance, metric))
            methods[method] = np.stack([accuracies, declared.distance(gaps)], axis=-1)
        first = next(iter(by_method.values()))
        constant = constants.by_run(first)
        design = Design.of(first) if len(first) > 1 else Design.of_one(first[0])
        kind = performance, can_be_mixed(declared), declared.is_ratio
        yield Measurements(dataset, protocol, attribute, metric, *kind, design, constant, methods)


def _with_blocks(value: float, text: object) -> Array:
    without_blocks = jackknife.from_texts([text])
    return np.append(value, np.full(BLOCKS, np.nan) if without_blocks is None else without_blocks)


def _on_the_same_runs(scored: list[Any]) -> dict[str, list[Any]]:
    """Group rows of the cells table by method. Keep the methods that have every run, and each distinct run once."""
    by_method: dict[str, dict[tuple[int, int], Any]] = {}
    for run in scored:
        by_method.setdefault(run.method, {})[run.seed, run.fold] = run
    every = max([[], *(sorted(own) for own in by_method.values())], key=len)
    whole = {method: [own[key] for key in every] for method, own in by_method.items() if own.keys() >= {*every}}
    kept = distinct(list(zip(*whole.values(), strict=True)))
    return {method: [own[at] for at in kept] for method, own in whole.items()}
