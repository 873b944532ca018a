"""What a rerun does about the results that are already in its folder."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fairbench.analysis.loading import loaded
from fairbench.core.errors import InputError, listing
from fairbench.core.status import Status
from fairbench.execution.state import CellState
from fairbench.methods.specs import as_written, definition
from fairbench.results.folder import Results
from fairbench.results.identity import same_settings
from fairbench.results.layout import CELL_TABLES
from fairbench.results.reading import stored_record
from fairbench.suite.plan import Plan

log = logging.getLogger("fairbench")


class Earlier:
    """A folder's tables as they were before this run. They are read only if they are needed."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.record = folder, plan, stored_record(folder)
        self.kept: set[str] = set()
        """The cells whose rows stay, since their data cannot be had now."""
        self._results: Results | None = None
        if "merged" in self.record:
            raise InputError(
                f"{folder} holds merged results, which a run would replace; run with another --out, and merge that in"
            )
        if self.record.get("name", plan.name) != plan.name:
            log.warning(
                "%s held the suite %r: its tables will be replaced, its outcomes kept", folder, self.record["name"]
            )

    @property
    def results(self) -> Results | None:
        if self.record and self._results is None:
            try:
                self._results = loaded(self.folder)
            except InputError:  # damaged, and about to be rewritten
                self.record = {}
        return self._results

    def keep(self, states: list[CellState], why: str) -> list[CellState]:
        """Keep those cells of one dataset that finished earlier with the same settings, and return them."""
        spec = states[0].cell.dataset
        if (results := self.results) is None or spec.label not in results.record["datasets"]:
            return []
        if results.record["datasets"][spec.label].get("entry") != as_written(spec):
            return []
        finished = {row.cell: row for row in results.cells.itertuples() if row.status == Status.OK}
        kept = [
            state
            for state in states
            if (row := finished.get(state.row.cell))
            and row.definition == state.row.definition
            and same_settings(row.settings, state.row.settings, self.plan.protocol_defaults)
        ]
        if kept:
            self.kept |= {state.row.cell for state in kept}
            note = f"{spec.label} cannot be had now, so its cells of {results.record['written']} are kept as they were"
            warnings.warn(f"{note}: {why}", stacklevel=1)
        return kept

    def with_kept_cells(self, results: Results) -> Results:
        """Add the kept cells' earlier rows to this run's tables. A metric that is new has no values for them."""
        if not self.kept or (earlier := self.results) is None:
            return results
        defined = earlier.record["metric_definitions"]
        metrics = [label for label, (spec, _) in self.plan.metrics.items() if defined.get(label) == definition(spec)]
        position = {cell: at for at, cell in enumerate(results.cells.cell)}
        tables = {}
        for name in CELL_TABLES:
            new, old = getattr(results, name), getattr(earlier, name)
            old = old[old.cell.isin(self.kept) & (old.metric.isin(metrics) if "metric" in old else True)]
            parts = [part for part in (new[~new.cell.isin(self.kept)], old[new.columns]) if len(part)] or [new]
            tables[name] = pd.concat(parts).sort_values(
                "cell", key=lambda c: c.map(position), kind="stable", ignore_index=True
            )
        record = dict(results.record)
        record["datasets"] = {
            label: found
            for label in tables["cells"].dataset.unique()
            if (found := record["datasets"].get(label) or earlier.record["datasets"].get(label))
        }
        record |= {key: earlier.record[key] | record[key] for key in ("code", "versions", "metric_code")}
        record["about"] = earlier.record["about"] | record["about"]
        return replace(results, record=record, **tables)

    def say_what_left(self, results: Results) -> None:
        """Warn of whatever had values in the earlier tables, and is not in the new ones."""
        if (earlier := self.results) is None:
            return
        gone = earlier.cells[(earlier.cells.status == Status.OK) & ~earlier.cells.cell.isin(results.cells.cell)]
        left = {
            f"the {column}s": sorted(set(gone[column].tolist()) - set(results.cells[column].tolist()))
            for column in ("dataset", "protocol", "method", "seed")
        }
        left["the metrics"] = [label for label in earlier.metrics if label not in results.metrics]
        said = [f"{len(gone):,} finished cells"] if len(gone) else []
        said += [f"{what} {listing(names)}" for what, names in left.items() if names]
        if said:
            log.warning("No longer in the suite, and so in the tables: %s. Their outcomes are kept.", "; ".join(said))
