"""Frontiers are not flattered by long sweeps, and their tests keep their level, in experiments whose truth is known.

Each experiment draws people, and each setting sees their hidden merit through noise of its own. The splits, the blocks,
the metrics and the frontiers are fairbench's. Run with -s for the figures.
"""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.analysis.frontier_shape import plain_area
from fairbench.analysis.frontiers import Frontier
from fairbench.analysis.measurements import Measurements
from fairbench.analysis.runs import Design
from fairbench.data.splits import holdout_rows
from fairbench.scoring.jackknife import BLOCKS, hashed_blocks

ROWS, RUNS = 2000, 5
ACCURACY, PARITY = (fairbench.create(name).of_counts for name in ("accuracy", "statistical_parity"))
DESIGNS = {
    "holdout": Design("corrected t", 1 / RUNS + 3 / 7, 0.3),
    "one split": Design("seeds and rows", 1 / RUNS, 1, share_rows=True),
}
THREE = [(0.0, 0.3), (0.45, 0.3), (0.8, 0.3)]
"""Settings: how far each shifts the groups' scores towards each other, and how much noise is its own."""
FIFTEEN = {
    "five copies of each": THREE * 5,
    "with twelve worse ones": THREE + [(shift, noise) for shift, _ in THREE for noise in (0.45, 0.6, 0.9, 1.2)],
    "with twelve mixtures": THREE + [((0.0, 0.45, share), 0.3) for share in np.linspace(0.1, 0.9, 6)]
    + [((0.45, 0.8, share), 0.3) for share in np.linspace(0.1, 0.9, 6)],
}  # fmt: skip


def measured(y, groups, answers, protocol):
    """`answers` holds each method's predictions, by run and person."""
    blocks = hashed_blocks(fairbench.Outcome(y, y, {"sex": pd.Categorical(groups)}, {}), slice(None))
    methods, constant = {name: [] for name in answers}, []
    for run in range(RUNS):
        test = holdout_rows(2 * y + groups, 0.3, run * (protocol == "holdout"))[1]
        places = 8 * blocks[test] + 4 * groups[test] + 2 * y[test]
        for name, predictions in answers.items():
            by_block = np.bincount(places + predictions[run][test], minlength=8 * BLOCKS).reshape(BLOCKS, 2, 2, 2)
            whole = by_block.sum(axis=0, keepdims=True)
            counts = fairbench.Counts(np.concatenate([whole, whole - by_block]).astype(float), ("F", "M"), 1)
            methods[name].append(np.column_stack([ACCURACY(counts), np.abs(PARITY(counts))]))
        constant.append(counts.confusion[:, 0].sum(axis=1) / counts.confusion.sum(axis=(1, 2)))
    methods = {name: np.array(runs) for name, runs in methods.items()}
    return Measurements("", "", "", "", "accuracy", True, False, DESIGNS[protocol], np.array(constant), methods)


def experiment(number, sweeps, protocol):
    random = np.random.default_rng([11, number])
    groups = (random.random(ROWS) < 0.6).astype(int)
    merit = random.normal(size=ROWS) + 0.9 * (groups - 0.6) - 0.3
    y = (merit + 0.4 * random.logistic(size=ROWS) > 0).astype(int)

    def answers(shift, noise):
        if isinstance(shift, tuple):
            shift = np.where(random.random(ROWS) < shift[2], *shift[:2])
        # Its noise is part the person's and part the fit's, and each fit is a little better or worse by luck.
        noise = noise * (0.8 * random.normal(size=ROWS) + 0.6 * random.normal(size=(RUNS, ROWS)))
        return merit - shift * (groups - 0.6) + noise * random.uniform(0.7, 1.3, (RUNS, 1)) > 0

    every = {f"{name}{at}": answers(*one) for name, sweep in sweeps.items() for at, one in enumerate(sweep)}
    found = measured(y, groups, every | {"plain": answers(0.0, 0.3)}, protocol)
    return found, {name: Frontier(found, [f"{name}{at}" for at in range(len(sweep))]) for name, sweep in sweeps.items()}


@pytest.mark.slow
@pytest.mark.parametrize("protocol", DESIGNS)
def test_equally_good_sweeps_are_seldom_told_apart_and_intervals_cover(protocol):
    sweeps, limit = {"three": THREE, "three more": THREE} | FIFTEEN, 0.1
    areas, accuracies, means, constants = [], [], [], []
    for number in range(1000):
        found, frontiers = experiment(number, sweeps, protocol)
        areas.append({name: frontier.area("plain") for name, frontier in frontiers.items()})
        accuracies.append({name: frontier.accuracies([limit])[0] for name, frontier in frontiers.items()})
        means.append([found.mean_of(name) for name in ("three0", "three1", "three2")])
        constants.append(found.constant_accuracy)
    accuracy, gap = np.mean(means, axis=0).T
    lead = accuracy - np.mean(constants)
    truths = {
        "area": (areas, plain_area(gap / gap[0], lead / lead[0])),
        "accuracy": (accuracies, np.interp(limit, gap[::-1], accuracy[::-1])),
    }
    for figure, (estimates, truth) in truths.items():
        for name in list(sweeps)[1:]:
            rejected = np.mean([(one[name] - one["three"]).p_value < 0.05 for one in estimates])
            covered = np.mean([low <= truth <= high for low, high in (one[name].limits for one in estimates)])
            values = [one[name].value for one in estimates]
            print(f"{protocol}, {figure}, {name}: {rejected=:.3f} {covered=:.3f} {truth=:.4f}", end=" ")
            print(f"mean={np.mean(values):.4f} sd={np.std(values):.4f}")
            assert rejected <= 0.08 and covered >= 0.92


@pytest.mark.slow
@pytest.mark.parametrize("protocol", DESIGNS)
def test_a_worse_sweep_is_mostly_found(protocol):
    sweeps = {"three": THREE, "worse": [(shift, 0.65) for shift, _ in THREE]}
    pairs = (experiment(number, sweeps, protocol)[1] for number in range(300))
    differences = [pair["worse"].area("plain") - pair["three"].area("plain") for pair in pairs]
    values, power = [one.value for one in differences], np.mean([one.p_value < 0.05 for one in differences])
    print(f"{protocol}: {np.mean(values):.1f} points, or {-np.mean(values) / np.std(values):.1f} errors: {power=:.2f}")
    assert power > 0.5


@pytest.mark.parametrize("luck", ["the person's", "the fit's"])
def test_the_best_of_thirty_equal_settings_is_not_flattered(luck):
    reported, best = [], []
    for number in range(40):
        random = np.random.default_rng([12, number])
        y, groups = (random.random(ROWS) < 0.5).astype(int), random.integers(2, size=ROWS)
        if luck == "the person's":
            is_right = np.repeat(random.random((30, 1, ROWS)) < 0.6, RUNS, axis=1)
        else:
            is_right = random.random((30, RUNS, ROWS)) < random.normal(0.6, 0.03, (30, RUNS, 1))
        found = measured(y, groups, {str(at): np.where(own, y, 1 - y) for at, own in enumerate(is_right)}, "holdout")
        reported.append(Frontier(found, list(found.methods)).accuracies([0.5])[0].value)
        best.append(max(found.mean_of(name)[0] for name in found.methods))
    print(f"{luck}: reported {np.mean(reported):.4f} with sd {np.std(reported):.4f}, against {np.mean(best):.4f}")
    assert np.mean(best) > 0.625
    assert np.mean(reported) == pytest.approx(0.6, abs=3 * np.std(reported) / 40**0.5)
