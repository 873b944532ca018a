"""The streaming selectors on categories and missing values, beside plain least squares on one-hot columns."""

import pickle
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairbench
from fairbench_plugins.osfs import blocks, inputs
from fairbench_plugins.osfs.alpha_investing import AlphaInvesting
from fairbench_plugins.osfs.saola import SAOLA
from fairbench_plugins.osfs.selectors import OSFS, FastOSFS
from fairbench_plugins.osfs.sfcf import SFCFAD1, SFCFAD2, SFCFRI
from respelling import respelt

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SELECTORS = {
    "osfs": OSFS,
    "fast-osfs": FastOSFS,
    "sfcf-ad2": SFCFAD2,
    "g-squared": partial(OSFS, test="g-squared"),
    "saola": SAOLA,
    "saola-information": partial(SAOLA, "information", threshold=0.02),
    "alpha-investing": AlphaInvesting,
}
each_selector = pytest.mark.parametrize("make", SELECTORS.values(), ids=SELECTORS)


def mixed(seed, n=500):
    """Noisy readings of three causes. One category coarsens another, and two columns are missing together."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(3, n))
    a, b, c, d, e, f = causes[[0, 1, 2, 0, 1, 2]] + rng.normal(size=(6, n)) * rng.uniform(0.2, 1.2, (6, 1))
    gaps, fine = rng.random(n) < 0.2, np.digitize(b, [-1, -0.5, 0, 0.5, 1])
    X = {
        "plain": a,
        "plain too": f,
        "coarse": (fine // 2).astype(str),
        "gappy": np.where(gaps, np.nan, c),
        "fine": fine.astype(str),
        "gappy levels": pd.Series(np.digitize(d, [-1, 0, 1]).astype(str)).mask(gaps),
        "two levels": np.where(e > 0, "u", "v"),
        "noise": rng.integers(30, size=n).astype(str),
        "only gaps": np.where(e + d > 1, np.nan, 1.0),
    }
    return pd.DataFrame(X), (causes.sum(axis=0) + gaps + rng.normal(size=n) > 0).astype(int), pd.Series(a > 0.3)


def regression(X, y, names):
    """The squared error and rank of least squares on the one-hot and flagged columns."""
    columns = [np.ones(len(y))]
    for name in names:
        is_number = X[name].dtype == float
        columns += [X[name].fillna(0), X[name].isna()] if is_number else [pd.get_dummies(X[name], dummy_na=True)]
    design = np.column_stack(columns).astype(float)
    slopes, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
    return np.sum((y - design @ slopes) ** 2), rank


def p_value(X, y, name, given):
    (before, rank_before), (after, rank) = regression(X, y, given), regression(X, y, [*given, name])
    if rank == rank_before:
        return 1
    if rank == rank_before + 1:
        return 2 * stats.norm.sf(np.arctanh(np.sqrt(1 - after / before)) * np.sqrt(len(y) - rank_before - 2))
    return stats.f.sf(
        (before - after) / (rank - rank_before) / (after / (len(y) - rank)), rank - rank_before, len(y) - rank
    )


def chosen(selector, X, y, s):
    return selector.fit(X, y, sensitive_features=s).get_feature_names_out().tolist()


def test_the_p_values_are_those_of_nested_regressions():
    X, y, _ = mixed(0)
    (features,) = inputs.as_features(X, "indicators", 100).in_batches(ranks_outliers=True)
    test = blocks.LeastSquares(inputs.as_target(y, "y", X))
    assert test.marginal_p_values(features) == pytest.approx([p_value(X, y, name, []) for name in X], rel=1e-6, abs=0)
    for at in range(X.shape[1]):
        test.append(features[at])
    for at, name in enumerate(X):
        sets = np.array(list(combinations(np.delete(np.arange(X.shape[1]), at), 2)))[::3]
        expected = [p_value(X, y, name, X.columns[given]) for given in sets]
        assert test.p_values(at, sets) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", range(3))
def test_osfs_is_a_search_of_every_subset(seed):
    X, y, _ = mixed(seed)
    members, redundant = [], {}
    for new in (name for name in X if p_value(X, y, name, []) <= 0.01):
        members.append(new)
        for member in members.copy():
            sets = (given for k in (1, 2, 3) for given in combinations([m for m in members if m != member], k))
            if found := next((given for given in sets if p_value(X, y, member, given) > 0.01), None):
                members.remove(member)
                redundant[member] = found
    graph = OSFS().fit(X, y).label_graph_
    assert redundant
    assert (graph.selected, graph.redundant) == (members, redundant)


@pytest.mark.parametrize("seed", range(3))
def test_alpha_investing_adds_all_of_a_features_columns_or_none(seed):
    X, y, _ = mixed(seed)
    wealth, members = 0.5, {}
    for i, name in enumerate(X, start=2):
        (before, rank_before), (after, rank) = regression(X, y, members), regression(X, y, [*members, name])
        n = len(y) - (rank_before - 1 - len(members))
        alpha, p = wealth / (2 * i), stats.chi2.sf(n * (1 - after / before), rank - rank_before + 1)
        wealth += 0.5 * (p < alpha) - alpha
        members |= {name: p} if p < alpha else {}
    assert AlphaInvesting().fit(X, y).p_values_ == pytest.approx(members, rel=1e-6, abs=0)


def test_saola_measures_a_category_by_its_adjusted_multiple_correlation():
    X, y, _ = mixed(0)
    error, rank = regression(X, y, ["fine"])
    expected = np.sqrt(1 - error / (len(y) * y.var()) * (len(y) - 2) / (len(y) - rank))
    selector = SAOLA().fit(X.assign(again=X["fine"] + "!")[["fine", "again", "noise"]], y)
    assert selector.relevance_ == pytest.approx({"fine": expected})
    assert selector.redundant_ == {"again": "fine"}


@each_selector
def test_spelling_and_blocking_change_nothing(make):
    X, y, s = mixed(1)
    X["many"] = (np.argsort(np.argsort(X["plain"])) // 5).astype(str)  # 100 levels of one count
    expected, streamed = make().fit(X, y, sensitive_features=s), make()
    for _, column in respelt(X, 0).items():
        streamed = pickle.loads(pickle.dumps(streamed.add_features(column, y, sensitive_features=s)))
    assert streamed.details_ == expected.details_


@each_selector
@pytest.mark.parametrize("kind", ["middle level", "missing number", "missing level"])
def test_a_signal_that_codes_and_medians_hide_is_found(make, kind):
    rng = np.random.default_rng(0)
    level, s = rng.integers(3, size=900), pd.Series(np.arange(900) % 2)
    column = {
        "middle level": level.astype(str),
        "missing number": np.where(level == 1, np.nan, rng.normal(size=900)),
        "missing level": pd.Series(level.astype(str)).mask(level == 1),
    }[kind]
    assert chosen(make(), pd.DataFrame({"x": column}), (level == 1) ^ (rng.random(900) < 0.1), s) == ["x"]


@pytest.mark.parametrize("make", [OSFS, SAOLA, AlphaInvesting])
def test_600_levels_are_all_read_and_an_identifier_is_not_selected(make):
    rng = np.random.default_rng(0)
    level = np.arange(3000) % 600
    y = np.where(level < 200, np.arange(3000) // 600 % 2, rng.integers(2, size=600)[level])  # the first 200 say nothing
    X = pd.DataFrame({"id": rng.permutation(3000), "x": level, "noise": rng.permutation(level)}).astype(str)
    assert chosen(make(), X, y, None) == ["x"]


def test_past_the_limit_the_rarest_levels_are_pooled():
    column = pd.DataFrame({"x": [*"abbcccdde", None, None, None, None]})
    assert inputs.as_features(column, "indicators", 4).values.tolist() == [[3, 2, 2, 1, 1, 1, 3, 3, 3, 0, 0, 0, 0]]


def test_a_respelt_or_rescaled_copy_is_a_duplicate():
    X, y, _ = mixed(0)
    X = X[["fine", "gappy"]]
    copies = respelt(X, 0).assign(gappy=7 - 0.3 * X["gappy"]).add_suffix(" again")
    assert OSFS().fit(X.join(copies), y).label_graph_.duplicates == {"fine again": "fine", "gappy again": "gappy"}


@pytest.mark.parametrize("kind", [SFCFRI, SFCFAD1])
def test_sfcf_on_adult_makes_one_selection_under_six_orders_of_levels(kind):
    data = fairbench.create("adult")
    X, y, s = data.X[:8000], data.y[:8000], data.sensitive_features[:8000]
    by_default, by_authors = (
        {tuple(chosen(kind(coding=coding), respelt(X, seed), y, s)) for seed in range(6)}
        for coding in ("indicators", "authors")
    )
    assert len(by_default) == 1 < len(by_authors)
