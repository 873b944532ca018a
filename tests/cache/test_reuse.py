"""An outcome is reused only if nothing that could change it has changed, and then always."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fairbench
from fairbench.cache.code import harness_digest
from helpers import install, numbers, write_suite

pytestmark = pytest.mark.slow
LEARNER = """
import toys
{imports}
class Mine(toys.Cut):
    def predict(self, X):
        {late}
        return X.x > {cut}
"""
BY_PATH = "import pathlib; here = pathlib.Path(__file__).parent"
WAYS = {
    "star": ("from kit import *", "", "helper.CUT", "kit/helper.py"),
    "late path": (
        "",
        f"{BY_PATH}; import sys; sys.path.append(str(here / 'kit')); import helper",
        "helper.CUT",
        "kit/helper.py",
    ),
    "computed name": ("import importlib", "", "importlib.import_module('kit.' + 'helper').CUT", "kit/helper.py"),
    "run by path": (
        f"import runpy; {BY_PATH}",
        "",
        "runpy.run_path(str(here / 'kit/helper.py'))['CUT']",
        "kit/helper.py",
    ),
    "read by itself": (BY_PATH, "", "float((here / 'cut.txt').read_text()[-1])", "cut.txt"),
}


class Study:
    """Two learners that note their fits, of which only `mine` depends on anything."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "kit").mkdir()
        (folder / "kit" / "__init__.py").write_text("__all__ = ['helper']")

    def run(self, more=""):
        """The learners that had to be fitted."""
        tallies = {name: self.folder / f"{name}.tally" for name in ("mine", "other")}
        for tally in tallies.values():
            tally.unlink(missing_ok=True)
        mine = f'{{ use = "mine:Mine", label = "mine", tally = "{tallies["mine"]}" {more} }}'
        other = f'{{ use = "toys:Cut", label = "other", tally = "{tallies["other"]}" }}'
        suite = write_suite(self.folder, f'seeds = 1\ndatasets = "toys:table"\nlearners = [{mine}, {other}]')
        self.results = fairbench.run(suite, self.folder / "out", jobs=1)
        assert set(self.results.cells.status) == {"ok"}
        return [name for name, tally in tallies.items() if tally.exists()]


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(("imports", "late", "cut", "file"), WAYS.values(), ids=WAYS)
def test_an_edited_helper_is_noticed_however_it_is_reached(study, imports, late, cut, file):
    (study.folder / "mine.py").write_text(LEARNER.format(imports=imports, late=late, cut=cut))
    (study.folder / "kit" / "helper.py").touch()
    (study.folder / file).write_text("CUT = 0")
    assert study.run() == ["mine", "other"]
    before = numbers(study.results)
    (study.folder / file).write_text("CUT = 1")
    assert study.run() == ["mine"]
    assert not numbers(study.results).equals(before)
    (study.folder / file).write_text("CUT = 0")
    assert (study.run(), numbers(study.results).equals(before)) == ([], True)


def test_an_upgraded_dependency_of_a_library_or_a_new_optional_one_is_noticed(study, monkeypatch):
    site = study.folder / "env" / "site-packages"
    install(site, "deep", "1.0", "CUT = 0")
    install(site, "shallow", "1.0", "from deep import CUT")
    monkeypatch.syspath_prepend(site)
    imports = "import shallow\ntry:\n    import optional\nexcept ImportError:\n    pass"
    (study.folder / "mine.py").write_text(LEARNER.format(imports=imports, late="", cut="shallow.CUT"))
    assert (study.run(), study.run()) == (["mine", "other"], [])
    install(site, "deep", "2.0", "CUT = 1")
    assert study.run() == ["mine"]
    install(site, "optional", "1.0", "")
    assert study.run() == ["mine"]
    for name in ("deep", "shallow", "optional"):
        sys.modules.pop(name, None)


def test_a_file_under_a_linked_subfolder_counts_and_a_circle_of_links_ends(study):
    (study.folder / "mine.py").write_text(
        "import toys\nclass Mine(toys.Cut):\n    def __init__(self, tally, path): super().__init__(0, tally)"
    )
    (study.folder / "weights").mkdir()
    (study.folder / "weights" / "linked").symlink_to(study.folder / "kit")
    (study.folder / "weights" / "circle").symlink_to(study.folder / "weights")
    assert study.run(', path = "weights"') == ["mine", "other"]
    (study.folder / "kit" / "more.txt").write_text("1")
    assert study.run(', path = "weights"') == ["mine"]


def test_a_named_file_that_is_edited_during_the_run_and_restored_is_not_trusted(study):
    (study.folder / "mine.py").write_text(
        "import pathlib, toys\nclass Mine(toys.Cut):\n"
        "    def __init__(self, tally, path): super().__init__(0, tally); self.path = pathlib.Path(path)\n"
        "    def act(self, X, y): self.path.write_text('1'); self.path.write_text('0')\n"
    )
    (study.folder / "cut.txt").write_text("0")
    for expected in (["mine", "other"], ["mine"]):
        with pytest.warns(UserWarning, match="cut.txt was edited during the run"):
            assert study.run(', path = "cut.txt"') == expected


