"""`online-threshold` on Adult with more groups or other constraints, beside parity for two groups."""

from functools import partial

import numpy as np

from fairbench_plugins.datasets.census import adult
from fairbench_plugins.online.logistic import OnlineLogistic
from fairbench_plugins.online.threshold import OnlineThreshold
from measure import side_by_side

CASES = {
    "parity by race": (["race"], {}),
    "parity by sex and race": (["sex", "race"], {}),
    "equalized odds by sex": (["sex"], {"constraint": "equalized_odds"}),
    "blind parity by sex": (["sex"], {"blind": True}),
}


def run(X, y, groups, **options):
    return OnlineThreshold(OnlineLogistic(), **options).test_then_train(X, y, sensitive_features=groups)


def measure():
    OnlineThreshold.warm_up(blind=True)
    dataset = adult()
    order = np.random.default_rng(0).permutation(len(dataset))
    X, y = dataset.X.iloc[order], dataset.y[order]
    two_groups = partial(run, X, y, dataset.sensitive_features.to_numpy()[order])
    for name, (columns, options) in CASES.items():
        groups = X.groupby(columns, observed=True).ngroup().to_numpy()
        turns = side_by_side(partial(run, X, y, groups, sensitive_columns=columns, **options), two_groups)
        yield turns.share_of_the_time(f"online-threshold+online-logistic on Adult, {name}", "parity by sex", at_most=20)
