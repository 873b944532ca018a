"""Gaps between groups.

A gap compares the privileged group with the rest or, if none is declared, the highest group with the lowest. Where
several groups make up the rest, `count_metric` also compares each by itself, and takes the widest gap. A row is
"granted" if it gets a positive prediction, that is, the favourable label.

With many classes, a gap is the largest absolute one over the rates of `Counts.rates_among`.
"""

import numpy as np

from fairbench import Counts, count_metric
from fairbench.counts import Among, Array, ClassRate
from fairbench_plugins.metrics.performance import LABELS

_ROWS = {None: "rows", 0: "unfavourable labels", 1: "favourable labels", "granted": "granted rows"}


def compared_rates(counts: Counts, label: Among = None) -> tuple[Array, Array]:
    """Return the two rates of positive predictions that a gap compares, among the rows with `label` if given."""
    sides = counts.sides()
    present = sides.trials()[1] > 0
    granted, total = sides.trials(label)
    rates = granted / np.where(total > 0, total, 1)
    # `defined` is 0 where the rates are defined and NaN elsewhere, so adding it blanks those.
    defined = sides.only_where(present.sum(axis=-1) > 1, np.zeros(()), "the rows hold one group only")
    lacking = present & (total == 0)
    first = sides.groups[lacking.argmax() % len(sides.groups)]
    defined = sides.only_where(
        ~lacking.any(axis=-1), defined, f"the group {first!r} has no {_rows_in_words(counts, label)}"
    )
    if sides.privileged is not None:
        return rates[..., 0] + defined, rates[..., 1] + defined
    return np.where(present, rates, 0).max(axis=-1) + defined, np.where(present, rates, 1).min(axis=-1) + defined


def _rows_in_words(counts: Counts, label: Among) -> str:
    label = label.label if isinstance(label, ClassRate) else label
    return f"rows of the class {counts.classes[label]!r}" if counts.classes and isinstance(label, int) else _ROWS[label]


def _gap(counts: Counts, label: Among = None) -> Array:
    if not counts.classes:
        return np.asarray(np.subtract(*compared_rates(counts, label)))
    gaps = [np.subtract(*compared_rates(counts, rate)) for rate in counts.rates_among((label,))]
    return np.asarray(np.abs(gaps).max(axis=0, initial=0))  # with one class, none can be mistaken for another


@count_metric(ideal=0.0, gap="signed", targets=LABELS)
def statistical_parity(counts: Counts) -> Array:
    """The gap in the share of a group that gets a positive prediction."""
    return _gap(counts)


@count_metric(ideal=0.0, gap="signed", among=(1,), targets=LABELS)
def equal_opportunity(counts: Counts) -> Array:
    """The gap in true-positive rates."""
    return _gap(counts, 1)


@count_metric(ideal=0.0, gap="absolute", among=(1, 0), targets=LABELS)
def equalized_odds(counts: Counts) -> Array:
    """The larger of the absolute gaps in true-positive and false-positive rates."""
    return np.asarray(np.maximum(np.abs(_gap(counts, 1)), np.abs(_gap(counts, 0))))


@count_metric(ideal=0.0, gap="signed", among=(0,))
def false_positive_gap(counts: Counts) -> Array:
    """The gap in false-positive rates."""
    return _gap(counts, 0)


@count_metric(ideal=0.0, gap="absolute", among=(1, 0), averaged=True)
def average_odds(counts: Counts) -> Array:
    """The mean of the absolute gaps in true-positive and false-positive rates."""
    return np.asarray((np.abs(_gap(counts, 1)) + np.abs(_gap(counts, 0))) / 2)


@count_metric(ideal=0.0, gap="signed", among=("granted",))
def predictive_parity(counts: Counts) -> Array:
    """The gap in the share of a group's granted rows that are favourable."""
    return _gap(counts, "granted")


@count_metric(ideal=1.0, gap="ratio")
def disparate_impact(counts: Counts) -> Array:
    """The ratio of the shares of two groups that are granted."""
    upper, lower = compared_rates(counts)
    nobody = "nobody is granted" if counts.privileged is None else "nobody in the privileged group is granted"
    return counts.divide(lower, upper, nobody)


def _side_rate(counts: Counts, side: int) -> Array:
    if counts.privileged is None:
        return compared_rates(counts)[side]
    sides = counts.sides()
    granted, total = sides.trials()
    return sides.divide(granted[..., side], total[..., side], f"the group {sides.groups[side]!r} has no rows")


@count_metric(bounds=(0, 1))
def privileged_rate(counts: Counts) -> Array:
    """The share of the privileged group that is granted; with none declared, the highest group's."""
    return _side_rate(counts, 0)


@count_metric(bounds=(0, 1))
def unprivileged_rate(counts: Counts) -> Array:
    """The share of the rest that is granted; with no privileged group declared, the lowest group's."""
    return _side_rate(counts, 1)
