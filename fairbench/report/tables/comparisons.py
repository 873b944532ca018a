"""The analyses that `fairbench compare` offers. Each gives records, and tables to read."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from fairbench.analysis import papers
from fairbench.analysis.across_datasets import rankings
from fairbench.analysis.baselines import default_baseline
from fairbench.analysis.comparison import compare_with
from fairbench.analysis.constant_answers import NEEDED_METRICS
from fairbench.analysis.group_rates import group_rates
from fairbench.analysis.levelling_down import levelling_down
from fairbench.analysis.mixing import can_be_mixed
from fairbench.analysis.narrowing import Names, only_binary
from fairbench.analysis.sweep_comparison import NAMES, areas_and_accuracies, checked_limits, frontiers_of, tested
from fairbench.analysis.sweeps import chosen_sweeps
from fairbench.analysis.tradeoffs import tradeoffs
from fairbench.core.errors import InputError
from fairbench.core.status import Status
from fairbench.report.tables.failures import failure_tables
from fairbench.report.tables.frontiers import caveats_of, frontier_tables, require_something_to_show
from fairbench.report.tables.groups import class_tables, levelling_tables, rate_tables
from fairbench.report.tables.paired_tests import tables_of_tests
from fairbench.report.tables.ranks import ranking_table
from fairbench.report.tables.table import Table, table_of
from fairbench.report.tables.tradeoffs import tradeoff_table
from fairbench.results.folder import Results
from fairbench.results.layout import CONTEST

Analysis = tuple[list[Table], pd.DataFrame]


@dataclass(frozen=True)
class Question:
    results: Results
    given_baseline: str | None = None
    metric: Names = None
    corrected: bool = True
    gaps: Sequence[float] = ()
    reference: str | None = None
    methods: Names = None
    """Those to show, where the results have not been narrowed to them."""
    details: bool = False

    @property
    def baseline(self) -> str:
        if self.given_baseline is None:
            first = self.results.cells.iloc[0]
            likely = default_baseline(self.results, first.dataset, first.protocol) or first.method
            raise InputError(f"say which method to compare with, as in --baseline {likely}")
        return self.given_baseline


def _by_contest(frame: pd.DataFrame, keys: list[str], title: str, notes: list[str]) -> Iterator[Table]:
    for names, rows in frame.groupby(keys, sort=False) if len(frame) else ():
        yield table_of(rows.drop(columns=keys), " · ".join([*names, title]), notes)


def _tests(question: Question) -> Analysis:
    results, baseline = question.results, question.baseline
    frame = compare_with(results, baseline, question.metric, question.corrected)
    tables = list(tables_of_tests(results, frame, baseline, question.details))
    return [*tables, *(levelling_tables(levelling_down(results, baseline)) if question.details else ())], frame


def _levelling_down(question: Question) -> Analysis:
    frame = levelling_down(only_binary(question.results, "levelling-down"), question.given_baseline)
    if frame.empty:
        raise InputError("levelling down needs a method's own learner alone in the suite, or a --baseline")
    return list(levelling_tables(frame)), frame


def _groups(question: Question) -> Analysis:
    frame = group_rates(question.results)
    return [*class_tables(question.results).values(), *rate_tables(frame)], frame


def _wins(question: Question) -> Analysis:
    frame = papers.wins(question.results, question.baseline, question.metric, question.corrected)
    test = "" if question.corrected else " Over splits this is the plain paired t-test, which finds too much."
    note = (
        f"Datasets won, tied and lost at 5%, with no adjustment for the number of tests.{test} Constant counts the "
        "datasets on which the method gave everyone the same answer."
    )
    return list(_by_contest(frame, ["protocol"], f"against {question.baseline}", [note])), frame


def _mcnemar(question: Question) -> Analysis:
    frame = papers.mcnemar(question.results, question.baseline)
    note = "Unprivileged rows granted by both, one or neither of the two; McNemar's test, unadjusted."
    return list(_by_contest(frame, ["dataset", "protocol"], f"against {question.baseline}", [note])), frame


def _correlations(question: Question) -> Analysis:
    frame = papers.correlations(question.results)
    note = "Pearson's r between being privileged, being granted and the favourable label; the signed mean over runs."
    return list(_by_contest(frame, CONTEST, "correlations", [note])), frame


def _ranks(question: Question) -> Analysis:
    found = list(rankings(question.results, question.metric))
    if not found:
        raise InputError("ranks need two or more methods that finished on the same two or more datasets")
    frames = [
        r.pairs.assign(
            protocol=r.protocol,
            metric=r.metric,
            mean_rank=r.pairs.method.map(r.mean_ranks),
            other_mean_rank=r.pairs.other.map(r.mean_ranks),
            friedman_p=r.friedman_p,
            note=" ".join(r.notes) or None,
        )
        for r in found
    ]
    return [ranking_table(ranking) for ranking in found], pd.concat(frames, ignore_index=True)


def _frontiers(question: Question) -> Analysis:
    limits, baseline = checked_limits(question.gaps), question.given_baseline
    sweeps = chosen_sweeps(question.results.cells, question.methods, baseline)
    found = list(frontiers_of(question.results, sweeps, question.metric, question.reference))
    require_something_to_show(found, limits)
    records = areas_and_accuracies(found, baseline, limits)
    pairs = zip(found, frontier_tables(found, records, limits), strict=True)
    tables = [replace(table, notes=[*table.notes, *caveats_of(question.results, one)]) for one, table in pairs]
    return tables, records


def _accuracy_at_gaps(question: Question) -> Analysis:
    """Give the frontiers' accuracy at the gaps, with one record for each sweep and gap."""
    results = question.results
    metrics = question.metric or [name for name, declared in results.metrics.items() if can_be_mixed(declared)]
    records = tested(frontiers_of(results, chosen_sweeps(results.cells), metrics), None, checked_limits(question.gaps))
    records = records.rename(columns={"value": "accuracy", "limit": "gap"})
    tables, _ = _frontiers(replace(question, metric=metrics, methods=None))
    return tables, records[[*NAMES, "method", "accuracy", "gap", "ci_low", "ci_high", "note"]]


