"""`acs`, on the Census Bureau's own files, on recoded copies, and from a loopback server."""

import gzip
import io
import itertools
import json
import logging
import re
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench import InputError, holdout_rows
from fairbench.core.parameters import check_arguments
from fairbench_plugins.datasets import acs_files
from fairbench_plugins.datasets.acs import acs

TASKS = ["income", "employment", "public-coverage", "mobility", "travel-time"]
NAME = "psam_p56.csv"


@pytest.fixture(scope="module")
def wyoming(shared):
    """The file of 2018, as text, without most of its weights and flags."""
    table = pd.read_csv(shared / f"data/acs/2018/1-Year/{NAME}.gz", dtype=str, na_filter=False)
    return table.iloc[:, :140]


@pytest.fixture(scope="module")
def dictionaries(shared):
    """By year: the meaning of each code of each column."""
    meanings = {}
    for year in (2018, 2019):
        path = shared / f"data/acs/dictionaries/PUMS_Data_Dictionary_{year}.csv.gz"
        lines = pd.read_csv(path, names=["kind", "column", "type", "width", "code", "last", "meaning"], dtype=str)
        by_column = lines[lines.kind == "VAL"].groupby("column")
        meanings[year] = {column: dict(zip(rows.code, rows.meaning, strict=True)) for column, rows in by_column}
    return meanings


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Puts a table or bytes in a data folder of its own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("FAIRBENCH_DATA", str(tmp_path / "data"))

    def put(name, content, under="data"):
        (path := tmp_path / under / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.to_csv(index=False).encode())
        return path

    return put


def as_numbers(X):
    """The features in the Bureau's codes."""
    named = {name: X[name].cat.codes + 1 for name in ("sex", "race", "disability") if name in X}
    return X.assign(**named).astype(str).astype(np.int64)


def of_year(table, year):
    return table.assign(SERIALNO=table.SERIALNO.str.replace(r"^2018", str(year), regex=True))


def recoded(table, year, dictionaries):
    """The same people in the columns of 2019 and later. Codes are matched by the words of the two dictionaries."""
    reworded = {
        "Husband/wife": ["Opposite-sex husband/wife/spouse", "Same-sex husband/wife/spouse"],
        "Unmarried partner": ["Opposite-sex unmarried partner", "Same-sex unmarried partner"],
        "Roomer or boarder": ["Other nonrelative"],
        "Housemate or roommate": ["Roommate or housemate"],
        "Bus or trolley bus": ["Bus"],
        "Streetcar or trolley car (carro publico in Puerto Rico)": ["Light rail, streetcar, or trolley"],
        "Subway or elevated": ["Subway or elevated rail"],
        "Railroad": ["Long-distance train or commuter train"],
        "Worked at home": ["Worked from home"],
    }
    table, later = of_year(table, year), {"RELP": "RELSHIPP", "JWTR": "JWTRNS"}
    for old, new in later.items():
        code_of = {meaning: code for code, meaning in dictionaries[2019][new].items()} | {"": ""}
        meanings = [dictionaries[2018][old].get(code, "") for code in table[old]]
        choices = [reworded.get(meaning, [meaning]) for meaning in meanings]
        table[old] = [code_of[choice[row % len(choice)]] for row, choice in enumerate(choices)]
    return table.rename(columns=later | ({"ST": "STATE"} if year >= 2023 else {}))


