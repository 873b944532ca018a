import json

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError, from_frame
from fairbench.core.parameters import check_arguments
from fairbench_plugins.user_data.local import file

ROLES = {"target": "approved", "favorable": "yes", "sensitive": "sex"}


def loans(**columns):
    base = {"age": [24, 25, 26, 61], "sex": ["F", "M", "M", "F"], "approved": ["no", "yes", "no", "yes"]}
    return pd.DataFrame(base | columns, index=[9, 3, 3, 1])


def make(frame, **options):
    return from_frame(frame, **ROLES | options)


@pytest.mark.parametrize("privileged", ["high", "over 25", ["high"], {"age": "high"}])
def test_a_value_on_the_cut_off_is_in_the_lower_group(privileged):
    data = make(loans(), sensitive="age", cutoffs={"age": 25}, privileged=privileged)
    assert data.sensitive["age"].tolist() == ["25 or under", "25 or under", "over 25", "over 25"]
    assert data.sensitive_features.tolist() == [0, 0, 1, 1]
    assert data.X["age"].tolist() == [24, 25, 26, 61]


def test_several_attributes_and_cut_offs():
    data = make(loans(), sensitive=["sex", "age"], cutoffs={"age": [60, 24.5]}, privileged=["m", "low"])
    assert list(data.sensitive["age"].cat.categories) == ["24.5 or under", "over 24.5 up to 60", "over 60"]
    assert data.privileged == {"sex": "M", "age": "24.5 or under"}
    assert list(data.attributes) == ["sex", "age", "sex & age"]


def test_every_role_follows_the_time_order():
    frame = loans(day=[3, 1, 2, 1], who=list("abcb"), part=["Test", "train", "train", "train"], w=[1, 2, 3, 4])
    before = frame.copy()
    data = make(frame, time="day", unit="who", split="part", weight="w", drop="sex", admissible="age")
    assert data.X.to_dict("list") == {"age": [25, 61, 26, 24]}
    assert data.y.tolist() == [1, 1, 0, 0]
    assert data.sensitive["sex"].tolist() == ["M", "F", "M", "F"]
    assert data.weights.tolist() == [2, 4, 3, 1]
    assert data.units.tolist() == [0, 0, 1, 2]
    assert data.test_rows.tolist() == [False, False, False, True]
    assert data.ordered and data.hints == {"admissible": ["age"]}
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("days", "time_format"),
    [
        (["2024-03-01", "2024-01-02 10:00", "2024-02-01", "2023-12-31"], None),
        (["01/03/2024", "02/01/2024", "01/02/2024", "31/12/2023"], None),
        (["3/1/24", "1/2/24", "2/1/24", "12/31/23"], None),
        (["1 May 2024", "2 Jan 2024", "1 Feb 2024", "31 Dec 2023"], None),
        (["01/03/2024", "02/01/2024", "01/02/2024", "01/01/2024"], "%d/%m/%Y"),
        (pd.to_datetime(["2024-03-01", "2024-01-02", "2024-02-01", "2023-12-31"]), None),
        (["100", "10", "20", "9"], None),
    ],
)
def test_dates(days, time_format):
    assert make(loans(day=days), time="day", time_format=time_format).X["age"].tolist() == [61, 25, 26, 24]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"target": "aproved"}, "did you mean 'approved'"),
        ({}, {"sensitive": "approved"}, "is the target"),
        ({}, {"admissible": "approved"}, "unknown feature"),
        ({}, {"cutoffs": {"age": 25}}, "unknown sensitive column"),
        ({}, {"cutoffs": {"sex": 25}}, "should hold numbers"),
        ({}, {"sensitive": "age", "cutoffs": {"age": 70}}, "no row has 'age' over 70"),
        ({"age": [1, None, 3, 4]}, {"sensitive": "age", "cutoffs": {"age": 2}}, "'age' is missing .* row 2"),
        ({"sex": ["F", "M", "?", "F"]}, {}, "'sex' is missing .* row 3"),
        ({"age": [24, 25, "2b", 61]}, {}, r"'2b' \(data row 3\)"),
        ({"approved": ["yes"] * 4}, {}, "one class"),
        ({"day": ["01/02/2024", "02/01/2024"] * 2}, {"time": "day"}, "'01/02/2024'.*set time_format"),
        ({"day": ["2024-01-02", "soon"] * 2}, {"time": "day"}, "'soon' in data row 2"),
        ({"day": ["2024-01-02", ""] * 2}, {"time": "day"}, "'day' is missing"),
        ({"day": ["2024-01-02"] * 4}, {"time": "day", "time_format": "%Q"}, "time_format"),
        ({"part": [0, 0, 1, 1]}, {"split": "part"}, "set test_value"),
        ({"part": [0, 0, 1, 1]}, {"split": "part", "test_value": 2}, "no test rows"),
        ({"part": [0, 0, 1, 1]}, {"split": "part", "test_value": 1, "unit": "sex"}, "both sides"),
        ({"w": [1, -1, 1, 1]}, {"weight": "w"}, "at least 0"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(InputError, match=message):
        make(loans(**columns), **options)


@pytest.fixture
def many():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.integers(0, 10**6, 300),
            "sex": rng.choice(["F", "M"], 300),
            "approved": rng.choice(["no", "yes"], 300),
        }
    )


