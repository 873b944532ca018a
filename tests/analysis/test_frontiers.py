"""Frontiers: their shape against brute force and worked examples, and what the commands make of them."""

import io
import json
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairbench
from fairbench.analysis import sweep_comparison
from fairbench.analysis.frontier_shape import Shape, plain_area
from fairbench.analysis.leaderboard import with_leaderboard
from fairbench.analysis.narrowing import narrowed
from fairbench.analysis.sweeps import chosen_sweeps, sweeps_of
from fairbench.metrics.declaration import Declaration
from fairbench.results.folder import Results
from fairbench.results.format import as_frame
from fairbench.scoring.cell import score_outcome
from helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:too few runs", "ignore:not tested")
WORKED = [
    ([(0.2, 0.9)], 81),
    ([(1, 1)], 50),
    ([(2, 1)], 25),
    ([(0, 0)], 0),
    ([(0.1, 0.6), (0.4, 0.9), (0.5, 0.5), (1.2, 1.0)], 81.75),
]
points = st.lists(st.tuples(st.integers(0, 15), st.integers(-3, 12)), min_size=1, max_size=7)


@pytest.mark.parametrize(("settings", "area"), WORKED)
def test_the_worked_examples(settings, area):
    assert plain_area(*zip(*settings, strict=True)) == pytest.approx(area)


def best_mixture(settings, limit):
    """Try every setting alone, and every pair mixed to meet the limit exactly."""
    settings = [(0, 0), *settings]
    leads = [lead for gap, lead in settings if gap <= limit]
    for (left, low), (right, high) in combinations(sorted(settings), 2):
        if left <= limit < right:
            leads.append(low + (high - low) * (limit - left) / (right - left))
    return max(leads)


@given(points)
def test_the_frontier_is_the_best_mixture_within_each_limit(settings):
    shape, limits = Shape(*zip(*settings, strict=True)), np.linspace(0, 10, 201)
    best = [best_mixture(settings, limit) for limit in limits]
    np.testing.assert_allclose(shape.at(limits).values, best, atol=1e-9)
    assert shape.mean_up_to(10).values[0] == pytest.approx(np.trapezoid(best, limits) / 10)
    alone = [max([0, *(lead for gap, lead in settings if gap <= limit)]) for limit in limits]
    assert Shape(*zip(*settings, strict=True), can_mix=False).at(limits).values.tolist() == alone


def test_the_derivatives_are_those_of_finite_differences():
    gaps, leads, step = np.array([0.1, 0.4, 0.5, 1.2]), np.array([0.6, 0.9, 0.5, 1.0]), 1e-7
    for figure in (lambda shape: shape.at([0.05, 0.3, 1, 2]), lambda shape: shape.mean_up_to(1)):
        found = figure(Shape(gaps, leads))
        for at, move in enumerate(step * np.eye(4)):
            for moved, derivative in (
                (Shape(gaps + move, leads), found.by_gap),
                (Shape(gaps, leads + move), found.by_lead),
            ):
                np.testing.assert_allclose((figure(moved).values - found.values) / step, derivative[:, at], atol=1e-4)


