"""Tables that are too large for memory, and are read a block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from fairbench.counts import Array


@dataclass(frozen=True)
class RowBlocks:
    """A table too long for memory, to stand in for a dataset's `X`.

    columns: their names.
    read: yields its rows, in order, as frames with the same types.
    fingerprint: text that changes whenever the values would.

    >>> blocks = fairbench.RowBlocks(["income"], lambda: [X[:1], X[1:]], fingerprint="two rows")
    >>> fairbench.Dataset(blocks, y, sensitive=["F", "M"]).take().shape
    (2, 1)
    """

    columns: Sequence[str]
    read: Callable[[], Iterable[pd.DataFrame]]
    fingerprint: str


@dataclass(frozen=True)
class ColumnBlocks:
    """A table too wide for memory, to stand in for a dataset's `X`.

    columns: their names.
    read: given some names, returns those columns, whole, as a frame.
    fingerprint: text that changes whenever the values would.

    >>> blocks = fairbench.ColumnBlocks(["income"], lambda names: X[names], fingerprint="one column")
    >>> fairbench.Dataset(blocks, y, sensitive=["F", "M"]).take(["income"]).shape
    (2, 1)
    """

    columns: Sequence[str]
    read: Callable[[Sequence[str]], pd.DataFrame]
    fingerprint: str


def only_rows(blocks: RowBlocks | ColumnBlocks, is_kept: Array) -> RowBlocks | ColumnBlocks:
    """Return the table with only these rows."""
    if isinstance(blocks, RowBlocks):
        return replace(blocks, read=partial(_kept_row_blocks, blocks, is_kept))
    return replace(blocks, read=partial(_kept_column_block, blocks, is_kept))


def _kept_row_blocks(blocks: RowBlocks, is_kept: Array) -> Iterator[pd.DataFrame]:
    start = 0
    for block in blocks.read():
        yield block[is_kept[start : start + len(block)]]
        start += len(block)


def _kept_column_block(blocks: ColumnBlocks, is_kept: Array, names: Sequence[str]) -> pd.DataFrame:
    return blocks.read(names)[is_kept].reset_index(drop=True)
