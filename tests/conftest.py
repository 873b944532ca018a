import logging
import os
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ["FAIRBENCH_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "Agg"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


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
        tab.on("request", lambda request: request.url == address or faults.append(request.url))
        tab.goto(address)
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert faults == []
