"""Bringing a stream's numeric columns into the range in which the kernel's Gaussians work."""

import math
from typing import Any

import numpy as np

import fairbench
from fairbench.counts import Array

LARGEST = 1e100  # so that sums of squares stay finite
# A column is read as it is if its first step lies between these. A finer one would drown in the kernel's MIN_VARIANCE.
FINEST, COARSEST = 2.0**-8, 1e80
FAR = 100  # an outlier lies this many times the other values' range beyond them
ENOUGH_ROWS = 100  # between the least and the greatest value, to tell what that range is

UNIT = np.dtype(
    [
        ("first", "f8"),  # the first value
        ("step", "f8"),  # half the distance from it to the first that differs; 0 until then
        ("low", "f8", 2),  # the two least distinct values
        ("high", "f8", 2),  # the two greatest
        ("seen", "?"),
        ("between", "i8"),  # rows whose value lay between the least and the greatest
        ("numeric", "?"),
        ("swamped", "?"),  # by an outlier
    ],
    align=True,
)


def new_unit(numeric: bool) -> Array:
    return np.array([(0.0, 0.0, math.inf, -math.inf, False, 0, numeric, False)], UNIT)


def original(unit: Any, value: float) -> float:
    """Return a value that `convert` gave, in the column's own unit."""
    if not _is_converted(unit["first"], unit["step"]):
        return float(value)
    start, stride = _scale(unit["first"])
    return float(2 * (unit["first"] / 2 + (value - start) / stride * unit["step"]))


@fairbench.compiled(error_model="numpy")
def convert(values: Array, units: Array, is_learned: Array) -> int:
    """Convert `values[column, row]` in place. Returns how many columns an outlier has swamped so far.

    A column of extreme scale is measured from its first value, in units of its first step. Until that step it is
    constant, and no score depends on it, so the result does not depend on where blocks end.
    """
    n_swamped, learning = 0, is_learned.all()
    for column in range(len(units)):
        unit, line = units[column], values[column]
        if not unit.numeric:
            continue
        _track_range(unit, line, is_learned)
        is_converted = _is_converted(unit.first, unit.step)
        if is_converted:
            start, stride = _scale(unit.first)
            for row in range(len(line)):
                distance = line[row] / 2 - unit.first / 2  # halves cannot overflow
                line[row] = start + stride * (distance / unit.step if unit.step else distance * 0.0)
        if is_converted or not learning or max(-unit.low[0], unit.high[0]) > LARGEST:  # otherwise none is too large
            for row in range(len(line)):
                if abs(line[row]) > LARGEST:
                    line[row] = math.copysign(LARGEST, line[row])
                    unit.swamped |= is_learned[row]
        n_swamped += unit.swamped
    return n_swamped


@fairbench.compiled()
def _is_converted(first: float, step: float) -> bool:
    return abs(first) > COARSEST or (step > 0 and not FINEST <= 2 * step <= COARSEST)


@fairbench.compiled()
def _scale(first: float) -> tuple[float, float]:
    """Return what a rescaled column's first value is read as, and the length that its first step is read as."""
    start = first if abs(first) <= COARSEST else 0.0
    return start, max(abs(start), 1.0)


@fairbench.compiled()
def _track_range(unit: Any, line: Array, is_learned: Array) -> None:
    """Note the first value and step, and whether the least or the greatest value is ever far from all the others."""
    for row, value in enumerate(line):
        if unit.step:
            break
        if is_learned[row] and not math.isnan(value):
            if not unit.seen:
                unit.first, unit.seen = value, True
            unit.step = abs(value / 2 - unit.first / 2)
    least, low, greatest, high, between = unit.low[0], unit.low[1], unit.high[0], unit.high[1], unit.between
    for row, value in enumerate(line):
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
    unit.low[0], unit.low[1], unit.high[0], unit.high[1], unit.between = least, low, greatest, high, between
