"""The state of a run in progress, and the results tables that are built from it."""

import json
import os
import platform
import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairbench.cache.code import Code, harness_digest
from fairbench.core.notes.base import Note
from fairbench.core.parameters import plain_defaults
from fairbench.core.registry import DISTRIBUTION, about
from fairbench.execution.messages import MessageFilter
from fairbench.execution.steps import FrozenDataset
from fairbench.execution.tasks import Assessed
from fairbench.methods.outside import Private
from fairbench.methods.sharing import Sharing
from fairbench.methods.specs import Spec, contents, definition
from fairbench.results.folder import Results
from fairbench.results.format import FORMAT, SCHEMAS, CellRow, as_frame, to_json
from fairbench.results.identity import Provenance, cell_name, digest
from fairbench.scoring.cell import Scored
from fairbench.suite.metrics_by_target import with_fitting_metrics
from fairbench.suite.plan import Cell, Plan


@dataclass(slots=True)
class CellState:
    """One cell of a run, with its row of the cells table."""

    cell: Cell
    row: CellRow
    method_digest: str
    messages: MessageFilter
    dataset: FrozenDataset | None = None
    key: str = ""
    """A digest of all that is known to shape the outcome before it runs. It holds no label."""
    scored: Scored = field(default_factory=Scored)
    doubts: tuple[Note, ...] = ()
    """Why a later run cannot trust its outcome."""
    sharing: Sharing | None = None

    def give_data(self, fingerprint: str, dataset: FrozenDataset) -> None:
        self.dataset, self.row.data = dataset, fingerprint
        self.key = digest(fingerprint, self.row.settings, self.row.seed, self.row.fold, self.method_digest)

    @property
    def log(self) -> str:
        return f"logs/{self.row.cell}.txt"


