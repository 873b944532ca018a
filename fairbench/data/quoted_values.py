"""Removal of a dataset's values from messages, since an exception often quotes the value that caused it."""

import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pandas as pd

from fairbench.data.dataset import Dataset

HIDDEN = "…"
_WORD = re.compile(r"[^\W_]{4,}")
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?(?:e[-+]?\d{1,3})?(?!\w)")
_DIGITS_OF_A_ROUNDED_VALUE = 4


def without_quoted_values(message: str, dataset: Dataset) -> str:
    """Hide each text or number in a message that is a value of a table held in memory.

    The names of columns and groups stay, since the results hold those anyway. So do single letters and digits.
    """
    public = {
        *dataset.columns,
        *(group for name in dataset.sensitive for group in dataset.sensitive[name].cat.categories),
    }
    quoted = set(_quoted_text(message, dataset)) - public
    for text in sorted(quoted, key=len, reverse=True):
        # Hide a short ASCII value only where it is a whole word, since it may occur inside another word by chance.
        # Hide any other value wherever it occurs: some scripts have no spaces to mark where a word ends.
        edge = r"[^\W_]" if len(text) < 4 and text.isascii() else "(?!)"
        message = re.sub(rf"(?<!{edge}){re.escape(text)}(?!{edge})", HIDDEN, message)
    numbers = {written for written in set(_NUMBER.findall(message)) if _is_a_value(written, dataset)}
    return _NUMBER.sub(lambda match: HIDDEN if match[0] in numbers else match[0], message)


def _quoted_text(message: str, dataset: Dataset) -> Iterator[str]:
    """Yield the categories that occur in the message, and any of its words that also occur in a category."""
    words = {word: word.casefold() for word in _WORD.findall(message)}
    for name in dataset.categorical:
        levels = dataset.X[name].cat.categories.tolist()
        yield from (level for level in levels if len(level) > 1 and level in message)
        known = set(_WORD.findall("\n".join(levels).casefold()))
        yield from (word for word, folded in words.items() if folded in known)


def _is_a_value(written: str, dataset: Dataset) -> bool:
    """Tell whether a number is in the table, whatever its sign. One with many digits may have been rounded."""
    number = Decimal(written.replace(",", ""))
    _, digits, exponent = number.as_tuple()
    if len(digits) < 2:
        return False
    may_be_rounded = len(digits) >= _DIGITS_OF_A_ROUNDED_VALUE and (not written.isdigit() or len(digits) > 4)
    margin = float(Decimal(1).scaleb(int(exponent))) if may_be_rounded else 0.0
    columns = (column for _, column in dataset.X.items() if not isinstance(column.dtype, pd.CategoricalDtype))
    return any((np.abs(np.abs(column.to_numpy(float)) - float(number)) <= margin).any() for column in columns)
