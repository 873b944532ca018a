import subprocess
import sys

import pytest

import fairbench
import toys
from fairbench import InputError
from fairbench.core.registry import DISTRIBUTION, Registry
from fairbench.testing import assert_conforms, checks
from helpers import ROOT

BUILT_IN = [entry.name for entry in Registry().entries if entry.package == DISTRIBUTION and entry.kind != "dataset"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution on the path, as pip would."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def add(package, code=None):
        module = package.replace("-", "_")
        (info := tmp_path / f"{module}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.2\n")
        if code:
            (info / "entry_points.txt").write_text(f"[fairbench]\n{module} = {module}\n")
            (tmp_path / f"{module}.py").write_text(code)
            modules.append(module)
        monkeypatch.syspath_prepend(tmp_path)  # again, for its clearing of the import caches

    yield add
    for module in modules:
        sys.modules.pop(module, None)


def offering(names, hook="learners"):
    return f"import fairbench, toys\n@fairbench.hookimpl\ndef fairbench_{hook}():\n    return {names}\n"


def test_a_plugin_is_listed_and_runs_in_workers_beside_broken_ones(install, cli, tmp_path):
    install("good-one", offering("{'by-name': 'toys:Cut', 'by-object': toys.Coin, 'dangling': 'nowhere:Thing'}"))
    install("raises", "raise RuntimeError('no licence')")
    install("misspelt", offering({}, hook="learner"))
    listed = cli("list")
    assert ["learner", "by-name", "good-one", "1.2"] in [line.split() for line in listed.out.splitlines()]
    assert listed.status == 0
    assert "raises (from raises) failed to load: RuntimeError: no licence" in listed.err
    assert "fairbench_learner" in listed.err
    assert "good-one/dangling is broken" in cli("list", "dangling").err
    suite = {"seeds": 1, "datasets": "toys:table", "learners": ["by-name", "good-one/by-object"]}
    with pytest.warns(UserWarning, match="failed to load"):
        assert fairbench.run(suite, tmp_path / "out", jobs=1).cells.status.tolist() == ["ok", "ok"]


def test_a_plugin_shadows_a_built_in_and_two_clash_only_when_used(install):
    install("first", offering({"majority": "toys:Cut", "twin": "toys:Cut"}))
    install("second", offering({"twin": "toys:table"}, hook="datasets"))
    with pytest.warns(UserWarning, match="first/majority shadows the built-in"):
        assert isinstance(fairbench.create("majority"), toys.Cut)
    assert not isinstance(fairbench.create("fairbench-harness/majority"), toys.Cut)
    with pytest.raises(InputError, match=r"(first/twin and second/twin|second/twin and first/twin)"):
        fairbench.create("twin")
    assert len(fairbench.create("second/twin", n=50)) == 50


def test_the_command_stops_beside_the_other_fairbench(install, cli):
    install("fairbench")
    done = cli("list")
    assert (done.status, "unrelated library" in done.err) == (2, True)


def test_list_shows_parameters_defaults_and_citation(cli):
    printed = cli("list", "faht").out
    assert ["grace_period", "200", "int", ">", "0"] in [line.split() for line in printed.splitlines()]
    assert "@inproceedings" in printed
    assert {line.split()[0] for line in cli("list", "selectors").out.splitlines()[2:]} == {"selector"}


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(argument):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fairbench", argument], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported) == (0, True)
    assert not imported & {"pandas", "sklearn", "numba", "numpy"}


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_conform(name):
    assert checks(name)
    assert_conforms(name)


class Fragile(toys.CountsRows):
    def predict_one(self, x):
        return len(x["job"]) / self.seen > 1


class Scribbles(toys.Unseeded):
    def fit(self, X, y):
        y[0] = 1 - y[0]
        self.helper = lambda: 0


@pytest.mark.parametrize(
    ("learner", "failed"),
    [
        (toys.Cheats, "no_label_before_its_prediction"),
        (toys.LearnsFirst, "no_label_before_its_prediction"),
        (toys.LearnsFirst, "block_path_equals_row_path"),
        (toys.Unseeded, "seeding"),
        (Fragile, "predicting_before_learning"),
        (Scribbles, "inputs_unchanged"),
        (Scribbles, "pickling"),
    ],
)
def test_a_faulty_learner_fails_its_check(learner, failed):
    with pytest.raises(AssertionError, match=f"(?m)^{failed}: "):
        assert_conforms(learner)


def test_the_check_command_survives_a_crash(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    done = cli("check", "toys:Segfaults", "toys:Cheats", "toys:CountsRows", "toys:table")
    assert done.status == 1
    assert "SIGSEGV" in done.out
    assert "failed no_label_before_its_prediction" in done.out
    assert "toys:CountsRows: 7 passed\ntoys:table: 2 passed" in done.out


@pytest.mark.parametrize("name", ["3d", "a b", "class", "json", "faht", "numpy"])
def test_new_plugin_refuses_a_name_that_cannot_work(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert cli("new-plugin", name).status == 2
    assert not list(tmp_path.iterdir())
