"""What stream learners and their wrappers share when labels come late."""

import zlib
from collections import deque
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from fairbench.core.errors import InputError, Unsupported
from fairbench.counts import Array

__all__ = ["PendingDecisions", "check_same_delay", "checked_probabilities"]

Decision = TypeVar("Decision")


class PendingDecisions(Generic[Decision]):
    """What `predict_one` decided for each row, kept until `learn_one` brings the row's label.

    Labels must come in the order of the predictions, but some may never come.

    limit: the most decisions to keep. Beyond it, the oldest are dropped.

    >>> pending = PendingDecisions()
    >>> pending.add({"age": 30}, "refused")
    >>> pending.add({"age": 50}, "granted")
    >>> pending.pop({"age": 50}), pending.pop({"age": 30})
    ('granted', None)
    """

    def __init__(self, limit: int = 1_000_000) -> None:
        self._queue: deque[tuple[int, Decision]] = deque(maxlen=limit)

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, x: Mapping[Any, Any], decision: Decision, group: int | None = None) -> None:
        """Keep the decision on the row x. Give its group if that may be all that tells it from another row."""
        self._queue.append((_row_key(x, group), decision))

    def pop(self, x: Mapping[Any, Any], group: int | None = None) -> Decision | None:
        """Remove and return the decision on a row, or return None. Earlier rows are dropped: their labels are lost."""
        wanted = _row_key(x, group)
        if not any(key == wanted for key, _ in self._queue):
            return None
        while self._queue[0][0] != wanted:
            self._queue.popleft()
        return self._queue.popleft()[1]


def _row_key(x: Mapping[Any, Any], group: int | None) -> int:
    """Return a number that tells rows apart, even with NaN in them, and after pickling."""
    return zlib.crc32(f"{group} {x}".encode())


def check_same_delay(held: int, delay: int) -> None:
    """Raise `InputError` if the delay of labels changes while some are being held back.

    held: the delay under which labels are being held back, or 0 if none are.
    delay: the delay that is now asked for.

    >>> check_same_delay(held=5, delay=0)
    Traceback (most recent call last):
    fairbench.core.errors.InputError: labels are being held back for 5 rows: go on with delay=5
    """
    if held not in (0, delay):
        raise InputError(f"labels are being held back for {held} rows: go on with delay={held}")


def checked_probabilities(scores: Any, learner: Any) -> Array:
    """Return a learner's scores as floats. Skip the cell if it gave None, and raise if one is no probability.

    scores: one score or several. They may pass 0 or 1 by a rounding error, as a mean of probabilities can.
    learner: the one that gave them, to be named in the message.

    >>> checked_probabilities([0.2, 1], fairbench.create("majority")).tolist()
    [0.2, 1.0]
    """
    name = type(learner).__name__
    if scores is None:
        raise Unsupported(f"{name} gives no scores to cut")
    numbers = np.asarray(scores, float)
    is_valid = (numbers > -1e-9) & (numbers < 1 + 1e-9)
    if not is_valid.all():
        raise ValueError(f"{name} gave {numbers[~is_valid][0]} as a probability")
    return numbers
