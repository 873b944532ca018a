"""Some of a dataset's rows, as a method is given them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.data.dataset import Dataset
from fairbench.data.splits import RowLinks
from fairbench.metrics.outcome import Outcome


def rows_of(frame: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """Return a copy of these rows, indexed from 0."""
    # Asked for every row in order, pandas shares the data, and a categorical's codes can be changed through that.
    taken = frame.copy() if len(rows) == len(frame) and (rows[1:] > rows[:-1]).all() else frame.take(rows)
    taken.index = pd.RangeIndex(len(rows))
    return taken


@dataclass(frozen=True)
class Sample:
    """Some of a dataset's rows, in some order.

    All that it hands out is a new copy, numbered from 0, so a plugin can neither harm the dataset nor tell where a row
    came from.
    """

    dataset: Dataset
    rows: Array

    def X(self, columns: Sequence[str]) -> pd.DataFrame:
        is_whole = self.dataset.blocks is None and list(columns) == self.dataset.columns
        return rows_of(self.dataset.X if is_whole else self.dataset.take(columns), self.rows)

    @property
    def y(self) -> Array:
        return self.dataset.y[self.rows]

    @property
    def groups(self) -> pd.Series:
        """The groups as a part for many groups gets them. `GroupCoding` recodes them for any other part."""
        groups = self.dataset.group_codes
        return pd.Series(groups.to_numpy()[self.rows], name=groups.name, copy=False)

    @property
    def weights(self) -> Array | None:
        """The weights as the dataset gives them, for scoring."""
        return None if self.dataset.weights is None else self.dataset.weights[self.rows]

    @property
    def relative_weights(self) -> Array | None:
        """The weights divided by their mean, for training.

        Many methods treat weight as a row count, so scale must not matter.
        """
        if (weights := self.weights) is None or not weights.any():
            return weights
        weights = weights / weights.max()  # first, so that equal weights become exactly 1 and no sum overflows
        return np.asarray(weights / weights.mean())

    @property
    def running_weights(self) -> Array | None:
        """Each weight divided by the mean of the weights so far, for training on a stream."""
        if (weights := self.weights) is None or not weights.any():
            return weights
        weights = weights / weights[(weights > 0).argmax()]
        means = weights.cumsum() / np.arange(1, len(weights) + 1)
        return np.asarray(np.divide(weights, means, out=np.zeros(len(weights)), where=means > 0))

    @property
    def units(self) -> Array | None:
        return None if self.dataset.units is None else self.dataset.units[self.rows]

    @property
    def links(self) -> RowLinks:
        """The units and the time order, numbered afresh so that they do not show where the test rows lie."""
        units = None if self.units is None else pd.factorize(self.units)[0]
        return RowLinks(units, self.rows.argsort().argsort() if self.dataset.ordered else None)

    def holdout(self, test_size: float, seed: int) -> tuple["Sample", "Sample"]:
        """Split these rows again: by time if they are dated, and with units whole."""
        links = RowLinks(self.units, self.rows if self.dataset.ordered else None)
        train, test = links.holdout(self.strata, test_size, seed)
        return self.subset(train), self.subset(test)

    @property
    def strata(self) -> Array:
        """One number for each pair of label and group."""
        groups = next(iter(self.dataset.attributes.values())).codes[self.rows]
        return np.asarray(self.dataset.target.classes_of(self.y).astype(np.int16) * 128 + groups)

    def subset(self, positions: Array | slice) -> "Sample":
        return Sample(self.dataset, self.rows[positions])

    def outcome(self, **happened: Any) -> Outcome:
        """Build the outcome of testing on these rows."""
        return Outcome(
            y_true=self.y,
            sensitive={name: groups[self.rows] for name, groups in self.dataset.attributes.items()},
            privileged=self.dataset.privileged,
            given_weights=self.weights,
            rows=self.rows,
            units=self.units,
            n_columns=len(self.dataset.columns),
            dataset=self.dataset,
            target=self.dataset.target,
            others=self.dataset.others,
            singled_out=self.dataset.singled_out,
            **happened,
        )
