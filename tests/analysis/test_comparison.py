import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import confusion_matrix
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import fairbench
from fairbench.analysis import papers
from fairbench.analysis.across_datasets import Ranking, _wilcoxon, rankings
from fairbench.analysis.multiple_tests import holm
from fairbench.analysis.published import published
from fairbench.analysis.runs import Design, surest_gap
from fairbench.analysis.tradeoffs import tradeoffs
from fairbench.data.splits import holdout_rows
from helpers import as_dataset, people

pytestmark = pytest.mark.filterwarnings("ignore:too few runs", "ignore:not compared")


def runs(study, method, metric, dataset="large", protocol="holdout"):
    return study.scores.query(
        "dataset == @dataset and protocol == @protocol and method == @method and metric == @metric"
    ).value.to_numpy()


def standing(study, method, metric, protocol="holdout"):
    return study.leaderboard.set_index(["dataset", "protocol", "method", "metric"]).loc[
        "large", protocol, method, metric
    ]


def test_a_leaderboard_row_by_hand(study):
    values, row = runs(study, "plain", "statistical_parity"), standing(study, "plain", "statistical_parity")
    corrected = stats.t.interval(0.95, 5, values.mean(), values.std(ddof=1) * np.sqrt(1 / 6 + 270 / 630))
    assert (row.ci_low, row.ci_high) == pytest.approx(corrected)
    assert (row["mean"], row["std"], row.distance) == pytest.approx(
        (values.mean(), values.std(ddof=1), np.abs(values).mean())
    )
    assert (row.n, row.interval, row.constant) == (6, "corrected t", 0)


def test_ranks_go_by_distance_from_the_ideal(study):
    board = study.leaderboard.query("dataset == 'large' and protocol == 'holdout'").set_index(["metric", "method"])
    assert board["rank"]["accuracy", "plain"] == board["rank"]["accuracy", "drop-sensitive+plain"] == 1
    gaps = board.loc["statistical_parity"].sort_values("rank")
    assert gaps.distance[gaps.constant == 0].is_monotonic_increasing
    assert (gaps.index[-1], gaps.constant["majority"]) == ("majority", 1)
    assert board["rank"]["n_selected"].isna().all()


def test_shuffles_count_and_an_unshuffled_stream_counts_once(study):
    shuffled, ordered = (standing(study, "no-change", "accuracy", name) for name in ("prequential", "in order"))
    assert (shuffled.n, shuffled.interval) == (6, "shuffles and rows")
    assert (ordered.n, ordered.interval, np.isnan(ordered["std"])) == (1, "resampled blocks", True)
    assert ordered.ci_low < ordered["mean"] < ordered.ci_high
    with pytest.warns(UserWarning, match="too few runs"):
        table = fairbench.compare(study, "majority", "accuracy").set_index("protocol")
    assert (table.n["in order"], table.design["in order"]) == (1, "blocks of rows")


def test_over_several_runs_an_absolute_gap_of_a_fair_method_still_reaches_zero():
    random, design, reached = np.random.default_rng(0), Design("fresh data", 1 / 10), []
    totals = np.array([[120, 123], [28, 29]])
    for _ in range(500):
        granted = random.binomial(totals, [0.25, 0.7], (10, 2, 2))
        counts = fairbench.Counts(np.stack([totals - granted, granted], axis=-1), ("a", "b"), 0)
        reached.append(surest_gap(counts, (1, 0), design) == 0)
    assert 0.93 <= np.mean(reached) <= 0.99


