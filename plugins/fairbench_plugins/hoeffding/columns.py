"""Rows as the tree kernels take them: read by the kit, and rescaled where `units` says so."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairbench import Unsupported
from fairbench.calls import Row
from fairbench.counts import Array
from fairbench.kit.stream_columns import StreamColumns
from fairbench_plugins.hoeffding import units


@dataclass(slots=True)
class Rows:
    """`values[column, row]`, with each row's label, group and weight."""

    values: Array
    labels: Array
    groups: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, part: slice) -> "Rows":
        return Rows(
            self.values[:, part].copy(),
            self.labels[part].copy(),
            self.groups[part].copy(),
            self.weights[part].copy(),
        )


class Columns:
    """The columns and levels of a stream, and the unit in which a tree reads each numeric column."""

    def __init__(self, ignore: Collection[Any], max_levels: int) -> None:
        self._reader = StreamColumns(max_levels=max_levels, ignore=ignore)
        self.by_name = self._reader.by_name
        self.units = np.empty(0, units.UNIT)

    @property
    def version(self) -> int:
        """A number that changes with every new column or level."""
        return self._reader.version

    @property
    def n_levels(self) -> list[int]:
        """For each column, the number of levels so far. It is 0 for a numeric one."""
        return [len(column.levels) for column in self.by_name.values()]

    def read_block(self, X: pd.DataFrame, y: Any, groups: Any, weights: Any) -> Rows:
        """Read a frame. With no labels, its rows are only to be scored."""
        learn = y is not None
        weights = np.ones(len(X)) if weights is None else weights
        return Rows(
            self._rescaled(self._reader.read_frame(X, learn=learn), learn & (weights > 0)),
            np.zeros(len(X), np.int8) if y is None else y,
            np.zeros(len(X), np.int8) if groups is None else groups,
            weights,
        )

    def read_row(self, x: Row, y: int | None, group: int | None, weight: float | None) -> Rows:
        """Read one row. With no label, it is only to be scored."""
        learn = y is not None
        weights = np.array([1 if weight is None else weight], float)
        return Rows(
            self._rescaled(self._reader.read_row(x, learn=learn), learn & (weights > 0)),
            np.array([y or 0], np.int8),
            np.array([group or 0], np.int8),
            weights,
        )

    def join(self, pieces: Sequence[Rows]) -> Rows:
        """Join pieces into one. A column that is newer than a piece is missing in it."""
        return Rows(
            np.ascontiguousarray(np.hstack([self._reader.padded(piece.values) for piece in pieces])),
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.groups for piece in pieces]),
            np.concatenate([piece.weights for piece in pieces]),
        )

    def details(self) -> dict[str, Any]:
        overflowing = sorted(str(name) for name, column in self.by_name.items() if column.overflows)
        return {"over_max_levels": overflowing} if overflowing else {}

    def _rescaled(self, values: Array, is_learned: Array) -> Array:
        if len(self.units) < len(values):
            new_columns = list(self.by_name.values())[len(self.units) :]
            new_units = [units.new_unit(bool(column.is_numeric)) for column in new_columns]
            self.units = np.concatenate([self.units, *new_units], dtype=units.UNIT)
        if units.convert(values, self.units, is_learned):
            names = [name for name, unit in zip(self.by_name, self.units, strict=True) if unit["swamped"]]
            raise Unsupported(
                f"a far outlier in {names} would hide the other values from the leaves that learn it; make it a "
                "missing value if it stands for one, take logarithms, or name the column in `ignore`"
            )
        return values
