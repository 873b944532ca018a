"""The waits that users feel: a sweep, a small suite, the standard benchmark, and running that again."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier

import fairbench
from fairbench import calls
from fairbench.api import plan
from fairbench.execution.tasks import make_dataset
from fairbench.methods import sharing
from fairbench.methods.cost import Cost
from measure import Figure, Turns, timed
from released import command

SWEEP = """
seeds = 1
datasets = "adult"
learners = "gradient-boosting"
mitigations = [
  "none", "reweighing", "massaging", "capuchin",
  { use = "group-threshold", grid = { tolerance = [0.0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2] } },
]
"""
ONE_CELL = 'seeds = 1\ndatasets = "german"\nlearners = "{}"'
RIDGE = "sklearn.linear_model:RidgeClassifier"
STANDARD = f'benchmark = "standard-1/batch"\nlearners = "{RIDGE}"'


def written(folder, name, text):
    """Write a suite, and run it once, so that its methods are compiled and its datasets are kept on disk."""
    (suite := Path(folder, f"{name}.toml")).write_text(text)
    run_anew(suite)
    return suite


def run_anew(suite):
    shutil.rmtree(suite.with_suffix(""), ignore_errors=True)
    return run_again(suite)


def run_again(suite):
    return command(suite.parent, "run", suite, "--jobs", 1, "--out", suite.stem)


def distinct_fits_and_predictions(suite):
    """Run the cells here with sharing, and add up what each call that was really made has cost."""
    cells = plan(suite).cells
    dataset = make_dataset(cells[0].dataset, None)
    with sharing.shared_within(None):  # which empties the shelf
        pass
    with sharing.shared_within(sharing.Sharing(0)):
        for cell in cells:
            cell.protocol.run(cell.method, dataset, cell.seed, cell.fold)
    kept = sharing._shelf.kept.values()
    assert sum(call.sample is not None for call in kept) == 7
    return sum((call.effects.cost for call in kept), Cost()).cpu_seconds, None


def ridges_own_work(suite):
    """Fit and predict each fold once, on the same encoded rows. Encoding them is not timed."""
    seconds, datasets = 0.0, {}
    for cell in plan(suite).cells:
        if cell.dataset.label not in datasets:
            datasets[cell.dataset.label] = make_dataset(cell.dataset, None)
        train, test = cell.protocol.samples(datasets[cell.dataset.label], cell.seed, cell.fold)
        X, rows = (sample.X(sample.dataset.columns) for sample in (train, test))
        encoder = fairbench.Encoder().fit(X)
        seconds += timed(partial(fit_and_predict, encoder.transform(X), train.y, encoder.transform(rows)))[0]
    return seconds, None


def fit_and_predict(X, y, rows):
    model = RidgeClassifier().fit(X, y)
    return calls.scores(model, rows), calls.predict(model, rows)


def importing():
    program = [sys.executable, "-c", "import pandas, sklearn.linear_model"]
    return timed(lambda: subprocess.run(program, check=True))


def ratio(work, beside, ours, theirs, rounds, **aims):
    turns = Turns(ours, theirs, rounds)
    return Figure(work, beside, list(turns.ours / turns.theirs), "x", detail=turns.detail, **aims)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        sweep = written(folder, "sweep", SWEEP)
        pair = partial(run_anew, sweep), partial(distinct_fits_and_predictions, sweep)
        yield ratio("a sweep of 14 cells on Adult", "its distinct fits and predictions", *pair, 3, at_most=2)

        for learner in ("logistic", RIDGE):
            ours = partial(run_anew, written(folder, "one", ONE_CELL.format(learner)))
            work = f"a suite of one cell, of {learner}"
            yield ratio(work, "importing pandas and scikit-learn", ours, importing, 9, at_most=1.5)

        work = "RidgeClassifier on standard-1/batch"
        try:
            standard = written(folder, "standard", STANDARD)
        except subprocess.CalledProcessError:
            yield Figure(work, "", np.nan, "x", at_most=2.3, detail="its data is not at hand")
            return
        pair = partial(run_anew, standard), partial(ridges_own_work, standard)
        yield ratio(work, "its own fits and predictions", *pair, 3, at_most=2.3, so_far=2.7)
        pair = partial(run_again, standard), partial(command, folder, "show", "standard")
        yield ratio("the same, all stored", "fairbench show", *pair, 5, at_most=2.5)
