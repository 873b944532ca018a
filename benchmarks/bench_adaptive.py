"""The adaptive tree and forest beside MOA's and river's, with the same settings; and their memory on a long stream."""

import time
from functools import partial

import numpy as np
from river.forest import ARFClassifier

import fairbench
import moa_peer
from fairbench import calls
from fairbench_plugins.datasets.census import adult
from fairbench_plugins.drift.stream import drift_stream
from fairbench_plugins.hoeffding.adaptive import AdaptiveForest, AdaptiveTree
from measure import Figure, in_new_process, side_by_side

MOA_TREE = "trees.HoeffdingAdaptiveTree"
# Ten trees, 4 of Adult's 13 columns at a leaf, and one thread.
MOA_FOREST = (
    "meta.AdaptiveRandomForest -s 10 -o (Specified m (integer value)) -m 4 -a 6 -j 1"
    " -l (ARFHoeffdingTree -e 2000000 -g 50 -c 0.01) -x (ADWINChangeDetector -a 0.001) -p (ADWINChangeDetector -a 0.01)"
)
RIVER_ROWS = 15_000  # all of Adult would take it minutes
LONG_ROWS = 1_000_000


def predictions(make, X, y):
    return make(random_state=0).test_then_train(X, y)[0]


def beside_river(X, y):
    rows = [{name: value for name, value in row.items() if value is not None} for row in calls.rows(X)]

    def with_river():
        forest, right = ARFClassifier(nominal_attributes=list(X.select_dtypes("category")), seed=0), 0
        for row, label in zip(rows, y.tolist(), strict=True):
            right += (forest.predict_one(row) or 0) == label
            forest.learn_one(row, label)
        return right / len(y)

    turns = side_by_side(partial(predictions, AdaptiveForest, X, y), with_river, rounds=1)
    predicted, their_accuracy = turns.results
    assert abs((predicted == y).mean() - their_accuracy) < 0.015
    return turns.times_as_fast(f"adaptive-forest on {len(y):,} rows of Adult", "river's ARFClassifier")


def long_stream(name):
    """The seconds and the final size."""
    data, learner = drift_stream("concept", "recurring", LONG_ROWS), fairbench.create(name, random_state=0)
    learner.warm_up()
    start, at = time.process_time(), 0
    for X in data.blocks.read():
        learner.test_then_train(X, data.y[at : at + len(X)], sensitive_features=X.group.cat.codes)
        at += len(X)
    return time.process_time() - start, calls.model_size(learner)


def measure():
    data = adult()
    order = np.random.default_rng(0).permutation(len(data))
    X, y = data.X.iloc[order], data.y[order]
    AdaptiveTree.warm_up()
    AdaptiveForest.warm_up()
    tree, forest = (partial(predictions, make, X, y) for make in (AdaptiveTree, AdaptiveForest))
    yield moa_peer.beside("adaptive-tree on Adult", tree, MOA_TREE, X, y, at_least=8)
    yield moa_peer.beside("adaptive-forest on Adult", forest, MOA_FOREST, X, y, at_least=10, rounds=3)
    yield beside_river(X[:RIVER_ROWS], y[:RIVER_ROWS])
    for name in "adaptive-tree", "adaptive-forest", "fabboo":
        (seconds, size), peak = in_new_process(long_stream, name)
        work, detail = f"{name} on {LONG_ROWS:,} drifting rows: peak memory", f"{seconds:.1f} s, {size:,.0f} nodes"
        yield Figure(work, "", peak, "GB", at_most=1, detail=detail)
