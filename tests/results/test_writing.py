"""A results folder is old or new wherever its writing stops, and a rerun loses nothing without a word."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import psutil
import pytest

import fairbench
from fairbench import InputError
from fairbench.isolation import gauges
from fairbench.report.page.writing import write_report
from helpers import numbers, people, write_suite

pytestmark = pytest.mark.slow
WRITES = [(Path, "write_bytes"), (Path, "replace"), (Path, "unlink"), (Path, "mkdir"), (shutil, "copyfile")]


def suite(*learners, **more):
    return {
        "name": "study",
        "seeds": 1,
        "datasets": "german",
        "learners": list(learners),
        "metrics": "accuracy",
        **more,
    }


def content(folder):
    """All that a reader gets, with each cell's outcome."""
    results = fairbench.load(folder)
    tables = [getattr(results, name).method.tolist() for name in ("leaderboard", "scores", "cells", "groups")]
    answers = [results.outcome(cell).y_pred.tolist() for cell in results.cells.cell]
    return tables, answers, results.record["name"], len(results.record["suites"])


def states_at_each_write(monkeypatch, folder, copies, act):
    """Copies of the folder as a kill before each write would leave it."""
    numbered, is_copying = itertools.count(), []

    def spying(real):
        def write(*arguments, **keywords):
            if not is_copying and any(str(argument).startswith(str(folder)) for argument in arguments[:2]):
                is_copying.append(True)
                shutil.copytree(folder, copies / f"{next(numbered):03}")
                is_copying.clear()
            return real(*arguments, **keywords)

        return write

    with monkeypatch.context() as patch:
        for owner, name in WRITES:
            patch.setattr(owner, name, spying(getattr(owner, name)))
        act()
    return sorted(copies.iterdir())


@pytest.mark.parametrize("command", ["run", "merge"])
def test_a_stop_at_any_write_leaves_the_old_or_the_new(tmp_path, monkeypatch, command):
    out, other = tmp_path / "out", tmp_path / "other"
    fairbench.run(suite("majority"), out, jobs=1)
    fairbench.run(suite("majority", "no-change", name="other"), other, jobs=1)
    (out / "report").mkdir()
    (out / "report/.fairbench-files").write_text("index.html")
    (out / "report/index.html").write_text("on the old tables")

    def act(folder=out):
        if command == "run":
            fairbench.run(suite("majority", "no-change"), folder, jobs=1, fresh=True)
        else:
            fairbench.merge(other, folder, out=folder)

    old, old_seconds = content(out), (results := fairbench.load(out)).outcome(results.cells.cell[0]).seconds
    stopped = states_at_each_write(monkeypatch, out, tmp_path / "copies", act)
    new = content(out)
    found = [[old, new].index(content(folder)) for folder in stopped]
    assert found == sorted(found)
    assert min(found.count(0), found.count(1)) > 5
    for folder, is_new in zip(stopped, found, strict=True):
        assert not (is_new and (folder / "report/index.html").exists())
        assert is_new or fairbench.load(folder).outcome(results.cells.cell[0]).seconds == old_seconds
    act(resumed := stopped[found.index(1) + 3])
    assert content(resumed)[:2] == new[:2]
    assert not list(resumed.glob(".fairbench-[dp]*"))


def test_a_stopped_report_leaves_the_old_page(tmp_path, monkeypatch):
    results = fairbench.run(suite("majority"), tmp_path, jobs=1)
    page = write_report(results)
    before = page.read_text()
    monkeypatch.setattr("jinja2.Template.render", lambda *_, **__: sys.exit())
    with pytest.raises(SystemExit):
        write_report(results)
    assert page.read_text() == before
    assert (page.parent / "tables.tex").exists()


def test_a_rerun_says_what_left_and_refuses_merged_results(tmp_path, caplog):
    fairbench.run(suite("majority", "no-change", metrics=["accuracy", "f1"]), tmp_path / "a", jobs=1)
    assert fairbench.run(suite("majority"), tmp_path / "a", jobs=1).cells.method.tolist() == ["majority"]
    assert "1 finished cells; the methods 'no-change'; the metrics 'f1'" in caplog.text
    fairbench.merge(tmp_path / "a", out=tmp_path / "merged")
    with pytest.raises(InputError, match="holds merged results"):
        fairbench.run(suite("no-change"), tmp_path / "merged", jobs=1)
    assert fairbench.load(tmp_path / "merged").cells.method.tolist() == ["majority"]


@pytest.mark.filterwarnings("ignore:.*identifier")
def test_cells_whose_data_cannot_be_had_are_kept_and_the_rest_run(tmp_path):
    people().to_csv(path := tmp_path / "people.csv", index=False)
    own = {"use": "file", "label": "own", "path": path, "target": "approved", "favorable": "yes", "sensitive": "sex"}
    before = fairbench.run(suite("majority", datasets=[own]), tmp_path / "out", jobs=1)
    path.rename(tmp_path / "away.csv")
    for _ in range(2):
        with pytest.warns(UserWarning, match="own cannot be had now"):
            fairbench.run(suite("majority", "no-change", datasets=[own, "german"]), tmp_path / "out", jobs=1)
        after = fairbench.load(tmp_path / "out")
        assert after.cells.status.tolist() == ["ok", "error", "ok", "ok"]
        assert numbers(after).loc[["own"]].equals(numbers(before))
        assert list(after.record["datasets"]) == ["own", "german"]
    with pytest.raises(InputError, match="No such file"):  # under other options, the stored cells are not these
        fairbench.run(suite("majority", datasets=[own | {"favorable": "no"}]), tmp_path / "out", jobs=1)
    assert numbers(fairbench.load(tmp_path / "out")).equals(numbers(after))


