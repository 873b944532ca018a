"""The state of a run in progress."""

import json
from dataclasses import dataclass, field
from typing import Any

from fairbench.cache.code import Code, harness_digest
from fairbench.core.notes.base import Note
from fairbench.execution.messages import MessageFilter
from fairbench.execution.steps import FrozenDataset
from fairbench.execution.tasks import Assessed
from fairbench.methods.outside import Private
from fairbench.methods.sharing import Sharing
from fairbench.methods.specs import Spec, contents, definition
from fairbench.results.format import CellRow
from fairbench.results.identity import Provenance, cell_name, digest
from fairbench.results.storing import to_json
from fairbench.scoring.cell import Scored
from fairbench.suite.cell import Cell
from fairbench.suite.metrics_by_target import with_fitting_metrics
from fairbench.suite.plan import Plan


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
