"""Each adapted library's models give, in a suite, what they give when fitted by hand on the same rows and seed."""

import re
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn
from aif360.sklearn.inprocessing import ExponentiatedGradientReduction, GridSearchReduction
from aif360.sklearn.preprocessing import ReweighingMeta
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.preprocessing import PrototypeRepresentationLearner
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from river import ensemble, forest, linear_model, naive_bayes, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRFClassifier

import fairbench
from fairbench import Unsupported, calls
from fairbench.api import plan
from helpers import as_dataset, outcomes, people

pytestmark = pytest.mark.filterwarnings("ignore")
SEED = 3
PARITY = fairbench.create("statistical_parity")
LOGISTIC = {"use": "sklearn.linear_model:LogisticRegression"}


@cache
def data(weighted=False):
    """Its levels are names that boosting libraries refuse, and would be alike if simply cleaned."""
    frame = people(500).drop(columns="id")
    frame["job"] = frame.job.map({"cook": "Sales, retail", "clerk": "Sales: retail", "nurse": "[<50K]"})
    return as_dataset(frame, weights=np.linspace(0.2, 1.8, 500) if weighted else None)


def fitted(dataset, **suite):
    (cell,) = plan({"datasets": "german", "seeds": [SEED], **suite}).cells
    return cell.protocol.fit(cell.method, dataset, SEED, 0)


class Hand:
    """The rows of a fit, encoded as a user would."""

    def __init__(self, fit, form="numbers"):
        dataset, train, test = fit.outcome.dataset, fit.train_rows, fit.outcome.rows
        encoder = fairbench.Encoder(form).fit(dataset.X.iloc[train])
        self.frame, self.test_frame = (encoder.transform(dataset.X.iloc[rows]) for rows in (train, test))
        self.X, self.test, self.y = self.frame.to_numpy(), self.test_frame.to_numpy(), dataset.y[train]
        self.groups, self.test_groups = (dataset.sensitive_features.to_numpy()[rows] for rows in (train, test))
        self.weights = None
        if dataset.weights is not None:  # in two steps, as the harness does: a last digit can break a forest's tie
            self.weights = dataset.weights[train] / dataset.weights[train].max()
            self.weights /= self.weights.mean()


def committee(kind):
    return kind([("a", LogisticRegression()), ("b", DecisionTreeClassifier(max_depth=3, random_state=0))])


CATBOOST = {"iterations": 10, "thread_count": 1, "verbose": False, "allow_writing_files": False}
MODELS = {
    "forest": (
        {"use": "sklearn.ensemble:RandomForestClassifier", "n_estimators": 5},
        RandomForestClassifier(5, random_state=SEED),
    ),
    "voting": (committee(VotingClassifier), committee(VotingClassifier)),
    "stacking": (committee(StackingClassifier), committee(StackingClassifier)),
    "search": (
        {"use": "sklearn.model_selection:GridSearchCV", "estimator": LOGISTIC, "param_grid": {"tol": [1e-4, 0.1]}},
        GridSearchCV(LogisticRegression(), {"tol": [1e-4, 0.1]}),
    ),
    "xgboost": (
        {"use": "xgboost:XGBClassifier", "subsample": 0.5, "n_estimators": 10},
        XGBClassifier(subsample=0.5, n_estimators=10, random_state=SEED, n_jobs=1),
    ),
    "xgboost forest": (XGBRFClassifier(n_estimators=5), XGBRFClassifier(n_estimators=5, random_state=SEED, n_jobs=1)),
    "lightgbm": (
        {"use": "lightgbm:LGBMClassifier", "colsample_bytree": 0.5, "n_estimators": 10},
        LGBMClassifier(colsample_bytree=0.5, n_estimators=10, random_state=SEED, n_jobs=1, verbose=-1),
    ),
    "lightgbm dart, own seed": (
        LGBMClassifier(boosting_type="dart", n_estimators=30, seed=8),
        LGBMClassifier(boosting_type="dart", n_estimators=30, random_state=8, n_jobs=1, verbose=-1),
    ),
}
HAS_CATBOOST = sys.version_info < (3, 15)  # as in pyproject.toml
needs_catboost = pytest.mark.skipif(not HAS_CATBOOST, reason="CatBoost has no wheel for this Python")
if HAS_CATBOOST:
    from catboost import CatBoostClassifier

    MODELS["catboost"] = (CatBoostClassifier(iterations=10), CatBoostClassifier(random_seed=SEED, **CATBOOST))
    MODELS["catboost ordered, own seed"] = (
        {"use": "catboost:CatBoostClassifier", "iterations": 10, "random_seed": 1, "boosting_type": "Ordered"},
        CatBoostClassifier(random_seed=1, boosting_type="Ordered", **CATBOOST),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("entry", "by_hand"), MODELS.values(), ids=MODELS)
