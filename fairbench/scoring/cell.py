"""From one outcome to its rows of the scores, groups, counts and curves tables."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fairbench.core.notes.base import Note
from fairbench.core.notes.cells import Quotation, note_of
from fairbench.counts import Array, Counts
from fairbench.metrics.declaration import Declaration, Metric, evaluate, widest_gap
from fairbench.metrics.outcome import Outcome
from fairbench.scoring import jackknife
from fairbench.scoring.count_rows import CountRows, count_rows
from fairbench.scoring.curves import Curve, FeatureCurves, RowCurves
from fairbench.scoring.intervals import Interval, TestSet, always_has_blocks, interval_of
from fairbench.scoring.rates import ALPHA

METRIC_FAILED = "the metric failed"
_UNKNOWN = Interval()._asdict() | {"jackknife": None, "square": None}
_USUAL_CHANCE = 0.5


@dataclass
class Scored:
    scores: list[dict[str, Any]] = field(default_factory=list)
    groups: list[dict[str, Any]] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    counts: list[CountRows] = field(default_factory=list)

    def with_failures(self, causes: Mapping[str, Note]) -> Self:
        """Return a copy with a failed score added for each metric that could not be run."""
        attributes = dict.fromkeys(row["attribute"] for row in self.groups)
        failed = [_failure(attribute, metric, cause) for attribute in attributes for metric, cause in causes.items()]
        return replace(self, scores=self.scores + failed)


def score_outcome(
    outcome: Outcome,
    metrics: Mapping[str, Metric],
    shares_rows: bool = False,
    strict: bool = False,
    shareable: Callable[[Note], Note] = lambda note: note,
) -> Scored:
    """Score every metric on every attribute. Unless `strict`, a metric that raises loses only its own values.

    `shares_rows` says that other runs will be tested on these very rows. `shareable` filters what a metric says.
    """
    scored = Scored()
    for view in outcome.by_attribute():
        test_set, home = TestSet(view), view.home and TestSet(replace(view.home, attribute=view.attribute))
        unweighted = (view if view.given_weights is None else replace(view, given_weights=None)).counts
        scored.groups += _group_rows(test_set, unweighted)
        scored.counts.append(count_rows(view, unweighted))
        along = RowCurves(view) if view.window else FeatureCurves(view)
        for name, metric in metrics.items():
            try:
                value, note = evaluate(metric, view)
                spread = uncertainty(metric, test_set, shares_rows) if note is None else _UNKNOWN
                if home:
                    spread = spread | _at_home(metric, home)
                curves = list(along.curves(name, metric, value))
            except Exception as error:
                if strict:
                    raise
                scored.scores.append(_failure(view.attribute, name, shareable(note_of(error))))
            else:
                row = {"attribute": view.attribute, "metric": name, "value": value, "failed": False}
                row["note"] = note and str(shareable(Quotation(note)))
                scored.scores.append(row | _groups_compared(metric, view.counts, note is None) | spread)
                scored.curves += curves
    return scored


def _groups_compared(metric: Any, counts: Counts, is_defined: bool) -> dict[str, Any]:
    """Say which kind of gap a metric took and, if it is the widest of several, to which group."""
    declared = Declaration.of(metric)
    between, group = declared.gap_between(counts.privileged is not None, bool(counts.singled_out)), None
    if declared.compares_rates and counts.singled_out and is_defined:
        group = counts.comparisons()[int(widest_gap(metric.of_counts, counts, declared)[1])].sides().groups[1]
    return {"gap_between": between, "gap_to": group}


def uncertainty(metric: Any, test_set: TestSet, shares_rows: bool) -> dict[str, Any]:
    """Compute a score's interval and its jackknife values, as columns of the scores table."""
    # The jackknife evaluates a metric once for each block of rows, which is slow unless the metric is a function of
    # the counts. For other metrics it is run only if their interval or a paired test will need it.
    is_needed = shares_rows and Declaration.of(metric).depends_on_rows
    has_blocks = hasattr(metric, "of_counts") or always_has_blocks(metric) or is_needed
    blocks = jackknife.as_text(test_set.values_without_each_block(metric).tolist()) if has_blocks else None
    square = metric.square(test_set.outcome) if getattr(metric, "square", None) else None
    columns = interval_of(metric, test_set)._asdict() | {"jackknife": blocks, "square": square}
    if chance := getattr(metric, "chance", None):
        for column, probability in (("usual_chance", _USUAL_CHANCE), ("chance_gap", ALPHA)):
            columns[column] = chance(test_set.outcome, test_set.rows_by_group, probability)
    return columns


def _at_home(metric: Metric, home: TestSet) -> dict[str, float]:
    value, note = evaluate(metric, home.outcome)
    low, high, _ = Interval() if note else interval_of(metric, home)
    return {"home_value": value, "home_margin": max(value - low, high - value)}


def _failure(attribute: str, metric: str, cause: Note) -> dict[str, Any]:
    row = {"attribute": attribute, "metric": metric, "value": math.nan, "note": f"{METRIC_FAILED}: {cause}"}
    return row | {"failed": True, "gap_between": None, "gap_to": None} | _UNKNOWN


def is_constant(outcome: Outcome) -> bool:
    """Tell whether every row gets the same prediction, which looks perfectly fair.

    A stream learner may waver while it has seen almost nothing, so a stream's first tenth is not counted.
    """
    settled = outcome.y_pred[len(outcome.y_pred) // 10 :] if outcome.window else outcome.y_pred
    return bool(settled.min() == settled.max())


def _group_rows(test_set: TestSet, unweighted: Counts) -> Iterator[dict[str, Any]]:
    outcome = test_set.outcome
    counts = outcome.counts
    figures = {"binary": _four_counts, "number": _means}.get(outcome.target.kind, lambda _: {})(outcome)
    effective = test_set.rows_by_group
    for at, group in enumerate(counts.groups):
        row = {"attribute": outcome.attribute, "group": group} | {name: own[at] for name, own in figures.items()}
        sizes = {"rows": int(unweighted.table[at].sum()), "effective_rows": float(effective[at])}
        yield row | sizes | {"privileged": at == counts.privileged, "singled_out": at in counts.singled_out}


def _four_counts(outcome: Outcome) -> dict[str, list[float]]:
    tn, fp, fn, tp = outcome.counts.table.reshape(-1, 4).T.tolist()
    return {"tp": tp, "fp": fp, "tn": tn, "fn": fn}


def _means(outcome: Outcome) -> dict[str, list[float]]:
    """Return each group's mean label, and the mean and standard deviation of its predictions and squared errors."""
    codes, totals = outcome.groups.codes, outcome.counts.table.ravel()

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(codes, outcome.weights * values, len(totals)) / np.where(totals, totals, np.nan))

    found = {"mean_label": mean(outcome.y_true)}
    for name, values in (("prediction", outcome.y_pred), ("squared_error", (outcome.y_pred - outcome.y_true) ** 2)):
        found[f"mean_{name}"] = means = mean(values)
        found[f"sd_{name}"] = np.sqrt(mean((values - means[codes]) ** 2))
    return {name: values.tolist() for name, values in found.items()}
