"""No table lets a reader conclude what is not so."""

import json
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import fairbench
from fairbench.analysis import papers
from fairbench.analysis.across_datasets import rankings
from fairbench.analysis.baselines import default_baseline
from fairbench.analysis.published import published
from fairbench.analysis.tradeoffs import tradeoffs
from fairbench.metrics.declaration import Declaration
from fairbench.report.formats.terminal import as_terminal
from fairbench.report.page.sections import Contents
from fairbench.report.tables.leaderboards import leaderboard_tables
from fairbench.scoring.rates import gap_interval
from helpers import ROOT, as_dataset, people

pytestmark = pytest.mark.filterwarnings("ignore:too few runs", "ignore:not compared")
GAP = "statistical_parity"


def ladder(groups="FM", privileged="M", copies=10):
    """Each group has the steps 0 to 9 among its test rows, so granting the first k steps is a rate of k / 10."""
    rows = pd.DataFrame([(g, step) for g in groups for step in range(10)] * 2 * copies, columns=["group", "step"])
    return fairbench.Dataset(rows, rows.step < 5, "group", privileged=privileged, test_rows=rows.index >= len(rows) / 2)


class Grants:
    """Grants each group so many steps. Each seed takes the next of `rates`, and None makes it fail."""

    fairbench_input = "frame"

    def __init__(self, rates, random_state=0):
        self.rates, self.random_state = rates, random_state

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X.step < X.group.astype(str).map(self.rates[self.random_state % len(self.rates)])


def grants(label, *rates, groups="FM"):
    steps = [dict(zip(groups, rate, strict=True)) if rate else 0 for rate in rates]
    return {"use": Grants, "label": label, "rates": steps}


def run(folder, learners, **suite):
    suite = {"seeds": 4, "datasets": [ladder()], "metrics": ["accuracy", GAP], "learners": learners} | suite
    return fairbench.run(suite, folder, jobs=1)


def column(results, heading, at=0):
    table = list(leaderboard_tables(results).values())[at]
    return {row[0].text: row[table.headings.index(heading)] for row in table.rows}


def printed(results):
    return " ".join("".join(map(as_terminal, leaderboard_tables(results).values())).split())


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    learners = [
        grants("swing", (2, 8), (8, 2)),
        grants("fragile", (5, 5), None, None, None),
        grants("refuses", (0, 0)),
        grants("mostly refuses", (5, 6), (0, 0), (0, 0), (0, 0)),
        grants("steady", (5, 6)),
        grants("broken", None),
    ]
    datasets = [{"use": ladder(copies=copies), "label": str(copies)} for copies in (10, 11)]
    return run(tmp_path_factory.mktemp("field"), learners, metrics=[GAP, "accuracy"], datasets=datasets)


def test_table_figure_sort_bold_and_rank_agree_on_a_gap_of_either_sign(field):
    shown, row = column(field, "absolute statistical parity"), field.leaderboard.iloc[0]
    assert (shown["swing"].text, shown["swing"].value, row.distance) == ("0.600", *[pytest.approx(0.6)] * 2)
    assert (row.method, row["mean"], row["rank"]) == ("swing", pytest.approx(0), 2)
    assert next(tradeoffs(field)).points.gap["swing"] == pytest.approx(0.6)
    assert "swing: the favoured group changes between runs" in printed(field)


def test_failing_or_refusing_everyone_wins_nothing(field):
    for heading in ("absolute statistical parity", "accuracy"):
        assert [method for method, entry in column(field, heading).items() if entry.bold] == ["steady"]
    marks = {method: entry.mark for method, entry in column(field, "method").items()}
    assert list(marks.items())[:2] == [("steady", ""), ("swing", "")]
    assert [marks[method] for method in ("fragile", "broken", "refuses", "mostly refuses")] == list("!!**")
    assert default_baseline(field, "10", "holdout") == "steady"
    assert not next(tradeoffs(field)).points.pareto["fragile"]
    for ranking in rankings(field):
        assert (ranking.mean_ranks.index[0], ranking.marks["refuses"], ranking.marks["fragile"]) == ("steady", "*", "!")
    assert "refuses gives everyone the same answer" in fairbench.compare(field, "steady", GAP).note[2]


@pytest.mark.slow
def test_with_only_such_methods_nobody_is_first(tmp_path):
    results = run(tmp_path, [grants("fragile", (5, 5), None), grants("refuses", (0, 0))])
    assert results.leaderboard["rank"].isna().all()
    assert default_baseline(results, results.cells.dataset[0], "holdout") is None
    assert Contents(results, None, 0.05).sections([])


