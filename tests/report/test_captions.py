"""Captions come from what each cell stored of its protocol and its gap."""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.report.words.citations import reference_line


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=600), "race": random.choice(list("ABC"), 600)})
    frame["y"] = (frame.x + (frame.race == "B") - (frame.race == "C") > 0).astype(int)
    roles = {"target": "y", "sensitive": "race", "privileged": "A"}
    datasets = [
        {"use": frame.assign(part=["train"] * 500 + ["test"] * 100), "label": "own", "split": "part", **roles},
        {"use": frame, "label": "many", "options": {"groups": "race"}, **roles},
    ]
    suite = {"seeds": 2, "datasets": datasets, "learners": "logistic", "metrics": ["accuracy", "statistical_parity"]}
    return fairbench.run(suite, tmp_path_factory.mktemp("captions"), jobs=1)


def caption(results, **choice):
    return " ".join(fairbench.table(results, format="table", **choice).split())


def test_a_datasets_own_split_is_captioned_as_such(results):
    assert "the dataset's own split into training and test rows for own" in caption(results)
    assert "holdout of a random 30% of the rows for many" in caption(results)
    assert "random" not in caption(results, datasets="own")


def test_each_gap_is_defined_as_it_was_taken(results, cli):
    assert "the privileged group's rate less the rest's for own" in caption(results)
    assert "the highest group's rate less the lowest for many" in caption(results)
    assert "privileged" not in caption(results, datasets="many")
    cell = results.cells.query("dataset == 'many'").cell.iloc[0]
    outcome, score = (
        results.outcome(cell),
        results.scores.query("cell == @cell and metric == 'statistical_parity'").iloc[0],
    )
    rates = pd.Series(outcome.y_pred).groupby(outcome.groups, observed=True).mean()
    assert (score.gap_between, score.value) == ("highest and lowest", pytest.approx(np.ptp(rates)))
    assert "A gap is the highest group's rate less the lowest." in " ".join(
        cli("show", results.folder, "--details").out.split()
    )


def test_a_citation_keeps_its_accents():
    entry = r"@inproceedings{a, author = {Bifet, Albert and Gavald{\`a}, Ricard}, title = {{ADWIN} \& Co}, year = 2007}"
    assert reference_line(entry) == "Bifet and Gavaldà (2007). ADWIN & Co."
    assert reference_line("Our own notes, 2020") == "Our own notes, 2020"