def test_a_batch_model_equals_a_fit_by_hand(entry, by_hand, weighted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fitted(data(weighted), learners=[entry])
    hand, keywords = Hand(fit), {}
    if (library := type(by_hand).__module__.partition(".")[0]) in ("xgboost", "lightgbm", "catboost") and getattr(
        by_hand, "booster", None
    ) != "gblinear":
        hand = Hand(fit, "categories")
        hand.X, hand.test = hand.frame, hand.test_frame
        by_hand = sklearn.clone(by_hand).set_params(enable_categorical=True) if library == "xgboost" else by_hand
        keywords = {"cat_features": ["job", "sex"]} if library == "catboost" else {}
    model = sklearn.clone(by_hand).fit(
        hand.X, hand.y, **keywords, **{"sample_weight": hand.weights} if weighted else {}
    )
    assert fit.outcome.y_pred.tolist() == model.predict(hand.test).tolist()
    if hasattr(model, "predict_proba"):
        assert fit.outcome.y_score == pytest.approx(model.predict_proba(hand.test)[:, 1])
    assert (fit.outcome.model_size > 1, list(tmp_path.iterdir())) == (True, [])


def test_a_value_that_scikit_learn_refuses_fails_the_cell_with_its_message(tmp_path):
    suite = {"datasets": "german", "seeds": 1, "learners": [{"use": "sklearn.svm:SVC", "C": "big"}, "majority"]}
    cells = fairbench.run(suite, tmp_path, jobs=1).cells
    refused = cells[cells.method != "majority"]
    assert set(refused.status) == {"error"}
    assert refused.message.str.contains("The 'C' parameter of SVC must be").all()


@pytest.mark.parametrize(
    ("use", "name", "alias"),
    [
        ("xgboost:XGBClassifier", "n_jobs", "nthread"),
        ("lightgbm:LGBMClassifier", "n_jobs", "num_threads"),
        pytest.param("catboost:CatBoostClassifier", "thread_count", "thread_count", marks=needs_catboost),
    ],
)
def test_a_booster_has_one_thread_unless_the_suite_says_otherwise(use, name, alias):
    entry = {"use": use, "n_estimators": 2}
    nested = {"use": "sklearn.pipeline:Pipeline", "steps": [["scale", {"use": StandardScaler}], ["boost", entry]]}
    assert fitted(data(), learners=entry).model.estimator_.get_params()[name] == 1
    assert fitted(data(), learners=nested).model.estimator_[-1].get_params()[name] == 1
    settings = fitted(data(), learners=entry | {alias: 2}).model.estimator_.get_params()
    assert (settings[alias], settings.get(name) in (2, None)) == (2, True)


def test_a_booster_that_a_function_makes_is_seeded_and_so_is_one_inside_a_mitigation():
    fixed = as_dataset(people().drop(columns="id"), test_rows=np.arange(400) < 100)
    for method in ({}, {"mitigations": "reweighing"}, {"mitigations": "fairlearn.postprocessing:ThresholdOptimizer"}):
        runs = outcomes(fixed, seeds=3, learners=[lambda: XGBClassifier(subsample=0.5, n_estimators=3)], **method)
        assert len({(run.y_pred if run.y_score is None else run.y_score).tobytes() for run in runs}) == 3


def test_fairlearn_equals_a_fit_by_hand():
    reduction = {"use": ExponentiatedGradient, "constraints": {"use": DemographicParity}, "max_iter": 5}
    fit = fitted(data(), mitigations=reduction, learners=LOGISTIC)
    hand, model = Hand(fit), ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=5)
    model.fit(hand.X, hand.y, sensitive_features=hand.groups)
    assert fit.outcome.y_pred.tolist() == model.predict(hand.test, random_state=SEED).tolist()

    fit = fitted(data(), mitigations=[ThresholdOptimizer], learners=LOGISTIC)
    model = ThresholdOptimizer(estimator=LogisticRegression()).fit(hand.X, hand.y, sensitive_features=hand.groups)
    expected = model.predict(hand.test, sensitive_features=hand.test_groups, random_state=SEED)
    assert (fit.outcome.y_pred.tolist(), fit.outcome.method_facts.reads_group) == (expected.tolist(), "decides by it")


