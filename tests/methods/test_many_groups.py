"""Each part gets the groups in the coding that it declares, and the metrics over many groups are right."""

import fairlearn.metrics as peer
import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.calibration import calibration_curve
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import fairbench
from fairbench import InputError, Unsupported, calls
from fairbench.analysis.levelling_down import levelling_down
from fairbench.api import plan
from fairbench.core.notes.base import in_words
from fairbench.report.tables.leaderboards import leaderboard_tables

SEEN = []
RACES = ["asian", "black", "white"]


def table(n=600, privileged="white"):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=n), "race": random.choice(RACES, n), "sex": random.choice(["F", "M"], n)})
    y = X.x + (X.race == "white") - (X.race == "black") + random.logistic(size=n) > 0
    return fairbench.Dataset(
        X, y, ["sex", "race"], privileged={"sex": "M"} | ({"race": privileged} if privileged else {})
    )


class Two(ClassifierMixin, BaseEstimator):
    """Notes which number each race gets."""

    fairbench_input = "frame"

    def note(self, X, groups):
        SEEN.extend((type(self).__name__, race, group) for race, group in zip(X["race"], groups, strict=True))

    def fit(self, X, y, sensitive_features=None):
        self.classes_ = np.array([0, 1])
        self.note(X, calls.require_groups(self, sensitive_features))
        return self

    def predict(self, X, sensitive_features=None):
        self.note(X, sensitive_features)
        return X["x"] > 0

    def learn_one(self, x, y, sensitive_features=None):
        self.note({"race": [x["race"]]}, [sensitive_features])

    def predict_one(self, x, sensitive_features=None):
        self.note({"race": [x["race"]]}, [sensitive_features])
        return int(x["x"] > 0)


class Many(Two):
    fairbench_groups = "many"


class TwoAround(Two):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, sensitive_features=None):
        super().fit(X, y, sensitive_features)
        self.estimator_ = calls.fit(calls.fresh_copy(self.estimator), X, y, sensitive_features=sensitive_features)
        return self

    def predict(self, X, sensitive_features=None):
        return calls.predict(self.estimator_, X, sensitive_features=sensitive_features)

    def learn_one(self, x, y, sensitive_features=None):
        super().learn_one(x, y, sensitive_features)
        calls.Stream(self.estimator).learn_one(x, y, sensitive_features)

    def predict_one(self, x, sensitive_features=None):
        return calls.Stream(self.estimator).predict_one(x, sensitive_features)


class ManyAround(TwoAround):
    fairbench_groups = "many"


class TwoSelector(TransformerMixin, BaseEstimator):
    fairbench_input = "frame"

    def fit(self, X, y, sensitive_features=None):
        self.columns_ = list(X)
        Two.note(self, X, sensitive_features)
        return self

    def transform(self, X):
        return X

    def get_feature_names_out(self):
        return self.columns_


def run(dataset, **suite):
    """What each kind of part saw, and the outcome. Parts are named, so that they note it in this module."""
    SEEN.clear()
    (cell,) = plan({"datasets": "german", "seeds": 1, **suite}).cells
    outcome = cell.protocol.run(cell.method, dataset, 0, 0)
    seen = pd.DataFrame(SEEN, columns=["part", "race", "group"]).drop_duplicates().sort_values("race")
    return seen.groupby("part").group.agg(list).to_dict(), outcome


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
@pytest.mark.parametrize(
    ("mitigation", "learner"), [(None, Two), (None, Many), (ManyAround, Two), (ManyAround, Many), (TwoAround, Two)]
)
def test_each_part_gets_its_own_coding(protocol, mitigation, learner):
    seen, outcome = run(table().by_groups("race"), protocol=protocol, mitigations=[mitigation], learners=learner)
    parts = [part.__name__ for part in (mitigation, learner) if part]
    assert seen == {name: [0, 1, 2] if "Many" in name else [0, 0, 1] for name in parts}
    assert ("privileged-or-not (whether race is white)" in str(in_words(outcome.method_facts.caveats))) == (
        "Two" in str(parts)
    )
    assert (outcome.attribute, outcome.counts.privileged) == ("race", None)


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
def test_a_coding_that_cannot_reach_a_part_skips_the_cell(protocol):
    with pytest.raises(Unsupported, match="Many takes every group"):
        run(table().by_groups("race"), protocol=protocol, mitigations=TwoAround, learners=Many)
    with pytest.raises(Unsupported, match="race has no privileged value"):
        run(table(privileged=None).by_groups("race"), protocol=protocol, mitigations=ManyAround, learners=Two)


