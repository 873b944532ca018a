"""Each method against a baseline, paired by seed and fold."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairbench.analysis.leaderboard import has_unfit_times
from fairbench.analysis.multiple_tests import adjusted, too_few_runs
from fairbench.analysis.narrowing import Names
from fairbench.analysis.runs import Design, Runs, distinct, runs_by_method
from fairbench.core.errors import InputError, listing, unknown
from fairbench.core.status import Status
from fairbench.counts import Array
from fairbench.results.folder import Results
from fairbench.results.group_counts import counts_by_cell
from fairbench.scoring import jackknife
from fairbench.scoring.rates import ALPHA

COLUMNS = ["dataset", "protocol", "method", "attribute", "metric", "difference", "distance_difference", "n"]
COLUMNS += ["p_value", "p_adjusted", "verdict", "design", "note", "ci_low", "ci_high"]
NOT_STORED = (
    "no p-value: the runs share their rows, and what a valid test needs was not stored; an older folder needs its "
    "outcomes and a built-in metric, or else a new run"
)
ONE_RUN = "one run cannot be tested"
NEEDS_EVERY_ROW = "no p-value: the runs share their rows, and the metric is undefined without some of them"


@dataclass(frozen=True)
class Pairing:
    """The runs of a method and of the baseline on the same rows. Repeats of one run count once."""

    names: dict[str, str]
    pairs: list[tuple[Any, Any]]
    """Rows of the cells table: the method's, then the baseline's."""
    note: str | None

    @classmethod
    def of(cls, ours: Runs, theirs: Runs) -> "Pairing":
        pairs = [(ours.get(key), theirs.get(key)) for key in sorted(ours.keys() | theirs.keys())]
        statuses = {run.status if run else "missing" for pair in pairs for run in pair}
        whole = [(a, b) for a, b in pairs if a and b and a.status == b.status == Status.OK]
        lost = ", ".join(sorted(statuses - {Status.OK}))
        note = f"{len(pairs) - len(whole)} of {len(pairs)} pairs left out ({lost})" if lost else None
        first = next(iter(ours.values()))
        names = {"dataset": first.dataset, "protocol": first.protocol, "method": first.method}
        return cls(names, [whole[at] for at in distinct(whole)], note)


def compare_with(results: Results, baseline: str, metric: Names, corrected: bool) -> pd.DataFrame:
    table = adjusted(paired_tests(results, baseline, metric, corrected))
    for message in too_few_runs(table):
        warnings.warn(message, stacklevel=3)
    return table[COLUMNS]


def paired_tests(results: Results, baseline: str, metric: Names, corrected: bool) -> pd.DataFrame:
    tester = Tester(results, metric, corrected)
    return as_tests([row for pairing in pairings(results, baseline) for row in tester.rows(pairing)])


def as_tests(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*COLUMNS, "factor", "runs_missing", "constant"])
    return table.astype(
        {"p_value": float, "ci_low": float, "ci_high": float, "distance_difference": float, "runs_missing": bool}
    )


class _Side(NamedTuple):
    """One method's half of a paired test: the scores of its runs, for one attribute and metric."""

    values: Array
    distances: Array
    without_blocks: Array | None
    """Each run's distance with each block of rows left out, if that was stored for all of them."""
    design: Design | None
    """None for a single run that cannot be tested."""