def results_at(settings, people=200_000):
    """One run, in which the plain learner has a lead of 0.2 and a gap of 0.2, and each setting its shares of those."""
    random, cells, scores, groups = np.random.default_rng(0), [], [], []
    men = np.arange(people) < people // 2
    y = (np.arange(people) % 10 < np.where(men, 6, 4)).astype(np.int32)
    metrics = {name: fairbench.create(name) for name in ("accuracy", "statistical_parity")}
    for at, (gap, lead) in enumerate([(1, 1), *settings]):
        granted = np.zeros(people, np.int32)
        for group, sign in ((men, 1), (~men, -1)):
            for label, share in ((1, 0.1 * lead + 0.05 * sign * gap + 0.02), (0, 0.02)):
                granted[random.permutation(np.flatnonzero(group & (y == label)))[: round(share * people)]] = 1
        named = {"sex": pd.Categorical.from_codes(men.astype(int), ["F", "M"])}
        scored = score_outcome(fairbench.Outcome(y, granted, named, {"sex": "M"}), metrics)
        names = {"cell": str(at), "dataset": "d", "protocol": "p", "method": f"m({at})" if at else "plain"}
        names |= {"seed": 0, "fold": 0}
        scores += [names | row for row in scored.scores]
        groups += [names | row for row in scored.groups]
        parts = {"selector": "none", "mitigation": "m" if at else "none", "sweep": "m" if at else "plain"}
        facts = {"status": "ok", "kind": "batch", "constant": False, "n_test": people, "n_train": people}
        cells.append(names | parts | facts | {"grid": json.dumps({"at": at}), "data": "d", "split": "s"})
    tables = [as_frame(*named) for named in (("scores", scores), ("cells", cells), ("groups", groups), ("curves", []))]
    record = {"metrics": {name: asdict(Declaration.of(metric)) for name, metric in metrics.items()}, "datasets": {}}
    return with_leaderboard(Results(Path(), None, *tables, record))


@pytest.mark.parametrize(("settings", "area"), WORKED)
def test_the_worked_examples_from_predictions(settings, area):
    found = fairbench.frontiers(results_at(settings), gaps=[0.05]).set_index("method")
    assert found.area.to_dict() == pytest.approx({"plain": 50, "m": area})
    assert found["accuracy_at_0.05"]["m"] == pytest.approx(0.5 + 0.2 * best_mixture(settings, 0.25))
    assert found.ci_low.isna().all()  # one random split has no interval


def compared(cli, folder, *options):
    done = cli("compare", folder, "--analysis", "frontiers", "--format", "json", *options)
    assert done.status == 0, done.err
    return pd.DataFrame(json.loads(done.out))


def test_a_single_settings_area_follows_from_the_leaderboard(study, cli):
    found = compared(cli, study.folder, "--reference", "plain", "--baseline", "cut", "--dataset", "large")
    found = found[found.protocol == "holdout"].set_index("method")
    board = study.leaderboard.query("dataset == 'large' and protocol == 'holdout'").set_index(["metric", "method"])
    lead = board["mean"]["accuracy"] - board["mean"]["accuracy", "majority"]
    gap = board.distance["statistical_parity"]
    area = plain_area([gap["blind"] / gap["plain"]], [lead["blind"] / lead["plain"]])
    assert found.area[["majority", "plain", "blind"]].tolist() == pytest.approx([0, 50, area])
    assert found.difference.dropna().to_dict() == pytest.approx(
        (found.area - found.area["cut"]).drop("cut").dropna().to_dict(), abs=1e-6
    )
    assert found.ci_low["cut"] < found.area["cut"] < found.ci_high["cut"]
    assert found.ci_high["majority"] == pytest.approx(0, abs=1e-6)
    assert found.difference_high["majority"] < 0 and found.p_value["majority"] < 0.05 and pd.isna(found.verdict["cut"])
    assert (pd.isna(found.area["Raises"]), found.note["Raises"]) == (True, "it lacks results that the others have")
    assert found.p_adjusted.max() <= 1 and (found.p_adjusted.dropna() >= found.p_value.dropna()).all()


def test_choosing_methods_moves_no_area(study, cli):
    every, some = (
        compared(cli, study.folder),
        compared(cli, study.folder, "--method", "cut", "--method", "cut(cut=1.5)"),
    )
    assert set(some.method) == {"cut", "cut(cut=1.5)"}
    assert some.area[some.method == "cut"].tolist() == every.area[every.method == "cut"].tolist()


def test_a_setting_that_lacks_a_run_is_left_out_of_its_sweep(study):
    lost = study.cells.cell[study.cells.method == "cut(cut=0.5)"].iloc[0]
    cells = study.cells.assign(status=study.cells.status.mask(study.cells.cell == lost, "error"))
    damaged = with_leaderboard(replace(study, cells=cells, scores=study.scores[study.scores.cell != lost]))
    row = fairbench.frontiers(damaged, reference="plain", methods="cut").iloc[0]
    others = narrowed(study, ["plain", "cut(cut=-1.0)", "cut(cut=1.5)"])
    assert row.note == "left out for lack of results: 'cut(cut=0.5)'"
    assert row.area == fairbench.frontiers(others, reference="plain", methods="cut").area[0]


