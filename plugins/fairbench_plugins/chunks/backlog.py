"""The rows that have been predicted, and wait for their chunk to fill."""

from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fairbench.calls import Row
from fairbench.counts import LABEL, Array

Piece: TypeAlias = pd.DataFrame | list[Row]
"""Features as they came: in a block, or one row at a time."""


class Chunk(NamedTuple):
    """Some rows, with the decision that each got."""

    pieces: list[Piece]
    labels: Array
    groups: Array
    weights: Array
    granted: Array

    def frame(self) -> pd.DataFrame:
        if len(self.pieces) == 1 and isinstance(self.pieces[0], pd.DataFrame):
            return self.pieces[0]
        return pd.concat(map(_as_objects, self.pieces))


class Backlog:
    """A queue of copies of rows, oldest first."""

    def __init__(self) -> None:
        self._pieces: deque[Piece] = deque()
        self._outcomes: list[tuple[int, int, float, int]] = []

    def __len__(self) -> int:
        return len(self._outcomes)

    def add_row(self, x: Row, label: int, group: int, weight: float, granted: int) -> None:
        if not (self._pieces and isinstance(self._pieces[-1], list)):
            self._pieces.append([])
        self._pieces[-1].append(dict(x))
        self._outcomes.append((label, group, weight, granted))

    def add_block(self, X: pd.DataFrame, labels: Array, groups: Array, weights: Array, granted: Array) -> None:
        self._pieces.append(X.copy())
        self._outcomes += zip(labels.tolist(), groups.tolist(), weights.tolist(), granted.tolist(), strict=True)

    def take(self, n_rows: int) -> Chunk:
        """Remove the oldest rows, and return them."""
        pieces, wanted = [], n_rows
        while wanted:
            piece = self._pieces.popleft()
            if len(piece) > wanted:
                self._pieces.appendleft(piece[wanted:])
            pieces.append(piece[:wanted])
            wanted -= len(pieces[-1])
        labels, groups, weights, granted = zip(*self._outcomes[:n_rows], strict=True)
        del self._outcomes[:n_rows]
        return Chunk(pieces, np.array(labels, LABEL), np.array(groups, LABEL), np.array(weights), np.array(granted))


def _as_objects(piece: Piece) -> pd.DataFrame:
    """Return rows as a frame of objects, so that pieces can be joined even if a column is all missing in one."""
    if isinstance(piece, list):
        return pd.DataFrame(piece, dtype=object)
    frame = piece.astype(object)
    for name in piece.select_dtypes("category"):
        frame[name] = frame[name].map(str, na_action="ignore").astype(object)  # or levels 1, 2, 3 would be numbers
    return frame
