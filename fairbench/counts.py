"""The counts by group, label and prediction, from which most metrics follow."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "Counts", "UndefinedValue"]

Array = NDArray[Any]


class ClassRate(NamedTuple):
    """The share that is predicted to be of one class, among the rows with one label or, for None, among all rows."""

    label: int | None
    prediction: int


Among = int | Literal["granted"] | ClassRate | None
Others = Literal["each", "pooled"]
MAX_GROUPS, MAX_CLASSES = 100, 50
ROWS_TO_SINGLE_OUT = 100  # a smaller group is not compared by itself, or its noise would often be the widest gap
ROWS_TO_JUDGE = 30
LABEL = np.int32  # in one byte, a plugin's `sum(y)` or `y @ y` would overflow silently


class UndefinedValue(ArithmeticError):
    """An error that says that a metric has no value on this table of counts. Its message is the reason.

    >>> raise fairbench.counts.UndefinedValue("nobody was granted")
    Traceback (most recent call last):
    fairbench.counts.UndefinedValue: nobody was granted
    """


@dataclass(frozen=True)
class Counts:
    """The rows, or their summed weights, by group, label and prediction.

    table: indexed `[..., group, label, prediction]`. Leading axes hold points along a stream or resamples, so one
        function gives a score, a curve and an interval.
    groups: the groups' names.
    privileged: a position in `groups`, or None.
    singled_out: the positions of the groups that a gap also compares with the privileged one by themselves.
    classes: for a target of many classes, their names. For a number, the table holds only the groups' sizes.

    >>> counts = fairbench.Counts(np.array([[[3, 1], [0, 4]], [[5, 0], [2, 1]]]), ("M", "F"), privileged=0)
    >>> granted, rows = counts.trials()
    >>> (granted / rows).tolist()
    [0.625, 0.125]
    """

    table: Array
    groups: tuple[str, ...]
    privileged: int | None = None
    singled_out: tuple[int, ...] = ()
    classes: tuple[str, ...] = ()

    def holding(self, table: Array) -> Self:
        """Return the counts of another table, with the same groups."""
        return replace(self, table=table)

    @property
    def confusion(self) -> Array:
        """`[..., label, prediction]`, over all groups."""
        return np.asarray(self.table.sum(axis=-3))

    def sides(self) -> Self:
        """Return the counts that a gap compares: the privileged group, then the rest pooled.

        If no group is privileged, return the counts of every group.
        """
        if self.privileged is None:
            return self
        others = [name for position, name in enumerate(self.groups) if position != self.privileged]
        rest = np.delete(self.table, self.privileged, axis=-3).sum(axis=-3)
        table = np.stack([self.table[..., self.privileged, :, :], rest], axis=-3)
        names = self.groups[self.privileged], others[0] if len(others) == 1 else "the rest"
        return replace(self, table=table, groups=names, privileged=0, singled_out=())

    def comparisons(self) -> list[Self]:
        """List the counts on which a gap is computed. The metric reports the widest of the resulting gaps.

        The first item holds every group. Each further item holds only the privileged group and one group that is
        `singled_out`.
        """
        pairs = [] if self.privileged is None else [[self.privileged, other] for other in self.singled_out]
        return [
            replace(self, singled_out=()),
            *(
                type(self)(self.table[..., pair, :, :], tuple(self.groups[at] for at in pair), 0, (), self.classes)
                for pair in pairs
            ),
        ]

    def rates_among(self, among: tuple[Among, ...]) -> tuple[Among, ...]:
        """Translate a gap's `among`, which is written for a binary target, into the rates to compare for this target.

        With two labels or two classes, it is returned unchanged. Otherwise each item becomes one `ClassRate` or more:

        - None (all rows): for each class, the share of all rows that are predicted to be of it.
        - 1 (true-positive rate): for each class, the share of its rows that are predicted correctly.
        - 0 (false-positive rate): for each class and each other class, the share of its rows mistaken for the other.
        """
        if len(self.classes) in (0, 2):
            return among
        each = range(len(self.classes))
        pairs = [(label, prediction) for label in each for prediction in each if (label == prediction) in among]
        return tuple(ClassRate(*pair) for pair in [*((None, one) for one in each if None in among), *pairs])

    def trials(self, label: Among = None) -> tuple[Array, Array]:
        """Return each group's positive predictions and its number of rows, among the rows with `label` if it is given.

        With "granted", return its true positives and its positive predictions instead, whose ratio is the precision.
        With one of `rates_among`, return the predictions of its class.
        """
        if self.table.shape[-1] != 2:
            label, prediction = label if isinstance(label, ClassRate) else (label, -1)
            rows = self.table.sum(axis=-2) if label is None else self.table[..., int(label), :]
            return rows[..., prediction], rows.sum(axis=-1)
        assert not isinstance(label, ClassRate)  # `rates_among` gives none for two classes
        if label == "granted":
            pairs = self.table[..., 1]
        else:
            pairs = self.table[..., 0, :] + self.table[..., 1, :] if label is None else self.table[..., label, :]
        return pairs[..., 1], pairs[..., 0] + pairs[..., 1]

    def only_where(self, defined: Array, values: Array, reason: str) -> Array:
        """Return `values`, with NaN where not `defined`.

        For a single table, raise `UndefinedValue` with `reason` instead.
        """
        if self.table.ndim == 3 and not defined:
            raise UndefinedValue(reason)
        return np.where(defined, values, np.nan)

    def divide(self, numerator: Array, denominator: Array, reason: str) -> Array:
        """Divide, leaving the ratio undefined, for `reason`, where the denominator is zero."""
        return self.only_where(denominator != 0, numerator / np.where(denominator == 0, 1, denominator), reason)
