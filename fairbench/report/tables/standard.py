"""A leaderboard as tables for people to read."""

import json
import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from itertools import combinations
from typing import Any

import numpy as np

from fairbench.core.registry import DISTRIBUTION
from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.standard.board import Board, figures
from fairbench.standard.entrants import Entrant
from fairbench.standard.runs import reference_runs

REPRODUCED_WITHIN = 1
"""How far a task's area may move when an entry is run again."""
FEWEST_TASKS_FOR_INTERVALS = 4
"""With fewer, an interval is either absurdly wide, or narrow by luck."""
ENTERED, FAILED, UNVERIFIED = "•", "†", "?"
_FIGURES = ["area", "difference", "least gap", "TPR fall", "reads group"]
_AREA = "area: 0 for a constant answer, 50 for a good plain learner, and 100 for its accuracy with no gap."
_FAIREST = "least gap: at its fairest setting. TPR fall: the most that any group's true-positive rate falls."
_TERMS = ["reads group: whether changing a person's group changes its answers or scores."]


def answers_of(board: Board) -> list[Table]:
    """Build the tables that were asked for: the ranking, or a comparison for the entries that left tasks out."""
    is_ranking_wanted = not board.partial or any(one.results for one in board.ranked)
    return [*comparisons_of_partial(board), *([leaderboard(board)] if is_ranking_wanted else [])]


def title_of(board: Board) -> str:
    return f"{board.track} · {text.words(board.gap)}" + (" · methods that do not read the group" * board.blind)


def leaderboard(board: Board) -> Table:
    selects, body = "learner" in board.track.rules, []
    for one, row in zip(board.ranked, board.standings.to_dict("records"), strict=False):
        low, high = row["rank_low"], row["rank_high"]
        place = [Entry(str(row["rank"]), row["rank"]), Entry(f"{low}–{high}" if low < high else str(low), low)]
        body.append([name_of(one), *place, *_figures(row, one is board.leader)])
        body[-1] += [_share_kept(board, one)] if selects else []
    headings = ["method", "rank", "range", *_FIGURES, *(["columns kept"] if selects else [])]
    notes = [
        _AREA,
        "range: the middle 95% of its ranks when the tasks are drawn again. ± gives a 95% interval.",
        _FAIREST,
        *_marks(board.ranked, board.tasks),
        *filter(None, [board.track.rules.get("caveat")]),
    ]
    subtitle = f"Means over {text.counted(len(board.tasks), 'task')}. Differences are from {board.leader.label}."
    advice = [*_grids(board), *_reruns(board), *_release(board)]
    return Table(title_of(board), headings, body, notes, subtitle, range(2, len(headings)), _TERMS, advice)


def comparisons_of_partial(board: Board) -> list[Table]:
    by_tasks: dict[frozenset[str], list[Entrant]] = {}
    for one in board.partial:
        by_tasks.setdefault(frozenset(one.tasks), []).append(one)
    return [_on_shared_tasks(board, some) for some in by_tasks.values()]


def _on_shared_tasks(board: Board, partial: list[Entrant]) -> Table:
    """Compare methods that ran the same subset of tasks with the ranked ones. `partial` has the best first."""
    best, tasks = partial[0], list(partial[0].tasks)
    some = sorted([*partial, *board.ranked], key=lambda one: -one.areas(tasks).mean())
    has_intervals = len(tasks) >= FEWEST_TASKS_FOR_INTERVALS
    no_intervals = {} if has_intervals else {"ci_high": math.nan, "difference_high": math.nan}
    margins = "± gives a 95% interval." if has_intervals else "So few tasks allow no interval."
    return Table(
        f"{title_of(board)} · no rank for {text.few(one.label for one in partial)}",
        ["method", *_FIGURES],
        [[name_of(one, tasks), *_figures(figures(one, best, tasks) | no_intervals, one is best)] for one in some],
        [_AREA, f"Differences are from {best.label}. {margins}", _FAIREST, *_marks(some, tasks)],
        f"A rank needs all {len(board.tasks)} tasks. These are means over {text.joined(tasks)}.",
        range(2, 1 + len(_FIGURES)),
        _TERMS,
        [*dict.fromkeys(note for one in partial for note in _without_data(one)), *_grids(board), *_release(board)],
    )