def test_the_plain_test_equals_scipy_and_the_corrected_one_its_formula(study):
    ours, theirs = (np.abs(runs(study, method, "statistical_parity")) for method in ("cut(cut=0.5)", "plain"))
    plain, corrected = (
        fairbench.compare(study, "plain", corrected=flag)
        .set_index(["dataset", "method", "metric"])
        .loc["large", "cut(cut=0.5)", "statistical_parity"]
        for flag in (False, True)
    )
    assert plain.p_value == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    t = (ours - theirs).mean() / np.sqrt((1 / 6 + 270 / 630) * (ours - theirs).var(ddof=1))
    assert corrected.p_value == pytest.approx(2 * stats.t.sf(abs(t), 5))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_equals_statsmodels(p_values):
    adjusted = holm(np.array([np.nan, *p_values]))
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_corrected_test_keeps_its_level_where_the_plain_one_does_not():
    """Two equally good learners, each a cut-off on its own column, on ten overlapping splits of one sample."""
    random, rejected = np.random.default_rng(0), []
    design = Design.of(
        [SimpleNamespace(kind="batch", data="d", split=n, n_train=210, n_available=210, n_test=90) for n in range(10)]
    )
    for _ in range(600):
        y = random.integers(2, size=300)
        X, differences = y[:, None] + random.normal(size=(300, 2)), []
        for seed in range(10):
            train, test = holdout_rows(y, 0.3, seed)
            right = (X[test] > X[train].mean(axis=0)) == y[test, None]
            differences.append(right[:, 0].mean() - right[:, 1].mean())
        rejected.append([one.p_value(np.array(differences), None) < 0.05 for one in (design, Design("plain", 0.1))])
    corrected, plain = np.mean(rejected, axis=0)
    assert corrected <= 0.065
    assert plain > 0.25


def test_the_command_gives_verdicts_and_drops_no_failure(study, cli):
    done = cli("compare", study.folder, "--baseline", "majority", "--metric", "accuracy", "--format", "json")
    table = pd.DataFrame(json.loads(done.out))
    tested = table.dropna(subset="p_value")
    assert tested.p_adjusted.to_numpy() == pytest.approx(multipletests(tested.p_value, method="holm")[1])
    large = table.query("dataset == 'large' and protocol == 'holdout'").set_index("method")
    assert (large.verdict["plain"], large.verdict["Raises"], large.n["Raises"]) == ("better", "inconclusive", 0)
    assert large.difference["plain"] == pytest.approx(
        (runs(study, "plain", "accuracy") - runs(study, "majority", "accuracy")).mean()
    )
    assert "6 of 6 pairs left out (error)" in large.note["Raises"]
    assert "too few runs" in done.err
    assert "did you mean 'majority'" in cli("compare", study.folder, "--baseline", "majorty").err
    reverse = fairbench.compare(study, "plain", "accuracy").set_index(["dataset", "method"])
    assert reverse.verdict["large", "majority"] == "worse"


def test_wins_ties_and_losses(study):
    table = (
        papers.wins(study, "majority", "accuracy", corrected=False).query("protocol == 'holdout'").set_index("method")
    )
    pairs = [
        [runs(study, m, "accuracy", name) for m in ("cut(cut=1.5)", "majority")]
        for name in study.cells.dataset.unique()
    ]
    tests = [stats.ttest_rel(*pair) for pair in pairs]
    wins, losses = (sum(test.pvalue < 0.05 and sign * test.statistic > 0 for test in tests) for sign in (1, -1))
    assert table.loc["cut(cut=1.5)", ["wins", "ties", "losses"]].tolist() == [wins, 3 - wins - losses, losses]
    assert table.untested["Raises"] == 3
    valid = papers.wins(study, "majority", "accuracy").query("protocol == 'holdout'").set_index("method")
    assert valid.wins["cut(cut=1.5)"] < wins


@pytest.mark.parametrize(("gained", "lost"), [(523, 310), (30, 12), (3, 9), (0, 4)])
def test_mcnemar_equals_statsmodels(gained, lost):
    expected = mcnemar([[0, gained], [lost, 0]], exact=gained + lost < 25)
    assert papers.mcnemar_test(gained, lost)["p_value"] == pytest.approx(expected.pvalue)


