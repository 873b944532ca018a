"""A table as its file has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fairbench.counts import Array

Values: TypeAlias = pa.ChunkedArray | pd.Series
"""A column: Arrow text, which may hold anything, or a Series, whose values have types."""


@dataclass
class RawTable:
    """The columns that are to be read, before their types are settled.

    columns: a name and values, by position in the file. A name may be repeated.
    places: where each row is in the file. Its name is for messages: "line", "row" or "data row".
    separator: of delimited text.
    categories: the columns that the file declares to be text, with any values that it lists for them.
    """

    columns: dict[int, tuple[str, Values]]
    places: pd.Index
    separator: str | None = None
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)


def first_bytes(text: pa.ChunkedArray) -> Array:
    """Return each value's first byte, or 0 if it is empty.

    This rules most values out far faster than a pattern does.
    """
    found = [np.empty(0, np.uint8)]
    for chunk in (text if text.type == pa.string() else text.cast(pa.string())).chunks:
        _, offsets, content = chunk.buffers()
        starts = np.frombuffer(offsets, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        letters = np.frombuffer(content or b"\0", np.uint8)
        found.append(letters.take(starts[:-1], mode="clip") * (starts[1:] > starts[:-1]))
    return np.concatenate(found)
