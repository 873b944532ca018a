import csv
import gzip
import io
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairbench import InputError, read_table
from fairbench.data.values import data_rows
from fairbench.reading import limits, side_by_side
from fairbench.reading.columns import typed
from fairbench.reading.numbers import Notation, read_plain
from fairbench.reading.raw_table import RawTable
from fairbench.reading.text_column import TextColumn

CLEAN = """\
age,sex,region,income,approved
24,F,NA,1200.5,no
25,M,None,,yes
26,M,Zürich,300.25,yes
61,F,NA,-45000,no
"""
EXPECTED = pd.DataFrame(
    {
        "age": [24, 25, 26, 61],
        "sex": pd.Categorical(["F", "M", "M", "F"]),
        "region": pd.Categorical(["NA", "None", "Zürich", "NA"]),
        "income": [1200.5, np.nan, 300.25, -45000],
        "approved": pd.Categorical(["no", "yes", "yes", "no"]),
    }
)
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, name="loans.csv", expect=("approved", "sex"), **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, expect, **options)

    return read


def lines(*parts):
    return "\n".join(parts) + "\n"


def one_column(values, separator=";"):
    return lines(*(separator.join(row) for row in [("sex", "approved", "x"), *(("F", "no", v) for v in values)]))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def assert_clean(table):
    pd.testing.assert_frame_equal(table, EXPECTED)


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Loans approved, by sex; 2024\n\n" + CLEAN,
    "blank rows": lines("", HEADER, "", ROWS[0], ",,,,", "  ", *ROWS[1:], ",,,,"),
    "empty columns": lines(*(f",{line},," for line in CLEAN.splitlines())),
    "a separator ends each row": lines(HEADER, *(f"{row}," for row in ROWS)),
    "repeated header": lines(HEADER, *ROWS[:2], HEADER.upper(), *ROWS[2:]),
    "a separator ends each row but the headers": lines(HEADER, HEADER, *(f"{row}," for row in ROWS), HEADER),
    "stray spaces": CLEAN.replace(",", " ,\u00a0"),
    "spaces around quotes": CLEAN.replace("Zürich", ' "Zürich" '),
    "case of names": CLEAN.replace("sex", "SEX").replace("approved", " Approved"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "NA among numbers": CLEAN.replace(",,", ",NA,"),
    "thousands": CLEAN.replace("1200.5", '"1,200.50"').replace("-45000", '"-45,000"'),
    "accounts": CLEAN.replace("1200.5", "$1200.5").replace("-45000", '"($45,000)"'),
}


@pytest.mark.parametrize("change", SAME)
def test_files_as_people_save_them(read, change):
    assert_clean(read(SAME[change]))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN + "Total,,,-43499.25,\n", "line 6 .* totals"),
        (lines(HEADER, *(f"{row}," for row in ROWS), "Total,,,-43499.25,"), "line 6 .* totals"),
        (lines(HEADER, *ROWS[:2], "Subtotal,,,1200.5,", *ROWS[2:]), "line 4 .* totals"),
        (CLEAN.replace("26,M", "26,m"), "'m' and 'M'"),
        (EXPECTED.to_csv(), "row names"),
    ],
)
def test_what_is_mended_is_said(read, text, warning):
    with pytest.warns(UserWarning, match=warning):
        assert_clean(read(text))


