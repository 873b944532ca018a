"""Who may be compared with whom, and who may come first."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fairbench.core import defaults
from fairbench.core.status import Status

CONTEST = ["dataset", "protocol", "attribute", "metric"]
Run = tuple[int, int]
"""A seed and a fold."""


def by_first_attribute(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table that belong to their dataset's first sensitive attribute."""
    return rows[rows.attribute == rows.groupby("dataset").attribute.transform("first")]


def shared_runs(cells: pd.DataFrame) -> dict[tuple[str, str], frozenset[Run]]:
    """By dataset and protocol, where the methods were planned on different runs: those on which they are compared."""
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
    """Which cells are left, when each method is cut to the shared runs. One that has none of them keeps its own."""
    shared = shared_runs(cells)
    if not shared:
        return pd.Series(True, cells.index)
    is_shared = pd.Series(is_among(cells, shared), cells.index)
    return is_shared | ~is_shared.groupby([cells.dataset, cells.protocol, cells.method]).transform("any")


def is_among(rows: pd.DataFrame, shared: dict[tuple[str, str], frozenset[Run]]) -> list[bool]:
    named: Iterable[list[object]] = rows[["dataset", "protocol", "seed", "fold"]].to_numpy(object).tolist()
    return [(d, p) not in shared or (seed, fold) in shared[d, p] for d, p, seed, fold in named]  # type: ignore[index]


def handicapped(board: pd.DataFrame) -> pd.Series:
    """Each row's distance on the shared runs, moved so that no method gains by failing or by a constant answer.

    Such a method goes behind all the others. A constant's accuracy is earned, so there it only cannot be first.
    Where every method is of that kind, none has a place.
    """
    # Rounded, so that values which differ only by the order of a sum tie.
    distance, contests = board.shared_distance.round(12), [board[key] for key in CONTEST]
    is_complete = board.complete.astype(bool)
    is_sound = is_complete & (board.constant == 0)
    of_sound = distance.where(is_sound).groupby(contests)
    best, worst = of_sound.transform("min"), of_sound.transform("max")
    step = 1e-9 * np.maximum(worst, 1)
    behind = worst + step * distance.where(~is_sound).groupby(contests).rank(method="dense")
    earned = np.maximum(distance, best + step / 2)
    return distance.where(is_sound, earned.where(is_complete & board.metric.isin(defaults.PERFORMANCES), behind))


def plain_twins(cells: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """For each method that should differ from a plain learner: one that gave the same answers in every run of both."""
    finished = cells[cells.status == Status.OK]
    twins = {}
    for (dataset, protocol), contest in finished.groupby(["dataset", "protocol"], sort=False):
        # Format 1 has no hash of the answers alone.
        hashes = contest.answers if contest.answers.notna().all() else contest.predictions
        is_alone = (contest.selector == "none") & (contest.mitigation == "none")
        is_plain = (is_alone & ~contest.fairness_aware.eq(True)).tolist()
        answers: dict[str, dict[Run, str]] = defaultdict(dict)
        learners, plain = dict(zip(contest.method, contest.learner, strict=True)), {}
        for method, seed, fold, hashed, is_plain_learner in zip(
            contest.method, contest.seed, contest.fold, hashes, is_plain, strict=True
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