class Tester:
    """Paired tests on the stored scores, which are indexed once so that many tests are fast."""

    def __init__(self, results: Results, metric: Names = None, corrected: bool = True) -> None:
        self.metrics, self.corrected = results.metrics, corrected
        self.questions = questions_by_contest(results, metric)
        self.counts = counts_by_cell(results, effective=True)
        self._scores: dict[tuple[str, str], dict[str, tuple[float, object]]] = defaultdict(dict)
        self._sides: dict[tuple[str, ...], _Side] = {}
        self._rows_to_judge: dict[tuple[str, str, str], float] = {}
        defined = results.scores.dropna(subset="value")[["cell", "attribute", "metric", "value", "jackknife"]]
        for cell, attribute, name, value, without_blocks in defined.to_numpy(object):
            self._scores[attribute, name][cell] = value, without_blocks

    def rows(self, pairing: Pairing) -> Iterator[dict[str, Any]]:
        """Yield one test, with an unadjusted p-value, for each attribute and metric."""
        for attribute, name in self.questions.get((pairing.names["dataset"], pairing.names["protocol"]), ()):
            scored = self._scores[attribute, name]
            usable = [(ours, theirs) for ours, theirs in pairing.pairs if ours.cell in scored and theirs.cell in scored]
            undefined = len(pairing.pairs) - len(usable)
            notes = [pairing.note, f"undefined in {undefined} runs" if undefined else None]
            row: dict[str, Any] = pairing.names | {"attribute": attribute, "metric": name, "n": len(usable)}
            row |= {"runs_missing": any(notes), "constant": any(ours.constant for ours, _ in usable)}
            if usable:
                row |= self._test(usable, attribute, name)
                notes += [row.pop("note", None), *_constants(usable)]
            yield row | {"note": "; ".join(filter(None, notes)) or None}

    def _test(self, pairs: list[tuple[Any, Any]], attribute: str, metric: str) -> dict[str, Any]:
        ours, theirs = (self._side(runs, attribute, metric) for runs in zip(*pairs, strict=True))
        differences, design = ours.distances - theirs.distances, ours.design
        row = {"difference": (ours.values - theirs.values).mean(), "distance_difference": differences.mean()}
        if design is None or (len(pairs) == 1 and ours.without_blocks is None):
            return row | {"note": ONE_RUN}
        without_blocks = None
        if ours.without_blocks is not None and theirs.without_blocks is not None:
            without_blocks = ours.without_blocks - theirs.without_blocks
        p_value = design.p_value(differences, without_blocks)
        if math.isnan(p_value):
            return row | {"note": NOT_STORED if without_blocks is None else NEEDS_EVERY_ROW}
        if self.metrics[metric].compares_rates and design.test_share:
            # If a small group's rows all happen to agree, the t-test sees no variance. So the p-value may not be
            # below the smallest that a sign test could give on the second largest group.
            rows = self._second_largest_group(pairs[0][0].cell, attribute, metric) / design.test_share
            p_value = max(p_value, min(float(2 ** (1 - rows)), 1.0))
        low, high = design.limits(differences, without_blocks)
        # Leave out an interval that excludes 0 when the test is not significant, since the two would disagree.
        if p_value < ALPHA or low <= 0 <= high:
            row |= {"ci_low": low, "ci_high": high}
        return row | {"p_value": p_value, "design": design.name, "factor": design.factor}

    def _side(self, runs: Sequence[Any], attribute: str, metric: str) -> _Side:
        """Gather one method's scores for a test.

        They are cached, since the same runs are tested against many methods.
        """
        key = attribute, metric, *[run.cell for run in runs]
        if key not in self._sides:
            declared = self.metrics[metric]
            values, texts = zip(*(self._scores[attribute, metric][run.cell] for run in runs), strict=True)
            blocks = jackknife.from_texts(texts)
            without_blocks = None if blocks is None else declared.distance(blocks)
            self._sides[key] = _Side(
                np.array(values), declared.distance(values), without_blocks, self._design(runs, metric)
            )
        return self._sides[key]

    def _design(self, runs: Sequence[Any], metric: str) -> Design | None:
        if len(runs) == 1:
            return Design.of_one(runs[0]) if self.corrected and self.metrics[metric].depends_on_rows else None
        return (
            Design.of(runs, self.metrics[metric].depends_on_rows)
            if self.corrected
            else Design("plain t", 1 / len(runs))
        )

    def _second_largest_group(self, cell: str, attribute: str, metric: str) -> float:
        key = cell, attribute, metric
        if key not in self._rows_to_judge:
            sides = self.counts[cell, attribute].sides()
            among = self.metrics[metric].on(sides).among
            self._rows_to_judge[key] = max(np.sort(sides.trials(label)[1])[-2] for label in among)
        return self._rows_to_judge[key]


def _constants(pairs: list[tuple[Any, Any]]) -> Iterator[str]:
    for runs in zip(*pairs, strict=True):
        if n_constant := sum(run.constant for run in runs):
            yield f"{runs[0].method} gives everyone the same answer in {n_constant} of {len(runs)} runs"


def pairings(results: Results, baseline: str) -> Iterator[Pairing]:
    cells = results.cells
    if baseline not in set(cells.method):
        raise InputError(unknown("baseline", baseline, cells.method.unique()))
    without = []
    for (dataset, protocol), runs in runs_by_method(cells).items():
        if baseline not in runs:
            without.append(f"{dataset}, {protocol}")
            continue
        yield from (Pairing.of(ours, runs[baseline]) for method, ours in runs.items() if method != baseline)
    if without:
        warnings.warn(f"not compared, since {baseline} did not run there: {listing(without)}", stacklevel=2)


def questions_by_contest(results: Results, metric: Names) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """List the (attribute, metric) pairs to test, for each dataset and protocol.

    A metric that ignores the groups, such as accuracy, is listed for one attribute only.
    """
    ranked = [name for name, declared in results.metrics.items() if declared.ideal is not None]
    asked = [metric] if isinstance(metric, str) else list(metric or ())
    for name in asked:
        if name in results.metrics and name not in ranked:
            raise InputError(f"{name} has no ideal value, so no method is better at it")
        if name not in ranked:
            raise InputError(unknown("metric", name, ranked))
    names = asked or [name for name in ranked if not results.metrics[name].timed]
    board = results.leaderboard[results.leaderboard.metric.isin(names)]
    questions: dict[tuple[str, str], list[tuple[str, str]]] = {}
    seen = set()
    for (dataset, protocol, attribute, name), rows in board.groupby(
        ["dataset", "protocol", "attribute", "metric"], sort=False
    ):
        identity = dataset, protocol, name, rows["mean"].round(12).to_numpy().tobytes()
        if results.metrics[name].gap or identity not in seen:
            questions.setdefault((dataset, protocol), []).append((attribute, name))
        seen.add(identity)
        if results.metrics[name].timed and len(unfit := rows[has_unfit_times(rows)]):
            raise InputError(
                f"{name} on {dataset} cannot be compared, since {unfit.method.iloc[0]} is {unfit.note.iloc[0]}"
            )
    return questions