def test_total_can_be_a_category(read):
    table = read("loss,sex,approved\ntotal,F,no\npartial,M,no\ntotal,M,yes\n")
    assert table["loss"].tolist() == ["total", "partial", "total"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("approved", "aproved"), "unknown column 'approved'; did you mean 'aproved'"),
        (CLEAN.replace(",", ":"), "set separator"),
        (lines(*ROWS), "none of the first 100 lines is a header"),
        (CLEAN.replace("region", "age"), "columns 1 and 3 are both named 'age'"),
        (CLEAN.replace("region", "sex"), "columns 2 and 3 are both named 'sex'"),
        (CLEAN.replace("region", ""), "column 3 has no name, but line 2"),
        (CLEAN.replace("None,,", "None,"), "line 3 has 4 values"),
        (CLEAN.replace("1200.5", "1200,5"), "line 2 has 6 values"),
        (CLEAN.replace("300.25,yes", "300,25,"), "line 4 has 6 values"),
        (CLEAN.replace("1200.5,no", "1200,5,"), "line 2 has 6 values"),
        (CLEAN.replace(",yes", ',"yes', 1), "line 3 opens a quotation mark"),
        (
            CLEAN.replace(",no", ',"'),
            "line 2 opens a quotation mark that line . closes, but these lines look like rows",
        ),
        (CLEAN + '1,F,"Bern,2,no\n3,M,Chur 5",4,no\n', "line 6 opens a quotation mark that line 7 closes"),
        (CLEAN + '1,F,NA,2,"no', "line 6 opens a quotation mark"),
        (CLEAN + '1,F,NA,2,"no\n', "line 6 opens a quotation mark"),
        (CLEAN + "age,approved,region,income,sex\n1,no,NA,2,F\n", "second table"),
        (CLEAN.replace("300.25", "3OO"), r"'income' holds numbers, but also '3OO' \(line 4\).*categorical"),
        (CLEAN.replace("300.25", "inf"), "'inf'"),
        (CLEAN.replace("300.25", '"300,25"'), "one way"),
        (one_column(["$1", "$2", "€3"]), "'€3'"),
        (one_column(["1.234", "2"]), r"'1.234' \(line 2\).*set decimal"),
        (one_column(["2", '"1,234"'], ","), r"'1,234' \(line 3\).*set decimal"),
        (one_column(["1.234", "2"], "\t"), "set decimal"),
        (CLEAN.encode("cp1252"), "set encoding"),
        (CLEAN.encode("utf-16"), "set encoding"),
    ],
)
def test_doubt_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=f"loans.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("values", "options", "numbers"),
    [
        (["1.234", "2"], {"decimal": ","}, [1234, 2]),
        (["1.234", "2"], {"decimal": "."}, [1.234, 2]),
        (["1,234", "2"], {"thousands": ","}, [1234, 2]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1.234", "0.125"], {}, [1.234, 0.125]),
        (["1 234,5", "1'000"], {}, [1234.5, 1000]),
        (["", "?"], {}, [np.nan, np.nan]),
        (["12%", "0"], {}, [0.12, 0]),
        (["+1", "\u22123e-2"], {}, [1, -0.03]),
        (["1", "-999.0", "Unknown"], {"missing": [-999, "unknown"]}, [1, np.nan, np.nan]),
    ],
)
def test_numbers(read, values, options, numbers):
    np.testing.assert_array_equal(read(one_column(values), **options)["x"], numbers)


def test_another_column_settles_the_decimal_mark(read):
    with pytest.warns(UserWarning, match=r"'x' holds '1.234' \(line 2\).*'y' holds '1,2' \(line 3\)"):
        assert read("sex\tapproved\tx\ty\nF\tno\t1.234\t1\nM\tno\t2\t1,2\n")["x"].tolist() == [1234, 2]


def test_numbers_with_and_without_a_per_cent_sign_are_both_named(read):
    with pytest.raises(InputError, match=r"'12%' \(line 2\).*'12' \(line 3\)"):
        read(one_column(["12%", "12"]))


def test_a_repeated_column_can_be_dropped_and_copies_are_read_once(read):
    assert list(read("x,sex,x,approved\n1,F,2,no\n", drop=["x"])) == ["sex", "approved"]
    with pytest.warns(UserWarning, match="'x' is there twice"):
        assert read("x,sex,x,approved\n1,F,1,no\n")["x"].tolist() == [1]


@pytest.mark.parametrize("above", ["", "|1x3 Cross validator\n"])
@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.filterwarnings("ignore:the text above line 2 is left out")
def test_a_file_with_no_header_is_given_names(read, separator, above):
    assert_clean(read(above + lines(*ROWS).replace(",", separator), names=list(EXPECTED)))


