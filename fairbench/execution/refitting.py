"""Fitting one cell of some results again, in this process, to look at its model."""

import json
import warnings
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from fairbench.core.errors import InputError, unknown
from fairbench.execution import tasks
from fairbench.methods.specs import definition
from fairbench.protocols.base import Fit, seed_globals
from fairbench.results.folder import Results
from fairbench.results.identity import answers_digest, same_definition
from fairbench.suite.plan import Cell, make_plan
from fairbench.suite.source import Source, modules_beside


def refit_cell(results: Results, name: str, suite: Source | None) -> Fit:
    rows = results.cells[results.cells.cell == name]
    if rows.empty:
        raise InputError(unknown("cell", name, results.cells.cell))
    row = rows.iloc[0]
    for source in [suite] if suite else _suites(results):
        with modules_beside(source.folder):
            if cell := _matching(make_plan(source, [int(row.seed)]).cells, row, results):
                return _fit(cell, row)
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
    place, stored = (row.dataset, row.protocol, row.fold), json.loads(row.definition)
    there = (cell for cell in cells if (cell.dataset.label, cell.protocol_label, cell.fold) == place)
    same = [cell for cell in there if same_definition(definition(cell.method), stored, results.record["defaults"])]
    return min(
        same, key=lambda cell: (definition(cell.method) != stored, cell.method.label != row.method), default=None
    )


def _fit(cell: Cell, row: Any) -> Fit:
    dataset = tasks.make_dataset(cell.dataset, cell.data_seed)
    if isinstance(row.data, str) and dataset.fingerprint != row.data:
        raise InputError(f"the dataset {row.dataset} has changed since this cell ran")
    tasks.prepare(cell.method)
    seed_globals(cell.seed)
    with threadpool_limits(1):
        fit = cell.protocol.fit(cell.method, dataset, cell.seed, cell.fold)
    if isinstance(row.answers, str) and answers_digest(fit.outcome.y_pred) != row.answers:
        warnings.warn("these predictions are not the stored ones: the code has changed, or is unseeded", stacklevel=4)
    return fit
