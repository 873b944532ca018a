"""`online-threshold` with `blind = true`."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fairbench
from fairbench import InputError, Unsupported, calls
from fairbench_plugins.online.logistic import OnlineLogistic
from fairbench_plugins.online.threshold import OnlineThreshold
from online_streams import STRATA, Echo, grouped_stream, run, widest_gap


def blind(learner, constraint="statistical_parity", columns=("group",)):
    return OnlineThreshold(learner, constraint, blind=True, sensitive_columns=columns)


def changed_answers(model):
    """How many of 60 rows get another answer or score when their group and its column are changed."""
    X, y, groups = grouped_stream(2060)
    run(model, X[:2000], y[:2000], groups[:2000])
    answers, others = [], [0, 3] if model.fairbench_reads_group else [0, 3, 50, None]
    for group in others:
        twin = copy.deepcopy(model)
        rows = list(calls.rows(X[2000:].assign(group=str(group))))
        scores = [twin.predict_proba_one(x, sensitive_features=group)[1] for x in rows]
        answers.append([scores, [twin.predict_one(x, sensitive_features=group) for x in rows]])
    return (np.ptp(answers, axis=0) > 0).sum(axis=1).tolist()


@pytest.mark.parametrize("constraint", STRATA)
def test_a_rows_answer_does_not_change_with_its_group_or_its_sensitive_columns(constraint):
    assert changed_answers(blind(OnlineLogistic(), constraint)) == [0, 0]
    assert min(changed_answers(OnlineThreshold(OnlineLogistic(), constraint))) > 0


@pytest.mark.parametrize("constraint", STRATA)
def test_in_a_block_a_rows_group_counts_only_once_its_label_has_arrived(constraint):
    X, y, groups = grouped_stream(2000)
    model = blind(OnlineLogistic(), constraint)
    expected = np.array(run(clone(model), X, y, groups, delay=300))
    X["group"], groups[1000:] = X["group"].to_numpy()[::-1], 7 - 2 * groups[1000:]
    found = np.array(run(model, X, y, groups, delay=300))
    assert np.array_equal(found[:, :1301], expected[:, :1301])
    assert not np.array_equal(found, expected)


@pytest.mark.parametrize("constraint", STRATA)
@pytest.mark.parametrize(("delay", "weighted"), [(0, False), (1000, True)])
def test_the_gap_is_held_through_a_proxy(constraint, delay, weighted):
    X, y, groups = grouped_stream(30_000, (0.4, 0.3, 0.3))
    weights = np.where(y == groups % 2, 2.0, 1.0) if weighted else None
    granted, _ = run(blind(Echo(), constraint), X, y, groups, weights, delay)
    assert widest_gap(granted, y, groups, constraint, weights) < (0.02 if delay else 0.015)
    assert widest_gap(X["p"] > 0.5, y, groups, constraint, weights) > 0.15
    assert np.mean(granted == y) > 0.74


@pytest.mark.parametrize("constraint", STRATA)
@pytest.mark.parametrize("seed", range(3))
def test_it_does_no_harm_where_no_column_tells_the_groups_apart(constraint, seed):
    X, y, _ = grouped_stream(8000, seed=seed)
    groups = np.random.default_rng(seed + 10).integers(2, size=len(y))
    granted, _ = run(blind(Echo(), constraint), X, y, groups)
    assert np.mean(granted == y) > np.mean((X["p"] > 0.5) == y) - 0.005


def test_the_learner_sees_neither_the_columns_nor_their_one_hot_forms():
    X, y, groups = grouped_stream(500)
    model = blind(OnlineLogistic())
    _, scores = run(model, pd.get_dummies(X, prefix_sep="=", columns=["group"]), y, groups)
    assert np.array_equal(scores, run(OnlineLogistic(), X[["p", "proxy"]], y)[1])
    assert model.ignored_columns_ == ["group=0", "group=1", "group=2", "group=3"]
    assert (model.fairbench_reads_group, OnlineThreshold(Echo()).fairbench_reads_group) == (False, True)


def test_a_learner_that_reads_the_group_is_refused_and_one_that_only_learns_from_it_is_not():
    X, y, groups = grouped_stream(300, (0.5, 0.5))
    reader = OnlineThreshold(Echo())
    for learner in reader, fairbench.create("reweighing", estimator=reader):
        with pytest.raises(Unsupported, match="reads the group"):
            run(blind(learner), X, y, groups)
    for learner in fairbench.create("faht"), fairbench.create("reweighing", estimator=OnlineLogistic()):
        assert np.array_equal(
            run(blind(learner), X, y, groups)[1], run(clone(learner), X[["p", "proxy"]], y, groups)[1]
        )


def test_the_columns_must_be_named_and_the_groups_must_come_with_the_labels():
    X, y, groups = grouped_stream(10)
    for columns in None, "group":
        with pytest.raises(InputError, match="sensitive_columns"):
            run(blind(Echo(), columns=columns), X, y, groups)
    with pytest.raises(InputError, match=r"sensitive_columns names \['gruop'\]"):
        run(blind(Echo(), columns=["gruop"]), X, y, groups)
    run(blind(Echo()).set_params(dataset_columns=list(X)), X[["p"]], y, groups)  # a selector has dropped it
    with pytest.raises(Unsupported, match="needs the groups"):
        blind(Echo(), columns=[]).learn_one({"p": 0.5}, 1)


@pytest.mark.slow
def test_a_run_supplies_the_columns_and_records_that_the_group_is_not_read(tmp_path):
    pytest.importorskip("river")
    suite = {
        "seeds": 1,
        "protocol": "prequential",
        "datasets": [{"use": "drift-stream", "n_rows": 1000}],
        "learners": ["online-logistic", "faht", "river.linear_model:LogisticRegression"],
        "mitigations": [{"use": "online-threshold", "blind": True}],
    }
    cells = fairbench.run(suite, out=tmp_path, jobs=1).cells
    assert list(cells["status"]) == ["ok"] * 3, list(cells["message"])
    assert list(cells["reads_group"]) == ["no"] * 3
