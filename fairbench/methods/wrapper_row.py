"""One row as it was passed to a stream wrapper, and how to recover its original values from its encoding."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairbench.calls import Row
from fairbench.core.errors import Unsupported
from fairbench.data.running_encoding import RunningEncoder

ADVICE = 'give the two the same input form, or the outer one "frame"'
ROWS_REMEMBERED = 50_000


class RowMemory:
    """The original rows of recent encodings. A wrapper may train on a row later, when the running scale has changed."""

    def __init__(self) -> None:
        self._rows: OrderedDict[int, Row] = OrderedDict()
        self._has_forgotten = self._has_recalled = False

    def keep(self, encoded: Row, row: Row) -> None:
        self._rows[_identity(encoded)] = row
        if len(self._rows) > ROWS_REMEMBERED:
            self._rows.popitem(last=False)
            self._has_forgotten = True

    def recall(self, encoded: Mapping[str, Any]) -> Row | None:
        row = self._rows.get(_identity(encoded))
        if row is None and self._has_recalled and self._has_forgotten:
            raise Unsupported(f"a wrapper hands on rows from over {ROWS_REMEMBERED:,} rows ago; {ADVICE}")
        self._has_recalled |= row is not None
        return row


def _identity(encoded: Mapping[str, Any]) -> int:
    return hash(repr(sorted(encoded.items(), key=str)))


@dataclass(frozen=True)
class WrapperRow:
    """The original and encoded values of one row that was passed to a wrapper."""

    row: Row
    encoder: RunningEncoder
    encoded: Row
    memory: RowMemory

    def remember(self) -> None:
        if self.encoder.form != "frame":
            self.memory.keep(self.encoded, self.row)

    def restored(self, x: Mapping[str, Any]) -> Row:
        """Convert a row that the wrapper passes on back to the original columns."""
        if x != self.encoded and (earlier := self.memory.recall(x)) is not None:
            return earlier
        unchanged = {self.encoder.key(name, value): name for name, value in self.row.items()}
        restored = {}
        for key, value in x.items():
            if key in unchanged and value == self.encoded[key]:
                restored[unchanged[key]] = self.row[unchanged[key]]
            elif key in self.encoded and key not in unchanged and value == self.encoded[key]:
                continue  # the flag of a missing number
            elif key in self.encoder.ever_missing:
                raise Unsupported(f"the missing values of {key!r} cannot be traced through a wrapper; {ADVICE}")
            elif value != 0 or key in self.row or "=" not in key:  # a one-hot 0 does not identify the category
                try:
                    name, original = self.encoder.decoded(key, value)
                except LookupError:
                    raise Unsupported(f"{key!r} was rewritten to a value that is no category; {ADVICE}") from None
                restored[name] = original
        return restored
