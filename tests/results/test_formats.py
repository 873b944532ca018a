import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import accuracy_score, r2_score

import fairbench
from helpers import ROOT, numbers

STORED = ROOT / "tests" / "stored"
PROMISED = {
    "leaderboard": "dataset protocol method attribute metric mean std ci_low ci_high n distance rank",
    "scores": "cell dataset protocol method seed fold attribute metric value note",
    "cells": "cell dataset protocol method selector mitigation learner seed fold status message",
    "groups": "cell dataset protocol method seed fold attribute group tp fp tn fn",
    "curves": "cell dataset protocol method seed fold attribute metric step scope value",
    "counts": "cell dataset protocol method seed fold attribute group label prediction rows weight",
}


@pytest.mark.parametrize("name", PROMISED)
def test_a_table_is_plain_and_carries_its_version(study, name):
    path = study.folder / f"{name}.parquet"
    assert set(PROMISED[name].split()) <= set(pd.read_parquet(path).columns)
    assert set(pq.read_schema(path).types) <= {pa.string(), pa.int64(), pa.float64(), pa.bool_()}
    assert pq.read_metadata(path).metadata[b"fairbench.format"] == b"3"
    pd.testing.assert_frame_equal(getattr(fairbench.load(study.folder), name), getattr(study, name))


def test_an_undefined_value_is_null_with_a_reason():
    scores = pq.read_table(STORED / "format-1" / "scores.parquet").to_pylist()
    assert {(row["value"] is None, row["note"] is None) for row in scores} == {(True, False), (False, True)}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_format_opens_whole(cli, tmp_path, version):
    """Each folder was written by the release that brought its format. Never write one again."""
    results = fairbench.load(STORED / f"format-{version}")
    assert results.record["format"] == version
    assert results.cells.status.value_counts().to_dict() == {"ok": 10, "skipped": 2}
    accuracies = results.scores.query("metric == 'accuracy'").set_index("cell").value
    for cell, accuracy in accuracies.items():
        outcome = results.outcome(cell)
        assert (outcome.y_true == outcome.y_pred).mean() == pytest.approx(accuracy)
    assert accuracies[results.cells.query("method == 'majority' and protocol == 'holdout'").cell].tolist() == [0.7, 0.7]
    assert len(results.curves)
    assert "osfs+logistic" in cli("show", results.folder).out
    assert numbers(fairbench.merge(results.folder, out=tmp_path)).equals(numbers(results))


def test_numbers_classes_and_sweeps_of_format_3_open_whole():
    results = fairbench.load(STORED / "format-3-targets")
    assert results.cells.status.value_counts().to_dict() == {"ok": 8, "skipped": 2}
    stored = pd.read_parquet(results.folder / "leaderboard.parquet")
    pd.testing.assert_series_equal(results.leaderboard["mean"], stored["mean"])
    for score in results.scores.query("metric in ['r2', 'accuracy']").itertuples():
        outcome, independent = results.outcome(score.cell), r2_score if score.metric == "r2" else accuracy_score
        assert independent(outcome.y_true, outcome.y_pred) == pytest.approx(score.value)
    assert results.target_of("grade").classes == ("A", "B", "C", "D")
    with pytest.warns(UserWarning, match="too few runs"):
        areas = fairbench.frontiers(results).set_index("method").area
    assert areas["quantile-repair+linear"] == pytest.approx(64.5, abs=0.05)


def test_a_newer_or_damaged_file_is_refused_clearly(cli, tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "copy")
    table = pq.read_table(folder / "groups.parquet")
    pq.write_table(table.replace_schema_metadata({"fairbench.format": "99"}), folder / "groups.parquet")
    assert "groups.parquet is in results format 99" in cli("show", folder).err
    (folder / "scores.parquet").write_text("oops")
    assert "scores.parquet is missing or damaged" in cli("show", folder).err
    assert cli("show", tmp_path / "nowhere").status == 2


def test_a_frontier_table_of_a_number_and_of_classes_gives_each_its_own_gap(cli):
    printed = cli("table", STORED / "format-3-targets", "--frontiers").out
    assert r"\begin{tabular}{@{}lrr@{}}" in printed
    assert "The gap is distribution gap for pay; statistical parity for grade." in printed
