"""From each cell's scores to one row for each dataset, protocol, method, attribute and metric."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis import eligibility
from fairbench.analysis.ranks import ranks_within_contests
from fairbench.analysis.runs import Design, distinct, share_of_spread, stacked, surest_gap
from fairbench.analysis.transfer import beside_home
from fairbench.core.notes.base import Note
from fairbench.core.notes.figures import KeptWaiting, NoInterval, TimedOnOtherMachines, UndefinedInRuns
from fairbench.core.notes.storage import as_text, notes_in
from fairbench.counts import Array, Counts
from fairbench.metrics.declaring import Declaration
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.results.group_counts import counts_by_cell
from fairbench.results.layout import CELL_TABLES
from fairbench.scoring import jackknife
from fairbench.scoring.intervals import OWN_LIMITS
from fairbench.scoring.rates import chance_gap, small_groups, worst_of_rest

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
            row |= _summary(counted, own, tables if declared.compares_rates else None, declared)
            if tables:
                row |= _what_chance_gives(counted, own, tables, declared.on(tables))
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


def _summary(scores: list[Any], runs: list[Any], tables: Counts | None, declared: Declaration) -> dict[str, Any]:
    values = np.array([score.value for score in scores])
    declared = declared.on(tables) if tables else declared
    row: dict[str, Any] = {"mean": float(values.mean())}
    if len(values) > 1:
        row |= {"std": float(values.std(ddof=1))} | _interval(values, scores, runs, tables, declared)
    elif not pd.isna(scores[0].interval):
        row |= {"ci_low": scores[0].ci_low, "ci_high": scores[0].ci_high, "interval": scores[0].interval}
    if declared.ideal is not None:
        row |= _distances(values, row.get("ci_low", math.nan), row.get("ci_high", math.nan), declared)
        if tables and tables.singled_out and "ci_low" in row and len(values) > 1:
            row |= _limits_of_widest_gap(values, scores, runs, tables, declared)
    if not math.isnan(square := np.array([score.square for score in scores], float).mean()):
        row["mean"] = math.sqrt(max(square, 0))
        row["distance"] = None if declared.ideal is None else float(declared.distance(row["mean"]))
    return row


def _what_chance_gives(scores: list[Any], runs: list[Any], tables: Counts, declared: Declaration) -> dict[str, Any]:
    """Find the gap that chance alone would give over these runs.

    Also find the groups that are too small to judge, and any whose low rate is hidden by pooling it with the rest.
    """
    typical, share = tables.holding(tables.table.mean(axis=0)), share_of_spread(runs)
    row: dict[str, Any] = {"small_groups": small_groups(typical, declared.among or (None,))}
    if declared.compares_rates:
        row["worst_of_rest"] = worst_of_rest(typical, declared.among)
        row["chance_gap"] = None if declared.is_ratio else chance_gap(typical, declared, share)
    else:
        usual, limit = np.array([[score.usual_chance, score.chance_gap] for score in scores], float).mean(axis=0)
        row["chance_gap"] = usual + share * (limit - usual)
    return row


def _interval(
    values: Array, scores: list[Any], runs: list[Any], tables: Counts | None, declared: Declaration
) -> dict[str, Any]:
    design, mean = Design.of(runs, declared.depends_on_rows), float(values.mean())
    margins = _margins_of_one_test_set(scores, design)
    if design.share_rows and np.isnan(margins).any():
        return {"note": NoInterval()}
    below, above = design.margin(values, margins).tolist()
    low, high, has_privileged = mean - below, mean + above, tables is None or tables.privileged is not None
    if tables and tables.singled_out and declared.gap != "absolute":
        if _surest(tables, declared, design) == 0:
            parity = declared.ideal or 0.0
            low, high = min(low, parity), max(high, parity)
    elif tables and (declared.gap == "absolute" or not has_privileged):
        surest = _surest(tables, declared, design)
        if not declared.is_ratio:
            low = min(surest, mean)
        elif surest == 0:
            high = 1.0
    is_biased = scores[0].interval == OWN_LIMITS
    if is_biased:
        low, high = np.fmin(low, mean - margins[0]), np.fmax(high, mean + margins[1])
    low, high = declared.within_range(low, high, has_privileged)
    return {"ci_low": low, "ci_high": high, "interval": OWN_LIMITS if is_biased else design.name}


def _surest(tables: Counts, declared: Declaration, design: Design) -> float:
    parts = [(label,) for label in declared.among] if declared.averaged else [declared.among]
    return float(np.mean([surest_gap(tables, among, design) for among in parts]))


def _limits_of_widest_gap(
    values: Array, scores: list[Any], runs: list[Any], tables: Counts, declared: Declaration
) -> dict[str, float]:
    """Compute the interval of the mean distance, for a gap that is the widest of several.

    The signed mean cannot give it, since one run's widest gap may favour the privileged group and another's harm it.
    """
    design, distances = Design.of(runs), declared.distance(values)
    reach = np.mean([declared.distance([score.ci_low, score.ci_high]).max() for score in scores]) - distances.mean()
    margin, surest = float(design.margin(distances, reach)), _surest(tables, declared, design)
    nearest = distances.mean() - margin if declared.is_ratio and surest else surest
    return {
        "distance_low": float(np.clip(nearest, 0, distances.mean())),
        "distance_high": min(distances.mean() + margin, 1),
    }


def _margins_of_one_test_set(scores: list[Any], design: Design) -> Array:
    """Return how far the mean run's interval reaches below and above its value, or NaN if that is not known."""
    margins = np.array([[score.value - score.ci_low, score.ci_high - score.value] for score in scores]).mean(axis=0)
    if design.share_rows and np.isnan(margins).any():
        without_blocks = jackknife.from_texts(score.jackknife for score in scores)
        if without_blocks is not None:
            return np.full(2, jackknife.T_QUANTILE * math.sqrt(jackknife.variance(without_blocks.mean(axis=0))))
    return np.asarray(margins)


def _distances(values: Array, low: float, high: float, declared: Declaration) -> dict[str, float]:
    """Compute the mean distance from the metric's ideal value, with its standard deviation and interval.

    The interval is that of the signed mean, converted to distances and widened if need be to hold the mean distance.
    """
    distances, at_limits = declared.distance(values), declared.distance([low, high])
    distance = float(distances.mean())
    nearest = 0.0 if low <= (declared.ideal or 0.0) <= high else at_limits.min()
    return {
        "distance": distance,
        "distance_std": float(distances.std(ddof=1)) if len(values) > 1 else math.nan,
        "distance_low": float(np.minimum(nearest, distance)),
        "distance_high": float(np.maximum(at_limits.max(), distance)),
    }
