from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fairbench
import toys
from fairbench import Unsupported
from fairbench.data.splits import holdout_rows, kfold_rows
from fairbench.methods.sample import Sample
from fairbench.scoring.cell import score_outcome
from helpers import as_dataset, outcomes, people

PROTOCOLS = ["holdout", "kfold", "feature-stream", "prequential"]


class Spy:
    """Records the ids that it is shown, as a learner or as a selector."""

    fairbench_input = "frame"
    seen: ClassVar[list] = []

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y, sensitive_features=None):
        self.columns = list(X.columns)
        Spy.seen.append(("fit", X.copy(), sensitive_features))
        return self

    def predict(self, X):
        Spy.seen.append(("predict", X.copy(), None))
        return np.full(len(X), self.setting)

    def get_feature_names_out(self):
        return self.columns


@pytest.fixture
def spy(monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    monkeypatch.setattr("toys.Spy", Spy, raising=False)
    return Spy.seen


@given(st.integers(0, 1000), st.integers(20, 300), st.integers(2, 6))
def test_splits_partition_the_rows_in_proportion(seed, n, folds):
    strata = np.random.default_rng(seed).integers(4, size=n)
    train, test = holdout_rows(strata, 0.3, seed)
    assert sorted([*train, *test]) == list(range(n))
    assert len(test) == round(0.3 * n)
    assert np.abs(np.bincount(strata[test], minlength=4) - np.bincount(strata, minlength=4) * len(test) / n).max() <= 1
    tests = [kfold_rows(strata, folds, fold, seed)[1] for fold in range(folds)]
    assert sorted(np.concatenate(tests)) == list(range(n))
    assert np.ptp([np.bincount(strata[rows], minlength=4) for rows in tests], axis=0).max() <= 1


def test_splits_are_stratified_by_label_and_group_unless_turned_off():
    def spread(**suite):
        runs = outcomes(as_dataset(people()), learners="majority", seeds=8, **suite)
        return np.ptp([run.counts.table.sum(axis=-1) for run in runs], axis=0).max()

    assert spread() <= 1 < spread(stratify=False)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_test_row_is_seen_in_training(protocol):
    runs = outcomes(as_dataset(people()), protocol=protocol, learners="toys:Memorises")
    assert not any(run.y_pred.any() for run in runs)


@pytest.mark.parametrize("protocol", PROTOCOLS[:3])
def test_one_persons_rows_stay_on_one_side_even_in_tuning(protocol):
    frame = people().assign(id=np.arange(400) // 4)
    learner = {"use": "toys:Memorises", "tune": {"over": {"unused": [0, 1]}, "metric": "f1"}}
    for run in outcomes(as_dataset(frame, units=frame.id), protocol=protocol, learners=learner):
        assert not run.y_pred.any()
        assert [trial.value for trial in run.method_facts.trials] == [0, 0]
    assert outcomes(as_dataset(frame), protocol=protocol, learners=learner)[0].y_pred.any()


def test_tuning_and_selection_never_see_a_test_row(spy):
    learner = {"use": "toys:Spy", "tune": {"over": {"setting": [0, 1]}}}
    (run,) = outcomes(as_dataset(people()), selectors="toys:Spy", learners=learner)
    *before, last = (set(X["id"]) for _, X, _ in spy)
    assert last == set(run.rows)
    assert len(before) == 2 * 3 + 2
    assert not last & set.union(*before)
    assert before[-1] == set(range(400)) - last  # refitted on all the training rows


def test_the_tuned_setting_does_not_depend_on_the_test_labels():
    frame = people().rename(columns={"income": "x"})
    tested = frame.id >= 250
    flipped = frame.assign(approved=frame.approved.where(~tested, frame.approved.map({"yes": "no", "no": "yes"})))
    learner = {"use": "toys:Cut", "tune": {"over": {"cut": [-9, 0.7, 9]}}}
    first, second = (outcomes(as_dataset(f, test_rows=tested), learners=learner)[0] for f in (frame, flipped))
    assert first.method_facts.tuned == {"cut": 0.7}
    assert first.method_facts.trials == second.method_facts.trials


@pytest.mark.parametrize(("tolerance", "cut"), [(0.0, 0.7), (1.0, 9)])
def test_tuning_for_the_fairest_setting_within_a_tolerance(tolerance, cut):
    tune = {"over": {"cut": [0.7, 9]}, "metric": "statistical_parity", "accuracy_tolerance": tolerance}
    dataset = as_dataset(people().rename(columns={"income": "x"}))
    assert outcomes(dataset, learners={"use": "toys:Cut", "tune": tune})[0].method_facts.tuned == {"cut": cut}


def test_the_selection_rule():
    accuracy, distance = [0.9, 0.89, 0.89, 0.7, 0.95], [0.3, 0.1, 0.1, 0.0, np.nan]
    assert fairbench.choose_setting(accuracy, distance) == 3
    assert fairbench.choose_setting(accuracy, distance, 0.02) == 1
    assert fairbench.choose_setting(accuracy, distance, 0.02, reference=0.99) == 0
    assert fairbench.choose_setting([0.8, 0.9], [0.1, 0.1]) == 1


def test_every_method_and_protocol_gets_the_same_split():
    runs = [
        outcomes(as_dataset(people()), protocol=protocol, learners=learner, seeds=2)
        for protocol, learner in [
            ("kfold", "majority"),
            ("kfold", "logistic"),
            ("feature-stream", "majority"),
        ]
    ]
    assert len({tuple(tuple(run.rows) for run in folds) for folds in runs}) == 1
    assert set(runs[0][0].rows) != set(runs[0][5].rows)


def test_holdout_equals_scikit_learn_by_hand():
    frame = people().drop(columns=["id", "job"])
    dataset = fairbench.Dataset(frame[["income"]], frame.approved == "yes", frame.sex)
    (run,) = outcomes(dataset, learners="sklearn.linear_model:LogisticRegression")
    train = np.setdiff1d(range(400), run.rows)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(dataset.X.iloc[train], dataset.y[train])
    assert run.y_score == pytest.approx(model.predict_proba(dataset.X.iloc[run.rows])[:, 1])


def test_encoding_is_fitted_on_training_rows_only():
    train = pd.DataFrame({"n": [1.0, 2.0, 6.0], "c": pd.Categorical(list("bab"), categories=list("baz"))})
    test = pd.DataFrame({"n": [np.nan, 100.0], "c": pd.Categorical(["z", None], categories=list("baz"))})
    numbers = fairbench.Encoder("numbers").fit(train).transform(test)
    assert numbers.to_dict("list") == {
        "n": pytest.approx(np.array([-1, 97]) / np.std([1, 2, 6])),
        "c=b": [0, 0],
        "c=a": [0, 0],
    }
    assert fairbench.Encoder("codes").fit(train).transform(test).to_dict("list") == {
        "n": [2, 100],
        "c": [2, 3],
    }


def test_groups_reach_the_learner_after_their_column_is_dropped(spy):
    frame = people()
    (run,) = outcomes(as_dataset(frame), selectors="drop-sensitive", learners="toys:Spy")
    _, X, groups = spy[0]
    assert (list(X.columns), groups.name, run.method_facts.reads_group) == (
        ["id", "income", "job"],
        "sex",
        "no",
    )
    assert groups.tolist() == (frame.sex[X["id"]] == "M").tolist()


def test_a_one_hot_selection_maps_back_to_its_column(spy):
    frame = people().assign(approved=lambda f: np.where((f.job == "cook") ^ (f.id % 9 == 0), "yes", "no"))
    selector = {"use": "sklearn.feature_selection:SelectKBest", "k": 1}
    (run,) = outcomes(as_dataset(frame), selectors=selector, learners="toys:Spy")
    assert run.selected == ("job",)
    assert set(spy[0][1].job) == {"cook", "clerk", "nurse"}


def test_feature_stream_shows_only_what_has_arrived(spy):
    protocol = {
        "use": "feature-stream",
        "test_size": 0.3,
        "order": "reversed",
        "checkpoints": [1, 3],
        "orders": 3,
    }
    (run,) = outcomes(as_dataset(people()), protocol=protocol, selectors="toys:Spy", learners="majority")
    assert [list(X.columns) for _, X, _ in spy[:3]] == [
        ["sex"],
        ["sex", "job", "income"],
        ["sex", "job", "income", "id"],
    ]
    assert [(point.step, len(point.selected)) for point in run.checkpoints] == [(1, 1), (3, 3)]
    assert len(run.reselections) == 2


def test_an_incremental_selector_ends_where_a_batch_fit_does():
    method = {"selectors": "sfcf-ad1", "learners": "logistic"}
    german = fairbench.create("german")
    batch, streamed = (outcomes(german, protocol=protocol, **method) for protocol in ("kfold", "feature-stream"))
    assert [(run.selected, run.y_pred.tolist()) for run in batch] == [(r.selected, r.y_pred.tolist()) for r in streamed]


def test_an_empty_selection_falls_back_to_the_majority():
    frame = people().assign(approved=np.where(np.arange(400) % 3, "yes", "no"))
    (run,) = outcomes(as_dataset(frame), selectors={"use": "osfs", "alpha": 1e-9}, learners="logistic")
    assert (run.selected, run.method_facts.empty_selection, set(run.y_pred)) == ((), True, {1})


STREAM_METHODS = [
    {"learners": name}
    for name in ("majority", "no-change", "hoeffding-tree", "faht", "kamiran-hoeffding", "online-logistic")
] + [
    {"learners": {"use": "window-ensemble", "window": 100}},
    {"learners": "river.linear_model:LogisticRegression"},
    {"learners": "faht", "mitigations": "reweighing", "selectors": "drop-sensitive"},
    {"learners": "online-logistic", "mitigations": "online-threshold"},
]


@pytest.mark.parametrize("delay", [0, 25])
@pytest.mark.parametrize("method", STREAM_METHODS, ids=str)
def test_no_prediction_depends_on_its_own_label_or_a_later_row(method, delay):
    frame, row = people(1200), 900
    later = people(1200, seed=1).assign(job="astronaut", income=lambda f: f.income * 20)
    changed = pd.concat([frame[: row + 1], later[row + 1 :]])
    changed.loc[row - delay : row, "approved"] = frame.approved.map({"yes": "no", "no": "yes"})
    protocol = {"use": "prequential", "shuffle": False, "delay": delay}
    first, second = (outcomes(as_dataset(f), protocol=protocol, **method)[0] for f in (frame, changed))
    assert (first.y_pred == second.y_pred)[: row + 1].all()
    assert first.y_score is None or (first.y_score == second.y_score)[: row + 1].all()
    assert (first.y_pred != second.y_pred).any() or (first.y_score != second.y_score).any()


def test_a_label_arrives_exactly_delay_rows_later():
    protocol = {"use": "prequential", "delay": 7}
    (run,) = outcomes(as_dataset(people()), protocol=protocol, learners="toys:CountsRows")
    assert run.y_pred.sum() == 17


def test_a_stream_is_shuffled_by_its_seed_unless_it_has_a_time_order():
    stream = {"protocol": "prequential", "learners": "majority", "seeds": [4]}
    assert (outcomes(as_dataset(people()), **stream)[0].rows == np.random.default_rng(4).permutation(400)).all()
    assert (outcomes(as_dataset(people(), ordered=True), **stream)[0].rows == np.arange(400)).all()


@pytest.mark.parametrize(
    ("suite", "options", "reason"),
    [
        ({"protocol": "prequential", "learners": "logistic"}, {}, "look ahead"),
        ({"protocol": "prequential", "learners": "faht", "selectors": "osfs"}, {}, "look ahead"),
        ({"protocol": "prequential", "learners": "faht", "mitigations": "massaging"}, {}, "look ahead"),
        (
            {"protocol": "prequential", "learners": {"use": "faht", "tune": {"over": {"grace_period": [9]}}}},
            {},
            "tune",
        ),
        (
            {"learners": "sklearn.neighbors:KNeighborsClassifier", "mitigations": "reweighing"},
            {},
            "no sample weights",
        ),
        ({"learners": "toys:Memorises"}, {"weights": np.ones(400)}, "no sample weights"),
        ({"learners": "logistic", "mitigations": "massaging"}, {"privileged": None}, "no privileged value"),
        ({"learners": "logistic", "mitigations": "online-threshold"}, {}, "cannot learn one row at a time"),
        ({"learners": "majority", "protocol": "kfold"}, {"test_rows": np.arange(400) < 99}, "use holdout"),
    ],
)
def test_what_cannot_work_is_skipped_with_its_reason(suite, options, reason):
    with pytest.raises(Unsupported, match=reason):
        outcomes(as_dataset(people(), **options), **suite)


def test_probability_columns_in_another_order():
    class Backwards:
        fairbench_input, classes_ = "frame", (1, 0)

        def fit(self, X, y):
            return self

        def predict(self, X):
            return X.x

        def predict_proba(self, X):
            return np.column_stack([X.x, 1 - X.x])

    labels = [0, 1] * 10
    (run,) = outcomes(fairbench.Dataset({"x": labels}, labels, list("aabb") * 5), learners=[Backwards])
    assert fairbench.create("roc_auc")(run) == 1


def test_a_streaming_selector_sees_training_rows_only(spy, monkeypatch):
    monkeypatch.setattr(Spy, "add_features", Spy.fit, raising=False)
    protocol = {"use": "feature-stream", "test_size": 0.3, "checkpoints": 2}
    (run,) = outcomes(as_dataset(people()), protocol=protocol, selectors="toys:Spy", learners="majority")
    assert [list(X.columns) for _, X, _ in spy] == [["id", "income"], ["job", "sex"]]
    assert set(spy[0][1]["id"]) == set(range(400)) - set(run.rows)


def test_a_checkpoint_scores_as_a_run_on_the_features_so_far():
    frame, metrics = people(), {name: fairbench.create(name) for name in ("accuracy", "n_selected")}
    protocol = {"use": "feature-stream", "test_size": 0.3, "checkpoints": [1]}
    (run,) = outcomes(as_dataset(frame), protocol=protocol, learners="logistic")
    only_id = fairbench.Dataset(frame[["id"]], frame.approved == "yes", frame.sex)
    (alone,) = outcomes(only_id, learners="logistic")
    for curve in score_outcome(run, metrics).curves:
        assert curve.values.tolist() == [metrics[curve.metric](alone), metrics[curve.metric](run)]


def test_the_size_curve_follows_the_tree():
    german, protocol = fairbench.create("german"), {"use": "prequential", "shuffle": False, "window": 100}
    settings = {"grace_period": 50, "tau": 0.3}
    (run,) = outcomes(german, protocol=protocol, learners={"use": "hoeffding-tree", **settings})
    (curve,) = score_outcome(run, {"size": fairbench.create("model_size")}).curves
    by_hand = [
        fairbench.create("hoeffding-tree", **settings).fit(german.X[:n], german.y[:n]).model_size_ for n in curve.steps
    ]
    assert curve.values.tolist() == by_hand
    assert by_hand[0] < by_hand[-1]


def test_weights_count_in_training_and_in_scoring():
    frame = people()
    weights = np.where(frame.approved == "yes", 9.0, 1.0)
    (run,) = outcomes(as_dataset(frame, weights=weights), learners="majority")
    assert run.y_pred.all()
    assert fairbench.create("accuracy")(run) == pytest.approx(np.average(run.y_true, weights=weights[run.rows]))


def test_runtime_holds_selection_and_tuning_but_not_fetching_rows(monkeypatch, spy):
    """On a clock that moves by one at each call of a part, and by a thousand at each fetch."""
    fetches, fetch = [], Sample.X
    monkeypatch.setattr(Sample, "X", lambda *given: fetches.append(1) or fetch(*given))
    monkeypatch.setattr(
        "fairbench.methods.cost.time",
        SimpleNamespace(perf_counter=lambda: len(spy) + 1000 * len(fetches), process_time=float),
    )
    learner = {"use": "toys:Spy", "tune": {"over": {"setting": [0, 1]}}}
    assert outcomes(as_dataset(people()), selectors="toys:Spy", learners=learner)[0].seconds == len(spy) == 9


def test_a_datasets_hints_are_defaults_that_the_suite_overrides():
    dataset = as_dataset(people(), hints={"setting": 1})
    hinted, stated = outcomes(dataset, learners=[Spy, {"use": Spy, "setting": 0}])
    assert (set(hinted.y_pred), set(stated.y_pred)) == ({1}, {0})


def test_a_block_learner_cannot_change_a_stream_that_is_in_order():
    class Vandal(toys.CountsRows):
        def test_then_train(self, X, y):
            X["sex"].array[:] = "F"
            return y * 0, None

    outcomes(dataset := as_dataset(people(), ordered=True), protocol="prequential", learners=[Vandal])
    assert set(dataset.X.sex) == {"F", "M"}
