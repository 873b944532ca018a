"""What counts as the same result when folders are joined."""

import json
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import pytest

import fairbench
from fairbench import InputError
from fairbench.results.writing import save
from helpers import ROOT, install, numbers, write_suite

pytestmark = pytest.mark.slow
FORMAT_1 = ROOT / "tests" / "stored" / "format-1"
LIBRARY = """
class Model:
    fairbench_input = "frame"
    def fit(self, X, y): return self
    def predict(self, X): return X.x > {cut}
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("merge")
    a, b = '{ use = "toys:Cut", label = "A" }', '{ use = "toys:Coin", label = "B" }'
    suites = {
        "mine": f"seeds = 3\nlearners = [{a}]",
        "theirs": f'seeds = [2, 3]\nlearners = [{b}, {a}]\nmetrics = ["accuracy", "f1", "runtime"]',
        "whole": f"seeds = 4\nlearners = [{a}]",
    }
    for name, text in suites.items():
        fairbench.run(write_suite(home, 'datasets = "toys:table"\n' + text), home / name, jobs=1)
    return home


def altered(folder, target, **columns):
    results = fairbench.load(shutil.copytree(folder, target))
    save(replace(results, cells=results.cells.assign(**columns)))
    return target


def merged(*folders, out):
    """The results, and all that merging warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = fairbench.merge(*folders, out=out)
    return results, "\n".join(str(warning.message) for warning in caught)


def run(folder, name, text, seeds):
    suite = write_suite(folder, f'seeds = {seeds}\ndatasets = "toys:table"\n{text}')
    return fairbench.run(suite, folder / name, jobs=1).folder


