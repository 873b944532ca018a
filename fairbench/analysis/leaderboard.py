"""From each cell's scores to one row for each dataset, protocol, method, attribute and metric."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis import eligibility
from fairbench.analysis.ranks import ranks_within_contests
from fairbench.analysis.run_summary import summary_of_runs, what_chance_gives
from fairbench.analysis.runs import distinct, stacked
from fairbench.analysis.transfer import beside_home
from fairbench.core.notes.base import Note
from fairbench.core.notes.figures import KeptWaiting, TimedOnOtherMachines, UndefinedInRuns
from fairbench.core.notes.storage import as_text, notes_in
from fairbench.counts import Array
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.results.group_counts import counts_by_cell
from fairbench.results.layout import CELL_TABLES

KEYS = ["dataset", "protocol", "method", "attribute", "metric"]
MOST_WAITING, NOTICEABLE_SECONDS = 0.5, 0.1
"""A wall-clock time is not ranked if it exceeds the CPU time both by more than the share `MOST_WAITING` and by more
than `NOTICEABLE_SECONDS` a run."""


def with_leaderboard(results: Results) -> Results:
    """Return the results with their leaderboard built from the other tables.

    Each row sums up all of a method's runs. Ranks go by the runs that the methods share.
    """
    board, shared = _summaries(results), _cut_to_shared_runs(results)
    compared = board if shared is results else _summaries(shared)
    compared = compared.assign(shared_distance=compared.distance.mask(has_unfit_times(compared)))
    compared["shared_distance"] = compared.shared_distance.where(_has_shared_runs(compared, shared.cells))
    places = ranks_within_contests(compared)
    judged = compared.assign(rank=places).set_index(KEYS).reindex(pd.MultiIndex.from_frame(board[KEYS]))
    board["rank"], board["shared_distance"] = judged["rank"].to_numpy(), judged.shared_distance.to_numpy()
    board["complete"] = judged.complete.eq(True).to_numpy()
    return replace(results, leaderboard=as_frame("leaderboard", board))


def on_shared_runs(results: Results) -> Results:
    """Drop the runs that only some methods have. Every side-by-side comparison of methods starts from this."""
    shared = _cut_to_shared_runs(results)
    return results if shared is results else with_leaderboard(shared)


def has_unfit_times(board: pd.DataFrame) -> Array:
    """Tell which rows of a leaderboard hold times that cannot be compared."""
    return np.array(
        [bool(notes_in(text, TimedOnOtherMachines) or notes_in(text, KeptWaiting)) for text in board.notes], bool
    )


def _was_kept_waiting(runs: list[Any]) -> bool:
    """Tell whether wall-clock time was far above CPU time. It is false for earlier formats, which lack CPU time."""
    clock, processor = np.array([(run.seconds, run.cpu_seconds) for run in runs], float).mean(axis=0)
    return bool(clock - processor > max(MOST_WAITING * processor, NOTICEABLE_SECONDS))


def _cut_to_shared_runs(results: Results) -> Results:
    kept = eligibility.cells_to_compare(results.cells)
    if kept.all():
        return results
    tables = {name: getattr(results, name) for name in CELL_TABLES}
    return replace(results, **{name: rows[rows.cell.isin(results.cells.cell[kept])] for name, rows in tables.items()})


def _has_shared_runs(board: pd.DataFrame, cells: pd.DataFrame) -> Any:
    shared = eligibility.shared_runs(cells)
    if not shared:
        return np.ones(len(board), bool)
    sharing = pd.MultiIndex.from_frame(cells[eligibility.is_among(cells, shared)][KEYS[:3]])
    return pd.MultiIndex.from_frame(board[KEYS[:3]]).isin(sharing)


def _summaries(results: Results) -> pd.DataFrame:
    cells, shared = results.cells, eligibility.shared_runs(results.cells)
    facts = ["cell", "kind", "data", "split", "predictions", "n_train", "n_available", "n_test", "constant", "machine"]
    facts += ["seed", "procedure", "shuffled", "seconds", "cpu_seconds"]
    runs = {run.cell: run for run in cells[facts].astype(object).itertuples(index=False)}
    planned = Counter(zip(*(cells[key].tolist() for key in KEYS[:3]), strict=True))
    effective, twins = counts_by_cell(results, effective=True), eligibility.plain_twins(cells)
    by_row, machines, scored_runs = defaultdict(list), defaultdict(set), defaultdict(set)
    for score in results.scores.astype(object).itertuples(index=False):
        contest, run = (score.dataset, score.protocol), (score.seed, score.fold)
        by_row[*contest, score.method, score.attribute, score.metric].append(score)
        machines[contest].add(runs[score.cell].machine)
        if not math.isnan(score.value) and run in shared.get(contest, [run]):
            scored_runs[*contest, score.attribute, score.metric].add(run)
    rows = []
    for key, found in by_row.items():
        declared = results.metrics[key[4]]
        # In a fixed order, so that the sums do not depend on how the suite or a merge was arranged.
        defined = sorted((s for s in found if not math.isnan(s.value)), key=lambda score: (score.seed, score.fold))
        row: dict[str, Any] = dict(zip(KEYS, key, strict=True))
        row["n_missing"], row["same_as"] = planned[key[:3]] - len(defined), twins.get(key[:3])
        row["complete"] = scored_runs[*key[:2], *key[3:]] <= {(score.seed, score.fold) for score in defined}
        row["constant"] = sum(runs[score.cell].constant for score in found) / len(found)
        counted = [defined[at] for at in distinct([[runs[score.cell]] for score in defined])]
        row["n"] = len(counted)
        if counted:
            own = [runs[score.cell] for score in counted]
            tables = stacked([effective[score.cell, score.attribute] for score in counted]) if declared.gap else None
            row |= summary_of_runs(counted, own, tables if declared.compares_rates else None, declared)
            if tables:
                row |= what_chance_gives(counted, own, tables, declared.on(tables))
        if at_home := [score for score in defined if not pd.isna(score.home_value)]:
            row |= beside_home(at_home, row, declared)
        if reason := next((score.note for score in found if math.isnan(score.value)), None):
            row["note"] = UndefinedInRuns(reason, len(found) - len(defined), len(found))
        if declared.timed is True and _was_kept_waiting([runs[score.cell] for score in found]):
            row["note"] = KeptWaiting()
        if declared.timed and len(machines[key[:2]]) > 1:
            row["note"] = TimedOnOtherMachines()
        row["gap_between"] = min(
            (score.gap_between for score in found if isinstance(score.gap_between, str)), default=None
        )
        farthest = Counter(score.gap_to for score in defined if isinstance(score.gap_to, str))
        row["gap_to"] = max(farthest, key=farthest.__getitem__, default=None)
        notes = {column: note for column, note in row.items() if isinstance(note, Note)}
        rows.append(row | {column: str(note) for column, note in notes.items()} | {"notes": as_text(notes.values())})
    return as_frame("leaderboard", rows)
