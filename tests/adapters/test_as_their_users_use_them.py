"""Early stopping, class weights, resamplers, misspelt parameters and refitted models, in other people's libraries."""

import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from river import base
from sklearn.linear_model import LogisticRegression

import fairbench
from fairbench import InputError, Unsupported
from helpers import as_dataset, outcomes, people, scikit_learn_is_before, write_suite

pytestmark = pytest.mark.filterwarnings("ignore")
LIGHTGBM, XGBOOST, CATBOOST = "lightgbm:LGBMClassifier", "xgboost:XGBClassifier", "catboost:CatBoostClassifier"
BOOSTERS = [LIGHTGBM, XGBOOST, *([CATBOOST] if find_spec("catboost") else [])]
LOGISTIC = {"use": "sklearn.linear_model:LogisticRegression"}


def loans(**options):
    return as_dataset(people(900).drop(columns="id"), **options)


@pytest.mark.parametrize("mitigation", ["none", "reweighing"])
@pytest.mark.parametrize("library", BOOSTERS)
def test_a_booster_that_stops_early_gets_rows_to_stop_on(library, mitigation):
    full = {"use": library, "n_estimators": 150, "learning_rate": 0.5, "label": "full"}
    learners = [full, full | {"early_stopping_rounds": 3, "label": "halting"}]
    whole, halted = outcomes(loans(ordered=True), mitigations=mitigation, learners=learners)
    assert halted.model_size < whole.model_size / 3


def test_a_pipeline_cannot_stop_early_and_says_so():
    steps = [
        ["scale", {"use": "sklearn.preprocessing:StandardScaler"}],
        ["last", {"use": XGBOOST, "early_stopping_rounds": 3}],
    ]
    with pytest.raises(Unsupported, match="a Pipeline cannot give it rows to stop on"):
        outcomes(loans(), learners={"use": "sklearn.pipeline:Pipeline", "steps": steps})


@pytest.mark.parametrize("library", [*BOOSTERS, "sklearn.ensemble:HistGradientBoostingClassifier", "gradient-boosting"])
def test_trees_get_native_categories_and_missing_values(library):
    random = np.random.default_rng(0)
    town, is_blank = random.integers(150, size=6000), random.random(6000) < 0.2
    X = pd.DataFrame({"town": [f"t{n}" for n in town], "debt": np.where(is_blank, np.nan, 1), "sex": town // 2 % 2})
    X.loc[::50, "town"] = None
    X.loc[1::400, "town"] = [f"hamlet {n}" for n in range(15)]
    rounds = {"max_iter" if "oosting" in library else "n_estimators": 40}
    (run,) = outcomes(fairbench.Dataset(X, (town % 2 == 1) | is_blank, "sex"), learners={"use": library, **rounds})
    assert (run.y_pred == run.y_true).mean() > 0.95


def test_a_selector_that_reads_a_boosters_importances_gets_one_for_each_of_its_columns():
    selector = {"use": "sklearn.feature_selection:SelectFromModel", "estimator": {"use": LIGHTGBM, "n_estimators": 5}}
    assert "income" in outcomes(loans(), selectors=selector, learners="logistic")[0].selected


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"use": LIGHTGBM, "num_leafs": 4}, "unknown parameter 'num_leafs'; did you mean 'num_leaves'"),
        ({"use": LIGHTGBM, "tune": {"over": {"num_leafs": [2, 4]}}}, "num_leafs"),
        ({"use": LIGHTGBM, "subsample": 0.5}, "subsample_freq"),
        ({"use": LIGHTGBM, "eta": 0.5}, "eta, which is another name for learning_rate"),
        ({"use": LIGHTGBM, "min_child_samples": 3, "min_data_in_leaf": 9}, "ignore min_child_samples"),
        ({"use": LIGHTGBM, "drop_rate": 0.5}, "dart"),
        ({"use": XGBOOST, "eta": 0.5, "learning_rate": 0.1}, "one parameter"),
        ({"use": XGBOOST, "booster": "gblinear", "max_depth": 2}, "ignore max_depth"),
        ({"use": XGBOOST, "max_dept": 2}, "unknown parameter 'max_dept'; did you mean 'max_depth'"),
        (
            {"use": "sklearn.model_selection:GridSearchCV", "estimator": {"use": XGBOOST}, "param_grid": {"etta": [1]}},
            "etta",
        ),
    ],
)
def test_a_parameter_that_its_library_would_ignore_is_refused(entry, message):
    with pytest.raises(ValueError, match=message):
        outcomes(loans(), learners=entry)


def test_a_librarys_aliases_are_not_refused():
    aliases = [
        {"use": LIGHTGBM, "min_data_in_leaf": 5, "max_bin": 31, "extra_trees": True},
        {"use": XGBOOST, "eta": 0.5},
    ]
    assert len(outcomes(loans(), learners=aliases)) == 2


def with_labels(written, favorable):
    frame = people(900).drop(columns="id")
    frame["approved"] = frame.approved.map(dict(zip(["no", "yes"], written, strict=True)))
    return fairbench.from_frame(frame, target="approved", favorable=favorable, sensitive="sex", privileged="M")


