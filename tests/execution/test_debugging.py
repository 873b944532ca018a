"""The ways in when a method fails, or is to be looked at."""

import os
import shutil
import subprocess
from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import fairbench
from fairbench import InputError
from helpers import COMMAND, ROOT, command, numbers, write_suite

pytestmark = pytest.mark.slow
BASE = 'seeds = 2\ndatasets = "toys:table"\n'


@pytest.mark.parametrize(
    ("text", "error", "where"),
    [
        ('learners = ["toys:Cut", "toys:Raises", "toys:Exits"]', "ZeroDivisionError: no luck", "method Raises, seed 0"),
        ('learners = { use = "toys:FailsOnce", tally = "tally" }', "OSError: the disk hiccuped", "method FailsOnce"),
        ('learners = "toys:Cut"\nmetrics = "toys:brittle_metric"', "KeyError: 'oops'", "while scoring"),
    ],
)
def test_debug_stops_at_the_first_failure_with_its_whole_traceback(tmp_path, text, error, where):
    done = command("run", write_suite(tmp_path, BASE + text), "--debug", cwd=tmp_path)
    assert (done.returncode, done.stdout.replace("about to fail\n", "")) == (1, "")
    assert all(part in done.stderr for part in ("Traceback", "toys.py", error, where))


def test_a_breakpoint_works_under_debug(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import toys\nclass Mine(toys.Cut):\n  def act(self, X, y):\n    breakpoint()\n    pass"
    )
    suite = write_suite(tmp_path, 'seeds = 1\ndatasets = "toys:table"\nlearners = "mine:Mine"')
    talk = {"input": "p len(X) * 1000\nc\n", "capture_output": True, "text": True, "cwd": tmp_path}
    done = subprocess.run([*COMMAND, "run", suite, "--debug"], **talk, timeout=100)
    assert (done.returncode, "84000" in done.stdout) == (0, True)


def test_debug_gives_the_same_numbers_here_and_no_later_run_reuses_them(tmp_path):
    text = f'{BASE}learners = [{{ use = "toys:Coin", tally = "{tmp_path}/tally" }}, "logistic"]\n'
    text += 'protocol = ["holdout", "prequential"]'
    suite = write_suite(tmp_path, text)
    debugged, normal = (fairbench.run(suite, tmp_path / "out", debug=debug, jobs=1) for debug in (True, False))
    processes = (tmp_path / "tally").read_text().split()
    assert (processes[:2], len(processes)) == ([str(os.getpid())] * 2, 4)
    assert numbers(debugged).equals(numbers(normal))
    assert debugged.cells.status.tolist() == normal.cells.status.tolist() == ["ok"] * 4 + ["skipped"] * 4
    with pytest.raises(InputError, match="cannot go with a timeout"):
        fairbench.run(suite, debug=True, timeout=5)


