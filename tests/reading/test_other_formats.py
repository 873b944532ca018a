"""ARFF, the typed formats, compression, and files that stand for more than they hold."""

import bz2
import datetime
import gzip
import lzma
import zipfile
from decimal import Decimal

import arff
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairbench
from fairbench import InputError, read_table
from helpers import people

HEADER = "@relation r\n@attribute x numeric\n@attribute sex {F,M}\n@attribute y {no,yes}\n@data\n"
ROWS = "1.5,M,yes\n0,F,no\n?,F,yes\n"
EXPECTED = {"x": [1.5, 0, np.nan], "sex": pd.Categorical(["M", "F", "F"]), "y": pd.Categorical(["yes", "no", "yes"])}


@pytest.fixture
def read_arff(tmp_path):
    def read(text, expect=("y",), **options):
        (tmp_path / "rows.arff").write_text(text)
        return read_table(tmp_path / "rows.arff", expect, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("sex {", "sex{") + ROWS,
        HEADER.upper().replace(" X ", " x ").replace("SEX", "sex").replace("Y {NO,YES}", "y { no , yes }") + ROWS,
        HEADER.replace("numeric", "integer [0, 9]") + ROWS,
        "% a comment, with 'one quote\n"
        + HEADER.replace(" sex", "\t'sex'")
        + "1.5 'M' \"yes\" % more\n\n0\tF\tno\n?,F,yes",
        HEADER + "{0 1.5, 1 M, 2 yes}\n{}\n{0 ?,2 yes}\n",
        HEADER + ROWS.replace("?", "").replace("M,yes", "M,yes,{1}"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_arff_as_weka_and_moa_write_it(read_arff, text):
    pd.testing.assert_frame_equal(read_arff(text), pd.DataFrame(EXPECTED))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROWS + "1,X,no\n", "line 9 has 'X' in the column 'sex', which declares only 'F', 'M'"),
        (HEADER + "% one\nbig,F,no\n", "line 7 has 'big' in the column 'x', which is declared numeric"),
        (HEADER + "1,F\n", "line 6 has 2 values"),
        (HEADER + "1,F,\n", "line 6 has 2 values"),
        (HEADER + "1,F,no,no\n", "line 6 has 4 values"),
        (HEADER + "1,'F,no\n", "line 6 opens a quotation mark"),
        (HEADER + "{3 1}\n", "line 6 should hold pairs"),
        (HEADER + "1,F,no,{2}\n", "line 6 gives its row a weight"),
        (HEADER.replace("numeric", "relational"), "line 2 declares 'x' as 'relational'"),
        (HEADER.replace("@data\n", ROWS), "line 5 .* is not ARFF"),
        (HEADER, "no rows"),
    ],
)
def test_arff_errors_name_the_line(read_arff, text, message):
    with pytest.raises(InputError, match=message):
        read_arff(text)


@pytest.mark.parametrize("row", ["1,X,no", "{1 'X'}"])
def test_an_undeclared_value_is_refused_in_any_column_that_is_not_dropped(read_arff, row):
    text = HEADER + "1,?,yes\n{1 'M'}\n" + row
    with pytest.raises(InputError, match="line 8 has 'X' in the column 'sex', which declares only 'F', 'M'"):
        read_arff(text, only_expected=True)
    assert read_arff(text, drop=["sex"]).y.tolist() == ["yes", "no", "no"]


def test_arff_weights_dates_and_declared_values(read_arff):
    assert read_arff(HEADER + "1,F,no,{2.5}\n{0 1} {3}\n1,M,no\n", ["instance weight"]).iloc[:, -1].tolist() == [
        2.5,
        3,
        1,
    ]
    dated = read_arff(HEADER.replace("numeric", "date 'dd/MM/yyyy HH:mm'") + "'01/02/2024 10:30',F,no\n")
    assert dated.x[0] == pd.Timestamp("2024-02-01 10:30", tz="UTC")
    with pytest.warns(UserWarning, match="differ only in case"):
        table = read_arff(HEADER.replace("numeric", "{z,Ab,ab,NaN}") + "Ab,F,no\nab,F,no\nAb,F,no\nNaN,F,no\n")
    assert (list(table.x.cat.categories), table.x.cat.codes.tolist()) == (["z", "Ab"], [1, 1, 1, -1])


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.text("ab,'\"%{}\\", min_size=1)), min_size=1))
def test_what_another_library_writes_as_arff_comes_back(tmp_path_factory, rows):
    rows = [(number, f"a {word}") for number, word in rows]
    path = tmp_path_factory.mktemp("written") / "rows.arff"
    path.write_text(arff.dumps({"relation": "r", "attributes": [("x", "REAL"), ("a word", "STRING")], "data": rows}))
    assert list(read_table(path, ["x"]).itertuples(index=False)) == rows