def test_names_must_fit_the_rows_and_lose_none(read):
    with pytest.raises(InputError, match="names has 4 names, and line 1 has 5 values"):
        read(lines(*ROWS), names=["sex", "region", "income", "approved"])
    with pytest.raises(InputError, match="line 1 has 4 values"):
        read(lines("24,F,NA,no", *ROWS), names=list(EXPECTED))
    assert_clean(read(CLEAN, names=list(EXPECTED)))
    assert read("  1   F no\n 22   M yes\n", names=["x", "sex", "approved"], separator=" ")["x"].tolist() == [1, 22]


def test_rows_are_numbered_rightly_across_blocks_of_a_long_file(read):
    body = ["F,no,1.5,a"] * 1_700_000
    body[10], body[20] = 'F,no,1,"two\nlines"', ""
    assert len(read(lines("sex,approved,x,note", *body))) == len(body) - 1
    with pytest.raises(InputError, match="line 1,700,003 has 3 values"):
        read(lines("sex,approved,x,note", *body, "F,no,1"))


@given(
    st.lists(st.from_regex(r"[-+]?[0-9]{0,4}[.,]?[0-9]{0,4}(e-?[0-9])?| 1|NA|", fullmatch=True), min_size=1, max_size=4)
)
@settings(max_examples=300)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_the_quick_way_to_read_numbers_agrees_with_the_careful_one(values):
    text = pa.chunked_array([values], pa.string())
    for notation in (Notation(), Notation(","), Notation(thousands=","), Notation(missing=1)):
        if plain := read_plain(text, notation):
            careful = TextColumn("x", text, pd.RangeIndex(len(values)), notation)
            assert careful.is_numeric()
            np.testing.assert_array_equal(plain.numbers, careful.as_numbers({}, None), strict=True)


KINDS_OF_VALUES = [
    ["1", "-20", "0", " 3", "1e2"],
    ["1", "2", "", "NA", "?"],
    ["1.5", "-.25", "2.0", "", "3", "0.125"],
    ["1.5", "1.234", "5.", "01.5", "2,5", ""],
    ["1", "01", "1.234", "2.5", "1,5", "9007199254740993", "x", "1e999"],
    ["red", "green", "a1", "NA", "", "Zürich", " red", "nan"],
    ["red", "Red", "RED", "10", "3+", "x"],
    ["true", "False", "TRUE", "", "x"],
    ["", "NA", "x"],
]
COLUMNS = st.sampled_from(KINDS_OF_VALUES).flatmap(lambda kind: st.lists(st.sampled_from(kind), min_size=4, max_size=4))


@given(st.lists(COLUMNS, min_size=4, max_size=8), st.sampled_from([Notation(), Notation(","), Notation(missing="x")]))
@settings(max_examples=150)
def test_columns_read_side_by_side_are_as_when_read_alone(columns, notation):
    def read(values_at_once):
        text = {at: (f"x{at}", pa.chunked_array([column[:1], column[1:]])) for at, column in enumerate(columns)}
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True, action="always") as said:
            patch.setattr(side_by_side, "VALUES_AT_ONCE", values_at_once)
            try:
                return typed(RawTable(text, data_rows(4), ";"), (), notation), [str(one.message) for one in said]
            except InputError as error:
                return pd.DataFrame(), str(error)

    (together, said), (alone, said_alone) = read(16), read(0)
    pd.testing.assert_frame_equal(together, alone, check_exact=True)
    assert said == said_alone


def test_numbers_words_and_truth_values_are_read_side_by_side():
    columns = {"a": ["1", "2"], "b": ["", "3"], "c": ["x", "w"], "d": ["True", "?"], "e": ["x", "X"], "f": ["0.5", ""]}
    text = {name: pa.chunked_array([values]) for name, values in columns.items()}
    assert list(side_by_side.read_side_by_side(text, 2, Notation())) == ["a", "b", "f", "c", "d"]


