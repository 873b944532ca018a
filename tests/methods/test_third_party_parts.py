"""Parts as people write them who have read only the contract."""

import numpy as np
import pandas as pd
import pytest
from river import linear_model, preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fairbench
import toys
from fairbench import InputError, Unsupported
from fairbench.kit.estimators import logistic_regression
from helpers import as_dataset, outcomes, people

DATA = as_dataset(people(600).drop(columns="id"))


class PassesOn:
    def __init__(self, estimator, as_array=False):
        self.estimator, self.convert = estimator, np.asarray if as_array else pd.DataFrame

    def fit(self, X, y):
        assert all(kind.kind == "f" for kind in X.dtypes)
        self.estimator.fit(self.convert(X), y)
        return self

    def predict(self, X):
        return self.estimator.predict(self.convert(X))


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("learner", ["logistic", "cart", {"use": "fair-cart", "max_depth": 3, "penalty": 0.1}], ids=str)
def test_a_mitigation_that_does_nothing_changes_nothing(learner, as_array):
    german = fairbench.create("german")
    alone, wrapped = outcomes(german, mitigations=["none", {"use": PassesOn, "as_array": as_array}], learners=learner)
    assert (alone.y_pred != wrapped.y_pred).sum() <= 1  # a value on a threshold may be rounded across it


def test_groups_are_never_guessed_for_rows_that_a_mitigation_has_reordered():
    class Reverses(PassesOn):
        def fit(self, X, y):
            return super().fit(X[::-1].reset_index(drop=True), y[::-1])

    with pytest.raises(Unsupported, match="its wrapper did not pass them on"):
        outcomes(DATA, mitigations=[Reverses], learners="fair-cart")


@pytest.mark.parametrize(
    "wrapper",
    [
        "sklearn.ensemble:BaggingClassifier",
        "sklearn.calibration:CalibratedClassifierCV",
        "fairlearn.postprocessing:ThresholdOptimizer",
    ],
)
def test_other_libraries_wrappers_work_around_a_learner_that_needs_the_groups(wrapper):
    (run,) = outcomes(DATA, mitigations=wrapper, learners={"use": "fair-cart", "max_depth": 3, "penalty": 1.0})
    assert (run.y_pred == run.y_true).mean() > max(run.y_true.mean(), 1 - run.y_true.mean())


def test_a_selector_that_changes_values_is_applied():
    (run,) = outcomes(DATA, selectors="sklearn.preprocessing:Binarizer", learners="logistic")
    assert len(set(run.y_score.round(9))) <= 2 * 3 * 2  # income's two halves, by job, by sex
    assert run.selected == ("income", "job", "sex")


class Derives:
    def __init__(self, C=1.0, random_state=None):
        self.C, self.random_state = C, random_state
        self.model = logistic_regression(C=C).set_params(warm_start=True)
        self.noise = np.random.default_rng(random_state)

    def fit(self, X, y):
        assert not hasattr(self.model, "coef_")
        self.model.fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X) ^ (self.noise.random(len(X)) < 0.1)


def test_a_live_object_is_built_again_from_its_arguments():
    grid, used = {"grid": {"C": np.array([1e-6, 1])}}, Derives().fit([[0], [1]], [0, 1])
    live, built = (outcomes(DATA, learners={"use": use, **grid}, seeds=range(1)) for use in (used, Derives))
    assert [run.y_pred.tolist() for run in live] == [run.y_pred.tolist() for run in built]
    assert (live[0].y_pred != live[1].y_pred).any()


def test_a_live_object_that_cannot_be_built_again_is_refused():
    class Rescales(Derives):
        def __init__(self, C):
            super().__init__(C / 10)

    with pytest.raises(InputError, match="give its class"):
        outcomes(DATA, learners=[Rescales(1)])


def test_labels_can_be_summed_without_overflow():
    (run,) = outcomes(fairbench.create("german"), learners="majority")
    assert (sum(run.y_pred), run.y_pred @ run.y_true, sum(run.dataset.y)) == (300, 210, 700)


def test_pandas_answers_are_read_by_their_labels():
    class Sorts:
        fairbench_input = "frame"

        def fit(self, X, y):
            return self

        def predict(self, X):
            return X.sort_values("income").income > 0

        def predict_proba(self, X):
            return pd.DataFrame({1: self.predict(X), 0: ~self.predict(X)})

    (run,) = outcomes(DATA, learners=[Sorts])
    assert run.y_pred.tolist() == run.y_score.tolist() == (DATA.X.income[run.rows] > 0).tolist()


@pytest.mark.parametrize("answer", [0.3, {"0": 0.7, "1": 0.3}])
def test_a_probability_in_the_wrong_shape_is_an_error(answer):
    learner = type("Odd", (toys.CountsRows,), {"predict_proba_one": lambda self, x: answer})
    with pytest.raises(ValueError, match="predict_proba_one should give"):
        outcomes(DATA, protocol="prequential", learners=[learner])


def test_a_pipeline_that_encodes_for_itself_gets_the_categories():
    encoder = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include="category")))
    (run,) = outcomes(DATA, learners=[make_pipeline(encoder, LogisticRegression())])
    assert len(set(run.y_score.round(9))) == 3 * 2


def test_rivers_usual_pipeline_runs_on_categories():
    pipeline = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    (run,) = outcomes(DATA, protocol="prequential", learners=[pipeline])
    assert (run.y_pred == run.y_true).mean() > 0.6


@pytest.mark.slow
def test_what_toml_cannot_say_directly():
    weighted = {"use": "sklearn.linear_model:LogisticRegression", "class_weight": {"0": 1000, "1": 1}}
    assert not outcomes(DATA, learners=weighted)[0].y_pred.any()
    ensembles = [{"use": "window-ensemble", "window": 50, "estimator": inner} for inner in ("faht", {"use": "faht"})]
    first, second = (outcomes(DATA, protocol="prequential", learners=entry)[0] for entry in ensembles)
    assert (first.y_score == second.y_score).all()


def test_a_target_left_among_the_features_is_refused():
    frame = people()
    with pytest.raises(InputError, match="'approved' is also a column of X"):
        fairbench.Dataset(frame, frame.approved, "sex", favorable="yes")


def test_codes_that_differ_by_a_leading_zero_are_not_merged(tmp_path):
    (tmp_path / "rows.csv").write_text("y,zip\n1,01234\n0,1234\n")
    roles = {"path": tmp_path / "rows.csv", "target": "y", "sensitive": "zip"}
    with pytest.raises(InputError, match="leading zero; list it under categorical"):
        fairbench.read_table(roles["path"], ["y"])
    assert fairbench.create("file", **roles).sensitive.zip.tolist() == ["01234", "1234"]
