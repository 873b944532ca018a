"""Users' labels, made fit for matplotlib to draw."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from itertools import groupby

import matplotlib
from matplotlib.font_manager import FontProperties, findfont, get_font

from fairbench.report.words import text


class Labels:
    """Labels as they are drawn: renamed, and with a stand-in such as [1] for text that matplotlib's fonts lack.

    The `known` labels get theirs first, so that every figure of some results has the same ones.
    """

    def __init__(self, known: Iterable[str] = (), rename: Mapping[str, str] | None = None) -> None:
        families = matplotlib.rcParams["font.family"]
        self._fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
        self._rename, self._stand_ins = dict(rename or {}), dict[str, str]()
        self.used: dict[str, str] = {}
        """The text behind each stand-in, since `key` was last read."""
        for label in known:
            self.of(label)
        self.used.clear()

    def of(self, label: str, width: int | None = None) -> str:
        """Return the label as it is drawn. With a `width`, break it into lines of at most that many characters."""
        runs = groupby(text.visible(self._renamed(label)), key=self._can_set)
        shown = "".join("".join(run) if can_set else self._stand_in("".join(run)) for can_set, run in runs)
        return shown if width is None else "\n".join(broken(shown, width))

    def key(self) -> str:
        """Explain the stand-ins, such as [1], that were given out since the last call."""
        said = ", ".join(f"{stand_in} stands for {original}" for stand_in, original in self.used.items())
        self.used.clear()
        return said

    def _renamed(self, label: str) -> str:
        """Rename a label, also where it starts a longer text, as in "faht (runs missing)"."""
        opening = [old for old in self._rename if re.match(rf"{re.escape(old)}($|[ ,])", label)]
        old = max(opening, key=len, default=None)
        return label if old is None else self._rename[old] + label[len(old) :]

    def _can_set(self, character: str) -> bool:
        return character.isascii() or any(font.get_char_index(ord(character)) for font in self._fonts)

    def _stand_in(self, original: str) -> str:
        stand_in = self._stand_ins.setdefault(original, f"[{len(self._stand_ins) + 1}]")
        self.used[stand_in] = original
        return stand_in


def broken(label: str, width: int) -> list[str]:
    """Break a label into lines, after a space, a plus or a bracket where there is one."""
    lines = [""]
    for piece in re.split(r"(?<=[ +])|(?<=\S\()", label):
        for part in textwrap.wrap(piece, width, drop_whitespace=False):
            if lines[-1] and len(lines[-1] + part.rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return [line.rstrip() for line in lines]
