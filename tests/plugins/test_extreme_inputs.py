"""Extreme values and weights, missing values and many levels: a method is unmoved, or says what it lost."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import fairbench
from fairbench import calls
from fairbench_plugins.boosting.learner import FairBoosting
from fairbench_plugins.cart.classifiers import Cart, FairCart
from fairbench_plugins.cart.kamiran import KamiranTree
from fairbench_plugins.fairexp.selector import FairExp
from fairbench_plugins.hoeffding.adaptive import AdaptiveForest, AdaptiveTree
from fairbench_plugins.hoeffding.ensemble import WindowEnsemble
from fairbench_plugins.hoeffding.learners import FAHT, HoeffdingTree, KamiranHoeffdingTree
from fairbench_plugins.mitigations.capuchin import Capuchin
from fairbench_plugins.mitigations.massaging import Massaging
from fairbench_plugins.mitigations.reweighing import Reweighing
from fairbench_plugins.online.logistic import OnlineLogistic
from fairbench_plugins.osfs.selectors import OSFS

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

N = 1200
RNG = np.random.default_rng(0)
GROUPS = pd.Series(RNG.integers(2, size=N), name="sex")
X, NOISE = np.round(100 * RNG.normal(size=N)), RNG.normal(size=N)
Y = (X + 30 * GROUPS.to_numpy() + 20 * RNG.normal(size=N) > 15).astype(int)
HUGE_INTEGERS = X.astype(np.int64) + 2**60

BATCH = {
    "cart": partial(Cart, 3),
    "fair-cart": partial(FairCart, 3, penalty=0.5),
    "kamiran-tree": partial(KamiranTree, 3, relabel=False),
    "fair-boosting": partial(FairBoosting, tolerance=0.2, max_iter=15, max_leaf_nodes=4, random_state=0),
    "reweighing": partial(Reweighing, Cart(3)),
    "massaging": partial(Massaging, Cart(3)),
    "coupling": partial(Capuchin, Cart(3), admissible=["x"]),
    "factorization": partial(Capuchin, Cart(3), "factorization", ["x"]),
}
STREAM = {
    "hoeffding-tree": HoeffdingTree,
    "faht": FAHT,
    "kamiran-hoeffding": KamiranHoeffdingTree,
    "window-ensemble": partial(WindowEnsemble, window=400),
    "adaptive-tree": partial(AdaptiveTree, random_state=0),
    "adaptive-forest": partial(AdaptiveForest, random_state=0),
    "online-logistic": OnlineLogistic,
}
LEARNERS = BATCH | STREAM
UNITS = {
    **{f"times {unit:g}": X * unit for unit in (1e-300, 1e-12, 1e-6, 1e12, 1e300, 4e305)},
    **{f"plus {origin:g}": X + origin for origin in (1e9, 1e15)},
}
SENTINELS = {
    "one": np.where(np.arange(N) == 5, 1e30, X),
    "first": np.where(np.arange(N) == 0, -1e30, X),
    "largest": np.where(np.arange(N) == 700, 1.7e308, X),
    "every twentieth": np.where(np.arange(N) % 20 == 3, -1e30, X),
}
fairexp = partial(FairExp, budget=20, max_candidates=8, random_state=0)


def each(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=cases.keys())


def table(x):
    return pd.DataFrame({"x": x, "noise": NOISE})


def fitted(make, x, y=Y, weights=None):
    return calls.fit(make(), table(x), y, sensitive_features=GROUPS, sample_weight=weights)


def predictions(make, x, y=Y, weights=None):
    return fitted(make, x, y, weights).predict(table(x))


@each("x", UNITS)
@each("make", LEARNERS)
def test_a_columns_unit_and_origin_do_not_matter(make, x):
    assert np.mean(predictions(make, x) == predictions(make, X)) > 0.99


@each("x", UNITS | {"huge integers": X.astype(np.int64) // 8 + 2**62})
@pytest.mark.parametrize("test", ["fisher-z", "g-squared"])
def test_osfs_selects_a_column_in_any_unit(test, x):
    selector = OSFS(test=test).fit(table(x).assign(copy=x), Y)
    assert selector.get_feature_names_out().tolist() == ["x"]
    assert selector.label_graph_.duplicates == {"copy": "x"}


@each("x", UNITS | SENTINELS | {"huge integers": HUGE_INTEGERS, "infinite": np.where(np.arange(N) == 5, np.inf, X)})
def test_fairexp_builds_useful_features_from_any_numbers(x):
    features = fitted(fairexp, x).transform(table(x))
    assert Cart(3).fit(features, Y).score(features, Y) > 0.88


@each("x", {"int64": HUGE_INTEGERS, "uint64": HUGE_INTEGERS.astype(np.uint64) + 2**63})
@each("make", BATCH)
def test_batch_methods_tell_huge_integers_apart(make, x):
    np.testing.assert_array_equal(predictions(make, x), predictions(make, X))


@each("make", BATCH)
def test_huge_integers_may_be_missing(make):
    huge, plain = (pd.Series(x).astype("Int64").mask(NOISE > 2) for x in (HUGE_INTEGERS, X))
    np.testing.assert_array_equal(predictions(make, huge), predictions(make, plain))


@pytest.mark.parametrize("make", [HoeffdingTree, OnlineLogistic])
def test_stream_learners_say_that_they_round_huge_integers(make):
    for learn in lambda: fitted(make, HUGE_INTEGERS), lambda: make().learn_one({"x": 2**60 + 1}, 1):
        with pytest.warns(UserWarning, match="'x' holds integers beyond"):
            learn()


def test_cart_refuses_integers_that_no_origin_keeps_apart():
    with pytest.raises(fairbench.InputError, match="'x' holds integers more than"):
        fitted(Cart, X.astype(np.int64) + np.where(NOISE > 0, 2**62, -(2**62)))


def test_a_tree_prints_thresholds_in_the_columns_own_unit():
    y = (X > 0).astype(int)
    assert "x <= 1000000000000000.5" in fitted(BATCH["cart"], X + 1e15, y).to_text()
    assert f"x <= {2**60} " in fitted(BATCH["cart"], HUGE_INTEGERS, y).to_text()
    plain, tiny = (fitted(HoeffdingTree, x).to_text().splitlines()[1].split()[2].strip(":") for x in (X, X * 1e-300))
    assert float(tiny) * 1e300 == pytest.approx(float(plain))


@each("x", SENTINELS)
@each("make", BATCH | {"online-logistic": OnlineLogistic})
def test_a_sentinel_leaves_the_rest_of_its_column_useful(make, x):
    assert np.mean((predictions(make, x) == predictions(make, X))[x == X]) > 0.95


@pytest.mark.parametrize("share", [0.35, 0.6])
def test_online_logistic_places_its_bins_despite_a_common_sentinel(share):
    kept = np.random.default_rng(1).random(N) > share
    x = np.where(kept, X + NOISE / 10, 1e30)
    granted, _ = OnlineLogistic().test_then_train(table(x), X > 0)
    assert np.mean((granted == (X > 0))[kept][100:]) > 0.9


def test_online_logistic_tells_infinities_from_missing_values():
    x = np.where(Y, np.inf, np.where(NOISE > 0, np.nan, -np.inf))
    np.testing.assert_array_equal(predictions(OnlineLogistic, x), Y)


@each("x", SENTINELS)
@pytest.mark.parametrize("make", [HoeffdingTree, WindowEnsemble])
def test_stream_trees_refuse_a_column_with_a_sentinel_unless_its_rows_have_no_weight(make, x):
    with pytest.raises(fairbench.Unsupported, match=r"far outlier in \['x'\].*`ignore`"):
        fitted(make, x)
    weights = 1.0 * (x == X)
    found, expected = (fitted(make, values, weights=weights).predict(table(X)) for values in (x, X))
    np.testing.assert_array_equal(found, expected)


@each("x", SENTINELS | {"and missing": np.where(NOISE > 1, np.nan, SENTINELS["every twentieth"])})
def test_osfs_finds_a_column_despite_a_sentinel(x):
    assert "x" in fitted(OSFS, x).get_feature_names_out()


@pytest.mark.parametrize("make", [HoeffdingTree, OSFS])
def test_sorted_skewed_and_rare_values_are_no_outliers(make):
    for x in np.arange(N) + 1e9, np.exp(NOISE), (np.arange(N) == 5) * 1.0, np.where(X > 150, X, 0):
        fitted(make, x)
    fitted(make, np.r_[np.zeros(200), 114, 99_999, np.abs(X[202:]) * 50])


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_a_rescaled_stream_is_the_same_by_rows_and_by_blocks(unit, delay):
    x = np.r_[np.nan, np.full(20, 3.0), X[21:]] * unit
    frame, y = table(np.where(NOISE > 1, np.nan, x))[:500], (Y | (NOISE > 1))[:500]
    by_rows = calls.Stream(HoeffdingTree(), delay).row_by_row(frame, y)[1]
    np.testing.assert_array_equal(HoeffdingTree().test_then_train(frame, y, delay=delay)[1], by_rows)


@each("make", LEARNERS)
def test_weights_of_one_are_no_weights(make):
    np.testing.assert_array_equal(predictions(make, X, weights=np.ones(N)), predictions(make, X))


@pytest.mark.parametrize("weight", [2.0**-1000, 2.0**1000])
@each("make", {name: make for name, make in BATCH.items() if name != "massaging"})  # its ranker's penalty counts rows
def test_the_scale_of_the_weights_does_not_matter_to_a_tree(make, weight):
    np.testing.assert_array_equal(predictions(make, X, weights=np.full(N, weight)), predictions(make, X))


@pytest.mark.parametrize("light", [0, 1e-300, 1e-20])
@each("make", LEARNERS)
def test_rows_of_next_to_no_weight_do_no_harm(make, light):
    spoilt = NOISE > 0.5
    granted = predictions(make, X, np.where(spoilt, 1 - Y, Y), np.where(spoilt, light, 1.5))
    assert np.mean((granted == Y)[~spoilt]) > 0.85


@pytest.mark.parametrize("light", [1e-300, 1e-3])
@each("make", LEARNERS)
def test_one_row_may_hold_nearly_all_the_weight(make, light):
    model = fitted(make, X, weights=np.where(np.arange(N) == 5, N, light))
    assert np.isfinite(model.predict_proba(table(X))).all()


def test_a_group_of_next_to_no_weight_is_still_a_group():
    weights = np.where(GROUPS, 2, 1e-300)
    assert np.mean(predictions(BATCH["fair-cart"], X, weights=weights) == Y) > 0.85
    assert fitted(BATCH["massaging"], X, weights=weights).details_["promoted"] > 0


def test_reweighing_takes_a_stream_that_starts_with_next_to_no_weight():
    weights = np.r_[1e-300, np.ones(N - 1)]
    stream = calls.Stream(Reweighing(OnlineLogistic()))
    by_rows = stream.row_by_row(table(X), Y, sensitive_features=GROUPS, sample_weight=weights)[1]
    model = Reweighing(OnlineLogistic())
    by_blocks = model.test_then_train(table(X), Y, sensitive_features=GROUPS, sample_weight=weights)[1]
    assert by_blocks == pytest.approx(by_rows)


@each("values", {"numbers": X, "constant": np.ones(N), "levels": np.where(NOISE > 0, "a", "b")})
@each("make", {name: make for name, make in LEARNERS.items() if name not in ("massaging", "faht")})
def test_the_label_may_be_that_a_value_is_missing(make, values):
    np.testing.assert_array_equal(predictions(make, pd.Series(values).mask(Y == 1)), Y)


def test_faht_splits_on_missingness_once_it_breaks_ties():
    x = pd.Series(X).mask(Y == 1)
    tree = fitted(partial(FAHT, tau=0.2), x)
    assert [line.split(":")[0].strip() for line in tree.to_text().splitlines()[1:]] == [
        "x is not missing",
        "x is missing",
    ]


@pytest.mark.parametrize("share", [0.3, 0.7])
@pytest.mark.parametrize("make", [Cart, partial(HoeffdingTree, max_levels=N)])
def test_a_new_level_is_not_taken_for_a_missing_value(make, share):
    y = (np.random.default_rng(1).random(N) < share).astype(int)
    x = pd.Series(np.arange(N).astype(str)).mask(y == 1)
    np.testing.assert_array_equal(fitted(make, x, y).predict(table(x + " new")), y)


@pytest.mark.parametrize("delay", [0, 7])
def test_levels_past_the_limit_are_not_taken_for_missing_values(delay):
    frame = table(pd.Series((np.arange(N) // 2).astype(str)).mask(Y == 1))
    with pytest.warns(UserWarning, match="max_levels=150"):
        by_rows = calls.Stream(HoeffdingTree(max_levels=150), delay).row_by_row(frame, Y)[1]
        granted, scores = HoeffdingTree(max_levels=150).test_then_train(frame, Y, delay=delay)
    np.testing.assert_array_equal(scores, by_rows)
    np.testing.assert_array_equal(granted[300:], Y[300:])


def test_cart_loses_none_of_500_levels():
    levels = np.arange(5000) % 500
    frame, y = pd.DataFrame({"x": levels.astype(str)}), np.random.default_rng(0).integers(2, size=500)[levels]
    assert Cart(3).fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("make", [partial(HoeffdingTree, max_levels=300)])
def test_a_column_past_a_methods_limit_is_named_once(make):
    with pytest.warns(UserWarning, match="'x'.*max_levels=") as caught:
        fitted(make, (np.arange(N) % 500).astype(str))
    assert len(caught) == 1


def test_capuchin_is_skipped_if_a_selector_leaves_no_admissible_column_or_rewrites_one():
    repair = partial(Capuchin, DummyClassifier(), dataset_columns=["x", "noise", "job", "sex"])
    fitted(partial(repair, admissible=["x", "job"]), X)
    with pytest.raises(fairbench.Unsupported, match=r"\['job'\]; name under admissible"):
        fitted(partial(repair, admissible=["job"]), X)
    with pytest.raises(fairbench.Unsupported, match=r"\['job'\]; name under admissible"):
        repair(admissible=["x", "job"]).fit(pd.DataFrame({"x": X, "job=a": X > 0}), Y, sensitive_features=GROUPS)


def test_a_misspelt_name_to_ignore_is_refused_in_rows_too():
    with pytest.raises(fairbench.InputError, match=r"ignore names \['gender'\]"):
        HoeffdingTree(ignore=["gender"]).learn_one({"sex": "F"}, 1)