def _tradeoffs(question: Question) -> Analysis:
    if question.gaps:
        return _accuracy_at_gaps(question)
    tables, frames = [], []
    for found in tradeoffs(question.results, question.metric):
        frame, table = found.points.reset_index(), tradeoff_table(found)
        names = {key: getattr(found, key) for key in ("dataset", "protocol", "attribute", "metric")}
        tables.append(table)
        frames.append(frame.assign(**names)[[*names, *frame.columns]])
    if not tables:
        raise InputError(f"trade-offs need {NEEDED_METRICS}; add them and run again")
    return tables, pd.concat(frames, ignore_index=True)


ANALYSES: dict[str, Callable[[Question], Analysis]] = {
    "tests": _tests,
    "wins": _wins,
    "mcnemar": _mcnemar,
    "correlations": _correlations,
    "ranks": _ranks,
    "tradeoffs": _tradeoffs,
    "frontiers": _frontiers,
    "levelling-down": _levelling_down,
    "groups": _groups,
}


def analyse(name: str, question: Question) -> Analysis:
    statuses = question.results.cells.status
    if not (statuses == Status.OK).any():
        raise InputError("no cell has finished, so there is nothing to compare; `fairbench show` gives the causes")
    if missing := (statuses != Status.OK).sum():
        warnings.warn(
            f"{missing:,} of {len(statuses):,} cells have no result; `fairbench show` lists them", stacklevel=2
        )
    tables, records = ANALYSES[name](question)
    if not tables:
        raise InputError("there is nothing to compare: no other method ran beside the baseline, with a ranked metric")
    return [*tables, *(failure_tables(question.results) if question.details else ())], records
