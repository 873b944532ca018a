"""The entries of a leaderboard: each method's figures on each task, from the package or from a results folder."""

import json
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairbench.core import defaults
from fairbench.core.errors import InputError
from fairbench.core.notes.refusals import Refusal
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import Status
from fairbench.results.folder import Results
from fairbench.standard.area import area, sizes
from fairbench.standard.editions import Track
from fairbench.standard.runs import COUNTS, as_counts, reference_runs, require_frozen, runs_of


@dataclass(frozen=True)
class OnTask:
    """A method's means over the runs of one task. If one did not finish, there is only its `failure`."""

    area: float = 0.0
    accuracy: float = math.nan
    gap: float = math.nan
    kept: float = math.nan
    """How many columns reached the learner."""
    fifths: Sequence[float] = ()
    """The gap within each fifth of a stream."""
    failure: str = ""


@dataclass(frozen=True)
class Entrant:
    label: str
    tasks: dict[str, OnTask]
    """Its results on each task for which it has every run."""
    reads_group: str
    definition: str
    sweep: str | None
    """The label that the settings of one grid share, if it is one of them."""
    folder: Path | None
    """Its results folder, or None for a method that comes with fairbench."""

    def areas(self, tasks: Sequence[str]) -> np.ndarray:
        return np.array([self.tasks[task].area for task in tasks])


def entrants(track: Track, gap: str, entered: Sequence[Results]) -> list[Entrant]:
    """List the methods that come with fairbench, and then those of the `entered` results.

    If two have the same label, the entered one gets its folder's name added.
    """
    stored = list(_scored(track, gap, reference_runs(track, gap), None))
    added = [one for results in entered for one in _scored(track, gap, _accepted(track, results), results.folder)]
    if entered and not added:
        raise InputError(f"these results hold no entry that {track} can score by {gap}")
    labels = Counter(one.label for one in stored + added)
    folders = {str(results.folder): results.folder.resolve().name for results in entered}
    numbered = {folder: f"{name} {number}" for number, (folder, name) in enumerate(folders.items(), 1)}
    names = folders if len(set(folders.values())) == len(folders) else numbered
    return stored + [
        replace(one, label=f"{one.label} [{names[str(one.folder)]}]") if labels[one.label] > 1 else one for one in added
    ]


def _accepted(track: Track, results: Results) -> pd.DataFrame:
    """Return the runs of the methods that broke no rule in any cell."""
    runs = runs_of(track, results)
    try:
        require_frozen(track, runs)
    except InputError as error:
        raise InputError(f"{results.folder} is refused: {error}") from error
    if runs.empty:
        raise InputError(f"{results.folder} has no run of {track}; `fairbench show` says why")
    refused = runs[[bool(notes_in(text, Refusal)) for text in runs.notes]].drop_duplicates("method")
    reasons = [f"{run.method}, on {run.task}, is {run.message}" for run in refused.itertuples()]
    accepted = runs[~runs.method.isin(refused.method)]
    if accepted.empty:
        raise InputError("; ".join(reasons))
    for reason in reasons:
        warnings.warn(reason, stacklevel=1)
    return accepted


def _scored(track: Track, gap: str, runs: pd.DataFrame, folder: Path | None) -> Iterator[Entrant]:
    admitted = track.tasks(gap)
    for method, own in runs.groupby("method", sort=False):
        tasks = {
            task: _on_task(track, gap, task, of_task)
            for task, of_task in own.groupby("task")
            if task in admitted and len(of_task) == len(track.facts(task)["runs"])
        }
        checked = set(own.reads_group.fillna("unknown"))
        reads_group = "yes" if "yes" in checked else "no" if checked == {"no"} else "unknown"
        first = own.iloc[0]
        if tasks:
            sweep = first.sweep if folder and pd.notna(first.grid) else None
            yield Entrant(method, tasks, reads_group, first.definition, sweep, folder)
        else:
            warnings.warn(f"{method} has all the runs of no task in the table of {gap}", stacklevel=1)


def _on_task(track: Track, gap: str, task: str, runs: pd.DataFrame) -> OnTask:
    unfinished = runs[runs.status != Status.OK]
    if len(unfinished):
        return OnTask(failure=f"{unfinished.status.iloc[0]}: {unfinished.message.iloc[0]}")
    counts, facts = as_counts(runs[COUNTS]), track.facts(task)
    accuracy, size = sizes(defaults.PERFORMANCE, counts).mean(), sizes(gap, counts).mean()
    score = area(accuracy, size, facts["commoner"], facts["accuracy"], facts["gaps"][gap]["gap"])
    fifths = [sizes(gap, as_counts(json.loads(counted))) for counted in runs.fifths.dropna()]
    # Rounded, so that the order in which runs were added cannot break a tie.
    return OnTask(round(score, 9), accuracy, size, runs.kept.mean(), np.mean(fifths, axis=0).tolist() if fifths else ())