def test_a_suite_that_is_moved_with_its_results_reuses_them(tmp_path):
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "mine.py").write_text(LEARNER.format(imports="", late="", cut=0))
    suite = write_suite(tmp_path / "here", 'seeds = 1\ndatasets = "toys:table"\nlearners = "mine:Mine"')
    first = fairbench.run(suite, tmp_path / "here" / "out", jobs=1)
    shutil.move(tmp_path / "here", tmp_path / "there")
    second = fairbench.run(tmp_path / "there" / "suite.toml", tmp_path / "there" / "out", jobs=1)
    assert second.scores.equals(first.scores)  # the runtime too


SCRIPT = """
import abc, dataclasses, fairbench
KINDS = {"one", "two", "three"}

@dataclasses.dataclass
class Mine(abc.ABC):
    offset: float = 0
    fairbench_input = "frame"

    def fit(self, X, y):
        print("fitted", file=open("tally", "a"))
        return self

    def predict(self, X):
        import helper
        return X.duration > helper.CUT + self.offset + len(KINDS) + ("one" in {"one", "four"})

fairbench.run({"seeds": 1, "datasets": "german", "learners": [Mine, {"use": Mine(1), "label": "live"}]}, "out", jobs=1)
"""


def test_a_scripts_own_learner_is_reused_until_it_or_its_helper_changes(tmp_path):
    def fits(script=SCRIPT, cut=10):
        (tmp_path / "script.py").write_text(script)
        (tmp_path / "helper.py").write_text(f"CUT = {cut}")
        (tmp_path / "tally").write_text("")
        subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
        return len((tmp_path / "tally").read_text().split())

    assert [fits(), fits("# A comment\n" + SCRIPT)] == [2, 0]
    assert [fits(cut=20), fits(SCRIPT.replace("Mine(1)", "Mine(2)")), fits(SCRIPT.replace('"two", ', ""))] == [2, 1, 2]


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("reading/reader.py", False),
        ("report/page/writing.py", False),
        ("protocols/batch.py", True),
        ("adapters/river.py", True),
    ],
)
def test_only_the_harness_code_that_shapes_outcomes_counts(monkeypatch, file, counts):
    assert (Path(fairbench.__file__).parent / file).is_file()
    before, read_bytes = harness_digest(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read_bytes(path) + b"# a comment" * path.match(file))
    assert (harness_digest() != before) == counts


UNSEEN = {
    "opened by compiled code": ("pyarrow.memory_map(str(here / 'cut.txt')).read()[0] - 48", "cut.txt", True),
    "opened to update": ("int(open(here / ('cut' + 'txt'), 'r+').read())", "cuttxt", True),
    "optional": ("int((here / 'cut.txt').exists())", "cut.txt", False),
    "one of several": ("len(list(here.glob('*.cut')))", "new.cut", False),
    "in a folder": ("len(list((here / 'kit').glob('a' + '*')))", "kit/a", False),
    "optional submodule": ("int(extra is None)", "kit/extra.py", False),
}


@pytest.mark.parametrize("way", UNSEEN)
def test_a_file_that_python_never_opens_or_that_appears_later_counts(tmp_path, way):
    cut, name, exists = UNSEEN[way]
    study, imports = Study(tmp_path), f"import pyarrow; {BY_PATH}\ntry: from kit import extra\n"
    imports += "except ImportError: extra = None"
    (tmp_path / "mine.py").write_text(LEARNER.format(imports=imports, late="", cut=cut))
    if exists:
        (tmp_path / name).write_text("0")
    assert (study.run(), study.run()) == (["mine", "other"], [])
    (tmp_path / name).write_text("1")
    assert (study.run(), study.run()) == (["mine"], [])


OUTSIDE = {
    "a file outside the suite's folder": "int(open(here.parent / ('cut' + 'txt')).read())",
    "through a library": "int(pandas.read_csv(here.parent / ('cut' + 'txt'), header=None).iloc[0, 0])",
    "from the working folder": "int(open('cut' + 'txt').read())",
    "a listing": "len(os.listdir(here.parent / ('cu' + 'ts')))",
    "a variable": "int(os.environ['MY_CUT'])",
    "a variable that was not set": "int(os.getenv('MY_NEW_CUT', '0'))",
    "any variable": "sum(name == 'MY_NEW_CUT' for name in os.environ)",
    "named by a parameter": "pyarrow.memory_map(self.weights).read()[0] - 48",
}


