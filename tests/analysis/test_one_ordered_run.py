"""The paired test for one stream in time order, or one split by time."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fairbench
from fairbench.analysis.runs import Design
from fairbench.metrics.declaration import on_each_table
from fairbench.metrics.facts import ProtocolFacts
from fairbench.scoring.jackknife import counts_without_each_block

ROWS = 4000
BLOCKS_OF_ROWS = Design("blocks of rows", 0.0, 1, True, in_time_order=True)


def one_experiment(random, metric, memory, lead):
    """Compare two methods whose luck drifts, and lasts for about `memory` rows. The first is better by `lead`."""
    decay = 1 - 1 / memory
    groups, y = pd.Categorical.from_codes(random.integers(2, size=ROWS), ["F", "M"]), random.integers(2, size=ROWS)
    distances = []
    for advantage in (lead, 0):
        luck, _ = lfilter([np.sqrt(1 - decay**2)], [1, -decay], random.normal(size=ROWS), zi=[decay * random.normal()])
        if metric == "accuracy":
            y_pred = np.where(random.random(ROWS) < 0.7 + advantage + 0.07 * luck, y, 1 - y)
        else:
            y_pred = random.random(ROWS) < 0.35 + groups.codes * (0.25 - advantage + 0.07 * luck)
        facts = ProtocolFacts(tests_the_future=True)
        outcome = fairbench.Outcome(y, y_pred.astype(int), {"sex": groups}, {"sex": "M"}, protocol_facts=facts)
        function = METRICS[metric]
        values = [function(outcome), *on_each_table(function.of_counts, counts_without_each_block(outcome))]
        distances.append(np.abs(np.array(values) - function.ideal))
    difference = distances[0] - distances[1]
    return BLOCKS_OF_ROWS.p_value(difference[:1], difference[None, 1:])


METRICS = {name: fairbench.create(name) for name in ("accuracy", "statistical_parity")}


def share_rejected(metric, memory, lead, experiments=1000):
    random = np.random.default_rng(0)
    return np.mean([one_experiment(random, metric, memory, lead) < 0.05 for _ in range(experiments)])


@pytest.mark.slow
@pytest.mark.parametrize("memory", [1, 20, 100, 200])
@pytest.mark.parametrize("metric", METRICS)
def test_equal_methods_are_seldom_told_apart_though_their_luck_comes_in_spells(metric, memory):
    assert share_rejected(metric, memory, lead=0) <= 0.08


def test_a_real_lead_is_mostly_found():
    assert share_rejected("accuracy", memory=20, lead=0.07, experiments=100) > 0.8


class Column:
    fairbench_input = "frame"

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[self.name].to_numpy()

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


@pytest.mark.slow
def test_two_deterministic_methods_get_a_test_and_an_interval_on_ordered_rows_only(tmp_path):
    random = np.random.default_rng(0)
    y = random.integers(2, size=ROWS)
    X = pd.DataFrame(
        {name: np.where(random.random(ROWS) < right, y, 1 - y) for name, right in (("a", 0.85), ("b", 0.7))}
    )
    data = fairbench.Dataset(X, y, random.choice(["F", "M"], ROWS), ordered=True)
    protocols = ["holdout", "prequential", {"use": "holdout", "by": "random", "label": "random"}]
    learners = [{"use": Column, "name": name, "label": name} for name in "ab"]
    suite = {"datasets": data, "protocol": protocols, "learners": learners, "metrics": "accuracy", "seeds": 1}
    with pytest.warns(UserWarning, match="a single run can reject nothing"):
        table = fairbench.compare(fairbench.run(suite, tmp_path, jobs=1), "b").set_index("protocol")
    assert table.verdict.tolist() == ["better", "better", "inconclusive"]
    assert ((table.ci_low < -0.15) & (table.ci_high > -0.15) & (table.ci_high < 0)).tolist() == [True, True, False]
