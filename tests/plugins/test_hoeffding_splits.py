"""The shortcut that ends most attempts to split."""

import numpy as np
import pytest
from numba import njit

from fairbench_plugins.hoeffding import nodes, splits
from fairbench_plugins.hoeffding.learners import FAHT
from hoeffding_reference import noisy_stream


@njit
def judge(tree, leaf, criterion, epsilon):
    """Each column's merit and ceiling, and the shortcut's verdict."""
    summaries = tree.summaries[leaf, : tree.nodes[leaf].n_summaries]
    merits = np.array([splits._best_of_column(tree, leaf, summary, criterion)[0] for summary in summaries])
    ceilings = np.array([splits._ceiling(tree, leaf, summary) for summary in summaries])
    return merits, ceilings, splits._may_lead(tree, leaf, criterion, epsilon)


@pytest.mark.slow
@pytest.mark.parametrize("criterion", [nodes.PLAIN, nodes.FAHT, nodes.FAHT_PRODUCT, nodes.KAMIRAN])
def test_the_shortcut_agrees_with_scoring_every_column(criterion):
    (X, y, groups), rng = noisy_stream(20_000), np.random.default_rng(0)
    X = X.assign(twin=-X.hours, skewed=np.exp(3 * X.skill), rare=y * (rng.random(len(y)) < 0.02))
    tree = FAHT(grace_period=30, delta=0.1, tau=0.1)
    tree.fit(X, y, sensitive_features=groups, sample_weight=rng.exponential(size=len(y)))
    arrays, verdicts = tree._model.arrays, []
    for leaf in np.flatnonzero(arrays.nodes["n_summaries"]):
        for epsilon in 1e-4, 0.01, 0.05, 0.2:
            merits, ceilings, may_lead = judge(arrays, leaf, criterion, epsilon)
            assert (merits <= np.maximum(ceilings - splits.SLACK / 2, 0)).all()
            assert may_lead == (np.diff(np.sort(merits))[-1] > epsilon)
            verdicts.append(may_lead)
    assert set(verdicts) == {True, False}
