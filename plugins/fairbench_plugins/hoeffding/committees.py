"""The arrays that hold trees that adapt to drift, and the ways in which they vote: alone, as a forest, or boosted.

A tree's work on a row needs nothing from later trees. So each tree takes a whole block of rows in turn, which keeps its
nodes in the processor's cache.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import fairbench
from fairbench.counts import Array
from fairbench_plugins.hoeffding import adapting, adwin
from fairbench_plugins.hoeffding.adapting import Answers
from fairbench_plugins.hoeffding.columns import Columns, Rows
from fairbench_plugins.hoeffding.nodes import Settings
from fairbench_plugins.hoeffding.tree import Model, Storage, copy_records

MAX_HISTORY = 1000


def poisson_distribution(mean: float) -> Array:
    """Return the chance of 0, of at most 1, and so on, until it is within 1e-12 of certain."""
    chances = [math.exp(-mean)]
    while sum(chances) < 1 - 1e-12:
        chances.append(chances[-1] * mean / len(chances))
    return np.cumsum(chances)


class AdaptingTree(Storage):
    """A tree that discards nodes, and uses them again."""

    def __init__(self, settings: Settings, columns: Columns, seed: int) -> None:
        super().__init__(settings, columns)
        self.state = np.zeros(1, adapting.STATE)
        self.state["n_nodes"], self.state["random"] = 1, seed

    def run(self, rows: Rows, answers: Answers, start: int, delay: int) -> None:
        if self._version != self.columns.version:
            self._reallocate(len(self.arrays.nodes))
        while (start := self._advance(rows.block, answers, start, delay)) < len(rows):
            needed = int(self.state["n_needed"][0])
            self._reallocate(needed + min(needed, self.settings.max_nodes // 2))

    def _advance(self, *work: Any) -> int:
        raise NotImplementedError

    def _reallocate(self, capacity: int) -> None:
        raise NotImplementedError


class Adaptive(AdaptingTree):
    """A Hoeffding adaptive tree."""

    POISSON = poisson_distribution(1)

    def __init__(self, settings: Settings, columns: Columns, seed: int, drift_delta: float) -> None:
        super().__init__(settings, columns, seed)
        self.drift_delta = drift_delta
        self.detectors, self._trail = np.zeros(1, adwin.DETECTOR), np.zeros(1, adapting.VISIT)

    def _advance(self, *work: Any) -> int:
        own = self.state, self.detectors, self._trail, self.POISSON, self.drift_delta
        return int(adapting.adaptive_tree(self.arrays, self.settings, *own, *work))

    def _reallocate(self, capacity: int) -> None:
        old = self.detectors
        self._resize(capacity, len(old), len(self.columns.by_name), self.columns.n_numeric)
        self.detectors, self._trail = np.zeros(capacity, adwin.DETECTOR), np.zeros(capacity, adapting.VISIT)
        copy_records(old, self.detectors[: len(old)])


class ForestMember(AdaptingTree):
    """A tree of the adaptive random forest, with its background tree. A leaf takes `n_wanted(n)` of n columns."""

    def __init__(
        self,
        settings: Settings,
        columns: Columns,
        seed: int,
        n_wanted: Callable[[int], int],
        mean_weight: float,
        deltas: tuple[float, float],
    ) -> None:
        super().__init__(settings, columns, seed)
        self.n_wanted, self.poisson, self.deltas = n_wanted, poisson_distribution(mean_weight), deltas
        self.detectors, self._wanted = np.zeros(2, adwin.DETECTOR), np.zeros(1, np.int64)

    def _advance(self, *work: Any) -> int:
        room = np.empty(self._wanted[-1]), np.empty(self._wanted[-1], np.uint32)
        own = self.state, self.detectors, self._wanted, room, self.poisson, self.deltas
        return int(adapting.forest_member(self.arrays, self.settings, *own, *work))

    def _reallocate(self, capacity: int) -> None:
        self._wanted = np.array([min(self.n_wanted(n), n) for n in range(len(self.columns.by_name) + 1)], np.int64)
        self._resize(capacity, len(self.arrays.nodes), n_slots=self._wanted[-1], n_summaries=self._wanted[-1])


class Committee(Model):
    """Trees that vote together. Their size keeps changing, so it is recorded at even steps that double as needed."""

    def __init__(self, trees: Sequence[AdaptingTree]) -> None:
        super().__init__(trees[0].columns)
        self.trees, self.size, self.n_learned = trees, len(trees), 0
        self._step, self._sizes = 1, [self.size]

    @property
    def size_history(self) -> list[tuple[int, int]]:
        history = {self._step * at: size for at, size in enumerate(self._sizes)}
        return list((history | {self.n_learned: self.size}).items())

    @property
    def n_replaced(self) -> int:
        return sum(int(tree.state["n_replaced"][0]) for tree in self.trees)

    def lines(self) -> Iterator[str]:
        for tree in self.trees:
            yield from tree.lines()

    def _run(self, rows: Rows, start: int, delay: int) -> Array:
        n_rows, n_due = len(rows), max(len(rows) - delay, 0)
        answers = Answers(np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_due, bool), np.zeros(n_due, np.int64))
        scores = self._vote(rows, answers, start, delay)
        if n_due:
            self._record_sizes(answers.sizes)
        return scores[start:]

    def _vote(self, rows: Rows, answers: Answers, start: int, delay: int) -> Array:
        raise NotImplementedError

    def _record_sizes(self, sizes: Array) -> None:
        while self.n_learned + len(sizes) > MAX_HISTORY * self._step:
            self._step, self._sizes = 2 * self._step, self._sizes[::2]
        self._sizes += sizes[len(self._sizes) * self._step - self.n_learned - 1 :: self._step].tolist()
        self.size, self.n_learned = int(sizes[-1]), self.n_learned + len(sizes)


class Alone(Committee):
    """One tree."""

    def _vote(self, rows: Rows, answers: Answers, start: int, delay: int) -> Array:
        self.trees[0].run(rows, answers, start, delay)
        return answers.scores


class Forest(Committee):
    """The mean of the trees' scores, weighted by their accuracy. While none has been right, they count alike."""

    def _vote(self, rows: Rows, answers: Answers, start: int, delay: int) -> Array:
        plain, total, votes = np.zeros((3, len(rows)))
        for tree in self.trees:
            tree.run(rows, answers, start, delay)
            plain += answers.scores
            total += answers.accuracies * answers.scores
            votes += answers.accuracies
        return np.asarray(np.divide(total, votes, out=plain / len(self.trees), where=votes > 0))


