"""Building the results' tables and record from the state of a run."""

import os
import platform
import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairbench.core.parameters import plain_defaults
from fairbench.core.registry import DISTRIBUTION, about
from fairbench.execution.state import RunState
from fairbench.methods.specs import Spec, contents, definition
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT, SCHEMAS, as_frame
from fairbench.results.layout import CELL_NAMES


def results_of(run: RunState, folder: Path) -> Results:
    """Build the results with every table except the leaderboard."""
    cells = as_frame("cells", [vars(state.row) for state in run.cells])
    scores, groups = (_table(run, name, cells) for name in ("scores", "groups"))
    curves, record = _curves(run, cells), _record(run, cells)
    source = run.plan.source
    way_back = {"folder": os.path.relpath(source.folder, folder.resolve())}
    local_suites = [suite | way_back for suite in source.stored(keep_paths=True)]
    return Results(folder, None, scores, cells, groups, curves, record, source, _counts(run, cells), local_suites)


def _record(run: RunState, cells: pd.DataFrame) -> dict[str, Any]:
    plan = run.plan
    of_metrics = {label: [c.provenance for c in codes.values()] for label, codes in run.metric_code.items()}
    every_provenance = run.provenance | {one.name: one for some in of_metrics.values() for one in some}
    python = ".".join(platform.python_version_tuple()[:2])
    parts = _specs([thing for cell in plan.cells for thing in (cell.dataset, cell.method)])
    uses = [*parts, *_specs([spec for spec, _ in plan.metrics.values()])]
    described = {use: about(plan.targets[use]) for use in uses if use in plan.targets}
    return {
        "format": FORMAT,
        "id": uuid.uuid4().hex,
        "name": plan.name,
        "description": plan.description,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {DISTRIBUTION: metadata.version(DISTRIBUTION), "python": python}
        | dict(sorted(run.versions.items())),
        "datasets": {label: run.datasets[label] for label in cells.dataset.unique() if label in run.datasets},
        "metrics": {label: asdict(declaration) for label, (_, declaration) in plan.metrics.items()},
        "metric_definitions": {label: definition(spec) for label, (spec, _) in plan.metrics.items()},
        "metric_code": {label: sorted({one.name for one in some}) for label, some in sorted(of_metrics.items())},
        "code": {name: asdict(every_provenance[name]) for name in sorted(every_provenance)},
        "defaults": {use: plain_defaults(plan.targets.get(use)) for use in uses if isinstance(use, str)}
        | plan.protocol_defaults,
        "about": {use if isinstance(use, str) else use.name: said for use, said in described.items()},
        "suites": [suite | {"seeds": plan.seeds} for suite in plan.source.stored()],
        "published": plan.published,
        "citations": list(dict.fromkeys(said["citation"] for said in described.values() if said["citation"])),
    }


def _specs(things: list[Any]) -> list[Any]:
    """List the distinct `use` values of the specs inside these objects."""
    distinct = list({id(thing): thing for thing in things}.values())
    return list(dict.fromkeys(item.use for item in contents(distinct) if isinstance(item, Spec)))


def _table(run: RunState, name: str, cells: pd.DataFrame) -> pd.DataFrame:
    rows = [getattr(state.scored, name) for state in run.cells]
    own = as_frame(name, [row for some in rows for row in some])
    return own.assign(**_names(cells, [len(some) for some in rows]))


def _counts(run: RunState, cells: pd.DataFrame) -> pd.DataFrame:
    blocks = [block for state in run.cells for block in state.scored.counts]
    if not blocks:
        return as_frame("counts", [])
    columns = _names(cells, [sum(map(len, state.scored.counts)) for state in run.cells])
    columns["attribute"] = np.repeat(np.array([block.attribute for block in blocks], object), list(map(len, blocks)))
    columns |= {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns}
    return as_frame("counts", pd.DataFrame(columns))


def _curves(run: RunState, cells: pd.DataFrame) -> pd.DataFrame:
    curves = [curve for state in run.cells for curve in state.scored.curves]
    if not curves:
        return as_frame("curves", [])
    of_curve = np.repeat(np.arange(len(curves)), [len(curve.steps) for curve in curves])
    columns = _names(cells, [sum(len(curve.steps) for curve in state.scored.curves) for state in run.cells])
    for name in ("attribute", "metric", "scope"):
        columns[name] = pa.array([getattr(curve, name) for curve in curves]).take(of_curve).to_pandas()
    columns["step"] = np.concatenate([curve.steps for curve in curves]).astype(np.int64)
    columns["value"] = np.concatenate([curve.values for curve in curves]).astype(float)
    return pd.DataFrame(columns)[SCHEMAS["curves"].names]


def _names(cells: pd.DataFrame, repeats: list[int]) -> dict[str, Any]:
    """Return the columns that identify a cell, with each cell's row repeated as often as `repeats` says."""
    names = cells[["cell", *CELL_NAMES]]
    return dict(names.take(np.repeat(np.arange(len(cells)), repeats)).reset_index(drop=True).items())
