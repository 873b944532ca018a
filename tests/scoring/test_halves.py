"""The counts table, and the processor time beside it."""

import numpy as np
import pandas as pd
import pytest

import fairbench
from fairbench.scoring.halves import counts_by_half


def halves_of(rows, units):
    """Each row's half, read from counts in which every row is a group of its own."""
    groups = {"row": pd.Categorical(rows.astype(str))}
    outcome = fairbench.Outcome(
        rows % 2, rows // 2 % 2, groups, rows=rows, units=None if units is None else units[rows]
    )
    columns = counts_by_half(outcome).columns
    return pd.Series(columns["half"], columns["group"].astype(int)).sort_index()


@pytest.mark.parametrize("units", [None, np.arange(2000) // 4], ids=["rows", "units"])
def test_a_person_is_in_one_half_in_every_run(units):
    whole = halves_of(np.arange(2000), units)
    some = halves_of(np.random.default_rng(0).permutation(2000)[:600], units)
    assert some.equals(whole[some.index])
    assert 0.43 < whole.mean() < 0.57
    assert units is None or (whole.groupby(units).nunique() == 1).all()


def test_the_counts_add_up_to_the_rows_by_hand(study):
    cell = study.cells.query("status == 'ok' and method == 'plain'").cell.iloc[0]
    outcome, counts = study.outcome(cell), study.counts[study.counts.cell == cell]
    by_hand = pd.DataFrame({"group": outcome.groups.astype(str), "label": outcome.y_true, "prediction": outcome.y_pred})
    stored = counts.groupby(["group", "label", "prediction"])[["rows", "weight"]].sum()
    assert stored.rows.to_dict() == stored.weight.to_dict() == by_hand.value_counts().to_dict()
    assert set(counts.half) == {0, 1}


def test_waiting_takes_time_but_no_processor_time(tmp_path):
    suite = {"seeds": 1, "datasets": "toys:table", "learners": {"use": "toys:Cut", "pause": 1}}
    (cell,) = fairbench.run(suite, tmp_path, jobs=1).cells.itertuples()
    assert 0 < cell.cpu_seconds < cell.seconds - 0.9
