"""Which columns of a user's table become features."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError

pytestmark = pytest.mark.filterwarnings("error")
N = 600
RANDOM = np.random.default_rng(0)
Y = np.sort(RANDOM.integers(2, size=N))
HONEST = {"income": RANDOM.normal(Y), "sex": RANDOM.choice(["F", "M"], N)}
FLIPPED = np.where(np.arange(N) % 150 == 0, 1 - Y, Y)


def dataset(columns, **options):
    return fairbench.from_frame(pd.DataFrame(HONEST | columns | {"y": Y}), target="y", sensitive="sex", **options)


IDENTIFIERS = {
    "n": np.arange(N),
    "as floats": np.arange(N) + 1.0,
    "shuffled": RANDOM.permutation(N),
    "with gaps": np.sort(RANDOM.choice(3 * N, N, replace=False)),
    "customer_id": RANDOM.choice(10**9, N),
    "id_student": np.arange(N) // 4,
    "Unnamed: 0": np.arange(N) % 300,
    "patient_nbr": RANDOM.choice(2 * N, N),
    "patient_id": np.arange(N) // 10,
    "with a repeat": np.r_[0, np.arange(N - 1)],
    "sampled": np.random.default_rng(1).permutation(N + 30)[:N],
    "applied_at": 1_600_000_000 + np.arange(N) // 9 * 86_400,
    "date": 20_200_101 + np.arange(N) // 50 * 100,
    "month": [f"2020-{1 + row // 50:02}" for row in range(N)],
    "name": [f"person {n}" for n in range(N)],
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_left_out_unless_it_is_kept(name):
    column = {name: IDENTIFIERS[name]}
    with pytest.warns(UserWarning, match=f"{name!r} .* left out of the features"):
        assert dataset(column).columns == ["income", "sex"]
    assert dataset(column, keep=name).columns == ["income", "sex", name]
    assert dataset(column, drop=name).columns == ["income", "sex"]


LEAKS = {
    "copy": Y == 0,
    "status": np.where(Y, RANDOM.choice(["repaid", "current"], N), "written off"),
    "many statuses": [f"reason {2 * RANDOM.integers(20) + label}" for label in Y],
    "status with slips": np.where(FLIPPED, "repaid", "written off"),
    "rate": np.where(Y, RANDOM.normal(size=N), np.nan),
    "rate with gaps": np.where(Y & (RANDOM.random(N) > 0.04), RANDOM.normal(size=N), np.nan),
    "reason": np.where(Y, None, RANDOM.choice(["debt", "income"], N)),
    "balance": Y * np.random.default_rng(1).normal(size=N),
    "branch": np.where(Y, [f"branch {row % 90}" for row in range(N)], "NA"),
    "amount paid": Y * RANDOM.uniform(100, 900, N),
    "amount lost": (1 - FLIPPED) * RANDOM.uniform(100, 900, N),
}


def test_one_refusal_names_every_column_that_gives_the_target_away():
    with pytest.raises(InputError, match=r"under drop, or under keep") as refusal:
        dataset(LEAKS)
    assert [name for name in [*LEAKS, *HONEST] if f"{name!r} " in str(refusal.value)] == list(LEAKS)
    assert dataset(LEAKS, keep="rate", drop=[name for name in LEAKS if name != "rate"]).columns == [*HONEST, "rate"]


def test_honest_columns_are_kept_without_a_word():
    columns = {
        "salary": RANDOM.choice(10**6, N, replace=False),
        "sorted salary": np.sort(RANDOM.choice(10**6, N, replace=False))[RANDOM.permutation(N)],
        "postcode": [f"P{n}" for n in RANDOM.integers(N, size=N)],
        "admission_type_id": RANDOM.integers(8, size=N),
        "number_of_visits": RANDOM.integers(400, size=N),
        "price_index": np.random.default_rng(1).integers(400, size=N),
        "platelet number": np.random.default_rng(1).integers(4000, size=N),
        "strong": RANDOM.normal(3 * Y),
        "often blank": np.where(RANDOM.random(N) < np.where(Y, 0.8, 0.05), np.nan, 1),
        "seldom filled": np.where(np.arange(N) % 60 == 0, np.arange(N), np.nan) + 0.5,
    }
    assert dataset(columns).columns == [*HONEST, *columns]


def test_a_few_rows_that_happen_to_be_separable_are_no_leak():
    table = pd.DataFrame({"x": np.arange(12) / 7, "sex": ["F", "M"] * 6, "y": np.arange(12) > 5})
    assert fairbench.from_frame(table, target="y", sensitive="sex").columns == ["x", "sex"]


def test_rows_of_weight_zero_neither_hide_a_leak_nor_need_a_group():
    weights = np.arange(N) % 3 > 0
    with pytest.raises(InputError, match="gives the target away: 'status'"):
        dataset({"status": np.where(weights, Y, 1 - Y), "w": 1 * weights}, weight="w")
    assert len(dataset({"sex": np.where(weights, HONEST["sex"], "NA"), "w": 1 * weights}, weight="w")) == 400


@pytest.mark.parametrize("index", [None, "person"])
def test_the_index_that_pandas_wrote_is_no_feature(tmp_path, index, recwarn):
    table = pd.DataFrame(HONEST | {"y": Y}, pd.Index(np.sort(RANDOM.choice(10**8, N, replace=False)), name=index))
    table.to_parquet(path := tmp_path / "rows.parquet")
    assert fairbench.create("file", path=path, target="y", sensitive="sex").columns == ["income", "sex"]
    name = index or "__index_level_0__"
    assert fairbench.create("file", path=path, target="y", sensitive="sex", keep=name).columns[-1] == name


def test_rows_of_one_year_that_are_sorted_by_label_are_shuffled():
    with pytest.warns(UserWarning, match="sorted by label"):
        data = dataset({"year": np.arange(N) % 3}, time="year")
    assert 0.4 < (data.y[1:] != data.y[:-1]).mean() < 0.6
    assert data.X.income[:200].isin(HONEST["income"][::3]).all()


def test_a_unit_written_as_missing_and_a_time_with_the_year_last_are_refused():
    with pytest.raises(InputError, match="the unit column 'who' is missing in 300"):
        dataset({"who": ["NA", "Ann"] * 300}, unit="who")
    with pytest.raises(InputError, match="with the year last; set time_format"):
        dataset({"when": [1022020, 31012020] * 300}, time="when")


def test_a_number_with_many_values_is_no_group_until_the_user_says_how():
    ages = {"sex": RANDOM.integers(18, 60, N)}
    with pytest.raises(InputError, match="give cutoffs to join them, or list the column under categorical"):
        dataset(ages)
    assert dataset(ages, categorical="sex").sensitive.sex.nunique() == 42


def test_groups_in_full_width_letters_are_the_same_groups():
    wide = np.where((HONEST["sex"] == "F") & (np.arange(N) % 9 == 0), "\uff26", HONEST["sex"])
    with pytest.warns(UserWarning, match="differ only in case or width"):
        assert dataset({"sex": wide}).fingerprint == dataset({}).fingerprint
    assert fairbench.score(Y, Y, wide, by_group=True).group.tolist() == ["F", "M"]


def test_every_sensitive_column_with_missing_groups_is_named_at_once():
    table = pd.DataFrame({"sex": ["F", "M", "NA"], "race": ["A", "null", "B"], "y": [0, 1, 1]})
    with pytest.raises(InputError, match=r"'sex' is missing \(written 'NA'\).*'race' is missing.*missing_group"):
        fairbench.from_frame(table, target="y", sensitive=["sex", "race"])


def test_every_column_that_mixes_numbers_and_text_is_named_at_once(tmp_path):
    (path := tmp_path / "rows.csv").write_text("y,units,ratio,fine\n1,1,12%,1\n0,2,14,2\n1,5-24,15,3\n")
    with pytest.raises(InputError, match=r"(?s)2 columns cannot be read.*'units'.*'ratio' mixes two scales"):
        fairbench.read_table(path, ["y"])


def test_codes_keep_their_leading_zeros_and_answer_to_either_spelling(tmp_path):
    codes = {"race": RANDOM.choice(["01", "02"], N), "state": RANDOM.choice(["06", "36"], N)}
    pd.DataFrame(HONEST | codes | {"y": Y}).to_csv(path := tmp_path / "rows.csv", index=False)
    for privileged in ("01", 1):
        data = fairbench.create("file", path=path, target="y", sensitive="race", privileged=privileged, domain="state")
        assert (data.privileged, data.domain.categories.tolist()) == ({"race": "01"}, ["06", "36"])


def test_a_line_that_two_separators_both_divide_into_the_names_is_refused(tmp_path):
    (path := tmp_path / "rows.csv").write_text("F;1,5;3,5\nM;2,5;4,5\n")
    with pytest.raises(InputError, match="set separator"):
        fairbench.read_table(path, ["sex"], names=["sex", "a", "b"])
    assert fairbench.read_table(path, ["sex"], names=["sex", "a", "b"], separator=";").b.tolist() == [3.5, 4.5]


@pytest.mark.parametrize("name", ["loans.csv", "folder/loans.parquet", "loans.txt"])
def test_a_zip_that_holds_one_table_is_read(tmp_path, name):
    table = pd.DataFrame({"y": [0, 1], "x": [1.5, 2.5]})
    with zipfile.ZipFile(path := tmp_path / "loans.zip", "w") as archive:
        archive.writestr(name, table.to_parquet() if name.endswith("parquet") else table.to_csv(index=False))
        archive.writestr("__MACOSX/._loans.csv", "junk")
    pd.testing.assert_frame_equal(fairbench.read_table(path, ["y"]), table)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a.csv", "y\n1\n")
        archive.writestr("b.csv", "y\n1\n")
    with pytest.raises(InputError, match=r"this archive holds .*'a.csv', 'b.csv'; unpack it"):
        fairbench.read_table(path, ["y"])


def test_categories_of_whole_numbers_stay_categories_in_parquet(tmp_path):
    table = pd.DataFrame({"y": [0, 1, 1], "job": pd.Categorical([10, 2, None]), "n": [10, 2, 3]})
    table.to_parquet(path := tmp_path / "rows.parquet")
    read = fairbench.read_table(path, ["y"])
    assert (read.job.cat.categories.tolist(), read.job.isna().sum(), read.n.dtype) == ([2, 10], 1, np.int64)


def test_stata_codes_that_share_a_label_are_one_category_and_a_labelled_number_is_refused(tmp_path):
    table = pd.DataFrame({"y": [0, 1, 1, 0], "work": [1, 2, 3, 3], "age": [30, 40, 50, 99]})
    labels = {"work": {1: "no", 2: "no", 3: "yes"}, "age": {99: "refused"}}
    table.to_stata(path := tmp_path / "rows.dta", write_index=False, value_labels=labels)
    with pytest.raises(InputError, match="'age' holds numbers, but also 'refused'"):
        fairbench.read_table(path, ["y"])
    read = fairbench.read_table(path, ["y"], missing="refused")
    assert (read.work.tolist(), read.age.fillna(0).tolist()) == (["no", "no", "yes", "yes"], [30, 40, 50, 0])


def sheet(path, rows, merged=()):
    from openpyxl import Workbook

    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_a_cell_merged_down_a_sheet_holds_for_each_of_its_rows(tmp_path):
    rows = [["Loans"], ["town", "x", "y"], ["Leeds", 1, 0], [None, 2, 1], ["York", 3, 0], [None, 4, 1]]
    path = sheet(tmp_path / "a.xlsx", rows, ["A1:C1", "A3:A4", "A5:A6"])
    assert fairbench.read_table(path, ["y"]).town.tolist() == ["Leeds", "Leeds", "York", "York"]
    with pytest.raises(InputError, match="row 3 has one cell merged across 'town', 'x'"):
        fairbench.read_table(sheet(tmp_path / "b.xlsx", rows, ["A3:B3"]), ["y"])


def test_a_formula_with_no_saved_value_is_refused_unless_its_column_is_dropped(tmp_path):
    path = sheet(tmp_path / "a.xlsx", [["x", "double", "y"], [1, "=2*A2", 0], [2, "=2*A3", 1]])
    with pytest.raises(InputError, match="formulas with no saved value in 'double', first in row 2"):
        fairbench.read_table(path, ["y"])
    assert list(fairbench.read_table(path, ["y"], drop=["double"])) == ["x", "y"]