class RunState:
    """Every cell of a run, and what its record will say."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.harness = plan, harness_digest()
        self.datasets: dict[str, dict[str, Any]] = {}
        self.provenance: dict[str, Provenance] = {}
        self.versions: dict[str, str] = {}
        self.metric_code: dict[str, dict[str, Code]] = {}
        described: dict[int, tuple[dict[str, Any], str]] = {}
        self.cells: list[CellState] = []
        datasets, redactor = {cell.dataset.label: cell.dataset for cell in plan.cells}, plan.source.stand_ins.redactor
        messages = {label: MessageFilter.for_dataset(spec, redactor) for label, spec in datasets.items()}
        for cell in plan.cells:
            if id(cell.method) not in described:
                described[id(cell.method)] = self._describe(cell)
            columns, method_digest = described[id(cell.method)]
            kind, settings = cell.protocol.kind, json.dumps(cell.protocol.settings)
            row = CellRow(cell=cell_name(cell.names), kind=kind, settings=settings, **cell.names, **columns)
            if cell.track:
                row.edition, row.track = cell.track.edition, cell.track.name
            self.cells.append(CellState(cell, row, method_digest, messages[cell.dataset.label]))

    def _describe(self, cell: Cell) -> tuple[dict[str, Any], str]:
        method = cell.method
        columns: dict[str, Any] = {kind: spec.label for kind, spec in method.parts.items()}
        columns["definition"] = json.dumps(definition(method), ensure_ascii=False)
        columns |= {"sweep": method.sweep, "grid": to_json(method.grid) if method.grid else None, "swept": method.swept}
        targets = [definition(item.target) for item in contents(method) if isinstance(item, Spec)]
        private = [item.digest for item in contents(method) if isinstance(item, Private)]
        return columns, digest(columns["definition"], targets, private, self.harness)

    def settle_metrics(self) -> Plan:
        """Give the cells the metrics that suit their loaded datasets, and return the plan as it now stands."""
        kinds = {label: described.get("target_kind", "binary") for label, described in self.datasets.items()}
        self.plan = with_fitting_metrics(self.plan, kinds)
        for state, cell in zip(self.cells, self.plan.cells, strict=True):
            state.cell = cell
        return self.plan

    def note(self, assessed: Assessed) -> None:
        """Remember the code behind a cell's outcome and scores."""
        self.provenance[assessed.provenance.name] = assessed.provenance
        self.versions |= assessed.versions
        for label, code in assessed.metric_code.items():
            self.metric_code.setdefault(label, {})[code.name] = code

    def results(self, folder: Path) -> Results:
        """Build the results with every table except the leaderboard."""
        cells = as_frame("cells", [vars(state.row) for state in self.cells])
        scores, groups = (self._table(name, cells) for name in ("scores", "groups"))
        curves, record = self._curves(cells), self._record(cells)
        source = self.plan.source
        way_back = {"folder": os.path.relpath(source.folder, folder.resolve())}
        local_suites = [suite | way_back for suite in source.stored(keep_paths=True)]
        return Results(folder, None, scores, cells, groups, curves, record, source, self._counts(cells), local_suites)

    def _record(self, cells: pd.DataFrame) -> dict[str, Any]:
        plan = self.plan
        of_metrics = {label: [c.provenance for c in codes.values()] for label, codes in self.metric_code.items()}
        every_provenance = self.provenance | {one.name: one for some in of_metrics.values() for one in some}
        python = ".".join(platform.python_version_tuple()[:2])
        parts = self._specs([thing for cell in plan.cells for thing in (cell.dataset, cell.method)])
        uses = [*parts, *self._specs([spec for spec, _ in plan.metrics.values()])]
        described = {use: about(plan.targets[use]) for use in uses if use in plan.targets}
        return {
            "format": FORMAT,
            "id": uuid.uuid4().hex,
            "name": plan.name,
            "description": plan.description,
            "written": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {DISTRIBUTION: metadata.version(DISTRIBUTION), "python": python}
            | dict(sorted(self.versions.items())),
            "datasets": {label: self.datasets[label] for label in cells.dataset.unique() if label in self.datasets},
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

    @staticmethod
    def _specs(things: list[Any]) -> list[Any]:
        """List the distinct `use` values of the specs inside these objects."""
        distinct = list({id(thing): thing for thing in things}.values())
        return list(dict.fromkeys(item.use for item in contents(distinct) if isinstance(item, Spec)))

    def _table(self, name: str, cells: pd.DataFrame) -> pd.DataFrame:
        rows = [getattr(state.scored, name) for state in self.cells]
        own = as_frame(name, [row for some in rows for row in some])
        return own.assign(**_names(cells, [len(some) for some in rows]))

    def _counts(self, cells: pd.DataFrame) -> pd.DataFrame:
        blocks = [block for state in self.cells for block in state.scored.counts]
        if not blocks:
            return as_frame("counts", [])
        columns = _names(cells, [sum(map(len, state.scored.counts)) for state in self.cells])
        columns["attribute"] = np.repeat(
            np.array([block.attribute for block in blocks], object), list(map(len, blocks))
        )
        columns |= {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns}
        return as_frame("counts", pd.DataFrame(columns))

    def _curves(self, cells: pd.DataFrame) -> pd.DataFrame:
        curves = [curve for state in self.cells for curve in state.scored.curves]
        if not curves:
            return as_frame("curves", [])
        of_curve = np.repeat(np.arange(len(curves)), [len(curve.steps) for curve in curves])
        columns = _names(cells, [sum(len(curve.steps) for curve in state.scored.curves) for state in self.cells])
        for name in ("attribute", "metric", "scope"):
            columns[name] = pa.array([getattr(curve, name) for curve in curves]).take(of_curve).to_pandas()
        columns["step"] = np.concatenate([curve.steps for curve in curves]).astype(np.int64)
        columns["value"] = np.concatenate([curve.values for curve in curves]).astype(float)
        return pd.DataFrame(columns)[SCHEMAS["curves"].names]


def _names(cells: pd.DataFrame, repeats: list[int]) -> dict[str, Any]:
    """Return the columns that identify a cell, with each cell's row repeated as often as `repeats` says."""
    names = cells[["cell", "dataset", "protocol", "method", "seed", "fold"]]
    return dict(names.take(np.repeat(np.arange(len(cells)), repeats)).reset_index(drop=True).items())
