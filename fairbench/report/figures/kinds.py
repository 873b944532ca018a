"""Every figure that some results offer, by kind."""

from collections.abc import Iterator
from functools import cached_property

from fairbench.analysis.across_datasets import Ranking, rankings
from fairbench.analysis.constant_answers import NEEDED_METRICS, usual_gap_of
from fairbench.analysis.group_rates import group_rates
from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.analysis.narrowing import narrowed
from fairbench.analysis.sweep_comparison import Frontiers, frontiers_of
from fairbench.analysis.sweeps import sweeps_of
from fairbench.analysis.tradeoffs import Tradeoff, tradeoffs
from fairbench.core.errors import InputError, unknown
from fairbench.report.figures import lines, lists, planes
from fairbench.report.figures.chart import Chart
from fairbench.report.figures.frontiers import frontier_charts
from fairbench.report.figures.looks import looks
from fairbench.report.words.metrics import metric_displays
from fairbench.results.folder import Results

NEEDS = {
    "tradeoff": NEEDED_METRICS,
    "frontiers": f"a sweep or a grid, with {NEEDED_METRICS}",
    "curves": "a stream of rows or of features",
    "conditions": "a grid over label_noise, group_noise or train_size",
    "transfer": f"the transfer protocol, with {NEEDED_METRICS}",
    "groups": "a finished cell",
    "selection": "a selector that left some features out",
    "runtime": "the metric runtime, measured on one machine",
    "ranks": "two or more methods that finished on the same two or more datasets",
}
"""By kind of figure."""


class Figures:
    """The figures of `chosen`, a part of the `whole` results. Methods look as they do in the whole."""

    def __init__(self, whole: Results, chosen: Results) -> None:
        self.whole, self.chosen, self.shared = whole, chosen, on_shared_runs(chosen)
        self.looks, self.metric_displays = looks(whole.cells), metric_displays(whole)

    @cached_property
    def tradeoffs(self) -> list[Tradeoff]:
        return sorted(tradeoffs(self.chosen), key=lambda one: one.metric != usual_gap_of(self.whole, one.dataset))

    @cached_property
    def frontiers(self) -> list[Frontiers]:
        """The frontiers that have a sweep of several settings.

        Their reference is picked among all the methods in `whole`, so choosing other methods does not change it.
        """
        sweeps, metrics = sweeps_of(self.chosen.cells), list(dict.fromkeys(one.metric for one in self.tradeoffs))
        if not metrics or all(len(settings) == 1 for settings in sweeps.values()):
            return []
        results = narrowed(self.whole, datasets=self.chosen.cells.dataset.unique().tolist())
        return [one for one in frontiers_of(results, sweeps, metrics) if one.has_curves]

    @cached_property
    def rankings(self) -> list[Ranking]:
        return list(rankings(self.chosen))

    def of_kind(self, kind: str) -> Iterator[Chart]:
        match kind:
            case "tradeoff":
                return (planes.tradeoff_chart(tradeoff, self.looks) for tradeoff in self.tradeoffs)
            case "frontiers":
                return frontier_charts(self.frontiers, self.looks)
            case "curves":
                return lines.curve_charts(self.shared, self.metric_displays, self.looks)
            case "conditions":
                return lines.condition_charts(self.shared, self.metric_displays, self.looks)
            case "transfer":
                return planes.transfer_charts(self.shared.leaderboard, self.metric_displays, self.looks)
            case "groups":
                return lists.group_charts(group_rates(self.shared), self.looks)
            case "selection":
                return lists.selection_charts(self.shared, self.looks)
            case "runtime":
                return lists.runtime_charts(self.shared, self.looks)
            case "ranks":
                return (lists.rank_chart(ranking, self.looks) for ranking in self.rankings)
        raise InputError(unknown("kind of figure", kind, NEEDS))