WRITERS = {
    "a.dta": lambda table, path: table.to_stata(path, write_index=False),
    "labelled.dta": lambda table, path: table.astype({"job": "category"}).to_stata(path, write_index=False),
    "a.feather": pd.DataFrame.to_feather,
    "a.parquet": pd.DataFrame.to_parquet,
    "a.csv.bz2": lambda table, path: path.write_bytes(bz2.compress(table.to_csv(index=False).encode())),
    "a.csv.xz": lambda table, path: path.write_bytes(lzma.compress(table.to_csv(index=False).encode())),
    "parts": lambda table, path: table.to_parquet(path, partition_cols=["job", "sex"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_table_of_a_csv(tmp_path, name):
    table = people(60)
    table.to_csv(tmp_path / "plain.csv", index=False)
    WRITERS[name](table, tmp_path / name)
    found = read_table(tmp_path / name, ["approved"]).astype({"id": int}).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(found[list(table)], read_table(tmp_path / "plain.csv", ["approved"]))


@pytest.mark.parametrize("name", ["a.dta", "a.feather", "a.csv.bz2", "a.csv.xz"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_cut_short_is_refused(tmp_path, name, share):
    WRITERS[name](people(60), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_table(path, ["approved"])


@pytest.mark.parametrize(
    ("name", "form"), [("a.sas7bdat", "SAS"), ("a.sav", "SPSS"), ("a.RData", "R"), ("a.pkl.gz", "pickle")]
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, form):
    with pytest.raises(InputError, match=f": {form} files"):
        read_table(tmp_path / name, ["approved"])


@pytest.mark.parametrize(
    ("write", "ending"),
    [
        (pd.DataFrame.to_parquet, ".parquet"),
        (pd.DataFrame.to_feather, ".feather"),
        (lambda table, file: table.to_excel(file, engine="openpyxl"), ".xlsx"),
        (lambda table, file: table.to_csv(file, compression="gzip"), ".gz"),
    ],
)
def test_a_binary_file_under_another_name_is_not_blamed_on_its_encoding(tmp_path, write, ending):
    with (tmp_path / "table.gzip").open("wb") as file:
        write(people(4), file)
    with pytest.raises(InputError, match=f"looks like a {ending}"):
        read_table(tmp_path / "table.gzip", ["approved"])


def test_the_parts_of_a_folder_must_have_the_same_columns(tmp_path):
    people(4).to_parquet(tmp_path / "first.parquet")
    people(4).drop(columns="job").to_parquet(tmp_path / "second.parquet")
    with pytest.raises(InputError, match=r"second.parquet lacks the column 'job'"):
        read_table(tmp_path, ["approved"])


def test_typed_columns_keep_their_types_or_are_refused_by_name(tmp_path):
    columns = {
        "postcode": ["01234", "7"],
        "day": [datetime.date(2024, 1, 2), None],
        "large": pa.array([2**63 + 1, 1], pa.uint64()),
        "price": [Decimal("0.10"), None],
        "flag": [True, None],
        "tags": [[1], [2]],
        "address": [{"town": 1}, {"town": 2}],
        "sex": ["F", "M"],
        "y": [0, 1],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "typed.parquet")
    table = read_table(path, ["y"], drop=["tags", "address"])
    assert table.postcode.tolist() == ["01234", "7"]
    assert (table.day.dtype.kind, table.large[0], table.price[0], table.flag.dtype) == ("M", 2**63 + 1, 0.1, "boolean")
    unusable = {"day", "large", "tags", "address"}
    for name in unusable:
        options = {"target": "y", "sensitive": "sex", "drop": sorted(unusable - {name})}
        for source in (path, pq.read_table(path).to_pandas()):
            with pytest.raises(InputError, match=f"the column '{name}'"):
                fairbench.create("file", path=source, **options)
    frame = pd.DataFrame({"postcode": ["01234", "7"], "sex": ["F", "M"], "y": [0, 1]})
    assert fairbench.from_frame(frame, target="y", sensitive="sex").X.postcode.tolist() == ["01234", "7"]


def test_small_files_that_stand_for_huge_tables(tmp_path):
    def read(name, **options):
        return read_table(tmp_path / name, ["y"], **options)

    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"," * 10**7) * 40)
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        read("line.csv.gz")
    (tmp_path / "wide.csv").write_text("y" + "," * 10**6)
    with pytest.raises(InputError, match="1,000,001 columns"):
        read("wide.csv")
    wide = "".join(f"@attribute a{i} numeric\n" for i in range(9000))
    (tmp_path / "sparse.arff").write_text(wide + HEADER + "{9002 yes}\n" * 30_000)
    with pytest.raises(InputError, match="30,000 rows x 9,003 columns is over the limit of 250,000,000 values"):
        read("sparse.arff")
    assert read("sparse.arff", only_expected=True).y.eq("yes").sum() == 30_000
    long = pa.DictionaryArray.from_arrays(np.arange(20_000) % 2, ["a" * 500_000, "b" * 500_000])
    pq.write_table(pa.table({"y": long}), tmp_path / "long.parquet", store_schema=False, write_statistics=False)
    assert read("long.parquet").memory_usage(deep=True).sum() < 3e6


def test_far_cells_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD1"], book.active["A200000"] = "y", 1, "z", 0
    book.save(tmp_path / "corner.xlsx")
    assert read_table(tmp_path / "corner.xlsx", ["y"]).y.tolist() == [1, 0]
    with zipfile.ZipFile(tmp_path / "corner.xlsx") as sound, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far:
        for name in sound.namelist():
            far.writestr(name, sound.read(name).replace(b'200000"', b'2000000000"'))
    with pytest.raises(InputError, match="past row 1,048,576"):
        read_table(tmp_path / "far.xlsx", ["y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 100_000 + "a = 1", "nested"),
        ('[[learners]]\nuse = "logistic"\nC.' + "a." * 2000 + "a = 1", "nested"),
        ('learners = [{ use = "logistic", C = ' + "[" * 200 + "]" * 200 + "}]", "nested"),
        ("seeds = " + "9" * 5000, "not valid TOML"),
        ('learners = ["majority"]\ndatasets = [{ use = "wide-stream", n_features = 1000000000000 }]', "n_features"),
        ('learners = ["majority"]\ndatasets = [{ use = "drift-stream", n_rows = 1000000000000 }]', "n_rows"),
    ],
    ids=["key", "parameter", "array", "number", "columns", "rows"],
)
def test_suites_past_the_limits(tmp_path, cli, text, message):
    (tmp_path / "suite.toml").write_text(text)
    refused = cli("run", tmp_path / "suite.toml", "--dry-run")
    assert refused.status == 2
    assert message in refused.err
