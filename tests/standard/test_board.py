"""The standard leaderboard: its scores, its ranks, and what it prints."""

import json
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairbench
from fairbench.standard.board import Board
from fairbench.standard.ranking import rank_ranges
from helpers import write_suite

pytestmark = pytest.mark.slow
OURS = "ours <b>&_1+logistic"


def usual_board():
    return Board.of([], None, None, None, False)


def with_more(board, *changed):
    return replace(board, every_entrant=[*board.every_entrant, *changed]).standings.set_index("method")


def copy_of(entrant, label, area):
    """An entered copy, whose area on each task is changed by a function of its position and its area."""
    tasks = {task: replace(on, area=area(at, on.area)) for at, (task, on) in enumerate(entrant.tasks.items())}
    return replace(entrant, label=label, tasks=tasks, results=type("Results", (), {"folder": "mine"}))


def test_intervals_agree_with_scipy():
    board = fairbench.rank().set_index("method")
    areas = fairbench.rank(by_task=True).pivot(index="task", columns="method", values="area")
    first, *others = board.index
    assert board.score.is_monotonic_decreasing
    limits = stats.ttest_1samp(areas[first], 0).confidence_interval()
    assert [board.ci_low[first], board.ci_high[first]] == pytest.approx(limits)
    for method in others:
        limits = stats.ttest_rel(areas[method], areas[first]).confidence_interval()
        assert [board.difference_low[method], board.difference_high[method]] == pytest.approx(limits)


def test_ranges_of_ranks_agree_with_scipys_bootstrap():
    areas = fairbench.rank(by_task=True).pivot(index="method", columns="task", values="area")
    board = fairbench.rank().set_index("method").loc[areas.index]

    def ranks(tasks):
        return stats.rankdata(-areas.to_numpy()[:, tasks].mean(axis=1).round(9), method="min").astype(float)

    theirs = stats.bootstrap([np.arange(areas.shape[1])], ranks, vectorized=False, method="percentile", rng=1)
    assert board["rank"].tolist() == ranks(slice(None)).tolist()
    assert np.abs(board[["rank_low", "rank_high"]].to_numpy(float).T - theirs.confidence_interval).max() <= 1


def test_equal_scores_share_a_rank_and_a_clear_lead_has_no_range():
    areas = np.array([[90, 80, 85], [50, 60, 55], [50, 60, 55], [0, 0, 0]], float)
    assert [one.tolist() for one in rank_ranges(areas)] == [[1, 2, 2, 4]] * 3


def test_it_tells_most_methods_apart():
    areas = fairbench.rank(by_task=True).pivot(index="task", columns="method", values="area")
    apart = [stats.ttest_rel(areas[one], areas[other]).pvalue < 0.05 for one, other in combinations(areas, 2)]
    assert np.mean(apart) > 0.5


def test_a_leader_that_crashes_on_six_tasks_is_far_from_first():
    board = usual_board()
    crashing = copy_of(board.leader, "crashing", lambda at, area: area * (at >= 6))
    assert with_more(board, crashing).rank_low["crashing"] > 4


def test_new_entries_move_no_others_score_or_difference():
    board, random = usual_board(), np.random.default_rng(0)
    near = [copy_of(board.leader, f"near {n}", lambda _, area: area + random.normal(0.2)) for n in range(60)]
    before, after = board.standings.set_index("method"), with_more(board, *near)
    figures = ["score", "ci_low", "ci_high", "difference", "difference_low", "difference_high"]
    assert after.index[0].startswith("near")
    pd.testing.assert_frame_equal(after.loc[before.index, figures], before[figures])
    assert after.rank_low["logistic"] > 60


def test_the_blind_ranking_has_only_methods_that_do_not_read_the_group(partial, cli):
    every, blind = fairbench.rank().set_index("method"), fairbench.rank(blind=True).set_index("method")
    assert blind.score.to_dict() == every.score[every.reads_group == "no"].to_dict()
    assert (blind["rank"].iloc[0], blind.difference.iloc[0]) == (1, 0)
    assert "blind-threshold+blend" in blind.index
    with pytest.warns(UserWarning, match="so it is not in the blind ranking"):
        assert fairbench.rank(partial, blind=True).dropna(subset="folder").method.tolist() == ["majority [mine]"]


