from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from fairbench import Dataset, InputError, Outcome, Undefined
from fairbench.kit.estimators import logistic_regression
from fairbench_plugins.wide.selection import group_predictability, order_stability
from fairbench_plugins.wide.stream import wide_stream
from fairbench_plugins.wide.truth import causes_found, false_features, proxies_admitted


@pytest.fixture(scope="module")
def wide():
    return wide_stream(n_rows=8000, n_features=80)


def outcome_of(dataset, selected, rows=None, **more):
    rows = np.arange(0, len(dataset), 2) if rows is None else rows
    groups = {name: values[rows] for name, values in dataset.attributes.items()}
    y = dataset.y[rows]
    return Outcome(y, y, groups, dataset.privileged, rows=rows, selected=tuple(selected), dataset=dataset, **more)


def test_a_column_does_not_depend_on_what_else_is_read(wide):
    whole = wide.take()
    names = list(np.random.default_rng(0).permutation(wide.columns)[:50])
    for dataset in (wide, cloudpickle.loads(cloudpickle.dumps(wide)), wide_stream(0, 8000, 80)):
        pd.testing.assert_frame_equal(dataset.take(names), whole[names])
        assert dataset.fingerprint == wide.fingerprint
    other = wide_stream(1, 8000, 80)
    assert other.fingerprint != wide.fingerprint
    assert other.facts != wide.facts
    assert np.array_equal(whole["group"], wide.sensitive_features)


def test_the_facts_are_true_of_the_data(wide):
    X, facts = wide.take(), wide.facts
    weights = pd.Series(logistic_regression(C=1e4).fit(X, wide.y).coef_[0], X.columns)
    expected = pd.Series(0.0, X.columns)
    expected[facts["causes"]], expected[facts["proxies"]] = 1, 0.5
    assert (weights / weights[facts["causes"]].mean()).to_dict() == pytest.approx(expected.to_dict(), abs=0.2)
    gaps = X.groupby("group").mean().diff().iloc[1]
    carriers = facts["proxies"] + [c for c, original in facts["copies"].items() if original in facts["proxies"]]
    assert gaps.to_dict() == pytest.approx({name: float(name in carriers) for name in gaps.index}, abs=0.15)
    assert all(X[copy].corr(X[original]) > 0.65 for copy, original in facts["copies"].items())


def test_a_very_wide_stream_holds_little():
    dataset = wide_stream(n_features=100_000)
    assert dataset.take(["x99999", "group"]).shape == (5000, 2)
    assert len(cloudpickle.dumps(dataset)) < 3e6


def test_bad_input_is_named(wide):
    with pytest.raises(InputError, match="at least 46"):
        wide_stream(n_features=45)
    for name in ("x80", "x0", "x01", "age", ""):
        with pytest.raises(InputError, match="no column"):
            wide.take([name])


def test_a_selection_is_counted_against_the_truth(wide):
    causes, proxies, copies = (wide.facts[name] for name in ("causes", "proxies", "copies"))
    copy_of = {original: copy for copy, original in copies.items()}
    noise = sorted(set(wide.columns) - {"group", *causes, *proxies, *copies})
    selected = [*causes[:3], copy_of[causes[5]], proxies[0], copy_of[proxies[1]], "group", *noise[:4]]
    outcome = outcome_of(wide, selected)
    assert (causes_found(outcome), proxies_admitted(outcome), false_features(outcome)) == (0.3, 3, 4)


@pytest.mark.parametrize("streamed", [False, True])
def test_group_predictability_meets_the_best_possible_auc(wide, streamed):
    rows = np.arange(len(wide)) if streamed else None
    for n in (0, 1, 5):  # the sum of n proxies puts the groups √n deviations apart
        outcome = outcome_of(wide, wide.facts["causes"] + wide.facts["proxies"][:n], rows)
        assert group_predictability(outcome) == pytest.approx(norm.cdf(np.sqrt(n / 2)), abs=0.025)
    assert group_predictability(outcome_of(wide, ["group"], rows)) == 1
    assert group_predictability(outcome_of(wide, [], rows)) == 0.5


def test_group_predictability_is_held_out():
    dataset = wide_stream(n_rows=400, n_features=300, n_proxies=0)
    assert group_predictability(outcome_of(dataset, dataset.columns[1:])) == pytest.approx(0.5, abs=0.12)


def test_group_predictability_takes_categories_and_many_groups():
    region = np.repeat(["north", "south", "west"], 100)
    X = pd.DataFrame({"coast": np.where(region == "west", "yes", None), "region": region})
    dataset = Dataset(X, np.arange(300) % 2, "region")
    assert group_predictability(outcome_of(dataset, ["coast"])) == pytest.approx((0.75 + 0.75 + 1) / 3)
    assert "one group" in group_predictability(outcome_of(dataset, ["coast"], np.arange(50))).reason


def test_order_stability_is_the_mean_over_pairs(wide):
    outcome = outcome_of(wide, "ab", reselections=(tuple("bc"), tuple("abcd")))
    assert order_stability(outcome) == pytest.approx((1 / 3 + 1 / 2 + 1 / 2) / 3)
    assert "nothing was selected" in order_stability(outcome_of(wide, [], reselections=((),))).reason


def test_metrics_that_do_not_apply_say_why():
    dataset = Dataset(pd.DataFrame({"sex": [0, 0, 1, 1]}), [0, 1, 0, 1], "sex")
    outcome = outcome_of(dataset, ["sex"])
    for metric in (causes_found, false_features, proxies_admitted):
        assert "does not know" in metric(outcome).reason
    assert "orders" in order_stability(outcome).reason
    for metric in (causes_found, false_features, proxies_admitted, group_predictability, order_stability):
        assert isinstance(metric(replace(outcome, selected=None)), Undefined)
