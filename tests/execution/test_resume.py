import errno
import json
import signal
import subprocess
from importlib import metadata
from pathlib import Path

import pandas as pd
import psutil
import pytest

import fairbench
from fairbench import InputError
from fairbench.api import plan
from fairbench.methods.specs import definition
from helpers import COMMAND, numbers, people, wait_until, write_suite

pytestmark = pytest.mark.slow


class Study:
    """A folder with a suite whose learners note every fit."""

    def __init__(self, folder):
        self.folder, self.tally, self.out = folder, folder / "tally", folder / "out"
        self.tally.touch()

    def learner(self, label, use="toys:Cut", more=""):
        return f'{{ use = "{use}", label = "{label}", tally = "{self.tally}" {more} }}'

    def write(self, *learners, seeds=2, datasets='"toys:table"', more=""):
        text = f"seeds = {seeds}\ndatasets = [{datasets}]\nlearners = [{', '.join(learners)}]\n{more}"
        return write_suite(self.folder, text)

    def fits(self):
        return self.tally.read_text().split()

    def run(self, *learners, fresh=False, **suite):
        """How many fits the run needed."""
        before = len(self.fits())
        self.results = fairbench.run(self.write(*learners, **suite), self.out, jobs=1, fresh=fresh)
        return len(self.fits()) - before

    def start(self, *learners, **suite):
        arguments = [*COMMAND, "run", self.write(*learners, **suite), "--out", self.out, "--jobs", "1"]
        return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_nothing_that_is_done_is_fitted_again(study):
    a, b = study.learner("A"), study.learner("B", more=", cut = 1")
    assert study.run(a, b) == 4
    first = numbers(study.results)
    assert study.run(b, a) == 0
    assert numbers(study.results).equals(first)
    assert study.run(b, study.learner("renamed"), more='metrics = ["f1"]') == 0
    assert set(study.results.scores.metric) == {"f1"}
    assert study.run(a, b, study.learner("C", more=", cut = 2"), seeds=3) == 2 + 3
    assert study.run(a, more='protocol = { use = "holdout", test_size = 0.5 }') == 2
    assert study.run(a, fresh=True) == 2


def test_changed_data_or_code_runs_again(study):
    frame = people().drop(columns="id").rename(columns={"income": "x"})
    frame.to_csv(study.folder / "rows.csv", index=False)
    (study.folder / "helpers_of_mine").mkdir()
    (study.folder / "helpers_of_mine" / "deep.py").write_text("CUT = 0")
    (study.folder / "mine.py").write_text(
        "import toys\nclass Mine(toys.Cut):\n"
        "    def predict(self, X):\n        from helpers_of_mine import deep\n        return X.x > deep.CUT\n"
    )
    data = '{ use = "file", path = "rows.csv", target = "approved", favorable = "yes", sensitive = "sex" }'
    learners = study.learner("mine", "mine:Mine"), study.learner("other")
    assert study.run(*learners, datasets=data, seeds=1) == 2
    before = numbers(study.results)
    (study.folder / "helpers_of_mine" / "deep.py").write_text("CUT = 1")
    assert study.run(*learners, datasets=data, seeds=1) == 1
    assert not numbers(study.results).equals(before)
    frame.assign(x=frame.x.where(frame.index != 7, 0.5)).to_csv(study.folder / "rows.csv", index=False)
    assert study.run(*learners, datasets=data, seeds=1) == 2


def test_an_unchanged_rerun_writes_nothing_but_a_changed_metric_or_table_is_noticed(study):
    (study.folder / "measures.py").write_text("def mine(outcome): return 1.0")
    suite, table = {"more": 'metrics = "measures:mine"', "seeds": 1}, study.out / "scores.parquet"
    study.run(study.learner("A"), **suite)
    written = table.stat().st_mtime_ns
    assert (study.run(study.learner("A"), **suite), table.stat().st_mtime_ns) == (0, written)
    (study.folder / "measures.py").write_text("def mine(outcome): return 2.0")
    assert (study.run(study.learner("A"), **suite), study.results.scores.value[0]) == (0, 2)
    table.write_text("oops")
    assert (study.run(study.learner("A"), **suite), fairbench.load(study.out).scores.value[0]) == (0, 2)