def zipped(content, name=NAME):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content.to_csv(index=False))
    return buffer.getvalue()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("year", "states"), [(2015, ["HI"]), (2018, ["WY", "VT"]), pytest.param(2018, None, marks=pytest.mark.slow)]
)
def test_each_state_has_the_counts_of_folktables(shared, publishers_files, task, year, states):
    expected = pd.read_csv(shared / "data/acs/counts.csv", index_col="state").query("task == @task and year == @year")
    expected = expected.loc[states or expected.index]
    data = acs(task=task, states=list(expected.index), year=year, sensitive=["sex", "race"], area_codes="folktables")
    found = pd.DataFrame(
        {
            "rows": 1,
            "label_true": data.y.astype(int),
            "male": data.sensitive["sex"] == "Male",
            "white": data.sensitive["race"] == "White",
            "sum_of_features": as_numbers(data.X).sum(axis=1),
        }
    )
    found = found.groupby(np.asarray(data.domain), sort=False).sum()
    assert found.to_dict("index") == expected[found.columns].to_dict("index")
    assert len(data) + sum(data.facts["dropped"].values()) == expected.persons.sum()
    assert set(data.hints["admissible"]) < set(data.columns) - set(data.hints["inadmissible"])


def test_every_row_is_the_files_own(wyoming, publishers_files):
    data = acs(task="mobility", states="wy", sensitive=["disability", "race"])
    rows = wyoming[wyoming.AGEP.astype(int).between(19, 34)]
    X = as_numbers(data.X).rename(columns={"sex": "SEX", "race": "RAC1P", "disability": "DIS"})
    np.testing.assert_array_equal(X, rows[X.columns].replace("", "0").astype(int))
    np.testing.assert_array_equal(data.y, rows.MIG == "1")
    np.testing.assert_array_equal(data.sensitive_features, rows.DIS == "2")
    np.testing.assert_array_equal(data.units, pd.factorize(rows.SERIALNO)[0])
    assert set(data.columns) - set(data.categorical) == {"AGEP", "WKHP", "JWMNP", "PINCP"}
    assert list(data.X["SCHL"].cat.categories) == sorted(data.X["SCHL"].cat.categories, key=int)
    assert data.sensitive["race"].nunique() == rows.RAC1P.nunique() > 2


def test_the_features_do_not_depend_on_the_attribute(publishers_files):
    by_sex, by_disability = acs(states="WY"), acs(states="WY", sensitive="disability")
    assert by_sex.X.equals(by_disability.X)
    assert by_disability.privileged == {"disability": "Not disabled"}


def test_states_have_the_bureaus_codes(dictionaries):
    assert {name[-2:]: int(code) for code, name in dictionaries[2018]["ST"].items()} == acs_files.STATE_CODES


@pytest.mark.parametrize("year", [2019, 2023])
def test_a_later_file_gives_the_task_of_its_original(wyoming, dictionaries, put, year):
    original = wyoming.copy()
    commuters = original.index[original.JWTR == "01"][:12]
    original.loc[commuters, "JWTR"] = [f"{code:02}" for code in range(1, 13)]  # Wyoming has no subway
    assert original.RELP.nunique() == 18
    put(f"2018/{NAME}", original)
    put(f"{year}/1-Year/{NAME}", recoded(original, year, dictionaries))
    for task in TASKS:
        before, after = (acs(task=task, states="WY", year=when) for when in (2018, year))
        expected = as_numbers(before.X)
        if "RELP" in expected:
            expected["RELP"] = expected["RELP"].replace(11, 15)
        pd.testing.assert_frame_equal(as_numbers(after.X), expected)
        assert (after.y == before.y).all()
        assert (after.units == before.units).all()


def test_an_early_file_with_padded_blanks_is_read(wyoming, put):
    put(f"2018/{NAME}", wyoming)
    put("2014/ss14pwy.csv", wyoming.replace("", " ").assign(SERIALNO=pd.factorize(wyoming.SERIALNO)[0]))
    assert acs(task="mobility", states="WY", year=2014).X.equals(acs(task="mobility", states="WY").X)


def test_households_stay_together_and_apart_from_those_of_other_years(wyoming, put):
    numbered = wyoming.assign(SERIALNO=pd.factorize(wyoming.SERIALNO)[0])
    for year in (2015, 2016):
        put(f"{year}/ss{year % 100}pwy.csv", numbered)
    data = acs(task="employment", states="WY", year=[2015, 2016])
    assert len(set(data.units)) == 2 * wyoming.SERIALNO.nunique()
    train, test = holdout_rows(data.y, 0.3, 0, data.units)
    assert not set(data.units[train]) & set(data.units[test])