def test_mcnemar_gives_the_faht_papers_statistic_from_its_table():
    assert papers.mcnemar_test(310, 523)["chi_squared"] == pytest.approx(53.954, abs=1e-3)


def test_mcnemar_and_correlations_from_the_rows(study):
    cells = study.cells.query("dataset == 'large' and protocol == 'holdout'").set_index(["method", "seed"]).cell
    ours, theirs = study.outcome(cells["cut(cut=0.5)", 0]), study.outcome(cells["plain", 0])
    row = papers.mcnemar(study, "plain").set_index(["dataset", "method", "seed"]).loc["large", "cut(cut=0.5)", 0]
    women = np.asarray(ours.groups == "F")
    assert (row.method_only, row.baseline_only) == (0, (theirs.y_pred > ours.y_pred)[women].sum())
    every = [study.outcome(cell) for cell in cells["plain"]]
    expected = np.mean([np.corrcoef([np.asarray(o.groups == "M"), o.y_pred, o.y_true]) for o in every], axis=0)
    found = papers.correlations(study).set_index(["dataset", "protocol", "method"]).loc["large", "holdout", "plain"]
    assert [found.group_prediction, found.group_label, found.prediction_label] == pytest.approx(
        expected[np.triu_indices(3, 1)]
    )


def test_ranks_across_datasets_equal_scipy(study):
    (ranking,) = rankings(study, "accuracy")
    board = study.leaderboard.query("protocol == 'holdout' and metric == 'accuracy'")
    table = board.pivot(index="dataset", columns="method", values="mean")
    assert ranking.friedman_p == pytest.approx(stats.friedmanchisquare(*table.to_numpy().T).pvalue)
    pair = ranking.pairs.set_index(["method", "other"]).p_value["plain", "majority"]
    assert pair == pytest.approx(stats.wilcoxon(table["plain"], table["majority"]).pvalue)
    assert ranking.mean_ranks.to_dict() == pytest.approx(table.rank(axis=1, ascending=False).mean().to_dict())
    assert ranking.critical_difference == pytest.approx(3.031 * np.sqrt(8 * 9 / 18), rel=1e-3)  # Demšar's Table 5
    assert "'Raises'" in ranking.notes[0]
    assert "Too few datasets" in ranking.notes[-1]


def test_cliques_join_neighbours_that_no_test_tells_apart():
    pairs = pd.DataFrame({"method": list("aab"), "other": list("cdd"), "p_adjusted": 0.01})
    assert Ranking("", "", 9, pd.Series(range(4), list("abcd")), 0, 0, pairs, []).cliques() == [(0, 1), (1, 2), (2, 3)]


def test_the_frontier_and_the_mixing_line(study):
    found = next(t for t in tradeoffs(study, "statistical_parity") if (t.dataset, t.protocol) == ("large", "holdout"))
    points = found.points
    for point in points.itertuples():
        rivals = points[(points.accuracy >= point.accuracy) & (points.gap <= point.gap)]
        assert point.pareto == ((rivals.accuracy == point.accuracy) & (rivals.gap == point.gap)).all()
    assert found.constant_accuracy == pytest.approx(points.accuracy["majority"])
    line = np.interp(points.gap, [0, points.gap["plain"]], [found.constant_accuracy, points.accuracy["plain"]])
    assert points.mixed.dropna().to_dict() == pytest.approx(
        pd.Series(line, points.index)[["drop-sensitive+plain", "blind"]].to_dict()
    )
    assert points.no_better_than_mixing[points.aware & (points.accuracy <= line)].all()
    assert not points.no_better_than_mixing[~points.aware].any()
    assert points.no_better_than_mixing.any()
    assert points.reads_group[["plain", "drop-sensitive+plain"]].tolist() == ["as a feature", "no"]


def test_published_values_get_a_verdict(study):
    assert published(study).verdict.tolist() == ["differs", "reproduces", "other machine"]


