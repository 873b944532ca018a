"""The trees and FairExp: the spelling of levels changes nothing, and inner splits respect units and time."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import calls
from fairbench_plugins.aranyani.learner import Aranyani
from fairbench_plugins.boosting import learner as boosting
from fairbench_plugins.cart.classifiers import Cart, FairCart
from fairbench_plugins.cart.growing import Grower
from fairbench_plugins.cart.kamiran import KamiranTree
from fairbench_plugins.cart.tree import Tree
from fairbench_plugins.fairexp import selector as fairexp
from fairbench_plugins.hoeffding.adaptive import AdaptiveForest, AdaptiveTree
from fairbench_plugins.hoeffding.ensemble import WindowEnsemble
from fairbench_plugins.hoeffding.fabboo import FABBOO
from fairbench_plugins.hoeffding.learners import FAHT, HoeffdingTree, KamiranHoeffdingTree
from fairbench_plugins.wide import selection
from respelling import respelt

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

Boosting = partial(boosting.FairBoosting, max_iter=30, tolerance=1, random_state=0)
FairExp = partial(fairexp.FairExp, budget=20, max_candidates=20, random_state=0)
BATCH = [partial(Cart, random_state=0), partial(FairCart, 4, random_state=0), KamiranTree, Boosting]
STREAM = [
    HoeffdingTree,
    FAHT,
    KamiranHoeffdingTree,
    WindowEnsemble,
    partial(AdaptiveTree, random_state=0),
    partial(AdaptiveForest, random_state=0),
    partial(FABBOO, n_members=3, random_state=0),
    partial(Aranyani, n_trees=1, depth=2, random_state=0),
]


def towns(n, seed=0):
    """Rows in 600 towns of one size, which decide four labels in five."""
    rng = np.random.default_rng(seed)
    town, job = rng.permutation(n) % 600, rng.integers(8, size=n)
    X = pd.DataFrame({"town": town.astype(str), "job": pd.Series(job.astype(str)).mask(job == 0)})
    y = np.where(rng.random(n) < 0.8, town % 2, job < 4)
    return X, y, pd.Series(rng.random(n) < 0.4 + 0.2 * y, dtype=int)


@pytest.mark.parametrize("make", BATCH + STREAM)
def test_the_spelling_and_order_of_levels_change_no_score(make):
    X, y, s = towns(3000)

    def scores(X):
        if make in STREAM:
            return make().test_then_train(X, y, sensitive_features=s)[1]
        return make().fit(X[:2400], y[:2400], sensitive_features=s[:2400]).predict_proba(X)

    np.testing.assert_array_equal(scores(respelt(X, 0)), scores(respelt(X, 1)))


def test_the_spelling_and_order_of_levels_change_none_of_fairexps_features():
    X, y, s = towns(3000)
    first, second = (FairExp(max_levels=300).fit_transform(respelt(X, at), y, sensitive_features=s) for at in (0, 1))
    np.testing.assert_array_equal(first, second)


def test_fairexp_can_choose_a_level_that_is_not_among_the_commonest():
    level = np.r_[np.arange(1500) % 30, np.full(40, 30)]
    selector = FairExp().fit(
        pd.DataFrame({"x": level.astype(str)}), level == 30, sensitive_features=np.arange(1540) % 2
    )
    assert selector.get_feature_names_out().tolist() == ["x=30"]


@pytest.mark.parametrize("make", [BATCH[0], Boosting, HoeffdingTree, partial(STREAM[-1], learning_rate=0.02)])
def test_the_last_of_600_levels_are_learned_too(make):
    X, y, s = towns(24_000)
    is_late = X["town"].isin(X["town"].unique()[300:])
    assert make().fit(X, y, sensitive_features=s).score(X[is_late], y[is_late]) > 0.8


def test_fair_boosting_gives_lightgbm_native_categories():
    X, y, s = towns(12_000)
    model = Boosting(folds=1).fit(X, y, sensitive_features=s)
    start, native = model.ensemble_.start, fairbench.Encoder("categories").fit(X).transform(X)
    peer = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=15, reg_lambda=1, n_jobs=1, verbosity=-1)
    peer.fit(native, y, init_score=np.full(len(y), start))
    np.testing.assert_allclose(model.decision_function(X), start + peer.predict(native, raw_score=True), atol=1e-3)


def test_a_person_who_is_seen_ten_times_does_not_deepen_the_pruned_tree():
    rng, person = np.random.default_rng(0), np.arange(2000) // 10
    draws = [(rng.normal(size=(200, 3))[person], rng.integers(2, size=200)[person]) for _ in range(9)]  # pure noise
    by_row, by_person = (
        np.median([Cart(random_state=0).fit(X, y, row_units=units).details_["pruned_depth"] for X, y in draws])
        for units in (None, person)
    )
    assert by_person < by_row / 2


@pytest.mark.parametrize("link", ["row_units", "row_order"])
@pytest.mark.parametrize("make", [partial(FairCart, random_state=0), Boosting, partial(FairExp, max_rows=400)])
def test_every_inner_split_keeps_units_whole_and_time_in_order(make, link, monkeypatch):
    rng, splits = np.random.default_rng(0), []
    values = rng.permutation(600) // (5 if link == "row_units" else 1)
    X = pd.DataFrame({"link": values.astype(float), "x": rng.normal(size=600)})  # the link shows where each row went
    y, s = (X["x"] + rng.normal(size=600) > 0).astype(int), rng.integers(2, size=600)
    weights = None if make.func is fairexp.FairExp else 1.0 * (np.arange(600) % 7 > 0)
    seen = values if weights is None else values[weights > 0]

    def spy(owner, name, record):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: record(*given) or original(*given, **more))

    def counted(tree, sample, rows):
        splits.append((seen[trained[-1]], seen[rows]))

    trained, sampled = [], []
    spy(Grower, "grow", lambda *given: trained.append(given[3] if len(given) > 3 else None))
    spy(Tree, "count", counted)
    spy(boosting, "grow", lambda *given: splits.extend((seen[a], seen[b]) for a, b in given[4]))
    spy(fairexp, "find_contexts", lambda rows, _: sampled.append(rows["link"].to_numpy()))
    spy(fairexp, "Scorer", lambda *given: splits.append((sampled[0][given[4]], sampled[0][given[5]])))
    calls.call(make(), "fit", X, y, sensitive_features=s, sample_weight=weights, **{link: values})
    assert splits
    for training, held_out in splits:
        assert not set(training) & set(held_out)
        assert link == "row_units" or training.max() < held_out.min()


def test_group_predictability_trains_on_no_later_row_and_no_tested_unit():
    data = fairbench.create("wide-stream", n_rows=100, n_features=60)
    dated, strata = data.replacing(ordered=True), np.arange(100) % 2
    assert sorted(selection._rows(dated, np.arange(40, 60), strata)[0]) == list(range(40))
    assert sorted(selection._rows(dated, np.arange(100), strata)[0]) == list(range(50))
    in_units = dated.replacing(units=np.arange(100) // 7)
    assert sorted(selection._rows(in_units, np.arange(40, 60), strata)[0]) == list(range(35))
