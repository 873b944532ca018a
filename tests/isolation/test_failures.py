import json
import subprocess
import sys

import pytest

import fairbench
from helpers import COMMAND, command, numbers, write_suite

pytestmark = pytest.mark.slow
FAULTS = """
seeds = 1
datasets = ["toys:table", "toys:unavailable", "toys:dies"]
metrics = ["accuracy", "statistical_parity"]
learners = [
  { use = "toys:Cut", label = "first" },
  "toys:Raises", "toys:Exits", "toys:CallsExit", "toys:Segfaults", "toys:HangsNatively", "toys:GivesScores",
  { use = "toys:Cut", pause = 12, label = "sleeps" },
  "toys:Vandal",
  { use = "toys:Cut", label = "last", cut = 0.0 },
]
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    done = command("run", write_suite(folder, FAULTS), "--out", "out", "--timeout", 1, "--jobs", 1, cwd=folder)
    return done, fairbench.load(folder / "out")


def test_each_fault_is_one_row_with_its_cause_and_output(faulty):
    done, results = faulty
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    cells = results.cells[results.cells.dataset == "table"].set_index("method")
    for method, status, cause, output in [
        ("Raises", "error", "ZeroDivisionError: no luck", "about to fail"),
        ("Raises", "error", "no luck", "in act"),
        ("Exits", "crashed", "exited with status 9", None),
        ("CallsExit", "crashed", "SystemExit", "in act"),
        ("Segfaults", "crashed", "SIGSEGV", "in act"),
        ("HangsNatively", "timeout", "1 s", "in act"),
        ("sleeps", "timeout", "1 s", "in fit"),
        ("GivesScores", "error", "not labels 0 or 1", None),
    ]:
        cell = cells.loc[method]
        assert (cell.status, cause in cell.message, cause in " ".join(done.stdout.split())) == (
            status,
            True,
            True,
        )
        assert output is None or output in (results.folder / cell.log).read_text()


def test_other_cells_are_unharmed_even_by_one_that_changes_its_input(faulty):
    _, results = faulty
    assert set(results.cells.method[results.cells.status == "ok"]) == {"first", "Vandal", "last"}
    by_method = numbers(results).unstack("method")
    assert by_method["first"].equals(by_method["last"])
    assert by_method["first"].equals(by_method["Vandal"])


def test_a_dataset_that_cannot_be_had_fails_only_its_own_cells(faulty):
    cells = faulty[1].cells.groupby("dataset")
    assert set(cells.get_group("unavailable").status) == {"error"}
    assert "put rows.csv in" in cells.get_group("unavailable").message.iloc[0]
    assert set(cells.get_group("dies").status) == {"crashed"}


def test_the_memory_limit(tmp_path):
    suite = write_suite(tmp_path, 'seeds = 1\ndatasets = "toys:table"\nlearners = ["toys:Hoards", "toys:Cut"]')
    cells = fairbench.run(suite, tmp_path / "out", memory="600MB", jobs=1).cells
    assert cells.status.tolist() == ["crashed", "ok"]
    assert "memory limit of 600 MB" in cells.message[0]


def test_a_bad_metric_loses_only_its_own_value(tmp_path):
    text = 'seeds = 2\ndatasets = "toys:table"\nlearners = "toys:Cut"\n'
    clean = fairbench.run(write_suite(tmp_path, text + 'metrics = "accuracy"'), tmp_path / "a", jobs=1)
    metrics = 'metrics = ["toys:brittle_metric", "toys:meddling_metric", "accuracy"]'
    results = fairbench.run(write_suite(tmp_path, text + metrics), tmp_path / "b", jobs=1)
    assert (clean.failed, results.failed) == (False, True)
    assert numbers(results).dropna().equals(numbers(clean))
    assert "KeyError: 'oops'" in results.scores.note[0]


def test_the_same_numbers_with_any_number_of_workers(tmp_path):
    text = """
    seeds = 4
    datasets = ["toys:table", "toys:drawn"]
    [[cross]]
    learners = "toys:Coin"
    [[cross]]
    protocol = "prequential"
    learners = "toys:CountsRows"
    """
    one, two = (fairbench.run(write_suite(tmp_path, text), tmp_path / str(jobs), jobs=jobs) for jobs in (1, 2))
    assert numbers(one).equals(numbers(two))
    assert one.curves.equals(two.curves)
    assert one.cells.groupby("dataset").data.nunique().to_dict() == {"table": 1, "drawn": 4}
    assert one.cells[one.cells.method == "Coin"].predictions.is_unique
    counting = one.groups[one.groups.method == "CountsRows"]
    assert set((counting.tp + counting.fp).groupby(counting.cell).sum()) == {10}  # each cell starts from zero


def run(folder, text, **options):
    return fairbench.run(write_suite(folder, f'datasets = "toys:table"\n{text}'), folder / "out", jobs=1, **options)


@pytest.mark.parametrize(("seeds", "protocol"), [(2, '{ use = "prequential", window = 50 }'), (1, '"holdout"')])
def test_a_metric_of_the_wrong_shape_or_one_that_crashes_loses_only_its_own_values(tmp_path, seeds, protocol):
    metrics = '["toys:flattening_metric", "toys:crashing_metric", "accuracy"]'
    results = run(tmp_path, f'seeds = {seeds}\nprotocol = {protocol}\nlearners = "majority"\nmetrics = {metrics}')
    scores = results.scores.drop_duplicates("metric").set_index("metric")
    assert (set(results.cells.status), results.failed) == ({"ok"}, True)
    assert scores.failed.to_dict() == {"flattening_metric": True, "crashing_metric": True, "accuracy": False}
    assert "keep the leading axes" in scores.note["flattening_metric"]
    assert "exited with status 4" in scores.note["crashing_metric"]


@pytest.mark.parametrize("metric", ["flattening_metric", "mixing_metric", "long_curve_metric"])
def test_such_a_metric_fails_its_check(metric):
    with pytest.raises(AssertionError, match=r"^metric_gives_curves_and_intervals: "):
        fairbench.testing.assert_conforms(f"toys:{metric}")


def test_every_log_is_plain_text(tmp_path):
    results = run(tmp_path, 'seeds = 3\nlearners = "toys:Raises"')
    logs = {(results.folder / log).read_text() for log in results.cells.log}
    assert (len(logs), logs.pop().startswith("about to fail\n")) == (1, True)


def test_an_undecodable_file_name_spoils_no_other_cell(tmp_path):
    cells = run(tmp_path, 'seeds = 1\nlearners = { use = "toys:NamesAnOddFile", grid = { cut = [1, 0] } }').cells
    assert cells.status.tolist() == ["error", "ok"]
    assert all(r"caf\udce9.txt" in message for message in cells.message)


def test_a_worker_is_replaced_if_and_only_if_a_part_has_left_it_changed(tmp_path):
    ways = '["", "thread", "errors", "pools", "-", "+"]'
    spoils = f'{{ use = "toys:Spoils", tally = "{tmp_path}/tally", grid = {{ how = {ways} }} }}'
    run(tmp_path, f'seeds = 1\nlearners = ["logistic", "faht", "gradient-boosting", {spoils}]')
    first, thread, errors, pools, after, last = (tmp_path / "tally").read_text().split()
    assert (first, after) == (thread, last)
    assert len({thread, errors, pools, after}) == 4


def test_a_module_that_prints_or_moves_on_import_harms_neither_the_output_nor_the_folder(tmp_path):
    noise = (
        "import os, numpy; print('hello'); os.system('echo again'); os.chdir('elsewhere'); numpy.seterr(all='raise')"
    )
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "noisy.py").write_text(f"{noise}\nfrom toys import Cut")
    suite = write_suite(tmp_path, 'seeds = 2\ndatasets = "toys:table"\nlearners = "noisy:Cut"')
    done = command("run", suite, "--format", "json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)[0]["n"], "hello" in done.stderr) == (0, 2, True)
    assert (tmp_path / "results" / "suite" / "cells.parquet").is_file()


def test_a_module_that_hangs_or_crashes_on_import_costs_only_its_own_values(tmp_path, monkeypatch):
    monkeypatch.setattr("fairbench.execution.trial_imports.LEAST_SECONDS", 0)
    (tmp_path / "hangs.py").write_text("import time; time.sleep(600)")
    (tmp_path / "dies.py").write_text("import os; os._exit(5)")
    text = 'seeds = 1\nlearners = ["majority", "dies:A", { use = "hangs:B", depth = 3 }]\n'
    text += 'metrics = ["accuracy", "hangs:c"]'
    results = run(tmp_path, text, timeout=6)
    assert results.cells.status.tolist() == ["ok", "crashed", "timeout"]
    assert "hangs could not be imported: stopped at the time limit" in results.cells.message[2]
    assert results.scores.failed.tolist() == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to a limit on addresses")
def test_a_wide_file_loads_under_a_limit_on_addresses(tmp_path):
    row, header = ",".join(["0.123"] * 1000), ",".join(f"x{at}" for at in range(1000))
    rows = (f"{row},{'FM'[at % 2]},{at // 2 % 2}\n" for at in range(1000))
    (tmp_path / "wide.csv").write_text(f"{header},sex,y\n{''.join(rows)}")
    dataset = '{ use = "file", path = "wide.csv", target = "y", sensitive = "sex" }'
    suite = write_suite(tmp_path, f'seeds = 1\nlearners = "majority"\ndatasets = {dataset}')
    limited = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", *COMMAND, "run", suite, "--jobs", "1"]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
