"""Results on a track, as the benchmark keeps them: one row of counts and hashes for each cell, and no test row."""

import json
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.core.notes.cells import NotRun
from fairbench.core.notes.storage import notes_in
from fairbench.core.registry import DISTRIBUTION
from fairbench.core.status import Status
from fairbench.counts import Array, Counts
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.standard.editions import Track, tracks

SIDES = ("privileged", "the rest")
COUNTS = [f"{side}_{outcome}" for side in ("privileged", "rest") for outcome in ("tn", "fp", "fn", "tp")]
RUN = ["task", "seed", "fold"]
_COLUMNS = ["method", "sweep", "grid", *RUN, "status", "message", "notes", "definition", "data", "split", "answers"]


def cells_on(track: Track, results: Results) -> pd.DataFrame:
    cells = results.cells
    return cells[(cells.edition == track.edition) & (cells.track == track.name)]


def tracks_of(results: Results) -> list[Track]:
    return [track for track in tracks().values() if len(cells_on(track, results))]


def runs_of(track: Track, results: Results) -> pd.DataFrame:
    return as_runs(cells_on(track, results), results)


def as_runs(cells: pd.DataFrame, results: Results) -> pd.DataFrame:
    """Build one row for each cell, except those whose data could not be loaded or that were never started."""
    counts, rows = counts_by_cell(results.groups), []
    first_attributes = results.groups.groupby("cell").attribute.first()
    for cell in cells[cells.data.notna()].astype(object).to_dict("records"):
        row = cell | {"task": cell["dataset"], "reads_group": cell["reads_group_checked"]}
        if cell["status"] == Status.OK:
            table = counts[cell["cell"], first_attributes[cell["cell"]]].sides().table
            row |= dict(zip(COUNTS, table.ravel(), strict=False))
            row |= {"message": None, "notes": None, "kept": _kept(results, cell)}
        if not notes_in(cell["notes"], NotRun):
            rows.append(row)
    return pd.DataFrame(rows, columns=[*_COLUMNS, "reads_group", "kept", *COUNTS, "fifths"]).astype({"status": str})


def _kept(results: Results, cell: dict[str, Any]) -> int:
    everything = results.record["datasets"][cell["dataset"]]["columns"]
    return len(json.loads(cell["selected"])) if isinstance(cell["selected"], str) else int(everything)


def as_counts(tables: Any) -> Counts:
    """Build `Counts` from the `COUNTS` columns of some runs, or from the counts in each fifth of a stream."""
    return Counts(np.asarray(tables, float).reshape(-1, 2, 2, 2), SIDES, privileged=0)


def margins(runs: pd.DataFrame) -> Array:
    """Count each run's rows by group and true label, which no method can change."""
    return np.asarray(as_counts(runs[COUNTS]).table.sum(axis=-1).reshape(-1, 4))


def require_frozen(track: Track, runs: pd.DataFrame) -> None:
    """Refuse runs on other rows or folds, and a label that stands for several settings."""
    for run, margin in zip(runs.itertuples(), margins(runs).tolist(), strict=True):
        where = f"{run.method} on {run.task}"
        if run.task not in track.frozen:
            raise InputError(f"{run.task!r} is no task of {track}; its tasks are {listing(track.tasks())}")
        if run.data != track.frozen[run.task]["hash"]:
            raise InputError(f"{where} ran on other rows than those of {track}")
        frozen = track.facts(run.task)["runs"].get(f"{run.seed}/{run.fold}")
        if frozen is None or (run.status == Status.OK and run.split != frozen["hash"]):
            raise InputError(f"{where} ran on other folds than those of {track}: seed {run.seed}, fold {run.fold}")
        if run.status == Status.OK and margin != frozen["rows"]:
            raise InputError(f"the counts of {where} do not add up to the rows of seed {run.seed}, fold {run.fold}")
    for method, own in runs.groupby("method"):
        if own.definition.nunique() > 1 or own.duplicated(RUN).any():
            raise InputError(f"{method} has several settings; an entry has the same ones on every task")
        parts, learner = json.loads(own.definition.iloc[0]), track.rules.get("learner")
        if learner and (parts["learner"] != {"use": f"{DISTRIBUTION}/{learner}"} or "mitigation" in parts):
            raise InputError(f"{method} does not end in plain {learner}, as {track} asks")


def reference_runs(track: Track, gap: str) -> pd.DataFrame:
    """Read the runs that are shipped with fairbench, for the leaderboard of one gap."""
    runs = pd.read_parquet(track.folder / "reference.parquet")
    return runs[(runs.track == track.name) & (runs.table.isna() | (runs.table == gap))]
