import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import fairbench
from biased_rows import LABELS, biased, many_groups, widest_gap
from fairbench import InputError, Unsupported
from fairbench.testing import assert_conforms
from fairbench_plugins.boosting.learner import FairBoosting
from fairbench_plugins.boosting.multipliers import STEP, Multipliers
from helpers import as_dataset, outcomes, people

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def fitted(X, y, groups, weights=None, **settings):
    model = FairBoosting(**{"max_iter": 20, "max_leaf_nodes": 6, "random_state": 0} | settings)
    return model.fit(X, y, sensitive_features=groups, sample_weight=weights)


def test_it_conforms():
    assert_conforms("fair-boosting", max_iter=10)


@pytest.mark.parametrize("weighted", [False, True])
def test_without_a_constraint_it_is_lightgbm(weighted):
    X, y, groups = many_groups(1000)
    weights = np.resize([0.5, 1.5], 1000) if weighted else None
    model = fitted(X, y, groups, weights, tolerance=1, folds=1)
    start, features = model.ensemble_.start, X[["skill", "district"]]
    peer = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=6, reg_lambda=1, n_jobs=1, verbosity=-1)
    peer.fit(features, y, sample_weight=weights, init_score=np.full(1000, start))
    np.testing.assert_allclose(model.decision_function(X), start + peer.predict(features, raw_score=True), atol=1e-4)
    assert model.model_size_ == len(peer.booster_.trees_to_dataframe())


@pytest.mark.parametrize("tolerance", [0, 0.1, 0.9])
def test_a_step_of_the_multipliers_is_the_proximal_one(tolerance):
    """It minimises the distance to the pushed values plus the tolerance's penalty, among those of mean 0."""
    _, y, groups = many_groups(200)
    weights = 1.0 + groups.to_numpy()
    sizes = np.bincount(groups, weights) / weights.sum()
    push = STEP * np.bincount(groups, weights * y) / np.bincount(groups, weights)

    def proximal(values):
        def cost(parts):  # the positive and negative parts, which make it smooth
            return sizes @ ((parts[:4] - parts[4:] - values) ** 2 + STEP * tolerance * (parts[:4] + parts[4:]))

        centred = {"type": "eq", "fun": lambda parts: sizes @ (parts[:4] - parts[4:])}
        parts = minimize(cost, np.zeros(8), bounds=[(0, None)] * 8, constraints=centred, tol=1e-14).x
        return parts[:4] - parts[4:]

    prices = Multipliers(y, groups.to_numpy(), weights, "statistical_parity", tolerance).step(y)
    np.testing.assert_allclose(prices, proximal(proximal(push) + push)[groups], atol=1e-5)


@pytest.mark.parametrize("constraint", LABELS)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_closes_the_gap_on_new_rows(constraint, weighted):
    def drawn(n, seed):
        X, y, groups = many_groups(n, seed, (0, 2, 9))
        return X, y, groups, np.where((X.skill > 0) & (groups == 9), 4.0, 1.0) if weighted else None

    X, y, groups, weights = drawn(20_000, 1)
    plain, fair = (
        fitted(*drawn(8000, 0), constraint=constraint, tolerance=tolerance, max_iter=60).predict(X)
        for tolerance in (1, 0.01)
    )
    assert widest_gap(plain, y, groups, constraint, weights) > 0.25
    assert widest_gap(fair, y, groups, constraint, weights) < 0.1  # the smallest cell's standard error is about 0.025
    assert np.average(fair == y, weights=weights) > 0.63


def test_the_gap_follows_the_tolerance():
    X, y, groups = many_groups(20_000, 1, (0, 1))
    for tolerance in (0.1, 0.3):
        model = fitted(*many_groups(8000, 0, (0, 1)), tolerance=tolerance, max_iter=60)
        assert model.details_["estimated_gap"] == pytest.approx(tolerance, abs=0.01)
        assert widest_gap(model.predict(X), y, groups) == pytest.approx(tolerance, abs=0.04)


def test_held_out_rates_close_the_gap_that_memorising_hides():
    def drawn(n, seed):
        X, y, groups = many_groups(n, seed, (0, 1))
        return X.join(pd.DataFrame(np.random.default_rng(seed + 9).random((n, 3))).add_prefix("noise")), y, groups

    X, y, groups = drawn(10_000, 1)
    settings = {"constraint": "equalized_odds", "max_iter": 100, "max_leaf_nodes": 31, "min_samples_leaf": 5}
    gaps = [
        widest_gap(fitted(*drawn(1500, 0), folds=folds, **settings).predict(X), y, groups, "equalized_odds")
        for folds in (1, 2)
    ]
    assert gaps[1] < gaps[0] / 2


