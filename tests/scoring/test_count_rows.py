"""The counts table, and the processor time beside it."""

import pandas as pd

import fairbench


def test_the_counts_add_up_to_the_rows_by_hand(study):
    cell = study.cells.query("status == 'ok' and method == 'plain'").cell.iloc[0]
    outcome, counts = study.outcome(cell), study.counts[study.counts.cell == cell]
    by_hand = pd.DataFrame({"group": outcome.groups.astype(str), "label": outcome.y_true, "prediction": outcome.y_pred})
    stored = counts.groupby(["group", "label", "prediction"])[["rows", "weight"]].sum()
    assert stored.rows.to_dict() == stored.weight.to_dict() == by_hand.value_counts().to_dict()


def test_waiting_takes_time_but_no_processor_time(tmp_path):
    suite = {"seeds": 1, "datasets": "toys:table", "learners": {"use": "toys:Cut", "pause": 1}}
    (cell,) = fairbench.run(suite, tmp_path, jobs=1).cells.itertuples()
    assert 0 < cell.cpu_seconds < cell.seconds - 0.9
