"""Means over 30 random 70/30 splits, against bands set beforehand from an independent implementation.

Parity is privileged minus the rest, for the favourable label.
"""

import numpy as np
import pytest

import fairbench
from fairbench_plugins.cart.classifiers import FairCart
from fairbench_plugins.datasets.census import adult
from fairbench_plugins.datasets.credit import german
from fairbench_plugins.datasets.crime import compas
from fairbench_plugins.datasets.portugal import student
from fairbench_plugins.datasets.synthetic import proxy_synthetic

pytestmark = pytest.mark.slow
SEEDS = range(30)


def assert_within(datasets, depth, penalty, parity_band, accuracy_band):
    figures = []
    for seed, dataset in zip(SEEDS, datasets, strict=True):
        X, y, s = dataset.X, dataset.y, dataset.sensitive_features
        train, test = fairbench.holdout_rows(2 * s.to_numpy() + y, 0.3, seed)
        model = FairCart(depth, penalty=penalty).fit(X.loc[train], y[train], sensitive_features=s[train])
        predicted, privileged = model.predict(X.loc[test]), s[test] == 1
        figures.append([predicted[privileged].mean() - predicted[~privileged].mean(), np.mean(predicted == y[test])])
    parity, accuracy = np.mean(figures, axis=0)
    assert parity_band[0] <= parity <= parity_band[1]
    assert accuracy_band[0] <= accuracy <= accuracy_band[1]


@pytest.mark.parametrize(
    ("recipe", "parity", "accuracy"),
    [("fair-cart", (-0.27, -0.12), (0.65, 0.7)), ("default", (0.2, 0.33), (0.645, 0.695))],
)
def test_synthetic(recipe, parity, accuracy):
    assert_within([proxy_synthetic(recipe=recipe, random_state=seed) for seed in SEEDS], 3, 0.1, parity, accuracy)


@pytest.mark.parametrize(
    ("penalty", "parity", "accuracy"),
    [(0.5, (0.13, 0.17), (0.846, 0.856)), (0, (0.015, 0.03), (0.772, 0.786))],
)
def test_adult(penalty, parity, accuracy):
    assert_within([adult(recipe="fair-cart")] * 30, 7, penalty, parity, accuracy)


def test_german():
    assert_within([german(recipe="fair-cart")] * 30, 3, 0.05, (-0.04, 0.09), (0.7, 0.735))


def test_student(publishers_files):
    assert_within([student(recipe="fair-cart")] * 30, 3, 0.1, (-0.02, 0.055), (0.905, 0.94))


@pytest.mark.parametrize(
    ("sensitive", "depth", "penalty", "parity", "accuracy"),
    [("race", 10, 0.005, (0, 0.14), (0.545, 0.62)), ("sex", 11, 0.01, (0.065, 0.115), (0.64, 0.665))],
)
def test_two_year_compas(compas_file, sensitive, depth, penalty, parity, accuracy):
    assert_within(
        [compas(recipe="fair-cart", sensitive=sensitive, follow_up="any")] * 30, depth, penalty, parity, accuracy
    )
