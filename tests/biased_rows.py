"""Small data with a gap between the groups, and learners that remember what they were given."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator


def biased(n=400, seed=0):
    """A frame with a proxy of the group, a category and missing values; its labels; and its groups."""
    rng = np.random.default_rng(seed)
    male = rng.random(n) < 0.6
    skill, job = rng.normal(size=n), rng.integers(3, size=n)
    y = (1.5 * skill + 1.5 * male + 0.5 * job + rng.logistic(size=n) > 1.8).astype(np.int8)
    X = pd.DataFrame(
        {
            "skill": skill,
            "job": pd.Categorical.from_codes(np.where(rng.random(n) < 0.05, -1, job), ["a", "b", "c"]),
            "height": np.where(rng.random(n) < 0.05, np.nan, 2 * male + rng.normal(size=n)),
            "sex": pd.Categorical.from_codes(male.astype(int), ["F", "M"]),
        }
    )
    return X, y, pd.Series(male.astype(np.int8), name="sex")


def many_groups(n=600, seed=0, numbers=(0, 1, 2, 3)):
    """A frame whose groups differ in their labels and in a proxy; its labels; and its groups, so numbered."""
    rng = np.random.default_rng(seed)
    place, skill = rng.integers(len(numbers), size=n), rng.normal(size=n)
    standing = place / (len(numbers) - 1)
    y = (1.5 * skill + 2 * standing + rng.logistic(size=n) > 1).astype(int)
    X = pd.DataFrame(
        {
            "skill": skill,
            "district": 6 * standing + rng.normal(size=n),
            "race": pd.Categorical.from_codes(place, [f"r{number}" for number in numbers]),
        }
    )
    return X, y, pd.Series(np.take(numbers, place), name="race")


LABELS = {"statistical_parity": [[0, 1]], "equalized_odds": [[0], [1]], "equal_opportunity": [[1]]}


def widest_gap(granted, y, groups, constraint="statistical_parity", weights=None):
    """The highest group's rate less the lowest's, for the constraint's worst rate."""
    granted, groups = np.asarray(granted), np.asarray(groups)
    weights = np.ones(len(y)) if weights is None else weights
    cells = [[np.isin(y, labels) & (groups == group) for group in np.unique(groups)] for labels in LABELS[constraint]]
    return max(np.ptp([np.average(granted[at], weights=weights[at]) for at in row]) for row in cells)


def gap(values, groups, weights=None):
    """Return the privileged group's mean minus the other's. Weights of True and False select rows."""
    values, groups = np.asarray(values), np.asarray(groups)
    weights = np.ones(len(values)) if weights is None else weights
    low, high = (np.average(values[groups == g], weights=weights[groups == g]) for g in (0, 1))
    return high - low


class Recorder(BaseEstimator):
    """Keeps its training rows. Its score is the first column."""

    fairbench_input = "frame"

    def fit(self, X, y, sensitive_features=None, sample_weight=None):
        self.X_, self.y_, self.groups_, self.weights_ = X, y, sensitive_features, sample_weight
        return self

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.5).astype(int)

    def predict_proba(self, X):
        score = pd.DataFrame(X).iloc[:, 0].to_numpy(float)
        return np.column_stack([1 - score, score])
