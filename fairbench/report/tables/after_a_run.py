"""What `run` and `show` print: the leaderboards, then published values and failures."""

from collections.abc import Iterator

from fairbench.analysis.eligibility import by_first_attribute
from fairbench.analysis.group_rates import group_rates
from fairbench.report.tables.failures import failure_tables
from fairbench.report.tables.groups import class_tables, rate_tables
from fairbench.report.tables.leaderboards import leaderboard_tables
from fairbench.report.tables.published import published_tables
from fairbench.report.tables.table import Table
from fairbench.report.tables.tuning import tuning_tables
from fairbench.results.folder import Results


def tables_after_a_run(results: Results) -> list[Table]:
    return [
        *leaderboard_tables(results).values(),
        *class_tables(results).values(),
        *_many_groups(results),
        *tuning_tables(results),
        *published_tables(results),
        *failure_tables(results),
        *_merging(results),
    ]


def _many_groups(results: Results) -> Iterator[Table]:
    """Yield tables of each group's rate of positive predictions, where a gap is between more than two groups."""
    first = by_first_attribute(results.groups).groupby("dataset")
    many = first.group.nunique().gt(2) & ~first.privileged.any()
    if many.any():
        rates = group_rates(results)
        is_shown = rates.attribute == rates.dataset.map(first.attribute.first()[many])
        yield from rate_tables(rates[is_shown], ["granted", "mean_prediction"])


def _merging(results: Results) -> Iterator[Table]:
    if notes := results.record.get("notes"):
        yield Table("Differences between the merged folders", [], [], [f"{note}." for note in notes])
