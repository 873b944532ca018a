"""Bringing a stream's numeric columns into the range in which the kernel's Gaussians work."""

import math
from typing import Any

import numpy as np

from fairbench.counts import Array
from fairbench.kit.compiling import cached_kernel, inlined
from fairbench_plugins.hoeffding import KERNEL_MODULES

LARGEST = 1e100  # so that sums of squares stay finite
# A column's "first step" is the distance from its first value to the first value that differs. The column is not
# rescaled if that lies between these two. With a smaller step, its variance would fall under `leaves.MIN_VARIANCE`.
FINEST, COARSEST = 2.0**-8, 1e80
FAR = 100  # an outlier lies this many times the other values' range beyond them
ENOUGH_ROWS = 100  # outliers are looked for only once this many rows have lain between the least and greatest values

UNIT = np.dtype(
    [
        ("first", "f8"),  # the first value
        ("step", "f8"),  # half the distance from it to the first that differs; 0 until then
        ("least", "f8"),
        ("low", "f8"),  # the next distinct value
        ("high", "f8"),
        ("greatest", "f8"),
        ("seen", "?"),
        ("between", "i8"),  # rows whose value lay between the least and the greatest
        ("numeric", "?"),
        ("rescaled", "?"),
        ("swamped", "?"),  # by an outlier
    ],
    align=True,
)


def new_unit(numeric: bool) -> Array:
    return np.array([(0.0, 0.0, math.inf, math.inf, -math.inf, -math.inf, False, 0, numeric, False, False)], UNIT)


def original(unit: Any, value: float) -> float:
    """Return a value that `convert` gave, in the column's own unit."""
    if not unit["rescaled"]:
        return float(value)
    start, stride = _scale(unit["first"])
    return float(2 * (unit["first"] / 2 + (value - start) / stride * unit["step"]))


def convert(values: Array, units: Array, is_learned: Array) -> bool:
    """Convert `values[column, row]` in place. Returns whether an outlier has swamped any column so far.

    A column of extreme scale is measured from its first value, in units of its first step. Until that step it is
    constant, and no score depends on it, so the result does not depend on where blocks end.
    """
    if _track(values, units, is_learned):
        return False
    for at in np.flatnonzero(units["numeric"]):
        unit, line = units[at], values[at]
        if unit["rescaled"]:
            start, stride = _scale(unit["first"])
            distance = line / 2 - unit["first"] / 2  # halves cannot overflow
            with np.errstate(over="ignore"):  # it is clipped next
                line[:] = start + stride * (distance / unit["step"] if unit["step"] else distance * 0.0)
        unit["swamped"] |= (is_learned & (np.abs(line) > LARGEST)).any()
        line.clip(-LARGEST, LARGEST, out=line)
    return bool(units["swamped"].any())


def _scale(first: float) -> tuple[float, float]:
    """Return what a rescaled column's first value is read as, and the length that its first step is read as."""
    start = first if abs(first) <= COARSEST else 0.0
    return start, max(abs(start), 1.0)


@cached_kernel(calls_into=KERNEL_MODULES)
def _track(values: Array, units: Array, is_learned: Array) -> bool:
    """Bring the units up to date. Returns whether all the values can be read as they are."""
    is_ordinary = True
    for at in range(len(units)):
        unit = units[at]
        if unit.numeric:
            _track_step(unit, values[at], is_learned)
            is_too_large = _track_range(unit, values[at], is_learned)
            is_ordinary &= not (is_too_large | unit.rescaled | unit.swamped)
    return is_ordinary


@inlined
def _track_step(unit: Any, line: Array, is_learned: Array) -> None:
    """Note the first value and step, and whether they call for rescaling."""
    for row in range(len(line)):
        if unit.step:
            break
        if is_learned[row] and not math.isnan(line[row]):
            if not unit.seen:
                unit.first, unit.seen = line[row], True
            unit.step = abs(line[row] / 2 - unit.first / 2)
    unit.rescaled = abs(unit.first) > COARSEST or (unit.step > 0 and not FINEST <= 2 * unit.step <= COARSEST)


@inlined
def _track_range(unit: Any, line: Array, is_learned: Array) -> bool:
    """Note whether the least or the greatest value is ever far from all the others. Returns if any is over LARGEST."""
    least, low, greatest, high, between = unit.least, unit.low, unit.greatest, unit.high, unit.between
    is_too_large = False
    for row in range(len(line)):
        value = line[row]
        is_too_large |= abs(value) > LARGEST
        if not is_learned[row]:
            continue
        is_between = (least < value) & (value < greatest)
        between += is_between
        is_low, is_high = (value < low) & (value != least), (value > high) & (value != greatest)
        if is_low | is_high | (between == ENOUGH_ROWS):
            if is_low:
                least, low = min(value, least), max(value, least)
            if is_high:
                greatest, high = max(value, greatest), min(value, greatest)
            below, above = low - least, greatest - high
            if between >= ENOUGH_ROWS:
                unit.swamped |= max(below, above) > FAR * (high - low if high > low else min(below, above))
    unit.least, unit.low, unit.greatest, unit.high, unit.between = least, low, greatest, high, between
    return is_too_large
