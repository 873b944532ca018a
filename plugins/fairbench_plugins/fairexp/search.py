"""The search over subsets: forwards for F1, backwards for fairness, then the best compromise."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from fairbench_plugins.fairexp.scoring import Score

Subset = frozenset[int]


class _BudgetSpent(Exception):
    pass


class Search:
    """Candidates are numbered from the simplest. `scores` holds every subset that was scored."""

    def __init__(self, scorer: Callable[[Subset], Score], n_candidates: int, budget: int) -> None:
        self.scores: dict[Subset, Score] = {}
        self._scorer, self._n_candidates, self._budget = scorer, n_candidates, budget

    def run(self) -> Subset:
        # The forward pass must leave something for the pass that looks at fairness.
        self._limit = max(2 * self._budget // 3, 1)
        with suppress(_BudgetSpent):
            self._forward()
        self._limit = self._budget
        with suppress(_BudgetSpent):
            self._backward(max(self.scores, key=lambda subset: (self.scores[subset].f1, -len(subset))))
        return self._compromise()

    def _score(self, subset: Subset) -> Score:
        if subset not in self.scores:
            if len(self.scores) >= self._limit:
                raise _BudgetSpent
            self.scores[subset] = self._scorer(subset)
        return self.scores[subset]

    def _forward(self) -> None:
        """Keep a feature if F1 rises; then drop the least useful other one, if F1 does not fall."""
        kept: Subset = frozenset()
        for candidate in range(self._n_candidates):
            grown = kept | {candidate}
            f1 = self._score(grown).f1
            if not kept or f1 > self._score(kept).f1:
                options = [*(grown - {other} for other in sorted(kept)), grown]
                kept = max(options, key=lambda subset: self._score(subset).f1)

    def _backward(self, start: Subset) -> None:
        """Drop a feature if fairness is no worse; then restore a dropped one, if fairness improves."""
        kept = start
        for candidate in sorted(start):
            shrunk = kept - {candidate}
            if shrunk and self._score(shrunk).fairness >= self._score(kept).fairness:
                options = [shrunk, *(shrunk | {other} for other in sorted(start - kept))]
                kept = max(options, key=lambda subset: self._score(subset).fairness)

    def _compromise(self) -> Subset:
        """Return the subset nearest the best of both scores, each scaled to its range. No other can dominate it."""
        scores = np.array(list(self.scores.values()))
        spread = np.ptp(scores, axis=0)
        shortfall = (scores.max(axis=0) - scores) / np.where(spread > 0, spread, 1)
        return list(self.scores)[int(np.hypot(*shortfall.T).argmin())]
