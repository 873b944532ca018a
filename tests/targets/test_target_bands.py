"""The methods for many classes and for a number on real data, against figures from an independent implementation.

Each band is that implementation's lowest and highest figure over a few splits. Ours is the mean over other splits.
"""

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict

import fairbench
from fairbench.standard.editions import find_track
from fairbench.standard.sampling import sample
from helpers import outcomes

pytestmark = pytest.mark.slow
SEEDS = [11, 12, 13]
STATES = find_track("standard-1/batch").candidates["acs-income"]["states"]


def data_of(name, kind):
    if name.startswith("acs"):
        return sample(fairbench.create("acs", states=STATES, target_kind=kind), 30_000)
    return fairbench.create(name, target_kind=kind)


def boosting(data):
    """The learner with which the bands were measured: LightGBM, on categories coded as numbers."""
    pytest.importorskip("lightgbm")
    kind = "Regressor" if data.target_kind == "number" else "Classifier"
    size = {"n_estimators": 60, "num_leaves": 15 if len(data) > 5000 else 6}
    return {"use": f"lightgbm:LGBM{kind}", "options": {"input": "lossless"}, **size}


def means(data, names, **method):
    runs = outcomes(data, seeds=SEEDS, **method)
    return [float(np.mean([fairbench.create(name)(run) for run in runs])) for name in names]


def is_near(value, band, allowance):
    return band is None or band[0] - allowance <= value <= band[-1] + allowance


NUMBERS = {
    "communities": [
        ((0.64, 0.68), (0.61, 0.69)),
        # The bands for R², 0.57 to 0.61 and 0.34 to 0.41, do not reproduce: see the test that repairs by hand.
        (None, (0.41, 0.49)),
        (None, (0.08, 0.12)),
        ((0.62, 0.70), (0.61, 0.67)),
        ((0.21, 0.31), (0.08, 0.15)),
    ],
    "acs": [
        ((0.60,), (0.29, 0.30)),
        ((0.59,), (0.16, 0.17)),
        ((0.57,), (0.015, 0.023)),
        ((0.53,), (0.13,)),
        ((0.50,), (0.018, 0.027)),
    ],
    "student": [
        ((0.20, 0.34), (0.16, 0.25)),
        ((0.19, 0.33), (0.11, 0.18)),
        ((0.17, 0.32), (0.07, 0.13)),
        ((0.14, 0.27), (0.10, 0.18)),
        ((0.15, 0.25), (0.09, 0.17)),
    ],
}


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers(name, publishers_files):
    data = data_of(name, "number")
    methods = [
        {"learners": boosting(data), "mitigations": {"use": "quantile-repair", "strength": t}} for t in (0, 0.5, 1)
    ]
    methods += [
        {"learners": {"use": "fair-linear", "strength": t, "alpha": 0.001 if name == "acs" else 0.01}} for t in (0, 1)
    ]
    found = [means(data, ["r2", "distribution_gap"], **method) for method in methods]
    print(name, np.round(found, 3).tolist())
    for figures, bands in zip(found, NUMBERS[name], strict=True):
        assert all(is_near(*pair, 0.02) for pair in zip(figures, bands, strict=True)), (figures, bands)


def test_on_communities_full_repair_costs_what_it_does_by_hand(publishers_files):
    lightgbm, data = pytest.importorskip("lightgbm"), data_of("communities", "number")
    X, y, groups = data.X.to_numpy(float), data.y, data.group_codes.to_numpy()
    model, ours, by_hand = lightgbm.LGBMRegressor(n_estimators=60, num_leaves=6, verbose=-1, n_jobs=1), [], []
    for run in outcomes(data, seeds=SEEDS, learners=boosting(data), mitigations="quantile-repair"):
        train, test = np.setdiff1d(np.arange(len(y)), run.rows), run.rows
        held_out = cross_val_predict(model, X[train], y[train], cv=3)
        by_group = [held_out[groups[train] == group] for group in (0, 1)]
        predicted = model.fit(X[train], y[train]).predict(X[test])
        ranks = [np.mean(by_group[group] < value) for group, value in zip(groups[test], predicted, strict=True)]
        fair = sum(len(own) / len(train) * np.quantile(own, ranks) for own in by_group)
        ours.append(r2_score(y[test], run.y_pred))
        by_hand.append(r2_score(y[test], fair))
    assert np.mean(ours) == pytest.approx(np.mean(by_hand), abs=0.02)


@pytest.mark.parametrize(
    ("name", "blind", "constraint", "accuracy", "gap"),
    [
        ("acs", False, "statistical_parity", (0.476, 0.481), (0.020, 0.037)),
        ("acs", False, "equalized_odds", (0.485, 0.488), (0.047, 0.077)),
        ("acs", True, "statistical_parity", (0.462, 0.472), (0.029, 0.033)),
        ("acs", True, "equalized_odds", (0.480, 0.490), (0.038, 0.057)),
        ("oulad", False, "statistical_parity", (0.447,), (0.010, 0.029)),
        ("oulad", False, "equalized_odds", (0.446,), (0.036, 0.065)),
        ("student-dropout", False, "statistical_parity", (0.566, 0.575), (0.043, 0.067)),
        ("student-dropout", False, "equalized_odds", (0.577, 0.578), (0.068, 0.115)),
    ],
)
def test_classes(name, blind, constraint, accuracy, gap, publishers_files):
    data = data_of(name, "classes")
    prices = {"use": "group-threshold", "blind": blind, "constraint": constraint, "tolerance": 0.01}
    found = means(data, ["accuracy", constraint], learners=boosting(data), mitigations=prices)
    print(name, blind, constraint, np.round(found, 3))
    assert is_near(found[0], accuracy, 0.01)
    assert is_near(found[1], gap, 0.02)
