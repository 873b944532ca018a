"""Finding the header among a file's first rows, and the named columns in it."""

import re
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from fairbench.core.errors import InputError, listing, unknown
from fairbench.data.values import spelling
from fairbench.reading import limits

HEADER_WITHIN = 100

Row = tuple[int, list[Any]]
"""A line number, and the values on that line."""


def tidy(text: object) -> str:
    """Remove stray and invisible spaces from text, and normalise its accents."""
    spelt = spelling(text)
    return spelt if spelt.isascii() else spelling(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", spelt)))


def key(name: object) -> str:
    """Normalise a column's name, so that case and spacing make no difference."""
    return tidy(name).casefold()


def is_blank(values: Sequence[Any]) -> bool:
    return not any(str(value).strip() for value in values)


@dataclass(frozen=True)
class Wanted:
    """What the user said about the columns.

    names: those that must be there.
    only: leave out all others.
    dropped: those among the names that are not to be read.
    header: every column's name, for a file that has no header.
    """

    names: Sequence[str]
    only: bool
    dropped: Sequence[str] = ()
    header: Sequence[str] | None = None

    def find_header(self, readings: Mapping[str, Sequence[Row]], hint: str = "") -> list[tuple[str, Row]]:
        """Find each reading of the file that has a row with every name, and return it with that row.

        A reading is a sheet, or a way to split lines. The earliest row comes first, and then the widest.
        """
        keys = {key(name) for name in self.names}
        rows = [(how, row) for how in readings for row in readings[how] if not is_blank(row[1])]
        if not rows:
            raise InputError("the file is empty")
        if self.header is not None:
            return _above_the_first_row(rows, self.header)
        found: dict[str, Row] = {}
        for how, row in rows:
            if how not in found and keys <= set(map(key, row[1])):
                found[how] = row
        if found:
            return sorted(found.items(), key=lambda item: (item[1][0], -len(item[1][1])))

        def likeness(values: list[Any]) -> tuple[int, int, int]:
            held = set(map(key, values)) - {""}
            near = sum(bool(get_close_matches(wanted, held, cutoff=0.75)) for wanted in keys)
            return len(keys & held), near, len(values)

        nearest = max((values for _, (_, values) in rows), key=likeness)
        if keys & set(map(key, nearest)) or likeness(nearest)[1]:
            self.positions(nearest)
        raise InputError(
            f"none of the first {HEADER_WITHIN} lines is a header with the columns {listing(self.names)}; "
            f"the likeliest has {listing(map(tidy, nearest))}; if there is no header, set names"
            + (f"; {hint}" if hint else "")
        )

    def named_positions(self, header: Sequence[Any]) -> dict[int, str]:
        """Find the positions of the columns that the user named, each with the user's spelling."""
        spelt = [tidy(name) for name in header]
        by_key: dict[str, list[int]] = {}
        for at, name in enumerate(spelt):
            by_key.setdefault(name.casefold(), []).append(at)
        named: dict[int, str] = {}
        for name in self.names:
            alike = by_key.get(key(name))
            if not alike:
                raise InputError(unknown("column", name, filter(None, spelt)))
            for at in [at for at in alike if spelt[at] == tidy(name)] or alike:
                if named.setdefault(at, name) != name:
                    raise InputError(f"{named[at]!r} and {name!r} are one column; spell it one way")
        return named

    def positions(self, header: Sequence[Any]) -> dict[int, str]:
        """Return the position and the name of each column to be read."""
        limits.check_shape(0, len(header))
        others = {} if self.only else {at: name for at, name in enumerate(map(tidy, header)) if name}
        if len(others) > limits.MAX_COLUMNS:
            raise InputError(f"there are {len(others):,} columns, and the limit is {limits.MAX_COLUMNS:,}")
        found, dropped = others | self.named_positions(header), set(self.dropped)
        return {at: name for at, name in sorted(found.items()) if name not in dropped}


def _above_the_first_row(rows: Sequence[tuple[str, Row]], names: Sequence[str]) -> list[tuple[str, Row]]:
    """Make a header from the given names, placed just above the first line that has a value for each of them.

    Return it with each reading under which that line has as many values.
    """

    def fits(values: list[Any]) -> bool:
        return len(values) >= len(names) and is_blank(values[len(names) :])

    by_line = sorted(rows, key=lambda item: (item[1][0], -len(item[1][1])))
    for how, (number, values) in by_line:
        if fits(values):
            above = [row for other, row in by_line if other == how and row[0] < number]
            if any(not is_blank(row[1][1:]) for row in above):  # more than a title: a row of data, perhaps
                break
            if above:
                warnings.warn(f"the text above line {number:,} is left out as a title", stacklevel=2)
            return [(other, (number - 1, list(names))) for other, row in by_line if row[0] == number and fits(row[1])]
    number, values = next((row for _, row in by_line if len(row[1]) > 1), by_line[0][1])
    raise InputError(
        f"names has {len(names):,} names, and line {number:,} has {len(values):,} values "
        f"({listing(values, most=6)}); give a name for each, or set separator"
    )
