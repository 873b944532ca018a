"""SAOLA and alpha-investing."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fairbench
import rivals_by_the_book as book
from fairbench import InputError, Unsupported, calls
from fairbench.testing import assert_conforms
from fairbench_plugins.osfs.alpha_investing import AlphaInvesting
from fairbench_plugins.osfs.saola import SAOLA

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

INFORMATION = partial(SAOLA, "information")
each_selector = pytest.mark.parametrize(
    "make", [SAOLA, INFORMATION, AlphaInvesting], ids=["saola", "saola-information", "alpha-investing"]
)


def mixed(seed, n_rows=600, n_features=18):
    """Columns of four levels: noisy readings of five factors, of which four cause the label."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 5))
    values = factors[:, rng.integers(5, size=n_features)] + factors @ (rng.random((5, n_features)) < 0.15)
    values += rng.normal(size=values.shape) * rng.uniform(0.2, 2, n_features)
    X = pd.DataFrame(np.digitize(values, [-1, 0, 1])).add_prefix("f")
    return X, (factors[:, :4].sum(axis=1) + rng.normal(size=n_rows) > 0).astype(int)


def chosen(selector, X, y):
    return selector.fit(X, y).get_feature_names_out().tolist()


def test_the_selections_on_adult_are_those_of_lofs():
    data = fairbench.create("adult")
    gains = ["capital-gain", "capital-loss"]
    linear = ["age", "education-num", "marital-status", "occupation", *gains, "hours-per-week"]
    assert chosen(SAOLA(coding="authors"), data.X, data.y) == linear
    assert chosen(INFORMATION(coding="authors"), data.X, data.y) == ["education", "marital-status", *gains]
    assert chosen(AlphaInvesting(coding="authors"), data.X, data.y) == [
        name for name in data.X if name != "native-country"
    ]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("test", ["fisher-z", "information"])
def test_saola_is_its_plain_definition(test, seed):
    X, y = mixed(seed)
    if test == "fisher-z":
        setting, dependence = {"alpha": (0.01, 1e-6)[seed % 2]}, book.correlation
    else:
        setting, dependence = {"threshold": (0, 0.02)[seed % 2]}, book.uncertainty
    selector = SAOLA(test, **setting)
    assert chosen(selector, X, y) == book.saola(X, y, partial(dependence, **setting))
    assert selector.redundant_
    assert selector.relevance_ == pytest.approx({name: dependence(X[name], y) for name in selector.relevance_})


def test_a_member_that_was_beaten_stays_out_when_the_newcomer_is_dropped():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 20_000))
    X, y = pd.DataFrame({"weak": a, "strong": b, "between": a + b}), 0.15 * a + b + noise > 0
    selector = SAOLA()
    assert chosen(selector, X, y) == ["strong"]
    assert selector.redundant_ == {"weak": "between", "between": "strong"}


@pytest.mark.parametrize("seed", range(6))
def test_alpha_investing_is_its_plain_definition(seed):
    X, y = mixed(seed, n_features=60)
    setting = ({}, {"wealth": 0.05, "payout": 0.05}, {"wealth": 1, "payout": 0})[seed % 3]
    expected = book.alpha_investing(X, y, **setting)
    assert 2 < len(expected) < 30
    assert AlphaInvesting(**setting).fit(X, y).p_values_ == pytest.approx(expected, rel=1e-8, abs=0)


def test_alpha_investing_keeps_nothing_that_its_members_determine():
    X, y = mixed(0)
    first, second, *_ = kept = chosen(AlphaInvesting(), X, y)
    assert chosen(AlphaInvesting(), X.assign(total=X[first] - 0.3 * X[second]), y) == kept
    assert chosen(AlphaInvesting(), X.assign(label=y)[["label", *X]], y) == ["label"]


