"""Sweeps beside each other: each one's area and its accuracy at chosen gaps, tested against a baseline."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairbench.analysis.baselines import plain_learners
from fairbench.analysis.constant_answers import NEEDED_METRICS, performance_of, usual_gap_of
from fairbench.analysis.frontiers import Estimate, Frontier
from fairbench.analysis.measurements import Measurements, measurements
from fairbench.analysis.mixing import can_be_mixed
from fairbench.analysis.multiple_tests import holm, too_few_runs, verdicts
from fairbench.analysis.narrowing import Names, chosen
from fairbench.core.errors import InputError, listing, unknown
from fairbench.results.folder import Results

NAMES = ["dataset", "protocol", "attribute", "metric"]
NO_BLOCKS = "its corners cannot be chosen honestly, since an older folder needs its outcomes for that"


@dataclass(frozen=True)
class Sweep:
    """One sweep on one dataset. It has no frontier if none of its settings has every run."""

    name: str
    settings: list[str]
    frontier: Frontier | None
    note: str | None

    @property
    def n_used(self) -> int:
        return len(self.frontier.settings) if self.frontier else 0

    @classmethod
    def of(cls, name: str, settings: list[str], measured: Measurements) -> "Sweep":
        whole = [setting for setting in settings if setting in measured.methods]
        if not whole:
            return cls(name, settings, None, "it lacks results that the others have")
        frontier, lacking = Frontier(measured, whole), [setting for setting in settings if setting not in whole]
        if not frontier.can_allow_for_luck:
            return cls(name, settings, None, NO_BLOCKS)
        return cls(name, settings, frontier, f"left out for lack of results: {listing(lacking)}" if lacking else None)


@dataclass(frozen=True)
class Frontiers:
    """The sweeps on one dataset and protocol, for one attribute and gap metric."""

    measured: Measurements
    sweeps: dict[str, Sweep]
    reference: str | None
    """The plain learner that areas are measured by."""
    is_gap_by_chance: bool
    """Whether the reference's gap is no wider than chance gives."""

    @property
    def names(self) -> dict[str, str]:
        return {name: getattr(self.measured, name) for name in NAMES}

    @property
    def has_curves(self) -> bool:
        return any(len(sweep.settings) > 1 for sweep in self.sweeps.values())

    @cached_property
    def why_no_area(self) -> str | None:
        if not self.measured.can_mix:
            return f"mixing with a constant does not shrink {self.measured.metric} in proportion"
        if self.reference is None:
            return "no plain learner ran here; add one to the suite, or name another method with --reference"
        if self.reference not in self.measured.methods:
            return f"the reference, {self.reference}, lacks results here"
        accuracy, gap = self.measured.mean_of(self.reference)
        if accuracy <= self.measured.constant_accuracy + 1e-9:
            return f"the reference, {self.reference}, is no more accurate than a constant answer"
        return f"the reference, {self.reference}, has no gap to close" if gap < 1e-9 else None

    def figures(self, name: str, limits: Sequence[float] = ()) -> dict[float | None, Estimate]:
        """Estimate a sweep's accuracy at each limit, and its area under the key None. Leave out what is undefined."""
        frontier = self.sweeps[name].frontier if name in self.sweeps else None
        if frontier is None:
            return {}
        found: dict[float | None, Estimate] = dict(zip(limits, frontier.accuracies(limits), strict=True))
        return found if self.why_no_area else found | {None: frontier.area(str(self.reference))}


def frontiers_of(
    results: Results, sweeps: Mapping[str, list[str]], metric: Names = None, reference: str | None = None
) -> Iterator[Frontiers]:
    """Yield the frontiers of these sweeps against each of these gaps; by default, against the usual gap.

    The default reference is the most accurate plain learner of the results, whether or not it is among the sweeps.
    """
    cells, board = results.cells, results.leaderboard.set_index([*NAMES, "method"])
    if reference is not None and reference not in set(cells.method):
        raise InputError(unknown("reference", reference, cells.method.unique()))
    ran = cells.groupby(["dataset", "protocol"]).method.agg(set)
    for name, datasets in _gaps(results, metric).items():
        for measured in (one for one in measurements(results, name) if one.dataset in datasets):
            contest = measured.dataset, measured.protocol
            here = {sweep: [one for one in settings if one in ran[contest]] for sweep, settings in sweeps.items()}
            found = {sweep: Sweep.of(sweep, settings, measured) for sweep, settings in here.items() if settings}
            plain = reference or next(iter(plain_learners(results, *contest)), None)
            row = board.loc[*contest, measured.attribute, name, plain] if plain in measured.methods else None
            if found:
                yield Frontiers(measured, found, plain, row is not None and bool(row.distance <= row.chance_gap))