def blind_cases():
    X, y, groups = biased(600)
    X["race"] = pd.Categorical(np.where(y ^ (np.arange(600) % 5 == 0), "a", "b"))  # it would be worth reading
    one_hot = fairbench.Encoder("numbers").fit(X).transform(X)
    codes = fairbench.Encoder("lossless").fit(X).transform(X).to_numpy()
    privileged_or_not = (X.race == "a") & (np.arange(600) % 2 == 0)
    return {
        "named": (X, y, groups.to_numpy(), ["race", "sex"], ["sex", "race"]),
        "named by the groups": (X, y, privileged_or_not.rename("race"), [], ["race"]),
        "one-hot": (one_hot, y, groups, ["race"], ["sex=F", "sex=M", "race=a", "race=b"]),
        "array": (codes, y, groups.to_numpy(), [4], [3, 4]),
        "intersection": (X, y, (2 * groups + X.race.cat.codes).rename("sex & race"), [], ["sex", "race"]),
    }


@pytest.mark.parametrize(("X", "y", "groups", "named", "ignored"), blind_cases().values(), ids=blind_cases())
def test_a_rows_answer_does_not_change_with_its_sensitive_columns(X, y, groups, named, ignored):
    model = fitted(X, y, groups, sensitive_columns=named)
    assert model.ignored_columns_ == ignored
    changed = pd.DataFrame(X).copy()
    for name in ignored:
        changed[name] = np.roll(changed[name], 1)
    changed = changed if isinstance(X, pd.DataFrame) else changed.to_numpy()
    np.testing.assert_array_equal(model.predict_proba(changed), model.predict_proba(X))
    np.testing.assert_array_equal(model.predict(changed), model.predict(X))
    assert model.score(X, y) > 0.65


def test_a_run_says_that_it_is_blind():
    (run,) = outcomes(as_dataset(people()), learners={"use": "fair-boosting", "max_iter": 10})
    assert (run.method_facts.reads_group, run.method_facts.fairness_aware) == ("no", True)


def test_a_row_is_answered_alone_as_among_others_even_in_a_new_group():
    X, y, groups = many_groups()
    known = (groups != 3).to_numpy()
    model = pickle.loads(pickle.dumps(fitted(X[known], y[known], groups[known])))
    scores = model.decision_function(X)
    for at in np.flatnonzero(~known)[:1], np.arange(600)[::-1], np.arange(0):
        np.testing.assert_array_equal(model.decision_function(X.take(at)), scores[at])
    assert np.mean((scores > 0) == y, where=~known) > 0.6


def test_rows_of_no_weight_are_not_there():
    X, y, groups = many_groups()
    kept = ((groups != 1) & (X.skill < 1)).to_numpy()
    weighted, dropped = fitted(X, y, groups, 3.0 * kept), fitted(X[kept], y[kept], groups[kept])
    np.testing.assert_array_equal(weighted.predict_proba(X), dropped.predict_proba(X))


def test_an_empty_cell_is_refused_only_if_its_rate_is_compared():
    X, y, groups = many_groups()
    y = y | (groups == 2).to_numpy()
    with pytest.raises(Unsupported, match="group 2 has no training row with label 0"):
        fitted(X, y, groups, constraint="equalized_odds")
    assert fitted(X, y, groups, constraint="equal_opportunity").score(X, y) > 0.7
    with pytest.raises(Unsupported, match="group 2 has no training row with label 1"):
        fitted(X, 1 - y, groups, constraint="equal_opportunity")


def test_with_nothing_to_learn_it_gives_the_commoner_label():
    X, _, groups = many_groups()
    y = (np.arange(600) % 4 > 0).astype(int)
    for rows, labels, members in [
        (X[["race"]], y, groups),
        (X.assign(skill=1.0, district=np.nan), y, groups),
        (X, y | 1, groups),
        (X[:4], y[:4], [0, 1, 0, 1]),
    ]:
        assert fitted(rows, labels, members, folds=5).predict(rows).all()


def test_what_cannot_work_is_refused():
    X, y, groups = many_groups()
    with pytest.raises(Unsupported, match="needs the groups"):
        fitted(X, y, None)
    with pytest.raises(Unsupported, match="only group 3 has training rows"):
        fitted(X, y, groups, 1.0 * (groups == 3))
    with pytest.raises(InputError, match="all their weights are zero"):
        fitted(X, y, groups, np.zeros(600))
    for name, value in {"constraint": "parity", "tolerance": -1, "sensitive_columns": "race"}.items():
        with pytest.raises(InputError, match=name):
            fitted(X, y, groups, **{name: value})
    with pytest.raises(ValueError, match="feature names"):
        fitted(X, y, groups).predict(X[["race", "skill", "district"]])


def test_without_lightgbm_its_cells_are_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    FairBoosting.warm_up()
    with pytest.raises(Unsupported, match=r'pip install "fairbench-harness\[boosting\]"'):
        outcomes(as_dataset(people()), learners="fair-boosting")