def test_any_step_of_a_pipeline_gets_the_groups():
    def pipeline(seed):
        return make_pipeline(PrototypeRepresentationLearner(max_iter=3, random_state=seed), LogisticRegression())

    fit = fitted(data(), learners=[pipeline(None)])
    hand = Hand(fit)
    model = pipeline(SEED).fit(hand.X, hand.y, prototyperepresentationlearner__sensitive_features=hand.groups)
    assert fit.outcome.y_score == pytest.approx(model.predict_proba(hand.test)[:, 1])
    assert fit.outcome.y_score != pytest.approx(pipeline(SEED).fit(hand.X, hand.y).predict_proba(hand.test)[:, 1])
    assert fit.outcome.method_facts.fairness_aware


@pytest.mark.parametrize("learner", [LOGISTIC, "cart", {"use": "xgboost:XGBClassifier", "n_estimators": 5}], ids=str)
def test_aif360s_reweighing_equals_ours(learner):
    plain, ours, theirs = outcomes(data(), mitigations=["none", "reweighing", ReweighingMeta], learners=learner)
    assert theirs.y_score == pytest.approx(ours.y_score, abs=1e-6)
    assert theirs.y_score != pytest.approx(plain.y_score, abs=1e-6)
    assert (theirs.method_facts.fairness_aware, theirs.method_facts.reads_group) == (True, "as a feature")


def test_aif360_equals_a_fit_by_hand():
    fit = fitted(data(), learners=[ReweighingMeta(GaussianNB())])
    hand = Hand(fit)
    model = ReweighingMeta(GaussianNB()).fit(hand.frame.set_axis(pd.Index(hand.groups, name="sex")), hand.y)
    assert fit.outcome.y_score == pytest.approx(model.predict_proba(hand.test_frame)[:, 1])

    X, test = (frame.drop(columns="sex=F").rename(columns={"sex=M": "sex"}) for frame in (hand.frame, hand.test_frame))
    for kind, more in ((GridSearchReduction, {"grid_size": 4}), (ExponentiatedGradientReduction, {"max_iter": 4})):
        settings = {"prot_attr": "sex", "constraints": "DemographicParity", **more}
        fit = fitted(data(), mitigations={"use": kind, **settings}, learners=LOGISTIC)
        model = kind(estimator=LogisticRegression(), **settings).fit(X, hand.y)
        assert fit.outcome.y_score == pytest.approx(model.predict_proba(test)[:, 1])


@pytest.mark.parametrize(
    ("method", "options", "reason"),
    [
        ({"mitigations": [ReweighingMeta], "learners": "logistic"}, {"privileged": None}, "needs the groups"),
        ({"learners": "aif360.sklearn.postprocessing:RejectOptionClassifier"}, {}, "takes scores|group-threshold"),
        (
            {"learners": [CalibratedClassifierCV(KNeighborsClassifier())], "mitigations": "reweighing"},
            {},
            "no sample w",
        ),
        (
            {"learners": [VotingClassifier([("a", KNeighborsClassifier())])], "mitigations": "reweighing"},
            {},
            "no sample",
        ),
    ],
)
def test_what_a_library_would_do_wrongly_in_silence_is_skipped(method, options, reason):
    with pytest.raises(Unsupported, match=reason):
        outcomes(as_dataset(people(), **options), **method)


@pytest.mark.parametrize("as_mitigation", [False, True])
@pytest.mark.parametrize("inner", ["fair-cart", "group-threshold"])
def test_a_search_works_around_a_learner_that_needs_the_groups(inner, as_mitigation):
    threshold = {"use": "fairbench_plugins.mitigations.group_threshold:GroupThreshold", "estimator": "logistic"}
    learner = {"use": "fair-cart", "max_depth": 3} if inner == "fair-cart" else threshold
    name = "penalty" if inner == "fair-cart" else "tolerance"
    search = {"use": "sklearn.model_selection:RandomizedSearchCV", "param_distributions": {name: [0.0, 1.0]}, "cv": 2}
    method = (
        {"mitigations": search, "learners": learner} if as_mitigation else {"learners": search | {"estimator": learner}}
    )
    fit = fitted(data(), **method)
    assert len(set(fit.model.cv_results_["mean_test_score"])) == 2
    assert (
        fit.outcome.y_pred.tolist() == fitted(data(), learners=learner | fit.model.best_params_).outcome.y_pred.tolist()
    )
    assert fit.outcome.method_facts.fairness_aware


