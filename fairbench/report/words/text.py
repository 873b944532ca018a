"""Formatting numbers, names and lists as text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

MISSING = "–"


def visible(text: str) -> str:
    """Escape the control characters in some text, since a terminal would obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def decimals_for(largest: float, has_units: bool = False) -> int:
    """Choose the decimals for values up to this size. Those in a target's units keep three digits, however small."""
    if has_units and 0 < largest < 0.01:
        return min(2 - math.floor(math.log10(largest)), 15)
    if math.isnan(largest) or largest < 3:
        return 3
    if largest < 10:
        return 2
    return 1 if largest < 100 else 0


def number(value: Any, decimals: int = 3) -> str:
    return MISSING if value is None or math.isnan(value) else f"{value:z,.{decimals}f}"


def p_value(value: float) -> str:
    return f"{value:.0e}" if 0 < value < 0.001 else number(value)


def words(name: str) -> str:
    """Turn a metric's or column's name into a heading."""
    return name.replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few(names: Iterable[str], most: int = 4, between: str = ", ") -> str:
    distinct = list(dict.fromkeys(names))
    return between.join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")


def sized(group: str, rows: float) -> str:
    """Write a group's name with its size in brackets, since a name may itself end in a number."""
    return f"{group} (n = {rows:,.0f})"


def interval(low: float, high: float, decimals: int = 3) -> str:
    return f"95% interval {number(low, decimals)} to {number(high, decimals)}"


def with_interval(value: float, low: float, high: float) -> str:
    return number(value) + ("" if math.isnan(low) else f" ({interval(low, high)})")


def slug(title: str) -> str:
    """Turn a title into part of a file's name or of a LaTeX label."""
    return re.sub("[^a-z0-9]+", "-", title.lower()).strip("-")[:120]


def joined(names: Iterable[str]) -> str:
    """Join names as in a sentence: a, b and c."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def gap_name(metric: str) -> str:
    """Write a metric as in "gap in statistical parity", unless its own name says that it is a gap."""
    return words(metric) if metric.endswith("_gap") else f"gap in {words(metric)}"


def intersections_among(attributes: Sequence[str]) -> list[str]:
    """Pick the attributes that are intersections of others in the list, such as `sex & race`.

    The first attribute is never picked, even if it is an intersection, since the user asked for it.
    """
    return [name for name in attributes[1:] if " & " in name and set(name.split(" & ")) <= set(attributes)]
