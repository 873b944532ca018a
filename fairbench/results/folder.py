"""A results folder's tables and record, in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairbench.core.errors import InputError, unknown
from fairbench.core.status import FAILURES, Status
from fairbench.data.targets import Target, target_class
from fairbench.metrics.declaration import Declaration
from fairbench.metrics.outcome import Outcome
from fairbench.results.format import as_frame
from fairbench.results.layout import newest
from fairbench.results.outcomes import DamagedOutcome, read_outcome


@dataclass(frozen=True, repr=False)
class Results:
    """A results folder, read into memory. `fairbench.Results` describes its fields."""

    folder: Path
    leaderboard: pd.DataFrame
    scores: pd.DataFrame
    cells: pd.DataFrame
    groups: pd.DataFrame
    curves: pd.DataFrame
    record: dict[str, Any]
    suite: Any = field(default=None, compare=False)
    counts: pd.DataFrame = field(default_factory=lambda: as_frame("counts", []))
    local_suites: list[dict[str, Any]] = field(default_factory=list, compare=False)

    def __repr__(self) -> str:
        statuses = ", ".join(f"{count:,} {status}" for status, count in self.cells.status.value_counts().items())
        return f"<Results in {self.folder}: {statuses}>"

    @property
    def failed(self) -> bool:
        """Whether any cell, or any metric on one, failed."""
        return bool(self.cells.status.isin(FAILURES).any() or self.scores.failed.any())

    @cached_property
    def metrics(self) -> dict[str, Declaration]:
        return {name: Declaration(**declared) for name, declared in self.record["metrics"].items()}

    def target_of(self, dataset: str) -> Target:
        """Return a dataset's kind of target, with its classes. One that could not be loaded counts as binary."""
        described = self.record["datasets"].get(dataset, {})
        return target_class(described.get("target_kind", "binary"))(tuple(described.get("classes", ())))

    def path_of(self, name: str) -> Path:
        """Return the path of a file that the `outcome` or `log` column names."""
        return newest(self.folder, name)

    def outcome(self, cell: str) -> Outcome:
        """Read a finished cell's stored predictions."""
        finished = self.cells[self.cells.status == Status.OK]
        stored = finished.outcome[finished.cell == cell]
        if stored.empty:
            raise InputError(unknown("finished cell", cell, finished.cell))
        return self.outcome_in(stored.iloc[0])

    def outcome_in(self, name: str) -> Outcome:
        """Read the file that the `outcome` column names."""
        try:
            return read_outcome(self.path_of(name))
        except DamagedOutcome as error:
            raise InputError(f"{self.folder / name} is missing or damaged; run the suite again") from error
