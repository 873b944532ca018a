"""Transfer, noise, training size and equal tuning: what reaches a learner, and what is scored."""

import json

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError, Unsupported
from fairbench.api import plan
from fairbench.report.tables.leaderboards import leaderboard_tables
from helpers import outcomes

FITS, ASKED = [], []
N = 3000


def table(**options):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"row": np.arange(N), "x": random.normal(size=N), "sex": random.choice(["F", "M"], N)})
    state = np.array(["CA", "NY", "TX"])[X.row % 3]
    y = np.where(state == "TX", -X.x, X.x) * 3 + random.logistic(size=N) > 0
    return fairbench.Dataset(X, y, "sex", privileged="M", domain=state, **options)


class Spy:
    fairbench_input = "frame"

    def __init__(self, cut: float = 0.0, depth: int = 1):
        self.cut, self.depth = cut, depth

    def fit(self, X, y, sensitive_features=None):
        FITS.append(X.assign(y=y, group=sensitive_features, cut=self.cut, depth=self.depth))
        return self

    def predict(self, X, sensitive_features=None):
        ASKED.append(X.assign(group=sensitive_features))
        return X.x > self.cut

    def learn_one(self, x, y, sensitive_features=None):
        FITS.append(x | {"y": y, "group": sensitive_features})

    def predict_one(self, x):
        return int(x["x"] > 0)


def spy(dataset, protocol, learner=Spy, **suite):
    """All that was learned, and the outcomes."""
    FITS.clear(), ASKED.clear()
    found = outcomes(dataset, protocol=protocol, learners=learner, **suite)
    return (pd.DataFrame(FITS) if isinstance(FITS[0], dict) else pd.concat(FITS, ignore_index=True)), found


TUNED = {"use": Spy, "tune": {"over": {"cut": [-1.0, 0.0]}}}


def test_no_target_row_reaches_training_or_tuning():
    learned, (outcome,) = spy(table(), {"use": "transfer", "train": ["ca", "NY"], "test": "TX"}, TUNED)
    assert set(learned.row % 3) == {0, 1}
    assert max(map(len, FITS)) == 2000
    assert outcome.rows.tolist() == list(range(2, N, 3))
    assert sum((asked.row % 3 == 2).any() for asked in ASKED) == 1
    assert len(outcome.home.rows) == 600
    assert not set(outcome.home.rows) & set(pd.concat(FITS[3:]).row)


