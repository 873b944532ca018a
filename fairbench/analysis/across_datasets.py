"""Methods across datasets (Demšar 2006): mean ranks, Friedman's test and pairwise Wilcoxon tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from fairbench.analysis import ranks
from fairbench.analysis.comparison import questions_by_contest
from fairbench.analysis.eligibility import by_first_attribute
from fairbench.analysis.leaderboard import on_shared_runs
from fairbench.analysis.multiple_tests import holm
from fairbench.analysis.narrowing import Names
from fairbench.core import defaults
from fairbench.core.errors import listing
from fairbench.results.folder import Results
from fairbench.scoring.rates import ALPHA

EXACT_UP_TO = 13


@dataclass(frozen=True)
class Ranking:
    """The methods' ranks across datasets, for one metric and protocol, using each dataset's first attribute."""

    protocol: str
    metric: str
    n_datasets: int
    mean_ranks: pd.Series
    """Each method's mean rank, best first."""
    friedman_p: float
    critical_difference: float
    """Nemenyi's: mean ranks that are further apart differ at the 5% level."""
    pairs: pd.DataFrame
    notes: list[str]
    marks: dict[str, str] = field(default_factory=dict)
    """Each method's footnote marks, as on the leaderboard."""

    def cliques(self) -> list[tuple[int, int]]:
        """Find the longest stretches of consecutively ranked methods in which no Wilcoxon test finds a difference.

        Each is given as its first and last position in `mean_ranks`.
        """
        place = {method: at for at, method in enumerate(self.mean_ranks.index)}
        differing = self.pairs[self.pairs.p_adjusted < ALPHA]
        apart = [sorted((place[a], place[b])) for a, b in zip(differing.method, differing.other, strict=True)]
        ends = [min((b - 1 for a, b in apart if a >= start), default=len(place) - 1) for start in range(len(place))]
        return [(start, end) for start, end in enumerate(ends) if end > start and (not start or end > ends[start - 1])]


def rankings(results: Results, metric: Names = None) -> Iterator[Ranking]:
    """Yield a ranking for each protocol and metric that has two or more datasets and methods."""
    board = on_shared_runs(results).leaderboard
    board = board.assign(place=ranks.distances_across_datasets(board))
    board = by_first_attribute(board)
    asked = {name for questions in questions_by_contest(results, metric).values() for _, name in questions}
    for (protocol, name), rows in board[board.metric.isin(asked)].groupby(["protocol", "metric"], sort=False):
        planned = results.cells[results.cells.protocol == protocol]
        table = rows.pivot(index="dataset", columns="method", values="place").round(12)
        complete = table.dropna(axis=1)
        if min(complete.shape) < 2:
            continue
        left_out = {
            "Left out, for want of a value on every dataset": planned.method[~planned.method.isin(complete.columns)],
            "Datasets left out, on which no method has this metric": planned.dataset[
                ~planned.dataset.isin(complete.index)
            ],
        }
        ranked = rows[rows.method.isin(complete.columns)]
        constant, short = ranked.method[ranked.constant > 0], ranked.method[~ranked.complete]
        put_last = "" if name in defaults.PERFORMANCES else ", and put last there"
        left_out[f"* Gives everyone the same answer on some datasets{put_last}"] = constant
        left_out["! Lacks runs on some datasets, and put last there"] = short
        marked = {"*": set(constant), "!": set(short)}
        marks = {method: "".join(mark for mark in marked if method in marked[mark]) for method in complete}
        notes = [f"{what}: {listing(names.unique(), most=50)}." for what, names in left_out.items() if len(names)]
        yield replace(_ranking(protocol, name, complete, notes), marks=marks)


def _ranking(protocol: str, metric: str, distances: pd.DataFrame, notes: list[str]) -> Ranking:
    from scipy import stats  # slow to import

    n_datasets, n_methods = distances.shape
    mean_ranks = ranks.mean_ranks(distances)
    varied = (distances.nunique(axis=1) > 1).any()
    friedman = stats.friedmanchisquare(*distances.to_numpy().T).pvalue if n_methods > 2 and varied else math.nan
    values = {method: own.to_numpy() for method, own in distances.items()}
    pairs = pd.DataFrame(
        [(a, b, _wilcoxon(values[a] - values[b])) for a, b in combinations(mean_ranks.index, 2)],
        columns=["method", "other", "p_value"],
    )
    if 2.0 ** (1 - n_datasets) * len(pairs) >= ALPHA:
        notes.append(
            f"Too few datasets: with {n_datasets}, no Wilcoxon test among {n_methods} methods can reject anything."
        )
    spread = math.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets))
    critical = float(stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf)) * spread
    pairs["p_adjusted"] = holm(pairs.p_value.to_numpy())
    return Ranking(protocol, metric, n_datasets, mean_ranks, float(friedman), critical, pairs, notes)


def _wilcoxon(differences: np.ndarray) -> float:
    differences = differences[differences != 0].round(12)
    if len(differences) > EXACT_UP_TO:
        from scipy import stats

        test = stats.wilcoxon(
            differences, zero_method="wilcox", correction=False, alternative="two-sided", method="auto"
        )
        return float(test.pvalue)
    # Every assignment of signs, as SciPy does under ties, but a thousand times as fast.
    sizes = np.abs(differences)
    in_order = np.sort(sizes)
    ranks = (in_order.searchsorted(sizes, "left") + 1 + in_order.searchsorted(sizes, "right")) / 2
    return float(np.mean(np.abs(_every_sign(len(ranks)) @ ranks) >= abs(np.sign(differences) @ ranks)))


@cache
def _every_sign(n: int) -> np.ndarray:
    """Return a matrix with one row for each way of giving `n` values a sign, +1 or -1."""
    return 2.0 * (np.arange(2**n)[:, None] >> np.arange(n) & 1) - 1
