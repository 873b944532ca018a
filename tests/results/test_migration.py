"""Folders that release 0.2.0 wrote. Never write them again.

format-2-private ran a method with a key on a file with its own split. format-2-entry is an entry to standard-1.
"""

import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest

import fairbench
from helpers import ROOT

STORED = ROOT / "tests" / "stored"
API = """
class Api:
    fairbench_input = "frame"
    def __init__(self, api_key=None, cut=0): self.cut = cut
    def fit(self, X, y): return self
    def predict(self, X): return X.x > self.cut
"""


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-private", "format-2-entry"])
def test_every_stored_figure_is_kept(name):
    results = fairbench.load(STORED / name)
    for table, column in [("scores", "value"), ("groups", "tp"), ("curves", "value"), ("leaderboard", "mean")]:
        stored = pd.read_parquet(STORED / name / f"{table}.parquet")
        np.testing.assert_array_equal(getattr(results, table)[column], stored[column])
    granted = results.counts.query("label == 1 and prediction == 1").groupby("cell").weight.sum()
    assert granted.to_dict() == results.groups.groupby("cell").tp.sum().to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_the_facts_are_those_that_a_run_gives_today_and_the_two_merge(name, tmp_path):
    old, new = (
        fairbench.load(STORED / name),
        fairbench.run(STORED / name / "fairbench-suite.toml", tmp_path / "new", seeds=3),
    )
    columns = ["procedure", "target_kind", "definition", "message"]
    pd.testing.assert_frame_equal(
        old.cells.set_index("cell")[columns], new.cells.set_index("cell").loc[old.cells.cell, columns]
    )
    assert old.record["datasets"]["german"]["entry"] == new.record["datasets"]["german"]["entry"]
    with pytest.warns(UserWarning, match="differs|kept as one|is split"):
        joined = fairbench.merge(old.folder, new.folder, out=tmp_path / "joined")
    # The test of osfs and the naive Bayes of faht have changed since. The others give the answers that they gave.
    split = {f"{method} [{folder}]" for method in ("osfs+logistic", "faht") for folder in (name, "new")}
    assert set(joined.cells.method) - set(new.cells.method) == split
    assert len(joined.cells) == len(new.cells) + 6
    again = fairbench.load(joined.folder)
    assert {again.outcome(cell).in_time_order for cell in again.cells.cell[again.cells.status == "ok"]} == {False}


def test_an_entry_to_the_first_edition_still_ranks_and_its_refusal_holds():
    with pytest.warns(UserWarning, match="Quota, on adult, is refused by the benchmark"):
        areas = fairbench.rank(STORED / "format-2-entry", by_task=True).set_index(["method", "task"]).area
    assert areas["copy", "adult"] == pytest.approx(areas["logistic", "adult"], abs=0.5)
    assert "Quota" not in areas.index.get_level_values("method")


def test_a_key_and_a_path_that_were_stored_reach_no_report(tmp_path):
    folder = shutil.copytree(STORED / "format-2-private", tmp_path / "old")
    assert "sk-MADEUP123" in (folder / "fairbench-run.json").read_text()
    files = [path for path in fairbench.write_report(folder).parent.rglob("*") if path.suffix in (".html", ".tex")]
    texts = [path.read_text() for path in files] + [json.dumps(fairbench.merge(folder, out=tmp_path / "new").record)]
    assert not [word for text in texts for word in ("sk-MADEUP123", "/home/user") if word in text]
    assert "the dataset's own split" in " ".join(fairbench.table(folder, format="table").split())


def test_its_labels_and_definitions_become_those_of_today(tmp_path):
    old = fairbench.load(STORED / "format-2-private")
    (tmp_path / "mine.py").write_text(API)
    (tmp_path / "rows.csv").write_text("x,sex,part,y\n" + "1,F,train,1\n-1,M,train,0\n1,M,test,0\n-1,F,test,1\n" * 9)
    suite = (STORED / "format-2-private/fairbench-suite.toml").read_text().replace("/home/user/study", str(tmp_path))
    (tmp_path / "private.toml").write_text(suite)
    new = fairbench.run(tmp_path / "private.toml", tmp_path / "new", jobs=1)
    columns = ["cell", "dataset", "method", "definition", "procedure"]
    pd.testing.assert_frame_equal(old.cells[columns], new.cells[columns])


@pytest.mark.slow
def test_a_method_whose_defaults_have_changed_is_kept_apart_unless_a_shared_cell_agrees(tmp_path):
    suite = tomllib.loads((STORED / "format-2/fairbench-suite.toml").read_text()) | {"seeds": [5]}
    later = fairbench.run(suite, tmp_path / "later", jobs=1)
    with pytest.warns(UserWarning, match="differs|kept as one|is split"):
        joined = fairbench.merge(STORED / "format-2", later.folder, out=tmp_path / "joined")
    assert {"majority", "osfs+logistic [later]", "osfs+logistic [format-2]"} <= set(joined.cells.method)
    assert "another default for coding" in " ".join(joined.record["notes"])
