"""Tests keep their level and intervals their coverage, over many experiments whose truth is known.

Each experiment draws a dataset, and runs two least-squares learners on two exchangeable pairs of its columns. Only the
fitting is done here, for speed: the splits, scores, leaderboard and comparison are fairbench's.
Run with -s for the figures.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.analysis.comparison import paired_tests
from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.data.splits import holdout_rows, kfold_rows
from fairbench.metrics.declaration import Declaration
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.scoring.cell import score_outcome

pytestmark = pytest.mark.slow
EXPERIMENTS, ROWS, RUNS = 1000, 600, 5
METRICS = {name: fairbench.create(name) for name in ("accuracy", "statistical_parity")}
PROTOCOLS = ["holdout", "kfold", "prequential"]


def draw(experiment, shared):
    """`shared` is how much of the label both learners can see. The more, the more variance stratifying hides."""
    random = np.random.default_rng([7, experiment])
    groups = (random.random(ROWS) < 0.7).astype(np.int8)
    pairs = random.normal(size=(2, ROWS, 2)) + 0.4 * groups[:, None]
    common = shared * (random.normal(size=ROWS) + 0.5 * groups)
    y = pairs.sum(axis=(0, 2)) + common - 1 + random.logistic(size=ROWS) > 0
    X = [np.column_stack([np.ones(ROWS), pair, common]) for pair in pairs]
    return X, y.astype(np.int32), groups, random.normal(size=ROWS)


def runs_of(protocol, X, y, groups):
    """For each run: its seed and fold, the rows tested, and their scores."""
    for run in range(RUNS):
        if protocol == "prequential":
            order = np.random.default_rng(run).permutation(ROWS)
            rows, terms = X[order], X[order, :, None] * X[order, None, :]
            moments = rows * (y[order, None] - 0.5)
            before = terms.cumsum(axis=0) - terms + np.eye(4), moments.cumsum(axis=0) - moments
            yield run, 0, order, (np.linalg.solve(before[0], before[1][..., None])[..., 0] * rows).sum(axis=1)
            continue
        strata, is_holdout = 2 * y + groups, protocol == "holdout"
        train, test = holdout_rows(strata, 0.3, run) if is_holdout else kfold_rows(strata, RUNS, run, 0)
        yield run * is_holdout, run * (not is_holdout), test, X[test] @ np.linalg.lstsq(X[train], y[train] - 0.5)[0]


def outcomes(protocol, experiment, shared, noise=0.0, favour=0.0):
    """B is made less accurate by `noise`, and less fair by `favour`."""
    pairs, y, groups, jitter = draw(experiment, shared)
    for method, X in zip("AB", pairs, strict=True):
        for seed, fold, rows, scores in runs_of(protocol, X, y, groups):
            scores += (noise * jitter[rows] + favour * groups[rows]) * (method == "B")
            named = {"g": pd.Categorical.from_codes(groups[rows], ["F", "M"])}
            outcome = fairbench.Outcome(y[rows], (scores > 0).astype(np.int32), named, {"g": "M"}, rows=rows)
            yield {"method": method, "seed": seed, "fold": fold}, outcome


def simulated(protocol, metrics, shared, **handicap):
    cells, scores, groups = [], [], []
    for experiment in range(EXPERIMENTS):
        for names, outcome in outcomes(protocol, experiment, shared, **handicap):
            names |= {"cell": str(len(cells)), "dataset": str(experiment), "protocol": protocol}
            scored, run = score_outcome(outcome, metrics), f"{names['seed']} {names['fold']}"
            scores += [names | row for row in scored.scores]
            groups += [names | row for row in scored.groups]
            facts = {"status": "ok", "kind": "row-stream" if protocol == "prequential" else "batch", "constant": False}
            sizes = {"n_test": len(outcome.rows), "n_train": ROWS - len(outcome.rows)}
            cells.append(names | facts | sizes | {"data": names["dataset"], "split": run, "predictions": names["cell"]})
    tables = [as_frame(*named) for named in (("scores", scores), ("cells", cells), ("groups", groups), ("curves", []))]
    record = {"metrics": {name: asdict(Declaration.of(metric)) for name, metric in metrics.items()}, "datasets": {}}
    return with_leaderboard(Results(Path(), None, *tables, record))


@pytest.mark.parametrize("shared", [0, 8])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_null_comparisons_are_seldom_rejected_and_intervals_cover(protocol, shared):
    results = simulated(protocol, METRICS, shared)
    tests, plain = (paired_tests(results, "A", None, corrected) for corrected in (True, False))
    for metric in METRICS:
        rows = results.leaderboard.query("metric == @metric")
        truth = rows["mean"].mean()
        covered = ((rows.ci_low <= truth) & (truth <= rows.ci_high)).mean()
        p_values, plain_p_values = (table.p_value[table.metric == metric] for table in (tests, plain))
        rejected = (p_values < 0.05).mean()
        print(
            f"{protocol} {shared} {metric}: {rejected=:.3f} {covered=:.3f} plain={(plain_p_values < 0.05).mean():.3f}"
        )
        assert (p_values.count(), rejected <= 0.08, covered >= 0.92) == (EXPERIMENTS, True, True)


def effect_in_standard_errors(protocol, metric, **handicap):
    differences = []
    for experiment in range(EXPERIMENTS, EXPERIMENTS + 300):  # not those that the power is measured on
        values = [abs(METRICS[metric](outcome)) for _, outcome in outcomes(protocol, experiment, 0, **handicap)]
        differences.append(np.mean(values[RUNS:]) - np.mean(values[:RUNS]))
    return abs(np.mean(differences)) / np.std(differences)


@pytest.mark.parametrize(("metric", "handicap"), [("accuracy", "noise"), ("statistical_parity", "favour")])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_difference_of_four_standard_errors_is_mostly_found(protocol, metric, handicap):
    size = 0.3
    for _ in range(4):
        size *= 4 / effect_in_standard_errors(protocol, metric, **{handicap: size})
    results = simulated(protocol, {metric: METRICS[metric]}, 0, **{handicap: size})
    tests = paired_tests(results, "A", metric, corrected=True)
    effect, power = tests.distance_difference.mean() / tests.distance_difference.std(), (tests.p_value < 0.05).mean()
    print(f"{protocol} {metric}: {effect=:.2f} {power=:.3f}")
    assert 3.6 < effect < 4.4
    # One round of five folds has four degrees of freedom, and the correction for their overlap is cautious.
    assert power > (0.5 if protocol == "kfold" else 0.8)
