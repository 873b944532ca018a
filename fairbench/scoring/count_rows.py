"""A cell's rows of the counts table: one for each group, label and prediction."""

from dataclasses import dataclass

import numpy as np

from fairbench.counts import Array, Counts
from fairbench.metrics.outcome import Outcome


@dataclass(frozen=True)
class CountRows:
    """One attribute's rows of the counts table, by column. Combinations that no test row has are left out."""

    attribute: str
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.columns["rows"])


def count_rows(outcome: Outcome, unweighted: Counts) -> CountRows:
    found = group, label, prediction = np.nonzero(unweighted.table)
    keys = {"group": np.array(unweighted.groups, object)[group], "label": label, "prediction": prediction}
    sizes = {"rows": unweighted.table[found].astype(np.int64), "weight": outcome.counts.table[found].astype(float)}
    return CountRows(outcome.attribute, keys | sizes)
