"""Each method's colour and marker, which it keeps in every figure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairbench.core.status import Status

if TYPE_CHECKING:
    import pandas as pd

# Okabe and Ito's palette for the colour-blind, less its yellow, which is faint on white. The 11 markers, each filled or
# hollow, tell 22 methods apart even in greyscale. With the 7 colours, a combination repeats only after 154 methods,
# since 7 and 22 share no factor.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p")
EVENLY_LARGE = {"*": 1.4, "D": 0.8, "s": 0.9}
"""The factors that make these markers look as large as the others."""
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2))
GREY = "#777777"


@dataclass(frozen=True)
class Look:
    colour: str = GREY
    marker: str | None = None
    """As matplotlib names it."""
    hollow: bool = False
    dash: tuple[float, ...] = ()
    """The lengths of its line's strokes and spaces, in line widths."""


def looks(cells: "pd.DataFrame") -> dict[str, Look]:
    """Assign each method its colour, marker and dashes.

    A grid's settings share a colour and a marker, and differ in their dashes. Constant predictors are grey.
    """
    finished = cells[cells.status == Status.OK]
    is_constant = finished.constant.eq(True).groupby(finished.sweep).all()
    methods, found = finished.drop_duplicates("method"), {}
    sweeps = sorted(methods.groupby("sweep", sort=False), key=lambda item: is_constant[item[0]])
    for number, (sweep, settings) in enumerate(sweeps):
        colour = GREY if is_constant[sweep] else COLOURS[number % len(COLOURS)]
        marker, hollow = MARKERS[number % len(MARKERS)], number % 2 == 1
        for at, method in enumerate(settings.method):
            found[method] = Look(colour, marker, hollow, DASHES[at % len(DASHES)])
    return found


def marker_outlines() -> dict[str, list[list[float]]]:
    """Return each marker as a polygon of width 1, for the page to draw."""
    from matplotlib.markers import MarkerStyle  # slow to import
    from matplotlib.transforms import Affine2D

    outlines = {}
    for name in MARKERS:
        marker = MarkerStyle(name)
        polygon = marker.get_path().to_polygons(marker.get_transform() + Affine2D().scale(40))[0]
        outlines[name] = (np.array(polygon) / 40 * EVENLY_LARGE.get(name, 1)).round(3).tolist()
    return outlines