@pytest.mark.parametrize(
    "entry",
    [
        LOGISTIC | {"class_weight": {"0": 1, "1": 8}},
        {"use": LogisticRegression(class_weight={0: 1, 1: 8})},
        {"use": XGBOOST, "scale_pos_weight": 8},
        {
            "use": "sklearn.model_selection:GridSearchCV",
            "estimator": LOGISTIC,
            "param_grid": {"class_weight": [{"1": 8}]},
        },
        {"use": "sklearn.naive_bayes:GaussianNB", "priors": [0.1, 0.9]},
        {"use": "sklearn.naive_bayes:GaussianNB", "priors": np.array([0.9, 0.1])},
    ],
)
def test_weights_that_go_by_labels_are_refused_where_the_file_has_the_labels_the_other_way(entry):
    for written, favorable in (((1, 0), 0), ((1, 2), 2)):
        with pytest.raises(InputError, match="favorable = 1, unfavorable = 8"):
            outcomes(with_labels(written, favorable), learners=entry)
    assert outcomes(with_labels((0, 1), 1), learners=entry)


def test_weights_can_name_the_favourable_class():
    named = {"favorable": 8, "unfavorable": 1}
    for use, name, by_hand in ((LOGISTIC["use"], "class_weight", {0: 1, 1: 8}), (XGBOOST, "scale_pos_weight", 8)):
        (ours,) = outcomes(with_labels((1, 0), 0), learners={"use": use, name: named})
        (theirs,) = outcomes(with_labels((0, 1), 1), learners={"use": use, name: by_hand})
        assert ours.y_score == pytest.approx(theirs.y_score)


@pytest.mark.parametrize("sampler", ["imblearn.under_sampling:RandomUnderSampler", "imblearn.over_sampling:SMOTE"])
def test_a_resampler_runs_alone_and_is_skipped_where_it_would_part_rows_from_their_weights(sampler):
    pytest.importorskip("imblearn", exc_type=ImportError)
    pipeline = {"use": "imblearn.pipeline:Pipeline", "steps": [["sample", {"use": sampler}], ["model", LOGISTIC]]}
    (run,) = outcomes(loans(), learners=pipeline)
    assert (run.y_pred == run.y_true).mean() > 0.6
    with pytest.raises(Unsupported, match="resamples the rows, and would part them from their sample weights"):
        outcomes(loans(), mitigations="reweighing", learners=pipeline)


@pytest.mark.parametrize("selector", ["imblearn.over_sampling:SMOTE", "fairlearn.preprocessing:CorrelationRemover"])
def test_a_selector_that_would_do_nothing_is_skipped(selector):
    pytest.importorskip(selector.partition(":")[0], exc_type=ImportError)
    with pytest.raises(Unsupported, match=r"selects no columns|removes nothing"):
        outcomes(loans(), selectors=selector, learners="logistic")


@pytest.mark.skipif(CATBOOST not in BOOSTERS, reason="CatBoost is not installed")
def test_catboost_does_not_learn_a_rows_label_from_its_copy():
    learner, repair = {"use": CATBOOST, "iterations": 60}, {"use": "capuchin", "admissible": ["income", "job"]}
    learners = [learner, learner | {"options": {"input": "numbers"}, "label": "one-hot"}]
    native, one_hot = outcomes(loans(), mitigations=repair, learners=learners)
    assert np.corrcoef(native.y_score, one_hot.y_score)[0, 1] > 0.95


@pytest.mark.skipif(scikit_learn_is_before("1.7"), reason="its searches score with weights from 1.7")
def test_a_search_around_a_booster_scores_with_the_weights(recwarn):
    search = {
        "use": "sklearn.model_selection:GridSearchCV",
        "estimator": {"use": XGBOOST},
        "param_grid": {"n_estimators": [2]},
    }
    outcomes(loans(weights=np.arange(900) + 1), learners=search)
    assert not [warning for warning in recwarn if "sample_weight" in str(warning.message)]


@pytest.mark.slow
def test_a_refitted_model_reads_its_own_file_as_the_run_did(tmp_path):
    frame = people(600).drop(columns="id")
    frame = frame.assign(sex=1 * (frame.sex == "F"), job=frame.job.replace("nurse", "None"))
    frame.loc[::5, "income"] = -999
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    data = {"use": "file", "path": path, "target": "approved", "favorable": "yes", "missing": -999}
    data |= {"sensitive": "sex", "privileged": 0}
    results = fairbench.run(
        {"seeds": 1, "datasets": data, "mitigations": "group-threshold", "learners": "logistic"},
        tmp_path / "out",
        jobs=1,
    )
    fit = fairbench.refit(results, results.cells.cell[0])
    raw, codes = pd.read_csv(path).iloc[fit.outcome.rows], fit.outcome.dataset.group_codes[fit.outcome.rows]
    for groups in (None, raw.sex, raw.sex.astype(str), codes):
        assert fit.model.predict(raw, groups).tolist() == fit.outcome.y_pred.tolist()
    with pytest.raises(InputError, match="give the names, as text"):
        fit.model.predict(raw, np.zeros(len(raw), int))