def test_domains(wyoming, put):
    for year in (2017, 2018):
        put(f"{year}/{NAME}", of_year(wyoming, year)[: year - 1900])
        put(f"{year}/psam_p50.csv", of_year(wyoming, year)[:100].assign(ST="50"))

    def rows(**options):
        return acs(task="employment", year=[2017, 2018], **options).domain.value_counts().to_dict()

    assert rows(states="WY") == {"2017": 117, "2018": 118}
    assert rows(states="WY", domain="state") == {"WY": 235}
    assert rows(states=["WY", "VT"]) == {"WY": 235, "VT": 200}
    assert rows(states=["WY", "VT"], domain="year") == {"2017": 217, "2018": 218}


@pytest.mark.parametrize(
    ("task", "years", "changes"),
    [
        ("employment", [2019, 2021], ["race"]),
        ("mobility", [2019, 2020], ["race", "experimental"]),
        ("mobility", [2020, 2021], ["experimental"]),
        ("travel-time", [2021, 2022], ["areas"]),
        ("travel-time", [2022, 2017], ["occupations", "race", "areas"]),
        ("employment", [2017, 2019], []),
        ("employment", [2021, 2022], []),
        ("travel-time", [2020], []),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_years_across_a_change_in_the_survey_are_refused_unless_it_is_accepted(
    wyoming, dictionaries, put, task, years, changes
):
    for year in years:
        put(f"{year}/{NAME}", recoded(wyoming[:500], year, dictionaries) if year > 2018 else of_year(wyoming, year))
    for left_out, domain in itertools.product(changes, ["year", "state"]):
        others = [change for change in changes if change != left_out]
        with pytest.raises(InputError, match=re.escape(f"accept_changes = {json.dumps(changes)}")):
            acs(task=task, states="WY", year=years, domain=domain, accept_changes=others)
    data = acs(task=task, states="WY", year=years, domain="year", accept_changes=changes)
    assert set(data.domain) == set(map(str, years))


@pytest.mark.slow
def test_incomes_of_several_years_get_a_warning_that_is_kept_with_the_results(wyoming, put, tmp_path):
    for year in 2017, 2018:
        put(f"{year}/{NAME}", of_year(wyoming, year))
    suite = {"seeds": 1, "datasets": {"use": "acs", "label": "acs", "states": "WY", "year": [2017, 2018]}}
    suite["datasets"]["accept_changes"] = ["occupations"]
    with pytest.warns(UserWarning, match="inflation"):
        fairbench.run(suite | {"learners": "majority"}, tmp_path / "results", jobs=1)
    (kept,) = fairbench.load(tmp_path / "results").record["datasets"]["acs"]["warnings"]
    assert "inflation" in kept


def test_two_states_areas_of_one_number_are_two_places(wyoming, put):
    put(f"2018/{NAME}", wyoming[:400])
    put("2018/psam_p50.csv", wyoming[:400].assign(ST="50", POWSP="050"))
    load = partial(acs, task="travel-time", states=["WY", "VT"])
    ours, theirs = load(), load(area_codes="folktables")
    for column in "PUMA", "POWPUMA":
        assert (pd.crosstab(ours.X[column], ours.domain.to_numpy()) > 0).sum(axis=1).max() == 1
        assert (pd.crosstab(theirs.X[column], theirs.domain.to_numpy()) > 0).sum(axis=1).min() == 2
        assert (ours.X[column].astype(int) % 100_000 == theirs.X[column].astype(int)).all()


def test_the_file_of_another_year_or_of_five_is_not_taken(wyoming, put):
    for folder in ("2018/1-Year", "2019/5-Year", "2019/old/2018", "."):
        put(f"{folder}/{NAME}", wyoming[:500])
    with pytest.raises(FileNotFoundError, match=r"WY in 2019: FAIRBENCH_OFFLINE.*2019/1-Year/csv_pwy.zip in .*2019"):
        acs(states="WY", year=2019)


@pytest.mark.parametrize(
    ("year", "change", "reason"),
    [
        (2019, lambda table: table, "2018 or earlier"),
        (2017, lambda table: table, "serial numbers are those of 2018"),
        (2018, lambda table: pd.concat([of_year(table, 2014), table]), "5-year"),
        (2018, lambda table: table.assign(ST="06"), "another state"),
        (2018, lambda table: table.drop(columns="OCCP"), "no column OCCP"),
        (2018, lambda table: table.assign(AGEP="old"), "invalid value"),
        (2018, lambda table: table.to_csv(index=False).encode()[:-40], "Expected 140 columns"),
        (2018, lambda table: table[:0], "Empty"),
        (2019, lambda table: of_year(table, 2019).rename(columns={"RELP": "RELSHIPP"}), "unknown code 16"),
    ],
)
def test_a_file_that_is_not_what_its_place_says_is_refused(wyoming, put, year, change, reason):
    path = put(f"{year}/{NAME}", change(wyoming[:500]))
    with pytest.raises(FileNotFoundError, match=reason) as raised:
        acs(states="WY", year=year)
    assert str(path) in str(raised.value)


def test_a_cut_gzip_file_is_refused(wyoming, put):
    put(f"2018/{NAME}.gz", gzip.compress(wyoming.to_csv(index=False).encode(), 1)[:-100])
    with pytest.raises(FileNotFoundError, match="not a sound ACS file"):
        acs(states="WY")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"states": "Wyoming"}, "unknown state 'Wyoming'"),
        ({"states": ["WY", "wy"]}, "each once"),
        ({"states": []}, "one or more"),
        ({"year": [2018, 2018]}, "each once"),
    ],
)
def test_bad_options_are_refused_before_any_download(options, message):
    with pytest.raises(InputError, match=message):
        acs(**options)


