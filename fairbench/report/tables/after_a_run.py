"""What `run` and `show` print: the leaderboards, then published values and failures."""

from collections.abc import Iterator
from dataclasses import replace

from fairbench.analysis.eligibility import by_first_attribute
from fairbench.analysis.group_rates import group_rates
from fairbench.core.errors import InputError
from fairbench.core.status import Status
from fairbench.report.tables.failures import failure_tables
from fairbench.report.tables.groups import class_tables, rate_tables
from fairbench.report.tables.leaderboards import leaderboard_tables
from fairbench.report.tables.published import published_tables
from fairbench.report.tables.standard import answers_of
from fairbench.report.tables.table import Remark, Table
from fairbench.report.tables.tuning import tuning_tables
from fairbench.report.words import text
from fairbench.results.folder import Results
from fairbench.standard.board import Board


def tables_after_a_run(results: Results, details: bool = False) -> list[Table]:
    trouble = [*failure_tables(results, details=details), *_merging(results)]
    standing = _on_the_standard_leaderboard(results)
    if standing and not details:
        return [*standing, *trouble]
    return [
        *standing,
        *_leaderboards(results, details),
        *class_tables(results).values(),
        *(_many_groups(results) if details else ()),
        *tuning_tables(results),
        *published_tables(results),
        *trouble,
    ]


def _on_the_standard_leaderboard(results: Results) -> list[Table]:
    """Place a run of the benchmark among the stored entries. Give nothing for any other run."""
    if results.cells.track.isna().any() or not (results.cells.status == Status.OK).any():
        return []
    try:
        return answers_of(Board.of([results], track=None, gap=None, edition=None, blind=False))
    except InputError:  # it has no place, and `fairbench rank` says why
        return []


def _leaderboards(results: Results, details: bool) -> Iterator[Table]:
    tables = leaderboard_tables(results)
    for (dataset, protocol, attribute), table in tables.items():
        attributes = [contest[2] for contest in tables if contest[:2] == (dataset, protocol)]
        left_out = [] if details else text.intersections_among(attributes)
        if attribute not in left_out:
            hint = [Remark(f"--details adds the tables by {text.few(left_out, between='; ')}.")] if left_out else []
            yield replace(table, advice=[*table.advice, *hint])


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
