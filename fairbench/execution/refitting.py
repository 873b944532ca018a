"""Fitting one cell of some results again, in this process, to look at its model."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fairbench.adapters.randomness import repeatable
from fairbench.core.errors import InputError, unknown
from fairbench.core.status import Kind, ReadsGroup
from fairbench.data.dataset import Dataset
from fairbench.execution import tasks
from fairbench.methods.sample import Sample
from fairbench.methods.specs import definition
from fairbench.methods.tuning import fit_and_predict
from fairbench.protocols.base import Fit
from fairbench.protocols.batch import in_training_order
from fairbench.protocols.feature_stream import FeatureStream
from fairbench.protocols.prequential import Prequential
from fairbench.results.folder import Results
from fairbench.results.identity import answers_digest, same_definition
from fairbench.suite.cell import Cell
from fairbench.suite.plan import make_plan
from fairbench.suite.source import Source, modules_beside


def refit_cell(results: Results, name: str, suite: Source | None, on_all_rows: bool = False) -> Fit:
    rows = results.cells[results.cells.cell == name]
    if rows.empty:
        raise InputError(unknown("cell", name, results.cells.cell))
    row = rows.iloc[0]
    for source in [suite] if suite else _suites(results):
        with modules_beside(source.folder):
            seeds = None if isinstance(row.edition, str) else [int(row.seed)]  # a benchmark sets its own
            if cell := _matching(make_plan(source, seeds).cells, row, results):
                return _fit(cell, row, on_all_rows)
    raise InputError(
        f"no suite at hand has {row.method} on {row.dataset} with the stored settings; give the suite that ran "
        "as `suite`. One that holds live objects is not stored with its results"
    )


def _suites(results: Results) -> Iterator[Source]:
    if results.suite is not None:
        yield results.suite
    for stored in results.local_suites or results.record["suites"]:
        yield Source.from_stored(stored, results.folder)


def _matching(cells: list[Cell], row: Any, results: Results) -> Cell | None:
    """Find the planned cell behind a stored row.

    Methods are matched by definition, since `merge` may change a label.
    """
    place, stored = (row.dataset, row.protocol, row.seed, row.fold), json.loads(row.definition)
    there = (cell for cell in cells if (cell.dataset.label, cell.protocol_label, cell.seed, cell.fold) == place)
    same = [cell for cell in there if same_definition(definition(cell.method), stored, results.record["defaults"])]
    return min(
        same, key=lambda cell: (definition(cell.method) != stored, cell.method.label != row.method), default=None
    )


def _fit(cell: Cell, row: Any, on_all_rows: bool) -> Fit:
    dataset = tasks.make_dataset(cell.dataset, cell.data_seed)
    if row.data == dataset.fingerprint != dataset.stored_hash:  # it ran with the other groups pooled
        dataset = dataset.replacing(others="pooled")
    if isinstance(row.data, str) and dataset.stored_hash != row.data:
        raise InputError(f"the dataset {row.dataset} has changed since this cell ran")
    tasks.prepare(cell.method, kind=dataset.target_kind)
    with repeatable(cell.seed), threadpool_limits(1):
        fit = (
            _on_all_rows(cell, dataset)
            if on_all_rows
            else cell.protocol.fit(cell.method, dataset, cell.seed, cell.fold)
        )
    if not on_all_rows and isinstance(row.answers, str) and answers_digest(fit.outcome.y_pred) != row.answers:
        warnings.warn("these predictions are not the stored ones: the code has changed, or is unseeded", stacklevel=4)
    if fit.model is not None:
        fit.model.take_new_rows_of(dataset, is_blind=row.reads_group == ReadsGroup.NO)
    return fit


def _on_all_rows(cell: Cell, dataset: Dataset) -> Fit:
    """Fit on every row, with no noise added. No row is left to test, so the outcome holds none."""
    if cell.protocol.kind is Kind.ROW_STREAM:
        fit = Prequential(getattr(cell.protocol, "shuffle", None)).fit(cell.method, dataset, cell.seed, 0)
    else:
        if getattr(cell.protocol, "by", None) in ("random", "domain"):
            dataset = dataset.replacing(ordered=False)
        train = Sample(dataset, in_training_order(dataset, np.arange(len(dataset)), cell.seed, 0))
        some = train.subset(slice(2))  # a method is fitted and asked in one step
        columns = dataset.columns
        if isinstance(cell.protocol, FeatureStream):
            columns = next(cell.protocol.arrivals(columns, cell.seed))
        fitted = fit_and_predict(cell.method, train, some, columns, cell.seed)
        fit = Fit(fitted.model, train.rows, fitted.outcome(some))
    return replace(fit, outcome=fit.outcome.take(slice(0)))
