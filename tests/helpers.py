"""Shared by the harness's tests."""

import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
from packaging.version import Version

import fairbench
from fairbench.api import plan

COMMAND = [sys.executable, "-m", "fairbench"]
ROOT = Path(__file__).parents[1]


def command(*arguments, cwd=None):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=300)


def write_suite(folder, text):
    """A suite file with the test learners beside it."""
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("toys.py"), folder)
    (folder / "suite.toml").write_text(text)
    return folder / "suite.toml"


def outcomes(dataset, **suite):
    """Run a suite's cells in this process, on one dataset."""
    cells = plan({"datasets": ["german"], "seeds": 1, **suite}).cells
    return [cell.protocol.run(cell.method, dataset, cell.seed, cell.fold) for cell in cells]


def people(n=400, seed=0):
    random = np.random.default_rng(seed)
    sex = random.choice(["F", "M"], n)
    income = random.normal(sex == "M", 1).round(3)
    job = random.choice(["cook", "clerk", "nurse"], n)
    approved = np.where(income + (job == "nurse") + random.logistic(size=n) > 1, "yes", "no")
    return pd.DataFrame({"id": np.arange(n), "income": income, "job": job, "sex": sex, "approved": approved})


def as_dataset(frame, **options):
    options = {"privileged": "M", **options}
    return fairbench.Dataset(frame.drop(columns="approved"), frame.approved, "sex", favorable="yes", **options)


def numbers(results):
    """Every score but times, in a fixed order."""
    scores = results.scores[results.scores.metric != "runtime"]
    keys = ["dataset", "protocol", "method", "seed", "fold", "attribute", "metric"]
    return scores.set_index(keys).value.sort_index()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def install(site, name, version, code):
    """Put a one-module library in a folder, as pip would, in place of any earlier version."""
    for info in site.glob(f"{name}-*.dist-info"):
        shutil.rmtree(info)
    (info := site / f"{name}-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (site / f"{name}.py").write_text(code)
    sys.modules.pop(name, None)
    importlib.invalidate_caches()


def scikit_learn_is_before(version):
    return Version(metadata.version("scikit-learn")) < Version(version)


def without_an_index(folder):
    """Variables under which a new virtual environment borrows this one's libraries, but not its fairbench."""
    (borrowed := folder / "borrowed" / "site-packages").mkdir(parents=True)  # or fairbench would hash every library
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "fairbench" not in path.name and not path.name.startswith("pip"):
            (borrowed / path.name).symlink_to(path)
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # pip reads that 0 as "do not isolate"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | offline | {"PYTHONPATH": str(borrowed), "PATH": path}
