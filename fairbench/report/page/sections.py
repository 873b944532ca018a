"""What the report holds, section by section."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from fairbench.analysis.baselines import default_baseline
from fairbench.analysis.comparison import Pairing, Tester, as_tests
from fairbench.analysis.group_rates import group_rates
from fairbench.analysis.multiple_tests import too_few_runs
from fairbench.analysis.narrowing import Names, narrowed, only_binary
from fairbench.analysis.runs import runs_by_method
from fairbench.analysis.sweep_comparison import areas_and_accuracies
from fairbench.report.figures.chart import Chart
from fairbench.report.figures.kinds import NEEDS, Figures
from fairbench.report.figures.lists import group_charts
from fairbench.report.tables import provenance
from fairbench.report.tables.across_tasks import Summary, summaries
from fairbench.report.tables.failures import failure_tables
from fairbench.report.tables.frontiers import frontier_tables
from fairbench.report.tables.groups import class_tables, rate_tables
from fairbench.report.tables.leaderboards import leaderboard_tables
from fairbench.report.tables.published import published_tables
from fairbench.report.tables.ranks import ranking_table
from fairbench.report.tables.significance import BETTER, WORSE, significance_marks
from fairbench.report.tables.table import Table
from fairbench.report.tables.tradeoffs import tradeoff_table
from fairbench.report.tables.tuning import tuning_tables
from fairbench.report.words import text
from fairbench.report.words.intervals import MEANINGS
from fairbench.report.words.methods import STATUSES, Part, parts_of
from fairbench.report.words.protocols import protocol_in_words
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST

Task = tuple[str, str]
"""A dataset and a protocol."""


@dataclass(frozen=True)
class Alternatives:
    """Figures of one kind. The page shows the one that its reader chooses."""

    charts: list[Chart]

    def names(self) -> list[str]:
        """Name each chart by the parts of its title that the charts do not all share."""
        shared = set.intersection(*(set(chart.title_parts) for chart in self.charts))
        return [" · ".join(part for part in chart.title_parts if part not in shared) for chart in self.charts]


@dataclass(frozen=True)
class Folded:
    """A collapsed part of the page, which the reader can open."""

    title: str
    items: list["Item"]


Item = Table | Chart | Alternatives | Folded


@dataclass(frozen=True)
class Section:
    title: str
    items: list[Item]
    introduction: str = ""


class Contents:
    """The report on some `methods` and `datasets` of the `whole` results."""

    def __init__(self, whole: Results, baseline: str | None, gap: float, methods: Names = None, datasets: Names = None):
        self.whole, self.results, self.gap = whole, narrowed(whole, methods, datasets, baseline), gap
        self.figures = Figures(whole, self.results)
        self.methods: list[str] = list(self.results.cells.method.unique())
        tasks = self.results.leaderboard[["dataset", "protocol"]].drop_duplicates().itertuples(index=False, name=None)
        self._runs = runs_by_method(self.results.cells)
        self.baselines = {
            task: baseline if baseline in self._runs[task] else default_baseline(self.results, *task) for task in tasks
        }
        self.tester = Tester(self.results)

    @cached_property
    def summaries(self) -> list[Summary]:
        return list(summaries(self.figures.shared, self.figures.metric_displays))

    def parts(self) -> dict[str, list[tuple[str, list[Part]]]]:
        """List the selector, mitigation and learner of each method, with where that holds if it is not everywhere."""
        found = {}
        for method, cells in self.results.cells.groupby("method", sort=False):
            meanings = cells.groupby("definition", sort=False)
            found[method] = [
                (_tasks_in_words(own) if meanings.ngroups > 1 else "", parts_of(self.results, definition))
                for definition, own in meanings
            ]
        return found

    def sections(self, made: list[tuple[str, Chart]]) -> list[Section]:
        """Build the sections that are not empty. `made` is what `charts` yielded."""
        results, tables = self.results, self._tables()
        charts = {kind: [chart for own, chart in made if own == kind] for kind in NEEDS}
        statuses = [
            f"“{status}” means that {STATUSES[status]}." for status in STATUSES if status in set(results.cells.status)
        ]
        found = [
            Section(
                "Failures",
                list(failure_tables(results, is_for_sharing=True)),
                " ".join(["A cell is one run of one method.", *statuses]),
            ),
            Section("Frontiers", self._frontiers(charts["frontiers"])),
            *(self._task(task, tables[task], charts) for task in self.baselines),
            Section("Under noise and with fewer rows", list(self._conditions(charts["conditions"]))),
            Section("Ranks across datasets", self._ranks(charts["ranks"])),
            Section("Tuning", list(tuning_tables(results))),
            Section("Published values", list(published_tables(results))),
            Section("Datasets", list(self._datasets())),
            Section("Provenance", [provenance.runs_table(results), provenance.versions_table(results)]),
        ]
        return [section for section in found if section.items]

    def charts(self) -> Iterator[tuple[str, Chart]]:
        """Yield each figure's kind and chart, one at a time."""
        for kind in NEEDS:
            charts = group_charts(self._rates, self.figures.looks) if kind == "groups" else self.figures.of_kind(kind)
            yield from ((kind, chart) for chart in charts)

    @cached_property
    def _rates(self) -> pd.DataFrame:
        """Each group's rates, unless the leaderboard has them, as it does for two groups and two labels."""
        rates, binary = group_rates(self.figures.shared), only_binary(self.results).cells.dataset
        return rates[(rates.groupby(CONTEST).group.transform("nunique") > 2) | ~rates.dataset.isin(binary)]

    def _frontiers(self, charts: list[Chart]) -> list[Item]:
        if not charts:
            return []
        limits, tables = [min(self.gap, 1.0)], list[Item]()
        for one in self.figures.frontiers:  # each by itself, so that tests are adjusted within one dataset
            baseline = self.baselines[one.measured.dataset, one.measured.protocol]
            records = areas_and_accuracies([one], baseline if baseline in one.sweeps else None, limits, warns=False)
            tables += frontier_tables([one], records, limits)
        return [Alternatives(charts) if len(charts) > 1 else charts[0], Folded("The frontiers' areas", tables)]

    def _task(self, task: Task, tables: dict[str, list[Table]], charts: dict[str, list[Chart]]) -> Section:
        def figures(kind: str) -> list[Item]:
            own = [chart for chart in charts[kind] if (chart.facets["dataset"], chart.facets["protocol"]) == task]
            return [Alternatives(own)] if len(own) > 1 else list(own)

        items: list[Item] = [*tables["leaderboards"]]
        items += [item for kind in ("transfer", "tradeoff", "groups", "curves", "selection") for item in figures(kind)]
        folded: dict[str, list[Item]] = {
            "Trade-offs in full: Pareto optima, mixing, and who reads the group": [*tables["tradeoffs"]],
            "Each group's figures": [*tables["rates"]],
            "Runtimes": figures("runtime"),
        }
        items += [Folded(title, inside) for title, inside in folded.items() if inside]
        cells = self.results.cells
        tested = f"Tested by {protocol_in_words(cells[(cells.dataset == task[0]) & (cells.protocol == task[1])])}."
        return Section(
            " · ".join(task), items, f"{provenance.dataset_in_words(self.results, task[0])} {tested}".strip()
        )

    def _tables(self) -> dict[Task, dict[str, list[Table]]]:
        tables: dict[Task, dict[str, list[Table]]] = defaultdict(lambda: defaultdict(list))
        for task, table in self._leaderboards():
            tables[task]["leaderboards"].append(table)
        for task, table in class_tables(self.figures.shared).items():
            tables[task]["leaderboards"].append(table)
        for found in self.figures.tradeoffs:
            tables[found.dataset, found.protocol]["tradeoffs"].append(tradeoff_table(found))
        for (*task, _), rates in self._rates.groupby(CONTEST, sort=False):
            tables[task[0], task[1]]["rates"] += rate_tables(rates)
        return tables

    def _leaderboards(self) -> Iterator[tuple[Task, Table]]:
        tests = {task: self._tests(task) for task in self.baselines}
        marks = {key: mark for some in tests.values() for key, mark in significance_marks(some).items()}
        board = self.figures.shared.leaderboard.dropna(subset="interval")
        intervals = board.groupby(["dataset", "protocol"]).interval.unique()
        for (dataset, protocol, _), table in leaderboard_tables(self.results, marks).items():
            task = dataset, protocol
            notes = ["Bold is the best mean, leaving aside constants and methods that lack runs."]
            if tests[task].p_value.notna().any():
                notes.append(
                    f"{BETTER} is better and {WORSE} is worse than {self.baselines[task]}: paired t-test at 5%, "
                    "Holm-adjusted on this dataset alone."
                )
            notes += [f"Tests and intervals: {MEANINGS[kind]}." for kind in intervals.get(task, ()) if kind in MEANINGS]
            advice = [f"Warning: {message}." for message in too_few_runs(tests[task])]
            yield task, replace(table, notes=[*notes, *table.notes], advice=[*advice, *table.advice])

    def _tests(self, task: Task) -> pd.DataFrame:
        runs, baseline = self._runs[task], self.baselines[task]
        pairings = [Pairing.of(runs[method], runs[baseline]) for method in runs if baseline and method != baseline]
        return as_tests([row for pairing in pairings for row in self.tester.rows(pairing)])

    @staticmethod
    def _conditions(charts: list[Chart]) -> Iterator[Item]:
        alike: dict[tuple[str, ...], list[Chart]] = defaultdict(list)
        for chart in charts:
            alike[tuple(chart.facets[facet] for facet in ("dataset", "protocol", "condition"))].append(chart)
        return (Alternatives(some) if len(some) > 1 else some[0] for some in alike.values())

    def _ranks(self, charts: list[Chart]) -> list[Item]:
        tables: list[Item] = [ranking_table(ranking) for ranking in self.figures.rankings]
        if not charts:
            return []
        return [Alternatives(charts) if len(charts) > 1 else charts[0], Folded("The ranks as tables", tables)]

    def _datasets(self) -> Iterator[Item]:
        for label in self.results.record["datasets"]:
            yield provenance.groups_table(self.results, label)
            for table in provenance.correlation_tables(self.results, label):
                yield Folded(f"{label}: its {text.counted(len(table.rows), 'column')} against group and label", [table])


def _tasks_in_words(cells: pd.DataFrame) -> str:
    return text.joined(cells.dataset + " (" + cells.protocol + ")")
