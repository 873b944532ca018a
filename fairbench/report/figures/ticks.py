"""The scale of an axis, and ticks whose labels do not run into each other. Lengths are in points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from fairbench.report.figures.chart import Axis
from fairbench.report.figures.text_size import text_width

_MOST_STEPS, _ROOM_FOR_A_TICK, _BETWEEN_LABELS = 7, 26, 3


def set_scale(axes: Axes, axis: Any, stated: Axis, names: list[str]) -> None:
    letter = axis.axis_name
    if stated.names is not None:
        axis.set_ticks(range(len(names)), names, parse_math=False)
        first, last = -0.5, len(names) - 0.5
        axes.set(**{f"{letter}lim": (last, first) if letter == "y" else (first, last)})
        return
    if stated.log:
        axes.set(**{f"{letter}scale": "log"})
        axis.set_minor_locator(NullLocator())
    axes.autoscale(axis=letter)
    low, high = stated.limits or axis.get_view_interval()
    axes.set(**{f"{letter}lim": (low, high)})
    plain = ScalarFormatter(useOffset=False)
    plain.set_scientific(False)
    is_plain = not stated.log and max(abs(low), abs(high)) < 1000
    axis.set_major_formatter(plain if is_plain else lambda value, _: _shortened(value))
    place_ticks(axis, stated)


def place_ticks(axis: Any, stated: Axis) -> None:
    """Give an axis of numbers as many ticks as its present length has room for."""
    if stated.names is not None:
        return
    for locator in _ever_fewer_ticks(axis, stated.log):
        axis.set_major_locator(locator)
        if axis.axis_name == "y" or _labels_are_apart(axis):
            return


def widest_label(axis: Any) -> float:
    return max(map(text_width, _labels(axis).values()), default=0)


def _ever_fewer_ticks(axis: Any, is_log: bool) -> Iterator[Locator]:
    if is_log:
        low, high = axis.get_view_interval()
        if high < 30 * low:
            yield LogLocator(subs=(1, 2, 5), numticks=6)
        if high < 100 * low:  # the axis may hold only one power of ten
            yield LogLocator(subs=(1, 3), numticks=6)
        yield from (LogLocator(numticks=most) for most in range(6, 1, -1))
    else:
        room = _MOST_STEPS if axis.axis_name == "y" else int(np.clip(_width(axis) / _ROOM_FOR_A_TICK, 3, _MOST_STEPS))
        yield from (MaxNLocator(most, steps=[1, 2, 5, 10]) for most in range(room, 0, -1))


def _labels_are_apart(axis: Any) -> bool:
    labels = _labels(axis)
    low, high, *places = axis.get_transform().transform(np.array([*axis.get_view_interval(), *labels]))
    distances = np.abs(np.diff(places) / (high - low)) * _width(axis)
    halves = np.array([text_width(label) / 2 for label in labels.values()])
    return bool((distances >= halves[:-1] + halves[1:] + _BETWEEN_LABELS).all())


def _labels(axis: Any) -> dict[float, str]:
    """Return the label of each tick that lies within the axis's limits."""
    places = axis.get_majorticklocs()
    low, high = sorted(axis.get_view_interval())
    rounding = 1e-9 * (high - low)
    labels = zip(places, axis.get_major_formatter().format_ticks(places), strict=True)
    return {place: label for place, label in labels if low - rounding <= place <= high + rounding}


def _width(axis: Any) -> float:
    return float(axis.axes.bbox.width * 72 / axis.figure.dpi)


def _shortened(value: float) -> str:
    for size, prefix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.10g}{prefix}"
    return f"{round(value, 9):zg}".replace("-", "−")
