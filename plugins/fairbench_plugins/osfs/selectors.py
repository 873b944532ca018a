"""OSFS and Fast-OSFS as scikit-learn selectors."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Gt, Lt

from fairbench.counts import Array

from .base import LINEAR_ONLY, StreamingSelector
from .blocks import MOST_LEVELS, LeastSquares
from .g_squared import GSquared
from .graph import Graph
from .inputs import Coding, Features

Alpha = Annotated[float, Gt(0), Lt(1)]
MaxK = Annotated[int, Ge(1)]
MaxLevels = Annotated[int, Ge(5)]
TestName = Literal["fisher-z", "g-squared"]
Correction = Literal["none", "alpha-spending"]


def warm_up(test: TestName = "fisher-z") -> None:
    """Compile the kernels of one test."""
    y = np.arange(64) % 2
    noise = np.random.default_rng(0).random((64, 3)) < 0.1
    X = pd.DataFrame(y[:, None] ^ noise)
    OSFS(alpha=0.999, test=test).fit(X.assign(levels=X.sum(axis=1).astype(str), gaps=X[0].mask(X[1] > X[2])), y)


class OSFS(StreamingSelector):
    """Online streaming feature selection: keeps the features that no others separate from the label.

    Wu et al. (2013). A feature that is independent of the label is dropped as it arrives. Any other joins
    the selection, and then each member, oldest first, is evicted if at most `max_k` other members make it
    independent of the label (p > `alpha`). Nothing that was dropped returns. It ignores the groups.

    Departures: constants are irrelevant; duplicates are set aside; collinear conditioners are skipped;
    `correction="alpha-spending"` shares `alpha` out over the stream; and G² cuts a column of more than
    `max_levels` values into fifths.

    coding: with "indicators", a category is one column for each level, and a number with missing values has a flag
        beside it. Fisher's z then becomes the F test of all a feature's columns at once. A column that far outliers
        swamp is read by its ranks. With "authors", a category is its position among the levels, so that their order
        changes the selection, and a missing number is the median.

    After fitting, `label_graph_` tells what became of each feature.
    """

    warm_up = staticmethod(warm_up)
    citation = """@article{wu2013online,
  title = {Online Feature Selection with Streaming Features},
  author = {Wu, Xindong and Yu, Kui and Ding, Wei and Wang, Hao and Zhu, Xingquan},
  journal = {IEEE Transactions on Pattern Analysis and Machine Intelligence},
  volume = {35},
  number = {5},
  pages = {1178--1192},
  year = {2013}
}"""
    _newcomer_first = False

    def __init__(
        self,
        alpha: Alpha = 0.01,
        max_k: MaxK = 3,
        test: TestName = "fisher-z",
        correction: Correction = "none",
        max_levels: MaxLevels = 50,
        coding: Coding = "indicators",
    ) -> None:
        self.alpha = alpha
        self.max_k = max_k
        self.test = test
        self.correction = correction
        self.max_levels = max_levels
        self.coding = coding

    def _limit_of_test(self) -> str:
        if self.test == "g-squared":
            return "G² is unreliable where a table has few rows for its cells"
        return f"Fisher z {LINEAR_ONLY}"

    @property
    def details_(self) -> dict[str, Any]:
        return {"label_graph": self.label_graph_.summary()}

    def _most_levels(self, n_rows: int) -> int:
        return self.max_levels if self.test == "g-squared" else MOST_LEVELS

    def _start(self, sensitive_features: Any) -> None:
        self.label_graph_: Graph = self._new_graph(self._targets["y"])

    def _add(self, features: Features) -> None:
        self.label_graph_.add(features)

    def _selection(self) -> Iterable[str]:
        return self.label_graph_.selected

    def _new_graph(self, target: Array) -> Graph:
        return Graph(
            LeastSquares(target) if self.test == "fisher-z" else GSquared(target, self.max_levels),
            alpha=self.alpha,
            max_k=self.max_k,
            spends_alpha=self.correction == "alpha-spending",
            newcomer_first=self._newcomer_first,
        )


class FastOSFS(OSFS):
    """OSFS that tests each newcomer first, and rechecks the older members only if it survives.

    Wu et al. (2013). A redundant newcomer then evicts nobody, so the selection can differ from OSFS's.
    """

    _newcomer_first = True
