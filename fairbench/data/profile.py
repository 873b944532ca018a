"""A description of a dataset that is stored with the results, so that a report needs no data."""

from typing import Any

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.data.dataset import Dataset

MAX_PROFILED_COLUMNS = 200


def profile(dataset: Dataset) -> dict[str, Any]:
    groups = []
    for attribute, values in dataset.attributes.items():
        for code, name in enumerate(values.categories):
            labels = dataset.y[values.codes == code]
            row = {"attribute": attribute, "group": name, "rows": len(labels)}
            means = (float(column.mean()) for column in dataset.target.as_numbers(labels))
            row |= dict(zip(_names_of_means(dataset), means, strict=True))
            groups.append(row | {"privileged": dataset.privileged.get(attribute) == name})
    first = next(iter(dataset.attributes.values()))
    largest = first.codes == np.bincount(first.codes).argmax()
    in_group = largest if dataset.sensitive_features is None else dataset.sensitive_features.to_numpy()
    names = [] if dataset.blocks else dataset.columns[:MAX_PROFILED_COLUMNS]
    targets = {"group": in_group.astype(np.int8), "label": _as_two_labels(dataset)}
    correlations = [{"column": name, **_correlations(dataset.X[name], targets)} for name in names]
    size = {
        "rows": len(dataset),
        "columns": len(dataset.columns),
        "ordered": dataset.ordered,
        "target_kind": dataset.target_kind,
    } | ({"classes": dataset.target.classes} if dataset.target.classes else {})
    return size | {"groups": groups, "correlations": correlations, "facts": dataset.facts}


def _names_of_means(dataset: Dataset) -> list[str]:
    shares = [f"share {name}" for name in dataset.target.classes]
    return shares or ["favorable" if dataset.target_kind == "binary" else "mean"]


def _as_two_labels(dataset: Dataset) -> Array:
    """Return a 0 or 1 for each row, to correlate the columns with.

    For a binary target it is the label. For many classes, 1 marks the commonest class. For a number, 1 marks a value
    above the median.
    """
    return max(dataset.target.as_two_labels(dataset.y), key=np.count_nonzero)


def _correlations(column: pd.Series, targets: dict[str, Array]) -> dict[str, float]:
    """Correlate a column with each 0/1 target: Pearson's r for numbers, and Cramér's V (unsigned) for categories."""
    result = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = 2 * (column.array.codes.astype(np.intp) + 1)
            for name, target in targets.items():
                table = np.bincount(codes + target, minlength=codes.max() + 2).reshape(-1, 2)
                sizes, rate = table.sum(axis=1), table[:, 1].sum() / len(codes)
                between = np.nansum(sizes * (table[:, 1] / sizes - rate) ** 2) / len(codes)
                result[name] = float(np.sqrt(between / (rate * (1 - rate))))
        else:
            known = column.notna().to_numpy()
            numbers = column.to_numpy(float)[known]
            for name, target in targets.items():
                result[name] = float(np.corrcoef(numbers, target[known])[0, 1]) if len(numbers) > 1 else np.nan
    return result