def test_people_in_the_target_are_not_learned_and_bad_domains_are_named():
    units = np.where(np.arange(N) < 300, np.arange(N) // 3, np.arange(N))
    with pytest.warns(UserWarning, match="100 training rows are left out"):
        assert spy(table(units=units), {"use": "transfer", "train": "CA", "test": "TX"})[0].row.min() == 300
    with pytest.raises(InputError, match="unknown domain 'TZ'"):
        spy(table(), {"use": "transfer", "train": "CA", "test": "TZ"})
    with pytest.raises(InputError, match="both train and test"):
        spy(table(), {"use": "transfer", "train": ["CA", "TX"], "test": "TX"})
    with pytest.raises(Unsupported, match="give it a `domain`"):
        spy(fairbench.create("german"), {"use": "transfer", "train": "CA", "test": "TX"})


@pytest.mark.slow
def test_each_target_stands_beside_the_figure_at_home(tmp_path):
    data = table()
    data.X.assign(y=data.y, state=data.domain).drop(columns="row").to_csv(tmp_path / "rows.csv", index=False)
    own = {
        "use": "file",
        "label": "own",
        "path": tmp_path / "rows.csv",
        "target": "y",
        "sensitive": "sex",
        "domain": "state",
    }
    protocol = {"use": "transfer", "train": "CA", "grid": {"test": ["NY", "TX"]}}
    suite = {"seeds": 3, "datasets": own, "protocol": protocol, "learners": "logistic"}
    results = fairbench.run(suite, tmp_path / "out", jobs=1)
    board = results.leaderboard.query("metric == 'accuracy'").set_index("protocol")
    near, far = (board.loc[f"transfer(test={state}, train=CA)"] for state in ("NY", "TX"))
    homes = [results.outcome(cell).home for cell in results.cells.cell[:3]]
    assert near.home_mean == far.home_mean == pytest.approx(np.mean([(o.y_pred == o.y_true).mean() for o in homes]))
    assert near.loss_low < 0 < near.loss_high
    assert 0.55 < far.loss_low < far.loss == pytest.approx(far.home_mean - far["mean"])
    shown = leaderboard_tables(results)["own", far.name, "sex"]
    assert shown.headings[1:4] == ["accuracy", "at home", "loss"]
    assert "same rows" in " ".join(shown.footnotes)


@pytest.mark.parametrize("protocol", ["holdout", "kfold", "prequential"])
def test_flipped_labels_reach_what_learns_and_never_the_score(protocol):
    data, learner = table(), Spy if protocol == "prequential" else TUNED
    learned, found = spy(data, {"use": protocol, "label_noise": 1.0}, learner)
    assert (learned.y != data.y[learned.row]).all()
    assert all((outcome.y_true == data.y[outcome.rows]).all() for outcome in found)
    assert [o.rows.tolist() for o in found] == [o.rows.tolist() for o in spy(data, protocol)[1]]
    learned, _ = spy(data, {"use": protocol, "label_noise": {"f": 0.3}})
    flipped = (learned.y != data.y[learned.row]).groupby(learned.sex, observed=True).mean()
    assert (flipped["M"], flipped["F"]) == (0, pytest.approx(0.3, abs=0.04))


def test_tuning_under_noise_chooses_by_the_noisy_labels():
    learner = {"use": Spy, "tune": {"over": {"cut": [0.0, 9.0]}}}
    chosen = [spy(table(), {"use": "holdout", "label_noise": p}, learner)[1][0].method_facts.tuned for p in (0, 1)]
    assert chosen == [{"cut": 0}, {"cut": 9}]


@pytest.mark.parametrize("protocol", ["holdout", "prequential"])
def test_wrong_groups_are_seen_in_the_feature_too_and_the_true_ones_are_scored(protocol):
    data = table()
    learned, (outcome,) = spy(data, {"use": protocol, "group_noise": 0.4})
    for seen in (learned, *ASKED):
        assert ((seen.sex == "M") == seen.group).all()
        assert (seen.sex != data.X.sex.to_numpy()[seen.row]).mean() == pytest.approx(0.2, abs=0.04)
    assert list(outcome.groups) == data.X.sex[outcome.rows].tolist()


def test_group_noise_reaches_a_dataset_held_in_blocks():
    data = table()
    blocks = fairbench.RowBlocks(data.columns, lambda: [data.X[:1000], data.X[1000:]], "two")
    in_blocks = fairbench.Dataset(blocks, data.y, data.X.sex, privileged="M")
    protocol = {"use": "prequential", "group_noise": 0.4, "shuffle": False}
    pd.testing.assert_frame_equal(spy(in_blocks, protocol)[0], spy(data, protocol)[0])


def test_every_method_of_a_run_gets_the_same_noise_and_each_seed_its_own():
    spy(table(), {"use": "holdout", "label_noise": 0.2, "group_noise": 0.2}, [Spy, {"use": Spy, "depth": 2}], seeds=2)
    first, other_seed, same_seed, _ = (fit.drop(columns="depth") for fit in FITS)
    pd.testing.assert_frame_equal(first, same_seed)
    both = first.merge(other_seed, on="row")
    assert (both.y_x != both.y_y).mean() == pytest.approx(0.32, abs=0.05)


def test_train_size_changes_no_test_row_and_takes_no_later_row():
    learned, found = spy(table(), {"use": "holdout", "grid": {"train_size": [100, 0.5, 1.0]}})
    assert list(map(len, FITS)) == [100, 1050, 2100]
    assert set(FITS[0].row) < set(FITS[1].row)
    assert len({tuple(outcome.rows) for outcome in found}) == 1
    learned, (outcome,) = spy(table(ordered=True), {"use": "holdout", "by": "time", "train_size": 500}, TUNED)
    assert FITS[-1].row.is_monotonic_increasing
    assert learned.row.max() < outcome.rows.min()
    with pytest.raises(Unsupported, match="only 2,100 training rows"):
        spy(table(), {"use": "holdout", "train_size": 5000})


def test_noise_is_always_in_the_protocols_label():
    (cell,) = plan(
        {"seeds": 1, "datasets": "german", "learners": "cart", "protocol": {"use": "holdout", "label_noise": 0.1}}
    ).cells
    assert cell.protocol_label == "holdout(label_noise=0.1)"


def test_grids_over_two_kinds_of_noise_share_their_cell_without_any():
    grids = [{"use": "holdout", "grid": grid} for grid in ({"label_noise": [0, 0.1]}, {"group_noise": [0.0, 0.2]})]
    cells = plan({"seeds": 1, "datasets": "german", "learners": "cart", "protocol": ["holdout", *grids]}).cells
    labels = [cell.protocol_label for cell in cells]
    assert labels == ["holdout", "holdout(label_noise=0.1)", "holdout(group_noise=0.2)"]


def test_trials_draw_a_seeded_budget_from_lists_and_ranges():
    over = {"cut": {"low": 0.001, "high": 1, "log": True}, "depth": {"low": 1, "high": 3}}
    drawn = []
    for seeds in ([0], [0], [1]):
        _, (outcome,) = spy(table(), "holdout", {"use": Spy, "tune": {"over": over, "trials": 60}}, seeds=seeds)
        drawn.append(pd.DataFrame([trial.setting for trial in outcome.method_facts.trials]))
    assert drawn[0].equals(drawn[1])
    assert not drawn[0].equals(drawn[2])
    assert (len(drawn[0].drop_duplicates()), set(drawn[0].depth)) == (60, {1, 2, 3})
    assert np.log10(drawn[0].cut).quantile([0, 0.5, 1]).tolist() == pytest.approx([-3, -1.5, 0], abs=0.4)
    for trials, tried in ((3, 3), (9, 4)):
        learner = {"use": Spy, "tune": {"over": {"cut": [0.0, 1.0], "depth": [1, 2]}, "trials": trials}}
        assert len({str(t.setting) for t in spy(table(), "holdout", learner)[1][0].method_facts.trials}) == tried


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ({"over": {"cut": {"low": 0, "high": 1}}}, "needs `trials`"),
        ({"over": {"cut": {"low": 0, "high": 1, "log": True}}, "trials": 2}, "above 0"),
        ({"over": {"depth": {"low": 0.5, "high": 3}}, "trials": 2}, "depth should be a valid integer"),
        ({"over": {"cut": [0.0]}, "max_gap": 0.1, "accuracy_tolerance": 0.1}, "not both"),
    ],
)
def test_bad_tuning_is_refused_before_any_run(tune, message):
    with pytest.raises(InputError, match=message):
        plan({"datasets": "german", "learners": {"use": Spy, "tune": tune}})


