import importlib
import logging
import os
import shutil
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ["FAIRBENCH_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "Agg"
os.environ["COLUMNS"] = "100"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

IS_NEWEST = bool(os.environ.get("FAIRBENCH_TEST_NEWEST"))  # set by `make test-newest`


def deprecation_filters():
    """List the (category, module pattern) pairs that are errors in `make test-newest`, and none elsewhere."""
    if not IS_NEWEST:
        return []
    helpers = [file.stem for file in Path(__file__).parent.glob("*.py")]
    ours = "|".join(["fairbench", "fairbench_plugins", "tests", *helpers])
    categories = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
    # scikit-learn reports a deprecated argument from its own module, and not from its caller's.
    return [(category, rf"({ours})(\.|$)") for category in categories] + [(FutureWarning, r"sklearn\.")]


def make_deprecations_errors():
    for category, module in deprecation_filters():
        warnings.filterwarnings("error", category=category, module=module)


def pytest_configure(config):
    for category, module in deprecation_filters():  # for imports, and for fixtures that tests share
        config.addinivalue_line("filterwarnings", f"error::{category.__name__}:{module}")
    if IS_NEWEST:
        import fairbench
        import fairbench_plugins.baselines

        for module in (fairbench, fairbench_plugins.baselines):
            if not Path(module.__file__).resolve().is_relative_to(Path(sys.prefix).resolve()):
                raise pytest.UsageError(f"the installed wheel should be tested, and not {module.__file__}")


@pytest.fixture(autouse=True)
def deprecations_are_errors():
    """Put the filters first again, so that a test that ignores all warnings does not ignore these."""
    make_deprecations_errors()


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference outputs that may sit beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the test data in {folder}")
        pytest.skip("no folder of test data beside the checkout")
    return folder


@pytest.fixture
def publishers_files(shared, monkeypatch):
    """Lets the downloaded datasets find their files."""
    monkeypatch.setenv("FAIRBENCH_DATA", str(shared / "data"))


@pytest.fixture
def compas_file(request, monkeypatch):
    """Lets `compas` find its file, which scripts/fetch_compas.py puts in $FAIRBENCH_TEST_COMPAS."""
    folder = os.environ.get("FAIRBENCH_TEST_COMPAS")
    if not folder:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("run `python scripts/fetch_compas.py FOLDER` and set FAIRBENCH_TEST_COMPAS to that folder")
    if "publishers_files" in request.fixturenames:
        request.getfixturevalue("publishers_files")  # first, because it replaces the variable
    monkeypatch.setenv("FAIRBENCH_DATA", folder, prepend=os.pathsep)
    return Path(folder) / "compas-scores-two-years.csv"


@pytest.fixture(scope="session")
def torch():
    """PyTorch, which `make torch` installs. In CI only the newest Python may lack it."""
    if os.environ.get("CI") and not IS_NEWEST:
        return importlib.import_module("torch")
    return pytest.importorskip("torch")


@pytest.fixture
def pauses(monkeypatch):
    """Skips the pauses between a download's tries, and gives their lengths in seconds."""
    skipped = []
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=skipped.append))
    return skipped


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, which is quicker. Gives its status, output and messages."""
    from fairbench.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["fairbench", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("fairbench"), "handlers", [])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped, warnings.catch_warnings(action="default"):
            make_deprecations_errors()
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def program():
    """Finds a system program. CI installs them, so there a missing one is a failure."""

    def find(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return shutil.which(name)

    return find


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=arguments)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a copy of one page, alone in its folder. It may fetch nothing, and its console must stay empty."""
    tabs, faults = [], []

    def opened(page, width=1280):
        (alone := tmp_path / f"alone-{len(tabs)}").mkdir()
        address = Path(shutil.copy(page, alone)).as_uri()
        tabs.append(tab := browser.new_page(viewport={"width": width, "height": 800}, has_touch=width < 500))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("pageerror", faults.append)
        tab.on("request", lambda request: request.url.partition("#")[0] == address or faults.append(request.url))
        tab.goto(address)
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert faults == []


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Results with a sweep, a constant, a failure, streams, and labels that look like markup."""
    import fairbench
    from helpers import write_suite
    from study import STUDY

    folder = tmp_path_factory.mktemp("study")
    return fairbench.run(write_suite(folder, STUDY), folder / "out", jobs=1)
