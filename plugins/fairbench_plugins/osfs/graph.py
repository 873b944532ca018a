"""The features kept and dropped for one target, updated as features arrive."""

import math
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from fairbench.counts import Array

from .blocks import Block
from .fisher_z import correlation
from .inputs import MOST_NAMES_IN_SUMMARY, Feature, Features


class Test(Protocol):
    """An independence test against one target. It holds the members, which it numbers from 0 by arrival."""

    def marginal_p_values(self, features: Features) -> Array: ...

    def append(self, feature: Feature) -> None: ...

    def remove(self, member: int) -> None: ...

    def separating_set(self, member: int, max_k: int, level: float) -> list[int]:
        """Return the first set of other members given which p > level, by size and then by arrival; or [].

        For an older member, only sets that hold the newest are tried: the rest were tried before it came.
        """


class Graph:
    """Where each feature stands towards a target T (Wu et al. 2013, OSFS and Fast-OSFS).

    - `selected`: MB(T), the members that no set of other members separates from T, oldest first.
    - `redundant`: Red(T), in order of eviction, each with the set that separated it.
    - `irrelevant`: Irr(T), the features that are marginally independent of T.
    - `duplicates`: relevant features that repeat an earlier one up to scale and shift, or up to the names of its
      levels, each with that one.

    The paper has no `duplicates`. Left in, a copy would evict its original, and SFCF would then take the
    original for a harmless redundant feature.
    """

    def __init__(self, test: Test, *, alpha: float, max_k: int, spends_alpha: bool, newcomer_first: bool) -> None:
        self.selected: list[str] = []
        self.redundant: dict[str, tuple[str, ...]] = {}
        self.irrelevant: list[str] = []
        self.duplicates: dict[str, str] = {}
        self._test, self._alpha, self._max_k = test, alpha, max_k
        self._spends_alpha, self._newcomer_first = spends_alpha, newcomer_first
        self._n_arrived = 0
        self._levels: list[float] = []  # of the members
        self._by_fingerprint: dict[tuple[int, ...], str] = {}

    def __repr__(self) -> str:
        return (
            f"<Graph of {len(self.selected):,} selected, {len(self.redundant):,} redundant, "
            f"{len(self.irrelevant):,} irrelevant and {len(self.duplicates):,} duplicated features>"
        )

    def add(self, features: Features, target_name: str | None = None) -> None:
        """Take in features. One named as the target is passed over."""
        levels = self._next_levels(len(features.names))
        relevant = self._test.marginal_p_values(features) <= levels
        for at, (name, is_relevant) in enumerate(zip(features.names, relevant.tolist(), strict=True)):
            if name == target_name:
                self.recognise(name, features[at])
            elif is_relevant:
                self._admit(name, features[at], float(levels[at]))
            else:
                self.irrelevant.append(name)

    def recognise(self, name: str, feature: Feature) -> str:
        """Return the name under which these values, up to scale and shift, were first seen.

        Their correlations with two random columns stand for them, so an evicted feature's need not be kept.
        """
        columns = [feature.values]
        if feature.has_missing:
            columns = [column for column in Block.of(feature).centred() if column.any()]
        probes = _probes(len(feature.values))
        sizes = (round(1e10 * abs(correlation(column, probe))) for column in columns for probe in probes)
        return self._by_fingerprint.setdefault((feature.is_category, *sizes), name)

    def summary(self) -> dict[str, Any]:
        """Summarise the graph in plain values, whose size does not grow with the stream."""
        parts = ("selected", "redundant", "irrelevant", "duplicates")
        counts = {f"n_{part}": len(getattr(self, part)) for part in parts}
        return {"selected": self.selected[:MOST_NAMES_IN_SUMMARY], **counts}

    def _next_levels(self, n_features: int) -> Array:
        """Return the significance level at which each of the next features is tested, now and later."""
        i = np.arange(self._n_arrived + 1, self._n_arrived + n_features + 1)
        self._n_arrived += n_features
        if not self._spends_alpha:
            return np.full(n_features, self._alpha)
        # These shares telescope to 1 over an endless stream, and fall only a little faster than 1/i.
        return np.asarray(self._alpha * (1 / np.log(math.e + i - 1) - 1 / np.log(math.e + i)))

    def _admit(self, name: str, feature: Feature, level: float) -> None:
        if (original := self.recognise(name, feature)) != name:
            self.duplicates[name] = original
            return
        self.selected.append(name)
        self._levels.append(level)
        self._test.append(feature)
        if self._newcomer_first and self._evicts(len(self.selected) - 1):
            return
        member = 0
        while member < len(self.selected) - 1:
            if not self._evicts(member):
                member += 1
        if not self._newcomer_first:
            self._evicts(member)

    def _evicts(self, member: int) -> bool:
        """Move a member to the redundant features if some set separates it, and say whether one did."""
        given = self._test.separating_set(member, self._max_k, self._levels[member])
        if given:
            self.redundant[self.selected[member]] = tuple(self.selected[at] for at in given)
            del self.selected[member], self._levels[member]
            self._test.remove(member)
        return bool(given)


@lru_cache(maxsize=1)
def _probes(n_rows: int) -> tuple[Array, Array]:
    probes = np.random.default_rng(0).random((2, n_rows)) - 0.5
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    probes -= probes.mean(axis=1, keepdims=True)
    return probes[0], probes[1]