@pytest.mark.slow
def test_methods_are_compared_on_the_runs_that_they_share(tmp_path):
    """Seed 0 is easy for both, and the one that ran only there is the worse on it."""
    cross = [
        {"seeds": 1, "learners": [grants("lucky", (5, 7))]},
        {"seeds": 4, "learners": [grants("tried", (5, 6), (1, 9), (2, 9), (3, 9))]},
    ]
    results = fairbench.run({"datasets": [ladder()], "metrics": [GAP], "cross": cross}, tmp_path, jobs=1)
    board = results.leaderboard.set_index("method")
    assert (board["rank"].to_dict(), board.n.to_dict()) == ({"lucky": 2, "tried": 1}, {"lucky": 1, "tried": 4})
    assert column(results, "absolute statistical parity")["tried"].text == "0.100"
    assert "only the 1 run that they share" in printed(results)


@pytest.mark.slow
def test_methods_with_no_run_in_common_are_not_ranked(tmp_path):
    cross = [{"seeds": [seed], "learners": [grants(str(seed), (5, 6 + seed))]} for seed in (0, 1)]
    results = fairbench.run({"datasets": [ladder()], "metrics": [GAP], "cross": cross}, tmp_path, jobs=1)
    assert results.leaderboard["rank"].isna().all()
    assert "none is ranked" in printed(results)


@fairbench.metric(ratio=True)
def own_ratio(outcome):
    granted, total = outcome.counts.sides().trials()
    return (granted / total)[1] / (granted / total)[0]


@pytest.mark.slow
def test_a_ratio_and_its_inverse_are_equally_far_from_one(tmp_path):
    datasets = [{"use": ladder(privileged=group), "label": group} for group in "FM"]
    learners = [grants("half", (2, 4)), grants("near", (8, 5))]
    results = run(tmp_path, learners, datasets=datasets, metrics=["disparate_impact", own_ratio], seeds=1)
    board = results.leaderboard
    assert board.distance.tolist() == pytest.approx(board.method.map({"half": 0.5, "near": 0.375}).tolist())
    assert set(board.method[board["rank"] == 1]) == {"near"}
    assert [column(results, "symmetric own ratio", at)["near"].text for at in (0, 1)] == ["0.625"] * 2


def test_tuning_goes_by_the_same_distance(tmp_path):
    over = {"rates": [[{"F": 4, "M": 10}], [{"F": 10, "M": 5}]]}  # ratios of 0.4 and 2
    results = run(tmp_path, [{"use": Grants, "tune": {"over": over, "metric": "disparate_impact"}}], seeds=1)
    assert json.loads(results.cells.tuned[0]) == {"rates": [{"F": 10, "M": 5}]}


def test_curves_do_not_cancel_either(field):
    run = field.cells.iloc[0][["cell", "dataset", "protocol", "method"]].to_dict()
    points = {"attribute": "sex", "metric": GAP, "scope": "window", "step": [1, 1, 2, 2], "value": [0.6, -0.6] * 2}
    ax = fairbench.plot(replace(field, curves=pd.DataFrame(run | points)), "curves", Figure().add_subplot())
    assert (ax.get_ylabel(), list(ax.lines[0].get_ydata())) == ("absolute statistical parity", [0.6, 0.6])


@pytest.mark.slow
def test_the_worst_of_the_rest_is_shown_only_where_they_are_treated_unlike(tmp_path):
    learners = [grants("hides", (5, 9, 1), groups="ABC"), grants("even", (5, 3, 3), groups="ABC")]
    results = run(tmp_path, learners, datasets=[{"use": ladder("ABC", "A"), "options": {"others": "pooled"}}], seeds=1)
    shown = {method: entry.text for method, entry in column(results, "worst of the rest").items()}
    assert shown == {"hides": "C: 0.100 granted", "even": ""}
    outcome = results.outcome(results.cells.cell[0])
    card = fairbench.score(
        outcome.y_true, outcome.y_pred, outcome.groups, privileged="A", metrics=[GAP], others="pooled"
    )
    assert (card.value[0], "C: 0.100 granted" in card.note[0]) == (0, True)