@pytest.fixture(scope="module")
def either_way(tmp_path_factory):
    """A fair coin, whose gap falls on both sides of zero, beside learners that favour each group."""

    class Favours:
        fairbench_input = "frame"

        def __init__(self, group):
            self.group = group

        def fit(self, X, y):
            return self

        def predict(self, X):
            return X.sex == self.group

    learners = ["toys:Coin", {"use": Favours, "label": "favours", "grid": {"group": ["F", "M"]}}]
    return fairbench.run(
        {"seeds": 30, "datasets": "toys:drawn", "learners": learners}, tmp_path_factory.mktemp("signs"), jobs=1
    )


def test_gaps_of_opposite_signs_do_not_cancel(either_way):
    gaps = either_way.scores.query("method == 'Coin' and metric == 'statistical_parity'").value
    board = either_way.leaderboard.set_index(["method", "metric"])
    assert board.distance["Coin", "statistical_parity"] == pytest.approx(gaps.abs().mean())
    assert gaps.abs().mean() > 2 * abs(gaps.mean())
    assert board.ci_low["Coin", "equalized_odds"] == 0 < board["mean"]["Coin", "equalized_odds"]
    assert (
        0.8
        < board.ci_low["favours(group=F)", "equalized_odds"]
        < board.ci_high["favours(group=F)", "equalized_odds"]
        == 1
    )


def test_a_verdict_goes_by_distance_whatever_the_sign(either_way):
    table = fairbench.compare(either_way, "Coin", "statistical_parity")
    assert (np.sign(table.difference).tolist(), table.verdict.tolist()) == ([-1, 1], ["worse", "worse"])


def test_the_groups_table_holds_each_groups_confusion_matrix(study):
    row = study.groups.query("dataset == 'large' and method == 'plain' and group == 'F'").iloc[0]
    outcome = study.outcome(row.cell)
    women = np.asarray(outcome.groups == "F")
    assert [row.tn, row.fp, row.fn, row.tp] == confusion_matrix(
        outcome.y_true[women], outcome.y_pred[women]
    ).ravel().tolist()


@given(st.lists(st.integers(-4, 4).filter(bool), min_size=2, max_size=7))
def test_wilcoxon_with_ties_equals_scipy(differences):
    assert _wilcoxon(np.array(differences, float)) == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_on_a_fixed_split_every_seed_of_a_random_method_counts(tmp_path):
    class Rarely:
        def __init__(self, random_state):
            self.random_state = random_state

        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), self.random_state == 0)

    frame = people()
    dataset = as_dataset(frame, test_rows=frame.id > 300)
    results = fairbench.run({"seeds": 4, "datasets": [dataset], "learners": [Rarely, "majority"]}, tmp_path, jobs=1)
    board = results.leaderboard.query("metric == 'accuracy'").set_index("method")
    assert board["mean"]["Rarely"] == pytest.approx(
        results.scores.query("metric == 'accuracy' and method == 'Rarely'").value.mean()
    )
    assert board[["n", "interval"]].to_numpy().tolist() == [[4, "seeds and rows"], [1, "resampled counts"]]


def test_the_gap_of_chance_does_not_depend_on_the_scale_of_the_weights(tmp_path):
    frame = people()
    datasets = [{"use": as_dataset(frame, weights=np.full(400, w)), "label": str(w)} for w in (1, 1000)]
    board = fairbench.run({"seeds": 2, "datasets": datasets, "learners": "logistic"}, tmp_path, jobs=1).leaderboard
    light, heavy = board.query("metric == 'statistical_parity'").chance_gap
    assert heavy == pytest.approx(light, rel=0.01)
    labels = frame.approved == "yes"
    light, heavy = (
        fairbench.score(labels, labels, frame.sex, sample_weight=np.full(400, w)).chance_gap for w in (1, 1000)
    )
    assert heavy.to_numpy() == pytest.approx(light.to_numpy(), nan_ok=True)
