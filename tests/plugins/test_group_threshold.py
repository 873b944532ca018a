from itertools import product

import numpy as np
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from scipy.optimize import linprog
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from biased_rows import LABELS, Recorder, biased, gap
from fairbench import Encoder, Unsupported
from fairbench_plugins.mitigations.group_threshold import GroupThreshold
from fairbench_plugins.mitigations.ties import has_large_tie


def judged(granted, y, groups, constraint, weights=None):
    """Accuracy and the constraint's signed gaps, for decisions or for chances of granting."""
    weights = np.ones(len(y)) if weights is None else weights
    among = [np.isin(y, labels) for labels in LABELS[constraint]]
    gaps = [gap(granted[at], groups[at], weights[at]) for at in among]
    return np.average(np.where(y == 1, granted, 1 - granted), weights=weights), np.array(gaps)


def numbers(n, seed):
    X, y, groups = biased(n, seed)
    return Encoder("codes").fit(X).transform(X).to_numpy(), y, groups.to_numpy()


@pytest.mark.parametrize("constraint", LABELS)
@pytest.mark.parametrize("tolerance", [0, 0.1, 1])
@pytest.mark.parametrize("seed", range(5))
def test_no_draw_among_all_pairs_of_cutoffs_is_more_accurate(constraint, tolerance, seed):
    rng = np.random.default_rng(seed)
    groups, y = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[:, np.r_[:4, rng.integers(4, size=20)]]
    scores, weights = (rng.integers(6, size=24) + 2 * y * groups) / 8, rng.integers(1, 4, size=24)
    pairs = product([-1, *np.unique(scores)], repeat=2)
    every = [judged(1.0 * (scores > np.take(pair, groups)), y, groups, constraint, weights) for pair in pairs]
    accuracies, gaps = map(np.array, zip(*every, strict=True))
    limits = np.vstack([gaps.T, -gaps.T])
    best = -linprog(-accuracies, limits, [tolerance] * len(limits), [np.ones(len(every))], [1]).fun

    model = GroupThreshold(Recorder(), constraint, tolerance, folds=1)
    model.fit(np.c_[scores], y, sensitive_features=groups, sample_weight=weights)
    chances = np.choose(groups, [rule.chance_of_granting(scores) for rule in model.rules_])
    accuracy, found = judged(chances, y, groups, constraint, weights)
    assert accuracy == pytest.approx(best) and abs(found).max() <= tolerance + 1e-9


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("statistical_parity", "demographic_parity"),
        ("equalized_odds", "equalized_odds"),
        ("equal_opportunity", "true_positive_rate_parity"),
    ],
)
def test_it_agrees_with_fairlearn(ours, theirs):
    X, y, groups = numbers(4000, 0)
    models = [
        GroupThreshold(LogisticRegression(), ours, folds=1, random_state=0),
        ThresholdOptimizer(estimator=LogisticRegression(), constraints=theirs, predict_method="predict_proba"),
    ]
    for model in models:
        model.fit(X, y, sensitive_features=groups)
    # On the training rows only the draws are noisy. On new ones, so is a rate fitted to the smallest cell.
    repeated = [np.repeat(values, 200, axis=0) for values in (X, y, groups)]
    two_errors = 1 / np.sqrt(np.bincount(2 * groups + y).min())
    for (rows, labels, members), noise in ((repeated, 0.005), (numbers(40_000, 1), two_errors)):
        decisions = [model.predict(rows, sensitive_features=members, random_state=0) for model in models]
        (accuracy, gaps), (peer_accuracy, peer_gaps) = (judged(d, labels, members, ours) for d in decisions)
        assert accuracy == pytest.approx(peer_accuracy, abs=0.005)
        np.testing.assert_allclose(gaps, peer_gaps, atol=noise)


def test_held_out_scores_close_the_gap_that_a_forests_own_scores_hide():
    (X, y, groups), (X_new, y_new, groups_new) = numbers(3000, 0), numbers(10_000, 1)
    gaps = {}
    for folds in (1, 3):
        forest = RandomForestClassifier(15, random_state=0)
        model = GroupThreshold(forest, "equalized_odds", folds=folds, random_state=0)
        granted = model.fit(X, y, sensitive_features=groups).predict(X_new, sensitive_features=groups_new)
        gaps[folds] = abs(judged(granted, y_new, groups_new, "equalized_odds")[1]).max()
    assert gaps[3] < 0.07 and gaps[1] > 0.12