def test_a_wrong_decimal_option_does_not_make_categories(read):
    with pytest.raises(InputError, match="does not fit decimal"):
        read(one_column(["1.5", "2.5"]), decimal=",")


def test_options_settle_the_rest(read):
    assert_clean(read(CLEAN.encode("cp1252"), encoding="cp1252"))
    assert_clean(read(CLEAN.replace(",", ":"), separator=":"))
    assert read(one_column(["02134", "3+"]), categorical=["x"])["x"].tolist() == ["02134", "3+"]
    assert list(read(one_column(["10", "9"]), categorical=["x"])["x"].cat.categories) == ["9", "10"]
    assert list(read(one_column(["1", "2", "oops"]), drop=["x"])) == ["sex", "approved"]
    assert read(CLEAN, missing="NA")["region"].isna().tolist() == [True, False, False, True]


def test_only_expected_columns_can_cause_errors(read):
    text = "x,x,,sex,approved\n1,1,note,F,0.9\noops,2,,M,0.2\n"
    table = read(text, only_expected=True)
    assert table.to_dict("list") == {"sex": ["F", "M"], "approved": [0.9, 0.2]}


def test_an_exact_name_wins_over_another_case(read):
    assert read("Sex,sex,approved\n1,F,no\n").to_dict("list") == {
        "Sex": [1],
        "sex": ["F"],
        "approved": ["no"],
    }


def test_lines_are_counted_past_a_value_with_a_line_break(read):
    with pytest.raises(InputError, match=r"'oops' \(line 5\)"):
        read('sex,approved,note,x\nF,no,"two\nlines",1\nF,no,a,2\nF,no,b,oops\n')


@given(
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('ab,;"|', min_size=1)), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("written") / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("x", "word"), *rows])
    assert list(read_table(path, ["x", "word"], decimal=".").itertuples(index=False)) == rows


def test_other_formats(read):
    arff = lines(
        "@relation loans",
        "@attribute age integer",
        "@attribute SEX {F,M}",
        "@attribute region string",
        "@attribute income real",
        "@attribute approved {no,yes}",
        "@data",
        *ROWS,
    ).replace(",,", ",?,")
    assert_clean(read(arff, "loans.arff"))
    assert_clean(read(gzip.compress(SAME["tabs"].encode()), "loans.tsv.gz"))
    assert_clean(read(EXPECTED.to_parquet(), "loans.parquet"))
    assert_clean(read(EXPECTED.astype({"sex": str}).set_axis([7, 3, 5, 1]).to_parquet(), "loans.parquet"))


def test_excel(read):
    rows = [list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist()]
    rows[1][3] = "1200.5"
    assert_clean(read(workbook(notes=[["Read me"]], loans=[["Loans"], [], *rows]), "loans.xlsx"))
    twice = workbook(old=rows[:2], new=rows)
    assert_clean(read(twice, "loans.xlsx", sheet="new"))
    with pytest.raises(InputError, match="'old', 'new' all hold these columns; set sheet"):
        read(twice, "loans.xlsx")
    with pytest.raises(InputError, match="did you mean 'new'"):
        read(twice, "loans.xlsx", sheet="neww")
    rows[3][3] = "#DIV/0!"
    with pytest.raises(InputError, match=r"'#DIV/0!' \(row 4\)"):
        read(workbook(loans=rows), "loans.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.arff", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read(CLEAN, name)


def test_no_such_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "loans.csv", ["sex"])


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEGABYTES", dict.fromkeys(limits.MAX_MEGABYTES, 0))
    files = {"a.csv": CLEAN, "a.xlsx": workbook(a=[]), "a.arff": CLEAN, "a.parquet": EXPECTED.to_parquet()}
    for name, content in files.items():
        with pytest.raises(InputError, match="limit"):
            read(content, name)


def test_the_limit_counts_uncompressed_bytes(read, monkeypatch):
    monkeypatch.setitem(limits.MAX_MEGABYTES, "text", 1)
    with pytest.raises(InputError, match="1 MB"):
        read(gzip.compress(CLEAN.encode() * 10_000), "a.csv.gz")
