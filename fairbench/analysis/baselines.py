"""Telling plain learners from fair methods, and choosing the baseline that the others are compared with."""

import pandas as pd

from fairbench.analysis.constant_answers import performance_of
from fairbench.analysis.eligibility import cells_to_compare
from fairbench.analysis.sweeps import sweeps_of
from fairbench.core.status import ReadsGroup, Status
from fairbench.results.folder import Results

_READING = {way.value: position for position, way in enumerate(ReadsGroup)}


def describe_methods(results: Results, dataset: str, protocol: str) -> pd.DataFrame:
    """Describe each method in one row.

    The row gives its learner and sweep, whether it is a learner alone, whether it is fairness-aware, and how it reads
    the group.
    """
    cells = cells_of(results, dataset, protocol)
    cells = cells.sort_values("reads_group", key=lambda reads: reads.map(_READING), kind="stable")
    methods = cells.drop_duplicates("method", keep="last").set_index("method")
    aware = methods.fairness_aware.eq(True) | (methods.mitigation != "none")
    alone = (methods.selector == "none") & (methods.mitigation == "none")
    sweep = pd.Series({label: name for name, labels in sweeps_of(results.cells).items() for label in labels})
    return methods[["learner", "grid", "reads_group"]].assign(sweep=sweep, alone=alone, aware=aware)


def default_baseline(results: Results, dataset: str, protocol: str) -> str | None:
    """Choose the most accurate of the `plain_learners`; or else the first that lacks no run and is never constant."""
    ordered = [*plain_learners(results, dataset, protocol), *_in_good_standing(results, dataset, protocol).method]
    return ordered[0] if ordered else None


def plain_learners(results: Results, dataset: str, protocol: str) -> list[str]:
    """List the learners that have no selector or mitigation and are not fairness-aware, with the most accurate first.

    One that lacks a run, or that ever predicts the same for everyone, is left out.
    """
    rows, methods = _in_good_standing(results, dataset, protocol), describe_methods(results, dataset, protocol)
    is_plain = rows.method.isin(methods.index[methods.alone & ~methods.aware])
    accuracies = rows[is_plain & (rows.metric == performance_of(results, dataset))]
    return list(dict.fromkeys(accuracies.sort_values("shared_distance", kind="stable").method))


def _in_good_standing(results: Results, dataset: str, protocol: str) -> pd.DataFrame:
    """Return the leaderboard's rows of the methods that lack no run, and never give everyone the same answer."""
    board = results.leaderboard
    rows = board[(board.dataset == dataset) & (board.protocol == protocol)]
    return rows[(rows.constant == 0) & rows.method.isin(_finishers(results, dataset, protocol))]


def _finishers(results: Results, dataset: str, protocol: str) -> pd.Index:
    """Find the methods that finished as many of the shared runs as any did."""
    cells = results.cells[(results.cells.dataset == dataset) & (results.cells.protocol == protocol)]
    finished = cells.method[cells_to_compare(cells) & (cells.status == Status.OK)].value_counts()
    return finished.index[finished == finished.max()]


def cells_of(results: Results, dataset: str, protocol: str) -> pd.DataFrame:
    cells = results.cells
    return cells[(cells.dataset == dataset) & (cells.protocol == protocol) & (cells.status == Status.OK)]