def test_draws_follow_the_seed_and_the_chances():
    # The privileged all have one score, and the others are best granted half of the time.
    scores, y, groups = np.array([[0, 1, 1, 1, 1, 1, 1], [0, 1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1, 1]])

    def decisions(seed):
        model = GroupThreshold(Recorder(), folds=1, random_state=seed)
        model.fit(np.c_[scores], y, sensitive_features=groups, sample_weight=[2, 2, 1, 1, 1, 1, 1])
        return model.predict(np.ones((4000, 1)), sensitive_features=np.ones(4000))

    assert np.array_equal(decisions(0), decisions(0)) and not np.array_equal(decisions(0), decisions(1))
    assert decisions(0).mean() == pytest.approx(0.5, abs=0.03)


def test_what_cannot_work_is_refused():
    X, y, groups = numbers(100, 0)
    with pytest.raises(Unsupported, match="group 0 has no favourable training row"):
        GroupThreshold(Recorder(), "equalized_odds").fit(X, y * groups, sensitive_features=groups)
    with pytest.raises(Unsupported, match="without predict_proba or decision_function"):
        GroupThreshold(OutputCodeClassifier(LogisticRegression())).fit(X, y, sensitive_features=groups)
    with pytest.raises(Unsupported, match="needs the groups"):
        GroupThreshold(Recorder()).fit(X, y, sensitive_features=groups).predict(X)


def standard_error(y, groups, constraint):
    """Of the constraint's noisiest gap, between rates near one half."""
    sizes = [np.bincount(groups[np.isin(y, labels)]) for labels in LABELS[constraint]]
    return max(np.sqrt((0.25 / size).sum()) for size in sizes)


TIED = {
    "stump": DecisionTreeClassifier(max_depth=1, random_state=0),
    "shallow tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "tree that overfits": DecisionTreeClassifier(max_depth=10, random_state=0),
    "three shallow trees": RandomForestClassifier(3, max_depth=3, random_state=0),
    "three deep trees": RandomForestClassifier(3, random_state=0),
    "neighbours": KNeighborsClassifier(),
}


@pytest.mark.parametrize("constraint", LABELS)
@pytest.mark.parametrize(
    ("learner", "weighted"), [*((name, False) for name in TIED), ("stump", True), ("shallow tree", True)]
)
def test_with_tied_scores_the_gap_on_new_rows_is_only_noise(learner, weighted, constraint):
    def drawn(n, seed):
        X, y, groups = numbers(n, seed)
        return np.nan_to_num(X), y, groups, np.where(X[:, 0] > 0.5, 3.0, 1.0) if weighted else None

    X_new, y_new, groups_new, weights_new = drawn(10_000, 100)
    gaps = []
    for seed in range(5):
        X, y, groups, weights = drawn(4000, seed)
        model = GroupThreshold(TIED[learner], constraint, random_state=seed)
        model.fit(X, y, sensitive_features=groups, sample_weight=weights)
        granted = model.predict(X_new, sensitive_features=groups_new)
        gaps.append(abs(judged(granted, y_new, groups_new, constraint, weights_new)[1]).max())
    assert np.mean(gaps) < 2 * standard_error(y, groups, constraint)


@pytest.mark.parametrize("constraint", LABELS)
@pytest.mark.parametrize("tolerance", [0, 0.1])
def test_a_tie_is_divided_to_meet_the_tolerance(constraint, tolerance):
    X, y, groups = numbers(2000, 0)
    X, weights = 1.0 * (X[:, :1] + groups[:, None] > 0.5), np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = GroupThreshold(TIED["stump"], constraint, tolerance, random_state=0)
    model.fit(X, y, sensitive_features=groups, sample_weight=weights)
    chances = np.choose(groups, [rule.chance_of_granting(model.predict_proba(X)[:, 1]) for rule in model.rules_])
    found = abs(judged(chances, y, groups, constraint, weights)[1]).max()
    # These are the training rows, so the only noise is that of the folds' estimate of optimism.
    assert found == pytest.approx(tolerance, abs=standard_error(y, groups, constraint))


def test_only_a_shared_score_with_much_of_a_groups_weight_is_a_large_tie():
    scores, groups, mass = np.r_[0, 0:999], np.zeros(1000), np.ones(1000)
    assert not has_large_tie(scores, groups, mass)
    assert not has_large_tie(scores, groups, np.r_[mass[1:], 500])
    assert has_large_tie(scores, groups, np.r_[500, mass[1:]])
    assert has_large_tie(scores, np.arange(1000) < 50, mass)
