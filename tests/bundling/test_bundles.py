"""`fairbench bundle` and `fairbench rerun`. tests/public/test_installed.py reruns one in a new environment."""

import io
import json
import shutil
import zipfile

import pandas as pd
import pytest

import fairbench
from helpers import ROOT, people

pytestmark = pytest.mark.slow
SUITE = """
seeds = 5
metrics = ["accuracy", "statistical_parity", "runtime"]
learners = ["majority", { use = "mine:Above", api_key = "sk-MADEUP-12345" }]

[[datasets]]
use = "file"
label = "loans"
path = "PATH"
target = "approved"
favorable = "yes"
sensitive = "sex"
drop = ["id"]
"""
MINE = """
from pieces.cuts import CUT

class Above:
    fairbench_input = "frame"
    def __init__(self, api_key=None): self.api_key = api_key
    def fit(self, X, y): print(X.income.tolist()); return self
    def predict(self, X): return X.income > CUT
"""


def write_study(folder, path="data/loans.csv"):
    files = {"study.toml": SUITE.replace("PATH", path), "mine.py": MINE, "unused.py": "", "pieces/cuts.py": "CUT = 0.5"}
    files["data/loans.csv"] = people().assign(income=lambda rows: rows.income + 1e-7 * rows.id).to_csv(index=False)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    fairbench.run(write_study(folder), folder / "results", seeds=2, jobs=1)
    return folder


@pytest.fixture
def home(original, tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "another key")
    return shutil.copytree(original, tmp_path / "home")


def bundled(cli, results, *options):
    done = cli("bundle", results, "--out", zipped := results.parent / "sent.zip", *options)
    assert done.status == 0, done.err
    with zipfile.ZipFile(zipped) as archive:
        archive.extractall(results.parent / "elsewhere")
        return done.out, {name.removeprefix("sent/"): archive.read(name) for name in archive.namelist()}


def test_it_holds_the_study_and_none_of_its_rows_or_secrets(home, cli):
    printed, files = bundled(cli, home / "results")
    assert {name for name in files if name.startswith("study/")} == {
        "study/study.toml",
        "study/mine.py",
        "study/pieces/cuts.py",
    }
    assert not [name for name in files if "outcomes" in name or "logs" in name or ".fairbench" in name]
    tables = [pd.read_parquet(io.BytesIO(files[name])).to_csv() for name in files if name.endswith(".parquet")]
    everything = "".join(
        [*tables, *(files[name].decode() for name in files if not name.endswith((".parquet", ".whl")))]
    )
    incomes = [str(income)[:9] for income in pd.read_csv(home / "data/loans.csv").income[1:] if len(str(income)) > 8]
    assert any(income in log.read_text() for income in incomes for log in (home / "results/logs").iterdir())
    assert [private for private in (*incomes, "MADEUP", str(home.parent)) if private in everything] == []
    assert f"pandas=={pd.__version__}\n" in files["requirements.txt"].decode()
    for listing in printed, files["README.md"].decode():
        assert "study/pieces/cuts.py" in listing and "study/data/loans.csv, which a rerun needs" in listing


def test_without_its_data_a_rerun_says_what_is_missing(home, cli):
    bundled(cli, home / "results")
    done = cli("rerun", home / "elsewhere/sent", "--jobs", 1)
    assert done.status == 2 and "study/data/loans.csv: cannot be read" in done.err


def test_with_its_data_it_agrees_until_the_code_is_changed(home, cli):
    _, files = bundled(cli, home / "results", "--with-data", "--with-outcomes", "--with-logs")
    assert sum(name.startswith("results/outcomes/") for name in files) == 4
    unpacked = shutil.move(home / "elsewhere/sent", home.parent / "far")
    shutil.rmtree(home)
    done = cli("rerun", unpacked, "--jobs", 1)
    assert done.status == 0 and "All 8 scores of 4 cells are the same" in done.out
    (unpacked / "study/pieces/cuts.py").write_text("CUT = 1.0")
    done = cli("rerun", unpacked, "--jobs", 1)
    assert done.status == 1 and "4 of the 8 scores" in done.out and "majority" not in done.out


def test_merged_suites_of_one_name_and_an_absolute_path(home, cli):
    other = write_study(home / "other", path=str(home / "other/data/loans.csv"))
    other.write_text(other.read_text().replace('"majority", ', '"logistic", '))
    fairbench.run(other, home / "more", seeds=3, jobs=1)
    fairbench.merge(home / "results", home / "more", out=home / "both")
    _, files = bundled(cli, home / "both", "--with-data")
    assert {"study-1/data/loans.csv", "study-2/loans.csv", "study-2/mine.py"} <= files.keys()
    assert "of 8 cells are the same" in cli("rerun", home / "elsewhere/sent", "--jobs", 1).out


def test_a_module_that_was_edited_since_the_run_is_refused(home, cli):
    (home / "pieces/cuts.py").write_text("CUT = 1.0")
    assert "cuts.py has been edited" in cli("bundle", home / "results", "--out", home / "sent.zip").err
    assert not (home / "sent.zip").exists()


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = "sk-0123456789"',
        'def f(a, token="0123456789"): pass',
        'x = {"password": "0123456789"}',
        "# hush-hush-hush",
    ],
)
def test_a_secret_in_a_module_is_refused(line, monkeypatch):
    from fairbench.bundling.secrets import refuse_secrets

    monkeypatch.setenv("SOME_TOKEN", "hush-hush-hush")
    refuse_secrets("fine.py", b'pad_token = "<pad>"\nkey = os.environ["MY_API_KEY"]')
    with pytest.raises(fairbench.InputError, match=r"line 2 of mine\.py .*--with-secrets"):
        refuse_secrets("mine.py", f"import os\n{line}".encode())


def test_it_replaces_a_bundle_and_no_other_file(home, cli):
    assert "is no bundle" in cli("bundle", home / "results", "--out", home / "data/loans.csv").err
    assert bundled(cli, home / "results")[1].keys() == bundled(cli, home / "results")[1].keys()


def test_a_folder_from_someone_else_cannot_point_at_my_files(home, cli, tmp_path):
    mine = write_study(tmp_path / "mine").parent
    (mine / "study.toml").write_text('datasets = "german"\nlearners = "majority"')
    local = home / "results/.fairbench-suites.json"
    local.write_text(json.dumps([suite | {"folder": str(mine)} for suite in json.loads(local.read_text())]))
    assert "is not beside the suite" in cli("bundle", home / "results", "--out", home / "sent.zip", "--with-data").err


def test_a_key_that_an_earlier_release_stored_is_left_out(tmp_path, cli, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/stored/format-2-private", tmp_path / "old")
    (tmp_path / "mine.py").write_text("")
    record = json.loads((folder / "fairbench-run.json").read_text())
    record["code"] = {name: code | {"sources": {}} for name, code in record["code"].items()}
    (folder / "fairbench-run.json").write_text(json.dumps(record))
    monkeypatch.chdir(tmp_path)
    _, files = bundled(cli, folder)
    assert b"fairbench-harness==0.2.0" in files["requirements.txt"]
    assert not [name for name, content in files.items() if b"sk-MADEUP123" in content]


def test_a_module_that_it_holds_anyway_can_be_added(home, cli, monkeypatch):
    monkeypatch.chdir(home)
    assert "study/mine.py" in bundled(cli, home / "results", "--add", "mine.py")[1]