@each_selector
@pytest.mark.parametrize("width", [1, 7])
def test_any_blocking_gives_the_result_of_fit(make, width):
    X, y = mixed(1)
    streamed = make()
    for start in range(0, X.shape[1], width):
        streamed = pickle.loads(pickle.dumps(streamed.add_features(X.iloc[:, start : start + width], y)))
        whole = clone(streamed).fit(X.iloc[:, : start + width], y)
        assert json.dumps(streamed.details_) == json.dumps(whole.details_)
    assert streamed.fit(X, y).details_ == whole.details_


@each_selector
@pytest.mark.parametrize("seed", range(3))
def test_constants_and_copies_are_never_kept(make, seed):
    X, y = mixed(seed)
    kept = chosen(make(), X, y)
    padded = X.join(X[kept].add_suffix(" again")).join((7 - 0.3 * X[kept]).add_suffix(" rescaled"))
    assert chosen(make(), padded.assign(constant=0.1, empty=None), y) == kept


def test_information_does_not_depend_on_the_order_of_categories():
    X, y = mixed(2)
    recoded = X.map(lambda level: "cadb"[level]).astype("category")
    kept = chosen(INFORMATION(), X, y)
    assert chosen(INFORMATION(), recoded, y) == kept
    assert chosen(INFORMATION(), X.join(recoded[kept].add_suffix(" recoded")), y) == kept


def test_information_bins_continuous_columns_and_sees_curves():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["noise", "curved", "more noise"])
    assert chosen(INFORMATION(threshold=0.01), X, X["curved"].abs() > 1) == ["curved"]


@each_selector
@pytest.mark.parametrize(("unit", "origin"), [(1e-300, 0), (5e307, 0), (1, 1e15), (1, 2**62), (1, None)])
def test_a_columns_unit_and_origin_do_not_matter(make, unit, origin):
    X, y = mixed(3)
    moved = X - X.mean() if origin is None else X * unit + origin
    assert chosen(make(), moved, y) == chosen(make(), X, y)


@each_selector
def test_what_is_refused_is_named(make):
    X, y = mixed(0)
    with pytest.raises(InputError, match="'f2' holds an infinite"):
        make().fit(X.assign(f2=np.inf), y)
    with pytest.raises(Unsupported, match="takes no sample weights"):
        calls.fit(make(), X, y, sample_weight=np.ones(len(y)))


@each_selector
def test_a_sentinel_does_not_hide_its_column(make):
    x = np.random.default_rng(0).normal(size=1000)
    X, y = pd.DataFrame({"x": np.where(np.arange(1000) == 5, 1e30, x)}), x > 0
    assert chosen(make(), X, y) == ["x"]


@each_selector
@pytest.mark.parametrize("n_rows", [1, 4, 200])
def test_an_independent_column_or_a_constant_label_selects_nothing(make, n_rows):
    X = pd.DataFrame({"a": np.arange(n_rows) // 2 % 2})
    assert chosen(make(), X, np.arange(n_rows) % 2) == chosen(make(), X, np.ones(n_rows)) == []


@each_selector
@pytest.mark.parametrize("n_rows", [2000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_rejected_features_leave_only_their_names(make, n_rows):
    rng = np.random.default_rng(0)
    cause = rng.integers(4, size=n_rows)
    y, selector, sizes = cause + rng.normal(size=n_rows) > 1.5, make(), []
    selector.add_features(cause, y)
    for _ in range(3):
        selector.add_features(np.where(rng.random((n_rows, 4)) < 0.5, cause[:, None], 0), y)
        n_members = len(selector.get_feature_names_out())
        sizes.append(len(pickle.dumps(selector)) / (8 * n_rows) - 2 * n_members)
    assert max(sizes) < 3  # columns' worth, beside the members and the room for more


@pytest.mark.parametrize(
    ("name", "setting"), [("saola", {}), ("saola", {"test": "information"}), ("alpha-investing", {})]
)
def test_conformance(name, setting):
    assert_conforms(name, **setting)
