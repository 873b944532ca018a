"""The results that come with fairbench."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.standard.editions import HOME, editions, tracks
from fairbench.standard.runs import RUN, as_runs, reference_runs, require_frozen

NEWEST = list(tracks(editions()[-1]).values())
TABLES = [(track, gap) for track in tracks().values() for gap in track.gaps]


@pytest.mark.slow
@pytest.mark.parametrize(("track", "gap"), TABLES, ids=str)
def test_they_are_whole_and_a_constant_scores_0_and_the_reference_50(track, gap):
    runs = reference_runs(track, gap)
    require_frozen(track, runs)
    assert set(runs.status) <= {"ok", "skipped"}
    assert not runs.message.fillna("").str.contains("refused by the benchmark").any()
    assert set(runs.block) == {key for key, block in track.blocks.items() if block.get("table", gap) == gap}
    board = fairbench.rank(track=str(track), metric=gap)
    assert board["rank"].notna().all()
    areas = fairbench.rank(track=str(track), metric=gap, by_task=True).set_index(["method", "task"]).area
    of_references = [areas[track.frozen[task]["reference"], task] for task in track.tasks(gap)]
    assert of_references == pytest.approx([50] * len(of_references))
    if track.name != "features":
        assert board.set_index("method").score["majority"] == 0


@pytest.mark.parametrize("edition", editions())
def test_an_edition_is_small(edition):
    assert sum(file.stat().st_size for file in (HOME / edition).iterdir()) < 3e6


def test_every_built_in_method_has_entered():
    entered = " ".join(text for track in NEWEST for text in pd.read_parquet(track.results_file).definition.unique())
    methods = [e for e in Registry().entries if e.package == DISTRIBUTION and e.kind not in ("dataset", "metric")]
    absent = [entry for entry in methods if f'"{entry.full_name}"' not in entered]
    assert [entry.name for entry in absent if getattr(entry.load(), "fairbench_targets", None) != ("number",)] == []


def test_the_page_can_say_what_every_entry_is():
    labels = {label for track in tracks().values() for label in pd.read_parquet(track.results_file).entry}
    described = tomllib.loads((HOME / "about.toml").read_text("utf-8"))["parts"]
    assert {part for label in labels for part in label.split("+")} == set(described)


@pytest.mark.parametrize(("track", "gap"), TABLES, ids=str)
def test_tasks_are_admitted_by_the_rule(track, gap):
    def is_admitted(facts):
        size, chance = facts["gaps"][gap]["gap"], facts["gaps"][gap]["chance"]
        if size is None or (track.compares_all_groups and len(facts["groups"]) < 3):
            return False
        is_real = size >= max(0.05, 3 * chance) if gap == "statistical_parity" else size > chance
        return facts["accuracy"] - facts["commoner"] >= 0.05 and is_real

    assert track.tasks(gap) == [task for task, facts in track.frozen.items() if is_admitted(facts)]


def test_the_rivals_are_sweeps_around_strong_learners():
    board = fairbench.rank().set_index("method")
    assert len(board) >= 25
    assert board.settings[["group-threshold+blend", "reweighing+gradient-boosting", "gap-mlp"]].tolist() == [5, 5, 5]
    assert board.score["group-threshold+blend"] > board.score["group-threshold+logistic"]


@pytest.mark.slow
@pytest.mark.parametrize("track", NEWEST, ids=str)
def test_a_sample_is_computed_again(track, tmp_path):
    """Every split must be the same. Another processor may round a few answers the other way."""
    blocks = list(track.blocks.values())
    block = blocks[1 % len(blocks)] | ({"learners": "logistic"} if track.name in ("batch", "groups") else {})
    task = next(task for task in ("star", "yrbss-2013") if task in track.tasks(track.gaps[0]))
    results = fairbench.run({"benchmark": str(track), "datasets": [task], **block}, tmp_path, jobs=1)
    require_frozen(track, again := as_runs(track, results.cells, results))
    again = again.set_index(["method", *RUN])
    stored = reference_runs(track, track.gaps[0]).set_index(["method", *RUN]).loc[again.index]
    assert again.status.tolist() == stored.status.tolist()
    again, stored = again[again.status == "ok"], stored[stored.status == "ok"]
    assert len(again) >= 30
    assert np.abs(np.stack(again.counts) - np.stack(stored.counts)).mean() < 0.1
    assert again.reads_group.tolist() == stored.reads_group.tolist()