@pytest.mark.slow
def test_a_fair_learner_that_does_nothing_is_named(tmp_path):
    learners = ["hoeffding-tree", "faht", "online-logistic"]
    results = run(tmp_path, learners, datasets="german", protocol="prequential", seeds=2)
    assert results.leaderboard.groupby("method").same_as.first().dropna().to_dict() == {"faht": "hoeffding-tree"}
    assert "faht gave the same answers as hoeffding-tree" in printed(results)


def test_a_random_split_of_dated_rows_says_so_and_a_split_by_time_is_honest(tmp_path):
    day = np.arange(1000) // 10
    frame = pd.DataFrame({"day": day, "rate": day / 7, "sex": ["F", "M"] * 500, "y": day % 2, "who": day // 3})
    dated = {"use": frame, "label": "d", "target": "y", "sensitive": "sex", "time": "day", "drop": "who"}
    dated["keep"] = "rate"
    protocols = [
        {"use": "holdout", "by": "random"},
        {"use": "kfold", "by": "random"},
        {"use": "holdout", "by": "time", "label": "by time"},
    ]
    datasets = [dated, dated | {"label": "people", "unit": "who", "drop": []}, "german"]
    results = run(tmp_path, "sklearn.tree:DecisionTreeClassifier", datasets=datasets, protocol=protocols, seeds=1)
    cells = results.cells.drop_duplicates(["dataset", "protocol"]).set_index(["dataset", "protocol"])
    accuracy = results.leaderboard.query("dataset == 'd' and metric == 'accuracy'")["mean"]
    assert (accuracy.iloc[0] > 0.8, accuracy.iloc[2]) == (True, 0.5)
    assert cells.trains_on_later_rows["d"].tolist() == [True, True, False]
    assert printed(results).count("training includes later rows") == 4
    assert results.outcome(cells.cell["d", "by time"]).rows.tolist() == list(range(700, 1000))
    assert cells.n_train["people", "by time"] == 690
    assert cells.status["german", "by time"] == "skipped"


class Mix:
    fairbench_input = "frame"

    def __init__(self, estimator, keep, random_state):
        self.estimator, self.keep, self.random_state = estimator, keep, random_state

    def fit(self, X, y):
        self.estimator_, self.commoner = self.estimator.fit(X, y), int(y.mean() > 0.5)
        return self

    def predict(self, X):
        is_kept = np.random.default_rng(self.random_state).random(len(X)) < self.keep
        return np.where(is_kept, self.estimator_.predict(X), self.commoner)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [1, 5])
def test_the_mixing_baseline_is_flagged_and_a_real_method_is_not(tmp_path, seeds):
    mitigations = ["none", "group-threshold", {"use": Mix, "grid": {"keep": [0.1, 0.3, 0.5, 0.7, 0.9]}}]
    data = as_dataset(people(4000).drop(columns="id"))
    (found,) = tradeoffs(run(tmp_path, "logistic", mitigations=mitigations, datasets=[data], seeds=seeds))
    assert found.points.no_better_than_mixing.tolist() == [False, False, *[True] * 5]


def verdicts(results, **values):
    stated = {"dataset": "10", "protocol": "holdout", "metric": GAP, "sd": None, "tolerance": None, "source": ""}
    rows = [stated | {"method": method, "value": value} for method, value in values.items()]
    return published(replace(results, record=results.record | {"published": rows})).verdict.tolist()


def test_a_reproduction_verdict_can_fail(field):
    assert verdicts(field, steady=0.105, swing=0.95) == ["reproduces", "differs"]
    assert verdicts(field, steady=0.95, swing=0.105)[0] == "differs"
    assert verdicts(field, steady=0.105, swing=0.13)[0] == "inconclusive"
    assert verdicts(field, steady=0.13, swing=0.3) == ["inconclusive", "inconclusive"]
    assert verdicts(field, fragile=0.0, broken=0.0) == ["inconclusive", "not run"]


def interval(granted, groups, metric=GAP, **more):
    row = fairbench.score(np.ones(len(granted), int), granted, groups, metrics=[metric], **more).iloc[0]
    return row.ci_low, row.ci_high


def test_people_who_appear_many_times_count_once_and_unrelated_rows_nearly_in_full(cli, tmp_path):
    granted, sex = np.array([1] * 6 + [0] * 4 + [1] * 4 + [0] * 6), np.repeat(["M", "F"], 10)
    person = np.repeat(np.arange(20), 30)
    once = interval(granted, sex, privileged="M")
    assert once == pytest.approx((-0.21, 0.53), abs=0.005)
    assert interval(granted[person], sex[person], privileged="M", units=person) == pytest.approx(once)
    pd.DataFrame({"y": 1, "p": granted[person], "sex": sex[person], "who": person}).to_csv(tmp_path / "rows.csv")
    flags = ["--target=y", "--prediction=p", "--sensitive=sex", "--favorable=1", "--privileged=M", "--unit=who"]
    assert (
        json.loads(cli("score", tmp_path / "rows.csv", *flags, "--format=json", "--metric", GAP).out)[0]["ci_low"]
        == once[0]
    )
    granted, sex = np.random.default_rng(0).integers(2, size=(2, 20_000))
    labels, household = granted ^ (np.arange(20_000) % 7 == 0), np.arange(20_000) // 4
    widths = [
        fairbench.score(labels, granted, sex, metrics=[GAP], units=units).ci_high[0] for units in (None, household)
    ]
    assert widths[0] <= widths[1] < 1.15 * widths[0]


@pytest.mark.parametrize("size", [1, 2, 5, 10, 20])
@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_tiny_groups_seldom_look_significant(size, rate):
    sizes, declared = np.array([400, 400, size, size, size]), Declaration.of(fairbench.create(GAP))
    granted = np.random.default_rng(0).binomial(sizes, rate, (1000, 5))
    tables = np.stack([np.zeros((1000, 5, 2)), np.stack([sizes - granted, granted], axis=-1)], axis=2)
    lows = [gap_interval(fairbench.Counts(table, tuple("abcde")), declared)[0] for table in tables]
    assert np.mean(np.array(lows) > 0) <= 0.08


@pytest.mark.parametrize("right", [0, 1, 17, 30])
def test_the_interval_of_accuracy_is_clopper_and_pearsons_even_at_0_and_1(right):
    expected = stats.binomtest(right, 30).proportion_ci()
    found = interval((np.arange(30) < right) * 1, ["F", "M"] * 15, "accuracy")
    assert found == pytest.approx((expected.low, expected.high), abs=0.02)


@pytest.mark.slow
def test_runs_that_all_agree_do_not_give_an_interval_of_no_width_and_none_leaves_its_range(tmp_path):
    metrics = ["accuracy", GAP, "equalized_odds", "disparate_impact", "runtime", "model_size", "roc_auc"]
    results = run(tmp_path, ["majority", "cart"], datasets=[as_dataset(people(60))], metrics=metrics, seeds=2)
    board = results.leaderboard.dropna(subset="ci_low").set_index(["metric", "method"])
    majority = board.loc["accuracy", "majority"]
    assert (majority["std"], majority.ci_high - majority.ci_low > 0.2) == (0, True)
    assert (board.ci_low.drop(GAP).min(), board.ci_low[GAP].min() >= -1) == (0, True)
    assert board.ci_high[["accuracy", GAP, "equalized_odds", "roc_auc"]].max() == 1


def own_accuracy(outcome):
    return float((outcome.y_true == outcome.y_pred).mean())


@pytest.mark.slow
def test_the_test_on_shuffles_agrees_with_one_made_row_by_row_and_survives_a_merge_without_outcomes(tmp_path):
    metrics = ["accuracy", {"use": fairbench.metric(ideal=1.0)(own_accuracy), "label": "own"}]
    suite = {"datasets": "german", "protocol": "prequential", "metrics": metrics, "seeds": 5}
    apart = [run(tmp_path / name, name, **suite) for name in ("hoeffding-tree", "online-logistic")]
    right = np.zeros((2, 5, 1000))
    for at, results in enumerate(apart):
        for seed, outcome in enumerate(map(results.outcome, results.cells.cell)):
            right[at, seed, outcome.rows] = outcome.y_true == outcome.y_pred
        shutil.rmtree(results.folder / "outcomes")
    differences = right[0] - right[1]
    variance = differences.mean(axis=0).var(ddof=1) / 1000 + differences.mean(axis=1).var(ddof=1) / 5
    together = fairbench.merge(*(results.folder for results in apart), out=tmp_path / "both")
    counted, own = fairbench.compare(together, "online-logistic").p_value
    assert own == pytest.approx(counted, rel=1e-4)
    assert stats.t.isf(counted / 2, 20) == pytest.approx(abs(differences.mean()) / variance**0.5, rel=0.35)
    valid, plain = (papers.wins(together, "online-logistic", "accuracy", corrected) for corrected in (True, False))
    assert valid.equals(plain)


def test_an_older_folder_is_summarised_afresh_and_without_outcomes_gives_no_p_value(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "old")
    stored, board = pd.read_parquet(folder / "leaderboard.parquet"), fairbench.load(folder).leaderboard
    assert board["mean"].tolist() == pytest.approx(stored["mean"].tolist(), nan_ok=True)
    assert stored.query("metric == 'runtime'").ci_low.min() < 0 == board.query("metric == 'runtime'").ci_low.min()
    assert set(board.query("protocol.str.startswith('preq') and metric == 'accuracy'").interval) == {
        "shuffles and rows"
    }
    with_outcomes = fairbench.compare(folder, "no-change", "accuracy").set_index("method").loc["faht"]
    shutil.rmtree(folder / "outcomes")
    without = fairbench.compare(folder, "no-change", "accuracy").set_index("method").loc["faht"]
    assert (with_outcomes.p_value < 0.05, np.isnan(without.p_value)) == (True, True)
    assert (without.difference, "needs its outcomes" in without.note) == (with_outcomes.difference, True)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-300, 0.1, 1e300])
