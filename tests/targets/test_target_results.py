"""A study of all three kinds of target, from a user's file to its report."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import fairbench
from helpers import ROOT, write_suite
from target_rows import GRADES, of_numbers, rows

pytestmark = pytest.mark.slow
FILE = {"use": "file", "sensitive": "sex", "privileged": "M"}


def suite_of(folder):
    rows(900).assign(good=lambda table: (table.pay > 12).astype(int)).to_csv(folder / "people.csv", index=False)

    def of(target, **more):
        others = [name for name in ("pay", "grade", "good") if name != target]
        return FILE | {"path": str(folder / "people.csv"), "label": target, "target": target, "drop": others, **more}

    repairs = ["none", {"use": "quantile-repair", "sweep": True}]
    prices = ["none", {"use": "group-threshold", "grid": {"tolerance": [0, 0.1]}}]
    blocks = [
        {"datasets": of("pay", target_kind="number"), "learners": "linear", "mitigations": repairs},
        {"datasets": of("pay", target_kind="number"), "learners": "majority", "protocol": ["holdout", "prequential"]},
        {"datasets": [of("grade", target_kind="classes"), of("good")], "learners": "logistic", "mitigations": prices},
    ]
    return {"name": "mixed", "seeds": 4, "cross": blocks}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return fairbench.run(suite_of(folder), folder / "out", jobs=1)


def test_default_metrics_follow_the_target(mixed):
    assert set(mixed.cells.status) == {"ok"}
    metrics = mixed.scores.groupby("dataset").metric.agg(set)
    assert metrics["pay"] == {"r2", "rmse", "distribution_gap", "mean_gap", "worst_group_error", "runtime"}
    assert metrics["grade"] == metrics["good"] >= {"accuracy", "statistical_parity"}
    assert mixed.scores.value.notna().all()
    gaps = mixed.leaderboard[mixed.leaderboard.metric.isin(["distribution_gap", "statistical_parity"])]
    assert gaps[["ci_low", "ci_high", "chance_gap"]].notna().all(axis=None)
    assert set(mixed.curves.metric) >= {"r2", "rmse"}


def test_a_dataset_that_does_not_say_its_kind_beforehand(tmp_path):
    suite = {"datasets": "target_rows:of_numbers", "learners": "majority", "seeds": 1}
    assert "accuracy" not in fairbench.run(suite, tmp_path, jobs=1).metrics
    with pytest.raises(fairbench.InputError, match=r"target_kind = \"number\", which 'accuracy' cannot score"):
        fairbench.run(suite | {"metrics": ["accuracy", "runtime"]}, tmp_path, jobs=1)
    assert of_numbers().fingerprint != of_numbers().replacing(y=of_numbers().y + 1e-9).fingerprint


def test_it_is_read_back_and_reused(mixed, cli):
    again = fairbench.load(mixed.folder)
    pd.testing.assert_frame_equal(again.leaderboard, mixed.leaderboard)
    cell = mixed.cells.cell[mixed.cells.dataset == "grade"].iloc[0]
    assert again.outcome(cell).target.classes == tuple(GRADES)
    printed = cli("show", mixed.folder).out
    assert "grade · holdout · each class's share" in printed
    assert "Rows count by their weights" not in printed


def test_a_frontiers_area_is_by_r2_and_the_distribution_gap(mixed):
    found = fairbench.frontiers(mixed).set_index(["dataset", "protocol", "method"])
    assert found.metric.groupby("dataset").first().to_dict() == {
        "good": "statistical_parity",
        "grade": "statistical_parity",
        "pay": "distribution_gap",
    }
    assert found.area["pay", "holdout", "linear"] == found.area["grade", "holdout", "logistic"] == pytest.approx(50)
    board = mixed.leaderboard[(mixed.leaderboard.dataset == "pay") & (mixed.leaderboard.protocol == "holdout")]
    means = board.pivot(index="method", columns="metric", values="mean")
    one = "quantile-repair(strength=0.5)+linear"
    r, s = (means.loc[one] / means.loc["linear"])[["distribution_gap", "r2"]]
    alone = fairbench.frontiers(mixed, methods=one)
    assert alone.area.item() == pytest.approx(100 * s * (1 - r / 2))
    assert found.verdict["pay", "holdout", "quantile-repair+linear"] == "better"


@pytest.mark.parametrize("analysis", ["tests", "wins", "tradeoffs", "frontiers", "groups"])
@pytest.mark.parametrize(("dataset", "baseline", "word"), [("pay", "linear", "r2"), ("grade", "logistic", "accuracy")])
def test_each_analysis(mixed, cli, analysis, dataset, baseline, word):
    done = cli("compare", mixed.folder, "--dataset", dataset, "--analysis", analysis, "--baseline", baseline)
    assert done.status == 0, done.err
    assert {"groups": "each group's"}.get(analysis, word) in done.out
    assert dataset == "grade" or "accuracy" not in done.out


@pytest.mark.parametrize("analysis", ["mcnemar", "correlations", "levelling-down"])
def test_an_analysis_of_two_labels_says_so(mixed, cli, analysis):
    arguments = "compare", mixed.folder, "--analysis", analysis, "--baseline", "logistic"
    assert "needs a favourable label" in cli(*arguments, "--dataset", "grade").err
    assert {row["dataset"] for row in json.loads(cli(*arguments, "--format", "json").out)} == {"good"}


def test_tables_and_figures(mixed):
    for dataset, word in ("pay", "r2"), ("grade", "accuracy"):
        assert word in fairbench.table(mixed, datasets=dataset).lower()
        assert f"{word} at 0.1" in fairbench.table(
            mixed, datasets=dataset, frontiers=True, gaps=0.1, protocols="holdout", format="markdown"
        )
        assert fairbench.plot(mixed, "tradeoff", dataset=dataset, protocol="holdout").get_ylabel() == word


def test_the_report(mixed, visit, tmp_path):
    folder = shutil.copytree(mixed.folder, tmp_path / "copy")
    text = visit(fairbench.write_report(folder), 1280).locator("body").text_content()
    assert all(words in text for words in ("each class's share", "r2 against distribution gap", "each group's RMSE"))


def test_merging(mixed, tmp_path):
    more = fairbench.run(suite_of(tmp_path) | {"seeds": [3, 4]}, tmp_path / "more", jobs=1)
    merged = fairbench.merge(mixed.folder, more.folder, out=tmp_path / "merged")
    board = merged.leaderboard
    assert set(board.n[board.protocol == "holdout"]) == {5}


def test_counts_that_are_not_ours_are_refused(mixed, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = shutil.copytree(mixed.folder, tmp_path / "copy") / "counts.parquet"
    table = pq.read_table(file)
    pq.write_table(
        table.set_column(table.column_names.index("label"), "label", pa.array(np.full(len(table), 10**9))), file
    )
    with pytest.raises(fairbench.InputError, match=r"counts\.parquet"):
        fairbench.load(file.parent)


def test_refit(mixed):
    cells = mixed.cells[mixed.cells.method.isin(["linear", "logistic"])].drop_duplicates("dataset").set_index("dataset")
    new = rows(5, seed=9)
    assert fairbench.refit(mixed, cells.cell["pay"]).model.predict(new) == pytest.approx(new.pay, abs=4)
    model = fairbench.refit(mixed, cells.cell["grade"]).model
    assert model.predict_proba(new).argmax(axis=1).tolist() == model.predict(new).tolist()


def from_rows(table, **options):
    return fairbench.from_frame(table, sensitive="sex", **options)


def test_cut_offs_make_classes():
    data = from_rows(rows(), target="pay", target_kind="classes", cutoffs={"pay": [10, 12, 14]}, drop="grade")
    assert data.target.classes == ("10 or under", "over 10 up to 12", "over 12 up to 14", "over 14")
    assert (np.array(GRADES)[data.y] == rows().grade).mean() > 0.99


def test_classes_are_numbered_by_size_and_not_by_row_order():
    table = rows().assign(grade=lambda table: table.grade.map(dict(zip(GRADES, [10, 9, 2, -1], strict=True))))
    assert from_rows(table, target="grade", target_kind="classes", drop="pay").target.classes == ("-1", "2", "9", "10")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "grade", "target_kind": "classes"}, "gives the target away: 'pay'"),
        ({"tax": lambda table: table.pay**2}, {"target": "pay", "target_kind": "number", "drop": "grade"}, "'tax'"),
        (
            {"pay": lambda table: table.pay.mask(table.index == 3)},
            {"target": "pay", "target_kind": "number"},
            "data row 4",
        ),
        ({"pay": lambda table: table.pay > 12}, {"target": "pay", "target_kind": "number"}, "only two values"),
        ({"pay": lambda table: table.index}, {"target": "pay", "target_kind": "classes"}, "the limit is 50 classes"),
        ({}, {"target": "grade", "favorable": "A"}, "target_kind"),
    ],
)
def test_a_table_that_does_not_fit(change, options, message):
    with pytest.raises(fairbench.InputError, match=message):
        from_rows(rows().assign(**change), **options)


def test_one_table_does_not_mix_numbers_with_labels(mixed):
    with pytest.raises(fairbench.InputError, match=r"pay has a number as its target.*with --dataset"):
        fairbench.table(mixed)


def test_a_caption_defines_the_gap_of_each_kind_of_target(mixed):
    def caption(*datasets):
        return " ".join(fairbench.table(mixed, datasets=datasets, metrics="equalized_odds", format="table").split())

    of_classes = "in the share of any one true class that is predicted to be of any one class"
    assert of_classes in caption("grade") and "true-positive" not in caption("grade")
    assert "true-positive" in caption("good") and "class" not in caption("good")
    assert f"{of_classes} for grade" in caption("good", "grade")


@pytest.mark.parametrize(("scale", "digits"), [(1e-6, r" 0\.00000\d{3}\b"), (1e4, r" \d+,\d{3}[ ±\n]")])
def test_errors_keep_their_digits_in_any_units(scale, digits, tmp_path, cli):
    data = of_numbers().replacing(y=of_numbers().y * scale)
    fairbench.run(
        {"datasets": data, "learners": ["majority", "linear"], "metrics": "rmse", "seeds": 2}, tmp_path, jobs=1
    )
    assert re.search(digits, cli("show", tmp_path).out)
    assert re.search(digits, cli("compare", tmp_path, "--baseline", "linear").out)


def test_a_very_rare_class_is_pointed_out():
    table = rows().drop(columns="pay").assign(grade=lambda table: table.grade.mask(table.index < 3, "absent"))
    with pytest.warns(UserWarning, match="under 10 rows are of the class 'absent'"):
        fairbench.from_frame(table, target="grade", target_kind="classes", sensitive="sex")


def test_an_edit_to_a_variant_in_another_module_runs_its_cells_again(tmp_path):
    (tmp_path / "with_variant.py").write_text(
        "import toys\nclass Mine(toys.Cut):\n    fairbench_variants = {'number': 'for_numbers:Constant'}"
    )
    shutil.copy(ROOT / "tests/target_rows.py", tmp_path)
    suite = write_suite(tmp_path, 'seeds = 1\ndatasets = "target_rows:of_numbers"\nlearners = "with_variant:Mine"')
    for answer in 1, 22:
        (tmp_path / "for_numbers.py").write_text(
            "class Constant:\n    fairbench_targets = ('number',)\n    def fit(self, X, y): return self\n"
            f"    def predict(self, X): return [{answer}] * len(X)"
        )
        results = fairbench.run(suite, tmp_path / "out", jobs=1)
        assert set(results.outcome(results.cells.cell[0]).y_pred) == {answer}