def test_codings_through_selectors_and_other_libraries():
    data = table().by_groups("race")
    assert run(data, selectors=TwoSelector, learners=Many)[0] == {"TwoSelector": [0, 0, 1], "Many": [0, 1, 2]}
    for inner, coding in ((Two, [0, 0, 1]), (Many, [0, 1, 2])):
        bagging = BaggingClassifier(inner(), n_estimators=2, bootstrap=False)
        assert run(data, learners=bagging)[0] == {inner.__name__: coding}
    assert run(data, learners=make_pipeline(TwoSelector(), Two()))[0] == {"TwoSelector": [0, 0, 1], "Two": [0, 0, 1]}
    with pytest.raises(Unsupported, match="Many takes every group"):
        run(data, learners=make_pipeline(TwoSelector(), Many()))


def test_without_the_option_a_privileged_value_gives_every_part_0_and_1():
    X, y = table().X, table().y
    assert run(fairbench.Dataset(X, y, "race", privileged="white"), learners=Many)[0] == {"Many": [0, 0, 1]}
    assert run(fairbench.Dataset(X, y, "race"), learners=Many)[0] == {"Many": [0, 1, 2]}


def test_fairlearn_gets_every_group():
    (cell,) = plan({"datasets": "german", "seeds": 1, "mitigations": ThresholdOptimizer, "learners": "logistic"}).cells
    fit = cell.protocol.fit(cell.method, table().by_groups("race", "sex"), 0, 0)
    assert sorted(fit.model.estimator_.interpolated_thresholder_.interpolation_dict) == list(range(6))
    assert in_words(fit.outcome.method_facts.caveats) is None


def test_an_intersection_is_first_and_stratifies_and_drops_both_columns():
    data = table().by_groups("race", "sex")
    seen, outcome = run(data, learners=Two)
    assert (seen, outcome.attribute) == ({"Two": [0, 0, 1]}, "race & sex")
    shares = pd.Series(outcome.groups).value_counts() / pd.Series(data.attributes["race & sex"]).value_counts()
    assert shares.between(0.28, 0.32).all()
    outcome = run(data, selectors="drop-sensitive", learners="logistic")[1]
    assert (outcome.selected, outcome.method_facts.reads_group, in_words(outcome.method_facts.caveats)) == (
        ("x",),
        "no",
        None,
    )


@pytest.mark.slow
def test_the_option_in_a_suite(tmp_path):
    datasets = [{"use": "adult", "options": {"groups": groups}} for groups in ("race", ["sex", "race"])]
    suite = {"seeds": 2, "datasets": datasets, "learners": ["cart", "faht"], "metrics": ["equal_opportunity"]}
    results = fairbench.run(suite, tmp_path, jobs=1)
    firsts = results.leaderboard.drop_duplicates("dataset")[["dataset", "attribute"]].to_numpy().tolist()
    assert firsts == [["adult by race", "race"], ["adult by sex & race", "sex & race"]]
    notes = " ".join(leaderboard_tables(results)["adult by race", "holdout", "race"].footnotes)
    assert "faht: knows two groups" in notes
    assert "too small to judge, with under 30 favourable rows: Other (15), Amer-Indian-Eskimo (1" in notes
    with pytest.raises(InputError, match="groups is an option of a dataset"):
        plan({"datasets": "german", "learners": {"use": "cart", "options": {"groups": "age"}}})


def scored(seed=0, n=900, sizes=(0.5, 0.3, 0.2), shift=0.4):
    random = np.random.default_rng(seed)
    groups = random.choice(len(sizes), n, p=sizes)
    scores = 1 / (1 + np.exp(-random.normal(shift * groups, 1.5)))
    return (random.random(n) < scores).astype(int), (scores > 0.5).astype(int), groups, scores


