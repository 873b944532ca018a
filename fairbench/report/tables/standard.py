"""A leaderboard as tables for people to read."""

import json
import math
import textwrap
from collections import Counter
from collections.abc import Iterator
from importlib import metadata
from itertools import combinations
from typing import Any

import numpy as np

from fairbench.core.registry import DISTRIBUTION
from fairbench.report.tables.table import Entry, Table
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.standard.board import Board, compared
from fairbench.standard.entrants import Entrant, OnTask
from fairbench.standard.runs import reference_runs

VERIFIED_WITHIN = 1
"""How far a task's area may move when an entry is run again."""
_ENTERED, _FAILED, _TIED = "•", "†", "="
_AREA = (
    "area: the share of a plain learner's lead over a constant answer that a method keeps, averaged over every limit "
    "on the gap, and over tasks. A constant scores 0, each task's reference 50, and its accuracy with no gap 100."
)
_READS_GROUP = (
    "reads group: whether its answers or scores change with a person's group, which the law forbids in some settings."
)


def tables_of(board: Board) -> list[Table]:
    """Build a leaderboard's tables. Methods that left tasks out come first, since the ranking has no row for them."""
    by_tasks: dict[frozenset[str], list[Entrant]] = {}
    for one in board.partial:
        by_tasks.setdefault(frozenset(one.tasks), []).append(one)
    partial = [_on_shared_tasks(board, some) for some in by_tasks.values()]
    return [*partial, leaderboard(board), _by_task(board), *_by_fifth(board), _tasks(board)]


def title_of(board: Board) -> str:
    return f"{board.track} · {text.words(board.gap)}"


def leaderboard(board: Board) -> Table:
    selects, body = "learner" in board.track.rules, []
    for one, row in zip(board.ranked, board.standings.itertuples(), strict=False):
        place = [Entry(str(row.rank), row.rank), Entry(_TIED if row.tied_with_first else "")]
        body.append([_name(one), *place, *_figures(row), Entry(row.reads_group)])
        body[-1] += [_share_kept(board, one)] if selects else []
    headings = ["method", "rank", "tie", "area", "95% interval", "against the first", "p", "reads group"]
    headings += ["columns kept"] if selects else []
    notes = [
        f"{_TIED} marks a tie: a paired t-test over tasks, with Holm's correction, does not tell it from the first. "
        "Intervals are uncorrected, and speak for other tasks like these.",
        *_marks(board.ranked),
        *filter(None, [board.track.rules["caveat"]]),
    ]
    subtitle = f"The trade-off area over {text.counted(len(board.tasks), 'task')}. Higher is better."
    every_column, terms = range(2, len(headings)), [_AREA, _READS_GROUP]
    return Table(
        title_of(board),
        headings,
        body,
        notes,
        subtitle,
        every_column,
        terms,
        [*_grids(board), *_reruns(board), *_release(board)],
    )


def _on_shared_tasks(board: Board, partial: list[Entrant]) -> Table:
    """Compare methods that ran the same subset of tasks with the ranked ones. `partial` has the best first."""
    best, tasks = partial[0], [task for task in board.tasks if task in partial[0].tasks]
    some = sorted([*partial, *board.ranked], key=lambda one: -one.areas(tasks).mean())
    rows = compared(some, best, tasks).itertuples()
    body = [[_name(one), *_figures(row), Entry(row.reads_group)] for one, row in zip(some, rows, strict=True)]
    left_out = [task for task in board.tasks if task not in tasks]
    folders = {one.folder for one in partial}
    return Table(
        f"{title_of(board)} · no rank for {text.few(one.label for one in partial)}",
        ["method", "area", "95% interval", "difference", "p", "reads group"],
        body,
        [f"Differences are from {best.label}, by a paired t-test over tasks with Holm's correction.", *_marks(some)],
        f"Left out: {text.joined(left_out)}.\nEvery area here is over {text.joined(tasks)}.",
        range(2, 6),
        [_AREA, _READS_GROUP],
        [note for results in board.entered if results.folder in folders for note in _without_data(results, left_out)],
    )


def _without_data(results: Results, left_out: list[str]) -> Iterator[str]:
    cells = results.cells
    lacking = cells[cells.data.isna() & cells.dataset.isin(left_out)]
    if len(lacking):
        folder = results.folder.resolve().name
        yield f"The data of {text.joined(lacking.dataset)} could not be had: `fairbench show` on {folder} says why."


def _name(one: Entrant) -> Entry:
    has_failed = any(task.failure for task in one.tasks.values())
    return Entry(one.label, mark=(_ENTERED if one.folder else "") + (_FAILED if has_failed else ""))


def _figures(row: Any) -> list[Entry]:
    has_interval = not math.isnan(row.ci_low)
    limits = f"{row.ci_low:.0f} to {row.ci_high:.0f}" if has_interval else text.MISSING
    margin = f"{row.difference_high - row.difference:.1f}" if has_interval else ""
    is_baseline = row.difference == 0 and math.isnan(row.p_holm)
    return [
        Entry(text.number(row.score, 1), row.score),
        Entry(limits, row.ci_low),
        Entry("", 0) if is_baseline else Entry(f"{row.difference:+z.1f}", row.difference, margin),
        Entry("") if is_baseline else Entry(text.p_value(row.p_holm), row.p_holm),
    ]