def test_each_member_of_a_committee_gets_its_own_form_and_the_weights():
    members = ["logistic", "random-forest", {"use": "fair-cart", "max_depth": 3, "penalty": 0.5}]
    named = [[str(at), member if isinstance(member, dict) else {"use": member}] for at, member in enumerate(members)]
    voting = {"use": "sklearn.ensemble:VotingClassifier", "voting": "soft", "estimators": named}
    *alone, together = outcomes(data(), mitigations="reweighing", learners=[*members, voting])
    assert together.y_score == pytest.approx(np.mean([run.y_score for run in alone], axis=0))


def test_metadata_routing_is_followed_if_the_user_has_turned_it_on():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, LogisticRegression().set_fit_request(sample_weight=True))
        (routed,) = outcomes(data(weighted=True), learners=[pipeline])
    (plain,) = outcomes(data(weighted=True), learners=[make_pipeline(StandardScaler(), LogisticRegression())])
    assert routed.y_score == pytest.approx(plain.y_score)


def test_an_estimator_that_takes_no_negative_number_gets_none():
    fit = fitted(data(), learners=[MultinomialNB])
    hand = Hand(fit, "non-negative")
    assert hand.X.min() == hand.test.min() == 0
    assert fit.outcome.y_score == pytest.approx(MultinomialNB().fit(hand.X, hand.y).predict_proba(hand.test)[:, 1])
    assert len(outcomes(data(), selectors=[SelectKBest(chi2, k=1)], learners="logistic")[0].selected) == 1
    with pytest.raises(ValueError, match=re.escape('options = { input = "non-negative" }')):
        outcomes(data(), learners={"use": MultinomialNB, "options": {"input": "numbers"}})


def in_a_plain_loop(model, rows, labels):
    predictions = []
    for x, y in zip(rows, labels.tolist(), strict=True):
        predictions.append(int(model.predict_one(x) or 0))
        model.learn_one(x, y)
    return predictions


@pytest.mark.parametrize(
    ("entry", "by_hand"),
    [
        ({"use": "river.ensemble:SRPClassifier", "n_models": 2}, ensemble.SRPClassifier(n_models=2, seed=SEED)),
        ({"use": "river.forest:AMFClassifier", "n_estimators": 2}, forest.AMFClassifier(n_estimators=2, seed=SEED)),
    ],
)
def test_rivers_forests_that_cannot_be_told_the_categories_get_their_codes(entry, by_hand):
    outcome = fitted(data(), protocol="prequential", learners=entry).outcome
    X = data().X.iloc[outcome.rows]
    coded = X.assign(**{name: pd.factorize(X[name])[0].astype(float) for name in ("job", "sex")})
    assert outcome.y_pred.tolist() == in_a_plain_loop(by_hand, calls.rows(coded), outcome.y_true)


def test_each_member_of_rivers_committee_gets_its_own_form_and_it_gives_no_scores():
    members = [linear_model.LogisticRegression(), tree.HoeffdingTreeClassifier(), naive_bayes.GaussianNB()]
    written = {"use": "river.ensemble:VotingClassifier", "models": [{"use": type(member)} for member in members]}
    *alone, live, together = outcomes(
        data(), protocol="prequential", learners=[*members, ensemble.VotingClassifier(members), written]
    )
    assert (together.y_score, together.y_pred.tolist()) == (None, live.y_pred.tolist())
    assert (together.y_pred == (np.mean([run.y_score for run in alone], axis=0) > 0.5))[20:].all()
    assert alone[0].model_size == 1 + 3 + 2 + 1
    with pytest.raises(Unsupported, match=r"cannot be ranked|gives no scores"):
        outcomes(data(), mitigations="group-threshold", learners=written)


def test_rivers_ensembles_take_members_of_other_forms_and_from_elsewhere():
    linear, forest = {"use": "river.linear_model:LogisticRegression"}, {"use": "river.tree:HoeffdingTreeClassifier"}
    stack = {"use": "river.ensemble:StackingClassifier", "models": [forest, linear], "meta_classifier": linear}
    bag = {"use": "river.ensemble:BaggingClassifier", "model": {"use": "hoeffding-tree"}, "n_models": 2}
    for outcome in outcomes(data(), protocol="prequential", learners=[stack, bag]):
        assert (outcome.y_pred == outcome.y_true).mean() > 0.6


def test_no_library_is_imported_for_a_method_that_does_not_use_it():
    program = (
        "import sys, fairbench; from fairbench import calls; calls.model_size(fairbench.create('majority'))\n"
        "assert not {'sklearn', 'river', 'fairlearn', 'xgboost', 'lightgbm', 'catboost', 'aif360'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
