"""The groups table as `Counts`."""

import numpy as np
import pandas as pd

from fairbench.counts import Counts


def counts_by_cell(groups: pd.DataFrame, effective: bool = False) -> dict[tuple[str, str], Counts]:
    """Convert the groups table to `Counts`, by cell and attribute.

    If `effective`, scale each group to its effective sample size. Otherwise the counts are sums of weights.
    """
    table = groups[["tn", "fp", "fn", "tp"]].to_numpy(float).reshape(-1, 2, 2)
    if effective:
        weights = table.sum(axis=(1, 2), keepdims=True)
        table = table / np.where(weights > 0, weights, 1) * groups.effective_rows.to_numpy(float)[:, None, None]
    names, privileged = groups.group.to_numpy(object), groups.privileged.to_numpy(bool)
    singled_out = groups.singled_out.eq(True).to_numpy(bool)
    return {
        key: Counts(
            table[at],
            tuple(names[at]),
            int(privileged[at].argmax()) if privileged[at].any() else None,
            tuple(np.flatnonzero(singled_out[at]).tolist()),
        )
        for key, at in groups.groupby(["cell", "attribute"], sort=False).indices.items()
    }
