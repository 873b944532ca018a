"""The search for splits, against worked values, other libraries and brute force."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.proportion import confint_proportions_2indep

from fairbench_plugins.cart import criteria, index
from fairbench_plugins.cart.classifiers import Cart, FairCart
from fairbench_plugins.cart.kamiran import KamiranTree
from helpers import scikit_learn_is_before

gini_gain, fairness_factor, distance_from_parity, compiled_kamiran_score = (
    njit(helper.py_func)  # Python cannot call a kernel's helpers
    for helper in (criteria.gini_gain, criteria.fairness_factor, criteria.distance_from_parity, criteria.kamiran_score)
)
Z = 1.959963984540054


@pytest.mark.parametrize(
    ("left", "right", "gain", "indicator", "majority"),
    [
        ((10, 10, 10, 30), (40, 10, 15, 5), 0.1017188, 0.3892534, 0.3892534),
        ((10, 40, 5, 15), (5, 10, 20, 25), 0.0203578, 0.3451917, 1),
    ],
)
def test_worked_values(left, right, gain, indicator, majority):
    left, node = (criteria.Tally(*c, c.sum()) for c in np.cumsum([left, right], axis=0, dtype=float))
    sizes = node.s0y0 + node.s0y1, node.s1y0 + node.s1y1
    rules = [criteria.Rule(criteria.FAIR_GINI, 1, 0.5, Z, majority=literal) for literal in (False, True)]
    found = [gini_gain(left, node), *(fairness_factor(left, node, sizes, r) for r in rules)]
    assert found == pytest.approx([gain, indicator, majority], abs=1e-7)


@pytest.mark.parametrize("method", ["wald", "newcomb"])
@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (3, 10, 9, 10), (0, 10, 20, 20), (5, 56, 0, 29), (1, 3, 1, 4)])
def test_intervals_match_statsmodels(counts, method):
    k1, n1, k0, n0 = map(float, counts)
    low, high = confint_proportions_2indep(*counts, method=method)
    phi = distance_from_parity(k0 / n0, n0, k1 / n1, n1, Z, method == "newcomb")
    assert phi == pytest.approx(max(low, -high))


def awkward_case(seed, n=90):
    """Numbers with and without repeats, and categories; most with missing values and related to the group."""
    random = np.random.default_rng(seed)
    s = random.integers(2, size=n)
    X = pd.DataFrame(
        {
            "real": random.normal(s, 1),
            "count": random.poisson(1 + 2 * s).astype(float),
            "letter": np.array(list("abcde"))[random.integers(3, size=n) + s * random.integers(3, size=n)],
            "gappy": np.where(random.random(n) < 0.3, np.nan, random.normal(size=n).round(1)),
        }
    )
    logit = X["real"] - 0.3 * X["count"] + X["letter"].isin(["a", "d"]) + X["gappy"].fillna(seed % 3 - 1) - 0.4
    for name in "count", "letter":
        X.loc[random.random(n) < 0.1, name] = None
    weights = random.uniform(0.2, 3, n) if seed % 2 else None
    return X, (random.logistic(size=n) < logit).to_numpy(int), s, weights


def every_split(X, most_levels):
    for _, column in X.items():
        if column.dtype.kind == "f":
            values = column.to_numpy()
            for threshold in np.unique(values[~np.isnan(values)]):
                yield values <= threshold
                yield (values <= threshold) | np.isnan(values)
        else:
            values = column.fillna("?").to_numpy(str)
            for size in range(1, most_levels + 1):
                for subset in combinations(np.unique(values), size):
                    yield np.isin(values, subset)


def mean(values, weights):
    return values @ weights / weights.sum()


def gain(impurity, labels, left, w):
    children = sum(w[side].sum() / w.sum() * impurity(mean(labels[side], w[side])) for side in (left, ~left))
    return impurity(mean(labels, w)) - children


def fair_score(model, left, y, s, w):
    """Algorithm 1, row by row."""
    information = gain(lambda p: 2 * p * (1 - p), y, left, w)
    if isinstance(model, Cart) or s.min() == s.max():
        return information
    predicted = left
    if model.reading == "majority":
        predicted = np.where(left, mean(y[left], w[left]) > 0.5, mean(y[~left], w[~left]) > 0.5)
    p0, p1 = (min(mean(predicted[s == g], w[s == g]), 1) for g in (0, 1))
    n0, n1 = (w[s == g].sum() ** 2 / (w[s == g] ** 2).sum() for g in (0, 1))
    if model.interval == "wald":
        margin = Z * math.sqrt(p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)
        low, high = p1 - p0 - margin, p1 - p0 + margin
    else:
        low, high = confint_proportions_2indep(p1 * n1, n1, p0 * n0, n0, method="newcomb")
    return information if low <= 0 <= high else model.penalty * (1 - min(abs(low), abs(high))) * information


def kamiran_score(model, left, y, s, w):
    def bits(p):
        return -sum(q * math.log2(q) for q in (p, 1 - p) if q > 0)

    igc, igs = gain(bits, y, left, w), gain(bits, s, left, w)
    scores = {"igc": igc, "igc+igs": igc + igs, "igc-igs": igc - igs, "igc/igs": igc / max(igs, 1e-6)}
    return scores[model.criterion] if igc > 1e-12 else 0


def goes_left(tree, split, values):
    listed = tree.levels[split["first_level"] : split["last_level"]]
    if len(listed):
        return np.isin(values, listed)
    return np.where(np.isnan(values), split["missing_left"], values <= split["threshold"])


def assert_every_node_is_optimal(model, X, y, s, weights):
    """Splits can tie, so compare scores: each split has the best, and a leaf has none above zero."""
    model.fit(X, y, sensitive_features=s, sample_weight=weights)
    is_kamiran = isinstance(model, KamiranTree)
    score, w = kamiran_score if is_kamiran else fair_score, np.ones(len(y)) if weights is None else weights
    tree, values = model._tree, [column.read(X[column.name]) for column in model._columns]
    waiting = [(0, np.arange(len(y)), 0)]
    for node, rows, depth in waiting:
        here, best = (y[rows], s[rows], w[rows]), 0
        if depth < model.max_depth and len(rows) >= getattr(model, "min_samples_split", 2):
            splits = every_split(X.iloc[rows], 1 if is_kamiran else 3)
            allowed = [left for left in splits if min(left.sum(), (~left).sum()) >= model.min_samples_leaf]
            best = max([0, *(score(model, left, *here) for left in allowed)])
        if child := tree.nodes["left"][node]:
            left = goes_left(tree, tree.nodes[node], values[tree.nodes["column"][node]][rows])
            assert min(left.sum(), (~left).sum()) >= model.min_samples_leaf
            assert best > 1e-12
            assert score(model, left, *here) == pytest.approx(best, rel=1e-7)
            waiting += [(child, rows[left], depth + 1), (child + 1, rows[~left], depth + 1)]
        else:
            assert best < 1e-11
            assert model.predict_proba(X.iloc[rows])[:, 1] == pytest.approx(mean(y[rows], w[rows]))
    assert len(waiting) == model.model_size_ > 1


@pytest.mark.parametrize("seed", range(24))
def test_fair_cart_equals_brute_force(seed):
    model = FairCart(
        3,
        penalty=[0, 0.2, 1][seed % 3],
        reading=["indicator", "majority"][seed // 6 % 2],
        interval=["wald", "newcombe"][seed // 12],
        min_samples_split=12,
        min_samples_leaf=1 + seed % 5,
    )
    assert_every_node_is_optimal(model, *awkward_case(seed))


@pytest.mark.parametrize("seed", range(4))
def test_cart_equals_brute_force_when_small_leaves_rule_out_the_best_subset(seed):
    X, *rest = awkward_case(seed)
    assert_every_node_is_optimal(Cart(2, min_samples_leaf=33), X[["letter"]], *rest)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("criterion", ["igc", "igc+igs", "igc-igs", "igc/igs"])
def test_kamiran_tree_equals_brute_force(criterion, seed):
    model = KamiranTree(3, criterion=criterion, relabel=False, min_samples_leaf=4)
    assert_every_node_is_optimal(model, *awkward_case(seed))


@pytest.mark.parametrize("seed", range(6))
def test_columns_with_many_values_equal_brute_force(seed):
    X, y, s, weights = awkward_case(seed, n=400)
    X["real"] = X["real"].mask((y == seed % 3) & (np.arange(400) % 4 == 0)).round(3)
    assert X["real"].nunique() > index.MOST_EDGES
    assert_every_node_is_optimal(FairCart(3, penalty=0.3), X[["real", "count"]], y, s, weights)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model",
    [
        Cart(5),
        *(FairCart(5, penalty=penalty, min_samples_leaf=2) for penalty in (0, 0.3)),
        FairCart(5, penalty=0.1, interval="newcombe"),
        FairCart(5, penalty=0.1, reading="majority"),
        *(
            KamiranTree(5, criterion=criterion, min_samples_leaf=3)
            for criterion in ("igc", "igc+igs", "igc-igs", "igc/igs")
        ),
    ],
    ids=str,
)
def test_the_tree_does_not_depend_on_the_bins(model, seed, monkeypatch):
    """With a bin for each value, no bound is used. With a few bins, nearly every cut lies inside one."""
    X, y, s, weights = awkward_case(seed, n=250)

    def grown():
        return model.fit(X, y, sensitive_features=s, sample_weight=weights).to_text()

    expected = grown()
    for bins, sampled in (3, 250), (12, 250), (40, 30):
        monkeypatch.setattr(index, "MOST_EDGES", bins)
        monkeypatch.setattr(index, "SAMPLED_ROWS", sampled)
        assert grown() == expected


def test_entropy_gain_is_in_bits():
    left, node = criteria.Tally(6.0, 1.0, 2.0, 1.0, 10.0), criteria.Tally(7.0, 3.0, 3.0, 7.0, 20.0)
    assert compiled_kamiran_score(left, node, criteria.IGC) == pytest.approx(1 - entropy([8, 2], base=2))


@pytest.mark.parametrize("n_levels", [17, 600])
def test_many_levels_are_cut_in_the_order_of_their_rates(n_levels):
    random = np.random.default_rng(n_levels)
    level = random.integers(n_levels, size=5000)
    y = random.random(5000) < random.random(n_levels)[level]
    rate = pd.Series(y).groupby(level).transform("mean").to_frame()
    X = pd.DataFrame({"level": pd.Categorical(level)})
    expected = DecisionTreeClassifier(max_depth=2).fit(rate, y).predict_proba(rate)
    assert Cart(2, min_samples_leaf=1).fit(X, y).predict_proba(X) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_cart_predicts_as_scikit_learn(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 5)).astype(np.float32)
    X[:, 1] = (4 * X[:, 1]).round()
    y = random.logistic(size=3000) < X[:, 0] + X[:, 1] * X[:, 2] / 4
    if seed % 4 > 1:
        if scikit_learn_is_before("1.8"):
            pytest.skip("scikit-learn's own trees split columns with missing values wrongly")
        X[(random.random(X.shape) < 0.1 + 0.1 * y[:, None]) & (np.arange(5) < 3)] = np.nan
    weights = random.uniform(0.5, 2, 2000) if seed % 2 else None
    shape = {"max_depth": 4, "min_samples_split": 60, "min_samples_leaf": 25}
    ours = Cart(**shape).fit(X[:2000], y[:2000], sample_weight=weights)
    theirs = DecisionTreeClassifier(random_state=0, **shape).fit(X[:2000], y[:2000], sample_weight=weights)
    assert ours.model_size_ == theirs.tree_.node_count
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("n", [8, 1000])
@pytest.mark.parametrize("start", [1.0, -1.0, 1.7e18, -1e308])
def test_neighbouring_floats_are_told_apart(start, n):
    rank = np.random.default_rng(0).permutation(n)
    X = (start + rank * abs(np.spacing(start)))[:, None]
    for first_positive in 3, 4:
        y = rank >= first_positive
        assert (Cart(1, min_samples_split=2, min_samples_leaf=1).fit(X, y).predict(X) == y).all()


def test_neighbouring_single_precision_floats_are_told_apart():
    X = (1 + np.arange(4) * 2.0**-23).astype(np.float32)[:, None]
    y = np.array([0, 0, 1, 1])  # in single precision, the midpoint would round up to the third value
    assert (Cart(1, min_samples_split=2, min_samples_leaf=1).fit(X, y).predict(X) == y).all()


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    X = pd.DataFrame({"b": [1, 2, 3, 4], "a": [1, 2, 3, 4]})
    model = Cart(1, min_samples_split=2, min_samples_leaf=1).fit(X, [1, 0, 0, 1], sample_weight=[0.1] * 4)
    assert "b <= 1.5" in model.to_text()
