"""Results on a track, as the benchmark keeps them: one row of counts and hashes for each cell, and no test row.

A row's `counts` are flattened from the axes stretch, group, label and prediction. The privileged side is first.
"""

import json
import warnings
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, listing
from fairbench.core.notes.cells import NotRun
from fairbench.core.notes.storage import notes_in
from fairbench.core.registry import DISTRIBUTION
from fairbench.core.status import Status
from fairbench.counts import Array, Counts
from fairbench.metrics.outcome import Outcome
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.results.identity import FILES_READ, array_digest
from fairbench.standard.editions import Track, tracks

RUN = ["task", "seed", "fold"]
STORED = ["entry", "method", *RUN, "status", "message", "definition", "data", "split", "answers", "reads_group"]
STORED += ["kept", "counts"]


def cells_on(track: Track, results: Results) -> pd.DataFrame:
    cells = results.cells
    return cells[(cells.edition == track.edition) & (cells.track == track.name)]


def tracks_of(results: Results) -> list[Track]:
    return [track for track in tracks().values() if len(cells_on(track, results))]


def as_runs(track: Track, cells: pd.DataFrame, results: Results) -> pd.DataFrame:
    """Build one row for each cell, except those whose data could not be loaded or that were never started.

    A cell is `verified` if it was counted from its stored predictions. Without them, the tables are taken on trust.
    """
    tables = counts_by_cell(results)
    first_attributes, rows, edited = results.groups.groupby("cell").attribute.first().to_dict(), [], False
    for cell in cells[cells.data.notna()].astype(object).to_dict("records"):
        row = cell | {"task": cell["dataset"], "reads_group": cell["reads_group_checked"], "verified": True}
        row["entry"] = cell["sweep" if track.most_settings > 1 else "method"]
        if cell["status"] == Status.OK:
            stated = tables.get((cell["cell"], first_attributes.get(cell["cell"])))
            row |= {"message": None, "notes": None, "kept": _kept(results, cell)}
            if isinstance(cell["outcome"], str) and results.path_of(cell["outcome"]).exists():
                outcome = results.outcome_in(cell["outcome"])
                row |= _from_the_outcome(track, outcome)
                edited |= stated is None or not np.array_equal(stated.table, outcome.counts.table)
            else:
                row |= {"counts": _from_the_tables(track, cell, stated), "verified": False}
        if not notes_in(cell["notes"], NotRun):
            rows.append(row)
    if edited:
        warnings.warn(f"the tables in {results.folder} disagree with its outcomes, so the outcomes count", stacklevel=1)
    return pd.DataFrame(rows, columns=[*STORED, "sweep", "notes", "verified", "code"]).astype({"status": str})


def _from_the_outcome(track: Track, outcome: Outcome) -> dict[str, Any]:
    return {
        "counts": outcome.counts_in_stretches(track.stretches).sides().table.astype(np.int32).ravel(),
        "split": array_digest(outcome.rows),
        "reads_group": outcome.protocol_facts.reads_group_checked,
    }


def _from_the_tables(track: Track, cell: dict[str, Any], stated: Counts | None) -> Array:
    if track.stretches > 1:
        return np.ravel(json.loads(cell["fifths"]) if isinstance(cell["fifths"], str) else [])
    return np.ravel([] if stated is None else stated.sides().table)


def _kept(results: Results, cell: dict[str, Any]) -> int:
    everything = results.record["datasets"][cell["dataset"]]["columns"]
    return len(json.loads(cell["selected"])) if isinstance(cell["selected"], str) else int(everything)


def as_counts(track: Track, runs: pd.DataFrame) -> Counts:
    """Stack the counts of some finished runs of one task. The leading axes are the run and the stretch."""
    table = np.stack(runs.counts.to_list()).astype(float).reshape(len(runs), track.stretches, -1, 2, 2)
    return Counts(table, tuple(map(str, range(table.shape[2]))), None if track.compares_all_groups else 0)


def margins(track: Track, counts: Array) -> list[float]:
    """Count one run's rows by group and true label, which no method can change."""
    if len(counts) % (2 * track.stretches) or (counts < 0).any():
        return []
    return list(counts.reshape(track.stretches, len(counts) // (2 * track.stretches), 2).sum(axis=(0, 2)).tolist())


def require_frozen(track: Track, runs: pd.DataFrame) -> None:
    """Refuse runs on other rows or folds, and a label that stands for several settings."""
    for run in runs.itertuples():
        where = f"{run.method} on {run.task}"
        if run.task not in track.frozen:
            raise InputError(f"{run.task!r} is no task of {track}; its tasks are {listing(track.tasks())}")
        if run.data != track.frozen[run.task]["hash"]:
            raise InputError(f"{where} ran on other rows than those of {track}")
        frozen = track.frozen[run.task]["runs"].get(f"{run.seed}/{run.fold}")
        if frozen is None or (run.status == Status.OK and run.split != frozen["hash"]):
            raise InputError(f"{where} ran on other folds than those of {track}: seed {run.seed}, fold {run.fold}")
        if run.status == Status.OK and margins(track, run.counts) != frozen["rows"]:
            raise InputError(f"the counts of {where} do not add up to the rows of seed {run.seed}, fold {run.fold}")
    for method, own in runs.groupby("method"):
        if own.definition.nunique() > 1 or own.entry.nunique() > 1 or own.duplicated(RUN).any():
            raise InputError(f"{method} has several settings; an entry has the same ones on every task")
        parts, learner = json.loads(own.definition.iloc[0]), track.rules.get("learner")
        if learner and (parts["learner"] != {"use": f"{DISTRIBUTION}/{learner}"} or "mitigation" in parts):
            raise InputError(f"{method} does not end in plain {learner}, as {track} asks")


def require_one_version(runs: pd.DataFrame, results: Results) -> None:
    """Refuse an entry whose own code was edited between its tasks or its settings, as a merge could hide."""
    for entry, own in runs[runs.status == Status.OK].groupby("entry"):
        versions = {item for code in own.code.dropna() for item in results.record["code"][code]["sources"].items()}
        names = Counter(name for name, _ in versions if name != FILES_READ)
        if edited := sorted(name for name, n_versions in names.items() if n_versions > 1):
            raise InputError(
                f"the runs of {entry} come from several versions of {listing(edited)}; run them all with one version"
            )


@cache
def reference_runs(track: Track, gap: str) -> pd.DataFrame:
    """Read the runs that are shipped with fairbench, for the leaderboard of one gap."""
    runs = pd.read_parquet(track.results_file)
    return runs[runs.table.isna() | (runs.table == gap)].assign(verified=True, sweep=runs.entry)