class Boosted(Committee):
    """The mean of the trees' scores. Each learns a row with more weight if those before it got the row wrong."""

    def __init__(self, trees: Sequence[AdaptingTree], gamma: float, decay: float) -> None:
        super().__init__(trees)
        self.gamma, self.decay, self.shares = gamma, decay, np.zeros(2)

    def _vote(self, rows: Rows, answers: Answers, start: int, delay: int) -> Array:
        total, margins = np.zeros(len(rows)), np.zeros(len(answers.sizes))
        balanced = _balanced(rows.labels[: len(margins)], rows.weights, self.shares, self.decay)
        boosted = replace(rows, weights=rows.weights.copy())
        for tree in self.trees:
            tree.run(boosted, answers, start, delay)
            total += answers.scores
            _boost(answers.were_right, margins, balanced, self.gamma, boosted.weights)
        return total / len(self.trees)


@fairbench.compiled(error_model="numpy")
def _balanced(labels: Array, weights: Array, shares: Array, decay: float) -> Array:
    """Return each row's weight, raised if its label has lately been the rarer. `shares` is carried from row to row."""
    balanced = np.zeros(len(labels))
    for row, label in enumerate(labels):
        if weights[row] > 0:
            no, yes = decay * shares[0] + (1 - decay) * (1 - label), decay * shares[1] + (1 - decay) * label
            shares[0], shares[1] = no / (no + yes + 0.1), yes / (no + yes + 0.1)
            balanced[row] = weights[row] / (1 + shares[label] - shares[1 - label])
    return balanced


@fairbench.compiled(error_model="numpy")
def _boost(were_right: Array, margins: Array, balanced: Array, gamma: float, weights: Array) -> None:
    """Add a tree's verdicts to the rows' margins, and fill in their weights for the next tree."""
    theta, rate = gamma / (2 + gamma), math.log(1 - gamma) / 2
    for row in range(len(margins)):
        margins[row] += 2 * were_right[row] - 1 - theta
        weights[row] = balanced[row] * math.exp(rate * max(margins[row], 0.0))
