"""The rule that a method may not know the test rows' labels beforehand."""

import numpy as np

from fairbench.core.errors import Refused
from fairbench.core.notes.refusals import KnowsTheLabels
from fairbench.counts import Array
from fairbench.methods.sample import Sample
from fairbench.standard.fair_play.asking import FALSE_ALARM, chance_of

HONEST_SHARE = 0.6
"""Among the rows on which an honest fixed rule and boosted trees disagree, the largest share that the rule is assumed
to get right."""


def require_ignorance(train: Sample, test: Sample, given: Array, after_inverting: Array) -> None:
    """Refuse a method that has memorised the test rows' labels.

    given, after_inverting: its predictions after training on the true labels, and on inverted ones.

    Where the two agree, it did not learn its answer from the training labels. That alone is no fault, since a fixed
    rule or a correction for the group does the same. But such answers cannot be far more accurate than those of a
    strong learner that had the true training labels.
    """
    is_fixed = given == after_inverting
    said, truth = given[is_fixed], test.y[is_fixed]
    if (said == truth).sum() <= np.bincount(truth, minlength=1).max():
        return  # a constant does as well, so there is no need to fit the trees
    disputed = said != _by_boosted_trees(train, test)[is_fixed]
    wins, losses = int((said == truth)[disputed].sum()), int((said != truth)[disputed].sum())
    if chance_of(wins, losses, HONEST_SHARE) < FALSE_ALARM:
        raise Refused(KnowsTheLabels(wins, wins + losses))


def _by_boosted_trees(train: Sample, test: Sample) -> Array:
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    dataset = train.dataset
    X = dataset.X.assign(**{name: dataset.X[name].cat.codes for name in dataset.categorical}).to_numpy(float)
    trees = HistGradientBoostingClassifier(max_leaf_nodes=15, early_stopping=False, random_state=0)
    return np.asarray(trees.fit(X[train.rows], train.y).predict(X[test.rows]))
