"""Scoring predictions that were made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd

from fairbench.core import defaults
from fairbench.core.errors import InputError, unknown
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.core.status import TargetKind
from fairbench.counts import Others
from fairbench.data import values
from fairbench.data.groups import (
    MissingGroup,
    as_groups,
    privileged_groups,
    rows_with_groups,
    with_intersections,
    with_missing_named,
)
from fairbench.data.targets import kinds_in_words, target_class
from fairbench.methods.building_metrics import bind_metric
from fairbench.metrics.declaration import Declaration
from fairbench.metrics.outcome import Outcome
from fairbench.scoring.cell import is_constant, score_outcome
from fairbench.scoring.chance import chance_gap
from fairbench.scoring.direction import ScoreFor, for_favorable
from fairbench.scoring.group_rates import class_rates, with_rates
from fairbench.scoring.hidden_groups import small_groups, worst_of_rest
from fairbench.scoring.intervals import TestSet

CONSTANT = "constant predictor: everyone gets the same answer, which looks perfectly fair"


@dataclass(frozen=True)
class Scorecard:
    scores: pd.DataFrame
    groups: pd.DataFrame


def score(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    *,
    favorable: object = None,
    privileged: object = None,
    y_score: Any = None,
    sample_weight: Any = None,
    metrics: Sequence[str] | None = None,
    by_group: bool = False,
    units: Any = None,
    missing_group: MissingGroup | None = None,
    others: Others = "each",
    score_for: ScoreFor | None = None,
    target_kind: TargetKind = "binary",
) -> pd.DataFrame:
    """Score predictions that were made elsewhere.

    It gives one row for each attribute and metric: its `value` and 95% interval, or null with a `note`.

    y_true, y_pred: labels and predictions. Series are matched by their index.
    sensitive_features: one column of groups, or a frame or dict of several.
    favorable: the favourable label. It may be left out for labels 0 and 1.
    privileged: the first attribute's privileged group, or `{attribute: group}`.
    y_score: higher where the favourable label is likelier.
    sample_weight: how much each row counts.
    metrics: their names. By default, all that need no model.
    by_group: give each group's counts and rates instead.
    units: a value for each row that one person's rows share, so that intervals do not count them as many people.
    missing_group: for rows whose group is empty, or written NA or NULL: "error", "drop" or "keep" (as a group).
    others: "each" gives the widest of the privileged group's gaps, to all the rest together and to each group of 100
        rows or more; `gap_to` names it. "pooled" gives only the first.
    score_for: "unfavorable" if `y_score` is a risk, higher where the unfavourable label is likelier. A score that looks
        like one is refused unless this is stated.
    target_kind: "binary", "classes" or "number". The last two have no favourable label and no `y_score`.

    >>> table = fairbench.score([1, 1, 0, 0], [1, 1, 1, 0], ["M", "M", "F", "F"], privileged="M")
    >>> float(table.set_index("metric").value["statistical_parity"])
    0.5
    """
    columns = {"y_score": y_score, "weights": sample_weight, "units": units}
    options: dict[str, Any] = {"missing_group": missing_group, "others": others, "score_for": score_for}
    options["target_kind"] = target_kind
    card = scorecard(y_true, y_pred, sensitive_features, favorable, privileged, metrics=metrics, **columns, **options)
    return card.groups if by_group else card.scores


def scorecard(
    y_true: Any,
    y_pred: Any,
    sensitive: Any,
    favorable: object,
    privileged: object,
    y_score: Any,
    weights: Any,
    metrics: Sequence[str] | None,
    units: Any = None,
    missing_group: str | None = None,
    others: Others = "each",
    score_for: ScoreFor | None = None,
    target_kind: TargetKind = "binary",
) -> Scorecard:
    if y_score is not None and target_class(target_kind).kind != "binary":
        raise InputError(f'scores are of use only with two labels; leave them out for target_kind = "{target_kind}"')
    for name, value, choices in (("others", others, Others), ("score_for", score_for or "favorable", ScoreFor)):
        if value not in get_args(choices):
            raise InputError(unknown(name, value, get_args(choices)))
    if not isinstance(sensitive, pd.DataFrame | Mapping):
        sensitive = {getattr(sensitive, "name", None) or "group": sensitive}
    sensitive = values.columns_by_name(sensitive)
    given = {"the target": y_true, "the prediction": y_pred, "the score": y_score, "the weight": weights}
    given["the unit"] = units
    names = {
        role: f"{role} {column.name!r}" if getattr(column, "name", None) else role for role, column in given.items()
    }
    columns = {names[role]: column for role, column in given.items() if column is not None}
    row = values.aligned(columns | {f"the sensitive column {name!r}": column for name, column in sensitive.items()})
    target, prediction, score_name, weight, unit = names.values()
    if row[target].empty:
        raise InputError("there are no rows to score")
    described = {str(name): f"the sensitive column {name!r}" for name in sensitive}
    if not described:
        raise InputError("give at least one sensitive column")
    row = {name: values.numbered_rows(column) for name, column in row.items()}
    if weights is not None:
        has_weight = values.rows_with_weight(row[weight], weight)
        row = {name: column[has_weight] for name, column in row.items()}
    has_group, _ = rows_with_groups({name: row[text] for name, text in described.items()}, missing_group)
    row = {name: column[has_group] for name, column in row.items()}
    if missing_group == "keep":
        row |= {text: with_missing_named(row[text]) for text in described.values()}
    kind, (labels, predicted) = target_class(target_kind).read(
        {name: row[name] for name in (target, prediction)}, favorable
    )
    groups = {name: as_groups(row[text], text) for name, text in described.items()}
    scores = None if y_score is None else values.as_numbers(row[score_name], score_name)
    outcome = Outcome(
        labels,
        predicted,
        with_intersections(groups),
        privileged_groups(groups, privileged),
        y_score=None if scores is None else for_favorable(scores, labels, predicted, score_for, score_name),
        given_weights=None if weights is None else values.as_numbers(row[weight], weight, lowest=0),
        units=None if units is None else values.as_units(row[unit], unit),
        others=others,
        target=kind,
    )
    return _scored(outcome, metrics)


def _scored(outcome: Outcome, names: Sequence[str] | None) -> Scorecard:
    registry = Registry()
    registry.warn_of_broken()
    installed = [e.name for e in registry.entries if e.kind == "metric" and e.package != DISTRIBUTION]
    metrics = {}
    for name in (
        [names]
        if isinstance(names, str)
        else names or dict.fromkeys([*defaults.SCORE_METRICS[outcome.target.kind], *installed])
    ):
        try:
            metric = bind_metric(registry.load(name, "metric"), {})
            if not (declared := Declaration.of(metric)).takes(outcome.target.kind):
                raise InputError(f"{name} takes {kinds_in_words(declared.targets)} as its target; see target_kind")
            metrics[name] = metric
        except InputError:
            if names:  # a broken plugin that nobody asked for breaks nothing
                raise
    scored = score_outcome(outcome, metrics)
    test_sets = {view.attribute: TestSet(view) for view in outcome.by_attribute()}
    for row in scored.scores:
        test_set = test_sets[row["attribute"]]
        declared = Declaration.of(metrics[row["metric"]]).on(test_set.groups)
        compared = test_set.groups if test_set.groups.singled_out else test_set.sides
        by_chance, small = row.pop("chance_gap", None), None
        row.pop("usual_chance", None)
        if declared.compares_rates:
            by_chance = chance_gap(compared, declared) if not declared.is_ratio and row["note"] is None else None
            if worst := worst_of_rest(test_set.groups, declared.among):
                uneven = f"the rest are not treated alike; lowest is {worst}"
                row["note"] = "; ".join(filter(None, [row["note"], uneven]))
        if declared.gap:
            small = small_groups(compared, declared.among or (None,))
        row["chance_gap"], row["small_groups"] = by_chance, small and str(small)
        if declared.gap and is_constant(outcome):
            row["note"] = "; ".join(filter(None, [row["note"], CONSTANT]))
    return Scorecard(
        pd.DataFrame(scored.scores)
        .drop(columns=["failed", "jackknife", "square", "gap_between"])
        .astype({"chance_gap": float}),
        _by_group(pd.DataFrame(scored.groups), outcome),
    )


def _by_group(groups: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    if outcome.target.kind == "binary":
        return with_rates(groups)
    if outcome.target.kind == "number":
        return groups.assign(rmse=groups.mean_squared_error**0.5).drop(
            columns=["mean_squared_error", "sd_squared_error"]
        )
    by_attribute = [pd.DataFrame(class_rates(view.counts)) for view in outcome.by_attribute()]
    return groups.join(pd.concat(by_attribute, ignore_index=True))
