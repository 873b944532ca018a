"""A leaderboard: the entries of one track in the order of their trade-off areas, with intervals and ties."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fairbench.analysis.comparison import holm
from fairbench.analysis.loading import loaded
from fairbench.analysis.ranks import ranks_of
from fairbench.core.errors import InputError, listing, unknown
from fairbench.results.folder import Results
from fairbench.scoring.rates import ALPHA
from fairbench.standard.area import margin, p_value
from fairbench.standard.editions import Track, editions, tracks
from fairbench.standard.entrants import Entrant, entrants
from fairbench.standard.runs import tracks_of

Entered = Results | str | Path
_BY_TASK = ["area", "accuracy", "gap", "kept", "fifths", "failure"]


def rank(
    *results: Entered | Iterable[Entered],
    track: str | None = None,
    metric: str | None = None,
    by_task: bool = False,
    edition: str | None = None,
) -> pd.DataFrame:
    """Return the standard leaderboard, with the methods of some results placed among the rest. It needs no data.

    A method that left tasks out comes last, with no `rank`; its `score` and `difference` are over its own `tasks`.

    results: results of suites with the key `benchmark`, or their folders. Any others are refused.
    track: "batch", "stream" or "features". By default that of the results, or "batch".
    metric: the gap, "statistical_parity" by default, or "equalized_odds".
    by_task: give each method's area, accuracy and gap on each task instead.
    edition: such as "standard-1". By default that of the results, or the newest.

    >>> board = fairbench.rank(track="stream").set_index("method")
    >>> board.score[["online-logistic", "majority"]].round().tolist()
    [50.0, 0.0]
    """
    given = [one for item in results for one in ([item] if isinstance(item, Results | str | PathLike) else item)]
    board = Board.of(given, track, metric, edition)
    return board.by_task() if by_task else board.standings


@dataclass(frozen=True)
class Board:
    track: Track
    gap: str
    entered: Sequence[Results]

    @classmethod
    def of(cls, given: Sequence[Entered], track: str | None, gap: str | None, edition: str | None = None) -> "Board":
        entered = list({results.folder.resolve(): results for results in map(loaded, given)}.values())
        chosen = _track_of(entered, track, edition)
        if gap not in (None, *chosen.gaps):
            raise InputError(unknown("metric", gap, chosen.gaps))
        return cls(chosen, gap or chosen.gaps[0], entered)

    @cached_property
    def tasks(self) -> list[str]:
        return self.track.tasks(self.gap)

    @cached_property
    def entrants(self) -> list[Entrant]:
        """The methods on this leaderboard, best first. Those that left tasks out come last."""

        def place(one: Entrant) -> tuple[bool, float]:
            return len(one.tasks) < len(self.tasks), -one.areas(list(one.tasks)).mean()

        return sorted(entrants(self.track, self.gap, self.entered), key=place)

    @property
    def ranked(self) -> list[Entrant]:
        return [one for one in self.entrants if len(one.tasks) == len(self.tasks)]

    @property
    def partial(self) -> list[Entrant]:
        return self.entrants[len(self.ranked) :]

    @cached_property
    def standings(self) -> pd.DataFrame:
        """One row for each of the `entrants`. Its difference is from the first."""
        first = self.ranked[0]
        ranked = compared(self.ranked, first, self.tasks)
        ranked["rank"] = ranks_of(ranked.score, highest_first=True)
        partial = [compared([one], first, list(one.tasks)) for one in self.partial]
        rows = pd.concat([ranked, *partial], ignore_index=True).astype({"rank": "Int64"})
        rows["tied_with_first"] = (rows.p_holm.isna() | (rows.p_holm >= ALPHA)).astype("boolean")
        rows.loc[rows["rank"].isna(), "tied_with_first"] = pd.NA
        rows["failed_tasks"] = [sum(bool(task.failure) for task in one.tasks.values()) for one in self.entrants]
        rows["folder"] = [one.folder and str(one.folder) for one in self.entrants]
        leading = ["method", "score", "ci_low", "ci_high", "rank", "tasks", "reads_group"]
        return rows[[*leading, *rows.columns.drop(leading)]]

    def by_task(self) -> pd.DataFrame:
        rows = [
            {"method": one.label, "task": task} | {name: getattr(one.tasks[task], name) for name in _BY_TASK}
            for one in self.entrants
            for task in self.tasks
            if task in one.tasks
        ]
        return pd.DataFrame(rows)


def compared(some: Sequence[Entrant], baseline: Entrant, tasks: Sequence[str]) -> pd.DataFrame:
    """Compute each entrant's mean area over these tasks, and test it against the baseline's (Holm-adjusted)."""
    rows = []
    for one in some:
        areas = one.areas(tasks)
        differences = areas - baseline.areas(tasks)
        score, difference = areas.mean().round(9), differences.mean().round(9)
        rows.append(
            {
                "method": one.label,
                "score": score,
                "ci_low": np.maximum(score - margin(areas), 0),
                "ci_high": score + margin(areas),
                "tasks": len(tasks),
                "reads_group": one.reads_group,
                "difference": difference,
                "difference_low": difference - margin(differences),
                "difference_high": difference + margin(differences),
                "p_holm": math.nan if one is baseline else p_value(differences),
            }
        )
    table = pd.DataFrame(rows)
    return table.assign(p_holm=holm(table.p_holm.to_numpy()))


def _track_of(entered: Sequence[Results], name: str | None, edition: str | None) -> Track:
    """Choose the track and edition that are named, or else those of the results, or else the newest edition's first."""
    if edition not in (None, *editions()):
        raise InputError(unknown("edition", edition, editions()))
    found = [tracks_of(results) for results in entered]
    every = list(dict.fromkeys(track for own in found for track in own))
    edition = edition or (every[0].edition if every else editions()[-1])
    of_edition = {track.name: track for track in tracks().values() if track.edition == edition}
    if name is not None and name not in of_edition | tracks():
        raise InputError(unknown("track", name, of_edition))
    if name is None and len(every) > 1:
        raise InputError(f"these results are of {listing(map(str, every))}; rank one track at a time")
    track = (of_edition | tracks())[
        name or (every[0].name if every and every[0].name in of_edition else next(iter(of_edition)))
    ]
    for results, own in zip(entered, found, strict=True):
        if not own:
            raise InputError(
                f"{results.folder} is refused: it ran on other rows and folds than the benchmark's. "
                f'Run its methods from a suite with benchmark = "{track}"'
            )
        if track not in own:
            raise InputError(f"{results.folder} is refused: it holds results of {own[0]}, not of {track}")
    return track
