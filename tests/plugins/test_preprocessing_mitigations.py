"""Massaging, reweighing and Capuchin, judged by the rows that reach the learner."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from river.tree import HoeffdingTreeClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from biased_rows import Recorder, biased, gap
from fairbench import InputError, Unsupported, calls
from fairbench_plugins.baselines.trivial import Majority, NoChange
from fairbench_plugins.mitigations.capuchin import Capuchin
from fairbench_plugins.mitigations.group_threshold import GroupThreshold
from fairbench_plugins.mitigations.massaging import Massaging
from fairbench_plugins.mitigations.reweighing import Reweighing

capuchin = partial(Capuchin, admissible=["skill"])
every_mitigation = pytest.mark.parametrize("kind", [Massaging, Reweighing, capuchin, GroupThreshold])
both_repairs = pytest.mark.parametrize("repair", ["coupling", "factorization"])


def some_weights(n, seed=0):
    return np.random.default_rng(seed).integers(4, size=n) * 0.7


def numeric(n=200):
    X, y, groups = biased(n)
    return X[["skill"]], y, groups


@every_mitigation
def test_the_inputs_are_unchanged_and_the_groups_forwarded(kind):
    (X, y, groups), weights, learner = biased(), some_weights(400), Recorder()
    model = kind(learner).fit(X, y, sensitive_features=groups, sample_weight=weights)
    assert X.equals(biased()[0]) and np.array_equal(y, biased()[1])
    assert np.array_equal(weights, some_weights(400)) and not hasattr(learner, "X_")
    seen = model.estimator_
    assert seen.groups_.name == "sex" and seen.groups_.eq(seen.X_["sex"] == "M").all()
    assert np.array_equal(model.predict_proba(X)[:, 1], X["skill"])


@every_mitigation
def test_scores_are_offered_as_the_learner_offers_them(kind):
    X, y, groups = numeric()
    assert hasattr(kind(LogisticRegression()), "predict_proba")
    model = kind(LinearSVC()).fit(X, y, sensitive_features=groups)
    assert not hasattr(model, "predict_proba")
    assert np.array_equal(model.decision_function(X), model.estimator_.decision_function(X))


@every_mitigation
def test_bad_input_is_named(kind):
    X, y, groups = numeric()
    with pytest.raises(Unsupported, match="needs the groups"):
        kind(Recorder()).fit(X, y)
    for labels, given, message in [
        (y + 1, {}, "y should be 0 or 1"),
        (y, {"sensitive_features": groups.map({0: "F", 1: "M"})}, "sensitive_features should be .*, not '[FM]'"),
        (y, {"sensitive_features": groups[:5]}, "X has 200 rows"),
        (y, {"sensitive_features": groups[::-1]}, "another order"),
        (y, {"sample_weight": -np.ones(200)}, "at least 0"),
    ]:
        with pytest.raises(InputError, match=message):
            kind(Recorder()).fit(X, labels, **{"sensitive_features": groups} | given)


@pytest.mark.parametrize("kind", [Reweighing, capuchin])
def test_a_learner_without_weights_is_refused(kind):
    X, y, groups = numeric()
    with pytest.raises(Unsupported, match="takes no sample weights"):
        kind(KNeighborsClassifier()).fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weighted", [False, True])
def test_massaging_ends_within_one_flip_of_parity(seed, weighted):
    X, y, groups = biased(150, seed)
    groups = 1 - groups if seed % 2 else groups
    weights = some_weights(150, seed) if weighted else np.ones(150)
    model = Massaging(Recorder()).fit(X, y, sensitive_features=groups, sample_weight=weights)
    one_flip = weights.max() * (1 / weights[groups == 0].sum() + 1 / weights[groups == 1].sum())
    assert abs(gap(model.estimator_.y_, groups, weights)) < one_flip < abs(gap(y, groups, weights))
    assert (model.estimator_.y_ != y).sum() == model.details_["promoted"] + model.details_["demoted"]


@pytest.mark.parametrize(
    ("scores", "labels", "expected"),
    [
        ([0.1, 0.4, 0.2, 0.9, 0.3, 0.8, 0.6, 0.7], [0, 0, 0, 1, 0, 1, 1, 1], [0, 1, 0, 1, 0, 1, 0, 1]),
        ([0.5] * 8, [0, 0, 0, 1, 0, 1, 1, 1], [1, 0, 0, 1, 0, 0, 1, 1]),
        ([0.5] * 8, [0, 1, 0, 1, 0, 1, 1, 0], [0, 1, 0, 1, 0, 1, 1, 0]),
    ],
    ids=["the borderline rows", "ties add no flips", "fair labels stay"],
)
def test_massaging_worked_by_hand(scores, labels, expected):
    model = Massaging(Recorder(), ranker=Recorder())
    model.fit(np.c_[scores], labels, sensitive_features=[0] * 4 + [1] * 4)
    assert model.estimator_.y_.tolist() == expected and model.estimator_.weights_ is None


@pytest.mark.parametrize("telling", ["a rare level", "being missing"])
def test_massagings_own_ranker_sees_what_dense_input_loses(telling):
    """The last 40 rows are nearly all positive, so the three promotions go to the negatives among them."""
    at = np.arange(1240)
    groups, is_marked = at % 2, at >= 1200
    y = np.where(is_marked, at % 10 != 0, (at < 4) & (groups == 1)).astype(int)
    if telling == "a rare level":
        column = np.where(is_marked, 200 + at // 10, at % 100).astype(str)
    else:
        column = np.where(is_marked, np.nan, 1.0)
    model = Massaging(Recorder()).fit(pd.DataFrame({"x": column}), y, sensitive_features=groups)
    assert is_marked[model.estimator_.y_ > y].tolist() == [True] * 3


def test_massagings_memory_follows_the_data_and_not_the_levels():
    random, n_rows, n_columns = np.random.default_rng(0), 10_000, 10
    X = pd.DataFrame(random.integers(100, size=(n_rows, n_columns))).astype("category")
    groups = random.integers(2, size=n_rows)
    y = (random.random(n_rows) < 0.3 + 0.2 * groups).astype(int)
    tracemalloc.start()
    model = Massaging(Majority()).fit(X, y, sensitive_features=groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    dense_one_hot = 8 * n_rows * n_columns * 100
    assert model.details_["promoted"] > 0 and peak < dense_one_hot / 5


@pytest.mark.parametrize("seed", range(4))
def test_reweighing_gives_parity_and_keeps_both_margins(seed):
    X, y, groups = biased(200, seed)
    given = some_weights(200, seed) if seed else None
    model = Reweighing(Recorder()).fit(X, y, sensitive_features=groups, sample_weight=given)
    assert gap(y, groups, model.estimator_.weights_) == pytest.approx(0, abs=1e-12)
    for margin in (y, groups):
        np.testing.assert_allclose(np.bincount(margin, model.estimator_.weights_), np.bincount(margin, given))


def test_reweighing_warns_of_an_empty_cell():
    with pytest.warns(UserWarning, match="group 0 has no favourable training row"):
        model = Reweighing(Recorder()).fit(np.zeros((4, 1)), [0, 0, 0, 1], sensitive_features=[0, 0, 1, 1])
    assert model.estimator_.weights_.tolist() == [0.75, 0.75, 1.5, 0.5]


class WeightLog:
    """A stream learner with no block path, whose every prediction depends on the last weight."""

    def __init__(self):
        self.weights = [0.0]

    def learn_one(self, x, y, w=1.0):
        self.weights.append(w)

    def predict_one(self, x):
        return int(self.weights[-1] > 1)


class BlocksOnly(Majority):
    def learn_one(self, x, y, sample_weight=None):
        raise AssertionError("the block path was not kept")


def running_weights(y, groups, half_life, weights=None):
    model = Reweighing(WeightLog(), half_life)
    model.test_then_train(pd.DataFrame(index=range(len(y))), y, sensitive_features=groups, sample_weight=weights)
    return np.array(model.estimator_.weights[1:])


def test_a_running_weight_is_the_batch_weight_of_the_faded_rows():
    (X, y, groups), given = biased(120), some_weights(120) + 0.1
    found = running_weights(y, groups, 30, given)
    for n in (40, 77, 120):
        faded = given[:n] * 0.5 ** (np.arange(n)[::-1] / 30)
        batch = Reweighing(Recorder()).fit(X[:n], y[:n], sensitive_features=groups[:n], sample_weight=faded)
        assert found[n - 1] == pytest.approx(batch.estimator_.weights_[-1])


def test_running_weights_follow_a_reversal_of_the_bias_only_if_they_forget():
    _, y, groups = biased(12_000)
    groups = np.concatenate([groups[:6000], 1 - groups[6000:]])
    late = slice(9000, None)
    forgetting, remembering = (running_weights(y, groups, half_life)[late] for half_life in (500, np.inf))
    assert abs(gap(y[late], groups[late], forgetting)) < 0.02
    assert abs(gap(y[late], groups[late], remembering)) > 0.2


@pytest.mark.parametrize("delay", [0, 1, 60])
@pytest.mark.parametrize(("by_row", "by_block"), [(Majority, BlocksOnly), (WeightLog, WeightLog)])
def test_reweighing_blocks_equal_its_rows(by_row, by_block, delay):
    (X, y, groups), weights = biased(300), some_weights(300)
    stream = calls.Stream(Reweighing(by_row(), 50), delay)
    predictions, scores = stream.row_by_row(X, y, sensitive_features=groups, sample_weight=weights)
    model, blocks = Reweighing(by_block(), 50), []
    for at in np.split(np.arange(300), [1, 1, 40, 170]):
        given = {"sensitive_features": groups[at], "sample_weight": weights[at]}
        blocks.append(calls.Stream(model, delay).test_then_train(X.take(at), y[at], **given))
        model = pickle.loads(pickle.dumps(model))
    assert np.array_equal(np.concatenate([block[0] for block in blocks]), predictions)
    if by_row is Majority:
        assert np.array_equal(np.concatenate([block[1] for block in blocks]), scores)
    else:
        assert scores is None and model.estimator_.weights == stream.learner.estimator_.weights


def test_reweighing_mixes_rows_and_blocks_around_a_river_tree():
    X, y, groups = biased(300)
    tree = HoeffdingTreeClassifier(grace_period=30, nominal_attributes=["job", "sex"])
    whole, mixed = (calls.Stream(Reweighing(tree)) for _ in range(2))
    expected = whole.test_then_train(X, y, sensitive_features=groups)[1]
    paths = [mixed.test_then_train, mixed.row_by_row, mixed.test_then_train]
    found = [
        path(X.take(at), y[at], sensitive_features=groups[at])[1]
        for path, at in zip(paths, np.split(np.arange(300), 3), strict=True)
    ]
    assert np.array_equal(np.concatenate(found), expected) and np.ptp(expected) > 0.5


def test_reweighing_streams_only_around_a_stream_learner_with_weights():
    X, y, groups = biased(20)
    assert not calls.is_stream_learner(Reweighing(Recorder()))
    with pytest.raises(Unsupported, match="NoChange takes no sample weights"):
        Reweighing(NoChange()).test_then_train(X, y, sensitive_features=groups)


def tables(X, y, weights):
    """For each job, the weight by inadmissible values and label."""
    rows = X.astype(object).fillna("missing").assign(y=y, weight=weights)
    for _, stratum in rows.groupby("job"):
        yield stratum.pivot_table("weight", ["sex", "tall"], "y", "sum", fill_value=0).to_numpy()


@both_repairs
@pytest.mark.parametrize("seed", range(3))
def test_capuchin_gives_every_stratum_its_table_of_rank_one(repair, seed):
    X, y, groups = biased(600, seed)
    X, weights = X.assign(tall=X["height"] > 1), some_weights(600, seed)
    model = Capuchin(Recorder(), repair, admissible=["job"], inadmissible=["tall"])
    seen = model.fit(X, y, sensitive_features=groups, sample_weight=weights).estimator_
    kept = weights > 0
    pairs = list(zip(tables(X[kept], y[kept], weights[kept]), tables(seen.X_, seen.y_, seen.weights_), strict=True))
    assert len(pairs) == model.details_["strata"] == 4
    for before, after in pairs:
        assert np.ptp(after[:, 1] / after.sum(axis=1)) < 1e-12 < np.ptp(before[:, 1] / before.sum(axis=1))
        left, values, right = np.linalg.svd(before)
        coupled = np.outer(before.sum(axis=1), before.sum(axis=0)) / before.sum()
        nearest = values[0] * np.outer(left[:, 0], right[0])
        np.testing.assert_allclose(after, coupled if repair == "coupling" else nearest)


@both_repairs
def test_capuchin_splits_a_tied_stratum_evenly_and_leaves_a_pure_one(repair):
    X = pd.DataFrame({"a": [0, 0, 1, 1]})
    seen = Capuchin(Recorder(), repair, ["a"]).fit(X, [0, 1, 1, 1], sensitive_features=[0, 1, 0, 1]).estimator_
    assert seen.y_.tolist() == [0, 1, 0, 1, 1, 1]
    np.testing.assert_allclose(seen.weights_, [0.5, 0.5, 0.5, 0.5, 1, 1])


@pytest.mark.parametrize(
    ("values", "strata"),
    [
        (range(40), 4),
        ([0] * 34 + [1, 2, 3, 4, 5, 6], 2),
        ([9] * 34 + [1, 2, 3, 4, 5, 6], 2),
        ([*range(36), *[np.nan] * 4], 5),
        ([np.nan] * 40, 1),
    ],
)
def test_capuchin_bins_numbers(values, strata):
    model = Capuchin(Recorder(), admissible=["0"]).fit(
        np.c_[list(values)], [0, 1] * 20, sensitive_features=[0, 0, 1, 1] * 10
    )
    assert model.details_["strata"] == strata


@both_repairs
def test_capuchin_is_skipped_if_most_of_the_weight_is_alone_in_its_stratum(repair):
    X, y, groups = pd.DataFrame({"id": list("aabcd")}), [0, 1, 0, 1, 1], [0, 1, 0, 1, 0]
    fit = partial(Capuchin(Recorder(), repair, ["id"]).fit, X, y, sensitive_features=groups)
    with pytest.raises(Unsupported, match=r"60% of the rows are alone.*admissible"):
        fit()
    assert fit(sample_weight=[1, 1, 1, 0, 0]).details_["share_alone"] == pytest.approx(1 / 3)
    with pytest.raises(Unsupported, match="80% of the rows are alone"):
        fit(sample_weight=[1, 1, 8, 0, 0])


@pytest.mark.parametrize("roles", [{}, {"admissible": []}, {"inadmissible": ["height"]}])
def test_capuchin_is_skipped_without_admissible_columns(roles):
    X, y, groups = biased()
    with pytest.raises(Unsupported, match="needs admissible"):
        Capuchin(Recorder(), **roles).fit(X, y, sensitive_features=groups)


def test_capuchin_tells_a_dropped_column_from_a_misspelt_one():
    X, y, groups = biased()

    def admitted(**roles):
        model = Capuchin(Recorder(), dataset_columns=tuple(X), **roles)
        return model.fit(X[["skill", "height"]], y, sensitive_features=groups).details_["admissible"]

    assert admitted(admissible=["skill", "job"]) == admitted(admissible=["skill"], inadmissible=["job"]) == ["skill"]
    with pytest.raises(InputError, match="unknown admissible column 'jobs'; did you mean 'job'"):
        admitted(admissible=["jobs"])
    with pytest.raises(InputError, match="'sex' cannot be admissible"):
        admitted(admissible=["sex"])
    with pytest.raises(InputError, match="admissible should be"):
        admitted(admissible="job")