def test_the_scale_of_the_weights_changes_nothing(tmp_path, scale):
    frame, weights = people(1500).drop(columns="id"), np.random.default_rng(0).uniform(0.2, 3, 1500)
    kinds = {"none": None, "equal": np.full(1500, scale), "unequal": weights, "scaled": weights * scale}
    datasets = [{"use": as_dataset(frame, weights=kind), "label": label} for label, kind in kinds.items()]
    cross = [
        {"protocol": "prequential", "learners": ["hoeffding-tree", "faht", "online-logistic"]},
        {"learners": ["logistic", "cart", {"use": "random-forest", "n_estimators": 5}]},
    ]
    board = fairbench.run({"seeds": 1, "datasets": datasets, "cross": cross}, tmp_path, jobs=1).leaderboard
    found = board[board.metric != "runtime"].set_index("dataset")[["mean", "ci_low", "ci_high"]]
    assert found.loc["equal"].to_numpy() == pytest.approx(found.loc["none"].to_numpy())
    assert found.loc["scaled"].to_numpy() == pytest.approx(found.loc["unequal"].to_numpy(), abs=0.005)


LEARNERS = ["logistic", {"use": "random-forest", "n_estimators": 10}, {"use": "gradient-boosting", "max_iter": 20}]


def accuracies(folder, X, y, learners=LEARNERS):
    data = fairbench.Dataset(pd.DataFrame({"x": X}), y, np.arange(len(y)) % 2)
    with warnings.catch_warnings(action="ignore"):
        results = run(folder, learners, datasets=[data], metrics=["accuracy"], seeds=1)
    return results.scores.value.tolist(), results


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e-12, 0), (1e300, 0), (1, 1e12)])
def test_nor_does_the_scale_of_a_column(tmp_path, scale, shift):
    x = np.random.default_rng(0).integers(-50, 50, 600)
    assert accuracies(tmp_path, x * float(scale) + shift, x > 10)[0] == pytest.approx([1, 1, 1], abs=0.03)


