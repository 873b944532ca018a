"""fairbench as a user gets it: installed by pip in a new environment, and run outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

import fairbench
from helpers import ROOT, without_an_index, write_suite

pytestmark = pytest.mark.slow


class Environment:
    """A new environment with no fairbench. It borrows this one's libraries, so that nothing is downloaded."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "env")
        # A plain path line does not run the .pth files there, so the editable checkout stays out of reach.
        (next(folder.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, program, *arguments):
        done = subprocess.run(
            [self.folder / "env/bin" / program, *arguments], cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, target):
        self.run(
            "python",
            "-m",
            "pip",
            "install",
            "--no-index",
            "--no-deps",
            "--no-build-isolation",
            "--ignore-installed",
            target,
        )


def test_from_a_wheel_the_shipped_suite_runs(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    environment = Environment(tmp_path)
    environment.install(next(tmp_path.glob("*.whl")))
    assert str(tmp_path) in environment.run("python", "-c", "import fairbench_plugins as p; print(p.__file__)")
    printed = environment.run("fairbench", "run", "streaming", "--seeds", "1")
    assert "sfcf-ad1+logistic" in printed and len(printed.splitlines()) <= 100
    assert printed.count("predicts the same for everyone") == printed.count("decides by group") == 1
    assert set(fairbench.load(tmp_path / "results/streaming").cells.status) == {"ok"}
    environment.run("fairbench", "report", "results/streaming")
    references = (tmp_path / "results/streaming/report/references.bib").read_text()
    assert references.count("FAHT") == 1
    assert "Kohavi" in references


def test_from_a_git_url_a_generated_plugin_installs_and_runs(tmp_path, program):
    clone = tmp_path / "clone"
    for name in ("fairbench", "plugins", "suites"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    git = [program("git"), "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    environment = Environment(tmp_path)
    environment.install(f"git+{clone.as_uri()}")
    assert environment.run("fairbench", "run", "streaming", "--dry-run").startswith("streaming: ")
    environment.run("fairbench", "new-plugin", "my-fair-tree")
    environment.install("./my-fair-tree")
    listed = [line.split() for line in environment.run("fairbench", "list").splitlines()]
    assert ["learner", "my-fair-tree", "my-fair-tree", "0.1.0"] in listed
    assert "my-fair-tree" in environment.run("fairbench", "run", "my-fair-tree/suite.toml")
    assert "6 passed" in environment.run("python", "-m", "pytest", "my-fair-tree")


def test_a_bundle_with_a_local_method_reruns_in_a_new_environment(tmp_path, cli):
    suite = write_suite(tmp_path / "study", 'seeds = 2\ndatasets = "german"\nlearners = ["toys:Coin", "logistic"]')
    results = fairbench.run(suite, tmp_path / "study/results", jobs=1)
    assert cli("bundle", results.folder, "--out", tmp_path / "sent.zip").status == 0
    shutil.rmtree(tmp_path / "study")
    shutil.unpack_archive(tmp_path / "sent.zip", tmp_path)
    done = subprocess.run(
        ["sh", tmp_path / "sent/rerun.sh"], env=without_an_index(tmp_path), capture_output=True, text=True
    )
    assert done.returncode == 0 and "All 16 scores of 4 cells are the same" in done.stdout, done.stdout + done.stderr
    assert list(tmp_path.glob("sent/.venv/lib/*/site-packages/fairbench/suites/streaming.toml"))


def test_make_takes_other_versions_where_the_pinned_ones_have_no_wheels(tmp_path, program):
    (pip := tmp_path / "bin" / "pip").parent.mkdir()
    pip.write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\ncase "$*" in *--constraint*) exit 1;; esac\n')
    pip.chmod(0o755)
    subprocess.run([program("make"), f"VENV={tmp_path}", tmp_path / ".run"], cwd=ROOT, check=True)
    pinned, unpinned = (tmp_path / "calls").read_text().splitlines()
    assert "--only-binary" in pinned  # or it would try to compile them
    assert unpinned.endswith("--prefer-binary --editable .")
