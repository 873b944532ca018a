"""Gaps between the groups' whole distributions: of predicted numbers, or of a classifier's scores.

For scores, they measure parity at every cut-off at once. Noise makes both too large near 0, so their limits come from
the triangle inequality: a distance's error is at most the distance that the noise alone would have.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairbench import Outcome, Undefined, metric
from fairbench.counts import Array
from fairbench_plugins.metrics.confidence import ALPHA, ONE_GROUP
from fairbench_plugins.metrics.sides import Sides

DRAWS, BINS = 1000, 50


@dataclass(frozen=True)
class Distributions:
    """Each side's distribution function, read at the end of each run of equal values."""

    sides: Sides
    values: Array
    """The distinct values of all the rows, in ascending order."""
    functions: Array
    """Indexed `[side, value]`."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self | Undefined:
        answers = outcome.y_pred if outcome.target.kind == "number" else outcome.y_score
        if answers is None:
            return Undefined("the method gives no scores")
        if not np.isfinite(answers).all():
            return Undefined("some scores are missing or infinite")
        if not len((sides := Sides.of(outcome)).pairs):
            return ONE_GROUP
        values, ranks = np.unique(answers, return_inverse=True)
        masses = [np.bincount(ranks[at], own, len(values)) for at, own in zip(sides.rows, sides.shares, strict=True)]
        return cls(sides, values, np.cumsum(masses, axis=1))

    def heights(self) -> Array:
        """Return the largest difference between each pair's functions."""
        return np.array([np.abs(self.functions[one] - self.functions[other]).max() for one, other in self.sides.pairs])

    def areas(self) -> Array:
        """Return the area between each pair's functions."""
        steps, functions = np.diff(self.values), self.functions[:, :-1]
        return np.array([np.abs(functions[one] - functions[other]) @ steps for one, other in self.sides.pairs])

    def areas_of_noise(self, sizes: Array, are_alike: bool) -> Array:
        """Simulate the area between each pair's sampling errors, indexed `[pair, draw]`.

        The error of a distribution function is a Brownian bridge. It is read at values that are evenly spread by rank,
        and at some more that are evenly spread by size, for the sake of long tails.
        """
        pooled = np.average(self.functions, axis=0, weights=sizes)
        by_rank = np.searchsorted(pooled, np.linspace(0, 1, BINS, endpoint=False))
        by_size = np.searchsorted(self.values, np.linspace(self.values[0], self.values[-1], BINS))
        edges = np.union1d(by_rank, by_size).clip(max=len(self.values) - 1)
        middles, widths = (edges[:-1] + edges[1:] - 1) // 2, np.diff(self.values[edges])
        random, errors = np.random.default_rng(0), []
        for function, rows in zip(self.functions, sizes, strict=True):
            levels = (pooled if are_alike else function)[middles].clip(0, 1)
            steps = np.sqrt(np.diff(levels, prepend=0, append=1).clip(0))
            walks = (random.standard_normal((DRAWS, len(steps))) * steps).cumsum(axis=1)
            errors.append((walks[:, :-1] - levels * walks[:, -1:]) / np.sqrt(rows))
        return np.array([np.abs(errors[one] - errors[other]) @ widths for one, other in self.sides.pairs])


def _defined(outcome: Outcome, rows: Array) -> tuple[Distributions, Array]:
    found = Distributions.of(outcome)
    assert isinstance(found, Distributions)  # limits are asked for only where there is a value
    return found, found.sides.sizes(outcome, rows)


def _heights_of_noise(sides: Sides, sizes: Array, probability: float) -> Array:
    """Return Smirnov's critical value for each pair."""
    return np.asarray(np.sqrt(np.log(2 / probability) / 2 * sides.across_pairs(1 / sizes, np.add)))


def _height_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    found, sizes = _defined(outcome, rows)
    heights = found.heights()
    near, far = (_heights_of_noise(found.sides, sizes, alpha) for alpha in (ALPHA / len(heights), ALPHA))
    return float((heights - near).max()), float((heights + far).max())


def _height_by_chance(outcome: Outcome, rows: Array, probability: float) -> float:
    sides = Sides.of(outcome)
    return min(float(_heights_of_noise(sides, sides.sizes(outcome, rows), probability / len(sides.pairs)).max()), 1.0)


@metric(
    ideal=0.0,
    bounds=(0, 1),
    gap="absolute",
    shrinks=True,
    targets=("binary", "number"),
    limits=_height_limits,
    chance=_height_by_chance,
)
def distribution_gap(outcome: Outcome) -> float | Undefined:
    """The widest gap in the share of a group that is predicted above any one cut-off (Kolmogorov and Smirnov)."""
    found = Distributions.of(outcome)
    return found if isinstance(found, Undefined) else min(float(found.heights().max()), 1.0)


def _area_limits(outcome: Outcome, rows: Array) -> tuple[float, float]:
    found, sizes = _defined(outcome, rows)
    areas, noise = found.areas(), found.areas_of_noise(sizes, are_alike=False)
    near, far = np.quantile(noise, [1 - ALPHA / len(areas), 1 - ALPHA], axis=1)
    return float((areas - near).max()), float((areas + far).max())


def _area_by_chance(outcome: Outcome, rows: Array, probability: float) -> float:
    found, sizes = _defined(outcome, rows)
    return float(np.quantile(found.areas_of_noise(sizes, are_alike=True).max(axis=0), 1 - probability))


@metric(
    ideal=0.0,
    bounds=(0, None),
    gap="absolute",
    shrinks=True,
    targets=("binary", "number"),
    limits=_area_limits,
    chance=_area_by_chance,
    caveat="it also falls when all predictions are merely drawn towards their mean, so read it beside distribution gap",
)
def wasserstein_gap(outcome: Outcome) -> float | Undefined:
    """The mean distance that one group's predictions must move to match another's (Wasserstein's W1)."""
    found = Distributions.of(outcome)
    return found if isinstance(found, Undefined) else float(found.areas().max())
