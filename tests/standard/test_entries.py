"""What may enter the leaderboard, and what happens to a folder that has been tampered with."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import fairbench
from fairbench.api import plan
from helpers import command, write_suite

pytestmark = pytest.mark.slow
BATCH, OURS = "standard-2/batch", "ours <b>&_1+logistic"


def areas(*results):
    return fairbench.rank(*results, by_task=True).set_index(["method", "task"]).area


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        ({"seeds": 2}, "sets the seeds"),
        ({"protocol": "holdout"}, "sets the protocol"),
        ({"datasets": ["german"]}, "unknown task"),
        ({"benchmark": "standard-2/features", "learners": "cart"}, "always ends in logistic"),
        ({"benchmark": "standard-2/bach"}, "standard-2/batch"),
    ],
)
def test_a_suite_states_only_methods(stated, reason):
    with pytest.raises(fairbench.InputError, match=reason):
        plan({"benchmark": BATCH, "learners": "logistic"} | stated)


@pytest.mark.parametrize(
    ("learners", "reason"),
    [
        ({"use": "logistic", "grid": {"C": [1, 2, 3, 4, 5, 6]}}, "has 6 settings"),
        ({"use": "random-forest", "grid": {"random_state": [1, 2]}}, "swept over its seed"),
        ({"use": "window-ensemble", "estimator": {"use": "mlp", "grid": {"random_state": [1, 2]}}}, "over its seed"),
        ({"use": "fair-cart", "grid": {"max_depth": [2, 3], "penalty": [0, 1]}}, "differ in 'max_depth', 'penalty'"),
        ({"use": "fair-cart", "grid": {"reading": ["indicator", "majority"]}}, "one numeric parameter"),
        ({"use": "fair-cart", "grid": {"use_sensitive": [True, False]}}, "one numeric parameter"),
        (
            [
                {"use": "logistic", "label": "both", "grid": {"C": [1, 2]}},
                {"use": "cart", "label": "both", "grid": {"max_depth": [3, 4]}},
            ],
            "one numeric parameter",
        ),
    ],
)
def test_an_entry_is_at_most_five_values_of_one_number_that_is_not_the_seed(learners, reason):
    with pytest.raises(fairbench.InputError, match=reason):
        plan({"benchmark": BATCH, "learners": learners})


def test_two_sweeps_cannot_be_merged_into_a_longer_one(partial, tmp_path):
    more = {"use": "reweighing", "label": "ours <b>&_1", "grid": {"strength": [0.1, 0.9]}}
    suite = {"benchmark": BATCH, "datasets": ["star"], "mitigations": more, "learners": "logistic"}
    merged = fairbench.merge(
        partial.folder, fairbench.run(suite, tmp_path / "more", jobs=1).folder, out=tmp_path / "merged"
    )
    with pytest.raises(fairbench.InputError, match="has 7 settings"):
        fairbench.rank(merged)


def test_two_methods_cannot_be_merged_as_the_settings_of_one(tmp_path):
    for version in (1, 2):
        (folder := tmp_path / str(version)).mkdir()
        (folder / "edited.py").write_text(
            f"from sklearn.linear_model import LogisticRegression\nclass Mine(LogisticRegression): version = {version}"
        )
        entry = f'{{ use = "edited:Mine", grid = {{ tol = [0.{version}, 0.0{version}] }} }}'
        (folder / "suite.toml").write_text(f'benchmark = "{BATCH}"\ndatasets = ["yrbss-2013"]\nlearners = [{entry}]')
        assert command("run", folder / "suite.toml", "--out", folder / "out", "--jobs", 1).returncode == 0
    merged = fairbench.merge(*tmp_path.glob("*/out"), out=tmp_path / "merged")
    with pytest.raises(fairbench.InputError, match="runs of Mine come from several versions of 'edited'"):
        fairbench.rank(merged)


def test_a_setting_that_fails_on_some_folds_has_no_point(partial):
    own = partial.cells[partial.cells.sweep == "FailsOnSomeFolds"]
    strongest = own[own.method.str.contains("0.001")]
    task = next(task for task, cells in strongest.groupby("dataset") if set(cells.status) == {"ok", "error"})
    without = replace(partial, cells=partial.cells.drop(strongest.index))
    assert areas(partial)["FailsOnSomeFolds", task] == areas(without)["FailsOnSomeFolds", task] > 0


def test_a_fold_or_a_setting_cannot_be_dropped_nor_a_task_given_its_own_settings(partial):
    cells = partial.cells.copy()
    of_one = cells.index[(cells.method == cells.method[cells.sweep == OURS].iloc[0]) & (cells.dataset == "star")]
    for dropped in of_one[:1], of_one:
        assert fairbench.rank(replace(partial, cells=cells.drop(dropped))).set_index("method").tasks[OURS] == 1
    cells.loc[of_one, "definition"] = json.dumps({"learner": {"use": "other"}})
    with pytest.raises(fairbench.InputError, match="several settings"):
        fairbench.rank(replace(partial, cells=cells))


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [("data", "0" * 32, "other rows"), ("fold", 1, "other folds"), ("seed", 7, "other folds")],
)
def test_other_rows_or_folds_are_refused(partial, column, value, reason):
    cells = partial.cells.copy()
    cells.loc[cells.index[cells.status == "ok"][0], column] = value
    with pytest.raises(fairbench.InputError, match=reason):
        fairbench.rank(replace(partial, cells=cells))


def with_no_errors(results):
    groups = results.groups
    return replace(results, groups=groups.assign(tp=groups.tp + groups.fn, tn=groups.tn + groups.fp, fn=0.0, fp=0.0))


def test_counts_are_made_from_the_outcomes(partial):
    with pytest.warns(UserWarning, match="disagree with its outcomes"):
        pd.testing.assert_series_equal(areas(with_no_errors(partial)), areas(partial))
    claimed = replace(partial, cells=partial.cells.assign(reads_group_checked="no"))
    assert fairbench.rank(claimed).set_index("method").reads_group[OURS] == "yes"


def test_a_folder_without_outcomes_is_marked_unverified(partial, tmp_path, cli):
    bare = shutil.copytree(partial.folder, tmp_path / "mine", ignore=shutil.ignore_patterns("outcomes"))
    pd.testing.assert_series_equal(areas(bare), areas(partial))
    assert fairbench.rank(partial).verified.all()
    assert not fairbench.rank(bare).set_index("method").verified[OURS]
    assert "? is unverified" in cli("rank", bare).out
    results = fairbench.load(bare)
    with pytest.raises(fairbench.InputError, match="do not add up"):
        fairbench.rank(replace(results, groups=results.groups.assign(fn=0.0)))


def test_a_damaged_outcome_is_refused(partial, tmp_path):
    copy = shutil.copytree(partial.folder, tmp_path / "mine")
    (copy / partial.cells.outcome[partial.cells.status == "ok"].iloc[0]).write_bytes(b"edited")
    with pytest.raises(fairbench.InputError, match="damaged"):
        fairbench.rank(copy)


def test_ordinary_results_and_those_of_another_track_are_refused(study, partial, cli):
    for arguments, reason in [
        ([study.folder], "other rows and folds"),
        ([partial.folder, "--track", "stream"], "not of"),
    ]:
        done = cli("rank", *arguments)
        assert (done.status, done.out) == (2, "")
        assert reason in done.err


def test_a_quota_gets_no_place(cli, tmp_path):
    quota = """
import numpy as np
from sklearn.linear_model import LogisticRegression

class Quota(LogisticRegression):
    def predict(self, X, sensitive_features):
        scores, groups = self.decision_function(X), np.asarray(sensitive_features)
        medians = np.array([np.median(scores[groups == group]) if any(groups == group) else 0 for group in (0, 1)])
        return (scores > medians[groups]).astype(int)
"""
    suite = write_suite(tmp_path, f'benchmark = "{BATCH}"\ndatasets = ["star"]\nlearners = ["quota:Quota"]')
    (tmp_path / "quota.py").write_text(quota)
    cli("run", suite, "--out", tmp_path / "out", "--jobs", 1)
    done = cli("rank", tmp_path / "out")
    assert (done.status, done.out) == (2, "")
    assert "depend on the other test rows" in done.err
