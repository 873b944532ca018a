"""The gap between the groups' areas under the ROC curve, with its own confidence limits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairbench import Counts, Outcome, Undefined, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA, ONE_GROUP, z
from fairbench_plugins.metrics.performance import roc_auc


def _rows_by_group(codes: Array, weights: Array) -> Iterator[tuple[int, Array]]:
    """Yield the code and the row positions of each group that has any weight."""
    order = np.argsort(codes, kind="stable")
    for code, rows in enumerate(np.split(order, np.bincount(codes).cumsum()[:-1])):
        if weights[rows].any():
            yield code, rows


def _aucs(outcome: Outcome) -> dict[int, float] | Undefined:
    """Compute the AUC within each group that a gap compares, keyed by its position in `_compared`."""
    counts, codes = outcome.counts, outcome.groups.codes
    sides = codes if counts.privileged is None else (codes != counts.privileged).astype(np.int8)
    names, found = counts.sides().groups, {}
    bare = replace(outcome, sensitive={})
    if isinstance(overall := roc_auc(outcome), Undefined):
        return overall
    for side, rows in _rows_by_group(sides, outcome.weights):
        if isinstance(auc := roc_auc(bare.take(rows)), Undefined):
            return Undefined(f"the group {names[side]!r} holds one class only")
        found[side] = auc
    if len(found) < 2:
        return ONE_GROUP
    for position, group in enumerate(counts.singled_out, 2):
        if not isinstance(auc := roc_auc(bare.take(np.flatnonzero(codes == group))), Undefined):
            found[position] = auc
    return found


def _compared(counts: Counts) -> Array:
    """Return the tables of the two sides (or of every group), and then of the groups that are singled out."""
    return np.concatenate([counts.sides().table, counts.table[list(counts.singled_out)]])


def _auc_gap_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    """Return confidence limits for `auc_gap`, from Hanley and McNeil's (1982) variance of each AUC.

    Each AUC is first moved a little toward ½, so that its variance is never 0.
    """
    found, counts = _aucs(outcome), outcome.counts
    assert isinstance(found, dict)
    totals = counts.table.sum(axis=(1, 2))
    effective = counts.holding(counts.table * (rows / np.where(totals > 0, totals, 1))[:, None, None])
    negatives, positives = _compared(effective)[list(found)].sum(axis=2).T
    aucs, fewer = np.array(list(found.values())), np.minimum(negatives, positives)
    area = (aucs * fewer + 1) / (fewer + 2)
    ties = np.maximum(positives + negatives - 2, 0) / 2 * ((1 - area) / (2 - area) + area / (1 + area))
    variances = area * (1 - area) * (1 + ties) / (positives * negatives)
    variances = np.maximum(variances, area * (1 - area) / fewer / 2)  # with one class rare, that is too hopeful
    gaps, deviations = np.subtract.outer(aucs, aucs), np.sqrt(np.add.outer(variances, variances))
    if counts.privileged is not None:
        gaps, deviations = gaps[0, 1:], deviations[0, 1:]
        widest = np.abs(gaps).argmax()
        near, far = (
            abs(gaps[widest]) - z(ALPHA / len(gaps)) * deviations[widest],
            (np.abs(gaps) + z(ALPHA) * deviations).max(),
        )
        return (float(near), float(far)) if gaps[widest] >= 0 else (float(-far), float(-near))
    np.fill_diagonal(deviations, 0)
    n_pairs = len(aucs) * (len(aucs) - 1) / 2
    return float((gaps - z(ALPHA / n_pairs) * deviations).max()), float((gaps + z(ALPHA) * deviations).max())


@metric(ideal=0.0, bounds=(-1, 1), limits=_auc_gap_limits)
def auc_gap(outcome: Outcome) -> float | Undefined:
    """The AUC within the privileged group less that within the others; with none declared, highest less lowest."""
    aucs = _aucs(outcome)
    if isinstance(aucs, Undefined):
        return aucs
    if outcome.counts.privileged is None:
        return max(aucs.values()) - min(aucs.values())
    return max((aucs[0] - auc for auc in aucs.values()), key=abs)
