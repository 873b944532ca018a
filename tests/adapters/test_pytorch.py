"""A PyTorch model in a suite is the model that its author gets by hand with that seed."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.methods.cost import Clock
from helpers import ROOT, as_dataset, outcomes, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch")]  # importing PyTorch takes seconds

LATE = """
class Late:
    def fit(self, X, y):
        from networks import Wrapper  # and so PyTorch, for the first time

        self.inner = Wrapper().fit(X, y)

    def predict_proba(self, X):
        return self.inner.predict_proba(X)

    def predict(self, X):
        return self.inner.predict(X)
"""
NET = {"module": {"ref": "networks:Net"}, "max_epochs": 2}
CLASSES = {"module__outputs": 2, "criterion": {"ref": "torch.nn:CrossEntropyLoss"}}
ADVERSARIAL = {"use": "fairlearn.adversarial:AdversarialFairnessClassifier", "predictor_model": [8, "relu"]}
ADVERSARIAL["adversary_model"] = [3]
LEARNERS = [
    {"use": "networks:Wrapper", "label": "wrapper"},
    {"use": "networks:OwnLearner", "label": "module"},
    {"use": "skorch:NeuralNetBinaryClassifier", "label": "binary", **NET},
    {"use": "skorch:NeuralNetClassifier", "label": "classes", **NET, **CLASSES},
    ADVERSARIAL,
]


def run(folder, learners):
    shutil.copy(ROOT / "tests/networks.py", folder)
    (folder / "late.py").write_text(LATE)
    suite = {"seeds": [3, 4], "datasets": ["german"], "metrics": ["accuracy", "model_size"], "learners": learners}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        found = fairbench.run(suite, folder / "out", jobs=1)
    assert set(found.cells.status) == {"ok"}, list(found.cells.message)
    return found


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("pytorch"), LEARNERS)


def by_hand(method, X, y):
    import skorch
    import torch

    from networks import Net, OwnLearner, Wrapper

    shared = {"module": Net, "module__n_features": X.shape[1], "max_epochs": 2}
    if method == "binary":
        return skorch.NeuralNetBinaryClassifier(**shared).fit(X, y.astype(np.float32))
    if method == "classes":
        net = skorch.NeuralNetClassifier(**shared, module__outputs=2, criterion=torch.nn.CrossEntropyLoss)
        return net.fit(X, y.astype(np.int64))
    model = OwnLearner() if method == "module" else Wrapper()
    model.fit(X, y)
    return model


@pytest.mark.parametrize("method", ["wrapper", "module", "binary", "classes"])
def test_a_model_in_a_suite_predicts_as_a_fit_by_hand_with_that_seed(results, method, torch):
    data, cells = fairbench.create("german"), results.cells.query("method == @method")
    for cell, seed in zip(cells.cell, cells.seed, strict=True):
        stored, refitted = results.outcome(cell), fairbench.refit(results, cell)
        encoder, train = fairbench.Encoder().fit(data.X.iloc[refitted.train_rows]), refitted.train_rows
        X = np.ascontiguousarray(encoder.transform(data.X), np.float32)
        torch.manual_seed(seed)
        model = by_hand(method, X[train], data.y[train])
        np.testing.assert_allclose(stored.y_score, model.predict_proba(X[stored.rows])[:, 1], atol=1e-6)
        assert stored.y_pred.tolist() == model.predict(X[stored.rows]).tolist() == refitted.outcome.y_pred.tolist()


def test_so_does_one_that_imports_pytorch_only_while_it_is_fitted(results, tmp_path):
    late = run(tmp_path, ["late:Late"])
    assert list(late.cells.predictions) == list(results.cells.query("method == 'wrapper'").predictions)


def test_sizes_count_the_parameters(results):
    sizes = results.scores.query("metric == 'model_size'").groupby("method").value.first()
    fit = fairbench.refit(results, results.cells.query("method == 'module'").cell.iloc[0])
    width = fit.model.network[0].in_features
    assert sizes["binary"] == sizes["module"] == sizes["classes"] - 9 == 8 * width + 8 + 9


def test_fairlearns_adversarial_classifier_follows_its_seed_and_not_only_the_split():
    data = as_dataset(people())
    first, again, other = (outcomes(data, learners=ADVERSARIAL | {"random_state": s})[0].y_pred for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_fit_in_this_process_takes_one_thread_and_gives_the_others_back(results, torch):
    torch.set_num_threads(2)
    try:
        fit = fairbench.refit(results, results.cells.query("method == 'wrapper'").cell.iloc[0])
        assert (fit.model.details_["threads"], torch.get_num_threads()) == (1, 2)
    finally:
        torch.set_num_threads(1)


def test_work_that_is_queued_on_a_device_is_inside_the_clock(torch, monkeypatch):
    now, queued = [0.0], [5.0]  # seconds of work: the first is left from before the clock started

    def synchronize(device):
        assert device == 1
        now[0] += queued.pop()

    stand_ins = {"is_initialized": lambda: True, "device_count": lambda: 2, "memory_reserved": lambda device: device}
    for name, function in (stand_ins | {"synchronize": synchronize}).items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    with (clock := Clock()).running():
        queued.append(3.0)
    assert clock.cost.seconds == 3.0


def test_skorch_validates_on_other_people(monkeypatch):
    import skorch

    from networks import Net

    splits, split = [], skorch.dataset.ValidSplit.__call__
    monkeypatch.setattr(
        skorch.dataset.ValidSplit, "__call__", lambda *given: splits.append(split(*given)) or splits[-1]
    )
    units, X = np.arange(200) % 50, np.random.default_rng(0).normal(size=(200, 2))
    fairbench.calls.fit(skorch.NeuralNetBinaryClassifier(Net, max_epochs=1), X, X[:, 0] > 0, row_units=units)
    trained, validated = (set(units[part.indices]) for part in splits[0])
    assert (len(trained), len(validated), trained & validated) == (40, 10, set())


def test_skorch_works_inside_wrappers():
    net = {"use": "skorch:NeuralNetBinaryClassifier", "module": {"ref": "networks:Net"}, "lr": 0.5}
    steps = [["scale", {"use": "sklearn.preprocessing:StandardScaler"}], ["net", net | {"module__n_features": 6}]]
    data, pipeline = as_dataset(people(1000).drop(columns="id")), {"use": "sklearn.pipeline:Pipeline", "steps": steps}
    for method in {"learners": net, "mitigations": "group-threshold"}, {"learners": pipeline}:
        [outcome] = outcomes(data, **method)
        assert fairbench.create("roc_auc")(outcome) > 0.65
    with pytest.raises(fairbench.Unsupported, match="takes no sample weights"):
        outcomes(data, learners=net, mitigations="reweighing")


def test_a_run_without_pytorch_does_not_import_it(tmp_path):
    suite = {"seeds": 1, "datasets": ["german"], "learners": ["mlp"]}
    program = f"import sys, fairbench; fairbench.run({suite}, 'out', debug=True); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_skorch_regressor_learns_fractions():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=1000)})
    data = fairbench.Dataset(X, 0.5 + X.x / 10, np.arange(1000) % 2, target_kind="number")
    module = {"module": {"ref": "torch.nn:Linear"}, "module__in_features": 1, "module__out_features": 1}
    [outcome] = outcomes(data, learners={"use": "skorch:NeuralNetRegressor", "lr": 0.2, **module})
    assert outcome.y_pred == pytest.approx(outcome.y_true, abs=0.01)