def _gaps(results: Results, metric: Names) -> dict[str, set[str]]:
    """Choose the gaps, each with the datasets on which it is taken."""
    gaps = [name for name, declared in results.metrics.items() if declared.gap]
    scored = results.leaderboard.groupby("dataset", sort=False).metric.agg(set)
    found: dict[str, set[str]] = {name: set() for name in chosen("gap metric", metric, gaps)} if metric else {}
    for dataset, names in scored.items():
        mixable = [name for name in gaps if name in names and can_be_mixed(results.metrics[name])]
        usual = [name for name in mixable if name == usual_gap_of(results, dataset)] or mixable[:1]
        for name in (list(found) if metric else usual) if performance_of(results, dataset) in names else ():
            found.setdefault(name, set()).add(dataset)
    if not any(found.values()):
        raise InputError(f"frontiers need {NEEDED_METRICS}; add them and run again")
    return found


def checked_limits(gaps: float | Iterable[float] | None) -> list[float]:
    given = [] if gaps is None else gaps if isinstance(gaps, Iterable) and not isinstance(gaps, str) else [gaps]
    limits = list(dict.fromkeys(map(float, given)))
    for limit in limits:
        if not 0 <= limit <= 1:
            raise InputError(f"a limit on the gap should be from 0 to 1, not {limit:g}")
    return limits


def tested(found: Iterable[Frontiers], baseline: str | None, limits: Sequence[float | None]) -> pd.DataFrame:
    """List each sweep's figure at each limit, with its test. The limit None stands for the area.

    The baseline is by default each dataset's reference. The p-values are Holm-adjusted over all the rows.
    """
    rows, without = list[dict[str, Any]](), []
    for frontiers in found:
        rows += _rows(frontiers, baseline, limits)
        if baseline and baseline not in frontiers.sweeps:
            without.append(f"{frontiers.measured.dataset}, {frontiers.measured.protocol}")
    if without:
        warnings.warn(f"not tested, since {baseline} did not run there: {listing(without)}", stacklevel=2)
    figures = ["limit", "value", "ci_low", "ci_high", "difference", "difference_low", "difference_high", "p_value"]
    others = ["baseline", "reference", "n_settings", "n", "design", "factor", "note"]
    table = pd.DataFrame(rows, columns=[*NAMES, "method", *figures, *others]).astype(dict.fromkeys(figures, float))
    table.insert(table.columns.get_loc("baseline"), "p_adjusted", holm(table.p_value.to_numpy()))
    verdict = pd.Series(verdicts(table.p_adjusted, -table.difference), table.index, object)
    table.insert(table.columns.get_loc("baseline"), "verdict", verdict.where(table.difference.notna(), None))
    return table


def _rows(frontiers: Frontiers, baseline: str | None, limits: Sequence[float | None]) -> Iterator[dict[str, Any]]:
    measured, gaps, against = frontiers.measured, [one for one in limits if one is not None], frontiers
    if measured.is_ratio and (widest := max(gaps, default=0)) > 0.5:
        raise InputError(
            f"a limit on {measured.metric} is its distance from 1, so {widest:g} would allow a ratio of "
            f"{1 - widest:.3g}; for a ratio of at least {widest:g}, give the gap {1 - widest:.3g}"
        )
    # The reference may be one setting of a grid, or may not be among the sweeps shown, so give it a sweep of its own.
    if baseline is None and (baseline := frontiers.reference):
        against = Frontiers(measured, {baseline: Sweep.of(baseline, [baseline], measured)}, baseline, False)
    theirs = against.figures(baseline, gaps) if baseline else {}
    for name, sweep in frontiers.sweeps.items():
        ours = frontiers.figures(name, gaps)
        for limit in limits:
            row: dict[str, Any] = frontiers.names | {"method": name, "baseline": baseline}
            row |= {"limit": limit, "reference": frontiers.reference, "n_settings": sweep.n_used}
            row["n"] = len(measured.constant)
            if measured.design:
                row |= {"design": measured.design.name, "factor": measured.design.factor}
            row["note"] = sweep.note or (frontiers.why_no_area if limit is None else None)
            if limit in ours:
                low, high = np.clip(ours[limit].limits, 0, math.inf if limit is None else 1)
                row |= {"value": round(ours[limit].value, 8), "ci_low": low, "ci_high": high}
            if limit in ours and limit in theirs and name != baseline:
                difference = ours[limit] - theirs[limit]
                low, high = difference.limits
                row |= {"difference": difference.value, "difference_low": low, "difference_high": high}
                row["p_value"] = difference.p_value
            yield row


def areas_and_accuracies(
    found: Sequence[Frontiers], baseline: str | None, limits: Sequence[float], warns: bool = True
) -> pd.DataFrame:
    """Give each sweep one row: its area, the test of that area, and then its accuracy at each limit."""
    table = tested(found, baseline, [None])
    for message in too_few_runs(table) if warns else ():
        warnings.warn(message, stacklevel=3)
    table = table.drop(columns=["limit", "factor"]).rename(columns={"value": "area"})
    columns = [table]
    for limit in limits:
        at_limit, name = tested(found, None, [limit])[["value", "ci_low", "ci_high"]], accuracy_column(limit)
        columns.append(at_limit.set_axis([name, f"{name}_low", f"{name}_high"], axis=1))
    return pd.concat(columns, axis=1)


def accuracy_column(limit: float) -> str:
    return f"accuracy_at_{limit:g}"