def test_a_grid_over_two_parameters_is_a_family_of_sweeps():
    def sweeps(**suite):
        methods = {cell.method.label: cell.method for cell in fairbench.api.plan({"datasets": "german"} | suite).cells}
        rows = [(label, one.sweep, json.dumps(one.grid), one.swept) for label, one in methods.items()]
        found = sweeps_of(pd.DataFrame(rows, columns=["method", "sweep", "grid", "swept"]))
        return {name: len(settings) for name, settings in found.items()}

    depths = {"max_depth": [2, 3, 4, 5, 6, 7]}
    assert set(sweeps(learners={"use": "fair-cart", "sweep": True, "grid": depths}).items()) == {
        (f"fair-cart [max_depth={depth}]", 5) for depth in depths["max_depth"]
    }
    undeclared = {"use": "logistic", "grid": {"C": [0.1, 1.0], "class_weight": [{"none": True}, "balanced"]}}
    assert sweeps(learners=undeclared) == {"logistic [class_weight=None]": 2, "logistic [class_weight=balanced]": 2}
    across_parts = {
        "mitigations": {"use": "reweighing", "sweep": True},
        "learners": {"use": "cart", "grid": {"max_depth": [2, 3]}},
    }
    assert sweeps(**across_parts) == {f"reweighing+cart [learner.max_depth={depth}]": 5 for depth in (2, 3)}


def test_the_table_has_one_row_for_each_sweep(study, cli):
    options = ["--dataset", "large", "--protocol", "holdout", "--reference", "plain"]
    expected = fairbench.frontiers(study, reference="plain", gaps=0.1, datasets="large").query("protocol == 'holdout'")
    for more, heading, column in ([], "area ↑", "area"), (["--gap", 0.1], "accuracy at 0.1 ↑", "accuracy_at_0.1"):
        printed = cli("table", study.folder, "--frontiers", "--format", "csv", "--rename", "cut=Ours", *options, *more)
        table = pd.read_csv(io.StringIO(printed.out)).set_index("method")
        assert len(table) == len(expected) and f"large: {heading} margin" in table
        assert table[f"large: {heading}"]["Ours"] == pytest.approx(expected.set_index("method")[column]["cut"])
    caption = fairbench.table(study, frontiers=True, methods="cut", baseline="plain", datasets="table")
    assert "The reference is" in caption and "worse than plain" in caption


def test_tradeoffs_at_a_gap_are_the_frontiers(study, cli):
    done = cli(
        "compare",
        study.folder,
        "--analysis",
        "tradeoffs",
        "--gap",
        0.1,
        "--format",
        "json",
        "--metric",
        "statistical_parity",
    )
    expected = fairbench.frontiers(study, gaps=0.1)["accuracy_at_0.1"]
    np.testing.assert_allclose(pd.DataFrame(json.loads(done.out)).accuracy, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "--analysis", "frontiers", "--reference", "plian"], "did you mean 'plain'"),
        (["compare", "--analysis", "frontiers", "--reference", "majority"], "no more accurate than a constant"),
        (["compare", "--analysis", "frontiers", "--baseline", "cutt"], "did you mean 'cut'"),
        (["compare", "--analysis", "frontiers", "--metric", "accuracy"], "unknown gap metric"),
        (["compare", "--analysis", "frontiers", "--gap", "5"], "from 0 to 1"),
        (["compare", "--reference", "plain"], "goes with --analysis frontiers"),
        (["table", "--gap", "0.1"], "go with --frontiers"),
    ],
)
def test_a_question_with_no_answer_is_refused(study, cli, arguments, message):
    done = cli(arguments[0], study.folder, *arguments[1:])
    assert done.status == 2 and message in " ".join(done.err.split())


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_earlier_formats_have_frontiers(name):
    results = fairbench.load(ROOT / "tests/stored" / name)
    found = fairbench.frontiers(results, gaps=0.05)
    has_finished = found.method.isin(results.scores.method)
    assert found["accuracy_at_0.05"].between(0.4, 1).tolist() == has_finished.tolist() and has_finished.sum() == 4


