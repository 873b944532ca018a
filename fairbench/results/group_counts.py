"""The groups and counts tables as `Counts`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairbench.counts import Array, Counts
from fairbench.results.folder import Results

Key = tuple[str, str]
"""A cell and an attribute."""


def counts_by_cell(results: Results, effective: bool = False) -> dict[Key, Counts]:
    """Gather each finished cell's counts, by cell and attribute.

    If `effective`, scale each group to its effective sample size. Otherwise the counts are sums of weights.
    """
    groups, found = results.groups, {}
    names, privileged = groups.group.to_numpy(object), groups.privileged.to_numpy(bool)
    singled_out, rows = groups.singled_out.eq(True).to_numpy(bool), groups.effective_rows.to_numpy(float)
    for key, at, table, classes in _tables(results):
        if effective:
            weights = table.sum(axis=(1, 2), keepdims=True)
            table = table / np.where(weights > 0, weights, 1) * rows[at, None, None]
        first = int(privileged[at].argmax()) if privileged[at].any() else None
        found[key] = Counts(table, tuple(names[at]), first, tuple(np.flatnonzero(singled_out[at]).tolist()), classes)
    return found


def _tables(results: Results) -> Iterator[tuple[Key, Array, Array, tuple[str, ...]]]:
    """Yield each cell's rows of the groups table, its table of counts, and its classes.

    A binary target's counts are read from the groups table, which has them in every version of the results format.
    The counts of other targets are read from the counts table.
    """
    groups = results.groups
    binary = groups[["tn", "fp", "fn", "tp"]].to_numpy(float).reshape(-1, 2, 2)
    datasets = groups.dataset.to_numpy(object)
    kinds = {name: results.target_of(name) for name in groups.dataset.unique()}
    others = results.counts[results.counts.dataset.isin([name for name in kinds if kinds[name].kind != "binary"])]
    long = dict(iter(others.groupby(["cell", "attribute"], sort=False)))
    for key, at in groups.groupby(["cell", "attribute"], sort=False).indices.items():
        target = kinds[datasets[at[0]]]
        if target.kind == "binary":
            yield key, at, binary[at], ()
        else:
            rows = long[key]
            codes = pd.Index(groups.group.iloc[at]).get_indexer(rows.group)
            places = target.places(codes, rows.label.to_numpy(), rows.prediction.to_numpy())
            yield key, at, target.count(places, rows.weight.to_numpy(), len(at)), target.classes