@pytest.mark.slow
def test_missing_values_and_rare_levels_reach_every_learner(tmp_path):
    random, outside = np.random.default_rng(0), "sklearn.linear_model:LogisticRegression"
    is_missing = random.random(600) < 0.3
    found, results = accuracies(tmp_path / "a", np.where(is_missing, np.nan, 0), is_missing, [*LEARNERS, outside])
    assert (found, results.cells.message.notna().any()) == ([1, 1, 1, 1], False)
    level = random.integers(300, size=6000)
    found, _ = accuracies(tmp_path / "b", [f"town {n}" for n in level], level % 2, ["logistic", outside])
    assert found == [1, 1]


@pytest.mark.slow
def test_what_the_docs_warn_of_stands_under_the_table(tmp_path):
    cross = [
        {"selectors": ["osfs", {"use": "fairexp", "budget": 10}], "learners": "logistic"},
        {"mitigations": "group-threshold", "learners": "logistic"},
        {"protocol": "prequential", "learners": "faht", "metrics": ["worst_window_gap"]},
    ]
    shown = printed(fairbench.run({"seeds": 1, "datasets": [as_dataset(people())], "cross": cross}, tmp_path, jobs=1))
    assert "osfs+logistic: Fisher z sees" in shown
    assert "+logistic: fairexp is an approximation" in shown
    assert "group-threshold+logistic: decides by group" in shown
    assert "worst window gap: a 95% lower bound" in shown