@pytest.mark.parametrize("wrong", [{"year": 2013}, {"year": [2018, 2013]}, {"task": "wage"}, {"sensitive": ["age"]}])
def test_options_are_checked_before_a_run(wrong):
    check_arguments(acs, {"year": [2018], "states": ["WY"], "sensitive": ["race", "sex"]})
    with pytest.raises(InputError, match=next(iter(wrong))):
        check_arguments(acs, wrong)


class Bureau(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture
def asked(put, tmp_path, monkeypatch, pauses):
    """Serves the folder `site` as the Census Bureau and `site/mirror` as the mirror. Gives the paths asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Bureau, directory=tmp_path / "site")) as server:
        server.asked = []
        monkeypatch.setattr(acs_files, "SERVER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(acs_files, "MIRROR", f"{acs_files.SERVER}/mirror")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FAIRBENCH_OFFLINE")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.asked
        server.shutdown()


def test_each_year_is_downloaded_once_for_all_tasks(shared, wyoming, dictionaries, put, asked, caplog):
    archives = {
        "/data/pums/2018/1-Year/csv_pwy.zip": (shared / "data/acs/2018/1-Year/csv_pwy.zip").read_bytes(),
        "/data/pums/2016/1-Year/csv_pwy.zip": zipped(wyoming[:300].assign(SERIALNO=range(300)), "ss16pwy.csv"),
        "/experimental/2020/data/pums/1-Year/csv_pwy.zip": zipped(recoded(wyoming[:400], 2020, dictionaries)),
    }
    for path, content in archives.items():
        put(path[1:], content, under="site")
    with caplog.at_level(logging.INFO, "fairbench"):
        acs(task="mobility", states="WY", year=[2018, 2016, 2020], accept_changes=["race", "experimental"])
    assert caplog.messages[0].startswith("downloading csv_pwy.zip (1.2 MB)")
    data = acs(task="employment", states="WY", year=[2018, 2016, 2020], accept_changes=["race", "experimental"])
    assert data.domain.value_counts().to_dict() == {"2016": 300, "2018": 5740, "2020": 400}
    assert asked == list(archives)


def test_a_damaged_cache_is_mended(wyoming, put, asked):
    put("data/pums/2018/1-Year/csv_pwy.zip", content := zipped(wyoming[:500]), under="site")
    cached = put("fairbench/acs/2018/1-Year/csv_pwy.zip", content.replace(b",56,", b",56,9", 1), under="cache")
    assert len(acs(task="employment", states="WY")) == 500
    assert cached.read_bytes() == content


@pytest.mark.parametrize(
    ("serve", "reason", "tries"),
    [
        (lambda table: b"<html><head><title>Request Rejected</title></head></html>", "a web page", 4),
        (lambda table: zipped(table)[:-30], "not a zip file", 1),
        (lambda table: zipped(table, "psam_h56.csv"), "does not hold psam_p56.csv", 1),
        (lambda table: zipped(of_year(table, 2017)), "those of 2017", 1),
    ],
)
def test_a_bad_download_is_explained_and_not_cached(wyoming, put, asked, tmp_path, serve, reason, tries):
    put("data/pums/2018/1-Year/csv_pwy.zip", serve(wyoming[:500]), under="site")
    with pytest.raises(FileNotFoundError, match=f"{reason}.* Put http.*csv_pwy.zip in"):
        acs(states="WY")
    assert asked.count("/data/pums/2018/1-Year/csv_pwy.zip") == tries
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock"] == []


def test_the_mirror_is_second_and_must_give_the_pinned_file(shared, wyoming, put, asked):
    put("mirror/2018/1-Year/csv_pwy.zip", zipped(wyoming[:500]), under="site")
    with pytest.raises(FileNotFoundError, match=r"404.*/mirror/.*psam_p56.csv does not have the expected sha256"):
        acs(states="WY")
    put("mirror/2018/1-Year/csv_pwy.zip", (shared / "data/acs/2018/1-Year/csv_pwy.zip").read_bytes(), under="site")
    assert len(acs(task="employment", states="WY")) == 5740
    assert asked == ["/data/pums/2018/1-Year/csv_pwy.zip", "/mirror/2018/1-Year/csv_pwy.zip"] * 2


def test_every_missing_file_is_named_with_its_own_cause(wyoming, put, asked, pauses):
    put(f"2018/{NAME}", wyoming[:500])
    unsound = put("2018/psam_p10.csv", wyoming[:500])
    for state in ("ca", "tx"):
        put(f"data/pums/2018/1-Year/csv_p{state}.zip", b"<html>Request Rejected</html>", under="site")
    with pytest.raises(FileNotFoundError, match=r"^cannot get the ACS files of CA, VT, DE, TX in 2018\. ") as raised:
        acs(states=["CA", "WY", "VT", "DE", "TX"])
    for cause in (
        r"CA in 2018: \S+csv_pca.zip: the server sent a web page",
        r"VT in 2018: \S+csv_pvt.zip: the server answered 404[^;]*; \S+/mirror/\S+: the server answered 404",
        rf"DE in 2018: {unsound} is not a sound ACS file",
        r"TX in 2018: \S+csv_ptx.zip: the server sent a web page",
    ):
        assert raised.match(cause)
    assert pauses == [1, 2, 3]  # for the first file alone
    assert [path for path in asked if "mirror" in path] == ["/mirror/2018/1-Year/csv_pvt.zip"]


def test_files_that_are_missing_for_one_cause_share_it(put):
    with pytest.raises(FileNotFoundError, match=r"files of VT, WY in 2018: FAIRBENCH_OFFLINE forbids downloads\. Put"):
        acs(states=["VT", "WY"])
