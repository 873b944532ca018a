"""The kind of value that a dataset's rows are labelled with. Each kind checks its labels and builds its counts here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from fairbench.core.errors import InputError, unknown
from fairbench.counts import Array
from fairbench.data import values

TargetKind = Literal["binary"]


@dataclass(frozen=True)
class Target:
    """A kind of target whose labels are classes, numbered from 0."""

    kind: ClassVar[TargetKind]
    n_classes: ClassVar[int]

    def checked_labels(self, columns: Mapping[str, pd.Series], favorable: object) -> list[Array]:
        """Convert columns of labels, as users write them, into the labels that methods get.

        Messages use their names.
        """
        raise NotImplementedError

    def table_shape(self, n_groups: int) -> tuple[int, int, int]:
        """Return the shape of a table of counts, which is indexed by group, label and prediction."""
        return n_groups, self.n_classes, self.n_classes

    def places(self, group_codes: Array, y_true: Array, y_pred: Array) -> Array:
        """Find where each row is counted in the flattened table."""
        place = group_codes.astype(np.intp)
        for classes in (y_true, y_pred):
            place *= self.n_classes
            place += classes
        return np.asarray(place)

    def count(self, places: Array, weights: Array | None, n_groups: int) -> Array:
        """Build the table from the rows' `places`."""
        shape = self.table_shape(n_groups)
        return np.bincount(places, weights, int(np.prod(shape))).reshape(shape).astype(float)


@dataclass(frozen=True)
class BinaryTarget(Target):
    """Two classes, of which 1 is the favourable one."""

    kind = "binary"
    n_classes = 2

    def checked_labels(self, columns: Mapping[str, pd.Series], favorable: object) -> list[Array]:
        return values.as_labels(columns, favorable)


BINARY = BinaryTarget()
_TARGETS: dict[str, Target] = {BINARY.kind: BINARY}


def target_of_kind(kind: str) -> Target:
    if kind not in _TARGETS:
        raise InputError(unknown("target_kind", kind, _TARGETS))
    return _TARGETS[kind]