def test_advice_on_aif360_names_only_what_runs():
    with pytest.raises(Unsupported, match=r"only those in aif360\.sklearn can run"):
        outcomes(loans(), learners="aif360.algorithms.inprocessing:PrejudiceRemover")
    inner = {"use": "aif360.sklearn.postprocessing:CalibratedEqualizedOdds", "prot_attr": "sex"}
    meta = {"use": "aif360.sklearn.postprocessing:PostProcessingMeta", "estimator": LOGISTIC, "postprocessor": inner}
    for entry in (meta, inner) if not scikit_learn_is_before("1.7") else ():
        with pytest.raises(Unsupported, match="the mitigation group-threshold"):
            outcomes(loans(), learners=entry)


class Fussy(LogisticRegression):
    def fit(self, X, y):
        if self.C > 1:
            raise ZeroDivisionError("too strong")
        return super().fit(X, y)


def test_tuning_records_a_setting_that_fails_and_chooses_among_the_others():
    with pytest.warns(UserWarning, match=r"passed over 1 of 2 settings.*too strong"):
        (run,) = outcomes(loans(), learners={"use": Fussy, "tune": {"over": {"C": [5.0, 0.5]}}})
    assert run.method_facts.tuned == {"C": 0.5}
    assert [trial.failure for trial in run.method_facts.trials] == ["ZeroDivisionError", None]
    with pytest.raises(ZeroDivisionError):
        outcomes(loans(), learners={"use": Fussy, "tune": {"over": {"C": [5.0, 6.0]}}})


class ReadsJobs(base.Classifier):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x["job"] == "nurse"


def test_a_subclass_of_rivers_interface_gets_raw_rows():
    (run,) = outcomes(data := loans(), protocol="prequential", learners=[ReadsJobs])
    assert run.y_pred.tolist() == (data.X.job == "nurse")[run.rows].tolist()


OWN = """
from sklearn.linear_model import LogisticRegression

class Own(LogisticRegression):
    pass
"""
SUITE = """
seeds = 1
metrics = ["accuracy"]
mitigations = ["none", "group-threshold"]
learners = ["own_model:Own", { use = "lightgbm:LGBMClassifier", n_estimators = 10 }]
datasets = [{ use = "file", path = "rows.csv", target = "approved", favorable = "yes", sensitive = "sex", privileged = "M", categorical = "zip", drop = "id" }]
"""  # noqa: E501
IN_ANOTHER_PROCESS = """
import pickle, pandas
print([pickle.load(open(f"{n}.pickle", "rb")).predict(pandas.read_csv("study/rows.csv")).tolist() for n in range(4)])
"""


@pytest.mark.slow
def test_a_refitted_model_pickles_and_predicts_on_new_raw_rows(tmp_path):
    suite = write_suite(tmp_path / "study", SUITE)
    (suite.parent / "own_model.py").write_text(OWN)
    frame = people().assign(zip=np.random.default_rng(0).choice(["06", "36", "?"], 400))
    frame.to_csv(suite.parent / "rows.csv", index=False)
    results, expected = fairbench.run(suite, tmp_path / "out", jobs=1), []
    for number, cell in enumerate(results.cells.cell):
        fit = fairbench.refit(results, cell)
        (tmp_path / f"{number}.pickle").write_bytes(pickle.dumps(fit.model))
        expected.append(fit.model.predict(frame).tolist())
        assert fit.model.predict(frame.iloc[fit.outcome.rows]).tolist() == results.outcome(cell).y_pred.tolist()
        assert len(fit.model.predict(frame[:2].assign(job=["pilot", None], zip=6, income=None))) == 2
    done = subprocess.run([sys.executable, "-c", IN_ANOTHER_PROCESS], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == str(expected), done.stderr
    everything = fairbench.refit(results, cell, rows="all")
    assert (sorted(everything.train_rows), len(everything.outcome.rows)) == (list(range(400)), 0)
    assert everything.model.predict(frame).tolist() != expected[-1]
    with pytest.raises(InputError, match="lack the columns 'job'"):
        everything.model.predict(frame.drop(columns="job"))


@pytest.mark.slow
def test_a_cell_of_the_benchmark_can_be_refitted(tmp_path, publishers_files):
    suite = {"benchmark": "standard-1/batch", "datasets": "student-dropout", "learners": "logistic"}
    results = fairbench.run(suite, tmp_path, jobs=1)
    cell = results.cells.cell.iloc[-1]
    assert fairbench.refit(results, cell).outcome.y_pred.tolist() == results.outcome(cell).y_pred.tolist()


def test_a_run_in_which_nothing_could_run_exits_with_a_failure(tmp_path, cli):
    suite = write_suite(tmp_path, 'seeds = 1\ndatasets = "german"\nprotocol = "prequential"\nlearners = "logistic"')
    done = cli("run", suite, "--out", tmp_path / "out", "--jobs=1")
    assert (done.status, " ".join((done.out + done.err).split()).count("would look ahead")) == (1, 1)
