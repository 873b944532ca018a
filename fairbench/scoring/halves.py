"""A cell's rows of the counts table: one for each group, label, prediction and half of the people.

A person is in the same half in every run of every method. So a reader of the table can choose a setting on one half and
judge it on the other, with no row used for both. fairbench's own frontiers do not read the `half` column: they make
their halves from the jackknife's blocks.
"""

from dataclasses import dataclass

import numpy as np

from fairbench.counts import Array
from fairbench.metrics.outcome import ROWS_AT_ONCE, Outcome
from fairbench.scoring.jackknife import hashed_blocks


@dataclass(frozen=True)
class CountRows:
    """One attribute's rows of the counts table, by column. Combinations that no test row has are left out."""

    attribute: str
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.columns["rows"])


def counts_by_half(outcome: Outcome) -> CountRows:
    shape = (2, *outcome.counts.table.shape)
    size = outcome.counts.table.size
    weights, rows = np.zeros(2 * size), np.zeros(2 * size, np.int64)
    for start in range(0, len(outcome.y_true), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        places = hashed_blocks(outcome, some) % 2 * size + outcome.places(some)
        weights += np.bincount(places, outcome.weights[some], 2 * size)
        rows += np.bincount(places, minlength=2 * size)
    found = np.flatnonzero(rows)
    half, group, label, prediction = np.unravel_index(found, shape)
    keys = {
        "group": np.array(outcome.counts.groups, object)[group],
        "half": half,
        "label": label,
        "prediction": prediction,
    }
    return CountRows(outcome.attribute, keys | {"rows": rows[found], "weight": weights[found]})
