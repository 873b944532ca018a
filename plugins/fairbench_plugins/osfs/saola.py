"""The selector `saola`."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from annotated_types import Ge, Lt

from .base import LINEAR_ONLY, StreamingSelector
from .blocks import MOST_LEVELS
from .inputs import MOST_NAMES_IN_SUMMARY, Coding, Feature, Features
from .pairwise import Correlation, Information, Measure
from .selectors import Alpha, MaxLevels

TIE = 1e-12  # dependences that are closer than this differ only by rounding
USUAL_LEVELS = 50
Form = Literal["fisher-z", "information"]


class SAOLA(StreamingSelector):
    """SAOLA: a streaming selector that compares features in pairs, so that each costs one pass over the members.

    Yu, Wu, Ding and Pei (2014), as their library LOFS runs it. A feature F that is independent of the label Y is
    dropped. Any other meets the members M that it depends on, oldest first:

        dep(M, Y) ≥ dep(F, Y) and dep(F, M) > dep(F, Y): F is dropped, and meets no more
        dep(F, Y) > dep(M, Y) and dep(F, M) > dep(M, Y): M is dropped

    It ignores the groups.

    test: "fisher-z" measures by the absolute correlation, and independent means p > `alpha`. "information" measures
        by 2 I(A; B) / (H(A) + H(B)), and independent means that this is at most `threshold`.
    max_levels: "information" cuts a column with more distinct numbers into fifths, and pools the rarest levels of a
        category. By default it is the square root of the number of rows, and at least 50.
    coding: as for OSFS. With "indicators", Fisher's z reads a category, or a number with missing values, as its own
        least-squares prediction of the label. "authors" is LOFS's reading.

    Departures: LOFS's information form has > for ≥, so it keeps an exact copy, and rounding decides on a recoded one;
    here the older stays in both forms. Constants are dropped, and not columns that sum to 0. LOFS does not bin.

    After fitting, `relevance_` holds each member's dep(M, Y), oldest first, and `redundant_` holds each feature that
    a comparison dropped, with the one that beat it.
    """

    citation = """@inproceedings{yu2014towards,
  title = {Towards Scalable and Accurate Online Feature Selection for Big Data},
  author = {Yu, Kui and Wu, Xindong and Ding, Wei and Pei, Jian},
  booktitle = {IEEE International Conference on Data Mining},
  year = {2014},
  doi = {10.1109/ICDM.2014.63}
}"""

    def __init__(
        self,
        test: Form = "fisher-z",
        alpha: Alpha = 0.01,
        threshold: Annotated[float, Ge(0), Lt(1)] = 0.0,
        max_levels: MaxLevels | None = None,
        coding: Coding = "indicators",
    ) -> None:
        self.test = test
        self.alpha = alpha
        self.threshold = threshold
        self.max_levels = max_levels
        self.coding = coding

    @staticmethod
    def warm_up(test: Form = "fisher-z") -> None:
        y = np.arange(64) % 2
        SAOLA(test).fit(pd.DataFrame({"plain": y, "levels": (y + y.cumsum() % 2).astype(str)}), y)

    def _limit_of_test(self) -> str | None:
        if self.test == "fisher-z":
            return f"Fisher z {LINEAR_ONLY}"
        return None if self.threshold else "at threshold 0 SAOLA takes any sample information for dependence"

    @property
    def details_(self) -> dict[str, Any]:
        n_selected, n_redundant = len(self.relevance_), len(self.redundant_)
        return {
            "selected": list(self.relevance_)[:MOST_NAMES_IN_SUMMARY],
            "n_selected": n_selected,
            "n_redundant": n_redundant,
            "n_irrelevant": self.n_features_in_ - n_selected - n_redundant,
        }

    def _most_levels(self, n_rows: int) -> int:
        if self.test == "fisher-z":
            return MOST_LEVELS
        # With more levels than rows in each, noise would seem to tell much about the label.
        return self.max_levels or max(USUAL_LEVELS, math.isqrt(n_rows))

    def _start(self, sensitive_features: Any) -> None:
        y = self._targets["y"]
        self._measure: Measure
        if self.test == "fisher-z":
            self._measure = Correlation(y, self.alpha)
        else:
            self._measure = Information(y, self.threshold, self._most_levels(len(y)))
        self.relevance_: dict[str, float] = {}
        self.redundant_: dict[str, str] = {}

    def _add(self, features: Features) -> None:
        for at in self._measure.candidates(features):
            if not self._joins(features.names[at], features[at]):
                self._measure.remove(len(self.relevance_))

    def _joins(self, name: str, feature: Feature) -> bool:
        """Compare a feature with the members, drop those that it beats, and say whether it became one."""
        relevance, with_members = self._measure.append(feature)
        if not relevance:
            return False
        for (member, members_relevance), shared in zip(list(self.relevance_.items()), with_members, strict=True):
            if shared <= min(relevance, members_relevance) + TIE:
                continue
            if relevance <= members_relevance + TIE:
                self.redundant_[name] = member
                return False
            self._measure.remove(list(self.relevance_).index(member))
            del self.relevance_[member]
            self.redundant_[member] = name
        self.relevance_[name] = relevance
        return True

    def _selection(self) -> list[str]:
        return list(self.relevance_)
