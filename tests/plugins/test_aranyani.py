import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import fairbench
from biased_rows import biased, gap
from fairbench import InputError, Unsupported, calls
from fairbench.testing import assert_conforms
from fairbench_plugins.aranyani import kernel
from fairbench_plugins.aranyani.learner import Aranyani

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

N = 1200
RNG = np.random.default_rng(0)
GROUPS, X, NOISE = RNG.integers(2, size=N), np.round(100 * RNG.normal(size=N)), RNG.normal(size=N)
Y = (X + 30 * GROUPS + 20 * RNG.normal(size=N) > 15).astype(int)


def quick(penalty=0.1, **others):
    return Aranyani(penalty, learning_rate=0.03, random_state=0, **others)


def scores(x, y=Y, weights=None, **setting):
    frame = pd.DataFrame({"x": x, "noise": NOISE})
    return quick(**setting).test_then_train(frame, y, sensitive_features=GROUPS, sample_weight=weights)[1]


def score_by_paths(x, gates, logits):
    """The sum over every leaf of its path's chance times its value. `logits` is [tree, leaf, label]."""
    n_trees, n_leaves, _ = logits.shape
    left, values, total = expit(x @ gates).reshape(n_trees, -1), softmax(logits, axis=2)[..., 1], 0
    for leaf in range(n_leaves):
        node, reach = leaf + n_leaves, 1  # numbered from 1, so a left child is even
        while node > 1:
            turn = left[:, node // 2 - 1]
            node, reach = node // 2, reach * (1 - turn if node % 2 else turn)
        total += np.mean(reach * values[:, leaf])
    return total


def differences(function, at, step=1e-5):
    nudges = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.array([function(at + nudge) - function(at - nudge) for nudge in nudges]).reshape(at.shape) / (2 * step)


def loss_gradients(x, label, gates, logits):
    def loss(gates, logits):
        return -np.log(abs(1 - label - score_by_paths(x, gates, logits)))

    return differences(lambda at: loss(at, logits), gates), differences(lambda at: loss(gates, at), logits)


def start(learner, n_columns):
    """The starting weights, which a row of no weight makes and leaves alone."""
    learner.learn_one(dict.fromkeys(range(n_columns), 0.0), 0, sensitive_features=0, sample_weight=0)
    gates, margins = learner.model_.gates[kernel.WEIGHT, : n_columns + 1], learner.model_.leaves[kernel.WEIGHT]
    return gates.copy(), np.stack([0 * margins, margins], axis=2)


@pytest.mark.parametrize("label", [0, 1])
def test_the_gradients_are_those_of_finite_differences(label):
    learner, x = Aranyani(0, scale=False, random_state=1), np.array([1, 0.7, -1.3])
    by_gate, by_logit = loss_gradients(x, label, *start(learner, 2))
    learner.learn_one(dict(enumerate(x[1:])), label)
    # After one step, Adam's first moment is a fixed share of the gradient.
    found = [part[kernel.MOMENT] / (1 - kernel.BETA_1) for part in (learner.model_.gates, learner.model_.leaves)]
    assert found[0][:3] == pytest.approx(by_gate, abs=1e-9)
    assert np.stack([-found[1], found[1]], axis=2) == pytest.approx(by_logit, abs=1e-9)


def test_the_fairness_gradient_is_that_of_finite_differences():
    learner, rows = Aranyani(2, scale=False, random_state=1), np.array([[1, 0.7], [1, -0.4], [1, 0.2]])
    gates, logits = start(learner, 1)

    def gaps(gates):
        return expit(rows[2] @ gates) - expit(rows[:2] @ gates).mean(axis=0)

    def penalty(gates):
        size = abs(gaps(gates))
        return 2 * np.where(size < 0.01, size**2 / 2, size).sum()

    assert 0 < np.mean(abs(gaps(gates)) < 0.01) < 1
    learner.test_then_train(rows[:, 1:], [0, 1, 1], sensitive_features=[0, 0, 1])
    expected = loss_gradients(rows[2], 1, gates, logits)[0] + differences(penalty, gates)
    assert learner.model_.gates[kernel.MOMENT, :2] / (1 - kernel.BETA_1) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_stream_is_learned_as_by_the_plain_definition(weighted):
    rng = np.random.default_rng(0)
    groups, labels = np.r_[0, 0, rng.integers(2, size=58)], rng.integers(2, size=60)
    rows, weights = np.c_[np.ones(60), rng.normal(groups)], rng.uniform(0.1, 9, 60) if weighted else np.ones(60)
    learner = quick(1, n_trees=2, depth=2, scale=False)
    parts = list(start(learner, 1))
    moments, squares, lefts, slopes, expected, t = [0, 0], [0, 0], [], [], [], 0
    for i, x in enumerate(rows):
        expected.append(score_by_paths(x, *parts))
        gradients = [part * weights[i] / weights[: i + 1].mean() for part in loss_gradients(x, labels[i], *parts)]
        lefts.append(expit(x @ parts[0]))
        slopes.append(np.outer(x, lefts[-1] * (1 - lefts[-1])))
        if not groups[: i + 1].any():
            continue
        ours, theirs = (weights[: i + 1] * (groups[: i + 1] == group) for group in (1, 0))
        F, J = (np.average(terms, 0, ours) - np.average(terms, 0, theirs) for terms in (lefts, slopes))
        gradients[0] += np.where(abs(F) < 0.01, F, np.sign(F)) * J
        t += 1
        for k, gradient in enumerate(gradients):
            moments[k], squares[k] = 0.9 * moments[k] + 0.1 * gradient, 0.999 * squares[k] + 0.001 * gradient**2
            parts[k] -= 0.03 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * moments[k] / (np.sqrt(squares[k]) + 1e-7)
    _, found = learner.test_then_train(rows[:, 1:], labels, sensitive_features=groups, sample_weight=weights)
    assert found[1:] == pytest.approx(expected[1:], abs=1e-7)  # the first score is one half


def test_numbers_are_standardised_by_the_rows_learned_so_far():
    own, given = quick(), quick(scale=False)
    for i, x in enumerate(X[:100]):
        if i > 1:
            expected = given.predict_proba_one({"x": (x - X[:i].mean()) / X[:i].std()})
            assert own.predict_proba_one({"x": x}) == pytest.approx(expected)
        own.learn_one({"x": x}, Y[i], sensitive_features=GROUPS[i])
        standard = (x - X[: i + 1].mean()) / X[: i + 1].std() if i else 0.0
        given.learn_one({"x": standard}, Y[i], sensitive_features=GROUPS[i])


@pytest.mark.parametrize(
    ("penalty", "accuracy", "parity"),
    [
        pytest.param(0, (0.835, 0.837), (0.192, 0.199), marks=pytest.mark.slow),
        (0.1, (0.826, 0.829), (0.114, 0.116)),
        pytest.param(0.3, (0.822, 0.825), (0.099, 0.104), marks=pytest.mark.slow),
        pytest.param(1, (0.814, 0.817), (0.082, 0.083), marks=pytest.mark.slow),
        pytest.param(10, (0.785, 0.793), (0.031, 0.042), marks=pytest.mark.slow),
    ],
)
def test_the_authors_protocol_on_adult_gives_an_independent_versions_figures(penalty, accuracy, parity):
    data, training = fairbench.create("adult", recipe="sfcf"), slice(32_561)
    y, groups = data.y[training], data.sensitive_features.to_numpy()[training]
    coded = data.X[training].apply(lambda column: pd.factorize(column.to_numpy(), sort=True)[0])
    coded.update(data.X[training].select_dtypes("number"))
    coded, found = (coded - coded.mean()) / coded.std(), []
    for seed in range(10):
        learner = Aranyani(penalty, scale=False, random_state=seed)
        granted, _ = learner.test_then_train(coded, y, sensitive_features=groups)
        found.append([np.mean(granted == y), gap(granted, groups)])
    assert accuracy[0] - 0.01 <= np.mean(found, axis=0)[0] <= accuracy[1] + 0.01
    assert parity[0] - 0.02 <= np.mean(found, axis=0)[1] <= parity[1] + 0.02


def test_the_penalty_narrows_the_gap():
    frame, y, groups = biased(8000)
    plain, fair = (quick(penalty).test_then_train(frame, y, sensitive_features=groups)[0] for penalty in (0, 3))
    assert abs(gap(fair, groups)) < gap(plain, groups) / 2
    assert np.mean(fair == y) > 0.65


@pytest.mark.parametrize("delay", [0, 7, 150])
def test_rows_and_blocks_agree_on_awkward_streams(delay):
    frame, y, groups = biased(400)
    order = np.arange(400)
    frame["late"] = np.where(order < 90, np.nan, order)
    frame["many"] = pd.Series((order // 9).astype(str), dtype=object).mask(order < 30, None)
    frame["count"] = pd.Series(order % 5, dtype="Int64").mask(order % 7 == 0)
    frame["flag"] = order % 3 == 0
    weights = np.random.default_rng(0).choice([0, 0.5, 3], 400)
    learner, found = quick(max_levels=20), []
    with pytest.warns(UserWarning, match="'many' has more than max_levels=20"):
        stream = calls.Stream(quick(max_levels=20), delay)
        _, expected = stream.row_by_row(frame, y, sensitive_features=groups, sample_weight=weights)
        for at in map(slice, *zip(*pairwise([0, 0, 1, 20, 95, 95, 400]), strict=True)):
            given = {"sensitive_features": groups[at], "sample_weight": weights[at], "delay": delay}
            found.append(learner.test_then_train(frame[at], y[at], **given)[1])
            learner = pickle.loads(pickle.dumps(learner))
    np.testing.assert_array_equal(np.concatenate(found), expected)


@pytest.mark.parametrize(("unit", "origin"), [(1e-300, 0), (1e-12, 0), (1e300, 0), (4e305, 0), (1, 1e15)])
def test_a_columns_unit_and_origin_do_not_matter(unit, origin):
    assert scores(X * unit + origin) == pytest.approx(scores(X), abs=1e-6)


@pytest.mark.parametrize(("where", "value"), [(5, 1e30), (0, -1e30), (700, 1.7e308), (slice(3, None, 20), -1e30)])
def test_a_column_with_a_sentinel_is_refused(where, value):
    x = X.copy()
    x[where] = value
    with pytest.raises(Unsupported, match=r"far outlier in \['x'\].*`drop`"):
        scores(x)


def test_sorted_skewed_and_rare_values_are_no_outliers():
    for x in np.arange(N) + 1e9, np.exp(NOISE), (np.arange(N) == 5) * 1.0, np.where(X > 150, X, 0):
        assert np.isfinite(scores(x)).all()


def test_huge_integers_are_named():
    for learn in lambda: scores(X.astype(np.int64) + 2**60), lambda: quick(0).learn_one({"x": 2**53 + 1}, 1):
        with pytest.warns(UserWarning, match="'x' holds integers beyond"):
            learn()


@pytest.mark.parametrize("values", [X, np.ones(N), np.where(NOISE > 0, "a", "b")], ids=["numbers", "constant", "text"])
def test_the_label_may_be_that_a_value_is_missing(values):
    assert np.mean((scores(pd.Series(values).mask(Y == 1)) > 0.5)[300:] == Y[300:]) > 0.99


@pytest.mark.parametrize("weight", [1, 2.0**-1000, 2.0**1020])
def test_the_scale_of_the_weights_does_not_matter(weight):
    np.testing.assert_array_equal(scores(X, weights=np.full(N, weight)), scores(X))


@pytest.mark.parametrize("light", [0, 1e-300, 1e-20])
def test_rows_of_next_to_no_weight_do_no_harm(light):
    spoilt = NOISE > 0.5
    granted = scores(X, np.where(spoilt, 1 - Y, Y), np.where(spoilt, light, 1.5)) > 0.5
    assert np.mean((granted == Y)[~spoilt][200:]) > 0.85
    assert np.isfinite(scores(X, weights=np.where(np.arange(N) == 5, N, light))).all()


def test_it_waits_for_both_groups_and_says_so():
    frame, one_group = pd.DataFrame({"x": X}), np.zeros(N)
    learner = quick()
    learner.test_then_train(frame, Y, sensitive_features=one_group)
    assert not learner.model_.gates[kernel.SQUARE].any()
    assert "until it has seen both groups" in learner.caveat
    with pytest.raises(Unsupported, match="one group only"):
        quick().fit(frame, Y, sensitive_features=one_group)
    with pytest.raises(Unsupported, match="needs the groups"):
        quick().fit(frame, Y)
    assert quick(0).fit(frame, Y).score(frame, Y) > 0.85


def test_a_short_stream_is_named_and_a_small_table_is_learned_in_several_passes():
    streamed = Aranyani(random_state=0)
    streamed.test_then_train(X[:, None], Y, sensitive_features=GROUPS)
    assert "too few" in streamed.caveat
    fitted = Aranyani(random_state=0).fit(X[:, None], Y, sensitive_features=GROUPS)
    assert fitted.caveat is None
    assert fitted.score(X[:, None], Y) > 0.85


def test_bad_input_is_named():
    frame = pd.DataFrame({"x": X, "job": "cook"})
    learner = quick(0, scale=False).fit(frame, Y)
    before = learner.predict_proba(frame)
    for message, bad in {
        "'x' is numeric, and inf": frame.assign(x=np.inf),
        "'x' reaches 1e": frame.assign(x=1e200),
        "'x' is numeric, and 'a'": frame.assign(x="a"),
    }.items():
        with pytest.raises(InputError, match=message):
            learner.test_then_train(bad, Y)
        with pytest.raises(InputError, match=message):
            learner.learn_one(next(calls.rows(bad)), 1)
    with pytest.raises(InputError, match="lacks the column 'job'"):
        learner.predict(frame[["x"]])
    with pytest.raises(InputError, match="dates or times"):
        learner.predict(frame.assign(x=pd.Timestamp(0)))
    np.testing.assert_array_equal(learner.predict_proba(frame), before)
    learner.test_then_train(frame, Y, delay=3)
    with pytest.raises(InputError, match="go on with delay=3"):
        learner.test_then_train(frame, Y)
    with pytest.raises(InputError, match="penalty should be"):
        quick(-1).fit(frame, Y, sensitive_features=GROUPS)


@pytest.mark.slow
def test_a_million_rows_take_no_more_room_than_the_first():
    learner, sizes = Aranyani(random_state=0), []
    for seed in range(20):
        frame, y, groups = biased(50_000, seed)
        granted, _ = learner.test_then_train(frame, y, sensitive_features=groups, delay=100)
        sizes.append(len(pickle.dumps(learner)))
    assert max(sizes) < sizes[0] + 100
    assert np.mean(granted == y) > 0.7


def test_conformance():
    assert_conforms("aranyani")