@pytest.mark.parametrize("weighted", [False, True])
def test_the_new_metrics_equal_fairlearns(weighted):
    y, granted, groups, scores = scored()
    weights = np.random.default_rng(1).integers(1, 4, len(y)) if weighted else np.ones(len(y), int)
    ours = fairbench.score(y, granted, groups, y_score=scores, sample_weight=weights).set_index("metric").value
    y, granted, groups, scores = (np.repeat(values, weights) for values in (y, granted, groups, scores))

    def by_group(metric, answers=granted):
        return peer.MetricFrame(metrics=metric, y_true=y, y_pred=answers, sensitive_features=groups)

    def calibration(labels, scores):
        observed, predicted = calibration_curve(labels, scores, n_bins=10, strategy="uniform")
        sizes = np.histogram(scores, np.linspace(0, 1, 11))[0]
        return np.abs(observed - predicted) @ sizes[sizes > 0] / len(labels)

    theirs = {
        "predictive_parity": by_group(precision_score).difference(),
        "false_positive_gap": peer.false_positive_rate_difference(y, granted, sensitive_features=groups),
        "average_odds": peer.equalized_odds_difference(y, granted, sensitive_features=groups, agg="mean"),
        "worst_group_accuracy": by_group(accuracy_score).group_min(),
        "auc_gap": by_group(roc_auc_score, scores).difference(),
        "calibration_error": by_group(calibration, scores).group_max(),
    }
    assert ours[list(theirs)].to_dict() == pytest.approx(theirs)


def test_undefined_values_have_a_reason_and_signs_follow_the_privileged():
    scores = fairbench.score(
        [1, 1, 0, 1, 0, 0], [1, 1, 1, 0, 0, 0], list("aaabbb"), y_score=[9, 8, 7, 1, 2, 3], privileged="a"
    )
    notes, values = scores.set_index("metric").note, scores.set_index("metric").value
    assert notes["predictive_parity"] == "the group 'b' has no granted rows"
    assert notes["calibration_error"] == "the scores are not probabilities"
    assert (values["auc_gap"], values["false_positive_gap"], values["average_odds"]) == (1, 1, 1)


def test_parity_spread_by_hand_and_over_runs(tmp_path):
    granted, groups = [1] * 8 + [0] * 2 + [1] * 6 + [0] * 24, ["a"] * 10 + ["b"] * 30
    variance = 0.25 * 0.45**2 + 0.75 * 0.15**2 - 0.1875 * (0.16 / 9 + 0.16 / 29)
    assert fairbench.score(granted, granted, groups, metrics=["parity_spread"]).value[0] == pytest.approx(variance**0.5)
    suite = {"seeds": 8, "datasets": "german", "learners": "toys:Coin", "metrics": "parity_spread"}
    results = fairbench.run(suite, tmp_path, jobs=1)
    assert (results.scores.square < 0).any()
    assert results.leaderboard["mean"][0] == pytest.approx(max(results.scores.square.mean(), 0) ** 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 0.5])
def test_intervals_over_small_groups_cover(shift):
    sizes = (0.6, 0.2, 0.08, 0.06, 0.06)
    metrics = [
        "predictive_parity",
        "average_odds",
        "worst_group_accuracy",
        "calibration_error",
        "auc_gap",
        "parity_spread",
    ]

    def score(seed, n):
        y, granted, groups, scores = scored(seed, n, sizes, shift)
        return fairbench.score(y, granted, groups, y_score=scores, metrics=metrics).set_index("metric")

    truth = score(10**6, 1_500_000).value if shift else pd.Series(0.0, metrics)
    truth["calibration_error"] = 0
    truth["worst_group_accuracy"] = score(10**6, 1_500_000).value["worst_group_accuracy"]
    runs = pd.concat(score(seed, 900).dropna(subset="value") for seed in range(200))
    covered = (runs.ci_low <= truth[runs.index]) & (truth[runs.index] <= runs.ci_high)
    assert covered.groupby("metric").mean().min() >= 0.92


def test_levelling_down_is_the_largest_fall_of_any_group(tmp_path):
    suite = {"seeds": 3, "datasets": "german", "mitigations": ["none", "group-threshold"], "learners": "logistic"}
    results = fairbench.run(suite, tmp_path, jobs=1)
    rates = results.groups.assign(rate=lambda g: g.tp / (g.tp + g.fn)).groupby(["method", "group"]).rate.mean()
    falls = rates["logistic"] - rates["group-threshold+logistic"]
    (row,) = levelling_down(results, None).query("rate == 'true-positive'").itertuples()
    assert (row.reference, row.group, row.fall) == ("logistic", falls.idxmax(), pytest.approx(falls.max()))
    assert row.ci_low <= row.fall <= row.ci_high
