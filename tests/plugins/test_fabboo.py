import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB
from sklearn.base import clone

import adaptive_reference as reference
import fairbench
from biased_rows import gap
from fairbench import InputError, Unsupported, calls
from fairbench_plugins.hoeffding.ensemble import WindowEnsemble
from fairbench_plugins.hoeffding.fabboo import FABBOO, FABBOOThreshold
from fairbench_plugins.hoeffding.learners import HoeffdingTree
from hoeffding_reference import noisy_stream

EAGER = {"grace_period": 60, "delta": 0.01, "tau": 0.15}
CONSTRAINTS = ["statistical_parity", "equal_opportunity"]
X, Y, GROUPS = noisy_stream(20_000)


class Echo:
    """Its score is the column of that name."""

    def learn_one(self, x, y, sample_weight=1.0):
        pass

    def predict_proba_one(self, x):
        return {0: 1 - x["score"], 1: x["score"]}

    def predict_one(self, x):
        return int(x["score"] > 0.5)


@pytest.mark.parametrize("delay", [0, 9])
def test_it_equals_the_plain_python_reference(delay):
    rows, y, groups = X[:400].fillna({"skill": 0.0, "job": "a"}), Y[:400], GROUPS[:400]
    trees = [reference.AdaptiveTree(seed, **EAGER) for seed in reference.seeds(3, 3)]
    expected = reference.scores(reference.Boosting(trees), rows, y, groups, np.ones(400), delay)
    model = FABBOO(**EAGER, n_members=3, random_state=3)
    granted, scores = model.test_then_train(rows, y, sensitive_features=groups, delay=delay)
    assert scores == pytest.approx(expected, abs=1e-9)
    assert granted.tolist() == reference.decisions(scores, y, groups, False, 2000, delay=delay)
    assert calls.model_size(model) == sum(reference.size(tree.root) for tree in trees) > 3


@pytest.mark.parametrize("delay", [0, 40])
@pytest.mark.parametrize("queue_size", [1, 7, 2000])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_cut_off_equals_the_plain_python_reference(constraint, queue_size, delay):
    rng, groups = np.random.default_rng(0), GROUPS[:1500]
    favoured = np.where(np.arange(1500) // 500 == 1, 1 - groups, groups)  # the gap changes sides
    scores = np.round(0.8 * rng.random(1500) + 0.2 * favoured, 2)  # with ties
    y = (rng.random(1500) < scores).astype(int)
    expected = reference.decisions(scores, y, groups, constraint == "equal_opportunity", queue_size, delay=delay)
    model = FABBOOThreshold(Echo(), constraint=constraint, queue_size=queue_size)
    for run in "row_by_row", "test_then_train":
        stream = calls.Stream(clone(model), delay)
        granted, passed_on = getattr(stream, run)(pd.DataFrame({"score": scores}), y, sensitive_features=groups)
        assert granted.tolist() == expected
        np.testing.assert_array_equal(passed_on, scores)


@pytest.mark.parametrize("delay", [0, 1000])
@pytest.mark.parametrize("weights", [np.ones(len(Y)), np.where(X.hours > 45, 2.2, 0.6)], ids=["plain", "weighted"])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_it_closes_most_of_the_gap_with_late_labels_and_weights(constraint, weights, delay):
    model, counted = FABBOOThreshold(HoeffdingTree(), constraint=constraint), weights
    granted, scores = model.test_then_train(X, Y, sensitive_features=GROUPS, sample_weight=weights, delay=delay)
    if constraint == "equal_opportunity":
        counted = weights * Y
    # Not all of it: the cut-off is below the queue's top only while some grants are owed.
    assert abs(gap(granted, GROUPS, counted)) < gap(scores > 0.5, GROUPS, counted) / 4
    np.testing.assert_array_equal(granted[GROUPS == 1], scores[GROUPS == 1] > 0.5)


def test_a_gap_in_favour_of_the_unprivileged_stays():
    model = FABBOOThreshold(HoeffdingTree())
    granted, scores = model.test_then_train(X, Y, sensitive_features=1 - GROUPS)
    np.testing.assert_array_equal(granted[500:], scores[500:] > 0.5)
    assert model.cutoff_ == 0.5


def test_rows_that_were_never_predicted_are_decided_when_learned():
    model, taught = FABBOOThreshold(GaussianNB()), FABBOOThreshold(GaussianNB())
    rows = X[["hours"]][:300]
    model.test_then_train(rows, Y[:300], sensitive_features=GROUPS[:300])
    for x, y, group in zip(calls.rows(rows), Y, GROUPS, strict=False):
        taught.learn_one(x, y, sensitive_features=group)
    assert taught.cutoff_ == model.cutoff_ < 0.5


def test_a_label_that_never_comes_does_not_put_the_others_out_of_step():
    model = FABBOOThreshold(Echo())
    for score, group in (0.1, 0), (0.9, True), (0.3, 0):
        model.predict_one({"score": score}, sensitive_features=group)
    model.learn_one({"score": 0.9}, 1, sensitive_features=1)
    model.learn_one({"score": 0.3}, 1, sensitive_features=0)
    assert model.cutoff_ == 0.3
    assert model._cutoff.state["rows"].tolist() == [[2, 1]]


@pytest.mark.slow
def test_in_a_suite_it_is_said_to_decide_by_group_and_not_to_steer_test_rows(tmp_path):
    small = {"use": "fabboo", "n_members": 2}
    suite = {"seeds": 1, "datasets": "german", "protocol": "prequential"}
    cross = [
        {"learners": [small, {"use": "window-ensemble", "estimator": small}]},
        {"learners": "adaptive-tree", "mitigations": ["none", "fabboo-threshold"]},
        {"learners": [small], "protocol": "holdout"},
    ]
    cells = fairbench.run(suite | {"cross": cross}, tmp_path, jobs=1).cells
    assert cells.status.tolist() == ["ok", "skipped", "ok", "ok", "ok"]
    assert cells.reads_group.dropna().tolist() == ["decides by it", "as a feature", *["decides by it"] * 2]
    assert cells.caveat.str.contains("not steered", na=False).tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: FABBOO().test_then_train(X, Y), "FABBOO needs the groups"),
        (lambda: FABBOO().predict_one({}), "FABBOO needs the groups"),
        (lambda: WindowEnsemble(FABBOO()).learn_one({}, 1), "cut-offs would be lost"),
        (lambda: FABBOOThreshold(fairbench.create("logistic")).predict_one({}, sensitive_features=0), "batch learner"),
        (lambda: FABBOOThreshold(fairbench.create("no-change")).predict_one({}, sensitive_features=0), "no scores"),
    ],
)
def test_what_cannot_work_is_unsupported(work, message):
    with pytest.raises(Unsupported, match=message):
        work()


def test_bad_input_is_refused_by_name():
    model = FABBOOThreshold(Echo())
    with pytest.raises(ValueError, match="Echo gave nan as a probability"):
        model.predict_one({"score": np.nan}, sensitive_features=0)
    with pytest.raises(InputError, match="sensitive_features should be 0 or 1"):
        model.predict_one({"score": 0.5}, sensitive_features=2)
    model.test_then_train(pd.DataFrame({"score": [0.5]}), [1], sensitive_features=[0], delay=5)
    with pytest.raises(InputError, match="go on with delay=5"):
        model.learn_one({"score": 0.5}, 1, sensitive_features=0)
