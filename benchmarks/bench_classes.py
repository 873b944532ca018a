"""The prices of `group-threshold` for many classes, beside the exact linear programme."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

import fairbench
from fairbench_plugins.mitigations.prices import Market
from measure import Figure, side_by_side

ROWS, TOLERANCE = 3000, 0.01


def exact(probabilities, memberships):
    """Solve LinearPost's programme with HiGHS. It has a chance for each row and class, and a floor for each rate."""
    (n_rows, n_classes), n_cells = probabilities.shape, memberships.shape[1]
    rates = sparse.kron((memberships / memberships.sum(axis=0)).T, sparse.eye(n_classes))
    floors = sparse.kron(np.eye(n_cells // 2).repeat(2, axis=0), sparse.eye(n_classes))
    heights, no_floors = sparse.hstack([rates, -floors]), sparse.csr_array((n_rows, floors.shape[1]))
    sums = sparse.hstack([sparse.kron(sparse.eye(n_rows), np.ones((1, n_classes))), no_floors])
    gains = np.append(probabilities.ravel() / n_rows, np.zeros(floors.shape[1]))
    limits = np.repeat([TOLERANCE, 0], heights.shape[0])
    return -linprog(-gains, sparse.vstack([heights, -heights]), limits, sums, np.ones(n_rows)).fun


def by_prices(probabilities, memberships):
    prices = Market(probabilities, memberships, np.ones(len(probabilities)), 2).prices(TOLERANCE, np.zeros(1))
    return (prices.chances(probabilities, memberships) * probabilities).sum(axis=1).mean()


def measure():
    data = fairbench.create("nass-cds", target_kind="classes")
    X = fairbench.Encoder("numbers").fit(data.X).transform(data.X)
    rows = np.random.default_rng(0).choice(len(data), ROWS, replace=False)
    probabilities = LogisticRegression(max_iter=500).fit(X, data.y).predict_proba(X)[rows]
    groups = np.eye(2)[data.group_codes.to_numpy()[rows]]
    by_label = (probabilities[:, :, None] * groups[:, None, :]).reshape(ROWS, -1)
    for name, memberships in ("parity", groups), ("equalized odds", by_label):
        turns = side_by_side(*(partial(solve, probabilities, memberships) for solve in (by_prices, exact)), rounds=3)
        work = f"prices for five classes and {name}, on {ROWS:,} rows"
        yield turns.times_as_fast(work, "the exact linear programme", at_least=10)
        yield Figure(work, "the same", abs(np.subtract(*turns.results)), "apart in accuracy", at_most=0.001)
