"""The dataset `drift-stream`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

import fairbench
from fairbench.counts import Array

Change = Literal["concept", "shares", "bias"]
Pattern = Literal["abrupt", "gradual", "recurring"]
Length = Annotated[int, Ge(100), Le(1_000_000_000)]

BLOCK_ROWS = 50_000
GROUPS = ["unprivileged", "privileged"]
SECTORS = ["north", "east", "south", "west"]
COLUMNS = ["x1", "x2", "x3", "x4", "noise", "proxy", "sector", "group"]

# Pairs hold the value before a change, and after it.
SLOPES = np.array([[2.0, 1.5, 1.0, 0.0], [0.0, -1.5, 1.0, 2.0]])
SECTOR_EFFECTS = np.array([-0.75, -0.25, 0.25, 0.75])
PRIVILEGED_SHARES = (0.5, 0.85)
BIASES = (0.0, 2.5)
STEADY_BIAS = 1.5
INTERCEPT = -0.5


def drift_stream(
    change: Change = "bias",
    pattern: Pattern = "abrupt",
    n_rows: Length = 100_000,
    random_state: int | None = 0,
) -> fairbench.Dataset:
    """A synthetic stream in which one thing changes at known rows.

    change: how the features decide the label, the privileged group's share, or the bias in the labels.
    pattern: at once, halfway; little by little, over the middle fifth; or there and back at each quarter.
    """
    source = _Source(change, pattern, n_rows, np.random.SeedSequence(random_state).entropy)
    fairbench.check_parameters(source)
    labels, groups = np.empty(n_rows, np.int8), np.empty(n_rows, np.int8)
    for start in range(0, n_rows, BLOCK_ROWS):
        X, y = source.block(start)
        labels[start : start + len(y)], groups[start : start + len(y)] = y, X["group"].array.codes
    return fairbench.Dataset(
        fairbench.RowBlocks(COLUMNS, source.read, f"version 1 of {source}"),
        labels,
        pd.Series(pd.Categorical.from_codes(groups, GROUPS), name="group"),
        privileged="privileged",
        ordered=True,
        hints={"admissible": ["x1", "x2", "x3", "x4", "sector"]},
        facts={"change_points": source.change_points},
    )


@dataclass(frozen=True)
class _Source:
    change: Change
    pattern: Pattern
    n_rows: Length
    seed: Any

    @property
    def change_points(self) -> list[int]:
        """The rows at which a change begins."""
        twentieths = {"abrupt": [10], "gradual": [8], "recurring": [5, 10, 15]}[self.pattern]
        return [self.n_rows * part // 20 for part in twentieths]

    @property
    def change_rows(self) -> int:
        """How many rows a change takes."""
        return self.n_rows // 5 if self.pattern == "gradual" else 0

    def read(self) -> Iterator[pd.DataFrame]:
        return (self.block(start)[0] for start in range(0, self.n_rows, BLOCK_ROWS))

    def block(self, start: int) -> tuple[pd.DataFrame, Array]:
        """Return the rows from `start` on, and their labels. Each block has its own generator."""
        rows = np.arange(start, min(start + BLOCK_ROWS, self.n_rows))
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(start,)))
        changed = rng.random(len(rows)) < self._chance_of_changed(rows)
        concept, shares, bias = (changed & (self.change == what) for what in ("concept", "shares", "bias"))

        privileged = rng.random(len(rows)) < np.take(PRIVILEGED_SHARES, shares)
        numbers = rng.standard_normal((6, len(rows)))
        numbers[5] += privileged
        sector = rng.integers(len(SECTORS), size=len(rows))
        merit = (SLOPES.T.take(concept, axis=1) * numbers[:4]).sum(axis=0) + SECTOR_EFFECTS[sector]
        advantage = np.take(BIASES, bias) if self.change == "bias" else STEADY_BIAS
        log_odds = INTERCEPT + merit + advantage * (privileged - 0.5)
        labels = rng.logistic(size=len(rows)) < log_odds

        columns = [
            *numbers,
            pd.Categorical.from_codes(sector, SECTORS),
            pd.Categorical.from_codes(privileged.astype(np.int8), GROUPS),
        ]
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))), labels

    def _chance_of_changed(self, rows: Array) -> Array:
        if self.change_rows:
            return np.asarray(np.clip((rows - self.change_points[0]) / self.change_rows, 0, 1))
        return np.asarray(np.searchsorted(self.change_points, rows, side="right") % 2)