def test_it_prints_one_screen_with_no_data(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("FAIRBENCH_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    short = cli("rank").out.splitlines()
    assert len(short) <= 50
    printed = cli("rank", "--track", "stream", "--details").out
    assert "each fifth of the stream" in printed
    assert "no: small lead" in printed
    assert max(map(len, [*short, *printed.splitlines()])) <= 100
    first = json.loads(cli("rank", "--format", "json").out)[0]
    assert list(first)[:7] == ["method", "score", "ci_low", "ci_high", "rank", "tasks", "reads_group"]
    assert (first["rank"], first["rank_low"]) == (1, 1)
    assert "columns kept" in cli("rank", "--track", "features", "--format", "markdown").out
    assert not list(tmp_path.iterdir())


def test_a_partial_run_gets_a_comparison_and_no_rank(partial, cli):
    board, alone = fairbench.rank(partial), fairbench.rank()
    pd.testing.assert_frame_equal(board[: len(alone)].drop(columns="folder"), alone.drop(columns="folder"))
    entered = board[len(alone) :].set_index("method")
    assert set(entered.index) == {OURS, "majority [mine]", "Raises", "FailsOnSomeFolds"}
    assert entered["rank"].isna().all()
    assert set(entered.tasks) == {2}
    assert entered.loc["Raises", ["score", "failed_tasks", "reads_group"]].tolist() == [0, 2, "unknown"]
    printed = cli("rank", partial.folder).out
    assert printed.count("no rank for") == 1
    assert "±" not in printed and "capuchin+logistic †" not in printed  # it is skipped on other tasks only
    assert "Raises scores 0 on star, yrbss-2013" in printed


def test_a_sweeps_figures_agree_with_fairlearn_and_brute_force(partial):
    from fairlearn.metrics import MetricFrame, demographic_parity_difference, true_positive_rate

    task, by_task = "yrbss-2013", fairbench.rank(partial, by_task=True).set_index(["method", "task"])
    cells, points = partial.cells[(partial.cells.sweep == OURS) & (partial.cells.dataset == task)], []
    for _, own in cells.groupby("method"):
        runs = [partial.outcome(cell) for cell in own.cell]
        gaps = [demographic_parity_difference(run.y_true, run.y_pred, sensitive_features=run.groups) for run in runs]
        y_true, y_pred, groups = (
            np.concatenate([getattr(run, n) for run in runs]) for n in ("y_true", "y_pred", "groups")
        )
        rates = MetricFrame(metrics=true_positive_rate, y_true=y_true, y_pred=y_pred, sensitive_features=groups)
        points.append((np.mean(gaps), np.mean([(run.y_true == run.y_pred).mean() for run in runs]), rates.by_group))
    frozen = usual_board().track.frozen[task]
    limits = (np.arange(2000) + 0.5) / 2000 * frozen["gaps"]["statistical_parity"]["gap"]
    ends = [(0, frozen["commoner"]), *sorted(point[:2] for point in points)]
    best = np.max([np.interp(limits, *zip(*pair, strict=True), left=0) for pair in combinations(ends, 2)], axis=0)
    area = 100 * (best.mean() - frozen["commoner"]) / (frozen["accuracy"] - frozen["commoner"])
    gap, accuracy, rates = min(points, key=lambda point: point[0])
    ours = by_task.loc[OURS, task]
    assert [ours.area, ours.gap, ours.accuracy] == pytest.approx([area, gap, accuracy], rel=1e-5)
    assert ours.area == pytest.approx(by_task.area["reweighing+logistic", task], abs=0.2)
    reference = usual_board().every_entrant
    reference = next(one for one in reference if one.label == frozen["reference"]).tasks[task].points[0]
    assert ours.tpr_fall == pytest.approx((reference.true_positive_rates - rates[["male", "female"]]).max())


def test_gaps_do_not_cancel_along_a_stream(tmp_path):
    turns = {"use": "gamers:TakesTurns", "turn_at": 13_299 // 2}
    results = fairbench.run(
        {"benchmark": "standard-2/stream", "datasets": ["yrbss-2013"], "learners": turns}, tmp_path, jobs=1
    )
    found = fairbench.rank(results, by_task=True).iloc[-1]
    assert results.scores[results.scores.metric == "statistical_parity"].value.abs().max() < 0.05
    assert found.gap == pytest.approx(0.8, abs=0.02)  # 1 in four fifths, and about 0 in the middle one


def test_missing_data_is_named(cli, tmp_path, monkeypatch):
    for variable in "FAIRBENCH_DATA", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path))
    suite = write_suite(
        tmp_path, 'benchmark = "standard-2/batch"\ndatasets = ["star", "communities"]\nlearners = "logistic"'
    )
    assert "no rank for logistic" in cli("run", suite, "--out", tmp_path / "out", "--jobs", 1).out
    assert "The data of communities could not be had" in " ".join(cli("rank", tmp_path / "out").out.split())


def test_a_copy_of_a_built_in_sweep_gets_its_score_and_moves_no_other(publishers_files, compas_file, tmp_path, cli):
    copy = {"use": "reweighing", "label": "copy", "sweep": True}
    results = fairbench.run(
        {"benchmark": "standard-2/groups", "mitigations": copy, "learners": "logistic"}, tmp_path / "first", jobs=1
    )
    board, before = fairbench.rank(results).set_index("method"), fairbench.rank(track="groups").set_index("method")
    assert board.score["copy+logistic"] == pytest.approx(board.score["reweighing+logistic"], abs=0.05)
    assert board.verified.all()
    unmoved = ["score", "ci_low", "ci_high", "difference"]
    pd.testing.assert_frame_equal(board.loc[before.index, unmoved], before[unmoved])
    again = shutil.copytree(results.folder, tmp_path / "again")
    printed = " ".join(cli("rank", results.folder, again).out.split())
    assert "copy+logistic [first] and copy+logistic [again] have the same settings, and agree" in printed


@pytest.mark.parametrize("track", ["batch", "groups", "stream", "features"])
def test_the_latex_compiles(track, partial, cli, program, tmp_path):
    tables = cli("rank", *[partial.folder] * (track == "batch"), "--track", track, "--details", "--format", "latex").out
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\n\\end{{document}}")
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
