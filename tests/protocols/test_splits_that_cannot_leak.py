"""No split, in a protocol or inside a method, trains on a tested person or on a later row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import fairbench
from fairbench import RowLinks, Unsupported
from fairbench.core.notes.procedure import FoldsByTime, HoldoutByTime
from helpers import outcomes, scikit_learn_is_before

N = 600
SEEN = []


class Witness(ClassifierMixin, BaseEstimator):
    """Records the day and the person of the rows that it was fitted on, beside those that it is then asked about."""

    fairbench_input = "frame"

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.classes_ = X, np.array([0, 1])
        return self

    def predict_proba(self, X):
        if not set(self.rows_.day) <= set(X.day):  # a mitigation may also score its own training rows
            SEEN.append((self.rows_, X))
        score = 1 / (1 + np.exp(-X.x.to_numpy()))
        return np.column_stack([1 - score, score])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.5).astype(int)


def visits(dated, in_units, **more):
    random = np.random.default_rng(0)
    person = np.arange(N) // 3 if dated else random.permutation(N) // 3
    X = pd.DataFrame({"day": np.arange(N), "person": person, "x": random.normal(size=N), "g": person % 2})
    y = (X.x + random.normal(size=N) > 0).to_numpy()
    return fairbench.Dataset(X, y, "g", privileged=1, ordered=dated, units=person if in_units else None, **more)


WITNESS = {"use": Witness}
SEARCH = {"use": "sklearn.model_selection:GridSearchCV", "estimator": WITNESS, "param_grid": {"setting": [0, 1]}}
WITH_INNER_SPLITS = {
    "tune": {"learners": WITNESS | {"tune": {"over": {"setting": [0, 1]}}}},
    "thresholds": {"mitigations": "group-threshold", "learners": WITNESS},
    "a search": {"learners": SEARCH},
    "a search with a splitter": {"learners": SEARCH | {"cv": {"use": "sklearn.model_selection:StratifiedKFold"}}},
    "a search inside a mitigation": {"mitigations": "reweighing", "learners": SEARCH},
    "a search inside thresholds": {"mitigations": "group-threshold", "learners": SEARCH},
    "a search inside a search": {"learners": SEARCH | {"estimator": SEARCH, "param_grid": {"refit": [True]}, "cv": 2}},
    "calibration": {"learners": {"use": "sklearn.calibration:CalibratedClassifierCV", "estimator": WITNESS}},
    "a tuned threshold": {
        "learners": {"use": "sklearn.model_selection:TunedThresholdClassifierCV", "estimator": WITNESS, "cv": 0.3}
    },
}


@pytest.mark.parametrize(("dated", "in_units"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("method", WITH_INNER_SPLITS.values(), ids=WITH_INNER_SPLITS)
def test_no_split_inside_a_method_leaks(method, dated, in_units):
    SEEN.clear()
    outcomes(visits(dated, in_units), **method)
    assert len({len(train) for train, _ in SEEN}) > 1 or len(SEEN[0][0]) < 0.65 * N
    for train, test in SEEN:
        assert not dated or train.day.max() < test.day.min()
        assert not in_units or set(train.person).isdisjoint(test.person)


def test_a_random_split_that_the_suite_asks_for_holds_inside_the_method_too():
    SEEN.clear()
    (run,) = outcomes(visits(True, False), protocol={"use": "holdout", "by": "random"}, **WITH_INNER_SPLITS["tune"])
    assert all(train.day.max() > test.day.min() for train, test in SEEN)
    assert run.protocol_facts.trains_on_later_rows


def test_dated_rows_are_held_out_by_time_and_folds_need_to_be_told_how():
    data = visits(True, False)
    (run,) = outcomes(data, learners=WITNESS)
    assert (run.rows.tolist(), run.protocol_facts.procedure) == (list(range(420, N)), (HoldoutByTime(0.3),))
    for protocol in ("kfold", "feature-stream"):
        with pytest.raises(Unsupported, match="the protocol needs `by`"):
            outcomes(data, protocol=protocol, learners=WITNESS)
        folds = outcomes(data, protocol={"use": protocol, "folds": 2, "by": "time"}, learners="majority")
        assert [(run.protocol_facts.n_train, run.rows[0], run.rows[-1]) for run in folds] == [
            (200, 200, 399),
            (400, 400, 599),
        ]
        assert folds[0].protocol_facts.procedure[0] == FoldsByTime(2)


def test_a_given_split_or_domains_that_ignore_the_dates_must_say_so():
    with pytest.raises(Unsupported, match='state by = "random"'):
        outcomes(visits(True, False, test_rows=np.arange(N) % 2), learners=WITNESS)
    towns, transfer = visits(True, False, domain=np.arange(N) % 2), {"use": "transfer", "train": 0, "test": 1}
    with pytest.raises(Unsupported, match='state by = "domain"'):
        outcomes(towns, protocol=transfer, learners=WITNESS)
    assert outcomes(towns, protocol=transfer | {"by": "domain"}, learners=WITNESS)[
        0
    ].protocol_facts.trains_on_later_rows
    (run,) = outcomes(visits(True, False, domain=np.arange(N) >= 300), protocol=transfer, learners=WITNESS)
    assert run.home.rows.tolist() == list(range(210, 300))


class Asks(Witness):
    def fit(self, X, y, row_units=None, row_order=None, validation_rows=None):
        SEEN.append((X, row_units, row_order, validation_rows))
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


class Resamples:
    """A wrapper that knows nothing of units."""

    fairbench_input = "frame"

    def __init__(self, estimator, keeps_index=True):
        self.estimator, self.keeps_index = estimator, keeps_index

    def fit(self, X, y):
        self.estimator.fit(X[::2] if self.keeps_index else X[::2].reset_index(drop=True), y[::2])
        return self

    def predict(self, X):
        return self.estimator.predict(X)


@pytest.mark.parametrize("mitigation", ["none", "massaging", Resamples])
def test_a_part_can_ask_for_the_units_the_order_and_validation_rows(mitigation):
    SEEN.clear()
    outcomes(visits(True, True), mitigations=[mitigation], learners=[Asks])
    ((X, units, order, is_held_out),) = SEEN
    assert pd.factorize(units)[0].tolist() == pd.factorize(X.person)[0].tolist()
    assert np.argsort(order).tolist() == np.argsort(X.day).tolist()
    assert is_held_out.tolist() == sorted(is_held_out)
    assert is_held_out.mean() == pytest.approx(0.2, abs=0.01)


def test_a_part_that_asks_is_skipped_where_a_wrapper_has_lost_track_of_the_rows():
    suite = {"mitigations": {"use": Resamples, "keeps_index": False}, "learners": [Asks]}
    with pytest.raises(Unsupported, match="does not pass on row_units and row_order"):
        outcomes(visits(False, True), **suite)
    assert outcomes(visits(False, False), **suite)


@pytest.mark.parametrize(
    ("learner", "remedy"),
    [
        ({"use": "sklearn.linear_model:SGDClassifier", "early_stopping": True}, "early_stopping = false"),
        ({"use": "sklearn.ensemble:GradientBoostingClassifier", "n_iter_no_change": 3}, "leave out n_iter_no_change"),
        ({"use": "sklearn.ensemble:StackingClassifier", "estimators": [["a", {"use": "logistic"}]]}, 'by = "random"'),
    ],
)
def test_a_librarys_split_that_cannot_be_mended_is_skipped_with_the_remedy(learner, remedy):
    with pytest.raises(Unsupported, match=remedy):
        outcomes(visits(True, False), learners=learner)
    assert outcomes(visits(False, False), learners=learner)


@pytest.mark.skipif(scikit_learn_is_before("1.7"), reason="it takes validation rows from 1.7")
def test_histogram_boosting_stops_on_the_last_rows():
    from sklearn.ensemble import HistGradientBoostingClassifier

    data, settings = visits(True, False), {"early_stopping": True, "random_state": 0}
    (run,) = outcomes(data, learners={"use": HistGradientBoostingClassifier, **settings})
    X = data.X.astype(float)
    by_hand = HistGradientBoostingClassifier(**settings).fit(
        X[:378], data.y[:378], X_val=X[378:420], y_val=data.y[378:420]
    )
    assert run.y_score == pytest.approx(by_hand.predict_proba(X[420:])[:, 1])


@pytest.mark.parametrize("seed", range(5))
def test_row_links_split_rows_that_come_in_any_order(seed):
    random = np.random.default_rng(seed)
    order, strata = random.permutation(90), random.integers(2, size=90)
    units = (order + random.integers(5, size=90)) // 4
    for links in (RowLinks(units), RowLinks(order=order), RowLinks(units, order)):
        folds = links.folds(strata, 3, seed)
        for train, test in [*folds, links.holdout(strata, 0.3, seed)]:
            assert links.units is None or set(units[train]).isdisjoint(units[test])
            assert links.order is None or order[train].max() < order[test].min()
        tested = np.concatenate([test for _, test in folds])
        assert len(set(tested)) == len(tested) == (90 if links.order is None else 68)


@pytest.mark.skipif(scikit_learn_is_before("1.9"), reason="TargetEncoder takes folds from 1.9")
def test_a_target_encoder_among_other_transformers_keeps_people_whole():
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import TargetEncoder

    random, person = np.random.default_rng(0), np.arange(1800) // 6
    x = random.normal(size=300)
    X = pd.DataFrame({"street": person.astype(str), "x": x[person], "g": person % 2})
    data = fairbench.Dataset(X, (x + random.normal(size=300) > 0)[person], "g", units=person)
    encoder = make_column_transformer((TargetEncoder(), ["street"]), remainder="passthrough")
    encoded, plain = outcomes(data, learners=[make_pipeline(encoder, LogisticRegression()), "logistic"])
    assert np.corrcoef(encoded.y_score, data.X.x[encoded.rows])[0, 1] > 0.9
    assert encoded.y_score.std() > 0.8 * plain.y_score.std()  # trusting the street would flatten the scores
