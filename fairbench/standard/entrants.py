"""The entries of a leaderboard: each method's figures on each task, from the package or from a results folder."""

import json
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError
from fairbench.core.notes.refusals import Refusal
from fairbench.core.notes.storage import notes_in
from fairbench.core.status import Status
from fairbench.counts import Array
from fairbench.results.folder import Results
from fairbench.standard.editions import Track
from fairbench.standard.runs import as_runs, cells_on, reference_runs, require_frozen, require_one_version
from fairbench.standard.scores import OnTask, Point, on_task, points_on
from fairbench.standard.sweeps import settings_of


@dataclass(frozen=True, eq=False)
class Entrant:
    label: str
    tasks: dict[str, OnTask]
    """Its results on each task for which it has every run of every setting."""
    reads_group: str
    definitions: tuple[str, ...]
    settings: dict[str, str]
    """Each setting in words, by the label of its method."""
    sweep: str
    """The label of the grid that it comes from. Several entries share it where each setting is an entry."""
    verified: bool
    """Whether its counts were made from its stored predictions."""
    results: Results | None
    """None for a method that comes with fairbench."""

    def areas(self, tasks: Sequence[str]) -> Array:
        return np.array([self.tasks[task].area for task in tasks])


def entrants(track: Track, gap: str, entered: Sequence[Results]) -> list[Entrant]:
    """List the methods that come with fairbench, and then those of the `entered` results.

    If two have the same label, the entered one gets its folder's name added.
    """
    stored, added = _stored(track, gap), list[Entrant]()
    for results in entered:
        try:
            added += _scored(track, gap, _accepted(track, results), results)
        except InputError as error:
            raise InputError(f"{results.folder} is refused: {error}") from error
    labels = Counter(one.label for one in stored + added)
    folders = {id(results): results.folder.resolve().name for results in entered}
    numbered = {key: f"{name} {number}" for number, (key, name) in enumerate(folders.items(), 1)}
    names = folders if len(set(folders.values())) == len(folders) else numbered
    return stored + [
        replace(one, label=f"{one.label} [{names[id(one.results)]}]") if labels[one.label] > 1 else one for one in added
    ]


@cache
def _stored(track: Track, gap: str) -> list[Entrant]:
    return list(_scored(track, gap, reference_runs(track, gap), None))


@cache
def _references(track: Track, gap: str) -> dict[str, Point]:
    """Return the point of each task's reference."""
    runs = reference_runs(track, gap)
    runs = runs[runs.method == runs.task.map({task: track.frozen[task]["reference"] for task in track.tasks(gap)})]
    return {task: next(points_on(track, gap, own)) for task, own in runs.groupby("task")}


def _accepted(track: Track, results: Results) -> pd.DataFrame:
    """Return the runs of the entries that broke no rule in any cell."""
    runs = as_runs(track, cells_on(track, results), results)
    if runs.empty:
        raise InputError(f"it has no run of {track}; `fairbench show` says why")
    require_frozen(track, runs)
    require_one_version(runs, results)
    refused = runs[[bool(notes_in(text, Refusal)) for text in runs.notes]].drop_duplicates("entry")
    reasons = [f"{run.method}, on {run.task}, is {run.message}" for run in refused.itertuples()]
    accepted = runs[~runs.entry.isin(refused.entry)]
    if accepted.empty:
        raise InputError("; ".join(reasons))
    for reason in reasons:
        warnings.warn(reason, stacklevel=1)
    return accepted


def _scored(track: Track, gap: str, runs: pd.DataFrame, results: Results | None) -> Iterator[Entrant]:
    by_task = {task: _on_task(track, gap, task, runs, runs[runs.task == task]) for task in track.tasks(gap)}
    for label, own in runs.groupby("entry", sort=False):
        methods = own.drop_duplicates("method")
        settings = settings_of(track, label, [json.loads(definition) for definition in methods.definition])
        checked = set(own.reads_group[own.status == Status.OK].fillna("unknown"))
        yield Entrant(
            label,
            {task: entries[label] for task, entries in by_task.items() if label in entries},
            "yes" if "yes" in checked else "no" if checked == {"no"} else "unknown",
            tuple(sorted(methods.definition)),
            dict(zip(methods.method, settings, strict=True)),
            methods.sweep.iloc[0],
            bool(own.verified.all()),
            results,
        )


def _on_task(track: Track, gap: str, task: str, every_run: pd.DataFrame, runs: pd.DataFrame) -> dict[str, OnTask]:
    """Score each entry that has all its runs on this task.

    A setting with a run that did not finish has no point, so failing on a hard fold cannot help.
    """
    facts, settings = track.frozen[task], every_run.groupby("entry", sort=False).method.unique()
    unfinished = runs[runs.status != Status.OK]
    failures = {run.entry: f"{run.status}: {run.message}" for run in unfinished.itertuples()}
    finished, sizes = runs[~runs.method.isin(unfinished.method)], Counter(runs.entry)
    points = {point.method: point for point in points_on(track, gap, finished)} if len(finished) else {}
    reference = _references(track, gap)[task]
    return {
        label: on_task(
            facts, gap, [points[one] for one in methods if one in points], reference, failures.get(label, "")
        )
        for label, methods in settings.items()
        if sizes[label] == len(methods) * len(facts["runs"])
    }