def test_merging_counts_identical_cells_once(folders, tmp_path, cli):
    done = cli("merge", folders / "mine", folders / "theirs", "--out", tmp_path)
    assert (done.status, "warning" in done.err) == (0, False)
    assert "same seeds" in done.out
    assert "same seeds" not in cli("show", folders / "theirs").out
    joined, whole = fairbench.load(tmp_path), fairbench.load(folders / "whole")
    assert joined.cells.groupby("method").size().to_dict() == {"A": 4, "B": 2}
    ours, expected = (r.leaderboard.set_index(["method", "metric"]).loc["A", "accuracy"] for r in (joined, whole))
    assert ours[["mean", "ci_low", "n"]].tolist() == expected[["mean", "ci_low", "n"]].tolist()
    assert joined.leaderboard.set_index(["method", "metric"]).n["A", "f1"] == 2
    assert joined.leaderboard["rank"].notna().all()
    assert all(joined.outcome(cell).seconds > 0 for cell in joined.cells.cell)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": "other"}, "the data differs .* for dataset table"),
        ({"split": "other"}, "the splits differ for dataset table, protocol holdout, seed 2"),
        ({"settings": json.dumps({"use": "Holdout", "test_size": 0.5})}, "splits, differ .*0.3.*0.5"),
        ({"definition": json.dumps({"learner": {"use": "toys:Cut", "params": {"cut": 1}}})}, "two methods .* method A"),
    ],
)
def test_other_data_splits_or_settings_are_refused_by_name(folders, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        fairbench.merge(
            folders / "mine", altered(folders / "theirs", tmp_path / "changed", **change), out=tmp_path / "out"
        )
    assert not Path(tmp_path / "out").exists()


def test_one_label_for_two_metrics_is_refused(folders, tmp_path):
    theirs = fairbench.load(shutil.copytree(folders / "theirs", tmp_path / "changed"))
    theirs.record["metric_definitions"]["accuracy"]["params"] = {"cost": 10}
    save(theirs)
    with pytest.raises(InputError, match=r"'accuracy' stands for two metrics.*'cost': 10"):
        fairbench.merge(folders / "mine", theirs.folder, out=tmp_path / "out")


def test_a_setting_that_is_not_stated_has_its_default(folders, tmp_path):
    older = altered(folders / "mine", tmp_path / "older", settings=json.dumps({"use": "Holdout", "test_size": 0.3}))
    spelt_out = run(tmp_path, "spelt", 'learners = { use = "toys:Cut", label = "A", cut = 0 }', seeds=[3])
    results, said = merged(older, spelt_out, out=tmp_path / "out")
    assert (said, numbers(results).equals(numbers(fairbench.load(folders / "whole")))) == ("", True)


def test_a_change_in_built_in_code_is_named_and_splits_nothing(tmp_path):
    first, second = (run(tmp_path, f"run{seed}", 'learners = "majority"', seeds=[seed]) for seed in (0, 1))
    later = fairbench.load(second)
    later.record["code"][later.cells.code[0]]["built_in"] = "with one more baseline"
    later.record["versions"]["numpy"] = "9.0"
    save(later)
    results, said = merged(first, second, out=tmp_path / "out")
    assert results.cells.method.tolist() == ["majority"] * 2
    assert "majority is kept as one, with other built-in code" in said
    assert f"9.0 in {second.name}" in said
    assert str(tmp_path) not in json.dumps(results.record)


@pytest.mark.parametrize("with_outcomes", [True, False])
@pytest.mark.parametrize(("shift", "labels"), [(3e-16, ["Scored"]), (0.4, ["Scored [a]", "Scored [b]"])])
def test_a_shared_cell_may_differ_by_rounding_and_no_more(tmp_path, monkeypatch, shift, labels, with_outcomes):
    folders = []
    for name, amount in (("a", 0), ("b", shift)):
        monkeypatch.setenv("SHIFT", str(amount))
        folders.append(run(tmp_path, name, 'learners = "toys:Scored"', seeds=1))
    first, second = map(fairbench.load, folders)
    assert first.cells.predictions[0] != second.cells.predictions[0]
    if not with_outcomes:
        shutil.rmtree(second.folder / "outcomes")
    results, said = merged(*folders, out=tmp_path / "out")
    assert (results.cells.method.tolist(), "came out differently" in said) == (labels, len(labels) == 2)
    if with_outcomes:  # the two had one name
        for cell, source in zip(results.cells.cell, (first, second), strict=False):
            assert (results.outcome(cell).y_score == source.outcome(source.cells.cell[0]).y_score).all()


@pytest.mark.parametrize(
    ("cut", "later_seeds", "is_split"), [(1, [1], True), (1, [0, 1], True), (0, [1], True), (0, [0, 1], False)]
)
def test_another_library_version_needs_a_shared_cell_that_agrees(
    tmp_path, monkeypatch, cli, cut, later_seeds, is_split
):
    site = tmp_path / "site-packages"
    install(site, "gadget", "1.0", LIBRARY.format(cut=0))
    monkeypatch.syspath_prepend(site)
    old = run(tmp_path, "old", 'learners = "gadget:Model"', seeds=[0])
    install(site, "gadget", "2.0", LIBRARY.format(cut=cut))
    new = run(tmp_path, "new", 'learners = "gadget:Model"', seeds=later_seeds)
    results, said = merged(old, new, out=tmp_path / "out")
    assert set(results.leaderboard.method) == ({"Model [old]", "Model [new]"} if is_split else {"Model"})
    assert "gadget 1.0 and 2.0" in said
    assert "gadget 1.0 and 2.0" in " ".join(cli("show", results.folder).out.split())
    assert results.cells.cell.is_unique
    assert set(results.scores.cell) == set(results.groups.cell) == set(results.cells.cell)


@pytest.mark.parametrize(
    ("body", "later_seeds", "labels"),
    [("2.0", [1], ["mine [a]", "mine [b]"]), ("2.0", [0], ["mine [a]", "mine [b]"]), ("2 / 2", [0, 1], ["mine"])],
)
def test_a_metric_with_other_code_needs_a_shared_cell_that_agrees(tmp_path, body, later_seeds, labels):
    folders = []
    for name, value, seeds in (("a", "1.0", [0]), ("b", body, later_seeds)):
        (tmp_path / "measures.py").write_text(f"def mine(outcome): return {value}")
        folders.append(run(tmp_path, name, 'learners = "majority"\nmetrics = "measures:mine"', seeds))
    results, said = merged(*folders, out=tmp_path / "out")
    assert (results.leaderboard.metric.tolist(), list(results.metrics)) == (labels, labels)
    assert "other code in measures" in said


def test_times_are_ranked_on_one_processor_whatever_the_host(folders, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import platform; platform.node = lambda: 'elsewhere'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    node = run(tmp_path, "node", 'learners = { use = "toys:Coin", label = "B" }', seeds=3)
    assert fairbench.merge(folders / "mine", node, out=tmp_path / "one").leaderboard["rank"].notna().all()
    elsewhere = altered(node, tmp_path / "changed", machine="another")
    results, said = merged(folders / "mine", elsewhere, out=tmp_path / "out")
    assert "the processor differs" in said
    assert results.leaderboard["rank"].isna().tolist() == (results.leaderboard.metric == "runtime").tolist()
    with pytest.raises(InputError, match="different machines"):
        fairbench.compare(results, "A", "runtime")
    with pytest.raises(InputError, match="holds other results"):
        fairbench.merge(elsewhere, out=folders / "whole")


def test_format_1_merges_with_further_seeds_run_now(tmp_path):
    now = fairbench.run(FORMAT_1 / "fairbench-suite.toml", tmp_path / "now", seeds=3)
    results, said = merged(FORMAT_1, now.folder, out=tmp_path / "out")
    assert (said.count("is split"), "fairbench-harness differs: 0.1.0" in said) == (2, True)
    assert "osfs+logistic is split" in said  # its test has changed since
    assert "faht is split" in said  # and so has its naive Bayes
    unchanged = "method in ('majority', 'no-change', 'logistic')"
    ours, theirs = (numbers(one).reset_index().query(unchanged).value for one in (results, now))
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), nan_ok=True)
    assert (len(results.cells), len(now.cells)) == (24, 18)
    assert all(len(results.outcome(cell).y_pred) for cell in results.cells.cell[results.cells.status == "ok"])


def test_merging_again_deletes_the_copies_that_are_no_longer_listed_and_never_originals(folders, tmp_path):
    fairbench.merge(folders / "mine", folders / "theirs", out=tmp_path / "out")
    (tmp_path / "out/outcomes/notes.txt").write_text("mine")
    cells = fairbench.merge(folders / "mine", out=tmp_path / "out").cells
    assert {f"outcomes/{path.name}" for path in tmp_path.glob("out/outcomes/*")} == {
        *cells.outcome,
        "outcomes/notes.txt",
    }
    own = shutil.copytree(folders / "mine", tmp_path / "own")
    fairbench.merge(own, folders / "theirs", out=own)
    with pytest.raises(InputError, match="holds other results"):
        fairbench.merge(folders / "theirs", out=own)


def test_a_metrics_value_takes_the_place_of_its_failure(folders, tmp_path):
    whole = fairbench.load(shutil.copytree(folders / "mine", tmp_path / "failed"))
    failed = whole.scores.metric == "accuracy"
    save(replace(whole, scores=whole.scores.assign(value=whole.scores.value.mask(failed), failed=failed)))
    assert numbers(fairbench.merge(whole.folder, folders / "mine", out=tmp_path / "out")).equals(numbers(whole))
