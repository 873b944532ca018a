"""A learner is fitted once for all the cells that would fit it alike, and nobody can tell."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import fairbench
from fairbench.adapters.randomness import repeatable
from fairbench.methods import sharing
from helpers import ROOT, as_dataset, people

DATA = as_dataset(people().drop(columns="id"))
SWEEP = ["none", "reweighing", {"use": "group-threshold", "grid": {"tolerance": [0.0, 0.1, 0.2]}}]
FITS_ALONE, DISTINCT_FITS = 2 + 3 * 4, 2 + 3


def run_here(learner, tally, shared, mitigations=SWEEP):
    """Run the cells in this process, as one worker would. Return their scores and details, and the number of fits."""
    tally.write_text("")
    suite = {"datasets": "german", "seeds": 1, "learners": {"use": f"sharers:{learner}", "tally": str(tally)}}
    found = []
    with sharing.shared_within(None):  # which drops what an earlier test has kept
        pass
    for cell in fairbench.api.plan(suite | {"mitigations": mitigations}).cells:
        with sharing.shared_within(shared), repeatable(cell.seed):
            outcome = cell.protocol.run(cell.method, DATA, cell.seed, 0)
        found.append((outcome.y_pred.tolist(), outcome.y_score is None or outcome.y_score.tolist(), outcome.details))
    return found, len(tally.read_text().splitlines())


@pytest.mark.parametrize(
    ("learner", "fits"),
    [
        ("Counted", DISTINCT_FITS),
        ("LearnsWhilePredicting", DISTINCT_FITS),
        ("DrawsGlobally", DISTINCT_FITS),
        ("LivesInAGlobal", FITS_ALONE),
        ("CannotBePickled", FITS_ALONE),
        ("OptsOut", FITS_ALONE),
    ],
)
def test_outcomes_are_the_same_and_only_what_is_safe_is_shared(learner, fits, tmp_path):
    alone, shared = (run_here(learner, tmp_path / "tally", how) for how in (None, sharing.Sharing(0)))
    assert shared[0] == alone[0]
    assert (alone[1], shared[1]) == (FITS_ALONE, fits)


def test_no_cell_can_change_anothers_model(tmp_path):
    tampering = [{"use": "sharers:Tampers", "grid": {"by": [1, 0, -1, 2]}}, "none"]
    alone, shared = (run_here("Counted", tmp_path / "tally", how, tampering) for how in (None, sharing.Sharing(0)))
    assert (shared[0], alone[1], shared[1]) == (alone[0], 5, 1)
    assert len({str(details) for *_, details in shared[0]}) == 5


def test_one_methods_repeated_fits_of_an_unseeded_learner_stay_different(tmp_path):
    committees = {"use": "sharers:Committee", "grid": {"by": [0, 1]}}
    found, fits = run_here("Unseeded", tmp_path / "tally", sharing.Sharing(0), committees)
    assert ([details["parts"]["Committee"]["different"] for *_, details in found], fits) == ([3, 3], 3)


def test_a_learner_that_draws_from_its_wrappers_generator_is_not_shared(tmp_path):
    wrapper = {"use": "sharers:LendsItsGenerator", "grid": {"number": [0, 1]}}
    alone, shared = (
        run_here("TakesAGenerator", tmp_path / "tally", how, mitigations=wrapper) for how in (None, sharing.Sharing(0))
    )
    assert shared == alone


def test_a_worker_keeps_no_more_than_its_limit_and_only_for_one_batch(tmp_path):
    alone, _ = run_here("Large", tmp_path / "tally", None)
    shared, fits = run_here("Large", tmp_path / "tally", sharing.Sharing(0, most_bytes=2_500_000))
    assert shared == alone and DISTINCT_FITS < fits < FITS_ALONE
    assert 2_400_000 < sum(len(kept.pickled) for kept in sharing._shelf.kept.values()) <= 2_500_000
    assert run_here("Large", tmp_path / "tally", sharing.Sharing(1, most_bytes=2_500_000))[1] == fits


def test_the_trials_of_a_tuned_mitigation_share_their_learner(tmp_path):
    tuned = {"use": "group-threshold", "tune": {"over": {"tolerance": [0.0, 0.1, 0.2]}}}
    alone, shared = (run_here("Counted", tmp_path / "tally", how, tuned) for how in (None, sharing.Sharing(0)))
    assert (shared[0], alone[1], shared[1]) == (alone[0], 4 * 4, 2 * 4)


@pytest.fixture
def beside_sharers(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests/sharers.py", tmp_path)
    monkeypatch.chdir(tmp_path)


def answers(results):
    return results.cells[["method", "seed", "status", "predictions", "message", "details"]]


@pytest.mark.usefixtures("beside_sharers")
@pytest.mark.slow
def test_a_run_charges_each_cell_for_the_fits_that_it_got_and_repeats_their_warnings():
    learner = {"use": "sharers:Warns", "tally": "tally", "pause": 0.2}
    suite = {"seeds": 1, "datasets": "german", "learners": learner, "mitigations": SWEEP}
    cells = fairbench.run(suite, "out", jobs=1).cells
    assert len(Path("tally").read_text().splitlines()) == DISTINCT_FITS
    assert (cells.seconds >= [0.2, 0.2, 0.8, 0.8, 0.8]).all() and cells.message.str.contains("did not converge").all()


@pytest.mark.slow
@pytest.mark.usefixtures("beside_sharers")
def test_a_cell_that_would_time_out_alone_does_so_with_sharing():
    learner = {"use": "sharers:Counted", "tally": "tally", "pause": 2}
    tampering = {"use": "sharers:Committee", "by": 0}
    suite = {"seeds": 1, "datasets": "german", "learners": learner, "mitigations": ["none", tampering]}
    assert fairbench.run(suite, "out", jobs=1, timeout=5).cells.status.tolist() == ["ok", "timeout"]


@pytest.mark.slow
def test_built_ins_give_the_same_outcomes_for_any_jobs_and_on_dask(tmp_path):
    from distributed import LocalCluster

    blind = {"use": "group-threshold", "blind": True, "grid": {"tolerance": [0.0, 0.1]}}
    learners = ["logistic", "gradient-boosting", "blend", "mlp", "lightgbm:LGBMClassifier"]
    suite = {"seeds": 2, "datasets": "german", "learners": learners, "mitigations": [*SWEEP, blind]}
    alone = answers(fairbench.run(suite, tmp_path / "alone", jobs=2, share=False))
    assert set(alone.status) == {"ok"}
    for jobs in (1, 3):
        pd.testing.assert_frame_equal(answers(fairbench.run(suite, tmp_path / str(jobs), jobs=jobs)), alone)
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        pd.testing.assert_frame_equal(answers(fairbench.run(suite, tmp_path / "dask", scheduler=cluster)), alone)