def test_the_key_covers_library_versions(study, monkeypatch):
    assert study.run(study.learner("A"), seeds=1) == 1
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "0.0" if name == "numpy" else real(name))
    assert study.run(study.learner("A"), seeds=1) == 1


def test_a_fingerprint_covers_everything_that_methods_are_given():
    frame = people(40)
    base = {
        "X": frame[["income", "job"]],
        "y": frame.approved == "yes",
        "sensitive": frame.sex,
        "privileged": "M",
    }
    changes = [
        {},
        {"X": frame[["job", "income"]]},
        {"X": base["X"].assign(job=pd.Categorical(frame.job, ["nurse", "cook", "clerk"]))},
        {"X": base["X"].assign(job=frame.job.str.upper())},
        {"y": frame.approved == "no"},
        {"sensitive": frame.sex[::-1].reset_index(drop=True)},
        {"privileged": "F"},
        {"weights": frame.id},
        {"units": frame.id // 2},
        {"test_rows": frame.id > 30},
        {"ordered": True},
        {"hints": {"admissible": ["job"]}},
    ]
    assert len({fairbench.Dataset(**base | change).fingerprint for change in changes}) == len(changes)


def test_a_failure_is_tried_again(study):
    assert study.run(study.learner("A", "toys:FailsOnce")) == 2
    assert study.results.cells.status.tolist() == ["error", "ok"]
    assert study.run(study.learner("A", "toys:FailsOnce")) == 1
    assert study.results.cells.status.tolist() == ["ok", "ok"]
    assert not list(study.out.glob("logs/*"))


def test_a_damaged_outcome_runs_again_with_a_message(study, caplog):
    study.run(study.learner("A"), seeds=4)
    first, paths = numbers(study.results), sorted(study.out.glob("outcomes/*"))
    paths[0].write_bytes(b"")
    paths[1].write_bytes(paths[1].read_bytes()[:-20])
    paths[2].write_bytes(paths[2].read_bytes().replace(b'"n_columns": 2', b'"n_columns": 3'))
    assert study.run(study.learner("A"), seeds=4) == 3
    assert caplog.text.count("is damaged") == 3
    assert numbers(study.results).equals(first)


def test_ctrl_c_writes_the_leaderboard_so_far_and_a_folder_in_use_is_refused(study):
    waiting = study.learner("A", "toys:WaitsFor")
    process = study.start(waiting, seeds=4)
    wait_until(lambda: len(study.fits()) == 3)
    with pytest.raises(InputError, match="in use by another run"):
        study.run(waiting, seeds=4)
    process.send_signal(signal.SIGINT)
    _, messages = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in messages, "finishes the rest" in messages) == (
        130,
        False,
        True,
    )
    assert not psutil.pid_exists(int(study.fits()[-1]))
    partial = fairbench.load(study.out)
    assert partial.cells.status.tolist() == ["ok", "ok", "skipped", "skipped"]
    assert set(zip(partial.leaderboard.n, partial.leaderboard.n_missing, strict=True)) == {(2, 2)}
    (study.folder / "go").touch()
    assert study.run(waiting, seeds=4) == 2


def test_kill_9_loses_no_finished_cell_and_leaves_no_process(study):
    process = study.start(study.learner("A"), study.learner("B", "toys:HangsWithAChild"))
    wait_until(lambda: len(study.fits()) == 4)
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert {int(pid) for pid in study.fits()} <= {child.pid for child in descendants}
    process.kill()
    process.communicate()

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, descendants)), seconds=20)
    with pytest.raises(InputError, match="same command resumes"):
        fairbench.load(study.out)
    assert study.run(study.learner("A")) == 0