def test_every_format_gives_one_dataset(tmp_path):
    frame = loans(
        day=pd.to_datetime(["2024-03-01", "2024-01-02", "2024-02-01", "2023-12-31"]),
        owner=[True, False, False, True],
        rate=[0.125, None, 1.234, 2],
        code=[10, 9, 9, 10],
        junk=["1", "2", "3", "x"],
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.rename(columns={"sex": "Sex"}).to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    options = ROLES | {"time": "day", "categorical": "code", "drop": ["junk"]}
    expected = file(frame, **options)
    assert expected.X["code"].tolist() == ["10", "9", "9", "10"]
    for path in tmp_path.iterdir():
        assert file(path, **options).fingerprint == expected.fingerprint, path.name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seperator": ";"}, "did you mean 'separator'"),
        ({"cutoffs": {"age": "old"}}, "cutoffs should be"),
        ({"decimal": ";"}, "unknown decimal"),
        ({"only_expected": True}, "unknown parameter"),
    ],
)
def test_options_are_checked_before_a_run(options, message):
    good = ROLES | {"path": "loans.csv", "cutoffs": {"age": [25, 60.5]}, "drop": ["a"], "missing": [-9, "x"]}
    check_arguments(file, good)
    with pytest.raises(InputError, match=message):
        check_arguments(file, good | options)


def test_reading_options_need_a_file():
    with pytest.raises(InputError, match="decimal can be set for a file"):
        file(loans(), **ROLES, decimal=",")


def granted_alike(missing_as):
    """Men and women are both granted half the time, and the ten rows with no sex never."""
    granted = [1, 0] * 10 + [0] * 10
    return pd.DataFrame({"sex": ["M"] * 10 + ["F"] * 10 + [missing_as] * 10, "y": granted, "x": [1, 2, 3] * 10})


@pytest.mark.parametrize("written", ["NA", "NULL"])
def test_a_group_written_like_a_missing_value(tmp_path, cli, written):
    granted_alike(written).to_csv(path := tmp_path / "rows.csv", index=False)
    arguments = ["score", path, "--target=y", "--prediction=y", "--sensitive=sex", "--favorable=1", "--privileged=M"]
    arguments += ["--metric=statistical_parity", "--format=json"]
    refused, kept, dropped = cli(*arguments), *(cli(*arguments, f"--missing-group={how}") for how in ("keep", "drop"))
    assert f"(written '{written}') in 10 of 30 rows" in refused.err
    assert (refused.status, "missing_group" in refused.err) == (2, True)
    assert [json.loads(run.out)[0]["value"] for run in (kept, dropped)] == [0.25, 0]
    assert "10 of 30 rows have no group" in dropped.err
    assert cli(*arguments, "--missing-group=error").status == 2
    assert cli(*arguments, "--missing-group=keep").err == ""


def test_empty_groups_are_refused_dropped_or_kept():
    table = granted_alike(None).assign(age=[20, 30] * 14 + [None, None])
    options = {"target": "y", "sensitive": ["sex", "age"], "cutoffs": {"age": 25}, "privileged": {"age": "high"}}
    with pytest.raises(InputError, match=r"data row 21.*missing_group"):
        fairbench.from_frame(table, **options)
    with pytest.warns(UserWarning, match="left out"):
        dropped = fairbench.from_frame(table, missing_group="drop", **options)
    assert (len(dropped), dropped.facts) == (20, {"dropped": {"no group": 10}})
    kept = fairbench.from_frame(table, missing_group="keep", **options)
    assert (kept.sensitive == "(missing)").sum().tolist() == [10, 2]
    assert kept.privileged == {"age": "over 25"}
    with pytest.raises(InputError, match="data row 30"), pytest.warns(UserWarning, match="left out"):
        fairbench.from_frame(table[::-1].assign(y=[0, 1] * 14 + [0, None]), missing_group="drop", **options)


def test_a_numeric_target_is_cut():
    table = pd.DataFrame({"income": [10, 50, 51, 90], "sex": ["F", "M"] * 2})
    options = {"target": "income", "sensitive": "sex", "cutoffs": {"income": 50}}
    assert fairbench.from_frame(table, favorable="high", **options).y.tolist() == [0, 0, 1, 1]
    assert fairbench.from_frame(table, favorable="low", **options).y.tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match='favorable = "high" or "low"'):
        fairbench.from_frame(table, **options)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%d-%b-%y", "%B %d, %Y"])
def test_written_dates_are_not_features(form):
    table = granted_alike("F").assign(day=np.repeat(pd.date_range("2024-01-01", periods=10).strftime(form), 3))
    with pytest.warns(UserWarning, match="'day' holds dates"):
        assert fairbench.from_frame(table, target="y", sensitive="sex").columns == ["sex", "x"]
    assert "day" in fairbench.from_frame(table, target="y", sensitive="sex", categorical="day").columns
