"""Intervals and tests for many classes and for a number, in seeded experiments whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.analysis.runs import Design
from fairbench.core import defaults
from fairbench.data.targets import ClassesTarget, NumberTarget
from fairbench.metrics.declaration import Declaration
from fairbench.scoring.cell import uncertainty
from fairbench.scoring.intervals import TestSet as Rows

pytestmark = pytest.mark.slow
EXPERIMENTS, ROWS = 1000, 500
TARGETS = {"number": NumberTarget(), "classes": ClassesTarget(tuple("abc"))}
METRICS = {kind: {name: fairbench.create(name) for name in defaults.SCORE_METRICS[kind]} for kind in TARGETS}


def outcomes(kind, n, random, unfairness, n_groups=2):
    """Two equally good methods on the same people. With no `unfairness`, the groups are alike in every way."""
    codes = random.choice(n_groups, n, p=np.arange(n_groups, 0, -1) / np.arange(n_groups + 1).sum())
    signal = random.normal(unfairness * codes / (n_groups - 1), 1)
    values = [signal + random.normal(0, 0.6 + 0.2 * unfairness * (codes > 0)) for _ in range(3)]
    y_true, *answers = (
        values if kind == "number" else (np.digitize(one, [-0.4, 0.6]).astype(np.int32) for one in values)
    )
    groups = {"g": pd.Categorical.from_codes(codes, list("pqrs")[:n_groups])}
    privileged = {"g": "p"} if n_groups == 2 else {}
    return [fairbench.Outcome(y_true, one, groups, privileged, target=TARGETS[kind]) for one in answers]


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(("unfairness", "n_groups"), [(0.8, 2), (0, 3)])
def test_intervals_cover_and_equal_methods_are_seldom_told_apart(kind, unfairness, n_groups):
    random, metrics = np.random.default_rng(0), METRICS[kind]
    population = outcomes(kind, 2_000_000, random, unfairness, n_groups)[0]
    is_zero = {name: not unfairness and bool(Declaration.of(metric).gap) for name, metric in metrics.items()}
    truth = {name: 0.0 if is_zero[name] else metric(population) for name, metric in metrics.items()}
    design, found = Design("seeds and rows", 0.0, 1, share_rows=True), []
    for _ in range(EXPERIMENTS):
        ours, theirs = map(Rows, outcomes(kind, ROWS, random, unfairness, n_groups))
        for name, metric in metrics.items():
            declared, spread = Declaration.of(metric), uncertainty(metric, ours, shares_rows=True)
            values = [declared.distance([metric(one.outcome)]) for one in (ours, theirs)]
            blocks = [declared.distance(one.values_without_each_block(metric))[None] for one in (ours, theirs)]
            found.append(
                {
                    "metric": name,
                    "covers": spread["ci_low"] - 1e-12 <= truth[name] <= spread["ci_high"],
                    "rejects": design.p_value(np.subtract(*values), np.subtract(*blocks)) < 0.05,
                    "beyond_chance": abs(metric(ours.outcome)) > spread.get("chance_gap", np.inf) and is_zero[name],
                }
            )
    rates = pd.DataFrame(found).groupby("metric", sort=False).mean()
    print(kind, unfairness, n_groups, rates, sep="\n")
    assert rates.covers.min() >= 0.92
    assert rates.rejects.max() <= 0.08
    assert rates.beyond_chance.max() <= 0.08