def test_the_figure_has_a_panel_for_each_dataset_one_legend_and_every_mark_in_its_place(study):
    figure = fairbench.plot(study, "frontiers", methods=["cut", "plain", "majority"], rename={"cut": "Ours"}).figure
    [legend] = figure.legends
    assert [label.get_text() for label in legend.get_texts()] == ["majority", "plain", "Ours", "a constant answer"]
    assert [axes.get_title() for axes in figure.axes] == [f"{name}, by sex" for name in study.record["datasets"]]
    for axes, dataset in zip(figure.axes, study.record["datasets"], strict=True):
        board = study.leaderboard.query(f"dataset == {dataset!r} and protocol == 'holdout'").set_index(
            ["metric", "method"]
        )
        marks = np.vstack([line.get_xydata() for line in axes.lines if line.get_linestyle() == "None"])
        for method in ("plain", "cut(cut=-1.0)", "cut(cut=0.5)", "cut(cut=1.5)"):
            place = board.distance["statistical_parity", method], board["mean"]["accuracy", method]
            assert np.isclose(marks, place).all(axis=1).any()
            assert axes.viewLim.contains(*place)
        assert len(axes.collections) == 1  # the band
    with pytest.raises(fairbench.InputError, match="say which dataset"):
        fairbench.plot(study, "frontiers", figure.axes[0])


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Sweeps on a small dataset, where the halves often choose other settings than the whole does."""
    blocks = [
        {"learners": ["logistic", {"use": "logistic", "grid": {"C": [0.01, 0.1]}}]},
        {
            "learners": "logistic",
            "mitigations": [{"use": name, "sweep": True} for name in ("reweighing", "group-threshold")],
        },
    ]
    metrics = ["accuracy", "statistical_parity", "disparate_impact"]
    suite = {"datasets": "german", "seeds": 5, "metrics": metrics, "cross": blocks}
    return fairbench.run(suite, tmp_path_factory.mktemp("noisy"), jobs=1)


def test_a_frontier_never_falls_nor_lies_under_all_its_settings(noisy):
    limits = np.linspace(0, 0.4, 21).tolist()
    columns = [f"accuracy_at_{limit:g}" for limit in limits]
    found = fairbench.frontiers(noisy, gaps=limits).set_index("method")[columns]
    assert (found.diff(axis=1).iloc[:, 1:] > -1e-7).all(axis=None)
    for sweep, settings in sweeps_of(noisy.cells).items():
        alone = fairbench.frontiers(noisy, methods=settings, gaps=limits[:8])[columns[:8]]
        assert (found.loc[sweep, columns[:8]] > alone.min() - 1e-7).all()


def test_a_sweep_is_not_found_worse_than_a_setting_of_its_own(noisy):
    own = "reweighing(strength=0.0)+logistic"
    found = sweep_comparison.frontiers_of(noisy, chosen_sweeps(noisy.cells, baseline=own))
    rows = sweep_comparison.tested(found, own, [0.3, 0.5, 1.0])
    assert (rows[rows.method == "reweighing+logistic"].p_value.fillna(1) > 0.05).all()


def test_a_learner_stays_apart_from_its_own_grid(noisy, cli):
    found = fairbench.frontiers(noisy, reference="logistic").set_index("method")
    assert found.n_settings[["logistic", "logistic [grid]"]].tolist() == [1, 2]
    assert fairbench.plot(noisy, "tradeoff").figure


def test_a_limit_on_a_ratio_is_not_mistaken_for_the_ratio(noisy, cli):
    arguments = "compare", noisy.folder, "--analysis", "frontiers", "--metric", "disparate_impact", "--gap"
    assert "for a ratio of at least 0.8, give the gap 0.2" in cli(*arguments, 0.8).err
    assert "means a ratio of at least 0.8" in " ".join(cli(*arguments, 0.2).out.split())