def test_a_full_disk_loses_no_finished_cell(study, monkeypatch, cli):
    real = Path.write_bytes

    def until_full(path, content):
        if len(list(study.out.glob("outcomes/*.parquet"))) < 2:
            return real(path, content)
        real(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        done = cli("run", study.write(study.learner("A"), seeds=5), "--out", study.out, "--jobs", 1)
    assert (done.status, "No space left" in done.err, "finishes the rest" in done.err) == (1, True, True)
    assert len(list(study.out.glob("outcomes/*"))) == 2
    assert study.run(study.learner("A"), seeds=5) == 3


def test_other_peoples_files_are_never_deleted_or_replaced(study, caplog):
    theirs = [study.out / name for name in ("notes.txt", "suite.toml", "outcomes/mine.parquet", "logs/mine.txt")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    study.run(study.learner("A"))
    study.run(study.learner("B", more=", cut = 1"), fresh=True, more='name = "other"')
    assert "held the suite 'suite'" in caplog.text
    assert [path.read_text() for path in theirs] == ["mine"] * 4
    assert study.run(study.learner("A")) == 0
    pd.DataFrame({"mine": [1]}).to_parquet(study.out / "scores.parquet")
    with pytest.raises(InputError, match=r"scores\.parquet was not written by fairbench"):
        study.run(study.learner("A"), fresh=True)
    assert pd.read_parquet(study.out / "scores.parquet").mine.tolist() == [1]


def test_a_newer_format_is_not_overwritten(study):
    study.out.mkdir()
    (study.out / "fairbench-run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        study.run(study.learner("A"))


def test_each_fold_input_form_and_named_file_has_its_own_outcome(study):
    (study.folder / "mine.py").write_text(
        "import toys\nclass Mine(toys.Cut):\n    def __init__(self, tally, cut_file):\n"
        "        super().__init__(float(open(cut_file).read()), tally)\n"
    )
    (study.folder / "cut.txt").write_text("0")
    suite, parameters = {"seeds": 1, "more": 'protocol = { use = "kfold", folds = 2 }'}, ', cut_file = "cut.txt"'
    assert study.run(study.learner("A", "mine:Mine", parameters), **suite) == 2
    assert study.results.cells.outcome.is_unique
    (study.folder / "cut.txt").write_text("1")
    assert study.run(study.learner("A", "mine:Mine", parameters), **suite) == 2
    assert study.run(study.learner("A", "mine:Mine", parameters + ', options = { input = "codes" }'), **suite) == 2


def test_a_folders_content_and_a_tables_order_are_part_of_a_method(tmp_path):
    def described(**params):
        return definition(plan({"datasets": "german", "learners": {"use": "toys:Anything", **params}}).cells[0].method)

    before = described(path=str(tmp_path))
    (tmp_path / "weights.txt").write_text("1")
    assert described(path=str(tmp_path)) != before
    assert json.dumps(described(rules={"a": 0, "b": 1})) != json.dumps(described(rules={"b": 1, "a": 0}))
    assert json.dumps(described(a=0, b=1)) == json.dumps(described(b=1, a=0))


def test_an_outcome_is_not_reused_if_its_code_was_edited_during_the_run(study):
    source = "import toys, pathlib\nclass Edits(toys.Cut):\n    def act(self, X, y): pathlib.Path(__file__).touch()\n"
    (study.folder / "mine.py").write_text(source)
    for _ in range(2):
        with pytest.warns(UserWarning, match="mine.py was edited during the run"):
            assert study.run(study.learner("A", "mine:Edits"), seeds=1) == 1


def test_after_kill_9_of_a_fresh_run_no_older_outcome_is_reused(study):
    waiting, go = study.learner("A", "toys:WaitsFor"), study.folder / "go"
    go.touch()
    study.run(waiting, seeds=4)
    old = set(study.results.cells.outcome)
    go.unlink()
    process = subprocess.Popen(
        [*COMMAND, "run", study.folder / "suite.toml", "--out", study.out, "--jobs", "1", "--fresh"]
    )
    wait_until(lambda: len(study.fits()) == 4 + 3)
    process.kill()
    process.wait()
    assert all((study.out / name).exists() for name in fairbench.load(study.out).cells.outcome)  # still all old
    go.touch()
    assert study.run(waiting, seeds=4) == 2
    assert {f"outcomes/{path.name}" for path in study.out.glob("outcomes/*")} == set(study.results.cells.outcome) - old
    assert study.run(waiting, seeds=4) == 0


def test_what_a_dataset_logs_in_its_worker_reaches_the_user(study, caplog):
    (study.folder / "slow.py").write_text(
        "import logging, toys\ndef table(): return logging.getLogger('fairbench').info('3 MB so far') or toys.table()"
    )
    caplog.set_level("INFO", "fairbench")
    study.run(study.learner("A"), datasets='"slow:table"')
    assert caplog.messages.count("3 MB so far") == 1
