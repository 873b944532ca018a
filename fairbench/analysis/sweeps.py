"""Which methods form a sweep: the settings of one method that differ in one parameter."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairbench.analysis.narrowing import Names, chosen
from fairbench.core.errors import InputError, listing, unknown


def sweeps_of(cells: pd.DataFrame) -> dict[str, list[str]]:
    """Group the methods' labels into sweeps, by name. A method with no grid is a sweep of one setting.

    A grid over several parameters is a family of sweeps, such as `fair-cart [max_depth=4]`: one for each value of
    the parameters other than its strength. The "strength" is the one parameter that a sweep varies to trade accuracy
    against the gap.
    """
    found: dict[str, list[str]] = {}
    for family, settings in cells.drop_duplicates("method").groupby("sweep", sort=False):
        is_plain = settings.grid.isna()
        found |= {label: [label] for label in settings.method[is_plain]}
        for name, label in _named(str(family), settings[~is_plain]):
            is_taken = name in set(settings.method[is_plain])
            found.setdefault(f"{name} [grid]" if is_taken else name, []).append(label)
    return found


def chosen_sweeps(cells: pd.DataFrame, methods: Names = None, baseline: str | None = None) -> dict[str, list[str]]:
    """Return the settings of the sweeps that were named, and of the baseline.

    A name may be that of a sweep, of a family of sweeps, or of a single setting.
    """
    sweeps, family_of = sweeps_of(cells), dict(zip(cells.method, cells.sweep, strict=True))
    meanings = {label: {label: [label]} for label in family_of}
    for family in cells.sweep.unique():
        meanings[family] = {name: labels for name, labels in sweeps.items() if family_of[labels[0]] == family}
    meanings |= {name: {name: labels} for name, labels in sweeps.items()}
    if baseline is not None and baseline not in meanings:
        raise InputError(unknown("baseline", baseline, [*sweeps, *meanings]))
    if baseline is not None and len(meanings[baseline]) > 1:
        raise InputError(
            f"{baseline} is a family of sweeps; as the baseline, name one of {listing(meanings[baseline])}"
        )
    if methods:
        sweeps = {
            name: labels for given in chosen("method", methods, meanings) for name, labels in meanings[given].items()
        }
    return sweeps if baseline is None or baseline in sweeps else meanings[baseline] | sweeps


def _named(family: str, settings: pd.DataFrame) -> Iterator[tuple[str, str]]:
    grids: list[dict[str, Any]] = [json.loads(text) if isinstance(text, str) else {} for text in settings.grid]
    values = {name: {json.dumps(grid.get(name)) for grid in grids} for one in grids for name in one}
    varied = [name for name in values if len(values[name]) > 1]
    declared = [name for name in settings.swept.dropna() if name in varied]

    def likelihood(name: str) -> tuple[Any, ...]:
        return all(isinstance(grid.get(name), int | float | None) for grid in grids), len(values[name])

    # With no declared strength, take the numeric parameter that has the most values; of several, the last.
    strength = declared[0] if declared else max(reversed(varied), key=likelihood, default=None)
    for label, grid in zip(settings.method, grids, strict=True):
        others = ", ".join(f"{name}={grid[name]}" for name in varied if name != strength and name in grid)
        yield f"{family} [{others}]" if others else family, label
