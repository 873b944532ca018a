"""The built-in methods and other libraries' models, on many classes and on a number."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fairbench
from fairbench.api import plan
from fairbench_plugins.neural.classes import SoftmaxNetwork
from helpers import outcomes
from target_rows import dataset


def performance(outcome):
    return outcome.target.performance(outcome.y_true, outcome.y_pred, outcome.weights)


def gap(outcome, name=None):
    return fairbench.create(name or {"number": "distribution_gap"}.get(outcome.target.kind, "statistical_parity"))(
        outcome
    )


SMALL = {"n_estimators": 20}
IN_A_BATCH = [
    *(("classes", name) for name in ("logistic", "random-forest", "gradient-boosting", "blend", "cart", "mlp")),
    *(("number", name) for name in ("linear", "random-forest", "gradient-boosting")),
    ("classes", "sklearn.linear_model:LogisticRegression"),
    ("number", "sklearn.ensemble:HistGradientBoostingRegressor"),
    ("classes", {"use": "xgboost:XGBClassifier", **SMALL}),
    ("number", {"use": "xgboost:XGBRegressor", "early_stopping_rounds": 3, **SMALL}),
    ("classes", {"use": "lightgbm:LGBMClassifier", "early_stopping_rounds": 3, **SMALL}),
    ("number", {"use": "lightgbm:LGBMRegressor", **SMALL}),
    ("classes", {"use": "catboost:CatBoostClassifier", **SMALL}),
    ("number", {"use": "catboost:CatBoostRegressor", **SMALL}),
    ("number", {"use": "sklearn.ensemble:BaggingRegressor", "estimator": {"use": "linear"}}),
    ("classes", {"use": "sklearn.multiclass:OneVsRestClassifier", "estimator": {"use": "logistic"}}),
]
ON_A_STREAM = [
    ("classes", "river.naive_bayes:GaussianNB"),
    ("classes", "river.tree:HoeffdingTreeClassifier"),
    ("number", "river.linear_model:LinearRegression"),
    ("number", "river.tree:HoeffdingTreeRegressor"),
]


@pytest.mark.parametrize(
    ("kind", "learner", "protocol"),
    [(*one, "holdout") for one in IN_A_BATCH + ON_A_STREAM] + [(*one, "prequential") for one in ON_A_STREAM],
    ids=str,
)
def test_it_learns_with_no_code(kind, learner, protocol):
    use = learner["use"] if isinstance(learner, dict) else learner
    if ":" in use:
        pytest.importorskip(use.partition(":")[0])
    (outcome,) = outcomes(dataset(kind, 1500), learners=learner, protocol=protocol)
    assert performance(outcome.take(slice(len(outcome.y_true) // 2, None))) > 0.45
    assert outcome.y_score is None
    assert len(np.unique(outcome.y_pred)) >= 4


def test_a_librarys_regressor_gives_what_it_does_by_hand():
    data = dataset("number")
    (cell,) = plan({"datasets": "german", "seeds": 1, "learners": "sklearn.linear_model:Ridge"}).cells
    fit = cell.protocol.fit(cell.method, data, 0, 0)
    train, test = (data.X.take(at) for at in (fit.train_rows, fit.outcome.rows))
    encoder = fairbench.Encoder("numbers").fit(train)
    by_hand = Ridge().fit(encoder.transform(train), data.y[fit.train_rows]).predict(encoder.transform(test))
    np.testing.assert_allclose(fit.outcome.y_pred, by_hand)


@pytest.mark.parametrize(
    ("kind", "method", "reason"),
    [
        ("classes", {"learners": "fair-cart"}, "FairCart takes two labels as its target, and not many classes"),
        ("number", {"learners": "logistic"}, "not a number"),
        ("classes", {"learners": "linear"}, "takes a number"),
        (
            "number",
            {"learners": "linear", "mitigations": "reweighing"},
            "Reweighing takes two labels or many classes as",
        ),
        ("classes", {"learners": "faht", "mitigations": "reweighing"}, "FAHT takes two labels"),
        ("number", {"learners": "logistic", "mitigations": "quantile-repair"}, "Logistic takes"),
        ("classes", {"learners": "logistic", "selectors": "sfcf-ri"}, "takes two labels"),
        ("number", {"learners": "linear", "selectors": "sklearn.feature_selection:SelectKBest"}, "not a number"),
        (
            "classes",
            {"learners": "river.linear_model:LogisticRegression"},
            "river's LogisticRegression takes two labels",
        ),
        ("classes", {"learners": "gamers:Honest"}, "lists them in fairbench_targets"),
        (
            "classes",
            {"learners": "logistic", "mitigations": "fairlearn.postprocessing:ThresholdOptimizer"},
            "two labels",
        ),
        ("classes", {"learners": "logistic", "protocol": {"use": "holdout", "label_noise": 0.1}}, "flips one of two"),
    ],
)
def test_anything_else_is_skipped_with_the_reason(kind, method, reason):
    with pytest.raises(fairbench.Unsupported, match=reason):
        outcomes(dataset(kind), **method)


def test_a_regressor_is_skipped_on_two_labels():
    with pytest.raises(fairbench.Unsupported, match="Ridge takes a number as its target, and not two labels"):
        outcomes(fairbench.create("german"), learners="sklearn.linear_model:Ridge")


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
def test_majority_is_the_commonest_class_or_the_mean(protocol):
    weights = np.random.default_rng(0).integers(1, 4, 600)
    for kind in "classes", "number":
        data = dataset(kind, weights=weights, ordered=True)
        (outcome,) = outcomes(data, learners="majority", protocol=protocol)
        if protocol == "holdout":
            labels = data.y[: outcome.rows[0]].repeat(weights[: outcome.rows[0]])
            assert outcome.y_pred == pytest.approx(labels.mean() if kind == "number" else stats.mode(labels).mode)
        else:
            (plain,) = outcomes(dataset(kind, ordered=True), learners="majority", protocol=protocol)
            so_far = [np.mean(data.y[:n]) if kind == "number" else stats.mode(data.y[:n]).mode for n in range(1, 50)]
            assert plain.y_pred[1:50] == pytest.approx(so_far)


def test_class_weights_go_by_the_classes_names():
    plain, heavy = (
        outcomes(dataset("classes"), learners={"use": "sklearn.linear_model:LogisticRegression", **more})[0]
        for more in ({}, {"class_weight": {"D": 30}})
    )
    assert (heavy.y_pred == 3).mean() > 1.5 * (plain.y_pred == 3).mean()


def test_linear_is_ridge_with_weights():
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(80, 4)), random.normal(size=80), random.uniform(0.1, 3, 80)
    ours = fairbench.create("linear", alpha=0.3).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict(X), Ridge(0.3 * weights.sum()).fit(X, y, weights).predict(X))


@pytest.mark.parametrize("n_groups", [2, 4])
def test_fair_linear_is_the_best_fit_with_equal_means(n_groups):
    random = np.random.default_rng(0)
    groups, weights = random.integers(n_groups, size=200), random.uniform(0.1, 3, 200)
    X = random.normal(size=(200, 6)) + random.normal(size=(n_groups, 6))[groups]
    y = X @ random.normal(size=6) + random.normal(size=200)

    def gaps(predicted):
        means = np.bincount(groups, weights * predicted) / np.bincount(groups, weights)
        return means[1:] - means[0]

    def loss(w):
        return np.average((X @ w[1:] + w[0] - y) ** 2, weights=weights) + 0.01 * w[1:] @ w[1:]

    best = minimize(loss, np.zeros(7), constraints={"type": "eq", "fun": lambda w: gaps(X @ w[1:])}, tol=1e-12).x
    models = (fairbench.create("fair-linear", strength=strength) for strength in (0, 0.25, 1))
    none, some, full = (one.fit(X, y, sensitive_features=groups, sample_weight=weights).predict(X) for one in models)
    np.testing.assert_allclose(full, X @ best[1:] + best[0], atol=1e-4)
    np.testing.assert_allclose(gaps(some), 0.75 * gaps(none))


def test_fair_linear_does_not_read_the_group():
    (cell,) = plan({"datasets": "german", "seeds": 1, "learners": "fair-linear"}).cells
    data = dataset("number")
    fit = cell.protocol.fit(cell.method, data, 0, 0)
    swapped = data.X.assign(sex=data.X.sex.iloc[::-1].array)
    np.testing.assert_array_equal(fit.model.predict(data.X), fit.model.predict(swapped))
    assert fit.outcome.method_facts.reads_group == "no"


def test_quantile_repair_gives_the_barycentre_of_normal_groups():
    """For N(0, 1) with a share of 0.75 and N(4, 3²) with the rest, it is N(1, 1.5²)."""
    random = np.random.default_rng(0)
    groups = (random.random(40_000) < 0.25).astype(int)
    z = random.normal(size=40_000)
    X = np.where(groups, 4 + 3 * z, z)[:, None]
    model = fairbench.create("quantile-repair", estimator=LinearRegression()).fit(X, X[:, 0], sensitive_features=groups)
    is_central = np.abs(z) < 2
    assert model.predict(X, sensitive_features=groups)[is_central] == pytest.approx(1 + 1.5 * z[is_central], abs=0.12)
    half = model.set_params(strength=0.5).predict(X, sensitive_features=groups)
    assert half[is_central] == pytest.approx((X[:, 0] + 1 + 1.5 * z)[is_central] / 2, abs=0.06)


def test_a_weight_counts_as_copies_in_quantile_repair():
    data, weights = dataset("number", 3000), np.random.default_rng(0).integers(1, 5, 3000)
    X, groups = data.X[["skill"]], data.group_codes
    weights = np.where((groups == 1) & (X.skill > 1), 6 * weights, weights)
    model = fairbench.create("quantile-repair", estimator=LinearRegression(), random_state=0)
    fair = model.fit(X, data.y, sensitive_features=groups, sample_weight=weights).predict(X, sensitive_features=groups)
    assert stats.ks_2samp(*(fair[groups == g].repeat(weights[groups == g]) for g in (0, 1))).statistic < 0.03


@pytest.mark.parametrize(
    ("kind", "mitigation", "tree"),
    [("number", "quantile-repair", DecisionTreeRegressor), ("classes", "group-threshold", DecisionTreeClassifier)],
)
@pytest.mark.parametrize("groups", [(), ("sex", "race")])
def test_draws_close_the_gap_of_a_small_tree(kind, mitigation, tree, groups):
    data = dataset(kind, 30_000)
    data = data.by_groups(*groups) if groups else data
    plain, fair = outcomes(data, learners=tree(max_depth=3), mitigations=["none", mitigation])
    assert gap(plain) > 0.2
    assert gap(fair) < (0.09 if groups else 0.04)
    assert performance(fair) > 0.45


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("constraint", ["statistical_parity", "equal_opportunity", "equalized_odds"])
def test_prices_narrow_each_gap(constraint, blind):
    mitigation = {"use": "group-threshold", "constraint": constraint, "blind": blind}
    plain, fair = outcomes(dataset("classes", 12_000), learners="logistic", mitigations=["none", mitigation])
    assert gap(fair, constraint) < max(0.6 * gap(plain, constraint), 0.03)
    assert performance(fair) > np.bincount(fair.y_true).max() / len(fair.y_true) - 0.02
    assert (fair.method_facts.reads_group == "no") == blind


def test_reweighing_makes_each_class_independent_of_the_group():
    class Keeps(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            self.weights_ = sample_weight
            return super().fit(X, y, sample_weight)

    data = dataset("classes").by_groups("race")
    model = fairbench.create("reweighing", estimator=Keeps(), target_kind="classes", class_names=data.target.classes)
    weights = model.fit(data.X[["skill"]], data.y, sensitive_features=data.group_codes).estimator_.weights_
    shares = pd.crosstab(data.group_codes, data.y, weights, aggfunc="sum", normalize="index")
    np.testing.assert_allclose(shares, [np.bincount(data.y) / len(data)] * 3)


def test_on_a_stream_of_classes_reweighing_goes_by_the_counts_so_far():
    class Keeps:
        def __init__(self):
            self.weights = []

        def learn_one(self, x, y, sample_weight=None):
            self.weights.append(sample_weight)

        def predict_one(self, x):
            return 0

    data = dataset("classes", 200)
    options = {"target_kind": "classes", "class_names": data.target.classes, "half_life": 1e12}
    model, groups = fairbench.create("reweighing", estimator=Keeps(), **options), data.group_codes.to_numpy()
    for y, group in zip(data.y, groups, strict=True):
        model.learn_one({}, y, sensitive_features=group)
    so_far = [(groups[:n] == groups[n - 1], data.y[:n] == data.y[n - 1]) for n in range(1, 201)]
    assert model.estimator_.weights == pytest.approx([g.mean() * y.mean() / (g & y).mean() for g, y in so_far])
    learner = "river.tree:HoeffdingTreeClassifier"
    (outcome,) = outcomes(dataset("classes", 1000), learners=learner, mitigations="reweighing", protocol="prequential")
    assert performance(outcome) > 0.45


def test_the_gradient_of_a_network_for_classes_is_that_of_finite_differences():
    random = np.random.default_rng(0)
    X, y, shares = random.normal(size=(30, 4)), random.integers(3, size=30), random.dirichlet(np.ones(30))
    network = SoftmaxNetwork(4, 5, random, outputs=(3,))
    network.tensors = [tensor.astype(float) for tensor in network.tensors]

    def loss():
        return -shares @ log_softmax(network.forward(X)[1], axis=1)[np.arange(30), y]

    hidden, logits = network.forward(X)
    gradients, before = network.backward(X, hidden, network.errors(logits, y, shares)), loss()
    for tensor, gradient in zip(network.tensors, gradients, strict=True):
        for at in np.ndindex(tensor.shape):
            tensor[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], abs=1e-5)
            tensor[at] -= 1e-7


@pytest.mark.parametrize(
    ("kind", "mitigation", "knob"), [("number", "quantile-repair", "strength"), ("classes", "reweighing", "strength")]
)
def test_tuning_follows_the_target(kind, mitigation, knob):
    def chosen(**rule):
        tuned = {"use": mitigation, "tune": {"over": {knob: [0.0, 1.0]}, **rule}}
        (outcome,) = outcomes(
            dataset(kind, 6000), learners="linear" if kind == "number" else "logistic", mitigations=tuned
        )
        return outcome.method_facts.tuned[knob]

    assert (chosen(), chosen(max_gap=0.2)) == (0, 1)


def test_create_takes_any_kind_of_target_that_the_part_does():
    names = [type(fairbench.create("majority", target_kind=kind)).__name__ for kind in ("binary", "number")]
    assert names == ["Majority", "Mean"]
    with pytest.raises(fairbench.InputError, match="target_kind"):
        fairbench.create("faht", target_kind="number")


def test_lightgbm_takes_alpha_for_a_quantile():
    entry = {"use": "lightgbm:LGBMRegressor", "objective": "quantile", "alpha": 0.9, "min_child_samples": 100}
    (outcome,) = outcomes(dataset("number", 3000), learners=entry)
    assert (outcome.y_true < outcome.y_pred).mean() == pytest.approx(0.9, abs=0.05)
