"""With several groups beside the privileged one, a gap hides none that is large enough to judge."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError
from fairbench.analysis.runs import share_of_spread
from fairbench.metrics.declaration import Declaration
from fairbench.scoring.chance import chance_gap
from helpers import as_dataset, outcomes, people

GAP = "statistical_parity"


def granted(**rows_and_rate):
    groups = [group for group, (rows, _) in rows_and_rate.items() for _ in range(rows)]
    y_pred = [int(row < rows * rate) for rows, rate in rows_and_rate.values() for row in range(rows)]
    return np.arange(len(groups)) % 2, y_pred, groups


def score(*columns, **options):
    return fairbench.score(*columns, privileged="W", **options).set_index("metric")


def test_opposite_gaps_do_not_cancel_and_the_group_is_named():
    columns = granted(W=(500, 0.5), A=(500, 0.8), B=(500, 0.2))
    each, pooled = score(*columns), score(*columns, others="pooled")
    assert (each.value[GAP], each.value["disparate_impact"], each.gap_to[GAP]) == (pytest.approx(0.3), 0.4, "B")
    assert each.ci_low[GAP] > 0.2
    assert (pooled.value[GAP], pooled.gap_to.isna().all()) == (0, True)


def test_the_worst_window_of_a_stream_hides_no_group_either():
    y, y_pred, groups = map(np.array, granted(W=(2000, 0.5), A=(2000, 0.8), B=(2000, 0.2)))
    order, worst = np.random.default_rng(0).permutation(6000), fairbench.create("worst_window_gap")
    stream = fairbench.Outcome(y[order], y_pred[order], {"g": pd.Categorical(groups[order])}, {"g": "W"}, window=1000)
    assert (0.2 < worst(stream) < 0.3, worst(replace(stream, others="pooled"))) == (True, 0)


def test_a_small_group_does_not_set_the_figure_but_counts_among_the_rest():
    assert score(*granted(W=(500, 0.5), A=(500, 0.5), B=(99, 0))).gap_to[GAP] == "the rest"
    assert score(*granted(W=(500, 0.5), A=(500, 0.5), B=(100, 0))).value[GAP] == 0.5


@pytest.mark.parametrize("seed", range(4))
def test_each_gap_is_the_widest_of_those_from_the_rows_of_two_groups(seed):
    random = np.random.default_rng(seed)
    groups = random.choice(list("WABC"), 1200, p=[0.4, 0.3, 0.26, 0.04])
    y, weights = random.integers(2, size=1200), random.uniform(0.5, 2, 1200)
    scores = (
        y * random.random(4)[pd.factorize(groups)[0]]
        + random.normal(size=1200)
        + random.random(4)[pd.factorize(groups)[0]]
    )
    names = [
        GAP,
        "equal_opportunity",
        "equalized_odds",
        "average_odds",
        "predictive_parity",
        "disparate_impact",
        "auc_gap",
    ]

    def on(rows, others):
        options = {"y_score": scores[rows], "sample_weight": weights[rows], "metrics": names, "others": others}
        return score(y[rows], scores[rows] > 0.8, groups[rows], **options)

    found = on(slice(None), "each")
    parts = [on(slice(None), "pooled"), *(on(np.isin(groups, ["W", other]), "pooled") for other in "AB")]
    for name in names:
        distance = Declaration.of(fairbench.create(name)).distance
        assert found.value[name] == pytest.approx(max((part.value[name] for part in parts), key=distance))
        assert found.ci_low[name] < found.value[name] < found.ci_high[name]


@pytest.mark.slow
def test_the_widest_of_several_gaps_by_chance_is_not_taken_for_a_real_one():
    random, groups, alarms = np.random.default_rng(0), np.repeat(list("WABCDE"), 150), []
    for _ in range(200):
        row = score(np.arange(900) % 2, random.integers(2, size=900), groups, metrics=[GAP]).loc[GAP]
        alarms.append((not row.ci_low <= 0 <= row.ci_high, abs(row.value) > row.chance_gap))
    assert (np.mean(alarms, axis=0) <= 0.08).all()
    assert np.mean(alarms, axis=0)[1] >= 0.01


@fairbench.count_metric(ideal=0.0, gap="signed")
def scaled_gap(counts, scale: float = 1.0):
    hits, rows = counts.sides().trials()
    return scale * (hits[..., 0] / rows[..., 0] - hits[..., 1] / rows[..., 1])


class ByJob:
    fairbench_input = "frame"

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X.id % 10 < X.job.map({"cook": 5, "clerk": 8, "nurse": 2}).astype(int)).to_numpy(int)


def test_folds_tuning_and_the_figure_at_home_compare_the_same_groups_as_the_whole_test():
    frame = people(1350)  # 450 rows for each job, and so under 100 in a fold
    options = {"favorable": "yes", "privileged": "cook", "domain": frame.id // 10 % 2}
    data, gap = (
        fairbench.Dataset(frame.drop(columns="approved"), frame.approved, "job", **options),
        fairbench.create(GAP),
    )
    assert min(abs(gap(fold)) for fold in outcomes(data, protocol="kfold", learners=[ByJob])) > 0.2
    (away,) = outcomes(data, protocol={"use": "transfer", "train": 0, "test": 1}, learners=[ByJob])
    assert abs(gap(away.home)) > 0.2
    (tuned,) = outcomes(
        data, learners={"use": ByJob, "tune": {"over": {"setting": [0]}, "metric": GAP, "validation_size": 0.2}}
    )
    assert abs(tuned.method_facts.trials[0].value) > 0.2


@pytest.mark.slow
def test_a_suite_takes_the_option_for_anyones_metric_and_its_tables_say_which_gap_they_show(tmp_path, cli):
    frame = people(3000)
    data = fairbench.Dataset(frame.drop(columns="approved"), frame.approved, "job", favorable="yes", privileged="cook")
    metrics = ["accuracy", GAP, "disparate_impact", {"use": scaled_gap, "scale": 0.5, "label": "half"}]
    runs = {}
    for others in ("each", "pooled"):
        datasets = {"use": data, "label": "d", "options": {"others": others}}
        suite = {"datasets": datasets, "learners": [ByJob, "majority"], "metrics": metrics, "seeds": 4}
        runs[others] = fairbench.run(suite, tmp_path / others, jobs=1)
    each, pooled = (run.leaderboard.query("method == 'ByJob'").set_index("metric") for run in runs.values())
    assert 0.15 < each.distance_low[GAP] < 0.3 < each.distance_high[GAP]
    assert (pooled.distance[GAP] < 0.06, each.distance["half"]) == (True, pytest.approx(each.distance[GAP] / 2))
    assert {each.gap_to[GAP], "other"} <= set(cli("show", tmp_path / "each").out.split())
    assert "whichever is farthest" in " ".join(fairbench.table(runs["each"]).split())
    assert "farthest" not in fairbench.table(runs["pooled"])
    with pytest.raises(InputError, match="`others` option"):
        fairbench.merge(tmp_path / "each", tmp_path / "pooled", out=tmp_path / "both")
    both = cli(
        "compare", tmp_path / "each", "--baseline=majority", "--metric=accuracy", f"--metric={GAP}", "--format=csv"
    )
    assert (",accuracy," in both.out, f",{GAP}," in both.out, "disparate" in both.out) == (True, True, False)
    assert cli("compare", tmp_path / "each", "--analysis=tradeoffs", "--metric=disparate_impact").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "seeds"), [("holdout", 10), ({"use": "kfold", "folds": 10}, 1), ("prequential", 3)]
)
def test_the_gap_by_chance_is_that_of_the_mean_that_is_shown(tmp_path, protocol, seeds):
    data = as_dataset(people(1000))
    suite = {"datasets": data, "protocol": protocol, "learners": "majority", "metrics": GAP, "seeds": seeds}
    results = fairbench.run(suite, tmp_path, jobs=1)
    tested, is_male = (
        [results.outcome(cell).rows for cell in results.cells.cell],
        data.sensitive_features.to_numpy() == 1,
    )
    coins = np.random.default_rng(1).integers(2, size=(2000, 1000))
    gaps = [coins[:, rows[is_male[rows]]].mean(axis=1) - coins[:, rows[~is_male[rows]]].mean(axis=1) for rows in tested]
    counts = fairbench.Counts(np.full((2, 2, 2), len(tested[0]) / 8), ("M", "F"), 0)
    limit = chance_gap(counts, Declaration(gap="signed"), share_of_spread(list(results.cells.itertuples())))
    assert 0.97 < limit / np.quantile(np.abs(gaps).mean(axis=0), 0.95) < 1.15


def test_two_sensitive_columns_of_one_name_are_refused():
    groups = pd.DataFrame([["F", "A"], ["M", "B"]], columns=["group", "group"])
    for make in (
        lambda: fairbench.score([0, 1], [0, 1], groups),
        lambda: fairbench.Dataset([[1], [2]], [0, 1], groups),
    ):
        with pytest.raises(InputError, match="more than one sensitive column is named 'group'"):
            make()


@pytest.mark.parametrize("scale", [1, 850])
def test_a_risk_score_is_refused_until_it_is_called_one(scale):
    random = np.random.default_rng(0)
    risk = random.beta(2, 3, 1000)
    columns = (random.random(1000) > risk, risk < 0.5, random.choice(["W", "B"], 1000))
    with pytest.raises(InputError, match="score_for"):
        score(*columns, y_score=scale * risk)
    turned, right = score(*columns, y_score=scale * risk, score_for="unfavorable"), score(*columns, y_score=1 - risk)
    assert turned.value["roc_auc"] == pytest.approx(right.value["roc_auc"])
    assert score(*columns, y_score=risk, score_for="favorable").value["roc_auc"] < 0.3
