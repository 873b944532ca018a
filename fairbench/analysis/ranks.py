"""Turning figures into ranks. Only the standard benchmark makes its ranks elsewhere, in `standard/ranking`.

A method gains nothing by failing on some runs, or by giving everyone the same answer, which looks perfectly fair.
"""

import numpy as np
import pandas as pd

from fairbench.analysis.eligibility import CONTEST
from fairbench.core import defaults


def ranks_within_contests(board: pd.DataFrame) -> pd.Series:
    """Rank the methods of a leaderboard within each contest: one dataset, protocol, attribute and metric."""
    return _distances_with_penalties(board).groupby([board[key] for key in CONTEST]).rank(method="min")


def distances_across_datasets(board: pd.DataFrame) -> pd.Series:
    """Return the distances by which methods are ranked across datasets.

    Here, unlike on a leaderboard, a method that predicts one class for everyone may come first on accuracy.
    """
    is_earned = board.metric.isin(defaults.PERFORMANCES) & board.complete
    return board.shared_distance.where(is_earned, _distances_with_penalties(board))


def mean_ranks(distances: pd.DataFrame) -> pd.Series:
    """Average the ranks of the methods (columns) over the datasets (rows), best first. Ties share their mean place."""
    return distances.rank(axis=1, method="average").mean().sort_values(kind="stable")


def _distances_with_penalties(board: pd.DataFrame) -> pd.Series:
    """Give each row's distance on the shared runs, with incomplete and constant methods moved behind the others.

    On accuracy and similar metrics, a constant method keeps its place, but is never first. Where every method is
    incomplete or constant, none gets a distance.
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
