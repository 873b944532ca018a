"""The figure of frontiers: a panel for each dataset, and one legend."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from fairbench.analysis.frontiers import Frontier
from fairbench.analysis.sweep_comparison import Frontiers
from fairbench.report.figures.chart import Axis, Chart, Series, padded
from fairbench.report.figures.looks import DASHES, Look
from fairbench.report.words import text

POINTS_ON_A_LINE = 40
LINE_WIDTH, SETTING_SIZE = 0.9, 0.7
_CONSTANT = Series("a constant answer", Look(marker="o"), [], [])
_CAPTION = (
    "Up and to the left is better. A mark is one setting's mean over runs. A line is the {} that a sweep reaches "
    "within each limit on the gap, by mixing its settings and a constant answer, and its band is a 95% interval. The "
    "line allows for the luck of choosing the best settings, so it can pass under their marks. Areas are taken up to "
    "the dotted line, which is the reference's gap."
)


def frontier_charts(found: Iterable[Frontiers], looks: Mapping[str, Look]) -> Iterator[Chart]:
    """Yield a chart for each protocol and gap, with a panel for each dataset that has a sweep of several settings.

    The datasets' first attributes share one chart, their second attributes another, and so on.
    """
    alike: dict[tuple[str, str, str, int], list[Frontiers]] = {}
    attributes: Counter[tuple[str, ...]] = Counter()
    for frontiers in (one for one in found if one.has_curves):
        dataset, protocol, _, metric = frontiers.names.values()
        alike.setdefault(
            (protocol, metric, frontiers.measured.performance, attributes[dataset, protocol, metric]), []
        ).append(frontiers)
        attributes[dataset, protocol, metric] += 1
    for (protocol, metric, performance, _), some in alike.items():
        legend = _legend(some, looks)
        x, y = Axis(text.gap_name(metric)), Axis(performance)
        by = text.joined(one.measured.attribute for one in some)
        yield Chart(
            (protocol, f"by {by}", f"frontiers of {performance} against {text.words(metric)}"),
            _CAPTION.format(performance),
            x,
            y,
            [*legend.values(), _CONSTANT],
            facets={"protocol": protocol, "attribute": by, "metric": metric},
            panels=[_panel(one, legend, x, y) for one in some],
        )


def _legend(some: list[Frontiers], looks: Mapping[str, Look]) -> dict[str, Series]:
    """Give each sweep its look. Lines of one colour, as those of one family are, differ in their dashes."""
    legend: dict[str, Series] = {}
    lines: Counter[str] = Counter()
    for sweep in (sweep for one in some for sweep in one.sweeps.values() if sweep.frontier):
        if sweep.name not in legend:
            look, is_line = looks[str(sweep.frontier and sweep.frontier.settings[0])], len(sweep.settings) > 1
            look = replace(look, dash=DASHES[lines[look.colour] % len(DASHES)])
            legend[sweep.name] = Series(sweep.name, look, [], [], sweep.settings, line=LINE_WIDTH * is_line)
            lines[look.colour] += is_line
    return legend


def _panel(frontiers: Frontiers, legend: Mapping[str, Series], x: Axis, y: Axis) -> Chart:
    measured, constant = frontiers.measured, frontiers.measured.constant_accuracy
    drawn = {name: sweep.frontier for name, sweep in frontiers.sweeps.items() if sweep.frontier}
    marks = [_marks(frontier, legend[name]) for name, frontier in drawn.items()]
    marks.append(
        replace(_CONSTANT, x=[0], y=[constant], says=[f"a constant answer: {measured.performance} {constant:.3f}"])
    )
    rules = [] if frontiers.why_no_area else [measured.mean_of(str(frontiers.reference))[1]]
    x_limits = padded([*rules, *(gap for series in marks for gap in series.x)], 0.04)
    lines = [_line(frontier, legend[name], x_limits[1]) for name, frontier in drawn.items() if legend[name].line]
    y_limits = padded([accuracy for series in marks + lines for accuracy in series.y], 0.02)
    title = (f"{measured.dataset}, by {measured.attribute}",)
    axes = replace(x, limits=x_limits), replace(y, limits=y_limits)
    return Chart(title, "", *axes, lines + marks, rules, frontiers.names)


def _marks(frontier: Frontier, entry: Series) -> Series:
    accuracies, gaps = zip(*map(frontier.measured.mean_of, frontier.settings), strict=True)
    says = [
        f"{setting}: {frontier.measured.performance} {text.number(accuracy)}, gap {text.number(gap)}"
        for setting, accuracy, gap in zip(frontier.settings, accuracies, gaps, strict=True)
    ]
    return replace(
        entry, x=gaps, y=accuracies, line=0, sizes=[SETTING_SIZE if entry.line else 1] * len(gaps), says=says
    )


def _line(frontier: Frontier, entry: Series, widest: float) -> Series:
    corners = [frontier.measured.mean_of(setting)[1] for setting in frontier.corners]
    limits = np.union1d(np.linspace(0, widest, POINTS_ON_A_LINE), corners).tolist()
    found = frontier.accuracies(limits)
    line = replace(entry, look=replace(entry.look, marker=None), x=limits, y=[one.value for one in found])
    if frontier.measured.design is None:
        return line
    # Where the frontier is steep, its interval is very wide. But a frontier never falls, so clip the band to lie
    # between the lower limit at its left end and the upper limit at its right end.
    band = np.array([one.limits for one in found])
    return replace(line, band=[(low, high) for low, high in band.clip(band[0, 0], band[-1, 1]).tolist()])
