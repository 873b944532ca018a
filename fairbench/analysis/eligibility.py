"""Find the runs that methods share, so that they are compared on the same rows, and methods that changed nothing.

A "contest" is one comparison among methods: those that ran on the same dataset under the same protocol. Where scores
are compared, the sensitive attribute and the metric are fixed too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from fairbench.core.status import Status

CONTEST = ["dataset", "protocol", "attribute", "metric"]
Run = tuple[int, int]
"""A seed and a fold."""


def by_first_attribute(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a table that belong to their dataset's first sensitive attribute."""
    return rows[rows.attribute == rows.groupby("dataset").attribute.transform("first")]


def shared_runs(cells: pd.DataFrame) -> dict[tuple[str, str], frozenset[Run]]:
    """Find the runs on which to compare methods, for each dataset and protocol where their planned runs differ."""
    planned: dict[tuple[str, str], dict[str, set[Run]]] = defaultdict(lambda: defaultdict(set))
    keys = ["dataset", "protocol", "method"]
    has_results = (cells.status == Status.OK).groupby([cells[key] for key in keys]).transform("any")
    for dataset, protocol, method, seed, fold in cells[has_results][[*keys, "seed", "fold"]].to_numpy(object):
        planned[dataset, protocol][method].add((seed, fold))
    shared = {}
    for contest, by_method in planned.items():
        kinds = Counter(map(frozenset, by_method.values()))
        if len(kinds) > 1:
            # A method that has no run in common with most cannot be compared, and does not stop the others.
            usual = max(kinds, key=lambda runs: (kinds[runs], len(runs), sorted(runs)))
            overlapping = [runs for runs in kinds.elements() if runs & usual]
            shared[contest] = (usual.intersection(*overlapping) or usual) if len(overlapping) > 1 else frozenset()
    return shared


def cells_to_compare(cells: pd.DataFrame) -> pd.Series:
    """Mark the cells that belong to the shared runs. A method with none of those runs keeps all its own cells."""
    shared = shared_runs(cells)
    if not shared:
        return pd.Series(True, cells.index)
    is_shared = pd.Series(is_among(cells, shared), cells.index)
    return is_shared | ~is_shared.groupby([cells.dataset, cells.protocol, cells.method]).transform("any")


def is_among(rows: pd.DataFrame, shared: dict[tuple[str, str], frozenset[Run]]) -> list[bool]:
    named: Iterable[list[object]] = rows[["dataset", "protocol", "seed", "fold"]].to_numpy(object).tolist()
    return [(d, p) not in shared or (seed, fold) in shared[d, p] for d, p, seed, fold in named]  # type: ignore[index]


def plain_twins(cells: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """Find the methods that predicted exactly what a plain learner did, in every run that both have.

    A plain learner is not fairness-aware, and has no selector or mitigation. The result maps (dataset, protocol,
    method) to that learner's label.
    """
    finished = cells[cells.status == Status.OK]
    twins = {}
    for (dataset, protocol), contest in finished.groupby(["dataset", "protocol"], sort=False):
        contest = contest[contest.answers.notna()]
        is_alone = (contest.selector == "none") & (contest.mitigation == "none")
        is_plain = (is_alone & ~contest.fairness_aware.eq(True)).tolist()
        answers: dict[str, dict[Run, str]] = defaultdict(dict)
        learners, plain = dict(zip(contest.method, contest.learner, strict=True)), {}
        for method, seed, fold, hashed, is_plain_learner in zip(
            contest.method, contest.seed, contest.fold, contest.answers, is_plain, strict=True
        ):
            answers[method][seed, fold], plain[method] = hashed, is_plain_learner
        always_constant = contest.constant.eq(True).groupby(contest.method).all()
        for method in (name for name in answers if not plain[name] and not always_constant[name]):
            own_learner = learners[method]
            others = [name for name in answers if plain[name] or (name == own_learner and name != method)]
            for other in sorted(others, key=lambda name: name != own_learner):
                both = answers[method].keys() & answers[other].keys()
                if both and all(answers[method][run] == answers[other][run] for run in both):
                    twins[dataset, protocol, method] = other
                    break
    return twins