def _share_kept(board: Board, one: Entrant) -> Entry:
    share = float(np.mean([on.kept / board.track.frozen[task]["columns"] for task, on in one.tasks.items()]))
    return Entry(text.MISSING) if math.isnan(share) else Entry(f"{share:.0%}", share)


def _marks(some: list[Entrant]) -> Iterator[str]:
    if any(one.folder for one in some):
        yield f"{_ENTERED} is from a results folder; the others come with fairbench."
    for one in some:
        if failures := {task: on.failure for task, on in one.tasks.items() if on.failure}:
            cause = textwrap.shorten(next(iter(failures.values())), 200).rstrip(".")
            yield f"{_FAILED} {one.label} scores 0 on {text.few(failures)}, where a run did not finish ({cause})."


def _release(board: Board) -> Iterator[str]:
    stored = {
        json.loads(versions)[DISTRIBUTION] for versions in reference_runs(board.track, board.gap).versions.unique()
    }
    if stored != {metadata.version(DISTRIBUTION)}:
        release = text.joined(sorted(stored))
        yield f"The stored entries are from release {release}; a method that has changed since may differ."


def _grids(board: Board) -> Iterator[str]:
    for (sweep, _), settings in Counter((one.sweep, one.folder) for one in board.entrants if one.sweep).items():
        if settings > 1:
            yield f"{sweep} has {settings} settings here. To pick the best is to tune on test rows: use `tune` instead."


def _reruns(board: Board) -> Iterator[str]:
    """Yield a note on whether two entries with the same settings agree, which is how an entry is verified."""
    for first, second in combinations(board.ranked, 2):
        if first.definition == second.definition and first.folder != second.folder:
            moved = np.abs(first.areas(board.tasks) - second.areas(board.tasks)).max()
            verdict = "agree" if moved <= VERIFIED_WITHIN else "do not agree"
            yield (
                f"{first.label} and {second.label} have the same settings, and {verdict}: "
                f"the most that a task's area moves is {moved:.1f}, where {VERIFIED_WITHIN} is allowed."
            )


def _by_task(board: Board) -> Table:
    selects = "learner" in board.track.rules

    def entry(on: OnTask | None) -> Entry:
        if on is None or on.failure:
            return Entry(text.MISSING) if on is None else Entry("0", 0, mark=_FAILED)
        parts = [_short(on.accuracy), _short(on.gap)]
        if selects:
            parts.append(f"{on.kept:.0f}")
        return Entry(f"{on.area:.0f} ({' '.join(parts)})", on.area)

    body = [[_name(one), *(entry(one.tasks.get(task)) for task in board.tasks)] for one in board.entrants]
    inside = "accuracy, absolute gap, columns kept" if selects else "accuracy, absolute gap"
    subtitle = f"Area ({inside}), from means over the runs."
    return Table(f"{title_of(board)} · each task", ["method", *board.tasks], body, subtitle=subtitle)


def _by_fifth(board: Board) -> Iterator[Table]:
    body = []
    for one in board.ranked:
        if all(on.fifths for on in one.tasks.values()):
            means = np.mean([[on.gap, *on.fifths] for on in one.tasks.values()], axis=0)
            body.append([_name(one), *(Entry(text.number(mean), mean) for mean in means)])
    if body:
        yield Table(
            f"{title_of(board)} · the gap within each fifth of the stream",
            ["method", "whole stream", "first", "second", "third", "fourth", "last"],
            body,
            ["Opposite gaps cancel over the whole stream. A fifth has fewer rows, so chance widens its gap."],
            "The mean absolute gap, over tasks and shuffles.",
        )


def _tasks(board: Board) -> Table:
    body = []
    for task, frozen in board.track.frozen.items():
        facts = board.track.facts(task)
        gap = facts["gaps"][board.gap]
        figures = [facts["accuracy"] - facts["commoner"], gap["gap"], gap["chance"]]
        body.append(
            [
                Entry(task),
                Entry(frozen["attribute"]),
                Entry(facts["reference"]),
                *(Entry(text.number(figure), figure) for figure in figures),
                Entry(f"no: {gap['fails'][0]}" if gap["fails"] else "yes"),
            ]
        )
    body.sort(key=lambda row: row[0].text not in board.tasks)
    needs = board.track.definition["admission"][board.gap]
    least_gap = f" of at least {needs['gap']:g} and" if needs["gap"] else ""
    times = f"{needs['times_chance']:g} times" if needs["times_chance"] > 1 else "above"
    return Table(
        f"{title_of(board)} · the candidate tasks",
        ["task", "groups by", "reference", "lead", "gap", "by chance", "scored"],
        body,
        [
            f"A task is scored if its reference's accuracy leads a constant answer's by {needs['lead']:g}, "
            f"with a gap{least_gap} {times} that by chance in one run."
        ],
        together=range(2, 7),
        for_a_paper=False,
    )


def _short(figure: float) -> str:
    return text.number(figure).removeprefix("0")
