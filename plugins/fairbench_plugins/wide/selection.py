"""Metrics of a selection that need no known truth."""

from itertools import combinations
from statistics import fmean

import numpy as np
from sklearn.metrics import roc_auc_score

from fairbench import Dataset, Encoder, Outcome, RowLinks, Undefined, Unsupported, metric
from fairbench.counts import Array
from fairbench.kit.estimators import logistic_regression

from .truth import NO_METHOD

# A metric should cost less than the method that it scores.
MOST_VALUES = 25_000_000
MOST_ROWS = 10_000


@metric(ideal=0.5, bounds=(0, 1), reads_rows=False, caveat="by a linear model, so 0.5 does not rule out a leak")
def group_predictability(outcome: Outcome) -> float | Undefined:
    """The held-out AUC of a logistic regression that predicts the group from the selected columns.

    With no privileged group declared, it is the mean over the groups, each against the rest.
    """
    dataset = outcome.dataset
    if outcome.selected is None or outcome.rows is None or dataset is None:
        return NO_METHOD
    if len(outcome.selected) * len(dataset) > MOST_VALUES:
        return Undefined(f"the selection holds more than {MOST_VALUES:,} values")
    groups = dataset.attributes[outcome.attribute]
    try:
        train, test = _rows(dataset, outcome.rows, groups.codes)
    except Unsupported:
        return Undefined("every unit has rows among the later ones, so none is left to train on")
    privileged = outcome.privileged.get(outcome.attribute)
    names = [privileged] if privileged is not None else groups.categories
    targets = [np.asarray(groups == name) for name in names]
    targets = [t for t in targets if all(0 < t[rows].sum() < len(rows) for rows in (train, test))]
    if not targets:
        return Undefined("the training or the test rows hold one group only")
    if not outcome.selected:
        return 0.5
    X = dataset.take(outcome.selected)
    encoder = Encoder("numbers").fit(X.iloc[train])
    X_train, X_test = (encoder.transform(X.iloc[rows]).to_numpy() for rows in (train, test))
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    areas = []
    for target in targets:
        model = logistic_regression(max_iter=1000).fit(X_train, target[train], weights[train])
        areas.append(roc_auc_score(target[test], model.decision_function(X_test), sample_weight=weights[test]))
    return fmean(areas)


def _rows(dataset: Dataset, tested: Array, strata: Array) -> tuple[Array, Array]:
    """Return the rows to train on and the tested ones; or, for a stream, which tests every row, two halves."""
    train, test = np.setdiff1d(np.arange(len(dataset)), tested), np.sort(tested)
    if dataset.ordered and test[-1] - test[0] == len(test) - 1:  # one period, so the split is by time
        train = train[train < test[0]]
    if dataset.units is not None:
        train = train[~np.isin(dataset.units[train], dataset.units[test])]
    if len(train) == 0:
        links = RowLinks(dataset.units, np.arange(len(dataset)) if dataset.ordered else None)
        train, test = links.holdout(strata, 0.5, 0)
    if dataset.weights is not None:
        train, test = train[dataset.weights[train] > 0], test[dataset.weights[test] > 0]
    rng = np.random.default_rng(0)
    return rng.permutation(train)[:MOST_ROWS], rng.permutation(test)[:MOST_ROWS]


@metric(ideal=1.0, bounds=(0, 1), reads_rows=False)
def order_stability(outcome: Outcome) -> float | Undefined:
    """The mean Jaccard overlap of the selections made under different arrival orders."""
    if outcome.selected is None:
        return NO_METHOD
    if not outcome.reselections:
        return Undefined("there is one arrival order; give feature-stream `orders` of 2 or more")
    selections = [set(names) for names in (outcome.selected, *outcome.reselections)]
    if not any(selections):
        return Undefined("nothing was selected in any order")
    return fmean(len(a & b) / len(a | b) if a | b else 1.0 for a, b in combinations(selections, 2))
