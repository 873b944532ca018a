"""A figure as plain values, for any medium to draw."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from fairbench.report.figures.looks import Look

Span = tuple[float, float]
# A marker's width, as a share of the width and the height of the smallest axes that are drawn.
_MARKER = np.array([0.034, 0.044])
_HIDDEN_WITHIN, _RIM, _MOST_RIMS = 0.25, 0.5, 4  # the first two in marker widths


@dataclass(frozen=True)
class Axis:
    label: str = ""
    limits: Span | None = None
    """If None, the limits fit the series that are shown."""
    log: bool = False
    names: Sequence[str] | None = None
    """For a categorical axis, the names at positions 0, 1, 2 and so on. A vertical axis lists them downwards."""


@dataclass(frozen=True)
class Series:
    """The points of one method or grid. With no `methods`, it is a reference line or only an entry of the legend."""

    name: str
    """Its name in the legend. A series with an empty name is left out of the legend."""
    look: Look
    x: Sequence[float]
    y: Sequence[float]
    methods: Sequence[str] = ()
    line: float = 0
    """The width of the line that joins the points, in points."""
    x_spans: Sequence[Span] = ()
    y_spans: Sequence[Span] = ()
    """Each point's 95% intervals."""
    sizes: Sequence[float] = ()
    """Each marker's width, as a multiple of the usual one. 0 leaves it out."""
    rings: Sequence[bool] = ()
    band: Sequence[Span] = ()
    """The line's 95% interval at each point, which is shaded."""
    says: Sequence[str] = ()
    """Each point in words."""
    is_guide: bool = False
    """Whether it only helps to read the others."""


@dataclass(frozen=True)
class Chart:
    title_parts: tuple[str, ...]
    caption: str
    x: Axis
    y: Axis
    series: list[Series]
    rules: Sequence[float] = ()
    """Where vertical dotted lines stand."""
    facets: dict[str, str] = field(default_factory=dict)
    """What tells it from the others of its kind: a dataset, protocol, attribute, metric and so on."""
    panels: Sequence["Chart"] = ()
    """Charts that stand side by side in its place. They share its axes' labels, and its `series` as their legend."""

    @property
    def band_opacity(self) -> float:
        """How dark its bands are: the more of them, the fainter."""
        return min(0.18, 0.45 / max(sum(bool(series.band) for series in self.series), 1))

    @property
    def title(self) -> str:
        return " · ".join(self.title_parts)


@dataclass(frozen=True)
class Saved:
    """A chart's files."""

    pdf: bytes
    png: bytes
    key: str
    """A sentence that explains each placeholder, such as [1], that was drawn for text that the font lacks."""


def padded(values: Iterable[float], least_span: float) -> Span:
    """Return axis limits that hold the values, with some room around them."""
    finite = [value for value in values if math.isfinite(value)]
    low, high = min(finite, default=0), max(finite, default=0)
    room = max(0.09 * (high - low), (least_span - (high - low)) / 2)
    return low - room, high + room


def padded_around(series: Sequence[Series], x: Iterable[float] = (), y: Iterable[float] = ()) -> tuple[Span, Span]:
    """Return the limits of both axes, so that they hold every point and whisker, and these further values."""
    across = chain(x, *(chain(one.x, *one.x_spans) for one in series))
    up = chain(y, *(chain(one.y, *one.y_spans) for one in series))
    return padded(across, 0.04), padded(up, 0.02)


def with_every_marker_seen(series: list[Series], x: Span, y: Span) -> list[Series]:
    """Enlarge each marker that later ones would hide, so that it shows as a rim around them. None is moved."""
    scale = np.array([x[1] - x[0], y[1] - y[0]]) * _MARKER
    above, seen = np.empty((0, 2)), []
    for one in reversed(series):
        if one.look.marker:
            places = np.column_stack([one.x, one.y]) / scale
            hiding = (np.linalg.norm(places[:, None] - above, axis=2) < _HIDDEN_WITHIN).sum(axis=1)
            sizes = np.array(one.sizes or [1.0] * len(places))
            above = np.vstack([above, places[sizes > 0]])
            one = replace(one, sizes=(sizes * (1 + _RIM * hiding.clip(max=_MOST_RIMS))).tolist())
        seen.append(one)
    return seen[::-1]


def simplified(chart: Chart, intervals: bool, guides: bool) -> Chart:
    """Leave out the whiskers and bands, or the rings and the lines that are no method's. The axes then fit the rest."""
    if intervals and guides:
        return chart
    series = [one for one in chart.series if guides or not one.is_guide]
    series = [one if intervals else replace(one, x_spans=(), y_spans=(), band=()) for one in series]
    series = [one if guides else replace(one, rings=()) for one in series]
    return replace(
        chart,
        x=replace(chart.x, limits=None),
        y=replace(chart.y, limits=None),
        series=series,
        rules=chart.rules if guides else (),
        panels=[simplified(panel, intervals, guides) for panel in chart.panels],
    )