def test_a_suite_file_of_the_users_own_is_not_overwritten(tmp_path):
    fairbench.run(suite("majority"), tmp_path / "a", jobs=1)
    (own := tmp_path / "mine" / "fairbench-suite.toml").parent.mkdir()
    own.write_text("# mine")
    with pytest.raises(InputError, match="not written by fairbench"):
        fairbench.run(suite("majority"), own.parent, jobs=1)
    with pytest.raises(InputError, match="not written by fairbench"):
        fairbench.merge(tmp_path / "a", out=own.parent)
    assert own.read_text() == "# mine"


def test_a_file_system_without_locks(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.warns(UserWarning, match="cannot be locked"):
        assert not fairbench.run(suite("majority"), tmp_path, jobs=1).failed


def test_on_windows_results_can_be_read(tmp_path):
    fairbench.run(suite("majority"), tmp_path / "out", jobs=1)
    program = """if True:
        import select, signal, sys
        sys.modules["fcntl"] = sys.modules["resource"] = None
        del select.poll, signal.SIGUSR1, signal.SIGKILL
        sys.modules.pop("selectors", None)
        from fairbench.cli import main
        for arguments in ("show out", "merge out --out merged", "run streaming"):
            sys.argv[1:] = arguments.split()
            try:
                main()
            except SystemExit as end:
                print("status", end.code)
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert [line for line in done.stdout.splitlines() if "status" in line] == ["status 0", "status 0", "status 2"]
    assert "use WSL" in done.stderr


def test_a_containers_quota_sets_the_number_of_workers(monkeypatch, tmp_path):
    from fairbench.isolation.pool import available_cores

    (quota := tmp_path / "cpu.max").write_text("200000 100000")
    real_open, real_exists = open, os.path.exists
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr("os.path.exists", lambda path: path == "/sys/fs/cgroup/cpu.max" or real_exists(path))
    monkeypatch.setattr(
        "builtins.open", lambda path, *a, **k: real_open(quota if path == "/sys/fs/cgroup/cpu.max" else path, *a, **k)
    )
    assert available_cores() == 2


def test_what_a_learner_prints_does_not_fill_the_disk(tmp_path, monkeypatch):
    (tmp_path / "loud.py").write_text(
        "import os, time, toys\n"
        "class Loud(toys.Coin):\n"
        "    def fit(self, X, y):\n"
        "        for _ in range(100):\n"
        "            print('x' * 10**6)\n"
        "            time.sleep(0.01)\n"
        "        print('on disk:', os.fstat(1).st_size)\n"
        "        return self\n"
    )
    path = write_suite(tmp_path, 'seeds = 1\ndatasets = "german"\nlearners = "loud:Loud"')
    results = fairbench.run(path, tmp_path / "out", jobs=1)
    printed = (results.folder / results.cells.log[0]).read_text()
    assert int(printed.split()[-1]) < 50e6
    assert len(printed) < gauges.KEPT_OUTPUT_BYTES + 100


def test_compiled_methods_run_where_no_cache_can_be_written():
    program = """if True:
        import numba.core.caching, fairbench.core.registry, pandas as pd
        def read_only(self):
            raise OSError("Read-only file system")
        numba.core.caching._CacheLocator.ensure_cache_path = read_only
        for entry in fairbench.core.registry.Registry().entries:
            entry.load()
        print(fairbench.create("cart").fit(pd.DataFrame({"x": [0.0, 1.0]}), [0, 1]).classes_)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "[0 1]", done.stderr


def test_no_report_is_written_beside_other_tables_than_its_own(tmp_path, monkeypatch):
    earlier = fairbench.run(suite("majority"), tmp_path, jobs=1)
    later = fairbench.run(suite("no-change"), tmp_path, jobs=1)
    with pytest.raises(InputError, match="replaced since they were loaded"):
        write_report(earlier)
    monkeypatch.setattr("jinja2.Template.render", lambda *_, **__: fairbench.merge(tmp_path, out=tmp_path))
    with pytest.raises(InputError, match="in use"):
        write_report(later)


def test_reports_can_be_written_in_threads_and_start_no_process(study, tmp_path):
    folders = [shutil.copytree(study.folder, tmp_path / name) for name in "ab"]
    before = psutil.Process().children()
    with joblib.parallel_config("threading"):
        pages = joblib.Parallel(2)(joblib.delayed(write_report)(folder, datasets="table") for folder in folders)
    assert pages[0].read_text() == pages[1].read_text()
    assert psutil.Process().children() == before
