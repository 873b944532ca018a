"""`diabetes`, `oulad`, `student-dropout` and `drug-consumption`, against the publishers' files."""

import gzip

import numpy as np
import pandas as pd
import pytest

from biased_rows import gap
from fairbench_plugins.datasets.acs import acs
from fairbench_plugins.datasets.health import diabetes, drug_consumption
from fairbench_plugins.datasets.universities import oulad, student_dropout
from helpers import outcomes

pytestmark = pytest.mark.usefixtures("publishers_files")


@pytest.fixture(scope="module")
def reference(shared):
    return pd.read_csv(shared / "data/reference.csv", index_col=["task", "privileged"])


@pytest.mark.parametrize(
    ("load", "options", "task", "group"),
    [
        (diabetes, {}, "diabetes-130 never readmitted", "white"),
        (diabetes, {"sensitive": ["gender", "race"]}, "diabetes-130 never readmitted", "male"),
        (oulad, {}, "oulad", "no disability"),
        (oulad, {"sensitive": "gender"}, "oulad", "male"),
        (student_dropout, {}, "student-dropout", "female"),
        (drug_consumption, {}, "drug-consumption cannabis", "female"),
    ],
)
def test_rows_groups_and_rates_equal_the_reference(reference, load, options, task, group):
    data, expected = load(**options), reference.loc[task, group]
    privileged = data.sensitive_features.to_numpy()
    assert data.X.shape == (expected.rows, expected.features)
    assert (data.y.sum(), privileged.sum()) == (expected.favourable, expected.n_privileged)
    assert gap(data.y, privileged) == pytest.approx(expected.rate_privileged - expected.rate_rest, abs=1e-4)
    assert data.sensitive_features.name in data.columns
    assert set() < set(data.hints["admissible"]) < set(data.columns) - set(data.sensitive)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "task", "group"),
    [
        (diabetes, "diabetes-130 never readmitted", "white"),
        (oulad, "oulad", "no disability"),
        (student_dropout, "student-dropout", "female"),
        (drug_consumption, "drug-consumption cannabis", "female"),
        (lambda: acs(states="HI"), "acs-income 2018 HI", "male"),
    ],
)
def test_logistic_regression_lands_near_the_reference(reference, load, task, group):
    """The reference is one other split, so each figure may differ by three standard errors of a difference."""
    data, expected = load(), reference.loc[task, group]
    (outcome,) = outcomes(data, learners=["logistic"], protocol="holdout")
    privileged = np.asarray(outcome.groups == data.privileged[data.sensitive_features.name])
    error_of_accuracy = np.sqrt(0.5 / len(privileged))
    error_of_gap = np.sqrt(0.5 / privileged.sum() + 0.5 / (~privileged).sum())
    accuracy = (outcome.y_pred == outcome.y_true).mean()
    assert accuracy == pytest.approx(expected.logistic_accuracy, abs=3 * error_of_accuracy)
    assert gap(outcome.y_pred, privileged) == pytest.approx(expected.logistic_gap, abs=3 * error_of_gap)


def test_diabetes_keeps_the_publishers_values_and_no_leak(shared):
    table = pd.read_csv(shared / "data/diabetes-130/diabetic_data.csv.gz", dtype=str, na_filter=False)
    codes = pd.read_csv(shared / "data/diabetes-130/IDS_mapping.csv", skiprows=10, nrows=30, dtype=str)
    fatal = codes.discharge_disposition_id[codes.description.str.contains("Expired|Hospice", na=False)]
    rows = table[~table.discharge_disposition_id.isin(fatal)].query("race != '?' and gender != 'Unknown/Invalid'")
    data = diabetes()
    for name, column in data.X.items():
        assert (column.astype(object).fillna("?").astype(str).to_numpy() == rows[name].to_numpy()).all()
    assert (data.units == pd.factorize(rows.patient_nbr)[0]).all()
    assert {name for name in data.columns if name.endswith("_id") or name.startswith("diag_")} < set(data.categorical)
    assert not {"encounter_id", "patient_nbr", "readmitted"} & set(data.columns)
    assert data.sensitive["race"].nunique() == 5
    assert sum(data.facts["dropped"].values()) == len(table) - len(data)


def test_oulad_knows_its_students_terms_and_blanks():
    data = oulad()
    assert len(set(data.units)) == 28_785
    assert list(data.domain.categories) == ["2013B", "2013J", "2014B", "2014J"]
    assert data.X.isna().sum()[lambda counts: counts > 0].to_dict() == {"imd_band": 1111}
    assert list(data.X["imd_band"].cat.categories) == [f"{low}-{low + 10}%" for low in range(0, 100, 10)]


def test_dropout_keeps_only_what_is_known_on_enrolment():
    data = student_dropout()
    assert not [name for name in data.columns if name.startswith(("curricular", "debtor", "tuition", "target"))]
    assert len(data.categorical) == 10
    assert data.X.notna().all().all()


def test_drug_categories_have_the_publishers_counts():
    data = drug_consumption(sensitive=["ethnicity", "gender"])
    assert data.sensitive["ethnicity"].value_counts(sort=False).tolist() == [26, 33, 3, 20, 20, 63, 1720]
    assert data.domain.value_counts()[["UK", "USA", "Canada"]].tolist() == [1044, 557, 87]
    assert data.sensitive_features.sum() == 1720


def test_other_files_named_data_csv_are_passed_over(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("FAIRBENCH_DATA", str(data := tmp_path / "data"))
    data.mkdir()
    (data / "data.csv").write_text("someone else's table")
    with pytest.raises(FileNotFoundError, match="FAIRBENCH_OFFLINE"):
        student_dropout()
    (cache := tmp_path / "cache/fairbench").mkdir(parents=True)
    (cache / "data.csv").write_bytes(gzip.decompress((shared / "data/student-dropout/data.csv.gz").read_bytes()))
    assert len(student_dropout()) == 4424