@pytest.mark.parametrize("way", OUTSIDE)
def test_what_a_method_read_outside_its_folder_counts(tmp_path, monkeypatch, way):
    for name in ("suite", "cuts"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    study, source = (
        Study(tmp_path / "suite"),
        LEARNER.format(imports=f"import os, pandas, pyarrow; {BY_PATH}", late="", cut=OUTSIDE[way]),
    )
    source += "    def __init__(self, tally, weights=''): super().__init__(0, tally); self.weights = weights"
    (study.folder / "mine.py").write_text(source)
    more = ', weights = "cuttxt"' if "parameter" in way else ""
    (tmp_path / "cuttxt").write_text("0")
    monkeypatch.setenv("MY_CUT", "0")
    assert (study.run(more), study.run(more)) == (["mine", "other"], [])
    before = numbers(study.results)
    for name in ("cuttxt", "cuts/new"):
        (tmp_path / name).write_text("1")
    for name in ("MY_CUT", "MY_NEW_CUT"):
        monkeypatch.setenv(name, "1")
    assert (study.run(more), numbers(study.results).equals(before)) == (["mine"], False)


def test_a_librarys_own_probes_of_the_machine_do_not_count(study, monkeypatch, tmp_path_factory):
    (settings := tmp_path_factory.mktemp("home") / ".prober").write_text("0")
    monkeypatch.setenv("HOME", str(settings.parent))
    probes = "os.getenv('TERM'), open(os.path.expanduser('~/.prober')).read(), subprocess.run(['uname'])"
    install(site := study.folder / "site-packages", "prober", "1.0", f"import os, subprocess\ndef probe(): {probes}")
    monkeypatch.syspath_prepend(site)
    (study.folder / "mine.py").write_text(LEARNER.format(imports="import prober", late="prober.probe()", cut=0))
    assert study.run() == ["mine", "other"]
    monkeypatch.setenv("TERM", "another")
    settings.write_text("1")
    assert study.run() == []
    sys.modules.pop("prober", None)


@pytest.mark.parametrize(
    ("start", "what"),
    [
        ("import subprocess; subprocess.run(['true'])", "the program true"),
        ("import os; os.system('true or false')", "the program true"),
        ("import multiprocessing as m; p = m.get_context('spawn').Process(); p.start(); p.join()", "a child process"),
    ],
)
def test_a_cell_whose_code_starts_a_process_is_never_reused_and_says_why(study, start, what):
    (study.folder / "mine.py").write_text(LEARNER.format(imports="", late=start, cut=0))
    for expected in (["mine", "other"], ["mine"]):
        with pytest.warns(UserWarning, match=f"run again every time.*mine started {what}"):
            assert study.run() == expected
    assert what in study.results.cells.message[0]


def test_a_file_that_moves_within_a_named_folder_or_a_module_that_becomes_a_package_counts(study):
    imports = f"import helper; {BY_PATH}; weights = here / 'weights'"
    (study.folder / "mine.py").write_text(LEARNER.format(imports=imports, late="", cut="helper.CUT"))
    (study.folder / "helper.py").write_text("CUT = 0")
    (study.folder / "weights" / "old").mkdir(parents=True)
    (study.folder / "weights" / "old" / "model").write_text("0")
    assert (study.run(), study.run()) == (["mine", "other"], [])
    (study.folder / "weights" / "old").rename(study.folder / "weights" / "new")
    assert study.run() == ["mine"]
    (study.folder / "helper").mkdir()
    (study.folder / "helper" / "__init__.py").write_text("CUT = 1")
    assert (study.run(), study.run()) == (["mine"], [])


READ_INDIRECTLY = {
    "made if absent": "p = here / ('cu' + 't'); p.exists() or p.write_text('0'); cut = int(p.read_text())",
    "opened to append": "f = open(here / ('cu' + 't'), 'a+'); f.seek(0); cut = int(f.read())",
    "in a pool of threads": "cut = int(next(ThreadPoolExecutor().map(pathlib.Path.read_text, [here / ('cu' + 't')])))",
    "by a pattern": "cut = len(list(here.glob('ne' + '?')))",
}


@pytest.mark.parametrize("way", READ_INDIRECTLY)
def test_a_file_counts_however_python_reaches_it_whatever_its_folder_is_called(tmp_path, way):
    (folder := tmp_path / "study [v2]").mkdir()
    study, imports = Study(folder), f"{BY_PATH}; from concurrent.futures import ThreadPoolExecutor"
    (folder / "mine.py").write_text(LEARNER.format(imports=imports, late=READ_INDIRECTLY[way], cut="cut"))
    if way != "made if absent":
        (folder / "cut").write_text("0")
    assert (study.run(), study.run()) == (["mine", "other"], [])
    for name in ("cut", "new"):
        (folder / name).write_text("1")
    assert study.run() == ["mine"]


@pytest.mark.filterwarnings("error")
def test_a_model_that_is_saved_and_read_back_is_no_input(study):
    late = "(here / 'm.tmp').write_text(str(id(X))); (here / 'm.tmp').replace(here / 'm.txt')"
    late += "; (here / 'm.txt').read_text()"
    (study.folder / "mine.py").write_text(LEARNER.format(imports=BY_PATH, late=late, cut=0))
    (study.folder / "m.txt").write_text("from an earlier run")
    assert study.run() == ["mine", "other"]
    (study.folder / "m.txt").write_text("from another cell")
    assert study.run() == []