STUDY = """
seeds = [4]
datasets = "toys:drawn"
[[cross]]
protocol = [{ use = "kfold", folds = 2 }, { use = "feature-stream", folds = 2 }]
selectors = ["drop-sensitive", { use = "sklearn.decomposition:PCA", n_components = 2 }]
mitigations = ["none", "group-threshold"]
learners = { use = "random-forest", n_estimators = 3, tune = { over = { max_depth = [1, 2] } } }
[[cross]]
learners = ["toys:Coin", "toys:Raises"]
[[cross]]
protocol = { use = "prequential", delay = 5 }
learners = ["faht", "river.linear_model:LogisticRegression"]
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    return fairbench.run(write_suite(folder, STUDY), folder / "out", jobs=1)


@pytest.mark.filterwarnings("error:these predictions")
def test_refit_gives_each_cells_model_rows_and_outcome(results):
    for cell in results.cells[results.cells.status == "ok"].itertuples():
        fit, stored = fairbench.refit(results.folder, cell.cell), results.outcome(cell.cell)
        assert (fit.outcome.y_pred.tolist(), fit.outcome.rows.tolist()) == (
            stored.y_pred.tolist(),
            stored.rows.tolist(),
        )
        data = fit.outcome.dataset
        again = fit.model.predict(data.X.iloc[stored.rows], data.sensitive_features[stored.rows])
        if cell.protocol == "prequential":
            assert (fit.train_rows.tolist(), len(again)) == (stored.rows[:-5].tolist(), len(data))
        elif cell.method != "Coin":
            assert sorted([*fit.train_rows, *stored.rows]) == list(range(len(data)))
            assert again.tolist() == stored.y_pred.tolist()
            assert len(fit.model.estimators_) == 3  # the forest's own, from deep inside


def test_refit_raises_a_failed_cells_exception_and_refuses_other_data(results, tmp_path):
    by_method = results.cells.set_index("method").cell
    with pytest.raises(ZeroDivisionError, match="no luck"):
        fairbench.refit(results, by_method["Raises"])
    with pytest.raises(InputError, match="unknown cell"):
        fairbench.refit(results, "nothing")
    other = {"datasets": {"use": "toys:table", "label": "drawn"}, "learners": "toys:Coin"}
    with pytest.raises(InputError, match="drawn has changed"):
        fairbench.refit(results, by_method["Coin"], suite=other)


def test_refit_works_from_a_merged_folder_and_from_format_1(results, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "stored" / "format-1", tmp_path / "old")
    with pytest.warns(UserWarning, match="differs"):
        merged = fairbench.merge(results.folder, old, out=tmp_path / "out")
    for cell in merged.cells[merged.cells.method == "faht"].drop_duplicates("dataset").cell:
        has_changed = cell in set(fairbench.load(old).cells.cell)  # the tree of format 1 was refreshed at every row
        with pytest.warns(UserWarning, match="not the stored ones") if has_changed else nullcontext():
            fit = fairbench.refit(tmp_path / "out", cell)
        assert (fit.outcome.y_pred != merged.outcome(cell).y_pred).mean() <= 0.1 * has_changed
        assert fit.model.to_text()


def test_refit_of_live_objects_needs_the_suite_and_warns_of_other_predictions(tmp_path):
    class Unseeded(RandomForestClassifier):
        def predict(self, X):
            return np.random.default_rng().integers(2, size=len(X))

    suite = {"seeds": 1, "datasets": "toys:table", "learners": [RandomForestClassifier(3), Unseeded(1)]}
    results = fairbench.run(suite, tmp_path, jobs=1)
    first, second = results.cells.cell
    assert isinstance(fairbench.refit(results, first).model.estimator_, RandomForestClassifier)
    assert fairbench.refit(tmp_path, first, suite=suite).model.n_estimators == 3
    with pytest.raises(InputError, match="give the suite"):
        fairbench.refit(tmp_path, first)
    with pytest.warns(UserWarning, match="not the stored ones"):
        fairbench.refit(results, second)


def test_a_refit_on_all_rows_keeps_the_order_in_which_features_arrive(tmp_path):
    protocol = {"use": "feature-stream", "order": "reversed", "test_size": 0.3, "checkpoints": 1}
    selector = {"use": "sklearn.feature_selection:VarianceThreshold", "options": {"input": "codes"}}
    suite = {"seeds": 1, "datasets": "german", "protocol": protocol, "selectors": selector, "learners": "majority"}
    results = fairbench.run(suite, tmp_path, jobs=1)
    scored, whole = (fairbench.refit(results, results.cells.cell[0], **more) for more in ({}, {"rows": "all"}))
    assert list(whole.outcome.selected) == list(scored.outcome.selected) == fairbench.create("german").columns[::-1]


@pytest.mark.parametrize("entry", [{"selectors": "drop-sensitive"}, {"learners": "mlp"}], ids=str)
def test_a_misspelt_sensitive_column_is_refused(entry, tmp_path):
    misspelt = {role: {"use": name, "sensitive_columns": ["agee"]} for role, name in entry.items()}
    with pytest.raises(InputError, match="unknown column 'agee'"):
        fairbench.run({"datasets": "german", "learners": "majority", **misspelt}, tmp_path, jobs=1)