def _without_data(one: Entrant) -> Iterator[str]:
    if one.results and len(lacking := one.results.cells[one.results.cells.data.isna()]):
        folder = one.results.folder.resolve().name
        yield f"The data of {text.joined(lacking.dataset)} could not be had: `fairbench show` on {folder} says why."


def name_of(one: Entrant, tasks: Sequence[str] = ()) -> Entry:
    """Write an entry's label with its marks. If `tasks` are given, a failure on any other is not marked."""
    has_failed = any(one.tasks[task].failure for task in tasks or one.tasks)
    marks = {ENTERED: one.results, UNVERIFIED: not one.verified, FAILED: has_failed}
    return Entry(one.label, mark="".join(mark for mark, holds in marks.items() if holds), bold=bool(one.results))


def _figures(row: Mapping[str, Any], is_baseline: bool) -> list[Entry]:
    def margin(value: float, high: float) -> str:
        return "" if math.isnan(high) else f"{high - value:.1f}"

    score, difference = row["score"], row["difference"]
    return [
        Entry(text.number(score, 1), score, margin(score, row["ci_high"])),
        Entry("", 0)
        if is_baseline
        else Entry(f"{difference:+z.1f}", difference, margin(difference, row["difference_high"])),
        *(Entry(text.number(row[name]), row[name]) for name in ("least_gap", "tpr_fall")),
        Entry(row["reads_group"]),
    ]


def _share_kept(board: Board, one: Entrant) -> Entry:
    shares = [point.kept / board.track.frozen[task]["columns"] for task, on in one.tasks.items() for point in on.points]
    return Entry(f"{np.mean(shares):.0%}", float(np.mean(shares))) if shares else Entry(text.MISSING)


def _marks(some: list[Entrant], tasks: Sequence[str]) -> Iterator[str]:
    if any(one.results for one in some):
        yield f"{ENTERED} is from a results folder; the others come with fairbench."
    if not all(one.verified for one in some):
        yield f"{UNVERIFIED} is unverified: its folder lacks the outcomes from which its counts could be checked."
    if any(one.tasks[task].failure for one in some if not one.results for task in tasks):
        yield f"{FAILED} was skipped or failed on some task, where that setting counts for nothing."
    for one in some:
        if one.results and (failures := {task: on.failure for task, on in one.tasks.items() if on.failure}):
            cause = textwrap.shorten(next(iter(failures.values())), 200).rstrip(".")
            what = "scores 0" if len(one.settings) == 1 else "loses a setting"
            yield f"{FAILED} {one.label} {what} on {text.few(failures)}, where a run did not finish ({cause})."


def _release(board: Board) -> Iterator[str]:
    stored = {
        json.loads(versions)[DISTRIBUTION] for versions in reference_runs(board.track, board.gap).versions.unique()
    }
    if stored != {metadata.version(DISTRIBUTION)}:
        release = text.joined(sorted(stored))
        yield f"The stored entries are from release {release}; a method that has changed since may differ."


def _grids(board: Board) -> Iterator[str]:
    for (sweep, _), settings in Counter((one.sweep, id(one.results)) for one in board.entrants).items():
        if settings > 1:
            yield f"{sweep} has {settings} settings here. To pick the best is to tune on test rows: use `tune` instead."


def _reruns(board: Board) -> Iterator[str]:
    """Yield a note on whether two entries with the same settings agree, which is how an entry is reproduced."""
    for first, second in combinations(board.ranked, 2):
        if first.definitions == second.definitions and first.results is not second.results:
            moved = np.abs(first.areas(board.tasks) - second.areas(board.tasks)).max()
            verdict = "agree" if moved <= REPRODUCED_WITHIN else "do not agree"
            yield (
                f"{first.label} and {second.label} have the same settings, and {verdict}: "
                f"the most that a task's area moves is {moved:.1f}, where {REPRODUCED_WITHIN} is allowed."
            )
