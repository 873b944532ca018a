"""Reweighing and group thresholds with more than two groups."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from biased_rows import LABELS, Recorder, many_groups, widest_gap
from fairbench import InputError, Unsupported, calls
from fairbench.counts import MAX_GROUPS
from fairbench_plugins.mitigations.capuchin import Capuchin
from fairbench_plugins.mitigations.group_threshold import GroupThreshold
from fairbench_plugins.mitigations.massaging import Massaging
from fairbench_plugins.mitigations.reweighing import Reweighing

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
every_constraint = pytest.mark.parametrize("constraint", LABELS)
SPARSE_NUMBERS = (1, 4, 5, MAX_GROUPS - 1)


def some_weights(n):
    return np.random.default_rng(7).integers(4, size=n) * 0.7  # not the seed that draws the groups


def numbers(*arguments):
    X, y, groups = many_groups(*arguments)
    return X[["skill", "district"]].to_numpy(), y, groups.to_numpy()


def chances_of(model, X, groups):
    scores, chances = model.predict_proba(X)[:, 1], np.empty(len(X))
    for group in np.unique(groups):
        chances[groups == group] = model.rules_[group].chance_of_granting(scores[groups == group])
    return chances


def accuracy_of(chances, y, weights=None):
    return np.average(np.where(y == 1, chances, 1 - chances), weights=weights)


@pytest.mark.parametrize("kind", [Reweighing, GroupThreshold])
def test_the_learner_gets_the_groups_as_they_came(kind):
    X, y, groups = many_groups(numbers=SPARSE_NUMBERS)
    seen = kind(Recorder()).fit(X, y, sensitive_features=groups).estimator_.groups_
    assert (kind.fairbench_groups, seen.name, seen.tolist()) == ("many", "race", groups.tolist())
    for wrong in (groups + 1, groups / 2, -groups):
        with pytest.raises(InputError, match="whole numbers from 0"):
            kind(Recorder()).fit(X, y, sensitive_features=wrong)


@pytest.mark.parametrize("kind", [Massaging, Capuchin])
def test_the_other_repairs_refuse_a_third_group(kind):
    X, y, groups = many_groups()
    with pytest.raises(InputError, match="should be 0 or 1"):
        kind(Recorder()).fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("weights", [None, some_weights(600)], ids=["plain", "weighted"])
def test_a_weight_is_the_expected_share_of_its_cell_over_the_observed(weights):
    X, y, groups = many_groups(numbers=SPARSE_NUMBERS)
    model = Reweighing(Recorder()).fit(X, y, sensitive_features=groups, sample_weight=weights)
    rows = pd.DataFrame({"s": groups, "y": y, "w": 1.0 if weights is None else weights})
    n_s, n_y, n_sy = (rows.groupby(keys).w.transform("sum") for keys in ("s", "y", ["s", "y"]))
    np.testing.assert_allclose(model.estimator_.weights_, rows.w * n_s * n_y / (rows.w.sum() * n_sy))
    assert widest_gap(y, y, groups, weights=model.estimator_.weights_) < 1e-12
    assert list(model.details_) == [f"weight_group{s}_label{label}" for s in SPARSE_NUMBERS for label in (0, 1)]


def test_reweighing_names_empty_cells_and_answers_for_a_new_group():
    X, y, groups = many_groups()
    with pytest.warns(UserWarning, match="^group 2 has no favourable training row, so"):
        model = Reweighing(Recorder()).fit(X, y * (groups != 2), sensitive_features=groups)
    np.testing.assert_array_equal(model.predict(X, sensitive_features=groups + 7), X.skill > 0.5)
    with pytest.warns(UserWarning, match="among 4 such cases"):
        Reweighing(Recorder()).fit(X, groups % 2, sensitive_features=groups)
    with pytest.warns(UserWarning, match="group 1 has no unfavourable training row"):
        Reweighing(Recorder()).fit(X, y, sensitive_features=0 * groups)


class Log:
    """A stream learner that keeps the groups and weights that it is given."""

    def __init__(self):
        self.seen = []

    def learn_one(self, x, y, sensitive_features=None, sample_weight=1.0):
        self.seen.append((sensitive_features, sample_weight))

    def predict_one(self, x):
        return 0


@pytest.mark.parametrize("delay", [0, 9])
def test_on_a_stream_blocks_equal_rows_and_both_equal_the_faded_batch(delay):
    (X, y, groups), weights = many_groups(200, 0, SPARSE_NUMBERS), some_weights(200) + (np.arange(200) > 150)
    groups[:60] = groups[:60].clip(upper=4)  # the higher numbers come late
    by_rows = Reweighing(Log(), 40)
    calls.Stream(by_rows, delay).row_by_row(X, y, sensitive_features=groups, sample_weight=weights)
    by_blocks = Reweighing(Log(), 40)
    for at in np.split(np.arange(200), [1, 1, 50, 120]):
        by_blocks.test_then_train(
            X.take(at), y[at], sensitive_features=groups[at], sample_weight=weights[at], delay=delay
        )
        by_blocks = pickle.loads(pickle.dumps(by_blocks))
    assert by_blocks.estimator_.seen == by_rows.estimator_.seen

    n = 200 - delay
    faded = weights[:n] * 0.5 ** (np.arange(n)[::-1] / 40)
    batch = Reweighing(Recorder()).fit(X[:n], y[:n], sensitive_features=groups[:n], sample_weight=faded)
    assert by_rows.estimator_.seen[-1] == pytest.approx((groups[n - 1], batch.estimator_.weights_[-1]))


def by_brute_force(scores, y, groups, weights, constraint, tolerance):
    """The best accuracy of any draw among all combinations of cut-offs, with every pair of groups compared."""
    present, place = np.unique(groups, return_inverse=True)
    cutoffs = np.array(list(product([-np.inf, *np.unique(scores)], repeat=len(present))))
    granted = scores > cutoffs[:, place]
    gaps = []
    for labels, pair in product(LABELS[constraint], combinations(present, 2)):
        one, other = (weights * (np.isin(y, labels) & (groups == group)) for group in pair)
        gaps.append(granted @ (one / one.sum() - other / other.sum()))
    limits, accuracies = np.vstack([gaps, np.negative(gaps)]), (granted == y) @ weights / weights.sum()
    return -linprog(-accuracies, limits, [tolerance] * len(limits), [np.ones(len(cutoffs))], [1]).fun


def small_case(seed):
    rng = np.random.default_rng(seed)
    present = [(0, 1, 2), (0, 3), SPARSE_NUMBERS, (2, 3, 7)][seed % 4]
    n_cells = 2 * len(present)
    place, y = np.divmod(np.r_[:n_cells, rng.integers(n_cells, size=30)], 2)
    scores = (rng.integers(3, size=len(y)) + y * (place % 3)) / 4
    return scores, y, np.take(present, place), np.r_[np.ones(n_cells), rng.integers(4, size=30)]


def fitted_on(scores, y, groups, weights, *settings):
    model = GroupThreshold(Recorder(), *settings, folds=1, random_state=0)
    return model.fit(np.c_[scores], y, sensitive_features=groups, sample_weight=weights)


@every_constraint
@pytest.mark.parametrize("tolerance", [0, 0.1, 1])
@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_is_that_of_brute_force(constraint, tolerance, seed):
    scores, y, groups, weights = case = small_case(seed)
    chances = chances_of(fitted_on(*case, constraint, tolerance), np.c_[scores], groups)
    assert accuracy_of(chances, y, weights) == pytest.approx(by_brute_force(*case, constraint, tolerance))
    assert widest_gap(chances, y, groups, constraint, weights) <= tolerance + 1e-9


@every_constraint
@pytest.mark.parametrize("seed", range(4))
def test_the_frontier_has_every_bend(constraint, seed):
    scores, y, groups, weights = case = small_case(seed)
    model = fitted_on(*case, constraint)
    frontier, between = model.frontier(), model.frontier(np.linspace(0, 1, 14))
    np.testing.assert_allclose(np.interp(between.tolerance, frontier.tolerance, frontier.accuracy), between.accuracy)
    assert frontier.tolerance[0] == 0 and (np.diff(frontier[["tolerance", "accuracy"]], axis=0) > 0).all()
    for tolerance, accuracy, gap in frontier.to_numpy():
        chances = chances_of(model.with_tolerance(tolerance), np.c_[scores], groups)
        found = accuracy_of(chances, y, weights), widest_gap(chances, y, groups, constraint, weights)
        assert found == pytest.approx((accuracy, gap), abs=1e-9)


def test_the_frontier_of_labels_that_are_the_groups_is_one_line():
    model = fitted_on([0, 0, 1], [0, 0, 1], [0, 1, 2], None)
    np.testing.assert_allclose(model.frontier(), [[0, 2 / 3, 0], [1, 1, 1]])


def test_another_tolerance_gives_what_another_fit_would():
    X, y, groups = numbers()
    strict, loose = (
        GroupThreshold(LogisticRegression(), tolerance=tolerance, random_state=3).fit(X, y, sensitive_features=groups)
        for tolerance in (0, 0.2)
    )
    moved = strict.with_tolerance(0.2)
    before, after, expected = (model.predict(X, sensitive_features=groups) for model in (strict, moved, loose))
    assert np.array_equal(after, expected) and not np.array_equal(after, before)
    assert moved.estimator_ is strict.estimator_ and (moved.tolerance, strict.tolerance) == (0.2, 0)
    for ask in lambda: strict.with_tolerance(-0.1), lambda: strict.frontier([0.1, np.nan]):
        with pytest.raises(InputError, match="tolerance should be"):
            ask()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("statistical_parity", "demographic_parity"),
        ("equalized_odds", "equalized_odds"),
        ("equal_opportunity", "true_positive_rate_parity"),
    ],
)
def test_it_is_as_accurate_as_fairlearn(ours, theirs):
    X, y, groups = numbers(2000)
    model = GroupThreshold(LogisticRegression(), ours, folds=1).fit(X, y, sensitive_features=groups)
    peer = ThresholdOptimizer(estimator=LogisticRegression(), constraints=theirs, predict_method="predict_proba")
    peer.fit(X, y, sensitive_features=groups)
    granted = peer.predict(np.tile(X, (20, 1)), sensitive_features=np.tile(groups, 20), random_state=0)
    assert accuracy_of(chances_of(model, X, groups), y) == pytest.approx(np.mean(granted == np.tile(y, 20)), abs=0.003)


@every_constraint
@pytest.mark.parametrize("learner", [LogisticRegression(), DecisionTreeClassifier(max_depth=3)], ids=["smooth", "tied"])
def test_the_gap_on_new_rows_is_only_noise(learner, constraint):
    (X, y, groups), (X_new, y_new, groups_new) = numbers(20_000, 0), numbers(40_000, 1)
    model = GroupThreshold(learner, constraint, random_state=0).fit(X, y, sensitive_features=groups)
    before, after = model.estimator_.predict(X_new), model.predict(X_new, sensitive_features=groups_new)
    assert widest_gap(after, y_new, groups_new, constraint) < 0.05 < widest_gap(before, y_new, groups_new, constraint)


def test_a_hundred_groups_meet_the_tolerance():
    X, y, groups = numbers(5000, 0, range(MAX_GROUPS))
    model = GroupThreshold(LogisticRegression(), tolerance=0.05, folds=1).fit(X, y, sensitive_features=groups)
    assert widest_gap(chances_of(model, X, groups), y, groups) == pytest.approx(0.05)


@pytest.mark.parametrize("by_weight", [False, True])
def test_an_empty_cell_is_refused_only_if_its_rate_is_compared(by_weight):
    X, y, groups = numbers()
    kept = (groups != 2) | (y == 1)
    rows = (X[:, 0], y, groups, 1.0 * kept) if by_weight else (X[kept, 0], y[kept], groups[kept], None)
    with pytest.raises(Unsupported, match="group 2 has no unfavourable training row"):
        fitted_on(*rows, "equalized_odds")
    for constraint in ("statistical_parity", "equal_opportunity"):
        model = fitted_on(*rows, constraint)
        chances = chances_of(model, X[kept, :1], groups[kept])
        assert widest_gap(chances, y[kept], groups[kept], constraint) < 1e-9


@pytest.mark.parametrize("new", [0, 2, 3])
def test_a_group_without_training_weight_has_no_cutoff(new):
    X, y, groups = numbers()
    known = groups != new
    for model in fitted_on(X[known, 0], y[known], groups[known], None), fitted_on(X[:, 0], y, groups, 1.0 * known):
        assert 0 < model.predict(X[known, :1], sensitive_features=groups[known]).mean() < 1
        with pytest.raises(Unsupported, match=f"group {new} has no training row"):
            model.predict(X[:, :1], sensitive_features=groups)
    with pytest.raises(Unsupported, match=r"undefined: group \d has no training row"):
        fitted_on(X[:, 0], y, groups, 1.0 * ~known)


@pytest.mark.parametrize("learner", [LogisticRegression(), DecisionTreeClassifier(max_depth=3)], ids=["smooth", "tied"])
def test_folds_bear_a_group_of_one_row_and_one_of_no_weight(learner):
    X, y, groups = numbers(3000)
    groups = np.r_[9, groups[1:]]
    counted = groups != 2
    model = GroupThreshold(learner, random_state=0).fit(X, y, sensitive_features=groups, sample_weight=counted)
    assert [group for group, rule in enumerate(model.rules_) if rule] == [0, 1, 3, 9]
    counted[0] = False
    assert widest_gap(chances_of(model, X[counted], groups[counted]), y[counted], groups[counted]) < 0.05


def undecided(n_groups=3, **settings):
    """A model that grants the last group's rows with chance 0.3 whatever they hold, and such rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "score": np.ones(4000),
            "count": rng.permutation(4000),
            "job": pd.Categorical(rng.choice(["a", "b", None], 4000)),
            "note": rng.choice(["x", None], 4000),
        }
    )
    groups = np.r_[np.arange(n_groups - 1).repeat(10), n_groups - 1]
    y = np.r_[np.tile(np.arange(10) < 3, n_groups - 1), 1]
    model = GroupThreshold(Recorder(), folds=1, **{"random_state": 0} | settings)
    model.fit(X[: len(y)].assign(score=y), y, sensitive_features=groups)
    return lambda rows, **more: model.predict(rows, sensitive_features=[n_groups - 1] * len(rows), **more), X


@pytest.mark.parametrize("settings", [{"n_groups": 3}, {"n_groups": 2}])
def test_a_rows_answer_does_not_depend_on_the_other_rows(settings):
    predict, X = undecided(**settings)
    granted, order = predict(X), np.random.default_rng(1).permutation(len(X))
    assert granted.mean() == pytest.approx(0.3, abs=0.025)
    for at in (order, order[:100], order[:0], *order[:30, None]):
        np.testing.assert_array_equal(predict(X.take(at).reset_index(drop=True)), granted[at])
    np.testing.assert_array_equal(predict(X.astype({"count": float, "job": object})), granted)
    for other in predict(X, random_state=1), undecided(**settings, random_state=1)[0](X):
        assert abs(np.corrcoef(granted, other)[0, 1]) < 0.05


def test_copies_of_a_row_are_divided_in_the_right_share():
    predict, X = undecided()
    X["count"], order = 0, np.random.default_rng(1).permutation(len(X))
    kinds = X.job.cat.codes.to_numpy()
    shares = pd.Series(predict(X)).groupby(kinds).mean()
    np.testing.assert_allclose(shares, 0.3, atol=0.04)
    assert pd.Series(predict(X.take(order))).groupby(kinds[order]).mean().equals(shares)
