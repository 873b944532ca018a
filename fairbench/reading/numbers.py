"""Numbers as people write them: 1,200.50, 1 200,5, $45, (45) and 12%."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairbench.core.errors import InputError
from fairbench.counts import Array
from fairbench.reading.header import tidy
from fairbench.reading.raw_table import first_bytes

ALWAYS_MISSING = ["", "?", "nan", "NaN", "<NA>", "#N/A"]
# Among categories these may be real: North America, no insurance.
MISSING_NUMBERS = ["", "?", "na", "n/a", "n.a.", "nan", "null", r"\n", ".", "<na>", "#n/a"]
_CURRENCY = "[$€£¥₹]"
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}([eE].*)?")
_FRACTION = re.compile(r"-?[0-9]*\.[0-9]+([eE].*)?")
_TO_FLOATS = pc.CastOptions(pa.float64())
_FIRST_VALUES = 16


@dataclass(frozen=True)
class Notation:
    """What the user has said about how numbers and missing values are written."""

    decimal: str | None = None
    thousands: str | None = None
    missing: str | float | Sequence[str | float] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal should be '.' or ',', not {self.decimal!r}")
        if self.thousands not in (None, ",", ".", " ", "'") or self.thousands == (self.decimal or ""):
            raise InputError(
                "thousands should be a comma, point, space or apostrophe, and differ from decimal, "
                f"not {self.thousands!r}"
            )

    @cached_property
    def decimals(self) -> list[str]:
        """The decimal marks that are still possible."""
        return [self.decimal] if self.decimal else [mark for mark in ".," if mark != self.thousands]

    @cached_property
    def markers(self) -> list[str]:
        given = [self.missing] if isinstance(self.missing, str | int | float) else self.missing or []
        return [tidy(marker).casefold() for marker in given]

    @cached_property
    def marked_numbers(self) -> Array:
        """The missing-value markers as numbers, so that -999 also matches -999.0."""
        return parse(pa.array(self.markers, pa.string()), ".", None)

    @cached_property
    def missing_words(self) -> set[str]:
        """The words that mean "missing" in a numeric column, in lower case."""
        return {*MISSING_NUMBERS, *self.markers}

    @cached_property
    def missing_among_numbers(self) -> pa.Array:
        return pa.array(self.missing_words, pa.string())

    def finished(self, numbers: Array) -> Array:
        """Replace the missing-value markers by NaN, and convert the numbers to integers if all of them are whole."""
        if self.markers:
            numbers = np.where(np.isin(numbers, self.marked_numbers), np.nan, numbers)
        return whole_if_possible(numbers)


def whole_if_possible(numbers: Array) -> Array:
    for some in (numbers[:_FIRST_VALUES], numbers):
        if not ((np.floor(some) == some).all() and np.abs(some).max(initial=0) < 2**53):
            return numbers
    return numbers.astype(np.int64)


@dataclass(frozen=True)
class PlainNumbers:
    """A numeric column that needs no further parsing.

    `fraction` is a row, with its text, that shows the decimal mark.
    """

    numbers: Array
    fraction: tuple[int, str] | None


def read_plain(text: pa.ChunkedArray, notation: Notation) -> PlainNumbers | None:
    """Read a column that holds only machine-formatted numbers and missing values.

    This is the fast path for most columns.
    """
    written = text[:_FIRST_VALUES].to_pylist()
    first = [value.strip() for value in written]
    present = [value for value in first if value.lower() not in notation.missing_words]
    if not all(value[-1].isdigit() and value[0] in "+-.,0123456789" for value in present):
        return None
    mark = "," if "," in "".join(present) else notation.decimals[0]
    if mark not in notation.decimals or (mark == "," and _holds(text, ".")):
        return None
    fractions = (item for item in enumerate(first) if mark in item[1] and item[1] in present)
    fraction = next((item for item in fractions if not _MAY_BE_THOUSANDS.fullmatch(item[1])), None)
    if fraction is None and len(notation.decimals) > 1 and _holds(text, mark):
        return None
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    numbers = _cast(text) if present == written and not notation.markers else None
    if numbers is None:
        text = pc.ascii_trim_whitespace(text)
        numbers = _cast(pc.if_else(pc.is_in(pc.ascii_lower(text), notation.missing_among_numbers), None, text))
    if numbers is None or np.isinf(numbers).any() or not (present or np.isfinite(numbers).any()):
        return None
    may_be_codes = ((first_bytes(text) == ord("0")) & (numbers >= 1)).any()
    return None if may_be_codes else PlainNumbers(notation.finished(numbers), fraction)


def shows_decimal_point(value: str) -> bool:
    """Tell whether this is a number such as 1.5, whose point cannot be a thousands separator."""
    return bool(_FRACTION.fullmatch(value)) and not _MAY_BE_THOUSANDS.fullmatch(value)


def _holds(text: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def _cast(text: pa.ChunkedArray) -> Array | None:
    try:
        return np.array(pc.cast(text, options=_TO_FLOATS))
    except pa.ArrowInvalid:
        return None


def parse(text: pa.Array, decimal: str, thousands: str | None) -> Array:
    """Parse each value as a number, or NaN. Thousands must be grouped correctly, so that 1,5 is never read as 15."""
    marks = thousands or ("," if decimal == "." else ".") + " '\u2019"
    point, group = re.escape(decimal), f"[{marks}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    number = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    scale: Array | int = 1
    decorated = text.filter(pc.match_substring_regex(text, f"{_CURRENCY}|[%(\u2212]"))
    if len(decorated):
        text = pc.replace_substring(text, "\u2212", "-")
        text = pc.replace_substring_regex(text, r"^\((.*[0-9].*)\)$", r"-\1")
        if sign := re.search(_CURRENCY, "".join(decorated.to_pylist())):  # a second currency stays unreadable
            text = pc.replace_substring_regex(text, f" ?{re.escape(sign[0])} ?", "")
        scale = np.where(np.asarray(pc.ends_with(text, "%")), 100, 1)
        text = pc.replace_substring_regex(text, " ?%$", "")
    text = pc.if_else(pc.match_substring_regex(text, f"^[-+]?{number}$"), text, None)
    text = pc.replace_substring(pc.replace_substring_regex(text, rf"{group}|^\+", ""), decimal, ".")
    return np.asarray(text.cast(pa.float64()).to_numpy(zero_copy_only=False) / scale)
