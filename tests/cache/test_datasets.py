"""Loaded datasets are kept on disk, and are never stale."""

import os
from pathlib import Path

import pytest

import fairbench
from fairbench.cache import datasets
from helpers import people

pytestmark = pytest.mark.slow
LOADERS = """
from pathlib import Path

import pandas as pd

import fairbench

ROWS = 400


def undeclared(n=ROWS):
    with open("loads", "a") as tally:
        print("loaded", file=tally)
    frame = pd.read_csv("people.csv").drop(columns="id")[:n]
    return fairbench.from_frame(frame, target="approved", favorable="yes", sensitive="sex")


def declared(n=ROWS):
    return undeclared(n)


declared.fairbench_sources = lambda: [Path("people.csv").absolute()]
"""


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    people().to_csv("people.csv", index=False)
    Path("loaders.py").write_text(LOADERS)
    Path("loads").touch()
    return tmp_path / "cache/fairbench" / datasets.FOLDER


def loads_and_rows(dataset, **options):
    results = fairbench.run({"seeds": 1, "datasets": [dataset], "learners": "majority"}, "out", jobs=1, **options)
    [facts] = results.record["datasets"].values()
    return len(Path("loads").read_text().splitlines()), facts["rows"]


def test_a_dataset_is_loaded_again_after_any_change_and_only_then(kept):
    entry = {"use": "loaders:declared"}
    assert [loads_and_rows(entry), loads_and_rows(entry)] == [(1, 400), (1, 400)]
    assert loads_and_rows(entry | {"n": 300}) == (2, 300)
    people(350).to_csv("people.csv", index=False)
    assert loads_and_rows(entry) == (3, 350)
    Path("loaders.py").write_text(LOADERS.replace("400", "200"))
    assert [loads_and_rows(entry), loads_and_rows(entry), loads_and_rows(entry, fresh=True)] == [(4, 200)] * 2 + [
        (5, 200)
    ]
    for path in kept.glob("*.pickle"):
        path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert loads_and_rows(entry) == (6, 200)


def test_users_own_data_is_not_copied_there(kept):
    own = {"use": "file", "path": "people.csv", "target": "approved", "favorable": "yes", "sensitive": "sex"}
    suite = {"seeds": 1, "datasets": [own, "loaders:undeclared", "german"], "learners": "majority"}
    with pytest.warns(UserWarning):
        first, again = (fairbench.run(suite, out, jobs=1) for out in ("first", "again"))
    assert not first.failed
    [only] = kept.glob("*.pickle")
    assert b"nurse" not in only.read_bytes() and Path("loads").read_text().count("loaded") == 2
    assert first.record["datasets"] == again.record["datasets"]


def test_a_publishers_file_that_is_edited_or_gone_is_noticed(kept, shared, monkeypatch):
    source = next((shared / "data/drug-consumption").glob("*.data*"))
    (copy := Path("data", source.name)).parent.mkdir()
    copy.write_bytes(source.read_bytes())
    monkeypatch.setenv("FAIRBENCH_DATA", str(copy.parent.absolute()))
    suite = {"seeds": 1, "datasets": "drug-consumption", "learners": "majority"}
    assert not fairbench.run(suite, "first").failed and len(list(kept.glob("*.pickle"))) == 1
    copy.write_bytes(b"edited")
    assert "differs from the publisher's file" in fairbench.run(suite, "edited").cells.message[0]
    copy.unlink()
    assert "cannot get" in fairbench.run(suite, "gone").cells.message[0]


def test_those_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_BYTES", 25)
    for name, used in {"a": 3, "b": 1, "c": 2}.items():
        (tmp_path / f"{name}.pickle").write_bytes(bytes(10))
        os.utime(tmp_path / f"{name}.pickle", (used, used))
    datasets._make_room(tmp_path)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c"]
