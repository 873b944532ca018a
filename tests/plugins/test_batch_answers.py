"""Under a batch protocol, a stream method's answer for a row depends on no other test row."""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.api import plan
from fairbench.methods.building import Context, build_learner

LEARNERS = """
    adaptive-forest adaptive-tree aranyani fabboo faht hoeffding-tree kamiran-hoeffding majority no-change
    online-logistic window-ensemble
"""
MITIGATIONS = """
    capuchin chunk-massaging chunk-reweighing fabboo-threshold group-threshold massaging online-threshold reweighing
"""
STEERS = {"use": "fairbench_plugins.online.threshold:OnlineThreshold", "estimator": {"use": "online-logistic"}}
METHODS = {
    **{name: {"learners": name} for name in LEARNERS.split()},
    **{name: {"mitigations": name} for name in MITIGATIONS.split()},
    "blind": {"mitigations": {"use": "online-threshold", "blind": True, "constraint": "equalized_odds"}},
    "reweighed threshold": {"mitigations": "reweighing", "learners": STEERS},
    "threshold around fabboo": {"mitigations": "online-threshold", "learners": "fabboo"},
    "chunks around a threshold": {"mitigations": "chunk-reweighing", "learners": STEERS},
    "chunks around fabboo": {"mitigations": "chunk-massaging", "learners": "fabboo"},
}


def table(n_rows, shift):
    rng = np.random.default_rng(n_rows)
    sex = rng.choice(["F", "M"], n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows) + shift * (sex == "M"), "job": rng.choice(list("abc"), n_rows)})
    y = 3 * X["x"] + rng.logistic(size=n_rows) > 0
    return fairbench.Dataset(X.assign(sex=sex), y, "sex", privileged="M", hints={"admissible": ["x"]})


def assert_alone(model, test):
    def answers(rows):
        return model.predict(test.X.iloc[rows], sensitive_features=test.sensitive_features.iloc[rows])

    rows = np.arange(len(test))
    expected = answers(rows)
    for others in rows[::-1], np.argsort(test.sensitive_features.to_numpy()), rows[test.y == 1], rows[:1], rows:
        assert np.array_equal(answers(others), expected[others])


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_an_answer_depends_on_neither_the_other_test_rows_nor_their_order(name):
    (cell,) = plan({"datasets": "german", "seeds": 1, "learners": "online-logistic", **METHODS[name]}).cells
    train = table(2100, shift=0.5)
    model = build_learner(cell.method, Context.of(train, 0))
    assert_alone(model.fit(train.X, train.y, sensitive_features=train.sensitive_features), table(700, shift=2))


@pytest.mark.parametrize("repair", ["chunk-reweighing", "chunk-massaging"])
def test_a_chunk_repair_made_by_hand_does_not_let_its_learner_steer(repair):
    steers = fairbench.create("online-threshold", estimator=fairbench.create("online-logistic"))
    model, train = fairbench.create(repair, estimator=steers, chunk_size=200), table(900, shift=0.5)
    assert_alone(model.fit(train.X, train.y, sensitive_features=train.sensitive_features), table(700, shift=2))