@pytest.mark.slow
def test_max_gap_takes_the_most_accurate_within_it_and_the_budget_is_shown(tmp_path, cli):
    accuracy, gap = [0.9, 0.85, 0.8, 0.7], [0.2, 0.05, 0.01, np.nan]
    assert [fairbench.choose_setting(accuracy, gap, max_gap=limit) for limit in (0.3, 0.05, 0.001)] == [0, 1, 2]
    tune = {"over": {"C": {"low": 1e-3, "high": 1.0, "log": True}}, "trials": 4, "max_gap": 0.1}
    learners = [{"use": "logistic", "tune": tune}, {"use": "cart", "tune": {"over": {"max_depth": [1, 2]}}}]
    results = fairbench.run({"seeds": 1, "datasets": "german", "learners": learners}, tmp_path, jobs=1)
    trials = json.loads(results.cells.details[0])["trials"]
    best = max((trial for trial in trials if abs(trial["value"]) <= 0.1), key=lambda trial: trial["accuracy"])
    assert (json.loads(results.cells.tuned[0]), results.cells.trials.tolist()) == (best["setting"], [4, 2])
    printed = cli("show", tmp_path).out
    assert f"C={best['setting']['C']}" in printed
    assert "budgets differ" in printed


def test_fetch_goes_on_past_a_dataset_that_cannot_be_had(tmp_path, cli):
    (tmp_path / "suite.toml").write_text('datasets = ["toys:unavailable", "german"]\nlearners = "majority"')
    done = cli("fetch", tmp_path / "suite.toml")
    assert (done.status, done.out.splitlines()[1]) == (1, "german: ready")
    assert "unavailable: cannot be had" in done.out
    assert "[2/2] german" in done.err
