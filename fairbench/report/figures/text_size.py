"""The size of text in a printed figure, in points."""

import math
from functools import lru_cache

from matplotlib.font_manager import FontProperties, findfont
from matplotlib.textpath import text_to_path

TEXT, LINE = 7.5, 9.0


def text_width(label: str) -> float:
    return _width_in(findfont(FontProperties()), label)


@lru_cache(maxsize=1000)
def _width_in(font_file: str, label: str) -> float:
    """Measure the width of a label in the current font. `font_file` only keys the cache."""
    font = FontProperties(size=TEXT)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in label.split("\n") if line)
    return float(math.ceil(max(widths, default=0)))


def line_count(label: str) -> int:
    return label.count("\n") + 1
