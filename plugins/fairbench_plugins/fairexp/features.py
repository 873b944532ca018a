"""Constructing features, and keeping those most correlated with the label."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from fairbench.counts import Array
from fairbench.kit.columns import EXACT_INTEGERS, subtract_exactly, usual_range

MAX_LEVELS = 1000
N_PARENTS = 30
QUARTILES = (0.25, 0.5, 0.75)
FARTHEST = 1e15  # the limit of a scaled number in new rows, so that products fit any learner's floats


@dataclass(frozen=True, eq=False)
class Feature:
    """A recipe: `operation` of some `inputs` (columns by name, or other features) and some constants."""

    name: str
    operation: Callable[..., Any]
    inputs: tuple["Feature | str", ...]
    constants: tuple[Any, ...] = ()

    @property
    def complexity(self) -> int:
        return 1 + sum(part.complexity for part in self.inputs if isinstance(part, Feature))

    @property
    def sources(self) -> set[str]:
        return set().union(*(part.sources if isinstance(part, Feature) else {part} for part in self.inputs))

    def values(self, X: pd.DataFrame, known: Mapping["Feature", Array] | None = None) -> Array:
        if known and self in known:
            return known[self]
        inputs = (part.values(X, known) if isinstance(part, Feature) else X[part] for part in self.inputs)
        return np.asarray(self.operation(*inputs, *self.constants), float)


def construct(X: pd.DataFrame, y: Array, n_kept: int, max_levels: int = MAX_LEVELS) -> list[Feature]:
    """Return the candidate features, simplest first. Half of the places are reserved for features of one column."""
    features = (feature for name in X for feature in _one_column_features(X, name, max_levels))
    single = _ranked_by_correlation(features, X, y, {})
    known = {feature: feature.values(X) for feature in single[:N_PARENTS]}
    reserved = single[: (n_kept + 1) // 2]
    ranked = _ranked_by_correlation([*single[:n_kept], *_two_column_features(X, known)], X, y, known)
    kept = list({feature.name: feature for feature in (*reserved, *ranked)}.values())[:n_kept]
    return sorted(kept, key=lambda feature: feature.complexity)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _one_column_features(X: pd.DataFrame, name: str, max_levels: int) -> Iterator[Feature]:
    column = X[name]
    if column.hasnans:
        yield Feature(f"{name}=(missing)", pd.isna, (name,))
    if not is_numeric(column):
        codes, levels = pd.factorize(column)  # by first appearance, so that spelling breaks no tie
        for level in levels[np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:max_levels]]:
            yield Feature(f"{name}={level}", _is_level, (name,), (level,))
    elif column.nunique() > 1:
        yield from _numeric_features(column, name)


def _numeric_features(column: pd.Series, name: str) -> Iterator[Feature]:
    """Yield a numeric column scaled, its logarithm, and its quartile flags. Far outliers are clipped first."""
    middle = int(column.median()) if column.dtype.kind in "iu" else 0
    origin = middle if abs(middle) >= EXACT_INTEGERS else 0  # from there on, floats would merge neighbours
    present = subtract_exactly(column.dropna(), origin)
    lowest, highest = usual_range(present)
    if lowest == highest:
        return
    limits = (0 if present.min() < lowest else -FARTHEST, 1 if present.max() > highest else FARTHEST)
    present = present.clip(lowest, highest)
    median = 2 * np.median(present / 2)
    scaled = Feature(name, _scaled, (name,), (origin, median, lowest, highest, limits))
    yield scaled
    yield Feature(f"log({name})", _logarithm, (scaled,), (min(highest - lowest, sys.float_info.max / FARTHEST / 2),))
    for edge in np.unique(np.quantile(present, QUARTILES, method="inverted_cdf")):
        label = f"({name}>{_format_edge(edge, origin)})"
        yield Feature(label, np.greater, (scaled,), (_position(edge, lowest, highest),))


def _format_edge(edge: float, origin: int) -> str:
    """Format a bin edge. Features are told apart by name, so a timestamp gets all its digits."""
    if origin:
        return str(origin + int(edge))
    return f"{edge:.12g}" if abs(edge) < 1e9 else repr(float(edge)).removesuffix(".0")


def _two_column_features(X: pd.DataFrame, parents: Mapping[Feature, Array]) -> Iterator[Feature]:
    for left, right in combinations(parents, 2):
        yield Feature(f"({left.name} + {right.name})", np.add, (left, right))
        yield Feature(f"({left.name} * {right.name})", np.multiply, (left, right))
    sources = dict.fromkeys(name for feature in parents for name in feature.sources)
    categorical = [name for name in sources if not is_numeric(X[name])]
    numbers = [feature for feature in parents if feature.operation is _scaled]
    for name, number in product(categorical, numbers):
        values = pd.Series(parents[number], index=X.index)
        for statistic in ("mean", "std"):
            table = values.groupby(X[name], observed=True).agg(statistic).dropna().to_dict()
            label = f"{statistic}({number.name} by {name})"
            yield Feature(label, _looked_up, (name, number), (table, values.agg(statistic)))


def _ranked_by_correlation(
    features: Iterable[Feature], X: pd.DataFrame, y: Array, known: Mapping[Feature, Array]
) -> list[Feature]:
    """Return features by falling correlation with y, without constants or later duplicates."""
    centred, probe = y - y.mean(), np.sin(np.arange(len(y)) ** 2.0)
    found: dict[float, tuple[float, Feature]] = {}
    for feature in features:
        values = feature.values(X, known)
        if np.ptp(values) > 1e-9:
            standard = (values - values.mean()) / values.std()
            # Only features that are linear functions of each other project alike on an irregular vector.
            found.setdefault(round(abs(standard @ probe), 8), (round(abs(standard @ centred), 8), feature))
    return [feature for _, feature in sorted(found.values(), key=lambda pair: -pair[0])]


def _is_level(column: pd.Series, level: Any) -> Any:
    return column.isin([level])


def _scaled(
    column: pd.Series, origin: int, median: float, lowest: float, highest: float, limits: tuple[float, float]
) -> Any:
    numbers = subtract_exactly(column, origin)
    with np.errstate(over="ignore"):
        return _position(np.where(np.isnan(numbers), median, numbers), lowest, highest).clip(*limits)


def _position(numbers: Any, lowest: float, highest: float) -> Any:
    """Scale numbers so that the lowest is 0 and the highest 1. They are halved first, so that nothing overflows."""
    return (numbers / 2 - lowest / 2) / (highest / 2 - lowest / 2)


def _logarithm(scaled: Array, spread: float) -> Any:
    """Return log(1 + x - min x), scaled to end at 1."""
    return np.log1p(np.maximum(scaled, 0) * spread) / np.log1p(spread)


def _looked_up(column: pd.Series, _summarised: Array, table: dict[Any, float], otherwise: float) -> Any:
    """Look up a statistic of each row's category. `_summarised` is passed only so that it counts as a source column."""
    codes, levels = pd.factorize(column)
    return np.array([*(table.get(level, otherwise) for level in levels), otherwise])[codes]
