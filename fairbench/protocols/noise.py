"""Label noise and group noise. They affect the copy of a dataset that a method sees, never the one used for scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from fairbench.core.errors import InputError, Unsupported, unknown
from fairbench.core.notes.procedure import GroupNoise, LabelNoise, Step
from fairbench.counts import Array
from fairbench.data.blocks import ColumnBlocks, RowBlocks
from fairbench.data.dataset import Dataset
from fairbench.data.values import normalize_label
from fairbench.protocols.base import Protocol

Chance = Annotated[float, Ge(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Noisy(Protocol):
    """A protocol that can show methods wrong labels and groups.

    label_noise: the chance that a label is flipped; or that chance for each of some groups.
    group_noise: the chance that a row's group, and its column, is replaced by that of a row drawn at random.
    """

    always_shown: ClassVar[tuple[str, ...]] = ("label_noise", "group_noise")
    label_noise: Chance | dict[str, Chance] = 0.0
    group_noise: Chance = 0.0

    def __post_init__(self) -> None:
        for name in ("label_noise", "group_noise"):  # so that 0, 0.0 and the default are one protocol
            if isinstance(chance := getattr(self, name), int):
                object.__setattr__(self, name, float(chance))

    def noise_steps(self) -> Iterator[Step]:
        if self.label_noise:
            yield LabelNoise(self.label_noise)
        if self.group_noise:
            yield GroupNoise(self.group_noise)

    def as_seen(self, dataset: Dataset, seed: int, fold: int) -> Dataset:
        """Return the noisy dataset that every method of one run sees.

        A higher noise rate changes all the rows that a lower rate does, and more.
        """
        seen = dataset
        if self.label_noise and dataset.target_kind != "binary":
            raise Unsupported(f"label_noise flips one of two labels, and this target is {dataset.target.in_words}")
        if self.label_noise:
            flipped = np.random.default_rng([seed, fold, 3]).random(len(dataset)) < self._chances(dataset)
            seen = seen.replacing(y=dataset.y ^ flipped)
        if self.group_noise:
            random, rows = np.random.default_rng([seed, fold, 4]), np.arange(len(dataset))
            is_replaced = random.random(len(rows)) < self.group_noise
            seen = with_groups_of(seen, np.where(is_replaced, random.integers(len(rows), size=len(rows)), rows))
        return seen

    def _chances(self, dataset: Dataset) -> Any:
        if not isinstance(self.label_noise, dict):
            return self.label_noise
        attribute, groups = next(iter(dataset.attributes.items()))
        chances, known = np.zeros(len(groups.categories)), [normalize_label(group) for group in groups.categories]
        for group, chance in self.label_noise.items():
            if normalize_label(group) not in known:
                raise InputError("label_noise: " + unknown(f"group of {attribute}", group, groups.categories))
            chances[known.index(normalize_label(group))] = chance
        return chances[groups.codes]


def with_groups_of(dataset: Dataset, donors: Array) -> Dataset:
    """Return the dataset with each row's group replaced by that of the row that `donors` gives for it."""
    names = list(dataset.grouping_columns)
    changes: dict[str, Any] = {"sensitive": dataset.sensitive.assign(**_taken(dataset.sensitive[names], donors))}
    columns, blocks = _taken(dataset.take([name for name in names if name in dataset.columns]), donors), dataset.blocks
    if isinstance(blocks, RowBlocks):
        changes["blocks"] = replace(blocks, read=partial(_row_blocks, blocks, columns))
    elif isinstance(blocks, ColumnBlocks):
        changes["blocks"] = replace(blocks, read=partial(_column_block, blocks, columns))
    else:
        changes["X"] = dataset.X.assign(**columns)
    return dataset.replacing(**changes)


def _taken(frame: pd.DataFrame, rows: Array) -> dict[str, Any]:
    return {name: column.take(rows).reset_index(drop=True) for name, column in frame.items()}


def _row_blocks(blocks: RowBlocks, columns: dict[str, Any]) -> Iterator[pd.DataFrame]:
    start = 0
    for block in blocks.read():
        rows = slice(start, start + len(block))
        yield block.assign(**{name: column[rows].set_axis(block.index) for name, column in columns.items()})
        start += len(block)


def _column_block(blocks: ColumnBlocks, columns: dict[str, Any], names: Sequence[str]) -> pd.DataFrame:
    return blocks.read(names).assign(**{name: column for name, column in columns.items() if name in names})
