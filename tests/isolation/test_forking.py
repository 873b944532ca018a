"""The command's workers are copies of its own process, and are as isolated as new ones."""

import json
import sys

import psutil
import pytest

import fairbench
from helpers import command, wait_until, write_suite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every worker starts anew")
PROBES = """
import os, subprocess, sys, tempfile, time
from pathlib import Path

import toys

IMPORTED_BY = os.getpid()


class Reports(toys.Cut):
    def act(self, X, y):
        import threadpoolctl

        files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        self.details_ = {
            "is_a_copy": "typer" in sys.modules,
            "the same anywhere": {
                "hash": hash("text"),
                "threads": max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()),
                "imported here": IMPORTED_BY == os.getpid(),
                "own session": os.getsid(0) == os.getpid(),
                "own folder": Path(tempfile.gettempdir()).name == os.environ["FAIRBENCH_WORKER"],
                "sockets and pipes": sum("socket:" in name or "pipe:" in name for name in files),
            },
        }
        print("said by a method")


class LooksAtTheScript(toys.Cut):
    def act(self, X, y):
        import __main__  # as some libraries do


class LeavesADaemon(toys.Cut):
    def act(self, X, y):
        if not os.fork():
            os.setsid()
            if not os.fork():
                Path("daemon").write_text(str(os.getpid()))
                time.sleep(60)
            os._exit(0)
        while not Path("daemon").exists():
            time.sleep(0.01)
        time.sleep(0.1)
        os._exit(1)
"""


def suite_of(folder, *learners):
    suite = write_suite(folder, f'seeds = 1\ndatasets = "toys:table"\nlearners = {json.dumps(learners)}')
    (folder / "probes.py").write_text(PROBES)
    return suite


def reported(results):
    return json.loads(results.cells.details[0])["parts"]["Reports"]


def test_a_copy_is_what_a_new_worker_would_be_and_either_reuses_the_others_outcome(tmp_path):
    suite = suite_of(tmp_path, "probes:Reports", "sklearn.linear_model:RidgeClassifier")
    done = command("run", suite, "--jobs", 2, "--out", "copied", cwd=tmp_path)
    copied, anew = fairbench.load(tmp_path / "copied"), fairbench.run(suite, tmp_path / "anew", jobs=1)
    assert (done.returncode, reported(copied)["is_a_copy"], reported(anew)["is_a_copy"]) == (0, True, False)
    assert reported(copied)["the same anywhere"] == reported(anew)["the same anywhere"]
    assert "said by a method" in copied.path_of(copied.cells.log[0]).read_text()
    assert "said by" not in done.stdout + done.stderr
    assert fairbench.run(suite, copied.folder).cells.outcome.tolist() == copied.cells.outcome.tolist()
    assert "every cell is already stored" in command("run", suite, "--out", "anew", cwd=tmp_path).stderr


@pytest.mark.slow
def test_a_copy_that_fails_harms_nothing_and_leaves_nothing(tmp_path):
    failing = ["probes:LeavesADaemon", "toys:Segfaults", "toys:CallsExit", "toys:HangsNatively"]
    suite = suite_of(tmp_path, *failing, "toys:Cut")
    done = command("run", suite, "--jobs", 4, "--timeout", 3, "--out", "out", cwd=tmp_path)
    cells = fairbench.load(tmp_path / "out").cells
    assert (done.returncode, cells.status.tolist()) == (1, ["crashed"] * 3 + ["timeout", "ok"])
    assert "SIGSEGV" in cells.message[1]
    daemon = int((tmp_path / "daemon").read_text())
    wait_until(lambda: not psutil.pid_exists(daemon) or psutil.Process(daemon).status() == "zombie", seconds=5)


@pytest.mark.slow
def test_a_built_ins_code_is_on_record_although_the_command_imported_it(tmp_path):
    suite = write_suite(tmp_path, 'seeds = 1\ndatasets = "german"\nlearners = "logistic"')
    command("run", suite, "--out", "out", cwd=tmp_path)
    records = [json.loads(path.read_text()) for path in (tmp_path / "out/.fairbench-code").iterdir()]
    [record] = [one for one in records if "fairbench_plugins/baselines/logistic.py" in one["modules"]]
    assert "fairbench_plugins/baselines/newton.py" in record["modules"] and "scikit-learn" in record["versions"]


@pytest.mark.slow
def test_a_method_that_imports_the_main_script_is_reused_by_the_command(tmp_path):
    suite = suite_of(tmp_path, "probes:LooksAtTheScript")
    assert "every time" not in command("run", suite, "--out", "out", cwd=tmp_path).stdout
    assert "already stored" in command("run", suite, "--out", "out", cwd=tmp_path).stderr
